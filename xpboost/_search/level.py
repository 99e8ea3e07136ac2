"""The nodes of one level that can still be split, and the requests that search them."""

import itertools
from dataclasses import dataclass

import numpy as np

from .._backends import Array, HostArray, Run
from . import small
from .best import Search, join_cuts
from .criteria import TIE, Criterion
from .request import Cuts, Request
from .totals import Ledger, Sample

# What a search costs, in the time of one elementwise step on one value; fitted to timings of fits
# from 400 x 10 to 100,000 x 50. Per channel: a value of a small node, and a block of a large one.
_VALUE_COST, _BLOCK_COST = 3, 10
# In array calls: a request, and the tally of one node.
_REQUEST_CALLS, _TALLY_CALLS = 250, 60


@dataclass(slots=True)
class Level:
    """Nodes from the largest to the smallest. They are the last axis of the host arrays."""

    criterion: type[Criterion]
    sample: Sample
    rows: Array | None  # node by node; None: all the rows, at the root
    sizes: HostArray  # (nodes,) how many rows each has
    totals: list[Array | None]  # of each large node; None if they are still to be counted
    scale: HostArray  # this and the rest are as in a `Request`
    must: bool = False
    means: HostArray | None = None
    limited: bool = False
    node_of_row: Array | None = None
    labels: HostArray | None = None
    floor: HostArray | None = None  # by default, `TIE`


def count_large(ledger: Ledger, sizes: HostArray) -> int:
    """How many nodes, of these decreasing sizes, are quicker to search by their totals."""
    index, call = ledger.index, ledger.backend.call_cells
    by_rows = sizes * (len(index.n_categories) * (ledger.n_channels + 2) * _VALUE_COST)
    by_totals = index.n_blocks * ledger.n_channels * _BLOCK_COST + _TALLY_CALLS * call
    savings = by_rows - by_totals
    count = int(np.count_nonzero(savings > 0))
    # Searching in both ways takes two requests.
    gained, spared = int(savings[:count].sum()), -int(savings[count:].sum())
    if min(gained, spared) < _REQUEST_CALLS * call:
        count = len(sizes) if gained > spared else 0
    return max(count, int(np.count_nonzero(sizes > small.MOST_ROWS // 2)))


def search_level(search: Search, level: Level, run: Run) -> Cuts:
    """The best cut of every node, in requests of bounded memory."""
    ledger, backend, sample = search.ledger, search.backend, level.sample
    put, n_nodes, n_large = backend.array, len(level.sizes), len(level.totals)
    ends = [0, *level.sizes.cumsum().tolist()] if level.rows is not None else []

    def totals_of(node: int) -> Array:
        if (totals := level.totals[node]) is None:
            assert level.rows is not None
            rows = level.rows[ends[node] : ends[node + 1]]
            totals = ledger.count(sample.weights, sample.counts, rows)
        return totals[:, None, :]

    def answer(nodes: slice) -> Cuts:
        means = None if level.means is None else put(level.means[:, nodes])
        floor = (
            backend.full(nodes.stop - nodes.start, TIE)
            if level.floor is None
            else put(level.floor[nodes])
        )
        request = Request(
            level.criterion, sample.weights, sample.counts, put(level.scale[:, nodes]),
            floor, level.must, means, level.limited,
        )  # fmt: skip
        if nodes.start >= n_large:
            assert level.rows is not None
            request.rows = level.rows[ends[nodes.start] : ends[nodes.stop]]
            request.sizes = tuple(level.sizes[nodes].tolist())
            return run(search.best_splits, request, False)
        request.totals = backend.join(
            [totals_of(node) for node in range(nodes.start, nodes.stop)], 1
        )
        if level.labels is not None:
            request.node_of_row = level.node_of_row
            request.labels = put(level.labels[nodes], backend.xp.int32)
        return run(search.best_splits, request, nodes.stop - nodes.start <= 4)

    if n_nodes == 1:
        return answer(slice(0, 1))
    batches = _batches(np.ones(n_large), search.nodes_at_once, 0) if n_large else []
    cells = len(ledger.index.n_categories) * max(2, ledger.n_channels // 2)
    room = min(backend.chunk_cells // cells, small.MOST_ROWS // 2)
    batches += _batches(level.sizes[n_large:] + 2, room, n_large)
    # Most of a request's arrays have an entry for each run or block, and not for each value.
    each = int(level.sizes.sum()) * cells // len(batches) // 4
    return join_cuts(ledger, backend.map(answer, batches, each))


def _batches(costs: HostArray, room: int, first: int) -> list[slice]:
    """Slices of about equal cost, each below `room` but for its first entry."""
    if len(costs) == 0:
        return []
    running = costs.cumsum()
    count = -(-int(running[-1]) // max(room, 1))
    if count == 1:
        return [slice(first, first + len(costs))]
    marks = np.searchsorted(running, np.arange(1, count) * (running[-1] / count), "right")
    edges = sorted({0, *marks.tolist(), len(costs)})
    return [slice(first + start, first + stop) for start, stop in itertools.pairwise(edges)]
