"""Labels, targets and sample weights, checked and put on the device."""

import numbers
import warnings
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_pandas_dataframe, is_pandas_series
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from .._backends import Array, Backend, HostArray, backend_of, is_device_array, to_host
from .columns import distinct, from_array, is_missing
from .sources import is_dask, plain_array


def read_labels(
    values: Any, backend: Backend, n_rows: int, name: str = "y"
) -> tuple[HostArray, Array]:
    """The sorted classes, and the (rows,) number of each row's class."""
    labels = _vector(values, backend, n_rows, name)
    if is_device_array(labels) and backend.xp.isdtype(labels.dtype, "unsigned integer"):
        labels = to_host(labels)  # PyTorch cannot search its wider unsigned types
    if not is_device_array(labels) and labels.dtype.kind in "OUST":
        found, places = distinct(labels.tolist())
        classes = _object_classes(found, labels.dtype)
        order = np.argsort(classes)
        return classes[order], backend.array(np.argsort(order)[places])

    owner = backend_of(labels)
    xp = owner.xp
    if labels.dtype == xp.bool:
        bits, inverse = read_labels(xp.astype(labels, xp.int8), backend, n_rows)
        return bits.astype(bool), inverse
    if xp.isdtype(labels.dtype, "complex floating"):
        raise ValueError("Complex data not supported: y holds complex numbers.")
    found = xp.sort(xp.unique_values(labels))
    classes = owner.host(found)
    _check_discrete(classes)
    inverse = xp.searchsorted(found, labels)
    return classes, inverse if is_device_array(labels) else backend.array(inverse)


def labels_among(
    classes: HostArray, values: Any, backend: Backend, n_rows: int, strict: bool = True
) -> Array:
    """The (rows,) number of each label among a model's classes.

    Unless `strict`, a new label of the same kind gets -1.
    """
    found, inverse = read_labels(values, backend, n_rows)
    return backend.gather(backend.array(class_numbers(classes, found, strict)), inverse)


def class_numbers(classes: HostArray, labels: HostArray, strict: bool) -> HostArray:
    """The number of each of some distinct labels among `classes`, as in `labels_among`."""
    known = {label: number for number, label in enumerate(classes.tolist())}
    unknown = [label for label in labels.tolist() if label not in known]
    if unknown and (strict or isinstance(unknown[0], str) != isinstance(classes[0], str)):
        raise ValueError(f"These labels were not among the training labels: {unknown[:10]}.")
    return np.array([known.get(label, -1) for label in labels.tolist()], np.int64)


def read_numbers(values: Any, backend: Backend, n_rows: int, name: str) -> Array:
    """(rows,) finite float64."""
    xp = backend.xp
    vector = _vector(values, backend, n_rows, name)
    if not is_device_array(vector):
        column = from_array(vector, name)
        if column.kind != "number":
            words = (label for label in column.labels if isinstance(label, str))
            example = next(words, vector[0])
            raise ValueError(f"{name} must hold numbers, not values like {example!r}.")
        vector = backend.array(column.values)
    vector = xp.astype(backend.exact(vector), xp.float64, copy=False)
    if not xp.all(xp.isfinite(vector)):
        found = "NaN or a missing value" if xp.any(xp.isnan(vector)) else "infinity"
        raise ValueError(f"Input {name} contains {found}.")
    return vector


def read_weights(values: Any, backend: Backend, n_rows: int, name: str) -> Array | None:
    """(rows,) float64 of at least zero, not all zero; None if there are no weights."""
    if values is None:
        return None
    if isinstance(values, numbers.Real):
        values = np.full(n_rows, values)
    weights = read_numbers(values, backend, n_rows, name)
    if backend.xp.any(weights < 0):
        raise ValueError(f"Negative values in {name}: weights must be zero or more.")
    if not backend.xp.any(weights > 0):
        raise ValueError(f"Every weight in {name} is zero; at least one must be non-zero.")
    return weights


