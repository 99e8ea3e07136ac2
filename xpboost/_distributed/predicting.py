"""Lazy prediction, one partition at a time."""

import math
from collections.abc import Callable
from typing import Any

import dask
import dask.array

from .._backends import Array, backend_of
from .._inputs.encoding import check_columns, encode
from .._inputs.sources import read_source
from .._model.model import Model
from .._model.tables import DenseTable, Table
from .partitions import joined, layout, matching_partitions, row_partitions

Compute = Callable[[Model, Table], Array]


def apply_lazily(model: Model, data: Any, compute: Compute, owner: str) -> Any:
    """A Dask array with one chunk for each row partition of a Dask array or data frame."""
    check_columns(*layout(data), model.schema, owner)
    results = _of_partitions(model, row_partitions(data), compute, owner)
    lengths = data.chunks[0] if hasattr(data, "chunks") else [math.nan] * len(results)
    nothing = _of_no_rows(model, data._meta, compute)
    chunks = [
        dask.array.from_delayed(result, (length, *nothing.shape[1:]), meta=nothing)
        for result, length in zip(results, lengths, strict=True)
    ]
    return dask.array.concatenate(chunks)


def apply_beside(model: Model, data: Any, compute: Compute, owner: str, *vectors: Any) -> list[Any]:
    """The computed results, then each vector, with matching rows."""
    check_columns(*layout(data), model.schema, owner)
    partitions, *groups = matching_partitions(data, *vectors)
    results = _of_partitions(model, partitions, compute, owner)
    return [joined(pieces) for pieces in dask.compute(results, *groups, optimize_graph=False)]


def _of_partitions(model: Model, partitions: list[Any], compute: Compute, owner: str) -> list[Any]:
    """The delayed result of each row partition."""
    shared = dask.delayed(_Predictor(model, compute, owner), traverse=False)
    return [shared.predict(partition) for partition in partitions]


class _Predictor:
    """The model, put in the task graph once."""

    def __init__(self, model: Model, compute: Compute, owner: str) -> None:
        self._model, self._compute, self._owner = model, compute, owner

    def predict(self, partition: Any) -> Array:
        model = self._model
        if len(partition) == 0:
            return _of_no_rows(model, partition, self._compute)
        with backend_of(partition, n_jobs=1) as backend:
            source = read_source(partition, backend)
            return self._compute(
                model, encode(source, model.schema, self._owner, model.ensemble.features)
            )


def _of_no_rows(model: Model, like: Any, compute: Compute) -> Array:
    with backend_of(like, n_jobs=1) as backend:
        row = backend.full((1, len(model.schema.kinds)), math.nan)
        return compute(model, DenseTable(backend, row))[:0, ...]
