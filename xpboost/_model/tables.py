"""Encoded features: floats, with NaN for a missing value and a code for a category."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._backends import Array, Backend, HostArray

Reader = Callable[[slice], Array]
"""Gives some rows of the chosen features, as a (features, rows) array on the device."""


class Table(ABC):
    """Rows of features, all float32 or all float64."""

    def __init__(self, backend: Backend, n_rows: int, single: bool) -> None:
        self.backend = backend
        self.n_rows = n_rows
        self.single = single
        """Whether the values are float32."""

    @abstractmethod
    def reader(self, features: HostArray) -> Reader:
        """A reader of some features."""

    @abstractmethod
    def select(self, rows: Array) -> "Table":
        """A table of some rows."""

    def for_training(self) -> "DenseTable | SparseTable":
        """The same values as one matrix."""
        assert isinstance(self, DenseTable | SparseTable)
        return self


class DenseTable(Table):
    """A (rows, features) matrix on the device, in any memory order."""

    def __init__(self, backend: Backend, matrix: Array) -> None:
        super().__init__(backend, matrix.shape[0], matrix.dtype == backend.xp.float32)
        self.matrix = matrix

    def reader(self, features: HostArray) -> Reader:
        columns = self.backend.array(features)
        return lambda rows: self.backend.transposed(self.matrix[rows, :], columns)

    def select(self, rows: Array) -> Table:
        return DenseTable(self.backend, self.backend.gather(self.matrix, rows))


class SparseTable(Table):
    """A CSC matrix on the host that stores no zeros and no duplicates."""

    def __init__(self, backend: Backend, matrix: Any) -> None:
        super().__init__(backend, matrix.shape[0], matrix.dtype == np.float32)
        self.matrix = matrix

    def reader(self, features: HostArray) -> Reader:
        chosen = self.matrix[:, features].tocsr()
        return lambda rows: self.backend.array(chosen[rows].toarray(order="F").T)

    def select(self, rows: Array) -> Table:
        return SparseTable(self.backend, self.matrix[self.backend.host(rows)])


class ColumnTable(Table):
    """Separate columns on the host, as a data frame holds them. Unused ones may be absent."""

    def __init__(self, backend: Backend, columns: Mapping[int, HostArray], n_rows: int) -> None:
        super().__init__(backend, n_rows, all(c.dtype == np.float32 for c in columns.values()))
        self.columns = columns

    def reader(self, features: HostArray) -> Reader:
        chosen = [self.columns[feature] for feature in features.tolist()]
        dtype = np.float32 if self.single else np.float64

        def read(rows: slice) -> Array:
            lines = np.array([column[rows] for column in chosen], dtype)
            return self.backend.array(lines.reshape(len(chosen), len(range(self.n_rows)[rows])))

        return read

    def select(self, rows: Array) -> Table:
        rows = self.backend.host(rows)
        return ColumnTable(self.backend, {j: c[rows] for j, c in self.columns.items()}, len(rows))

    def for_training(self) -> DenseTable:
        lines = self.reader(np.array(sorted(self.columns)))(slice(None))
        return DenseTable(self.backend, lines.T)
