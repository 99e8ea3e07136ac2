"""Which categories get a code of their own, and which move as one.

A split on sets of categories can memorise rare ones: an id column would separate any labels. So
rare categories share a code, unless together they differ by more than chance.
"""

import numpy as np
from scipy import sparse

from .._backends import HostArray
from .._model.schema import Category
from .columns import Column
from .dataset import Dataset
from .limits import MOST_CATEGORIES

_RARE_SHARE = 0.005
_FEW_OBSERVATIONS = 5
# How many standard deviations above chance the rare categories must differ.
_DEVIATIONS = 4


def category_codes(column: Column, data: Dataset, name: str) -> dict[Category, int]:
    """The code of each category that occurs in the training rows."""
    host = data.backend.host
    places = column.values if data.rows is None else column.values[host(data.rows)]
    present = places >= 0
    counts = None if data.counts is None else host(data.counts)[present]
    observations = np.bincount(places[present], counts, len(column.labels))

    few = observations < _FEW_OBSERVATIONS
    rare = few | (observations < _RARE_SHARE * data.n_observations)
    pooled = rare
    if (rare & ~few).any():
        rows = np.flatnonzero(present & rare[places])
        if _differ(places[rows], data, rows):
            pooled = few

    own = sorted(np.flatnonzero(~pooled).tolist(), key=lambda i: _sortable(column.labels[i]))
    if len(own) >= MOST_CATEGORIES:
        raise ValueError(f"{name} has {len(own):,} categories; the limit is {MOST_CATEGORIES:,}.")
    if not own and present.all():
        # With nothing to split, an id column need not be stored. One unused label marks it as text.
        unused = "?" * (max((len(x) for x in column.labels if isinstance(x, str)), default=-1) + 1)
        return {unused: 0} if unused else {}
    codes = {column.labels[place]: code for code, place in enumerate(own)}
    shared = [
        column.labels[place] for place in np.flatnonzero(pooled & (observations > 0)).tolist()
    ]
    return codes | dict.fromkeys(sorted(shared, key=_sortable), len(own))


def _sortable(label: Category) -> tuple[bool, Category]:
    return isinstance(label, str), label


def _differ(places: HostArray, data: Dataset, rows: HostArray) -> bool:
    """Whether some rows' mean labels differ between their categories by more than chance.

    `between` is the weighted sum of squares between categories, and `expected` its mean if the
    categories say nothing. A class label counts as its one-hot vector.
    """
    host = data.backend.host
    _, places = np.unique(places, return_inverse=True)
    targets = host(data.targets)[rows]
    weights = np.ones(len(rows)) if data.start is None else host(data.start)[rows]
    weights = weights / weights.max()
    if data.classes is None:
        targets = targets / (np.abs(targets).max() or 1.0)
        lines, sizes = np.zeros(len(rows), np.int64), targets - np.average(targets, weights=weights)
    else:
        lines, sizes = targets, np.ones(len(rows))

    masses = np.bincount(places, weights)
    sums = sparse.csr_array((weights * sizes, (places, lines)))
    mean = sums.sum(axis=0) / masses.sum()
    between = (sums.power(2).sum(axis=1) / masses).sum() - masses.sum() * (mean @ mean)
    deviations = sizes * sizes - 2 * sizes * mean[lines] + mean @ mean
    expected = (weights * weights * deviations / masses[places]).sum()
    return bool(between > expected * (1 + _DEVIATIONS * np.sqrt(2 / len(masses))) + 1e-9 * expected)
