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
        for _, slack in self._slacks(weight, total):
            allowed = (slack >= _MARGIN) & allowed
        if before is not None:
            # Between the edges, it stays within half of the rows' |w (y - mean)| of its middle.
            inner = self._moments((after - before) * 0.5)
            for mean, slack in self._slacks(weight - inner[0], total - inner[1]):
                slack += abs(mean) * inner[0]
                possible = (slack + inner[2] >= 0) & possible
        return allowed, possible

    def _moments(self, totals: Array) -> tuple[Array, Array, Array]:
        return self.criterion.moments(totals[: self.scale.shape[0], ...] * self.scale)

    def _slacks(self, weight: Array, total: Array) -> Iterator[tuple[Array, Array]]:
        """Some means, each with how far a left side's sum(w (y - mean)) is inside its band."""
        assert self.means is not None
        whole, whole_total, _ = self._moments(self.overall)
        smoothing, low, high = self.means[0, ...], self.means[1, ...], self.means[2, ...]
        if (directions := self.directions) is not None:
            # Scores rise if the left side's mean is below the node's. A free feature has slack 1.
            mean = whole_total / (whole + 2 * smoothing)
            slack = ((weight + smoothing) * mean - total) * directions
            slack += 1 - self.xp.abs(directions)
            yield mean, slack
        if self.limited:
            # What one side has beyond a limit, the other lacks.
            weight, whole = weight + smoothing, whole + 2 * smoothing
            above, below = total - low * weight, high * weight - total
            yield low, self.xp.minimum(above, (whole_total - low * whole) - above)
            yield high, self.xp.minimum(below, (high * whole - whole_total) - below)
