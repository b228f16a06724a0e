"""How per-record loops are compiled.

Compiled code allocates nothing: callers hand it its outputs and its scratch space, so Numba's reference counting can
be left out. There is no fast-math, so a row gives the same bits in a batch of any size.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])
_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py"))))).hexdigest()[:12]
_COMMON: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = _COMMON | {"no_cpython_wrapper": True}


def kernel(function: F) -> F:
    """Called from Python, and cached on disk."""
    # Numba checks its cache against the function's own file alone, and would miss an upgrade of what it calls.
    function.__qualname__ += f"_{_SOURCES}"
    return cast(F, numba.njit(cache=True, nogil=True, **_COMMON)(function))


def routine(function: F) -> F:
    """For compiled code alone: a call from Python crashes. Having no entry point halves the time to compile it."""
    return cast(F, numba.njit(**_INNER)(function))


def inlined(function: F) -> F:
    """A routine that runs for every record, where passing it tuples of arrays would cost more than its work."""
    return cast(F, numba.njit(forceinline=True, **_INNER)(function))
