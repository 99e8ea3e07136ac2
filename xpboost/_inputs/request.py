"""One call of `fit`, and the training and validation rows that its arguments describe."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from .._backends import Array, Backend, HostArray
from .._model.algorithms import ALGORITHMS
from .._model.model import Model
from . import dataset as datasets
from .dataset import Dataset, dataset
from .limits import MOST_CLASSES, MOST_WEIGHTS
from .vectors import read_labels, read_numbers, read_weights

# Beyond this many classes, having one for every other row means that y is not a class label.
_FEW_CLASSES = 100


@dataclass(frozen=True)
class Settings:
    """An estimator's parameters, checked."""

    algorithm: str  # one of `ALGORITHMS`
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
    scoring: str | Callable[..., Any] = "loss"  # "loss", "error" or a scikit-learn scorer
    monotonic: Any = None  # `monotonic_cst`
    least_leaf: int = 1  # `min_samples_leaf`
    calibrates: bool = True
    as_scikit_learn: bool = False
    """Leaves count rows, a draw that fails is the last, a class of no weight is still a class, and
    whatever spells a number is one."""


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
    regression = not ALGORITHMS[request.settings.algorithm].classifies
    targets, classes, weights = _read(request.training, backend, n_rows, regression, "")
    if classes is not None:
        _check_classes(len(classes), n_rows, request.settings.algorithm)
    training, validation = dataset(backend, targets, classes, weights), None

    factors = None
    if request.class_weight is not None:
        factors = datasets.class_factors(training, request.class_weight)

    def weighted(data: Dataset) -> Dataset:
        return data if factors is None else datasets.with_class_weights(data, factors)

    training = weighted(training)
    if request.held_out is not None:
        parts = datasets.hold_out(training, request.held_out, request.settings.seed)
        training, validation = (
            weighted(dataset(backend, targets, classes, weights, p)) for p in parts
        )
    elif request.validation is not None:
        vectors = _read(request.validation, backend, n_validation_rows, regression, "_val")
        validation = weighted(dataset(backend, *vectors))
    if regression:
        return training, validation

    if training.rows is not None and not request.settings.as_scikit_learn:
        training = datasets.with_classes(training)
    if request.earlier is not None:
        training = _continuing(training, request.earlier)
    return training, validation and datasets.with_classes(validation, training.classes)


def _read(
    given: Arguments, backend: Backend, n_rows: int, regression: bool, suffix: str
) -> tuple[Array, HostArray | None, Array | None]:
    """The targets, the classes and the weights."""
    if regression:
        classes, targets = None, read_numbers(given.targets, backend, n_rows, f"y{suffix}")
    else:
        classes, targets = read_labels(given.targets, backend, n_rows, f"y{suffix}")
    return targets, classes, read_weights(given.weights, backend, n_rows, f"sample_weight{suffix}")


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
            " average. For a numeric target use LSBoostRegressor or AdaBoostRegressor."
        )
    if (
        n_classes > 2
        and not ALGORITHMS[algorithm].one_class_a_leaf
        and n_classes * n_rows > MOST_WEIGHTS
    ):
        raise ValueError(
            f"{n_rows:,} rows times {n_classes} classes is over the limit of {MOST_WEIGHTS:,}"
            " weights. algorithm='samme' keeps only one weight per row."
        )
