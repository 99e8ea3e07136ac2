"""A classifier's row weights, with block totals that are carried from round to round.

A weight changes by a factor that depends only on its channel and its leaf. So the largest leaf's
factors go into the channels' scales, and only the other rows are touched. Totals hold weights
rounded to whole numbers; adding the change in those leaves them exactly as if rebuilt.
"""

import math
from functools import cached_property

from .._backends import Array, Backend, HostArray, host
from .._search.totals import Ledger, Sample
from .._search.tree import GrownTree

FULL = 2.0**50
"""A channel's total is brought to between a quarter of this and this."""
LEAST_WEIGHT = 2.0**-450
"""Weights are floored here, 2^-500 of their total, or they would go subnormal."""
MOST_EXPONENT = 200 * math.log(2)
"""One round changes a weight by at most 2^200 either way."""

# Totals are carried while they keep this much precision, and their sums stay exact.
_LEAST_TOTAL, _MOST_TOTAL = 2.0**46, 2.0**51.5
# A weight that rounds to zero may hide this much, times its factor, from the expected totals.
_MOST_HIDDEN = 2.0**42
_LEAST_SCALE = 2.0**-400


def whole_masses(backend: Backend, start: Array | None, n_rows: int) -> tuple[Array, float]:
    """Starting weights times the power of two that brings their sum just under `FULL`; that sum."""
    start = backend.full(n_rows, 1.0) if start is None else start
    fraction, exponent = math.frexp(float(backend.xp.sum(start)))
    return start * math.ldexp(FULL, -exponent), fraction * FULL


