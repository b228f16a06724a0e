"""The likelihood that a fault began in an engine's last flights, summed over directions, onsets, shapes and sizes.

For a direction g and a shape h (a step or a ramp from one onset), with the engine's level unknown, a fault of size m
has the log-likelihood ratio m·a - m²·b/2. Here a = Σ h·g·(x - level) and b = |g|²·w, in whitened space and
over blocks. For a level that is the mean of N records, w = Σh² - (Σh)²/N. Sizes are integrated in closed form.
"""

import math
from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, kernel, routine

WINDOW = 16
"""Flights in which an onset is sought."""
RAMP = 9
"""Flights over which a rapid fault grows."""
HYPOTHESES = 2 * WINDOW
"""Hypothesis j < WINDOW is a step j flights ago; WINDOW + j is a ramp that began then."""
FLOOR = -8.0
"""About the log-likelihood ratio of a window that shows nothing."""
ONE_SIDED = 0.95
"""A class with this share of positive faults is not what a shift the other way is."""
_ODD_SIZE = 0.02
_NEGLIGIBLE = 12.0


class Directions(NamedTuple):
    """The shifts that are sought. The named classes come first."""

    whitener: np.ndarray
    """(blocks, channels, channels)."""
    projector: np.ndarray
    """(blocks, channels, directions): from a residual in the sensors' units to its score along each direction."""
    information: np.ndarray
    """(blocks, directions): |g|² of each block. The blocks sum to 1."""
    shifts: np.ndarray
    """(directions, blocks, channels): a fault of size 1, in the sensors' units."""
    prior: np.ndarray
    """(directions, 4): probability, least size, greatest size, and the share of faults that are positive."""


class Workings(NamedTuple):
    """One engine's window, newest flight first, and what the search makes of it."""

    residual: np.ndarray
    """(WINDOW, blocks, channels); 0 where there is no record."""
    present: np.ndarray
    """(WINDOW, blocks)."""
    taken: np.ndarray
    """(HYPOTHESES, blocks, 2): how far a fault of size 1 would by now have moved the level, and the trend."""
    weight: np.ndarray
    """(HYPOTHESES, blocks): the weight w, which is Σh² less what the level and the trend have taken up."""
    scores: np.ndarray
    """(HYPOTHESES, directions): a."""
    information: np.ndarray
    """(HYPOTHESES, directions): b."""
    fits: np.ndarray
    """(HYPOTHESES, directions): a²/b."""
    sums: np.ndarray
    """(HYPOTHESES, blocks * channels): Σ h·(x - level)."""
    evidence: np.ndarray
    """(directions,): each one's log-likelihood ratio."""
    shift: np.ndarray
    """(blocks, channels): as estimated under the chosen hypothesis."""

    @classmethod
    def of(cls, blocks: int, channels: int, directions: int) -> "Workings":
        shapes = [(WINDOW, blocks, channels), (WINDOW, blocks), (HYPOTHESES, blocks, 2), (HYPOTHESES, blocks)]
        shapes += [*3 * [(HYPOTHESES, directions)], (HYPOTHESES, blocks * channels), (directions,), (blocks, channels)]
        return cls(*(np.zeros(shape) for shape in shapes))


@kernel
def search(
    directions: Directions, work: Workings, flights: int, spread: np.ndarray, noisiness: float
) -> tuple[float, int, int]:
    """The log-likelihood ratio of some fault, and the direction and hypothesis that fit best. Fills `evidence`."""
    blocks, channels, n = directions.projector.shape
    _weigh(work, flights, spread)
    if noisiness > 1:
        _discount(work.weight, noisiness)
        for age in range(flights):
            _discount(work.residual[age], noisiness)
    for age in range(flights):
        scores = work.scores[age]
        for d in range(n):
            scores[d] = 0.0
        for b in range(blocks):
            if work.present[age, b]:
                for c in range(channels):
                    residual, projector = work.residual[age, b, c], directions.projector[b, c]
                    for d in range(n):
                        scores[d] += residual * projector[d]
    _accumulate(work.scores, flights)

    best, direction, hypothesis = 0.0, 0, 0
    peaks = work.evidence
    for d in range(n):
        peaks[d] = 0.0
    for j in range(HYPOTHESES):
        if j % WINDOW < flights:
            scores, information, fits = work.scores[j], work.information[j], work.fits[j]
            for d in range(n):
                information[d] = 1e-9
            for b in range(blocks):
                weight, own = work.weight[j, b], directions.information[b]
                for d in range(n):
                    information[d] += weight * own[d]
            for d in range(n):
                fits[d] = scores[d] ** 2 / information[d]
                peaks[d] = max(fits[d], peaks[d])
    for d in range(n):
        if peaks[d] > best:
            best, direction = peaks[d], d

    least = max(best - _NEGLIGIBLE, min(best / 2, 5.0))
    total = 1e-300
    for d in range(n):
        if peaks[d] <= least:
            # A direction far behind the best needs only a rough figure, to rank it.
            work.evidence[d] = peaks[d] / 2 - 5.0
            continue
        likelihood = 0.0
        for j in range(HYPOTHESES - 1, -1, -1):
            fit = work.fits[j, d]
            if j % WINDOW < flights and fit > least:
                sizes = _over_sizes(work.scores[j, d], work.information[j, d], directions.prior[d])
                likelihood += math.exp((fit - best) / 2) * sizes
                hypothesis = j if d == direction and fit == best else hypothesis
        total += directions.prior[d, 0] * likelihood
        work.evidence[d] = best / 2 + math.log(likelihood / HYPOTHESES)
    return max(best / 2 + math.log(total / HYPOTHESES), FLOOR), direction, hypothesis


