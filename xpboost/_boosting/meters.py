"""Measuring a growing model on some rows: its loss, its error, or what a scorer says of it.

A meter's `summary` stays on the device, so that one transfer can bring several to the host, where
`figures` finishes them. A classifier's summary holds whole-number sums, equal on every backend.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from .._backends import Array, CpuBackend, HostArray, host
from .._inputs.dataset import Dataset
from .._model import votes
from .._model.algorithms import ALGORITHMS
from .._search.least_squares import Range
from .temperature import best_temperatures, smoothed_targets

# Leads are counted in this many steps each side of zero, which moves a loss by 1e-3 / sqrt(n).
_STEPS = 1024
# The logits of the largest lead that are tried. A parabola finds the best between them.
_TOP_LOGITS = np.geomspace(0.03, 300, 41)


@dataclass(frozen=True)
class Figures:
    """What a meter found."""

    shown: float  # in `history_`
    costs: tuple[float, ...]  # less is better; later ones break ties


def squared_error(data: Dataset, predictions: Array, scaling: Range) -> Array:
    """The mean squared error under the starting weights, on the targets' [0, 1] scale."""
    xp = data.backend.xp
    squares = (scaling.scaled(predictions) - scaling.scaled(data.targets)) ** 2
    if data.start is None:
        return xp.mean(squares)
    return xp.sum(squares * data.start) / xp.sum(data.start)


class RegressionMeter:
    """A regressor's mean squared error, compared on a scale that is safe from overflow."""

    def __init__(self, data: Dataset, scaling: Range) -> None:
        self._data, self._scaling = data, scaling

    def summary(self, scores: Array) -> Array:
        return squared_error(self._data, scores[:, 0], self._scaling)

    def figures(self, summary: HostArray) -> Figures:
        span = 2 * (self._scaling.half_span or 1.0)
        return Figures(float(summary) * span * span, (float(summary),))


class ClassMeter:
    """A classifier's loss, or with `by_error` its share of wrong rows, and then its loss.

    The loss is the log loss of each row's class against each other class, at the temperature that
    suits these rows best. At a fixed one it would rise as scores grow, even while a model improves.
    """

    def __init__(self, data: Dataset, by_error: bool) -> None:
        assert data.classes is not None
        backend, xp, n_classes = data.backend, data.backend.xp, len(data.classes)
        self._data, self._by_error = data, by_error
        self._own = votes.own_outputs(backend, data.targets, 1 if n_classes == 2 else n_classes)
        masses = data.masses(even=True)
        assert masses is not None
        self._masses = masses
        if n_classes == 2:
            self._signs = xp.astype(self._own, xp.float64) * 2 - 1
            self._amounts = self._masses[:, None]
        else:
            self._amounts = xp.where(self._own, 0.0, xp.round(self._masses / n_classes)[:, None])
        self._whole = xp.sum(self._masses)

    def summary(self, scores: Array) -> Array:
        """The mass of the leads at each step, followed by the error if it is wanted."""
        backend, xp = self._data.backend, self._data.backend.xp
        if scores.shape[1] == 1:
            leads = scores * self._signs
        else:
            leads = xp.take_along_axis(scores, self._data.targets[:, None], axis=1) - scores
        leads *= _STEPS / xp.maximum(xp.max(xp.abs(leads)), 1e-100)
        leads += _STEPS + 0.5
        counted = backend.scatter_add(xp.astype(leads, xp.int64), self._amounts, 2 * _STEPS + 1)
        if not self._by_error:
            return counted
        wrong = xp.where(votes.winners(xp, scores) != self._data.targets, self._masses, 0.0)
        return backend.pack(counted, xp.sum(wrong) / self._whole)

    def figures(self, summary: HostArray) -> Figures:
        counted = summary[: 2 * _STEPS + 1]
        losses = np.einsum("ts,s->t", _step_losses(), counted) / counted.sum()
        best = int(losses.argmin())
        loss = float(losses[best])
        if 0 < best < len(losses) - 1:
            before, after = float(losses[best - 1]), float(losses[best + 1])
            loss -= (after - before) ** 2 / (8 * (before - loss + after - loss) or 1.0)
        costs = (float(summary[-1]), loss) if self._by_error else (loss,)
        return Figures(costs[0], costs)


@cache
def _step_losses() -> HostArray:
    """The log loss of a lead, for each of the `_TOP_LOGITS` and each step."""
    return np.logaddexp(0, np.outer(_TOP_LOGITS, np.linspace(1, -1, 2 * _STEPS + 1)))


class ScorerMeter:
    """What a scikit-learn scorer says, for which more is better."""

    def __init__(self, data: Dataset, scorer: Callable[..., Any], algorithm: str) -> None:
        self._data, self._scorer, self._algorithm = data.on(CpuBackend()), scorer, algorithm

    def summary(self, scores: Array) -> Array:
        return scores

    def figures(self, summary: HostArray) -> Figures:
        data = self._data
        stand_in: BaseEstimator = _Regressor(summary)
        y = data.targets
        if data.classes is not None:
            stand_in, y = _Classifier(summary, data, self._algorithm), data.classes[y]
        weights = {} if data.start is None else {"sample_weight": data.start}
        with config_context(enable_metadata_routing=False):
            score = float(self._scorer(stand_in, np.empty((len(y), 0)), y, **weights))
        if math.isnan(score):
            raise ValueError(
                f"scoring={self._scorer!r} gave NaN on {len(y):,} rows, so early stopping has"
                " nothing to watch. If the validation rows lack a class, use more of them."
            )
        return Figures(score, (-score,))


class _Regressor(RegressorMixin, BaseEstimator):
    """Stands in for a regressor before a scorer: whatever X is, it gives these predictions."""

    def __init__(self, scores: HostArray) -> None:
        self.scores = scores

    def predict(self, X: Any) -> HostArray:
        return self.scores[:, 0].copy()


class _Classifier(ClassifierMixin, BaseEstimator):
    """Stands in for a classifier before a scorer: whatever X is, it answers from these scores."""

    def __init__(self, scores: HostArray, data: Dataset, algorithm: str) -> None:
        assert data.classes is not None
        self.scores, self.data, self.algorithm = scores, data, algorithm
        self.classes_ = data.classes

    def decision_function(self, X: Any) -> HostArray:
        return (self.scores[:, 0] if self.scores.shape[1] == 1 else self.scores).copy()

    def predict(self, X: Any) -> HostArray:
        return np.asarray(self.classes_[votes.winners(host, self.scores)])

    def predict_proba(self, X: Any) -> HostArray:
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> HostArray:
        """At the temperature that suits these rows best."""
        data, softmax = self.data, ALGORITHMS[self.algorithm].one_class_a_leaf
        ones = np.ones(len(self.scores))
        masses = ones if data.start is None else data.start
        counts = ones if data.counts is None else data.counts
        targets = smoothed_targets(data.targets, counts, len(self.classes_))
        [factor] = best_temperatures(self.scores.T[None], targets, masses / masses.sum(), softmax)
        return np.asarray(votes.log_probabilities(host, self.scores * factor, softmax))


Meter = RegressionMeter | ClassMeter | ScorerMeter
