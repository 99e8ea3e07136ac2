"""The PyTorch backend: native scatter operations, on whichever device the tensor lives."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from .portable import Array, Backend, HostArray


class TorchBackend(Backend):
    """PyTorch tensors."""

    def __init__(self, xp: Any, device: Any) -> None:
        super().__init__(xp, device)
        if device.type == "cpu":
            # Here PyTorch's square root can be one bit off, and a model must not depend on that.
            exact = {"sqrt": lambda x: xp.from_numpy(np.asarray(np.sqrt(x.numpy())))}
            self.xp = SimpleNamespace(**vars(xp) | exact)
        else:
            self.chunk_cells, self.call_cells, self.most_compared = 2**24, 2**17, 0

    def host(self, array: Array) -> HostArray:
        return array.numpy(force=True)

    def gather(self, array: Array, positions: Array, axis: int = 0) -> Array:
        return array[(slice(None),) * axis + (positions,)]  # `take` lacks the unsigned types

    def assign(self, array: Array, positions: Array, values: Array) -> None:
        array[positions] = values

    def scatter_add(self, positions: Array, amounts: Array, size: int) -> Array:
        return self.full(size, 0.0).index_add_(0, positions.reshape(-1), amounts.reshape(-1))
