"""The members of `estimators_`: single rounds that answer as scikit-learn's trees do."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from .._backends import Array, HostArray
from .._model.ensemble import Learner
from ._fitting import holding, with_learners

# What scikit-learn's arrays hold at a leaf.
_NO_CHILD, _NO_SPLIT = -1, -2


@dataclass(frozen=True)
class TreeArrays:
    """A tree's splits, with the nodes numbered depth first, as in scikit-learn's `tree_`.

    Attributes
    ----------
    children_left : array of shape (nodes,)
        Each node's left child, or -1 at a leaf.
    children_right : array of shape (nodes,)
        Each node's right child, or -1 at a leaf.
    feature : array of shape (nodes,)
        The position of the column that each node splits, or -2 at a leaf.
    threshold : array of shape (nodes,)
        Rows with `x <= threshold` go left. It is -2 at a leaf, and NaN for a set of categories.
    node_count : int
        The number of nodes, leaves included.
    max_depth : int
        The most splits between the root and a leaf.
    """

    children_left: HostArray
    children_right: HostArray
    feature: HostArray
    threshold: HostArray
    node_count: int
    max_depth: int


class FittedTree:
    """One round's tree. It predicts as a fitted scikit-learn tree does, and `print` shows it."""

    def __init__(self, whole: Any, number: int) -> None:
        self._whole, self._number = whole, number
        self._learner: Learner = whole._fitted().ensemble.learners[number]

    @cached_property
    def _alone(self) -> Any:
        """An estimator that has only this round."""
        return holding(clone(self._whole), with_learners(self._whole._fitted(), [self._learner]))

    def predict(self, X: Any) -> Array:
        """The class, or the number, in each row's leaf."""
        return self._alone.predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of this tree alone, or its R² in regression."""
        return self._alone.score(X, y, sample_weight)

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return depth_of(self._learner)

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return len(self._learner.values)

    @property
    def classes_(self) -> HostArray:
        """A classifier's labels, sorted."""
        return self._whole.classes_

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return self._whole.n_features_in_

    @property
    def feature_importances_(self) -> HostArray:
        """Each feature's share of the fall in impurity. All zero if nothing was split."""
        return self._alone.feature_importances_

    @property
    def random_state(self) -> int:
        """A seed that differs from round to round, as in scikit-learn. No split depends on it."""
        return self._whole._fitted().seed + self._number

    @cached_property
    def tree_(self) -> TreeArrays:
        """The splits, as arrays with an entry for each node."""
        nodes, order, waiting = self._learner.nodes, [], [0]
        while waiting:
            order.append(waiting.pop())
            if (node := nodes[order[-1]]).split is not None:
                waiting += [node.left + 1, node.left]
        place = np.argsort(order)
        children = np.full((2, len(nodes)), _NO_CHILD)
        feature, threshold = np.full(len(nodes), _NO_SPLIT), np.full(len(nodes), float(_NO_SPLIT))
        for at, node in zip(place, nodes, strict=True):
            if (split := node.split) is not None:
                children[:, at], feature[at] = place[node.left : node.left + 2], split.feature
                threshold[at] = split.threshold if split.categories is None else np.nan
        left, right = children
        return TreeArrays(left, right, feature, threshold, len(nodes), self.get_depth())

    def __repr__(self) -> str:
        return f"FittedTree(depth={self.get_depth()}, leaves={self.get_n_leaves()})"

    def __str__(self) -> str:
        return str(self._alone.estimators_[0])


def depth_of(learner: Learner) -> int:
    """The most splits between a learner's root and a leaf."""
    depths = [0] * len(learner.nodes)
    for number, node in enumerate(learner.nodes):
        if node.split is not None:
            depths[node.left] = depths[node.left + 1] = depths[number] + 1
    return max(depths)
