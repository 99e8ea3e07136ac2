"""Weight totals: all that the search knows of labels and weights.

Every weight belongs to a *channel*. With two classes the channels are (negative, positive), and
under SAMME one per class: a row has one weight. Under AdaBoost.MH a row has K weights, and the
channels are K negative ones, then K positive ones. In regression a row has one weight in each of
two channels.

Weights enter totals rounded to whole numbers below 2^53, so every sum is exact, whatever its
order. A channel's *scale* turns its whole numbers into shares of the weight.
"""

from dataclasses import dataclass

import numpy as np

from .._backends import Array, DenseCodes, HostArray, SparseCodes
from .index import Index


@dataclass(frozen=True)
class Totals:
    """The rounded weights of a set of rows."""

    blocks: Array  # (channels, blocks)
    overall: Array  # (channels,)

    def __sub__(self, other: "Totals") -> "Totals":
        return Totals(self.blocks - other.blocks, self.overall - other.overall)


@dataclass(frozen=True)
class Sample:
    """The weighted rows that one learner is fitted to."""

    weights: Array  # (rows,) or (rows, weights per row), not yet rounded
    totals: Totals
    scale: HostArray  # (channels,) brings the sum of `totals.overall` to about 1
    drawn: Array | None = None  # (rows,) bool: the rows in a bootstrap draw
    targets: Array | None = None  # (rows,) regression targets in [0, 1]


class Ledger:
    """Adds up the weights of rows, by channel and by block."""

    def __init__(
        self, index: Index, codes: DenseCodes | SparseCodes, channels: Array, n_channels: int
    ) -> None:
        self.index = index
        self.backend = backend = index.backend
        self.channels = channels
        """The channel of each weight. A row's j-th of D weights is in a channel j + D i."""
        self.n_channels = n_channels
        self._tally = backend.tally(codes, channels, n_channels)
        per_row = 1 if channels.ndim == 1 else channels.shape[1]
        numbers = np.arange(n_channels).reshape(-1, per_row, 1, 1)
        self._numbers = backend.array(
            numbers[:, 0] if channels.ndim == 1 else numbers, channels.dtype
        )
        if index.zero_blocks is not None:
            blocks = np.diff(index.first_block, prepend=0)
            owners = np.repeat(np.arange(len(blocks)), blocks)
            lines = np.arange(n_channels)[:, None]
            self._feature_of_total = backend.array(lines * len(blocks) + owners)
            self._zero_totals = backend.array((lines * index.n_blocks + index.zero_blocks).ravel())
            self._zero_owners = backend.array(owners[index.zero_blocks])

    def channels_of(self, rows: Array | None) -> Array:
        """The channels of some rows' weights, as positions."""
        xp = self.backend.xp
        own = self.channels if rows is None else self.backend.gather(self.channels, rows)
        return xp.astype(own, xp.int64)

    def overall(self, rows: Array | None, amounts: Array) -> Array:
        """The (channels,) sums of some rows' whole amounts."""
        return self.backend.scatter_add(self.channels_of(rows), amounts, self.n_channels)

    def count(self, rows: Array | None, amounts: Array) -> Totals:
        """The totals of some rows' whole amounts."""
        blocks = self.backend.full((self.n_channels, self.index.n_blocks), 0.0)
        return self.add(blocks, rows, amounts, self.overall(rows, amounts))

    def add(self, blocks: Array, rows: Array | None, amounts: Array, overall: Array) -> Totals:
        """Add whole amounts to `blocks` in place. `overall` holds the sums that result."""
        self._tally(blocks, rows, amounts)
        if self.index.zero_blocks is not None:
            self._fill_zero_blocks(blocks, overall)
        return Totals(blocks, overall)

    def _fill_zero_blocks(self, blocks: Array, overall: Array) -> None:
        """A sparse feature's zeros weigh whatever its other blocks do not."""
        backend, xp = self.backend, self.backend.xp
        flat = xp.reshape(blocks, (-1,))
        backend.assign(flat, self._zero_totals, backend.full(self._zero_totals.shape[0], 0.0))
        size = self.n_channels * len(self.index.first_block)
        listed = backend.scatter_add(self._feature_of_total, blocks, size)
        listed = xp.take(xp.reshape(listed, (self.n_channels, -1)), self._zero_owners, axis=1)
        backend.assign(flat, self._zero_totals, xp.reshape(overall[:, None] - listed, (-1,)))

    def spread(self, weights: Array, rows: Array, wanted: Array) -> Array:
        """The (channels, a, b) rounded weights of (a, b) rows; zero where not `wanted`."""
        backend, xp = self.backend, self.backend.xp
        amounts = xp.round(backend.gather(weights, rows))
        own = backend.gather(self.channels, rows)
        if weights.ndim == 1:
            return xp.where((own == self._numbers) & wanted, amounts, 0.0)
        own, amounts = xp.permute_dims(own, (2, 0, 1)), xp.permute_dims(amounts, (2, 0, 1))
        spread = xp.where((own == self._numbers) & wanted, amounts, 0.0)
        return xp.reshape(spread, (self.n_channels, *rows.shape))
