"""Naming faults with networks trained elsewhere: on another machine's faults, or on ImageNet.

Importing this package does not import PyTorch. The modules that need it do, so a model file that holds a
network fails as it is loaded, not at the first fault.
"""

import numpy as np


def grad_cam(namer: object, symptom: np.ndarray, cause: int | None = None) -> bytes | None:
    """A PNG of the symptom's plot, coloured by what spoke for `cause`. None unless the namer looks at plots."""
    draw = getattr(namer, "grad_cam", None)
    return None if draw is None else draw(symptom, cause)
