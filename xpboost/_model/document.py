"""A model as plain lists and dicts: what a saved file and a pickle both hold.

docs/file-format.md describes it. Reading trusts nothing: every type, size and index is checked.
"""

import math
import re
import sys
from typing import Any, TypeVar

import numpy as np

from .._backends import HostArray
from .ensemble import Ensemble, Learner, Node, Split
from .model import KINDS, STOP_REASONS, Category, Label, Model, Schema

VERSION = 1
_ALGORITHMS = ("discrete", "real", "gentle", "samme", "r2")
_CLASS_TYPES = re.compile(r"object|str|bool|u?int(8|16|32|64)|float(16|32|64)")
_INFINITIES = {"inf": math.inf, "-inf": -math.inf}

Value = TypeVar("Value")
Document = dict[str, Any]


class FormatError(ValueError):
    """A document that is not a whole model."""


def to_document(model: Model) -> Document:
    """The model in strict JSON's types."""
    schema, classes, history = model.schema, model.classes, model.history
    features: list[Document] = []
    for feature, kind in enumerate(schema.kinds):
        name = schema.names[feature] if schema.names else None
        key = "label" if isinstance(name, Label) else "name"
        features.append({key: name and str.__str__(name), "kind": kind})
        if feature in schema.codes:
            groups: list[list[Any]] = [[] for _ in range(schema.n_categories(feature))]
            for label, code in schema.codes[feature].items():
                groups[code].append(
                    {"float": str(label)} if label in _INFINITIES.values() else label
                )
            features[-1]["categories"] = groups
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
        "features": features,
        "rounds": [round_document(learner) for learner in model.ensemble.learners],
        "history": history
        and {name: list(map(_write_float, errors.tolist())) for name, errors in history.items()},
    }


def _write_float(value: float) -> float | str:
    return value if math.isfinite(value) else str(value)


def round_document(learner: Learner) -> Document:
    """One entry of "rounds"."""
    values = iter(learner.values.tolist())
    nodes: list[Document] = []
    for node in learner.nodes:
        split = node.split
        if split is None:
            nodes.append({"value": next(values), "share": node.share})
            continue
        test: Document = {"threshold": _write_float(split.threshold)}
        if split.categories is not None:
            test = {"categories": np.flatnonzero(split.categories).tolist()}
        sides = {"missing": "left" if split.missing_left else "right", "left": node.left}
        nodes.append(
            {"feature": split.feature, **test, **sides, "gain": node.gain, "share": node.share}
        )
    return {"weight": learner.weight, "error": learner.error, "nodes": nodes}


def from_document(document: Document) -> Model:
    """The model that a document describes."""
    check_version(document)
    algorithm = _choice(document, "algorithm", _ALGORITHMS)
    classes = None if algorithm == "r2" else _read_classes(document)
    outputs = 1 if classes is None or len(classes) <= 2 else len(classes)
    schema = _read_schema(field(document, "features", list))
    n_categories = [schema.n_categories(feature) for feature in range(len(schema.kinds))]
    learners = [
        _read_round(each, n_categories, outputs) for each in field(document, "rounds", list)
    ]
    _require(bool(learners) or classes is not None, "a regressor has no rounds")
    temperature = _number(document, "temperature")
    _require(0 < temperature <= 1, "the temperature is not in (0, 1]")
    history = document.get("history")
    if history is not None:
        history = {
            name: np.array([_read_float(error, name) for error in field(history, name, list)])
            for name in ("train", "validation")
        }
    seed = field(document, "seed", int)
    _require(seed >= 0, "the seed is negative")
    ensemble = Ensemble(learners, np.array(_numbers(document, "base", outputs)))
    reason = _choice(document, "stop_reason", STOP_REASONS)
    return Model(algorithm, schema, classes, ensemble, reason, seed, temperature, history)


def check_version(document: Document) -> None:
    """Refuse a format that this release does not know."""
    version = field(document, "version", int)
    newer = (
        f"it has format {version}, but this xpboost reads up to format {VERSION}; upgrade xpboost"
    )
    _require(version <= VERSION, newer)
    _require(version >= 1, f"there is no format {version}")


