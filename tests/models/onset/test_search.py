import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaspath.models.onset.search import HYPOTHESES, RAMP, WINDOW, Directions, Workings, estimate, search


def heights(hypothesis, flights):
    """Newest flight first."""
    since = hypothesis % WINDOW - np.arange(flights)
    return (since >= 0) * (1.0 if hypothesis < WINDOW else np.minimum(1, (since + 1) / RAMP))


@given(st.integers(0, 10_000), st.integers(0, HYPOTHESES - 1))
def test_the_closed_form_is_the_sum_over_directions_onsets_shapes_and_sizes(seed, true):
    random, before, channels = np.random.default_rng(seed), 12, 4
    lines = random.normal(size=(3, channels))
    lines /= np.linalg.norm(lines, axis=1, keepdims=True)
    prior = np.tile([1 / 3, 1.0, 12.0, 0.5], (3, 1))
    directions = Directions(np.eye(channels)[None], lines.T[None].copy(), np.ones((1, 3)), lines[:, None].copy(), prior)
    n = before + WINDOW
    x = random.normal(size=(n, channels)) + 30 + 8 * np.outer(heights(true, n), lines[1])
    work = Workings.of(1, channels, 3)
    work.residual[:, 0], work.present[:] = (x - x.mean(axis=0))[:WINDOW], 1

    ratio, direction, hypothesis = search(directions, work, WINDOW, np.array([[1 / n, 0, 0]]), 1.0)

    def misfit(y):
        return ((y - y.mean(axis=-2, keepdims=True)) ** 2).sum(axis=(-2, -1)) / 2

    sizes = np.r_[-np.linspace(1, 12, 400), np.linspace(1, 12, 400)][:, None, None]
    terms = [misfit(x) - misfit(x - sizes * np.outer(heights(j, n), g)) for g in lines for j in range(HYPOTHESES)]
    naive = np.logaddexp.reduce(np.ravel(terms)) - np.log(np.size(terms))
    if naive > 5:
        assert ratio == pytest.approx(naive, abs=0.6)
    else:
        assert ratio < 6
    if naive > 100:
        estimate(directions, work, WINDOW, hypothesis)
        assert direction == 1
        assert work.shift[0] @ lines[1] * heights(hypothesis, 1) == pytest.approx(8 * heights(true, 1), rel=0.3)
