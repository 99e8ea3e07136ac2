"""`xpboost.sklearn`, against the installed scikit-learn."""

import inspect
import pickle
import pickletools

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import xpboost
from xpboost.sklearn import AdaBoostClassifier, AdaBoostRegressor

from ..problems import problem, rounds_of

KINDS = [AdaBoostClassifier, AdaBoostRegressor]


def untied(seed=0, rows=600, classes=2):
    """A problem whose values survive scikit-learn's rounding to float32."""
    X, y = problem(seed, rows, classes=classes)
    return X.astype(np.float32).astype(float), y


def both(tree, X, y, weights=None, **parameters):
    kinds = AdaBoostClassifier, ensemble.AdaBoostClassifier
    return [kind(tree, random_state=0, **parameters).fit(X, y, weights) for kind in kinds]


def assert_same_results(ours, theirs, X):
    assert len(ours) == len(theirs)
    assert ours.n_classes_ == theirs.n_classes_
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for name in ("estimator_weights_", "estimator_errors_", "feature_importances_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9, strict=True)
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-9, strict=True)


@pytest.mark.parametrize("kind", KINDS)
def test_signatures_and_public_names(kind):
    def described(function):
        parameters = inspect.signature(function).parameters.values()
        return [(each.name, each.kind, each.default) for each in parameters]

    theirs = getattr(ensemble, kind.__name__)
    # scikit-learn 1.7 still has the deprecated `algorithm`, which has one value.
    assert described(kind) == [each for each in described(theirs) if each[0] != "algorithm"]
    assert described(kind.fit) == described(theirs.fit)
    X, y = problem(0)
    names = set(dir(theirs(n_estimators=2).fit(X, y))) - set(dir(kind(n_estimators=2).fit(X, y)))
    assert {name for name in names if name[0] != "_"} <= {"estimator_params", "algorithm"}


@pytest.mark.parametrize(
    ("classes", "settings", "rate"),
    [
        (2, None, 1.0),
        (4, None, 0.5),
        (3, {"max_depth": 2}, 1.0),
        (2, {"max_leaf_nodes": 2, "max_features": 1.0, "random_state": 3}, 1.0),
        (2, {"max_depth": 2, "max_leaf_nodes": 4}, 0.3),
        (3, {"max_depth": 3, "min_samples_leaf": 40, "min_samples_split": 80}, 1.0),
        (2, {"min_samples_leaf": 0.101}, 1.0),
    ],
)
def test_the_classifier_gives_scikit_learns_results(classes, settings, rate):
    X, y = untied(classes=classes)
    y, weights = np.array(list("dcba"))[y], np.random.default_rng(0).integers(1, 50, len(y))
    tree = settings and DecisionTreeClassifier(**settings)
    ours, theirs = both(tree, X, y, weights, n_estimators=10, learning_rate=rate)
    assert_same_results(ours, theirs, X)
    assert ours.estimator_.get_params() == theirs.estimator_.get_params()
    for name in ("staged_decision_function", "staged_predict_proba"):
        assert_allclose(*(list(getattr(each, name)(X)) for each in (ours, theirs)), atol=1e-9)
    assert_array_equal(*(list(each.staged_predict(X)) for each in (ours, theirs)))
    assert_allclose(*(list(each.staged_score(X, y, weights)) for each in (ours, theirs)))


def test_each_tree_is_scikit_learns():
    X, y = untied(classes=3)
    ours, theirs = both(DecisionTreeClassifier(max_depth=2), X, y, n_estimators=5)
    for mine, other in zip(ours, theirs, strict=True):
        assert_array_equal(mine.predict(X), other.predict(X))
        assert mine.score(X, y) == other.score(X, y)
        assert (mine.get_depth(), mine.get_n_leaves()) == (other.get_depth(), other.get_n_leaves())
        assert_allclose(mine.feature_importances_, other.feature_importances_, atol=1e-9)
        for name in vars(mine.tree_):
            assert_allclose(getattr(mine.tree_, name), getattr(other.tree_, name), atol=1e-6)
    assert ours[-1] is ours.estimators_[4]
    assert len(ours[1:3]) == 2
    assert f"if x{theirs[0].tree_.feature[0]} <= " in str(ours[0])
    assert len(ours.set_params(n_estimators=2).fit(X, y).estimators_) == 2


def test_a_perfect_tree_has_weight_1_and_the_arrays_are_padded():
    X = np.arange(10.0)[:, None]
    y = np.array([0, 0, 0, 1, 1, 0, 1, 1, 1, 0])
    ours, theirs = both(DecisionTreeClassifier(max_depth=3), X, y)
    assert 1 < len(ours) < 50
    assert ours.estimator_weights_[len(ours) - 1] == 1
    assert_same_results(ours, theirs, X)
    exact = AdaBoostRegressor(n_estimators=3, random_state=0).fit(X // 5, X[:, 0] // 5)
    assert exact.estimator_weights_.tolist() == [1, 0, 0]
    assert exact.estimator_errors_.tolist() == [0, 1, 1]


@pytest.mark.parametrize("y", [[7, 7, 7, 7], [0, 0, 0, 1], ["a", "a", "a", 1]])
def test_trees_that_split_nothing(y):
    X = np.ones((4, 2))
    assert_same_results(*both(None, X, y, n_estimators=1), X)


def test_a_first_tree_no_better_than_chance_is_an_error():
    with pytest.raises(ValueError, match="no better than chance"):
        AdaBoostClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])


