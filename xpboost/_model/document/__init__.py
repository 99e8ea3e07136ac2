"""A model as plain lists and dicts: what a saved file and a pickle both hold.

docs/file-format.md describes it. Reading trusts nothing: every type, size and index is checked.
"""

import re
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ..._backends import HostArray
from ..algorithms import ALGORITHMS
from ..ensemble import Ensemble
from ..model import STOP_REASONS, Model
from .features import read_schema, schema_entries
from .fields import (
    Document,
    FormatError,
    choice,
    field,
    read_float,
    read_number,
    read_numbers,
    require,
    write_float,
)
from .rounds import read_rounds, round_document

__all__ = [
    "Document",
    "FormatError",
    "check_version",
    "field",
    "from_document",
    "round_document",
    "to_document",
]

VERSION = 2
_LOSSES = ("linear", "square", "exponential")
_CLASS_TYPES = re.compile(r"object|str|bool|u?int(8|16|32|64)|float(16|32|64)")


def to_document(model: Model) -> Document:
    """The model in strict JSON's types."""
    schema, classes, history = model.schema, model.classes, model.history
    weights = model.class_weight
    class_type = None if classes is None else classes.dtype
    return {
        "version": VERSION,
        "algorithm": model.algorithm,
        "classes": None if classes is None else classes.tolist(),
        "class_type": class_type and ("str" if class_type.kind == "U" else class_type.name),
        "stop_reason": model.stop_reason,
        "seed": model.seed,
        "temperatures": model.temperatures.tolist(),
        "loss": model.loss,
        "class_weight": list(map(list, weights.items())) if isinstance(weights, dict) else weights,
        "declared": sorted(model.declared),
        "monotonic": sorted(map(list, model.directions.items())),
        "base": model.ensemble.base.tolist(),
        **schema_entries(schema),
        "rounds": [round_document(learner) for learner in model.ensemble.learners],
        "history": history
        and {name: list(map(write_float, errors.tolist())) for name, errors in history.items()},
    }


def from_document(document: Document) -> Model:
    """The model that a document describes."""
    check_version(document)
    algorithm = choice(document, "algorithm", tuple(ALGORITHMS))
    classes = _read_classes(document) if ALGORITHMS[algorithm].classifies else None
    outputs = 1 if classes is None or len(classes) <= 2 else len(classes)
    schema = read_schema(document)
    learners = read_rounds(document, schema, outputs)
    require(bool(learners) or classes is not None, "a regressor has no rounds")
    temperatures = _read_temperatures(document, len(learners))
    history = document.get("history")
    if history is not None:
        history = {
            name: np.array([read_float(error, name) for error in field(history, name, list)])
            for name in ("train", "validation")
        }
    seed = field(document, "seed", int)
    require(seed >= 0, "the seed is negative")
    ensemble = Ensemble(learners, np.array(read_numbers(document, "base", outputs)))
    reason = choice(document, "stop_reason", STOP_REASONS)
    model = Model(algorithm, schema, classes, ensemble, reason, seed, temperatures, history)
    return model if document["version"] == 1 else _with_fit_parameters(model, document)


def _read_temperatures(document: Document, n_rounds: int) -> HostArray:
    if document["version"] == 1:
        temperatures = [read_number(document, "temperature")]
    else:
        count = 1 if len(field(document, "temperatures", list)) == 1 else max(n_rounds, 1)
        temperatures = read_numbers(document, "temperatures", count)
    require(min(temperatures) > 0, "a temperature is not positive")
    return np.array(temperatures)


def _with_fit_parameters(model: Model, document: Document) -> Model:
    loss = None if model.traits.is_sum else choice(document, "loss", _LOSSES)
    declared = field(document, "declared", list)
    require(
        all(type(feature) is int and feature in model.schema.codes for feature in declared),
        "a declared feature has no categories",
    )
    weights = document.get("class_weight")
    if weights not in (None, "balanced"):
        pairs = field(document, "class_weight", list)
        require(
            all(type(p) is list and len(p) == 2 and isinstance(p[0], Hashable) for p in pairs),
            "'class_weight' is not a list of labels and weights",
        )
        weights = {label: read_number({"weight": weight}, "weight") for label, weight in pairs}
    pairs, features = field(document, "monotonic", list), range(len(model.schema.kinds))
    require(
        all(
            type(p) is list
            and [*map(type, p)] == [int, int]
            and p[0] in features
            and abs(p[1]) == 1
            for p in pairs
        ),
        "'monotonic' is not a list of features and directions",
    )
    return replace(
        model, loss=loss, class_weight=weights, declared=frozenset(declared), directions=dict(pairs)
    )


def check_version(document: Document) -> None:
    """Refuse a format that this release does not know."""
    version = field(document, "version", int)
    newer = (
        f"it has format {version}, but this xpboost reads up to format {VERSION}; upgrade xpboost"
    )
    require(version <= VERSION, newer)
    require(version >= 1, f"there is no format {version}")


def _read_classes(document: Document) -> HostArray:
    labels, name = field(document, "classes", list), field(document, "class_type", str)
    require(_CLASS_TYPES.fullmatch(name) is not None, f"{name!r} is not a type of classes")
    expected = str if name in ("object", "str") else type(np.zeros((), name).item())
    require(all(type(label) is expected for label in labels), f"the classes are not all {name}")
    require(
        bool(labels) and labels == sorted(set(labels)), "the classes are not distinct and sorted"
    )
    try:
        return np.array(labels, name)
    except OverflowError:
        raise FormatError(f"the classes do not fit {name}") from None
