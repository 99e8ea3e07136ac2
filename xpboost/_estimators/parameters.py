"""Checking the estimators' parameters, and writing them to a file."""

import contextlib
import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring, get_scorer_names

from .._boosting.regression import LOSSES
from .._boosting.rules import RULES
from .._inputs.constraints import read_directions
from .._inputs.encoding import declared_features
from .._inputs.limits import MOST_DEPTH, MOST_LEARNING_RATE, MOST_OBSERVATIONS
from .._model.document import FormatError
from .._model.model import Model

Check = tuple[Callable[[Any], bool], str]
_OWN_SCORINGS = ("loss", "error")


def _is_int(value: Any, low: float = -math.inf, high: float = math.inf) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high


def _is_real(value: Any, above: float, below: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and above < float(value) < below


def _one_of(*options: str) -> Check:
    return (lambda v: isinstance(v, str) and v in options), "one of " + ", ".join(
        map(repr, options)
    )


def _is_class_weight(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(_is_real(factor, 0, math.inf) or factor == 0 for factor in value.values())
    return value is None or (isinstance(value, str) and value == "balanced")


def _is_monotonic_cst(value: Any) -> bool:
    if value is None or not isinstance(value, Collection):
        return value is None
    pairs = value.items() if hasattr(value, "items") else enumerate(value)
    return all(
        isinstance(key, str | Integral) and _is_real(v, -2, 2) and v % 1 == 0 for key, v in pairs
    )


_FLAG: Check = (lambda v: isinstance(v, bool | np.bool_)), "True or False"
_COUNT: Check = (lambda v: _is_int(v, 1)), "an integer of at least 1"
_CHECKS: dict[str, Check] = {
    "n_estimators": _COUNT,
    "algorithm": _one_of(*RULES),
    "criterion": _one_of("auto", "error", "gini"),
    "loss": _one_of(*LOSSES),
    "max_depth": (lambda v: _is_int(v, 1, MOST_DEPTH), f"an integer from 1 to {MOST_DEPTH}"),
    "learning_rate": (
        lambda v: _is_real(v, 1 / MOST_LEARNING_RATE**2, MOST_LEARNING_RATE),
        f"a number between {1 / MOST_LEARNING_RATE**2:g} and {MOST_LEARNING_RATE:g}",
    ),
    "min_samples_leaf": (lambda v: _is_int(v, 1, MOST_OBSERVATIONS), "an integer of at least 1"),
    "monotonic_cst": (_is_monotonic_cst, "None, or a list or dict of -1, 0 and 1"),
    "resample": _FLAG,
    "keep_best": _FLAG,
    "class_weight": (
        _is_class_weight,
        "None, 'balanced', or a dict of finite weights of 0 or more",
    ),
    "categorical_features": (
        lambda v: (
            v == "from_dtype" if isinstance(v, str) else v is None or isinstance(v, Collection)
        ),
        "'from_dtype', None, or a list of names, positions or booleans",
    ),
    "early_stopping": _FLAG,
    "scoring": (
        lambda v: (
            v in _OWN_SCORINGS or v in get_scorer_names() if isinstance(v, str) else callable(v)
        ),
        "'loss', 'error', or a scikit-learn scorer or its name",
    ),
    "validation_fraction": (lambda v: _is_real(v, 0, 1), "a number between 0 and 1"),
    "n_iter_no_change": _COUNT,
    "warm_start": _FLAG,
    "device": (
        lambda v: v is None or (isinstance(v, str) and bool(re.fullmatch(r"cpu|cuda(:\d+)?", v))),
        "None, 'cpu', 'cuda' or 'cuda:<number>'",
    ),
    "n_jobs": (lambda v: v is None or (_is_int(v) and v != 0), "None or an integer other than 0"),
    "random_state": (
        lambda v: (
            v is None or _is_int(v, 0) or isinstance(v, np.random.RandomState | np.random.Generator)
        ),
        "None, an integer of at least 0, or a NumPy random generator",
    ),
    "verbose": (lambda v: isinstance(v, np.bool_ | Integral), "True or False"),
}


def check_parameters(owner: str, parameters: Mapping[str, Any]) -> None:
    """Refuse the first parameter that is out of range. A subclass's own are let through."""
    for name, (accepts, expected) in _CHECKS.items():
        if name in parameters and not accepts(parameters[name]):
            raise ValueError(
                f"The {name!r} parameter of {owner} must be {expected}. Got {parameters[name]!r}."
            )


def read_scoring(scoring: Any) -> Any:
    """The `scoring` parameter, with the name of a scikit-learn scorer replaced by the scorer."""
    return scoring if scoring in _OWN_SCORINGS else check_scoring(scoring=scoring)


def with_fit_parameters(model: Model, parameters: Mapping[str, Any]) -> Model:
    """The model with a copy of the parameters that its results, or a warm start, depend on."""
    schema, weights = model.schema, parameters.get("class_weight")
    if isinstance(weights, Mapping):
        weights = {
            label.item() if isinstance(label, np.generic) else label: float(weight)
            for label, weight in weights.items()
        }
    declared = frozenset[int]()
    # The parameters beside a format 1 model may have been changed since its fit.
    with contextlib.suppress(ValueError):
        listed = parameters["categorical_features"]
        declared = frozenset(declared_features(listed, schema.names, len(schema.kinds)))
    return replace(
        model,
        loss=parameters.get("loss"),
        class_weight=weights,
        declared=declared.intersection(schema.codes),
        directions=read_directions(parameters.get("monotonic_cst"), schema, model.classes),
    )


def draw_seed(random_state: Any) -> int:
    """The one number that fixes a fit's random choices."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    # As in scikit-learn, None means NumPy's global generator.
    return int((random_state or np.random).randint(2**31 - 1))


def to_plain(parameters: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """Parameters in JSON's types.

    A random generator is replaced by the seed that it gave. A scorer is code, so it is left out.
    """
    return {name: _plain(value, seed) for name, value in parameters.items() if not callable(value)}


def _plain(value: Any, seed: int) -> Any:
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return seed
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "items"):
        return [[_plain(key, seed), _plain(item, seed)] for key, item in value.items()]
    if isinstance(value, Collection) and not isinstance(value, str):
        return [_plain(item, seed) for item in value]
    return value


def from_plain(owner: str, known: Collection[str], parameters: dict[str, Any]) -> dict[str, Any]:
    """The parameters that `to_plain` wrote."""
    if unknown := sorted(set(parameters) - set(known)):
        raise FormatError(f"{owner} has no parameters {unknown}")
    try:
        for name in ("class_weight", "monotonic_cst"):
            pairs = parameters.get(name)
            if isinstance(pairs, list) and all(isinstance(pair, list) for pair in pairs):
                parameters = parameters | {name: dict(pairs)}
        check_parameters(owner, parameters)
    except (TypeError, ValueError, OverflowError) as error:
        raise FormatError(str(error)) from None
    return parameters
