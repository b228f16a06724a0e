"""Follows each engine record by record: its level, the EMA, the outlier score and, behind a gate, the search."""

import math
from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, kernel
from gaspath.models.gmmoc import Mixture, log_density
from gaspath.models.onset.entries import Entries, close
from gaspath.models.onset.lanes import Fit, account
from gaspath.models.onset.level import UNLEARNT, distrust, let_wear, update
from gaspath.models.onset.maintenance import AFTER_WASH, check_wash, maintain
from gaspath.models.onset.memory import (
    GATE_RATES,
    Memory,
    Phase,
    forget_window,
    noisiness,
    recall_window,
    widen_window,
    young_lane,
)
from gaspath.models.onset.open_faults import hold_trend, review, standing
from gaspath.models.onset.search import FLOOR, WINDOW, Directions, Workings, estimate, search
from gaspath.models.records import ABSENT, Event
from gaspath.models.stages import LANES, WARM_UP, Readings

SMOOTHING = 0.3
"""Of the EMA that GMMOC scores."""
_JITTER_RATE = 1 / 30
_UNSEEN_WEAR = 0.005
"""Standard deviations a flight."""
_FILLED_VARIANCE = 2.5
_HOLD = 0.7
"""A young fault is dropped when its score, which had passed 1, falls below this."""
_GATE_PRECISIONS = tuple((2 - rate) / rate for rate in GATE_RATES)


class Rules(NamedTuple):
    directions: Directions
    named: int
    drift: np.ndarray
    """(blocks, channels): the fleet's wear per flight."""
    errors: np.ndarray
    """As in `History`."""
    step: np.ndarray
    """From one flight to the next, in cycles and in microseconds; NaN where training had none."""
    mixture: Mixture
    gate: float
    """The squared standard score, along some direction, that starts a search."""
    search_threshold: float
    outlier_floor: float
    outlier_threshold: float


class Marks(NamedTuple):
    """Per row. The last three have no rows unless traced."""

    score: np.ndarray
    lane: np.ndarray
    stepped: np.ndarray
    statistics: np.ndarray
    """(n, 2): the search's log-likelihood ratio, and GMMOC's negative log density."""
    expected: np.ndarray
    features: np.ndarray


@kernel
def track(
    rules: Rules,
    memory: Memory,
    readings: Readings,
    work: Workings,
    rows: np.ndarray,
    line: np.ndarray,
    along: np.ndarray,
    marks: Marks,
    out: Entries,
) -> None:
    blocks = rules.drift.shape[0]
    for i in range(len(readings.slot)):
        s, b, x = readings.slot[i], readings.block[i], readings.corrected[i]
        if readings.event[i] != Event.NONE and readings.event[i] != Event.ACKNOWLEDGE:
            maintain(rules.directions, rules.errors, rules.step, memory, readings, out, i)
        if not readings.usable[i]:
            # A record that was set aside still counts towards its flight being complete.
            if readings.flight[i] != memory.flight[s] and memory.flight[s]:
                memory.seen[s] = -1
            continue
        is_open = False
        for lane in range(LANES):
            is_open |= memory.phase[s, lane] != Phase.FREE
        if readings.flight[i] != memory.flight[s]:
            _next_flight(rules, memory, s, readings.stamp[i], is_open)
            memory.flight[s] = readings.flight[i]
        memory.seen[s] += 1
        warm, whole = _is_warm(memory, s), memory.seen[s] >= blocks
        # A doubted record is left out rather than filled, which would count against a fault that has just begun.
        believed = not readings.doubted[i]

        if is_open and believed:
            review(rules.directions, memory, s, b, x, rows, out, i)
        if warm and memory.filled[s] == 0:
            widen_window(memory, s, readings.stamp[i])
        if believed:
            _learn(rules.directions, memory, s, b, x, readings.masked[i], warm, rows[0], along)
        if warm:
            _judge(rules, memory, s, whole, work, line, marks, out, i)
        if warm and whole and memory.washed[s] and memory.flown[s] <= WARM_UP and young_lane(memory, s) < 0:
            check_wash(rules.directions, rules.named, rules.drift, memory, s, memory.since[s], work, out, i)
            is_open = True
        if is_open or marks.lane[i] >= 0:
            lane, score = standing(rules.directions, memory, s)
            if lane >= 0:
                marks.score[i] = max(score, marks.score[i]) if warm else score
                marks.lane[i] = marks.lane[i] if marks.lane[i] >= 0 else lane
        if warm and len(marks.expected):
            for c in range(len(x)):
                marks.expected[i, c] = memory.healthy[s, b, c] if marks.lane[i] >= 0 else memory.level[s, b, c]