def field(parent: Any, key: str, kind: type[Value]) -> Value:
    """An entry of exactly this type."""
    value = parent.get(key) if isinstance(parent, dict) else None
    if type(value) is not kind:
        raise FormatError(f"{key!r} is missing or is not of type {kind.__name__}")
    return value


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise FormatError(problem)


def _choice(parent: Any, key: str, options: tuple[Value, ...]) -> Value:
    value = field(parent, key, str)
    _require(value in options, f"{key!r} is {value!r}, not one of {options}")
    return next(option for option in options if option == value)


def _read_float(value: Any, what: str) -> float:
    if type(value) is str and value in _INFINITIES:
        return _INFINITIES[value]
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise FormatError(f"{what!r} is missing or is not a number")
    return float(value)


def _number(parent: Any, key: str) -> float:
    value = _read_float(parent.get(key) if isinstance(parent, dict) else None, key)
    if not 0 <= value < math.inf:
        raise FormatError(f"{key!r} is negative or infinite")
    return value


def _numbers(parent: Any, key: str, count: int) -> list[float]:
    values = [_read_float(value, key) for value in field(parent, key, list)]
    if len(values) != count or not all(map(math.isfinite, values)):
        raise FormatError(f"{key!r} must be {count} finite number(s)")
    return values


def _read_classes(document: Document) -> HostArray:
    labels, name = field(document, "classes", list), field(document, "class_type", str)
    _require(_CLASS_TYPES.fullmatch(name) is not None, f"{name!r} is not a type of classes")
    expected = str if name in ("object", "str") else type(np.zeros((), name).item())
    _require(all(type(label) is expected for label in labels), f"the classes are not all {name}")
    _require(
        bool(labels) and labels == sorted(set(labels)), "the classes are not distinct and sorted"
    )
    try:
        return np.array(labels, name)
    except OverflowError:
        raise FormatError(f"the classes do not fit {name}") from None


def _read_label(label: Any) -> Category:
    if isinstance(label, dict):
        return _read_float(label.get("float"), "float")
    _require(type(label) in (str, int, float, bool), "a category is neither text nor a number")
    return label


def _read_schema(features: list[Any]) -> Schema:
    _require(bool(features), "there are no features")
    kinds = tuple(_choice(feature, "kind", KINDS) for feature in features)
    names = None
    if any(feature.get("name") is not None or "label" in feature for feature in features):
        names = tuple(
            Label(field(each, "label", str)) if "label" in each else field(each, "name", str)
            for each in features
        )
    codes: dict[int, dict[Category, int]] = {}
    for number, kind in enumerate(kinds):
        if kind == "category":
            groups = field(features[number], "categories", list)
            _require(all(type(group) is list for group in groups), "'categories' must hold lists")
            codes[number] = {
                _read_label(v): code for code, group in enumerate(groups) for v in group
            }
            _require(len(codes[number]) == sum(map(len, groups)), "a category is listed twice")
    return Schema(names, kinds, codes)


def _read_split(node: Document, n_categories: list[int]) -> Split:
    feature = field(node, "feature", int)
    _require(0 <= feature < len(n_categories), "a split's feature is out of range")
    missing_left = _choice(node, "missing", ("left", "right")) == "left"
    count = n_categories[feature]
    if not count:
        return Split(feature, _read_float(node.get("threshold"), "threshold"), missing_left)
    codes = field(node, "categories", list)
    _require(all(type(c) is int and 0 <= c < count for c in codes), "a category is out of range")
    return Split(feature, math.inf, missing_left, np.isin(np.arange(count), codes))


def _read_round(entry: Any, n_categories: list[int], outputs: int) -> Learner:
    nodes, values, children = [], [], []
    for number, item in enumerate(field(entry, "nodes", list)):
        node = Node(_number(item, "share"))
        if "value" in item:
            values.append(_numbers(item, "value", outputs))
        else:
            node.split, node.gain = _read_split(item, n_categories), _number(item, "gain")
            node.left = field(item, "left", int)
            _require(node.left > number, "a node's children do not come after it")
            children += [node.left, node.left + 1]
        nodes.append(node)
    is_tree = bool(nodes) and sorted(children) == list(range(1, len(nodes)))
    _require(is_tree, "a round's nodes do not form a tree")
    return Learner(nodes, np.array(values), _number(entry, "weight"), _number(entry, "error"))
