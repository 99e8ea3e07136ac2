"""Finding the leaf of every row in many learners at once.

The top levels of all the trees are compared with all the rows, and the results combined as bytes,
which is several times cheaper per level than following pointers. Deeper levels are walked.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from .._backends import Array, Backend, HostArray
from .ensemble import Learner, Split
from .tables import Table

ROW_CELLS = 20
"""Cells to count per row when choosing a chunk: long rows make for quick comparisons."""

# Level l costs 2^l comparisons at 0.5 ns, against 3.5 ns for a step of the walk.
_COMPARED_LEVELS = 3


def near_zero(thresholds: HostArray) -> bool:
    """Whether it matters to some threshold that a GPU takes float32 denormals for zero."""
    return bool((np.abs(thresholds) < 2.0**-126).any())


def comparable(thresholds: HostArray, single: bool) -> HostArray:
    """Thresholds in the precision of the data. Rounding down keeps every `x <= t` as it was."""
    if not single or near_zero(thresholds[thresholds != 0]):
        return thresholds
    with np.errstate(over="ignore", under="ignore"):
        nearest = thresholds.astype(np.float32)
        return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


class Forest:
    """Learners as flat arrays of nodes on one device. A leaf leads to itself."""

    def __init__(self, backend: Backend, learners: Sequence[Learner], single: bool) -> None:
        nodes = [node for learner in learners for node in learner.nodes]
        splits = [node.split for node in nodes if node.split is not None]
        counts = np.array([len(learner.nodes) for learner in learners], np.int64)
        roots = np.cumsum(counts) - counts
        is_split = np.array([node.split is not None for node in nodes], bool)
        left = np.repeat(roots, counts) + np.array([node.left for node in nodes], np.int64)
        left = np.where(is_split, left, np.arange(len(nodes)))

        def per_node(values: object, at_leaves: object, dtype: type) -> HostArray:
            array: HostArray = np.full(len(nodes), at_leaves, dtype)
            array[is_split] = values
            return array

        features, column = np.unique([split.feature for split in splits], return_inverse=True)
        self.features = features.astype(np.int64)
        """The features whose columns `reach` takes."""
        self.n_trees = len(learners)
        self._is_leaf = ~is_split
        put = backend.array
        self._left, self._roots = put(left), put(roots[:, None])
        self._column = put(per_node(column, 0, np.int64))
        thresholds = per_node([split.threshold for split in splits], np.inf, np.float64)
        self._threshold = put(comparable(thresholds, single))
        self._near_zero = near_zero(thresholds)
        self._missing_right = put(per_node([not split.missing_left for split in splits], 0, bool))

        # Numeric nodes look up entry 0 of the joined sets, which sends nothing right.
        sets = [np.empty(0, bool) if s.categories is None else ~s.categories for s in splits]
        sizes = np.array([len(right) for right in sets], np.int64)
        starts = np.where(sizes > 0, np.cumsum(sizes) - sizes + 1, 0)
        self._set_start = put(per_node(starts, 0, np.int64)) if sizes.any() else None
        self._sets = put(np.concatenate([[False], *sets])) if sizes.any() else None

        self.depth, frontier = 0, roots[is_split[roots]]
        while len(frontier):
            frontier = np.concatenate([left[frontier], left[frontier] + 1])
            self.depth, frontier = self.depth + 1, frontier[is_split[frontier]]

        # Each level holds the left children of the one above, then the right ones.
        levels = [roots[None, :]]
        for _ in range(min(self.depth, 1 if sizes.any() else _COMPARED_LEVELS)):
            above = levels[-1]
            levels.append(np.concatenate([left[above], left[above] + is_split[above]]))
        small = np.min_scalar_type(-int(counts.max(initial=1)))
        self._below = put((levels.pop() - roots).astype(small)[..., None])
        self._levels = [put(level) for level in levels]

    def payload(self, backend: Backend, of_leaves: HostArray) -> Array:
        """Something for `reach` to give, from one entry per leaf of all the learners."""
        of_nodes = np.zeros((len(self._is_leaf), *of_leaves.shape[1:]), of_leaves.dtype)
        of_nodes[self._is_leaf] = of_leaves
        return backend.array(of_nodes)

    def reach(
        self, backend: Backend, columns: Array, payload: Array
    ) -> Iterator[tuple[slice, Array]]:
        """A few trees at a time, the (trees, rows, ...) payload of each row's leaf.

        `columns` is (features, rows).
        """
        columns = backend.exact(columns) if self._near_zero else columns
        gaps = backend.fixed_shapes or bool(backend.xp.any(backend.xp.isnan(columns)))
        cells = 2 ** len(self._levels) // 4 + math.prod(payload.shape[1:])
        starts = self._column * columns.shape[1] if self.depth > len(self._levels) else None
        for trees in backend.chunks(self.n_trees, columns.shape[1] * cells):
            yield (
                trees,
                backend.gather(payload, self._leaves(backend, columns, starts, trees, gaps)),
            )

    def _leaves(
        self, backend: Backend, columns: Array, starts: Array, trees: slice, gaps: bool
    ) -> Array:
        """`starts` says where each node's column begins in the flat `columns`, for the walk."""
        xp, gather = backend.xp, backend.gather
        n_rows = columns.shape[1]
        local = self._below[:, trees, :]
        for level in reversed(self._levels):
            nodes = level[:, trees]
            values = gather(columns, gather(self._column, nodes))
            right = xp.astype(
                self._goes_right(backend, values, nodes[..., None], gaps), local.dtype
            )
            half = nodes.shape[0]
            right *= local[half:, ...] - local[:half, ...]
            right += local[:half, ...]
            local = right
        nodes = xp.astype(local[0, ...], xp.int64)
        nodes += self._roots[trees, :]
        if not self._levels:
            nodes = xp.broadcast_to(nodes, (nodes.shape[0], n_rows))
        rows = None if starts is None else backend.arange(n_rows)
        for _ in range(self.depth - len(self._levels)):
            cells = gather(starts, nodes)
            cells += rows
            values = gather(xp.reshape(columns, (-1,)), cells)
            right = self._goes_right(backend, values, nodes, gaps)
            nodes = gather(self._left, nodes)
            nodes += xp.astype(right, xp.int64)
        return nodes

    def _goes_right(self, backend: Backend, values: Array, nodes: Array, gaps: bool) -> Array:
        xp, gather = backend.xp, backend.gather
        right = values > gather(self._threshold, nodes)
        if self._set_start is not None:
            start = gather(self._set_start, nodes)
            codes = xp.astype(xp.where((start > 0) & (values >= 0), values, 0.0), xp.int64)
            right |= gather(self._sets, start + codes) & (values >= 0)
        if gaps:
            right |= xp.isnan(values) & gather(self._missing_right, nodes)
        return right


