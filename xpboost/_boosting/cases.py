"""The training rows that calibration looks at: copies merged, and a bounded number kept.

A case is a set of rows with one label that the model cannot tell apart. Cases depend neither on the
order of the rows, nor on whether a row is repeated or given a whole-number weight.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from .._backends import Array, HostArray
from .._inputs.dataset import Dataset
from .._model.ensemble import Ensemble
from .._model.scoring import summed_scores
from .._model.tables import Table
from .._model.votes import margins
from .weights import MOST_EXPONENT

# Fitting a temperature to n cases costs about 1 / 2n of log loss, and much less with `_thinned`.
_MOST_CASES = 1024
# With many classes, cases are given up until they have this many scores, or are this few.
_MOST_SCORES, _FEWEST_CASES = 4096, 512
# Up to this many distinct rows are a table of counts, such as a truth table, and not a sample.
_TABLE_ROWS = 32
# A row with this many times the usual copies is a common one, such as a row of zeros.
_UNUSUAL_COPIES = 16
# Rows are taken for identical if their scores agree, and so do this many of their features.
_COMPARED_FEATURES = 4
# A row's sort key holds, from the top: its scores, a hash of those features, and its label.
_SCORE_BITS, _HASH_BITS, _LABEL_BITS = 34, 18, 10
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# Where `_thinned` starts. A round number would fall on the edge between cases of equal chance.
_FIRST_STEP = 0.5**0.5


class OnTraining(Protocol):
    """Applies a function of a table to the training rows, wherever they are held."""

    def __call__(self, score: Callable[[Table], Array], rows: HostArray | None = None) -> Array:
        """`score` of the rows at these increasing positions, or of all of them."""


@dataclass(frozen=True)
class Cases:
    """Each array has one entry per case."""

    rows: HostArray  # the position of one of its rows; increasing
    labels: HostArray
    masses: HostArray  # its share of the starting weight, with that of cases left out in its favour
    observations: HostArray  # how many independent observations make up that mass


def choose_cases(data: Dataset, ensemble: Ensemble, on_training: OnTraining) -> Cases:
    """The cases of a classifier's training rows, thinned if there are many."""
    backend = data.backend
    scores = on_training(partial(summed_scores, ensemble))
    keys = _keys(data, ensemble, scores, on_training)
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    rows, keys = order[starts], keys[starts]

    def totals(of_rows: Array | None) -> HostArray:
        if of_rows is None:
            return np.diff(starts, append=len(order)).astype(np.float64)
        return np.add.reduceat(backend.host(of_rows)[order], starts)

    labels = (keys & (2**_LABEL_BITS - 1)).astype(np.int16)
    masses = totals(data.start)
    masses /= masses.sum()
    observations = _observations(keys >> _LABEL_BITS, labels, totals(data.counts))

    most = min(_MOST_CASES, max(_MOST_SCORES // scores.shape[1], _FEWEST_CASES))
    kept, chances = np.arange(len(rows)), np.ones(len(rows))
    if len(rows) > most:
        leads = backend.host(margins(backend, scores, data.targets))[rows]
        kept, chances = _thinned(labels, masses, leads, most)
    by_row = np.argsort(rows[kept])
    kept, chances = kept[by_row], chances[by_row]
    masses = masses[kept] / chances
    return Cases(rows[kept], labels[kept], masses / masses.sum(), observations[kept] / chances)


def _keys(data: Dataset, ensemble: Ensemble, scores: Array, on_training: OnTraining) -> HostArray:
    """(rows,) integers that are equal within a case, and sort two classes' rows by their score."""
    backend, xp, outputs = data.backend, data.backend.xp, scores.shape[1]
    blend = np.sqrt(np.linspace(1, 0.1, outputs)) * 2.0**_SCORE_BITS / outputs
    blended = xp.round(scores * backend.array(blend / (ensemble.reach or 1.0)))
    keys: HostArray = backend.host(xp.astype(xp.sum(blended, axis=1), xp.int64)) << _HASH_BITS

    nodes = (node for learner in ensemble.learners for node in learner.nodes)
    uses = Counter(node.split.feature for node in nodes if node.split is not None)
    if uses:
        features = sorted(feature for feature, _ in uses.most_common(_COMPARED_FEATURES))
        keys |= on_training(partial(_hashes, np.array(features)))
    keys <<= _LABEL_BITS
    keys |= backend.host(data.targets)
    return keys


def _hashes(features: HostArray, table: Table) -> HostArray:
    """A (rows,) hash of some features' values, whatever their precision."""
    backend, read = table.backend, table.reader(features)

    def of_chunk(rows: slice) -> HostArray:
        columns = np.add(backend.host(read(rows)), 0.0, dtype=np.float64)  # -0 becomes 0
        columns[np.isnan(columns)] = np.nan
        hashes = np.zeros(columns.shape[1], np.uint64)
        for bits in columns.view(np.uint64):
            hashes ^= bits
            hashes ^= hashes >> np.uint64(32)
            hashes *= _MIXER
        return (hashes >> np.uint64(64 - _HASH_BITS)).astype(np.int64)

    return np.concatenate(backend.map(of_chunk, backend.chunks(table.n_rows, 2 * len(features))))


def _observations(groups: HostArray, labels: HostArray, counts: HostArray) -> HostArray:
    """How many independent observations each case is, given its sorted group of identical rows.

    Identical rows that all have one label look like copies, or like a weight that is not a count,
    and so they are one observation unless there are far more of them than is usual in their class.
    Where their labels differ they were observed separately, and count but for the usual copies.
    """
    same = groups[1:] == groups[:-1]
    if counts.max() == 1 or len(groups) - np.count_nonzero(same) <= _TABLE_ROWS:
        return counts
    mixed = np.append(same, False) | np.append(False, same)
    copies = np.bincount(labels, np.where(mixed, 0.0, np.log(counts)))
    usual = np.exp(copies / np.maximum(np.bincount(labels), 1))[labels]
    return np.maximum(counts / np.where(mixed, usual, usual * _UNUSUAL_COPIES), 1.0)


def _thinned(
    labels: HostArray, masses: HostArray, leads: HostArray, most: int
) -> tuple[HostArray, HostArray]:
    """Up to `most` cases, and the chance that each had of being kept.

    They are taken at even steps through each class, half by mass and half by mass times
    exp(-margin), because the few hard cases and those of a rare class say most about confidence.
    """
    hardness = masses * np.exp(np.maximum(leads.min() - leads, -MOST_EXPONENT))
    chances = np.minimum((masses + hardness / hardness.sum()) * (most / 2), 1.0)
    by_class = np.argsort(labels, kind="stable")
    running = np.cumsum(chances[by_class])
    kept = by_class[np.unique(np.searchsorted(running, np.arange(_FIRST_STEP, running[-1])))]
    return kept, chances[kept]
