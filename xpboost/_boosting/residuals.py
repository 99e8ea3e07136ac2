"""Least-squares boosting (Friedman, 2001): each tree is fitted to the residuals of those before.

Row weights never change, and a tree moves all the residuals of a leaf alike. So the largest leaf's
value goes into one common shift, only the other rows are touched, and the totals are carried.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from .._backends import Array, host
from .._model.ensemble import Learner
from .._model.model import StopReason
from .._search.least_squares import N_CHANNELS, Range, Targets, shares_of, three_channels
from .._search.totals import Ledger, Sample
from .._search.tree import GrownTree
from .bootstrap import Sampling
from .loop import Weighed
from .weights import whole_masses

# The totals are counted afresh once the squared error has fallen by this factor, to keep precision.
_MOST_FALL = 16
# The third channel need only be a bound. With this many standard deviations to spare, few rows
# outgrow it, and a round has one channel to update in place of two.
_SPARE = 0.15


class ResidualBooster:
    """Weighs least-squares trees by the learning rate. A learner's error is 1 - R² after it."""

    def __init__(
        self,
        ledger: Ledger,
        targets: Array,
        start: Array | None,
        learning_rate: float,
        sampling: Sampling,
        base: Array | None,
    ) -> None:
        """`base` is that of a model to continue."""
        self.ledger, self.backend = ledger, ledger.backend
        self.learning_rate, self._counts = learning_rate, sampling.counts
        xp = self.backend.xp
        masses, self._whole = whole_masses(self.backend, start, targets.shape[0])
        self._masses = xp.round(masses)
        span = Range.of(xp, targets)
        self._half_span = span.half_span or 1.0
        self.base = host.asarray([self._mean(targets, span)]) if base is None else base
        self._residuals = targets - float(self.base[0])
        self._shift = 0.0
        """What is still to be taken from every residual."""
        self._variance = self._squares(self._residuals) or 1.0
        self._recount()

    def _mean(self, values: Array, span: Range) -> float:
        return span.unscaled(
            float(self.backend.xp.sum(self._masses * span.scaled(values))) / self._whole
        )

    def _squares(self, residuals: Array) -> float:
        """The mean square, in units of the targets' span."""
        shares = shares_of(residuals, 0.0, self._half_span)
        return float(self.backend.xp.sum(self._masses * shares * shares)) / self._whole

    def _recount(self) -> None:
        xp = self.backend.xp
        self._residuals -= self._shift
        self._shift = 0.0
        self._error = self._counted_error = self._squares(self._residuals) / self._variance
        low, high = float(xp.min(self._residuals)), float(xp.max(self._residuals))
        half_unit = max(high / 2, 0.0) - min(low / 2, 0.0) or 1.0
        targets = Targets(self._residuals, 0.0, half_unit, low, high, self._half_span)
        weights = three_channels(xp, self._masses, shares_of(self._residuals, 0.0, half_unit))
        spare = _SPARE * math.sqrt(self._error * self._variance) * self._half_span / half_unit
        self._spare = xp.round(self._masses * spare)
        weights[2, :] += self._spare
        totals = self.ledger.count(weights, self._counts, None)
        scale = host.full(N_CHANNELS, 1 / self._whole)
        self._sample = Sample(weights, totals, scale, self._counts, targets=targets)

    def samples(self, number: int) -> Iterator[Sample]:
        """All the rows, with their residuals as targets."""
        yield self._sample

    def weigh(self, tree: GrownTree, sample: Sample, earlier: list[Learner]) -> Weighed | None:
        """A leaf adds its mean residual, times the learning rate. A model has at least one tree."""
        if len(tree.sizes) == 1 and earlier:
            return None
        assert tree.targets is not None
        assert tree.totals is not None
        means, rate = tree.targets[1] - self._shift, self.learning_rate
        explained = tree.totals[:, 0] @ shares_of(means, 0.0, self._half_span) ** 2 / self._whole
        error = max(self._error - rate * (2 - rate) * float(explained) / self._variance, 0.0)
        return Weighed(Learner(tree.nodes, rate * means[:, None], rate, error), None)

    def recall(self, tree: GrownTree, learner: Learner) -> Weighed:
        """The learner's values are all that its residuals need."""
        return Weighed(learner, None)

    def reweight(self, tree: GrownTree, weighed: Weighed) -> StopReason | None:
        """Take each leaf's value from its rows' residuals."""
        backend, xp, ledger = self.backend, self.backend.xp, self.ledger
        sample, values = self._sample, weighed.learner.values[:, 0]
        old = sample.targets
        assert old is not None
        steps = values - values[tree.largest]
        self._shift += float(values[tree.largest])
        self._error = weighed.learner.error
        if len(values) == 1:
            return "perfect_learner" if old.low == old.high else None
        rows, leaves = tree.moved(backend, lambda: steps != 0)
        table, weights = backend.array(steps), sample.weights

        def move(part: slice) -> tuple[Array, Array]:
            own = None if rows is None else rows[part]
            step = table[leaves] if isinstance(leaves, int) else backend.gather(table, leaves[part])
            residuals = ledger.of_rows(self._residuals, own) - step
            signed = shares_of(residuals, 0.0, old.half_unit)
            signed = xp.round(signed * ledger.of_rows(self._masses, own))
            change = signed - ledger.of_rows(weights[1, :], own)
            ledger.set_rows(self._residuals, own, residuals)
            ledger.set_rows(weights[1, :], own, signed)
            return change, xp.abs(signed) - ledger.of_rows(weights[2, :], own)

        parts = [slice(None)] if rows is None else backend.chunks(rows.shape[0], 4)
        if not parts:
            return None
        change, excess = map(backend.join, zip(*backend.map(move, parts), strict=True))

        # Bounds loosen as the residuals leave their centre, or seem to spread.
        low, high = old.low - float(steps.max()), old.high - float(steps.min())
        deviation = math.sqrt(self._error * self._variance)
        if (
            self._error * _MOST_FALL < self._counted_error
            or abs(self._shift) / 2 > deviation * self._half_span
            or high / 2 - low / 2 > 2 * old.half_unit
        ):
            self._recount()
            return None
        sample.targets = replace(old, low=low, high=high)
        ledger.add_columns(sample.totals[1:2, :], rows, change[:, None])
        self._widen(rows, excess)
        return None

    def _widen(self, rows: Array | None, excess: Array) -> None:
        """Raise the third channel of those rows whose |w u| has an excess over it."""
        backend, ledger, bounds = self.backend, self.ledger, self._sample.weights[2, :]
        if (outgrown := backend.thin(excess > 0)) is not None:
            if outgrown.shape[0] == 0:
                return
            excess = backend.gather(excess, outgrown)
            rows = outgrown if rows is None else backend.gather(rows, outgrown)
        rise = backend.xp.where(excess > 0, excess + ledger.of_rows(self._spare, rows), 0.0)
        ledger.set_rows(bounds, rows, ledger.of_rows(bounds, rows) + rise)
        ledger.add_columns(self._sample.totals[2:3, :], rows, rise[:, None])
