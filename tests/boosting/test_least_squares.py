"""`LSBoostRegressor`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, ensemble

import xpboost
from xpboost import LSBoostRegressor
from xpboost._boosting.residuals import ResidualBooster

from ..problems import assert_same_model, problem, rounds_of
from ..reference import audit_least_squares


@pytest.mark.parametrize("depth", [1, 3])
def test_every_tree_is_the_best_for_its_residuals(on, set_blocks, depth):
    set_blocks(48, grouped=True)
    X, y = problem(0, 700, "gaps", 0)
    X[:, 2], weights = np.clip(X[:, 2], -2, 2) + 2, np.random.default_rng(0).exponential(size=700)
    model = LSBoostRegressor(
        18 // depth, max_depth=depth, learning_rate=0.7, categorical_features=[2]
    )
    model.fit(on(X), on(y), on(weights))
    expected = audit_least_squares(model, X, y, weights, [2])
    assert_allclose(on.back(model.predict(on(X))), expected, atol=1e-9)


@pytest.mark.parametrize(("depth", "least", "rate"), [(1, 1, 1.0), (3, 1, 0.1), (4, 25, 0.3)])
def test_it_is_scikit_learns_gradient_boosting(depth, least, rate):
    X, y = datasets.make_friedman1(1000, noise=1, random_state=0)
    X = X.astype(np.float32)
    parameters = {"max_depth": depth, "min_samples_leaf": least, "learning_rate": rate}
    ours = LSBoostRegressor(60, **parameters).fit(X, y)
    theirs = ensemble.GradientBoostingRegressor(n_estimators=60, random_state=0, **parameters).fit(
        X, y
    )
    assert_allclose(list(ours.staged_predict(X)), list(theirs.staged_predict(X)), rtol=0, atol=1e-9)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.003)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_carried_totals_equal_rebuilt_ones(monkeypatch, layout):
    samples, seen = ResidualBooster.samples, []

    def checked(booster, number):
        for sample in samples(booster, number):
            assert_array_equal(
                sample.totals, booster.ledger.count(sample.weights, sample.counts, None)
            )
            assert sample.targets.low <= sample.targets.values.min() + 1e-12
            assert sample.targets.high >= sample.targets.values.max() - 1e-12
            assert (sample.weights[2] >= abs(sample.weights[1])).all()
            seen.append(sample)
            yield sample

    monkeypatch.setattr(ResidualBooster, "samples", checked)
    X, y = problem(0, 900, "gaps", 0)
    LSBoostRegressor(40, max_depth=2, min_samples_leaf=3).fit(layout(X), y)
    assert len(set(map(id, seen))) < 10


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-10), (0, 1e150)])
def test_the_targets_scale_changes_no_split(shift, factor):
    X, y = problem(0, classes=0)
    expected = LSBoostRegressor(10).fit(X, y).predict(X)
    moved = LSBoostRegressor(10).fit(X, y * factor + shift).predict(X)
    assert_allclose((moved - shift) / factor, expected, atol=1e-9 + 1e-12 * shift)


@pytest.mark.parametrize("rows", [1, 300])
def test_a_constant_target_is_predicted(on, rows):
    X = on(problem(0)[0][:rows])
    model = LSBoostRegressor().fit(X, on(np.full(rows, 0.1)))
    assert (model.stop_reason_, model.n_estimators_) == ("perfect_learner", 1)
    assert_allclose(on.back(model.predict(X)), 0.1, rtol=1e-12)


def test_a_noiseless_target_is_learned_to_the_last_digits():
    X = np.random.default_rng(0).integers(4, size=(500, 2)) * 1.0
    y = X[:, 0] ** 2 + 1e-6 * X[:, 1]
    model = LSBoostRegressor(300, max_depth=1, learning_rate=1).fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-9)


def test_whole_weights_are_repeated_rows():
    X, y = problem(0, 150, "gaps", 0)
    counts = np.random.default_rng(0).integers(4, size=150)
    repeated = LSBoostRegressor(10).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_model(LSBoostRegressor(10).fit(X, y, counts), repeated)


@pytest.mark.parametrize("depth", [1, 3])
def test_saving_warm_starts_truncation_and_explanation(tmp_path, depth):
    X, y = problem(0, 600, "gaps", 0)
    longer = LSBoostRegressor(30, max_depth=depth).fit(X, y)
    model = LSBoostRegressor(12, max_depth=depth, warm_start=True).fit(X, y)
    assert_allclose(longer.truncate(12).predict(X), model.predict(X), atol=1e-12)
    model.save(tmp_path / "model.json")
    for copy in (xpboost.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(X), model.predict(X))
        assert rounds_of(copy.set_params(n_estimators=30).fit(X, y)) == rounds_of(longer)
    parts = longer.contributions(X)
    assert_allclose(parts.sum(axis=1), longer.predict(X), atol=1e-10)
    assert_allclose(parts[:, -1], y.mean(), atol=1e-10)
    if depth == 1:
        shape = longer.shape_functions()["x3"]
        assert_allclose(
            shape.values[np.searchsorted(shape.thresholds, X[:, 3])], parts[:, 3], atol=1e-12
        )


def test_early_stopping_keeps_the_least_validation_error(on):
    X, y = problem(0, 500, "gaps", 0)
    model = LSBoostRegressor(400, max_depth=3, early_stopping=True, n_iter_no_change=5)
    model.fit(on(X[:300]), on(y[:300]), X_val=on(X[300:]), y_val=on(y[300:]))
    errors = model.history_["validation"]
    assert (model.stop_reason_, model.n_estimators_) == ("early_stopping", errors.argmin() + 1)
    assert np.mean((model.predict(X[300:]) - y[300:]) ** 2) == pytest.approx(errors.min())


def test_too_few_rows_for_a_split_get_a_warning():
    X, y = problem(0, 30, classes=0)
    with pytest.warns(UserWarning, match="predicts the mean of y. Either min_samples_leaf=20"):
        model = LSBoostRegressor().fit(X, y)
    assert model.predict(X) == pytest.approx(y.mean())
