"""How long a fit takes on the CPU."""

from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets, ensemble
from sklearn.metrics import log_loss, roc_auc_score

from xpboost import AdaBoostClassifier, AdaBoostRegressor, LSBoostRegressor

from . import data
from .contenders import ADABOOST, BOOSTERS, HISTOGRAM, LIGHTGBM, XGBOOST, XPBOOST, Contender
from .data import Problem
from .measure import Fit, figure, fit_all, header, least_seconds, peak_bytes, ratio, row, seconds

ROUNDS = 200
SIZE = 100_000, 50
COLUMNS = ("xpboost", "Fastest booster", "Ratio", "scikit-learn AdaBoost", "Ratio")


def compare(
    title: str,
    problem: Problem,
    peers: Sequence[Contender] = (*BOOSTERS, ADABOOST),
    rounds: int = ROUNDS,
    **parameters: Any,
) -> list[Fit]:
    """Print one row: seconds (test error), and how many times faster xpboost is."""
    ours, *others = fit_all(problem, rounds, parameters, peers)
    booster = min((fit for fit in others if fit.name != ADABOOST.name), key=lambda fit: fit.seconds)
    cells = [f"{booster.name} {booster}", ratio(booster.seconds, ours.seconds), "", ""]
    if ADABOOST in peers:
        cells[2:] = [str(others[-1]), ratio(others[-1].seconds, ours.seconds)]
    row(title, ours, *cells)
    return [ours, *others]


def headline(options: Namespace) -> None:
    """Two-class stumps at four sizes."""
    header("Data", *COLUMNS)
    for rows, features in [(455, 30), (10_000, 20), SIZE, (1_000_000, 50)]:
        for make in (data.sphere, data.noisy):
            fits = compare(f"{make.__name__} {rows:,} × {features}", make(rows, features))
    if options.chart:
        _chart(fits, options.chart)


def _chart(fits: list[Fit], path: str) -> None:
    import matplotlib.pyplot as plt

    *shown, adaboost = fits
    shown.sort(key=lambda fit: -fit.seconds)
    picture, ax = plt.subplots(figsize=(7, 2.3), layout="constrained")
    colours = ["C0" if fit.name == XPBOOST.name else "0.7" for fit in shown]
    bars = ax.barh([fit.name for fit in shown], [fit.seconds for fit in shown], color=colours)
    ax.bar_label(bars, [f" {fit.seconds:.1f} s" for fit in shown])
    ax.set_title("200 stumps on 1,000,000 × 50 (noisy), 2 cores", loc="left")
    ax.set_xlabel(f"seconds; scikit-learn's AdaBoost would take about {adaboost.seconds:,.0f}")
    ax.spines[["top", "right"]].set_visible(False)
    picture.savefig(path, dpi=100)


def family(options: Namespace) -> None:
    """The other algorithms, at 100,000 x 50."""
    two, ten = data.noisy(*SIZE), data.ten_classes(*SIZE)
    header("Model", *COLUMNS)
    compare("`real`", two, algorithm="real")
    compare("`gentle`", two, algorithm="gentle")
    compare("`resample=True`", two, resample=True)
    compare("depth 3", two, max_depth=3)
    compare("depth 8, 20 rounds", two, rounds=20, max_depth=8)
    compare("10 classes, `discrete`", ten)
    compare("10 classes, `gentle`", ten, (LIGHTGBM, XGBOOST), algorithm="gentle")
    compare("10 classes, `samme`", ten, (XGBOOST, ADABOOST), algorithm="samme")
    compare("regression, depth 3", data.numeric_target(*SIZE))


