"""Early stopping, warm starts, truncation and the regressor's best round."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning

import xpboost
from xpboost import AdaBoostClassifier, AdaBoostRegressor
from xpboost._boosting.calibration import checkpoints

from ..problems import ALGORITHMS, estimator, problem, rounds_of


@pytest.mark.parametrize(
    ("algorithm", "classes"), [("discrete", 2), ("real", 3), ("samme", 3), ("r2", 0)]
)
def test_early_stopping_keeps_the_best_round_and_its_history(on, algorithm, classes):
    X, y = problem(0, 500, "gaps", classes)
    weights = np.random.default_rng(0).random(200)
    model = estimator(algorithm, 400, early_stopping=True, scoring="error", n_iter_no_change=5)
    model.fit(
        on(X[:300]),
        on(y[:300]),
        X_val=on(X[300:]),
        y_val=on(y[300:]),
        sample_weight_val=on(weights),
    )
    history = model.history_
    assert model.stop_reason_ == "early_stopping"
    assert model.n_estimators_ + 5 <= len(history["validation"]) < 400
    eligible = history["validation"][5 if classes else 0 :]
    assert history["validation"][model.n_estimators_ - 1] == eligible.min()

    extra = {"keep_best": False} if algorithm == "r2" else {}
    plain = estimator(algorithm, len(history["train"]), **extra).fit(on(X[:300]), on(y[:300]))
    assert rounds_of(model) == rounds_of(plain)[: model.n_estimators_]
    stages = np.array([on.back(stage) for stage in plain.staged_predict(on(X))])
    losses = (stages != y) if classes else (stages - y) ** 2
    if not classes:  # between a regressor's measurements, the history repeats the last one
        measured = np.array([*range(1, 9), 10, 12, 15, 18, 22, 27, 33, 41, 51, 63, len(stages)])
        measured = np.unique(measured[measured <= len(stages)]) - 1
        losses = losses[measured[np.searchsorted(measured, range(len(stages)), "right") - 1]]
    assert_allclose(history["train"], losses[:, :300].mean(axis=1), atol=1e-12)
    assert_allclose(history["validation"], losses[:, 300:] @ weights / weights.sum(), atol=1e-12)


def test_the_held_out_rows_are_stratified_and_not_trained_on():
    X, y = problem(0, 1000)
    y[:980], y[-1] = 0, 2
    model = AdaBoostClassifier(
        3, early_stopping=True, scoring="error", validation_fraction=0.25, random_state=0
    )
    shares = np.array(
        [node["share"] for each in rounds_of(model.fit(X, y)) for node in each["nodes"]]
    )
    trained = 1000 - sum(round(count / 4) for count in np.bincount(y))
    assert model.classes_.tolist() == [0, 1, 2]
    assert_allclose(shares * trained, np.rint(shares * trained), atol=1e-9)
    assert_allclose(model.history_["validation"] * (1000 - trained) % 1, 0, atol=1e-9)


@pytest.mark.parametrize("scoring", ["loss", "error"])
def test_early_stopping_waits_while_the_error_stands_still_but_the_model_learns(scoring):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((6000, 4))
    y = X.sum(axis=1) > 3.5
    model = AdaBoostClassifier(
        400, learning_rate=0.1, early_stopping=True, scoring=scoring, random_state=0
    ).fit(X, y)
    assert model.truncate(20).score(X, y) == pytest.approx(1 - y.mean(), abs=0.002)
    assert 1 - model.score(X, y) < 0.75 * y.mean()


@pytest.mark.parametrize(
    ("arguments", "stops", "message"),
    [
        ({"X_val": [[0.0] * 5]}, True, "given together"),
        ({"X_val": [[0.0] * 5], "y_val": [0]}, False, "early_stopping=True"),
        ({"X_val": [[0.0] * 5], "y_val": [5]}, True, r"not among the training labels: \[5\]"),
        ({"X_val": [[0.0]], "y_val": [0]}, True, "has 1 features"),
    ],
)
def test_bad_validation_data(arguments, stops, message):
    with pytest.raises(ValueError, match=message):
        AdaBoostClassifier(early_stopping=stops).fit(*problem(0), **arguments)


@pytest.mark.parametrize(
    ("algorithm", "classes", "parameters"),
    [
        *((algorithm, 2, {}) for algorithm in ALGORITHMS),
        ("real", 3, {"max_depth": 3, "categorical_features": [2]}),
        ("samme", 4, {"resample": True}),
        ("gentle", 2, {"early_stopping": True, "n_iter_no_change": 4}),
        ("r2", 0, {}),
        ("r2", 0, {"resample": True, "keep_best": False}),
    ],
)
def test_a_warm_start_gives_the_model_of_one_longer_fit(
    on, tmp_path, algorithm, classes, parameters
):
    X, y = map(on, problem(1, 300, "gaps", classes))
    longer = estimator(algorithm, 13, random_state=3, **parameters).fit(X, y)
    model = estimator(algorithm, 5, warm_start=True, random_state=3, **parameters).fit(X, y)
    model.save(tmp_path / "model.json")
    for copy in (xpboost.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)), model):
        copy.set_params(n_estimators=13).fit(X, y)
        assert rounds_of(copy) == rounds_of(longer)
        assert copy.stop_reason_ == longer.stop_reason_


def test_a_warm_start_after_a_perfect_learner_adds_nothing():
    model = AdaBoostClassifier(3, warm_start=True).fit([[0], [1]], [0, 1])
    assert model.set_params(n_estimators=9).fit([[0], [1]], [0, 1]).n_estimators_ == 1


def test_a_warm_start_with_no_rounds_to_add_changes_nothing():
    X, y = problem(0)
    model = AdaBoostClassifier(10, warm_start=True).fit(X, y)
    before = model.predict_proba(X)
    with pytest.warns(UserWarning, match="already has n_estimators=10"):
        model.fit(X, 1 - y)
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize(
    ("algorithm", "classes", "change"),
    [
        ("discrete", 2, {"early_stopping": True}),
        ("r2", 0, {"early_stopping": True}),
        ("r2", 0, {"keep_best": True}),
    ],
)
def test_a_warm_start_keeps_the_stored_rounds(algorithm, classes, change):
    X, y = problem(0, 400, classes=classes)
    extra = {} if classes else {"keep_best": False, "learning_rate": 0.3}
    model = estimator(algorithm, 70, warm_start=True, random_state=0, **extra).fit(X, y)
    stored = rounds_of(model)
    model.set_params(n_estimators=120, **change).fit(*problem(1, 400, classes=classes))
    assert rounds_of(model)[: len(stored)] == stored


@pytest.mark.parametrize(("before", "after"), [([0], "from_dtype"), ([], [0]), ([0], None)])
def test_a_warm_start_refuses_other_categorical_features(before, after):
    X, y = problem(0, kind="ties")
    model = AdaBoostClassifier(3, warm_start=True, categorical_features=before).fit(X, y)
    model = pickle.loads(pickle.dumps(model.set_params(n_estimators=6, categorical_features=after)))
    with pytest.raises(ValueError, match=r"categorical_features .* differ in \['x0'\]"):
        model.fit(X, y)
    mask = [feature in before for feature in range(5)]
    assert model.set_params(categorical_features=mask).fit(X, y).n_estimators_ == 6


@pytest.mark.parametrize(
    ("algorithm", "classes", "name", "before", "after"),
    [("r2", 0, "loss", "square", "linear"), ("real", 2, "class_weight", {0: 3}, "balanced")],
)
def test_results_do_not_depend_on_later_parameters(
    tmp_path, algorithm, classes, name, before, after
):
    X, y = problem(0, classes=classes)
    model = estimator(algorithm, 8, **{name: before}).fit(X, y)
    expected = model.boosting_weights(X, y)
    model.set_params(**{name: after}).save(tmp_path / "model.json")
    for copy in (model, xpboost.load(tmp_path / "model.json")):
        assert_array_equal(copy.boosting_weights(X, y), expected)


def test_a_learning_rate_that_overshoots_is_warned_of():
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="learning_rate=2 "):
        AdaBoostClassifier(learning_rate=2).fit(X, y)
    assert AdaBoostClassifier(learning_rate=1.5).fit(X, y).score(X, y) == 1


def test_rows_in_another_order_are_taken_by_position_with_a_warning():
    pd = pytest.importorskip("pandas")
    X, y = problem(0)
    with pytest.warns(UserWarning, match="order"):
        model = AdaBoostClassifier(3).fit(pd.DataFrame(X), pd.Series(y, np.arange(300)[::-1]))
    assert rounds_of(model) == rounds_of(AdaBoostClassifier(3).fit(X, y))


def test_a_warm_start_refuses_what_it_cannot_continue():
    X, y = problem(0)
    model = AdaBoostClassifier(5, warm_start=True).fit(X, y).set_params(n_estimators=6)
    with pytest.raises(ValueError, match="classes of the earlier fit"):
        model.fit(X, y + 1)
    with pytest.raises(ValueError, match="at least the 5 rounds"):
        model.set_params(n_estimators=4).fit(X, y)
    with pytest.raises(ValueError, match="cannot continue"):
        model.set_params(n_estimators=9, algorithm="real").fit(X, y)


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize(("algorithm", "classes"), [("discrete", 2), ("gentle", 3), ("samme", 3)])
def test_truncate_and_the_staged_methods_agree(on, algorithm, classes, depth):
    X, y = map(on, problem(2, 300, "gaps", classes))
    model = estimator(algorithm, 6, max_depth=depth).fit(X, y)
    for method in ("decision_function", "predict", "predict_proba", "predict_log_proba"):
        stages = list(getattr(model, f"staged_{method}")(X))
        assert len(stages) == 6
        for n in (1, 4, 6):
            assert_array_equal(
                on.back(getattr(model.truncate(n), method)(X)), on.back(stages[n - 1])
            )
    assert (model.n_estimators_, model.truncate(2).stop_reason_) == (6, "truncated")
    with pytest.raises(ValueError, match="from 1 to 6"):
        model.truncate(7)


def test_a_regressor_keeps_its_best_checkpoint(on):
    assert checkpoints(13) == [1, 2, 3, 4, 6, 8, 12, 13]
    X, y = problem(0, 400, classes=0)
    y += np.random.default_rng(0).standard_t(2, 400)
    whole = AdaBoostRegressor(20, keep_best=False).fit(on(X), on(y))
    scores = list(whole.staged_score(on(X), on(y)))
    best = max(checkpoints(whole.n_estimators_), key=lambda count: scores[count - 1])
    model = AdaBoostRegressor(20).fit(on(X), on(y))
    assert best == model.n_estimators_ < whole.n_estimators_
    assert model.stop_reason_ == "best_training_round"
    assert model.score(on(X), on(y)) == scores[best - 1]


def test_verbose_shows_the_round_the_error_and_the_time_left(capsys):
    model = AdaBoostClassifier(7, verbose=True).fit(*problem(0))
    shown = capsys.readouterr().err
    assert all(
        part in shown for part in ("7/7", "<00:00", f"error={model.estimator_errors_[-1]:.4f}")
    )
    AdaBoostClassifier(7).fit(*problem(0))
    assert capsys.readouterr() == ("", "")
