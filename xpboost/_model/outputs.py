"""A classifier's public results, from its model and (rows, outputs) summed scores."""

from .._backends import Array, Backend
from . import votes
from .model import Model


def divisor(model: Model, rounds: int | None = None) -> float:
    """What `decision_function` divides the scores by: for `samme`, the rounds' weights."""
    if not model.traits.one_class_a_leaf:
        return 1.0
    return float(model.ensemble.weights[:rounds].sum()) or 1.0


def decision(model: Model, backend: Backend, scores: Array, rounds: int | None = None) -> Array:
    """(rows,) for up to two classes, otherwise (rows, classes)."""
    return (scores[:, 0] if scores.shape[1] == 1 else scores) / divisor(model, rounds)


def labels(model: Model, backend: Backend, scores: Array, rounds: int | None = None) -> Array:
    """The predicted classes; as NumPy if a device cannot hold them."""
    assert model.classes is not None
    winners = votes.winners(backend.xp, scores)
    if not backend.holds(model.classes.dtype):
        return model.classes.take(backend.host(winners))
    return backend.gather(backend.array(model.classes), winners)


def numbers(model: Model, backend: Backend, scores: Array, rounds: int | None = None) -> Array:
    """The positions of the predicted classes in `classes_`."""
    return votes.winners(backend.xp, scores)


def log_probabilities(
    model: Model, backend: Backend, scores: Array, rounds: int | None = None
) -> Array:
    """(rows, classes), at the temperature of those rounds."""
    assert model.classes is not None
    xp, n_classes = backend.xp, len(model.classes)
    if n_classes == 1:
        return xp.zeros_like(scores)
    scale = model.temperature_after(rounds) * votes.logit_scale(model.algorithm, n_classes)

    def of_chunk(rows: slice) -> Array:
        return votes.log_probabilities(xp, scores[rows, :] * scale, model.traits.one_class_a_leaf)

    return backend.join(backend.map(of_chunk, backend.chunks(scores.shape[0], 4 * n_classes)))


def probabilities(
    model: Model, backend: Backend, scores: Array, rounds: int | None = None
) -> Array:
    """(rows, classes), at the temperature of those rounds."""
    return backend.xp.exp(log_probabilities(model, backend, scores, rounds))


def normalised_margins(model: Model, backend: Backend, scores: Array, numbers: Array) -> Array:
    """(rows,) margins of the given classes, as a share of the largest that the model can give."""
    shares = votes.margins(backend, scores, numbers) / (model.ensemble.reach or 1.0)
    return backend.xp.clip(shares, -1.0, 1.0)
