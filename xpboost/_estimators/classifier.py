"""The classifier."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn.base import ClassifierMixin

from .._backends import Array, Backend, CpuBackend, HostArray
from .._boosting.classification import next_weights
from .._inputs import dataset as datasets
from .._inputs.vectors import host_vector, labels_among, read_labels, read_weights
from .._model import outputs
from .._model.model import Model
from .._model.scoring import RunningSum, summed_scores
from .._model.tables import Table
from .additive import AdditiveBooster

Output = Callable[[Model, Backend, Array, int | None], Array]


class AdaBoostClassifier(ClassifierMixin, AdditiveBooster):
    """AdaBoost on stumps or shallow trees, with an exact search of every threshold.

    Parameters
    ----------
    n_estimators : int, default=100
        The most rounds to run.
    algorithm : {"discrete", "real", "gentle", "samme"}, default="discrete"
        The first three use AdaBoost.MH for more than two classes. "samme" is scikit-learn's.
    criterion : {"auto", "error", "gini"}, default="auto"
        What a split minimises. "auto" is the algorithm's own criterion; for "discrete" that is
        the weighted error for stumps, and Gini impurity for deeper trees.
    max_depth : int, default=1
        The depth of each learner. 1 gives stumps.
    min_samples_leaf : int, default=1
        The fewest observations in a leaf. Whole-number weights count as so many.
    monotonic_cst : list or dict of -1, 0 and 1, optional
        For each feature, or by name, whether the score for `classes_[1]` may only fall or only
        rise as the feature grows. Each split is the best of those that keep this. For two classes.
    learning_rate : float, default=1.0
        A factor on every leaf value.
    resample : bool, default=False
        Fit each learner to a bootstrap sample drawn by the weights, not to the weights.
    class_weight : dict or "balanced", optional
        A factor on the starting weights of each class.
    categorical_features : "from_dtype", list or None, default="from_dtype"
        Text and category columns are split by sets of categories. A list of names or positions,
        or a boolean mask, adds columns of numeric codes. None refuses categories.
    early_stopping : bool, default=False
        Watch validation rows, and keep the rounds up to the best `scoring`.
    scoring : "loss", "error", scorer or its name, default="loss"
        What early stopping watches, and `history_` records: the log loss, the share of wrong rows,
        or a scikit-learn scorer such as "roc_auc". For a regressor, "loss" and "error" are both
        the mean squared error.
    validation_fraction : float, default=0.1
        The share of rows held out for early stopping when there is no `X_val`.
    n_iter_no_change : int, default=20
        Stop after this many rounds with no progress on the validation rows.
    warm_start : bool, default=False
        Continue the fitted model up to `n_estimators` rounds.
    device : str, optional
        "cuda" or "cuda:<number>" fits host data on a GPU. By default, fit where `X` lives.
    n_jobs : int, optional
        CPU threads. By default all usable cores, within `OMP_NUM_THREADS`.
    random_state : int or NumPy generator, optional
        Fixes the bootstrap draws and the held-out rows. Nothing else is random.
    verbose : bool, default=False
        Show a progress bar.
    """

    __module__ = "xpboost"  # pickles name the public path
    _algorithm = "discrete"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        algorithm: Literal["discrete", "real", "gentle", "samme"] = "discrete",
        criterion: Literal["auto", "error", "gini"] = "auto",
        max_depth: int = 1,
        min_samples_leaf: int = 1,
        monotonic_cst: Sequence[int] | Mapping[Any, int] | HostArray | None = None,
        learning_rate: float = 1.0,
        resample: bool = False,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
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
        self.algorithm = algorithm
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.monotonic_cst = monotonic_cst
        self.learning_rate = learning_rate
        self.resample = resample
        self.class_weight = class_weight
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

    @property
    def classes_(self) -> HostArray:
        """The labels, sorted."""
        classes = self._fitted().classes
        assert classes is not None
        return classes.copy()

    @property
    def temperature_(self) -> float:
        """The factor on the scores that calibrates the probabilities."""
        return self._fitted().temperature

    def decision_function(self, X: Any) -> Array:
        """The summed votes: (rows,) for `classes_[1]`, or (rows, classes) with more than two."""
        return self._apply(X, partial(_from_scores, outputs.decision))

    def predict(self, X: Any) -> Array:
        """The class with the highest score; the first, in a tie."""
        return self._apply(X, partial(_from_scores, outputs.labels))

    def predict_proba(self, X: Any) -> Array:
        """The (rows, classes) probabilities."""
        return self._apply(X, partial(_from_scores, outputs.probabilities))

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`, finite even where that rounds to zero."""
        return self._apply(X, partial(_from_scores, outputs.log_probabilities))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        compute = partial(_from_scores, outputs.numbers)
        predicted, *truth = self._apply_beside(X, compute, y, sample_weight)
        return next(self._accuracies([predicted], *truth))

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """`decision_function` after each round."""
        return self._staged(X, outputs.decision)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each round."""
        return self._staged(X, outputs.labels)

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """`predict_proba` after each round, at that round's temperature."""
        return self._staged(X, outputs.probabilities)

    def staged_predict_log_proba(self, X: Any) -> Iterator[Array]:
        """`predict_log_proba` after each round, at that round's temperature."""
        return self._staged(X, outputs.log_probabilities)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """`score` after each round."""
        return self._accuracies(self._staged(X, outputs.numbers), y, sample_weight)

    def margins(self, X: Any, y: Any) -> Array:
        """Each row's margin in [-1, 1]: negative if the row is wrong, near 0 if it is close."""

        def compute(model: Model, table: Table) -> Array:
            numbers = labels_among(self.classes_, y, table.backend, table.n_rows)
            scores = summed_scores(model.ensemble, table)
            return outputs.normalised_margins(model, table.backend, scores, numbers)

        return self._apply_here(X, compute)

    def boosting_weights(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """The weight that one more round would give each row. They sum to 1.

        The heaviest rows are the hardest, and often the mislabelled ones.
        """

        def compute(model: Model, table: Table) -> Array:
            backend, n_rows = table.backend, table.n_rows
            found, numbers = read_labels(y, backend, n_rows)
            weights = read_weights(sample_weight, backend, n_rows, "sample_weight")
            data = datasets.dataset(backend, numbers, found, weights)
            if model.class_weight is not None:
                factors = datasets.class_factors(data, model.class_weight)
                data = datasets.with_class_weights(data, factors)
            data = datasets.with_classes(data, self.classes_)
            scores = summed_scores(model.ensemble, data.rows_of(table))
            return data.of_all(next_weights(model, data, scores), n_rows)

        return self._apply_here(X, compute)

    def _staged(self, X: Any, output: Output) -> Iterator[Array]:
        model, running = self._fitted(), None
        for rounds, (table, learner, leaves) in enumerate(self._stages(X), 1):
            with table.backend as backend:
                running = running or RunningSum(backend, table.n_rows, model.ensemble)
                running.add(learner, leaves)
                result = output(model, backend, running.scores(), rounds)
            yield result

    def _accuracies(self, stages: Iterable[Array], y: Any, sample_weight: Any) -> Iterator[float]:
        truth = weights = None
        for stage in stages:
            predicted = host_vector(stage, "y")
            if truth is None:
                truth = labels_among(self.classes_, y, CpuBackend(), len(predicted), strict=False)
                weights = read_weights(sample_weight, CpuBackend(), len(predicted), "sample_weight")
            yield float(np.average(predicted == truth, weights=weights))


def _from_scores(output: Output, model: Model, table: Table) -> Array:
    return output(model, table.backend, summed_scores(model.ensemble, table), None)
