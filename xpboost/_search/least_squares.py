"""Regression as two channels.

With the target scaled to u in [0, 1], a row of weight w counts as w u positive and w (1 - u)
negative. Gini impurity then ranks cuts as squared error does, so the same search serves.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

from .._backends import Array
from .totals import Ledger, Sample

# A node whose targets span less than this share of the scale gets a scale of its own. Otherwise one
# huge target would leave all the others a few bits apart.
_LEAST_SPREAD = 2.0**-9


@dataclass(frozen=True)
class Range:
    """Maps targets to [0, 1]. It works in halves, which cannot overflow."""

    low: float
    half_span: float

    @classmethod
    def of(cls, xp: Any, targets: Array) -> Self:
        low, high = float(xp.min(targets)), float(xp.max(targets))
        return cls(low, high / 2 - low / 2)

    def scaled(self, values: Array) -> Array:
        return (values / 2 - self.low / 2) / (self.half_span or 1.0)

    def unscaled(self, share: float) -> float:
        return self.low + share * self.half_span + share * self.half_span


def two_channels(xp: Any, masses: Array, scaled: Array) -> Array:
    """The (rows, 2) whole weights of rows with whole masses and targets in [0, 1]."""
    positive = xp.round(masses * scaled)
    return xp.stack([masses - positive, positive], axis=1)


def focused(ledger: Ledger, sample: Sample, rows: Array | None) -> tuple[Sample, float]:
    """The sample on a scale that suits a node, and the share of it that the node's targets span.

    If the scale is a new one, so is the sample, and its totals are those of the node.
    """
    backend, xp, gather = ledger.backend, ledger.backend.xp, ledger.backend.gather
    if sample.drawn is not None:
        drawn = xp.nonzero(sample.drawn if rows is None else gather(sample.drawn, rows))[0]
        rows = drawn if rows is None else gather(rows, drawn)
    if rows is None:
        return sample, float(sample.half_span > 0)
    targets = gather(sample.targets, rows)
    own = Range.of(xp, targets)
    spread = own.half_span / (sample.half_span or 1.0)
    if own.half_span == 0 or spread >= _LEAST_SPREAD:
        return sample, spread

    amounts = two_channels(xp, xp.sum(gather(sample.weights, rows), axis=1), own.scaled(targets))
    weights = backend.full(tuple(sample.weights.shape), 0.0)
    backend.assign(weights, rows, amounts)
    totals = ledger.count(rows, amounts)
    return replace(sample, weights=weights, totals=totals, half_span=own.half_span), 1.0
