"""Growing one learner. A stump is a tree of depth 1, and the constant vote a tree of one node."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._backends import Array, Backend, HostArray
from .._model.ensemble import Node
from .criteria import TIE, AnySplit, Criterion
from .finder import Query
from .least_squares import focused
from .splitter import Division, Splitter
from .totals import Sample, Totals


@dataclass(slots=True)
class Branch:
    """A node while it holds rows."""

    node: Node
    label: int  # what marks its rows
    count: int
    mass: float
    rows: Array | None  # increasing; None at the root, and for a larger child that is a leaf
    overall: HostArray  # (channels,) totals of the sample that it was fitted to


@dataclass(slots=True)
class Tree:
    """A learner whose leaves have rows, but no values yet."""

    nodes: list[Node]
    leaves: list[Branch]  # in the order of `nodes`
    largest: int  # the first leaf with the most rows
    labels: Array | None  # (rows,) the label of each row's leaf; None for a stump

    def smaller_side(self) -> tuple[int, Array]:
        """The number and the rows of the other leaf, if there are two."""
        return 1 - self.largest, self.leaves[1 - self.largest].rows

    def leaf_of_row(self, backend: Backend) -> Array:
        """The (rows,) number of each row's leaf."""
        xp = backend.xp
        if self.labels is not None:
            numbers = np.zeros(len(self.nodes), np.int64)
            numbers[[leaf.label for leaf in self.leaves]] = range(len(self.leaves))
            return backend.gather(backend.array(numbers), self.labels)
        of_row = backend.full(sum(leaf.count for leaf in self.leaves), self.largest, xp.int64)
        if len(self.leaves) == 2:
            number, rows = self.smaller_side()
            backend.assign(of_row, rows, backend.full(rows.shape[0], number, xp.int64))
        return of_row


class Grower:
    """Grows trees depth first, so that it holds block totals for one path at a time."""

    def __init__(self, splitter: Splitter, criterion: type[Criterion], max_depth: int) -> None:
        self.splitter, self.criterion, self.max_depth = splitter, criterion, max_depth
        self.ledger, self.backend = splitter.ledger, splitter.backend
        self._branches: list[Branch] = []
        self._node_of_row: Array | None = None
        self._half_span = 0.0  # of the whole sample, to which gains are referred
        self._unknown = np.zeros(self.ledger.n_channels)

    def grow(self, sample: Sample) -> Tree:
        """The tree whose every split is the best for its node."""
        self._start(self.max_depth > 1)
        self._half_span = sample.half_span
        self._grow(sample, 0, sample.totals, self.max_depth)
        return self._finish()

    def regrow(self, nodes: Sequence[Node]) -> Tree:
        """A stored tree with its rows. Its leaves have no totals."""
        self._start(self.max_depth > 1 or len(nodes) > 3)
        self._follow(nodes, 0)
        return self._finish()

    def _follow(self, nodes: Sequence[Node], number: int) -> None:
        split = nodes[number].split
        if split is not None:
            division = self.splitter.follow(split, self._branches[number].rows)
            for child in self._branch_off(number, division, len(nodes) > 3):
                self._follow(nodes, child)

    def _start(self, deep: bool) -> None:
        n_rows = self.ledger.index.n_rows
        self._branches = [
            Branch(Node(1.0), 0, n_rows, self.splitter.mass(None), None, self._unknown)
        ]
        self._node_of_row = self.backend.full(n_rows, 0, self.backend.xp.int32) if deep else None

    def _finish(self) -> Tree:
        leaves = [branch for branch in self._branches if branch.node.split is None]
        counts = [leaf.count for leaf in leaves]
        return Tree(
            [branch.node for branch in self._branches],
            leaves,
            counts.index(max(counts)),
            self._node_of_row,
        )

    def _grow(self, sample: Sample, number: int, totals: Totals, levels: int) -> None:
        branch = self._branches[number]
        spread = 1.0
        if sample.targets is not None:
            wider, (sample, spread) = sample, focused(self.ledger, sample, branch.rows)
            if sample is not wider:
                totals, branch.overall = sample.totals, self.backend.host(sample.totals.overall)
        if number > 0 and not (spread and self._mixed(sample, branch.overall)):
            return
        division = self._best_division(sample, number, totals, spread, must=levels > 1)
        if division is None:
            return
        children = self._branch_off(number, division, levels > 1 or sample.targets is not None)
        if levels > 1:
            amounts = self.backend.xp.round(self.backend.gather(sample.weights, division.rows))
            smaller = self.ledger.count(division.rows, amounts)
            for child in children:
                own = totals - smaller if self._branches[child].label == branch.label else smaller
                self._grow(sample, child, own, levels - 1)
        branch.rows = None

    def _best_division(
        self, sample: Sample, number: int, totals: Totals, spread: float, must: bool
    ) -> Division | None:
        """With `must`, an impure node takes a legal split even at no gain: XOR needs that.

        `spread` is the range of the node's scaled targets, which sets the size of its gains.
        """
        branch = self._branches[number]
        weight, node_of_row = 1.0, None
        if number > 0:
            weight, node_of_row = float(sample.scale @ branch.overall), self._node_of_row

        def search(criterion: type[Criterion], tolerance: float) -> Division | None:
            scale = sample.scale if number == 0 else sample.scale / weight
            query = Query(
                criterion, sample, totals, scale, tolerance, tolerance, node_of_row, branch.label
            )
            division, branch.overall = self.splitter.split(query, branch.rows)
            return division

        division = search(self.criterion, TIE * (spread**2 or 1.0))
        if division is not None:
            zoom = sample.half_span / self._half_span if self._half_span else 1.0
            branch.node.gain = division.gain * weight * zoom**2
        elif must and spread and self._mixed(sample, branch.overall):
            division = search(AnySplit, TIE)
        return division

    def _mixed(self, sample: Sample, overall: HostArray) -> bool:
        """Whether the node's weight is on more than one side of some output."""
        per_row = 1 if sample.weights.ndim == 1 else sample.weights.shape[1]
        outputs = 1 if per_row == len(overall) else per_row
        return bool((np.count_nonzero(overall.reshape(-1, outputs), axis=0) > 1).any())

    def _branch_off(self, number: int, division: Division, listed: bool) -> tuple[int, int]:
        """Add a node's children. Gives their numbers.

        The larger keeps its parent's label in `_node_of_row`, so only the smaller's rows change.
        Its own rows are worked out only if they are to be `listed`.
        """
        backend, parent, rows = self.backend, self._branches[number], division.rows
        first, label = len(self._branches), parent.label
        small = first if division.rows_left else first + 1
        parent.node.split, parent.node.left = division.split, first

        rest = None
        if self._node_of_row is not None:
            labels = backend.full(rows.shape[0], small, self._node_of_row.dtype)
            backend.assign(self._node_of_row, rows, labels)
        if listed and (labels := self._node_of_row) is not None:
            if parent.rows is None:
                rest = backend.xp.nonzero(labels == label)[0]
            else:
                stayed = backend.xp.nonzero(backend.gather(labels, parent.rows) == label)[0]
                rest = backend.gather(parent.rows, stayed)

        count, mass, whole = rows.shape[0], division.mass, self._branches[0].mass
        sides = [
            (small, count, mass, rows),
            (label, parent.count - count, parent.mass - mass, rest),
        ]
        left = self._unknown if division.left is None else division.left
        ordered = sides if division.rows_left else reversed(sides)
        for side, overall in zip(ordered, (left, parent.overall - left), strict=True):
            label, count, mass, rows = side
            self._branches.append(Branch(Node(mass / whole), label, count, mass, rows, overall))
        return first, first + 1
