"""Names, values and conditions in standard SQL."""

import math
import sys
from collections.abc import Sequence

from .._model.schema import Category

# SQLite and DuckDB refuse expressions nested 1,000 deep, and each operator of a chain is a level.
_LONGEST_CHAIN = 50
# SQLite misreads the last bit of some literals below about 1e-290.
_LEAST_LITERAL = 2.0**-600
_LARGEST = sys.float_info.max


def name(text: str) -> str:
    """A quoted identifier."""
    if not isinstance(text, str) or not text:
        raise ValueError(f"A name in SQL must be a string that is not empty. Got {text!r}.")
    return _quoted(text, '"')


def literal(value: Category) -> str:
    """A value that the database reads back exactly. A float must be finite."""
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, int):
        return str(value).upper()  # also TRUE and FALSE
    if 0 < abs(value) < _LEAST_LITERAL:
        return f"({value / _LEAST_LITERAL:.17e} * {_LEAST_LITERAL:.17e})"
    return f"{value:.17e}"  # SQLite misreads some shorter forms


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold {text!r}: it has a NUL character.")
    return quote + text.replace(quote, quote * 2) + quote


def number_or_null(column: str) -> str:
    """A column as a double, or NULL where it holds no number.

    The first test passes every number but zero. It fails NaN, which many databases sort above all
    numbers. The second passes zero, but not a blank or other text that SQLite casts to zero.
    """
    double, zero = (f"CAST({value} AS DOUBLE PRECISION)" for value in (column, 0))
    return f"CASE WHEN -ABS({double}) < 0 OR {column} = {zero} THEN {double} END"


def at_most(column: str, threshold: float) -> str:
    """`column <= threshold`. Standard SQL has no literal for infinity."""
    if threshold == math.inf:
        return f"{column} IS NOT NULL"
    if threshold == -math.inf:
        return f"{column} < {literal(-_LARGEST)}"
    return f"{column} <= {literal(threshold)}"


def above(column: str, threshold: float) -> str:
    """`column > threshold`."""
    if threshold == -math.inf:
        return f"{column} >= {literal(-_LARGEST)}"
    return f"{column} > {literal(threshold)}" if threshold < math.inf else "1 = 0"


def among(column: str, labels: Sequence[Category]) -> str:
    """Whether the column holds one of the labels, of which there may be none."""
    # Asking whether the column is above the largest double would let NaN in.
    infinities = {math.inf: at_most(f"-{column}", -math.inf), -math.inf: at_most(column, -math.inf)}
    listed = ", ".join(literal(label) for label in labels if label not in infinities)
    tests = [f"{column} IN ({listed})"] if listed else []
    tests += [test for label, test in infinities.items() if label in labels]
    return " OR ".join(tests) or "1 = 0"


def case(branches: Sequence[tuple[str, str]], otherwise: str, gap: str = " ") -> str:
    """The result of the first (condition, result) that holds. `gap` goes before each branch."""
    whens = "".join(f"{gap}WHEN {condition} THEN {result}" for condition, result in branches)
    return f"CASE{whens}{gap}ELSE {otherwise} END" if branches else otherwise


def chain(terms: Sequence[str], operator: str) -> str:
    """The terms joined by an operator, in groups if there are many."""
    while len(terms) > _LONGEST_CHAIN:
        starts = range(0, len(terms), _LONGEST_CHAIN)
        terms = [f"({operator.join(terms[i : i + _LONGEST_CHAIN])})" for i in starts]
    return operator.join(terms)
