"""How the user's columns become features."""

import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal, get_args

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


def require_distinct_names(names: tuple[str, ...] | None) -> None:
    """Refuse column labels, such as 1 and "1", that results by name could not tell apart."""
    if names and len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise ValueError(f"X has several columns whose label is spelled {name!r}. Rename them.")


@dataclass(frozen=True)
class Kinds(Sequence[Kind]):
    """The kind of each feature. Numbers take no room, as hashed text has millions of them."""

    size: int
    others: dict[int, Kind] = field(default_factory=dict)  # the features that are not numbers

    @staticmethod
    def of(kinds: Sequence[Kind]) -> "Kinds":
        """Any sequence of kinds in this form."""
        if isinstance(kinds, Kinds):
            return kinds
        return Kinds(len(kinds), {j: kind for j, kind in enumerate(kinds) if kind != "number"})

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, feature: Any) -> Any:
        return self.others.get(range(self.size)[operator.index(feature)], "number")


@dataclass(frozen=True)
class Schema:
    """How the user's columns become features."""

    names: tuple[str, ...] | None
    kinds: Sequence[Kind]  # an "empty" column had no value at fit, so it may hold anything
    codes: dict[int, dict[Category, int]]  # by categorical feature; categories may share a code
    ordered: frozenset[int] = frozenset()  # categorical features whose codes follow their order
    closed: frozenset[int] = (
        frozenset()
    )  # categorical features where new values would be a surprise
    cleans_text: bool = True  # whether gap markers and other spellings are read; not in format 1
    shares: dict[int, tuple[float, ...]] | None = None  # see `count_shares`; None in format 1

    @cached_property
    def other_kinds(self) -> dict[int, Kind]:
        """The kinds of the features that are not numbers."""
        return Kinds.of(self.kinds).others

    @cached_property
    def only_numbers(self) -> bool:
        return all(kind == "empty" for kind in self.other_kinds.values())

    @cached_property
    def loose_codes(self) -> dict[int, dict[Category, float]]:
        """By feature, the codes of other spellings. Encoding fills this in as it needs them."""
        return {}

    def part(self, features: range) -> "Schema":
        """The schema of some neighbouring columns, without shares."""

        def within(by_feature: dict[int, Any]) -> dict[int, Any]:
            return {j - features.start: own for j, own in by_feature.items() if j in features}

        return Schema(
            self.names and self.names[features.start : features.stop],
            Kinds(len(features), within(self.other_kinds)),
            within(self.codes),
            frozenset(within(dict.fromkeys(self.ordered))),
            frozenset(within(dict.fromkeys(self.closed))),
            self.cleans_text,
        )

    @staticmethod
    def joined(parts: list["Schema"]) -> "Schema":
        """The schema of several parts side by side."""
        *starts, size = accumulate((len(part.kinds) for part in parts), initial=0)

        def merged(of_parts: Iterable[dict[int, Any]]) -> dict[int, Any]:
            return {
                start + feature: own
                for start, by_feature in zip(starts, of_parts, strict=True)
                for feature, own in by_feature.items()
            }

        names = tuple(name for part in parts for name in part.names or ())
        require_distinct_names(names)
        return Schema(
            names if len(names) == size else None,
            Kinds(size, merged(part.other_kinds for part in parts)),
            merged(part.codes for part in parts),
            frozenset(merged(dict.fromkeys(part.ordered) for part in parts)),
            frozenset(merged(dict.fromkeys(part.closed) for part in parts)),
            all(part.cleans_text for part in parts),
            merged(part.shares or {} for part in parts),
        )

    def name(self, feature: int) -> str:
        """The column's name, or scikit-learn's stand-in for it."""
        return self.names[feature] if self.names else f"x{feature}"

    def n_categories(self, feature: int) -> int:
        """How many codes a feature has: 0 if it is not categorical, otherwise at least 1."""
        return max(self.codes[feature].values(), default=0) + 1 if feature in self.codes else 0
