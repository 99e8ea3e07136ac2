"""Dealing the training rows into folds, whatever their order, with weights equal to repeats.

Equal rows are either *copies* of one observation, as after oversampling, or *coincidences*, as in a
table of counts. Copies must share a fold, or each would give away the label of the others.
Coincidences must be dealt like any other rows, or a category might lie wholly in one fold.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._backends import Array, HostArray
from .._inputs.dataset import Dataset, dataset
from .equal_rows import fill_their_grid, row_hashes
from .part import Part

N_FOLDS = 5

# Copies agree on their label. Equal rows are coincidences if they disagree at least this often,
# relative to any two rows.
_LEAST_DISAGREEMENT = 0.05


@dataclass(frozen=True)
class Cells:
    """The rows of each fold that are equal in values and label, in an order that is their own."""

    rows: HostArray  # (cells,) one row of each
    folds: HostArray
    targets: HostArray
    weights: HostArray  # the sum of the starting weights, scaled to at most 1
    observations: HostArray  # copies count once


@dataclass(frozen=True)
class Folds:
    """Each row's fold. A row whose weight counts coincidences is repeated for each of its folds."""

    cells: Cells
    data: Dataset  # with those repeats
    rows: Array | None  # (rows of `data`,) the row that each was; None if there are no repeats
    of_row: HostArray  # (rows of `data`,)


def deal(data: Dataset, part: Part) -> Folds:
    """Put every observation in a fold."""
    host, n_rows = data.backend.host, part.table.n_rows
    hashes, targets = row_hashes(part, n_rows), host(data.targets)
    weights = np.ones(n_rows) if data.start is None else host(data.start)
    counts = np.ones(n_rows) if data.counts is None else np.ceil(host(data.counts))

    # A group is the rows that are equal in values and label; a pattern, those equal in values.
    order = _canonical_order(hashes, targets, weights)
    hashes, targets, weights, counts = (a[order] for a in (hashes, targets, weights, counts))
    new_pattern = np.append(True, hashes[1:] != hashes[:-1])
    groups = np.flatnonzero(new_pattern | np.append(True, targets[1:] != targets[:-1]))
    sizes = np.add.reduceat(counts, groups).astype(np.int64)
    patterns = np.cumsum(new_pattern[groups]) - 1

    if _are_coincidences(sizes, patterns, targets[groups], part):
        separate = np.maximum(np.rint(sizes / _usual_copies(sizes, patterns)), 1).astype(np.int64)
        dealt = _dealt_at_random(separate)
        cell_groups, folds = np.nonzero(dealt)
        observations = dealt[cell_groups, folds]
        fold_ends = np.rint(np.cumsum(dealt, axis=1) * (sizes / separate)[:, None])
        cell_sizes = np.diff(fold_ends, axis=1, prepend=0)[cell_groups, folds]
    else:
        folds = (hashes[groups] % np.uint64(N_FOLDS)).astype(np.int64)
        observations, cell_sizes = np.ones(len(groups)), sizes

    # Rows and cells are two ways to cut one line of counts. A piece lies in one of each.
    row_ends, cell_ends = np.cumsum(counts), np.cumsum(cell_sizes)
    ends = np.union1d(row_ends, cell_ends)
    piece_rows, piece_cells = np.searchsorted(row_ends, ends), np.searchsorted(cell_ends, ends)
    piece_counts = np.diff(ends, prepend=0)
    piece_weights = (weights / counts)[piece_rows] * piece_counts
    cell_weights = np.bincount(piece_cells, piece_weights)
    last = piece_rows[np.searchsorted(ends, cell_ends)]
    cells = Cells(
        order[last], folds, targets[last], cell_weights / cell_weights.max(), observations
    )

    if len(ends) == n_rows:
        of_row = np.empty(n_rows, np.int64)
        of_row[order] = folds[piece_cells]
        return Folds(cells, data, None, of_row)
    back = np.argsort(order[piece_rows], kind="stable")
    rows = data.backend.array(order[piece_rows][back])
    repeated = _repeated(data, rows, piece_weights[back], piece_counts[back])
    return Folds(cells, repeated, rows, folds[piece_cells][back])


def _canonical_order(hashes: HostArray, targets: HostArray, weights: HostArray) -> HostArray:
    """By hash, then label, then weight. Sums in this order do not depend on that of the rows."""
    order = np.argsort(hashes)
    tied = np.flatnonzero(hashes[order[1:]] == hashes[order[:-1]])
    tied = np.union1d(tied, tied + 1)
    rows = order[tied]
    order[tied] = rows[np.lexsort((weights[rows], targets[rows], hashes[rows]))]
    return order


def _are_coincidences(
    sizes: HostArray, patterns: HostArray, targets: HostArray, part: Part
) -> bool:
    """Whether equal rows are separate observations, from each group's size, pattern and label.

    They are if the columns can hardly make other rows, or if equal rows often differ in label.
    """
    if sizes.max() == 1 and patterns[-1] + 1 == len(sizes):
        return False
    if fill_their_grid(part, int(patterns[-1]) + 1):
        return True
    in_pattern = np.bincount(patterns, sizes)[patterns]
    repeated = in_pattern > 1
    unlike = ((in_pattern - sizes) / np.maximum(in_pattern - 1, 1))[repeated]
    label_shares = np.bincount(np.unique(targets, return_inverse=True)[1], sizes) / sizes.sum()
    by_chance = 1 - np.square(label_shares).sum()
    return bool(np.average(unlike, weights=sizes[repeated]) > _LEAST_DISAGREEMENT * by_chance)


def _usual_copies(sizes: HostArray, patterns: HostArray) -> float:
    """The count that stands for one observation, even among coincidences, as survey weights do.

    It is a factor that all groups share. Or, if most patterns have one label, and the rarest label
    of the others counts about as much as such a pattern, both are single observations.
    """
    n_labels = np.bincount(patterns)
    if n_labels.max() == 1:
        return 1.0
    rarest = np.minimum.reduceat(sizes, np.cumsum(n_labels) - n_labels)
    pure, shared = n_labels == 1, float(np.gcd.reduce(sizes))
    if pure.mean() <= 0.5:
        return shared
    lone, minority = np.median(rarest[pure]), np.median(rarest[~pure])
    return float(minority) if lone < 2 * minority else shared


def _dealt_at_random(sizes: HostArray) -> HostArray:
    """(groups, folds) observations. Equal parts would put the same labels in every fold."""
    return np.random.default_rng(0).multinomial(sizes, np.full(N_FOLDS, 1 / N_FOLDS))


def _repeated(data: Dataset, rows: Array, weights: HostArray, counts: HostArray) -> Dataset:
    """Some rows of a dataset, with other weights and counts."""
    backend = data.backend
    targets = backend.gather(data.targets, rows)
    return replace(
        dataset(backend, targets, data.classes, backend.array(weights)),
        rows=rows if data.rows is None else backend.gather(data.rows, rows),
        counts=backend.array(counts * (data.n_observations / counts.sum())),
        n_observations=data.n_observations,
    )
