"""AdaBoost: choose a learner, weigh it, reweight the rows, repeat."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from .._backends import Array, HostArray
from .._model.ensemble import Learner
from .._model.model import StopReason
from .._search.grow import Grower
from .._search.totals import Sample
from .._search.tree import GrownTree


class Weighed(NamedTuple):
    """A learner, and how it does on all the rows: whatever its booster reweights them by."""

    learner: Learner
    outcome: Array


class Booster(Protocol):
    """The row weights, and the rule that changes them."""

    base: HostArray
    """The (outputs,) score before any round."""

    def samples(self, number: int) -> Iterator[Sample]:
        """What to fit round `number` to: the weighted rows, or bootstrap draws to try in turn."""

    def weigh(self, tree: GrownTree, sample: Sample, earlier: list[Learner]) -> Weighed | None:
        """The tree with its error, weight and leaf values; None if it does not beat chance."""

    def recall(self, tree: GrownTree, learner: Learner) -> Weighed:
        """The same for a learner that an earlier fit has weighed."""

    def reweight(self, tree: GrownTree, weighed: Weighed) -> StopReason | None:
        """Move weight to the rows that the learner gets wrong, or say why boosting is over."""


class Watcher(Protocol):
    """Follows the rounds."""

    def see(self, tree: GrownTree, learner: Learner) -> StopReason | None:
        """Take note of a round, and say whether to stop."""


def boost(
    booster: Booster,
    grower: Grower,
    n_rounds: int,
    stored: Sequence[Learner] = (),
    watchers: Sequence[Watcher] = (),
) -> tuple[list[Learner], StopReason]:
    """Up to `n_rounds` learners, and why there are no more. The first rounds replay `stored`."""
    learners: list[Learner] = []
    for number in range(n_rounds):
        if number < len(stored):
            tree = grower.regrow(stored[number])
            weighed = booster.recall(tree, stored[number])
        elif chosen := _choose(booster, grower, learners):
            tree, weighed = chosen
        else:
            return learners, "no_better_than_chance"
        learners.append(weighed.learner)

        reasons = [booster.reweight(tree, weighed)]
        reasons += [watcher.see(tree, weighed.learner) for watcher in watchers]
        for reason in reasons:
            if reason is not None and len(learners) >= len(stored):
                return learners, reason
    return learners, "n_estimators"


def _choose(
    booster: Booster, grower: Grower, earlier: list[Learner]
) -> tuple[GrownTree, Weighed] | None:
    """The best learner for the current weights, weighed; None if it does not beat chance."""
    for sample in booster.samples(len(earlier)):
        tree = grower.grow(sample)
        if weighed := booster.weigh(tree, sample, earlier):
            return tree, weighed
    return None
