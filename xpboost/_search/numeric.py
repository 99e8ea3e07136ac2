"""The search of numeric features: narrow by bounds, then compare.

Prefix sums give the exact gain at every edge and a bound on the cuts between two edges. Whatever
cannot reach the best edge is dropped: first groups of blocks, then blocks, then runs of rows. The
thresholds that remain are scored by comparison matrices. Prefix sums never choose a cut.

Nothing here reads an array on the host, except through the `Picker`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from .._backends import Array
from .compare import KEY_LANES, Candidates, Runs, left_totals
from .criteria import Criterion
from .index import RUN_ROWS
from .lanes import GROUP_SLOTS, Lanes
from .picking import Picker
from .totals import Ledger, Totals

# Blocks of at most this many runs are compared whole: narrowing them would cost more calls.
_UNNARROWED_RUNS = 2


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
            self.totals = xp.take(self.totals, lanes.blocks, axis=1)
        steps = self.totals - lanes.closing * question.totals.overall[:, None]
        self.prefix = xp.cumulative_sum(steps, axis=1)
        self.best = question.floor
        """The best gain seen at any legal edge so far."""

    def candidates(self) -> Iterator[Candidates]:
        """The scored thresholds, in batches of bounded size."""
        lanes, pick, gather = self.lanes, self.picker.pick, self.backend.gather
        slots, bounds, alive = self._narrow_blocks()

        def survivors(stage: str, kind: Array) -> tuple[Array, Array]:
            chosen = pick(stage, alive & (kind if slots is None else gather(kind, slots)))
            return (chosen if slots is None else gather(slots, chosen)), chosen

        if lanes.uniform is not None:
            uniform, _ = survivors("uniform", lanes.uniform)
            for batch in self.picker.batches(uniform, RUN_ROWS * self.ledger.n_channels):
                yield self._score(self._runs_of_blocks(uniform[batch]))

        listed, chosen = survivors("blocks", lanes.lists_rows)
        cells = self.ledger.index.block_rows * self.ledger.n_channels
        for batch in self.picker.batches(listed, cells):
            runs = self._runs_of_rows(listed[batch])
            if runs is None:
                continue
            found = self._score(runs)
            yield found
            if batch.stop < listed.shape[0]:  # only when picking exactly, so it may read
                rest = slice(batch.stop, None)
                if self._settled(found, gather(bounds, chosen[rest]), listed[batch.stop]):
                    return

    def _narrow(self, edges: Array, legal: Array | None = None) -> tuple[Array, Array]:
        """The bound between each two edges, flattened, and whether a cut there can still win."""
        xp, question = self.xp, self.question
        gains, bounds = question.criterion.survey(edges)
        if legal is not None:
            gains = xp.where(legal, gains[:, 1:], 0.0)
        self.best = xp.maximum(self.best, xp.max(gains))
        # The slack on both limits covers rounding in the bounds.
        needed = xp.maximum(
            self.best - 1.5 * question.tolerance, question.floor - 0.5 * question.tolerance
        )
        alive = bounds >= needed
        if question.node is not None and legal is None:
            # A block with none of the node's weight repeats the cut before it.
            alive &= xp.any(edges[..., 1:] != edges[..., :-1], axis=0)
        return xp.reshape(bounds, (-1,)), xp.reshape(alive, (-1,))

    def _narrow_blocks(self) -> tuple[Array | None, Array, Array]:
        """The slots that were bounded (None: all), their bounds, and which survive."""
        xp, backend, crossing = self.xp, self.backend, self.lanes.crossing
        if crossing is None:
            return None, *self._narrow(self.prefix[:, None, :])
        n_slots = self.lanes.start.shape[0]
        edges = self.prefix[:, :n_slots:GROUP_SLOTS]
        _, alive = self._narrow(xp.concat([edges, self.prefix[:, -1:]], axis=1)[:, None, :])
        groups = self.picker.pick("groups", alive | crossing)
        edges = xp.minimum(groups[:, None] * GROUP_SLOTS + backend.arange(GROUP_SLOTS + 1), n_slots)
        slots = xp.reshape(xp.minimum(edges[:, :-1], n_slots - 1), (-1,))
        return slots, *self._narrow(backend.gather(self.prefix, edges, axis=1))

    def _runs_of_rows(self, slots: Array) -> Runs | None:
        """The rows of some blocks, as the runs that can still win."""
        xp, backend, gather = self.xp, self.backend, self.backend.gather
        index, question = self.ledger.index, self.question
        start, stop = gather(self.lanes.start, slots), gather(self.lanes.rows_stop, slots)
        final = index.order.shape[0] - 1
        length = index.block_rows

        positions = start[:, None] + backend.arange(length + 1)
        inside = positions[:, :-1] < stop[:, None]
        positions = xp.minimum(positions, final)
        rows = xp.astype(gather(index.order, positions[:, :-1]), xp.int64)
        wanted = inside
        if question.node_of_row is not None:
            wanted = inside & (gather(question.node_of_row, rows) == question.node)
        weights = self.ledger.spread(question.weights, rows, wanted)
        before = gather(self.prefix, slots, axis=1)[..., None]

        if length > _UNNARROWED_RUNS * RUN_ROWS:
            n_channels, n_runs = weights.shape[0], length // RUN_ROWS
            edges = (
                before + xp.cumulative_sum(weights, axis=2, include_initial=True)[..., ::RUN_ROWS]
            )
            last = index.values_at(positions[:, RUN_ROWS - 1 :: RUN_ROWS])
            legal = last < index.values_at(positions[:, RUN_ROWS::RUN_ROWS])
            _, alive = self._narrow(edges, legal)
            runs = self.picker.pick("runs", alive & xp.reshape(inside[:, ::RUN_ROWS], (-1,)))
            if runs.shape[0] == 0:
                return None
            block, run = runs // n_runs, runs % n_runs
            slots = gather(slots, block)
            weights = gather(xp.reshape(weights, (n_channels, -1, RUN_ROWS)), runs, axis=1)
            before = gather(xp.reshape(edges, (n_channels, -1)), runs + block, axis=1)[..., None]
            inside = gather(xp.reshape(inside, (-1, RUN_ROWS)), runs)
            start = gather(start, block) + run * RUN_ROWS
            positions = xp.minimum(start[:, None] + backend.arange(RUN_ROWS + 1), final)

        values = index.values_at(positions)
        legal = inside & (values[:, :-1] != values[:, 1:])
        return Runs(values[:, :-1], weights, before, legal, positions[:, :-1], slots)

    def _runs_of_blocks(self, slots: Array) -> Runs:
        """For each uniform block, a run that ends with it, with whole blocks in place of rows."""
        xp, gather, lanes = self.xp, self.backend.gather, self.lanes
        first = gather(lanes.first_slot, slots)[:, None]
        window = slots[:, None] + (self.backend.arange(RUN_ROWS) - (RUN_ROWS - 1))
        legal = (window >= first) & gather(lanes.uniform, slots)[:, None]
        window = xp.maximum(window, first)
        positions = gather(lanes.last, window)
        weights = xp.where(legal, gather(self.totals, window + 1, axis=1), 0.0)
        before = gather(self.prefix, window[:, :1], axis=1)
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
            missing = gather(self.prefix, gather(lanes.first_slot, runs.slots), axis=1)
            legal = legal & xp.any(left != missing[..., None], axis=0)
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
