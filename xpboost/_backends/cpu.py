"""The NumPy backend: threads, and native forms of the portable operations."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from typing import Any

import joblib
import numpy as np
import threadpoolctl

from .cpu_tally import SparseTally, TiledTally
from .host import host
from .portable import (
    Array,
    Backend,
    DenseCodes,
    HostArray,
    Item,
    Reduction,
    Result,
    SparseCodes,
    Tally,
)

# Below this length `argsort` beats building packed keys.
_PACKED_SORT_ROWS = 2048
# Rows transposed at a time, so that they stay in the cache while each column is read.
_TRANSPOSED_ROWS = 2048
# Reading C-ordered columns takes a tenth of a depth-3 fit; up to this size a copy is worth it.
_MOST_COPIED_BYTES = 2**28
# From this many entries, working out their flat positions beats indexing by two arrays.
_FLAT_ENTRIES = 400
# From this many rows in a segment, a slice for each beats listing their positions.
_LONG_SEGMENT = 600
# Threads that work on smaller arrays than this mostly wait for each other's turn at the GIL.
_THREADED_CELLS = 2**16
_REDUCERS: dict[str, np.ufunc] = {"sum": np.add, "min": np.minimum, "max": np.maximum}


@cache
def _openmp() -> Any:
    """The OpenMP runtimes, of which scikit-learn loads one. Finding them takes milliseconds."""
    return threadpoolctl.ThreadpoolController().select(user_api="openmp").lib_controllers


class CpuBackend(Backend):
    """NumPy arrays. The threads last for one call, because a pool inherited by a fork hangs."""

    def __init__(self, n_jobs: int | None = None) -> None:
        super().__init__(host, "cpu")
        self._n_jobs = n_jobs
        self._pool: ThreadPoolExecutor | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return CpuBackend, (self._n_jobs,)

    def __exit__(self, *error: object) -> None:
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None

    @cached_property
    def threads(self) -> int:  # type: ignore[override]
        if self._n_jobs is not None and self._n_jobs > 0:
            return self._n_jobs
        cores: int = joblib.cpu_count()
        if self._n_jobs is not None:
            return max(1, cores + 1 + self._n_jobs)
        # `threadpool_limits` acts on OpenMP, as it does for scikit-learn's own estimators.
        cores = min([cores, *(runtime.num_threads for runtime in _openmp())])
        limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
        return max(1, min(cores, int(limit))) if limit.isdecimal() else cores

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], cells: int | None = None
    ) -> list[Result]:
        items = list(items)
        if len(items) < 2 or (cells is not None and cells < _THREADED_CELLS) or self.threads == 1:
            return list(map(function, items))
        waiting = deque(enumerate(items))
        results: list[Any] = [None] * len(waiting)

        def work() -> None:
            try:
                while True:
                    job = None
                    with contextlib.suppress(IndexError):
                        job = waiting.popleft()
                    if job is None:
                        return
                    results[job[0]] = function(job[1])
            finally:
                waiting.clear()  # after an error or Ctrl-C, the other threads stop too

        # The calling thread works as well: it starts at once, while a helper has to wake up.
        self._pool = self._pool or ThreadPoolExecutor(self.threads - 1, "xpboost")
        helpers = [self._pool.submit(work) for _ in range(min(self.threads, len(waiting)) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return results

    def holds(self, dtype: np.dtype[Any]) -> bool:
        return True

    def array(self, values: Any, dtype: Any = None) -> Array:
        return np.asarray(values, dtype)

    def arange(self, stop: int) -> Array:
        return np.arange(stop)

    def full(self, shape: int | tuple[int, ...], value: float, dtype: Any = None) -> Array:
        array = np.empty(shape, dtype)
        array.fill(value)
        return array

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return np.empty(shape, dtype)

    def host(self, array: Array) -> HostArray:
        return np.asarray(array)

    def read(self, *arrays: Array | None) -> Sequence[Any]:
        return arrays

    def gather(self, array: Array, positions: Array, axis: int = 0) -> Array:
        return array.take(positions, axis)

    def by_columns(self, matrix: Array) -> Array:
        if matrix.flags.f_contiguous or matrix.nbytes > _MOST_COPIED_BYTES:
            return matrix
        return self.transposed(matrix, np.arange(matrix.shape[1])).T

    def entries(self, matrix: Array, rows: Array, columns: Array) -> Array:
        if not matrix.flags.f_contiguous or rows.size < _FLAT_ENTRIES:
            return matrix[rows, columns]
        return matrix.ravel("F").take(columns * len(matrix) + rows)

    def repeat(self, values: Array, counts: HostArray) -> Array:
        return values.repeat(counts)

    def spans(self, array: Array, starts: HostArray, sizes: HostArray) -> Array:
        if len(sizes) > 8 + len(array) // _LONG_SEGMENT:
            return super().spans(array, starts, sizes)
        ends = zip(starts.tolist(), sizes.tolist(), strict=True)
        return np.concatenate([array[start : start + size] for start, size in ends])

    def partition(self, mask: Array, sizes: Array) -> tuple[Array, Array]:
        first = mask.nonzero()[0]
        counts = first.searchsorted(sizes.cumsum())
        counts[1:] = counts[1:] - counts[:-1]
        return np.concatenate([first, (~mask).nonzero()[0]]), np.concatenate(
            [counts, sizes - counts]
        )

    def segments(self, values: Array, sizes: Array, reduction: Reduction) -> Array:
        filled, starts = sizes.nonzero()[0], np.add.accumulate(sizes) - sizes
        dtype = np.float64 if reduction == "sum" else values.dtype
        if len(filled) == len(sizes):
            return _REDUCERS[reduction].reduceat(values, starts, -1, dtype)
        result = np.zeros((*values.shape[:-1], len(sizes)), dtype)
        result[..., filled] = _REDUCERS[reduction].reduceat(values, starts[filled], -1, dtype)
        return result

    def scatter_max(self, positions: Array, values: Array, size: int) -> Array:
        greatest = self.full(size, -np.inf, values.dtype)
        np.maximum.at(greatest, positions, values)
        return greatest

    def transposed(self, matrix: Array, columns: Array) -> Array:
        if matrix.strides[0] <= matrix.strides[1] or len(matrix) <= _TRANSPOSED_ROWS:
            return matrix.T[columns]
        lines = np.empty((len(columns), len(matrix)), matrix.dtype)
        for start in range(0, len(matrix), _TRANSPOSED_ROWS):
            part = slice(start, start + _TRANSPOSED_ROWS)
            lines[:, part] = matrix[part].T[columns]
        return lines

    def assign(self, array: Array, positions: Array, values: Array) -> None:
        array[positions] = values

    def scatter_add(self, positions: Array, amounts: Array, size: int) -> Array:
        return np.bincount(positions.ravel(), amounts.ravel(), size).astype(np.float64, copy=False)

    def sort(self, values: Array) -> tuple[Array, Array]:
        if values.shape[1] < _PACKED_SORT_ROWS:
            order = np.argsort(values, axis=1)
            return order, np.take_along_axis(values, order, axis=1)
        order, ordered = np.empty(values.shape, np.int64), np.empty(values.shape, values.dtype)
        for line in range(len(values)):
            _packed_sort(np.ascontiguousarray(values[line]), order[line], ordered[line])
        return order, ordered

    def weigh(self, weights: Array, matrices: Array) -> Array:
        return np.einsum("cnk,mnk->cmk", weights, matrices.astype(np.float64))

    def tally(
        self, codes: DenseCodes | SparseCodes, channels: Array | None, n_channels: int
    ) -> Tally:
        if isinstance(codes, SparseCodes):
            return SparseTally(codes, channels, n_channels)
        return TiledTally(self, codes, channels, n_channels)


def _packed_sort(values: HostArray, order: HostArray, ordered: HostArray) -> None:
    """Fill `order` and `ordered` by sorting (value, row) integers: a third of `argsort`'s time."""
    row_mask = (1 << (len(values) - 1).bit_length()) - 1
    keys = order
    keys.view(np.float64)[:] = values
    keys[np.isnan(values)] = np.iinfo(np.int64).max
    # Read as integers, negative floats run backwards.
    keys ^= (keys >> 63) & np.iinfo(np.int64).max
    keys &= ~row_mask
    keys |= np.arange(len(values))
    keys.sort()
    keys &= row_mask
    values.take(order, out=ordered, mode="clip")
    if (ordered[1:] < ordered[:-1]).any():
        # Some values differ only in the bits that the row replaced. Timsort mends that quickly.
        mend = np.argsort(ordered, kind="stable")
        order[:], ordered[:] = order[mend], ordered[mend]
