"""The learners of a fitted model. Nothing changes them once their round is over."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .._backends import HostArray


@dataclass(frozen=True, slots=True)
class Origin:
    """The threshold behind a set of categories that were searched as numbers, for a warm start."""

    encoding: int  # the output whose effects the numbers were; 0 if they were an order
    threshold: float


@dataclass(slots=True)  # not frozen, which would triple the time to make a deep tree's
class Split:
    """Rows with `x <= threshold` go left, or those whose category code is marked."""

    feature: int
    threshold: float
    missing_left: bool
    categories: HostArray | None = None  # (codes,) bool
    origin: Origin | None = None


@dataclass(slots=True)
class Node:
    """A leaf, or a split whose children are nodes `left` and `left + 1` of the same learner."""

    share: float  # of the starting weight
    split: Split | None = None
    left: int = 0
    gain: float = 0.0


@dataclass(frozen=True, slots=True)
class Learner:
    """One round's tree. Node 0 is the root, and children come after their parent."""

    nodes: list[Node]
    values: HostArray  # (leaves, outputs), leaves in the order of `nodes`
    weight: float
    error: float

    def node_values(self) -> HostArray:
        """(nodes, outputs): a leaf's values, and for a split the mean over its leaves."""
        values = np.zeros((len(self.nodes), self.values.shape[1]))
        values[[node.split is None for node in self.nodes]] = self.values
        for number, node in reversed(list(enumerate(self.nodes))):
            if node.split is not None:
                left, right = self.nodes[node.left].share, self.nodes[node.left + 1].share
                part = right / (left + right) if left + right else 0.5
                values[number] = values[node.left] * (1 - part) + values[node.left + 1] * part
        return values


@dataclass(frozen=True)
class Ensemble:
    """Learners, and the score that they start from."""

    learners: list[Learner]
    base: HostArray  # (outputs,)
    prepared: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)
    """Forms of the learners made for prediction, by kind and device."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Ensemble, (self.learners, self.base)

    def first(self, count: int) -> "Ensemble":
        """The ensemble of the first `count` rounds."""
        return Ensemble(self.learners[:count], self.base)

    @cached_property
    def only_stumps(self) -> bool:
        return all(len(learner.nodes) <= 3 for learner in self.learners)

    @cached_property
    def features(self) -> list[int]:
        """The features that some learner splits on."""
        nodes = (node for learner in self.learners for node in learner.nodes)
        return sorted({node.split.feature for node in nodes if node.split is not None})

    @cached_property
    def weights(self) -> HostArray:
        return np.array([learner.weight for learner in self.learners])

    @cached_property
    def values(self) -> HostArray:
        """The (leaves, outputs) values of all learners."""
        return np.concatenate([self.base[None][:0], *(learner.values for learner in self.learners)])

    @cached_property
    def sizes(self) -> HostArray:
        """The largest absolute value of the base, then of each learner."""
        leaves = [len(learner.values) for learner in self.learners]
        largest = np.abs(np.concatenate([self.base[None], self.values])).max(axis=1)
        return np.maximum.reduceat(largest, np.cumsum([0, 1, *leaves])[:-1])

    @cached_property
    def reach(self) -> float:
        """No score can be larger than this."""
        return math.fsum(self.sizes.tolist())

    def on_grid(self, values: HostArray) -> HostArray:
        """Values rounded to a grid of about 2^-42 of the first learner's size.

        Sums of these are exact. So a score does not depend on the order in which a backend, a
        merged table or an exported model adds it up, and votes that cancel give exactly zero.
        """
        first = float(self.sizes[:2].max())
        exponent = max(math.frexp(first)[1] - 42, math.frexp(self.reach)[1] - 51)
        rounded: HostArray = np.ldexp(np.rint(np.ldexp(values, -exponent)), exponent)
        return rounded
