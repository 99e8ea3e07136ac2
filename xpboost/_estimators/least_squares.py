"""The least-squares boosting regressor."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._backends import HostArray
from .additive import AdditiveBooster
from .regression import BaseRegressor


class LSBoostRegressor(BaseRegressor, AdditiveBooster):
    """Least-squares boosting: a sum of trees, each found by an exact search of the residuals.

    With equal settings, it gives the model of scikit-learn's `GradientBoostingRegressor`.

    Parameters
    ----------
    n_estimators : int, default=200
        The most rounds to run.
    max_depth : int, default=4
        The depth of each tree. With 1, the model is one step function for each feature.
    learning_rate : float, default=0.1
        A factor on every leaf's mean residual, below 2.
    min_samples_leaf : int, default=20
        The fewest observations in a leaf. Whole-number weights count as so many.
    monotonic_cst : list or dict of -1, 0 and 1, optional
        For each feature, or by name, whether the prediction may only fall or only rise as the
        feature grows. Each split is the best of those that keep this.

    The other parameters are those of `AdaBoostClassifier`.
    """

    __module__ = "xpboost"  # pickles name the public path
    _algorithm = "ls"

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        max_depth: int = 4,
        learning_rate: float = 0.1,
        min_samples_leaf: int = 20,
        monotonic_cst: Sequence[int] | Mapping[Any, int] | HostArray | None = None,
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
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.min_samples_leaf = min_samples_leaf
        self.monotonic_cst = monotonic_cst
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

    def _check(self, parameters: dict[str, Any]) -> None:
        if parameters["learning_rate"] >= 2:
            raise ValueError(
                f"The 'learning_rate' parameter of {type(self).__name__} must be below 2, or every"
                f" round makes the residuals larger. Got {parameters['learning_rate']!r}."
            )
