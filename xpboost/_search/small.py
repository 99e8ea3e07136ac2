"""The numeric search of small nodes, from their own rows.

A node with fewer rows than a feature has blocks gains nothing from block totals. Instead, one sort
of (node, rank, row) keys puts the rows of many such nodes in order, for every feature. They are cut
into short runs, which are compared. If there are many, bounds first drop those that cannot win.
"""

from collections.abc import Iterator

import numpy as np

from .._backends import Array, Backend, Picker
from .compare import Runs, compare
from .index import Index
from .judge import Candidates, Judge
from .request import Request
from .totals import Ledger

MOST_ROWS = 2**15
"""The rows of one request. With padding, their numbers and those of their nodes must fit a key."""

_ROW_BITS, _RANK_BITS = 17, 31
# Longer runs mean fewer bounds, but more padding and larger matrices.
_SHORT_RUN, _LONG_RUN, _LONG_RUN_NODE = 4, 8, 48


def _is_worth_narrowing(backend: Backend, n_weights: int, rows_per_node: float) -> bool:
    # Bounds cost as much as comparing the weights of 20 array calls, and spare few in tiny nodes.
    return n_weights > 20 * backend.call_cells and rows_per_node > 6


class Ranks:
    """The place of each value of each numeric feature among its sorted values."""

    def __init__(self, index: Index) -> None:
        backend, xp, n_rows = index.backend, index.backend.xp, index.n_rows
        numeric = np.flatnonzero(index.n_categories == 0)
        self.features = backend.array(numeric[:, None])
        self.table = backend.full((len(numeric), n_rows + 1), n_rows, xp.int32)
        """(features, rows + 1) the last position of a row's value. Gaps and padding come last."""

        def rank(line: int) -> None:
            start, stop = (
                int(index.feature_start[numeric[line]]),
                index.missing_start(numeric[line]),
            )
            rows = xp.astype(index.order[start:stop], xp.int64)
            values = index.values_of(rows, self.features[line, :])
            is_last = backend.full(stop - start, True, xp.bool)
            is_last[:-1] = values[:-1] != values[1:]
            earlier = xp.astype(is_last, xp.int64)
            earlier = xp.cumulative_sum(earlier) - earlier
            ranks = backend.gather(xp.astype(xp.nonzero(is_last)[0], xp.int32), earlier)
            backend.assign(self.table[line, :], rows, ranks)

        backend.map(
            rank,
            [
                j
                for j, f in enumerate(numeric.tolist())
                if index.missing_start(f) > index.feature_start[f]
            ],
        )


class RowSearch:
    """The search of one request."""

    def __init__(self, ledger: Ledger, ranks: Ranks, request: Request) -> None:
        self.index, self.ranks, self.backend = ledger.index, ranks, ledger.backend
        backend, xp, sizes = ledger.backend, ledger.backend.xp, np.array(request.sizes)
        n_listed, numbers = sum(request.sizes), backend.arange(len(sizes))
        usual, cells = n_listed / len(sizes), n_listed * ranks.table.shape[0] * ledger.n_channels
        self.narrows = _is_worth_narrowing(backend, cells, usual)
        self.length = _LONG_RUN if self.narrows and usual >= _LONG_RUN_NODE else _SHORT_RUN
        self.n_runs = -(-sizes // self.length)
        padding = self.n_runs * self.length - sizes

        # The rows are followed by the padding of every node, and then by one row for gaps.
        self.nodes = backend.repeat(xp.concat([numbers, numbers]), np.concatenate([sizes, padding]))
        n_extra = self.nodes.shape[0] + 1 - n_listed
        self.rows = xp.concat([request.rows, backend.full(n_extra, self.index.n_rows, xp.int64)])
        rows, real = xp.minimum(self.rows, self.index.n_rows - 1), self.rows < self.index.n_rows
        self.weights = ledger.spread(request.weights, request.counts, rows[None, :], real)[:, 0, :]
        self.overall = backend.segments(self.weights[:, :n_listed], backend.array(sizes), "sum")

    def candidates(self, judge: Judge, picker: Picker) -> Iterator[Candidates]:
        """The scored thresholds, in batches of bounded size."""
        backend, xp, gather = self.backend, self.backend.xp, self.backend.gather
        n_channels, n_features = self.weights.shape[0], self.ranks.table.shape[0]
        if n_features == 0:
            return
        values, weights = self._sorted_runs()
        sums = xp.reshape(xp.sum(weights, axis=1), (n_channels, 1, n_features, -1))
        before, n_runs = self._before(sums), sums.shape[3]

        def runs(values: Array, weights: Array, before: Array, lines: Array) -> Runs:
            features, own = gather(self.ranks.features[:, 0], lines)[None, :], values[:-1, :]
            positions = (own & 2**_RANK_BITS - 1) + features * self.index.n_rows
            nodes = None if judge.n_nodes == 1 else values[:1, :] >> _RANK_BITS
            return Runs(own, weights, before, own != values[1:, :], positions, nodes, features)

        flat = xp.reshape(before, (n_channels, 1, 1, -1))
        if not self.narrows:
            lines = backend.arange(flat.shape[3]) // n_runs
            yield compare(judge, runs(values, weights, flat, lines))
            return

        nodes = None if judge.n_nodes == 1 else values[:1, :n_runs] >> _RANK_BITS
        gains, bounds = judge.survey(before, before + sums, nodes, self.ranks.features)
        judge.raise_bar(gains, nodes, xp.reshape(values[-2, :] != values[-1, :], gains.shape))
        alive = xp.reshape(bounds >= judge.bar_of(nodes), (-1,)) & (values[0, :] != values[-1, :])
        for kept in picker.batches("small", alive, self.length * max(self.length // 2, n_channels)):
            own = gather(values, kept, 1), gather(weights, kept, 2), gather(flat, kept, 3)
            yield compare(judge, runs(*own, kept // n_runs))

    def _sorted_runs(self) -> tuple[Array, Array]:
        """The values and the (channels, length, runs) weights of the runs of each feature in turn.

        A value is a node and a rank, so it compares as the feature's own does. Each run's `length`
        values are followed by the next one. Gaps have no weight here, since the judge adds it.
        """
        backend, xp, length = self.backend, self.backend.xp, self.length
        keys = xp.astype(backend.gather(self.ranks.table, self.rows[:-1], 1), xp.int64)
        keys <<= _ROW_BITS
        keys |= self.nodes << _ROW_BITS + _RANK_BITS | backend.arange(self.nodes.shape[0])
        keys = xp.reshape(xp.sort(keys, axis=1, stable=False), (-1, length))
        values = backend.empty((length + 1, keys.shape[0]), xp.int64)
        values[:-1, :] = keys.T
        values[-1, :-1] = values[0, 1:]
        values[-1, -1] = -1
        rows = values[:-1, :] & 2**_ROW_BITS - 1
        values >>= _ROW_BITS
        if self.index.has_gaps:
            is_gap = values[:-1, :] & 2**_RANK_BITS - 1 == self.index.n_rows
            rows = xp.where(is_gap, self.rows.shape[0] - 1, rows)
        return values, backend.gather(self.weights, rows, 1)

    def _before(self, sums: Array) -> Array:
        """The node's totals left of each run, from the runs' (channels, 1, features, runs) sums."""
        backend, xp = self.backend, self.backend.xp
        whole = xp.astype(sums, xp.int64)
        running = xp.cumulative_sum(whole, axis=3)
        running -= whole
        first_run = backend.repeat(backend.array(self.n_runs.cumsum() - self.n_runs), self.n_runs)
        running -= backend.gather(running, first_run, 3)
        return xp.astype(running, xp.float64)
