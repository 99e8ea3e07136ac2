"""Trees of each depth, against scikit-learn's AdaBoost with the same trees."""

from argparse import Namespace
from functools import partial

import numpy as np
from sklearn import datasets

from . import data
from .contenders import ADABOOST, XPBOOST
from .data import Problem
from .measure import header, least_seconds, ratio, row, seconds

DEPTHS = (1, 3, 6, 10, 32)
MOST_ROUNDS = 50
# Both run as many rounds as scikit-learn fits in this time, and at least two.
SECONDS = 0.5


def _whole(X: np.ndarray, y: np.ndarray, regression: bool = False) -> Problem:
    return Problem(X, y, X[:0], y[:0], regression)


def _problems(options: Namespace) -> dict[str, Problem]:
    mixed = partial(datasets.make_classification, n_informative=6, flip_y=0.1, random_state=0)
    problems = {
        "breast cancer": _whole(*datasets.load_breast_cancer(return_X_y=True)),
        "digits": _whole(*datasets.load_digits(return_X_y=True)),
        "`make_classification`": _whole(*mixed(3000, 8)),
        "`make_classification`, 5 classes": _whole(*mixed(20_000, 20, n_classes=5)),
        "noisy": data.noisy(3000, 30),
        "diabetes": _whole(*datasets.load_diabetes(return_X_y=True), True),
        "`make_friedman1`": _whole(
            *datasets.make_friedman1(3000, 8, noise=1, random_state=0), True
        ),
        "`make_regression`": _whole(
            *datasets.make_regression(20_000, 20, noise=30, random_state=0), True
        ),
    }
    if options.data is not None:
        problems |= {name: data.public(options.data, name) for name in data.PUBLIC}
    return problems


def _speedup(problem: Problem, depth: int) -> str:
    """By the time of one round that ran, since either may stop early."""
    own = {"keep_best": False} if problem.regression else {"algorithm": "samme"}
    parameters, theirs = {"max_depth": depth, **own}, ADABOOST.prepare(problem)
    one = seconds(lambda: ADABOOST.make(problem.regression, 1, parameters).fit(theirs.X, theirs.y))
    rounds = int(min(MOST_ROUNDS, max(2, SECONDS / one)))
    ours, other = (
        each.make(problem.regression, rounds, parameters) for each in (XPBOOST, ADABOOST)
    )
    mine, slow = least_seconds(
        lambda: ours.fit(problem.X, problem.y), lambda: other.fit(theirs.X, theirs.y), most=3
    )
    return ratio(slow / len(other.estimators_), mine / ours.n_estimators_)


def depths(options: Namespace) -> None:
    """`samme` and AdaBoost.R2 at each depth, against scikit-learn's. Uses --data, if given."""
    header("Data", "Rows × features", "Target", *(f"Depth {depth}" for depth in DEPTHS))
    for name, problem in sorted(_problems(options).items(), key=lambda item: len(item[1].y)):
        target = "number" if problem.regression else f"{len(np.unique(problem.y))} classes"
        shape = "{:,} × {}".format(*problem.X.shape)
        row(name, shape, target, *(_speedup(problem, depth) for depth in DEPTHS))
