"""Split criteria: the gain of a cut, and a bound on the gain of every cut between two edges.

A criterion is made from nodes' overall totals and their channels' scales. It takes the totals left
of each cut, and gives the gains over not splitting, as shares of the node's weight. Channels are
the first axis of the totals, and the other axes broadcast. Gains use only + - * / and sqrt, which
every backend rounds alike.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeAlias

from .._backends import Array

TIE = 1e-11
"""Gains this close are equal: sums that are equal on paper differ once weights are rounded."""

# Keeps an empty side from dividing by zero; far below `TIE`.
_TINY = 2.0**-46

Measures: TypeAlias = Sequence[Array]
"""What a criterion needs to know of some cuts. An edge is measured once for both of its blocks."""


class Criterion(ABC):
    """The gains of cuts."""

    def __init__(self, xp: Any, overall: Array, scale: Array) -> None:
        self.xp = xp
        self.overall = overall
        self.scale = scale

    @abstractmethod
    def measure(self, left: Array) -> Measures:
        """The measures of the cuts with these totals on their left."""

    @abstractmethod
    def gain(self, cuts: Measures) -> Array:
        """The gain of each cut."""

    @abstractmethod
    def survey(self, before: Measures, after: Measures) -> tuple[Array, Array]:
        """The gain of the cut at `after`, and a bound for all the cuts from `before` to there."""

    @abstractmethod
    def sides(self, totals: Array) -> tuple[Array, Array]:
        """The (outputs, ...) negative and positive weights in some totals."""

    @staticmethod
    def moments(shares: Array) -> tuple[Array, Array, Array]:
        """For one output, the sums of w, w y and |w y| in some scaled totals."""
        weight = shares[0, ...] + shares[1, ...]
        return weight, shares[1, ...] - shares[0, ...], weight

    def _plain(self, of_nodes: Array) -> Array:
        """One number as a scalar array, which spares small calls the cost of broadcasting."""
        return self.xp.reshape(of_nodes, ()) if math.prod(of_nodes.shape) == 1 else of_nodes

    def _sum(self, parts: Array) -> Array:
        """The sum over the first axis, by halves, so that every backend adds in the same order."""
        while half := parts.shape[0] // 2:
            pairs = parts[:half, ...] + parts[half : 2 * half, ...]
            if parts.shape[0] % 2:
                pairs[:1, ...] += parts[-1:, ...]
            parts = pairs
        return parts[0, ...]


class _TwoSided(Criterion):
    """A sum of two-class criteria, one per output, each convex in (negative, positive) weight."""

    def __init__(self, xp: Any, overall: Array, scale: Array) -> None:
        super().__init__(xp, overall, scale)
        self._outputs = scale.shape[0] // 2
        self._scales = [self._plain(half) for half in _halves(scale)]

    def sides(self, totals: Array) -> tuple[Array, Array]:
        negative, positive = totals[: self._outputs, ...], totals[self._outputs :, ...]
        return negative * self._scales[0], positive * self._scales[1]

    @abstractmethod
    def _gain(self, negative: Array, positive: Array) -> Array:
        """The gain of each output, given the measures of the left side."""

    def measure(self, left: Array) -> Measures:
        return self.sides(left)

    def gain(self, cuts: Measures) -> Array:
        return self._sum(self._gain(*cuts))

    def survey(self, before: Measures, after: Measures) -> tuple[Array, Array]:
        # The cuts lie in the box between the two edges. A gain grows as the left side gets purer,
        # so it peaks in a corner that takes all of one class and none of the other.
        (few_negative, few_positive), (negative, positive) = before, after
        corners = self._gain(few_negative, positive), self._gain(negative, few_positive)
        return self.gain(after), self._sum(self.xp.maximum(*corners))


class Error(_TwoSided):
    """The fall in weighted error when each side votes for its majority."""

    def __init__(self, xp: Any, overall: Array, scale: Array) -> None:
        super().__init__(xp, overall, scale)
        negative, positive = self.sides(overall)
        self._middle = self._plain(positive - negative) * 0.5
        self._constant = xp.abs(self._middle)

    def measure(self, left: Array) -> Measures:
        negative, positive = self.sides(left)
        positive -= self._middle
        return negative, positive

    def _gain(self, negative: Array, positive: Array) -> Array:
        return self._beyond(self.xp.abs(positive - negative))

    def survey(self, before: Measures, after: Measures) -> tuple[Array, Array]:
        # The same two corners, in fewer passes: each can only gain on its own side of the middle.
        (few_negative, few_positive), (negative, positive) = before, after
        corners = self.xp.maximum(positive - few_negative, negative - few_positive)
        return self.gain(after), self._sum(self._beyond(corners))

    def _beyond(self, lead: Array) -> Array:
        """The gain of a cut whose left side leads the middle by this much."""
        lead -= self._constant
        # One output among several may be better off with the same vote on both sides.
        return lead if lead.shape[0] == 1 else self.xp.maximum(lead, 0.0)


def _fall_in_squares(excess: Array, left: Array, whole: Array) -> Array:
    """The gain of a side of weight `left` whose sum is off the node's mean by `excess`.

    `whole` is the node's weight plus twice `_TINY`.
    """
    left = left + _TINY
    left *= whole - left
    excess = excess * excess
    excess *= whole
    excess /= left
    return excess


class Gini(_TwoSided):
    """The fall in W+ W- / W summed over the sides, which is also the fall in squared error."""

    def __init__(self, xp: Any, overall: Array, scale: Array) -> None:
        super().__init__(xp, overall, scale)
        negative, positive = self.sides(overall)
        weight = negative + positive
        self._rate = self._plain(positive / (weight + 1e-300))
        self._weight = self._plain(weight) + 2 * _TINY

    def _gain(self, negative: Array, positive: Array) -> Array:
        left = negative + positive
        return _fall_in_squares(positive - self._rate * left, left, self._weight)


def _most_fall(peak: Array, least: Array, most: Array, whole: Array, xp: Any) -> Array:
    """A bound on `_fall_in_squares`, for a left side that weighs between `least` and `most`.

    Its excess is at most `peak`. A light side gains most, but has no more excess than weight.
    """
    lighter = xp.maximum(xp.minimum(least, whole - most), peak)
    return _fall_in_squares(peak, xp.minimum(lighter, whole * 0.5), whole)


class SquaredError(Criterion):
    """The fall in squared error, where the scale brings the range of the node's targets to 1."""

    def __init__(self, xp: Any, overall: Array, scale: Array) -> None:
        super().__init__(xp, overall, scale)
        weight, total, _ = self.moments(overall * scale)
        self._weight_scale, self._sum_scale = self._plain(scale[0, ...]), self._plain(scale[1, ...])
        self._mean = self._plain(total / weight)
        self._weight = self._plain(weight) + 2 * _TINY

    @staticmethod
    def moments(shares: Array) -> tuple[Array, Array, Array]:
        return shares[0, ...], shares[1, ...], shares[2, ...]

    def sides(self, totals: Array) -> tuple[Array, Array]:
        weight, total, _ = self.moments(totals * self.scale)
        above = (total - (self._mean - 1) * weight)[None, ...]
        return 2 * weight - above, above

    def measure(self, left: Array) -> Measures:
        weight, excess = left[0, ...] * self._weight_scale, left[1, ...] * self._sum_scale
        excess -= self._mean * weight
        return excess, weight, left[2, ...]

    def gain(self, cuts: Measures) -> Array:
        return _fall_in_squares(cuts[0], cuts[1], self._weight)

    def survey(self, before: Measures, after: Measures) -> tuple[Array, Array]:
        xp, (first, least, _), (last, most, _) = self.xp, before, after
        # From `first` to `last`, the excess travels no further than the rows' |w (u - mean)|.
        peak = (after[2] - before[2]) * self._sum_scale
        peak += (most - least) * xp.abs(self._mean)
        peak += xp.abs(first + last)
        peak *= 0.5
        gains = self.gain(after)
        return gains, xp.maximum(_most_fall(peak, least, most, self._weight, xp), gains)


