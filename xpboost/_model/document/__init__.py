"""A model as plain lists and dicts: what a saved file and a pickle both hold.

docs/file-format.md describes it. Reading trusts nothing: every type, size and index is checked.
"""

import re

import numpy as np

from ..._backends import HostArray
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
_ALGORITHMS = ("discrete", "real", "gentle", "samme", "r2")
_CLASS_TYPES = re.compile(r"object|str|bool|u?int(8|16|32|64)|float(16|32|64)")


def to_document(model: Model) -> Document:
    """The model in strict JSON's types."""
    schema, classes, history = model.schema, model.classes, model.history
    class_type = None if classes is None else classes.dtype
    return {
        "version": VERSION,
        "algorithm": model.algorithm,
        "classes": None if classes is None else classes.tolist(),
        "class_type": class_type and ("str" if class_type.kind == "U" else class_type.name),
        "stop_reason": model.stop_reason,
        "seed": model.seed,
        "temperature": model.temperature,
        "base": model.ensemble.base.tolist(),
        **schema_entries(schema),
        "rounds": [round_document(learner) for learner in model.ensemble.learners],
        "history": history
        and {name: list(map(write_float, errors.tolist())) for name, errors in history.items()},
    }


def from_document(document: Document) -> Model:
    """The model that a document describes."""
    check_version(document)
    algorithm = choice(document, "algorithm", _ALGORITHMS)
    classes = None if algorithm == "r2" else _read_classes(document)
    outputs = 1 if classes is None or len(classes) <= 2 else len(classes)
    schema = read_schema(document)
    learners = read_rounds(document, schema, outputs)
    require(bool(learners) or classes is not None, "a regressor has no rounds")
    temperature = read_number(document, "temperature")
    require(0 < temperature <= 1, "the temperature is not in (0, 1]")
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
    return Model(algorithm, schema, classes, ensemble, reason, seed, temperature, history)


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
