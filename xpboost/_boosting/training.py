"""One fit: put together the index, the booster and the watchers, and run the loop."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._backends import Array, HostArray
from .._model.ensemble import Ensemble, Learner
from .._model.forest import leaf_of_row
from .._model.model import Model, StopReason
from .._model.scoring import medians
from .._model.tables import Table
from .assembly import MakeSplitter, Task, assemble
from .calibration import Calibration, calibrate, checkpoints
from .cases import OnTraining
from .loop import Watcher, boost
from .stopping import EarlyStopping, best_checkpoint, progress

# A rise in the training error that is more than the usual wavering from round to round.
_NOTABLE_RISE = 0.02


@dataclass(frozen=True)
class Rounds:
    """What the loop gave."""

    ensemble: Ensemble
    stop_reason: StopReason
    history: dict[str, HostArray] | None = None
    n_stored: int = 0  # the rounds that a warm start began with


def fit_model(task: Task, table: Table, validation: Table | None) -> Model:
    """Fit to tables that this process holds."""
    features = range(len(task.schema.kinds))
    leaves_of = None if validation is None else partial(leaf_of_row, validation)
    with progress(task.settings.n_rounds, task.settings.verbose) as bar:
        rounds = run_rounds(task, table, features, None, leaves_of, [bar])

    def on_training(score: Callable[[Table], Array], rows: HostArray | None = None) -> Array:
        return score(table if rows is None else table.select(table.backend.array(rows)))

    return finish(task, rounds, on_training)


def run_rounds(
    task: Task,
    table: Table,
    features: range,
    make_splitter: MakeSplitter | None,
    validation_leaves: Callable[[Learner], Array] | None,
    watchers: list[Watcher],
) -> Rounds:
    """Boost. `table` holds the schema's `features`, and the splitter answers for any others."""
    settings, data = task.settings, task.training
    if data.classes is not None and len(data.classes) == 1:
        return Rounds(Ensemble([], np.zeros(1)), "one_class")

    booster, grower = assemble(task, table, features, make_splitter)
    stopping = None
    if task.validation is not None and validation_leaves is not None:
        stopping = EarlyStopping(task, booster.base, validation_leaves)
        watchers = [*watchers, stopping]
    stored = task.earlier.ensemble.learners if task.earlier else []
    learners, reason = boost(booster, grower, settings.n_rounds, stored, watchers)

    history = None
    if stopping is not None:
        best, history = stopping.result()
        if best < len(learners):
            learners, reason = learners[:best], "early_stopping"
    return Rounds(Ensemble(learners, booster.base), reason, history, len(stored))


def finish(task: Task, rounds: Rounds, on_training: OnTraining) -> Model:
    """Cut a regressor at its best round, or calibrate a classifier."""
    settings, data, ensemble = task.settings, task.training, rounds.ensemble
    model = Model(
        settings.algorithm, task.schema, data.classes, ensemble, rounds.stop_reason, settings.seed,
        history=rounds.history,
    )  # fmt: skip
    if data.classes is not None and settings.calibrates:
        n_features, stored = len(task.schema.kinds), None
        if task.earlier is not None and len(task.earlier.temperatures) == rounds.n_stored:
            stored = task.earlier.temperatures
        found = calibrate(data, ensemble, settings.algorithm, n_features, on_training, stored)
        _warn_of_overshooting(settings.learning_rate, found, len(ensemble.learners))
        return replace(model, temperatures=found.temperatures)
    if settings.keep_best and task.validation is None:
        counts = [n for n in checkpoints(len(ensemble.learners)) if n >= rounds.n_stored]
        best = best_checkpoint(data, counts, on_training(partial(medians, ensemble, counts=counts)))
        if best < counts[-1]:
            return model.first(best, "best_training_round")
    return model


def _warn_of_overshooting(learning_rate: float, found: Calibration, n_rounds: int) -> None:
    """From a rate of 2, a round overshoots by as much as it gains. Below that it takes bad luck."""
    rise = found.last_error - found.first_error
    stuck = learning_rate >= 2 and n_rounds > 2 and rise >= 0 and found.last_error > 0
    if stuck or (learning_rate > 1 and rise > _NOTABLE_RISE):
        warnings.warn(
            f"Boosting did not converge: the training error is {found.last_error:.1%} after"
            f" {n_rounds} rounds, and was {found.first_error:.1%} after one. Lower"
            f" learning_rate={learning_rate:g} to 1 or less.",
            ConvergenceWarning,
            stacklevel=2,
        )
