"""Following the rounds: early stopping, the progress bar, and a regressor's best round."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._backends import Array, HostArray
from .._inputs.dataset import Dataset
from .._model.algorithms import ALGORITHMS
from .._model.ensemble import Ensemble, Learner
from .._model.model import StopReason
from .._model.scoring import RunningMedian, RunningSum
from .._search.least_squares import Range
from .._search.tree import GrownTree
from .assembly import Task
from .meters import ClassMeter, Meter, RegressionMeter, ScorerMeter, squared_error

# A classifier keeps at least this many rounds. The first ones mostly learn the class prior, and a
# handful of validation rows of a rare class can make that look best.
_FEWEST_ROUNDS = 6
# A median costs as much as all its rounds, so it is taken each time that they grow by this share.
_MEDIAN_GROWTH = 0.25


def best_checkpoint(data: Dataset, counts: list[int], medians: Array) -> int:
    """The fewest rounds whose (rows, checkpoints) medians have the least squared error."""
    scaling = Range.of(data.backend.xp, data.targets)
    errors = np.array(
        [float(squared_error(data, medians[:, i], scaling)) for i in range(len(counts))]
    )
    return counts[int(np.argmax(errors <= errors.min() * (1 + 1e-9)))]


def _meters(task: Task, parts: list[Dataset]) -> list[Meter]:
    scoring, training = task.settings.scoring, task.training
    if callable(scoring):
        return [ScorerMeter(data, scoring, task.settings.algorithm) for data in parts]
    if training.classes is None:
        scaling = Range.of(training.backend.xp, training.targets)
        return [RegressionMeter(data, scaling) for data in parts]
    return [ClassMeter(data, by_error=scoring == "error") for data in parts]


class EarlyStopping:
    """Stops once none of the validation rows' costs has reached a new low for some rounds."""

    def __init__(self, task: Task, base: HostArray, leaves_of: Callable[[Learner], Array]) -> None:
        """`leaves_of` gives the leaf of each validation row."""
        assert task.validation is not None
        self._backend, self._base, self._leaves_of = task.training.backend, base, leaves_of
        self._patience, self._is_median = (
            task.settings.patience,
            not ALGORITHMS[task.settings.algorithm].is_sum,
        )
        self._meters = _meters(task, [task.training, task.validation])
        self._running: list[RunningSum | RunningMedian] = []
        n_stored = len(task.earlier.ensemble.learners) if task.earlier else 0
        self._fewest = max(n_stored, 1 if task.training.classes is None else _FEWEST_ROUNDS)
        self._shown: list[tuple[float, ...]] = []  # by round, up to the last that was measured
        self._rounds, self._due = 0, 1
        self._best: tuple[float, ...] = ()
        self._lows: list[float] = []
        self._best_round = self._last_gain = self._fewest

    def see(self, tree: GrownTree, learner: Learner) -> StopReason | None:
        """Take in one more round, and measure the model if that is due."""
        leaves = tree.leaf_of_row(self._backend), self._leaves_of(learner)
        self._running = self._running or [self._start(learner, own.shape[0]) for own in leaves]
        for running, own in zip(self._running, leaves, strict=True):
            running.add(learner, own)
        self._rounds += 1
        if self._rounds not in (self._due, self._fewest):
            return None
        if self._rounds == self._due:
            self._due += max(1, math.floor(self._due * _MEDIAN_GROWTH)) if self._is_median else 1
        self._measure()
        return "early_stopping" if self._rounds - self._last_gain >= self._patience else None

    def result(self) -> tuple[int, dict[str, HostArray]]:
        """After the last round: how many rounds to keep, and the history of all that ran."""
        if len(self._shown) < self._rounds:
            self._measure()
        shown = np.array(self._shown).reshape(-1, 2)
        history = {"train": shown[:, 0].copy(), "validation": shown[:, 1].copy()}
        return min(self._best_round, self._rounds), history

    def _start(self, first: Learner, n_rows: int) -> RunningSum | RunningMedian:
        if self._is_median:
            return RunningMedian(self._backend)
        return RunningSum(self._backend, n_rows, Ensemble([first], self._base))

    def _measure(self) -> None:
        meters = self._meters
        summaries = self._backend.read(
            *(meter.summary(own.scores()) for meter, own in zip(meters, self._running, strict=True))
        )
        training, validation = (m.figures(s) for m, s in zip(meters, summaries, strict=True))
        self._shown += self._shown[-1:] * (self._rounds - 1 - len(self._shown))
        self._shown.append((training.shown, validation.shown))
        if self._rounds < self._fewest:
            return
        costs = validation.costs
        if not self._best or costs < self._best:
            self._best, self._best_round = costs, self._rounds
        lows = list(map(min, self._lows or costs, costs))
        if lows != self._lows:
            self._lows, self._last_gain = lows, self._rounds


class Progress:
    """Moves a tqdm bar, if there is one."""

    def __init__(self, bar: Any) -> None:
        self._bar = bar

    def see(self, tree: GrownTree, learner: Learner) -> None:
        """Show one more round."""
        self.show(learner.error)

    def show(self, error: float) -> None:
        """Show one more round, whose learner has this error."""
        if self._bar is not None:
            self._bar.set_postfix_str(f"error={error:.4f}", refresh=False)
            self._bar.update()


@contextmanager
def progress(n_rounds: int, shown: bool) -> Iterator[Progress]:
    """The progress of one fit."""
    if not shown:
        yield Progress(None)
        return
    from tqdm.auto import tqdm  # slow to import, and rarely wanted

    with tqdm(total=n_rounds, desc="Boosting", unit="round") as bar:
        yield Progress(bar)
