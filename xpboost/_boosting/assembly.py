"""Putting together the booster and the grower of one fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._backends import Array
from .._inputs.dataset import Dataset
from .._inputs.request import Settings
from .._model.model import Model
from .._model.schema import Schema
from .._model.tables import SparseTable, Table
from .._search import criteria
from .._search.index import dense_index, sparse_index
from .._search.splitter import Splitter
from .._search.totals import Ledger
from .._search.tree import Grower
from .classification import ClassBooster, class_channels
from .loop import Booster
from .regression import RegressionBooster, regression_channels
from .rules import RULES


@dataclass(frozen=True)
class Task:
    """All that a fit needs besides the features."""

    settings: Settings
    schema: Schema
    training: Dataset
    validation: Dataset | None
    earlier: Model | None  # to continue


def assemble(
    task: Task,
    table: Table,
    features: range,
    make_splitter: Callable[[Ledger, Array | None], Splitter] | None,
) -> tuple[Booster, Grower]:
    """`table` holds the schema's `features`, and the splitter answers for any others."""
    ledger, booster = _booster(task, table, features)
    splitter = (make_splitter or Splitter)(ledger, task.training.masses())
    return booster, Grower(splitter, _criterion(task), task.settings.max_depth)


def _booster(task: Task, table: Table, features: range) -> tuple[Ledger, Booster]:
    settings, data, backend = task.settings, task.training, table.backend
    seed = settings.seed if settings.resample else None

    def ledger_of(channels: Array, n_channels: int) -> Ledger:
        whole = table.for_training()
        if isinstance(whole, SparseTable):
            return Ledger(*sparse_index(backend, whole.matrix, n_channels), channels, n_channels)
        n_categories = np.array([task.schema.n_categories(feature) for feature in features])
        # Only a weighted stump finds its rows without reading the column.
        reads_columns = settings.max_depth > 1 or settings.resample
        matrix = backend.by_columns(whole.matrix) if reads_columns else whole.matrix
        index, codes = dense_index(backend, backend.exact(matrix), n_categories, n_channels)
        return Ledger(index, codes, channels, n_channels)

    if data.classes is None:
        ledger = ledger_of(regression_channels(backend, table.n_rows), 2)
        return ledger, RegressionBooster(
            ledger, data.targets, data.start, settings.loss, settings.learning_rate, seed
        )
    rule = RULES[settings.algorithm](len(data.classes), settings.learning_rate, data.n_observations)
    ledger = ledger_of(class_channels(backend, data.targets, rule), rule.n_channels)
    base = task.earlier.ensemble.base if task.earlier else None
    return ledger, ClassBooster(ledger, rule, data.start, seed, base)


def _criterion(task: Task) -> type[criteria.Criterion]:
    settings, classes = task.settings, task.training.classes
    name = settings.criterion
    if name == "auto" and settings.algorithm == "real":
        return criteria.RootProduct
    if name == "auto":
        name = "error" if settings.algorithm == "discrete" and settings.max_depth == 1 else "gini"
    if settings.algorithm == "samme" and classes is not None and len(classes) > 2:
        return criteria.ManyClassError if name == "error" else criteria.ManyClassGini
    return criteria.Error if name == "error" else criteria.Gini
