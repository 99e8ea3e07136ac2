"""One call of `fit`, and the training and validation rows that its arguments describe."""

from dataclasses import dataclass, replace
from typing import Any

from .._backends import Array, Backend, HostArray
from .._model.model import Model
from . import dataset as datasets
from .dataset import Dataset, dataset
from .limits import MOST_CLASSES, MOST_WEIGHTS
from .vectors import labels_among, read_labels, read_numbers, read_weights

# Beyond this many classes, having one for every other row means that y is not a class label.
_FEW_CLASSES = 100


@dataclass(frozen=True)
class Settings:
    """An estimator's parameters, checked."""

    algorithm: str  # a classifier's, or "r2"
    n_rounds: int
    max_depth: int
    learning_rate: float
    resample: bool
    patience: int
    verbose: bool
    seed: int
    criterion: str = "auto"
    loss: str = "linear"
    keep_best: bool = False


@dataclass(frozen=True)
class Arguments:
    """X, y and sample_weight, as the user gave them."""

    features: Any
    targets: Any
    weights: Any


@dataclass(frozen=True)
class Request:
    """One call of `fit`."""

    owner: str
    settings: Settings
    training: Arguments
    validation: Arguments | None
    held_out: float | None  # the share of the training rows to validate on
    class_weight: Any
    categorical: Any
    earlier: Model | None  # to continue


def read_datasets(
    request: Request, backend: Backend, n_rows: int, n_validation_rows: int
) -> tuple[Dataset, Dataset | None]:
    """The rows to train on, and those to validate on if there is early stopping."""
    classes = None
    if request.settings.algorithm == "r2":
        targets = read_numbers(request.training.targets, backend, n_rows, "y")
    else:
        classes, targets = read_labels(request.training.targets, backend, n_rows)
        _check_classes(len(classes), n_rows, request.settings.algorithm)
    weights = read_weights(request.training.weights, backend, n_rows, "sample_weight")
    training, validation = dataset(backend, targets, classes, weights), None

    factors = None
    if classes is not None and request.class_weight is not None:
        factors = datasets.class_factors(training, request.class_weight)

    def weighted(data: Dataset) -> Dataset:
        return data if factors is None else datasets.with_class_weights(data, factors)

    training = weighted(training)
    if request.held_out is not None:
        parts = datasets.hold_out(training, request.held_out, request.settings.seed)
        training, validation = (
            weighted(dataset(backend, targets, classes, weights, p)) for p in parts
        )
    if classes is not None and training.rows is not None:
        training, validation = datasets.without_empty_classes(training, validation)
    if request.validation is not None:
        given, count = request.validation, n_validation_rows
        weights = read_weights(given.weights, backend, count, "sample_weight_val")
        targets = _validation_targets(given.targets, training.classes, backend, count)
        validation = weighted(dataset(backend, targets, training.classes, weights))
    if request.earlier is not None:
        training = _continuing(training, request.earlier)
    return training, validation


def _validation_targets(
    values: Any, classes: HostArray | None, backend: Backend, count: int
) -> Array:
    if classes is None:
        return read_numbers(values, backend, count, "y_val")
    return labels_among(classes, values, backend, count)


def _continuing(training: Dataset, earlier: Model) -> Dataset:
    if earlier.classes is None or training.classes is None:
        return training
    if training.classes.tolist() != earlier.classes.tolist():
        raise ValueError(
            f"warm_start needs the classes of the earlier fit, {earlier.classes.tolist()},"
            f" but y has {training.classes.tolist()}."
        )
    return replace(training, classes=earlier.classes)


def _check_classes(n_classes: int, n_rows: int, algorithm: str) -> None:
    if n_classes > MOST_CLASSES or n_classes > max(_FEW_CLASSES, n_rows / 2):
        raise ValueError(
            f"y has {n_classes:,} different values in {n_rows:,} rows. A classifier takes up to"
            f" {MOST_CLASSES:,} classes, and beyond {_FEW_CLASSES} needs two rows per class on"
            " average. For a numeric target use AdaBoostRegressor."
        )
    if n_classes > 2 and algorithm != "samme" and n_classes * n_rows > MOST_WEIGHTS:
        raise ValueError(
            f"{n_rows:,} rows times {n_classes} classes is over the limit of {MOST_WEIGHTS:,}"
            " weights. algorithm='samme' keeps only one weight per row."
        )
