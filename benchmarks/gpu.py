"""On a GPU, against XGBoost's CUDA `hist`: warm, with the data already on the device."""

import time
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from xpboost import AdaBoostClassifier

from . import data
from .contenders import XGBOOST, XPBOOST
from .data import Problem
from .measure import figure, fit_all, header, least_seconds, ratio, row, seconds


def gpu(options: Namespace) -> None:
    """Needs CuPy, a GPU, and XGBoost's CUDA build."""
    import cupy

    def on_device(problem: Problem) -> Problem:
        if not isinstance(problem.X, np.ndarray):
            return problem
        return replace(problem.convert(cupy.asarray), y=cupy.asarray(problem.y))

    def compare(title: str, problem: Problem, rounds: int = 200, **parameters: Any) -> list[Any]:
        ours, theirs = fit_all(
            on_device(problem), rounds, parameters | {"device": "cuda"}, [XGBOOST]
        )
        cpu = ""
        if problem.X.shape[0] * problem.X.shape[1] <= 5 * 10**7:
            model = XPBOOST.make(problem.regression, rounds, parameters)
            cpu = ratio(seconds(lambda: model.fit(problem.X, problem.y)), ours.seconds)
        row(title, ours, theirs, ratio(theirs.seconds, ours.seconds), cpu)
        return [ours.model, theirs.model]

    small, start = on_device(data.noisy(10_000, 50)), time.perf_counter()
    AdaBoostClassifier(2).fit(small.X, small.y)
    print(f"\nThe first fit, which compiles kernels, took {time.perf_counter() - start:.1f} s.")

    header("Fit", "xpboost", "XGBoost", "Ratio", "Ratio to our CPU fit")
    for shape in [(10_000, 50), (100_000, 50), (1_000_000, 50), (1_000_000, 500)]:
        compare("{:,} × {}".format(*shape), data.noisy(*shape))
    size = 1_000_000, 50
    plain, ten = data.noisy(*size), data.ten_classes(*size)
    compare("1,000 rounds", plain, 1000)
    for parameters in [
        {"algorithm": "real"},
        {"algorithm": "gentle"},
        {"max_depth": 3},
        {"resample": True},
    ]:
        compare(str(parameters), plain, **parameters)
    compare("10 classes", ten)
    compare("10 classes, `samme`", ten, algorithm="samme")
    for make in (data.numeric_target, data.gaps, data.categories, data.few_values, data.coin):
        compare(make.__name__, make(*size))
    large = data.noisy(10_000_000, 50)
    ours, theirs = compare("10,000,000 × 50", large)

    X, wait = cupy.asarray(large.X), cupy.cuda.Device().synchronize
    mine, other = least_seconds(
        lambda: (ours.predict(X), wait()), lambda: (theirs.get_booster().inplace_predict(X), wait())
    )
    print(
        f"\nPrediction of 10,000,000 × 50: {figure(mine)} s, {ratio(other, mine)} XGBoost's speed."
    )

    header("Rows × features", "Seconds", "Peak device memory / X")
    for shape in [(1_000_000, 50), (10_000_000, 50), (100_000_000, 20), (50_000_000, 50)]:
        X = cupy.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        y, pool = X[:, :10].sum(axis=1) > 0, cupy.cuda.MemoryPool()
        with cupy.cuda.using_allocator(pool.malloc):  # this pool never shrinks
            took = seconds(lambda X=X, y=y: AdaBoostClassifier(200).fit(X, y))
        row("{:,} × {}".format(*shape), figure(took), ratio(pool.total_bytes(), X.nbytes))
