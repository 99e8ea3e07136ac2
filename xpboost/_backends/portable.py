"""What the array API lacks, written with the standard alone.

`Backend` works for any conforming library. The NumPy and CuPy backends override its methods with
native ones, and the tests hold them to the same results.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias, TypeVar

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
    n_rows: int


Tally: TypeAlias = Callable[[Array, Array | None, Array], None]
"""`tally(totals, rows, amounts)` adds each row's amounts to every bin of that row, in place.

`totals` is (channels, bins) int64, `rows` is None for all, and `amounts` holds whole numbers. If
the tally was made with a channel for each row, `amounts` is (rows,). Otherwise it is (rows,
channels), for any number of channels.
"""

Reduction: TypeAlias = Literal["sum", "min", "max"]

# Up to this many groups, a masked pass for each beats sorting the values into them.
_FEW_GROUPS = 8


class Backend:
    """One array namespace and device. Enter it around the work of one call."""

    chunk_cells = 2**18
    """Elements to work on at a time: 2 MB of float64, about the size of a core's cache."""
    call_cells = 2**10
    """About how many elements take as long as the fixed cost of one array call."""
    most_compared = 126
    """Up to this many sorted values, comparing with each beats a binary search. Below 127."""
    fixed_shapes = False
    """Whether a read makes the host wait, so that shapes should not depend on values."""
    threads = 1
    """How many items `map` works on at once."""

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

    def read(self, *arrays: Array | None) -> Sequence[Any]:
        """Several small arrays on the host, in one transfer. They may come back as float64."""
        flat, parts = self.host(self.pack(*(a for a in arrays if a is not None))), []
        for array in arrays:
            size = 0 if array is None else math.prod(array.shape)
            parts.append(None if array is None else flat[:size].reshape(tuple(array.shape)))
            flat = flat[size:]
        return parts

    def pack(self, *arrays: Array) -> Array:
        """Several arrays as one flat float64 array."""
        xp = self.xp
        return xp.concat([xp.astype(xp.reshape(a, (-1,)), xp.float64, copy=False) for a in arrays])

    def arange(self, stop: int) -> Array:
        return self.xp.arange(stop, dtype=self.xp.int64, device=self.device)

    def full(self, shape: int | tuple[int, ...], value: float, dtype: Any = None) -> Array:
        shape = (shape,) if isinstance(shape, int) else shape
        return self.xp.full(shape, value, dtype=dtype or self.xp.float64, device=self.device)

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return self.xp.empty(shape, dtype=dtype, device=self.device)

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], cells: int | None = None
    ) -> list[Result]:
        """`function` of each item, in order, on several threads where that helps.

        `cells` says about how many elements the arrays of one item have, if they may be few.
        """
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

    def entries(self, matrix: Array, rows: Array, columns: Array) -> Array:
        """`matrix[rows, columns]`, for int64 positions that broadcast together."""
        return matrix[rows, columns]

    def repeat(self, values: Array, counts: HostArray) -> Array:
        """Each value so many times. Not every CuPy takes an array of counts."""
        return self.gather(values, self._owners(self.array(counts), int(counts.sum())))

    def _owners(self, sizes: Array, total: int) -> Array:
        """The number of each element's segment, for segments of these sizes."""
        return self.xp.searchsorted(self.xp.cumulative_sum(sizes), self.arange(total), side="right")

    def spans(self, array: Array, starts: HostArray, sizes: HostArray) -> Array:
        """Some slices of an array, end to end."""
        positions = self.repeat(self.array(starts - sizes.cumsum() + sizes), sizes)
        positions += self.arange(positions.shape[0])
        return self.gather(array, positions)

    def thin(self, mask: Array) -> Array | None:
        """The positions where a flat mask is true; or None, and the caller works on them all."""
        return None if self.fixed_shapes else self.xp.nonzero(mask)[0]

    def partition(self, mask: Array, sizes: Array) -> tuple[Array, Array]:
        """The positions where a mask is true, then the others; each in increasing order.

        Also how many of each kind there are in segments of these sizes: first all the true counts.
        """
        xp = self.xp
        counts = xp.astype(self.segments(mask, sizes, "sum"), xp.int64)
        return xp.argsort(xp.astype(~mask, xp.int8), stable=True), xp.concat(
            [counts, sizes - counts]
        )

    def segments(self, values: Array, sizes: Array, reduction: Reduction) -> Array:
        """Reduce each segment of the last axis, whose lengths are `sizes`.

        Sums are of whole numbers. There may be no NaN, and an empty segment's extreme is arbitrary.
        """
        xp = self.xp
        if reduction == "sum":
            running = xp.cumulative_sum(
                xp.astype(values, xp.int64), axis=values.ndim - 1, include_initial=True
            )
            edges = xp.cumulative_sum(sizes, include_initial=True)
            ends = self.gather(running, edges, values.ndim - 1)
            return xp.astype(ends[..., 1:] - ends[..., :-1], xp.float64)
        sign, owners = 1 if reduction == "max" else -1, self._owners(sizes, values.shape[0])
        return sign * self.scatter_max(owners, sign * values, sizes.shape[0])

    def scatter_max(self, positions: Array, values: Array, size: int) -> Array:
        """The (size,) greatest of some floats by position, or -inf where there is none."""
        xp = self.xp
        if size <= _FEW_GROUPS:
            return xp.stack(
                [xp.max(xp.where(positions == i, values, -xp.inf)) for i in range(size)]
            )
        order = xp.argsort(values)
        order = xp.take(order, xp.argsort(xp.take(positions, order), stable=True))
        ends = xp.searchsorted(xp.take(positions, order), self.arange(size + 1))
        greatest = xp.take(values, xp.take(order, xp.maximum(ends[1:] - 1, 0)))
        return xp.where(ends[1:] > ends[:-1], greatest, -xp.inf)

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
        """(channels, n, k) weights times (m, n, k) boolean matrices: (channels, m, k)."""
        xp = self.xp
        # The summed axis is not last: CuPy gives each sum along a last axis a whole thread block.
        sums = [
            xp.sum(xp.where(matrices[..., part], weights[:, None, :, part], 0.0), axis=2)
            for part in self.chunks(
                weights.shape[2], math.prod(weights.shape[:2]) * matrices.shape[0]
            )
        ]
        return self.join(sums, axis=2)

    def tally(
        self, codes: DenseCodes | SparseCodes, channels: Array | None, n_channels: int
    ) -> Tally:
        """Prepare the scatter-add of rows into bins. `channels` is (rows,), if rows have one."""
        xp = self.xp
        n_rows = codes.n_rows if isinstance(codes, SparseCodes) else codes.codes.shape[1]
        first = (
            None if isinstance(codes, SparseCodes) else self.array(codes.first[:-1, None], xp.int64)
        )

        def add_to(totals: Array, bins: Array, rows: Array, amounts: Array) -> None:
            lines = (
                self.arange(totals.shape[0])
                if channels is None
                else self.gather(channels, rows)[:, None]
            )
            cells = xp.astype(lines, xp.int64) * totals.shape[1] + bins[..., None]
            sums = self.scatter_add(
                cells, xp.broadcast_to(amounts, cells.shape), math.prod(totals.shape)
            )
            totals += xp.astype(xp.reshape(sums, totals.shape), xp.int64)

        def add(totals: Array, rows: Array | None, amounts: Array) -> None:
            rows = self.arange(n_rows) if rows is None else rows
            amounts = amounts if channels is None else amounts[:, None]
            if isinstance(codes, SparseCodes):
                of_row = self.full((n_rows, amounts.shape[1]), 0.0)
                self.assign(of_row, rows, amounts)
                add_to(totals, codes.bins, codes.rows, self.gather(of_row, codes.rows))
                return
            for chunk in self.chunks(rows.shape[0], codes.codes.shape[0] * amounts.shape[1]):
                bins = xp.astype(xp.take(codes.codes, rows[chunk], axis=1), xp.int64) + first
                add_to(totals, bins, rows[chunk], amounts[chunk, :])

        return add
