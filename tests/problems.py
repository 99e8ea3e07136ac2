"""Seeded problems, and what tests compare models by."""

import numpy as np

from xpboost import AdaBoostClassifier, AdaBoostRegressor, LSBoostRegressor
from xpboost._model.document import to_document

ALGORITHMS = ["discrete", "real", "gentle", "samme"]
COLUMNS = ["continuous", "ties", "mixed", "gaps"]


def features(rng, rows, kind):
    X = rng.standard_normal((rows, 5))
    if kind == "ties":
        X = np.rint(X * [1, 3, 10, 30, 0.4])
    if kind in ("mixed", "gaps"):
        X[:, 1] = np.maximum(X[:, 1], 0)  # half zeros, half continuous
        X[:, 2] = np.rint(X[:, 2] * 2)
        X[:, 3] = X[:, 0]
        X[:, 4] = 7
    if kind == "gaps":
        X[rng.random(X.shape) < [0.2, 0.05, 0.3, 0, 0.5]] = np.nan
    return X


def problem(seed, rows=300, kind="continuous", classes=2):
    """X and y; with `classes=0`, a numeric y."""
    rng = np.random.default_rng(seed)
    X = features(rng, rows, kind)
    filled = np.where(np.isnan(X), rng.choice([-1.5, 1.5], 5), X / np.nanmax(np.abs(X), axis=0) * 3)
    signal = np.sin(filled @ rng.standard_normal(5)) + filled[:, 0] + rng.normal(0, 0.7, rows)
    if not classes:
        return X, signal
    return X, np.searchsorted(np.quantile(signal, np.arange(1, classes) / classes), signal)


def estimator(algorithm, rounds, **parameters):
    if algorithm == "r2":
        return AdaBoostRegressor(rounds, **parameters)
    if algorithm == "ls":
        return LSBoostRegressor(rounds, **parameters)
    return AdaBoostClassifier(rounds, algorithm=algorithm, **parameters)


def rounds_of(model):
    """Every number in the rounds, for comparing bit by bit."""
    return to_document(model._model)["rounds"]


def splits_of(model):
    keys = ("feature", "threshold", "categories", "missing")
    return [
        [[node.get(key) for key in keys] for node in each["nodes"]] for each in rounds_of(model)
    ]


def assert_same_model(first, second):
    """The same splits, and values that differ only by the rounding of weights."""
    assert splits_of(first) == splits_of(second)
    values = [model._model.ensemble.values for model in (first, second)]
    np.testing.assert_allclose(*values, rtol=1e-9, atol=1e-9)
