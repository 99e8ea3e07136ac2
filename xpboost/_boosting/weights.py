"""A classifier's row weights, with block totals that are carried from round to round.

A weight changes by a factor that depends only on its channel and its leaf. So the largest leaf's
factors go into the channels' scales, and only the other rows are touched. Totals hold weights
rounded to whole numbers; adding the change in those leaves them exactly as if rebuilt.
"""

import math

from .._backends import Array, HostArray, host
from .._search.totals import Ledger, Sample, Totals
from .._search.tree import Tree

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


class ClassWeights:
    """The weights of all rows. A weight's share of the whole is its value times its `scale`."""

    def __init__(self, ledger: Ledger, start: Array | None) -> None:
        """`start` holds a weight of at most 1 per row, or is None for equal ones."""
        self.ledger, self.backend = ledger, ledger.backend
        self.values = self.backend.full(tuple(ledger.channels.shape), 1.0)
        if start is not None:
            self.values *= start if self.values.ndim == 1 else start[:, None]
        self._per_row = math.prod(self.values.shape[1:])
        self.scale = host.ones(ledger.n_channels)
        self.overall: Array
        """The (channels,) totals of the rounded weights."""
        self._blocks: Array | None = None
        self._normalise(self._rescale(self.scale * ledger.index.n_rows))

    def sample(self) -> Sample:
        """All the rows under their weights."""
        if self._blocks is None:
            self._blocks = self.ledger.count(None, self.backend.xp.round(self.values)).blocks
        return Sample(self.values, Totals(self._blocks, self.overall), self.scale)

    def shares(self) -> Array:
        """Each weight as a whole number of parts, of which there are about `FULL` in all."""
        return self.backend.xp.round(self.values * self._of_each(self.scale * FULL))

    def leaf_totals(self, tree: Tree, count: bool = False) -> HostArray:
        """The (leaves, channels) totals of a tree; with `count`, as if every weight were 1."""
        backend, xp, n_channels = self.backend, self.backend.xp, self.ledger.n_channels
        if len(tree.leaves) == 2 and not count:
            leaf, rows = tree.smaller_side()
            own = self.ledger.overall(rows, xp.round(backend.gather(self.values, rows)))
            sides = [own, self.overall - own] if leaf == 0 else [self.overall - own, own]
            return backend.host(xp.stack(sides))
        amounts = xp.ones_like(self.values) if count else xp.round(self.values)
        cells = self._cells(tree.leaf_of_row(backend), None)
        sums = backend.scatter_add(cells, amounts, len(tree.leaves) * n_channels)
        return backend.host(sums).reshape(-1, n_channels)

    def _cells(self, leaves: Array, rows: Array | None) -> Array:
        """The place of some rows' weights in a flat (leaves, channels) table."""
        cells = self.ledger.channels_of(rows)
        own = leaves if rows is None else self.backend.gather(leaves, rows)
        first = own * self.ledger.n_channels
        cells += first if cells.ndim == 1 else first[:, None]
        return cells

    def multiply(self, tree: Tree, totals: HostArray, exponents: HostArray) -> None:
        """Multiply each weight by the exponential of its (leaf, channel) exponent."""
        factors = host.exp(host.minimum(host.maximum(exponents, -MOST_EXPONENT), MOST_EXPONENT))
        ratios = factors / factors[tree.largest]
        self.scale = self.scale * factors[tree.largest]
        expected = host.sum(ratios * totals, axis=0)
        n_rows, listed = self.ledger.index.n_rows, expected.tolist()
        carry = (
            min(listed) >= _LEAST_TOTAL
            and max(listed) <= _MOST_TOTAL
            and float(host.max(ratios)) * n_rows <= _MOST_HIDDEN
        )
        if len(tree.leaves) > 1:
            self._multiply_rows(tree, ratios, carry)
        if not carry:
            expected = self._rescale(host.sum(ratios * (totals + n_rows), axis=0))
        self._normalise(expected)

    def _multiply_rows(self, tree: Tree, ratios: HostArray, carry: bool) -> None:
        backend, xp, ledger = self.backend, self.backend.xp, self.ledger
        leaves = None
        if len(tree.leaves) == 2:
            leaf, rows = tree.smaller_side()
            table = backend.array(ratios[leaf])
        else:
            leaves, table = tree.leaf_of_row(backend), backend.array(host.reshape(ratios, (-1,)))
            moved = backend.array(host.any(ratios != 1, axis=1))
            rows = xp.nonzero(backend.gather(moved, leaves))[0]

        def factors_of(rows: Array) -> Array:
            cells = ledger.channels_of(rows) if leaves is None else self._cells(leaves, rows)
            return backend.gather(table, cells)

        def multiply(part: slice) -> Array:
            own = rows[part]
            old, new = backend.gather(self.values, own), factors_of(own)
            new *= old
            new = xp.maximum(new, LEAST_WEIGHT)
            backend.assign(self.values, own, new)
            return xp.round(new) - xp.round(old)

        if self.values.ndim == 1 and ledger.n_channels > 2 and not backend.replays:
            # Under SAMME, most classes are wrong on both sides. A GPU would wait for their count.
            rows = backend.gather(rows, xp.nonzero(factors_of(rows) != 1)[0])
        if rows.shape[0] == 0:
            return
        changes = backend.map(multiply, backend.chunks(rows.shape[0], 4 * self._per_row))
        change = backend.join(changes)
        if carry and self._blocks is not None:
            self.overall = ledger.add(Totals(self._blocks, self.overall), rows, change).overall
        elif carry:
            self.overall = self.overall + ledger.overall(rows, change)

    def _rescale(self, ceiling: HostArray) -> HostArray:
        """Bring each channel's total, now below `ceiling`, near `FULL`, and give the totals.

        Only powers of two and whole-number sums are used, so every backend does the same.
        """
        backend, xp = self.backend, self.backend.xp
        while True:
            factors = host.asarray([math.ldexp(FULL, -math.frexp(c)[1]) for c in ceiling.tolist()])
            self.values *= self._of_each(factors)
            self.scale = self.scale / factors
            self.overall = self.ledger.overall(None, xp.round(self.values))
            totals = backend.host(self.overall)
            if totals.min() >= FULL / 4:
                self.values[...] = xp.maximum(self.values, LEAST_WEIGHT)
                self._blocks = None
                return totals
            ceiling = totals + self.ledger.index.n_rows

    def _of_each(self, by_channel: HostArray) -> Array:
        """A number for each weight, from one for each channel."""
        return self.backend.gather(self.backend.array(by_channel), self.ledger.channels_of(None))

    def _normalise(self, totals: HostArray) -> None:
        whole = math.fsum((self.scale * totals).tolist())
        self.scale = host.maximum(self.scale / whole, _LEAST_SCALE)

    def tilt(self, exponents: HostArray) -> None:
        """Multiply the weights of each channel by the exponential of its exponent."""
        self.scale = self.scale * host.exp(exponents)
        self._normalise(self.backend.host(self.overall))
