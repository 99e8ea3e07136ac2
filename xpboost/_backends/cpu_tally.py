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
# Making a matrix takes 25 us more than copying one, so rows are padded until shapes repeat.
_PADDED_ROWS = 1024
# Below this many codes, `bincount` finishes before that set-up would.
_BINCOUNT_CODES = 12_000
# Below this many additions, waking a thread costs more than it saves.
_THREADED_ADDITIONS = 200_000


@dataclass(frozen=True)
class _Tile:
    """A few neighbouring features, stored row by row so that one copy fetches a row's codes."""

    cells: HostArray  # (rows, features), counted from the tile's first bin
    bins: slice
    lock: threading.Lock = field(default_factory=threading.Lock)


def _blank_matrix(shape: tuple[int, int]) -> Any:
    matrix = sparse.csc_array(shape)
    matrix.indptr = None  # each copy brings its own
    return matrix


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


class _Lines:
    """Splits rows' several amounts into a dense line and the one that is in a later channel."""

    def __init__(self, channels: HostArray, n_channels: int) -> None:
        self.width = channels.shape[1]
        self._later = channels.argmax(axis=1) if n_channels > self.width else None

    def split(
        self, rows: HostArray | None, amounts: HostArray
    ) -> tuple[HostArray, tuple[HostArray, HostArray] | None]:
        """The (rows, width) lines; and which amount of each row left its line, with that amount."""
        if self._later is None:
            return amounts, None
        which = self._later if rows is None else self._later.take(rows)
        lines = np.array(amounts, order="C")
        places = which + np.arange(0, lines.size, self.width)
        moved = lines.take(places).astype(np.int64)
        lines.put(places, 0)
        return lines, (which, moved)


class TiledTally:
    """The tally of dense codes."""

    def __init__(
        self, backend: Backend, dense: DenseCodes, channels: HostArray, n_channels: int
    ) -> None:
        self._backend = backend
        self._n_features, n_rows = dense.codes.shape
        self._lines = _Lines(channels, n_channels) if channels.ndim == 2 else None
        folded = 1 if self._lines else n_channels

        def make_tile(features: slice) -> _Tile:
            start, stop = int(dense.first[features.start]), int(dense.first[features.stop])
            dtype: Any = np.uint16 if (stop - start) * folded <= 2**16 else np.int32
            cells = dense.codes[features].astype(dtype)
            cells += (dense.first[features, None] - start).astype(dtype)
            if not self._lines:
                cells += channels.astype(dtype) * dtype(stop - start)
            return _Tile(np.ascontiguousarray(cells.T), slice(start, stop))

        per_bin = self._lines.width if self._lines else n_channels
        self._tiles = backend.map(make_tile, _tile_features(dense.first, per_bin))
        widths = {tile.cells.shape[1] for tile in self._tiles}
        self._step = min(_PRODUCT_CODES // max(widths), n_rows)
        self._row_starts = {w: np.arange(self._step + 1, dtype=np.int32) * w for w in widths}
        self._ones = functools.cache(functools.partial(np.ones, self._step * max(widths)))
        self._blank = functools.lru_cache(256)(_blank_matrix)

    def __call__(self, totals: HostArray, rows: HostArray | None, amounts: HostArray) -> None:
        additions = amounts.size * self._n_features
        if not self._lines and rows is not None and additions < _BINCOUNT_CODES:
            for tile in self._tiles:
                cells, target = tile.cells.take(rows, axis=0), totals[:, tile.bins]
                sums = np.bincount(cells.ravel(), amounts.repeat(cells.shape[1]), target.size)
                target += sums.astype(np.int64).reshape(target.shape)
            return
        lines, later = self._lines.split(rows, amounts) if self._lines else (amounts, None)
        if lines.size <= 2 * len(lines):  # then a product for each beats one for the line
            lines = lines.astype(np.int64, order="F")

        def add(job: tuple[_Tile, slice]) -> None:
            tile, part = job
            cells = tile.cells[part] if rows is None else tile.cells.take(rows[part], axis=0)
            cells, target = cells.astype(np.int32, copy=False), totals[:, tile.bins]
            size = target.shape[1]
            if lines.ndim == 1:
                sums = [self._product(cells, lines[part], target.size).reshape(-1, size)]
            elif lines.dtype == np.int64:
                sums = [self._product(cells, line, size)[None] for line in lines[part].T]
            else:
                sums = [self._product(cells, lines[part], size).astype(np.int64).T]
            if later is not None:
                cells = cells + (later[0][part, None] * size).astype(np.int32)
                sums += [self._product(cells, later[1][part], target.size // 2).reshape(-1, size)]
            with tile.lock:
                for some in sums:
                    target[: len(some)] += some
                    target = target[len(some) :]

        parts = [slice(start, start + self._step) for start in range(0, len(lines), self._step)]
        jobs = [(tile, part) for part in parts for tile in self._tiles]
        if additions < _THREADED_ADDITIONS:
            for job in jobs:
                add(job)
        else:
            self._backend.map(add, jobs)

    def _product(self, cells: HostArray, amounts: HostArray, size: int) -> HostArray:
        """The (size, ...) sums of each row's amounts over its (rows, features) int32 cells."""
        count, width = cells.shape
        padded = min(-(-count // _PADDED_ROWS) * _PADDED_ROWS, self._step)
        matrix = copy.copy(self._blank((size, padded)))
        matrix.data, matrix.indices = self._ones(amounts.dtype)[: cells.size], cells.ravel()
        matrix.indptr = self._row_starts[width][: padded + 1]
        if padded > count:
            matrix.indptr = np.minimum(matrix.indptr, cells.size)
            amounts = np.concatenate(
                [amounts, np.zeros((padded - count, *amounts.shape[1:]), amounts.dtype)]
            )
        return matrix @ amounts


class SparseTally:
    """The tally of sparse codes. Its time follows the stored entries of the rows."""

    def __init__(self, codes: SparseCodes, channels: HostArray, n_channels: int) -> None:
        self._lines = _Lines(channels, n_channels) if channels.ndim == 2 else None
        self._size = size = int(codes.bins.max(initial=0)) + 1
        cells = codes.bins
        if not self._lines:
            cells, size = cells + channels[codes.rows].astype(np.int64) * size, size * n_channels
        ones = np.ones(len(cells), np.int64)
        self._matrix = sparse.csr_array((ones, (codes.rows, cells)), (len(channels), size))

    def __call__(self, totals: HostArray, rows: HostArray | None, amounts: HostArray) -> None:
        chosen = (self._matrix if rows is None else self._matrix[rows]).T
        target = totals[:, : self._size]
        if not self._lines:
            target += (chosen @ amounts.astype(np.int64)).reshape(target.shape)
            return
        lines, later = self._lines.split(rows, amounts)
        target[: self._lines.width] += (chosen @ lines.astype(np.int64)).T
        if later is not None:
            cells = chosen.indices + np.repeat(later[0] * self._size, np.diff(chosen.indptr))
            shape = (target.size // 2, chosen.shape[1])
            moved = sparse.csc_array((chosen.data, cells, chosen.indptr), shape) @ later[1]
            target[self._lines.width :] += moved.reshape(-1, self._size)
