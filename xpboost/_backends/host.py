"""The host's array namespace: array-api-compat's for NumPy, with shorter paths to a few functions.

The usual ones spend 1 to 3 us in Python wrappers. On small data a round is a hundred tiny calls,
so that is a quarter of a fit. Each function here takes all of the standard's arguments.
"""

from types import SimpleNamespace
from typing import Any

import array_api_compat.numpy as standard
import numpy as np


def _sort(x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Any:
    if descending:
        return standard.sort(x, axis=axis, descending=True, stable=stable)
    x = x.copy()
    x.sort(axis, "stable" if stable else None)
    return x


def _cumulative_sum(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Any:
    if x.ndim != 1 and (include_initial or axis is None):
        return standard.cumulative_sum(x, axis=axis, dtype=dtype, include_initial=include_initial)
    sums = np.add.accumulate(x, axis or 0, dtype)
    return np.concatenate([np.zeros(1, sums.dtype), sums]) if include_initial else sums


def _reduction(ufunc: Any) -> Any:
    return lambda x, /, *, axis=None, keepdims=False: ufunc.reduce(x, axis, None, None, keepdims)


DIRECT = {
    "any": _reduction(np.logical_or),
    "argmin": lambda x, /, *, axis=None, keepdims=False: x.argmin(axis, keepdims=keepdims),
    "argsort": lambda x, /, *, axis=-1, descending=False, stable=True: (
        standard.argsort(x, axis=axis, descending=True, stable=stable)
        if descending
        else x.argsort(axis, "stable" if stable else None)
    ),
    "astype": lambda x, dtype, /, *, copy=True, device=None: x.astype(dtype, copy=copy),
    "concat": lambda arrays, /, *, axis=0: np.concatenate(arrays, axis),
    "cumulative_sum": _cumulative_sum,
    "max": _reduction(np.maximum),
    "nonzero": lambda x, /: x.nonzero(),
    "permute_dims": lambda x, /, axes: x.transpose(axes),
    "reshape": lambda x, /, shape, *, copy=None: (
        x.reshape(shape) if copy is None else x.reshape(shape, copy=copy)
    ),
    "round": lambda x, /: np.rint(x) if x.dtype.kind in "fc" else x.copy(),
    "searchsorted": lambda x1, x2, /, *, side="left", sorter=None: x1.searchsorted(
        x2, side, sorter
    ),
    "sort": _sort,
    "stack": lambda arrays, /, *, axis=0: np.stack(arrays, axis) if axis else np.array(arrays),
    "sum": lambda x, /, *, axis=None, dtype=None, keepdims=False: np.add.reduce(
        x, axis, dtype, keepdims=keepdims
    ),
}

# A module's other dunder names, such as `__builtins__`, need not be picklable.
_NAMES = {k: v for k, v in vars(standard).items() if k == "__name__" or not k.startswith("_")}
host: Any = SimpleNamespace(**_NAMES | DIRECT)
