import itertools
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import xpboost
from xpboost import AdaBoostClassifier, AdaBoostRegressor
from xpboost._model.document import FormatError, from_document, to_document

from ..problems import ALGORITHMS, estimator, problem


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_contributions_sum_to_the_score_and_are_centred(on, algorithm, classes, depth):
    X, y = problem(0, 600, "gaps", classes)
    weights = np.random.default_rng(0).random(600)
    model = estimator(algorithm, 12, max_depth=depth, categorical_features=[2]).fit(X, y, weights)
    parts = on.back(model.contributions(on(X)))
    assert parts.shape == ((600, 6) if classes == 2 else (600, 6, 3))
    assert_allclose(parts.sum(axis=1), model.decision_function(X), atol=1e-10)
    assert_allclose(np.average(parts[:, :-1], axis=0, weights=weights), 0, atol=1e-10)


def test_contributions_of_stumps_are_shapley_values():
    X, y = problem(0, 100, "gaps")
    model = AdaBoostClassifier(30, algorithm="real").fit(X, y)

    def worth(known):
        return model.decision_function(np.where(np.isin(range(5), known), X[0], X)).mean()

    shapley = np.zeros(5)
    for feature, size in itertools.product(range(5), repeat=2):
        for others in itertools.combinations(set(range(5)) - {feature}, size):
            shapley[feature] += (worth([*others, feature]) - worth(others)) / 5 / math.comb(4, size)
    assert_allclose(model.contributions(X[:1])[0], [*shapley, worth([])], atol=1e-10)


@pytest.mark.parametrize(("algorithm", "classes"), [("discrete", 2), ("samme", 3)])
def test_shape_functions_are_the_contributions(algorithm, classes):
    X, y = problem(0, 400, "gaps", classes)
    model = estimator(algorithm, 80, categorical_features=[2]).fit(X, y)
    parts, shapes = model.contributions(X), model.shape_functions()
    assert [shapes[name].kind for name in ("x0", "x2")] == ["number", "category"]
    for shape in shapes.values():
        x = X[:, shape.feature]
        present = x[~np.isnan(x)]
        if shape.categories is None:
            entries = np.searchsorted(shape.thresholds, present)
        else:
            entries = [shape.categories.index(value) for value in present]
        assert_allclose(parts[~np.isnan(x), shape.feature], shape.values[entries], atol=1e-12)
        assert_allclose(parts[np.isnan(x), shape.feature] - shape.missing, 0, atol=1e-12)


def assert_shares_are_counted(model, X, weights):
    shapes = model.shape_functions().values()
    assert shapes
    for shape in shapes:
        x = X[:, shape.feature]
        present = ~np.isnan(x)
        if shape.categories is None:
            entries = np.searchsorted(shape.thresholds, x[present])
        else:
            entries = [shape.categories.index(value) for value in x[present]]
        counted = np.bincount(entries, weights[present], len(shape.values)) / weights.sum()
        assert_allclose(shape.shares, counted, rtol=0, atol=1e-12)
        assert shape.missing_share == pytest.approx(weights[~present].sum() / weights.sum())


def with_categories(classes=2):
    X, y = problem(0, 400, "gaps", classes)
    X[:, 2] = np.clip(X[:, 2] + y, -1, 2)
    return X, y


def test_shares_are_those_of_the_weighted_training_rows(on):
    (X, y), weights = with_categories(), np.random.default_rng(0).choice([0, 0.3, 1], 400)
    model = AdaBoostClassifier(15, algorithm="gentle", categorical_features=[2])
    model.fit(on(X), on(y), on(weights))
    assert model.shape_functions()["x2"].kind == "category"
    for same in (model, model.truncate(4), pickle.loads(pickle.dumps(model))):
        assert_shares_are_counted(same, X, weights)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("resample", [False, True])
def test_shares_survive_resampling_and_a_warm_start(form, resample):
    X, y = problem(0, 400, "gaps", 3)
    X[::7, 3] = -np.inf
    model = AdaBoostClassifier(10, resample=resample, warm_start=True, random_state=0)
    model.fit(form(X), y).set_params(n_estimators=40).fit(form(X), y)
    assert_shares_are_counted(model, X, np.ones(400))


