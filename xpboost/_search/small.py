"""The numeric search of small nodes, from their own rows.

A node with fewer rows than a feature has blocks gains nothing from block totals. Instead, one sort
of (node, rank, row) keys puts the rows of many such nodes in order, for every feature. They are cut
into short runs, which are bounded and compared as in narrow.py.
"""

from collections.abc import Iterator

import numpy as np

from .._backends import Array, Picker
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
        n_listed, numbers = int(sizes.sum()), backend.arange(len(sizes))
        self.length = _LONG_RUN if n_listed >= _LONG_RUN_NODE * len(sizes) else _SHORT_RUN
        self.n_runs = -(-sizes // self.length)
        padding = self.n_runs * self.length - sizes

        # The rows are followed by the padding of every node, and then by one row for gaps.
        self.nodes = backend.repeat(xp.concat([numbers, numbers]), np.append(sizes, padding))
        extra = backend.full(int(padding.sum()) + 1, self.index.n_rows, xp.int64)
        self.rows = xp.concat([request.rows, extra])
        real = self.rows < self.index.n_rows
        rows = xp.minimum(self.rows, self.index.n_rows - 1)
        weights = ledger.spread(request.weights, request.counts, rows[None, :], real)[:, 0, :]
        self.weights = xp.astype(weights, xp.int64)
        self.overall = backend.segments(weights[:, :n_listed], backend.array(sizes), "sum")

    def candidates(self, judge: Judge, picker: Picker) -> Iterator[Candidates]:
        """The scored thresholds, in batches of bounded size."""
        backend, xp, gather, length = (
            self.backend,
            self.backend.xp,
            self.backend.gather,
            self.length,
        )
        n_channels, n_features = self.weights.shape[0], self.ranks.table.shape[0]
        if n_features == 0:
            return
        keys = xp.astype(gather(self.ranks.table, self.rows[:-1], 1), xp.int64)
        keys <<= _ROW_BITS
        keys |= self.nodes << _ROW_BITS + _RANK_BITS | backend.arange(self.nodes.shape[0])
        keys = xp.reshape(xp.sort(keys, axis=1, stable=False), (-1,))
        by_run = xp.permute_dims(xp.reshape(keys, (n_features, -1, length)), (2, 0, 1))

        # Arrays are (features, runs) from here on.
        sums = xp.sum(self._weights(by_run), axis=1)[:, None, ...]
        running = xp.cumulative_sum(sums, axis=3)
        before = running - sums
        first_run = backend.repeat(backend.array(np.cumsum(self.n_runs) - self.n_runs), self.n_runs)
        earlier = gather(before, first_run, 3)
        before, after = (xp.astype(edges - earlier, xp.float64) for edges in (before, running))
        nodes = (
            None if judge.n_nodes == 1 else gather(self.nodes, by_run[0, :1, :] & 2**_ROW_BITS - 1)
        )
        n_runs, first = by_run.shape[2], by_run[0, ...] >> _ROW_BITS
        following = xp.concat([first[:, 1:], first[:, :1] - 1], axis=1)
        legal = by_run[-1, ...] >> _ROW_BITS != following
        gains, bounds = judge.survey(before, after, nodes, self.ranks.features)
        judge.raise_bar(gains, nodes, legal)
        alive = xp.reshape((bounds >= judge.bar_of(nodes)) & (first != following), (-1,))

        before, steps = xp.reshape(before, (n_channels, 1, 1, -1)), backend.arange(length + 1)
        for kept in picker.batches("small", alive, length * max(length // 2, n_channels)):
            own = gather(keys, xp.minimum(kept * length + steps[:, None], keys.shape[0] - 1))
            values = own >> _ROW_BITS  # they compare as the feature's values do
            features = gather(self.ranks.features[:, 0], kept // n_runs)[None, :]
            runs = Runs(
                values[:-1, :],
                xp.astype(self._weights(own[:-1, :]), xp.float64),
                gather(before, kept, 3),
                values[:-1, :] != values[1:, :],
                (values[:-1, :] & 2**_RANK_BITS - 1) + features * self.index.n_rows,
                None if nodes is None else values[:1, :] >> _RANK_BITS,
                features,
            )
            yield compare(judge, runs)

    def _weights(self, keys: Array) -> Array:
        """The (channels, ...) weights of the rows in some keys. The judge adds those of gaps."""
        rows = keys & 2**_ROW_BITS - 1
        if self.index.has_gaps:
            is_gap = keys >> _ROW_BITS & 2**_RANK_BITS - 1 == self.index.n_rows
            rows = self.backend.xp.where(is_gap, self.rows.shape[0] - 1, rows)
        return self.backend.gather(self.weights, rows, 1)
