"""One column of the user's data, on the host: floats, or labels with a code for each row."""

import datetime
import decimal
import itertools
import math
import numbers
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._backends import HostArray
from .._model.schema import Category, Kind
from .._model.views import date_text
from .text import is_gap

_EXACT = 2**53
_NUMBERS = (numbers.Real, decimal.Decimal, np.bool_)


@dataclass(frozen=True)
class Column:
    """Values in one of four kinds. Dates and durations are in seconds."""

    kind: Kind
    values: HostArray  # floats, NaN if missing; for categories, places in `labels`, -1 if missing
    labels: Sequence[Any] = ()
    exact: HostArray | None = None  # the values before conversion, if floats may have merged some
    is_text: bool = False  # categories only because they came as text, and not by their type
    levels: Sequence[Category] | None = None  # of an ordered type: all that it declares, in order

    @property
    def is_empty(self) -> bool:
        """Whether every value is missing, so that the column can stand for any kind."""
        if self.kind == "category":
            return bool((self.values < 0).all())
        return bool(np.isnan(self.values[:1]).all() and np.isnan(self.values).all())

    def with_gaps(self, missing: HostArray) -> "Column":
        """This column spread over the places that are not `missing`."""
        filler = -1 if self.kind == "category" else np.nan
        values = np.full(len(missing), filler, self.values.dtype)
        values[~missing] = self.values
        return replace(self, values=values)

    def relabelled(self, labels: Sequence[Any]) -> "Column":
        """These categories under other labels. Equal ones merge, and None or NaN is missing."""
        merged, places = _without_missing(*distinct(labels))
        return replace(self, values=np.append(places, -1)[self.values], labels=merged)

    def as_numbers(self, of_labels: Sequence[float]) -> "Column":
        """These categories as numbers, given the number of each label."""
        known = self.relabelled(of_labels)
        return _from_numbers(known.labels, known.values)

    def as_categories(self) -> "Column":
        """Each distinct value as a category."""
        if self.kind == "category":
            return self
        missing = np.isnan(self.values)
        exact = self.exact if self.kind == "number" else None
        labels, places = np.unique(
            self.values[~missing] if exact is None else exact, return_inverse=True
        )
        plain = [
            plain_label(label) if self.kind == "number" else _time_label(self.kind, label)
            for label in labels.tolist()
        ]
        return Column("category", places, plain).with_gaps(missing)

    def require_distinct(self, name: str) -> None:
        """Refuse values that differ, but not as float64."""
        if self.exact is not None:
            present = self.values[~np.isnan(self.values)]
            if len(np.unique(present)) < len(np.unique(self.exact)):
                raise ValueError(
                    f"{name} has values that differ too little for float64 to tell them apart."
                    " Subtract an offset from them, or round them."
                )


def is_missing(value: object) -> bool:
    """Whether a Python object stands for no value."""
    if value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return bool(value != value)  # NaN and NaT


def plain_label(value: Any) -> Category:
    """A category as a value that JSON can hold, and that equal categories share."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if _is_time(type(value)):
        column = _from_times(np.array([_as_time(value)]))
        return _time_label(column.kind, float(column.values[0]))
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Real | decimal.Decimal):
        whole = isinstance(value, numbers.Integral) or float(value).is_integer()
        return operator.index(math.floor(value)) if whole else float(value)
    if type(value).__name__ == "Interval":
        ends = f"{plain_label(value.left)}, {plain_label(value.right)}"
        return "(["[value.closed_left] + ends + ")]"[value.closed_right]
    return str(value)


def _time_label(kind: Kind, seconds: float) -> str:
    return f"{seconds!r} s" if kind == "duration" else date_text(seconds)


def distinct(values: Sequence[Any]) -> tuple[list[Any], HostArray]:
    """The different values in order of appearance, and each value's place among them."""
    places = dict.fromkeys(values, 0)
    places.update(zip(places, range(len(places)), strict=True))
    return list(places), np.fromiter(map(places.__getitem__, values), np.int64, len(values))


def float_type(dtype: np.dtype[Any]) -> type:
    """float32 if it holds every value of a numeric type, otherwise float64."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def may_merge(values: HostArray) -> bool:
    """Whether float64 may be too coarse for these numbers."""
    if values.dtype.kind == "f":
        return values.dtype.itemsize > 8
    wide = values.dtype.itemsize == 8 and values.size > 0
    return wide and bool(values.max() > _EXACT or values.min() < -_EXACT)


def from_series(series: nw.Series[Any], name: str) -> Column:
    """A column of a data frame."""
    native, is_pandas = series.to_native(), series.implementation.is_pandas()
    if is_pandas and native.dtype == object:  # narwhals would judge it by its first cells
        return _from_objects(native, name, _factorize)
    dtype = series.dtype
    if dtype.is_nested():
        raise TypeError(f"{name} holds {dtype} values. Give each part a column of its own.")
    if isinstance(dtype, nw.Datetime) and dtype.time_zone is not None:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype.is_float() and (floats := series.to_numpy()).dtype.kind == "f":
        return from_array(floats, name)
    if isinstance(dtype, nw.String | nw.Categorical | nw.Enum):
        found = _factorize(native) if is_pandas else distinct(series.to_list())
        labels, places = _without_missing(*found)
        column = Column("category", places, list(map(plain_label, labels)))
        if isinstance(dtype, nw.String):
            return replace(column, is_text=True)
        return replace(column, levels=_ordered_levels(series))
    missing = series.is_null().to_numpy()
    if not missing.any():
        return from_array(series.to_numpy(), name)
    # With the gaps in, integers would come as floats.
    return from_array(series.filter(~series.is_null()).to_numpy(), name).with_gaps(missing)


def _factorize(series: Any) -> tuple[list[Any], HostArray]:
    """As `distinct`, for a pandas series: far quicker than going through a list."""
    places, labels = series.factorize()
    return labels.tolist(), places


def _ordered_levels(series: nw.Series[Any]) -> list[Category] | None:
    """The levels of a categorical type that promises an order, which polars' Enum does not."""
    if series.implementation.is_polars():
        return None
    if series.implementation.is_pandas() and series.to_native().dtype != "category":
        series = nw.from_native(series.to_frame().to_arrow().column(0), series_only=True)
    if not nw.is_ordered_categorical(series):
        return None
    levels = series.cat.get_categories().to_list()
    return [plain_label(level) for level in levels if not is_missing(level)]


