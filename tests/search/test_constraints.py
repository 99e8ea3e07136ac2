"""`monotonic_cst` and `min_samples_leaf`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import xpboost
from xpboost import AdaBoostClassifier, AdaBoostRegressor
from xpboost._search import grow

from ..problems import ALGORITHMS, assert_same_model, estimator, problem, rounds_of
from ..reference import audit, audit_least_squares, audit_regressor
from .test_machinery import CHOICES

DIRECTIONS = [1, -1, 0, -1, 1]
SUMS = [*ALGORITHMS, "ls"]


def audited(on, model, X, y, weights=None, categorical=()):
    model.set_params(categorical_features=list(categorical)).fit(on(X), on(y), on(weights))
    assert model._model.ensemble.features
    if isinstance(model, AdaBoostRegressor):
        audit_regressor(model, X, y, categorical)
    else:
        check = audit if isinstance(model, AdaBoostClassifier) else audit_least_squares
        check(model, X, y, weights, categorical)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize(("depth", "nodes"), [(1, "large"), (4, "large"), (4, "small")])
@pytest.mark.parametrize("algorithm", SUMS)
def test_each_split_is_the_best_monotonic_one(on, set_blocks, monkeypatch, algorithm, depth, nodes):
    set_blocks(48, grouped=True)
    monkeypatch.setattr(grow, "count_large", CHOICES[nodes])
    X, y = problem(depth, 400, "gaps", 0 if algorithm == "ls" else 2)
    X[:, 2] = np.clip(X[:, 2], -2, 2) + 2
    model = estimator(algorithm, 12 // depth, max_depth=depth, monotonic_cst=DIRECTIONS)
    audited(on, model.set_params(min_samples_leaf=depth), X, y, None, [2])


@pytest.mark.parametrize(("depth", "nodes"), [(1, "large"), (4, "large"), (4, "small")])
@pytest.mark.parametrize(
    ("algorithm", "classes"), [("real", 2), ("gentle", 3), ("samme", 3), ("r2", 0), ("ls", 0)]
)
def test_each_split_is_the_best_with_large_leaves(
    on, set_blocks, monkeypatch, algorithm, classes, depth, nodes
):
    set_blocks(48, grouped=True)
    monkeypatch.setattr(grow, "count_large", CHOICES[nodes])
    X, y = problem(depth, 400, "gaps", classes)
    weights = None if algorithm == "r2" else np.random.default_rng(0).integers(1, 3, 400) * 1.0
    model = estimator(algorithm, 8 // depth, max_depth=depth, min_samples_leaf=120 // depth)
    audited(on, model, X, y, weights)


@pytest.mark.parametrize("seed", range(20))
def test_no_score_moves_against_its_constraint(seed):
    rng, algorithm = np.random.default_rng(seed), SUMS[seed % 5]
    X, y = problem(seed, int(rng.integers(50, 1500)), "gaps", 0 if algorithm == "ls" else 2)
    directions = rng.permutation([1, -1, 0, *rng.integers(-1, 2, 2)])
    model = estimator(algorithm, 25, max_depth=[4, 1, 4, 7][seed % 4], monotonic_cst=directions)
    if algorithm != "ls":
        model.set_params(resample=seed > 14, random_state=0)
    model.fit(X, y, rng.lognormal(0, seed % 3, len(y)))
    for feature in np.flatnonzero(directions):
        steps = np.unique([-np.inf, np.inf, *X[~np.isnan(X[:, feature]), feature][:100]])
        rows = np.repeat(X[:40], len(steps), axis=0)
        rows[:, feature] = np.tile(steps, 40)
        assert (np.diff(scores(model, rows).reshape(40, -1)) * directions[feature] >= 0).all()


@pytest.mark.parametrize("direction", [-1, 1])
def test_gaps_get_their_own_score_whatever_the_direction(direction):
    X = np.array([1.0, 2, 3, np.nan] * 10)[:, None]
    model = AdaBoostClassifier(monotonic_cst=[direction]).fit(X, np.isnan(X[:, 0]))
    assert model.predict([[2.0], [np.nan]]).tolist() == [False, True]


def test_constrained_stumps_rank_as_well_as_scikit_learns():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((9000, 5))
    y = rng.logistic(size=9000) < X @ [1, -0.5, 0.3, -0.2, 0] + np.sin(3 * X[:, 0])
    ours, theirs = (
        roc_auc_score(y[4000:], model.fit(X[:4000], y[:4000]).decision_function(X[4000:]))
        for model in (
            AdaBoostClassifier(monotonic_cst=DIRECTIONS),
            HistGradientBoostingClassifier(monotonic_cst=DIRECTIONS),
        )
    )
    assert ours > theirs - 0.02


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("algorithm", ["gentle", "ls"])
def test_every_form_of_the_same_data_gives_the_same_model(on, monkeypatch, algorithm, depth):
    X, y = problem(0, 300, "gaps", 0 if algorithm == "ls" else 2)
    X, counts = np.insert(X, 1, 0.0, axis=1), np.random.default_rng(0).integers(1, 4, 300)
    parameters = {"monotonic_cst": [1, 1, *DIRECTIONS[1:]], "min_samples_leaf": 30}
    model, expected = (estimator(algorithm, 4, max_depth=depth, **parameters) for _ in range(2))
    expected.fit(X, y, counts)
    assert rounds_of(model.fit(sparse.csr_array(X), y, counts)) == rounds_of(expected)
    assert_same_model(model.fit(X.repeat(counts, axis=0), y.repeat(counts)), expected)
    monkeypatch.setattr(type(on.backend), "fixed_shapes", True)
    assert_same_model(model.fit(on(X), on(y), on(counts)), expected)


def test_constraints_by_name_reach_their_columns_and_survive_saving(tmp_path):
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    income, grade, town = (
        rng.normal(size=3000),
        rng.integers(9, size=3000),
        rng.integers(900, size=3000),
    )
    y = rng.logistic(size=3000) < np.sin(3 * income) - income + grade % 3 + town % 2 - 1.5
    grades = pd.Categorical.from_codes(grade, list("IHGFEDCBA"), ordered=True)
    X = pd.DataFrame({"town": [f"t{each}" for each in town], "grade": grades, "income": income})
    model = AdaBoostClassifier(60, monotonic_cst={"income": -1, "grade": 1}).fit(X, y)
    model.save(tmp_path / "model.json")
    loaded = xpboost.load(tmp_path / "model.json")
    shapes = loaded.shape_functions()
    assert shapes["grade"].categories == list("IHGFEDCBA")
    assert np.diff(shapes["income"].values).max() <= 0 <= np.diff(shapes["grade"].values).min()
    assert np.ptp(shapes["grade"].values) > 0
    assert_array_equal(loaded.fit(X, y).decision_function(X), model.decision_function(X))
    with pytest.raises(ValueError, match=r"'town'.* no order"):
        AdaBoostClassifier(monotonic_cst={"town": 1}).fit(X, y)
    with pytest.raises(ValueError, match=r"does not have: \['age'\]"):
        AdaBoostClassifier(monotonic_cst={"age": 1}).fit(X, y)


@pytest.mark.parametrize(
    ("parameters", "classes", "message"),
    [
        ({"monotonic_cst": [1, 0]}, 2, "2 entries, but X has 5"),
        ({"monotonic_cst": [2, 0, 0, 0, 0]}, 2, "'monotonic_cst' parameter"),
        ({"monotonic_cst": "increasing"}, 2, "'monotonic_cst' parameter"),
        ({"monotonic_cst": DIRECTIONS}, 3, "two classes"),
        ({"min_samples_leaf": 0}, 2, "'min_samples_leaf' parameter"),
        ({"min_samples_leaf": 0.1}, 2, "'min_samples_leaf' parameter"),
    ],
)
def test_bad_constraints(parameters, classes, message):
    with pytest.raises(ValueError, match=message):
        AdaBoostClassifier(**parameters).fit(*problem(0, classes=classes))


def test_a_warm_start_cannot_add_a_constraint_that_its_rounds_did_not_keep():
    model = AdaBoostClassifier(5, warm_start=True).fit(*problem(0))
    with pytest.raises(ValueError, match="monotonic_cst"):
        model.set_params(n_estimators=9, monotonic_cst=[-1] * 5).fit(*problem(0))