def least_squares(options: Namespace) -> None:
    """`LSBoostRegressor`: its speed, and the accuracy of its defaults. Uses --data, if given."""
    medium = data.numeric_target(*SIZE)
    header("Model", *COLUMNS)
    for title, problem, depth in [
        ("stumps, 100,000 × 50", medium, 1),
        ("stumps, 1,000,000 × 50", data.numeric_target(1_000_000, 50), 1),
        ("depth 3, 100,000 × 50", medium, 3),
    ]:
        ours, *_ = compare(title, problem, BOOSTERS, algorithm="ls", max_depth=depth)
    theirs = ensemble.GradientBoostingRegressor(n_estimators=2, learning_rate=0.5)
    took = seconds(lambda: theirs.fit(medium.X, medium.y)) * ROUNDS / 2
    print(f"\nGradientBoostingRegressor, depth 3: {figure(took)}*, {ratio(took, ours.seconds)}.")

    X, y = datasets.make_friedman1(6000, noise=1, random_state=0)
    problems = {"`make_friedman1`, 2,000 rows": Problem(X[:2000], y[:2000], X[2000:], y[2000:])}
    if options.data is not None:
        problems |= {name: data.public(options.data, name) for name in data.REGRESSIONS}
    header("Test R² of the defaults", "`LSBoostRegressor`", "`AdaBoostRegressor`", "HistGB")
    for name, problem in problems.items():
        own = HISTOGRAM.prepare(problem)
        peer = ensemble.HistGradientBoostingRegressor(random_state=0)
        models = [
            model.fit(own.X, own.y) for model in (LSBoostRegressor(), AdaBoostRegressor(), peer)
        ]
        row(name, *(f"{model.score(own.X_test, own.y_test):.3f}" for model in models))


def constraints(options: Namespace) -> None:
    """What `min_samples_leaf` and `monotonic_cst` cost, and how well constrained stumps rank."""
    header("Model", "Seconds", "`min_samples_leaf=20` takes", "`monotonic_cst` takes")
    for rows, rounds in [(10_000, 100), (100_000, 50)]:
        labels, numbers = data.noisy(rows, 50), data.numeric_target(rows, 50)
        directions = _trends(numbers)
        for title, make, problem in [
            ("stumps", AdaBoostClassifier, labels),
            ("depth 3", partial(AdaBoostClassifier, max_depth=3), labels),
            ("least squares", partial(LSBoostRegressor, max_depth=3, min_samples_leaf=1), numbers),
        ]:
            models = (
                make(rounds),
                make(rounds, min_samples_leaf=20),
                make(rounds, monotonic_cst=directions),
            )
            plain, *others = least_seconds(*(partial(m.fit, problem.X, problem.y) for m in models))
            row(
                f"{title}, {rows:,} × 50, {rounds} rounds",
                figure(plain),
                *(ratio(t, plain) for t in others),
            )

    problems = {"noisy 10,000 × 20": data.noisy(10_000, 20)}
    if options.data is not None:
        problems |= {
            name: data.public(options.data, name) for name in ("adult", "spambase", "mammography")
        }
    header("Test AUC, every number constrained", "200 default stumps", "HistGB's defaults")
    for name, problem in problems.items():
        own, directions = HISTOGRAM.prepare(problem), _trends(problem)
        models = [
            model.set_params(monotonic_cst=directions, random_state=0).fit(own.X, own.y)
            for model in (AdaBoostClassifier(ROUNDS), ensemble.HistGradientBoostingClassifier())
        ]
        row(
            name,
            *(f"{roc_auc_score(own.y_test, m.decision_function(own.X_test)):.3f}" for m in models),
        )


def _trends(problem: Problem) -> list[int]:
    """The sign of each numeric feature's correlation with the target, and 0 for the others."""
    X = pd.DataFrame(problem.X).reset_index(drop=True)
    signs = np.sign(X.corrwith(pd.Series(problem.y), numeric_only=True))
    return signs.reindex(X.columns).fillna(0).astype(int).tolist()


