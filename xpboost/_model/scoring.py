"""What an ensemble gives for a table: summed leaf values, or their weighted median."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from .._backends import Array, Backend, HostArray
from .ensemble import Ensemble, Learner
from .forest import ROW_CELLS, Forest
from .steps import StepTables
from .tables import Table

Prepared = TypeVar("Prepared")

# Step tables take a few array calls per feature, which pay off from about this many rows.
_STEP_ROWS = 512
# Feature values read at a time, in chunks of cells.
_COLUMN_CHUNKS = 8


def prepared(
    ensemble: Ensemble, table: Table, kind: str, prepare: Callable[[], Prepared]
) -> Prepared:
    """A form of the ensemble for this table's device and precision, made on first use."""
    key = kind, table.backend.key, table.single
    if key not in ensemble.prepared:
        made = prepare()
        table.backend.wait()
        ensemble.prepared[key] = made  # if two threads race, either result will do
    form: Prepared = ensemble.prepared[key]
    return form


def step_tables(ensemble: Ensemble, table: Table) -> StepTables:
    """The step tables of an ensemble of stumps."""
    return prepared(
        ensemble, table, "steps", lambda: StepTables(table.backend, ensemble, table.single)
    )


def forest_of(ensemble: Ensemble, table: Table) -> Forest:
    """The ensemble's learners as flat arrays."""
    return prepared(
        ensemble, table, "forest", lambda: Forest(table.backend, ensemble.learners, table.single)
    )


def by_chunks(
    table: Table, features: Array, cells_per_row: int, compute: Callable[[Array], Array]
) -> Array:
    """`compute` of (features, rows) columns, a chunk of rows at a time, joined along the rows."""
    backend, read = table.backend, table.reader(features)
    chunks = backend.chunks(table.n_rows, max(cells_per_row, len(features) // _COLUMN_CHUNKS))
    return backend.join(backend.map(lambda rows: compute(read(rows)), chunks))


def summed_scores(ensemble: Ensemble, table: Table) -> Array:
    """The (rows, outputs) base plus leaf values. Both ways of adding give the same bits."""
    backend, xp = table.backend, table.backend.xp
    outputs = len(ensemble.base)

    if ensemble.only_stumps and table.n_rows >= _STEP_ROWS:
        steps = step_tables(ensemble, table)
        return by_chunks(table, steps.features, 3 + outputs, partial(steps.scores, backend))

    forest = forest_of(ensemble, table)
    base, values = prepared(
        ensemble,
        table,
        "values",
        lambda: (
            backend.array(ensemble.on_grid(ensemble.base)),
            forest.payload(backend, ensemble.on_grid(ensemble.values)),
        ),
    )

    def from_trees(columns: Array) -> Array:
        scores = backend.full((columns.shape[1], outputs), 0.0) + base
        for _, found in forest.reach(backend, columns, values):
            scores += xp.sum(found, axis=0)
        return scores

    return by_chunks(table, forest.features, ROW_CELLS + outputs, from_trees)


def _of_leaves(forest: Forest, backend: Backend, columns: Array, payload: Array) -> Array:
    """The (rows, learners) int32 payload of each row's leaves."""
    reached = backend.empty((columns.shape[1], forest.n_trees), backend.xp.int32)
    for trees, found in forest.reach(backend, columns, payload):
        reached[:, trees] = found.T
    return reached


def leaf_numbers(ensemble: Ensemble, table: Table) -> HostArray:
    """On the host, the (rows, learners) positions in `ensemble.values` of each row's leaves."""
    backend, forest = table.backend, forest_of(ensemble, table)
    payload = forest.payload(backend, np.arange(len(ensemble.values), dtype=np.int32))
    reach = partial(_of_leaves, forest, backend, payload=payload)
    return backend.host(by_chunks(table, forest.features, ROW_CELLS, reach))


class Median:
    """The weighted median of learners' values. It sorts ranks, which is quicker than `argsort`."""

    def __init__(self, backend: Backend, learners: Sequence[Learner]) -> None:
        values = np.concatenate([learner.values[:, 0] for learner in learners])
        weights = np.array([learner.weight for learner in learners])
        # As whole numbers, the weights have exact running sums on every backend.
        weights = np.ceil(np.ldexp(weights, 60 - math.frexp(weights.sum())[1]))
        order = np.argsort(values, kind="stable")
        self.ranks = np.argsort(order).astype(np.int32)
        """The rank of each leaf of all the learners."""
        self._values = backend.array(values[order])
        leaves = [len(learner.values) for learner in learners]
        self._weights = backend.array(np.repeat(weights, leaves)[order].astype(np.int64))

    def of(self, backend: Backend, ranks: Array) -> Array:
        """The (rows,) least value with half the weight at or below it, of (rows, trees) ranks."""
        xp = backend.xp
        ranks = xp.astype(xp.sort(ranks, axis=1, stable=False), xp.int64)
        running = xp.cumulative_sum(backend.gather(self._weights, ranks), axis=1)
        middle = xp.count_nonzero(running < (running[:, -1:] + 1) // 2, axis=1)
        return backend.gather(self._values, ranks[backend.arange(ranks.shape[0]), middle])


def medians(ensemble: Ensemble, table: Table, counts: Sequence[int]) -> Array:
    """The (rows, len(counts)) weighted medians of the first so many learners."""
    backend, xp = table.backend, table.backend.xp
    forest = forest_of(ensemble, table)
    median = prepared(ensemble, table, "median", lambda: Median(backend, ensemble.learners))
    payload = prepared(ensemble, table, "ranks", lambda: forest.payload(backend, median.ranks))

    def from_trees(columns: Array) -> Array:
        ranks = _of_leaves(forest, backend, columns, payload)
        return xp.stack([median.of(backend, ranks[:, :count]) for count in counts], axis=1)

    return by_chunks(table, forest.features, max(32, forest.n_trees // 2), from_trees)


class RunningSum:
    """Summed scores of some rows, one learner at a time."""

    def __init__(self, backend: Backend, n_rows: int, ensemble: Ensemble) -> None:
        """`ensemble` gives the base and the grid of the values."""
        self._backend, self._on_grid = backend, ensemble.on_grid
        self._scores = backend.full((n_rows, 1), 0.0) + backend.array(self._on_grid(ensemble.base))

    def add(self, learner: Learner, leaves: Array) -> None:
        """Take in one more learner, given each row's leaf in it."""
        values = self._backend.array(self._on_grid(learner.values))
        self._scores = self._scores + self._backend.gather(values, leaves)

    def scores(self) -> Array:
        """The (rows, outputs) sums so far."""
        return self._scores


class RunningMedian:
    """Weighted medians of some rows, one learner at a time."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._learners: list[Learner] = []
        self._leaves: list[Array] = []
        self._n_leaves = 0

    def add(self, learner: Learner, leaves: Array) -> None:
        """Take in one more learner, given each row's leaf in it."""
        xp = self._backend.xp
        self._leaves.append(xp.astype(leaves + self._n_leaves, xp.int32))
        self._learners.append(learner)
        self._n_leaves += len(learner.values)

    def scores(self) -> Array:
        """The (rows, 1) medians so far. This costs as much as all the rounds."""
        backend, xp = self._backend, self._backend.xp
        median = Median(backend, self._learners)
        ranks = backend.array(median.ranks)

        def of_rows(rows: slice) -> Array:
            reached = xp.stack([numbers[rows] for numbers in self._leaves], axis=1)
            return median.of(backend, backend.gather(ranks, reached))

        chunks = backend.chunks(self._leaves[0].shape[0], len(self._leaves))
        return xp.concat(backend.map(of_rows, chunks))[:, None]
