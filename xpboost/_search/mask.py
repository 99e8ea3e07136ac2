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
        return self.survey(None, left)[0]

    def survey(self, before: Array | None, after: Array) -> tuple[Array, Array]:
        """Which cuts at the edges `after` are allowed, and whether any since `before` may be."""
        allowed = possible = True
        if self.least_leaf:
            most = self.overall[-1, ...] - self.least_leaf
            enough = after[-1, ...] >= self.least_leaf
            allowed = enough & (after[-1, ...] <= most)
            possible = allowed if before is None else enough & (before[-1, ...] <= most)
        if self.means is None:
            return allowed, possible
        weight, total, _ = self._moments(after)
        inner = None if before is None else self._moments((after - before) * 0.5)
        for mean, least, most in self._bands():
            excess = total - mean * weight
            allowed = (excess >= least + _MARGIN) & (excess <= most - _MARGIN) & allowed
            if inner is not None:
                # Between the edges, it stays within half of the rows' |w (y - mean)| of its middle.
                excess -= inner[1] - mean * inner[0]
                reach = inner[2] + abs(mean) * inner[0]
                possible = (excess + reach >= least) & (excess - reach <= most) & possible
        return allowed, possible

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
