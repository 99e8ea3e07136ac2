"""What the array API lacks: scatter operations, host transfer, threads and graph replay.

Nothing here knows of boosting, and nothing outside names an array library on training data.
"""

from typing import Any

import array_api_compat as compat
import numpy as np

from .cpu import CpuBackend
from .host import host
from .portable import Array, Backend, DenseCodes, HostArray, SparseCodes, Tally

__all__ = [
    "Array",
    "Backend",
    "CpuBackend",
    "DenseCodes",
    "HostArray",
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
    """The backend where `values` live. Host values go to the GPU that `device` names, if any."""
    if not is_device_array(values):
        return CpuBackend(n_jobs) if device in (None, "cpu") else _cuda_backend(device)
    if compat.is_cupy_array(values):
        return _cuda_backend(f"cuda:{values.device.id}")
    backend = Backend(compat.array_namespace(values), compat.device(values))
    if compat.is_lazy_array(values) or not compat.is_writeable_array(backend.arange(1)):
        raise TypeError(
            f"xpboost cannot work on {type(values).__module__} arrays: it needs an array library"
            " that computes at once and writes in place. Convert the data to NumPy or CuPy."
        )
    return backend


def to_host(values: Any) -> Any:
    """A device array as NumPy; anything else as it is."""
    return backend_of(values).host(values) if is_device_array(values) else values


def _cuda_backend(device: str | None) -> Backend:
    raise NotImplementedError