def _without_missing(labels: list[Any], places: HostArray) -> tuple[list[Any], HostArray]:
    """The labels that are present, and each row's place among them: -1 if it is missing."""
    kept = [type(label) is str or not is_missing(label) for label in labels]
    if not all(kept):
        places = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[places]
    return list(itertools.compress(labels, kept)), places


def from_array(values: HostArray, name: str) -> Column:
    """A one-dimensional NumPy array, masked or not."""
    if np.ma.isMaskedArray(values):
        missing = np.ma.getmaskarray(values)
        return from_array(np.ma.getdata(values)[~missing], name).with_gaps(missing)
    kind = values.dtype.kind
    if kind in "biuf":
        floats: HostArray = values.astype(float_type(values.dtype), copy=False)
        exact = values[~np.isnan(floats)] if may_merge(values) else None
        return Column("number", floats, exact=exact)
    if kind in "mM":
        return _from_times(values)
    if kind in "OUST":
        return _from_objects(values.tolist(), name, distinct)
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} holds complex numbers.")
    raise TypeError(f"{name} has the type {values.dtype}, which is neither numbers nor text.")


def _from_times(values: HostArray) -> Column:
    """Whole seconds and the rest are converted apart, so that the unit makes no difference."""
    missing = np.isnat(values)
    present = values[~missing]
    seconds = present.astype(f"{values.dtype.kind}8[s]")
    nanoseconds = (present - seconds).astype("m8[ns]").astype(np.int64)
    floats = seconds.astype(np.int64) + nanoseconds / 1e9
    kind: Kind = "datetime" if values.dtype.kind == "M" else "duration"
    return Column(kind, floats, exact=present if nanoseconds.any() else None).with_gaps(missing)


def _from_objects(
    values: Any, name: str, find: Callable[[Any], tuple[list[Any], HostArray]]
) -> Column:
    """Python objects, of which `find` gives the distinct ones and each row's place among them."""
    try:
        labels, places = find(values)
    except TypeError as error:
        raise TypeError(
            f"{name} holds containers ({error}): each argument must be a string or a number."
        ) from None
    present, places = _without_missing(labels, places)
    types = set(map(type, present))
    if all(issubclass(kind, _NUMBERS) and not _is_time(kind) for kind in types):
        return _from_numbers(present, places)
    if not any(map(_is_time, types)):
        if all(issubclass(kind, (str, bytes, *_NUMBERS)) for kind in types):
            return Column("category", places, list(map(plain_label, present)), is_text=True)
    elif all(_is_time(type(value)) or is_gap(value) for value in present):
        times, places = _without_missing([None if is_gap(v) else v for v in present], places)
        missing = places < 0
        moments = np.array([_as_time(value) for value in times])
        return _from_times(moments[places[~missing]]).with_gaps(missing)
    found = ", ".join(sorted(kind.__name__ for kind in types))
    raise TypeError(
        f"{name} holds {found}: each argument must be a string, or each a number."
        " Convert the column to one of those."
    )


def _from_numbers(labels: Sequence[Any], places: HostArray) -> Column:
    """Python's numbers, and each row's place among them."""
    floats = np.array([*labels, np.nan], np.float64)
    values, exact = floats[places], None
    if len(np.unique(floats[:-1])) < len(labels) or _has_large(floats):
        exact = np.array(labels, object)[places[~np.isnan(values)]]
    return Column("number", values, exact=exact)


def _has_large(floats: HostArray) -> bool:
    return bool((np.abs(floats) >= _EXACT).any())


def _is_time(kind: type) -> bool:
    times = datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64
    return issubclass(kind, times) or kind.__name__ == "Period"


def _as_time(value: Any) -> Any:
    """A period counts as its start, and a time of day as the time since midnight."""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value, None) - datetime.datetime.min
    value = getattr(value, "start_time", value)
    if hasattr(value, "to_numpy"):  # pandas keeps nanoseconds, and converts to UTC
        return value.to_numpy()
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    is_duration = isinstance(value, datetime.timedelta | np.timedelta64)
    return np.timedelta64(value) if is_duration else np.datetime64(value)
