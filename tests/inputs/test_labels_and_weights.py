import copy
import enum

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from xpboost import AdaBoostClassifier, AdaBoostRegressor
from xpboost._backends import to_host
from xpboost._inputs.vectors import warn_if_misaligned

from ..problems import ALGORITHMS, assert_same_model, estimator, problem, rounds_of

pd, pl = map(pytest.importorskip, ["pandas", "polars"])
each_kind = pytest.mark.parametrize(
    ("algorithm", "classes"), [*((a, k) for a in ALGORITHMS for k in (2, 3)), ("r2", 0)]
)


@pytest.mark.parametrize("pair", [(0, 1), (-1, 1), (1, 2), (False, True), (2.0, 5.0), ("a", "bé")])
def test_predictions_are_the_users_labels(on, pair):
    X, y = problem(0)
    labels, expected = np.array(pair)[y], AdaBoostClassifier(5).fit(X, y).predict(X)
    text = isinstance(pair[0], str)
    forms = [
        labels if text else on(labels),
        labels.tolist(),
        labels.astype(object),
        pl.Series(labels),
    ]
    forms += [pd.Series(labels, dtype="category"), pd.Series(labels).convert_dtypes()]
    for form in forms:
        model = AdaBoostClassifier(5).fit(on(X), form)
        predicted = model.predict(on(X)) if text else on.back(model.predict(on(X)))
        assert predicted.tolist() == np.array(pair)[expected].tolist()
        assert isinstance(predicted.tolist()[0], bool) == isinstance(pair[0], bool)
        assert model.score(on(X), form) == np.mean(expected == y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1, np.nan], "missing"),
        (["a", None, "b"], "missing"),
        (["a", np.nan, "b"], "missing"),
        (pd.Series([0, 1, None], dtype="Int64"), "missing"),
        (pl.Series(["a", "b", None]), "missing"),
        (np.ma.array([0, 1, 1], mask=[0, 0, 1]), "missing"),
        ([0, "a", 1], "holds int, str"),
        ([0, 0.5, 1], "continuous"),
        ([0, 1], "X has 3 rows, but y has 2"),
        (np.eye(3), "1d array"),
        (None, "y is None"),
    ],
)
def test_bad_labels(on, y, message):
    with pytest.raises(ValueError, match=message):
        AdaBoostClassifier().fit(on(np.eye(3)), y)


@pytest.mark.parametrize(
    ("y", "message"),
    [([0, 1, np.nan], "NaN"), ([0, 1, np.inf], "infinity"), (list("abc"), "numbers")],
)
def test_bad_targets(on, y, message):
    with pytest.raises(ValueError, match=message):
        AdaBoostRegressor().fit(on(np.eye(3)), y)


@pytest.mark.parametrize("rows", [500, 200_000])
def test_a_numeric_target_is_refused_by_the_classifier(on, rows):
    with pytest.raises(ValueError, match="AdaBoostRegressor"):
        AdaBoostClassifier().fit(on(np.zeros((rows, 1))), on(np.arange(rows)))


def test_too_many_weights_are_refused():
    with pytest.raises(ValueError, match="samme"):
        AdaBoostClassifier().fit(np.zeros((3_000_000, 1)), np.arange(3_000_000) % 1000)


@each_kind
def test_zero_weights_are_absent_rows(on, algorithm, classes):
    X, y = problem(0, 200, "gaps", classes)
    weights = np.random.default_rng(0).choice([0, 0.5, 1.3], 200)
    y[np.flatnonzero(weights == 0)[:3]] = -9  # a class, or an outlier, that only they have
    kept = weights > 0
    model, expected = (estimator(algorithm, 6, categorical_features=[2]) for _ in range(2))
    model.fit(on(X), on(y), on(weights))
    assert rounds_of(model) == rounds_of(expected.fit(on(X[kept]), on(y[kept]), on(weights[kept])))


@each_kind
def test_whole_weights_are_repeated_rows(on, algorithm, classes):
    X, y = problem(0, 150, "gaps", classes)
    counts = np.random.default_rng(0).integers(4, size=150)
    model = estimator(algorithm, 10).fit(on(X), on(y), on(counts))
    expected = estimator(algorithm, 10).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_model(model, expected)
    if classes:
        assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("scale", [1e308, 1e-320, 2.0**-1060, 0.3])
@pytest.mark.parametrize("algorithm", ["discrete", "gentle", "samme", "r2"])
def test_the_scale_of_the_weights_changes_no_round(on, algorithm, scale):
    X, y = map(on, problem(0, 100))
    for weights in (np.ones(100), np.tile([1, 0.5, 0.25, 1], 25)):
        model = estimator(algorithm, 8).fit(X, y, on(weights * scale))
        assert_same_model(model, estimator(algorithm, 8).fit(X, y, on(weights)))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_one_huge_weight_makes_no_perfect_learner(on, algorithm):
    X, y = problem(0, 100)
    model = estimator(algorithm, 12).fit(on(X), on(y), on([1e30] + [1.0] * 99))
    assert model.stop_reason_ != "perfect_learner"
    assert (model.estimator_errors_ > 0).all()
    assert np.isfinite(on.back(model.predict_log_proba(on(X)))).all()
    assert to_host(model.predict(on(X)))[0] == y[0]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1], "Negative"),
        ([1, np.nan, 1], "NaN"),
        ([1, np.inf, 1], "infinity"),
        ([0, 0, 0], "is zero"),
        ([1, 1], "sample_weight has 2"),
    ],
)
def test_bad_weights(on, weights, message):
    with pytest.raises(ValueError, match=message):
        AdaBoostClassifier().fit(on(np.eye(3)), on([0, 1, 0]), on(weights))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_class_weight_is_applied_once_to_the_starting_weights(on, algorithm):
    X, y = problem(0, 200, classes=3)
    weights = np.random.default_rng(0).random(200)
    for given, factors in [
        ({0: 2.5, 2: 4}, [2.5, 1, 4]),
        ("balanced", 1 / np.bincount(y, weights)),
    ]:
        model = estimator(algorithm, 8, class_weight=given).fit(on(X), on(y), on(weights))
        assert_same_model(model, estimator(algorithm, 8).fit(X, y, weights * np.take(factors, y)))


