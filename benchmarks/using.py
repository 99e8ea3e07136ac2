"""How long a fitted model takes to predict, explain, save and load."""

import subprocess
import sys
import tempfile
from argparse import Namespace
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xgboost

import xpboost

from . import data
from .contenders import ADABOOST, XGBOOST, XPBOOST, Contender
from .data import Problem
from .measure import figure, header, least_seconds, ratio, row

TRAINING_ROWS = 50_000


def _fitted(
    problem: Problem, peer: Contender, rows: int = TRAINING_ROWS, **parameters: Any
) -> list[Any]:
    models = [each.make(problem.regression, 200, parameters) for each in (XPBOOST, peer)]
    return [model.fit(problem.X[:rows], problem.y[:rows]) for model in models]


def _compare(
    title: str, peer: Contender, ours: Callable[[], Any], theirs: Callable[[], Any], calls: int = 1
) -> None:
    mine, other = least_seconds(*(lambda f=f: [f() for _ in range(calls)] for f in (ours, theirs)))
    row(
        title,
        figure(mine / calls * 1e3),
        f"{peer.name} {figure(other / calls * 1e3)}",
        ratio(other, mine),
    )


def _both(
    title: str, peer: Contender, models: list[Any], method: str, X: Any, calls: int = 1
) -> None:
    _compare(title, peer, *(lambda m=m: getattr(m, method)(X) for m in models), calls)


def using(options: Namespace) -> None:
    """Everything after the fit, for models of 200 rounds on 50 features."""
    header("Call", "xpboost, ms", "Peer, ms", "Ratio")
    problem = data.noisy(1_000_000, 50)
    X, some = problem.X, problem.X[:100_000]
    ours, theirs = stumps = _fitted(problem, XGBOOST)
    _both("`predict`, 1M rows", XGBOOST, stumps, "predict", X)
    _both("`predict_proba`, 1M rows", XGBOOST, stumps, "predict_proba", X)
    _both("`predict`, 1,000 rows", XGBOOST, stumps, "predict", X[:1000], 50)
    _both("`predict`, 1 row", XGBOOST, stumps, "predict", X[:1], 500)
    _both("depth 3, 1M rows", XGBOOST, _fitted(problem, XGBOOST, max_depth=3), "predict", X)
    _both(
        "depth 8, 100k rows", XGBOOST, _fitted(problem, XGBOOST, 5000, max_depth=8), "predict", some
    )
    for title, other in {
        "10 classes": data.ten_classes(100_000, 50),
        "gaps": data.gaps(100_000, 50),
        "categories": data.categories(100_000, 50),
        "sparse": data.words(100_000, 50_000),
    }.items():
        _both(f"{title}, 100k rows", XGBOOST, _fitted(other, XGBOOST, 20_000), "predict", other.X)

    regressors = _fitted(data.numeric_target(2000, 50), ADABOOST, keep_best=False)
    counts = f"{regressors[0].n_estimators_} and {len(regressors[1].estimators_)} trees"
    _both(f"regressor ({counts}), 100k rows", ADABOOST, regressors, "predict", some)
    staged = _fitted(problem, ADABOOST, 1000)
    _compare(
        "`staged_predict`, 100k rows",
        ADABOOST,
        *(lambda m=m: deque(m.staged_predict(some), 0) for m in staged),
    )
    _compare(
        "`contributions`, 100k rows",
        XGBOOST,
        lambda: ours.contributions(some),
        lambda: theirs.get_booster().predict(xgboost.DMatrix(some), pred_contribs=True),
    )
    with tempfile.TemporaryDirectory() as folder:
        mine, other = Path(folder, "ours.json"), Path(folder, "theirs.json")
        _compare("`save`", XGBOOST, lambda: ours.save(mine), lambda: theirs.save_model(other))
        _compare(
            "`load`",
            XGBOOST,
            lambda: xpboost.load(mine),
            lambda: xgboost.XGBClassifier().load_model(other),
        )
    commands = ([sys.executable, "-c", f"import {name}"] for name in ("xpboost", "xgboost"))
    _compare("`import`", XGBOOST, *(lambda c=c: subprocess.run(c, check=True) for c in commands))
