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


@dataclass(slots=True)
class Totals:
    """The rounded weights of a set of rows."""

    blocks: Array  # (channels, blocks) int64
    overall: Array  # (channels,) float64

    def __sub__(self, other: "Totals") -> "Totals":
        return Totals(self.blocks - other.blocks, self.overall - other.overall)


@dataclass(slots=True)
class Sample:
    """The weighted rows that one learner is fitted to."""

    weights: Array  # (rows,) or (rows, weights per row), not yet rounded
    totals: Totals
    scale: HostArray  # (channels,) brings the sum of `totals.overall` to about 1
    drawn: Array | None = None  # (rows,) bool: the rows in a bootstrap draw
    targets: Array | None = None  # (rows,) in regression
    half_span: float = 0.0  # half the range of targets that the two channels span


class Ledger:
    """Adds up the weights of rows, by channel and by block."""

    def __init__(
        self, index: Index, codes: DenseCodes | SparseCodes, channels: Array, n_channels: int
    ) -> None:
        self.index = index
        self.backend = backend = index.backend
        self.channels = channels
        """The channel of each weight: (rows,) or (rows, weights per row)."""
        self.n_channels = n_channels
        self._tally = backend.tally(codes, channels, n_channels)
        per_row = 1 if channels.ndim == 1 else channels.shape[1]
        numbers = np.arange(n_channels).reshape(-1, per_row, 1, 1)
        self._numbers = backend.array(
            numbers[:, 0] if channels.ndim == 1 else numbers, channels.dtype
        )
        if index.zero_blocks is not None:
            owners = np.searchsorted(index.first_block, index.zero_blocks, "right")
            self._ends = backend.array(index.first_block[[owners - 1, owners]] - 1)
            self._zero_blocks = backend.array(index.zero_blocks)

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
        backend, shape = self.backend, (self.n_channels, self.index.n_blocks)
        nothing = Totals(backend.full(shape, 0, backend.xp.int64), backend.full(shape[0], 0.0))
        return self.add(nothing, rows, amounts)

    def add(self, totals: Totals, rows: Array | None, amounts: Array) -> Totals:
        """`totals` plus some rows' whole amounts. Its blocks are changed in place."""
        backend, xp, blocks = self.backend, self.backend.xp, totals.blocks
        self._tally(blocks, rows, amounts)
        if self.index.zero_blocks is None:
            first_feature = blocks[:, : int(self.index.first_block[1])]
            return Totals(blocks, xp.sum(first_feature, axis=1, dtype=xp.float64))

        # A sparse feature's zeros weigh whatever its other blocks do not.
        overall = totals.overall + self.overall(rows, amounts)
        ends = backend.gather(xp.cumulative_sum(blocks, axis=1), self._ends, axis=1)
        lacking = xp.astype(overall, xp.int64)[:, None] - (ends[:, 1, :] - ends[:, 0, :])
        zeros = backend.gather(blocks, self._zero_blocks, axis=1) + lacking
        for channel in range(self.n_channels):
            backend.assign(blocks[channel, :], self._zero_blocks, zeros[channel, :])
        return Totals(blocks, overall)

    def spread(self, weights: Array, rows: Array, wanted: Array) -> Array:
        """The (channels, a, b) rounded weights of (a, b) rows; zero where not `wanted`."""
        backend, xp = self.backend, self.backend.xp
        amounts, own = xp.round(backend.gather(weights, rows)), backend.gather(self.channels, rows)
        if weights.ndim == 2:
            own, amounts = xp.permute_dims(own, (2, 0, 1)), xp.permute_dims(amounts, (2, 0, 1))
        spread = xp.astype((own == self._numbers) & wanted, xp.float64)
        spread *= amounts
        return spread if weights.ndim == 1 else xp.reshape(spread, (self.n_channels, *rows.shape))
