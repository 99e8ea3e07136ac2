"""The splitter of a worker that holds some of the features.

Every worker runs the whole boosting loop on the same weights. They differ only here: each searches
its own features, and the one with the winning split tells the others which rows it moves.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._backends import Array, Backend, HostArray
from .._model.ensemble import Learner, Node, Split
from .._model.forest import leaf_of_row
from .._model.tables import Table
from .._search.finder import Query
from .._search.splitter import Division, Splitter
from .._search.totals import Ledger

Exchange = Callable[[Any], list[Any]]
"""Gives every worker's message, in the order of their features. All must call it together."""


class ShardSplitter(Splitter):
    """Answers for all the features, while holding only `features`."""

    def __init__(
        self, features: range, exchange: Exchange, ledger: Ledger, masses: Array | None
    ) -> None:
        super().__init__(ledger, masses)
        self._features, self._exchange = features, exchange

    def split(self, query: Query, rows: Array | None) -> tuple[Division | None, HostArray]:
        cut, overall = self.finder.find(query)
        offers = [
            offer for offer in self._exchange(cut and (cut.best, self._features.start)) if offer
        ]
        if not offers:
            return None, overall
        # Ties are judged against the best of all workers, and go to the lowest feature.
        cutoff = max(max(best for best, _ in offers) - query.tolerance, query.floor)
        if next(start for best, start in offers if best >= cutoff) != self._features.start:
            return self._share(None), overall
        if cut and cut.gain < cutoff:
            cut, _ = self.finder.find(replace(query, floor=cutoff))
        return self._share(self.divide(cut, rows, query.sample.drawn) if cut else None), overall

    def follow(self, split: Split, rows: Array | None) -> Division:
        if split.feature not in self._features:
            return self._share(None)
        return self._share(super().follow(_moved(split, -self._features.start), rows))

    def _share(self, division: Division | None) -> Division:
        """The one worker's division, which travels with its rows as a packed mask."""
        backend, n_rows = self.backend, self.index.n_rows
        if division is not None:
            division = replace(division, split=_moved(division.split, self._features.start))
            mask = np.zeros(n_rows, bool)
            mask[backend.host(division.rows)] = True
            self._exchange(replace(division, rows=np.packbits(mask)))
            return division
        [division] = [message for message in self._exchange(None) if message]
        assert division is not None
        return replace(
            division, rows=backend.xp.nonzero(_unpacked(backend, division.rows, n_rows))[0]
        )


def shared_leaves(table: Table, features: range, exchange: Exchange, learner: Learner) -> Array:
    """Each row's leaf in a learner, when `table` holds only `features`."""
    backend, xp, own = table.backend, table.backend.xp, {}
    for number, node in enumerate(learner.nodes):
        if node.split is not None and node.split.feature in features:
            root = Node(1.0, _moved(node.split, -features.start), left=1)
            stump = Learner([root, Node(0.5), Node(0.5)], np.zeros((2, 1)), 0.0, 0.0)
            own[number] = np.packbits(backend.host(leaf_of_row(table, stump) == 1))
    goes_right = {number: mask for masks in exchange(own) for number, mask in masks.items()}

    nodes = backend.full(table.n_rows, 0, xp.int64)
    for number in sorted(goes_right):
        right = xp.astype(_unpacked(backend, goes_right[number], table.n_rows), xp.int64)
        nodes = xp.where(nodes == number, learner.nodes[number].left + right, nodes)
    leaf_numbers = np.cumsum([node.split is None for node in learner.nodes]) - 1
    return backend.gather(backend.array(leaf_numbers), nodes)


def _moved(split: Split, offset: int) -> Split:
    return replace(split, feature=split.feature + offset)


def _unpacked(backend: Backend, packed: HostArray, n_rows: int) -> Array:
    return backend.array(np.unpackbits(packed, count=n_rows).view(bool))
