"""Tells a wild value from the start of a fault: a fault is still there in the next record."""

from typing import NamedTuple

import numpy as np

from gaspath.models.baseline import Surface
from gaspath.models.compiled import inlined, routine
from gaspath.models.filling import Scratch, fill

JUMP = 5.5
"""Standard deviations. A record this far from the last few counts only if the one before it leant the same way."""
NONE, SEVERAL = -1, -2
_MOST_NEEDED = 6


class Row(NamedTuple):
    """One record while it is checked; each is (channels,)."""

    centre: np.ndarray
    masked: np.ndarray
    values: np.ndarray
    corrected: np.ndarray
    residual: np.ndarray


def least_jump(blocks: int) -> float:
    """Where a flight has several records, the bar rises to what one of them alone would need to flag the flight."""
    return max(JUMP, 4.7 * blocks**0.5)


@routine
def is_backed(previous: np.ndarray, residual: np.ndarray, length: float) -> bool:
    """Whether the engine's latest record in some block, (blocks, channels) whitened, mostly leant the same way."""
    backed = False
    for b in range(len(previous)):
        backed |= leans(previous[b], residual, length, 1.0)
    return backed


@routine
def leans(earlier: np.ndarray, residual: np.ndarray, length: float, sign: float) -> bool:
    """Whether an earlier residual mostly leant the way of this one or, with a sign of -1, the opposite way."""
    lean, own = 0.0, 0.0
    for c in range(len(residual)):
        lean += sign * earlier[c] * residual[c]
        own += earlier[c] ** 2
    lean /= length**0.5
    return lean > max(2.5, length**0.5 / 4) and lean**2 > 0.4 * (own - len(residual))


@inlined
def outlasts_spikes(spikes: np.ndarray, b: int, jumps: bool, backed: bool, returns: bool) -> bool:
    """Whether a jump has lasted too long to be spikes that fall in a row. That is longer on a spiky engine.

    `spikes` holds a fading count of the jumps that came to nothing, the length of the present one, and its length in
    each block alone, since a fault may show in only one. A jump that `returns` from a believed one is believed.
    """
    needed = min(2 + max(int(spikes[0] - 0.5), 0), _MOST_NEEDED)
    spikes[0] = 0.98 * spikes[0] + (not jumps and 0 < spikes[1] < 2)
    # Jumps that go this way and that count half, so that an engine gone erratic is believed in the end.
    spikes[1] = max(spikes[1], 1) + 1 if backed else max(spikes[1] + 0.5, 1) if jumps else 0
    in_block = max(spikes[2 + b], 1) + 1 if backed else 0
    believed = max(spikes[1], in_block) >= needed or (returns and spikes[2 + b] == _MOST_NEEDED)
    spikes[2 + b] = _MOST_NEEDED if believed else in_block
    return believed


@routine
def culprit(
    surface: Surface,
    r: int,
    whitener: np.ndarray,
    errors: np.ndarray,
    row: Row,
    length: float,
    least: float,
    ordinary: float,
    scratch: Scratch,
) -> int:
    """The one channel without which the record is ordinary; or SEVERAL for a far jump that no channel explains.

    `errors` (channels, channels) holds the whitened unit direction in which each channel's error moves a record.
    The row is left as it was, but for its masked cells.
    """
    suspects = scratch.suspects
    for c in range(len(suspects)):
        size = 0.0
        for w in range(len(suspects)):
            size += errors[c, w] * row.residual[w]
        # Filled cells hide part of an error, so the test by direction only says which channels are worth trying.
        suspects[c] = not row.masked[c] and size**2 > max(0.3 * least**2, 0.1 * length)
    channel, rest = NONE, min(length - least**2, max(ordinary, 0.2 * length))
    for c in range(len(suspects)):
        if suspects[c]:
            value, row.masked[c] = row.values[c], True
            without = fill(
                surface, r, whitener, row.centre, row.masked, row.values, row.corrected, row.residual, scratch
            )
            row.values[c], row.masked[c] = value, False
            if without < rest:
                channel, rest = c, without
    far = 2.25 * least**2 + len(suspects)
    return SEVERAL if length > far and (channel == NONE or rest > far) else channel
