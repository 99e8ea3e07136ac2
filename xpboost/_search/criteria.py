"""Split criteria: the gain of a cut, and a bound on the gain of every cut inside a block.

A criterion is made for one node, from its overall totals and the channels' scales. It takes the
totals left of each cut, shaped (channels, a, b), and gives (a, b) gains over not splitting, as
shares of the node's weight. Gains use only + - * / and sqrt, which every backend rounds alike.
"""

from abc import ABC, abstractmethod
from typing import Any

from .._backends import Array

TIE = 1e-11
"""Gains this close are equal: sums that are equal on paper differ once weights are rounded."""

# Keeps an empty side from dividing by zero; far below `TIE`.
_TINY = 2.0**-46


class Criterion(ABC):
    """The gains of cuts in one node."""

    def __init__(self, xp: Any, overall: Array, scale: Array) -> None:
        """`overall` and `scale` are (channels, 1, 1)."""
        self.xp = xp
        self.overall = overall
        self.scale = scale

    @abstractmethod
    def gain(self, left: Array) -> Array:
        """The gain of each cut."""

    @abstractmethod
    def survey(self, edges: Array) -> tuple[Array, Array]:
        """The gain at each of (channels, a, b + 1) edges, and a bound for the b blocks between."""

    def sides(self, totals: Array) -> tuple[Array, Array]:
        """The (outputs, a, b) negative and positive weights in some totals."""
        return _halves(totals * self.scale)

    def _sum(self, parts: Array) -> Array:
        """The sum over the first axis, of shares. On a grid of 2^-52 its order cannot matter."""
        if parts.shape[0] == 1:
            return parts[0, ...]
        return self.xp.sum((parts + 1.5) - 1.5, axis=0)


class _TwoSided(Criterion):
    """A sum of two-class criteria, one per output, each convex in (negative, positive) weight."""

    @abstractmethod
    def _gain(self, negative: Array, positive: Array) -> Array:
        """The gain of each output, given what `_arguments` makes of the left side."""

    def _arguments(self, left: Array) -> tuple[Array, Array]:
        return self.sides(left)

    def gain(self, left: Array) -> Array:
        return self._sum(self._gain(*self._arguments(left)))

    def survey(self, edges: Array) -> tuple[Array, Array]:
        # The cuts in a block lie in the box between its two edges. A gain grows as the left side
        # gets purer, so it peaks in a corner that takes all of one class and none of the other.
        negative, positive = self._arguments(edges)
        all_positive = self._gain(negative[..., :-1], positive[..., 1:])
        all_negative = self._gain(negative[..., 1:], positive[..., :-1])
        bounds = self._sum(self.xp.maximum(all_positive, all_negative))
        return self._sum(self._gain(negative, positive)), bounds


class Error(_TwoSided):
    """The fall in weighted error when each side votes for its majority."""

    def __init__(self, xp: Any, overall: Array, scale: Array) -> None:
        super().__init__(xp, overall, scale)
        negative, positive = self.sides(overall)
        self._middle = (positive - negative) * 0.5
        self._constant = xp.abs(self._middle)

    def _gain(self, negative: Array, positive: Array) -> Array:
        return self._beyond(self.xp.abs(positive - self._middle - negative))

    def survey(self, edges: Array) -> tuple[Array, Array]:
        # The same two corners, in fewer passes: each can only gain on its own side of the middle.
        xp = self.xp
        negative, positive = self.sides(edges)
        positive = positive - self._middle
        corners = xp.maximum(
            positive[..., 1:] - negative[..., :-1], negative[..., 1:] - positive[..., :-1]
        )
        return self._sum(self._beyond(xp.abs(positive - negative))), self._sum(
            self._beyond(corners)
        )

    def _beyond(self, lead: Array) -> Array:
        """The gain of a cut whose left side leads the middle by this much."""
        lead -= self._constant
        # One output among several may be better off with the same vote on both sides.
        return lead if lead.shape[0] == 1 else self.xp.maximum(lead, 0.0)


class Gini(_TwoSided):
    """The fall in W+ W- / W summed over the sides, which is also the fall in squared error."""

    def __init__(self, xp: Any, overall: Array, scale: Array) -> None:
        super().__init__(xp, overall, scale)
        negative, positive = self.sides(overall)
        weight = negative + positive
        self._rate = positive / (weight + 1e-300)
        self._weight = weight + 2 * _TINY

    def _gain(self, negative: Array, positive: Array) -> Array:
        left = negative + positive
        excess = positive - self._rate * left
        left += _TINY
        excess *= excess
        excess *= self._weight
        left *= self._weight - left
        excess /= left
        return excess


class RootProduct(_TwoSided):
    """The fall in sqrt(W+ W-) summed over the sides: Real AdaBoost's normaliser."""

    def __init__(self, xp: Any, overall: Array, scale: Array) -> None:
        super().__init__(xp, overall, scale)
        self._negative, self._positive = _halves(overall)
        self._unsplit = xp.sqrt(self._negative * self._positive)
        negative_scale, positive_scale = _halves(scale)
        self._unit = xp.sqrt(negative_scale * positive_scale)

    def _arguments(self, left: Array) -> tuple[Array, Array]:
        # Unscaled, so that the right side is exact: a square root magnifies errors near zero.
        return _halves(left)

    def _gain(self, negative: Array, positive: Array) -> Array:
        right = self.xp.sqrt((self._negative - negative) * (self._positive - positive))
        return (self._unsplit - (self.xp.sqrt(negative * positive) + right)) * self._unit


class _ChannelPerClass(Criterion):
    def sides(self, totals: Array) -> tuple[Array, Array]:
        own = totals * self.scale
        return self.xp.maximum(self._sum(own) - own, 0.0), own


class ManyClassGini(_ChannelPerClass, Gini):
    """Gini impurity with a channel per class: the sum of each class against the rest."""


class ManyClassError(_ChannelPerClass):
    """The fall in weighted error when each side votes for its heaviest class."""

    def gain(self, left: Array) -> Array:
        return self._correct(left, left)

    def survey(self, edges: Array) -> tuple[Array, Array]:
        return self.gain(edges), self._correct(edges[..., 1:], edges[..., :-1])

    def _correct(self, left: Array, not_right: Array) -> Array:
        def heaviest(totals: Array) -> Array:
            return self.xp.max(totals * self.scale, axis=0)

        return heaviest(left) + heaviest(self.overall - not_right) - heaviest(self.overall)


class AnySplit(Criterion):
    """1 for every cut with weight on both sides: for a node that must split at no gain."""

    def gain(self, left: Array) -> Array:
        return self._separates(left, left)

    def survey(self, edges: Array) -> tuple[Array, Array]:
        return self.gain(edges), self._separates(edges[..., 1:], edges[..., :-1])

    def sides(self, totals: Array) -> tuple[Array, Array]:
        return totals[:1, ...], totals[:1, ...]  # any order of the categories will do

    def _separates(self, left: Array, not_right: Array) -> Array:
        xp = self.xp
        both = xp.any(left > 0, axis=0) & xp.any(not_right < self.overall, axis=0)
        return xp.astype(both, xp.float64)


def _halves(totals: Array) -> tuple[Array, Array]:
    outputs = totals.shape[0] // 2
    return totals[:outputs, ...], totals[outputs:, ...]
