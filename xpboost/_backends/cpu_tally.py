"""The scatter-add of rows into bins on the CPU, as a sparse matrix times a vector.

SciPy's product releases the GIL and takes under half the time of `bincount` per element. With one
amount per row, the row's channel is folded into its bin numbers. With several, the product adds a
row's whole line of amounts to a bin in one sweep.
"""

import copy
import functools
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from .portable import Backend, DenseCodes, HostArray, SparseCodes

# A tile's totals stay in a 1 MB cache, and its bin numbers fit 16 bits.
_TILE_TOTALS = 2**16
_MOST_TILE_FEATURES = 64
# Codes per product: enough to hide the 15 us that SciPy spends on setting one up.
_PRODUCT_CODES = 2**19
# SciPy's constructor takes 50 us more than copying a blank matrix and filling in its arrays. That
# is 5% of a fit at 10,000 x 20, and more on wide data. So rows are padded until shapes repeat.
_PADDED_ROWS = 1024
# Below this many additions, `bincount` finishes before that set-up would.
_BINCOUNT_CODES = 12_000
# Below this many additions, waking a thread costs more than it saves.
_THREADED_ADDITIONS = 200_000


@dataclass(frozen=True)
class _Tile:
    """A few neighbouring features, stored row by row so that one copy fetches a row's codes."""

    cells: HostArray  # (rows, features), counted from the tile's first bin
    bins: slice
    lock: threading.Lock = field(default_factory=threading.Lock)


def _tile_features(first: HostArray, totals_per_bin: int) -> list[slice]:
    spans, start, n_features = [], 0, len(first) - 1
    while start < n_features:
        fitting = np.searchsorted(first, first[start] + _TILE_TOTALS // totals_per_bin, "right") - 1
        width = min(max(int(fitting) - start, 4), _MOST_TILE_FEATURES)
        if start + width < n_features:
            width = 1 << width.bit_length() - 1  # `take` has fast paths for powers of two
        spans.append(slice(start, min(start + width, n_features)))
        start += width
    return spans


class TiledTally:
    """The tally of dense codes."""

    def __init__(
        self, backend: Backend, dense: DenseCodes, channels: HostArray | None, n_channels: int
    ) -> None:
        self._backend = backend
        self._n_features, n_rows = dense.codes.shape
        folded = 1 if channels is None else n_channels

        def make_tile(features: slice) -> _Tile:
            # From bin 0, a lone tile covers whole lines of the totals, which are quicker to add to.
            start = int(dense.first[features.start]) if features.start else 0
            stop = int(dense.first[features.stop])
            dtype: Any = np.uint16 if (stop - start) * folded <= 2**16 else np.int32
            cells = dense.codes[features].astype(dtype)
            cells += (dense.first[features, None] - start).astype(dtype)
            if channels is not None:
                cells += channels.astype(dtype) * dtype(stop - start)
            return _Tile(np.ascontiguousarray(cells.T), slice(start, stop))

        self._tiles = backend.map(make_tile, _tile_features(dense.first, n_channels))
        widths = {tile.cells.shape[1] for tile in self._tiles}
        self._step = min(_PRODUCT_CODES // max(widths), n_rows)
        self._row_starts = {w: np.arange(self._step + 1, dtype=np.int32) * w for w in widths}
        self._ones = functools.cache(functools.partial(np.ones, self._step * max(widths)))
        self._blank = functools.lru_cache(256)(sparse.csc_array)

    def __call__(self, totals: HostArray, rows: HostArray | None, amounts: HostArray) -> None:
        additions = amounts.size * self._n_features
        amounts = amounts[:, 0] if amounts.ndim == 2 and len(totals) == 1 else amounts

        if amounts.ndim == 1 and additions >= _BINCOUNT_CODES:
            amounts = amounts.astype(np.int64)

        def add(job: tuple[_Tile, slice]) -> None:
            tile, part = job
            cells = tile.cells[part] if rows is None else tile.cells.take(rows[part], axis=0)
            target = totals[:, tile.bins]
            if amounts.ndim == 2:
                sums = self._product(cells, amounts[part], target.shape[1]).T
            elif additions < _BINCOUNT_CODES:
                flat = cells.ravel().astype(np.intp)
                sums = np.bincount(flat, amounts[part].repeat(cells.shape[1]), target.size)
            else:
                sums = self._product(cells, amounts[part], target.size)
            sums = sums.astype(np.int64, order="C", copy=False).reshape(target.shape)
            with tile.lock:
                target += sums

        threaded, step = additions >= _THREADED_ADDITIONS, self._step
        if threaded:  # even parts, and enough of them for every thread
            count = -(-self._backend.threads // len(self._tiles))
            step = -(-len(amounts) // (count * -(-len(amounts) // (count * step))))
            step = min(-(-step // _PADDED_ROWS) * _PADDED_ROWS, self._step)
        parts = [slice(start, start + step) for start in range(0, len(amounts), step)]
        jobs = [(tile, part) for part in parts for tile in self._tiles]
        if threaded:
            self._backend.map(add, jobs)
        else:
            for job in jobs:
                add(job)

    def _product(self, cells: HostArray, amounts: HostArray, size: int) -> HostArray:
        """The (size, ...) sums of each row's amounts over its (rows, features) cells."""
        count, width = cells.shape
        padded = min(-(-count // _PADDED_ROWS) * _PADDED_ROWS, self._step)
        matrix = copy.copy(self._blank((size, padded)))
        matrix.data, matrix.indices = (
            self._ones(amounts.dtype)[: cells.size],
            cells.astype(np.int32, copy=False).ravel(),
        )
        matrix.indptr = self._row_starts[width][: padded + 1]
        if padded > count:
            matrix.indptr = np.minimum(matrix.indptr, cells.size)
            amounts = np.concatenate(
                [amounts, np.zeros((padded - count, *amounts.shape[1:]), amounts.dtype)]
            )
        return matrix @ amounts


class SparseTally:
    """The tally of sparse codes. Its time follows the stored entries of the rows."""

    def __init__(self, codes: SparseCodes, channels: HostArray | None, n_channels: int) -> None:
        self._size = size = int(codes.bins.max(initial=0)) + 1
        cells = codes.bins
        if channels is not None:
            cells, size = cells + channels[codes.rows].astype(np.int64) * size, size * n_channels
        ones = np.ones(len(cells), np.int64)
        self._matrix = sparse.csr_array((ones, (codes.rows, cells)), (codes.n_rows, size))

    def __call__(self, totals: HostArray, rows: HostArray | None, amounts: HostArray) -> None:
        chosen = (self._matrix if rows is None else self._matrix[rows]).T
        target = totals[:, : self._size]
        target += (chosen @ amounts.astype(np.int64)).T.reshape(target.shape)
