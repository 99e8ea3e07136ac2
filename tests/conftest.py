"""One suite for every backend: `pytest --backend numpy|strict|cupy|torch`.

Tests that take the `on` fixture run on the chosen backend. The others need no particular one, so
they run only with NumPy.
"""

import os
from dataclasses import dataclass
from typing import Any

import array_api_compat
import numpy as np
import pytest

from xpboost._backends import backend_of, to_host
from xpboost._search import index, narrow, small

os.environ.setdefault("MPLBACKEND", "Agg")


def pytest_addoption(parser):
    parser.addoption("--backend", default="numpy", choices=["numpy", "strict", "cupy", "torch"])


def pytest_collection_modifyitems(config, items):
    if config.getoption("backend") != "numpy":
        config.hook.pytest_deselected(items=[i for i in items if "on" not in i.fixturenames])
        items[:] = [item for item in items if "on" in item.fixturenames]


@dataclass(frozen=True)
class Device:
    name: str
    xp: Any
    device: Any

    def __call__(self, values):
        """Host values on the device."""
        if values is None or self.name == "numpy":
            return values if values is None else np.asarray(values)
        return self.xp.asarray(np.array(values), device=self.device)

    def back(self, array):
        """A result on the host, after checking that it was on the device."""
        here = self(np.zeros(1))
        assert type(array) is type(here)
        assert array_api_compat.device(array) == array_api_compat.device(here)
        return to_host(array)

    @property
    def backend(self):
        return backend_of(self(np.zeros(1)))


@pytest.fixture(scope="session")
def on(request):
    """The chosen backend. If its library or its GPU is missing, the tests fail."""
    name = request.config.getoption("backend")
    if name == "strict":
        import array_api_strict

        return Device(name, array_api_strict, array_api_strict.Device("device1"))
    if name == "cupy":
        import cupy
        from array_api_compat import cupy as xp

        return Device(name, xp, cupy.zeros(1).device)
    if name == "torch":
        import torch

        return Device(name, torch, "cuda" if torch.cuda.is_available() else "cpu")
    return Device(name, np, "cpu")


@pytest.fixture
def set_blocks(monkeypatch):
    """Choose the rows per block, and whether groups and runs are bounded too.

    Only blocks of more than 16 rows have runs, which by default takes 16,000 rows.
    """

    def choose(rows, grouped=False, narrowed=True):
        monkeypatch.setattr(narrow, "_is_worth_narrowing", lambda *shape: narrowed)
        monkeypatch.setattr(small, "_is_worth_narrowing", lambda *shape: narrowed)
        monkeypatch.setattr(index, "block_rows_for", lambda *shape: rows)
        monkeypatch.setattr(narrow, "_is_worth_grouping", lambda *shape: grouped)

    return choose
