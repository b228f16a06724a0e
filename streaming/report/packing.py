"""One engine's details as a short string, which the page unpacks only when that engine is shown."""

import base64
import zlib
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

_LARGE = 255


@dataclass
class _Place:
    at: int
    length: int
    steps: list[float]


class Packer:
    """Numbers are rounded to a step and stored as differences, a byte each where they fit. `unpack.js` reverses it."""

    def __init__(self) -> None:
        self._scaled = [np.empty(0)]
        self._length = 0

    def lines(self, values: np.ndarray, steps: np.ndarray | float) -> _Place:
        """Stands for `values`, (lines, length), in the tree given to `pack`. `steps` has one entry or one a line."""
        steps = np.full(len(values), steps, np.float64)
        place = _Place(self._length, values.shape[1], steps.tolist())
        self._scaled.append((values / steps[:, None]).ravel())
        self._length += values.size
        return place

    def pack(self, tree: Any) -> str:
        scaled = np.concatenate(self._scaled)
        known = np.isfinite(scaled)
        change = np.diff(np.rint(np.clip(scaled[known], -(2**49), 2**49)).astype(np.int64), prepend=0)
        codes = np.zeros(len(scaled), np.int64)
        codes[known] = 2 * np.abs(change) + (change >= 0)
        head = msgspec.json.encode({"tree": tree, "large": codes[codes >= _LARGE].tolist()})
        deflate = zlib.compressobj(4)
        # Text and numbers get a Huffman table each.
        packed = deflate.compress(head + b"\n") + deflate.flush(zlib.Z_BLOCK)
        packed += deflate.compress(np.minimum(codes, _LARGE).astype(np.uint8).tobytes()) + deflate.flush()
        return base64.b64encode(packed).decode()


def step_below(size: np.ndarray) -> np.ndarray:
    """The largest of 1, 2 or 5 times a power of ten that is at most `size`, so that rounded values read well."""
    size = np.maximum(size, 1e-12)
    decade = 10.0 ** np.floor(np.log10(size))
    return decade * np.select([size >= 5 * decade, size >= 2 * decade], [5, 2], 1)
