"""Learning a schema from the training data, and encoding any X by it."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._backends import HostArray
from .._model.schema import Category, Kind, Schema, are_text
from .._model.tables import ColumnTable, DenseTable, SparseTable, Table
from .categories import category_codes
from .columns import Column
from .dataset import Dataset
from .sources import Source

_KIND_WORDS = {
    "number": "numbers",
    "datetime": "dates",
    "duration": "durations",
    "category": "text",
}


def encode_for_fit(
    source: Source,
    other: Source | None,
    training: Dataset,
    validation: Dataset | None,
    categorical: Any,
    earlier: Schema | None,
    owner: str,
) -> tuple[Schema, Table, Table | None]:
    """The schema, the training table, and the validation table: of `other`, or else of `source`."""
    if earlier is None:
        schema, table = _learn_schema(source, training, categorical)
    else:
        schema, table = earlier, encode(source, earlier, owner)
        for feature in () if source.numbers else set(range(source.shape[1])) - schema.codes.keys():
            source.column(feature).require_distinct(source.describe(feature))
    held = None
    if validation is not None:
        held = validation.rows_of(encode(other, schema, owner) if other else table)
    return schema, training.rows_of(table).for_training(), held


def _learn_schema(source: Source, data: Dataset, categorical: Any) -> tuple[Schema, Table]:
    """The schema of the training rows, and all rows of the source encoded by it."""
    declared = declared_features(categorical, source.names, source.shape[1])
    if declared and isinstance(source.numbers, SparseTable):
        raise ValueError("A sparse X cannot have categorical_features. One-hot encode them.")
    if source.all_text and len(declared) < source.shape[1]:
        raise ValueError(
            "X is all text: NumPy turns every column into text if one is. Use dtype=object or a"
            " data frame, or list every column in categorical_features."
        )
    features = sorted(declared) if source.numbers else range(source.shape[1])
    columns = {feature: source.column(feature) for feature in features}
    codes = {}
    for feature, column in columns.items():
        name = source.describe(feature)
        if feature in declared or column.kind == "category":
            if categorical is None:
                raise ValueError(f"{name} holds categories, but categorical_features is None.")
            columns[feature] = column.as_categories()
            codes[feature] = category_codes(columns[feature], data, name)
        else:
            column.require_distinct(name)
    kinds: list[Kind] = ["number"] * source.shape[1]
    for feature, column in columns.items():
        kinds[feature] = "empty" if feature not in codes and column.is_empty else column.kind
    if source.numbers and source.names:  # a frame may have text there later
        for feature in np.flatnonzero(
            np.isnan(source.backend.host(source.numbers.matrix[0, :]))
        ).tolist():
            if feature not in codes and source.column(feature).is_empty:
                kinds[feature] = "empty"
    schema = Schema(source.names, tuple(kinds), codes)
    return schema, _table(source, schema, columns)


def encode(source: Source, schema: Schema, owner: str, used: Iterable[int] | None = None) -> Table:
    """The source as features, of which only those `used` need be there."""
    check_columns(source.names, source.shape[1], schema, owner)
    if source.numbers and schema.only_numbers:
        return source.numbers
    if isinstance(source.numbers, SparseTable):
        raise ValueError(f"X is sparse, but {owner} was fitted with categories or dates.")
    features = {j for j, kind in enumerate(schema.kinds) if kind not in ("number", "empty")}
    if not source.numbers:
        features = set(range(len(schema.kinds)))
    if used is not None:
        # Text in a numeric column is a mistake in the data, even if no learner would see it.
        features -= schema.codes.keys() - set(used)
    return _table(source, schema, {feature: source.column(feature) for feature in sorted(features)})


def _table(source: Source, schema: Schema, columns: Mapping[int, Column]) -> Table:
    encoded = {j: _encode(column, schema, j, source.describe(j)) for j, column in columns.items()}
    if source.numbers is None:
        return ColumnTable(source.backend, encoded, source.shape[0])
    if not encoded:
        return source.numbers
    matrix = source.backend.xp.asarray(source.numbers.matrix, copy=True)
    for feature, values in encoded.items():
        matrix[:, feature] = source.backend.array(values, matrix.dtype)
    return DenseTable(source.backend, matrix)


def _encode(column: Column, schema: Schema, feature: int, name: str) -> HostArray:
    kind = schema.kinds[feature]
    if kind == "category":
        return _encode_categories(column.as_categories(), schema.codes[feature], name)
    if column.kind == "category" and not any(isinstance(label, str) for label in column.labels):
        column = Column("number", np.array([*column.labels, np.nan], np.float64)[column.values])
    if column.kind == kind:
        return column.values
    if kind == "empty" or column.is_empty:
        return np.full(len(column.values), np.nan, np.float32)
    raise ValueError(
        f"{name} held {_KIND_WORDS[kind]} at fit, but holds {_KIND_WORDS[column.kind]}."
    )


def _encode_categories(column: Column, codes: Mapping[Category, int], name: str) -> HostArray:
    """Unseen categories become missing, but text in place of numbers is a mistake."""
    found = np.array([*(codes.get(label, np.nan) for label in column.labels), np.nan], np.float32)
    if codes and column.labels and np.isnan(found).all():
        was_text, is_text = (
            {isinstance(label, str) for label in labels} for labels in (codes, column.labels)
        )
        if was_text.isdisjoint(is_text):
            before, now = ("text", "numbers") if True in was_text else ("numbers", "text")
            raise ValueError(f"{name} held {before} at fit, but holds {now}.")
    return found[column.values]


def declared_features(categorical: Any, names: tuple[str, ...] | None, count: int) -> set[int]:
    """The positions that `categorical_features` gives, by name, by position or as a mask."""
    if categorical is None or isinstance(categorical, str):
        return set()
    chosen = list(categorical)
    if chosen and all(isinstance(item, bool | np.bool_) for item in chosen):
        if len(chosen) != count:
            raise ValueError(
                f"categorical_features masks {len(chosen)} columns, but X has {count}."
            )
        return set(np.flatnonzero(chosen).tolist())
    positions = {name: position for position, name in enumerate(names or ())}
    places = [positions.get(item) if isinstance(item, str) else item for item in chosen]
    unknown = [
        item
        for item, place in zip(chosen, places, strict=True)
        if not isinstance(place, int | np.integer) or not -count <= place < count
    ]
    if unknown:
        raise ValueError(f"categorical_features names columns that X does not have: {unknown}.")
    return {int(place) % count for place in places if place is not None}


def check_columns(names: tuple[str, ...] | None, count: int, schema: Schema, owner: str) -> None:
    """Refuse columns other than those of the fit, in scikit-learn's words."""
    fitted = schema.names
    if names and fitted and names != fitted:
        problems = {
            "Feature names unseen at fit time:": sorted(set(names) - set(fitted)),
            "Feature names seen at fit time, yet now missing:": sorted(set(fitted) - set(names)),
        }
        if not any(problems.values()):
            moved = [name for name, old in zip(names, fitted, strict=True) if name != old]
            problems = {"Feature names must be in the same order as they were in fit.": moved}
        lines = ["The feature names should match those that were passed during fit."]
        for title, culprits in problems.items():
            if culprits:
                lines += [title, *(f"- {name}" for name in culprits[:20])]
                lines += ["- ..."] * (len(culprits) > 20)
        raise ValueError("\n".join(lines) + "\n")
    if count != len(schema.kinds):
        raise ValueError(
            f"X has {count} features, but {owner} is expecting {len(schema.kinds)} features"
            " as input."
        )
    if are_text(fitted) and not names:
        message = f"X does not have valid feature names, but {owner} was fitted with feature names"
        warnings.warn(message, UserWarning, stacklevel=2)
    if are_text(names) and not fitted:
        message = f"X has feature names, but {owner} was fitted without feature names"
        warnings.warn(message, UserWarning, stacklevel=2)
