"""The splitter of a worker that holds some of the features.

Every worker runs the whole boosting loop on the same weights. They differ only here: each searches
its own features, and the one with a node's winning split tells the others which rows go left.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._backends import Array, Backend, HostArray
from .._model.ensemble import Learner, Node, Split
from .._model.forest import leaf_of_row
from .._model.tables import Table
from .._search.criteria import TIE
from .._search.level import Level
from .._search.mask import Constraints
from .._search.partition import Division, Side, Splitter
from .._search.request import Cuts
from .._search.totals import Ledger

Exchange = Callable[[Any], list[Any]]
"""Gives every worker's message, in the order of their features. All must call it together."""


class ShardSplitter(Splitter):
    """Answers for all the features, while holding only `features`."""

    def __init__(
        self,
        features: range,
        exchange: Exchange,
        ledger: Ledger,
        table: Table,
        masses: Array | None,
        constraints: Constraints,
    ) -> None:
        super().__init__(ledger, table, masses, constraints)
        self._features, self._exchange = features, exchange

    def split(self, level: Level) -> Division:
        backend, cuts, n_rows = self.backend, self._winning(level), int(level.sizes.sum())
        own = mask = None
        if (cuts.best >= 0).any():
            put, key = backend.array, backend.array(cuts.key.astype(np.int64))
            sets = None if cuts.sets is None else put(cuts.sets > 0)
            placed = Cuts(
                put(cuts.best), put(cuts.gain), key, put(cuts.left), put(cuts.overall), sets
            )
            own = self.divide(level, lambda run: placed)
            mask = np.packbits(backend.host(own.goes_left))
        messages = self._exchange(
            own and ([*map(self._renumbered, own.splits)], _merged([cuts]), mask)
        )
        offers = [message for message in messages if message]
        if not offers:
            everything = backend.full(n_rows, True, backend.xp.bool)
            return Division(
                [None] * len(level.sizes), cuts, everything, self.children(level, everything)
            )

        # The rows of a node that a worker does not split all go left there.
        all_splits, all_cuts, masks = zip(*offers, strict=True)
        splits = [next(filter(None, found), None) for found in zip(*all_splits, strict=True)]
        goes_left = _unpacked(backend, np.bitwise_and.reduce(masks), n_rows)
        children = own.children if own and len(offers) == 1 else self.children(level, goes_left)
        return Division(splits, _merged(list(all_cuts)), goes_left, children)

    def stump(self, level: Level) -> tuple[Cuts, Side | None]:
        backend, cuts, n_rows = self.backend, self._winning(level), self.index.n_rows
        if (side := self.side(cuts)) is not None:
            side.split = _moved(side.split, self._features.start)
            mask = np.zeros(n_rows, bool)
            mask[backend.host(side.rows)] = True
            self._exchange((_merged([cuts]), replace(side, rows=np.packbits(mask))))
            return cuts, side
        for cuts, side in filter(None, self._exchange(None)):
            return cuts, replace(
                side, rows=backend.xp.nonzero(_unpacked(backend, side.rows, n_rows))[0]
            )
        return cuts, None

    def leaves(self, learner: Learner) -> Array:
        return shared_leaves(self.table, self._features, self._exchange, learner)

    def _winning(self, level: Level) -> Cuts:
        """This worker's cuts, of which only those that win among all the workers are left."""
        cuts = self.cuts(level)
        starts, bests = map(
            np.array, zip(*self._exchange((self._features.start, cuts.best)), strict=True)
        )
        # Ties are judged against the best of all workers, and go to the lowest feature.
        best = bests.max(axis=0)
        cutoff = np.where(best >= TIE, np.maximum(best - TIE, TIE), 0.0)
        wins = (starts[(bests >= cutoff).argmax(axis=0)] == self._features.start) & (best >= 0)
        if (wins & (cuts.gain < cutoff)).any():
            cuts = self.cuts(replace(level, floor=np.where(wins, np.maximum(cutoff, TIE), TIE)))
        return replace(cuts, best=np.where(wins, cuts.best, -1.0))

    def _renumbered(self, split: Split | None) -> Split | None:
        return split and _moved(split, self._features.start)


def _merged(parts: list[Cuts]) -> Cuts:
    """Each node's cut from the part that has one. Sets mean nothing to other workers."""
    owner = np.argmax([part.best for part in parts], axis=0)

    def chosen(name: str) -> HostArray:
        arrays = np.stack([getattr(part, name) for part in parts], axis=-1)
        return arrays[..., np.arange(len(owner)), owner]

    best, gain, key, left, overall = map(chosen, ("best", "gain", "key", "left", "overall"))
    return Cuts(best, gain, key, left, overall, None)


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
