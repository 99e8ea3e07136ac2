"""What the two regressors share."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from .._backends import Array
from .._inputs.vectors import host_vector
from .._model.model import Model
from .._model.scoring import RunningMedian, RunningSum, medians, summed_scores
from .._model.tables import Table
from .base import BaseAdaBoost


class BaseRegressor(RegressorMixin, BaseAdaBoost):
    """A regressor predicts the sum of its trees, or their weighted median."""

    def predict(self, X: Any) -> Array:
        """The (rows,) predictions."""
        return self._apply(X, _predictions)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the variance of `y` that the predictions explain."""
        return _r2(*self._apply_beside(X, _predictions, y, sample_weight))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each round. A median is taken afresh at each stage."""
        model = self._fitted()
        running: RunningSum | RunningMedian | None = None
        for table, learner, leaves in self._stages(X):
            with table.backend as backend:
                if running is None and model.traits.is_sum:
                    running = RunningSum(backend, table.n_rows, model.ensemble)
                running = running or RunningMedian(backend)
                running.add(learner, leaves)
                result = running.scores()[:, 0]
            yield result

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """`score` after each round."""
        for predicted in self.staged_predict(X):
            yield _r2(predicted, y, sample_weight)


def _predictions(model: Model, table: Table) -> Array:
    if model.traits.is_sum:
        return summed_scores(model.ensemble, table)[:, 0]
    return medians(model.ensemble, table, [len(model.ensemble.learners)])[:, 0]


def _r2(predicted: Array, y: Any, sample_weight: Any) -> float:
    weights = None if sample_weight is None else host_vector(sample_weight, "sample_weight")
    return float(r2_score(host_vector(y, "y"), host_vector(predicted, "y"), sample_weight=weights))
