"""The one number that turns a classifier's scores into calibrated probabilities."""

import functools
import math

import numpy as np
from scipy.optimize import brentq

from .._backends import Array
from .._inputs.dataset import Dataset
from .._model.votes import log_logistic, log_probabilities, own_outputs

_LEAST = 1e-6


def fit_temperature(data: Dataset, logits: Array, softmax: bool) -> float:
    """The T in [1e-6, 1] of least training log loss against Platt's smoothed targets."""
    backend, xp = data.backend, data.backend.xp
    outputs = logits.shape[1]
    counts = data.class_observations()
    certainty = backend.array((counts + 1) / (counts + 2))

    def slope_of(rows: slice, temperature: float) -> float:
        scores, labels = logits[rows, :], data.targets[rows]
        own = backend.gather(certainty, labels)[:, None]
        targets = xp.where(
            own_outputs(backend, labels, outputs), own, (1 - own) / (len(counts) - 1)
        )
        if outputs == 1:
            slopes = (0.5 + 0.5 * xp.tanh(scores * (temperature / 2)) - targets) * scores
        else:
            tempered = scores * temperature
            slopes = (xp.exp(log_probabilities(xp, tempered, softmax)) - targets) * scores
            if not softmax:
                slopes *= xp.exp(log_logistic(xp, -tempered))
        return float(xp.sum(slopes if data.start is None else slopes * data.start[rows][:, None]))

    @functools.cache
    def slope(log_temperature: float) -> float:
        of_chunk = functools.partial(slope_of, temperature=math.exp(log_temperature))
        return math.fsum(backend.map(of_chunk, backend.chunks(logits.shape[0], 8 * outputs)))

    # Most temperatures are near 1, so the bracket starts there and widens.
    upper = 0.0
    if slope(upper) <= 0:
        return 1.0
    for lower in np.log([0.8, 0.3, 0.03, 1e-3, _LEAST]).tolist():
        if slope(lower) < 0:
            # `brentq` keeps its function in a reference cycle, which must not hold the scores.
            return math.exp(brentq(lambda at, f: f(at), lower, upper, (slope,), xtol=1e-11))
        upper = lower
    return _LEAST