def test_whole_number_weights_give_the_shares_of_repeated_rows():
    (X, y), counts = with_categories(), np.random.default_rng(0).integers(0, 4, 400)
    weighted, repeated = (
        AdaBoostClassifier(20, categorical_features=[2]).fit(*data).shape_functions()
        for data in [(X, y, counts), (X.repeat(counts, axis=0), y.repeat(counts))]
    )
    for name, shape in weighted.items():
        assert_array_equal(shape.shares, repeated[name].shares)
        assert shape.missing_share == repeated[name].missing_share


def test_format_1_has_no_shares():
    model = xpboost.load(Path(__file__).parent / "format_1" / "discrete.json")
    for same in (model, pickle.loads(pickle.dumps(model))):
        shares = {(s.shares, s.missing_share) for s in same.shape_functions().values()}
        assert shares == {(None, None)}


@pytest.mark.parametrize(
    ("shares", "message"),
    [
        ([], "lacks a categorical feature"),
        ([{"feature": 5, "values": [0.1]}], "out of range"),
        ([{"feature": 2, "values": [0.1]}], "must be 5 finite"),
        ([{"feature": 0, "values": [1.5]}], "not in"),
    ],
)
def test_stored_shares_are_checked(shares, message):
    model = AdaBoostClassifier(3, categorical_features=[2]).fit(*with_categories())
    with pytest.raises(FormatError, match=message):
        from_document(to_document(model._model) | {"shares": shares})


@pytest.mark.parametrize(
    ("algorithm", "left", "right"),
    [
        ("discrete", "(for 'a'; against the rest)", "(against every class)"),
        ("samme", "'a'", "'b'"),
        ("gentle", "{'a': +1.0000, 'b': -1.0000, ", "{'b': +0.5000, 'c': +0.5000, 'a': -1.0000}"),
    ],
)
def test_a_stump_of_many_classes_says_how_it_votes(algorithm, left, right):
    [stump] = estimator(algorithm, 1).fit([[0], [0], [1], [1]], list("aabc")).estimators_
    before, after = repr(stump).split(" if x0 <= 0.5 else ")
    assert before.startswith(f"Stump({left}")
    assert after.startswith(right)


def test_what_is_not_additive_is_refused():
    X, y = problem(0)
    with pytest.raises(ValueError, match="need stumps"):
        AdaBoostClassifier(2, max_depth=2).fit(X, y).shape_functions()
    with pytest.raises(TypeError, match="median"):
        AdaBoostRegressor(2).fit(X, y).contributions(X)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_margins_and_weights_find_a_mislabelled_row(on, algorithm, classes):
    X = np.random.default_rng(0).random((300, 2))
    X[7] = 0.03
    y = (X.mean(axis=1) * classes).astype(int)
    y[7] = classes - 1
    model = estimator(algorithm, 8, learning_rate=0.5).fit(X, y)
    margins, weights = (on.back(f(on(X), on(y))) for f in (model.margins, model.boosting_weights))
    assert -1 <= margins[7] <= np.quantile(margins, 0.02)
    assert margins.max() <= 1
    assert weights[7] == weights.max()
    assert ((margins > 0) == (model.predict(X) == y))[margins != 0].all()


@pytest.mark.parametrize(
    ("algorithm", "classes"), [("discrete", 2), ("real", 2), ("samme", 2), ("samme", 3), ("r2", 0)]
)
def test_boosting_weights_are_those_of_the_next_round(on, algorithm, classes):
    X, y = problem(0, 200, classes=classes)
    start = np.random.default_rng(0).choice([0, 0.4, 1], 200)
    extra = {"class_weight": {0: 3}} if classes else {"keep_best": False}
    model = estimator(algorithm, 5, **extra).fit(X, y, start)
    weights = on.back(model.truncate(4).boosting_weights(on(X), on(y), on(start)))
    assert weights.sum() == pytest.approx(1)
    extra = {} if classes else extra
    restarted = estimator("gentle" if algorithm == "real" else algorithm, 1, **extra).fit(
        X, y, weights
    )
    if algorithm == "real":
        step = model.decision_function(X) - model.truncate(4).decision_function(X)
        assert weights[(step > 0) != y].sum() == pytest.approx(model.estimator_errors_[4])
    else:
        assert restarted.estimator_errors_[0] == pytest.approx(model.estimator_errors_[4])


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "r2"])
def test_importances_find_the_feature_that_matters(algorithm):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, 4))
    importances = (
        estimator(algorithm, 10).fit(X, X[:, 2] + rng.normal(0, 0.5, 3000) > 0).feature_importances_
    )
    assert (importances.argmax(), importances.sum()) == (2, pytest.approx(1))
