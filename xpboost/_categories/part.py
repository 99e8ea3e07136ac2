"""The features that one process holds: all of them, or a Dask worker's share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from .._backends import HostArray
from .._model.tables import DenseTable, Table

Value = TypeVar("Value")
Lookups = Mapping[int, list[HostArray]]
"""By feature, the tables that each make a column from its codes."""


@dataclass(frozen=True)
class Part:
    """The training and validation rows of some neighbouring features."""

    table: DenseTable
    validation: DenseTable | None
    features: range
    exchange: Callable[[Any], list[Any]]
    """Gives every part's message, in the order of their features. All must call it together."""

    def gathered(self, own: dict[int, Value]) -> dict[int, Value]:
        """Something by feature, from all the parts."""
        return {j: value for message in self.exchange(own) for j, value in message.items()}

    def own(self, features: list[int]) -> list[int]:
        """Those of some features that this part holds."""
        return [feature for feature in features if feature in self.features]

    def column(self, feature: int) -> HostArray:
        """A feature's training values, on the host."""
        return _host_column(self.table, feature - self.features.start)

    def looked_up(
        self, training: Lookups, validation: Lookups, folds: HostArray | None = None
    ) -> "Part":
        """With codes replaced by numbers. Given `folds`, training rows look up (fold, code)."""
        return replace(
            self,
            table=self._looked_up(self.table, training, folds),
            validation=self.validation and self._looked_up(self.validation, validation, None),
        )

    def _looked_up(
        self, table: DenseTable, lookups: Lookups, folds: HostArray | None
    ) -> DenseTable:
        backend = table.backend
        widths = [len(lookups[j]) if j in lookups else 1 for j in self.features]
        lines = backend.empty((sum(widths), table.n_rows), table.matrix.dtype)
        for place, first in enumerate((np.cumsum(widths) - widths).tolist()):
            if self.features[place] not in lookups:
                lines[first, :] = table.matrix[:, place]
                continue
            values = _host_column(table, place)
            missing = np.isnan(values)
            codes = np.where(missing, 0, values).astype(np.int64)
            for line, lookup in enumerate(lookups[self.features[place]], first):
                found = lookup[codes] if folds is None else lookup[folds, codes]
                found = backend.array(np.where(missing, np.nan, found))
                lines[line, :] = backend.xp.astype(found, lines.dtype)
        return DenseTable(backend, lines.T)


def dense(table: Table) -> DenseTable:
    """A table that has categories, and so is not sparse, as one matrix."""
    whole = table.for_training()
    assert isinstance(whole, DenseTable)
    return whole


def _host_column(table: DenseTable, place: int) -> HostArray:
    return table.backend.host(table.backend.xp.asarray(table.matrix[:, place], copy=True))
