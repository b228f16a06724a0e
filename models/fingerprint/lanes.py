"""Turns flagged rows into episodes, and tells a new shift from the growth of one that is open.

The newest episode answers for every sensor that no older one owns. When those sensors have settled and then move
by themselves, the episode keeps the sensors that it had moved, and another lane opens for the rest.
"""

from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, routine
from gaspath.models.gmmoc import Mixture, log_density
from gaspath.models.records import ABSENT
from gaspath.models.stages import LANES, Level
from gaspath.models.state import Field, Meaning

CRITICAL_SCORE = 4.0
"""The critical envelope is twice as wide as the warning envelope, and scores are squared distances."""
CLEAR, SUSPECT, WARNING, CRITICAL = (int(level) for level in Level)


class Envelope(NamedTuple):
    mixture: Mixture
    warning: float
    """The squared distance at which the score is 1."""
    ordinary: float
    """The score that nine healthy rows in ten stay below."""
    window: int
    hold: int
    """Ordinary rows, net of others, that clear an alert."""


class Lanes(NamedTuple):
    severity: np.ndarray
    age: np.ndarray
    flagged: np.ndarray
    """Rows beyond the next envelope, net of rows within it."""
    quiet: np.ndarray
    onset: np.ndarray
    base: np.ndarray
    """The features as older episodes had left them when this one began."""
    owner: np.ndarray
    usual: np.ndarray
    """The features since they last moved."""
    settled: np.ndarray
    away: np.ndarray
    rising: np.ndarray
    """The stamp since which the score has not been ordinary."""


def fields(sensors: int) -> dict[str, Field]:
    return {
        "severity": Field(np.int8, (LANES,)),
        "age": Field(np.int64, (LANES,)),
        "flagged": Field(np.int32, (LANES,)),
        "quiet": Field(np.int32, (LANES,)),
        "onset": Field(np.int64, (LANES, 2), ABSENT),
        "base": Field(np.float32, (LANES, 2 * sensors)),
        "owner": Field(np.int8, (sensors,), -1),
        "usual": Field(np.float32, (2 * sensors,)),
        "settled": Field(np.int32, (), 0, Meaning.DERIVED),
        "away": Field(np.int32, (), 0, Meaning.DERIVED),
        "rising": Field(np.int64, (2,), ABSENT),
    }


@inlined
def score_of(envelope: Envelope, features: np.ndarray) -> float:
    return 2 * (envelope.mixture.peaks[0] - log_density(features, envelope.mixture)) / envelope.warning


@inlined
def newest(lanes: Lanes, s: int) -> int:
    """The lane of the machine's latest episode, or -1."""
    found = -1
    for k in range(LANES):
        if lanes.severity[s, k] != CLEAR and (found < 0 or lanes.age[s, k] < lanes.age[s, found]):
            found = k
    return found


@inlined
def answers_for(lanes: Lanes, s: int, lane: int, top: int, sensor: int) -> bool:
    return lanes.owner[s, sensor] == lane or (lane == top and lanes.owner[s, sensor] < 0)


@inlined
def advance(
    envelope: Envelope, lanes: Lanes, s: int, stamp: np.ndarray, features: np.ndarray, score: float, work: np.ndarray
) -> int:
    """Take one judged row into machine s's episodes, and return the lane of the strongest, or -1."""
    sensors, top, strongest, most = lanes.owner.shape[1], newest(lanes, s), -1, -1.0
    for k in range(LANES):
        if lanes.severity[s, k] == CLEAR:
            continue
        whole = True
        for f in range(2 * sensors):
            own = answers_for(lanes, s, k, top, f % sensors)
            # What older episodes had spilt onto this sensor may or may not still be there.
            beyond = features[f] - lanes.base[s, k, f]
            work[f] = 0.0 if not own else beyond if abs(beyond) < abs(features[f]) else features[f]
            whole &= own
        share = score if whole else score_of(envelope, work)
        _debounce(envelope, lanes, s, k, min(score, share))
        if lanes.severity[s, k] == CLEAR:
            # The lane must be seen to clear before it opens again.
            return newest(lanes, s)
        if share > most:
            strongest, most = k, share

    news = score if top < 0 else _departure(envelope, lanes, s, features, work)
    if news <= envelope.ordinary or (lanes.rising[s, 0] == ABSENT and lanes.rising[s, 1] == ABSENT):
        for k in range(2):
            lanes.rising[s, k] = stamp[k] if news > envelope.ordinary else ABSENT
    if score > 1 and (top < 0 or (news > 1 and lanes.away[s] < 0)):
        _open(lanes, s, top, features)
    return strongest if top >= 0 else newest(lanes, s)


