"""Following the rounds: early stopping, the progress bar, and a regressor's best round."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._backends import Array, HostArray
from .._inputs.dataset import Dataset
from .._model.ensemble import Ensemble, Learner
from .._model.model import StopReason
from .._model.scoring import RunningMedian, RunningSum
from .._model.votes import logit_scale, margins, winners
from .._search.least_squares import Range
from .._search.tree import Tree

# A row's exponential loss counts up to this, so that the weighted sum can be a whole number.
_MOST_LOSS = 256.0
# exp(-m) is taken as (1 - m / 32)^32: unlike `exp`, squaring rounds alike on every backend.
_SQUARINGS = 5


def squared_error(data: Dataset, predictions: Array, scaling: Range) -> float:
    """The mean squared error under the starting weights, on the targets' [0, 1] scale."""
    xp = data.backend.xp
    squares = (scaling.scaled(predictions) - scaling.scaled(data.targets)) ** 2
    if data.start is None:
        return float(xp.mean(squares))
    return float(xp.sum(squares * data.start) / xp.sum(data.start))


def checkpoints(n_rounds: int) -> list[int]:
    """1, 2, 3, 4, 6, 8, 12, ... and the last round: a median costs as much as all its rounds."""
    counts = {step << power for power in range(n_rounds.bit_length()) for step in (1, 3)}
    return [*sorted(count for count in counts if count < n_rounds), n_rounds]


def best_checkpoint(data: Dataset, counts: list[int], medians: Array) -> int:
    """The fewest rounds whose (rows, checkpoints) medians have the least squared error."""
    scaling = Range.of(data.backend.xp, data.targets)
    errors = np.array([squared_error(data, medians[:, i], scaling) for i in range(len(counts))])
    return counts[int(np.argmax(errors <= errors.min() * (1 + 1e-9)))]


class _ClassMeter:
    """A classifier's error on some rows, and its exponential loss. Both are whole-number sums."""

    def __init__(self, data: Dataset, base: HostArray, algorithm: str) -> None:
        assert data.classes is not None
        self._data, self._base = data, base
        self._slope = logit_scale(algorithm, len(data.classes)) / 2 / 2**_SQUARINGS
        self._running: RunningSum | None = None
        self._masses = data.masses(even=True)
        self._whole = float(data.backend.xp.sum(self._masses))

    def add(self, learner: Learner, leaves: Array) -> tuple[float, float]:
        data, xp = self._data, self._data.backend.xp
        if self._running is None:
            first = Ensemble([learner], self._base)
            self._running = RunningSum(data.backend, leaves.shape[0], first)
        scores = self._running.add(learner, leaves)
        wrong = xp.where(winners(xp, scores) != data.targets, self._masses, 0.0)
        losses = 1 - margins(data.backend, scores, data.targets) * self._slope
        losses = xp.minimum(xp.maximum(losses, 0.0), 2.0)
        for _ in range(_SQUARINGS):
            losses *= losses
        losses = xp.round(self._masses * xp.minimum(losses / _MOST_LOSS, 1.0))
        return float(xp.sum(wrong)) / self._whole, float(xp.sum(losses))


class _RegressionMeter:
    """A regressor's mean squared error on some rows, and that on a scale safe from overflow."""

    def __init__(self, data: Dataset, scaling: Range) -> None:
        self._data, self._scaling = data, scaling
        self._running = RunningMedian(data.backend)

    def add(self, learner: Learner, leaves: Array) -> tuple[float, float]:
        error = squared_error(self._data, self._running.add(learner, leaves), self._scaling)
        span = 2 * (self._scaling.half_span or 1.0)
        return error * span * span, error


class EarlyStopping:
    """Stops once neither the validation error nor a smoother loss has fallen for some rounds.

    The error alone can stand still for many rounds while the model learns, as with a rare class.
    """

    def __init__(
        self,
        training: Dataset,
        validation: Dataset,
        base: HostArray,
        algorithm: str,
        patience: int,
        leaves_of: Callable[[Learner], Array],
    ) -> None:
        """`leaves_of` gives the leaf of each validation row."""
        self._backend, self._patience, self._leaves_of = training.backend, patience, leaves_of
        self._meters: list[_ClassMeter | _RegressionMeter]
        if training.classes is None:
            scaling = Range.of(training.backend.xp, training.targets)
            self._meters = [_RegressionMeter(data, scaling) for data in (training, validation)]
        else:
            self._meters = [_ClassMeter(data, base, algorithm) for data in (training, validation)]
        self._errors: list[tuple[float, float]] = []
        self._best, self._least_loss, self._last_gain = (math.inf, math.inf), math.inf, 0
        self.best_round = 0
        """How many rounds give the least validation error; the loss breaks ties."""

    def see(self, tree: Tree, learner: Learner) -> StopReason | None:
        """Measure one more round."""
        training, _ = self._meters[0].add(learner, tree.leaf_of_row(self._backend))
        error, loss = self._meters[1].add(learner, self._leaves_of(learner))
        self._errors.append((training, error))
        rounds = len(self._errors)
        if error < self._best[0] or loss < self._least_loss:
            self._last_gain, self._least_loss = rounds, min(loss, self._least_loss)
        if (error, loss) < self._best:
            self._best, self.best_round = (error, loss), rounds
        return "early_stopping" if rounds - self._last_gain >= self._patience else None

    def history(self) -> dict[str, HostArray]:
        """The training and validation error after each round."""
        errors = np.array(self._errors).reshape(-1, 2)
        return {"train": errors[:, 0].copy(), "validation": errors[:, 1].copy()}


class Progress:
    """Moves a tqdm bar, if there is one."""

    def __init__(self, bar: Any) -> None:
        self._bar = bar

    def see(self, tree: Tree, learner: Learner) -> None:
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
