"""What a fitted model's results depend on, for each algorithm. Their rules are in `_boosting`."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Algorithm:
    """How to read the leaves of a model."""

    classifies: bool = True
    is_sum: bool = True  # of leaf values; otherwise their weighted median
    votes: bool = False  # a leaf's value is the round's weight times a vote
    one_class_a_leaf: bool = False  # rather than a vote on each class; a row then has one weight
    say: Callable[[float, float], float] = lambda weight, gain: weight
    """A round's part in the feature importances."""


def _root_of_gain(weight: float, gain: float) -> float:
    """These rounds all have one weight, but the size of their leaf values is about this."""
    return float(gain**0.5)


ALGORITHMS = {
    "discrete": Algorithm(votes=True),
    "real": Algorithm(say=_root_of_gain),
    "gentle": Algorithm(say=_root_of_gain),
    "samme": Algorithm(votes=True, one_class_a_leaf=True),
    "r2": Algorithm(classifies=False, is_sum=False),
    "ls": Algorithm(classifies=False, say=lambda weight, gain: gain),
}
