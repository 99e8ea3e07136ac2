"""Telling which training rows are equal, wherever and however their values are stored."""

import math

import numpy as np

from .._backends import HostArray
from .part import Part


def row_hashes(part: Part, n_rows: int) -> HostArray:
    """A hash of each of the first rows: the wrapping sum of a hash of each value that it has."""
    backend, features = part.table.backend, part.features
    salts = _scrambled(np.arange(features.start + 1, features.stop + 1, dtype=np.uint64))

    def of_rows(rows: slice) -> HostArray:
        values = backend.host(backend.xp.asarray(part.table.matrix[rows, :], copy=True))
        bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # -0.0 becomes 0.0
        bits += salts
        return _scrambled(bits).sum(axis=1, where=~np.isnan(values))

    own = np.concatenate(backend.map(of_rows, backend.chunks(n_rows, 4 * len(features))))
    return np.sum(part.exchange(own), axis=0)


def fill_their_grid(part: Part, n_distinct: int) -> bool:
    """Whether the distinct rows are over half of all combinations of the columns' values."""
    combinations = 1
    for feature in part.features:
        if combinations < 2 * n_distinct:
            combinations *= len(np.unique(part.column(feature)))
    return math.prod(part.exchange(combinations)) < 2 * n_distinct


def _scrambled(bits: HostArray) -> HostArray:
    """The last step of the SplitMix64 generator, in place: every bit affects every other."""
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits
