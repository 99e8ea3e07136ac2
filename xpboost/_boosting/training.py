"""One fit: put together the index, the booster and the watchers, and run the loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._backends import Array, HostArray
from .._inputs.dataset import Dataset
from .._inputs.request import Settings
from .._model.ensemble import Ensemble, Learner
from .._model.forest import leaf_of_row
from .._model.model import Model, Schema, StopReason
from .._model.scoring import medians, summed_scores
from .._model.tables import SparseTable, Table
from .._model.votes import logit_scale
from .._search import criteria
from .._search.index import dense_index, sparse_index
from .._search.splitter import Splitter
from .._search.totals import Ledger
from .._search.tree import Grower
from .classification import ClassBooster, class_channels
from .loop import Booster, Watcher, boost
from .regression import RegressionBooster, regression_channels
from .rules import RULES
from .stopping import EarlyStopping, best_checkpoint, checkpoints, progress
from .temperature import fit_temperature


@dataclass(frozen=True)
class Task:
    """All that a fit needs besides the features."""

    settings: Settings
    schema: Schema
    training: Dataset
    validation: Dataset | None
    earlier: Model | None  # to continue


@dataclass(frozen=True)
class Rounds:
    """What the loop gave."""

    ensemble: Ensemble
    stop_reason: StopReason
    history: dict[str, HostArray] | None = None


def fit_model(task: Task, table: Table, validation: Table | None) -> Model:
    """Fit to tables that this process holds."""
    features = range(len(task.schema.kinds))
    leaves_of = None if validation is None else partial(leaf_of_row, validation)
    with progress(task.settings.n_rounds, task.settings.verbose) as bar:
        rounds = run_rounds(task, table, features, Splitter, leaves_of, [bar])
    return finish(task, rounds, lambda score: score(table))


def run_rounds(
    task: Task,
    table: Table,
    features: range,
    make_splitter: Callable[[Ledger, Array | None], Splitter],
    validation_leaves: Callable[[Learner], Array] | None,
    watchers: list[Watcher],
) -> Rounds:
    """Boost. `table` holds the schema's `features`, and the splitter answers for any others."""
    settings, data = task.settings, task.training
    if data.classes is not None and len(data.classes) == 1:
        return Rounds(Ensemble([], np.zeros(1)), "one_class")

    ledger, booster = _booster(task, table, features)
    grower = Grower(make_splitter(ledger, data.masses()), _criterion(task), settings.max_depth)
    stopping = None
    if task.validation is not None and validation_leaves is not None:
        stopping = EarlyStopping(
            data,
            task.validation,
            booster.base,
            settings.algorithm,
            settings.patience,
            validation_leaves,
        )
        watchers = [*watchers, stopping]
    stored = task.earlier.ensemble.learners if task.earlier else []
    learners, reason = boost(booster, grower, settings.n_rounds, stored, watchers)

    if stopping is None:
        return Rounds(Ensemble(learners, booster.base), reason)
    if stopping.best_round < len(learners):
        learners, reason = learners[: stopping.best_round], "early_stopping"
    return Rounds(Ensemble(learners, booster.base), reason, stopping.history())


def finish(
    task: Task, rounds: Rounds, on_training: Callable[[Callable[[Table], Array]], Array]
) -> Model:
    """Cut a regressor at its best round, or calibrate a classifier.

    `on_training` applies a function of a table to the training rows.
    """
    settings, data, ensemble = task.settings, task.training, rounds.ensemble
    model = Model(
        settings.algorithm, task.schema, data.classes, ensemble, rounds.stop_reason, settings.seed,
        history=rounds.history,
    )  # fmt: skip
    if data.classes is not None and len(data.classes) > 1:
        scores = on_training(partial(summed_scores, ensemble))
        scores *= logit_scale(settings.algorithm, len(data.classes))
        return replace(
            model, temperature=fit_temperature(data, scores, settings.algorithm == "samme")
        )
    if settings.keep_best and task.validation is None:
        counts = checkpoints(len(ensemble.learners))
        best = best_checkpoint(data, counts, on_training(partial(medians, ensemble, counts=counts)))
        if best < counts[-1]:
            return replace(model, ensemble=ensemble.first(best), stop_reason="best_training_round")
    return model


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
