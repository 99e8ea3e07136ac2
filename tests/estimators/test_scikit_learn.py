"""The estimators as scikit-learn's tools use them."""

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from xpboost import AdaBoostClassifier, AdaBoostRegressor

from ..problems import ALGORITHMS, estimator, problem, rounds_of


def expected_failures(model):
    if getattr(model, "algorithm", None) in ("discrete", "samme"):
        reason = "its data are fitted without error, and from then on class_weight fades"
        return {"check_class_weight_classifiers": reason}
    return {}


@pytest.mark.filterwarnings("ignore:No split")
@parametrize_with_checks(
    [estimator(algorithm, 20) for algorithm in [*ALGORITHMS, "r2", "ls"]]
    + [estimator("ls", 20, min_samples_leaf=1)],  # most checks have too few rows for the default
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [AdaBoostClassifier, AdaBoostRegressor])
def test_column_names(kind):
    pytest.importorskip("pandas")
    check_dataframe_column_names_consistency(kind.__name__, kind(5))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_estimators", 0),
        ("n_estimators", 1.5),
        ("algorithm", "SAMME.R"),
        ("criterion", "entropy"),
        ("max_depth", None),
        ("max_depth", 33),
        ("learning_rate", 0),
        ("learning_rate", np.nan),
        ("resample", "yes"),
        ("class_weight", {0: -1}),
        ("categorical_features", "city"),
        ("scoring", "auc"),
        ("scoring", None),
        ("validation_fraction", 1),
        ("n_iter_no_change", 0),
        ("device", "gpu"),
        ("n_jobs", 0),
        ("random_state", -1),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"The '{name}' parameter of AdaBoostClassifier must be"):
        AdaBoostClassifier(**{name: value}).fit(*problem(0))


def test_grid_search_over_a_pipeline_in_two_processes():
    X, y = problem(0)
    pipeline = make_pipeline(StandardScaler(), AdaBoostClassifier(10))
    grid = {"adaboostclassifier__algorithm": ["discrete", "gentle"]}
    here, there = (GridSearchCV(pipeline, grid, cv=3, n_jobs=n).fit(X, y) for n in (1, 2))
    assert here.best_score_ == there.best_score_ > 0.7
    assert not hasattr(clone(there.best_estimator_)[-1], "classes_")


def test_model_selection_on_the_device(on):
    if on.name == "strict":
        pytest.skip("scikit-learn can index these arrays only with array_api_dispatch")
    X, y = problem(0)
    pipeline = make_pipeline(FunctionTransformer(abs), AdaBoostClassifier(10))
    expected = cross_val_score(pipeline, X, y, cv=3)
    assert cross_val_score(pipeline, on(X), y, cv=3).tolist() == expected.tolist()
    search = GridSearchCV(pipeline, {"adaboostclassifier__n_estimators": [10]}, cv=3).fit(on(X), y)
    assert search.best_score_ == pytest.approx(expected.mean())


def test_calibration_and_inspection():
    X, y = problem(0, 600)
    assert CalibratedClassifierCV(AdaBoostClassifier(20), cv=3).fit(X, y).score(X, y) > 0.7
    model = AdaBoostClassifier(20).fit(X, y)
    assert permutation_importance(model, X, y, random_state=0).importances_mean.argmax() == 0
    curve = partial_dependence(model, X, [0], grid_resolution=5)["average"][0]
    assert curve[0] < 0.3 < 0.7 < curve[-1]


def test_sample_weight_is_routed():
    X, y = problem(0)
    weights, folds = np.random.default_rng(0).random(300), [(np.arange(200), np.arange(200, 300))]
    with sklearn.config_context(enable_metadata_routing=True):
        model = AdaBoostClassifier(5).set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=True)
        result = cross_validate(
            model,
            X,
            y,
            cv=folds,
            params={"sample_weight": weights},
            return_estimator=True,
        )
    expected = AdaBoostClassifier(5).fit(X[:200], y[:200], weights[:200])
    assert rounds_of(result["estimator"][0]) == rounds_of(expected)
    assert result["test_score"][0] == expected.score(X[200:], y[200:], weights[200:])
