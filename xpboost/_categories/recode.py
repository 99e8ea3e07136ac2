"""Choosing how each column of categories is searched, and making the tables for that.

A column of few, well-filled categories is left to the search for the best set. Over many, that
search would memorise the labels, so each row gets its category's effect in the other folds instead.
An ordered column's codes are numbers already.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._boosting.assembly import Task
from .._inputs.constraints import read_directions
from .._model.tables import Table
from .effects import Effects, effects_by_output
from .equal_rows import row_hashes
from .folds import Folds, deal
from .ids import without_ids
from .part import Part, dense
from .recoding import Numbers, Recoding

# Up to this many categories are always searched by sets.
_FEW = 8
# On k categories of noise in n rows, that search costs about k / 2n of log loss for each class
# after the first. So this many observations for each category make it harmless.
_FILLED = 500
# So do far fewer, if the categories explain nearly all of the labels' variance.
_DECISIVE, _DECISIVE_FILLED = 0.9, 20
# It numbers a column's categories with an int16.
_MOST_IN_SETS = 32_000


@dataclass(frozen=True)
class Recoded:
    """A fit as the search sees it."""

    task: Task
    table: Table
    validation: Table | None
    features: range  # of the task's schema, that the tables hold
    recoding: Recoding


def recode(
    task: Task,
    table: Table,
    validation: Table | None,
    features: range,
    exchange: Callable[[Any], list[Any]] = lambda message: [message],
) -> Recoded:
    """The tables hold the schema's `features`. `exchange` reaches those who hold the others."""
    schema, stored = task.schema, task.earlier.ensemble.learners if task.earlier else []
    # Only more than two classes, which take no constraints, give a feature several columns.
    directions = read_directions(task.settings.monotonic, schema, task.training.classes)
    task = replace(task, directions=directions)
    numbers: Numbers = {j: {0: np.arange(schema.n_categories(j))} for j in schema.ordered}
    if any(schema.n_categories(j) > _FEW for j in schema.codes) or _encodings_in_use(task):
        held = None if validation is None else dense(validation)
        task, part, effects = _cross_fitted(task, Part(dense(table), held, features, exchange))
        table, validation, numbers = part.table, part.validation, numbers | effects

    recoding = Recoding(task.schema, numbers, stored)
    if numbers:
        earlier = task.earlier and recoding.searched(task.earlier)
        task = replace(task, schema=recoding.searched_schema(), earlier=earlier)
        features = range(
            recoding.first_column(features.start), recoding.first_column(features.stop)
        )
    return Recoded(task, table, validation, features, recoding)


def _cross_fitted(task: Task, part: Part) -> tuple[Task, Part, Numbers]:
    """The fit with effects in place of the codes that need it, and those effects in all rows."""
    # A column that stored rounds split on is searched as it was then.
    schema, in_use = task.schema, _encodings_in_use(task)
    unordered = [j for j in schema.codes if j not in schema.ordered]
    crossed = [j for j in unordered if in_use.get(j)]
    doubtful = _maybe_thin(task, part, [j for j in unordered if j not in in_use])
    if not crossed and not doubtful:
        return task, part, {}

    folds = deal(task.training, part)
    if task.earlier is None and (narrowed := without_ids(schema, part, doubtful, folds.cells)):
        # Starting again gives the folds that a warm start, which never sees the ids, will find.
        return _cross_fitted(replace(task, schema=narrowed[0]), narrowed[1])
    crossed += [j for j in doubtful if _needed(task, j) > folds.cells.observations.sum()]
    return _with_effects(task, part, folds, crossed) if crossed else (task, part, {})


def _with_effects(
    task: Task, part: Part, folds: Folds, features: list[int]
) -> tuple[Task, Part, Numbers]:
    """Training rows get the effects in the other folds, and validation rows those in all."""
    in_use = _encodings_in_use(task)
    found = {
        j: effects_by_output(
            folds.cells, part.column(j), task.schema.n_categories(j), _n_classes(task),
            in_use.get(j, set()),
        )
        for j in part.own(features)
    }  # fmt: skip
    found = {
        j: own for j, own in found.items() if j in in_use or not _decides_class(task, j, own, folds)
    }
    if folds.rows is not None:
        part = replace(part, table=dense(part.table.select(folds.rows)))
    part = part.looked_up(
        {j: [each.without_fold for each in own.values()] for j, own in found.items()},
        {j: [each.overall for each in own.values()] for j, own in found.items()},
        folds.of_row,
    )
    numbers = {j: {k: each.overall for k, each in own.items()} for j, own in found.items()}
    return replace(task, training=folds.data), part, part.gathered(numbers)


def _decides_class(task: Task, feature: int, effects: dict[int, Effects], folds: Folds) -> bool:
    """Whether a column leaves so little noise to memorise that sets serve many classes better.

    A threshold on effects parts one class from the rest, while a set can part several from several.
    """
    count = task.schema.n_categories(feature)
    filled = count <= min(_MOST_IN_SETS, folds.cells.observations.sum() / _DECISIVE_FILLED)
    return filled and len(effects) > 2 and all(e.explained > _DECISIVE for e in effects.values())


def _encodings_in_use(task: Task) -> dict[int, set[int]]:
    """For each categorical feature that stored rounds split on, the encodings used, if any."""
    in_use: dict[int, set[int]] = {}
    for learner in task.earlier.ensemble.learners if task.earlier else []:
        for split in (node.split for node in learner.nodes):
            if split is not None and split.categories is not None:
                encodings = in_use.setdefault(split.feature, set())
                encodings.update([split.origin.encoding] if split.origin else [])
    return in_use


def _n_classes(task: Task) -> int:
    return 0 if task.training.classes is None else len(task.training.classes)


def _needed(task: Task, feature: int) -> float:
    """The observations that let a feature be searched by sets. The need phases in up to k = 32."""
    count = task.schema.n_categories(feature)
    if not _FEW < count <= _MOST_IN_SETS:
        return 0 if count <= _FEW else np.inf
    return count * min(count**2 / 2, _FILLED) * max(_n_classes(task) - 1, 1)


def _maybe_thin(task: Task, part: Part, features: list[int]) -> list[int]:
    """Those features that the first rows do not show to be well filled. Large fits end here."""
    needs = {j: _needed(task, j) for j in features}
    enough = max((need for need in needs.values() if need <= part.table.n_rows), default=0)
    n_rows = int(min(2 * enough, part.table.n_rows))
    distinct = len(np.unique(row_hashes(part, n_rows))) if n_rows else 0
    return [j for j in features if needs[j] > distinct]
