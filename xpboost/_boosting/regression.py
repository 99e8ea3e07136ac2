"""AdaBoost.R2 (Drucker, 1997)."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from .._backends import Array, Backend, host
from .._inputs.dataset import Dataset
from .._model.ensemble import Ensemble, Learner
from .._model.forest import leaf_of_row
from .._model.model import StopReason
from .._model.tables import Table
from .._search.criteria import TIE
from .._search.least_squares import Range, two_channels
from .._search.totals import Ledger, Sample
from .._search.tree import Tree
from .bootstrap import drawn_sample, draws
from .weights import FULL, LEAST_WEIGHT, MOST_EXPONENT

LOSSES: dict[str, Callable[[Any, Array], Array]] = {
    "linear": lambda xp, miss: miss,
    "square": lambda xp, miss: miss * miss,
    "exponential": lambda xp, miss: 1 - xp.exp(-miss),
}
"""A row's loss, from its miss as a share of the largest."""


def losses(xp: Any, loss: str, targets: Array, predictions: Array) -> Array:
    """Each row's loss in [0, 1]."""
    misses = xp.abs(predictions / 2 - targets / 2)
    return LOSSES[loss](xp, misses / (float(xp.max(misses)) or 1.0))


def reweighted(xp: Any, weights: Array, row_losses: Array, learner: Learner) -> Array:
    """The weights after a round, summing to `FULL`."""
    weights = weights * xp.exp(xp.maximum((row_losses - 1) * learner.weight, -MOST_EXPONENT))
    return xp.maximum(weights * (FULL / float(xp.sum(weights))), LEAST_WEIGHT)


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


def regression_channels(backend: Backend, n_rows: int) -> Array:
    """Every row has a weight in both channels."""
    int8 = backend.xp.int8
    return backend.full((n_rows, 1), 0, int8) + backend.array([0, 1], int8)


class RegressionBooster:
    """Weighs least-squares trees and rows by their losses."""

    def __init__(
        self,
        ledger: Ledger,
        targets: Array,
        start: Array | None,
        loss: str,
        learning_rate: float,
        seed: int | None,
    ) -> None:
        """`seed` is None unless rows are resampled."""
        self.ledger, self.backend = ledger, ledger.backend
        self.loss, self.learning_rate, self.seed = loss, learning_rate, seed
        xp = self.backend.xp
        self.base = host.zeros(1)
        self._targets, self._range = targets, Range.of(xp, targets)
        self._scaled = self._range.scaled(targets)
        start = self.backend.full(targets.shape[0], 1.0) if start is None else start
        self._weights = start * math.ldexp(FULL, -math.frexp(float(xp.sum(start)))[1])
        self._weighed: tuple[Tree, Array] | None = None

    def samples(self, number: int) -> Iterator[Sample]:
        """The weighted rows, or bootstrap draws from them."""
        xp = self.backend.xp
        masses = xp.round(self._weights)
        if self.seed is None:
            weights = two_channels(xp, masses, self._scaled)
            scale = host.full(2, 1 / float(xp.sum(masses)))
            yield self._with_targets(Sample(weights, self.ledger.count(None, weights), scale))
            return
        for counts in draws(self.backend, masses, self.seed, number):
            drawn = drawn_sample(self.ledger, counts, lambda m: two_channels(xp, m, self._scaled))
            yield self._with_targets(drawn)

    def _with_targets(self, sample: Sample) -> Sample:
        return replace(sample, targets=self._targets, half_span=self._range.half_span)

    def weigh(self, tree: Tree, sample: Sample, earlier: list[Learner]) -> Learner | None:
        """A leaf predicts its mean in the sample; the loss is that on all the rows."""
        backend, xp = self.backend, self.backend.xp
        leaves = tree.leaf_of_row(backend)
        masses, means = sample.weights[:, 0] + sample.weights[:, 1], []
        for number, leaf in enumerate(tree.leaves):
            rows = xp.nonzero(leaves == number)[0] if leaf.rows is None else leaf.rows
            targets, weights = backend.gather(self._targets, rows), backend.gather(masses, rows)
            # On the leaf's own scale, so that equal targets give exactly their value.
            own = Range.of(xp, targets)
            means.append(
                [own.unscaled(float(xp.sum(weights * own.scaled(targets)) / xp.sum(weights)))]
            )
        values = host.asarray(means)

        row_losses = self._losses(leaves, values)
        error = float(xp.sum(self._weights * row_losses) / xp.sum(self._weights))
        self._weighed = tree, row_losses
        if error == 0:
            return Learner(tree.nodes, values, math.fsum(e.weight for e in earlier) + 1, error)
        if error >= 0.5 - TIE:
            return None if earlier else Learner(tree.nodes, values, 1.0, error)
        return Learner(
            tree.nodes, values, self.learning_rate * math.log((1 - error) / error), error
        )

    def reweight(self, tree: Tree, learner: Learner) -> StopReason | None:
        """Multiply each weight by beta to the power of 1 - loss."""
        xp = self.backend.xp
        weighed, row_losses = self._weighed or (None, None)
        if weighed is not tree or row_losses is None:
            row_losses = self._losses(tree.leaf_of_row(self.backend), learner.values)
        if learner.error == 0 and not xp.any(row_losses > 0):
            return "perfect_learner"
        if learner.error >= 0.5 - TIE:
            return "no_better_than_chance"
        self._weights = reweighted(xp, self._weights, row_losses, learner)
        return None

    def _losses(self, leaves: Array, values: Array) -> Array:
        predictions = self.backend.gather(self.backend.array(values[:, 0]), leaves)
        return losses(self.backend.xp, self.loss, self._targets, predictions)