def test_class_weight_does_not_change_the_number_of_observations():
    X, y = problem(0)
    model = estimator("real", 5, class_weight={0: 1000, 1: 1000}).fit(X, y)
    assert rounds_of(model) == rounds_of(estimator("real", 5).fit(X, y))
    with pytest.raises(ValueError, match="class_weight names"):
        AdaBoostClassifier(class_weight={"0": 2}).fit(X, y)


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-10), (0, 1e150)])
def test_the_targets_scale_does_not_change_r2(on, shift, factor):
    X, y = problem(0, classes=0)
    moved = on(y * factor + shift)
    expected = AdaBoostRegressor(10).fit(X, y).score(X, y)
    assert AdaBoostRegressor(10).fit(on(X), moved).score(on(X), moved) == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("resample", [False, True])
@pytest.mark.parametrize("outlier", [1e9, -1e15, 1e300])
def test_the_size_of_an_outlier_does_not_change_the_other_leaves(on, outlier, resample):
    X, y = problem(0, classes=0)
    X[:9, 0], models = 10, []
    for y[:9] in (np.sign(outlier) * 300, outlier):
        model = AdaBoostRegressor(1, max_depth=4, resample=resample, random_state=0)
        models.append(model.fit(on(X), on(y)))
    assert models[1].estimators_[0].n_leaves > 7
    assert_allclose(*(model.predict(X[9:]) for model in models), atol=1e-9)


def test_an_outlier_does_not_hide_the_other_rows_structure(on):
    X = np.arange(100.0)[:, None]
    y = np.where(X[:, 0] < 99, X[:, 0] // 50, 1e7)
    assert_array_equal(on.back(AdaBoostRegressor().fit(on(X), on(y)).predict(on(X))), y)


@pytest.mark.parametrize(
    "kind", [np.str_, enum.Enum("Pet", {"cat": "cat", "dog": "dog"}, type=str)]
)
def test_subclasses_of_str_are_plain_text(kind):
    X = pd.DataFrame([[0], [1]], columns=pd.Index([np.str_("a")], dtype=object))
    for y in ([kind("cat"), kind("dog")], pd.Series([kind("cat"), kind("dog")], dtype=object)):
        model = copy.deepcopy(AdaBoostClassifier().fit(X, y))
        assert model.predict(X).tolist() == ["cat", "dog"]


def test_a_class_of_weight_zero_is_left_out_of_validation_and_of_boosting_weights():
    X, y = problem(0, classes=3)
    model = AdaBoostClassifier(5, early_stopping=True, class_weight={0: 0})
    assert model.fit(X, y, X_val=X, y_val=y).classes_.tolist() == [1, 2]
    assert_array_equal(model.history_["train"], model.history_["validation"])
    assert_array_equal(model.boosting_weights(X, y) > 0, y > 0)


def test_the_same_index_labels_in_another_order_are_warned_of():
    X = pd.DataFrame({"a": range(6)})
    y, weights = X.a > 2, X.a + 1
    with pytest.warns(UserWarning, match=r"X and y have the same index.*y\.loc\[X\.index\]"):
        warn_if_misaligned(X, y[::-1], weights)
    with pytest.warns(UserWarning, match="y_val and sample_weight_val have the same index"):
        warn_if_misaligned(X.to_numpy(), y, weights[::-1], "_val")
    levels = pd.MultiIndex.from_product([range(2), range(3)])
    for other in (y, y.tolist(), y[:3], *map(y.set_axis, (range(1, 7), list("abcdef"), levels))):
        warn_if_misaligned(X, other)
    warn_if_misaligned(X[::-1], y[::-1], weights[::-1])


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32", "uint64"])
def test_unsigned_features_and_labels(on, dtype):
    X, y = np.arange(8, dtype=dtype)[:, None], np.array([3] * 4 + [200] * 4, dtype)
    model = AdaBoostClassifier(2).fit(on(X), on(y), on(y))
    assert (model.classes_.dtype, model.classes_.tolist()) == (dtype, [3, 200])
    assert model.score(on(X), on(y)) == 1
    assert_array_equal(on.back(model.predict(on(X))), y)


def test_tensors_with_gradients_or_in_bfloat16(on):
    if on.name != "torch":
        pytest.skip("only PyTorch has them")
    X, y = problem(0, 100)
    weights = np.arange(100) % 3 + 0.5
    expected = AdaBoostClassifier(3).fit(X, y, weights)
    tensors = on(y).bfloat16(), on(weights).requires_grad_()
    for form in (on(X), X):
        model = AdaBoostClassifier(3).fit(form, *tensors)
        assert rounds_of(model) == rounds_of(expected)
        assert model.score(form, *tensors) == pytest.approx(expected.score(X, y, weights))
