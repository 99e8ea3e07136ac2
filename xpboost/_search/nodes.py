"""What the host knows of some nodes of a growing tree."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._backends import HostArray
from .criteria import Criterion
from .least_squares import shares_of
from .mask import NO_LIMIT, Constraints
from .partition import Division
from .totals import Sample

_FACTS = 9


def _line(number: int | slice) -> Any:
    def write(nodes: "Nodes", values: HostArray) -> None:
        nodes.table[number] = values

    return property(lambda nodes: nodes.table[number], write)


@dataclass(slots=True)
class Nodes:
    """A table with a column for each node, so that one step selects or joins all their facts."""

    table: HostArray
    criterion: type[Criterion]
    constraints: Constraints
    scale: HostArray  # (channels, 1) of the sample

    size = _line(0)
    mass = _line(1)  # the starting weight
    low, high = _line(2), _line(3)  # the range of the targets
    centre, half_unit = _line(4), _line(5)  # how the channels measure them, as in `Targets`
    least_mean, most_mean = _line(6), _line(7)  # the limits that monotonic constraints have set
    half_span = _line(8)  # half the targets' range, or `half_unit` if they are all equal
    totals = _line(slice(_FACTS, None))  # (channels, nodes); unknown for the root

    @classmethod
    def root(
        cls, sample: Sample, size: int, mass: float, criterion: type[Criterion], rules: Constraints
    ) -> Self:
        own = sample.targets
        # A classifier's means lie in [-1, 1]. This measure leaves them as they are.
        measure = (own.low, own.high, own.centre, own.half_unit) if own else (-0.5, 0.5, 0.0, 0.5)
        half_span = measure[1] / 2 - measure[0] / 2 or measure[3]
        table = np.array([size, mass, *measure, -np.inf, np.inf, half_span])[:, None]
        return cls(table, criterion, rules, sample.scale[:, None])

    def having(self, table: HostArray) -> Self:
        """Other nodes of the same tree."""
        return type(self)(table, self.criterion, self.constraints, self.scale)

    def __getitem__(self, chosen: Any) -> Self:
        return self.having(self.table.take(chosen, axis=1))

    def halves(self, left: HostArray, overall: HostArray) -> Self:
        """Every node's left child, then every right one, with only their totals changed."""
        table = np.empty((_FACTS + len(left), 2, left.shape[1]))
        table[:_FACTS] = self.table[:_FACTS, None]
        table[_FACTS:, 0], table[_FACTS:, 1] = left, overall - left
        return self.having(table.reshape(len(table), -1))

    def children(self, division: Division) -> Self:
        """The children that a division gives these nodes, in its order."""
        cuts, found = division.cuts, division.children
        left: Any = np.where(cuts.best >= 0, cuts.left, cuts.overall)
        children = self.halves(left, cuts.overall)
        children.size, children.mass = found.sizes, found.masses
        if found.lows is not None:
            children.low, children.high = found.lows, found.highs
            spans = children.high / 2 - children.low / 2
            children.half_span = np.where(spans > 0, spans, children.half_unit)
        if (directions := self.constraints.directions) is not None:
            # Below a constrained threshold, all means keep to their side of its children's middle.
            rises = [
                directions[s.feature] if s and s.threshold < np.inf else 0 for s in division.splits
            ]
            is_lower = np.concatenate([rises, np.negative(rises)])
            middle = np.tile((children.means() / 2).reshape(2, -1).sum(axis=0), 2)
            children.most_mean = np.where(is_lower > 0, middle, children.most_mean)
            children.least_mean = np.where(is_lower < 0, middle, children.least_mean)
        return children

    def shares(self) -> HostArray:
        """The scaled totals, without the counting channel."""
        return np.asarray(self.totals[: len(self.scale)] * self.scale)

    def means(self) -> HostArray:
        """The mean target of each node."""
        weight, total, _ = self.criterion.moments(self.shares())
        half = total / (weight + self.constraints.smoothing + 1e-300) * self.half_unit
        return np.asarray(self.centre + half + half)

    def targets(self) -> HostArray:
        """The (3, nodes) least, mean and greatest target."""
        return np.array(
            [self.low, np.minimum(np.maximum(self.means(), self.low), self.high), self.high]
        )

    def limits(self, weights: HostArray) -> tuple[HostArray, bool]:
        """A request's `means` and `limited`, for nodes with these shares of the weight."""
        limits = np.array([self.least_mean, self.most_mean])
        with np.errstate(over="ignore"):
            means = shares_of(limits, self.centre, self.half_span).clip(-NO_LIMIT, NO_LIMIT)
        smoothing = self.constraints.smoothing / weights
        return np.concatenate([smoothing[None], means]), bool(np.isfinite(limits).any())
