"""Learning a schema from the training data, and encoding any X by it."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._backends import HostArray
from .._model.schema import Category, Kind, Kinds, Schema, are_text, require_distinct_names
from .._model.shares import count_shares
from .._model.tables import ColumnTable, DenseTable, SparseTable, Table
from .categories import category_codes
from .columns import Column
from .dataset import Dataset
from .matching import category_values, is_closed
from .sources import Source
from .text import as_number, as_numbers, is_gap, refuse_unread_values, warn_of_rare_codes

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
    codes_are_numbers: bool,
) -> tuple[Schema, Table, Table | None]:
    """The schema, the training table, and the validation table: of `other`, or else of `source`."""
    if earlier is None:
        schema, table = _learn_schema(source, training, categorical, codes_are_numbers)
    else:
        schema, table = earlier, encode(source, earlier, owner)
        for feature in () if source.numbers else set(range(source.shape[1])) - schema.codes.keys():
            source.column(feature).require_distinct(source.describe(feature))
    held = None
    if validation is not None:
        held = validation.rows_of(encode(other, schema, owner) if other else table)
    matrix = training.rows_of(table).for_training()
    shares = count_shares(schema, matrix, training.masses(even=True))
    return replace(schema, shares=shares), matrix, held


def _learn_schema(
    source: Source, data: Dataset, categorical: Any, codes_are_numbers: bool
) -> tuple[Schema, Table]:
    """The schema of the training rows, and all rows of the source encoded by it."""
    require_distinct_names(source.names)
    declared = declared_features(categorical, source.names, source.shape[1])
    if declared:
        source = _not_sparse(
            source, "A sparse X cannot have categorical_features. One-hot encode them."
        )
    if source.all_text and len(declared) < source.shape[1] and not codes_are_numbers:
        raise ValueError(
            "X is all text: NumPy turns every column into text if one is. Use dtype=object or a"
            " data frame, or list every column in categorical_features."
        )
    columns: dict[int, Column] = {}
    kinds: dict[int, Kind] = {}
    codes: dict[int, dict[Category, int]] = {}
    for feature in sorted(declared) if source.numbers else range(source.shape[1]):
        name = source.describe(feature)
        column = columns[feature] = _as_meant(
            source.column(feature), feature in declared, codes_are_numbers, name
        )
        if column.kind != "category":
            column.require_distinct(name)
        elif categorical is None:
            raise ValueError(f"{name} holds categories, but categorical_features is None.")
        elif column.levels is None:
            codes[feature] = category_codes(column, data, name)
            if codes[feature].keys().isdisjoint(column.labels):  # ids: there is nothing to match
                columns[feature] = Column("category", np.full_like(column.values, -1))
        else:
            codes[feature] = {
                level: code for code, level in enumerate(dict.fromkeys(column.levels))
            }
        kind = "empty" if feature not in codes and column.is_empty else column.kind
        if kind != "number":
            kinds[feature] = kind
    if source.names and isinstance(source.numbers, DenseTable):  # it may have text there later
        first_row = source.backend.host(source.numbers.matrix[0, :])
        for feature in np.flatnonzero(np.isnan(first_row)).tolist():
            if feature not in codes and source.column(feature).is_empty:
                kinds[feature] = "empty"
    schema = Schema(
        source.names,
        Kinds(source.shape[1], kinds),
        codes,
        ordered=frozenset(j for j in codes if columns[j].levels is not None),
        closed=frozenset(j for j in codes if is_closed(columns[j], codes[j], data)),
    )
    return schema, _table(source, schema, columns)


def _as_meant(column: Column, declared: bool, codes_are_numbers: bool, name: str) -> Column:
    """A training column as what it stands for: text may be numbers, and numbers may be codes."""
    if column.kind != "category":
        return column.as_categories() if declared else column
    labels, is_free = column.labels, column.is_text and not declared
    numbers = as_numbers(labels)
    if all(map(is_gap, labels)) and len(labels) + bool((column.values < 0).any()) > 1:
        numbers = None  # with no number among them, "None" and "NA" are two answers
    if numbers is not None and codes_are_numbers and not _are_too_long(numbers):
        return column.as_numbers(numbers)
    if column.levels is not None:
        return column
    if numbers is None:
        if is_free:
            refuse_unread_values(labels, name)
    elif is_free and not _are_codes(labels, numbers):
        return column.as_numbers(numbers)
    elif any(map(is_gap, labels)):
        column = column.relabelled([None if is_gap(label) else label for label in labels])
    elif is_free and not _are_too_long(numbers):
        warn_of_rare_codes(labels, len(column.values), name)
    if column.is_text and set(map(type, column.labels)) - {str}:
        # A reader that works in chunks gives "5" in one and 5 in another.
        return column.relabelled(list(map(str, column.labels)))
    return column


def _are_codes(labels: Sequence[Category], numbers: Sequence[float]) -> bool:
    """Whether labels that all spell numbers or gaps are names all the same.

    A file's reader would have read whole numbers that have no gap marker or padding, so someone
    chose to make them text.
    """
    is_bare = all(isinstance(label, str) and label == label.strip() for label in labels)
    if is_bare and labels and all(isinstance(number, int) for number in numbers):
        return True
    return _are_too_long(numbers)


def _are_too_long(numbers: Sequence[float]) -> bool:
    """Whether float64 would merge some whole numbers, which can then only be ids."""
    whole = [number for number in numbers if isinstance(number, int)]
    return len(set(map(float, whole))) < len(set(whole))


def _not_sparse(source: Source, refusal: str) -> Source:
    """The source in a form that can hold categories: a sparse frame is read column by column."""
    if not isinstance(source.numbers, SparseTable):
        return source
    if not source.names:
        raise ValueError(refusal)
    return replace(source, numbers=None)


def encode(source: Source, schema: Schema, owner: str, used: Iterable[int] | None = None) -> Table:
    """The source as features. If those `used` by a model are given, only they need be there."""
    check_columns(source.names, source.shape[1], schema, owner)
    if source.numbers and schema.only_numbers:
        return source.numbers
    source = _not_sparse(source, f"X is sparse, but {owner} was fitted with categories or dates.")
    features = {j for j, kind in schema.other_kinds.items() if kind != "empty"}
    if not source.numbers:
        features = set(range(len(schema.kinds)))
    if used is not None:
        # Text in a numeric column is a mistake in the data, even if no learner would see it.
        features -= schema.codes.keys() - set(used)
    columns = {feature: source.column(feature) for feature in sorted(features)}
    return _table(source, schema, columns, predicting=used is not None)


def _table(
    source: Source, schema: Schema, columns: Mapping[int, Column], predicting: bool = False
) -> Table:
    encoded = {
        j: category_values(column.as_categories(), schema, j, source.describe(j), predicting)
        if j in schema.codes
        else _numeric_values(column, schema, j, source.describe(j))
        for j, column in columns.items()
    }
    if source.numbers is None:
        return ColumnTable(source.backend, encoded, source.shape[0])
    if not encoded:
        return source.numbers
    matrix = source.backend.xp.asarray(source.numbers.matrix, copy=True)
    for feature, values in encoded.items():
        matrix[:, feature] = source.backend.array(values, matrix.dtype)
    return DenseTable(source.backend, matrix)


def _numeric_values(column: Column, schema: Schema, feature: int, name: str) -> HostArray:
    """The floats of a feature that is not categorical."""
    kind, example = schema.kinds[feature], ""
    if column.kind == "category" and kind != "empty":
        numbers = [
            as_number(label) if schema.cleans_text or not isinstance(label, str) else None
            for label in column.labels
        ]
        if None in numbers:
            example = f", such as {column.labels[numbers.index(None)]!r}"
        else:
            column = Column("number", np.array([*numbers, np.nan], np.float64)[column.values])
    if column.kind == kind:
        return column.values
    if kind == "empty" or column.is_empty:
        return np.full(len(column.values), np.nan, np.float32)
    raise ValueError(
        f"{name} held {_KIND_WORDS[kind]} at fit, but holds {_KIND_WORDS[column.kind]}{example}."
    )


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
    if names != fitted and are_text(names) != are_text(fitted):
        names, fitted = _unless_positions(names), _unless_positions(fitted)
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


def _unless_positions(names: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """None for the labels 0, 1, 2, ... of a frame that was made without names."""
    unnamed = names and not are_text(names) and names == tuple(map(str, range(len(names))))
    return None if unnamed else names
