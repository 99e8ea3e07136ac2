"""The best cut of a node over all features, with one small read from the device."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._backends import Array, HostArray
from .categorical import CategoricalSearch
from .compare import KEY_LANES, Candidates, merge
from .criteria import Criterion
from .lanes import line_up
from .numeric import NumericSearch, Question
from .picking import FixedPicker, Picker
from .totals import Ledger, Sample, Totals

# Room for survivors in a first fixed-shape search. It grows when a round overflows it.
_FIRST_CAPACITY = {"groups": 1024, "uniform": 16, "blocks": 256, "runs": 256}
# A fixed-shape search may hold this many chunks of cells; a larger one is done in batches.
_MOST_FIXED_CHUNKS = 2


@dataclass(frozen=True, slots=True)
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


@dataclass(frozen=True, slots=True)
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


class Finder:
    """Searches the features of one index."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.backend = backend = ledger.backend
        index = ledger.index
        self._lanes = line_up(index, ledger.n_channels)
        self._categorical = CategoricalSearch(index) if index.n_categories.any() else None
        self._feature_start = index.feature_start.tolist()
        self._picker = Picker(backend)
        self._pair = backend.arange(2)
        self._capacity = dict(_FIRST_CAPACITY)
        self._recorded: dict[object, Callable[..., tuple[list[str], list[Array]]]] = {}

    def find(self, query: Query) -> tuple[Cut | None, HostArray]:
        """The winning cut, if any reaches the floor, and the node's overall totals."""
        put = self.backend.array
        arrays = [query.totals.blocks, query.totals.overall, query.sample.weights]
        arrays += [put(np.concatenate([query.scale, (query.tolerance, query.floor, query.node)]))]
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
        if self._categorical and self.ledger.index.n_categories[feature]:
            scale = put(query.scale)[:, None, None]
            criterion = query.criterion(self.backend.xp, query.totals.overall[:, None, None], scale)
            goes_left = self._categorical.left_set(criterion, query.totals, feature, int(key))
            cut = replace(cut, categories=goes_left)
        return cut, overall

    def _search(
        self,
        kind: type[Criterion],
        picker: Picker,
        blocks: Array,
        overall: Array,
        weights: Array,
        settings: Array,
        node_of_row: Array | None = None,
    ) -> list[Array]:
        """`overall`, then the winner's fields. With a `FixedPicker`, a pure function of arrays."""
        backend, xp = self.backend, self.backend.xp
        criterion = kind(xp, overall[:, None, None], settings[:-3, None, None])
        totals, tolerance, floor = Totals(blocks, overall), settings[-3], settings[-2]
        node = None if node_of_row is None else xp.astype(settings[-1:], node_of_row.dtype)
        parts: list[Candidates] = []
        if self._categorical is not None:
            parts.append(self._categorical.candidates(criterion, totals))
        if self._lanes is not None:
            question = Question(criterion, totals, weights, tolerance, floor, node_of_row, node)
            for part in NumericSearch(self.ledger, self._lanes, question, picker).candidates():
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

    def _replay(self, kind: type[Criterion], arrays: list[Array]) -> list[HostArray] | None:
        """The search with fixed shapes, or None if its survivors did not fit."""
        form = kind, len(arrays)
        if form not in self._recorded:
            search = partial(self._fixed_search, kind, dict(self._capacity))
            self._recorded[form] = self.backend.record(search)
        stages, results = self._recorded[form](*arrays)
        answer = self.backend.read(*results)
        counts = {stage: int(count[0]) for stage, count in zip(stages, answer, strict=False)}
        crowded = {stage: count for stage, count in counts.items() if count > self._capacity[stage]}
        if not crowded:
            return list(answer[len(stages) :])
        for stage, count in crowded.items():
            rows = self.ledger.index.block_rows if stage == "blocks" else 256
            cells = 2 * count * rows * self.ledger.n_channels
            if stage == "groups" or cells <= _MOST_FIXED_CHUNKS * self.backend.chunk_cells:
                self._capacity[stage] = 2 * count
                self._recorded.clear()
        return None

    def _fixed_search(
        self, kind: type[Criterion], capacity: dict[str, int], *arrays: Array
    ) -> tuple[list[str], list[Array]]:
        picker = FixedPicker(self.backend, capacity)
        answer = self._search(kind, picker, *arrays)
        return list(picker.counts), [*picker.counts.values(), *answer]
