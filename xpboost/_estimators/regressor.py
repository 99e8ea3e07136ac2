"""The AdaBoost.R2 regressor."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NoReturn

from .._backends import Array, HostArray
from .._boosting.regression import final_weights
from .._inputs.dataset import dataset
from .._inputs.vectors import read_numbers, read_weights
from .._model.model import Model
from .._model.tables import Table
from .regression import BaseRegressor

_NOT_ADDITIVE = (
    "AdaBoostRegressor predicts a weighted median, which is not a sum over features. Use"
    " LSBoostRegressor, which is one; or feature_importances_, or the tools in sklearn.inspection."
)


class AdaBoostRegressor(BaseRegressor):
    """AdaBoost.R2: the weighted median of least-squares trees, each found by an exact search.

    `LSBoostRegressor` is usually more accurate, and can be explained and exported.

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
    _algorithm = "r2"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        loss: Literal["linear", "square", "exponential"] = "linear",
        max_depth: int = 3,
        min_samples_leaf: int = 1,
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
        self.min_samples_leaf = min_samples_leaf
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
