import numpy as np
import pytest
from numpy.testing import assert_allclose

from xpboost import AdaBoostClassifier
from xpboost._boosting import bootstrap, classification, regression

from ..problems import ALGORITHMS, estimator, problem, rounds_of
from ..reference import audit_tree, goes_left


def test_rows_are_drawn_by_their_weights(on):
    masses = np.tile([0.0, 1, 3], 10_000)
    counts = on.back(
        next(bootstrap.draws(on.backend, on(masses), bootstrap.Sampling(0, None), 0)).times
    )
    assert counts.sum() == 30_000
    assert_allclose(counts.reshape(-1, 3).mean(axis=0), [0, 0.75, 2.25], rtol=0.03)


@pytest.fixture
def drawn(on, monkeypatch):
    """The masses and counts of every draw."""
    seen = []

    def watched(backend, masses, sampling, number):
        for draw in bootstrap.draws(backend, masses, sampling, number):
            seen.append((number, on.back(masses), on.back(draw.times)))
            yield draw

    monkeypatch.setattr(classification, "draws", watched)
    monkeypatch.setattr(regression, "draws", watched)
    return seen


@pytest.mark.parametrize("kind", ["continuous", "gaps"])
def test_the_split_is_best_for_the_draw_and_the_error_is_on_all_rows(on, drawn, kind):
    X, y = problem(0, 300, kind)
    model = AdaBoostClassifier(12, resample=True, random_state=0).fit(on(X), on(y))
    last_draws = {number: (masses, counts) for number, masses, counts in drawn}
    weights, signs = np.full(300, 1 / 300), 2 * y - 1
    for number, learner in enumerate(model._model.ensemble.learners):
        masses, counts = last_draws[number]
        assert_allclose(masses / masses.sum(), weights, atol=1e-12)
        channels = counts[:, None] * (y[:, None] == [0, 1])
        audit_tree(learner.nodes, X[counts > 0], channels[counts > 0], "error", 1, ())
        split = learner.nodes[0].split
        values = learner.values[:, 0][1 - goes_left(split, X[:, split.feature]) if split else 0]
        error = weights[np.sign(values) != signs].sum()
        assert_allclose([learner.error, learner.weight], [error, np.log(1 / error - 1) / 2])
        weights = weights * np.exp(-signs * values)
        weights /= weights.sum()


def test_regression_trees_are_best_for_the_draw(on, drawn):
    X, y = problem(0, 200, "gaps", 0)
    model = estimator("r2", 3, resample=True, keep_best=False, random_state=0).fit(on(X), on(y))
    scaled = (y - y.min()) / np.ptp(y)
    for (_, _, counts), learner in zip(drawn, model._model.ensemble.learners, strict=True):
        rows, channels = counts > 0, counts[:, None] * np.column_stack([1 - scaled, scaled])
        leaves = audit_tree(learner.nodes, X[rows], channels[rows], "gini", 3, ())
        means = np.bincount(leaves, (counts * y)[rows]) / np.bincount(leaves, counts[rows])
        assert_allclose(learner.values[:, 0], means, atol=1e-9)


def test_a_draw_no_better_than_chance_is_drawn_again_a_bounded_number_of_times(on, drawn):
    with pytest.warns(UserWarning, match="No split"):
        AdaBoostClassifier(resample=True).fit(on(np.zeros((20, 1))), on(np.arange(20) % 2))
    assert len({counts.tobytes() for _, _, counts in drawn}) == len(drawn) == bootstrap.DRAWS


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_seed_fixes_a_model_that_learns(algorithm, classes):
    X, y = problem(0, 600, classes=classes)
    models = [estimator(algorithm, 30, resample=True, random_state=s).fit(X, y) for s in (1, 1, 2)]
    assert rounds_of(models[0]) == rounds_of(models[1]) != rounds_of(models[2])
    assert models[0].score(X, y) > estimator(algorithm, 30).fit(X, y).score(X, y) - 0.07
