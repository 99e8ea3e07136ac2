"""The best cut of a node over all features, with one small read from the device."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._backends import Array, HostArray
from .categorical import CategoricalSearch
from .compare import KEY_LANES, Candidates, merge
from .criteria import Criterion
from .index import RUN_ROWS
from .lanes import GROUP_SLOTS, line_up
from .numeric import NumericSearch, Question
from .picking import FixedPicker, Picker
from .totals import Ledger, Sample, Totals

# Room for the survivors of each stage in a fixed-shape search. It grows when a round overflows it.
_FIRST_CAPACITY = {"groups": 2048, "uniform": 16, "blocks": 256, "runs": 256}


@dataclass(slots=True)
class Query:
    """A node to search."""

    criterion: type[Criterion]
    sample: Sample
    totals: Totals
    scale: HostArray  # (channels,) brings the node's weight to about 1
    tolerance: float
    floor: float  # the least gain worth finding
    node_of_row: Array | None = None
    node: int = 0


@dataclass(slots=True)
class Cut:
    """The first cut, by feature and then threshold, that ties with the best."""

    best: float  # the greatest gain of any cut
    gain: float
    feature: int
    position: int  # of the last row that goes left
    low: float  # the value there
    high: float  # the value at the next position
    missing_left: bool
    left: HostArray  # (channels,)
    categories: HostArray | None = None  # which go left; the last entry is for missing values


class _Search:
    """The search as a function of arrays. With a `FixedPicker` it never waits for the device."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.backend = ledger, ledger.backend
        index = ledger.index
        self.lanes = line_up(index, ledger.n_channels)
        self.categorical = CategoricalSearch(index) if index.n_categories.any() else None
        self._pair = self.backend.arange(2)

    def __call__(
        self,
        kind: type[Criterion],
        picker: Picker,
        blocks: Array,
        overall: Array,
        weights: Array,
        settings: Array,
        node_of_row: Array | None = None,
    ) -> list[Array]:
        """`overall`; then, if there are candidates, (best, gain, key, two values, left totals).

        `settings` holds the scales, then the tolerance, the floor and the node.
        """
        backend, xp = self.backend, self.backend.xp
        criterion = kind(xp, overall[:, None, None], settings[:-3, None, None])
        totals, tolerance, floor = Totals(blocks, overall), settings[-3], settings[-2]
        node = None if node_of_row is None else xp.astype(settings[-1:], node_of_row.dtype)
        parts: list[Candidates] = []
        if self.categorical is not None:
            parts.append(self.categorical.candidates(criterion, totals))
        if self.lanes is not None:
            question = Question(criterion, totals, weights, tolerance, floor, node_of_row, node)
            for part in NumericSearch(self.ledger, self.lanes, question, picker).candidates():
                parts.append(part)
                if len(parts) > 3:  # more than one batch: keep only what still ties
                    found = merge(backend, parts)
                    tied = xp.nonzero(found.gains >= xp.max(found.gains) - tolerance)[0]
                    left = xp.take(found.left, tied, axis=1)
                    parts = [Candidates(found.gains[tied], found.keys[tied], left)]
        if not parts:
            return [overall]

        found = merge(backend, parts)
        best = xp.max(found.gains)
        ties = found.gains >= xp.maximum(best - tolerance, floor)
        winner = xp.argmin(xp.where(ties, found.keys, 2**62))
        key = backend.gather(found.keys, winner)
        final = self.ledger.index.order.shape[0] - 1
        values = self.ledger.index.values_at(xp.minimum(key // KEY_LANES + self._pair, final))
        gain, left = backend.gather(found.gains, winner), backend.gather(found.left, winner, axis=1)
        return [overall, best, gain, key, values, left]

    def fixed(self, kind: type[Criterion], picker: FixedPicker, *arrays: Array) -> Array:
        """Each stage's count of survivors, then the answer, as one array."""
        answer = self(kind, picker, *arrays)
        return self.backend.pack(*picker.counts.values(), *answer)


class Finder:
    """Searches the features of one index."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.backend = ledger, ledger.backend
        self._search = _Search(ledger)
        self._feature_start = ledger.index.feature_start.tolist()
        self._picker = Picker(self.backend)
        self._capacity = {stage: min(n, self._most(stage)) for stage, n in _FIRST_CAPACITY.items()}
        self._recorded: dict[object, Callable[..., Array]] = {}

    def find(self, query: Query) -> tuple[Cut | None, HostArray]:
        """The winning cut, if any reaches the floor, and the node's overall totals."""
        put = self.backend.array
        settings = put(np.array([*query.scale.tolist(), query.tolerance, query.floor, query.node]))
        arrays = [query.totals.blocks, query.totals.overall, query.sample.weights, settings]
        arrays += [] if query.node_of_row is None else [query.node_of_row]
        answer = self._replay(query.criterion, arrays) if self.backend.replays else None
        if answer is None:
            answer = self.backend.read(*self._search(query.criterion, self._picker, *arrays))
        overall, *winner = answer
        if not winner or winner[0] < query.floor:
            return None, overall

        best, gain, key, values, left = winner
        position, lane = divmod(int(key), KEY_LANES)
        feature = bisect.bisect_right(self._feature_start, position) - 1
        low, high = values.tolist()
        cut = Cut(float(best), float(gain), feature, position, low, high, lane == 1, left)
        if (categorical := self._search.categorical) and self.ledger.index.n_categories[feature]:
            totals, scale = query.totals, settings[:-3, None, None]
            criterion = query.criterion(self.backend.xp, totals.overall[:, None, None], scale)
            cut = replace(
                cut, categories=categorical.left_set(criterion, totals, feature, int(key))
            )
        return cut, overall

    def _most(self, stage: str) -> int:
        """The survivors that fill one chunk. A round with more goes in batches, unrecorded."""
        each = {"groups": GROUP_SLOTS, "blocks": self.ledger.index.block_rows}
        cells = each.get(stage, RUN_ROWS**2) * self.ledger.n_channels
        return max(1, self.backend.chunk_cells // cells)

    def _replay(self, kind: type[Criterion], arrays: list[Array]) -> Sequence[HostArray] | None:
        """The answer of the fixed-shape search, or None if its survivors did not fit."""
        form, n_channels = (kind, len(arrays)), self.ledger.n_channels
        if form not in self._recorded:
            picker = FixedPicker(self.backend, dict(self._capacity))
            self._recorded[form] = self.backend.record(partial(self._search.fixed, kind, picker))
        shapes = [(len(self._capacity),), (n_channels,), (), (), (), (2,), (n_channels,)]
        counts, *answer = self.backend.unpack(self._recorded[form](*arrays), shapes)

        fits = True
        for (stage, capacity), count in zip(self._capacity.items(), counts.tolist(), strict=True):
            if count > capacity:
                fits = False
                if count <= self._most(stage):
                    self._capacity[stage] = min(2 * int(count), self._most(stage))
                    self._recorded.clear()
        return answer if fits else None
