"""The index: every feature sorted once and cut into blocks.

All features' sorted rows lie end to end in `order`; a *position* is a place in it. A *block* is a
stretch of positions of one feature, and its edges always fall between two different values. So a
block either has at most `block_rows` rows, or it is *uniform*: any number of rows of one value.

Block 0 is empty. Each feature's last block holds its missing values, and may be empty. A category
is one block. A sparse feature's zeros take one position, which stands for all of them.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._backends import Array, Backend, DenseCodes, HostArray, SparseCodes

RUN_ROWS = 16
"""Rows in one comparison matrix, whose cost per row grows with this."""

# With sqrt(n) blocks, most survive the narrowing once the edge sinks to noise; with 4 sqrt(n),
# few do.
_BLOCKS_PER_ROOT = 4
# Every large node of a tree reads all the blocks, so deeper trees have fewer.
_TREE_BLOCKS_PER_ROOT = 2.5
# At each end, this share of a tree's rows is in shorter blocks. A third as many then survive.
_TAPERED_SHARE = 0.2
# Ties can double the count, and a block's number must fit int16.
_MOST_BLOCKS = 8000
# Every round reads all the totals. Beyond this many, they leave the cache, and with that many
# features or classes sqrt(n) blocks prune well enough.
_CACHED_TOTALS = 2**21
# Blocks grow further if need be, so that the totals stay near 128 MB.
_MOST_TOTALS = 2**24
# Up to this many values, a sorted copy is kept: it saves about 3% of a small fit.
_MOST_ORDERED = 2**21


@dataclass(frozen=True)
class Index:
    """The sorted features of one training set."""

    backend: Backend
    n_rows: int
    block_rows: int
    order: Array  # (positions,) int32: the row at each position
    feature_start: HostArray  # (features + 1,) first position
    first_block: HostArray  # (features + 1,)
    block_start: HostArray  # (blocks + 1,) first position
    n_categories: HostArray  # (features,) 0 for a numeric feature
    matrix: Array  # (rows, features), dense or CSC
    columns: HostArray  # (features,) the column of X; a sparse X's empty ones are left out
    ordered: Array | None  # (positions,) the value at each position; None if large and dense
    zero_blocks: HostArray | None = None  # sparse only: the blocks that list no rows

    @property
    def n_blocks(self) -> int:
        return len(self.block_start) - 1

    def missing_start(self, feature: int) -> int:
        """The position after the feature's last present value."""
        return int(self.block_start[self.first_block[feature + 1] - 1])

    def gappy_features(self) -> HostArray:
        """The numeric features that have missing values."""
        gaps = self.block_start[self.first_block[1:] - 1] < self.feature_start[1:]
        return np.flatnonzero(gaps & (self.n_categories == 0))

    @cached_property
    def has_gaps(self) -> bool:
        return len(self.gappy_features()) > 0

    def zeros_position(self, feature: int) -> int | None:
        """The position that stands for a sparse feature's zeros, if it has any."""
        if self.zero_blocks is None:
            return None
        low, high = np.searchsorted(self.zero_blocks, self.first_block[feature : feature + 2])
        return int(self.block_start[self.zero_blocks[low]]) if low < high else None

    def values_at(self, positions: Array) -> Array:
        """The values at positions of any shape."""
        if self.ordered is not None:
            return self.backend.gather(self.ordered, positions)
        rows = self.backend.gather(self.order, positions)
        xp = self.backend.xp
        return self.backend.entries(
            self.matrix, xp.astype(rows, xp.int64), positions // self.n_rows
        )

    def values_of(self, rows: Array | None, features: Array) -> Array:
        """The value of each of some rows, or of all, in its feature. They may share just one."""
        rows = self.backend.arange(self.n_rows) if rows is None else rows
        if self.zero_blocks is None:
            return self.backend.entries(self.matrix, rows, features)
        return self.matrix[rows, np.broadcast_to(features, rows.shape)]


def block_rows_for(n_rows: int, n_features: int, n_channels: int, depth: int) -> int:
    """The most rows in a block: a whole number of runs, or half of one for tiny data."""
    root, per_block = math.sqrt(n_rows), n_features * n_channels
    per_root = _BLOCKS_PER_ROOT if depth == 1 else _TREE_BLOCKS_PER_ROOT / math.sqrt(depth)
    blocks = min(per_root * root, max(root, _CACHED_TOTALS / per_block))
    blocks = min(blocks, _MOST_BLOCKS, max(16, _MOST_TOTALS / per_block))
    runs = n_rows / blocks / RUN_ROWS
    if runs < 2:
        return RUN_ROWS if runs > 0.5 else RUN_ROWS // 2
    return RUN_ROWS * math.ceil(runs)


