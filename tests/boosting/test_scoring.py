"""What early stopping watches."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from sklearn import metrics

import xpboost
from xpboost import AdaBoostClassifier, AdaBoostRegressor
from xpboost._boosting.stopping import EarlyStopping
from xpboost._model.scoring import RunningMedian

from ..problems import estimator, problem


def stopped(algorithm, X, y, rounds=12, weights=None, **parameters):
    """Fitted to 300 rows, and validated on the rest."""
    model = estimator(algorithm, rounds, early_stopping=True, **parameters)
    return model.fit(
        X[:300, :], y[:300], X_val=X[300:, :], y_val=y[300:], sample_weight_val=weights
    )


def pairwise_loss(scores, y):
    scores = np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores
    own = np.arange(scores.shape[1]) == y[:, None]
    leads = (scores[own][:, None] - scores)[~own]
    return optimize.minimize_scalar(lambda t: np.logaddexp(0, -t * leads).mean(), (0, 1)).fun


@pytest.mark.parametrize(("algorithm", "classes"), [("discrete", 2), ("gentle", 3), ("samme", 4)])
def test_the_loss_is_the_log_loss_at_the_best_temperature(on, algorithm, classes):
    X, y = problem(0, 500, "gaps", classes)
    model = stopped(algorithm, on(X), on(y))
    history = model.history_["validation"]
    stages = estimator(algorithm, 12).fit(X[:300], y[:300]).staged_decision_function(X[300:])
    assert_allclose(history, [pairwise_loss(scores, y[300:]) for scores in stages], atol=5e-4)
    assert model.n_estimators_ == 6 + history[5:].argmin()
    assert_array_equal(history, stopped(algorithm, X, y).history_["validation"])


@pytest.mark.parametrize("seed", range(8))
def test_a_handful_of_validation_positives_cannot_end_a_fit_at_the_start(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((15_000, 5))
    y = rng.logistic(size=15_000) < 1.2 * X[:, :3].sum(axis=1) - 7
    model = AdaBoostClassifier(early_stopping=True, random_state=seed).fit(X[:5000], y[:5000])
    assert metrics.roc_auc_score(y[5000:], model.decision_function(X[5000:])) > 0.78


@pytest.mark.parametrize(
    ("algorithm", "classes", "scoring"),
    [
        ("real", 2, "roc_auc"),
        ("real", 2, metrics.make_scorer(metrics.f1_score, pos_label="b")),
        ("samme", 3, "balanced_accuracy"),
        ("r2", 0, "neg_mean_absolute_error"),
    ],
)
def test_a_scorer_sees_the_model_of_each_round(algorithm, classes, scoring):
    X, y = problem(0, 500, classes=classes)
    y = np.array(["a", "b", "c"])[y] if classes else y
    weights = np.random.default_rng(0).random(200)
    model = stopped(algorithm, X, y, 8, weights, scoring=scoring)
    plain = estimator(algorithm, 8, **({} if classes else {"keep_best": False}))
    plain.fit(X[:300], y[:300])
    scorer = metrics.get_scorer(scoring)
    scores = [
        scorer(plain.truncate(n), X[300:], y[300:], sample_weight=weights) for n in range(1, 9)
    ]
    assert_allclose(model.history_["validation"], scores)
    assert scores[model.n_estimators_ - 1] == max(scores[5 if classes else 0 :])


def test_a_scorer_of_probabilities(on):
    X, y = problem(0, 800, classes=3)
    model = stopped("gentle", on(X), on(y), 8, scoring="neg_log_loss")
    loss = metrics.log_loss(y[300:], model.predict_proba(X[300:]))
    assert -model.history_["validation"][model.n_estimators_ - 1] == pytest.approx(loss, abs=0.03)


def test_a_scorer_that_cannot_score_is_an_error():
    X, y = problem(0, 500)
    with pytest.raises(ValueError, match="gave NaN"):
        stopped("real", X, y, scoring=lambda model, X, y: np.nan)
    with pytest.raises(ValueError, match="metric function"):
        stopped("real", X, y, scoring=metrics.roc_auc_score)


def test_a_file_keeps_a_scorers_name_but_no_code(tmp_path):
    X, y = problem(0, 500)
    for scoring, kept in [("roc_auc", "roc_auc"), (metrics.get_scorer("roc_auc"), "loss")]:
        model = stopped("real", X, y, scoring=scoring)
        model.save(tmp_path / "model.json")
        loaded = xpboost.load(tmp_path / "model.json")
        assert loaded.scoring == kept
        assert_array_equal(loaded.history_["validation"], model.history_["validation"])
        assert repr(pickle.loads(pickle.dumps(model)).scoring) == repr(scoring)


def test_a_regressors_medians_cost_in_proportion_to_its_rounds(monkeypatch):
    sizes, scores = [], RunningMedian.scores
    monkeypatch.setattr(
        RunningMedian, "scores", lambda r: sizes.append(len(r._leaves)) or scores(r)
    )
    model = AdaBoostRegressor(200, learning_rate=0.01, early_stopping=True, n_iter_no_change=200)
    assert len(model.fit(*problem(0, classes=0)).history_["train"]) == 200
    assert sum(sizes) / 2 < 7 * 200


@pytest.mark.parametrize("scoring", ["loss", "error"])
def test_a_round_is_measured_with_one_transfer(on, monkeypatch, scoring):
    kind, transfers, measure = type(on.backend), [], EarlyStopping._measure

    def counted(stopping):
        with monkeypatch.context() as patch:
            read = kind.read
            patch.setattr(kind, "read", lambda *given: transfers.append(1) or read(*given))
            measure(stopping)

    monkeypatch.setattr(EarlyStopping, "_measure", counted)
    stopped("discrete", *map(on, problem(0, 400)), 4, scoring=scoring)
    assert len(transfers) == 4
