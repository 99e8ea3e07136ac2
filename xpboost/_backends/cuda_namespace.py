"""The GPU's array namespace: array-api-compat's for CuPy, with two functions that suit a graph."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import array_api_compat.cupy
import cupy
import numpy as np

from .portable import Array

# CuPy has CUB's one-pass scan for a flat array only. Lines this long are scanned as one.
_FLAT_SCAN = 2**12
# To join more arrays than this, CuPy uploads a table of pointers, which a graph cannot capture.
_MOST_JOINED = 8


def _cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    if x.ndim == 1 and not include_initial:
        return x.cumsum(dtype=dtype)
    flat = (
        x.dtype == np.int64 and dtype is None and axis == x.ndim - 1 and x.shape[-1] >= _FLAT_SCAN
    )
    if include_initial or not flat:
        standard = array_api_compat.cupy.cumulative_sum
        return standard(x, axis=axis, dtype=dtype, include_initial=include_initial)
    running = x.cumsum().reshape(x.shape)
    running -= running[..., :1] - x[..., :1]  # exact, even if the sum wrapped around
    return running


def _concat(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    if len(arrays) > _MOST_JOINED and len({array.dtype for array in arrays}) == 1:
        starts = range(0, len(arrays), _MOST_JOINED)
        joined = [_concat(arrays[i : i + _MOST_JOINED], axis=axis) for i in starts]
        return _concat(joined, axis=axis)
    return cupy.concatenate(arrays, axis)


namespace: Any = SimpleNamespace(
    **vars(array_api_compat.cupy) | {"cumulative_sum": _cumulative_sum, "concat": _concat}
)
