"""The numeric features' blocks, lined up for one prefix sum.

A *lane* is one feature's blocks from low to high, each in a *slot*. Its last slot *closes* it.
Every lane adds up to the node's overall totals, so one running sum serves them all: take away the
overall totals once for each closed lane. If the int64 sum wraps around, so does that product.
Missing values close a feature's lane, which sends them right. A feature that has some gets a
second lane that starts with them, which sends them left.
"""

from dataclasses import dataclass

import numpy as np

from .._backends import Array, Backend
from .index import RUN_ROWS, Index

GROUP_SLOTS = 8
"""Slots that are bounded together before they are bounded one by one."""

# The extra array calls of bounding groups. On few totals they cost more than they save.
_GROUPING_CALLS = 40


@dataclass(frozen=True)
class Lanes:
    """Arrays over the slots. Slot s lies between prefix sums s and s + 1."""

    blocks: Array | None  # (slots + 1,) block 0, then each slot's block; None: all, in order
    closed: Array  # (slots + 1,) how many lanes are closed at each prefix sum
    start: Array  # first position
    rows_stop: Array  # the position after the last; `start` unless the slot `lists_rows`
    lists_rows: Array  # bool: its thresholds are scored from its rows
    uniform: Array | None  # bool: one value, scored from its totals; None: there are none
    last: Array  # last position
    first_slot: Array  # the first slot of present values in its lane
    missing_left: Array | None  # int: 1 in second lanes; None: there are none
    group_edges: Array | None  # (groups + 1,) prefix sums; None: groups are not used
    crossing: Array | None  # (groups,) bool: spans two lanes
    steps: Array  # 0, 1, 2, ... past the length of a block, a run and a group


def _is_worth_grouping(backend: Backend, n_slots: int, n_lanes: int, n_channels: int) -> bool:
    # A group that spans two lanes always survives, so lanes must be many groups long.
    long = n_slots >= 8 * GROUP_SLOTS * n_lanes
    return long and n_slots * n_channels >= _GROUPING_CALLS * backend.call_cells


def line_up(index: Index, n_channels: int) -> Lanes | None:
    """The lanes of an index, or None if it has no numeric feature."""
    numeric = np.flatnonzero(index.n_categories == 0)
    if len(numeric) == 0:
        return None
    sizes = np.diff(index.block_start)
    missing_block = index.first_block[1:] - 1
    feature = np.sort(np.concatenate([numeric, numeric[sizes[missing_block[numeric]] > 0]]))
    second = (np.diff(feature, prepend=-1) == 0).astype(np.int64)
    length = np.diff(index.first_block)[feature] + second
    lane_start = np.cumsum(length) - length

    # A second lane is shifted by one slot: the missing block comes first, and block 0 closes it.
    lane = np.repeat(np.arange(len(feature)), length)
    blocks = (index.first_block[feature] - second - lane_start)[lane] + np.arange(len(lane))
    closers, openers = lane_start + length - 1, lane_start[second == 1]
    blocks[openers] = missing_block[feature[second == 1]]
    blocks[closers[second == 1]] = 0
    has_thresholds = np.ones(len(lane), bool)
    has_thresholds[closers] = has_thresholds[openers] = False
    closing = np.zeros(len(lane) + 1, np.int64)
    closing[closers + 1] = 1

    uniform = sizes > index.block_rows
    if index.zero_blocks is not None:
        uniform[index.zero_blocks] = True
    uniform = uniform[blocks] & has_thresholds
    lists_rows = has_thresholds & ~uniform
    start = np.where(has_thresholds, index.block_start[blocks], 0)
    stop = np.where(has_thresholds, index.block_start[blocks + 1], 1)

    crossing = group_edges = None
    if _is_worth_grouping(index.backend, len(lane), len(feature), n_channels):
        crossing = np.zeros(-(-len(lane) // GROUP_SLOTS), bool)
        crossing[closers // GROUP_SLOTS] = True
        group_edges = np.append(np.arange(0, len(lane), GROUP_SLOTS), len(lane))

    put = index.backend.array
    in_order = len(numeric) == len(feature) == len(index.n_categories)
    return Lanes(
        blocks=None if in_order else put(np.append(0, blocks)),
        closed=put(np.cumsum(closing)),
        start=put(start),
        rows_stop=put(np.where(lists_rows, stop, start)),
        lists_rows=put(lists_rows),
        uniform=put(uniform) if uniform.any() else None,
        last=put(stop - 1),
        first_slot=put((lane_start + second)[lane]),
        missing_left=put(second[lane]) if second.any() else None,
        group_edges=None if group_edges is None else put(group_edges),
        crossing=None if crossing is None else put(crossing),
        steps=index.backend.arange(max(index.block_rows, RUN_ROWS, GROUP_SLOTS) + 1),
    )