class RootProduct(_TwoSided):
    """The fall in sqrt(W+ W-) summed over the sides: Real AdaBoost's normaliser."""

    def __init__(self, xp: Any, overall: Array, scale: Array) -> None:
        super().__init__(xp, overall, scale)
        self._negative, self._positive = _halves(overall)
        self._unsplit = xp.sqrt(self._negative * self._positive)
        self._unit = xp.sqrt(self._scales[0] * self._scales[1])

    def measure(self, left: Array) -> Measures:
        # Unscaled, so that the right side is exact: a square root magnifies errors near zero.
        return _halves(left)

    def _gain(self, negative: Array, positive: Array) -> Array:
        right = self.xp.sqrt((self._negative - negative) * (self._positive - positive))
        return (self._unsplit - (self.xp.sqrt(negative * positive) + right)) * self._unit


class _ChannelPerClass(Criterion):
    def sides(self, totals: Array) -> tuple[Array, Array]:
        own = totals * self.scale
        return self.xp.maximum(self._sum(own) - own, 0.0), own


class ManyClassGini(_ChannelPerClass):
    """Gini impurity with a channel per class: the fall in squared error of one-hot labels."""

    def __init__(self, xp: Any, overall: Array, scale: Array) -> None:
        super().__init__(xp, overall, scale)
        weight = self._sum(overall * scale)
        self._rates = overall * scale / (weight + 1e-300)
        self._weight = self._plain(weight) + 2 * _TINY

    def measure(self, left: Array) -> Measures:
        """The sum of each class's squared excess over its rate in the node comes first."""
        excess = left * self.scale
        weight = self._sum(excess)
        excess -= self._rates * weight
        excess *= excess
        return self._sum(excess), weight, left

    def gain(self, cuts: Measures) -> Array:
        weight = cuts[1] + _TINY
        return cuts[0] * self._weight / (weight * (self._weight - weight))

    def survey(self, before: Measures, after: Measures) -> tuple[Array, Array]:
        # As in `SquaredError`, with the length of the vector of excesses, over the root of 2.
        xp, (first, least, _), (last, most, _) = self.xp, before, after
        peak = xp.sqrt(first * 0.125) + xp.sqrt(last * 0.125)
        lengths = xp.sqrt((1 - 2 * self._rates + xp.sum(self._rates**2, axis=0)) * 0.125 + _TINY)
        between = after[2] - before[2]
        between *= lengths * self.scale
        peak += xp.sum(between, axis=0)
        gains = self.gain(after)
        return gains, xp.maximum(2 * _most_fall(peak, least, most, self._weight, xp), gains)


