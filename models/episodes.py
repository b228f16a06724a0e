"""Picks from a detector's running view of each episode the changes that are worth an alert."""

import numpy as np

from gaspath.models.compiled import kernel
from gaspath.models.stages import LANES, Finding, Level, Suspects, Verdicts
from gaspath.models.state import Field, Meaning, State

UNKNOWN = "unknown"
_RENAME_AT = 0.9
"""The probability that another cause must reach before an open alert takes its name."""
_MOST_CAUSES, _MOST_EVIDENCE = 3, 5

FIELDS = {
    "episodes.level": Field(np.int8, (LANES,)),
    "episodes.announced": Field(np.int16, (LANES,), -1, Meaning.CAUSE),
    "episodes.cause": Field(np.int16, (LANES,), -1, Meaning.CAUSE),
}


def follow(
    state: State, slot: np.ndarray, verdicts: Verdicts, classes: list[str], noise: np.ndarray
) -> tuple[np.ndarray, list[Finding]]:
    """Each row's cause (-1 for none or unknown), and the findings. `noise` is (blocks, sensors)."""
    suspects = verdicts.suspects
    cause, changed = np.empty(len(slot), np.int16), np.zeros(len(suspects.row), np.int8)
    entries = suspects.row, suspects.lane, suspects.level, suspects.revised, suspects.causes
    level, announced, latest = (state[name] for name in FIELDS)
    row, lane, new_level, revised, causes = map(np.ascontiguousarray, entries)
    _follow(level, announced, latest, slot, verdicts.lane, row, lane, new_level, revised, causes, cause, changed)
    names = [*classes, UNKNOWN]
    return cause, [_finding(suspects, j, Level(changed[j] - 1), names, noise) for j in np.flatnonzero(changed).tolist()]


def _finding(suspects: Suspects, j: int, level: Level, names: list[str], noise: np.ndarray) -> Finding:
    row, topic, onset = int(suspects.row[j]), f"lane/{suspects.lane[j]}", tuple(suspects.onset[j].tolist())
    if level == Level.CLEAR:
        return Finding(row, topic, "anomaly", level, onset)
    probability = suspects.causes[j]
    likeliest = np.argsort(-probability, kind="stable")[:_MOST_CAUSES]
    causes = [(names[k], float(probability[k])) for k in likeliest if k == likeliest[0] or probability[k] >= 0.01]
    sizes = np.abs(suspects.shift[j, :, : noise.shape[1]]) / noise
    block, size = sizes.argmax(axis=0), sizes.max(axis=0)
    largest = np.argsort(-size, kind="stable")[:_MOST_EVIDENCE]
    evidence = [(int(c), float(suspects.shift[j, block[c], c])) for c in largest if size[c] >= size.max() / 3]
    scattered = frozenset([] if suspects.scattered is None else np.flatnonzero(suspects.scattered[j]).tolist())
    kind = "anomaly" if causes[0][0] == UNKNOWN else "fault"
    return Finding(row, topic, kind, level, onset, evidence, causes, scattered)


@kernel
def _follow(
    open_level: np.ndarray,
    announced: np.ndarray,
    latest: np.ndarray,
    slot: np.ndarray,
    flagged_lane: np.ndarray,
    row: np.ndarray,
    lane: np.ndarray,
    level: np.ndarray,
    revised: np.ndarray,
    causes: np.ndarray,
    cause: np.ndarray,
    changed: np.ndarray,
) -> None:
    """Sets `changed` to one more than the alert's new level, at the entries that change it."""
    j = 0
    for i in range(len(slot)):
        s = slot[i]
        while j < len(row) and row[j] == i:
            k, was = lane[j], open_level[s, lane[j]]
            if level[j] == Level.CLEAR:
                changed[j] = was > 0
                open_level[s, k], latest[s, k] = 0, -1
            else:
                best = 0
                for c in range(causes.shape[1]):
                    if causes[j, c] > causes[j, best]:
                        best = c
                latest[s, k] = best if best < causes.shape[1] - 1 else -1
                renamed = latest[s, k] != announced[s, k] and causes[j, best] >= _RENAME_AT
                if (level[j] >= Level.WARNING and level[j] > was) or (was > 0 and (renamed or revised[j])):
                    open_level[s, k], announced[s, k] = max(was, level[j]), latest[s, k]
                    changed[j] = open_level[s, k] + 1
            j += 1
        cause[i] = latest[s, flagged_lane[i]] if flagged_lane[i] >= 0 else -1
