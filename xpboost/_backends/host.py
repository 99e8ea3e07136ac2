"""The host's array namespace: array-api-compat's for NumPy, with shorter paths to a few functions.

The usual ones spend 1 to 3 us in Python wrappers. On small data a round is a hundred tiny calls,
so that is a quarter of a fit. Each function here is the standard's, for the arguments that it has.
"""

from types import SimpleNamespace
from typing import Any

import array_api_compat.numpy
import numpy as np


def _sort(x: Any, /, *, axis: int = -1, stable: bool = True) -> Any:
    x = x.copy()
    x.sort(axis, "stable" if stable else None)
    return x


def _cumulative_sum(x: Any, /, *, axis: int = 0, include_initial: bool = False) -> Any:
    if include_initial:
        return np.cumulative_sum(x, axis=axis, include_initial=True)
    return np.add.accumulate(x, axis)


_DIRECT = {
    "any": lambda x, /, *, axis=None: np.logical_or.reduce(x, axis),
    "argmin": lambda x, /: x.argmin(),
    "astype": lambda x, dtype, /, *, copy=True: x.astype(dtype, copy=copy),
    "cumulative_sum": _cumulative_sum,
    "max": lambda x, /, *, axis=None, keepdims=False: np.maximum.reduce(x, axis, keepdims=keepdims),
    "nonzero": lambda x, /: x.nonzero(),
    "reshape": lambda x, /, shape: x.reshape(shape),
    "round": lambda x, /: np.rint(x) if x.dtype.kind == "f" else x,
    "sort": _sort,
    "sum": lambda x, /, *, axis=None, dtype=None, keepdims=False: np.add.reduce(
        x, axis, dtype, keepdims=keepdims
    ),
}

host: Any = SimpleNamespace(**vars(array_api_compat.numpy) | _DIRECT)
