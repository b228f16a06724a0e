"""Watches a fault that is open: resized as it grows or fades, and cleared when the readings return."""

import math

import numpy as np

from gaspath.models.compiled import routine
from gaspath.models.onset.entries import Entries, close, enter_measured
from gaspath.models.onset.level import absorb, distrust, unabsorbed
from gaspath.models.onset.memory import Memory, Phase, forget_window, noisiness, settled_shift, young_lane
from gaspath.models.onset.search import Directions, Workings, along, grown, product
from gaspath.models.onset.shifts import add_to, inner, squared_size
from gaspath.models.stages import LANES

SURE, GONE = 8.0, 11.0
"""Doubt, as a log-likelihood ratio, at which a fault's flights stop being flagged, and at which it is cleared."""
_NEGLIGIBLE_SIZE = 1.2
"""Standard deviations of one flight that may be left of a fault which is cleared."""
_UNWATCHED_WEAR = 0.004
"""Standard deviations a flight by which wear along a fault's direction may be misjudged while it is open."""
_REFERENCE_VARIANCE, _ESTIMATE_VARIANCE = 0.1, 0.4
"""Of the healthy level as it was known when a fault began, and of a fault's shift when it settled."""


@routine
def review(
    directions: Directions, memory: Memory, s: int, b: int, x: np.ndarray, rows: np.ndarray, out: Entries, i: int
) -> None:
    """Weigh, for each open fault, whether this record still shows it, and clear those that are gone."""
    young = young_lane(memory, s)
    excess, shift = rows[0], rows[1]
    for lane in range(LANES):
        # A new fault on top says nothing about the older ones until it has been measured.
        if memory.phase[s, lane] == Phase.FREE or (young >= 0 and lane != young):
            continue
        share = 1.0 if lane == young else 2 * _negligible_share(directions, memory, s, lane)
        for c in range(len(x)):
            # A young fault's size is still rough, and was chosen for looking large.
            own = memory.shift[s, lane, b, c] * (1.0 if lane != young else 0.15)
            shift[c] = share * memory.shift[s, lane, b, c]
            excess[c] = x[c] - memory.healthy[s, b, c] - settled_shift(memory, s, b, c) + own - shift[c] / 2
        memory.doubt[s, lane] = max(
            0.0, memory.doubt[s, lane] - product(directions.whitener[b], shift, excess) / noisiness(memory, s)
        )
        if memory.doubt[s, lane] > GONE:
            close(memory, s, lane, out, i)
            _take_out(directions, memory, s, lane, excess)
        elif memory.phase[s, lane] == Phase.GROWING and memory.age[s, lane] >= 3:
            _settle_if_overtaken(directions.whitener[b], memory, s, lane, excess, shift)


@routine
def standing(directions: Directions, memory: Memory, s: int) -> tuple[int, float]:
    """The newest settled fault that the readings still show, and a score above 1 for the largest; or -1."""
    newest, score = -1, 0.0
    for lane in range(LANES):
        if memory.phase[s, lane] == Phase.SETTLED and memory.doubt[s, lane] < SURE:
            size = squared_size(directions, memory.shift[s, lane])
            score = max(score, 1 + math.log1p(size * (1 - memory.doubt[s, lane] / SURE)))
            if newest < 0 or memory.age[s, lane] < memory.age[s, newest]:
                newest = lane
    return newest, score


@routine
def hold_trend(directions: Directions, memory: Memory, s: int) -> None:
    """A trend that undoes an open fault faster than wear could is the fault fading, and must not pass for wear."""
    for lane in range(LANES):
        if memory.phase[s, lane] == Phase.SETTLED:
            shift = memory.shift[s, lane]
            size = math.sqrt(squared_size(directions, shift)) + 1e-6
            fading = -inner(directions, memory.trend[s], shift) / size
            # Wear shows in other directions too.
            aside = math.sqrt(max(squared_size(directions, memory.trend[s]) - fading**2, 0.0))
            add_to(shift, max(fading - max(_UNWATCHED_WEAR, aside), 0.0) / size, memory.trend[s])


