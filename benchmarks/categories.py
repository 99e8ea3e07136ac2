"""What a column of many categories adds, against dropping it and against a target encoder."""

from argparse import Namespace

import numpy as np
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from xpboost import AdaBoostClassifier, AdaBoostRegressor

from .data import TEST_ROWS, Problem
from .measure import header, row

SEEDS = 3
ALGORITHMS = ["discrete", "real", "gentle", "samme"]
# Levels, training rows, and the standard deviation of the levels' effects.
INFORMATIVE = [(600, 6000, 0.7), (600, 6000, 2), (3000, 20_000, 0.5), (100, 1000, 0.7)]
LARGE = [(1000, 50_000, 1)]
WEAK = [(30, 200, 0), (30, 200, 0.5), (30, 3000, 0), (30, 14_000, 0), (300, 1000, 0.3)]
WEAK += [(3000, 3000, 0.3)]


def levelled(levels: int, rows: int, spread: float, classes: int, seed: int) -> Problem:
    """Three normal features v, then a column of codes, each with a normal effect.

    The log odds of two classes, or a target with standard normal noise if `classes` is 0, are
    sum(v) / 2 - 1 + effect. More classes each have slopes and effects of their own.
    """
    rng, size = np.random.default_rng(seed), rows + TEST_ROWS
    numbers, codes = rng.standard_normal((size, 3)), rng.integers(levels, size=size)
    effects = spread * rng.standard_normal((levels, max(classes, 1)))[codes]
    signal = numbers.sum(axis=1) / 2 - 1 + effects[:, 0]
    if classes > 2:
        logits = numbers @ rng.standard_normal((3, classes)) / 2 + effects
        y = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    elif classes == 2:
        y = (rng.logistic(size=size) < signal).astype(np.int64)
    else:
        y = signal + rng.standard_normal(size)
    X = np.column_stack([numbers, codes])
    return Problem(X[:rows], y[:rows], X[rows:], y[rows:], regression=not classes)


def target_encoded(problem: Problem) -> Problem:
    """With the codes through scikit-learn's encoder, cross-fitted on five folds."""

    def encoded(known: np.ndarray | slice, X: np.ndarray) -> np.ndarray:
        encoder = TargetEncoder().fit(problem.X[known, 3:], problem.y[known])
        return np.column_stack([X[:, :3], encoder.transform(X[:, 3:])])

    # The rows are in random order already, so unshuffled folds keep the result seeded.
    folds = [encoded(rest, problem.X[fold]) for rest, fold in KFold().split(problem.X)]
    X_test = encoded(slice(None), problem.X_test)
    return Problem(np.concatenate(folds), problem.y, X_test, problem.y_test, problem.regression)


def quality(problem: Problem, algorithm: str, categorical: list[int]) -> float:
    """The held-out log loss, or R², with default settings."""
    if problem.regression:
        model = AdaBoostRegressor(categorical_features=categorical).fit(problem.X, problem.y)
        return model.score(problem.X_test, problem.y_test)
    model = AdaBoostClassifier(algorithm=algorithm, categorical_features=categorical)
    return log_loss(problem.y_test, model.fit(problem.X, problem.y).predict_proba(problem.X_test))


def table(title: str, classes: int, algorithms: list[str], shapes: list[tuple]) -> None:
    header(f"{title}: levels, rows, spread", *(f"`{algorithm}`" for algorithm in algorithms))
    for levels, rows, spread in shapes:
        results = []
        for seed in range(SEEDS):
            problem = levelled(levels, rows, spread, classes, seed)
            dropped = problem.convert(lambda X: X[:, :3])
            forms = [(problem, [3]), (target_encoded(problem), []), (dropped, [])]
            results.append([[quality(p, a, codes) for p, codes in forms] for a in algorithms])
        cells = [" / ".join(f"{value:.3f}" for value in own) for own in np.mean(results, axis=0)]
        row(f"{levels:,}, {rows:,}, {spread}", *cells)


def categories(options: Namespace) -> None:
    """Accuracy with a column of 30 to 3,000 categories."""
    print(f"\nAs categories / through TargetEncoder / dropped; the mean of {SEEDS} seeds.")
    table("Log loss, 2 classes", 2, ALGORITHMS, INFORMATIVE + LARGE + WEAK)
    table("Log loss, 6 classes", 6, ALGORITHMS, INFORMATIVE + WEAK)
    table("R²", 0, ["r2"], INFORMATIVE + WEAK)
