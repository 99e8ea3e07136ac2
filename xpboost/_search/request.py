"""What goes down to the search, and what comes back. The last axis of an array is its nodes."""

from dataclasses import dataclass

from .._backends import Array
from .criteria import Criterion

KEY_ORDERS = 8
"""A cut's key is `position * KEY_ORDERS + order`, so ties go to the lowest feature and threshold.

The order of a numeric cut is 1 if gaps go left, and otherwise 0. That of a categorical cut says by
which class the categories were sorted.
"""


@dataclass(slots=True)
class Request:
    """Some nodes of one level. Large nodes come with their totals, and small ones with rows."""

    criterion: type[Criterion]
    weights: Array  # as in a `Sample`
    counts: Array | None  # as in a `Sample`
    scale: Array  # (channels, nodes) brings each node's weight to about 1
    floor: Array  # (nodes,) the least gain worth finding
    must: bool  # whether an impure node splits even at no gain: XOR needs that
    means: Array | None  # (3, nodes) under monotonic constraints; see `Mask`
    limited: bool  # as in a `Mask`
    totals: Array | None = None  # (channels, nodes, blocks)
    node_of_row: Array | None = None  # (rows,) a label; None at the root
    labels: Array | None = None  # (nodes,) what marks each node's rows there
    rows: Array | None = None  # node by node
    sizes: tuple[int, ...] = ()  # how many of `rows` each node has


@dataclass(slots=True)
class Cuts:
    """For each node the first cut, by feature and then threshold, that ties with the best."""

    best: Array  # (nodes,) the greatest gain; 0 for a split at no gain, and -1 for no split
    gain: Array  # (nodes,)
    key: Array  # (nodes,) int64
    left: Array  # (channels, nodes) the totals that go left
    overall: Array  # (channels, nodes)
    sets: Array | None  # (places, nodes) bool: the categories that go left, if there are any
