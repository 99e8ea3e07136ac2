"""The regressor."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NoReturn

from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from .._backends import Array, HostArray
from .._boosting.regression import final_weights
from .._inputs.dataset import dataset
from .._inputs.vectors import host_vector, read_numbers, read_weights
from .._model.model import Model
from .._model.scoring import RunningMedian, medians
from .._model.tables import Table
from .base import BaseAdaBoost

_NOT_ADDITIVE = (
    "AdaBoostRegressor predicts a weighted median, which is not a sum over features. Use"
    " feature_importances_, or permutation_importance and partial_dependence in sklearn.inspection."
)


class AdaBoostRegressor(RegressorMixin, BaseAdaBoost):
    """AdaBoost.R2: the weighted median of least-squares trees, each found by an exact search.

    Parameters
    ----------
    n_estimators : int, default=100
        The most rounds to run.
    loss : {"linear", "square", "exponential"}, default="linear"
        How a row's miss, as a share of the largest, becomes its loss.
    max_depth : int, default=3
        The depth of each tree.
    keep_best : bool, default=True
        Keep only the rounds up to the least training squared error. On noisy data, later rounds
        chase outliers and make the predictions worse.

    The other parameters are those of `AdaBoostClassifier`.
    """

    __module__ = "xpboost"  # pickles name the public path

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        loss: Literal["linear", "square", "exponential"] = "linear",
        max_depth: int = 3,
        keep_best: bool = True,
        learning_rate: float = 1.0,
        resample: bool = False,
        categorical_features: Sequence[Any] | HostArray | str | None = "from_dtype",
        early_stopping: bool = False,
        scoring: str | Callable[..., float] = "loss",
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        warm_start: bool = False,
        device: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.loss = loss
        self.max_depth = max_depth
        self.keep_best = keep_best
        self.learning_rate = learning_rate
        self.resample = resample
        self.categorical_features = categorical_features
        self.early_stopping = early_stopping
        self.scoring = scoring
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def predict(self, X: Any) -> Array:
        """The weighted median of the trees' predictions."""
        return self._apply(X, _predictions)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the variance of `y` that the predictions explain."""
        return _r2(*self._apply_beside(X, _predictions, y, sample_weight))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each round. Each stage costs as much as a model of that size."""
        running = None
        for table, learner, leaves in self._stages(X):
            with table.backend as backend:
                running = running or RunningMedian(backend)
                running.add(learner, leaves)
                result = running.scores()[:, 0]
            yield result

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """`score` after each round."""
        for predicted in self.staged_predict(X):
            yield _r2(predicted, y, sample_weight)

    def boosting_weights(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """The weight that one more round would give each row. They sum to 1.

        The heaviest rows are the hardest, and often outliers.
        """

        def compute(model: Model, table: Table) -> Array:
            backend, n_rows = table.backend, table.n_rows
            weights = read_weights(sample_weight, backend, n_rows, "sample_weight")
            data = dataset(backend, read_numbers(y, backend, n_rows, "y"), None, weights)
            assert model.loss is not None
            return final_weights(model.ensemble, model.loss, table, data)

        return self._apply_here(X, compute)

    def contributions(self, X: Any) -> NoReturn:
        """Not available: a weighted median is not a sum over features."""
        raise TypeError(_NOT_ADDITIVE)

    def shape_functions(self) -> NoReturn:
        """Not available: a weighted median is not a sum over features."""
        raise TypeError(_NOT_ADDITIVE)


def _predictions(model: Model, table: Table) -> Array:
    return medians(model.ensemble, table, [len(model.ensemble.learners)])[:, 0]


def _r2(predicted: Array, y: Any, sample_weight: Any) -> float:
    weights = None if sample_weight is None else host_vector(sample_weight, "sample_weight")
    return float(r2_score(host_vector(y, "y"), host_vector(predicted, "y"), sample_weight=weights))
