"""From a cut to a split: its threshold, its side for missing values, and the rows it moves."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._backends import Array, HostArray
from .._model.ensemble import Split
from .finder import Cut, Finder, Query
from .totals import Ledger


@dataclass(slots=True)
class Division:
    """A node's rows, divided by a split."""

    split: Split
    rows: Array  # the side with fewer rows, in increasing order; the right side if they are even
    rows_left: bool
    mass: float  # the starting weight of `rows`
    left: HostArray | None = None  # (channels,) totals, if the split came from a search
    gain: float = 0.0


def midpoint(low: float, high: float) -> float:
    """A threshold t with low <= t < high."""
    middle = low / 2 + high / 2
    return (middle if low <= middle < high else low) + 0.0  # never -0.0


class Splitter:
    """Finds splits among the features of one index, and divides rows by them."""

    def __init__(self, ledger: Ledger, masses: Array | None) -> None:
        """`masses` are the rows' whole-number starting weights, or None if all are equal."""
        self.ledger = ledger
        self.index, self.backend = ledger.index, ledger.backend
        self.finder = Finder(ledger)
        self._masses = masses
        self._whole_mass = (
            self.index.n_rows if masses is None else float(ledger.backend.xp.sum(masses))
        )

    def mass(self, rows: Array | None) -> float:
        """The starting weight of some rows, or of all, as a whole number."""
        if rows is None:
            return self._whole_mass
        if self._masses is None:
            return float(rows.shape[0])
        return float(self.backend.xp.sum(self.backend.gather(self._masses, rows)))

    def split(self, query: Query, rows: Array | None) -> tuple[Division | None, HostArray]:
        """The best division of a node's rows, if any, and the node's overall totals."""
        cut, overall = self.finder.find(query)
        return (self.divide(cut, rows, query.sample.drawn) if cut else None), overall

    def follow(self, split: Split, rows: Array | None) -> Division:
        """The division that a given split makes."""
        return self._by_values(split, rows, self.index.column(split.feature, rows))

    def divide(self, cut: Cut, rows: Array | None, drawn: Array | None) -> Division:
        """The division that a cut makes. Only `drawn` rows have a say in its threshold."""
        listed = cut.categories is None and self.index.zero_blocks is None
        if rows is None and drawn is None and listed:
            return self._by_order(cut)
        values = self.index.column(cut.feature, rows)
        if drawn is None:
            split = self._settle(cut, rows, values)
        else:
            gather = self.backend.gather
            seen = self.backend.xp.nonzero(drawn if rows is None else gather(drawn, rows))[0]
            split = self._settle(
                cut, seen if rows is None else gather(rows, seen), gather(values, seen)
            )
        return replace(self._by_values(split, rows, values), left=cut.left, gain=cut.gain)

    def _by_order(self, cut: Cut) -> Division:
        """At the root, each side is a slice of the feature's order, and perhaps its gaps."""
        xp, index = self.backend.xp, self.index
        start = cut.feature * index.n_rows
        edge, gaps, stop = cut.position + 1, index.missing_start(cut.feature), start + index.n_rows
        n_left = edge - start + (stop - gaps if cut.missing_left else 0)
        rows_left = 2 * n_left < index.n_rows
        rows = index.order[start:edge] if rows_left else index.order[edge:gaps]
        if gaps < stop and cut.missing_left == rows_left:
            rows = xp.concat([rows, index.order[gaps:stop]])
        rows = xp.astype(xp.sort(rows, stable=False), xp.int64)

        missing_left, mass = cut.missing_left, self.mass(rows)
        if gaps == stop:
            surplus = 2 * mass - self._whole_mass
            missing_left = surplus >= 0 if rows_left else surplus <= 0
        threshold = midpoint(cut.low, cut.high) if edge < gaps else math.inf
        split = Split(cut.feature, threshold, missing_left)
        return Division(split, rows, rows_left, mass, cut.left, cut.gain)

    def _settle(self, cut: Cut, rows: Array | None, values: Array) -> Split:
        """The split for a cut. What these rows never show goes to the side with more mass."""
        backend, xp = self.backend, self.backend.xp

        def left_is_heavier(left: Array) -> bool:
            if self._masses is None:
                return 2 * int(xp.count_nonzero(left)) >= left.shape[0]
            chosen = xp.nonzero(left)[0]
            return 2 * self.mass(chosen if rows is None else rows[chosen]) >= self.mass(rows)

        if cut.categories is not None:
            codes = self._codes(values, len(cut.categories))
            ones = backend.full(codes.shape[0], 1.0)
            seen = backend.host(backend.scatter_add(codes, ones, len(cut.categories))) > 0
            heavier = left_is_heavier(backend.gather(backend.array(cut.categories), codes))
            goes_left = np.where(seen, cut.categories, heavier)
            return Split(cut.feature, math.inf, bool(goes_left[-1]), goes_left[:-1])

        above = backend.gather(values, xp.nonzero(values > cut.low)[0])
        threshold = midpoint(cut.low, float(xp.min(above))) if above.shape[0] else math.inf
        gaps = self.index.missing_start(cut.feature) < self.index.feature_start[cut.feature + 1]
        if gaps and xp.any(xp.isnan(values)):
            return Split(cut.feature, threshold, cut.missing_left)
        return Split(cut.feature, threshold, left_is_heavier(values <= threshold))

    def _by_values(self, split: Split, rows: Array | None, values: Array) -> Division:
        backend, xp = self.backend, self.backend.xp
        if split.categories is not None:
            goes_left = backend.array(np.append(split.categories, split.missing_left))
            left = backend.gather(goes_left, self._codes(values, goes_left.shape[0]))
        elif split.missing_left:
            left = ~(values > split.threshold)
        else:
            left = values <= split.threshold
        rows_left = 2 * int(xp.count_nonzero(left)) < left.shape[0]
        chosen = xp.nonzero(left if rows_left else ~left)[0]
        chosen = chosen if rows is None else backend.gather(rows, chosen)
        return Division(split, chosen, rows_left, self.mass(chosen))

    def _codes(self, values: Array, count: int) -> Array:
        """Category codes as positions among `count`, of which the last is for missing values."""
        xp = self.backend.xp
        return xp.astype(xp.where(xp.isnan(values), float(count - 1), values), xp.int64)
