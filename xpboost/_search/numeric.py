"""The search of numeric features: narrow by bounds, then compare.

Prefix sums give the exact gain at every edge and a bound on the cuts between two edges. Whatever
cannot reach the best edge is dropped: first groups of blocks, then blocks, then runs of rows. The
thresholds that remain are scored by comparison matrices. Prefix sums never choose a cut.

Nothing here reads an array on the host, except through the `Picker`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from .._backends import Array, Backend
from .compare import KEY_LANES, Candidates, Runs, left_totals
from .criteria import Criterion
from .index import RUN_ROWS
from .lanes import GROUP_SLOTS, Lanes
from .picking import Picker
from .totals import Ledger, Totals

# If more than this share of the groups survive, bounding all blocks is quicker than gathering.
_MOST_GROUPS = 0.4


def _is_worth_narrowing(backend: Backend, n_weights: int) -> bool:
    # Narrowing takes about 35 array calls, and saves comparing each weight `RUN_ROWS` times.
    return n_weights * RUN_ROWS > 35 * backend.call_cells


@dataclass(slots=True)
class Question:
    """Which cut of this node gains most? Arrays are on the device."""

    criterion: Criterion
    totals: Totals
    weights: Array
    tolerance: Array  # () gains this close are ties
    floor: Array  # () the least gain worth finding
    node_of_row: Array | None  # (rows,); None: the node holds every row
    node: Array | None  # ()


class NumericSearch:
    """The candidates that may answer one question."""

    def __init__(self, ledger: Ledger, lanes: Lanes, question: Question, picker: Picker) -> None:
        self.ledger, self.lanes, self.question, self.picker = ledger, lanes, question, picker
        self.backend = ledger.backend
        self.xp = xp = ledger.backend.xp
        self.totals = question.totals.blocks
        if lanes.blocks is not None:
            self.totals = self.backend.gather(self.totals, lanes.blocks, axis=1)
        self.running = xp.cumulative_sum(self.totals, axis=1)
        self.minus_overall = -xp.astype(question.criterion.overall, xp.int64)
        self.edges: Array | None = None
        """The totals at every edge, once they have all been worked out."""
        self.needed = question.floor - 0.5 * question.tolerance
        """The least bound that can still tie with the best, less some slack for rounding."""
        self.margin = 1.5 * question.tolerance

    def candidates(self) -> Iterator[Candidates]:
        """The scored thresholds, in batches of bounded size."""
        xp, lanes, pick, gather = self.xp, self.lanes, self.picker.pick, self.backend.gather
        slots, reached, bounds = self._survey_blocks()
        needed = self._needed(reached)

        def survivors(stage: str, kind: Array, reach: Array) -> tuple[Array, Array]:
            alive = (reach >= needed) & (kind if slots is None else gather(kind, slots))
            chosen = pick(stage, xp.reshape(alive, (-1,)))
            return (chosen if slots is None else gather(xp.reshape(slots, (-1,)), chosen)), chosen

        if lanes.uniform is not None:
            uniform, _ = survivors("uniform", lanes.uniform, reached)
            for batch in self.picker.batches(uniform, RUN_ROWS * self.ledger.n_channels):
                yield self._score(self._runs_of_blocks(uniform[batch]))

        listed, chosen = survivors("blocks", lanes.lists_rows, bounds)
        cells = self.ledger.index.block_rows * self.ledger.n_channels
        for batch in self.picker.batches(listed, cells):
            runs = self._runs_of_rows(listed[batch])
            if runs is None:
                continue
            found = self._score(runs)
            yield found
            if batch.stop < listed.shape[0]:  # only when picking exactly, so it may read
                waiting = gather(xp.reshape(bounds, (-1,)), chosen[batch.stop :])
                if self._settled(found, waiting, listed[batch.stop]):
                    return

    def _prefix(self, at: Array | slice) -> Array:
        """The (channels, a, b) totals left of (a, b) slots, or of a range, within their lanes."""
        gather = self.backend.gather
        if self.edges is not None:
            return gather(self.edges, at, axis=1)
        if isinstance(at, slice):
            running, closed = self.running[:, None, at], self.lanes.closed[at]
        else:
            running, closed = gather(self.running, at, axis=1), gather(self.lanes.closed, at)
        prefix = closed * self.minus_overall
        prefix += running
        return self.xp.astype(prefix, self.xp.float64)

    def _needed(self, reached: Array) -> Array:
        """The least bound that can still win, now that legal cuts have reached these gains."""
        self.needed = self.xp.maximum(self.needed, self.xp.max(reached) - self.margin)
        return self.needed

    def _survey(self, edges: Array) -> tuple[Array, Array]:
        """For each block between two edges, the gain at its end and the bound on its cuts."""
        gains, bounds = self.question.criterion.survey(edges)
        if self.question.node is None:
            return gains[:, 1:], bounds
        # A block with none of the node's weight only repeats the cut before it.
        xp = self.xp
        occupied = xp.astype(xp.any(edges[..., 1:] != edges[..., :-1], axis=0), xp.float64)
        return gains[:, 1:] * occupied, bounds * occupied

    def _survey_blocks(self) -> tuple[Array | None, Array, Array]:
        """The (a, b) slots that their groups leave in play, or None for all, and their survey."""
        xp, backend, lanes = self.xp, self.backend, self.lanes
        n_slots = lanes.start.shape[0]
        if lanes.group_edges is not None:
            gains, bounds = self.question.criterion.survey(self._prefix(lanes.group_edges[None, :]))
            groups = self.picker.pick(
                "groups", (bounds[0, :] >= self._needed(gains)) | lanes.crossing
            )
            if groups.shape[0] <= _MOST_GROUPS * bounds.shape[1]:
                # Groups run along memory, so that elementwise loops are long ones.
                edges = groups * GROUP_SLOTS + lanes.steps[: GROUP_SLOTS + 1, None]
                slots = xp.minimum(edges[:-1, :], n_slots - 1).T
                prefix = self._prefix(xp.minimum(edges, n_slots))
                return slots, *self._survey(xp.permute_dims(prefix, (0, 2, 1)))

        parts = backend.chunks(n_slots, 4 * self.ledger.n_channels)
        if len(parts) == 1:
            edges = self._prefix(slice(None))
            self.edges = edges[:, 0, :]
            return None, *self._survey(edges)

        def survey(part: slice) -> tuple[Array, Array]:
            return self._survey(self._prefix(slice(part.start, part.stop + 1)))

        reached, bounds = zip(*backend.map(survey, parts), strict=True)
        return None, xp.concat(reached, axis=1), xp.concat(bounds, axis=1)

    def _runs_of_rows(self, slots: Array) -> Runs | None:
        """The rows of some blocks, as runs. If they are many, only the runs that can still win."""
        xp, backend, gather = self.xp, self.backend, self.backend.gather
        index, question, steps = self.ledger.index, self.question, self.lanes.steps
        start, stop = gather(self.lanes.start, slots), gather(self.lanes.rows_stop, slots)
        final = index.order.shape[0] - 1
        length = index.block_rows

        positions = start[:, None] + steps[: length + 1]
        inside = positions[:, :-1] < stop[:, None]
        positions = xp.minimum(positions, final)
        rows = xp.astype(gather(index.order, positions[:, :-1]), xp.int64)
        wanted = inside
        if question.node_of_row is not None:
            wanted = inside & (gather(question.node_of_row, rows) == question.node)
        weights = self.ledger.spread(question.weights, rows, wanted)
        before = self._prefix(slots[:, None])

        if length > RUN_ROWS:
            n_channels = weights.shape[0]
            sums = xp.concat([before, backend.group_sums(weights, RUN_ROWS)], axis=2)
            edges = xp.cumulative_sum(sums, axis=2)
            first = positions[:, :-1:RUN_ROWS]
            slots = xp.reshape(xp.broadcast_to(slots[:, None], first.shape), (-1,))
            start, before = (
                xp.reshape(first, (-1,)),
                xp.reshape(edges[..., :-1], (n_channels, -1, 1)),
            )
            weights = xp.reshape(weights, (n_channels, -1, RUN_ROWS))
            inside = xp.reshape(inside, (-1, RUN_ROWS))
            if _is_worth_narrowing(backend, math.prod(weights.shape)):
                runs = self._narrowed(edges, positions, inside[:, 0])
                if runs.shape[0] == 0:
                    return None
                slots, start, inside = (gather(array, runs) for array in (slots, start, inside))
                weights, before = gather(weights, runs, axis=1), gather(before, runs, axis=1)
            positions = xp.minimum(start[:, None] + steps[: RUN_ROWS + 1], final)

        values = index.values_at(positions)
        legal = inside & (values[:, :-1] != values[:, 1:])
        return Runs(values[:, :-1], weights, before, legal, positions[:, :-1], slots)

    def _narrowed(self, edges: Array, positions: Array, inside: Array) -> Array:
        """The runs that can still win, from the totals at their edges and their blocks' rows."""
        xp, values_at = self.xp, self.ledger.index.values_at
        last = values_at(positions[:, RUN_ROWS - 1 :: RUN_ROWS])
        legal = last < values_at(positions[:, RUN_ROWS::RUN_ROWS])
        gains, bounds = self.question.criterion.survey(edges)
        needed = self._needed(xp.where(legal, gains[:, 1:], 0.0))
        return self.picker.pick("runs", xp.reshape(bounds >= needed, (-1,)) & inside)

    def _runs_of_blocks(self, slots: Array) -> Runs:
        """For each uniform block, a run that ends with it, with whole blocks in place of rows."""
        xp, gather, lanes = self.xp, self.backend.gather, self.lanes
        first = gather(lanes.first_slot, slots)[:, None]
        window = slots[:, None] + (lanes.steps[:RUN_ROWS] - (RUN_ROWS - 1))
        legal = (window >= first) & gather(lanes.uniform, slots)[:, None]
        window = xp.maximum(window, first)
        positions = gather(lanes.last, window)
        weights = xp.astype(xp.where(legal, gather(self.totals, window + 1, axis=1), 0), xp.float64)
        before = self._prefix(window[:, :1])
        return Runs(
            self.ledger.index.values_at(positions), weights, before, legal, positions, slots
        )

    def _score(self, runs: Runs) -> Candidates:
        xp, gather, lanes = self.xp, self.backend.gather, self.lanes
        left = left_totals(self.backend, runs)
        legal, keys = runs.legal, runs.positions * KEY_LANES
        if lanes.missing_left is not None:
            keys = keys + gather(lanes.missing_left, runs.slots)[:, None]
            # Missing values alone on the left is the first lane's last cut, mirrored.
            missing = self._prefix(gather(lanes.first_slot, runs.slots)[:, None])
            legal = legal & xp.any(left != missing, axis=0)
        gains = xp.where(legal, self.question.criterion.gain(left), -1.0)
        return Candidates(
            xp.reshape(gains, (-1,)), xp.reshape(keys, (-1,)), xp.reshape(left, (left.shape[0], -1))
        )

    def _settled(self, found: Candidates, bounds: Array, next_slot: Array) -> bool:
        """Whether the blocks still waiting can at best tie with an earlier cut."""
        xp, lanes = self.xp, self.lanes
        best = xp.argmax(found.gains)
        if not found.gains[best] >= xp.max(bounds):
            return False
        return bool(found.keys[best] < lanes.start[lanes.first_slot[next_slot]] * KEY_LANES)
