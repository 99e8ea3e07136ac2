"""The user's X, whatever holds it: its shape, names and values, as a matrix or by column."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from array_api_compat import array_namespace
from scipy import sparse

from .._backends import Backend, CpuBackend, HostArray, backend_of, is_device_array, to_host
from .._model.schema import column_names
from .._model.tables import DenseTable, SparseTable
from .columns import Column, float_type, from_array, from_series, is_missing, may_merge
from .limits import MOST_ROWS

# Taking one column from a frame costs about as much as copying this many values.
_COLUMNWISE_ROWS = 20_000


@dataclass(frozen=True)
class Source:
    """X, not yet encoded."""

    backend: Backend
    shape: tuple[int, int]
    names: tuple[str, ...] | None
    numbers: DenseTable | SparseTable | None  # all of X, if it is plain numbers in one piece
    read: Callable[[int, str], Column]
    all_text: bool = False  # an array of strings, some of which may have been numbers
    first_feature: int = 0  # where these columns start, if they are a part of X

    def describe(self, feature: int) -> str:
        """A column as error messages name it."""
        return f"Column {self.names[feature] if self.names else self.first_feature + feature!r}"

    def column(self, feature: int) -> Column:
        return self.read(feature, self.describe(feature))


def is_dask(data: object) -> bool:
    """Whether `data` is a Dask collection. Asking does not import Dask."""
    return hasattr(type(data), "__dask_graph__")


def plain_array(array: Any) -> Any:
    """A device array that tracks no gradient, in a type that NumPy also has."""
    array = array.detach() if getattr(array, "requires_grad", False) else array
    xp = array_namespace(array)
    in_numpy = [getattr(xp, name, None) for name in ("float16", "float32", "float64")]
    if xp.isdtype(array.dtype, "real floating") and array.dtype not in filter(None, in_numpy):
        return xp.astype(array, xp.float32)
    return array


def read_source(data: Any, backend: Backend) -> Source:
    """Wrap X. Nothing is copied that need not be, and X is never changed."""
    if type(data) is np.ndarray:
        return _from_host_array(data, backend)
    if is_dask(data):
        raise TypeError("This takes data in memory, not a Dask collection. Call compute() on it.")
    if is_device_array(data):
        if backend_of(data).key == backend.key:
            return _from_device_array(data, backend)
        data = to_host(plain_array(data))
    if sparse.issparse(data):
        return _from_sparse(data, backend)
    if type(data).__module__.startswith("cupyx.scipy.sparse"):
        raise TypeError(
            "Sparse matrices are fitted on the CPU. Pass X.get() for a SciPy matrix, or"
            " X.toarray() to stay on the GPU."
        )
    if type(data).__name__ == "RecordBatch":
        data = sys.modules["pyarrow"].table(data)
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first, as with X.collect().")
    if isinstance(frame, nw.DataFrame):
        return _from_frame(frame, backend)
    try:
        array = data if np.ma.isMaskedArray(data) else np.asarray(data)
    except ValueError as error:
        raise ValueError(f"X is not a table with rows of equal length: {error}") from None
    if isinstance(data, list | tuple) and (array.dtype.kind in "US" or _has_rounded(array)):
        array = np.array(data, object)  # NumPy gave every value the type of some other column
    return _from_host_array(array, backend)


def _has_rounded(array: HostArray) -> bool:
    return array.dtype.kind == "f" and bool((np.abs(array) >= 2.0**53).any())


def _checked(shape: tuple[int, ...]) -> tuple[int, int]:
    if len(shape) != 2:
        advice = " Reshape your data: X.reshape(-1, 1) if it is one feature, or X.reshape(1, -1)"
        raise ValueError(
            f"Expected 2D array of rows and features, got shape {shape}."
            + (advice + " if it is one row." if len(shape) == 1 else "")
        )
    for size, what in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"Found array with 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
            )
    if shape[0] > MOST_ROWS:
        raise ValueError(f"X has {shape[0]:,} rows; the limit is {MOST_ROWS:,}.")
    return shape[0], shape[1]


def _from_host_array(array: HostArray, backend: Backend) -> Source:
    shape, numbers = _checked(array.shape), None
    if array.dtype.kind in "biuf" and not np.ma.isMaskedArray(array) and not may_merge(array):
        floats: HostArray = array.astype(float_type(array.dtype), copy=False)
        numbers = DenseTable(backend, backend.array(floats))
    text = array.dtype.kind in "UST"
    return Source(
        backend, shape, None, numbers, lambda j, name: from_array(array[:, j], name), text
    )


def _from_device_array(array: Any, backend: Backend) -> Source:
    xp = backend.xp
    shape = _checked(tuple(array.shape))
    array = plain_array(array)

    def read(feature: int, name: str) -> Column:
        return from_array(backend.host(xp.asarray(array[:, feature], copy=True)), name)

    if xp.isdtype(array.dtype, "complex floating"):
        return Source(backend, shape, None, None, read)
    if xp.isdtype(array.dtype, "integral"):
        # PyTorch cannot compare its wider unsigned types.
        is_wide = xp.isdtype(array.dtype, "unsigned integer") and array.dtype != xp.uint8
        sizes = xp.astype(array, xp.float64) if is_wide else array
        largest = max(int(xp.max(sizes)), -int(xp.min(sizes)))
        if largest >= 2**53:
            return Source(backend, shape, None, None, read)
        double = largest > 2**24
    else:
        double = array.dtype == xp.float64
    floats = xp.astype(array, xp.float64 if double else xp.float32, copy=False)
    return Source(backend, shape, None, DenseTable(backend, floats), read)


def _from_sparse(matrix: Any, backend: Backend) -> Source:
    shape = _checked(matrix.shape)
    if not isinstance(backend, CpuBackend):
        raise TypeError("Sparse matrices are fitted on the CPU. Leave `device` unset for them.")
    matrix = sparse.csc_array(matrix, copy=matrix.format == "csc")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()

    def read(feature: int, name: str) -> Column:
        return from_array(matrix[:, [feature]].toarray()[:, 0], name)

    if matrix.dtype.kind == "c":
        read(0, "X")
    if may_merge(matrix.data):
        for feature in np.flatnonzero(np.diff(matrix.indptr) > 1).tolist():
            stored = matrix.data[matrix.indptr[feature] : matrix.indptr[feature + 1]]
            from_array(stored, "").require_distinct(f"Column {feature}")
    floats = matrix.astype(float_type(matrix.dtype), copy=False)
    return Source(backend, shape, None, SparseTable(backend, floats), read)


def _from_frame(frame: nw.DataFrame[Any], backend: Backend) -> Source:
    shape, labels = _checked(frame.shape), frame.columns
    names = column_names(labels)
    numbers = None
    if isinstance(backend, CpuBackend) and (matrix := _as_sparse(frame)) is not None:
        numbers = _from_sparse(matrix, backend).numbers
    elif shape[0] < _COLUMNWISE_ROWS and (array := _in_one_piece(frame)) is not None:
        numbers = _from_host_array(array, backend).numbers

    def read(feature: int, name: str) -> Column:
        if frame.implementation.is_pandas():  # narwhals adds a fixed cost to each column
            series = frame.to_native()[labels[feature]]
            if series.ndim == 1 and isinstance(series.dtype, np.dtype) and series.dtype.kind == "f":
                return from_array(series.to_numpy(), name)
        return from_series(frame.get_column(labels[feature]), name)

    return Source(backend, shape, names, numbers, read)


def _as_sparse(frame: nw.DataFrame[Any]) -> Any:
    """A pandas frame of numbers as a sparse matrix, if most of its columns leave out zeros."""
    if not frame.implementation.is_pandas():
        return None
    source, sparse_type = frame.to_native(), nw.get_native_namespace(frame).SparseDtype

    def omits_zeros(dtype: Any) -> bool:
        return (
            isinstance(dtype, sparse_type)
            and not is_missing(dtype.fill_value)
            and dtype.fill_value == 0
        )

    dtypes = source.dtypes.tolist()
    if sparse_type not in set(map(type, dtypes)) or 2 * sum(map(omits_zeros, dtypes)) < len(dtypes):
        return None
    if not all(isinstance(t, np.dtype | sparse_type) and t.kind in "biuf" for t in dtypes):
        return None
    rows, values = [], []
    for _, series in source.items():
        if omits_zeros(series.dtype):
            rows.append(series.array.sp_index.indices)
            values.append(series.array.sp_values)
        else:
            rows.append(np.flatnonzero(dense := np.asarray(series)))
            values.append(dense[rows[-1]])
    stored, starts = np.concatenate(values), np.cumsum([0, *map(len, rows)])
    if any(part.dtype.kind in "iu" and may_merge(part) for part in values):
        return None
    return sparse.csc_array((stored, np.concatenate(rows), starts), source.shape)


def _in_one_piece(frame: nw.DataFrame[Any]) -> HostArray | None:
    """A frame of plain numbers as one array, if that loses nothing."""
    if frame.implementation.is_pandas():  # quicker than building a narwhals schema
        source = frame.to_native()
        kinds = {t.kind if isinstance(t, np.dtype) else "O" for t in set(source.dtypes.tolist())}
    else:
        source = frame
        kinds = {
            "f" if t.is_float() else "i" if t.is_integer() else "O" for t in frame.schema.dtypes()
        }
    if not kinds <= set("fiu"):
        return None
    array = source.to_numpy()
    return array if kinds == {"f"} or not _has_rounded(array) else None