def leaf_of_row(table: Table, learner: Learner) -> Array:
    """The (rows,) number of each row's leaf in one learner."""
    backend = table.backend
    if len(learner.nodes) == 1:
        return backend.full(table.n_rows, 0, backend.xp.int64)
    split = learner.nodes[0].split
    if len(learner.nodes) == 3 and split is not None and split.categories is None:
        return _sides(table, split)
    forest = Forest(backend, [learner], table.single)
    numbers = forest.payload(backend, np.arange(len(learner.values)))
    read = table.reader(forest.features)

    def leaves(rows: slice) -> Array:
        [(_, found)] = forest.reach(backend, read(rows), numbers)
        return found[0, :]

    chunks = backend.chunks(table.n_rows, 2 * len(forest.features))
    return backend.join(backend.map(leaves, chunks))


def _sides(table: Table, split: Split) -> Array:
    """`leaf_of_row` for one threshold. Making a `Forest` takes as long as a small round."""
    backend, xp = table.backend, table.backend.xp
    column = table.reader(np.array([split.feature]))(slice(None))[0, :]
    column = backend.exact(column) if near_zero(np.array(split.threshold)) else column
    column = xp.astype(column, xp.float64, copy=False)
    right = column > split.threshold if split.missing_left else ~(column <= split.threshold)
    return xp.astype(right, xp.int64)
