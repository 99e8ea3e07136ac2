"""Growing one learner, a level at a time: search, route the rows, and total the children.

A stump is a tree of depth 1, and the constant vote is a tree of one node.
"""

from dataclasses import replace
from typing import TypeAlias

import numpy as np

from .._backends import Array, HostArray
from .._model.ensemble import Learner, Node, Split
from .criteria import Criterion
from .least_squares import shares_of, three_channels
from .level import Level, count_large
from .nodes import Nodes
from .partition import Children, Splitter
from .totals import Sample
from .tree import GrownTree

# Totals kept from one level to the next, for subtraction: 128 MB.
_KEPT_TOTALS = 2**24
# From this depth on, the table of ranks that small nodes need pays for itself on large data.
_RANKED_DEPTH = 5
# A node whose targets span less than this share of their unit measures them afresh. Otherwise one
# huge target would leave all the others a few bits apart. So does a node of few rows, whose bounds
# are then tighter.
_LEAST_SPREAD, _FEW_ROWS = 2.0**-9, 512

_Branches: TypeAlias = dict[int, tuple[Split | None, float, int, int]]
"""By the label of each node that was searched: its split, its gain, and its children's labels."""


class Grower:
    """Grows the trees of one fit. While one grows, each node has a *label*, in order of birth."""

    def __init__(self, splitter: Splitter, criterion: type[Criterion], max_depth: int) -> None:
        self.splitter, self.criterion, self.max_depth = splitter, criterion, max_depth
        self.ledger, self.backend, self.index = splitter.ledger, splitter.backend, splitter.index
        self.constraints = splitter.constraints
        worth_ranking = self.index.ordered is not None or max_depth >= _RANKED_DEPTH
        self._has_small_nodes = self.index.zero_blocks is None and worth_ranking
        self._n_rows = np.array([self.index.n_rows])

    def grow(self, sample: Sample) -> GrownTree:
        """The tree whose every split is the best for its node."""
        if sample.drawn is not None:
            return self._with_all_rows(self._tree(sample))
        ranged = sample.targets is not None and sample.targets.ranged
        if self.max_depth == 1 and not ranged and not self.backend.fixed_shapes:
            return self._stump(sample)
        return self._tree(sample)

    def regrow(self, learner: Learner) -> GrownTree:
        """The rows in the leaves of a finished learner."""
        backend, leaves, n_rows = self.backend, self.splitter.leaves(learner), self.index.n_rows
        if len(learner.values) == 2:
            n_right = int(backend.xp.count_nonzero(leaves))
            return GrownTree(learner.nodes, [n_rows - n_right, n_right], None, leaves)
        sizes = backend.scatter_add(leaves, backend.full(n_rows, 1.0), len(learner.values))
        return GrownTree(learner.nodes, backend.host(sizes).astype(np.int64).tolist(), None, leaves)

    def _tree(self, sample: Sample) -> GrownTree:
        nodes, weights = self._root(sample), np.ones(1)
        labels, born = np.zeros(1, np.int64), 1
        node_of_row = self.backend.full(self.index.n_rows, -1, self.backend.xp.int32)
        level = self._level(sample, nodes, weights, sample.drawn, [sample.totals])
        level.must = self.max_depth > 1 and bool(nodes.low[0] < nodes.high[0])

        branches: _Branches = {}
        tables = []
        for depth in range(1, self.max_depth + 1):
            division, count = self.splitter.split(level), len(labels)
            gains = self._gains(sample, nodes, division.cuts.gain * weights).tolist()
            lefts, rights = range(born, born + count), range(born + count, born + 2 * count)
            outcomes = zip(division.splits, gains, lefts, rights, strict=True)
            branches.update(zip(labels.tolist(), outcomes, strict=True))

            nodes, rows = nodes.children(division), division.children.rows
            labels, born = np.arange(born, born + 2 * count), born + 2 * count
            self._label(node_of_row, rows, labels, nodes.size.astype(np.int64))
            tables.append(nodes.table)
            chosen = (
                labels[:0]
                if depth == self.max_depth
                else self._splittable(nodes, division.cuts.best >= 0)
            )
            if len(chosen) == 0:
                break
            level, nodes, weights = self._descend(level, rows, nodes, chosen)
            labels = labels[chosen]
            level.must, level.node_of_row, level.labels = (
                depth + 1 < self.max_depth,
                node_of_row,
                labels,
            )

        # The root is never a leaf here, so its column only keeps the others at their labels.
        by_label = nodes.having(np.concatenate([tables[0][:, :1], *tables], axis=1))
        return self._finished(sample, branches, by_label, node_of_row, division.children)

    def _stump(self, sample: Sample) -> GrownTree:
        """`_tree` for one level and all the rows, without a pass over the rows."""
        level = Level(
            self.criterion, sample, None, self._n_rows, [sample.totals], sample.scale[:, None]
        )
        root = None
        if sample.targets is not None or self.constraints.directions is not None:
            root = self._root(sample)
            level = self._level(sample, root, np.ones(1), None, [sample.totals])
        cuts, side = self.splitter.stump(level)
        n_rows, whole = self.index.n_rows, self.splitter.whole_mass
        if side is None:
            tree = GrownTree([Node(1.0)], [n_rows], cuts.overall.T)
        else:
            size, mass = side.rows.shape[0], side.mass
            size, mass = (size, mass) if side.is_left else (n_rows - size, whole - mass)
            gain = float((cuts.gain if root is None else self._gains(sample, root, cuts.gain))[0])
            nodes = [
                Node(1.0, side.split, 1, gain),
                Node(mass / whole),
                Node((whole - mass) / whole),
            ]
            totals = np.concatenate([cuts.left, cuts.overall - cuts.left], axis=1).T
            tree = GrownTree(nodes, [size, n_rows - size], totals, smaller=side.rows)
        if root is not None and sample.targets is not None:
            leaves = root.halves(cuts.left if side else cuts.overall, cuts.overall)
            tree.targets = leaves.targets()[:, : len(tree.sizes)]
        return tree

    def _root(self, sample: Sample) -> Nodes:
        size = self.index.n_rows if sample.drawn is None else sample.drawn.shape[0]
        return Nodes.root(sample, size, self.splitter.whole_mass, self.criterion, self.constraints)

    def _level(
        self, sample: Sample, nodes: Nodes, weights: HostArray, rows: Array, totals: list[Array]
    ) -> Level:
        """The level of some nodes, which have these shares of the weight."""
        scale = nodes.scale / weights
        if sample.targets is not None:
            scale[1:] *= nodes.half_unit / nodes.half_span
        level = Level(self.criterion, sample, rows, nodes.size.astype(np.int64), totals, scale)
        if self.constraints.directions is not None:
            level.means, level.limited = nodes.limits(weights)
        return level

    def _gains(self, sample: Sample, nodes: Nodes, gains: HostArray) -> HostArray:
        """Gains as a model stores them."""
        if sample.targets is not None:
            gains = gains * (nodes.half_span / sample.targets.half_gain_unit) ** 2
        return np.maximum(gains, 0.0)

    def _label(self, node_of_row: Array, rows: Array, labels: HostArray, sizes: HostArray) -> None:
        own = self.backend.repeat(self.backend.array(labels, self.backend.xp.int32), sizes)
        self.backend.assign(node_of_row, rows, own)

    def _splittable(self, children: Nodes, was_split: HostArray) -> HostArray:
        """The children that can be split in turn, from the largest to the smallest."""
        able = np.concatenate([was_split, was_split]) & self.ledger.mixed(children.totals)
        able &= (children.low / 2 < children.high / 2) & (children.size > 1)
        if self.constraints.least_leaf > 1:
            able &= children.totals[-1] >= 2 * self.constraints.least_leaf
        chosen = able.nonzero()[0]
        return chosen[(-children.size[chosen]).argsort(kind="stable")]

    def _descend(
        self, above: Level, rows: Array, children: Nodes, chosen: HostArray
    ) -> tuple[Level, Nodes, HostArray]:
        """The level of some children, those nodes, and their shares of the weight."""
        sample, nodes, sizes = above.sample, children[chosen], children.size.astype(np.int64)
        starts, own_sizes, spans = sizes.cumsum() - sizes, sizes[chosen], self.backend.spans
        if sample.targets is None:
            weights, afresh = nodes.shares().sum(axis=0), np.zeros(len(chosen), bool)
        else:
            weights = nodes.shares()[0]
            afresh = (nodes.half_span < _LEAST_SPREAD * nodes.half_unit) | (nodes.size <= _FEW_ROWS)

        n_large = count_large(self.ledger, own_sizes) if self._has_small_nodes else len(chosen)
        kept = min(n_large, _KEPT_TOTALS // (self.ledger.n_channels * self.index.n_blocks))
        wanted = chosen[:kept][~afresh[:kept]].tolist()
        known = self._totals(above, rows, starts, sizes, wanted) if wanted else {}
        own_rows = spans(rows, starts[chosen], own_sizes)
        if len(marked := afresh.nonzero()[0]):
            some = chosen[marked]
            moved = own_rows if len(some) == len(chosen) else spans(rows, starts[some], sizes[some])
            sample = self._measured_afresh(sample, nodes, marked, moved)
        totals = [known.get(child) for child in chosen[:n_large].tolist()]
        return self._level(sample, nodes, weights, own_rows, totals), nodes, weights

    def _totals(
        self, above: Level, rows: Array, starts: HostArray, sizes: HostArray, wanted: list[int]
    ) -> dict[int, Array]:
        """The totals of some children. Of two, the smaller is counted and the larger subtracted."""
        n_parents, sample = len(above.sizes), above.sample
        families: dict[int, list[int]] = {}
        for child in wanted:
            families.setdefault(child % n_parents, []).append(child)

        def count(child: int) -> Array:
            own = rows[int(starts[child]) : int(starts[child] + sizes[child])]
            return self.ledger.count(sample.weights, sample.counts, own)

        def of_children(parent: int) -> dict[int, Array]:
            smaller, larger = sorted((parent, parent + n_parents), key=sizes.__getitem__)
            whole = above.totals[parent] if parent < len(above.totals) else None
            if whole is None or larger not in families[parent]:
                return {child: count(child) for child in families[parent]}
            counted = count(smaller)
            return {c: counted if c == smaller else whole - counted for c in families[parent]}

        cells = int(above.sizes[0]) // 4 * len(self.index.columns)
        found = self.backend.map(of_children, families, cells)
        return {child: totals for family in found for child, totals in family.items()}

    def _measured_afresh(
        self, sample: Sample, nodes: Nodes, marked: HostArray, rows: Array
    ) -> Sample:
        """The sample with some nodes' targets measured from their own means, by their own spans."""
        backend, gather, own = self.backend, self.backend.gather, nodes[marked]
        assert sample.targets is not None
        nodes.centre[marked], nodes.half_unit[marked] = measure = own.targets()[1], own.half_span
        sizes = own.size.astype(np.int64)
        of_rows = (backend.repeat(backend.array(a), sizes) for a in measure)
        shares = shares_of(gather(sample.targets.values, rows), *of_rows)
        amounts = three_channels(backend.xp, gather(sample.weights[0, :], rows), shares)
        weights = backend.xp.astype(sample.weights, sample.weights.dtype)
        for channel in (1, 2):
            backend.assign(weights[channel, :], rows, amounts[channel, :])
        return Sample(
            weights, sample.totals, sample.scale, sample.counts, sample.drawn, sample.targets
        )

    def _finished(
        self,
        sample: Sample,
        branches: _Branches,
        by_label: Nodes,
        node_of_row: Array,
        last: Children,
    ) -> GrownTree:
        """The grown tree, with its nodes numbered depth first."""
        shares = (by_label.mass / self.splitter.whole_mass).tolist()
        nodes, labels, waiting = [Node(1.0)], [0], [0]
        while waiting:
            number = waiting.pop()
            if (branch := branches.get(labels[number])) is None:
                continue
            split, gain, left, right = branch
            labels[number] = left if split is None else -1  # without a split, all rows go left
            if split is not None:
                node, first = nodes[number], len(nodes)
                node.split, node.gain, node.left = split, gain, first
                nodes += Node(shares[left]), Node(shares[right])
                labels += left, right
                waiting += first + 1, first

        labels = [label for label in labels if label >= 0]
        leaves = by_label[labels]
        tree = GrownTree(nodes, leaves.size.astype(np.int64).tolist(), leaves.totals.T)
        if sample.targets is not None:
            tree.targets = leaves.targets()
        if sample.drawn is None and self.max_depth == 1 and len(labels) == 2:
            tree.smaller = (
                last.rows[: tree.sizes[0]] if tree.largest else last.rows[tree.sizes[0] :]
            )
        elif sample.drawn is None:
            numbers = np.zeros(len(shares), np.int64)
            numbers[labels] = np.arange(len(labels))
            tree.leaves = self.backend.gather(self.backend.array(numbers), node_of_row)
        return tree

    def _with_all_rows(self, drawn: GrownTree) -> GrownTree:
        """A tree that was grown on a draw, with the leaves and the shares of all the rows."""
        backend, masses, nodes = self.backend, self.splitter.masses, drawn.nodes
        tree = self.regrow(Learner(nodes, np.zeros((len(drawn.sizes), 1)), 0.0, 0.0))
        of_leaves, of_nodes = [*map(float, tree.sizes)], [0.0] * len(nodes)
        if masses is not None:
            of_leaves = backend.host(
                backend.scatter_add(tree.leaves, masses, len(of_leaves))
            ).tolist()
        for number, node in reversed(list(enumerate(nodes))):
            of_nodes[number] = (
                sum(of_nodes[node.left : node.left + 2]) if node.split else of_leaves.pop()
            )
            node.share = of_nodes[number] / self.splitter.whole_mass
        return replace(tree, totals=drawn.totals, targets=drawn.targets)
