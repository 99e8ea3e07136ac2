"""Fitting our estimators, and restating their models by scikit-learn's conventions."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .._estimators import classifier, regressor
from .._estimators.base import BaseAdaBoost
from .._inputs.columns import is_missing
from .._inputs.vectors import host_vector
from .._model.ensemble import Ensemble, Learner, Node
from .._model.model import Model

Estimator = TypeVar("Estimator", bound=BaseAdaBoost)


# These two have the public names because error messages quote them.
class AdaBoostClassifier(classifier.AdaBoostClassifier):
    _as_scikit_learn = True

    @property
    def _calibrates(self) -> bool:
        """The temperature is not used, but fitting it is how an overshooting rate is noticed."""
        return self.learning_rate > 1

    def _review(self, model: Model) -> None:
        if model.stop_reason == "no_better_than_chance" and not model.ensemble.learners:
            raise ValueError(
                "The first tree does no better than chance, so there is nothing to boost. Either"
                " the features say nothing about y, or only in combination, as in XOR: try a"
                " larger max_depth."
            )


class AdaBoostRegressor(regressor.AdaBoostRegressor):
    _as_scikit_learn = True


def fit_classifier(
    X: Any, y: Any, sample_weight: Any, parameters: dict[str, Any]
) -> classifier.AdaBoostClassifier:
    """A SAMME model whose weights and probabilities are scikit-learn's."""
    parameters = parameters | {"algorithm": "samme"}
    model = AdaBoostClassifier(**parameters).fit(X, _one_type(y), sample_weight)._fitted()
    if model.stop_reason == "one_class":
        model = with_learners(model, [Learner([Node(1.0)], np.zeros((1, 1)), 1.0, 0.0)])
    else:
        model = _with_mean_vote_probabilities(_with_exact_votes(_with_unit_perfect_learner(model)))
    return holding(classifier.AdaBoostClassifier(**parameters), model)


def fit_regressor(
    X: Any, y: Any, sample_weight: Any, parameters: dict[str, Any]
) -> regressor.AdaBoostRegressor:
    """An AdaBoost.R2 model that resamples and keeps every round, as scikit-learn's does."""
    parameters = parameters | {"resample": True, "keep_best": False}
    model = AdaBoostRegressor(**parameters).fit(X, y, sample_weight)._fitted()
    return holding(regressor.AdaBoostRegressor(**parameters), _with_unit_perfect_learner(model))


def holding(estimator: Estimator, model: Model) -> Estimator:
    """The estimator, made to hold a model."""
    estimator._model = model
    return estimator


def with_learners(model: Model, learners: list[Learner]) -> Model:
    """The model with other rounds, and no temperature."""
    return replace(model, ensemble=Ensemble(learners, model.ensemble.base), temperatures=np.ones(1))


def _one_type(y: Any) -> Any:
    """scikit-learn reads a list that mixes text and numbers as text. Gaps stay an error."""
    if not isinstance(y, list | tuple):
        return y
    labels = host_vector(y, "y")
    mixed = labels.dtype == object and not any(map(is_missing, labels.flat))
    return np.asarray(y) if mixed else labels


def _with_unit_perfect_learner(model: Model) -> Model:
    """scikit-learn gives a learner with no error a weight of 1. Ours outvotes all before it."""
    if model.stop_reason != "perfect_learner":
        return model
    *earlier, last = model.ensemble.learners
    values = last.values if model.classes is None else last.values / last.weight
    return with_learners(model, [*earlier, replace(last, values=values, weight=1.0)])


def _with_exact_votes(model: Model) -> Model:
    """Weights rounded so that a unanimous mean vote is exactly 1 or -1 / (K - 1), as it is there.

    Scores are summed on a grid. So each weight becomes K - 1 times a point of that grid.
    """
    assert model.classes is not None
    ensemble, others = model.ensemble, len(model.classes) - 1
    against = ensemble.weights / others
    rounded = ensemble.on_grid(against)
    against = np.where(rounded > 0, rounded, against)
    sides = 2 if others == 1 else 1  # a single output is one class's vote less the other's
    learners = [
        replace(each, values=np.where(each.values > 0, others, -1) * (sides * v), weight=others * v)
        for each, v in zip(ensemble.learners, against.tolist(), strict=True)
    ]
    return with_learners(model, learners)


def _with_mean_vote_probabilities(model: Model) -> Model:
    """scikit-learn's logits are the weighted mean vote over K - 1, which is one more temperature.

    Ours are the summed votes times (K - 1) / K times the temperature.
    """
    assert model.classes is not None
    n_classes, summed_weights = len(model.classes), np.cumsum(model.ensemble.weights)
    return replace(model, temperatures=n_classes / (n_classes - 1) ** 2 / summed_weights)
