"""From a classifier's (rows, outputs) scores to classes, margins and probabilities.

Two classes have one output, for `classes_[1]`. More classes have one each.
"""

from typing import Any

from .._backends import Array, Backend
from .algorithms import ALGORITHMS


def winners(xp: Any, scores: Array) -> Array:
    """The (rows,) number of the class with the highest score; the first, in a tie."""
    if scores.shape[1] == 1:
        return xp.astype(scores[:, 0] > 0, xp.int64)
    return xp.argmax(scores, axis=1)


def own_outputs(backend: Backend, labels: Array, outputs: int) -> Array:
    """(rows, outputs) bool: where y is +1."""
    return labels[:, None] == (1 if outputs == 1 else backend.arange(outputs))


def margins(backend: Backend, scores: Array, labels: Array) -> Array:
    """(rows,) y times the score; with more classes, half the own class's lead over the next."""
    xp = backend.xp
    own = own_outputs(backend, labels, scores.shape[1])
    if scores.shape[1] == 1:
        return xp.where(own, scores, -scores)[:, 0]
    lead = xp.sum(xp.where(own, scores, 0.0), axis=1) - xp.max(
        xp.where(own, -xp.inf, scores), axis=1
    )
    return lead / 2


def logit_scale(algorithm: str, n_classes: int) -> float:
    """The factor from scores to logits at temperature 1."""
    return (n_classes - 1) / n_classes if ALGORITHMS[algorithm].one_class_a_leaf else 2.0


def log_logistic(xp: Any, logits: Array) -> Array:
    """log(1 / (1 + exp(-x))), for any x."""
    return xp.minimum(logits, 0.0) - xp.log1p(xp.exp(-xp.abs(logits)))


def log_probabilities(xp: Any, logits: Array, softmax: bool) -> Array:
    """(rows, classes) logistic of the logits, or with `softmax` their exponential, normalised."""
    if logits.shape[1] == 1:
        both = xp.concat([xp.minimum(-logits, 0.0), xp.minimum(logits, 0.0)], axis=1)
        return both - xp.log1p(xp.exp(-xp.abs(logits)))
    top = xp.max(logits, axis=1, keepdims=True)
    # The minimum keeps rounding from lifting a class above the one that is predicted.
    below = logits - top if softmax else log_logistic(xp, logits) - log_logistic(xp, top)
    below = xp.minimum(below, 0.0)
    return below - xp.log(xp.sum(xp.exp(below), axis=1, keepdims=True))
