from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gaspath.models.transfer.alignment import least_mmd_order
from gaspath.models.transfer.mrmr import select_features
from gaspath.models.transfer.plots import HEIGHT, OUTLIER, QUIET, WIDTH, draw, zoom


def test_mrmr_takes_relevant_features_and_passes_over_a_copy():
    rng = np.random.default_rng(0)
    label = np.repeat(np.arange(4), 50)
    first, second = 8 * (label % 2) + rng.normal(size=200), 4 * (label // 2) + rng.normal(size=200)
    columns = [rng.normal(size=200), first, first + rng.normal(size=200), np.zeros(200), second]
    assert select_features(np.column_stack(columns), label, 2).tolist() == [1, 4]
    assert sorted(select_features(np.column_stack(columns), label, 5)) == [0, 1, 2, 3, 4]


def naive_mmd(source, target, width):
    def mean_kernel(a, b):
        return np.exp(-((a[:, None] - b) ** 2).sum(axis=-1) / width).mean()

    return mean_kernel(source, source) + mean_kernel(target, target) - 2 * mean_kernel(source, target)


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_the_order_that_trying_all_finds(seed):
    rng = np.random.default_rng(seed)
    source, target = (rng.normal(size=(30, 5)) @ rng.normal(size=(5, 5)) + rng.normal(size=5) for _ in range(2))
    width = np.median(((source[:, None] - target) ** 2).sum(axis=-1))
    best = min(permutations(range(5)), key=lambda order: naive_mmd(source, target[:, order], width))
    assert tuple(least_mmd_order(source, target, rng)) == best


def test_alignment_undoes_a_shuffle_of_many_features():
    rng = np.random.default_rng(0)
    patterns = rng.normal(size=(4, 20))
    source, target = (np.repeat(patterns, 24, axis=0) + 0.1 * rng.normal(size=(96, 20)) for _ in range(2))
    shuffle = rng.permutation(20)
    assert shuffle[least_mmd_order(source, target[:, shuffle], rng)].tolist() == list(range(20))


def test_zoom_fits_a_fault_but_neither_noise_nor_an_outlier():
    assert zoom(np.array([5.0, -10.0])).tolist() == [0.5, -1]
    assert zoom(np.array([QUIET / 4, 0])).tolist() == [0.25, 0]
    assert zoom(np.array([1e6, OUTLIER / 4])).tolist() == [1, 0.25]
    assert zoom(np.array([4000.0, -3000.0, 1000.0])).tolist() == [1, -0.75, 0.25]


def test_a_plot_is_shaded_between_the_line_and_zero():
    shaded = draw(np.array([9.0, 0, -9.0])).min(axis=0) < 0.5
    above, below, left, right = HEIGHT // 4, 3 * HEIGHT // 4, WIDTH // 4, 3 * WIDTH // 4
    assert shaded[above, left] and shaded[below, right]
    assert not shaded[below, left] and not shaded[above, right]


def test_every_one_of_many_features_shows_in_the_plot():
    flat = draw(np.zeros(300))
    assert all(np.abs(draw(9 * peak) - flat).max() > 0.1 for peak in np.eye(300))


@given(arrays(float, st.integers(1, 200), elements=st.floats(-1e30, 1e30)))
def test_any_symptom_gives_a_picture(symptom):
    image = draw(symptom)
    assert image.shape == (3, HEIGHT, WIDTH) and image.dtype == np.float32
    assert image.min() >= -1e-6 and image.max() <= 1 + 1e-6
