"""Symptom vectors as shaded line plots, without axes or labels."""

import numpy as np

HEIGHT, WIDTH = 64, 128
QUIET = 3.0
"""The narrowest window, in standard deviations: noise is never blown up into a pattern."""
OUTLIER = 50.0
"""Past this, a feature over twice the size of any other goes off the plot rather than flattening the rest."""
_ABOVE, _BELOW, _LINE = np.array([[0.85, 0.35, 0.1], [0.1, 0.35, 0.85], [0, 0, 0]], np.float32)[:, :, None, None]


def zoom(symptom: np.ndarray) -> np.ndarray:
    """Each vector (last axis) as a share of its window, which fits its peak unless that is noise or an outlier."""
    largest = np.sort(np.abs(symptom), axis=-1)[..., -2:]
    window = np.clip(largest[..., -1:], QUIET, np.maximum(OUTLIER, 2 * largest[..., :1]))
    return np.clip(symptom / window, -1, 1)


def draw(symptom: np.ndarray, scale: int = 1) -> np.ndarray:
    """(3, HEIGHT, WIDTH) times `scale`, RGB from 0 to 1: the area between the line and zero is shaded."""
    height, width = HEIGHT * scale, WIDTH * scale
    # With more features than pixel columns, draw wider and average, so that none falls between two columns.
    fine = len(symptom) // width + 1
    level = np.pad(zoom(symptom), 1) * (height / 2 - 1)
    edges = np.interp(np.linspace(0, len(level) - 1, width * fine + 1), np.arange(len(level)), level).astype(np.float32)
    middle = (edges[:-1] + edges[1:]) / 2
    top = (height / 2 - np.arange(height, dtype=np.float32))[:, None]

    def cover(low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
        return np.clip(np.minimum(top, high) - np.maximum(top - 1, low), 0, 1)

    line = cover(np.minimum(edges[:-1], edges[1:]) - 0.5, np.maximum(edges[:-1], edges[1:]) + 0.5)
    image = 1 - cover(0, middle) * (1 - _ABOVE) - cover(middle, 0) * (1 - _BELOW)
    image += line * (_LINE - image)
    return image if fine == 1 else image.reshape(3, height, width, fine).mean(axis=-1)
