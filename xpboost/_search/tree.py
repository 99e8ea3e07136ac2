"""What the search hands to boosting: a tree whose leaves have rows, but no values yet."""

from collections.abc import Callable
from dataclasses import dataclass

from .._backends import Array, Backend, HostArray
from .._model.ensemble import Node


@dataclass(slots=True)
class GrownTree:
    """A learner's nodes, and the rows in its leaves. Leaves are in the order of `nodes`."""

    nodes: list[Node]
    sizes: list[int]  # the rows in each leaf
    totals: HostArray | None  # (leaves, channels) in the sample, if the learner was just grown
    leaves: Array | None = None  # (rows,) each row's leaf, unless `smaller` tells
    smaller: Array | None = None  # the rows of a stump's other leaf than the `largest`
    targets: HostArray | None = None  # (3, leaves) the least, the mean and the greatest

    @property
    def largest(self) -> int:
        """The first leaf with the most rows."""
        return self.sizes.index(max(self.sizes))

    def leaf_of_row(self, backend: Backend) -> Array:
        """The (rows,) number of each row's leaf."""
        if self.leaves is None:
            int64, largest = backend.xp.int64, self.largest
            self.leaves = backend.full(sum(self.sizes), largest, int64)
            if (rows := self.smaller) is not None:
                backend.assign(self.leaves, rows, backend.full(rows.shape[0], 1 - largest, int64))
        return self.leaves

    def moved(
        self, backend: Backend, changes: Callable[[], HostArray]
    ) -> tuple[Array | None, Array | int]:
        """At least the rows of the leaves that `changes` marks, of which the largest is not one.

        Gives those rows, or None for all, and their leaves: one number, if they share a leaf.
        """
        if self.smaller is not None:
            return self.smaller, 1 - self.largest
        leaves = self.leaf_of_row(backend)
        rows = backend.thin(backend.gather(backend.array(changes()), leaves))
        return rows, leaves if rows is None else backend.gather(leaves, rows)
