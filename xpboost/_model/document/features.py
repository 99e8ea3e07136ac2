"""A document's "features": the schema."""

from typing import Any

from ..schema import KINDS, Category, Label, Schema
from .fields import INFINITIES, Document, choice, field, read_float, require


def schema_entries(schema: Schema) -> Document:
    """The entries of a document that hold a schema."""
    features: list[Document] = []
    for feature, kind in enumerate(schema.kinds):
        name = schema.names[feature] if schema.names else None
        key = "label" if isinstance(name, Label) else "name"
        features.append({key: name and str.__str__(name), "kind": kind})
        if feature in schema.codes:
            groups: list[list[Any]] = [[] for _ in range(schema.n_categories(feature))]
            for label, code in schema.codes[feature].items():
                groups[code].append(
                    {"float": str(label)} if label in INFINITIES.values() else label
                )
            features[-1]["categories"] = groups
    return {"features": features}


def _read_label(label: Any) -> Category:
    if isinstance(label, dict):
        return read_float(label.get("float"), "float")
    require(type(label) in (str, int, float, bool), "a category is neither text nor a number")
    return label


def read_schema(document: Document) -> Schema:
    """The schema that a document holds."""
    features = field(document, "features", list)
    require(bool(features), "there are no features")
    kinds = tuple(choice(feature, "kind", KINDS) for feature in features)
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
            require(all(type(group) is list for group in groups), "'categories' must hold lists")
            codes[number] = {
                _read_label(v): code for code, group in enumerate(groups) for v in group
            }
            require(len(codes[number]) == sum(map(len, groups)), "a category is listed twice")
    return Schema(names, kinds, codes)
