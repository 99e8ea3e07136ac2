"""Finding the code of each value in a categorical column, and noticing when few have one."""

import math
import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from .._backends import HostArray
from .._model.schema import Category, Schema
from .columns import Column
from .dataset import Dataset
from .text import as_number, is_gap, loose_form

# A feature is closed if at most this share of new rows should have a new category. Chance then
# gives a majority of them, in at least this many rows, in fewer than one batch in 50,000.
_MOST_NEW_SHARE = 0.2
_UNSEEN_ROWS = 20


def is_closed(column: Column, codes: Mapping[Category, int], data: Dataset) -> bool:
    """Whether new rows should seldom bring a category that has no code, as they would in ids.

    By Good and Turing's estimate, new categories are as common as those that were seen once.
    """
    host = data.backend.host
    places = column.values if data.rows is None else column.values[host(data.rows)]
    counts = None if data.counts is None else host(data.counts)
    observations = np.bincount(places + 1, counts, len(column.labels) + 1)[1:]
    new = np.array([label not in codes for label in column.labels], bool)
    if column.levels is None:
        new |= observations <= 1
    return bool(observations[new].sum() < _MOST_NEW_SHARE * observations.sum())


def category_values(
    column: Column, schema: Schema, feature: int, name: str, predicting: bool
) -> HostArray:
    """The (rows,) float32 codes of a column of categories: NaN for gaps and unseen values."""
    codes, labels = schema.codes[feature], column.labels
    found = np.array([*(codes.get(label, np.nan) for label in labels), np.nan], np.float32)
    unseen = np.flatnonzero(np.isnan(found[:-1])).tolist()
    if unseen and schema.cleans_text:
        loose = _loose_codes(schema, feature)
        found[unseen] = [loose.get(loose_form(labels[place]), np.nan) for place in unseen]
        unseen = [p for p in np.flatnonzero(np.isnan(found[:-1])).tolist() if not is_gap(labels[p])]
    values = found[column.values]
    if codes and unseen and np.isnan(found).all():
        _require_same_type(list(codes), [labels[p] for p in unseen], schema.cleans_text, name)
    if predicting and unseen and feature in schema.closed:
        rows = np.bincount(column.values + 1, minlength=len(labels) + 1)[1:][unseen]
        n_unseen, n_seen = int(rows.sum()), np.count_nonzero(~np.isnan(values))
        if n_unseen >= _UNSEEN_ROWS and n_unseen > n_seen:
            warnings.warn(
                f"{name} has categories that were not seen in training in {n_unseen:,} of"
                f" {len(values):,} rows, such as {labels[unseen[rows.argmax()]]!r}. They count as"
                f" missing. Training had values such as {next(iter(codes))!r}.",
                UserWarning,
                stacklevel=2,
            )
    return values


def _loose_codes(schema: Schema, feature: int) -> dict[Category, float]:
    """The code of each loose form: NaN if categories with different codes share it."""
    if feature not in schema.loose_codes:
        loose: dict[Category, float] = {}
        for label, code in schema.codes[feature].items():
            form = loose_form(label)
            loose[form] = code if loose.get(form, code) == code else math.nan
        schema.loose_codes[feature] = loose
    return schema.loose_codes[feature]


def _require_same_type(
    known: Sequence[Category], labels: Sequence[Category], cleans_text: bool, name: str
) -> None:
    """Unseen categories are missing, but words for numbers, or the reverse, are a mistake."""

    def is_text(label: Category) -> bool:
        return isinstance(label, str)

    def is_word(label: Category) -> bool:
        return as_number(label) is None

    for test in (is_text, is_word) if cleans_text else (is_text,):
        now = set(map(test, labels))
        if any(test(label) in now for label in known):
            return
    before, after = ("text", "numbers") if is_text(known[0]) else ("numbers", "text")
    raise ValueError(f"{name} held {before} at fit, but holds {after}, such as {labels[0]!r}.")
