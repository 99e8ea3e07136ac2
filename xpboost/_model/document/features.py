"""A document's "features": the schema."""

import sys
from dataclasses import replace
from itertools import pairwise
from typing import Any

from ..schema import KINDS, Category, Kind, Kinds, Label, Schema
from .fields import INFINITIES, Document, choice, field, read_float, require
from .shares import read_shares, shares_entries


def schema_entries(schema: Schema) -> Document:
    """The entries of a document that hold a schema. Numbers that have no name are left out."""
    listed = range(len(schema.names)) if schema.names else sorted(schema.other_kinds)
    return {
        "n_features": len(schema.kinds),
        "features": [_feature_entry(schema, feature) for feature in listed],
        "cleans_text": schema.cleans_text,
        **shares_entries(schema.shares),
    }


def _feature_entry(schema: Schema, feature: int) -> Document:
    name = schema.names[feature] if schema.names else None
    entry: Document = {
        "position": feature,
        "label" if isinstance(name, Label) else "name": None if name is None else str.__str__(name),
        "kind": schema.kinds[feature],
    }
    if feature in schema.codes:
        groups: list[list[Any]] = [[] for _ in range(schema.n_categories(feature))]
        for label, code in schema.codes[feature].items():
            groups[code].append({"float": str(label)} if label in INFINITIES.values() else label)
        entry["ordered"], entry["closed"] = feature in schema.ordered, feature in schema.closed
        entry["categories"] = groups
    return entry


def _read_label(label: Any) -> Category:
    if isinstance(label, dict):
        return read_float(label.get("float"), "float")
    require(type(label) in (str, int, float, bool), "a category is neither text nor a number")
    return label


def _read_codes(entry: Document) -> dict[Category, int]:
    groups = field(entry, "categories", list)
    require(all(type(group) is list for group in groups), "'categories' must hold lists")
    codes = {_read_label(label): code for code, group in enumerate(groups) for label in group}
    require(len(codes) == sum(map(len, groups)), "a category is listed twice")
    return codes


def _from_format_1(document: Document) -> Document:
    """Format 1 lists every feature, and its models match categories only as they are spelled."""
    features = field(document, "features", list)
    require(all(type(entry) is dict for entry in features), "'features' must hold objects")
    entries = [
        entry | {"position": position, "ordered": False, "closed": False}
        for position, entry in enumerate(features)
    ]
    return document | {"n_features": len(entries), "features": entries, "cleans_text": False}


def read_schema(document: Document) -> Schema:
    """The schema that a document holds."""
    if document["version"] == 1:
        document = _from_format_1(document)
    size, entries = field(document, "n_features", int), field(document, "features", list)
    require(size > 0, "there are no features")
    require(size <= sys.maxsize, "there are too many features")
    positions = [field(entry, "position", int) for entry in entries]
    require(
        all(before < after for before, after in pairwise([-1, *positions, size])),
        "the features' positions are out of range or out of order",
    )
    names = None
    if any(entry.get("name") is not None or "label" in entry for entry in entries):
        require(len(entries) == size, "only some features have names")
        names = tuple(
            Label(field(entry, "label", str)) if "label" in entry else field(entry, "name", str)
            for entry in entries
        )
    others: dict[int, Kind] = {}
    categorical: dict[int, Document] = {}
    for position, entry in zip(positions, entries, strict=True):
        if (kind := choice(entry, "kind", KINDS)) != "number":
            others[position] = kind
        if kind == "category":
            categorical[position] = entry
    schema = Schema(
        names,
        Kinds(size, others),
        {feature: _read_codes(entry) for feature, entry in categorical.items()},
        frozenset(j for j, entry in categorical.items() if field(entry, "ordered", bool)),
        frozenset(j for j, entry in categorical.items() if field(entry, "closed", bool)),
        field(document, "cleans_text", bool),
    )
    return replace(schema, shares=read_shares(document, schema))
