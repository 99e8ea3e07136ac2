"""Replaying a function of arrays as a CUDA graph."""

import contextlib
import functools
import warnings
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from .portable import Array

# Smaller arrays are always copied, which is cheap.
_LEAST_SHARED = 2**12


class Workspace:
    """Where the graphs of one fit are captured, and the memory of their temporaries.

    A graph keeps using that memory, so nothing else may get it. Graphs can share it, because each
    one's result is read before the next one runs.
    """

    def __init__(self) -> None:
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self._blocks: list[Any] = []
        self.pool = cupy.cuda.MemoryPool(functools.partial(_keep, self._blocks))

    def release(self) -> None:
        """Give the memory back, once no graph will run again."""
        self.pool.free_all_blocks()
        self._blocks.clear()


def _keep(blocks: list[Any], size: int) -> Any:
    # Short of memory, a pool frees its idle blocks. To a graph they are not idle.
    blocks.append(cupy.cuda.Memory(size))
    return cupy.cuda.MemoryPointer(blocks[-1], 0)


class Graph:
    """A function of arrays, captured on its first call.

    A graph reads fixed addresses. It reads a large array where it lies, for as long as each call
    passes that same array. Once a call passes another, it is captured again to read a copy.
    """

    def __init__(self, function: Callable[..., Array], workspace: Workspace) -> None:
        self._function, self._workspace = function, workspace
        self._works = True
        self._graph: Any = None
        self._inputs: list[Array] = []
        self._copied: set[int] = set()
        self._output: Array = None

    def __call__(self, *arrays: Array) -> Array:
        if not self._works:
            return self._function(*arrays)
        if self._graph is None:
            self._copied = {i for i, array in enumerate(arrays) if array.size < _LEAST_SHARED}
            return self._capture(arrays)
        moved = {i for i, array in enumerate(arrays) if array is not self._inputs[i]}
        if not moved <= self._copied:
            self._copied |= moved
            return self._capture(arrays)
        for i in self._copied:
            cupy.copyto(self._inputs[i], arrays[i])
        self._graph.launch(cupy.cuda.get_current_stream())
        return self._output

    def _capture(self, arrays: tuple[Array, ...]) -> Array:
        self._inputs = [a.copy() if i in self._copied else a for i, a in enumerate(arrays)]
        expected = self._function(*self._inputs)  # this also compiles every kernel
        stream, pool = self._workspace.stream, self._workspace.pool
        try:
            with stream, cupy.cuda.using_allocator(pool.malloc):
                stream.begin_capture()
                try:
                    self._output = self._function(*self._inputs)
                except BaseException:
                    with contextlib.suppress(RuntimeError):
                        stream.end_capture()
                    raise
                self._graph = stream.end_capture()
            self._graph.launch(cupy.cuda.get_current_stream())
            replayed = cupy.asnumpy(self._output)
            if not np.array_equal(replayed, cupy.asnumpy(expected), equal_nan=True):
                raise RuntimeError("its result differs")
        except Exception as error:  # also if only the graph's own memory is lacking
            self._works, self._inputs = False, []
            warn_slower("Graph replay", repr(error))
        return expected


def warn_slower(what: str, problem: str) -> None:
    """Say that plain CuPy calls are taking over from something quicker."""
    message = f"{what} does not work on this GPU ({problem}). Results are the same, but slower."
    warnings.warn(message, RuntimeWarning, stacklevel=2)