def dense_index(
    backend: Backend, values: Array, n_categories: HostArray, n_channels: int, depth: int = 1
) -> tuple[Index, DenseCodes]:
    """Index a (rows, features) matrix of floats. It is kept, not copied."""
    xp = backend.xp
    n_rows, n_features = values.shape
    block_rows = block_rows_for(n_rows, n_features, n_channels, depth)
    order = backend.empty((n_features * n_rows,), xp.int32)
    codes = backend.empty((n_features, n_rows), xp.int16)

    small = n_features * n_rows <= _MOST_ORDERED
    kept = backend.empty((n_features * n_rows,), values.dtype) if small else None

    def index_features(features: slice) -> tuple[HostArray, HostArray]:
        count = features.stop - features.start
        rows, ordered = backend.sort(values[:, features].T)
        order[features.start * n_rows : features.stop * n_rows] = xp.reshape(
            xp.astype(rows, xp.int32), (-1,)
        )
        if kept is not None:
            kept[features.start * n_rows : features.stop * n_rows] = xp.reshape(ordered, (-1,))
        start = np.arange(count + 1) * n_rows
        missing = backend.host(xp.count_nonzero(xp.isnan(ordered), axis=1))
        block_start, blocks = _cut(
            backend, xp.reshape(ordered, (-1,)), start, missing, block_rows, n_categories[features],
            tapered=depth > 1,
        )  # fmt: skip
        numbers = _ragged_arange(blocks).astype(np.int16)
        sizes = np.diff(block_start, append=start[-1])
        of_row = backend.empty((count * n_rows,), xp.int16)
        rows += backend.array(start[:-1, None])
        backend.assign(
            of_row, xp.reshape(rows, (-1,)), backend.repeat(backend.array(numbers), sizes)
        )
        codes[features, :] = xp.reshape(of_row, (count, n_rows))
        return block_start + features.start * n_rows, blocks

    # Sorting needs many times its input, so a batch is at most a sixteenth of a large matrix.
    batch = max(1, min(backend.chunk_cells, max(n_rows * n_features // 16, 2**18)) // n_rows)
    batches = [slice(j, min(j + batch, n_features)) for j in range(0, n_features, batch)]
    parts = backend.map(index_features, batches)
    block_start, blocks = (np.concatenate(part) for part in zip(*parts, strict=True))
    feature_start = np.arange(n_features + 1) * n_rows
    first_block, block_start = _number_blocks(block_start, blocks, feature_start)
    index = Index(
        backend, n_rows, block_rows, order, feature_start, first_block, block_start, n_categories,
        values, np.arange(n_features), kept,
    )  # fmt: skip
    return index, DenseCodes(codes, first_block)


def sparse_index(
    backend: Backend, matrix: Any, n_channels: int, depth: int = 1
) -> tuple[Index, SparseCodes]:
    """Index a CSC matrix of floats that stores no zeros and no duplicates."""
    xp = backend.xp
    columns = np.flatnonzero(matrix.indptr[1:] > matrix.indptr[:-1])
    columns = columns if len(columns) else np.zeros(1, np.int64)
    starts = np.append(matrix.indptr[columns], matrix.indptr[-1:])
    matrix = type(matrix)((matrix.data, matrix.indices, starts), (matrix.shape[0], len(columns)))
    n_rows, n_features = matrix.shape
    stored = np.diff(matrix.indptr)
    with_zeros = np.flatnonzero(stored < n_rows)
    feature_start = np.concatenate([[0], np.cumsum(stored + (stored < n_rows))])
    size = int(feature_start[-1])

    def with_placeholders(entries: HostArray, placeholders: Any) -> Array:
        extra = np.broadcast_to(placeholders, with_zeros.shape).astype(entries.dtype)
        return backend.array(np.concatenate([entries, extra]))

    feature = with_placeholders(np.repeat(np.arange(n_features), stored), with_zeros)
    by_value, ordered = backend.sort(with_placeholders(matrix.data, 0)[None, :])
    keys = xp.sort(xp.take(feature, by_value[0, :]) * size + backend.arange(size), stable=False)
    feature, rank = keys // size, keys % size
    values = xp.take(ordered[0, :], rank)
    order = xp.take(with_placeholders(matrix.indices, 0), xp.take(by_value[0, :], rank))
    order = xp.astype(order, xp.int32)

    is_missing = xp.astype(xp.isnan(values), xp.float64)
    missing = backend.host(backend.scatter_add(feature, is_missing, n_features)).astype(np.int64)
    zeros = backend.host(xp.nonzero(values == 0)[0])
    block_rows = block_rows_for(n_rows, 1, n_channels, depth)
    numeric = np.zeros(n_features, np.int64)
    block_start, blocks = _cut(
        backend, values, feature_start, missing, block_rows, numeric, np.append(zeros, zeros + 1)
    )
    first_block, block_start = _number_blocks(block_start, blocks, feature_start)
    zero_blocks = np.searchsorted(block_start, zeros, "right") - 1
    index = Index(
        backend, n_rows, block_rows, order, feature_start, first_block, block_start, numeric,
        matrix, columns, values, zero_blocks,
    )  # fmt: skip
    bins = backend.repeat(backend.arange(index.n_blocks), np.diff(block_start))
    listed = values != 0
    return index, SparseCodes(order[listed], bins[listed], n_rows)


def _cut(
    backend: Backend,
    ordered: Array,
    feature_start: HostArray,
    n_missing: HostArray,
    block_rows: int,
    n_categories: HostArray,
    required: HostArray | None = None,
    tapered: bool = False,
) -> tuple[HostArray, HostArray]:
    """Where the blocks of some sorted features start, and how many each feature has.

    Edges lie on a regular grid. A grid point among equal values moves to both of their ends.
    A `tapered` grid is finer towards a feature's ends, where bounds on Gini are loose. Categories,
    and features with fewer values than grid points, have a block for each value.
    """
    xp = backend.xp
    missing_start = feature_start[1:] - n_missing
    is_new = backend.empty((ordered.shape[0] + 1,), xp.bool)
    is_new[1:-1] = ordered[1:] != ordered[:-1]
    backend.assign(
        is_new, backend.array(feature_start), backend.full(len(feature_start), True, xp.bool)
    )
    new_values = xp.nonzero(is_new)[0]

    present = missing_start - feature_start[:-1]
    ends = _taper(int(present.min()) if tapered else 0, block_rows)
    points = -(-(present - 2 * ends[-1]) // block_rows)
    grid = np.repeat(feature_start[:-1] + ends[-1], points) + _ragged_arange(points) * block_rows
    outer = feature_start[:-1, None] + ends[:-1], missing_start[:, None] - ends[1:]
    grid = np.concatenate([grid, *(part.ravel() for part in outer)])
    after = xp.searchsorted(new_values, backend.array(grid), side="right")
    low, high = (backend.host(xp.take(new_values, at)) for at in (after - 1, after))
    edges = [low, high[low < grid]] + ([] if required is None else [required])
    first, last = (
        backend.host(xp.searchsorted(new_values, backend.array(end)))
        for end in (feature_start[:-1], missing_start)
    )
    few = np.flatnonzero((n_categories > 0) | (last - first <= present // block_rows))
    if len(few):
        edges.append(backend.host(backend.spans(new_values, first[few], (last - first)[few])))

    starts = np.sort(np.concatenate(edges))
    starts = starts[(np.diff(starts, prepend=-1) > 0) & (starts < feature_start[-1])]
    owner = np.searchsorted(feature_start, starts, "right") - 1
    kept = starts < missing_start[owner]
    blocks = np.bincount(owner[kept], minlength=len(missing_start)) + 1
    return np.sort(np.concatenate([starts[kept], missing_start])), blocks


def _taper(n_rows: int, block_rows: int) -> HostArray:
    """Edges counted from one end, between blocks that grow as the root of their distance from it.

    A gain's noise grows so too, and all blocks are then about as likely to survive.
    """
    reach, edges = n_rows * _TAPERED_SHARE, [0]
    while edges[-1] + block_rows <= reach:
        runs = round(block_rows * math.sqrt(edges[-1] / reach) / RUN_ROWS)
        edges.append(edges[-1] + min(max(runs, 1) * RUN_ROWS, block_rows))
    return np.array(edges)


def _number_blocks(
    block_start: HostArray, blocks: HostArray, feature_start: HostArray
) -> tuple[HostArray, HostArray]:
    """`first_block` and `block_start`, with the empty block 0 in front."""
    first_block = np.concatenate([[1], 1 + np.cumsum(blocks)])
    return first_block, np.concatenate([[0], block_start, feature_start[-1:]])


def _ragged_arange(counts: HostArray) -> HostArray:
    """0, 1, ..., count - 1 for each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
