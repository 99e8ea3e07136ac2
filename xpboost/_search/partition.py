"""From cuts to splits: their thresholds, their sides for gaps, and the rows of their children."""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._backends import Array, HostArray, Replayer, Run
from .._model.ensemble import Learner, Split
from .._model.forest import leaf_of_row
from .._model.tables import Table
from .best import Search
from .level import Level, search_level
from .mask import Constraints
from .request import KEY_ORDERS, Cuts
from .totals import Ledger


@dataclass(slots=True)
class Children:
    """The left child of every node of a level, then every right one.

    A node that is not split hands all its rows to the left. Arrays are on the host once read.
    """

    rows: Array  # child by child; these stay on the device
    sizes: Array  # (children,)
    masses: Array  # (children,) their starting weight
    lows: Array | None  # (children,) the least target, in regression
    highs: Array | None


@dataclass(slots=True)
class Division:
    """A level, split."""

    splits: list[Split | None]
    cuts: Cuts  # on the host
    goes_left: Array  # bool, for each of the level's rows
    children: Children


@dataclass(slots=True)
class Side:
    """The side of a stump that has fewer rows; the right one if they are even."""

    split: Split
    is_left: bool
    rows: Array  # increasing
    mass: float


def midpoint(low: float, high: float) -> float:
    """A threshold t with low <= t < high."""
    middle = low / 2 + high / 2
    return (middle if low <= middle < high else low) + 0.0  # never -0.0