def test_a_missing_label_does_not_become_text():
    with pytest.raises(ValueError, match="missing value"):
        AdaBoostClassifier().fit([[0], [1], [2]], ["a", "b", np.nan])


@pytest.mark.parametrize("classes", [3, 4, 7])
def test_a_unanimous_vote_is_exact(classes):
    X, y = problem(0, classes=classes)
    votes = AdaBoostClassifier(n_estimators=1).fit(X, y).decision_function(X)
    assert np.unique(votes).tolist() == [-1 / (classes - 1), 1]


def test_the_regressor_is_the_weighted_median_of_its_trees():
    X, y = problem(0, classes=0)
    model = AdaBoostRegressor(n_estimators=9, loss="square", random_state=0).fit(X, y)
    weights = model.estimator_weights_[: len(model)]
    each = [tree.predict(X) for tree in model]
    median = np.quantile(each, 0.5, axis=0, weights=weights, method="inverted_cdf")
    assert_array_equal(model.predict(X), median)
    assert_array_equal(list(model.staged_predict(X))[-1], median)
    importances = np.average([tree.feature_importances_ for tree in model], 0, weights)
    assert_allclose(model.feature_importances_, importances)
    misses = np.abs(each[0] - y)
    assert model.estimator_errors_[0] == pytest.approx(np.mean((misses / misses.max()) ** 2))


def test_the_regressor_stops_as_soon_and_does_as_well():
    X, y = problem(0, 1100, classes=0)
    tree, results = DecisionTreeRegressor(max_depth=2), []
    for kind in (AdaBoostRegressor, ensemble.AdaBoostRegressor):
        models = [kind(tree, random_state=seed).fit(X[:100], y[:100]) for seed in range(12)]
        results.append(np.array([(len(each), each.score(X[100:], y[100:])) for each in models]))
    ours, theirs = results
    error = np.sqrt((ours.var(axis=0, ddof=1) + theirs.var(axis=0, ddof=1)) / len(ours))
    assert (np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 3 * error).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("criterion", "entropy"),
        ("splitter", "random"),
        ("class_weight", "balanced"),
        ("ccp_alpha", 0.1),
        ("max_features", 1),
        ("max_leaf_nodes", 7),
        ("min_samples_split", 3),
        ("min_impurity_decrease", 0.1),
        ("min_weight_fraction_leaf", 0.1),
        ("monotonic_cst", np.ones(5)),
        ("max_depth", 0),
        ("max_depth", 2.5),
        ("min_samples_leaf", 1.0),
        ("min_samples_leaf", None),
    ],
)
def test_a_setting_that_we_cannot_follow_is_named(name, value):
    tree = DecisionTreeClassifier(max_depth=3).set_params(**{name: value})
    with pytest.raises(ValueError, match=rf"\({name}=|'{name}' parameter"):
        AdaBoostClassifier(tree).fit(*problem(0))


@pytest.mark.parametrize("learner", [SVC(), ExtraTreeClassifier(), DecisionTreeRegressor()])
def test_another_learner_is_named(learner):
    with pytest.raises(ValueError, match=f"estimator is {type(learner).__name__}"):
        AdaBoostClassifier(learner).fit(*problem(0))


def test_warnings():
    X, y = np.arange(80.0)[:, None], np.arange(80) % 2  # each level splits off one row
    for depth in (None, 33):
        with pytest.warns(UserWarning, match="limit of 32 levels"):
            AdaBoostClassifier(DecisionTreeClassifier(max_depth=depth), n_estimators=1).fit(X, y)
    at_the_limit = AdaBoostClassifier(DecisionTreeClassifier(max_depth=32), n_estimators=1)
    assert at_the_limit.fit(X, y)[0].get_depth() == 32
    assert AdaBoostClassifier(DecisionTreeClassifier()).fit(X[:20], y[:20])[0].get_depth() == 19
    with pytest.warns(ConvergenceWarning, match="learning_rate"):
        AdaBoostClassifier(n_estimators=10, learning_rate=20).fit(*problem(0))


