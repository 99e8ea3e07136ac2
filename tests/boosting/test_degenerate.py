"""Problems at the edge of what boosting means."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from xpboost import AdaBoostClassifier, AdaBoostRegressor, ConstantVote
from xpboost._boosting.weights import ClassWeights

from ..problems import ALGORITHMS, estimator, problem, rounds_of

each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)


@each_algorithm
@pytest.mark.parametrize("rows", [1, 20])
def test_one_class_gives_a_constant_model(on, algorithm, rows):
    X = on(problem(0)[0][:rows])
    model = estimator(algorithm, 5).fit(X, on(np.full(rows, 7)))
    assert (model.stop_reason_, model.n_estimators_) == ("one_class", 0)
    assert_array_equal(on.back(model.predict(X)), np.full(rows, 7))
    assert_array_equal(on.back(model.predict_proba(X)), np.ones((rows, 1)))
    assert_array_equal(model.feature_importances_, np.zeros(5))


@pytest.mark.parametrize("rows", [1, 300])
def test_a_constant_target_is_predicted(on, rows):
    X = on(problem(0)[0][:rows])
    model = AdaBoostRegressor().fit(X, on(np.full(rows, 0.1)))
    assert_array_equal(on.back(model.predict(X)), np.full(rows, 0.1))


@each_algorithm
@pytest.mark.parametrize("value", [1.0, np.nan])
def test_constant_features_give_the_prior(on, algorithm, value):
    X = on(np.full((100, 3), value))
    with pytest.warns(UserWarning, match="No split"):
        model = estimator(algorithm, 50).fit(X, on(np.arange(100) < 70))
    assert_allclose(on.back(model.predict_proba(X))[:, 1], 0.7, atol=0.01)
    assert all(isinstance(learner, ConstantVote) for learner in model.estimators_)


def xor(copies):
    X = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (copies, 1))
    return X, X[:, 0] != X[:, 1]


@each_algorithm
@pytest.mark.parametrize("copies", [1, 3, 25, 1237])
def test_stumps_give_up_on_xor(on, algorithm, copies):
    X, y = map(on, xor(copies))
    with pytest.warns(UserWarning, match="chance.*max_depth"):
        model = estimator(algorithm, 50).fit(X, y)
    assert (model.stop_reason_, model.n_estimators_) == ("no_better_than_chance", 0)
    assert_allclose(on.back(model.predict_proba(X)), 0.5)
    assert not on.back(model.predict(X)).any()


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "r2"])
@pytest.mark.parametrize("categorical", [[], [1, 2]])
def test_depth_two_solves_xor(on, algorithm, categorical):
    X, y = xor(30)
    X = on(np.hstack([np.ones((120, 1)), X]))
    model = estimator(algorithm, 50, max_depth=2, categorical_features=categorical).fit(
        X, on(y * 1)
    )
    assert (model.stop_reason_, model.n_estimators_) == ("perfect_learner", 1)
    assert_array_equal(on.back(model.predict(X)), y)
    assert np.isfinite(model.feature_importances_).all()


@each_algorithm
def test_a_late_perfect_learner_outvotes_all_before_it(on, algorithm):
    X, y = problem(0)
    model = estimator(algorithm, 30, warm_start=True, learning_rate=1.5).fit(on(X), on(y))
    flipped = X[:, 0] < 0  # the earlier rounds are confidently wrong about these labels
    model.set_params(n_estimators=60, learning_rate=0.001).fit(on(X), on(flipped * 1))
    assert (model.stop_reason_, model.n_estimators_) == ("perfect_learner", 31)
    assert np.isfinite(model.estimator_weights_).all()
    assert_array_equal(on.back(model.predict(on(X))), flipped)


def test_a_vote_of_zero_gives_the_first_class(on):
    X = on([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    model = AdaBoostClassifier(2).fit(
        on([[0.0, 0], [0, 1], [1, 0], [1, 1], [1, 1]]), on([3, 3, 3, 9, 9])
    )
    for learner in model._model.ensemble.learners:
        learner.values[:] = np.sign(learner.values) * 0.1
    model = model.truncate(2)
    model._model.ensemble.prepared.clear()
    vars(model._model.ensemble).pop("values", None)
    scores = on.back(model.decision_function(X))
    assert_array_equal(scores[1:3], 0)
    assert_array_equal(on.back(model.predict(X)), [3, 3, 3, 9])


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "r2"])
def test_the_first_of_duplicate_columns_is_used(on, algorithm):
    X, y = problem(0, 200, "gaps", 0 if algorithm == "r2" else 2)
    model = estimator(algorithm, 15, max_depth=2).fit(on(np.hstack([X, X, -X])), on(y))
    assert not model.feature_importances_[5:].any()


@pytest.mark.parametrize("separable", [False, True])
def test_twenty_thousand_rounds(separable):
    X, y = problem(0, 60)
    y = X[:, 0] + X[:, 1] > 0 if separable else y
    with np.errstate(all="raise"):
        model = AdaBoostClassifier(20_000).fit(X, y)
    assert model.n_estimators_ == 20_000
    assert np.isfinite(model.estimator_weights_).all()
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert model.score(X, y) == 1


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "r2"])
@pytest.mark.filterwarnings("ignore:Boosting did not converge")
def test_a_learning_rate_of_100(on, algorithm, classes):
    X, y = map(on, problem(0, 100, classes=classes))
    model = estimator(algorithm, 40, learning_rate=100).fit(X, y)
    assert model.stop_reason_ != "perfect_learner"
    assert np.isfinite(model.estimator_weights_).all()
    scores = model.predict(X) if algorithm == "r2" else model.predict_log_proba(X)
    assert np.isfinite(on.back(scores)).all()


def test_an_interrupted_or_failed_fit_leaves_the_earlier_model(on, monkeypatch):
    X, y = map(on, problem(0))
    model = AdaBoostClassifier(5).fit(X, y)
    before = rounds_of(model), model.n_features_in_, model.classes_.tolist()
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit(X[:, :2], y[:10])
    for error, message in [(KeyboardInterrupt, None), (MemoryError, r"needs about [\d.]+ [MG]iB")]:

        def fail(*arguments, error=error):
            raise error

        monkeypatch.setattr(ClassWeights, "multiply", fail)
        with pytest.raises(error, match=message):
            model.fit(X[:, :2], y + 5)
    assert (rounds_of(model), model.n_features_in_, model.classes_.tolist()) == before


def test_a_second_fit_keeps_nothing():
    pd = pytest.importorskip("pandas")
    X, y = problem(0, classes=3)
    model = AdaBoostClassifier(5, early_stopping=True).fit(pd.DataFrame(X).add_prefix("c"), y)
    model.set_params(early_stopping=False).fit(*problem(1))
    assert rounds_of(model) == rounds_of(AdaBoostClassifier(5).fit(*problem(1)))
    assert not hasattr(model, "feature_names_in_")
    assert not hasattr(model, "history_")
