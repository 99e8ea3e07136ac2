"""One fit: put together the index, the booster and the watchers, and run the loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._backends import Array, HostArray
from .._model.ensemble import Ensemble, Learner
from .._model.forest import leaf_of_row
from .._model.model import Model, StopReason
from .._model.scoring import medians, summed_scores
from .._model.tables import Table
from .._model.votes import logit_scale
from .._search.splitter import Splitter
from .._search.totals import Ledger
from .assembly import Task, assemble
from .loop import Watcher, boost
from .stopping import EarlyStopping, best_checkpoint, checkpoints, progress
from .temperature import fit_temperature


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
        rounds = run_rounds(task, table, features, None, leaves_of, [bar])
    return finish(task, rounds, lambda score: score(table))


def run_rounds(
    task: Task,
    table: Table,
    features: range,
    make_splitter: Callable[[Ledger, Array | None], Splitter] | None,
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
