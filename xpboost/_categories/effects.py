"""The effect of each category: how far its mean label lies from that of all, shrunk towards zero.

Sums run on the host, in the cells' own order, so that an effect is the same on every backend.
"""

from dataclasses import dataclass

import numpy as np

from .._backends import HostArray
from .folds import N_FOLDS, Cells

# A column has effects only if its categories differ by this many standard deviations of chance.
_DEVIATIONS = 2.5
# Effects are rounded to steps of this many of their typical standard errors. Finer thresholds would
# tell a category's folds apart: on 300 rows that cost 0.01 to 0.02 of log loss.
_STEP = 0.5
# The outermost few observations may share a label by chance, which `real` and `gentle` would take
# for certainty. So they move inwards, but by no more than this many steps.
_THIN_TAIL, _APART = 30, 4
# With more than two classes, each of the heaviest has effects of its own, against the rest.
_MOST_CLASSES = 32


@dataclass(frozen=True)
class Effects:
    """NaN stands for a category that the rows in question lack."""

    overall: HostArray  # (codes,) from all the rows
    without_fold: HostArray  # (folds, codes) from the rows of the other folds
    explained: float  # share of the labels' variance; 0, like all effects, if it may be chance


def effects_by_output(
    cells: Cells, column: HostArray, n_codes: int, n_classes: int, required: set[int]
) -> dict[int, Effects]:
    """A column's effects on the only output, or on each class where they beat chance.

    There is always at least one entry, and one for each `required` class.
    """
    codes = column[cells.rows]
    if n_classes <= 2:
        return {0: _effects(cells, codes, n_codes, cells.targets)}
    masses = np.bincount(cells.targets, cells.weights, n_classes)
    heaviest = np.argsort(-masses, kind="stable")[:_MOST_CLASSES].tolist()
    found = {
        output: _effects(cells, codes, n_codes, cells.targets == output)
        for output in sorted({*heaviest, *required})
    }
    useful = {k: each for k, each in found.items() if each.explained or k in required}
    return useful or {heaviest[0]: found[heaviest[0]]}


def _effects(cells: Cells, codes: HostArray, n_codes: int, labels: HostArray) -> Effects:
    """The effects on the cells' numeric `labels`, given the cells' `codes`, NaN if missing.

    The shrinking is that of a random-effects model: with n observations, a category's mean counts
    n / (n + variance within categories / variance between them).
    """
    present = np.flatnonzero(~np.isnan(codes))
    places = cells.folds[present] * n_codes + codes[present].astype(np.int64)
    weights, counts = cells.weights[present], cells.observations[present]
    deviations = _standardised(labels[present].astype(np.float64), weights)

    def by_fold(amounts: HostArray) -> HostArray:
        return np.bincount(places, amounts, N_FOLDS * n_codes).reshape(N_FOLDS, n_codes)

    # Each observation of a cell has a `counts`-th of its weight.
    masses, sums, squares = map(by_fold, (weights, weights * deviations, weights**2 / counts))
    own = (weights * deviations) ** 2 / counts
    own_products, own_squares = by_fold(own).sum(axis=0), by_fold(own**2 / counts).sum(axis=0)
    mass, total, square = masses.sum(axis=0), sums.sum(axis=0), squares.sum(axis=0)

    # Pairs of observations in one category have the variance between categories as mean product.
    scale = 1 / np.maximum(mass, 2.0**-400)
    products = ((total**2 - own_products) * scale).sum()
    pairs = ((mass**2 - square) * scale).sum()
    noise = np.sqrt(2 * (np.maximum(own_products**2 - own_squares, 0) * scale**2).sum())
    beat_chance = bool(products > _DEVIATIONS * noise and pairs > 1e-9 * mass.sum())
    between = min(products / pairs, 0.99) if beat_chance else 0.0

    def shrunk(mass: HostArray, total: HostArray, square: HostArray) -> HostArray:
        spread = between * mass**2 + (1 - between) * square
        return between * mass * total / np.where(spread > 0, spread, np.nan)

    squared_errors = between * (1 - np.nan_to_num(shrunk(mass, mass, square)))
    step = _STEP * np.sqrt((squared_errors * mass).sum() / (mass.sum() or 1)) or 1.0

    overall = np.rint(shrunk(mass, total, square) / step)
    without_fold = np.rint(shrunk(*map(_without_each, (masses, sums, squares))) / step)
    low, high = _limits(without_fold, by_fold(counts))
    overall, without_fold = (
        (np.clip(steps, low, high) * step).astype(np.float32) for steps in (overall, without_fold)
    )
    return Effects(overall, without_fold, between)


def _limits(steps: HostArray, observations: HostArray) -> tuple[float, float]:
    """The range that leaves no thin tail, unless it stands well apart from the other effects."""
    known = (observations > 0) & ~np.isnan(steps)
    if not known.any():
        return 0.0, 0.0
    values, places = np.unique(steps[known], return_inverse=True)
    below = np.cumsum(np.bincount(places, observations[known]))
    tail = min(_THIN_TAIL, np.ceil(below[-1] / 4))
    low, high = values[np.searchsorted(below, [tail, below[-1] - tail + 0.5])]
    return min(low, values[0] + _APART), max(high, values[-1] - _APART)


def _standardised(labels: HostArray, weights: HostArray) -> HostArray:
    """Labels with a weighted mean of 0 and variance of 1; zeros if they are all equal."""
    if not len(labels) or labels.min() == labels.max():
        return np.zeros(len(labels))
    labels = labels / np.abs(labels).max()
    labels -= np.average(labels, weights=weights)
    return labels / (np.sqrt(np.average(labels**2, weights=weights)) or 1.0)


def _without_each(by_fold: HostArray) -> HostArray:
    """For each fold, the sum of the others. Subtracting would leave crumbs in place of zero."""
    return np.stack([np.delete(by_fold, fold, axis=0).sum(axis=0) for fold in range(N_FOLDS)])
