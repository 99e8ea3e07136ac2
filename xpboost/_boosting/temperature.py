"""The factor on a classifier's logits that gives the least log loss on some labelled rows."""

import numpy as np

from .._backends import HostArray

# The range of the tempered logits' spread. At the least, probabilities still rank the rows.
LEAST_SPREAD, _MOST_SPREAD = 1e-2, 1e3
# The search ends on a step this small in log T. Its steps are Newton's, so the error is smaller.
_LAST_STEP, _MOST_STEPS = 3e-3, 30


def smoothed_targets(labels: HostArray, observations: HostArray, n_classes: int) -> HostArray:
    """The (classes, rows) probabilities to aim for: nearly 1 for the row's own class.

    For two classes they are Platt's (1999). Unsmoothed, rows that are all right ask for certainty.
    """
    doubt = 1 / (n_classes - 1)
    counts = np.bincount(labels, observations, n_classes)
    rest = (doubt / (counts + 2 * doubt))[labels]
    return np.where(np.arange(n_classes)[:, None] == labels, 1 - rest, rest / (n_classes - 1))


def spreads(logits: HostArray, masses: HostArray) -> HostArray:
    """The (models,) root mean square of (models, outputs, rows) logits, about each row's mean."""
    if logits.shape[1] > 1:
        logits = logits - logits.mean(axis=1, keepdims=True)
    squares = np.einsum("mor,mor,r->m", logits, logits, masses)
    return np.where(squares > 0, np.sqrt(squares), 1.0)


def best_temperatures(
    logits: HostArray, targets: HostArray, masses: HostArray, softmax: bool
) -> HostArray:
    """The best factor for each of several models' (models, outputs, rows) logits.

    `masses` sum to 1. `softmax` is as in `votes.log_probabilities`.
    """
    spread = spreads(logits, masses)
    logits = logits / spread[:, None, None]
    low, high = (np.full(len(logits), bound) for bound in (LEAST_SPREAD, _MOST_SPREAD))
    found, going = np.full(len(logits), 2.0), np.arange(len(logits))
    for _ in range(_MOST_STEPS):
        at = found[going]
        slope, curvature = _derivatives(logits[going], at, targets, masses, softmax)
        low[going[slope <= 0]], high[going[slope > 0]] = at[slope <= 0], at[slope > 0]
        newton = at - slope / np.maximum(curvature, 1e-100)
        inside = (low[going] <= newton) & (newton <= high[going])
        found[going] = np.where(inside, newton, np.sqrt(low[going] * high[going]))
        going = going[np.abs(np.log(found[going] / at)) > _LAST_STEP]
        if not len(going):
            break
    return np.asarray(found / spread)


def _derivatives(
    logits: HostArray, temperatures: HostArray, targets: HostArray, masses: HostArray, softmax: bool
) -> tuple[HostArray, HostArray]:
    """The slope of each model's log loss in its temperature, and the expected curvature."""
    tempered = logits * temperatures[:, None, None]
    if softmax and logits.shape[1] > 1:
        chances = np.exp(np.maximum(tempered - tempered.max(axis=1, keepdims=True), -200))
    else:
        chances = 1 / (1 + np.exp(-np.clip(tempered, -200, 200)))
    if logits.shape[1] == 1:
        slopes = ((chances - targets[1]) * logits)[:, 0]
        curvatures = (chances * (1 - chances) * logits**2)[:, 0]
    else:
        rates = logits if softmax else logits * (1 - chances)  # of each class's log chance
        pulls, whole = chances * rates, chances.sum(axis=1)
        mean = pulls.sum(axis=1) / whole
        slopes = mean - np.einsum("mor,or->mr", rates, targets)
        curvatures = np.einsum("mor,mor->mr", pulls, rates) / whole - mean**2
    return np.einsum("mr,r->m", slopes, masses), np.einsum("mr,r->m", curvatures, masses)