class Splitter:
    """Finds splits among the features of one table, and divides rows by them."""

    def __init__(
        self, ledger: Ledger, table: Table, masses: Array | None, constraints: Constraints
    ) -> None:
        """`masses` are the rows' whole-number starting weights, or None if all are equal."""
        self.ledger, self.table, self.masses = ledger, table, masses
        self.constraints = constraints
        self.index, self.backend = ledger.index, ledger.backend
        self.search, self._replayer = Search(ledger, constraints), Replayer(ledger.backend)
        xp = self.backend.xp
        self.whole_mass = self.index.n_rows if masses is None else float(xp.sum(masses))
        self._feature_start = self.index.feature_start.tolist()

    def split(self, level: Level) -> Division:
        """Search a level and route its rows, with one read from the device."""
        return self.divide(level, lambda run: search_level(self.search, level, run))

    def stump(self, level: Level) -> tuple[Cuts, Side | None]:
        """The same for all the rows, without a pass over them: a side is a slice of the order."""
        cuts = self.cuts(level)
        return cuts, self.side(cuts)

    def leaves(self, learner: Learner) -> Array:
        """The leaf of every row in a finished learner."""
        return leaf_of_row(self.table, learner)

    def cuts(self, level: Level) -> Cuts:
        """The best cuts of a level, on the host."""
        _, read = self._replayer.attempt(
            lambda run: (None, _arrays(search_level(self.search, level, run)))
        )
        return Cuts(*read)

    def side(self, cuts: Cuts) -> Side | None:
        """The smaller side of the root's cut, if it has one."""
        if cuts.best[0] < 0:
            return None
        backend, xp, index = self.backend, self.backend.xp, self.index
        position, order = divmod(int(cuts.key[0]), KEY_ORDERS)
        feature = bisect.bisect_right(self._feature_start, position) - 1
        start, stop = self._feature_start[feature : feature + 2]
        edge, gaps, sets = position + 1, index.missing_start(feature), None
        if n_categories := int(index.n_categories[feature]):
            assert self.search.categories is not None
            assert cuts.sets is not None
            first = int(self.search.categories.first_place[feature])
            sets = cuts.sets[first : first + n_categories + 1, 0] > 0
            blocks = self.search.categories.blocks[first : first + n_categories + 1]
            starts, stops = index.block_start[blocks], index.block_start[blocks + 1]
            spans = list(zip(starts.tolist(), stops.tolist(), sets.tolist(), strict=True))
        else:
            spans = [(start, edge, True), (edge, gaps, False), (gaps, stop, order == 1)]

        if (zeros := index.zeros_position(feature)) is None:
            is_left = 2 * sum(b - a for a, b, left in spans if left) < index.n_rows
        else:
            is_left = zeros >= edge  # a sparse feature does not list the rows of its zeros
        parts = [index.order[a:b] for a, b, left in spans if left == is_left and a < b]
        rows = xp.astype(xp.sort(backend.join(parts), stable=False), xp.int64)
        if 2 * rows.shape[0] + is_left > index.n_rows:
            others = backend.full(index.n_rows, True, xp.bool)
            backend.assign(others, rows, backend.full(rows.shape[0], False, xp.bool))
            is_left, rows = not is_left, xp.nonzero(others)[0]

        mass = (
            rows.shape[0]
            if self.masses is None
            else float(xp.sum(backend.gather(self.masses, rows)))
        )
        left_heavier = 2 * mass >= self.whole_mass if is_left else 2 * mass <= self.whole_mass
        column = int(index.columns[feature])
        if sets is not None:
            return Side(_set_split(column, sets, stops > starts, left_heavier), is_left, rows, mass)
        threshold = math.inf
        if edge < gaps:
            threshold = midpoint(
                *backend.host(index.values_at(backend.array([position, edge]))).tolist()
            )
        split = Split(column, threshold, order == 1 if gaps < stop else left_heavier)
        return Side(split, is_left, rows, mass)

    def divide(self, level: Level, find: Callable[[Run], Cuts]) -> Division:
        """Route a level's rows by the cuts that `find` gives, and settle their splits."""

        def work(run: Run) -> tuple[tuple[Array, Array], list[Array | None]]:
            cuts = find(run)
            goes_left, children, seen = self._route(level, cuts)
            return (goes_left, children.rows), [*_arrays(cuts), *_arrays(children)[1:], *seen]

        (goes_left, rows), read = self._replayer.attempt(work)
        cuts, children = Cuts(*read[:6]), Children(rows, *read[6:10])
        return Division(self._settle(cuts, children, *read[10:]), cuts, goes_left, children)

    def children(self, level: Level, goes_left: Array) -> Children:
        """The children that a mask of a level's rows gives, on the host."""
        children, _ = self._arrange(level, goes_left, self.backend.array(level.sizes))
        _, read = self._replayer.attempt(lambda run: (None, _arrays(children)[1:]))
        return Children(children.rows, *read)

    @cached_property
    def _by_feature(self) -> list[Array]:
        """Each feature's first position, its number of categories, and its first place."""
        categories, index = self.search.categories, self.index
        places = index.n_categories if categories is None else categories.first_place
        return [self.backend.array(a) for a in (index.feature_start, index.n_categories, places)]

    def _route(self, level: Level, cuts: Cuts) -> tuple[Array, Children, list[Array | None]]:
        """Which rows go left, the children, and what `_settle` needs to know of the values."""
        backend, xp, gather, index = self.backend, self.backend.xp, self.backend.gather, self.index
        n_nodes, sizes, found = len(level.sizes), backend.array(level.sizes), cuts.best >= 0
        feature_start, n_categories, first_place = self._by_feature

        def of_rows(values: Array) -> Array:
            return values if n_nodes == 1 else backend.repeat(values, level.sizes)

        positions = xp.where(found, cuts.key // KEY_ORDERS, 0)
        features = xp.searchsorted(feature_start, positions, side="right") - 1
        low = xp.where(found, index.values_at(positions), xp.inf)
        values = index.values_of(level.rows, of_rows(features))
        goes_left, n_gaps, seen = values <= of_rows(low), None, None
        if index.has_gaps or cuts.sets is not None:
            is_gap = xp.isnan(values)
            goes_left |= is_gap & of_rows((cuts.key % KEY_ORDERS == 1) | ~found)
            n_gaps = backend.segments(is_gap, sizes, "sum")
            values = xp.where(is_gap, xp.inf, values)
        if cuts.sets is not None:
            last = xp.where(found, gather(n_categories, features), 0)
            codes = xp.minimum(xp.maximum(values, 0.0), of_rows(xp.astype(last, values.dtype)))
            first = xp.where(last > 0, gather(first_place, features), 0) * n_nodes
            cells = xp.astype(codes, xp.int64) * n_nodes + of_rows(first + backend.arange(n_nodes))
            in_set = gather(xp.reshape(cuts.sets, (-1,)), cells)
            goes_left = xp.where(of_rows(last > 0), in_set, goes_left)
            ones = backend.full(cells.shape[0], 1.0)
            seen = xp.reshape(
                backend.scatter_add(cells, ones, math.prod(cuts.sets.shape)), cuts.sets.shape
            )

        children, order = self._arrange(level, goes_left, sizes)
        high = backend.segments(gather(values, order), children.sizes, "min")[n_nodes:]
        return goes_left, children, [features, low, high, n_gaps, seen]

    def _arrange(self, level: Level, goes_left: Array, sizes: Array) -> tuple[Children, Array]:
        """The children, and the order that takes a level's rows to theirs."""
        backend, gather, targets = self.backend, self.backend.gather, level.sample.targets
        order, sizes = backend.partition(goes_left, sizes)
        rows = order if level.rows is None else gather(level.rows, order)
        children = Children(rows, sizes, sizes, None, None)
        if self.masses is not None:
            children.masses = backend.segments(gather(self.masses, rows), sizes, "sum")
        if targets is not None:
            own = gather(targets.values, rows)
            children.lows, children.highs = (
                backend.segments(own, sizes, end) for end in ("min", "max")
            )
        return children, order

    def _settle(
        self,
        cuts: Cuts,
        children: Children,
        features: HostArray,
        low: HostArray,
        high: HostArray,
        n_gaps: HostArray | None,
        seen: HostArray | None,
    ) -> list[Split | None]:
        """The split of each cut. What a node's rows never show goes to its side with more mass."""
        n_nodes, features = len(features), features.astype(np.int64)
        missing_left = left_heavier = children.masses[:n_nodes] >= children.masses[n_nodes:]
        n_above = children.sizes[n_nodes:]
        if n_gaps is not None:
            gaps_left = cuts.key % KEY_ORDERS == 1
            missing_left = np.where(n_gaps > 0, gaps_left, left_heavier)
            n_above = n_above - n_gaps * ~gaps_left
        arrays = cuts.best, self.index.columns[features], low, high, n_above, missing_left
        splits = [
            None if best < 0 else Split(column, midpoint(a, b) if above else math.inf, left)
            for best, column, a, b, above, left in zip(*(a.tolist() for a in arrays), strict=True)
        ]
        if (categories := self.search.categories) is not None:
            assert cuts.sets is not None
            assert seen is not None
            lengths = self.index.n_categories[features]
            for node in np.flatnonzero((cuts.best >= 0) & (lengths > 0)).tolist():
                feature = int(features[node])
                own = categories.first_place[feature] + np.arange(lengths[node] + 1), node
                splits[node] = _set_split(
                    feature, cuts.sets[own] > 0, seen[own] > 0, left_heavier[node]
                )
        return splits


def _set_split(feature: int, goes_left: HostArray, seen: HostArray, left_heavier: bool) -> Split:
    goes_left = np.where(seen, goes_left, left_heavier)
    return Split(feature, math.inf, bool(goes_left[-1]), goes_left[:-1])


def _arrays(record: Any) -> list[Array | None]:
    return [getattr(record, name) for name in record.__slots__]
