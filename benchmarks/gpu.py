"""On a GPU, against XGBoost's CUDA `hist`: warm, with the data already on the device.

These need CuPy, a GPU and, apart from `gpu_memory`, XGBoost's CUDA build.
"""

import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from xpboost import AdaBoostClassifier

from . import data
from .contenders import XGBOOST, XPBOOST
from .data import Problem
from .measure import figure, fit_all, header, least_seconds, ratio, row, seconds

FIRST_FIT = """
import time, cupy, numpy, xpboost
X = numpy.random.default_rng(0).standard_normal((100_000, 50), numpy.float32)
X, y = cupy.asarray(X), cupy.asarray(X.sum(axis=1) > 0)
start = time.perf_counter()
xpboost.AdaBoostClassifier(2).fit(X, y)
print(time.perf_counter() - start)
"""
FITS = "Fit", "xpboost", "XGBoost", "Ratio", "Ratio to our CPU fit"


def _on_device(problem: Problem) -> Problem:
    import cupy

    if not isinstance(problem.X, np.ndarray):
        return problem
    return replace(problem.convert(cupy.asarray), y=cupy.asarray(problem.y))


def _compare(title: str, problem: Problem, rounds: int = 200, **parameters: Any) -> list[Any]:
    """Print a row of `FITS`, and give our model and XGBoost's."""
    ours, theirs = fit_all(_on_device(problem), rounds, parameters | {"device": "cuda"}, [XGBOOST])
    cpu = ""
    if problem.X.shape[0] * problem.X.shape[1] <= 5 * 10**7:
        model = XPBOOST.make(problem.regression, rounds, parameters)
        took = seconds(lambda: model.fit(problem.X, problem.y))
        cpu = ratio(took * rounds / ours.rounds, ours.seconds)
    row(title, ours, theirs, ratio(theirs.seconds, ours.seconds), cpu)
    return [ours.model, theirs.model]


def gpu(options: Namespace) -> None:
    """Stumps from 1,000 to 10,000,000 rows, prediction, and the first fit."""
    import cupy

    header(*FITS)
    for rows in (1000, 10_000, 30_000, 100_000, 1_000_000):
        _compare(f"{rows:,} × 50", data.noisy(rows, 50))
    _compare("1,000,000 × 50, 1,000 rounds", data.noisy(1_000_000, 50), 1000)
    _compare("1,000,000 × 500", data.noisy(1_000_000, 500))
    large = data.noisy(10_000_000, 50)
    ours, theirs = _compare("10,000,000 × 50", large)

    X, wait = cupy.asarray(large.X), cupy.cuda.Device().synchronize
    mine, other = least_seconds(
        lambda: (ours.predict(X), wait()), lambda: (theirs.get_booster().inplace_predict(X), wait())
    )
    header("Prediction", "xpboost", "XGBoost", "Ratio")
    row("10,000,000 × 50", figure(mine), figure(other), ratio(other, mine))

    header("A process's first fit", "Seconds")
    with tempfile.TemporaryDirectory() as cache:
        for title in ("Compiling kernels", "With kernels cached on disk"):
            environment = os.environ | {"CUPY_CACHE_DIR": cache}
            took = subprocess.check_output([sys.executable, "-c", FIRST_FIT], env=environment)
            row(title, figure(float(took)))


def gpu_family(options: Namespace) -> None:
    """Every other algorithm, depth and kind of input, at 1,000,000 × 50."""
    size = 1_000_000, 50
    plain, ten = data.noisy(*size), data.ten_classes(*size)
    header(*FITS)
    _compare("`real`", plain, algorithm="real")
    _compare("`gentle`", plain, algorithm="gentle")
    _compare("Depth 3", plain, max_depth=3)
    _compare("`resample`", plain, resample=True)
    _compare("10 classes", ten)
    _compare("10 classes, `samme`", ten, algorithm="samme")
    for make in (data.numeric_target, data.gaps, data.categories, data.few_values, data.coin):
        _compare(make.__name__, make(*size))


def gpu_memory(options: Namespace) -> None:
    """Device memory besides X, up to more than 2^31 cells."""
    import cupy

    class Taken(cupy.cuda.MemoryHook):
        """What all the pools take from the device. They keep it until the fit ends."""

        total = 0

        def alloc_postprocess(self, mem_size: int, **details: int) -> None:
            self.total += mem_size

    header("Rows × features", "Seconds", "Peak device memory / X")
    for shape in [(1_000_000, 50), (10_000_000, 50), (100_000_000, 20), (50_000_000, 50)]:
        X = cupy.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        y = X[:, -10:].sum(axis=1) > 0
        cupy.get_default_memory_pool().free_all_blocks()
        with Taken() as taken:
            took = seconds(lambda X=X, y=y: AdaBoostClassifier(200).fit(X, y))
        row("{:,} × {}".format(*shape), figure(took), ratio(taken.total, X.nbytes))
        del X, y
