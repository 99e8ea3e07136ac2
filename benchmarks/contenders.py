"""The libraries under test, each set to the same depth and number of rounds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn import ensemble, tree
from sklearn.base import clone

import xpboost

from .data import Problem


def _as_is(problem: Problem) -> Problem:
    return problem


def _with_category_dtypes(problem: Problem) -> Problem:
    if not isinstance(problem.X, pd.DataFrame):
        return problem
    text = problem.X.select_dtypes(exclude=["number", "category"])
    dtypes = {name: pd.CategoricalDtype(sorted(text[name].dropna().unique())) for name in text}
    return problem.convert(lambda X: X.astype(dtypes))


def _one_hot(problem: Problem) -> Problem:
    if not isinstance(problem.X, pd.DataFrame):
        return problem
    problem = _with_category_dtypes(problem)
    return problem.convert(lambda X: pd.get_dummies(X).fillna(0).to_numpy("float32"))


@dataclass(frozen=True)
class Contender:
    name: str
    make: Callable[[bool, int, dict[str, Any]], Any]  # regression, rounds, xpboost's parameters
    rounds_run: Callable[[Any, Problem], int]
    prepare: Callable[[Problem], Problem] = _as_is  # not timed


def _depth(regression: bool, parameters: dict[str, Any]) -> int:
    return parameters.get("max_depth", 3 if regression else 1)


def _xpboost(regression: bool, rounds: int, parameters: dict[str, Any]) -> Any:
    if parameters.get("algorithm") == "ls":  # with the boosters' rate, and leaves of any size
        depth = _depth(regression, parameters)
        return xpboost.LSBoostRegressor(
            rounds, max_depth=depth, learning_rate=0.5, min_samples_leaf=1
        )
    kind = xpboost.AdaBoostRegressor if regression else xpboost.AdaBoostClassifier
    return kind(rounds, random_state=0, **parameters)


def _xpboost_rounds(model: Any, problem: Problem) -> int:
    if model.stop_reason_ == "best_training_round":  # more rounds ran than were kept
        model = clone(model).set_params(keep_best=False).fit(problem.X, problem.y)
    return model.n_estimators_


def _adaboost(regression: bool, rounds: int, parameters: dict[str, Any]) -> Any:
    depth = _depth(regression, parameters)
    if regression:
        return ensemble.AdaBoostRegressor(
            tree.DecisionTreeRegressor(max_depth=depth), n_estimators=rounds, random_state=0
        )
    return ensemble.AdaBoostClassifier(
        tree.DecisionTreeClassifier(max_depth=depth), n_estimators=rounds, random_state=0
    )


def _histogram(regression: bool, rounds: int, parameters: dict[str, Any]) -> Any:
    kind = ensemble.HistGradientBoostingClassifier
    kind = ensemble.HistGradientBoostingRegressor if regression else kind
    depth = _depth(regression, parameters)
    return kind(
        max_iter=rounds,
        max_depth=depth,
        max_leaf_nodes=None,
        learning_rate=0.5,
        early_stopping=False,
    )


def _lightgbm(regression: bool, rounds: int, parameters: dict[str, Any]) -> Any:
    import lightgbm

    kind = lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier
    depth = _depth(regression, parameters)
    return kind(
        n_estimators=rounds, max_depth=depth, num_leaves=2**depth, learning_rate=0.5, verbose=-1
    )


def _xgboost(regression: bool, rounds: int, parameters: dict[str, Any]) -> Any:
    import xgboost

    kind = xgboost.XGBRegressor if regression else xgboost.XGBClassifier
    return kind(
        n_estimators=rounds,
        max_depth=_depth(regression, parameters),
        learning_rate=0.5,
        enable_categorical=True,
        device=parameters.get("device") or "cpu",
    )


XPBOOST = Contender("xpboost", _xpboost, _xpboost_rounds)
ADABOOST = Contender("scikit-learn", _adaboost, lambda model, _: len(model.estimators_), _one_hot)
XGBOOST = Contender(
    "XGBoost",
    _xgboost,
    lambda model, _: model.get_booster().num_boosted_rounds(),
    _with_category_dtypes,
)
LIGHTGBM = Contender("LightGBM", _lightgbm, lambda model, _: model.n_iter_, _with_category_dtypes)
HISTOGRAM = Contender("HistGB", _histogram, lambda model, _: model.n_iter_, _with_category_dtypes)
BOOSTERS = (LIGHTGBM, XGBOOST, HISTOGRAM)
