"""The classification rules: what a leaf votes, what the vote is worth, and how weights change.

They work on a learner's (leaves, channels) shares of the weight. Those are array-API functions,
called with the host's namespace, because `log` and `exp` round differently on each backend.
"""

from abc import ABC, abstractmethod
from typing import Any

from .._backends import Array
from .._backends import host as xp
from .._search import criteria
from .._search.criteria import TIE, Criterion


class Rule(ABC):
    """Two-class AdaBoost, and AdaBoost.MH: a leaf votes +1 or -1 for each output."""

    chance = 0.5
    """The error of guessing."""
    starts_from_prior = False
    smoothing = 0.0
    """What is added to each channel's share of a leaf before its value is worked out."""

    def __init__(self, n_classes: int, learning_rate: float, n_observations: float) -> None:
        self.n_classes = n_classes
        self.outputs = 1 if n_classes == 2 else n_classes
        self.n_channels = 2 * self.outputs
        self.learning_rate = learning_rate

    def criterion(self, name: str, depth: int) -> type[Criterion]:
        """What a split minimises, given the estimator's `criterion`."""
        return criteria.Error if name == "error" else criteria.Gini

    def votes(self, shares: Array) -> Array:
        """The (leaves, outputs) values of a learner of weight 1: each leaf's majority."""
        negative, positive = shares[:, : self.outputs], shares[:, self.outputs :]
        return xp.where(positive > negative * (1 + TIE), 1.0, -1.0)

    def exponents(self, values: Array) -> Array:
        """The (leaves, channels) logarithms of the factors on the weights: -y times the value."""
        return xp.concat([values, -values], axis=1)

    def log_weights(self, xp: Any, scores: Array, own: Array) -> Array:
        """The (rows, outputs) sums of `exponents` that go with some scores, up to a constant.

        `own` marks the outputs where y is +1.
        """
        return xp.where(own, -scores, scores)

    @abstractmethod
    def weigh(self, votes: Array, shares: Array, error: float) -> tuple[Array, float]:
        """The leaf values and the weight of a learner."""


class Discrete(Rule):
    """Freund and Schapire (1997)."""

    def criterion(self, name: str, depth: int) -> type[Criterion]:
        return super().criterion("error" if name == "auto" and depth == 1 else name, depth)

    def weigh(self, votes: Array, shares: Array, error: float) -> tuple[Array, float]:
        alpha = self.learning_rate * 0.5 * float(xp.log((1 - error) / error))
        return votes * alpha, alpha


class Real(Rule):
    """Schapire and Singer (1999): half the smoothed log odds in each leaf."""

    starts_from_prior = True

    def __init__(self, n_classes: int, learning_rate: float, n_observations: float) -> None:
        super().__init__(n_classes, learning_rate, n_observations)
        self.smoothing = 1 / (n_observations * self.outputs)

    def criterion(self, name: str, depth: int) -> type[Criterion]:
        return criteria.RootProduct if name == "auto" else super().criterion(name, depth)

    def weigh(self, votes: Array, shares: Array, error: float) -> tuple[Array, float]:
        smoothed = shares + self.smoothing
        odds = smoothed[:, self.outputs :] / smoothed[:, : self.outputs]
        return self.learning_rate * 0.5 * xp.log(odds), self.learning_rate


class Gentle(Rule):
    """Friedman, Hastie and Tibshirani (2000): the weighted mean of y in each leaf."""

    starts_from_prior = True

    def weigh(self, votes: Array, shares: Array, error: float) -> tuple[Array, float]:
        negative, positive = shares[:, : self.outputs], shares[:, self.outputs :]
        mean = (positive - negative) / (positive + negative + 1e-300)
        return self.learning_rate * mean, self.learning_rate


class Samme(Rule):
    """Zhu, Zou, Rosset and Hastie (2009): a leaf votes for one class. Coded as in scikit-learn."""

    def __init__(self, n_classes: int, learning_rate: float, n_observations: float) -> None:
        super().__init__(n_classes, learning_rate, n_observations)
        self.n_channels = n_classes
        self.chance = 1 - 1 / n_classes

    def criterion(self, name: str, depth: int) -> type[Criterion]:
        if self.outputs == 1:
            return super().criterion(name, depth)
        return criteria.ManyClassError if name == "error" else criteria.ManyClassGini

    def votes(self, shares: Array) -> Array:
        if self.outputs == 1:
            return 2 * super().votes(shares)
        heaviest = shares * (1 + TIE) >= xp.max(shares, axis=1, keepdims=True)
        chosen = xp.argmax(heaviest, axis=1, keepdims=True) == xp.arange(self.n_classes)
        return xp.where(chosen, 1.0, -1 / (self.n_classes - 1))

    def exponents(self, values: Array) -> Array:
        # Wrong rows gain a factor exp(weight) on right ones.
        if self.outputs == 1:
            return super().exponents(values / 4)
        return xp.where(values > 0, -0.5, 0.5) * xp.max(values, axis=1, keepdims=True)

    def log_weights(self, xp: Any, scores: Array, own: Array) -> Array:
        if self.outputs == 1:
            return super().log_weights(xp, scores / 4, own)
        return xp.where(own, -scores * self.chance, -xp.inf)

    def weigh(self, votes: Array, shares: Array, error: float) -> tuple[Array, float]:
        weight = self.learning_rate * float(xp.log((1 - error) / error * (self.n_classes - 1)))
        return votes * weight, weight


RULES: dict[str, type[Rule]] = {
    "discrete": Discrete,
    "real": Real,
    "gentle": Gentle,
    "samme": Samme,
}
