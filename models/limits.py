"""Warning and critical limits on raw readings. They need no model, so they hold from the first record."""

from collections.abc import Sequence

import numpy as np

from gaspath.models.compiled import kernel
from gaspath.models.errors import InputError
from gaspath.models.profile import Limit, Profile, fold
from gaspath.models.records import Records
from gaspath.models.stages import Changes, Finding, Level, Status, note_change
from gaspath.models.state import Field, State

_BOUNDS = ("warning", "critical", "warning_low", "critical_low")


def regime_of(limit: Limit, regimes: Sequence[str]) -> int:
    """The index of the one regime in which the limit holds, or -1 if it holds in all."""
    if limit.regime is None:
        return -1
    if fold(limit.regime) not in (known := list(map(fold, regimes))):
        raise InputError(
            f"A limit is for the regime {limit.regime!r}, and the training data has "
            f"{', '.join(regimes) or 'no named regime'}. Train with a `regime` column that names it, or take the "
            "regime out of the limit."
        )
    return known.index(fold(limit.regime))


class Limits:
    """An alert clears after `calm` records in a row inside the limit.

    One that comes back soon needs four times as many, up to 64 times, so that a reading near its limit does not flap.
    """

    def __init__(self, profile: Profile, regimes: list[str], calm: int) -> None:
        self.profile, self.calm = profile, calm
        self.bounds = np.full((len(profile.channels), len(_BOUNDS)), np.nan)
        self.regime = np.full(len(profile.channels), -1)
        for name, limit in profile.limits.items():
            channel = profile.channels.index(name)
            self.bounds[channel] = np.array([getattr(limit, bound) for bound in _BOUNDS], float)
            self.regime[channel] = regime_of(limit, regimes)

    def fields(self) -> dict[str, Field]:
        kinds = {"level": np.int8, "calm": np.int32, "returns": np.int8}
        return {f"limits.{name}": Field(kind, self.regime.shape) for name, kind in kinds.items()}

    def converted(self, gain: np.ndarray, offset: np.ndarray) -> dict[str, Limit]:
        """The limits in other units."""
        bounds = dict(zip(self.profile.channels, self.bounds * gain[:, None] + offset[:, None], strict=True))
        return {
            name: limit.model_copy(update={k: float(v) for k, v in zip(_BOUNDS, bounds[name], strict=True) if v == v})
            for name, limit in self.profile.limits.items()
        }

    def check(
        self, state: State, slot: np.ndarray, records: Records, regime: np.ndarray, status: np.ndarray
    ) -> list[Finding]:
        if not self.profile.limits and not state["limits.level"][slot].any():
            return []
        changes = Changes.room_for(records.values.size)
        memory = state["limits.level"], state["limits.calm"], state["limits.returns"]
        _check(*memory, self.bounds, self.regime, self.calm, slot, records.values, regime, status, changes)
        return [self._describe(records, row, channel, Level(level)) for row, channel, level, _ in changes.noted()]

    def _describe(self, records: Records, row: int, channel: int, level: Level) -> Finding:
        name, value = self.profile.channels[channel], float(records.values[row, channel])
        finding = Finding(row, f"limit/{name}", "limit", level, tuple(records.stamp[row].tolist()))
        if level == Level.CLEAR:
            finding.detail = f"{name} is back inside its limits."
            return finding
        high, low = self.bounds[channel, level - Level.WARNING :: 2]
        side, bound = ("above", high) if value > high else ("below", low)
        unit = f" {self.profile.units.get(name, '')}".rstrip()
        finding.evidence = [(channel, value - float(bound))]
        finding.detail = (
            f"{name} read {value:.5g}{unit}, {side} its {level.name.lower()} limit of {bound:.5g}{unit}. "
            "Follow the exceedance procedure."
        )
        return finding


@kernel
def _check(
    level: np.ndarray,
    calm: np.ndarray,
    returns: np.ndarray,
    bounds: np.ndarray,
    only_in: np.ndarray,
    calm_needed: int,
    slot: np.ndarray,
    values: np.ndarray,
    regime: np.ndarray,
    status: np.ndarray,
    changes: Changes,
) -> None:
    for i in range(len(slot)):
        if status[i] == Status.DUPLICATE:
            continue
        # A stopped machine is below every lower limit.
        s, running = slot[i], status[i] != Status.OFF
        for c in range(len(bounds)):
            value = values[i, c]
            if not abs(value) < np.inf or (only_in[c] >= 0 and only_in[c] != regime[i]):
                continue
            now = Level.CLEAR.value
            if value > bounds[c, 1] or (running and value < bounds[c, 3]):
                now = Level.CRITICAL.value
            elif value > bounds[c, 0] or (running and value < bounds[c, 2]):
                now = Level.WARNING.value
            if now:
                calm[s, c] = 0
            elif returns[s, c] and status[i] != Status.LATE:
                calm[s, c] += 1
            if now > level[s, c]:
                returns[s, c] = min(returns[s, c] + (level[s, c] == 0), 4)
                level[s, c] = now
                note_change(changes, i, c, now, 0)
            elif level[s, c] and calm[s, c] >= calm_needed * 4 ** (returns[s, c] - 1):
                level[s, c] = 0
                note_change(changes, i, c, Level.CLEAR.value, 0)
            elif calm[s, c] >= calm_needed * 4 ** (returns[s, c] + 0.5):
                returns[s, c], calm[s, c] = 0, 0