def warn_if_misaligned(X: Any, y: Any, sample_weight: Any = None, suffix: str = "") -> None:
    """Warn if pandas arguments have the same index labels in different orders.

    Rows are paired by position, which is then unlikely to be what the user meant. `suffix` is
    "_val" for the validation arguments.
    """
    arguments = {"X": X, "y": y, "sample_weight": sample_weight}
    indexes = [
        (name + suffix, values.index)
        for name, values in arguments.items()
        if is_pandas_dataframe(values) or is_pandas_series(values)
    ]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        comparable = len(index) == len(first) and index.nlevels == first.nlevels
        if comparable and not index.equals(first) and _same_labels(index, first):
            warnings.warn(
                f"{first_name} and {name} have the same index labels in different orders, but rows"
                f" are paired by position. To pair them by label, pass {name}.loc[{first_name}"
                f".index]. If the positions are right, pass {name}.to_numpy().",
                UserWarning,
                stacklevel=3,
            )


def _same_labels(first: Any, second: Any) -> bool:
    return bool(first.isin(second).all() and second.isin(first).all())


def _vector(values: Any, backend: Backend, n_rows: int, name: str) -> Any:
    """A one-dimensional array of the right length: on the backend's device, or else NumPy."""
    if values is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if sparse.issparse(values):
        raise ValueError(f"{name} is sparse; pass it as a dense vector.")
    in_place = (
        not is_dask(values) and is_device_array(values) and backend_of(values).key == backend.key
    )
    vector = plain_array(values) if in_place else host_vector(values, name)
    if name in ("y", "y_val") and vector.ndim == 2 and vector.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"{name} should be a 1d array, got one of shape {tuple(vector.shape)}.")
    if vector.shape[0] != n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples:"
            f" {'X_val' if name.endswith('_val') else 'X'} has {n_rows} rows, but {name} has"
            f" {vector.shape[0]}."
        )
    return vector


def host_vector(values: Any, name: str) -> HostArray:
    """Any kind of vector as NumPy."""
    values = values.compute() if is_dask(values) else values
    values = to_host(plain_array(values)) if is_device_array(values) else values
    series = nw.from_native(values, pass_through=True, allow_series=True)
    if isinstance(series, nw.Series):
        if series.null_count():
            raise ValueError(f"Input {name} contains NaN or a missing value.")
        return np.asarray(series.to_numpy())
    if np.ma.is_masked(values):
        raise ValueError(f"Input {name} contains a missing value: it is masked.")
    vector = np.asarray(values)
    if isinstance(values, list | tuple) and vector.dtype.kind == "U":
        objects = np.array(values, object)
        if set(map(type, objects.flat)) - {str, np.str_}:
            return objects  # NumPy would have turned the others into text
    return vector


def _object_classes(found: list[Any], dtype: np.dtype[Any]) -> HostArray:
    if any(is_missing(label) for label in found):
        raise ValueError("Input y contains NaN or a missing value.")
    if all(isinstance(label, str) for label in found):
        return np.array(
            [str.__str__(label) for label in found], object if dtype.kind == "T" else dtype
        )
    if all(isinstance(label, numbers.Real | np.bool_) for label in found):
        classes = np.array(found)
        _check_discrete(classes)
        return classes
    types = ", ".join(sorted({type(label).__name__ for label in found}))
    raise ValueError(
        f"Unknown label type: y holds {types}. Use only strings or only numbers,"
        " as with y.astype(str)."
    )


def _check_discrete(classes: HostArray) -> None:
    if classes.dtype.kind not in "biuf":
        raise ValueError(f"Unknown label type: y holds {classes.dtype}. Use strings or numbers.")
    if not np.isfinite(classes).all():
        found = "NaN or a missing value" if np.isnan(classes).any() else "infinity"
        raise ValueError(f"Input y contains {found}.")
    if classes.dtype.kind == "f" and (classes != np.rint(classes)).any():
        raise ValueError(
            "Unknown label type: continuous. A classifier takes discrete classes; for a numeric"
            " target use AdaBoostRegressor."
        )