@inlined
def _next_flight(rules: Rules, memory: Memory, s: int, stamp: np.ndarray, is_open: bool) -> None:
    measured = not is_open or young_lane(memory, s) < 0
    cycles = float(stamp[0]) - memory.cycle[s] if min(stamp[0], memory.cycle[s]) != ABSENT else 0.0
    unseen = cycles / rules.step[0] if rules.step[0] > 0 else cycles
    if memory.flight[s] == 0 or (unseen > WINDOW and measured):
        # Flights that were never reported wore the engine too, by who knows how much.
        for b in range(len(rules.drift)):
            distrust(memory, s, b, min((unseen * _UNSEEN_WEAR) ** 2, UNLEARNT) if memory.flight[s] else UNLEARNT)
        forget_window(memory, s)
    if memory.flown[s] == 0:
        memory.since[s, 0], memory.since[s, 1] = stamp[0], stamp[1]
    let_wear(memory, s, rules.drift, is_open, measured)
    if is_open:
        hold_trend(rules.directions, memory, s)
    memory.seen[s], memory.cycle[s] = memory.seen[s] < 0, stamp[0]
    for lane in range(LANES if is_open else 0):
        memory.age[s, lane] += 1
    if memory.flown[s] <= WARM_UP:
        memory.flown[s] += 1
    if _is_warm(memory, s):
        widen_window(memory, s, stamp)


@inlined
def _is_warm(memory: Memory, s: int) -> bool:
    return memory.flown[s] > (AFTER_WASH if memory.washed[s] else WARM_UP)


@inlined
def _learn(
    directions: Directions,
    memory: Memory,
    s: int,
    b: int,
    x: np.ndarray,
    masked: np.ndarray,
    warm: bool,
    surprise: np.ndarray,
    along: np.ndarray,
) -> None:
    """Take one record into the level and, once warm, into the window and the moving averages."""
    # A cell filled during warm-up only repeats the few records before it.
    variance = 1.0
    for c in range(0 if warm else len(x)):
        variance = _FILLED_VARIANCE if masked[c] else variance
    update(memory, s, b, x, variance, surprise)
    sensors = memory.smoothed.shape[1] // len(directions.whitener)
    for a in range(sensors):
        whitened, k = 0.0, b * sensors + a
        for c in range(a + 1):
            whitened += directions.whitener[b, a, c] * surprise[c]
        # Capped, so that the one large step at a fault's onset does not pass for noise.
        jitter = min((whitened - memory.latest[s, k]) ** 2 / 2, max(50.0, 25.0 * memory.jitter[s, k]))
        memory.jitter[s, k] += (_JITTER_RATE if warm else 1 / WARM_UP) * (jitter - memory.jitter[s, k])
        memory.latest[s, k] = whitened
        if warm:
            memory.smoothed[s, k] += SMOOTHING * (whitened - memory.smoothed[s, k])
    if not warm:
        return
    head = memory.head[s]
    memory.present[s, head, b] = True
    for d in range(len(along)):
        along[d] = 0.0
    for c in range(len(x)):
        memory.window[s, head, b, c] = x[c]
        value, projector = surprise[c], directions.projector[b, c]
        for d in range(len(along)):
            along[d] += value * projector[d]
    for j in range(len(GATE_RATES)):
        rate, gate = GATE_RATES[j], memory.gate[s, b, j]
        for d in range(len(along)):
            gate[d] += rate * (along[d] - gate[d])


@inlined
def _judge(
    rules: Rules,
    memory: Memory,
    s: int,
    whole: bool,
    work: Workings,
    line: np.ndarray,
    marks: Marks,
    out: Entries,
    i: int,
) -> None:
    noise = noisiness(memory, s)
    outlier = rules.outlier_floor - (log_density(memory.smoothed[s], rules.mixture) + rules.outlier_floor) / noise
    outlier_score = (outlier - rules.outlier_floor) / (rules.outlier_threshold - rules.outlier_floor)
    if len(marks.features):
        for k in range(marks.features.shape[1]):
            marks.features[i, k] = memory.smoothed[s, k]

    young, nearest = young_lane(memory, s), _gate(memory, s) / noise
    ratio, direction, hypothesis = FLOOR + nearest / 2, 0, 0
    searched = nearest > rules.gate or outlier_score > 1 or young >= 0
    if searched:
        recall_window(memory, s, rules.drift, work)
        ratio, direction, hypothesis = search(rules.directions, work, memory.filled[s], memory.spread[s], noise)
    if len(marks.statistics):
        marks.statistics[i, 0], marks.statistics[i, 1] = ratio, outlier

    score = max((ratio - FLOOR) / (rules.search_threshold - FLOOR), outlier_score)
    marks.score[i] = min(score, 1.0)
    if searched and score > (_HOLD if young >= 0 else 1.0):
        hypothesis, length = estimate(rules.directions, work, memory.filled[s], hypothesis)
        fit = Fit(direction, hypothesis, length, score > 1, whole)
        # Under an open fault, a ramp may be wear that is running away.
        marks.stepped[i] = score > 1 and (hypothesis < WINDOW or standing(rules.directions, memory, s)[0] < 0)
        if account(rules.directions, rules.named, rules.drift, memory, s, work, fit, line, out, i) and score > 1:
            marks.score[i], marks.lane[i] = 1 + math.log(score), out.lane[out.used[0] - 1]
    elif young >= 0:
        close(memory, s, young, out, i)


@inlined
def _gate(memory: Memory, s: int) -> float:
    """The largest squared standard score of any direction's moving averages."""
    largest = 0.0
    for j in range(len(GATE_RATES)):
        peak = np.float32(0.0)
        for d in range(memory.gate.shape[3]):
            total = memory.gate[s, 0, j, d]
            for b in range(1, memory.gate.shape[1]):
                total += memory.gate[s, b, j, d]
            peak = max(peak, abs(total))
        largest = max(largest, float(peak) ** 2 * _GATE_PRECISIONS[j])
    return largest
