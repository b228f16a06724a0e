"""What reading gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from gaspath.models.profile import Profile
from gaspath.models.records import Records


class Rejected(NamedTuple):
    source: str
    line: int
    """From 1. In a sheet, Parquet file or data frame, the row."""
    reason: str


@dataclass
class Table:
    records: Records
    """In the profile's units, with each engine's rows in order."""
    profile: Profile
    """The profile as given, with the units that only the files stated. Train on this one, so the model knows them."""
    rejected: list[Rejected] = field(default_factory=list)
    """The rows that are not in `records`."""
    notes: list[str] = field(default_factory=list)
    """What was assumed, converted or taken as missing."""
    numbered: list[str] = field(default_factory=list)
    """The sources whose readings have no cycle or time, and were numbered from 1."""

    def tell(self, say: Callable[[str], object], limit: int = 10) -> None:
        """Pass the notes, and the first rejected rows, to `say` a line at a time."""
        for text in self.notes[: 2 * limit]:
            say(text)
        if len(self.notes) > 2 * limit:
            say(f"...and {len(self.notes) - 2 * limit:,} more notes.")
        tell_rejected(self.rejected, len(self.records), say, limit)


def tell_rejected(
    rejected: list[Rejected], accepted: int, say: Callable[[str], object], limit: int = 10, place: str = "line"
) -> None:
    if rejected:
        say(f"Rejected {len(rejected):,} of {len(rejected) + accepted:,} rows:")
    for row in rejected[:limit]:
        say(f"  {row.source}, {place} {row.line}: {row.reason}")
    if len(rejected) > limit:
        say(f"  ...and {len(rejected) - limit:,} more. `gaspath replay --rejected FILE.csv` lists them all.")
