"""Scores, probabilities and views."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from xpboost import AdaBoostClassifier, ConstantVote, Stump, Tree

from ..problems import ALGORITHMS, estimator, problem
from ..reference import goes_left

each_kind = pytest.mark.parametrize(
    ("algorithm", "classes"), [(a, k) for a in ALGORITHMS for k in (2, 4)]
)


def walked(model, X):
    """Scores by following each tree on its own."""
    scores = np.tile(model._model.ensemble.base, (len(X), 1))
    for learner in model._model.ensemble.learners:
        at = np.zeros(len(X), int)
        for number, node in enumerate(learner.nodes):
            if node.split is not None:
                right = ~goes_left(node.split, X[:, node.split.feature])
                at = np.where(at == number, node.left + right, at)
        scores = scores + learner.node_values()[at]
    return scores


@pytest.mark.parametrize("categorical", [[], [2]])
@pytest.mark.parametrize("depth", [1, 2, 5, 9])
def test_every_batch_size_gives_the_walked_scores(on, monkeypatch, depth, categorical):
    X, y = problem(0, 1500, "gaps", 3)
    X[:, 2] = np.clip(X[:, 2], -3, 3) % 7
    model = AdaBoostClassifier(
        12, algorithm="gentle", max_depth=depth, categorical_features=categorical
    )
    model.fit(X, y)
    X[:12, 0] = [learner.nodes[0].split.threshold for learner in model._model.ensemble.learners]
    whole = on.back(model.decision_function(on(X)))
    assert_allclose(whole, walked(model, X), atol=1e-10)
    for rows in (1, 100):
        assert_array_equal(on.back(model.decision_function(on(X[:rows]))), whole[:rows])
    monkeypatch.setattr(type(on.backend), "chunk_cells", 2**12)
    assert_array_equal(on.back(model.decision_function(on(X))), whole)


def test_a_feature_with_hundreds_of_thresholds(on):
    X, y = problem(0, 2000, "gaps")
    model = AdaBoostClassifier(3000, algorithm="real").fit(X[:, :1], y)
    assert len(model.shape_functions()["x0"].thresholds) > 150
    X[:150, 0] = model.shape_functions()["x0"].thresholds[:150]
    assert_allclose(
        on.back(model.decision_function(on(X[:, :1]))), walked(model, X)[:, 0], atol=1e-9
    )


def test_a_model_fitted_on_one_backend_predicts_on_another(on):
    X, y = problem(0)
    model = AdaBoostClassifier(10).fit(on(X), on(y))
    assert type(model.predict(X)) is np.ndarray
    assert_array_equal(model.decision_function(X), on.back(model.decision_function(on(X))))


def test_prediction_from_several_threads(on):
    X, y = problem(0, 3000, "gaps")
    expected = AdaBoostClassifier(30).fit(X, y).decision_function(X)
    model, sizes = AdaBoostClassifier(30).fit(X, y), [1, 3000, 17, 700] * 8
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda rows: on.back(model.decision_function(on(X[:rows]))), sizes)
    for rows, scores in zip(sizes, results, strict=True):
        assert_array_equal(scores, expected[:rows])


def by_definition(model, X, temperature):
    scores = model.decision_function(X)
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    if model.algorithm != "samme":
        odds = special.expit(2 * temperature * scores)
        return odds / odds.sum(axis=1, keepdims=True)
    count = len(model.classes_)
    alphas = scores * model.estimator_weights_.sum() * (0.25 if count == 2 else 1 - 1 / count)
    return special.softmax(temperature * alphas, axis=1)


@each_kind
def test_probabilities_and_their_temperature(on, algorithm, classes):
    X, y = problem(0, 120, classes=classes)
    weights = np.random.default_rng(0).integers(1, 3, 120)
    model = estimator(algorithm, 25, max_depth=2).fit(on(X), on(y), on(weights))
    repeated = estimator(algorithm, 25, max_depth=2).fit(X.repeat(weights, 0), y.repeat(weights))
    assert model.temperature_ == pytest.approx(repeated.temperature_, rel=1e-9)
    probabilities = on.back(model.predict_proba(on(X)))
    assert_allclose(probabilities, by_definition(model, X, model.temperature_), atol=1e-12)
    assert_allclose(on.back(model.predict_log_proba(on(X))), np.log(probabilities), atol=1e-12)


@pytest.mark.filterwarnings("ignore:Boosting did not converge")
@each_kind
@pytest.mark.parametrize(("rounds", "rate"), [(2, 1), (40, 1), (10, 100), (10, 1e-9)])
def test_no_class_is_likelier_than_the_predicted_one(on, algorithm, classes, rounds, rate):
    model = estimator(algorithm, rounds, learning_rate=rate).fit(*problem(0, classes=classes))
    X = on(problem(1, 3000)[0] * 2)
    probabilities, predicted = on.back(model.predict_proba(X)), on.back(model.predict(X))
    assert_array_equal(probabilities[np.arange(3000), predicted], probabilities.max(axis=1))
    assert_allclose(probabilities.sum(axis=1), 1)


def test_rounds_print_well_and_are_read_only():
    X, y = [[1.0], [2], [3], [4], [5]], ["b", "b", "a", "b", "b"]
    constant, stump, _ = AdaBoostClassifier(3).fit(X, y).estimators_
    assert (type(constant), constant.vote, type(stump)) == (ConstantVote, "b", Stump)
    assert repr(constant) == "ConstantVote('b', alpha=0.693147, error=0.200000)"
    assert repr(stump) == (
        "Stump('b' if x0 <= 2.5 else 'a', polarity=-1, alpha=0.549306, error=0.250000,"
        " missing=right)"
    )
    for name in ("threshold", "alpha"):
        with pytest.raises(AttributeError):
            setattr(stump, name, 1)
    [tree] = AdaBoostClassifier(max_depth=2).fit(X, y).estimators_
    assert (type(tree), tree.n_leaves) == (Tree, 3)
    assert str(tree).splitlines()[1:5] == [
        "  if x0 <= 2.5:",
        "    'b'",
        "  else:",
        "    if x0 <= 3.5:",
    ]
