"""Read-only views of single rounds, made to be printed."""

from dataclasses import dataclass

import numpy as np

from .._backends import HostArray
from .ensemble import Learner, Split
from .model import Model
from .schema import Category, Schema

_SHOWN_CATEGORIES = 8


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

    def _vote(self, values: HostArray) -> Category:
        classes = self._model.classes
        if classes is None:
            return float(values[0])
        label: Category = classes.tolist()[
            int(values[0] > 0 if len(values) == 1 else values.argmax())
        ]
        return label

    def _leaf_text(self, values: HostArray) -> str:
        if self._model.classes is None:
            return f"{values[0]:.6g}"
        if self._model.algorithm == "samme" or (
            self._model.algorithm == "discrete" and len(values) == 1
        ):
            return repr(self._vote(values))
        if len(values) == 1:
            return f"{self._vote(values)!r} ({values[0]:+.4f})"
        return repr(self._model.classes[values > 0].tolist())

    def _left_categories(self, split: Split) -> list[Category] | None:
        if split.categories is None:
            return None
        codes = self._model.schema.codes[split.feature]
        return [label for label, code in codes.items() if split.categories[code]]

    def _test_text(self, split: Split) -> str:
        """The condition for going left."""
        schema = self._model.schema
        name, labels = schema.name(split.feature), self._left_categories(split)
        if labels is not None:
            shown = [repr(label) for label in labels[:_SHOWN_CATEGORIES]]
            shown += [f"... {len(labels) - len(shown)} more"] * (len(labels) > len(shown))
            return f"{name} in {{{', '.join(shown)}}}"
        if split.threshold == np.inf:
            return f"{name} is present"
        return f"{name} <= {threshold_text(schema, split.feature, split.threshold)}"

    def _figures(self) -> str:
        return f"alpha={self.alpha:.6f}, error={self.error:.6f}"


class ConstantVote(_Round):
    """A round that does not split: every row gets the same vote."""

    @property
    def vote(self) -> Category:
        """The class with the highest value, or a regressor's prediction."""
        return self._vote(self._learner.values[0])

    def __repr__(self) -> str:
        return f"ConstantVote({self._leaf_text(self._learner.values[0])}, {self._figures()})"


class Stump(_Round):
    """A round with one split. `values` holds the left leaf, then the right."""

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
        return self._left_categories(self._split)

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
        left, right = map(self._leaf_text, self._learner.values)
        polarity = f"polarity={self.polarity:+d}, " if isinstance(self.polarity, int) else ""
        rule = f"{left} if {self._test_text(self._split)} else {right}"
        missing = "left" if self.missing_left else "right"
        return f"Stump({rule}, {polarity}{self._figures()}, missing={missing})"


class Tree(_Round):
    """A round with several splits. `print` shows them all."""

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
                return [indent + self._leaf_text(values[number])]
            left, right = (lines(child, indent + "  ") for child in (node.left, node.left + 1))
            test = self._test_text(node.split) + " or missing" * node.split.missing_left
            return [f"{indent}if {test}:", *left, f"{indent}else:", *right]

        return "\n".join([repr(self), *lines(0, "  ")])


def views(model: Model) -> tuple[ConstantVote | Stump | Tree, ...]:
    """One view for each round."""
    kinds: dict[int, type[ConstantVote | Stump | Tree]] = {1: ConstantVote, 3: Stump}
    return tuple(kinds.get(len(each.nodes), Tree)(model, each) for each in model.ensemble.learners)
