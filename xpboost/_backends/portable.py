"""What the array API lacks, written with the standard alone.

`Backend` works for any conforming library. The NumPy and CuPy backends override its methods with
native ones, and the tests hold them to the same results.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any
"""An array of any array-API library, on the backend's device."""
HostArray: TypeAlias = NDArray[Any]

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class DenseCodes:
    """Row i falls in bin `first[f] + codes[f, i]` of each feature f."""

    codes: Array  # (features, rows) int16
    first: HostArray  # (features + 1,)


@dataclass(frozen=True)
class SparseCodes:
    """Row `rows[e]` falls in bin `bins[e]`, for each stored entry e."""

    rows: Array  # (entries,)
    bins: Array  # (entries,)


Tally: TypeAlias = Callable[[Array, Array | None, Array], None]
"""`tally(totals, rows, amounts)` adds each row's amounts to every bin of that row, in place.

`totals` is (channels, bins) int64. `rows` is increasing, or None for all. `amounts` holds whole
numbers and has the shape of `channels[rows]`, which names each amount's line of `totals`.
A row with D amounts has the j-th in channel j; but if there are 2 D channels, one of them is in
channel j + D.
"""


class Backend:
    """One array namespace and device. Enter it around the work of one call."""

    chunk_cells = 2**18
    """Elements to work on at a time: 2 MB of float64, about the size of a core's cache."""
    call_cells = 2**10
    """About how many elements take as long as the fixed cost of one array call."""
    most_compared = 126
    """Up to this many sorted values, comparing with each beats a binary search. Below 127."""
    replays = False
    """Whether `record` makes a function faster, so that fixed shapes are worth their cost."""

    def __init__(self, xp: Any, device: Any) -> None:
        self.xp = xp
        self.device = device

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    @property
    def key(self) -> tuple[str, str]:
        """Equal for backends that can share arrays."""
        return self.xp.__name__, str(self.device)

    def wait(self) -> None:
        """Finish the work under way, so that other threads can use its results."""

    def release(self) -> None:
        """Give back memory that the library keeps for reuse."""

    def holds(self, dtype: np.dtype[Any]) -> bool:
        """Whether arrays of a NumPy type can live on the device."""
        return dtype.kind in "biuf" and hasattr(self.xp, dtype.name)

    def array(self, values: Any, dtype: Any = None) -> Array:
        """Host values on the device."""
        return self.xp.asarray(np.array(values, order="C"), dtype=dtype, device=self.device)

    def exact(self, floats: Array) -> Array:
        """The same floats; as float64, if the device would misread some of them as they are."""
        return floats

    def host(self, array: Array) -> HostArray:
        """A device array on the host."""
        return np.from_dlpack(array, device="cpu")

    def read(self, *arrays: Array) -> Sequence[HostArray]:
        """Several small arrays on the host, in one transfer. They may come back as float64."""
        return self.unpack(self.pack(*arrays), [tuple(array.shape) for array in arrays])

    def pack(self, *arrays: Array) -> Array:
        """Several arrays as one flat float64 array."""
        xp = self.xp
        return xp.concat([xp.astype(xp.reshape(a, (-1,)), xp.float64, copy=False) for a in arrays])

    def unpack(self, packed: Array, shapes: Sequence[tuple[int, ...]]) -> list[HostArray]:
        """Packed arrays of these shapes, on the host."""
        flat, parts = self.host(packed), []
        for shape in shapes:
            parts.append(flat[: math.prod(shape)].reshape(shape))
            flat = flat[math.prod(shape) :]
        return parts

    def arange(self, stop: int) -> Array:
        return self.xp.arange(stop, dtype=self.xp.int64, device=self.device)

    def full(self, shape: int | tuple[int, ...], value: float, dtype: Any = None) -> Array:
        shape = (shape,) if isinstance(shape, int) else shape
        return self.xp.full(shape, value, dtype=dtype or self.xp.float64, device=self.device)

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return self.xp.empty(shape, dtype=dtype, device=self.device)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """`function` of each item, in order, on several threads where that helps."""
        return [function(item) for item in items]

    def record(self, function: Callable[..., Array]) -> Callable[..., Array]:
        """`function`, for many calls with arrays of the same shapes.

        It must read nothing on the host. Its result is valid until the next call.
        """
        return function

    def chunks(self, rows: int, cells_per_row: int = 1) -> list[slice]:
        """Slices that cover `rows` with about `chunk_cells` elements each."""
        step = self.chunk_cells // (cells_per_row or 1) or 1
        if rows <= step:
            return [slice(0, rows)] if rows else []
        return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]

    def join(self, parts: Sequence[Array], axis: int = 0) -> Array:
        """The results of chunks as one array. A single one is not copied."""
        return parts[0] if len(parts) == 1 else self.xp.concat(parts, axis=axis)

    def gather(self, array: Array, positions: Array, axis: int = 0) -> Array:
        """`take` for positions of any shape. They must be in range."""
        taken = self.xp.take(array, self.xp.reshape(positions, (-1,)), axis=axis)
        shape = (*array.shape[:axis], *positions.shape, *array.shape[axis + 1 :])
        return self.xp.reshape(taken, shape)

    def by_columns(self, matrix: Array) -> Array:
        """The matrix, perhaps copied so that whole columns are quick to read."""
        return matrix

    def repeat(self, values: HostArray, counts: HostArray) -> Array:
        """Each host value so many times, on the device. Not every CuPy takes an array of counts."""
        ends = self.array(np.cumsum(counts))
        places = self.xp.searchsorted(ends, self.arange(int(counts.sum())), side="right")
        return self.gather(self.array(values), places)

    def group_sums(self, values: Array, length: int) -> Array:
        """The sum of every `length` neighbours along the last axis."""
        return self.xp.sum(self.xp.reshape(values, (*values.shape[:-1], -1, length)), axis=-1)

    def transposed(self, matrix: Array, columns: Array) -> Array:
        """Some columns of a matrix, as the contiguous lines of a new one."""
        return self.xp.take(matrix.T, columns, axis=0)

    def assign(self, array: Array, positions: Array, values: Array) -> None:
        """`array[positions] = values`, along the first axis, for distinct positions."""
        xp = self.xp
        if positions.shape[0] == 0:
            return
        order = xp.argsort(positions)
        ordered = xp.astype(xp.take(positions, order), xp.int64)
        everywhere = self.arange(array.shape[0])
        nearest = xp.minimum(xp.searchsorted(ordered, everywhere), order.shape[0] - 1)
        hit = xp.reshape(xp.take(ordered, nearest) == everywhere, (-1,) + (1,) * (array.ndim - 1))
        array[...] = xp.where(hit, xp.take(values, xp.take(order, nearest), axis=0), array)

    def scatter_add(self, positions: Array, amounts: Array, size: int) -> Array:
        """The (size,) exact sums of whole float64 amounts by position. Shapes must match."""
        xp = self.xp
        positions = xp.astype(xp.reshape(positions, (-1,)), xp.int64)
        order = xp.argsort(positions)
        amounts = xp.take(xp.reshape(amounts, (-1,)), order)
        edges = xp.searchsorted(xp.take(positions, order), self.arange(size + 1))

        def sums(part: Array) -> Array:
            running = xp.cumulative_sum(xp.astype(part, xp.int64), include_initial=True)
            return xp.astype(xp.diff(xp.take(running, edges)), xp.float64)

        # A running sum over all positions could overflow, so each amount goes in two halves.
        high = xp.trunc(amounts / 2.0**26)
        return sums(high) * 2.0**26 + sums(amounts - high * 2.0**26)

    def sort(self, values: Array) -> tuple[Array, Array]:
        """The order that sorts each line of a matrix, NaN last, and the sorted lines."""
        xp = self.xp
        missing = xp.isnan(values)
        order = xp.argsort(xp.where(missing, xp.inf, values), axis=1)
        if xp.any(missing):
            last = xp.take_along_axis(xp.astype(missing, xp.int8), order, axis=1)
            order = xp.take_along_axis(order, xp.argsort(last, axis=1, stable=True), axis=1)
        return order, xp.take_along_axis(values, order, axis=1)

    def weigh(self, weights: Array, matrices: Array) -> Array:
        """(channels, k, n) weights times (k, m, n) boolean matrices: (channels, k, m)."""
        xp, length = self.xp, matrices.shape[1]
        # The summed axis goes first: CuPy gives each sum along a last axis a whole thread block.
        weights = xp.permute_dims(weights, (2, 0, 1))[..., None]
        matrices = xp.permute_dims(matrices, (2, 0, 1))[:, None, ...]
        sums = [
            xp.sum(xp.where(matrices[..., part, :], weights[..., part, :], 0.0), axis=0)
            for part in self.chunks(weights.shape[2], math.prod(weights.shape[:2]) * length)
        ]
        return self.join(sums, axis=1)

    def tally(self, codes: DenseCodes | SparseCodes, channels: Array, n_channels: int) -> Tally:
        """Prepare the scatter-add of rows into bins. `channels` is (rows,) or (rows, amounts)."""
        xp = self.xp
        channels = xp.reshape(channels, (channels.shape[0], -1))

        def add_to(totals: Array, bins: Array, lines: Array, amounts: Array) -> None:
            size = totals.shape[1]
            cells = xp.astype(lines, xp.int64) * size + bins[..., None]
            sums = self.scatter_add(cells, xp.broadcast_to(amounts, cells.shape), n_channels * size)
            totals += xp.astype(xp.reshape(sums, totals.shape), xp.int64)

        def add(totals: Array, rows: Array | None, amounts: Array) -> None:
            rows = self.arange(channels.shape[0]) if rows is None else rows
            amounts = xp.reshape(amounts, (rows.shape[0], channels.shape[1]))
            if isinstance(codes, SparseCodes):
                of_row = self.full(tuple(channels.shape), 0.0)
                self.assign(of_row, rows, amounts)
                lines = self.gather(channels, codes.rows)
                add_to(totals, codes.bins, lines, self.gather(of_row, codes.rows))
                return
            first = self.array(codes.first[:-1, None], xp.int64)
            for chunk in self.chunks(rows.shape[0], first.shape[0] * channels.shape[1]):
                bins = xp.astype(xp.take(codes.codes, rows[chunk], axis=1), xp.int64) + first
                add_to(totals, bins, self.gather(channels, rows[chunk]), amounts[chunk, :])

        return add
