"""`monotonic_cst`, matched with the columns of X."""

from collections.abc import Mapping
from typing import Any

from .._backends import HostArray
from .._model.schema import Schema


def read_directions(monotonic: Any, schema: Schema, classes: HostArray | None) -> dict[int, int]:
    """The direction, +1 or -1, of each feature that has one."""
    if monotonic is None:
        return {}
    count = len(schema.kinds)
    if hasattr(monotonic, "items"):
        given: Mapping[Any, int] = dict(monotonic.items())
        positions = {name: position for position, name in enumerate(schema.names or ())}
        places = {key: positions.get(key, -1) if isinstance(key, str) else key for key in given}
        if unknown := [key for key, place in places.items() if not 0 <= place < count]:
            raise ValueError(f"monotonic_cst names columns that X does not have: {unknown}.")
        pairs = [(places[key], direction) for key, direction in given.items()]
    elif len(pairs := list(enumerate(monotonic))) != count:
        raise ValueError(f"monotonic_cst has {len(pairs)} entries, but X has {count} features.")

    directions = {int(feature): int(direction) for feature, direction in pairs if direction}
    if directions and classes is not None and len(classes) > 2:
        raise ValueError(f"monotonic_cst needs two classes, but y has {len(classes)}.")
    for feature in directions.keys() & schema.codes.keys() - schema.ordered:
        raise ValueError(
            f"monotonic_cst constrains {schema.name(feature)!r}, whose categories have no order."
            " Make it an ordered categorical, or numbers."
        )
    return directions
