"""A document's "shares": how the training rows were spread over categories and gaps."""

from ..schema import Schema
from .fields import Document, field, read_numbers, require


def shares_entries(shares: dict[int, tuple[float, ...]] | None) -> Document:
    """The entries of a document that hold the result of `count_shares`."""
    if shares is None:
        return {"shares": None}
    return {"shares": [{"feature": j, "values": list(shares[j])} for j in sorted(shares)]}


def read_shares(document: Document, schema: Schema) -> dict[int, tuple[float, ...]] | None:
    """The shares that a document holds. A model that was fitted in format 1 has none."""
    if document.get("shares") is None:
        return None
    shares = {}
    for entry in field(document, "shares", list):
        feature = field(entry, "feature", int)
        require(0 <= feature < len(schema.kinds), "a feature in 'shares' is out of range")
        shares[feature] = tuple(read_numbers(entry, "values", schema.n_categories(feature) + 1))
        require(all(0 <= share <= 1 for share in shares[feature]), "a share is not in [0, 1]")
    require(schema.codes.keys() <= shares.keys(), "'shares' lacks a categorical feature")
    return shares
