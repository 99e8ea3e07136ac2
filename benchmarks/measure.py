"""Timing contenders side by side, and printing Markdown tables."""

import gc
import time
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .contenders import ADABOOST, XPBOOST, Contender
from .data import Problem

# Every timing is the least of several, taken in turns until this much time has gone on each.
SECONDS_EACH = 8.0
MOST_REPEATS = 9
# scikit-learn's AdaBoost takes the same time each round, so it runs only as many as fit in this.
ADABOOST_SECONDS = 5.0


def seconds(call: Callable[[], object]) -> float:
    gc.collect()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def least_seconds(*calls: Callable[[], object], most: int = MOST_REPEATS) -> list[float]:
    """The least time of each call. They take turns, so a slow spell of the machine hits all."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(most):
        for call, own in zip(calls, times, strict=True):
            if sum(own) < SECONDS_EACH:
                own.append(seconds(call))
    return [min(own) for own in times]


def peak_bytes(call: Callable[[], object]) -> int:
    """The most memory that NumPy and Python held at once during a call, beyond what they had."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def on_host(values: Any) -> np.ndarray:
    return values.get() if hasattr(values, "device") and hasattr(values, "get") else values


@dataclass(frozen=True)
class Fit:
    name: str
    seconds: float  # for the rounds asked for
    rounds: int  # that really ran
    scaled: bool
    quality: str
    model: Any

    def __str__(self) -> str:
        if self.scaled:
            return f"{figure(self.seconds)}* ({self.quality} at {self.rounds})"
        return f"{figure(self.seconds)} ({self.quality})"


def fit_all(
    problem: Problem, rounds: int, parameters: dict[str, Any], peers: Sequence[Contender]
) -> list[Fit]:
    """xpboost, then each peer. A time is scaled up if fewer rounds ran than were asked for."""
    contenders = [XPBOOST, *peers]
    problems = [contender.prepare(problem) for contender in contenders]
    models = []
    for contender, own in zip(contenders, problems, strict=True):
        count = rounds
        if contender is ADABOOST:
            one = seconds(
                lambda own=own: ADABOOST.make(own.regression, 1, parameters).fit(own.X, own.y)
            )
            count = int(min(rounds, max(2, ADABOOST_SECONDS / one)))
        models.append(contender.make(own.regression, count, parameters))
    calls = [lambda m=m, p=p: m.fit(p.X, p.y) for m, p in zip(models, problems, strict=True)]
    fits = []
    for contender, own, model, took in zip(
        contenders, problems, models, least_seconds(*calls), strict=True
    ):
        ran = contender.rounds_run(model, own)
        predicted, truth = on_host(model.predict(own.X_test)), on_host(own.y_test)
        if own.regression:
            quality = f"R² {1 - np.mean((predicted - truth) ** 2) / np.var(truth):.2f}"
        else:
            quality = f"{np.mean(predicted != truth):.1%}"
        fits.append(Fit(contender.name, took * rounds / ran, ran, ran < rounds, quality, model))
    return fits


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def ratio(theirs: float, ours: float) -> str:
    return f"{figure(theirs / ours)}x"


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
