"""How the search turns a mask of survivors into positions.

That is its one step whose shape depends on the data. A CUDA graph needs fixed shapes, so the step
comes in two forms.
"""

from .._backends import Array, Backend


class Picker:
    """Picks exactly the survivors, and works through them in batches of bounded memory."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def pick(self, stage: str, alive: Array) -> Array:
        """The positions where a flat mask is true."""
        return self.backend.xp.nonzero(alive)[0]

    def batches(self, picked: Array, cells_each: int) -> list[slice]:
        """Slices that cover what was picked."""
        return self.backend.chunks(picked.shape[0], 2 * cells_each)


class FixedPicker(Picker):
    """Picks a fixed number per stage, without reading the mask on the host.

    Spare places repeat position 0, which is harmless: scoring one more cut cannot change the best.
    The answer is valid only if no count exceeds its stage's capacity.
    """

    def __init__(self, backend: Backend, capacity: dict[str, int]) -> None:
        super().__init__(backend)
        self.capacity = capacity
        self.counts = dict.fromkeys(capacity, backend.full(1, 0.0))
        self._places = backend.arange(max(capacity.values()))

    def pick(self, stage: str, alive: Array) -> Array:
        xp = self.backend.xp
        seen = xp.cumulative_sum(xp.astype(alive, xp.int64))
        self.counts[stage] = seen[-1:]
        places = self._places[: min(self.capacity[stage], alive.shape[0])]
        return xp.searchsorted(seen, places, side="right") % alive.shape[0]

    def batches(self, picked: Array, cells_each: int) -> list[slice]:
        return [slice(0, picked.shape[0])]
