"""Regression as three channels.

Let u be a target's distance from a centre, as a share of the targets' range. A row of weight w has
w, w u and |w u| in the channels. The first two give a cut's gain, and the third bounds how far the
second can stray inside a block; it may be more than |w u|, but never less.
Distances are taken between halves, which cannot overflow.
"""

from dataclasses import dataclass
from typing import Any, Self

from .._backends import Array

N_CHANNELS = 3


@dataclass(frozen=True)
class Range:
    """Maps targets to [0, 1]."""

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


@dataclass(frozen=True)
class Targets:
    """A sample's targets, and how its channels measure them."""

    values: Array  # (rows,)
    centre: float
    half_unit: float  # u is 1 at twice this distance from the centre
    low: float  # no target of the sample is lower
    high: float
    half_gain_unit: float  # the same for the gains that a model stores, in all its rounds
    ranged: bool = False  # whether even a stump's leaves need the range of their own targets


def three_channels(xp: Any, masses: Array, shares: Array) -> Array:
    """The (3, rows) whole weights of rows with whole masses, whose u are `shares`."""
    signed = xp.round(masses * shares)
    return xp.stack([masses, signed, xp.abs(signed)])


def shares_of(targets: Array, centre: Any, half_unit: Any) -> Array:
    """The u of some targets."""
    return (targets / 2 - centre / 2) / half_unit
