"""The numeric search of large nodes: narrow by bounds, then compare.

Prefix sums of the block totals give the exact gain at every edge, and a bound on the cuts between
two edges. Whatever cannot reach its node's bar is dropped: first groups of blocks, then blocks,
then runs of rows. Comparison matrices score what remains. Prefix sums never choose a cut.

Every feature's blocks add up to the node's overall totals, so one running sum serves them all: take
away the overall totals once for each feature that has ended. If the int64 sum wraps around, so does
that product. Nothing here reads an array on the host, except through the `Picker`.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._backends import Array, Backend, Picker
from .compare import Runs, compare
from .index import RUN_ROWS, Index
from .judge import Candidates, Judge
from .totals import Ledger

GROUP_BLOCKS = 8
"""Blocks that are bounded together before they are bounded one by one."""

# If more than this share of the groups survive, bounding all blocks is quicker than gathering.
_MOST_GROUPS = 0.4
# If a node has fewer than one in this many of some rows, listing them beats masking the others.
_THINNED = 3


def _is_worth_grouping(backend: Backend, n_totals: int, blocks_per_feature: float) -> bool:
    # A group that spans two features always survives, and grouping takes about 40 array calls.
    return blocks_per_feature >= 8 * GROUP_BLOCKS and n_totals >= 40 * backend.call_cells


def _is_worth_narrowing(backend: Backend, n_weights: int) -> bool:
    # Narrowing takes about 35 array calls, and saves comparing each weight `RUN_ROWS` times.
    return n_weights * RUN_ROWS > 35 * backend.call_cells


@dataclass(frozen=True)
class Section:
    """Some neighbouring features, whose totals are worked on together.

    Its arrays have an entry for each of their blocks. Block b lies between edges b and b + 1.
    """

    span: slice  # of the totals: these blocks, and one before them
    n_features: int
    ended: Array  # (blocks + 1,) how many features have ended at each edge
    start: Array  # first position
    stop: Array  # the position after the last; `start` unless it `lists_rows`
    last: Array  # last position
    first_block: Array  # of its feature
    feature: Array  # the number of features, for a block of gaps or of a category
    lists_rows: Array | None  # bool: its thresholds are scored from its rows; None: there are none
    uniform: Array | None  # bool: one value, scored from its totals; None: there are none
    numeric: Array | None  # bool: its end is a numeric cut; None: no feature is categorical
    steps: Array  # 0, 1, 2, ... past the length of a block, a run and a group
    group_edges: Array  # (1, groups + 1)
    group_feature: Array  # (1, groups) as `feature`; the same for a group that spans two


def section_cells(backend: Backend, grouped: bool) -> int:
    """The totals to work on at a time. Groups spare most of them all but one pass."""
    return 2 * backend.chunk_cells if grouped else backend.chunk_cells // 4


def sections(index: Index, n_channels: int) -> tuple[list[Section], int]:
    """The sections that have numeric features, and how many nodes to search at a time."""
    first, n_features = index.first_block, len(index.n_categories)
    grouped = _is_worth_grouping(index.backend, 2**62, index.n_blocks / n_features)
    room = max(1, section_cells(index.backend, grouped) // n_channels)
    count = -(-index.n_blocks // room)
    ends = np.unique(np.searchsorted(first, np.linspace(1, first[-1], count + 1)))
    spans = itertools.pairwise(ends.tolist())
    found = [_section(index, *span) for span in spans if not index.n_categories[slice(*span)].all()]
    return found, max(1, room // index.n_blocks)


def _section(index: Index, begin: int, end: int) -> Section:
    put, none = index.backend.array, len(index.n_categories)
    first = index.first_block[begin : end + 1]
    low, high, lengths = int(first[0]), int(first[-1]), np.diff(first)
    feature = np.repeat(np.arange(begin, end), lengths)
    start, stop = index.block_start[low:high], index.block_start[low + 1 : high + 1]
    is_gaps = np.zeros(high - low, bool)
    is_gaps[first[1:] - low - 1] = True
    numeric = (index.n_categories[feature] == 0) & ~is_gaps
    uniform = stop - start > index.block_rows
    if (zeros := index.zero_blocks) is not None:
        uniform[zeros[slice(*np.searchsorted(zeros, [low, high]))] - low] = True
    if index.ordered is not None:
        # Short blocks of one value are scored by their rows, unless no other block needs bounds.
        ends = index.values_at(put(np.array([start, stop - 1])[:, numeric]))
        uniform |= bool(index.backend.xp.all(ends[0, :] == ends[1, :]))
    uniform &= numeric
    lists_rows = numeric & ~uniform
    feature = np.where(numeric, feature, none)
    edges = np.append(np.arange(0, high - low, GROUP_BLOCKS), high - low)
    return Section(
        span=slice(low - 1, high),
        n_features=end - begin,
        ended=put(np.append(0, np.cumsum(is_gaps))),
        start=put(start),
        stop=put(np.where(lists_rows, stop, start)),
        last=put(np.maximum(stop - 1, 0)),
        first_block=put(np.repeat(first[:-1] - low, lengths)),
        feature=put(feature),
        lists_rows=put(lists_rows) if lists_rows.any() else None,
        uniform=put(uniform) if uniform.any() else None,
        numeric=put(numeric) if index.n_categories[begin:end].any() else None,
        steps=index.backend.arange(max(index.block_rows, RUN_ROWS) + 1),
        group_edges=put(edges[None, :]),
        group_feature=put(np.maximum.reduceat(feature, edges[:-1])[None, :]),
    )


@dataclass(slots=True)
class _Stretches:
    """Some blocks or runs, each in one node. They are the last axis of every array."""

    start: Array  # first position
    stop: Array  # the position after its block's last
    before: Array  # (channels, 1, 1, stretches) the totals left of it
    nodes: Array | None  # (1, stretches)
    features: Array | None  # (1, stretches), if the judge uses them

    def chosen(self, backend: Backend, places: Array) -> "_Stretches":
        arrays = self.start, self.stop, self.before, self.nodes, self.features
        return _Stretches(
            *(a if a is None else backend.gather(a, places, a.ndim - 1) for a in arrays)
        )


class BlockSearch:
    """The search of one section for one request."""

    def __init__(self, ledger: Ledger, section: Section, judge: Judge, picker: Picker) -> None:
        self.ledger, self.section, self.judge, self.picker = ledger, section, judge, picker
        self.backend, self.index = ledger.backend, ledger.index
        self.xp = xp = ledger.backend.xp
        assert judge.request.totals is not None
        self.totals = judge.request.totals[:, :, section.span]
        self.running = xp.cumulative_sum(self.totals, axis=2)
        if section.span.start:
            self.running -= self.totals[:, :, :1]
        self.minus_overall = -xp.astype(judge.overall, xp.int64)
        self.edges: Array | None = None
        """The (channels, 1, nodes, blocks + 1) totals at every edge, if they are worked out."""
        self._final = self.index.order.shape[0] - 1
        self.steps = section.steps

    def candidates(self) -> Iterator[Candidates]:
        """The scored thresholds, in batches of bounded size."""
        xp, judge, section, gather = self.xp, self.judge, self.section, self.backend.gather
        blocks, nodes, reached, bounds = self._survey_blocks()
        bar, n_channels = judge.bar_of(nodes), self.totals.shape[0]

        def survivors(
            stage: str, kind: Array, reach: Array, cells_each: int
        ) -> Iterator[tuple[Array, Array | None]]:
            alive = (reach >= bar) & (kind if blocks is None else gather(kind, blocks))
            for chosen in self.picker.batches(stage, xp.reshape(alive, (-1,)), cells_each):
                own, places = None, chosen
                if nodes is not None:
                    own, places = chosen // alive.shape[1], chosen % alive.shape[1]
                if blocks is None:
                    yield places, own if own is None else own[None, :]
                else:
                    own = None if nodes is None else gather(nodes, places, 1)
                    yield gather(xp.reshape(blocks, (-1,)), chosen), own

        if section.uniform is not None:
            for found in survivors(
                "uniform", section.uniform, reached, GROUP_BLOCKS**2 * n_channels
            ):
                yield compare(judge, self._runs_of_blocks(*found))
        if section.lists_rows is None:
            return
        cells = self.index.block_rows * n_channels
        for found in survivors("blocks", section.lists_rows, bounds, cells):
            for runs in self._runs_of_rows(*found):
                yield compare(judge, runs)

    def _take(self, array: Array, at: Array, nodes: Array | None) -> Array:
        """The (channels, 1, a, b) entries of a (channels, ..., nodes, edges) array."""
        cells = at if nodes is None else nodes * array.shape[-1] + at
        return self.backend.gather(self.xp.reshape(array, (array.shape[0], 1, -1)), cells, 2)

    def _prefix(self, at: Array, nodes: Array | None) -> Array:
        """The totals left of some edges, within their features."""
        if self.edges is not None:
            return self._take(self.edges, at, nodes)
        prefix = self.backend.gather(self.section.ended, at) * self.judge.of_nodes(
            self.minus_overall, nodes
        )
        prefix += self._take(self.running, at, nodes)
        return self.xp.astype(prefix, self.xp.float64)

    def _features(self, blocks: Array) -> Array | None:
        return (
            self.backend.gather(self.section.feature, blocks) if self.judge.uses_features else None
        )

    def _survey_blocks(self) -> tuple[Array | None, Array | None, Array, Array]:
        """The (a, b) blocks and nodes that the groups leave in play, and their gains and bounds.

        If all are in play, the blocks are None, and the axes are (nodes, blocks).
        """
        xp, backend, judge, section = self.xp, self.backend, self.judge, self.section
        (n_channels, n_nodes, _), n_blocks = self.totals.shape, section.start.shape[0]
        nodes = None if n_nodes == 1 else backend.arange(n_nodes)[:, None]
        # Monotonic constraints triple the work on each total.
        n_totals = n_channels * n_nodes * n_blocks * (1 if judge.request.means is None else 3)
        if _is_worth_grouping(backend, n_totals, n_blocks / section.n_features):
            edges, features = self._prefix(section.group_edges, nodes), section.group_feature
            inside = features < judge.terms.n_features
            gains, bounds = judge.survey_row(edges, -1, nodes, features)
            judge.raise_bar(gains, nodes, inside)
            alive = xp.reshape((bounds >= judge.bar_of(nodes)) | ~inside, (-1,))
            groups = self.picker.pick("groups", alive, GROUP_BLOCKS * n_channels)[None, :]
            if groups.shape[1] <= _MOST_GROUPS * alive.shape[0]:
                if nodes is not None:
                    nodes, groups = groups // bounds.shape[1], groups % bounds.shape[1]
                at = groups * GROUP_BLOCKS + self.steps[: GROUP_BLOCKS + 1, None]
                blocks = xp.minimum(at[:-1, :], n_blocks - 1)
                edges = self._prefix(xp.minimum(at, n_blocks), nodes)
                return blocks, nodes, *self._survey(edges, blocks, nodes)

        edges = section.ended * self.minus_overall[:, :, None]
        edges += self.running
        self.edges = edges = xp.astype(edges, xp.float64)[:, None, ...]
        return None, nodes, *self._survey(edges, None, nodes)

    def _survey(
        self, edges: Array, blocks: Array | None, nodes: Array | None
    ) -> tuple[Array, Array]:
        """The gain at the end of some blocks, or of all, and the bound on their cuts."""
        xp, legal, features = self.xp, self.section.numeric, self.section.feature[None, :]
        axis, before, after = -1, edges[..., :-1], edges[..., 1:]
        if blocks is not None:
            axis, before, after = -2, edges[..., :-1, :], edges[..., 1:, :]
            legal = None if legal is None else self.backend.gather(legal, blocks)
            features = self._features(blocks)
        if self.section.lists_rows is None:
            gains, bounds = self.judge.survey(None, after, nodes, features)
        else:
            gains, bounds = self.judge.survey_row(edges, axis, nodes, features)
        self.judge.raise_bar(gains, nodes, legal)
        if self.judge.request.node_of_row is None:
            return gains, bounds
        # A block with none of the node's weight only repeats the cut before it.
        occupied = xp.astype(xp.any(after != before, axis=0)[0, ...], xp.float64)
        return gains * occupied, bounds * occupied

    def _rows(self, runs: _Stretches, length: int) -> tuple[Array, Array, Array, Array]:
        """Some runs' (length, runs) positions and rows, each with whether it counts.

        A position counts if it is in its block, and a row if it is also in the node.
        """
        xp, gather, request = self.xp, self.backend.gather, self.judge.request
        positions = runs.start + self.steps[:length, None]
        wanted = inside = positions < runs.stop
        positions = xp.minimum(positions, self._final)
        rows = xp.astype(gather(self.index.order, positions), xp.int64)
        if request.labels is not None:
            labels = request.labels if runs.nodes is None else gather(request.labels, runs.nodes)
            wanted = inside & (gather(request.node_of_row, rows) == labels)
        return positions, inside, rows, wanted

    def _runs_of_rows(self, blocks: Array, nodes: Array | None) -> Iterator[Runs]:
        """The rows of some blocks, as runs. If they are many, only the runs that can still win."""
        gather, judge, length = self.backend.gather, self.judge, self.index.block_rows
        start, stop = gather(self.section.start, blocks), gather(self.section.stop, blocks)
        before = self._prefix(blocks[None, :], nodes)
        runs = _Stretches(start, stop, before, nodes, self._features(blocks[None, :]))
        if length <= RUN_ROWS:
            yield self._with_values(runs, length)
            return

        runs, after = self._cut_up(runs)
        alive, n_channels = runs.start < runs.stop, before.shape[0]
        if _is_worth_narrowing(self.backend, n_channels * alive.shape[0] * RUN_ROWS):
            gains, bounds = judge.survey(runs.before, after, runs.nodes, runs.features)
            self._raise_bar(runs, gains)
            alive &= (bounds >= judge.bar_of(runs.nodes))[0, :]
        for kept in self.picker.batches("runs", alive, RUN_ROWS * max(RUN_ROWS // 2, n_channels)):
            yield self._with_values(runs.chosen(self.backend, kept), RUN_ROWS)

    def _cut_up(self, blocks: _Stretches) -> tuple[_Stretches, Array]:
        """The runs of some blocks, and the totals after each."""
        xp, backend, request = self.xp, self.backend, self.judge.request
        per_block = self.index.block_rows // RUN_ROWS
        filled = self.steps[:per_block] * RUN_ROWS < (blocks.stop - blocks.start)[:, None]
        numbers = backend.thin(xp.reshape(filled, (-1,)))
        numbers = backend.arange(math.prod(filled.shape)) if numbers is None else numbers
        owners, count = numbers // per_block, numbers.shape[0]
        runs, earlier = blocks.chosen(backend, owners), numbers - owners * per_block
        runs.start = runs.start + earlier * RUN_ROWS

        _, _, rows, wanted = self._rows(runs, RUN_ROWS)
        # Far below the root, most of a block's rows are in other nodes.
        listed = None if request.labels is None else backend.thin(xp.reshape(wanted, (-1,)))
        if listed is None or listed.shape[0] * _THINNED > RUN_ROWS * count:
            sums = xp.sum(self.ledger.spread(request.weights, request.counts, rows, wanted), axis=1)
        else:
            rows, places = (
                backend.gather(xp.reshape(rows, (-1,)), listed),
                listed - listed // count * count,
            )
            sums = self.ledger.sums(request.weights, request.counts, rows, places, count)
        whole = xp.astype(sums, xp.int64)
        running = xp.cumulative_sum(whole, axis=1) - whole
        running -= backend.gather(running, backend.arange(count) - earlier, 1)
        runs.before = runs.before + xp.astype(running, xp.float64)[:, None, None, :]
        return runs, runs.before + sums[:, None, None, :]

    def _raise_bar(self, runs: _Stretches, gains: Array) -> None:
        """Raise the bar by the gains at the ends of runs, where those fall between two values."""
        xp, backend = self.xp, self.backend
        if (better := backend.thin((gains > self.judge.bar_of(runs.nodes))[0, :])) is not None:
            if better.shape[0] == 0:
                return
            runs, gains = runs.chosen(backend, better), backend.gather(gains, better, 1)
        ends = runs.start + self.steps[RUN_ROWS - 1 : RUN_ROWS + 1, None]
        values = self.index.values_at(xp.minimum(ends, self._final))
        legal = (values[0, :] != values[1, :]) & (runs.start < runs.stop)
        self.judge.raise_bar(gains, runs.nodes, legal)

    def _with_values(self, runs: _Stretches, length: int) -> Runs:
        request = self.judge.request
        positions, inside, rows, wanted = self._rows(runs, length + 1)
        weights = self.ledger.spread(request.weights, request.counts, rows[:-1, :], wanted[:-1, :])
        values, positions = self.index.values_at(positions), positions[:-1, :]
        legal = (values[:-1, :] != values[1:, :]) & inside[:-1, :]
        return Runs(
            values[:-1, :], weights, runs.before, legal, positions, runs.nodes, runs.features
        )

    def _runs_of_blocks(self, blocks: Array, nodes: Array | None) -> Runs:
        """For each uniform block, a run that ends with it, with whole blocks in place of rows."""
        xp, gather, section = self.xp, self.backend.gather, self.section
        first = gather(section.first_block, blocks)
        window = blocks + (self.steps[:GROUP_BLOCKS, None] - (GROUP_BLOCKS - 1))
        legal = (window >= first) & gather(section.uniform, blocks)
        window = xp.maximum(window, first)
        positions = gather(section.last, window)
        totals = self._take(self.judge.request.totals, window + (section.span.start + 1), nodes)
        weights = xp.astype(xp.where(legal, totals[:, 0, ...], 0), xp.float64)
        before, values = self._prefix(window[:1, :], nodes), self.index.values_at(positions)
        return Runs(
            values, weights, before, legal, positions, nodes, self._features(blocks[None, :])
        )
