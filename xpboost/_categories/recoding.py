"""Translating a model between the user's features and the columns that the search sees."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._backends import HostArray
from .._model.ensemble import Ensemble, Learner, Node, Origin, Split
from .._model.model import Model
from .._model.schema import Kinds, Schema

Numbers = dict[int, dict[int, HostArray]]
"""By feature and then by encoding, the (codes,) number that stands for each category."""


@dataclass(frozen=True)
class Recoding:
    """Each feature is one column of the search, or one for each of its encodings, in order."""

    schema: Schema  # of the user's features
    numbers: Numbers
    stored: list[Learner]  # of the model that the fit continues

    def sources(self) -> HostArray:
        """The (columns,) feature that each column of the search comes from."""
        widths = np.ones(len(self.schema.kinds), np.int64)
        widths[list(self.numbers)] = [len(encodings) for encodings in self.numbers.values()]
        return np.repeat(np.arange(len(widths)), widths)

    def first_column(self, feature: int) -> int:
        """The first column of the search that comes from a feature."""
        return feature + sum(len(own) - 1 for j, own in self.numbers.items() if j < feature)

    def searched_schema(self) -> Schema:
        """The schema of the search's columns."""
        if not self.numbers:
            return self.schema
        by_sets = {
            self.first_column(j): own
            for j, own in self.schema.codes.items()
            if j not in self.numbers
        }
        kinds = Kinds(len(self.sources()), dict.fromkeys(by_sets, "category"))
        return Schema(None, kinds, by_sets)

    def searched(self, model: Model) -> Model:
        """A model of the user's features as one of the search's columns."""

        def translate(split: Split) -> Split:
            column = self.first_column(split.feature)
            if split.origin is None:
                return replace(split, feature=column)
            column += list(self.numbers[split.feature]).index(split.origin.encoding)
            return Split(column, split.origin.threshold, split.missing_left)

        learners = [_translated(learner, translate) for learner in model.ensemble.learners]
        ensemble = Ensemble(learners, model.ensemble.base)
        return replace(model, schema=self.searched_schema(), ensemble=ensemble)

    def restored(self, model: Model) -> Model:
        """A model of the search's columns as one of the user's features."""
        if not self.numbers:
            return model
        sources = self.sources()

        def translate(split: Split) -> Split:
            feature = int(sources[split.feature])
            if feature not in self.numbers:
                return replace(split, feature=feature)
            place = split.feature - self.first_column(feature)
            encoding, numbers = list(self.numbers[feature].items())[place]
            numbers = numbers.astype(np.float64)
            left = np.where(np.isnan(numbers), split.missing_left, numbers <= split.threshold)
            origin = Origin(encoding, split.threshold)
            return Split(feature, math.inf, split.missing_left, left, origin)

        # Stored rounds keep their sets, even if other rows have given other numbers.
        learners = self.stored[: len(model.ensemble.learners)]
        for learner in model.ensemble.learners[len(learners) :]:
            learners.append(self._with_true_shares(_translated(learner, translate)))
        return replace(model, schema=self.schema, ensemble=Ensemble(learners, model.ensemble.base))

    def _with_true_shares(self, learner: Learner) -> Learner:
        """A stump's sides with the shares of its set, which the folds' effects only came near."""
        root, *sides = learner.nodes
        split = root.split
        if len(sides) != 2 or split is None or split.origin is None:
            return learner
        assert self.schema.shares is not None
        goes_left = np.append(np.asarray(split.categories), split.missing_left)
        left = min(float(np.array(self.schema.shares[split.feature])[goes_left].sum()), 1.0)
        return replace(learner, nodes=[root, Node(left), Node(1 - left)])


def _translated(learner: Learner, translate: Callable[[Split], Split]) -> Learner:
    nodes = [replace(node, split=node.split and translate(node.split)) for node in learner.nodes]
    return replace(learner, nodes=nodes)
