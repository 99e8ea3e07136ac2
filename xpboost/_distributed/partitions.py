"""Dask arrays and data frames as lists of row partitions, and those as pieces of columns."""

import importlib
import itertools
import math
from typing import Any

import array_api_compat
import dask
from dask.utils import key_split
from scipy import sparse

from .._inputs.sources import is_dask
from .._model.schema import column_names


def _is_frame(data: Any) -> bool:
    return hasattr(data, "columns")


def layout(data: Any) -> tuple[tuple[str, ...] | None, int]:
    """The column names, if it is a frame, and the number of columns."""
    if _is_frame(data):
        return column_names(data.columns), len(data.columns)
    if sparse.issparse(getattr(data, "_meta", None)):
        raise TypeError("A Dask array of sparse chunks is not supported. Call compute() on it.")
    if data.ndim != 2 or math.isnan(data.shape[1]) or data.shape[1] == 0:
        raise ValueError(
            f"Expected 2D array with a known number of features, got shape {data.shape}."
        )
    return None, int(data.shape[1])


def row_partitions(data: Any, optimize: bool = True) -> list[Any]:
    """Delayed partitions that each hold all the columns. Data in memory is one partition."""
    if not is_dask(data):
        return [dask.delayed(data, traverse=False)]
    if not hasattr(data, "chunks"):
        return list(data.to_delayed(optimize_graph=optimize))
    if array_api_compat.is_cupy_array(data._meta):
        _require_cupy_transfer()
    whole_rows = data.rechunk({1: -1}) if data.ndim == 2 else data
    return list(whole_rows.to_delayed(optimize_graph=optimize).ravel())


def matching_partitions(features: Any, *vectors: Any) -> list[list[Any]]:
    """The row partitions of X and of each vector. Compute them together, and unoptimised.

    A disk shuffle orders its rows differently in each run. Unoptimised, the columns of one frame
    come from the same tasks. An array was optimised when it was made, so it may have its own.
    """
    optimize = not any(map(is_dask, vectors))
    groups = [row_partitions(data, optimize) for data in (features, *vectors)]
    shuffles = [
        {key for key in group[0].dask if key_split(key) == "diskshuffle"} for group in groups
    ]
    if any(a - b and b - a for a, b in itertools.combinations(shuffles, 2)):
        raise ValueError(
            "X, y and sample_weight come from separate runs of a disk shuffle, so their rows would"
            " not match. Pass the frame's columns without turning them into arrays, or call"
            " persist() on the shuffled frame first."
        )
    return groups


def _require_cupy_transfer() -> None:
    """Without this, workers would try forever to send each other a chunk."""
    try:
        importlib.import_module("distributed.protocol.cupy")
    except ImportError as error:
        raise ImportError(
            "Dask needs rmm or numba-cuda to move CuPy chunks. Install one of them here and on the"
            " workers, or pass NumPy chunks and set device='cuda'."
        ) from error


def columns_of(partition: Any, features: range) -> Any:
    """A copy of some columns, so that the partition itself can be freed."""
    span = slice(features.start, features.stop)
    piece = partition.iloc[:, span] if hasattr(partition, "iloc") else partition[:, span]
    return piece.copy() if hasattr(piece, "copy") else piece


def joined(pieces: list[Any]) -> Any:
    """Partitions as one array, frame or series."""
    if len(pieces) > 1:
        pieces = [piece for piece in pieces if len(piece)] or pieces[:1]
    if len(pieces) == 1:
        return pieces[0]
    if hasattr(pieces[0], "iloc"):
        from dask.dataframe.dispatch import concat  # needs pandas, which arrays do not

        return concat(pieces, ignore_index=True)
    return array_api_compat.array_namespace(*pieces).concat(pieces)
