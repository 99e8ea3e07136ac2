"""A document's "rounds": the learners."""

import math
from typing import Any

import numpy as np

from ..ensemble import Learner, Node, Origin, Split
from ..schema import Schema
from .fields import (
    Document,
    choice,
    field,
    read_float,
    read_number,
    read_numbers,
    require,
    write_float,
)


def round_document(learner: Learner) -> Document:
    """One entry of "rounds"."""
    values = iter(learner.values.tolist())
    nodes: list[Document] = []
    for node in learner.nodes:
        split = node.split
        if split is None:
            nodes.append({"value": next(values), "share": node.share})
            continue
        test: Document = {"threshold": write_float(split.threshold)}
        if split.categories is not None:
            test = {"categories": np.flatnonzero(split.categories).tolist()}
        if (origin := split.origin) is not None:
            threshold = write_float(origin.threshold)
            test["origin"] = {"encoding": origin.encoding, "threshold": threshold}
        sides = {"missing": "left" if split.missing_left else "right", "left": node.left}
        nodes.append(
            {"feature": split.feature, **test, **sides, "gain": node.gain, "share": node.share}
        )
    return {"weight": learner.weight, "error": learner.error, "nodes": nodes}


def _read_split(node: Document, schema: Schema, outputs: int) -> Split:
    feature = field(node, "feature", int)
    require(0 <= feature < len(schema.kinds), "a split's feature is out of range")
    missing_left = choice(node, "missing", ("left", "right")) == "left"
    count = schema.n_categories(feature)
    if not count:
        return Split(feature, read_float(node.get("threshold"), "threshold"), missing_left)
    codes = field(node, "categories", list)
    require(all(type(c) is int and 0 <= c < count for c in codes), "a category is out of range")
    left = np.isin(np.arange(count), codes)
    return Split(feature, math.inf, missing_left, left, _read_origin(node, outputs))


def _read_origin(node: Document, outputs: int) -> Origin | None:
    if "origin" not in node:
        return None
    encoding = field(node["origin"], "encoding", int)
    require(0 <= encoding < outputs, "a split's encoding is out of range")
    return Origin(encoding, read_float(node["origin"].get("threshold"), "threshold"))


def read_round(entry: Any, schema: Schema, outputs: int) -> Learner:
    nodes, values, children = [], [], []
    for number, item in enumerate(field(entry, "nodes", list)):
        node = Node(read_number(item, "share"))
        if "value" in item:
            values.append(read_numbers(item, "value", outputs))
        else:
            node.split = _read_split(item, schema, outputs)
            node.gain = read_number(item, "gain")
            node.left = field(item, "left", int)
            require(node.left > number, "a node's children do not come after it")
            children += [node.left, node.left + 1]
        nodes.append(node)
    is_tree = bool(nodes) and sorted(children) == list(range(1, len(nodes)))
    require(is_tree, "a round's nodes do not form a tree")
    return Learner(
        nodes, np.array(values), read_number(entry, "weight"), read_number(entry, "error")
    )


def read_rounds(document: Document, schema: Schema, outputs: int) -> list[Learner]:
    """The learners that a document holds."""
    learners = [read_round(each, schema, outputs) for each in field(document, "rounds", list)]
    has_origin = dict.fromkeys(schema.ordered, True)
    for split in filter(None, (node.split for learner in learners for node in learner.nodes)):
        origin = split.origin
        alike = has_origin.setdefault(split.feature, origin is not None) == (origin is not None)
        require(alike, "a split lacks the 'origin' that its feature's splits have")
        is_order = origin is None or origin.encoding == 0
        require(is_order or split.feature not in schema.ordered, "an order has one encoding")
    return learners
