"""Finds lasting faults in the unlabelled history of a few machines, where no fleet outvotes them.

Left in, such a fault would be learnt as healthy, and the model would never raise it again.
"""

from typing import NamedTuple

import numpy as np

from gaspath.models.monitor import Monitor
from gaspath.models.records import ABSENT, Records
from gaspath.models.stages import Finding, Level
from gaspath.models.state import new_state

FEW = 20
"""Machines. In a larger fleet the trimmed fits leave a faulty one out."""
_LEAST_ROWS = 30
_LONG = 0.1
"""Of a machine's history. A shorter fault that ended does no harm, since the thresholds allow for a few."""


class Spell(NamedTuple):
    rows: np.ndarray
    """Of one machine, from the onset to the end of the fault."""
    channel: int
    """Where it shows most."""


def find_spells(monitor: Monitor, records: Records) -> list[Spell]:
    slot = records.engine.astype(np.int64)
    judgement = monitor.process(new_state(monitor.fields(), len(records.engines)), slot, records)
    episodes: list[list[Finding]] = []
    unended: dict[tuple[int, str], list[Finding]] = {}
    for finding in judgement.findings:
        if finding.kind in ("fault", "anomaly"):
            key = int(slot[finding.row]), finding.topic
            if key not in unended:
                episodes.append(unended.setdefault(key, []))
            (unended.pop(key) if finding.level == Level.CLEAR else unended[key]).append(finding)

    # A running machine drifts with the seasons, so there only a gross change counts.
    least = Level.CRITICAL if monitor.quality.continuous else Level.WARNING
    spells: list[Spell] = []
    for first, last in [(episode[0], episode[-1]) for episode in episodes if max(f.level for f in episode) >= least]:
        own = np.flatnonzero(slot == slot[first.row])
        axis, ended = int(first.onset[0] == ABSENT), last.level == Level.CLEAR
        before = own[(own < first.row) & (records.stamp[own, axis] < first.onset[axis])]
        rows = own[(own > before.max(initial=-1)) & (own < (last.row if ended else len(slot)))]
        lasts = (judgement.verdicts.lane[rows] >= 0).sum() >= max(_LEAST_ROWS, ended * _LONG * len(own))
        if lasts and not any(np.isin(rows, spell.rows).all() for spell in spells):
            spells.append(Spell(rows, first.evidence[0][0]))
    return spells


def outside(spells: list[Spell], records: Records) -> Records:
    kept = np.ones(len(records), np.bool_)
    for spell in spells:
        kept[spell.rows] = False
    return records.take(kept)


def describe(spell: Spell, records: Records, channels: list[str]) -> str:
    cycle, time = records.stamp[spell.rows[0]].tolist()
    start = f"cycle {cycle}" if cycle != ABSENT else f"{np.datetime64(time, 'us').astype('datetime64[m]')}Z"
    return (
        f"Left out {len(spell.rows):,} records of {records.engines[records.engine[spell.rows[0]]]} from {start}, where "
        f"{channels[spell.channel]} changes as in a fault. If that was maintenance, give it as an event."
    )
