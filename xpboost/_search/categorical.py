"""The search of categorical features.

Each category is a block, and so are the missing values. Sorted by their share of positive weight,
the best set of categories for two classes is one of the prefixes (Breiman and others, 1984). With
more classes there is one order, or *lane*, for each of the heaviest classes against the rest, and
the prefixes of every lane are scored for all classes together.
"""

import numpy as np

from .._backends import Array, HostArray
from .compare import KEY_LANES, Candidates
from .criteria import Criterion
from .index import Index
from .totals import Totals

# Shares are rounded to this many bits, so that they and the feature sort as one integer.
_SHARE_BITS = 42


class CategoricalSearch:
    """The categorical features of one index. A *place* is a rank in their joint order."""

    def __init__(self, index: Index) -> None:
        self.index = index
        put = index.backend.array
        features = np.flatnonzero(index.n_categories)
        counts = np.diff(index.first_block)[features]
        first_place = np.cumsum(counts) - counts
        self._first_place = dict(zip(features.tolist(), first_place.tolist(), strict=True))
        owner = np.repeat(np.arange(len(features)), counts)
        rank = np.arange(len(owner)) - first_place[owner]
        self._blocks = put(index.first_block[features][owner] + rank)
        self._feature_keys = put(owner << _SHARE_BITS + 1)
        self._closed = put(owner + (rank == counts[owner] - 1))  # features that end here or before
        self._keys = put((index.feature_start[features][owner] + rank) * KEY_LANES)

    def _order(self, criterion: Criterion, totals: Totals) -> Array:
        """The (lanes, places) blocks, feature by feature, in order of their positive share."""
        backend, xp = self.index.backend, self.index.backend.xp
        blocks = xp.astype(backend.gather(totals.blocks, self._blocks, axis=1), xp.float64)
        negative, positive = criterion.sides(blocks[:, None, :])
        share = (positive / (negative + positive + 1e-300))[:, 0, :]
        if share.shape[0] > KEY_LANES:
            minority = xp.minimum(*criterion.sides(criterion.overall))[:, 0, 0]
            share = backend.gather(share, xp.argsort(-minority, stable=True)[:KEY_LANES])
        keys = xp.astype(xp.round(share * 2.0**_SHARE_BITS), xp.int64) + self._feature_keys
        return backend.gather(self._blocks, xp.argsort(keys, axis=1, stable=True))

    def candidates(self, criterion: Criterion, totals: Totals) -> Candidates:
        """Every prefix of every lane."""
        backend, xp = self.index.backend, self.index.backend.xp
        order = self._order(criterion, totals)
        running = xp.cumulative_sum(backend.gather(totals.blocks, order, axis=1), axis=2)
        left = xp.astype(
            running - self._closed * xp.astype(criterion.overall, xp.int64), xp.float64
        )
        keys = self._keys + backend.arange(order.shape[0])[:, None]
        return Candidates(
            xp.reshape(criterion.gain(left), (-1,)),
            xp.reshape(keys, (-1,)),
            xp.reshape(left, (left.shape[0], -1)),
        )

    def left_set(self, criterion: Criterion, totals: Totals, feature: int, key: int) -> HostArray:
        """Which categories a candidate sends left; the last entry is for missing values."""
        index, backend = self.index, self.index.backend
        position, lane = divmod(key, KEY_LANES)
        first = self._first_place[feature]
        stop = first + position - int(index.feature_start[feature]) + 1
        blocks = backend.host(self._order(criterion, totals)[lane, first:stop])
        present = blocks < index.first_block[feature + 1] - 1
        codes = index.values_at(backend.array(index.block_start[blocks[present]]))
        goes_left = np.zeros(index.n_categories[feature] + 1, bool)
        goes_left[backend.host(codes).astype(np.int64)] = True
        goes_left[-1] = not present.all()
        return goes_left
