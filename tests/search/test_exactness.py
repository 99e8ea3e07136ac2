"""Every variant against the brute-force reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from xpboost import AdaBoostClassifier, AdaBoostRegressor

from ..problems import ALGORITHMS, COLUMNS, problem
from ..reference import audit, audit_regressor


def check(on, model, X, y, weights=None, categorical=()):
    model.fit(on(X), on(y), on(weights))
    assert model.n_estimators_ == model.n_estimators
    scores = audit(model, X, y, weights, categorical)
    if model.algorithm == "samme":
        scores /= model.estimator_weights_.sum()
    assert_allclose(on.back(model.decision_function(on(X))), scores.squeeze(), atol=1e-9)


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize(
    ("block_rows", "grouped", "narrowed"),
    [(16, False, True), (16, True, True), (48, False, True), (64, False, False), (96, True, True)],
)
def test_every_stump_has_the_least_error(on, set_blocks, kind, block_rows, grouped, narrowed):
    set_blocks(block_rows, grouped, narrowed)
    check(on, AdaBoostClassifier(25), *problem(block_rows + grouped, 700, kind))


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm(on, set_blocks, algorithm, classes, kind):
    set_blocks(48, grouped=True)
    check(on, AdaBoostClassifier(10, algorithm=algorithm), *problem(1, 400, kind, classes))


@pytest.mark.parametrize("kind", ["ties", "gaps"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_trees_with_weights_and_a_learning_rate(on, set_blocks, algorithm, classes, kind):
    set_blocks(48)
    model = AdaBoostClassifier(4, algorithm=algorithm, max_depth=3, learning_rate=0.6)
    check(
        on, model, *problem(2, 300, kind, classes), np.random.default_rng(0).exponential(size=300)
    )


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("criterion", ["error", "gini"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_criterion(on, algorithm, criterion, depth):
    model = AdaBoostClassifier(5, algorithm=algorithm, criterion=criterion, max_depth=depth)
    check(on, model, *problem(3, 200, "gaps", 3))


def test_depth_eight(on):
    check(on, AdaBoostClassifier(2, max_depth=8), *problem(4, 600, "gaps"))


@pytest.mark.parametrize("seed", range(12))
def test_random_shapes_and_settings(on, set_blocks, seed):
    rng = np.random.default_rng(seed)
    set_blocks(16 * int(rng.integers(1, 8)), rng.random() < 0.5, narrowed=seed % 4 < 2)
    X, y = problem(seed, int(rng.integers(60, 500)), rng.choice(COLUMNS), int(rng.integers(2, 5)))
    model = AdaBoostClassifier(6, algorithm=str(rng.choice(ALGORITHMS)), max_depth=1 + seed % 2)
    check(on, model, X, y, rng.integers(1, 5, len(y)) * 1.0)


def test_at_a_size_where_the_default_blocks_hold_several_runs(on):
    rng = np.random.default_rng(0)
    X = np.rint(rng.standard_normal((20_000, 2)) * 150)  # few enough thresholds for the reference
    check(on, AdaBoostClassifier(3), X, (X.sum(axis=1) + rng.normal(0, 200, 20_000) > 0) * 1)


def with_categories(X):
    X[:, 2] = np.clip(X[:, 2], -3, 3) * 3 % 7
    return X


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_two_classes_get_the_best_set_of_categories(on, algorithm, depth):
    X, y = problem(5, 500, "gaps")
    y ^= np.isin(with_categories(X)[:, 2], [1, 4, 5])
    model = AdaBoostClassifier(8, algorithm=algorithm, max_depth=depth, categorical_features=[2])
    check(on, model, X, y, categorical=[2])
    assert 2 in model._model.ensemble.features


@pytest.mark.parametrize("kind", ["continuous", "gaps"])
@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_regression(on, set_blocks, loss, depth, kind):
    set_blocks(48)
    X, y = problem(6, 300, kind, classes=0)
    categorical = [2] if kind == "gaps" else []
    X = with_categories(X) if categorical else X
    model = AdaBoostRegressor(6, loss=loss, max_depth=depth, learning_rate=0.8, keep_best=False)
    model.set_params(categorical_features=categorical).fit(on(X), on(y))
    expected = audit_regressor(model, X, y, categorical)
    assert_allclose(on.back(model.predict(on(X))), expected, atol=1e-9)
