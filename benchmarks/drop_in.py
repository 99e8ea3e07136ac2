"""What `xpboost.sklearn` adds to the fit of the estimator beneath it."""

from argparse import Namespace
from functools import partial

import xpboost
import xpboost.sklearn

from . import data
from .measure import figure, header, least_seconds, row

ROUNDS = 50
SHAPES = (500, 10), (100_000, 50)


def drop_in(options: Namespace) -> None:
    """xpboost.sklearn's fits against those of the plain estimators with the same settings."""
    header("Problem", "Rows x features", "Rounds", "Plain, ms", "xpboost.sklearn, ms", "Added")
    for make in (data.noisy, data.ten_classes, data.numeric_target):
        for rows, features in SHAPES:
            problem = make(rows, features)
            X, y = problem.X, problem.y
            layer = (
                xpboost.sklearn.AdaBoostRegressor(n_estimators=ROUNDS, random_state=0)
                if problem.regression
                else xpboost.sklearn.AdaBoostClassifier(n_estimators=ROUNDS)
            )
            # The layer's regressor may stop sooner, which must not count in its favour.
            rounds = len(layer.fit(X, y))
            layer.set_params(n_estimators=rounds)
            plain = (
                xpboost.AdaBoostRegressor(rounds, resample=True, keep_best=False, random_state=0)
                if problem.regression
                else xpboost.AdaBoostClassifier(rounds, algorithm="samme")
            )
            below, above = least_seconds(*(partial(each.fit, X, y) for each in (plain, layer)))
            times = figure(below * 1e3), figure(above * 1e3), f"{above / below - 1:+.1%}"
            row(make.__name__.replace("_", " "), f"{rows:,} x {features}", rounds, *times)
