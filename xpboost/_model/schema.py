"""How the user's columns become features."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

Kind = Literal["number", "datetime", "duration", "category", "empty"]
Category = str | int | float | bool
KINDS: tuple[Kind, ...] = get_args(Kind)


class Label(str):
    """The spelling of a column label that is not a string, such as a pandas frame's 0, 1, 2.

    It is checked at prediction like a name, but scikit-learn does not count it as one.
    """


def column_names(labels: Iterable[object]) -> tuple[str, ...]:
    """A frame's column labels as strings."""
    return tuple(str.__str__(x) if isinstance(x, str) else Label(x) for x in labels)


def are_text(names: tuple[str, ...] | None) -> bool:
    """Whether there are feature names in scikit-learn's sense."""
    return names is not None and not any(isinstance(name, Label) for name in names)


@dataclass(frozen=True)
class Schema:
    """How the user's columns become features."""

    names: tuple[str, ...] | None
    kinds: tuple[Kind, ...]  # an "empty" column had no value at fit, so it may hold anything
    codes: dict[int, dict[Category, int]]  # by categorical feature; rare categories share a code
    ordered: frozenset[int] = frozenset()  # categorical features whose codes follow their order

    @cached_property
    def only_numbers(self) -> bool:
        return all(kind in ("number", "empty") for kind in self.kinds)

    def part(self, features: range) -> "Schema":
        """The schema of some neighbouring columns."""
        span = slice(features.start, features.stop)
        codes = {j - features.start: codes for j, codes in self.codes.items() if j in features}
        return Schema(self.names and self.names[span], self.kinds[span], codes)

    @staticmethod
    def joined(parts: list["Schema"]) -> "Schema":
        """The schema of several parts side by side."""
        names: tuple[str, ...] = ()
        kinds: tuple[Kind, ...] = ()
        codes: dict[int, dict[Category, int]] = {}
        for part in parts:
            codes |= {len(kinds) + feature: own for feature, own in part.codes.items()}
            names, kinds = names + (part.names or ()), kinds + part.kinds
        return Schema(names if len(names) == len(kinds) else None, kinds, codes)

    def name(self, feature: int) -> str:
        """The column's name, or scikit-learn's stand-in for it."""
        return self.names[feature] if self.names else f"x{feature}"

    def n_categories(self, feature: int) -> int:
        """How many codes a feature has: 0 if it is not categorical, otherwise at least 1."""
        return max(self.codes[feature].values(), default=0) + 1 if feature in self.codes else 0
