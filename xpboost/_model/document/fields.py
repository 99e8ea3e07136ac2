"""The entries of a document, read with their types checked."""

import math
import sys
from typing import Any, TypeVar

INFINITIES = {"inf": math.inf, "-inf": -math.inf}

Value = TypeVar("Value")
Document = dict[str, Any]


class FormatError(ValueError):
    """A document that is not a whole model."""


def write_float(value: float) -> float | str:
    return value if math.isfinite(value) else str(value)


def field(parent: Any, key: str, kind: type[Value]) -> Value:
    """An entry of exactly this type."""
    value = parent.get(key) if isinstance(parent, dict) else None
    if type(value) is not kind:
        raise FormatError(f"{key!r} is missing or is not of type {kind.__name__}")
    return value


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise FormatError(problem)


def choice(parent: Any, key: str, options: tuple[Value, ...]) -> Value:
    value = field(parent, key, str)
    require(value in options, f"{key!r} is {value!r}, not one of {options}")
    return next(option for option in options if option == value)


def read_float(value: Any, what: str) -> float:
    if type(value) is str and value in INFINITIES:
        return INFINITIES[value]
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise FormatError(f"{what!r} is missing or is not a number")
    return float(value)


def read_number(parent: Any, key: str) -> float:
    value = read_float(parent.get(key) if isinstance(parent, dict) else None, key)
    if not 0 <= value < math.inf:
        raise FormatError(f"{key!r} is negative or infinite")
    return value


def read_numbers(parent: Any, key: str, count: int) -> list[float]:
    values = [read_float(value, key) for value in field(parent, key, list)]
    if len(values) != count or not all(map(math.isfinite, values)):
        raise FormatError(f"{key!r} must be {count} finite number(s)")
    return values
