"""Temperatures that hold on new rows, for a classifier and for every prefix of its rounds.

A training row's margin is too good, because the row helped to choose the learners. So its own part
is estimated round by round and taken away, and the temperature is fitted to what remains.
docs/algorithms.md has the formulas. This runs on the host, so it is the same on every backend.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._backends import CpuBackend, HostArray, host
from .._inputs.dataset import Dataset
from .._model.algorithms import ALGORITHMS
from .._model.ensemble import Ensemble
from .._model.scoring import leaf_numbers
from .._model.votes import logit_scale, winners
from .cases import Cases, OnTraining, choose_cases
from .temperature import LEAST_SPREAD, best_temperatures, smoothed_targets, spreads
from .weights import MOST_EXPONENT

# These three were chosen for the least held-out log loss on 26 problems of 100 to 4,000 rows and 2
# to 20 classes, at depths 1 to 5. None of those is among the problems of benchmarks/calibration.py.
# How much of the edge that a search finds by chance is taken from the rows.
_CHANCE_SHARE = 0.55
# A leaf of this many observations owes half of its vote to being fitted to them.
_SMALL_LEAF = 6.0
# Corrected logits spread less than those of new rows, so T shrinks by this power of the ratio.
_SPREAD_POWER = 2

# Two fits to the same rows keep other cases, so their log temperatures may differ by this much.
_SAME_ROWS = 0.15


@dataclass(frozen=True)
class Calibration:
    """What the training rows say about the first so many rounds of a classifier."""

    temperatures: HostArray  # after each round; for a model without rounds, just one
    first_error: float  # the weighted share of wrong rows after one round
    last_error: float  # and after all of them


def checkpoints(n_rounds: int) -> list[int]:
    """1, 2, 3, 4, 6, 8, 12, ... and the last round."""
    counts = {step << power for power in range(n_rounds.bit_length()) for step in (1, 3)}
    return [*sorted(count for count in counts if count < n_rounds), n_rounds]


def calibrate(
    data: Dataset,
    ensemble: Ensemble,
    algorithm: str,
    n_features: int,
    on_training: OnTraining,
    stored: HostArray | None,
) -> Calibration:
    """Fit a temperature at each checkpoint, and interpolate between them.

    `stored` has the temperatures of the rounds that a warm start began with.
    """
    assert data.classes is not None
    if not ensemble.learners:  # the base is already the class prior
        return Calibration(np.ones(1), 0.0, 0.0)
    n_classes, softmax = (
        len(data.classes),
        ALGORITHMS[algorithm].one_class_a_leaf and len(data.classes) > 2,
    )
    cases = choose_cases(data, ensemble, on_training)
    leaves = on_training(partial(leaf_numbers, ensemble), cases.rows).T
    counts = checkpoints(len(ensemble.learners))
    replay = _Replay(cases, ensemble, logit_scale(algorithm, n_classes), softmax, n_features)
    logits, corrected = replay.at(counts, leaves)

    masses = cases.masses
    targets = smoothed_targets(cases.labels, cases.observations, n_classes)

    def fitted(logits: HostArray, corrected: HostArray) -> HostArray:
        """The logarithms of the temperatures."""
        found = best_temperatures(corrected, targets, masses, softmax)
        spread = spreads(logits, masses)
        found *= np.minimum(spreads(corrected, masses) / spread, 1.0) ** _SPREAD_POWER
        return np.asarray(np.log(np.maximum(found, LEAST_SPREAD / spread)))

    def by_round(found: HostArray) -> HostArray:
        return np.asarray(np.interp(np.log(np.arange(1, counts[-1] + 1)), np.log(counts), found))

    found = by_round(fitted(logits, corrected))
    if stored is not None:
        # Rows that are new made no part of the stored rounds. If the stored temperature is above
        # theirs, give them back as much of those own parts as it takes to explain that.
        plain, less_own = replay.at([len(stored)], leaves[: len(stored)])
        [if_old], [if_new] = fitted(plain, less_own), fitted(plain, plain)
        if (shortfall := math.log(stored[-1]) - if_old) > _SAME_ROWS:
            share = shortfall / max(if_new - if_old, shortfall)
            found += share * (by_round(fitted(logits, corrected + plain - less_own)) - found)
            found[: len(stored)] = np.log(stored)
    first, last = (masses[winners(host, logits[i].T) != cases.labels].sum() for i in (0, -1))
    return Calibration(np.exp(found), float(first), float(last))


class _Replay:
    """Follows the cases' margins through the rounds, and the part of them that each case made.

    A margin here is y times a logit, for each output. Under `softmax` a row has one weight, and
    only its own class's logit counts.
    """

    def __init__(
        self, cases: Cases, ensemble: Ensemble, scale: float, softmax: bool, n_features: int
    ) -> None:
        self._cases, self._softmax = cases, softmax
        self._values, self._base = ensemble.values.T * scale, ensemble.base[:, None] * scale
        outputs = len(ensemble.base)
        self._own = cases.labels == (np.arange(outputs)[:, None] if outputs > 1 else [[1]])
        self._signs = np.where(self._own, 1.0, 0.0 if softmax else -1.0)
        nodes = (node for learner in ensemble.learners for node in learner.nodes)
        sizes = np.array([n.share for n in nodes if n.split is None]) * cases.observations.sum()
        self._leaf_debts = _SMALL_LEAF / (_SMALL_LEAF + sizes)
        # The best of many useless splits has an edge whose square is about this, over n rows.
        splits = np.array([len(learner.values) - 1 for learner in ensemble.learners])
        self._freedom = splits * 2 * math.log(2 * n_features)

    def at(self, counts: list[int], leaves: HostArray) -> tuple[HostArray, HostArray]:
        """The (counts, outputs, cases) logits after so many rounds, and those less own parts.

        `leaves` is (rounds, cases), numbered through all the learners.
        """
        chunks = CpuBackend().chunks(len(leaves), 12 * self._signs.size)
        logits = np.broadcast_to(self._base, self._signs.shape)
        own_parts = np.zeros(self._signs.shape)
        plain, corrected = [], []
        for rounds in chunks:
            steps = self._values.take(leaves[rounds], axis=1).transpose(1, 0, 2)
            after = _running_sums(steps, logits)
            parts = self._own_parts(rounds, leaves[rounds], steps, after - steps)
            parts = _running_sums(parts, own_parts)
            wanted = [n - 1 - rounds.start for n in counts if rounds.start < n <= rounds.stop]
            plain.append(after[wanted])
            corrected.append(after[wanted] - parts[wanted] * self._signs)
            logits, own_parts = after[-1], parts[-1]
        return np.concatenate(plain), np.concatenate(corrected)

    def _own_parts(
        self, rounds: slice, leaves: HostArray, steps: HostArray, before: HostArray
    ) -> HostArray:
        """How much of each round's gain in margin a case owes to its having been trained on."""
        cases = self._cases
        if self._softmax:
            own = cases.labels, np.arange(len(cases.labels))
            gains, exponents = steps[:, None, *own], -before[:, None, *own]
        else:
            gains, exponents = steps * self._signs, before * (self._signs / -2)
        exponents -= exponents.max(axis=(1, 2), keepdims=True)
        weights = np.exp(np.maximum(exponents, -MOST_EXPONENT, out=exponents), out=exponents)
        weights *= cases.masses
        weights /= weights.sum(axis=(1, 2), keepdims=True)
        each = weights / cases.observations

        gain = np.maximum(np.einsum("toc,toc->t", weights, gains), 1e-100)
        square = np.maximum(np.einsum("toc,toc,toc->t", weights, gains, gains), 1e-200)
        # One over the effective number of observations, among the rows and among all the weights.
        of_rows = np.einsum("tc,tc->t", weights.sum(axis=1), each.sum(axis=1))
        of_weights = np.einsum("toc,toc->t", weights, each)
        by_chance = np.minimum(gain, self._freedom[rounds] * of_rows * square / gain)
        each *= (_CHANCE_SHARE * by_chance / of_weights)[:, None, None]

        # Had it not been trained on, a row would get the usual vote, which is against a rare class.
        usual = np.einsum("toc,c->to", steps, cases.masses)[..., None]
        if usual.shape[1] > 1:
            usual -= usual.mean(axis=1, keepdims=True)
        usual = usual[:, None, cases.labels, 0] if self._softmax else usual * self._signs
        gains -= usual
        gains *= self._leaf_debts.take(leaves)[:, None, :]
        each *= 1 - usual / np.sqrt(square)[:, None, None]
        return np.asarray(each + gains)


def _running_sums(steps: HostArray, start: HostArray) -> HostArray:
    """`start` plus the cumulative sum along the first axis, which NumPy's own does slowly."""
    sums = np.empty((len(steps), *start.shape))
    for step, total in zip(steps, sums, strict=True):
        start = np.add(start, step, out=total)
    return sums
