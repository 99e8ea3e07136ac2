"""Read-only views of single rounds, made to be printed."""

from dataclasses import dataclass

import numpy as np

from .._backends import HostArray
from .ensemble import Learner, Split
from .model import Model
from .schema import Category, Schema

_MOST_LISTED = 8


def date_text(seconds: float) -> str:
    """Seconds from 1970 in ISO form, to the microsecond."""
    return str(np.datetime_as_string(np.datetime64(round(seconds * 1e6), "us"), unit="auto"))


def threshold_text(schema: Schema, feature: int, threshold: float) -> str:
    """A threshold as the column's kind spells it."""
    kind = schema.kinds[feature]
    if kind == "datetime" and abs(threshold) < 9e12:
        return date_text(threshold)
    return f"{threshold:.{12 if abs(threshold) >= 1e5 else 6}g}" + (
        " s" if kind == "duration" else ""
    )


def condition_text(schema: Schema, split: Split) -> str:
    """The condition for going left."""
    name, labels = schema.name(split.feature), _left_categories(schema, split)
    if labels is not None:
        return f"{name} in {{{_listed([repr(label) for label in labels])}}}"
    if split.threshold == np.inf:
        return f"{name} is present"
    return f"{name} <= {threshold_text(schema, split.feature, split.threshold)}"


def leaf_text(model: Model, values: HostArray) -> str:
    """What a leaf with these (outputs,) values says."""
    if model.classes is None:
        return f"{values[0]:.6g}"
    if model.traits.one_class_a_leaf or (model.traits.votes and len(values) == 1):
        return repr(_vote(model, values))
    if len(values) == 1:
        return f"{_vote(model, values)!r} ({values[0]:+.4f})"
    # Under AdaBoost.MH a leaf votes on every class separately.
    labels = [repr(label) for label in model.classes.tolist()]
    if not model.traits.votes:
        highest_first = np.argsort(-values, kind="stable")
        return f"{{{_listed([f'{labels[i]}: {values[i]:+.4f}' for i in highest_first])}}}"
    favoured = [label for label, value in zip(labels, values, strict=True) if value > 0]
    if len(favoured) in (0, len(labels)):
        return f"({'for' if favoured else 'against'} every class)"
    return f"(for {_listed(favoured)}; against the rest)"


def _listed(items: list[str]) -> str:
    hidden = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED] + [f"... {hidden} more"] * (hidden > 0))


def _vote(model: Model, values: HostArray) -> Category:
    if model.classes is None:
        return float(values[0])
    return model.classes.tolist()[int(values[0] > 0 if len(values) == 1 else values.argmax())]


def _left_categories(schema: Schema, split: Split) -> list[Category] | None:
    if split.categories is None:
        return None
    return [label for label, code in schema.codes[split.feature].items() if split.categories[code]]


@dataclass(frozen=True, repr=False)
class _Round:
    _model: Model
    _learner: Learner

    @property
    def alpha(self) -> float:
        """The round's entry in `estimator_weights_`."""
        return self._learner.weight

    @property
    def error(self) -> float:
        """The round's entry in `estimator_errors_`."""
        return self._learner.error

    @property
    def values(self) -> HostArray:
        """A copy of the leaf values: (leaves,), or (leaves, classes) with more than two classes."""
        values = self._learner.values
        return np.array(values[:, 0] if values.shape[1] == 1 else values)

    def _figures(self) -> str:
        return f"alpha={self.alpha:.6f}, error={self.error:.6f}"


class ConstantVote(_Round):
    """A round of `estimators_` that does not split: every row gets the same vote."""

    @property
    def vote(self) -> Category:
        """The class with the highest value, or a regressor's prediction."""
        return _vote(self._model, self._learner.values[0])

    def __repr__(self) -> str:
        return f"ConstantVote({leaf_text(self._model, self._learner.values[0])}, {self._figures()})"


class Stump(_Round):
    """A round of `estimators_` with one split. `values` holds the left leaf, then the right."""

    @property
    def _split(self) -> Split:
        split = self._learner.nodes[0].split
        assert split is not None
        return split

    @property
    def feature(self) -> int:
        """The position of the column."""
        return self._split.feature

    @property
    def feature_name(self) -> str:
        """The name of the column, or `x` and its position."""
        return self._model.schema.name(self.feature)

    @property
    def threshold(self) -> float | None:
        """Rows with `x <= threshold` go left. None for a categorical feature."""
        return self._split.threshold if self._split.categories is None else None

    @property
    def categories(self) -> list[Category] | None:
        """The categories that go left. None for a numeric feature."""
        return _left_categories(self._model.schema, self._split)

    @property
    def missing_left(self) -> bool:
        """Whether missing values go left."""
        return self._split.missing_left

    @property
    def polarity(self) -> int | HostArray:
        """+1 if the right side favours `classes_[1]`, -1 if the left does, 0 if neither.

        With more than two classes, an array with that sign for each class.
        """
        left, right = self._learner.values
        signs = np.sign(right - left).astype(int)
        return int(signs[0]) if len(signs) == 1 else signs

    def __repr__(self) -> str:
        left, right = (leaf_text(self._model, values) for values in self._learner.values)
        polarity = f"polarity={self.polarity:+d}, " if isinstance(self.polarity, int) else ""
        rule = f"{left} if {condition_text(self._model.schema, self._split)} else {right}"
        missing = "left" if self.missing_left else "right"
        return f"Stump({rule}, {polarity}{self._figures()}, missing={missing})"


class Tree(_Round):
    """A round of `estimators_` with several splits. `print` shows them all."""

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return len(self._learner.values)

    def __repr__(self) -> str:
        return f"Tree({self.n_leaves} leaves, {self._figures()})"

    def __str__(self) -> str:
        nodes, values = self._learner.nodes, self._learner.node_values()

        def lines(number: int, indent: str) -> list[str]:
            node = nodes[number]
            if node.split is None:
                return [indent + leaf_text(self._model, values[number])]
            left, right = (lines(child, indent + "  ") for child in (node.left, node.left + 1))
            test = condition_text(self._model.schema, node.split)
            test += " or missing" * node.split.missing_left
            return [f"{indent}if {test}:", *left, f"{indent}else:", *right]

        return "\n".join([repr(self), *lines(0, "  ")])


def views(model: Model) -> tuple[ConstantVote | Stump | Tree, ...]:
    """One view for each round."""
    kinds: dict[int, type[ConstantVote | Stump | Tree]] = {1: ConstantVote, 3: Stump}
    return tuple(kinds.get(len(each.nodes), Tree)(model, each) for each in model.ensemble.learners)