@routine
def close(lanes: Lanes, s: int, lane: int) -> None:
    lanes.severity[s, lane] = CLEAR
    top, left = newest(lanes, s), 0
    for k in range(LANES):
        left += lanes.severity[s, k] != CLEAR
    for j in range(lanes.owner.shape[1]):
        if lanes.owner[s, j] == lane or lanes.owner[s, j] == top:
            lanes.owner[s, j] = -1
    if left == 1:
        for f in range(lanes.base.shape[2]):
            lanes.base[s, top, f] = 0
    lanes.settled[s] = lanes.away[s] = 0
    lanes.rising[s, 0] = lanes.rising[s, 1] = ABSENT


@routine
def _debounce(envelope: Envelope, lanes: Lanes, s: int, k: int, score: float) -> None:
    severity = lanes.severity[s, k]
    lanes.age[s, k] += 1
    if severity < CRITICAL:
        beyond = score > (1.0 if severity == SUSPECT else CRITICAL_SCORE)
        lanes.flagged[s, k] = lanes.flagged[s, k] + 1 if beyond else max(lanes.flagged[s, k] - 1, 0)
        if lanes.flagged[s, k] >= max(envelope.window // 3, 3):
            lanes.severity[s, k], lanes.flagged[s, k] = severity + 1, 0
    quiet = lanes.quiet[s, k] + (1 if score <= envelope.ordinary else -3)
    lanes.quiet[s, k] = max(quiet, 0) if score <= 1 else 0
    if lanes.quiet[s, k] >= envelope.hold or (lanes.severity[s, k] == SUSPECT and lanes.flagged[s, k] == 0):
        close(lanes, s, k)


@inlined
def _moved(lanes: Lanes, s: int, sensor: int) -> float:
    """How far the newest episode has moved a sensor that no older one owns, squared."""
    sensors = lanes.owner.shape[1]
    return 0.0 if lanes.owner[s, sensor] >= 0 else lanes.usual[s, sensor] ** 2 + lanes.usual[s, sensors + sensor] ** 2


@routine
def _least_owned(lanes: Lanes, s: int) -> float:
    """An episode owns the sensors that it has moved at least a third as far as the furthest."""
    furthest = 0.0
    for j in range(lanes.owner.shape[1]):
        furthest = max(furthest, _moved(lanes, s, j))
    return min(max(furthest / 9, 9.0), furthest)


@routine
def _departure(envelope: Envelope, lanes: Lanes, s: int, features: np.ndarray, work: np.ndarray) -> float:
    """The score of the change in the sensors that no episode has moved. `away` turns negative for a new shift."""
    sensors, least = lanes.owner.shape[1], _least_owned(lanes, s)
    old, new = 0.0, 0.0
    for f in range(2 * sensors):
        work[f] = features[f] - lanes.usual[s, f]
        if lanes.owner[s, f % sensors] >= 0 or _moved(lanes, s, f % sensors) >= least:
            old += work[f] ** 2
            work[f] = 0.0
        new += work[f] ** 2
    # A second alert on one machine must be worth having, even where the false-alarm rate is lax.
    score = score_of(envelope, work) / max(1.0, 2.5 * envelope.ordinary)
    if score > 1 and lanes.settled[s] >= 3 * envelope.window and 0 <= lanes.away[s] < envelope.window:
        lanes.away[s] = -1 if new > old else lanes.away[s] + 1
        return score
    lanes.away[s] = 0
    lanes.settled[s] = 1 if score > 1 else min(lanes.settled[s] + 1, 8 * envelope.window)
    for f in range(2 * sensors):
        lanes.usual[s, f] += (features[f] - lanes.usual[s, f]) / lanes.settled[s]
    return score


@routine
def _open(lanes: Lanes, s: int, top: int, features: np.ndarray) -> None:
    for k in range(LANES):
        if lanes.severity[s, k] != CLEAR:
            continue
        least = _least_owned(lanes, s)
        for j in range(lanes.owner.shape[1]):
            if top >= 0 and lanes.owner[s, j] < 0 and _moved(lanes, s, j) >= least:
                lanes.owner[s, j] = top
        for f in range(len(features)):
            lanes.base[s, k, f] = lanes.usual[s, f] if top >= 0 else 0.0
            lanes.usual[s, f] = features[f]
        for c in range(2):
            lanes.onset[s, k, c], lanes.rising[s, c] = lanes.rising[s, c], ABSENT
        lanes.severity[s, k], lanes.flagged[s, k] = SUSPECT, 1
        lanes.age[s, k] = lanes.quiet[s, k] = lanes.settled[s] = lanes.away[s] = 0
        return
