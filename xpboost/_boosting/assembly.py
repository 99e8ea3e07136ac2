"""Putting together the booster and the grower of one fit."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .._backends import Array
from .._inputs.dataset import Dataset
from .._inputs.request import Settings
from .._model.algorithms import ALGORITHMS
from .._model.model import Model
from .._model.schema import Schema
from .._model.tables import DenseTable, SparseTable, Table
from .._search.criteria import Criterion, SquaredError
from .._search.grow import Grower
from .._search.index import dense_index, sparse_index
from .._search.least_squares import N_CHANNELS
from .._search.mask import Constraints
from .._search.partition import Splitter
from .._search.totals import Ledger
from .bootstrap import DRAWS, Sampling
from .classification import ClassBooster, class_channels
from .loop import Booster
from .regression import RegressionBooster
from .residuals import ResidualBooster
from .rules import RULES

MakeSplitter = Callable[[Ledger, Table, Array | None, Constraints], Splitter]


@dataclass(frozen=True)
class Task:
    """All that a fit needs besides the features."""

    settings: Settings
    schema: Schema
    training: Dataset
    validation: Dataset | None
    earlier: Model | None  # to continue
    directions: dict[int, int] = field(default_factory=dict)  # `monotonic_cst`, by feature


def assemble(
    task: Task, table: Table, features: range, make_splitter: MakeSplitter | None
) -> tuple[Booster, Grower]:
    """`table` holds the schema's `features`, and the splitter answers for any others."""
    settings, data = task.settings, task.training
    base = task.earlier.ensemble.base if task.earlier else None
    sampling, rate, smoothing = _sampling(settings, data), settings.learning_rate, 0.0
    booster: Booster
    criterion: type[Criterion] = SquaredError
    if data.classes is None:
        ledger = _ledger(task, table, features, None, N_CHANNELS)
        if ALGORITHMS[settings.algorithm].is_sum:
            booster = ResidualBooster(ledger, data.targets, data.start, rate, sampling, base)
        else:
            booster = RegressionBooster(
                ledger, data.targets, data.start, settings.loss, rate, sampling
            )
    else:
        rule = RULES[settings.algorithm](len(data.classes), rate, data.n_observations)
        channels = class_channels(table.backend, data.targets, rule)
        ledger = _ledger(task, table, features, channels, rule.n_channels)
        booster = ClassBooster(ledger, rule, data.start, sampling, base)
        criterion, smoothing = (
            rule.criterion(settings.criterion, settings.max_depth),
            rule.smoothing,
        )

    directions = None
    if given := task.directions:
        directions = np.zeros(len(task.schema.kinds), np.int8)
        directions[list(given)] = list(given.values())
    constraints = Constraints(settings.least_leaf, directions, 2 * smoothing, features.start)
    if not isinstance(table, SparseTable):
        table = DenseTable(table.backend, ledger.index.matrix)  # whose columns may be quicker
    splitter = (make_splitter or Splitter)(ledger, table, data.masses(), constraints)
    return booster, Grower(splitter, criterion, settings.max_depth)


def _sampling(settings: Settings, data: Dataset) -> Sampling:
    counts, as_theirs = None, settings.as_scikit_learn
    if settings.least_leaf > 1 and data.counts is not None and not as_theirs:
        counts = data.backend.xp.ceil(data.counts)
    elif settings.least_leaf > 1:
        counts = data.backend.full(data.targets.shape[0], 1.0)
    seed = settings.seed if settings.resample else None
    return Sampling(seed, counts, as_theirs, 1 if as_theirs else DRAWS)


def _ledger(
    task: Task, table: Table, features: range, channels: Array | None, n_channels: int
) -> Ledger:
    backend, whole, depth = table.backend, table.for_training(), task.settings.max_depth
    if isinstance(whole, SparseTable):
        return Ledger(*sparse_index(backend, whole.matrix, n_channels, depth), channels, n_channels)
    n_categories = np.array([task.schema.n_categories(feature) for feature in features])
    # A weighted stump finds its rows without reading the column, unless it is AdaBoost.R2's.
    is_sum = ALGORITHMS[task.settings.algorithm].is_sum
    reads_columns = depth > 1 or task.settings.resample or not is_sum
    matrix = backend.by_columns(whole.matrix) if reads_columns else whole.matrix
    index, codes = dense_index(backend, backend.exact(matrix), n_categories, n_channels, depth)
    return Ledger(index, codes, channels, n_channels)
