"""The scatter-add of rows into bins on the CPU, as a sparse matrix times a vector.

SciPy's product releases the GIL and takes under half the time of `bincount` per element. With one
amount per row, the row's channel is folded into its bin numbers. With several, they are laid out
as a dense line of channels, which the product adds to a bin in one sweep.
"""

import copy
import functools
import threading
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from .portable import Backend, DenseCodes, HostArray, SparseCodes, Tally

# A tile's totals stay in a 1 MB cache, and its bin numbers fit 16 bits.
_TILE_TOTALS = 2**16
_MOST_TILE_FEATURES = 64
# Codes per product: enough to hide the 25 us that SciPy spends on setting one up.
_PRODUCT_CODES = 2**19
# Below this many codes, `bincount` finishes before that set-up would.
_BINCOUNT_CODES = 20_000
# Below this many additions, waking a thread costs more than it saves.
_THREADED_ADDITIONS = 200_000


@dataclass(frozen=True)
class _Tile:
    """A few neighbouring features, stored row by row so that one copy fetches a row's codes."""

    cells: HostArray  # (rows, features), counted from the tile's first bin
    bins: slice
    lock: threading.Lock = field(default_factory=threading.Lock)


def _dense_lines(
    amounts: HostArray, channels: HostArray, rows: HostArray | None, n_channels: int
) -> HostArray:
    """(rows, amounts) spread over (rows, channels)."""
    if amounts.shape[1] == n_channels:
        return amounts.astype(np.int64)
    lines = np.zeros((len(amounts), n_channels), np.int64)
    own = channels if rows is None else channels.take(rows, axis=0)
    lines.ravel()[own + np.arange(0, lines.size, n_channels)[:, None]] = amounts
    return lines


def _tile_features(first: HostArray, n_channels: int) -> list[slice]:
    spans, start, n_features = [], 0, len(first) - 1
    while start < n_features:
        fitting = np.searchsorted(first, first[start] + _TILE_TOTALS // n_channels, "right") - 1
        width = min(max(int(fitting) - start, 4), _MOST_TILE_FEATURES)
        if start + width < n_features:
            width = 1 << width.bit_length() - 1  # `take` has fast paths for powers of two
        spans.append(slice(start, min(start + width, n_features)))
        start += width
    return spans


def tiled_tally(backend: Backend, dense: DenseCodes, channels: HostArray, n_channels: int) -> Tally:
    """The tally of dense codes."""
    n_features, n_rows = dense.codes.shape
    folded = channels.ndim == 1
    first = dense.first

    def make_tile(features: slice) -> _Tile:
        start, stop = int(first[features.start]), int(first[features.stop])
        n_cells = (stop - start) * (n_channels if folded else 1)
        dtype = np.uint16 if n_cells <= 2**16 else np.int32
        cells = dense.codes[features].astype(dtype)
        cells += (first[features, None] - start).astype(dtype)
        if folded:
            cells += (channels.astype(np.int64) * (stop - start)).astype(dtype)
        return _Tile(np.ascontiguousarray(cells.T), slice(start, stop))

    tiles = backend.map(make_tile, _tile_features(first, n_channels))
    widest = max(tile.cells.shape[1] for tile in tiles)
    step = min(_PRODUCT_CODES // widest, n_rows)
    ones = np.ones(step * widest, np.int64)
    row_starts = {
        width: np.arange(step + 1, dtype=np.int32) * width
        for width in {tile.cells.shape[1] for tile in tiles}
    }

    # Tiles often have the same shape, and copying a matrix is quicker than making one.
    blank = functools.lru_cache(16)(lambda size, count: sparse.csc_array((size, count)))

    def product(cells: HostArray, amounts: HostArray, size: int) -> HostArray:
        count, width = cells.shape
        matrix = copy.copy(blank(size, count))
        matrix.data, matrix.indptr = ones[: cells.size], row_starts[width][: count + 1]
        matrix.indices = cells.ravel().astype(np.int32, copy=False)
        return matrix @ amounts

    def add(totals: HostArray, rows: HostArray | None, amounts: HostArray) -> None:
        if folded and rows is not None and len(rows) * n_features < _BINCOUNT_CODES:
            for tile in tiles:
                cells, target = tile.cells.take(rows, axis=0), totals[:, tile.bins]
                sums = np.bincount(cells.ravel(), amounts.repeat(cells.shape[1]), target.size)
                target += sums.astype(np.int64).reshape(target.shape)
            return
        lines = (
            amounts.astype(np.int64)
            if folded
            else _dense_lines(amounts, channels, rows, n_channels)
        )

        def add_part(job: tuple[_Tile, slice]) -> None:
            tile, part = job
            cells = tile.cells[part] if rows is None else tile.cells.take(rows[part], axis=0)
            target = totals[:, tile.bins]
            sums = product(cells, lines[part], target.size if folded else target.shape[1])
            with tile.lock:
                target += sums.reshape(target.shape) if folded else sums.T

        parts = [slice(start, start + step) for start in range(0, len(lines), step)]
        jobs = [(tile, part) for part in parts for tile in tiles]
        if lines.size * n_features < _THREADED_ADDITIONS:
            for job in jobs:
                add_part(job)
        else:
            backend.map(add_part, jobs)

    return add


def sparse_tally(codes: SparseCodes, channels: HostArray, n_channels: int) -> Tally:
    """The tally of sparse codes. Its time follows the stored entries of the rows."""
    folded = channels.ndim == 1
    n_bins = int(codes.bins.max(initial=0)) + 1
    cells = codes.bins + channels[codes.rows].astype(np.int64) * n_bins if folded else codes.bins
    shape = (len(channels), n_bins * (n_channels if folded else 1))
    matrix = sparse.csr_array((np.ones(len(cells), np.int64), (codes.rows, cells)), shape=shape)

    def add(totals: HostArray, rows: HostArray | None, amounts: HostArray) -> None:
        chosen = (matrix if rows is None else matrix[rows]).T
        if folded:
            totals[:, :n_bins] += (chosen @ amounts.astype(np.int64)).reshape(n_channels, n_bins)
        else:
            totals[:, :n_bins] += (chosen @ _dense_lines(amounts, channels, rows, n_channels)).T

    return add