def inputs(options: Namespace) -> None:
    """Other forms and shapes of X, at 100,000 x 50 unless stated."""
    plain = data.noisy(*SIZE)
    header("Input", *COLUMNS)
    compare("float64", plain.convert(lambda X: X.astype(np.float64)), BOOSTERS)
    compare("Fortran order", plain.convert(np.asfortranarray), BOOSTERS)
    compare("10% gaps", data.gaps(*SIZE), BOOSTERS)
    compare("10 category columns", data.categories(*SIZE), BOOSTERS)
    compare("about 10 values a column", data.few_values(*SIZE), BOOSTERS)
    compare("pure-noise labels", data.coin(*SIZE), BOOSTERS)
    compare("5,000 rounds", plain, (LIGHTGBM, XGBOOST), rounds=5000)
    compare("wide, 2,000 × 20,000", data.noisy(2000, 20_000), (LIGHTGBM, ADABOOST))
    words = data.words(100_000, 50_000)
    title = f"sparse, 100,000 × 50,000, {words.X.nnz / 1e6:.1f}M entries"
    compare(title, words, (LIGHTGBM, XGBOOST, ADABOOST))
    peak = peak_bytes(lambda: AdaBoostClassifier(ROUNDS).fit(words.X, words.y))
    print(f"\nThe sparse fit's peak extra memory is {peak / 1e6:,.0f} MB.")


def scaling(options: Namespace) -> None:
    """Ten times the rows, features or rounds; and one thread against all."""
    header(
        "Labels",
        "Rows × features, rounds",
        "Seconds",
        "Growth",
        "Peak MB",
        "Growth",
        "Peak / X",
        "1 thread",
    )
    for make in (data.noisy, data.coin):
        base = None
        for rows, features, rounds in [
            (100_000, 50, 200),
            (1_000_000, 50, 200),
            (100_000, 500, 200),
            (100_000, 50, 2000),
            (10_000, 20, 200),
        ]:
            problem = make(rows, features)
            fits = [
                partial(AdaBoostClassifier(rounds, n_jobs=n).fit, problem.X, problem.y)
                for n in (None, 1)
            ]
            (took, alone), peak = least_seconds(*fits), peak_bytes(fits[0])
            base = base or (took, peak)
            row(
                *(make.__name__, f"{rows:,} × {features}, {rounds:,}"),
                *(figure(took), ratio(took, base[0]), figure(peak / 1e6), ratio(peak, base[1])),
                *(ratio(peak, problem.X.nbytes), ratio(alone, took)),
            )


def public(options: Namespace) -> None:
    """Speed and accuracy on public data. Needs --data."""
    if options.data is None:
        print("\nSkipped: pass --data.")
        return
    problems = {name: data.public(options.data, name) for name in data.PUBLIC}
    header("Data", *COLUMNS)
    for name, problem in problems.items():
        rounds = 100 if problem.regression else ROUNDS
        compare(f"{name}, {len(problem.y):,} × {problem.X.shape[1]}", problem, rounds=rounds)

    algorithms = ["discrete", "real", "gentle", "samme"]
    header("Test error (log loss)", *(f"`{algorithm}`" for algorithm in algorithms))
    for name in data.CLASSIFICATIONS:
        problem, cells = problems[name], []
        for algorithm in algorithms:
            model = AdaBoostClassifier(ROUNDS, algorithm=algorithm).fit(problem.X, problem.y)
            loss = log_loss(problem.y_test, model.predict_proba(problem.X_test))
            cells.append(f"{1 - model.score(problem.X_test, problem.y_test):.2%} ({loss:.3f})")
        row(name, *cells)


def frames(options: Namespace) -> None:
    """A numeric data frame against the same array."""
    import polars as pl

    header("Rows × 50", "Call", "Array, seconds", "pandas takes", "polars takes")
    for rows in (10_000, 100_000, 1_000_000):
        problem = data.noisy(rows, 50)
        frame = pd.DataFrame(problem.X).add_prefix("x")
        forms = [problem.X, frame, pl.from_pandas(frame)]
        models = [AdaBoostClassifier(ROUNDS) for _ in forms]
        for name, arguments in [("fit", [problem.y]), ("predict", [])]:
            calls = [
                partial(getattr(m, name), X, *arguments) for m, X in zip(models, forms, strict=True)
            ]
            array, *others = least_seconds(*calls)
            row(f"{rows:,}", f"`{name}`", figure(array), *(ratio(took, array) for took in others))
