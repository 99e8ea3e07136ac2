"""Letting a worker reuse freed memory during a fit.

Dask starts workers with `MALLOC_TRIM_THRESHOLD_` set. glibc then maps every array over 128 kB
afresh, and the page faults double the time of a round.
"""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from <malloc.h>
# The most that glibc's own tuning reaches when nothing is set.
_LARGEST_REUSED = 2**25

# The settings are the whole process's, so the first fit makes them and the last undoes them.
_lock = threading.Lock()
_n_fits = 0


@contextmanager
def reusing_memory() -> Iterator[None]:
    """glibc's usual reuse of freed memory; after the last fit, the worker's own settings again."""
    global _n_fits
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim.isdecimal() or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    with _lock:
        _n_fits += 1
        if _n_fits == 1:
            libc.mallopt(_MMAP_THRESHOLD, _LARGEST_REUSED)
            libc.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_REUSED)
    try:
        yield
    finally:
        with _lock:
            _n_fits -= 1
            if _n_fits == 0:
                libc.mallopt(_MMAP_THRESHOLD, int(os.environ.get("MALLOC_MMAP_THRESHOLD_", 2**17)))
                libc.mallopt(_TRIM_THRESHOLD, int(trim))
                libc.malloc_trim(0)
