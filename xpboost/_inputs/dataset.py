"""The rows that a fit uses, with their targets and starting weights."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._backends import Array, Backend, HostArray
from .._model.tables import Table
from .limits import MOST_OBSERVATIONS
from .vectors import class_numbers

# No starting weight is less than this share of the largest, so that none is subnormal.
_LEAST_START = 2.0**-300


@dataclass(frozen=True)
class Dataset:
    """Some rows of X, all of positive weight."""

    backend: Backend
    rows: Array | None  # increasing; None: all
    targets: Array  # (rows,) class numbers, or float64
    classes: HostArray | None  # None in regression
    start: Array | None  # (rows,) starting weights of at most 1; None: all equal
    counts: Array | None  # (rows,) observations that each row stands for; None: one
    n_observations: float

    def rows_of(self, table: Table) -> Table:
        """These rows of a table of all X."""
        return table if self.rows is None else table.select(self.rows)

    def on(self, backend: Backend) -> "Dataset":
        """The same rows on another backend."""
        arrays = {name: getattr(self, name) for name in ("rows", "targets", "start", "counts")}
        moved = {
            name: backend.array(self.backend.host(a)) for name, a in arrays.items() if a is not None
        }
        return replace(self, backend=backend, **moved)

    def masses(self, even: bool = False) -> Array | None:
        """The starting weights as whole numbers with an exact sum.

        Equal weights give None, unless they are asked for `even` then.
        """
        n_rows: int = self.targets.shape[0]
        unit = 2.0 ** (52 - n_rows.bit_length())
        if self.start is None:
            return self.backend.full(n_rows, unit) if even else None
        return self.backend.xp.round(self.start * unit)

    def of_all(self, values: Array, n_rows: int) -> Array:
        """A value for each of these rows, spread over all `n_rows` rows of X."""
        if self.rows is None:
            return values
        spread = self.backend.full(n_rows, 0.0)
        self.backend.assign(spread, self.rows, values)
        return spread

    def class_sums(self, amounts: Array | None) -> HostArray:
        """The sum of whole amounts in each class, or its number of rows."""
        assert self.classes is not None
        backend = self.backend
        amounts = backend.full(self.targets.shape[0], 1.0) if amounts is None else amounts
        return backend.host(backend.scatter_add(self.targets, amounts, len(self.classes)))


def dataset(
    backend: Backend,
    targets: Array,
    classes: HostArray | None,
    weights: Array | None,
    rows: Array | None = None,
) -> Dataset:
    """The given rows, or all, without those of zero weight."""
    xp = backend.xp
    if rows is not None:
        targets, weights = targets[rows], None if weights is None else weights[rows]
    data = Dataset(backend, rows, targets, classes, weights, None, 0.0)
    data = _without_weightless(data)
    weights, n_rows = data.start, data.targets.shape[0]
    if weights is None or not xp.all(weights == xp.round(weights)):
        return replace(data, start=_starting(xp, weights), n_observations=float(n_rows))
    # Whole-number weights are counts.
    largest = float(xp.max(weights))
    counts = weights if largest <= MOST_OBSERVATIONS else weights / largest * MOST_OBSERVATIONS
    total = float(xp.sum(counts))
    if total > MOST_OBSERVATIONS:
        counts, total = counts * (MOST_OBSERVATIONS / total), MOST_OBSERVATIONS
    return replace(data, start=_starting(xp, weights), counts=counts, n_observations=total)


def class_factors(data: Dataset, class_weight: Any) -> dict[Any, float]:
    """`class_weight` as a factor by label."""
    assert data.classes is not None
    labels = data.classes.tolist()
    if isinstance(class_weight, str):
        sums = np.maximum(data.class_sums(data.masses()), 1)
        return dict(zip(labels, (sums.min() / sums).tolist(), strict=True))
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
    return {label: float(class_weight.get(label, 1)) for label in labels}


def with_class_weights(data: Dataset, factors: dict[Any, float]) -> Dataset:
    """The starting weights times a factor for each class. `n_observations` stays as it is."""
    assert data.classes is not None
    backend = data.backend
    by_class = np.array([factors.get(label, 1.0) for label in data.classes.tolist()])
    if not (by_class * data.class_sums(None)).any():
        raise ValueError("class_weight gives every row a weight of zero.")
    by_class = np.where(by_class > 0, np.maximum(by_class / by_class.max(), _LEAST_START), 0)
    weights = backend.gather(backend.array(by_class), data.targets)
    weights = weights if data.start is None else weights * data.start
    data = _without_weightless(replace(data, start=weights))
    return replace(data, start=_starting(backend.xp, data.start))


def with_classes(data: Dataset, classes: HostArray | None = None) -> Dataset:
    """The rows numbered by other classes; by default, by those that they have."""
    assert data.classes is not None
    present = data.class_sums(None) > 0
    classes = data.classes[present] if classes is None else classes
    numbers = np.zeros(len(present), np.int64)
    numbers[present] = class_numbers(classes, data.classes[present], strict=True)
    targets = data.backend.gather(data.backend.array(numbers), data.targets)
    return replace(data, targets=targets, classes=classes)


def hold_out(data: Dataset, fraction: float, seed: int) -> tuple[Array, Array]:
    """Rows to train on and rows to validate on, with the same share of each class."""
    backend, n_rows = data.backend, data.targets.shape[0]
    strata = np.zeros(n_rows, np.int16) if data.classes is None else backend.host(data.targets)
    order = np.random.default_rng(seed).permutation(n_rows)
    order = order[np.argsort(strata[order].astype(np.int16), kind="stable")]
    sizes = np.bincount(strata)
    wanted = np.minimum(np.rint(sizes * fraction), sizes - 1)
    held = np.empty(n_rows, bool)
    held[order] = np.arange(n_rows) < np.repeat(np.cumsum(sizes) - sizes + wanted, sizes)
    if not held.any():
        raise ValueError(
            f"validation_fraction={fraction} of {n_rows} sample(s) leaves none to validate on."
        )
    rows = np.arange(n_rows) if data.rows is None else backend.host(data.rows)
    return backend.array(rows[~held]), backend.array(rows[held])


def _without_weightless(data: Dataset) -> Dataset:
    xp = data.backend.xp
    if data.start is None or xp.all(data.start > 0):
        return data
    kept = xp.nonzero(data.start > 0)[0]
    return replace(
        data,
        rows=kept if data.rows is None else data.rows[kept],
        targets=data.targets[kept],
        start=data.start[kept],
        counts=None if data.counts is None else data.counts[kept],
    )


def _starting(xp: Any, weights: Array | None) -> Array | None:
    """Weights scaled by a power of two, which is exact, until the largest is just under 1."""
    if weights is None or float(xp.min(weights)) == (largest := float(xp.max(weights))):
        return None
    exponent = math.frexp(largest)[1]
    half = exponent // 2  # 2^-exponent itself may be out of range
    return xp.maximum(weights * 2.0**-half * 2.0 ** (half - exponent), _LEAST_START)
