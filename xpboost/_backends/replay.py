"""Running array code without making the host wait: fixed capacities, capture and overflow.

Turning a mask into positions is the one step whose shape depends on the data. Code that takes it
through a `Picker` can run in fixed shapes, and so be recorded as a CUDA graph, without knowing so.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any, TypeAlias, TypeVar

from .portable import Array, Backend, HostArray

Kept = TypeVar("Kept")

# Room for the survivors of a stage, until a round overflows it.
_FIRST_CAPACITY = 2048


class Picker:
    """Picks exactly the survivors."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def pick(self, stage: str, alive: Array, cells_each: int) -> Array:
        """The positions where a flat mask is true. Working on each will take so many cells."""
        return self.backend.xp.nonzero(alive)[0]

    def batches(self, stage: str, alive: Array, cells_each: int) -> list[Array]:
        """The same, in batches of bounded memory."""
        picked = self.pick(stage, alive, cells_each)
        parts = self.backend.chunks(picked.shape[0], 2 * cells_each)
        return [picked] if len(parts) == 1 else [picked[part] for part in parts]

    def exceptions(self, mask: Array) -> Array | None:
        """The positions where a mask is true, or None in the usual case that it never is."""
        picked = self.backend.xp.nonzero(mask)[0]
        return picked if picked.shape[0] else None


class _FixedPicker(Picker):
    """Picks a fixed number per stage, without reading the mask on the host.

    Spare places repeat position 0, so work on that position must be harmless. The result is valid
    only if no count exceeds its room.
    """

    def __init__(self, backend: Backend, capacity: dict[str, int]) -> None:
        super().__init__(backend)
        self._capacity = capacity
        self.picks: list[tuple[Array, tuple[str, int, int]]] = []
        """Each pick's count; then its stage, its room, and the most room that fits a chunk."""

    def pick(self, stage: str, alive: Array, cells_each: int) -> Array:
        xp = self.backend.xp
        most = max(1, self.backend.chunk_cells // cells_each)
        room = min(self._capacity.get(stage, _FIRST_CAPACITY), most, alive.shape[0])
        seen = xp.cumulative_sum(xp.astype(alive, xp.int64))
        self.picks.append((seen[-1:], (stage, room, most)))
        return xp.searchsorted(seen, self.backend.arange(room), side="right") % alive.shape[0]

    def batches(self, stage: str, alive: Array, cells_each: int) -> list[Array]:
        return [self.pick(stage, alive, cells_each)]

    def exceptions(self, mask: Array) -> None:
        xp = self.backend.xp
        self.picks.append((xp.sum(xp.astype(mask, xp.int64), keepdims=True), ("", 0, 0)))


Function: TypeAlias = Callable[[Any, Picker], Any]
"""Takes a dataclass and a picker, and gives a dataclass whose fields are arrays or None."""
Run: TypeAlias = Callable[[Function, Any, bool], Any]
"""`run(function, request, repeats)` calls a function. `repeats` says that its shapes will recur."""


class _Recording:
    """A function in fixed shapes, for requests that differ only in the values of their arrays."""

    def __init__(
        self, backend: Backend, function: Function, request: Any, capacity: dict[str, int]
    ) -> None:
        self._backend = backend
        self._names = names = [name for name, value in _items(request) if hasattr(value, "shape")]
        blank = replace(request, **dict.fromkeys(names))
        traced: dict[str, Any] = {}

        def packed(*arrays: Array) -> Array:
            picker = _FixedPicker(backend, capacity)
            answer = function(replace(blank, **dict(zip(names, arrays, strict=True))), picker)
            found = {name: value for name, value in _items(answer) if value is not None}
            forms = {name: (tuple(value.shape), value.dtype) for name, value in found.items()}
            traced.update(blank=replace(answer, **dict.fromkeys(found)), forms=forms)
            traced["rooms"] = [room for _, room in picker.picks]
            return backend.pack(*found.values(), *(count for count, _ in picker.picks))

        self._traced, self._replay = traced, backend.record(packed)

    def __call__(self, request: Any, picker: _FixedPicker) -> Any:
        xp, found = self._backend.xp, {}
        flat = xp.asarray(self._replay(*(getattr(request, n) for n in self._names)), copy=True)
        start = 0
        for name, (shape, dtype) in self._traced["forms"].items():
            part, start = flat[start : start + math.prod(shape)], start + math.prod(shape)
            found[name] = xp.astype(xp.reshape(part, shape), dtype, copy=False)
        rooms = enumerate(self._traced["rooms"], start)
        picker.picks += [(flat[place : place + 1], room) for place, room in rooms]
        return replace(self._traced["blank"], **found)


class Replayer:
    """Runs the work of one fit in fixed shapes, if the backend wants that."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._exact = backend, Picker(backend)
        self._capacity: dict[str, int] = {}
        self._recordings: dict[object, _Recording] = {}

    def attempt(
        self, work: Callable[[Run], tuple[Kept, Sequence[Array | None]]]
    ) -> tuple[Kept, Sequence[Any]]:
        """What `work` keeps on the device, and its other arrays on the host, after one read.

        If the survivors overflow their room, the work is done again exactly, and the room grows.
        """
        backend, exact = self._backend, self._exact
        if backend.fixed_shapes:
            picker = _FixedPicker(backend, self._capacity)
            kept, arrays = work(lambda *call: self._run(picker, *call))
            read = backend.read(*arrays, *(count for count, _ in picker.picks))
            if self._fits(picker, read[len(arrays) :]):
                return kept, read[: len(arrays)]
        kept, arrays = work(lambda function, request, _: function(request, exact))
        return kept, backend.read(*arrays)

    def _run(self, picker: _FixedPicker, function: Function, request: Any, repeats: bool) -> Any:
        if not repeats:
            return function(request, picker)
        form = tuple(getattr(value, "shape", value) for _, value in _items(request))
        if form not in self._recordings:
            self._recordings[form] = _Recording(
                self._backend, function, request, dict(self._capacity)
            )
        return self._recordings[form](request, picker)

    def _fits(self, picker: _FixedPicker, counts: Sequence[HostArray]) -> bool:
        fits = True
        for (_, (stage, room, most)), read in zip(picker.picks, counts, strict=True):
            count = int(read[0])
            fits &= count <= room
            if room < count <= most:
                self._capacity[stage] = max(2 * count, self._capacity.get(stage, 0))
                self._recordings.clear()
        return fits


def _items(record: Any) -> list[tuple[str, Any]]:
    return [(field.name, getattr(record, field.name)) for field in fields(record)]
