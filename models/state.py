"""Per-engine state: named arrays with one row per engine."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

State = dict[str, np.ndarray]
"""Field name -> C-ordered array of shape (slots, *field.shape). An engine's slot is its row in each."""


class Meaning(Enum):
    """What becomes of a field when a retrained model takes the state over."""

    PLAIN = "plain"
    """Kept as it is: counts, stamps, raw readings, differences in the sensors' own units."""
    READING = "reading"
    """Corrected readings, whose last axes are (block, channel): moved to the new model's reference conditions."""
    CAUSE = "cause"
    """An index into the model's classes, or -1: looked up again by name."""
    DERIVED = "derived"
    """Meaningless under another model: set back to `fill`."""


@dataclass(frozen=True)
class Field:
    dtype: type
    shape: tuple[int, ...] = ()
    fill: float = 0
    meaning: Meaning = Meaning.PLAIN


def new_state(fields: dict[str, Field], slots: int) -> State:
    """The state of engines that have not reported yet."""
    return {name: np.full((slots, *f.shape), f.fill, f.dtype) for name, f in fields.items()}
