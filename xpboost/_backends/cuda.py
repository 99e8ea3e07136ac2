"""The CuPy backend. It works on the array's device and the caller's current stream.

Two things only add speed: the scatter-add kernel and graph replay. Each is checked against plain
CuPy calls before it is trusted, and gives way to them with a warning if it fails.
`XPBOOST_PLAIN_CUDA=1` turns both off.
"""

import functools
import os
from collections.abc import Callable
from typing import Any, Self

import cupy
import numpy as np

from . import cuda_kernel
from .cuda_graph import Graph, Workspace, warn_slower
from .cuda_namespace import namespace
from .portable import Array, Backend, DenseCodes, HostArray, SparseCodes, Tally

# With this few sums, atomic additions would queue on the same addresses.
_REDUCED_SUMS = 8
# CuPy sorts a flat array by radix, but an axis by merging. Lines this long are sorted one by one.
_FLAT_SORT = 2**18
_PLAIN = os.environ.get("XPBOOST_PLAIN_CUDA") == "1"


class CudaBackend(Backend):
    """CuPy arrays on one GPU."""

    # Estimated from the cost of a launch, not timed.
    chunk_cells = 2**24
    call_cells = 2**17
    most_compared = 0
    fixed_shapes = not _PLAIN

    def __init__(self, number: int | None) -> None:
        try:
            count = cupy.cuda.runtime.getDeviceCount()
        except RuntimeError as error:
            raise RuntimeError(
                f"device='cuda' needs an NVIDIA GPU, but CUDA says: {error}"
            ) from None
        if (number or 0) >= count:
            raise RuntimeError(f"There is no GPU {number or 0}: CUDA sees {count}.")
        super().__init__(namespace, cupy.cuda.Device(number))
        self._workspace: Workspace | None = None

    def __enter__(self) -> Self:
        self.device.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self.device.__exit__(*error)

    def wait(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def release(self) -> None:
        if self._workspace is not None:
            self._workspace.release()
        cupy.get_default_memory_pool().free_all_blocks()

    def array(self, values: Any, dtype: Any = None) -> Array:
        return cupy.asarray(np.asarray(values, dtype))

    def exact(self, floats: Array) -> Array:
        # CuPy's kernels take a float32 denormal for zero, so only its bits can tell.
        if floats.dtype != np.float32:
            return floats
        flat = cupy.ascontiguousarray(floats.ravel("A"))
        bits, count = flat.view(np.int32), cupy.count_nonzero
        if count(bits) == count(flat) + count(bits == -(2**31)):  # that is -0.0
            return floats
        bits = floats.view(np.int32)
        denormals = cupy.where(bits < 0, -(2.0**-149), 2.0**-149) * (bits & 0x7FFFFF)
        return cupy.where(floats == 0, denormals, floats)

    def host(self, array: Array) -> HostArray:
        with array.device:
            return cupy.asnumpy(array)

    def pack(self, *arrays: Array) -> Array:
        return namespace.concat([array.ravel() for array in arrays]).astype(np.float64, copy=False)

    def gather(self, array: Array, positions: Array, axis: int = 0) -> Array:
        return array.take(positions, axis)

    def transposed(self, matrix: Array, columns: Array) -> Array:
        return cupy.ascontiguousarray(matrix.T.take(columns, 0))

    def assign(self, array: Array, positions: Array, values: Array) -> None:
        array[positions] = values

    def scatter_add(self, positions: Array, amounts: Array, size: int) -> Array:
        if size <= _REDUCED_SUMS:
            return cupy.stack([cupy.where(positions == i, amounts, 0.0).sum() for i in range(size)])
        sums = cupy.zeros(size)
        cupy.add.at(sums, positions.ravel(), amounts.ravel())
        return sums

    def sort(self, values: Array) -> tuple[Array, Array]:
        # A NaN with the sign bit set could sort first.
        values = cupy.ascontiguousarray(
            cupy.where(cupy.isnan(values), values.dtype.type("nan"), values)
        )
        if values.shape[1] < _FLAT_SORT:
            order = cupy.argsort(values, axis=1)
            return order, cupy.take_along_axis(values, order, axis=1)
        order = cupy.empty(values.shape, np.int64)
        for line, own in zip(values, order, strict=True):
            own[...] = line.argsort()
            line[...] = line.take(own)
        return order, values

    def tally(
        self, codes: DenseCodes | SparseCodes, channels: Array | None, n_channels: int
    ) -> Tally:
        number = self.device.id
        if _PLAIN or not isinstance(codes, DenseCodes) or not _kernel_works(number):
            return super().tally(codes, channels, n_channels)
        if channels is not None:
            return _kernel_tally(number, codes, channels, n_channels)

        @functools.cache
        def of_width(width: int) -> Tally:
            columns = cupy.tile(cupy.arange(width, dtype=np.int16), (codes.codes.shape[1], 1))
            return _kernel_tally(number, codes, columns, width)

        return lambda totals, rows, amounts: of_width(amounts.shape[1])(totals, rows, amounts)

    def record(self, function: Callable[..., Array]) -> Callable[..., Array]:
        self._workspace = self._workspace or Workspace()
        return Graph(function, self._workspace)


@functools.cache
def _kernel(number: int) -> tuple[Any, cuda_kernel.Limits]:
    """The compiled kernel for the current device, which has this number."""
    attributes = cupy.cuda.Device(number).attributes
    kernel = cupy.RawKernel(cuda_kernel.SOURCE, "tally")
    shared = attributes["MaxSharedMemoryPerBlockOptin"] or attributes["MaxSharedMemoryPerBlock"]
    kernel.max_dynamic_shared_size_bytes = shared
    return kernel, cuda_kernel.Limits(
        shared,
        kernel.max_threads_per_block,
        attributes["MultiProcessorCount"],
        attributes["MaxGridDimY"],
    )


def _kernel_tally(number: int, dense: DenseCodes, channels: Array, n_channels: int) -> Tally:
    kernel, limits = _kernel(number)
    plan = cuda_kernel.windows(dense.first, n_channels, limits)
    windows, most_cells = cupy.asarray(plan), int(plan[:, 4].max())
    codes, channels = (
        cupy.ascontiguousarray(dense.codes),
        cupy.ascontiguousarray(channels, np.int16),
    )
    n_rows, per_row = np.int64(len(channels)), np.int64(channels.size // len(channels))

    def add(totals: Array, rows: Array | None, amounts: Array) -> None:
        count = len(amounts)
        if count == 0:
            return
        grid, block, shared = cuda_kernel.launch_shape(len(plan), most_cells, count, limits)
        listed = (
            windows if rows is None else cupy.ascontiguousarray(rows, np.int64)
        )  # not read if None
        arguments = (
            *(totals, np.int64(totals.shape[1]), codes, channels, n_rows, per_row),
            *(listed, np.int64(rows is not None), cupy.ascontiguousarray(amounts), np.int64(count)),
            windows,
        )
        kernel(grid, block, arguments, shared_mem=shared)

    return add


@functools.cache
def _kernel_works(number: int) -> bool:
    """Whether the kernel gives NumPy's sums here, on a problem that takes several windows."""
    rng, first = np.random.default_rng(0), np.array([1, 4, 30_004])
    codes = rng.integers(np.diff(first)[:, None], size=(2, 200_000)).astype(np.int16)
    channels, rows = rng.integers(2, size=200_000), np.arange(0, 200_000, 2)
    amounts = rng.integers(-(2**34), 2**34, len(rows))
    expected = np.zeros((2, first[-1]), np.int64)
    for feature_codes, start in zip(codes, first, strict=False):
        np.add.at(expected, (channels[rows], start + feature_codes[rows]), amounts)
    try:
        totals = cupy.zeros(expected.shape, np.int64)
        tally = _kernel_tally(
            number, DenseCodes(cupy.asarray(codes), first), cupy.asarray(channels), 2
        )
        tally(totals, cupy.asarray(rows), cupy.asarray(amounts, np.float64))
        problem = None if (cupy.asnumpy(totals) == expected).all() else "its sums are wrong"
    except MemoryError:
        raise
    except Exception as error:
        problem = repr(error)
    if problem:
        warn_slower("The scatter-add kernel", problem)
    return not problem
