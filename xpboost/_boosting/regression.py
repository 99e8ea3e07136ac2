"""AdaBoost.R2 (Drucker, 1997)."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from .._backends import Array, host
from .._inputs.dataset import Dataset
from .._model.ensemble import Ensemble, Learner
from .._model.forest import leaf_of_row
from .._model.model import StopReason
from .._model.tables import Table
from .._search.criteria import TIE
from .._search.least_squares import N_CHANNELS, Range, Targets, shares_of, three_channels
from .._search.totals import Ledger, Sample
from .._search.tree import GrownTree
from .bootstrap import Draw, Sampling, draws
from .loop import Weighed
from .weights import FULL, LEAST_WEIGHT, MOST_EXPONENT, whole_masses

LOSSES: dict[str, Callable[[Any, Array], Array]] = {
    "linear": lambda xp, miss: miss,
    "square": lambda xp, miss: miss * miss,
    "exponential": lambda xp, miss: 1 - xp.exp(-miss),
}
"""A row's loss, from its miss as a share of the largest."""


def losses(xp: Any, loss: str, targets: Array, predictions: Array) -> Array:
    """Each row's loss in [0, 1]."""
    misses = xp.abs(predictions / 2 - targets / 2)
    largest = xp.max(misses)
    return LOSSES[loss](xp, misses / xp.where(largest > 0, largest, 1.0))


def reweighted(xp: Any, weights: Array, row_losses: Array, learner: Learner) -> Array:
    """The weights after a round, summing to `FULL`."""
    weights = weights * xp.exp(xp.maximum((row_losses - 1) * learner.weight, -MOST_EXPONENT))
    return xp.maximum(weights * (FULL / xp.sum(weights)), LEAST_WEIGHT)


def final_weights(ensemble: Ensemble, loss: str, table: Table, data: Dataset) -> Array:
    """The weights of a table's rows after all the rounds, summing to 1."""
    backend, xp, n_rows = table.backend, table.backend.xp, table.n_rows
    table = data.rows_of(table)
    weights = backend.full(table.n_rows, 1.0) if data.start is None else data.start
    for learner in ensemble.learners:
        predictions = backend.gather(
            backend.array(learner.values[:, 0]), leaf_of_row(table, learner)
        )
        weights = reweighted(xp, weights, losses(xp, loss, data.targets, predictions), learner)
    return data.of_all(weights / xp.sum(weights), n_rows)


class RegressionBooster:
    """Weighs least-squares trees and rows by their losses."""

    def __init__(
        self,
        ledger: Ledger,
        targets: Array,
        start: Array | None,
        loss: str,
        learning_rate: float,
        sampling: Sampling,
    ) -> None:
        self.ledger, self.backend = ledger, ledger.backend
        self.loss, self.learning_rate, self.sampling = loss, learning_rate, sampling
        self.base = host.zeros(1)
        self._weights, self._whole = whole_masses(self.backend, start, targets.shape[0])
        self._half_span = Range.of(self.backend.xp, targets).half_span or 1.0
        self._targets = self._measured(targets, targets, self._weights)
        self._shares = shares_of(targets, self._targets.centre, self._targets.half_unit)

    def _measured(self, values: Array, own: Array, masses: Array) -> Targets:
        """All the targets, measured from the mean of a sample's `own`, by the span of those."""
        xp = self.backend.xp
        low, high = float(xp.min(own)), float(xp.max(own))
        span = Range(low, high / 2 - low / 2)
        mean = span.unscaled(float(xp.sum(masses * span.scaled(own)) / xp.sum(masses)))
        return Targets(values, mean, span.half_span or 1.0, low, high, self._half_span, ranged=True)

    def samples(self, number: int) -> Iterator[Sample]:
        """The weighted rows, or bootstrap draws from them."""
        xp, counts = self.backend.xp, self.sampling.counts
        masses = xp.round(self._weights)
        if self.sampling.seed is not None:
            yield from map(self._drawn, draws(self.backend, masses, self.sampling, number))
            return
        weights, scale = (
            three_channels(xp, masses, self._shares),
            host.full(N_CHANNELS, 1 / self._whole),
        )
        yield Sample(
            weights, self.ledger.count(weights, counts, None), scale, counts, None, self._targets
        )

    def _drawn(self, draw: Draw) -> Sample:
        xp, values, gather = self.backend.xp, self._targets.values, self.backend.gather
        own = self._measured(values, gather(values, draw.rows), gather(draw.times, draw.rows))
        shares = shares_of(
            xp.minimum(xp.maximum(values, own.low), own.high), own.centre, own.half_unit
        )
        return draw.sample(self.ledger, self.sampling, three_channels(xp, draw.masses, shares), own)

    def weigh(self, tree: GrownTree, sample: Sample, earlier: list[Learner]) -> Weighed | None:
        """A leaf predicts its mean in the sample; the loss is that on all the rows."""
        backend, xp = self.backend, self.backend.xp
        means = self._means(tree, sample)
        row_losses = self._losses(tree, means)
        means, loss = backend.read(
            means, xp.sum(self._weights * row_losses) / xp.sum(self._weights)
        )
        error = float(loss)
        if error == 0:
            weight = math.fsum(learner.weight for learner in earlier) + 1
        elif error < 0.5 - TIE:
            weight = self.learning_rate * math.log((1 - error) / error)
        elif earlier:
            return None
        else:
            weight = 1.0
        return Weighed(Learner(tree.nodes, means[:, None], weight, error), row_losses)

    def _means(self, tree: GrownTree, sample: Sample) -> Array:
        """Each leaf's mean, on the leaf's own scale, so that equal targets give their value."""
        backend, xp, ledger, rows = self.backend, self.backend.xp, self.ledger, sample.drawn
        assert tree.targets is not None
        assert tree.totals is not None
        low, _, high = tree.targets
        half_span = high / 2 - low / 2
        # Each leaf's masses are brought to 2^52, so that sums of whole numbers lose nothing.
        table = backend.array(
            [low, host.where(half_span > 0, half_span, 1.0), 2.0**52 / tree.totals[:, 0]]
        )
        leaves = ledger.of_rows(tree.leaf_of_row(backend), rows)
        own = backend.gather(table, leaves, 1)
        shares = shares_of(ledger.of_rows(self._targets.values, rows), own[0, :], own[1, :])
        amounts = xp.round(shares * own[2, :] * ledger.of_rows(sample.weights[0, :], rows))
        half = backend.scatter_add(leaves, amounts, len(low)) * 2.0**-52 * table[1, :]
        return table[0, :] + half + half

    def recall(self, tree: GrownTree, learner: Learner) -> Weighed:
        """The outcome of a learner is each row's loss."""
        return Weighed(learner, self._losses(tree, self.backend.array(learner.values[:, 0])))

    def reweight(self, tree: GrownTree, weighed: Weighed) -> StopReason | None:
        """Multiply each weight by beta to the power of 1 - loss."""
        xp, (learner, row_losses) = self.backend.xp, weighed
        if learner.error == 0 and not xp.any(row_losses > 0):
            return "perfect_learner"
        if learner.error >= 0.5 - TIE:
            return "no_better_than_chance"
        self._weights, self._whole = reweighted(xp, self._weights, row_losses, learner), FULL
        return None

    def _losses(self, tree: GrownTree, values: Array) -> Array:
        predictions = self.backend.gather(values, tree.leaf_of_row(self.backend))
        return losses(self.backend.xp, self.loss, self._targets.values, predictions)
