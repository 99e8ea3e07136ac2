"""Step tables: all the stumps on one feature, merged into one step function."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._backends import Array, Backend, HostArray
from .ensemble import Ensemble, Split
from .forest import comparable, near_zero


@dataclass(frozen=True)
class Step:
    """Entry i is for values above exactly i thresholds, or for category i. The last is for NaN."""

    feature: int
    thresholds: HostArray | None  # increasing; None for a categorical feature
    values: HostArray  # (entries, outputs)
    mean: HostArray  # (outputs,) over the training rows, by starting weight


def merge_stumps(ensemble: Ensemble) -> tuple[HostArray, list[Step]]:
    """The constant part of an ensemble of stumps, and a step for each feature that it uses."""
    values = ensemble.on_grid(ensemble.values)
    constant = ensemble.on_grid(ensemble.base)
    stumps: dict[int, list[tuple[Split, int, float]]] = defaultdict(list)
    leaf = 0
    for learner in ensemble.learners:
        split = learner.nodes[0].split
        if split is None:
            constant = constant + values[leaf]
        else:
            stumps[split.feature].append((split, leaf, learner.nodes[2].share))
        leaf += len(learner.values)

    steps = []
    for feature in sorted(stumps):
        splits, leaves, right_shares = zip(*stumps[feature], strict=True)
        left = values[list(leaves)]
        rises = values[np.add(leaves, 1)] - left
        thresholds = None
        if splits[0].categories is None:
            thresholds, place = np.unique([s.threshold for s in splits], return_inverse=True)
            table = np.zeros((len(thresholds) + 1, values.shape[1]))
            np.add.at(table, place + 1, rises)
            table = np.cumsum(table, axis=0)
        else:
            table = ~np.array([split.categories for split in splits]).T @ rises
        missing = rises[[not split.missing_left for split in splits]].sum(axis=0)
        lowest = left.sum(axis=0)
        table = np.concatenate([table, missing[None]]) + lowest
        steps.append(Step(feature, thresholds, table, lowest + np.array(right_shares) @ rises))
    return constant, steps


class StepTables:
    """An ensemble of stumps as steps on one device."""

    def __init__(self, backend: Backend, ensemble: Ensemble, single: bool) -> None:
        self.constant, self.steps = merge_stumps(ensemble)
        self.features = np.array([step.feature for step in self.steps], np.int64)
        put = backend.array
        self._constant = put(self.constant)
        self._tables = [put(step.values) for step in self.steps]
        self._thresholds = [
            None if step.thresholds is None else put(comparable(step.thresholds, single))
            for step in self.steps
        ]
        self._near_zero = any(
            near_zero(s.thresholds) for s in self.steps if s.thresholds is not None
        )

    def scores(self, backend: Backend, columns: Array) -> Array:
        """The (rows, outputs) constant plus all the terms."""
        scores = backend.full((columns.shape[1], len(self.constant)), 0.0) + self._constant
        for term in self.terms(backend, columns):
            scores += term
        return scores

    def terms(self, backend: Backend, columns: Array) -> Iterator[Array]:
        """Each step's (rows, outputs) values, from (features, rows) columns."""
        xp = backend.xp
        columns = backend.exact(columns) if self._near_zero else columns
        missing = xp.isnan(columns)
        gaps = backend.host(xp.any(missing, axis=1)).tolist()
        for line, (table, thresholds) in enumerate(
            zip(self._tables, self._thresholds, strict=True)
        ):
            values, last = columns[line, :], table.shape[0] - 1
            if thresholds is not None and thresholds.shape[0] <= backend.most_compared:
                exceeded = xp.astype(values > thresholds[:, None], xp.int8)
                entries = xp.sum(exceeded, axis=0, dtype=xp.int8)
                if gaps[line]:
                    entries += xp.astype(missing[line, :], xp.int8) * last  # NaN exceeds nothing
            else:
                entries = values if thresholds is None else xp.searchsorted(thresholds, values)
                entries = xp.where(missing[line, :], last, entries) if gaps[line] else entries
            yield backend.gather(table, xp.astype(entries, xp.int64, copy=False))
