"""Published and independently computed results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, ensemble, metrics, tree
from sklearn.model_selection import train_test_split

from xpboost import AdaBoostClassifier, AdaBoostRegressor
from xpboost._model.ensemble import Ensemble, Learner, Node
from xpboost._model.scoring import summed_scores
from xpboost._model.tables import DenseTable


def cancer(seed):
    return train_test_split(
        *datasets.load_breast_cancer(return_X_y=True), test_size=0.2, random_state=seed
    )


def right_answers(on, model, X, y, rounds):
    scores = list(model.staged_score(on(X), on(y)))
    return [round(scores[count - 1] * len(y)) for count in rounds]


def test_the_ten_point_example(on):
    X = [(1, 2), (2, 4), (6, 9), (7, 8), (8, 7), (3, 1), (4, 3), (5, 5), (9, 10), (10, 6)]
    y = [1] * 5 + [-1] * 5
    model = AdaBoostClassifier(3).fit(on(X), on(y))
    assert_allclose(model.estimator_errors_, [3 / 10, 3 / 14, 3 / 22], atol=1e-13)
    assert_allclose(model.estimator_weights_, [0.423649, 0.649641, 0.922913], atol=5e-7)
    assert_array_equal(on.back(model.predict(on(X))), y)


def test_a_weighted_vote(on):
    votes = np.multiply([1, 1, -1, 1, -1], [0.2, 0.5, 0.8, 0.2, 0.9])
    learners = [Learner([Node(1.0)], np.array([[vote]]), abs(vote), 0.1) for vote in votes]
    scores = summed_scores(Ensemble(learners, np.zeros(1)), DenseTable(on.backend, on([[0.0]])))
    assert_allclose(on.back(scores), [[-0.8]])


def test_breast_cancer(on):
    X, X_test, y, y_test = cancer(5)
    model = AdaBoostClassifier().fit(on(X), on(y))
    stumps = model.estimators_[:5]
    assert [stump.feature for stump in stumps] == [27, 23, 1, 23, 4]
    assert_allclose(
        [s.threshold for s in stumps], [0.14235, 727.1, 19.97, 953.7, 0.089955], rtol=1e-12
    )
    errors = [0.079121, 0.124337, 0.182049, 0.196697, 0.246637]
    alphas = [1.227176, 0.975993, 0.751265, 0.703533, 0.558314]
    assert_allclose([[s.error, s.alpha] for s in stumps], np.transpose([errors, alphas]), atol=5e-7)
    assert right_answers(on, model, X_test, y_test, [5, 10, 20, 50, 100]) == [
        108,
        110,
        111,
        111,
        111,
    ]


def test_a_flipped_stump_predicts_as_it_was_scored(on):
    X, y = on([[0.0], [0], [1], [1]]), [1, 1, -1, -1]
    model = AdaBoostClassifier().fit(X, on(y))
    assert (model.estimators_[0].polarity, model.estimators_[0].threshold) == (-1, 0.5)
    assert_array_equal(on.back(model.predict(X)), y)


def test_the_gini_curve_is_scikit_learns(on):
    X, X_test, y, y_test = cancer(1)
    model = AdaBoostClassifier(99, criterion="gini").fit(on(X), on(y))
    rounds = [5, 10, 20, 30, 50, 75, 99]
    assert right_answers(on, model, X_test, y_test, rounds) == [106, 107, 110, 111, 111, 110, 110]
    theirs = ensemble.AdaBoostClassifier(n_estimators=99, random_state=0).fit(X, y)
    assert list(model.staged_score(on(X_test), y_test)) == list(theirs.staged_score(X_test, y_test))


@pytest.mark.parametrize(
    ("algorithm", "after_200", "after_400"),
    [
        ("discrete", 15.52, 12.39),
        ("real", 6.80, 5.89),
        ("gentle", 7.24, 5.83),
        ("samme", 13.96, 11.6),
    ],
)
def test_the_hastie_problem(algorithm, after_200, after_400):
    X, y = datasets.make_hastie_10_2(n_samples=12_000, random_state=1)
    model = AdaBoostClassifier(400, algorithm=algorithm).fit(X[:2000], y[:2000])
    errors = [100 - 100 * model.truncate(n).score(X[2000:], y[2000:]) for n in (200, 400)]
    assert_allclose(errors, [after_200, after_400], atol=0.05)


def test_log_loss_on_breast_cancer():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [int(0.7 * len(y))])
    model = AdaBoostClassifier(200).fit(X[train], y[train])
    assert metrics.log_loss(y[test], model.predict_proba(X[test])) == pytest.approx(
        0.088, abs=0.005
    )


def test_friedman_regression():
    X, y = datasets.make_friedman1(6000, noise=1, random_state=0)
    model = AdaBoostRegressor().fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) == pytest.approx(0.82, abs=0.01)


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("classes", [2, 5])
def test_samme_is_scikit_learns(on, depth, classes):
    X, y = datasets.make_classification(
        2000, 8, n_informative=6, n_redundant=0, n_classes=classes, flip_y=0.2, random_state=0
    )
    X = X.astype(np.float32)
    learner = tree.DecisionTreeClassifier(max_depth=depth)
    theirs = ensemble.AdaBoostClassifier(
        learner, n_estimators=12, learning_rate=0.7, random_state=0
    )
    ours = AdaBoostClassifier(12, algorithm="samme", max_depth=depth, learning_rate=0.7)
    ours.fit(on(X), on(y))
    theirs.fit(X, y)
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_, atol=1e-10)
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_, atol=1e-10)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.01)
    assert_array_equal(on.back(ours.predict(on(X))), theirs.predict(X))
    stages = zip(
        ours.staged_decision_function(on(X)), theirs.staged_decision_function(X), strict=True
    )
    for mine, expected in stages:
        assert_allclose(on.back(mine), expected, atol=1e-10)
