"""How good the probabilities are on new rows."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import optimize, special
from sklearn import datasets

from xpboost import AdaBoostClassifier

from . import data
from .contenders import LIGHTGBM
from .data import Problem
from .measure import header, row

TEST_ROWS = 5000
SETTINGS = {
    "`discrete`": {},
    "`real`": {"algorithm": "real"},
    "`gentle`": {"algorithm": "gentle"},
    "`samme`": {"algorithm": "samme"},
    "Depth 3": {"max_depth": 3},
    "Depth 5": {"max_depth": 5},
    "`gentle`, depth 3": {"algorithm": "gentle", "max_depth": 3},
    "`gentle`, depth 5": {"algorithm": "gentle", "max_depth": 5},
}
# Not vowel: its test rows come from other speakers, which no training row can allow for.
PUBLIC_ROWS = {
    "sonar": 145,
    "adult": 2000,
    "letter": 3000,
    "spambase": 3065,
    "mammography": 5000,
}


def _shuffled(X: np.ndarray, y: np.ndarray, rows: int) -> Problem:
    order = np.random.default_rng(0).permutation(len(y))
    return Problem(X[order[:rows]], y[order[:rows]], X[order[rows:]], y[order[rows:]])


def _problems(options: Namespace) -> Iterator[tuple[str, Problem]]:
    """None of these was used to choose the constants of the calibration."""
    for name, rows in [("iris", 100), ("wine", 120), ("breast_cancer", 400), ("digits", 1200)]:
        yield name, _shuffled(*getattr(datasets, f"load_{name}")(return_X_y=True), rows)
    for make, rows, features in [
        (data.noisy, 100, 10),
        (data.noisy, 240, 20),
        (data.noisy, 5000, 20),
        (data.gaps, 1000, 20),
        (data.sphere, 2000, 10),
        (data.ten_classes, 500, 10),
        (data.ten_classes, 3000, 10),
    ]:
        yield make.__name__, make(rows, features)
    for name, rows in PUBLIC_ROWS.items() if options.data else ():
        problem = data.public(options.data, name)
        yield name, replace(problem, X=problem.X[:rows], y=problem.y[:rows])


def _log_loss(log_probabilities: np.ndarray, y: np.ndarray) -> float:
    return float(-log_probabilities[np.arange(len(y)), y].mean())


def _least_loss(model: AdaBoostClassifier, X: np.ndarray, y: np.ndarray) -> float:
    """The log loss at the temperature that is best for these very rows."""
    scores = model.decision_function(X)
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    scores = scores / np.abs(scores).max()

    def loss(log_factor: float) -> float:
        logits = scores * np.exp(log_factor)
        logits = logits if model.algorithm == "samme" else special.log_expit(logits)
        return _log_loss(special.log_softmax(logits, axis=1), y)

    return float(optimize.minimize_scalar(loss, bounds=(-7, 9)).fun)


def calibration(options: Namespace) -> None:
    """Held-out log loss, and its excess over the best possible temperature. More with --data."""
    import lightgbm

    header("Data", "Rows", "Classes", *SETTINGS, "LightGBM's defaults")
    results = []
    for name, whole in _problems(options):
        problem = replace(whole, X_test=whole.X_test[:TEST_ROWS], y_test=whole.y_test[:TEST_ROWS])
        own = []
        for parameters in SETTINGS.values():
            model = AdaBoostClassifier(**parameters).fit(problem.X, problem.y)
            loss = _log_loss(model.predict_log_proba(problem.X_test), problem.y_test)
            own.append((loss, loss - _least_loss(model, problem.X_test, problem.y_test)))
        problem = LIGHTGBM.prepare(problem)
        peer = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(problem.X, problem.y)
        theirs = _log_loss(np.log(peer.predict_proba(problem.X_test)), problem.y_test)
        results.append((own, theirs))
        row(name, f"{len(problem.y):,}", len(model.classes_), *_cells(own, theirs))
    row("Mean", "", "", *_cells(*(np.mean(each, axis=0) for each in zip(*results, strict=True))))


def _cells(own: list[tuple[float, float]], theirs: float) -> list[str]:
    return [*(f"{loss:.3f} ({excess:+.3f})" for loss, excess in own), f"{theirs:.3f}"]
