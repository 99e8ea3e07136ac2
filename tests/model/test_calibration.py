"""Probabilities on rows that the model has not seen."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from xpboost import AdaBoostClassifier
from xpboost._boosting import cases

from ..problems import ALGORITHMS, problem


def logistic(rows, features=20, signals=3, bias=0.0):
    """X and y to train on, then 4,000 more rows of each."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows + 4000, features))
    y = rng.logistic(size=len(X)) < X[:, :signals].sum(axis=1) + bias
    return X[:rows], y[:rows], X[rows:], y[rows:]


def loss(model, X, y):
    return log_loss(y, model.predict_proba(X))


def excess_loss(model, X, y):
    """Over that of the best temperature for these rows."""
    scores = model.decision_function(X)
    margins = np.where(y, scores, -scores) / scores.std()
    best = optimize.minimize_scalar(lambda t: -special.log_expit(t * margins).mean(), (0, 1)).fun
    return loss(model, X, y) - best


@pytest.mark.parametrize("depth", [1, 3, 5])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_few_noisy_rows_get_nearly_the_best_temperature(algorithm, depth):
    X, y, X_new, y_new = logistic(240)
    model = AdaBoostClassifier(algorithm=algorithm, max_depth=depth).fit(X, y)
    assert excess_loss(model, X_new, y_new) < (0.02 if depth == 1 else 0.04)


@pytest.mark.parametrize("rows", [1000, 4000])
def test_deep_trees_do_not_rule_out_a_rare_class(rows):
    X, y, X_new, y_new = logistic(rows, 10, 1, -3.4)
    chances = AdaBoostClassifier(max_depth=5).fit(X, y).predict_proba(X_new)[:, 1]
    assert np.mean(chances < 0.01) < 0.3
    assert 0.5 < chances.mean() / y_new.mean() < 2


def test_a_low_learning_rate_needs_a_temperature_above_one():
    X, X_new, y, y_new = train_test_split(*load_digits(return_X_y=True), random_state=0)
    model = AdaBoostClassifier(learning_rate=0.1).fit(X, y)
    assert model.temperature_ > 1
    assert loss(model, X_new, y_new) < 0.43


def test_fewer_rounds_have_their_own_temperature():
    X, X_new, y, y_new = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
    cut, short = AdaBoostClassifier(1000).fit(X, y).truncate(20), AdaBoostClassifier(20).fit(X, y)
    assert loss(cut, X_new, y_new) == pytest.approx(loss(short, X_new, y_new), abs=0.01)


def test_copies_and_large_weights_add_no_confidence():
    X, y, X_new, y_new = logistic(240)
    plain = AdaBoostClassifier().fit(X, y)
    repeated = AdaBoostClassifier().fit(X.repeat(7, axis=0), y.repeat(7))
    assert repeated.temperature_ == pytest.approx(plain.temperature_, rel=1e-9)
    weighted = AdaBoostClassifier().fit(X, y, np.random.default_rng(0).integers(900, 1100, 240))
    assert loss(weighted, X_new, y_new) == pytest.approx(loss(plain, X_new, y_new), abs=0.02)


@pytest.mark.parametrize("distinct", [6, 50])
def test_a_table_of_counts_gives_its_frequencies(distinct):
    X, y = np.arange(distinct).repeat(2)[:, None], np.tile([0, 1], distinct)
    counts = np.random.default_rng(0).integers(1000, 9000, 2 * distinct)
    model = AdaBoostClassifier(40 * distinct, algorithm="gentle").fit(X, y, counts)
    frequencies = counts[1::2] / (counts[::2] + counts[1::2])
    assert_allclose(model.predict_proba(X[::2])[:, 1], frequencies, atol=0.02)


def test_a_flag_that_gives_the_label_away_is_trusted():
    X, y = problem(0, 1000)
    X[:, 0] = y
    assert AdaBoostClassifier().fit(X, y).predict_proba(X).max(axis=1).min() > 0.99


@pytest.mark.parametrize("classes", [2, 5])
def test_many_rows_are_thinned_whatever_their_order_and_form(on, monkeypatch, classes):
    X, y = problem(0, 4000, "gaps", classes)
    rng, model = np.random.default_rng(0), AdaBoostClassifier(8, algorithm="gentle")
    counts = rng.integers(1, 4, 4000)
    thinned = model.fit(on(X), on(y), on(counts)).temperature_
    rows = rng.permutation(np.arange(4000).repeat(counts))
    assert model.fit(X[rows], y[rows]).temperature_ == pytest.approx(thinned, rel=1e-9)
    monkeypatch.setattr(cases, "_MOST_CASES", 10**6)
    monkeypatch.setattr(cases, "_MOST_SCORES", 10**6)
    assert model.fit(X, y, counts).temperature_ == pytest.approx(thinned, rel=0.05)


@pytest.mark.parametrize("batch", [slice(2000, 2060), slice(2000, 2200), slice(1900, 2100)])
@pytest.mark.parametrize("algorithm", ["discrete", "gentle"])
def test_a_warm_start_on_a_new_batch_keeps_the_probabilities(algorithm, batch):
    X, y, X_new, y_new = logistic(2200)
    model = AdaBoostClassifier(algorithm=algorithm, warm_start=True).fit(X[:2000], y[:2000])
    temperature = model.temperature_
    model.set_params(n_estimators=101).fit(X[batch], y[batch])
    assert model.truncate(100).temperature_ == pytest.approx(temperature)
    assert excess_loss(model, X_new, y_new) < 0.02


@pytest.mark.parametrize("rows", [300, 5000])
def test_a_warm_start_on_the_same_rows_has_the_temperature_of_one_fit(rows):
    X, y, _, _ = logistic(rows)
    model = AdaBoostClassifier(37, warm_start=True).fit(X, y)
    model.set_params(n_estimators=80).fit(X, y)
    assert model.temperature_ == AdaBoostClassifier(80).fit(X, y).temperature_
