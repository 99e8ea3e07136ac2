"""What a piece of text stands for: a gap, a number, or a name.

One stray "?" in a file makes a reader such as `read_csv` leave the whole column as text. Taken for
categories, such a column would lose its order, and with it nearly all that it says.
"""

import math
import re
import unicodedata
import warnings
from collections.abc import Sequence

import numpy as np

from .._model.schema import Category

# Compared without case and outer spaces.
_GAP_MARKERS = frozenset([
    "", "?", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "\\n",
    "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none",
])  # fmt: skip
_TRUTHS = {"false": False, "true": True}
# Whole numbers of more digits are beyond float64, and can only be ids.
_NUMBER = re.compile(
    r"[+-]?(?:(\d{1,300})|(?:\d+\.\d*|\.\d+)(?:e[+-]?\d+)?|\d+e[+-]?\d+|inf(?:inity)?)", re.ASCII
)

# Up to this many distinct values work as categories, whatever they look like.
_FEW_VALUES = 32
# A column with a larger share of other text among its distinct values is a column of names.
_STRAY_SHARE = 0.1
# With fewer rows than this for each value, amounts lose most of their use as categories.
_ROWS_PER_CODE = 10

_DIGITS = (
    r"(?:\d*[.,]?\d+(?:e[+-]?\d+)?"  # 1,5
    r"|\d{1,3}(?:[,.'\u2019\s]\d{3})+(?:[.,]\d+)?"  # 12,345.6
    r"|\d{1,2}(?:,\d\d)+,\d{3}(?:\.\d+)?)"  # 1,23,456
)
_CURRENCY = r"(?:[a-z]{0,2}\$|[£¥\u20a0-\u20bf]|usd|eur|gbp|chf)"
_FORMATTED_NUMBER = re.compile(
    rf"['(<>=≤≥~+\s-]*(?:{_CURRENCY}[(+\s-]*)?{_DIGITS}\s*(?:%|{_CURRENCY})?[)-]?"
    r"|[+-]?\d+[.,]\d+\s?[a-z°µ/]{1,5}"  # 1.5 kg
)
_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]m)?\s*(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)?"
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},?\s)?(?:[12]\d{{3}}[-/.]{_DAY}[-/.]{_DAY}"  # 2024-01-31
    rf"|{_DAY}[-/.]{_DAY}[-/.](?:[12]\d)?\d\d"  # 31/01/24
    r"|(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])[-/](?:19|20)\d\d"  # 2024-01
    rf"|(?:{_DAY}[-.\s]*)?{_MONTH}[-\s]*(?:{_DAY},?[-\s])?(?:[12]\d)?\d\d"  # Jan 31, 2024
    rf")(?:[t,\s]+{_TIME})?|{_TIME}"
)


def _folded(text: str) -> str:
    return text.strip().casefold().replace("\N{MINUS SIGN}", "-")


def is_gap(label: Category) -> bool:
    """Whether a label is one of the usual ways to write that there is no value."""
    return isinstance(label, str) and _folded(label) in _GAP_MARKERS


def as_number(label: Category) -> float | None:
    """The number that a label spells: an int if it has only digits, NaN for a gap, else None."""
    if not isinstance(label, str):
        return label
    text = _folded(label)
    if match := _NUMBER.fullmatch(text):
        return int(text) if match[1] else float(text)
    return math.nan if text in _GAP_MARKERS else _TRUTHS.get(text)


def as_numbers(labels: Sequence[Category]) -> list[float] | None:
    """The number that each label spells, or None as soon as one spells none."""
    found = []
    for label in labels:
        if (number := as_number(label)) is None:
            return None
        found.append(number)
    return found


def loose_form(label: Category) -> Category:
    """What the spellings of one category share, whatever their case, spaces, type or precision."""
    number = as_number(label)
    if number is None or number != number:
        return " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
    is_fraction = isinstance(number, float) and not number.is_integer()
    return float(np.float32(number)) if is_fraction else number


def refuse_unread_values(labels: Sequence[Category], name: str) -> None:
    """Refuse many distinct labels that are numbers or dates in a form that takes a guess to read.

    Whether "1,234" is about one or about a thousand, and which month "01/02/2024" is in, only the
    user knows.
    """
    if len(labels) <= _FEW_VALUES:
        return
    dates, formatted, strays, n_decimals = [], [], [], 0
    for label in labels:
        if (number := as_number(label)) is not None:
            n_decimals += isinstance(number, float) and not math.isnan(number)
        elif _DATE.fullmatch(text := _folded(str(label))):
            dates.append(label)
        elif _FORMATTED_NUMBER.fullmatch(text):
            formatted.append(label)
        else:
            strays.append(label)
            if len(strays) > _STRAY_SHARE * len(labels):
                return
    # Among ticket numbers, "A/5 21171" is one more of them, and not a slip in a measurement.
    n_codes = sum(any(map(str.isdigit, str(label))) for label in strays)
    if n_codes > n_decimals + len(dates) + len(formatted):
        return
    if len(dates) > len(formatted):
        problem = f"dates or times as text, such as {dates[0]!r}"
        fix = "Convert it, as with pandas.to_datetime or polars' str.to_datetime and its format."
    elif formatted:
        problem = f"numbers in a format of their own, such as {formatted[0]!r}"
        fix = "Convert it to plain numbers: remove any symbols, or give the reader its separators."
    elif strays:
        problem = f"numbers, but also text such as {strays[0]!r}"
        fix = "Correct such values, or make them missing, as with read_csv's na_values."
    else:
        return
    raise ValueError(
        f"{name} holds {problem}. As {len(labels):,} categories, its values would lose their order."
        f" {fix} If they are categories, list the column in categorical_features."
    )


def warn_of_rare_codes(labels: Sequence[Category], n_rows: int, name: str) -> None:
    """Warn of many whole numbers as text. They may be amounts whose "?" is in some other rows."""
    if len(labels) > max(_FEW_VALUES, n_rows / _ROWS_PER_CODE):
        warnings.warn(
            f"{name} holds {len(labels):,} different whole numbers as text, such as {labels[0]!r}."
            " They are taken as categories, and so lose their order. If they are amounts, convert"
            " them, as with pandas.to_numeric(column, errors='coerce'). If they are codes, give"
            " the column the category dtype or list it in categorical_features.",
            UserWarning,
            stacklevel=2,
        )
