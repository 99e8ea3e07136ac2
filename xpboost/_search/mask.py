"""The mask of allowed cuts: a least size of leaves, and monotonic constraints.

Every condition says that a linear function of the totals left of a cut lies in a band. So it can be
tested at a cut, and also ruled out for all the cuts between two edges.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .._backends import Array, HostArray
from .criteria import Criterion

NO_LIMIT = 2.0**20
"""Stands for infinity among limits on a mean, which is at most 2^10."""

# A mean keeps this far from its limits, so that rounding cannot take a leaf's value past them.
_MARGIN = 1e-12


@dataclass(frozen=True)
class Constraints:
    """What a fit asks of every split."""

    least_leaf: int = 1  # in the units of a sample's `counts`
    directions: HostArray | None = None  # (features,) +1 if scores may only rise, -1 fall, or 0
    smoothing: float = 0.0  # a leaf's mean is sum(w y) / (sum(w) + this), of a whole weight of 1
    first_feature: int = 0  # where the features of the index start among the `directions`


@dataclass(slots=True)
class Mask:
    """The conditions on cuts of some nodes and features. All its arrays broadcast together."""

    xp: Any
    criterion: type[Criterion]
    overall: Array  # (channels, ...)
    scale: Array  # (channels, ...)
    least_leaf: int  # 0 if there is no counting channel
    directions: Array | None
    means: Array | None  # (3, ...): the smoothing, then the least and the most mean of a child
    limited: bool  # whether some node above has set such limits

    def allows(self, left: Array) -> Array:
        """Which cuts are allowed."""
        allowed = self._leaves_enough(left, left)
        if self.means is not None:
            weight, total, _ = self._moments(left)
            for mean, least, most in self._bands():
                excess = total - mean * weight
                allowed = (excess >= least + _MARGIN) & (excess <= most - _MARGIN) & allowed
        return allowed

    def may_allow(self, before: Array, after: Array) -> Array:
        """False where no cut between two edges is allowed."""
        allowed = self._leaves_enough(after, before)
        if self.means is not None:
            weight, total, _ = self._moments(before + after)
            inner_weight, _, inner_size = self._moments(after - before)
            for mean, least, most in self._bands():
                middle, reach = total - mean * weight, inner_size + abs(mean) * inner_weight
                allowed = (middle + reach >= 2 * least) & (middle - reach <= 2 * most) & allowed
        return allowed

    def _leaves_enough(self, left: Array, not_right: Array) -> Array:
        if not self.least_leaf:
            return True
        most = self.overall[-1, ...] - self.least_leaf
        return (left[-1, ...] >= self.least_leaf) & (not_right[-1, ...] <= most)

    def _moments(self, totals: Array) -> tuple[Array, Array, Array]:
        return self.criterion.moments(totals[: self.scale.shape[0], ...] * self.scale)

    def _bands(self) -> Iterator[tuple[Array, Array, Array]]:
        """Some means, each with the least and the most of the left side's sum(w (y - mean))."""
        assert self.means is not None
        weight, total, _ = self._moments(self.overall)
        smoothing, low, high = (self.means[j, ...] for j in range(3))
        if self.directions is not None:
            # Scores rise if the left side's mean is below the node's.
            mean = total / (weight + 2 * smoothing)
            least = self.xp.where(self.directions < 0, mean * smoothing, -NO_LIMIT)
            yield mean, least, self.xp.where(self.directions > 0, mean * smoothing, NO_LIMIT)
        if self.limited:
            yield low, low * smoothing, total - low * (weight + smoothing)
            yield high, total - high * (weight + smoothing), high * smoothing
