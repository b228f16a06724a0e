"""Turns lasting flaws in the data into one finding per sensor, or one for the whole record."""

import numpy as np

from gaspath.models.baseline import Baseline
from gaspath.models.compiled import kernel
from gaspath.models.profile import Profile
from gaspath.models.quality import Flaw
from gaspath.models.records import ABSENT, Records
from gaspath.models.stages import Changes, Finding, Level, Readings, Status, note_change
from gaspath.models.state import Field, State
from gaspath.models.units import likely_unit

_RECORD_PATIENCE = 5
_RARE_GAPS = 10
_CROWD = 4
"""So many channels that fail together are one fault of the feed."""
_RECOVERY = 8
"""Good records that clear an outage, so that a sensor which comes and goes is one alert."""


def fields(blocks: int, channels: int) -> dict[str, Field]:
    """The last column stands for the record as a whole."""
    return {
        "outages.count": Field(np.int16, (blocks, channels + 1)),
        "outages.open": Field(np.bool_, (channels + 1,)),
        "outages.onset": Field(np.int64, (channels + 1,)),
    }


def find(
    state: State, readings: Readings, flaws: np.ndarray, refused: np.ndarray, patience: np.ndarray, status: np.ndarray
) -> list[list[int]]:
    """The changes, as (row, channel, level, onset). `refused` rows could not be judged; in a run they turn INVALID."""
    changes = Changes.room_for(len(status) * (flaws.shape[1] + 1))
    count, is_open, onset = state["outages.count"], state["outages.open"], state["outages.onset"]
    _find(count, is_open, onset, readings, flaws, refused, patience, status, changes)
    return changes.noted()


def describe(
    change: list[int],
    profile: Profile,
    regimes: list[str],
    baseline: Baseline,
    records: Records,
    regime: np.ndarray,
    flaws: np.ndarray,
    usable: np.ndarray,
) -> Finding:
    row, channel, level, key = change
    names, values, stamp = profile.channels, records.values, records.stamp
    whole = channel == len(names)
    onset = (key, ABSENT) if stamp[row, 0] != ABSENT else (ABSENT, key)
    finding = Finding(row, f"quality/{'' if whole else names[channel]}", "data_quality", Level(level), onset)
    if level == Level.CLEAR:
        finding.detail = "Records can be diagnosed again." if whole else f"{names[channel]} reads normally again."
        return finding
    if regime[row] < 0:
        given = repr(records.regimes[records.regime[row]][:50]) if records.regime[row] >= 0 else "unclear"
        finding.detail = (
            f"The records' regime is {given}, and the model knows {', '.join(regimes)}. "
            "Check its spelling, or retrain with it."
        )
        return finding

    usual = np.r_[baseline.coefficients_[regime[row], 0], baseline.centre_[regime[row]]]
    flawed = np.flatnonzero((flaws[row] > 0) | np.isnan(values[row])).tolist() if whole else [channel]
    parts = []
    for c in flawed:
        name, value, unit = names[c], values[row, c], profile.units.get(names[c], "")
        odd = flaws[row, c] in (Flaw.IMPLAUSIBLE, Flaw.WILD)
        finding.evidence.append((c, float(value - usual[c]) if odd else 0.0))
        if odd:
            other = likely_unit(value, usual[c], unit) if unit else None
            hint = f", which looks like {other}" if other else ""
            parts.append(f"{name} reads {value:.5g} where about {f'{usual[c]:.5g} {unit}'.strip()} is usual{hint}")
        else:
            parts.append(f"{name} is stuck at {value:.5g}" if flaws[row, c] == Flaw.STUCK else f"{name} is missing")
    found = "; ".join(parts[:4]) or "the readings are absent or do not fit the model's fleet"
    if whole and usable[row]:
        finding.detail = f"{len(flawed)} channels have failed together: {found}. Check the feed."
    elif whole:
        finding.detail = (
            f"Not diagnosed: {found}. Check the feed, its units and that the model is for this engine type."
        )
    else:
        finding.detail = f"{found}. Check the sensor and its unit; the other sensors are still diagnosed."
    return finding


@kernel
def _find(
    count: np.ndarray,
    is_open: np.ndarray,
    onset: np.ndarray,
    readings: Readings,
    flaws: np.ndarray,
    refused: np.ndarray,
    patience: np.ndarray,
    status: np.ndarray,
    changes: Changes,
) -> None:
    whole = flaws.shape[1]
    for i in range(len(status)):
        if not (refused[i] or readings.usable[i]):
            continue
        s, b = readings.slot[i], readings.block[i]
        lasting, due = 0, count[s, b, whole] > 0
        for c in range(whole):
            if flaws[i, c] != Flaw.NONE and count[s, b, c] >= 3:
                lasting += 1
                due |= count[s, b, c] + 1 >= patience[b, c] and not is_open[s, c]
        spoilt = refused[i] or (due and lasting >= _CROWD)
        for c in range(whole if spoilt else 0, whole + 1):
            bad = spoilt if c == whole else flaws[i, c] != Flaw.NONE
            if not bad and not is_open[s, c]:
                # Where gaps are rare, a good record only counts down, so that a sensor that is mostly bad is found.
                fades = c < whole and count[s, b, c] > 0 and patience[b, c] <= _RARE_GAPS
                count[s, b, c] = count[s, b, c] - 1 if fades else 0
                continue
            others = 0
            for block in range(count.shape[1]):
                others += count[s, block, c] if block != b else 0
            if not bad:
                count[s, b, c] = max(0, min(count[s, b, c], _RECOVERY) - 1)
                if count[s, b, c] + others == 0:
                    is_open[s, c] = False
                    note_change(changes, i, c, Level.CLEAR.value, onset[s, c])
            elif is_open[s, c]:
                count[s, b, c] = _RECOVERY
            else:
                if count[s, b, c] + others == 0:
                    onset[s, c] = readings.stamp[i, 0 if readings.stamp[i, 0] != ABSENT else 1]
                count[s, b, c] += 2 if c < whole and flaws[i, c] >= Flaw.IMPLAUSIBLE else 1
                if count[s, b, c] >= (_RECORD_PATIENCE if c == whole else patience[b, c]):
                    is_open[s, c] = True
                    note_change(changes, i, c, Level.WARNING.value, onset[s, c])
        if refused[i] and is_open[s, whole]:
            status[i] = Status.INVALID
