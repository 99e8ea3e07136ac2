"""How the training rows are spread over each feature's categories and gaps.

A stump's nodes say what share of the rows lies on each side of its threshold. What they do not say
is counted here, once per fit. Shares are of the starting weight, as the nodes' are.
"""

import numpy as np

from .._backends import Array, HostArray
from .schema import Schema
from .tables import DenseTable, SparseTable


def count_shares(
    schema: Schema, table: DenseTable | SparseTable, masses: Array
) -> dict[int, tuple[float, ...]]:
    """By feature, the share of each category code, followed by that of missing values.

    Numeric features with no gaps are left out. `masses` are the rows' weights as whole numbers, so
    every sum is exact, and the shares are the same on every backend.
    """
    backend, xp = table.backend, table.backend.xp
    whole = float(xp.sum(masses))
    gaps = _missing_masses(table, masses)
    shares = {j: (float(gaps[j]) / whole,) for j in np.flatnonzero(gaps).tolist()}

    def of_categories(feature: int) -> tuple[float, ...]:
        codes, count = table.matrix[:, feature], schema.n_categories(feature)
        entries = xp.astype(xp.where(xp.isnan(codes), count, codes), xp.int64)
        sums = backend.host(backend.scatter_add(entries, masses, count + 1))
        return tuple((sums / whole).tolist())

    return shares | {feature: of_categories(feature) for feature in schema.codes}


def _missing_masses(table: DenseTable | SparseTable, masses: Array) -> HostArray:
    """The (features,) mass of the rows in which each feature is missing."""
    backend, xp, matrix = table.backend, table.backend.xp, table.matrix
    if isinstance(table, SparseTable):
        entries = np.flatnonzero(np.isnan(matrix.data))
        features = np.searchsorted(matrix.indptr, entries, side="right") - 1
        return np.bincount(features, masses[matrix.indices[entries]])
    sums = backend.full(matrix.shape[1], 0.0)
    for rows in backend.chunks(*matrix.shape):
        missing = xp.isnan(matrix[rows, :])
        if xp.any(missing):
            sums += masses[rows] @ xp.astype(missing, xp.float64)
    return backend.host(sums)
