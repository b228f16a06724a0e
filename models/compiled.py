"""How per-record loops are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])


def kernel(function: F) -> F:
    """Compile a function that allocates nothing: callers hand it its outputs and its scratch space.

    Without Numba's reference counting, passing tuples of arrays between kernels costs nothing.
    There is no fast-math, so a row gives the same bits in a batch of any size.
    """
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))  # type: ignore[call-overload]