@routine
def resize(
    directions: Directions,
    memory: Memory,
    s: int,
    lane: int,
    work: Workings,
    hypothesis: int,
    line: np.ndarray,
    out: Entries,
    i: int,
) -> None:
    """Put the shift down to an open fault, and report that if it has changed by much. One that has faded is cleared."""
    own, weight = memory.shift[s, lane], work.weight[hypothesis]
    before = squared_size(directions, own)
    if along(directions.whitener, work.shift, weight, own)[0] >= 0:
        add_to(work.shift, grown(hypothesis), own)
        absorb(memory, s, work, hypothesis)
    else:
        for b in range(line.shape[0]):
            for c in range(line.shape[1]):
                now = memory.level[s, b, c] + unabsorbed(work, hypothesis, b, c)
                line[b, c] = now - memory.healthy[s, b, c] - settled_shift(memory, s, b, c) + own[b, c]
        left = along(directions.whitener, line, weight, own)[0]
        if left < _negligible_share(directions, memory, s, lane) or left**2 * before < 1:
            close(memory, s, lane, out, i)
        else:
            add_to(own, left - 1, own)
        _take_out(directions, memory, s, lane, line[0])
    if memory.phase[s, lane] == Phase.SETTLED and not 0.5 < squared_size(directions, own) / before < 2:
        enter_measured(directions, memory, s, lane, own, weight, out, i)


@routine
def _negligible_share(directions: Directions, memory: Memory, s: int, lane: int) -> float:
    """The share of a settled fault that may remain in readings which count as having returned."""
    least = _NEGLIGIBLE_SIZE + _UNWATCHED_WEAR * memory.age[s, lane]
    return min(0.5, least / math.sqrt(squared_size(directions, memory.shift[s, lane]) + 1e-12))


@routine
def _settle_if_overtaken(
    whitener: np.ndarray, memory: Memory, s: int, lane: int, excess: np.ndarray, shift: np.ndarray
) -> None:
    """A record far off a young fault's line is a second fault, which needs the search to itself."""
    size = product(whitener, shift, shift) + 1e-9
    reach = product(whitener, excess, shift) ** 2 / size
    if product(whitener, excess, excess) - reach > noisiness(memory, s) * (30 + 1.5 * len(shift)) + 0.1 * reach:
        memory.phase[s, lane] = Phase.SETTLED.value
        for b in range(memory.level.shape[1]):
            for c in range(len(shift)):
                memory.level[s, b, c] = memory.healthy[s, b, c] + settled_shift(memory, s, b, c)
            distrust(memory, s, b, 1 / 3)
        forget_window(memory, s)


@routine
def _take_out(directions: Directions, memory: Memory, s: int, lane: int, held: np.ndarray) -> None:
    """Take from the level what it holds of a fault beyond its present size. The search then finds any other fault
    that shared its lane."""
    for b in range(memory.level.shape[1]):
        whitener, shift = directions.whitener[b], memory.shift[s, lane, b]
        for c in range(len(shift)):
            held[c] = memory.level[s, b, c] - memory.healthy[s, b, c] - settled_shift(memory, s, b, c)
        overlap = product(whitener, held, shift)
        share = overlap / (product(whitener, shift, shift) + 1e-12)
        # What lies off the fault's line stays, as far as it is more than the error of the fault's estimate.
        aside = product(whitener, held, held) - share * overlap
        kept = max(0.0, 1 - _ESTIMATE_VARIANCE * len(shift) / max(aside, 1e-9))
        for c in range(len(shift)):
            memory.level[s, b, c] -= held[c] - kept * (held[c] - share * shift[c])
        distrust(memory, s, b, _REFERENCE_VARIANCE + (_UNWATCHED_WEAR * memory.age[s, lane]) ** 2)
    forget_window(memory, s)
