"""What the estimators share whose score is a sum of their learners."""

import warnings
from typing import Any

from .._backends import Array
from .._model import explain, outputs
from .._model.model import Model
from .._model.tables import Table
from .base import BaseAdaBoost


class AdditiveBooster(BaseAdaBoost):
    """A sum can be taken apart by feature."""

    def contributions(self, X: Any) -> Array:
        """Each feature's part of the score: (rows, features + 1), with the bias last.

        The score is a classifier's `decision_function`, or a regressor's `predict`.
        More than two classes add a third axis. The parts are centred on the training data. For
        stumps they are exact Shapley values; for deeper trees, the steps along each row's paths.
        """
        return self._apply(X, _contributions)

    def shape_functions(self) -> dict[str, explain.ShapeFunction]:
        """The step function of each feature that the stumps use, by name."""
        model = self._fitted()
        if not model.ensemble.only_stumps:
            raise ValueError(
                "Shape functions need stumps (max_depth=1): in deeper trees a feature's effect"
                " depends on the others. Use contributions(X)."
            )
        return explain.shape_functions(model, outputs.divisor(model))

    def _review(self, model: Model) -> None:
        if model.stop_reason != "no_better_than_chance" or model.ensemble.features:
            return
        outcome = "No split did better than chance, so the model predicts the class prior."
        if model.classes is None:
            outcome = "No split was found, so the model predicts the mean of y."
        causes = "the features say nothing about y, or only in combination, as in XOR"
        advice = f"Either {causes}: try a larger max_depth."
        if (least := self.get_params()["min_samples_leaf"]) > 1:
            advice = f"Either min_samples_leaf={least} is too large for these rows, or {causes}."
        warnings.warn(f"{outcome} {advice}", UserWarning, stacklevel=3)


def _contributions(model: Model, table: Table) -> Array:
    parts = explain.contributions(model.ensemble, table, len(model.schema.kinds))
    parts /= outputs.divisor(model)
    return parts[..., 0] if parts.shape[2] == 1 else parts