def test_a_grid_search_over_the_tree():
    X, y = untied()
    grid = {"estimator__max_depth": [1, 2], "learning_rate": [0.5, 1]}
    ours, theirs = (
        GridSearchCV(
            kind(DecisionTreeClassifier(), n_estimators=5, random_state=0),
            grid,
            cv=2,
            scoring="neg_log_loss",
        ).fit(X, y)
        for kind in (AdaBoostClassifier, ensemble.AdaBoostClassifier)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_sample_weight_is_routed():
    X, y = problem(0)
    weights, folds = np.random.default_rng(0).random(300), [(np.arange(200), np.arange(200, 300))]
    with sklearn.config_context(enable_metadata_routing=True):
        model = AdaBoostClassifier(n_estimators=5).set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=True)
        result = cross_validate(model, X, y, cv=folds, params={"sample_weight": weights})
    model.fit(X[:200], y[:200], weights[:200])
    assert result["test_score"][0] == model.score(X[200:], y[200:], weights[200:])


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_holds_the_document_and_no_private_class(kind):
    X, y = problem(0)
    model = kind(n_estimators=5, random_state=0).fit(X, y)
    first = model[0].predict(X)
    pickled = pickle.dumps(model)
    words = {word for _, word, _ in pickletools.genops(pickled) if isinstance(word, str)}
    assert {word for word in words if "xpboost" in word} == {"xpboost", "xpboost.sklearn"}
    assert {"version", "rounds"} <= words
    loaded = pickle.loads(pickled)
    assert rounds_of(loaded.model_) == rounds_of(model.model_)
    assert_array_equal(loaded[0].predict(X), first)
    with pytest.raises(NotFittedError):
        len(clone(loaded))


def test_the_model_is_one_of_ours(tmp_path):
    X, y = problem(0, classes=3)
    model = AdaBoostClassifier(n_estimators=5).fit(X, y)
    model.model_.save(tmp_path / "model.json")
    loaded = xpboost.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert_allclose(loaded.truncate(2).predict_proba(X), list(model.staged_predict_proba(X))[1])


@pytest.mark.parametrize("kind", KINDS)
def test_device_arrays_with_gaps(on, kind):
    X, y = problem(0, 100, "gaps", classes=3)
    here = kind(n_estimators=3, random_state=0).fit(X, y)
    there = kind(n_estimators=3, random_state=0).fit(on(X), on(y))
    method = "predict_proba" if kind is AdaBoostClassifier else "predict"
    assert_allclose(on.back(getattr(there, method)(on(X))), getattr(here, method)(X), atol=1e-9)
    assert_allclose(on.back(there[1].predict(on(X))), here[1].predict(X), atol=1e-9)
    assert there.score(on(X), on(y)) == pytest.approx(here.score(X, y))


def test_a_frame_with_text():
    pd = pytest.importorskip("pandas")
    X = pd.DataFrame({"size": [1.0, np.nan] * 30, "city": ["Oslo", "Rome", None] * 20})
    y = X["city"] == "Rome"
    model = AdaBoostClassifier().fit(X, y)
    assert model.feature_names_in_.tolist() == ["size", "city"]
    assert model.feature_importances_.tolist() == [0, 1]
    assert_array_equal(model[0].predict(X), y)
    assert np.isnan(model[0].tree_.threshold[0])


def expected_failures(model):
    if isinstance(model, AdaBoostClassifier):
        return {}
    reason = "as in scikit-learn, a bootstrap sample has as many rows as X"
    return {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}


@parametrize_with_checks(
    [kind(n_estimators=5) for kind in KINDS], expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:divide by zero:RuntimeWarning:sklearn")
@pytest.mark.filterwarnings("ignore:Boosting did not converge")
@pytest.mark.parametrize("rate", [1.0, 1.2])
@pytest.mark.parametrize(("classes", "absent"), [(2, 0), (2, 1), (3, 0), (4, 2)])
def test_a_class_of_no_weight_is_still_a_class(classes, absent, rate):
    X, y = untied(classes=classes)
    ours, theirs = both(None, X, y, (y != absent) * 1.0, n_estimators=8, learning_rate=rate)
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9, strict=True)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9, strict=True)


def test_bagging_whose_samples_may_lack_a_class():
    X, y = untied()
    y = np.arange(len(y)) < 5
    bagging = ensemble.BaggingClassifier(AdaBoostClassifier(), 20, max_samples=0.1, random_state=0)
    assert bagging.fit(X, y).decision_function(X).shape == y.shape


@pytest.mark.parametrize("form", ["text", "category", "ordered", "array"])
def test_whatever_spells_a_number_is_one(form):
    pd = pytest.importorskip("pandas")
    X, y = untied()
    X = pd.DataFrame((X * 1000).astype(int), columns=list("abcde"))
    spelled = {
        "text": X.astype(str),
        "category": X.astype("category"),
        "ordered": X.astype(pd.CategoricalDtype(ordered=True)),
        "array": X.to_numpy().astype(str),
    }[form]
    ours, theirs = both(None, spelled, y, n_estimators=8)
    assert_allclose(ours.predict_proba(spelled), theirs.predict_proba(spelled), atol=1e-9)


def test_a_frame_without_names_is_taken_by_position():
    pd = pytest.importorskip("pandas")
    X, y = untied()
    named, unnamed = pd.DataFrame(X, columns=list("abcde")), pd.DataFrame(X)
    for fitted, other in [(named, unnamed), (unnamed, named)]:
        model = AdaBoostClassifier(n_estimators=5).fit(fitted, y)
        with pytest.warns(UserWarning, match="feature names"):
            assert_array_equal(model.predict(other), model.predict(fitted))
