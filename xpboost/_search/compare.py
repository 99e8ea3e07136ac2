"""Comparison matrices: where every numeric threshold that can win gets its score.

A *run* is a few neighbouring values of one feature. Comparing its values with its thresholds
gives a boolean matrix, and that matrix times the weights gives the totals left of each threshold.
"""

from dataclasses import dataclass

from .._backends import Array, Backend
from .judge import Candidates, Judge
from .request import KEY_ORDERS


@dataclass(slots=True)
class Runs:
    """Runs side by side. Padding has no weight."""

    values: Array  # (length, runs) increasing; each is also a threshold
    weights: Array  # (channels, length, runs)
    before: Array  # (channels, 1, 1, runs) the totals left of the run
    legal: Array  # (length, runs) bool: the next value is a different one
    positions: Array  # (length, runs)
    nodes: Array | None  # (1, runs)
    features: Array | None  # (1, runs), if the judge uses them


def left_totals(backend: Backend, runs: Runs) -> Array:
    """The (channels, 1, length, runs) totals at or below each threshold."""
    values = thresholds = runs.values
    goes_left = values[None, :, :] <= thresholds[:, None, :]
    return runs.before + backend.weigh(runs.weights, goes_left)[:, None, ...]


def compare(judge: Judge, runs: Runs) -> Candidates:
    """Score the thresholds of some runs."""
    left = left_totals(judge.backend, runs)
    legal, keys = runs.legal, (runs.positions * KEY_ORDERS)[None, ...]
    if (gaps := judge.gaps_of(runs.nodes, runs.features)) is not None:
        # Gaps alone on the left would only mirror the cut that has them alone on the right.
        legal = legal & judge.xp.any(left != 0, axis=0)
        left, keys = left + gaps, keys + judge.backend.arange(2)[:, None, None]
    return judge.score(left, keys, runs.nodes, runs.features, legal, thresholds=True)
