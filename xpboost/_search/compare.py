"""Comparison matrices: where every numeric threshold that can win gets its score.

A *run* is a few neighbouring values of one feature. Comparing its values with its thresholds
gives a boolean matrix, and that matrix times the weights gives the totals left of each threshold.
"""

from dataclasses import dataclass

from .._backends import Array, Backend

KEY_LANES = 8
"""A cut's key is `position * KEY_LANES + lane`, so ties go to the lowest feature and threshold."""


@dataclass(slots=True)
class Runs:
    """A stack of runs. Padding has no weight and is not legal."""

    values: Array  # (runs, length) increasing; each is also a threshold
    weights: Array  # (channels, runs, length)
    before: Array  # (channels, runs, 1) the totals left of the run
    legal: Array  # (runs, length) bool: the next value is a different one
    positions: Array  # (runs, length)
    slots: Array  # (runs,)


@dataclass(slots=True)
class Candidates:
    """Scored cuts."""

    gains: Array  # (cuts,)
    keys: Array  # (cuts,)
    left: Array  # (channels, cuts)


def left_totals(backend: Backend, runs: Runs) -> Array:
    """The (channels, runs, length) totals at or below each threshold."""
    values = thresholds = runs.values
    goes_left = values[..., None, :] <= thresholds[..., :, None]
    return runs.before + backend.weigh(runs.weights, goes_left)


def merge(backend: Backend, parts: list[Candidates]) -> Candidates:
    """Several sets of candidates as one."""
    if len(parts) == 1:
        return parts[0]
    concat = backend.xp.concat
    return Candidates(
        concat([part.gains for part in parts]),
        concat([part.keys for part in parts]),
        concat([part.left for part in parts], axis=1),
    )
