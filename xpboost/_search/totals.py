"""Weight totals: all that the search knows of labels and weights.

Every weight belongs to a *channel*. With two classes the channels are (negative, positive), and
under SAMME one per class: a row has one weight. Under AdaBoost.MH a row has K weights, and the
channels are K negative ones, then K positive ones. In regression a row has a weight in each of the
three channels of least_squares.py. If leaves have a least size, one more channel counts the rows.

Weights enter totals rounded to whole numbers below 2^53, so every sum is exact, whatever its
order. A channel's *scale* turns its whole numbers into shares of the weight.
"""

from dataclasses import dataclass

import numpy as np

from .._backends import Array, DenseCodes, HostArray, SparseCodes
from .index import Index
from .least_squares import Targets


@dataclass(slots=True)
class Sample:
    """The weighted rows that one learner is fitted to."""

    weights: Array  # (rows,), or (rows, K) under AdaBoost.MH, or (3, rows) in regression
    totals: Array  # (channels, blocks) int64
    scale: HostArray  # brings the whole weight to about 1; the counting channel has none
    counts: Array | None  # (rows,) what each row adds to a leaf's size; None: leaves have no limit
    drawn: Array | None = (
        None  # the rows of a bootstrap draw, outside which weights and counts are 0
    )
    targets: Targets | None = None  # in regression