class ClassWeights:
    """The weights of all rows. A weight's share of the whole is its value times its `scale`."""

    def __init__(self, ledger: Ledger, start: Array | None) -> None:
        """`start` holds a weight of at most 1 per row, or is None for equal ones."""
        self.ledger, self.backend = ledger, ledger.backend
        self.values = self.backend.full(tuple(ledger.channels.shape), 1.0)
        if start is not None:
            self.values *= start if self.values.ndim == 1 else start[:, None]
        self.scale = host.ones(ledger.n_channels)
        self._totals: Array | None = None
        self._normalise(self._rescale(self.scale * 0, self.scale * ledger.index.n_rows))

    def sample(self, counts: Array | None) -> Sample:
        """All the rows under their weights."""
        if self._totals is None:
            self._totals = self.ledger.count(self.values, counts, None)
        return Sample(self.values, self._totals, self.scale, counts)

    def overall(self) -> HostArray:
        """The (channels,) totals of the rounded weights."""
        backend, ledger = self.backend, self.ledger
        amounts = backend.xp.round(self.values)
        return backend.host(
            backend.scatter_add(ledger.channels_of(None), amounts, ledger.n_channels)
        )

    def shares(self) -> Array:
        """Each weight as a whole number of parts, of which there are about `FULL` in all."""
        return self.backend.xp.round(self.values * self._of_each(self.scale * FULL))

    def leaf_totals(self, tree: GrownTree, count: bool = False) -> HostArray:
        """The (leaves, channels) totals of a tree; with `count`, as if every weight were 1."""
        backend, leaves = self.backend, tree.leaf_of_row(self.backend)
        weights = backend.xp.ones_like(self.values) if count else self.values
        return backend.host(self.ledger.sums(weights, None, None, leaves, len(tree.sizes))).T

    def multiply(self, tree: GrownTree, totals: HostArray, exponents: HostArray) -> None:
        """Multiply each weight by the exponential of its (leaf, channel) exponent."""
        factors = host.exp(host.minimum(host.maximum(exponents, -MOST_EXPONENT), MOST_EXPONENT))
        common = factors[tree.largest]
        ratios, self.scale = factors / common, self.scale * common
        expected = host.sum(ratios * totals, axis=0)
        n_rows, listed = self.ledger.index.n_rows, expected.tolist()
        carry = (
            min(listed) >= _LEAST_TOTAL
            and max(listed) <= _MOST_TOTAL
            and max(ratios.ravel().tolist()) * n_rows <= _MOST_HIDDEN
        )
        if len(tree.sizes) > 1:
            self._multiply_rows(tree, ratios, carry)
        if not carry:
            hidden = host.sum(ratios, axis=0) * n_rows
            expected = self._rescale(expected - hidden, expected + hidden)
        self._normalise(expected)

    def _multiply_rows(self, tree: GrownTree, ratios: HostArray, carry: bool) -> None:
        backend, xp, ledger = self.backend, self.backend.xp, self.ledger
        rows, leaves = tree.moved(backend, lambda: (ratios != 1).any(axis=1))
        one_leaf = isinstance(leaves, int)
        table = backend.array(ratios[leaves] if one_leaf else ratios.ravel())

        def factors_of(rows: Array | None, part: slice) -> Array:
            cells: Array = ledger.channels_of(rows)
            if not isinstance(leaves, int):
                first = leaves[part] * ledger.n_channels
                cells += first if ledger.per_row == 1 else first[:, None]
            return backend.gather(table, cells)

        def multiply(part: slice) -> Array:
            own = None if rows is None else rows[part]
            old, new = ledger.of_rows(self.values, own), factors_of(own, part)
            new *= old
            new = xp.maximum(new, LEAST_WEIGHT)
            change = xp.round(new) - xp.round(old)
            ledger.set_rows(self.values, own, new)
            return change

        by_class = ledger.per_row == 1 and ledger.n_channels > 2
        if by_class and not backend.fixed_shapes:
            # With a channel for each class, most of them are wrong on both sides.
            kept = xp.nonzero(factors_of(rows, slice(None)) != 1)[0]
            rows, leaves = (
                backend.gather(rows, kept),
                leaves if one_leaf else backend.gather(leaves, kept),
            )
        parts = [slice(None)] if rows is None else backend.chunks(rows.shape[0], 4 * ledger.per_row)
        if not parts:
            return
        change = backend.join(backend.map(multiply, parts))
        if carry and self._totals is not None:
            ledger.add(self._totals[: ledger.n_channels, :], rows, change)

    def _rescale(self, least: HostArray, most: HostArray) -> HostArray:
        """Bring each channel's total, now between two limits, near `FULL`. Gives about the totals.

        Only powers of two and whole-number sums are used, so every backend does the same.
        """
        self._totals = None
        while True:
            factors = host.asarray([math.ldexp(FULL, -math.frexp(c)[1]) for c in most.tolist()])
            self.values *= self._of_each(factors)
            self.scale = self.scale / factors
            # Only if the limits are far apart must the device be asked.
            close = (least >= most * (1 - 2**-20)).all()
            totals = (least + most) / 2 * factors if close else self.overall()
            if totals.min() >= FULL / 4 or totals[self._has_rows].min() >= FULL / 4:
                self.values[...] = self.backend.xp.maximum(self.values, LEAST_WEIGHT)
                return totals
            least, most = totals * 0, totals + self.ledger.index.n_rows

    @cached_property
    def _has_rows(self) -> HostArray:
        """Which channels have any weight. `xpboost.sklearn` keeps a class that has none."""
        backend, ledger, ones = self.backend, self.ledger, self.backend.xp.ones_like(self.values)
        counts = backend.scatter_add(ledger.channels_of(None), ones, ledger.n_channels)
        return backend.host(counts) > 0

    def _of_each(self, by_channel: HostArray) -> Array:
        """A number for each weight, from one for each channel."""
        return self.backend.gather(self.backend.array(by_channel), self.ledger.channels_of(None))

    def _normalise(self, totals: HostArray) -> None:
        whole = math.fsum((self.scale * totals).tolist())
        self.scale = host.maximum(self.scale / whole, _LEAST_SCALE)

    def tilt(self, exponents: HostArray) -> None:
        """Multiply the weights of each channel by the exponential of its exponent."""
        self.scale = self.scale * host.exp(exponents)
        self._normalise(self.overall())