class ManyClassError(_ChannelPerClass):
    """The fall in weighted error when each side votes for its heaviest class."""

    def _heaviest(self, totals: Array) -> Array:
        return self.xp.max(totals * self.scale, axis=0)

    def measure(self, left: Array) -> Measures:
        return self._heaviest(left), self._heaviest(self.overall - left)

    def gain(self, cuts: Measures) -> Array:
        return cuts[0] + cuts[1] - self._heaviest(self.overall)

    def survey(self, before: Measures, after: Measures) -> tuple[Array, Array]:
        return self.gain(after), self.gain((after[0], before[1]))


class AnySplit(Criterion):
    """1 for every cut with weight on both sides: for a node that must split at no gain."""

    def measure(self, left: Array) -> Measures:
        return self.xp.any(left != 0, axis=0), self.xp.any(left != self.overall, axis=0)

    def gain(self, cuts: Measures) -> Array:
        return self.xp.astype(cuts[0] & cuts[1], self.xp.float64)

    def survey(self, before: Measures, after: Measures) -> tuple[Array, Array]:
        return self.gain(after), self.gain((after[0], before[1]))

    def sides(self, totals: Array) -> tuple[Array, Array]:
        return totals[:1, ...], totals[:1, ...]  # any order of the categories will do


def _halves(totals: Array) -> tuple[Array, Array]:
    outputs = totals.shape[0] // 2
    return totals[:outputs, ...], totals[outputs:, ...]
