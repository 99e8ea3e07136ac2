"""The best split of every node in a request, as one function of arrays."""

from dataclasses import fields, replace
from functools import cached_property

import numpy as np

from .._backends import Array, Picker
from .categorical import Categories
from .judge import Candidates, Judge, Terms
from .mask import Constraints
from .narrow import BlockSearch, Section, sections
from .request import KEY_ORDERS, Cuts, Request
from .small import Ranks, RowSearch
from .totals import Ledger


class Search:
    """Searches the features of one index.

    Categories and gaps are not scored by thresholds, but from their totals. Those are kept apart,
    as *places*: those of the `Categories`, one for each numeric feature's gaps, and an empty one.
    """

    def __init__(self, ledger: Ledger, constraints: Constraints) -> None:
        self.ledger, self.backend = ledger, ledger.backend
        index, put = ledger.index, ledger.backend.array
        n_features = len(index.n_categories)
        self.sections, self.nodes_at_once = sections(index, ledger.n_channels)
        self.categories = Categories(index) if index.n_categories.any() else None
        directions = constraints.directions
        if directions is not None:
            own = directions[constraints.first_feature + index.columns]
            directions = put(np.append(own.astype(np.float64), 0.0))
        self.terms = Terms(self.backend, n_features, constraints.least_leaf, directions)

        self._gappy = gappy = index.gappy_features()
        blocks = self.categories.blocks if self.categories else gappy[:0]
        self._first_gap = len(blocks)
        self._blocks = put(np.concatenate([blocks, index.first_block[gappy + 1] - 1, [0]]))
        self._gap_places = None
        if len(gappy):
            places = np.full((2, n_features + 1), len(blocks) + len(gappy))
            places[1, gappy] = len(blocks) + np.arange(len(gappy))
            last_present = np.maximum(index.block_start[index.first_block[gappy + 1] - 1] - 1, 0)
            self._gap_places, self._gap_features = put(places), put(gappy[:, None])
            self._gap_keys = put(last_present[None, :, None] * KEY_ORDERS)

    @cached_property
    def _ranks(self) -> Ranks:
        return Ranks(self.ledger.index)

    @cached_property
    def _place_of_row(self) -> Array:
        """(features, rows) of the categorical features and those with gaps."""
        xp, index, lines = self.backend.xp, self.ledger.index, []
        for feature in self.categories.features.tolist() if self.categories else ():
            assert self.categories is not None
            codes = index.matrix[:, feature]
            codes = xp.where(xp.isnan(codes), float(index.n_categories[feature]), codes)
            lines.append(xp.astype(codes, xp.int32) + int(self.categories.first_place[feature]))
        empty = self._blocks.shape[0] - 1
        for place, feature in enumerate(self._gappy.tolist(), self._first_gap):
            lines.append(
                xp.astype(xp.isnan(index.matrix[:, feature]), xp.int32) * (place - empty) + empty
            )
        return xp.stack(lines)

    def best_splits(self, request: Request, picker: Picker) -> Cuts:
        """With a picker of fixed shapes, this never waits for the device."""
        backend, xp = self.backend, self.backend.xp
        cuts = self._best(request, picker, any_split=False)
        stuck = picker.exceptions(cuts.best < 0) if request.must else None
        if stuck is None:
            return cuts
        stuck = backend.host(stuck)
        stuck = stuck[self.ledger.mixed(backend.host(cuts.overall)[:, stuck])]
        if len(stuck) == 0:
            return cuts

        forced = self._best(self._narrowed_to(request, stuck), picker, any_split=True)
        forced.best = forced.gain = xp.minimum(forced.best, 0.0)
        places = np.arange(cuts.best.shape[0])
        places[stuck] = len(places) + np.arange(len(stuck))
        both = join_cuts(self.ledger, [cuts, forced])
        arrays = (getattr(both, field.name) for field in fields(Cuts))
        chosen = backend.array(places)
        return Cuts(*(a if a is None else backend.gather(a, chosen, a.ndim - 1) for a in arrays))

    def _narrowed_to(self, request: Request, nodes: Array) -> Request:
        """The request for some of its nodes."""
        backend, chosen = self.backend, self.backend.array(nodes)
        axes = {"scale": 1, "floor": 0, "means": 1, "totals": 1, "labels": 0}
        own = {
            name: backend.gather(array, chosen, axis)
            for name, axis in axes.items()
            if (array := getattr(request, name)) is not None
        }
        if request.rows is not None:
            sizes = np.array(request.sizes)
            rows = backend.spans(request.rows, (np.cumsum(sizes) - sizes)[nodes], sizes[nodes])
            own |= {"rows": rows, "sizes": tuple(sizes[nodes].tolist())}
        return replace(request, **own)

    def _best(self, request: Request, picker: Picker, any_split: bool) -> Cuts:
        backend, xp, ledger = self.backend, self.backend.xp, self.ledger
        small = None if request.totals is not None else RowSearch(ledger, self._ranks, request)
        overall = small.overall if small else xp.astype(ledger.overall(request.totals), xp.float64)
        places = self._place_totals(request, small) if self._blocks.shape[0] > 1 else None
        gaps = None if self._gap_places is None else backend.gather(places, self._gap_places, 1)
        judge = Judge(self.terms, request, overall, gaps, any_split)

        found: list[Candidates] = []
        if self.categories is not None:
            assert places is not None
            totals = places[:, : self._first_gap, :]
            orders = self.categories.orders(judge, totals)
            found.append(self.categories.candidates(judge, totals, orders))
        if places is not None and gaps is not None and request.means is not None:
            # Gaps against all other values keeps every order, whichever side scores higher.
            left = overall[:, None, None, :] - places[:, None, self._first_gap : -1, :]
            nodes = None if judge.n_nodes == 1 else backend.arange(judge.n_nodes)[None, :]
            found.append(judge.score(left, self._gap_keys, nodes, self._gap_features, None, False))

        def search(section: Section) -> list[Candidates]:
            return list(BlockSearch(ledger, section, judge, picker).candidates())

        if small:
            found += small.candidates(judge, picker)
        else:
            found += [each for part in backend.map(search, self.sections) for each in part]
        best, gain, key, left = judge.winners(found)
        sets = None if self.categories is None else self.categories.sets(orders, key)
        return Cuts(best, gain, key, left, overall, sets)

    def _place_totals(self, request: Request, small: RowSearch | None) -> Array:
        """(channels, places, nodes)."""
        backend, xp = self.backend, self.backend.xp
        if small is None:
            totals = xp.astype(backend.gather(request.totals, self._blocks, 2), xp.float64)
            return xp.permute_dims(totals, (0, 2, 1))
        n_places, n_nodes = self._blocks.shape[0], len(request.sizes)
        cells = xp.astype(backend.gather(self._place_of_row, request.rows, 1), xp.int64) * n_nodes
        cells += small.nodes[: cells.shape[1]]
        sums = self.ledger.sums(
            request.weights, request.counts, request.rows, cells, n_places * n_nodes
        )
        sums = xp.reshape(sums, (-1, n_places, n_nodes))
        sums[:, -1, :] = 0.0
        return sums


def join_cuts(ledger: Ledger, parts: list[Cuts]) -> Cuts:
    """The cuts of several requests as one."""
    if len(parts) == 1:
        return parts[0]
    groups = ([getattr(part, field.name) for part in parts] for field in fields(Cuts))
    join = ledger.backend.join
    return Cuts(*(None if own[0] is None else join(own, own[0].ndim - 1) for own in groups))
