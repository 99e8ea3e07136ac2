"""The search of categorical features.

Sorted by their share of positive weight, the best set of categories for two classes is one of the
prefixes (Breiman and others, 1984). With more classes there is one order for each of the heaviest
classes against the rest, and the prefixes of every order are scored for all classes together.
"""

import numpy as np

from .._backends import Array
from .index import Index
from .judge import Candidates, Judge
from .request import KEY_ORDERS

# Shares are rounded to this many bits, so that they and the feature sort as one integer.
_SHARE_BITS = 42


class Categories:
    """The categorical features of one index, end to end. Each has a *place* for each of its codes,
    and a last one for gaps.
    """

    def __init__(self, index: Index) -> None:
        self.backend = backend = index.backend
        self.features = np.flatnonzero(index.n_categories)
        lengths = np.where(index.n_categories > 0, index.n_categories + 1, 0)
        self.first_place = np.cumsum(lengths) - lengths
        """(features,) of all features."""
        self.blocks = np.zeros(lengths.sum(), np.int64)
        """(places,) the block of each place: the empty block 0 if no row has its code."""
        for number in self.features.tolist():
            blocks = np.arange(*index.first_block[number : number + 2])
            codes = backend.host(index.values_at(backend.array(index.block_start[blocks[:-1]])))
            codes = np.append(codes.astype(np.int64), lengths[number] - 1)
            self.blocks[self.first_place[number] + codes] = blocks

        owner = np.repeat(np.arange(len(self.features)), lengths[self.features])
        feature = self.features[owner]
        # Places without rows sort first, so that every other has a position of its feature.
        unused = self.blocks == 0
        rank = np.arange(len(owner)) - self.first_place[feature]
        ended = owner + (rank == lengths[feature] - 1)
        rank = np.clip(
            rank - np.bincount(owner, unused).astype(np.int64)[owner], 0, index.n_rows - 1
        )
        self._sort_keys, self._ended, self._feature, self._keys = (
            backend.array(array[:, None])
            for array in (
                (2 * owner + ~unused) << _SHARE_BITS + 1,
                ended,
                feature,
                (index.feature_start[feature] + rank) * KEY_ORDERS,
            )
        )

    def orders(self, judge: Judge, totals: Array) -> Array:
        """The (orders, places, nodes) places by their positive share, feature by feature.

        `totals` is (channels, places, nodes).
        """
        backend, xp = self.backend, self.backend.xp
        criterion = judge.criterion(self._nodes(judge))
        negative, positive = criterion.sides(judge.weights_in(totals)[:, None, ...])
        share = (positive / (negative + positive + 1e-300))[:, 0, ...]
        if share.shape[0] > KEY_ORDERS:
            minority = xp.minimum(*criterion.sides(criterion.overall))[:, 0, ...]
            heaviest = xp.argsort(-minority, axis=0, stable=True)[:KEY_ORDERS, ...]
            share = xp.take_along_axis(
                share, xp.broadcast_to(heaviest, (KEY_ORDERS, *share.shape[1:])), axis=0
            )
        share = xp.minimum(xp.maximum(share, 0.0), 1.0)
        keys = xp.astype(xp.round(share * 2.0**_SHARE_BITS), xp.int64) + self._sort_keys
        return backend.xp.argsort(keys, axis=1, stable=True)

    def candidates(self, judge: Judge, totals: Array, orders: Array) -> Candidates:
        """Every prefix of every order."""
        backend, xp, nodes = self.backend, self.backend.xp, self._nodes(judge)
        whole = xp.reshape(xp.astype(totals, xp.int64), (totals.shape[0], -1))
        cells = orders if nodes is None else orders * judge.n_nodes + nodes
        running = xp.cumulative_sum(backend.gather(whole, cells, 1), axis=2)
        running -= self._ended * xp.astype(judge.overall, xp.int64)[:, None, None, :]
        keys = self._keys + backend.arange(orders.shape[0])[:, None, None]
        left = xp.astype(running, xp.float64)
        return judge.score(left, keys, nodes, self._feature, None, thresholds=False)

    def sets(self, orders: Array, keys: Array) -> Array:
        """(places, nodes) what goes left in the cuts with these keys, in their own features."""
        backend, xp = self.backend, self.backend.xp
        n_orders, n_places, n_nodes = orders.shape
        order = orders[0, ...]
        if n_orders > 1:
            own = xp.minimum(keys % KEY_ORDERS, n_orders - 1) * (n_places * n_nodes)
            cells = xp.reshape(backend.arange(n_places * n_nodes), (n_places, n_nodes)) + own
            order = backend.gather(xp.reshape(orders, (-1,)), cells)
        return backend.gather(self._keys[:, 0], xp.argsort(order, axis=0)) <= keys

    def _nodes(self, judge: Judge) -> Array | None:
        return None if judge.n_nodes == 1 else self.backend.arange(judge.n_nodes)[None, :]