class Ledger:
    """Adds up the weights of rows, by channel. Wherever `rows` is None, it means all of them."""

    def __init__(
        self, index: Index, codes: DenseCodes | SparseCodes, channels: Array | None, n_channels: int
    ) -> None:
        self.index = index
        self.backend = backend = index.backend
        self.channels: Array = channels
        """The channel of each weight, in the shape of the weights. None in regression."""
        self.n_channels = n_channels
        self.per_row = n_channels if channels is None else int(np.prod(channels.shape[1:]))
        """How many weights a row has."""
        self._classes = channels
        if channels is not None:
            numbers = np.arange(n_channels).reshape(-1, self.per_row, 1, 1)
            self._numbers = backend.array(
                numbers[:, 0] if self.per_row == 1 else numbers, channels.dtype
            )
            if self.per_row > 1:
                self._classes = backend.xp.argmax(channels, axis=1)
            self._by_class = backend.tally(codes, self._classes, max(len(numbers), self.per_row))
        if self.per_row > 1:
            self._by_column = backend.tally(codes, None, self.per_row)
        if index.zero_blocks is not None:
            owners = np.searchsorted(index.first_block, index.zero_blocks, "right")
            self._ends = backend.array(index.first_block[[owners - 1, owners]] - 1)
            self._zero_blocks = backend.array(index.zero_blocks)

    def of_rows(self, array: Array, rows: Array | None, axis: int = 0) -> Array:
        """Some rows of an array."""
        return array if rows is None else self.backend.gather(array, rows, axis)

    def set_rows(self, array: Array, rows: Array | None, values: Array) -> None:
        """Overwrite some rows of an array."""
        if rows is None:
            array[...] = values
        else:
            self.backend.assign(array, rows, values)

    def channels_of(self, rows: Array | None) -> Array:
        """The channels of some rows' weights, as positions."""
        return self.backend.xp.astype(self.of_rows(self.channels, rows), self.backend.xp.int64)

    def overall(self, totals: Array) -> Array:
        """The sums of (..., blocks) totals over one feature, which holds every row."""
        xp = self.backend.xp
        return xp.sum(totals[..., : int(self.index.first_block[1])], axis=-1)

    def mixed(self, overall: HostArray) -> HostArray:
        """Whether each node has weight in two classes, from its (channels, nodes) totals."""
        if self.channels is None:
            return np.asarray(overall[0] > 0)
        present = overall[: self.n_channels].reshape(-1, self.per_row, overall.shape[1]) > 0
        return np.asarray((present.sum(axis=0) > 1).any(axis=0))

    def count(self, weights: Array, counts: Array | None, rows: Array | None) -> Array:
        """The (channels, blocks) totals of some rows."""
        backend, xp, n_blocks = self.backend, self.backend.xp, self.index.n_blocks
        totals = backend.full((self.n_channels + (counts is not None), n_blocks), 0, xp.int64)
        amounts = self._amounts(weights, rows)
        if counts is not None and self.channels is None:  # a longer line costs little more
            amounts, counts = (
                xp.concat([amounts, self.of_rows(counts, rows)[:, None]], axis=1),
                None,
            )
        self.add(totals if counts is None else totals[:-1, :], rows, amounts)
        if counts is not None and self.per_row > 1:
            self.add_columns(totals[-1:, :], rows, self.of_rows(counts, rows)[:, None])
        elif counts is not None:
            by_class = backend.full((self.n_channels, n_blocks), 0, xp.int64)
            self.add(by_class, rows, self.of_rows(counts, rows))
            totals[-1, :] = xp.sum(by_class, axis=0)
        return totals

    def add(self, totals: Array, rows: Array | None, amounts: Array) -> None:
        """Add whole amounts, (rows,) or (rows, weights per row), to their channels' totals."""
        if self.channels is None:
            self.add_columns(totals, rows, amounts)
        elif self.per_row == 1:
            self._add_by_class(totals, rows, amounts)
        else:
            # A row's weights are all negative but one. Add them all as such, then move that one.
            negative, positive = (
                totals[: self.per_row, :],
                totals[self.per_row : self.n_channels, :],
            )
            own = self.backend.arange(amounts.shape[0]), self.of_rows(self._classes, rows)
            self.add_columns(negative, rows, amounts)
            negative += positive
            self._add_by_class(positive, rows, amounts[own])
            negative -= positive

    def add_columns(self, totals: Array, rows: Array | None, amounts: Array) -> None:
        """Add each column of (rows, n) whole amounts to one line of (n, blocks) totals."""
        if self.index.zero_blocks is not None:
            self._add_to_zeros(totals, self.backend.xp.sum(amounts, axis=0))
        self._by_column(totals, rows, amounts)
        if self.index.zero_blocks is not None:
            self._balance_zeros(totals)

    def _add_by_class(self, totals: Array, rows: Array | None, amounts: Array) -> None:
        if self.index.zero_blocks is not None:
            classes = self.of_rows(self._classes, rows)
            self._add_to_zeros(totals, self.backend.scatter_add(classes, amounts, totals.shape[0]))
        self._by_class(totals, rows, amounts)
        if self.index.zero_blocks is not None:
            self._balance_zeros(totals)

    def _add_to_zeros(self, totals: Array, sums: Array) -> None:
        """Keep the overall totals of sparse data in block 0, until `_balance_zeros`."""
        totals[:, 0] = self.overall(totals) + self.backend.xp.astype(sums, totals.dtype)

    def _balance_zeros(self, totals: Array) -> None:
        """A sparse feature's zeros weigh whatever its other blocks do not."""
        backend, xp = self.backend, self.backend.xp
        for channel in range(totals.shape[0]):
            line = totals[channel, :]
            ends = backend.gather(xp.cumulative_sum(line), self._ends)
            zeros = backend.gather(line, self._zero_blocks) + (line[0] - ends[1, :] + ends[0, :])
            backend.assign(line, self._zero_blocks, zeros)
        totals[:, 0] = 0

    def _amounts(self, weights: Array, rows: Array | None) -> Array:
        """Some rows' whole weights, with the rows first."""
        if self.channels is None:
            return self.of_rows(weights, rows, 1).T
        return self.backend.xp.round(self.of_rows(weights, rows))

    def sums(
        self, weights: Array, counts: Array | None, rows: Array | None, places: Array, size: int
    ) -> Array:
        """The (channels, size) totals of some rows, by their (..., rows) places."""
        backend, xp = self.backend, self.backend.xp
        amounts = self._amounts(weights, rows)

        def scatter(cells: Array, amounts: Array, lines: int) -> Array:
            if cells.ndim > amounts.ndim:
                amounts = xp.broadcast_to(amounts, cells.shape)
            return xp.reshape(backend.scatter_add(cells, amounts, lines * size), (lines, size))

        if self.channels is None:
            sums = [scatter(places, amounts[:, j], 1) for j in range(self.n_channels)]
        else:
            cells = self.channels_of(rows) * size + (
                places[..., None] if self.per_row > 1 else places
            )
            sums = [scatter(cells, amounts, self.n_channels)]
        if counts is not None:
            sums.append(scatter(places, self.of_rows(counts, rows), 1))
        return backend.join(sums)

    def spread(self, weights: Array, counts: Array | None, rows: Array, wanted: Array) -> Array:
        """The (channels, a, b) whole weights of (a, b) rows; zero where not `wanted`."""
        xp, gather = self.backend.xp, self.backend.gather
        if self.channels is None:
            spread = gather(weights, rows, 1)
            spread *= xp.astype(wanted, xp.float64)
        else:
            amounts, own = xp.round(gather(weights, rows)), gather(self.channels, rows)
            if self.per_row > 1:
                own, amounts = xp.permute_dims(own, (2, 0, 1)), xp.permute_dims(amounts, (2, 0, 1))
            spread = xp.astype((own == self._numbers) & wanted, xp.float64)
            spread *= amounts
            if self.per_row > 1:
                spread = xp.reshape(spread, (self.n_channels, *rows.shape))
        if counts is None:
            return spread
        return xp.concat(
            [spread, (gather(counts, rows) * xp.astype(wanted, xp.float64))[None, ...]]
        )
