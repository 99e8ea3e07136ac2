"""The two estimators. Each keeps one of our own in `model_`, and passes the work on to it."""

import warnings
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted

from .._backends import Array, HostArray
from .._inputs.limits import MOST_DEPTH
from ._fitting import fit_classifier, fit_regressor
from ._settings import tree_parameters
from ._trees import FittedTree, depth_of


class _DropIn(BaseEstimator):
    """The whole fitted state is `model_`, so a pickle holds its versioned document."""

    estimator: Any
    _tree_kind: type
    _default_depth: int
    _fit_model: Callable[[Any, Any, Any, dict[str, Any]], Any]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Boost trees on `X` and `y`.

        Parameters
        ----------
        X : array, data frame, sparse matrix or Dask collection of shape (rows, features)
            The work is done where `X` lives. It may have missing values and categories.
        y : array or series of shape (rows,)
        sample_weight : array or series of shape (rows,), optional
            The starting weights. A row of weight zero is left out.
        """
        tree, parameters = self._template(), self.get_params(deep=False)
        del parameters["estimator"]
        parameters |= tree_parameters(tree, self._tree_kind, y)
        model = self._fit_model(X, y, sample_weight, parameters)
        capped = model.max_depth == MOST_DEPTH != tree.max_depth
        if capped and MOST_DEPTH in map(depth_of, model._fitted().ensemble.learners):
            warnings.warn(
                f"A tree reached xpboost's limit of {MOST_DEPTH} levels. With"
                f" max_depth={tree.max_depth}, scikit-learn may grow it deeper. Set"
                f" max_depth={MOST_DEPTH} or less to accept the limit.",
                UserWarning,
                stacklevel=2,
            )
        self.__dict__.pop("_trees", None)
        self._plain = model
        return self

    def predict(self, X: Any) -> Array:
        """The class with the most weighted votes, or in regression the trees' weighted median."""
        return self.model_.predict(X)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each round."""
        return self.model_.staged_predict(X)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """`score` after each round."""
        return self.model_.staged_score(X, y, sample_weight)

    @property
    def model_(self) -> Any:
        """The same fitted model as one of xpboost's own estimators, to save, explain or export."""
        check_is_fitted(self)
        return self._plain

    @property
    def estimator_(self) -> Any:
        """The unfitted tree that gives the settings: `estimator`, or the default."""
        check_is_fitted(self)
        return self._template()

    @property
    def estimators_(self) -> tuple[FittedTree, ...]:
        """Each round's tree. Indexing, iteration and `len` of the estimator refer to these."""
        return self._trees

    @property
    def estimator_weights_(self) -> HostArray:
        """The weight of each round, padded with zeros to `n_estimators`."""
        return self._padded(self.model_.estimator_weights_, 0.0)

    @property
    def estimator_errors_(self) -> HostArray:
        """Each round's error under that round's row weights, padded with ones to `n_estimators`."""
        return self._padded(self.model_.estimator_errors_, 1.0)

    @property
    def feature_importances_(self) -> HostArray:
        """The weighted mean of the trees' importances. A tree with no split counts as zeros."""
        model = self.model_
        learners = model._fitted().ensemble.learners
        gains = [any(node.gain > 0 for node in learner.nodes) for learner in learners]
        return model.feature_importances_ * np.average(gains, weights=model.estimator_weights_)

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return self.model_.n_features_in_

    @property
    def feature_names_in_(self) -> HostArray:
        """The column names seen in `fit`, if they were all strings."""
        return self.model_.feature_names_in_

    def __len__(self) -> int:
        return self.model_.n_estimators_

    def __getitem__(self, index: int | slice) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[FittedTree]:
        return iter(self.estimators_)

    def __sklearn_is_fitted__(self) -> bool:
        return "_plain" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_trees"}

    @cached_property
    def _trees(self) -> tuple[FittedTree, ...]:
        return tuple(FittedTree(self.model_, number) for number in range(len(self)))

    def _template(self) -> Any:
        if self.estimator is None:
            return self._tree_kind(max_depth=self._default_depth)
        return self.estimator

    def _padded(self, values: HostArray, filler: float) -> HostArray:
        return np.pad(values, (0, self.model_.n_estimators - len(values)), constant_values=filler)


class AdaBoostClassifier(ClassifierMixin, _DropIn):
    """scikit-learn's AdaBoost classifier (SAMME), with its parameters and its results.

    Parameters
    ----------
    estimator : DecisionTreeClassifier, optional
        Gives the trees' `max_depth` and `min_samples_leaf`. By default they are stumps. Another
        learner, or a setting that xpboost cannot follow, is an error.
    n_estimators : int, default=50
        The most rounds to run.
    learning_rate : float, default=1.0
        A factor on each tree's weight.
    random_state : int or NumPy generator, optional
        The model does not depend on it: of equally good splits, the first feature's wins.
    """

    __module__ = "xpboost.sklearn"  # pickles name the public path
    _tree_kind, _default_depth = DecisionTreeClassifier, 1
    _fit_model = staticmethod(fit_classifier)

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.random_state = random_state

    @property
    def classes_(self) -> HostArray:
        """The labels, sorted."""
        return self.model_.classes_

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self.classes_)

    def decision_function(self, X: Any) -> Array:
        """The weighted mean vote: (rows,) for `classes_[1]` of two classes, or (rows, classes)."""
        votes = self.model_.decision_function(X)
        return votes[:, None] if self.n_classes_ == 1 else votes

    def predict_proba(self, X: Any) -> Array:
        """scikit-learn's (rows, classes) probabilities: not calibrated, and near 1 / classes."""
        return self.model_.predict_proba(X)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`."""
        return self.model_.predict_log_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        return self.model_.score(X, y, sample_weight)

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """`decision_function` after each round."""
        return self.model_.staged_decision_function(X)

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """`predict_proba` after each round."""
        return self.model_.staged_predict_proba(X)


class AdaBoostRegressor(RegressorMixin, _DropIn):
    """scikit-learn's AdaBoost regressor (AdaBoost.R2 on bootstrap samples), with its parameters.

    Parameters
    ----------
    estimator : DecisionTreeRegressor, optional
        Gives the trees' `max_depth` and `min_samples_leaf`. By default their depth is 3. Another
        learner, or a setting that xpboost cannot follow, is an error.
    n_estimators : int, default=50
        The most rounds to run.
    learning_rate : float, default=1.0
        A factor on each tree's weight.
    loss : {"linear", "square", "exponential"}, default="linear"
        How a row's miss, as a share of the largest, becomes its loss.
    random_state : int or NumPy generator, optional
        Fixes the bootstrap draws. They are not those that scikit-learn makes from the same seed.
    """

    __module__ = "xpboost.sklearn"  # pickles name the public path
    _tree_kind, _default_depth = DecisionTreeRegressor, 3
    _fit_model = staticmethod(fit_regressor)

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: Literal["linear", "square", "exponential"] = "linear",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.loss = loss
        self.random_state = random_state

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the variance of `y` that the predictions explain."""
        return self.model_.score(X, y, sample_weight)