@kernel
def estimate(directions: Directions, work: Workings, flights: int, hypothesis: int) -> tuple[int, float]:
    """Fills `shift`. Returns its hypothesis, which is the given one unless another fits a shift in any direction
    far better, and its squared length in standard errors."""
    blocks, channels = work.shift.shape
    for age in range(flights):
        for b in range(blocks):
            for c in range(channels):
                work.sums[age, b * channels + c] = work.residual[age, b, c]
    _accumulate(work.sums, flights)
    chosen, chosen_length, margin = hypothesis, 0.0, -1.0
    for j in range(HYPOTHESES):
        if j % WINDOW < flights:
            length = 0.0
            for b in range(blocks):
                sums = work.sums[j, b * channels : (b + 1) * channels]
                length += product(directions.whitener[b], sums, sums) / (work.weight[j, b] + 1e-9)
            favoured = length + (2 * _NEGLIGIBLE if j == hypothesis else 0.0)
            if favoured > margin:
                chosen, chosen_length, margin = j, length, favoured
    for b in range(blocks):
        for c in range(channels):
            weight = work.weight[chosen, b]
            work.shift[b, c] = work.sums[chosen, b * channels + c] / weight if weight > 1e-6 else 0.0
    return chosen, chosen_length


@inlined
def product(whitener: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    """The inner product of two shifts, whitened."""
    total = 0.0
    for a in range(len(x)):
        left, right = 0.0, 0.0
        for c in range(a + 1):
            left += whitener[a, c] * x[c]
            right += whitener[a, c] * y[c]
        total += left * right
    return total


@routine
def along(whitener: np.ndarray, shift: np.ndarray, weight: np.ndarray, line: np.ndarray) -> tuple[float, float]:
    """The multiple of `line` that is nearest to `shift`, and how much of its squared length that explains."""
    score, information = 0.0, 1e-12
    for b in range(len(weight)):
        score += weight[b] * product(whitener[b], shift[b], line[b])
        information += weight[b] * product(whitener[b], line[b], line[b])
    return score / information, score * score / information


@routine
def grown(hypothesis: int) -> float:
    """The share of its final size that the fault has by now."""
    return 1.0 if hypothesis < WINDOW else min(1.0, (hypothesis - WINDOW + 1) / RAMP)


@routine
def _weigh(work: Workings, flights: int, spread: np.ndarray) -> None:
    for b in range(len(spread)):
        for onset in range(flights):
            step, step_age, ramp, ramp_age, ramp_squared = 0.0, 0.0, 0.0, 0.0, 0.0
            for age in range(onset + 1):
                height = work.present[age, b] * min(1.0, (onset - age + 1) * (1 / RAMP))
                step += work.present[age, b]
                step_age += work.present[age, b] * age
                ramp += height
                ramp_age += height * age
                ramp_squared += height * height
            _set_weight(work, onset, b, spread[b], step, step_age, step)
            _set_weight(work, WINDOW + onset, b, spread[b], ramp, ramp_age, ramp_squared)


@inlined
def _set_weight(work: Workings, j: int, b: int, spread: np.ndarray, total: float, aged: float, squared: float) -> None:
    """From the sums of h, h·age and h²."""
    level, trend = spread[0] * total - spread[1] * aged, spread[1] * total - spread[2] * aged
    work.taken[j, b, 0], work.taken[j, b, 1] = level, trend
    work.weight[j, b] = max(squared - level * total + trend * aged, 0.0)


@routine
def _discount(table: np.ndarray, factor: float) -> None:
    for j in range(table.shape[0]):
        for k in range(table.shape[1]):
            table[j, k] /= factor


@routine
def _accumulate(table: np.ndarray, flights: int) -> None:
    """From one row per flight to one per hypothesis. A ramp is the mean of RAMP steps."""
    for onset in range(flights):
        for k in range(table.shape[1]):
            step, ramp = table[onset, k], 0.0
            if onset:
                step += table[onset - 1, k]
                ramp = table[WINDOW + onset - 1, k]
            table[onset, k] = step
            table[WINDOW + onset, k] = ramp + (step - (table[onset - RAMP, k] if onset >= RAMP else 0.0)) * (1 / RAMP)


@inlined
def _over_sizes(score: float, information: float, prior: np.ndarray) -> float:
    """∫ exp(m·a - m²·b/2)·p(m) dm over its peak value, for sizes spread evenly, with a little room for odd ones."""
    least, greatest, positive = prior[1], prior[2], prior[3]
    size, sharpness = abs(score) / information, math.sqrt(information / 2)
    inside = 0.5 * (math.erf((greatest - size) * sharpness) - math.erf((least - size) * sharpness))
    sign = positive if score > 0 else 1 - positive
    return sign * (inside + _ODD_SIZE) * math.sqrt(math.pi) / (sharpness * (greatest - least) + math.sqrt(math.pi))
