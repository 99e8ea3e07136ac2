"""Which categories get a code."""

from collections.abc import Sequence

import numpy as np

from .._backends import HostArray
from .._model.schema import Category
from .columns import Column
from .dataset import Dataset
from .limits import MOST_CATEGORIES
from .text import as_number

# Beyond this share of categories that occur once, a new row will hardly ever have one of them.
_ID_SHARE = 0.9


def category_codes(column: Column, data: Dataset, name: str) -> dict[Category, int]:
    """The code of each category that is worth storing, of those in the training rows."""
    host = data.backend.host
    places = column.values if data.rows is None else column.values[host(data.rows)]
    present = places >= 0
    counts = None if data.counts is None else host(data.counts)[present]
    kept = worth_storing(np.bincount(places[present], counts, len(column.labels)))
    if kept.sum() > MOST_CATEGORIES:
        raise ValueError(f"{name} has {kept.sum():,} categories; the limit is {MOST_CATEGORIES:,}.")
    return numbered(column.labels, kept)


def worth_storing(observations: HostArray) -> HostArray:
    """Which categories to keep: those that occur, except for the ids in a column of ids."""
    seen, repeated = observations > 0, observations > 1
    return repeated if repeated.sum() < (1 - _ID_SHARE) * seen.sum() else seen


def numbered(labels: Sequence[Category], kept: HostArray) -> dict[Category, int]:
    """Codes for the `kept` labels. If there are none, an unused label tells the column's type."""
    if not kept.any():
        return _stand_in([label for label in labels if isinstance(label, str)])
    chosen = [labels[place] for place in np.flatnonzero(kept).tolist()]
    chosen.sort(key=lambda label: (isinstance(label, str), label))
    return {label: code for code, label in enumerate(chosen)}


def _stand_in(texts: list[str]) -> dict[Category, int]:
    """A label that matches none of some text, and that spells a number if they do."""
    if not texts:
        return {}
    longest = max(map(len, texts))
    if as_number(min(texts)) is None:
        return {"x" * (longest + 1): 0}
    return {"-0." + "5" * longest: 0}
