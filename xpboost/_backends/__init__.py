"""What the array API lacks: scatter operations, host transfer, threads and graph replay.

Nothing here knows of boosting, and nothing outside names an array library on training data.
"""

from typing import Any

import array_api_compat as compat
import numpy as np

from .cpu import CpuBackend
from .host import host
from .portable import Array, Backend, DenseCodes, HostArray, SparseCodes, Tally
from .replay import Picker, Replayer, Run
from .torch import TorchBackend

__all__ = [
    "Array",
    "Backend",
    "CpuBackend",
    "DenseCodes",
    "HostArray",
    "Picker",
    "Replayer",
    "Run",
    "SparseCodes",
    "Tally",
    "backend_of",
    "host",
    "is_device_array",
    "to_host",
]


def is_device_array(values: object) -> bool:
    """Whether `values` is an array of an array-API library other than NumPy."""
    return not isinstance(values, np.ndarray | np.generic) and compat.is_array_api_obj(values)


def backend_of(values: Any, n_jobs: int | None = None, device: str | None = None) -> Backend:
    """The backend where `values` live. Values in host memory go to the GPU that `device` names."""
    in_memory = not is_device_array(values) or (
        compat.is_torch_array(values) and values.device.type == "cpu"
    )
    if in_memory and device not in (None, "cpu"):
        return _cuda_backend(None if device == "cuda" else int(str(device).removeprefix("cuda:")))
    if not is_device_array(values):
        return CpuBackend(n_jobs)
    if compat.is_cupy_array(values):
        return _cuda_backend(values.device.id)
    kind = TorchBackend if compat.is_torch_array(values) else Backend
    backend = kind(compat.array_namespace(values), compat.device(values))
    try:
        probe = backend.full(1, 0.0)
        probe[0] = 1.0
        works = probe.dtype == backend.xp.float64 and not compat.is_lazy_array(values)
    except (TypeError, ValueError, RuntimeError):
        works = False
    if not works:
        raise TypeError(
            f"xpboost cannot work on {type(values).__module__} arrays on {backend.device}: it needs"
            " float64, and arrays that are computed at once and written in place. Convert the data"
            " to NumPy or CuPy."
        )
    return backend


def to_host(values: Any) -> Any:
    """A device array as NumPy; anything else as it is."""
    return backend_of(values).host(values) if is_device_array(values) else values


def _cuda_backend(number: int | None) -> Backend:
    try:
        from .cuda import CudaBackend
    except ImportError as error:
        raise ImportError(
            f"device='cuda' needs CuPy, which did not import ({error}). Install xpboost with the"
            " cuda12 or cuda13 extra, to match your CUDA version."
        ) from error
    return CudaBackend(number)
