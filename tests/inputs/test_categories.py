"""Columns of many categories, which are cross-fitted, and ordered ones."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

import xpboost
from xpboost import AdaBoostClassifier, AdaBoostRegressor
from xpboost._categories import equal_rows, folds
from xpboost._inputs import categories
from xpboost._model.document import FormatError, from_document, to_document

from ..problems import ALGORITHMS, assert_same_model, estimator, rounds_of, splits_of

pd = pytest.importorskip("pandas")


def levelled(levels, rows, spread, classes=2, seed=0):
    """X and y, and 4,000 more rows of each. Column 3 holds codes, each with a normal effect."""
    rng = np.random.default_rng(seed)
    numbers, codes = rng.standard_normal((rows + 4000, 3)), rng.integers(levels, size=rows + 4000)
    effects = spread * rng.standard_normal((levels, max(classes, 1)))[codes]
    if classes > 2:
        y = np.argmax(
            numbers[:, np.arange(classes) % 3] + effects + rng.gumbel(size=effects.shape), 1
        )
    else:
        y = numbers.sum(axis=1) / 2 - 1 + effects[:, 0] + rng.logistic(size=len(codes))
        y = (y > 0) * 1 if classes else y
    X = np.column_stack([numbers, codes])
    return X[:rows], y[:rows], X[rows:], y[rows:]


def coded(algorithm="discrete", rounds=40, **parameters):
    return estimator(algorithm, rounds, **{"categorical_features": [3]} | parameters)


def loss(model, X, y):
    """The log loss, or a regressor's share of unexplained variance."""
    if isinstance(model, AdaBoostRegressor):
        return 1 - model.score(X, y)
    return log_loss(y, model.predict_proba(X))


def cost_of_the_column(algorithm, X, y, new, truth, weights=None, rounds=40):
    kept, dropped = coded(algorithm, rounds), estimator(algorithm, rounds)
    without = loss(dropped.fit(X[:, :3], y, weights), new[:, :3], truth)
    return loss(kept.fit(X, y, weights), new, truth) - without


def loss_above_target_encoder(algorithm, X, y, new, truth):
    encoded = X.copy()
    for rest, fold in KFold().split(X):  # the rows are in random order already
        encoder = TargetEncoder().fit(X[rest, 3:], y[rest])
        encoded[fold, 3:] = encoder.transform(X[fold, 3:])
    later = np.column_stack([new[:, :3], TargetEncoder().fit(X[:, 3:], y).transform(new[:, 3:])])
    reference = loss(estimator(algorithm, 40).fit(encoded, y), later, truth)
    return loss(coded(algorithm).fit(X, y), new, truth) - reference


def origins(model):
    return [
        node["origin"] for each in rounds_of(model) for node in each["nodes"] if "origin" in node
    ]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("levels", "rows", "spread"), [(600, 6000, 2), (100, 1000, 0.7)])
def test_many_categories_do_as_well_as_a_target_encoder(algorithm, levels, rows, spread):
    X, y, new, truth = levelled(levels, rows, spread)
    assert loss_above_target_encoder(algorithm, X, y, new, truth) < 0.01


@pytest.mark.parametrize("weights", ["none", "real", "whole"])
@pytest.mark.parametrize(("levels", "rows"), [(30, 200), (30, 4000), (3000, 4000)])
@pytest.mark.parametrize("classes", [2, 4, 0])
def test_meaningless_categories_do_no_harm(classes, levels, rows, weights):
    rng = np.random.default_rng(0)
    weights = {"real": rng.lognormal(size=rows), "whole": rng.integers(1, 2000, rows)}.get(weights)
    problem = levelled(levels, rows, 0, classes)
    algorithm, rounds = ("gentle", 30) if classes else ("r2", 4)
    assert cost_of_the_column(algorithm, *problem, weights, rounds) < 0.01


@pytest.mark.filterwarnings("ignore:No split did better")
@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize("values", [1, 2])
def test_rows_that_are_equal_by_coincidence_are_separate_observations(values, spread):
    X, y, new, truth = levelled(300, 3000, spread)
    for table in (X, new):
        table[:, :3] = table[:, :3] > 0 if values == 2 else 0
    assert cost_of_the_column("gentle", X, y, new, truth) < 0.01
    assert loss_above_target_encoder("gentle", X, y, new, truth) < 0.01


@pytest.mark.parametrize("spread", [0, 1])
def test_survey_weights_on_coarse_features_are_not_taken_for_counts(spread):
    X, y, new, truth = levelled(300, 3000, spread)
    X[:, :3], new[:, :3] = X[:, :3] > 0, new[:, :3] > 0
    weights = np.random.default_rng(0).integers(500, 1500, 3000)
    whole, scaled = (loss(coded().fit(X, y, w), new, truth) for w in (weights, weights / 1000))
    assert whole < scaled + 0.01


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("classes", [2, 12, 0])
def test_a_column_that_decides_the_label_is_learned(classes, noise):
    rng = np.random.default_rng(0)
    codes = rng.permutation(12_000) % 300
    truth = rng.integers(classes or 4, size=300)[codes]
    y = np.where(rng.random(12_000) < noise, rng.permutation(truth), truth)
    X = pd.DataFrame({"postcode": [f"P{code}" for code in codes]})
    model = AdaBoostClassifier(30, algorithm="real") if classes else AdaBoostRegressor(3)
    assert model.fit(X, y).score(X, truth) > 0.95


def test_a_copy_of_a_numeric_column_in_1500_levels_does_no_harm():
    X, y, new, truth = levelled(1, 10_000, 0)
    edges = np.quantile(X[:, 0], np.arange(1, 1500) / 1500)
    for table in (X, new):
        table[:, 3] = np.searchsorted(edges, table[:, 0]) * 7 % 1500
    assert cost_of_the_column("discrete", X, y, new, truth) < 0.01


@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize("copies", [1, 5])
def test_ids_are_neither_learned_nor_stored(copies, coarse, tmp_path):
    X, y, _, _ = levelled(1, 1000, 0)
    plain = pd.DataFrame(np.sign(X[:, :3]) if coarse else X[:, :3]).add_prefix("x")
    named = plain.assign(id=[f"row {number}" for number in range(1000)])
    rows = np.repeat(np.arange(1000), copies)
    expected = AdaBoostClassifier(10).fit(plain, y, np.full(1000, copies))
    for arguments in [(named.iloc[rows], y[rows]), (named, y, np.full(1000, copies))]:
        AdaBoostClassifier(10).fit(*arguments).save(tmp_path / "model.json")
        assert "row 1" not in (tmp_path / "model.json").read_text()
        assert_same_model(xpboost.load(tmp_path / "model.json"), expected)


def test_common_values_among_ids_are_kept():
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.3
    tickets = [f"staff {n % 12}" if staff else f"T{n}" for n, staff in enumerate(y)]
    X = pd.DataFrame({"x": rng.random(2000), "ticket": tickets})
    model = AdaBoostClassifier().fit(X, y, np.full(2000, 3))
    assert len(model._model.schema.codes[1]) == 12
    assert model.score(X, y) == 1


@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize(("algorithm", "classes"), [("real", 2), ("discrete", 3), ("r2", 0)])
def test_order_does_not_matter_and_weights_equal_repeats(algorithm, classes, coarse):
    X, y, _, _ = levelled(60, 900, 2, classes)
    if coarse:
        X[:, :3], y = X[:, :3] > 0, np.rint(y)
    rng = np.random.default_rng(0)
    counts = rng.integers(4, size=900)
    rows = rng.permutation(np.repeat(np.arange(900), counts))
    weighted, repeated = (
        coded(algorithm, 8).fit(X, y, counts),
        coded(algorithm, 8).fit(X[rows], y[rows]),
    )
    assert origins(weighted)
    assert origins(weighted) == origins(repeated)
    assert_same_model(weighted, repeated)


@pytest.mark.parametrize("coarse", [False, True])
def test_every_backend_and_precision_gives_one_model(on, coarse):
    X, y, _, _ = levelled(25, 300, 3, 3)
    X = np.rint(X * [64, 64, 64, 1]) if not coarse else X * [0, 0, 0, 1]
    X[::17, 3] = np.nan
    weights = np.arange(300) % 3 + 1
    expected = coded("gentle", 4).fit(X + 0.0, y, weights)
    model = coded("gentle", 4).fit(on(X.astype(np.float32)), on(y), on(weights))
    assert origins(expected)
    assert rounds_of(model) == rounds_of(expected)


def test_threads_give_one_model():
    X, y, _, _ = levelled(2000, 40_000, 1)
    one, two = (coded(rounds=5, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert origins(one)
    assert rounds_of(one) == rounds_of(two)


@pytest.mark.parametrize(
    ("algorithm", "classes", "depth"), [("discrete", 2, 1), ("gentle", 4, 2), ("r2", 0, 3)]
)
def test_a_warm_start_continues_exactly(algorithm, classes, depth, tmp_path):
    X, y, new, _ = levelled(80, 1200, 2, classes)
    X, new = (pd.DataFrame(t).assign(id=[f"n{n}" for n in range(len(t))]) for t in (X, new))
    weights = np.full(1200, 2)
    whole = coded(algorithm, 10, max_depth=depth).fit(X, y, weights)
    coded(algorithm, 5, max_depth=depth).fit(X, y, weights).save(tmp_path / "model.json")
    model = xpboost.load(tmp_path / "model.json")
    assert origins(model)
    model.set_params(warm_start=True, n_estimators=10).fit(X, y, weights)
    assert origins(model) == origins(whole)
    assert_same_model(model, whole)
    assert_allclose(model.predict(new), whole.predict(new))


@pytest.mark.parametrize("classes", [2, 4])
def test_a_warm_start_on_other_rows_keeps_the_stored_sets(classes):
    X, y, new, truth = levelled(150, 3000, 1.5, classes)
    model = coded("gentle", 15, warm_start=True).fit(X[:1500], y[:1500])
    stored, before = rounds_of(model), loss(model, new, truth)
    model.set_params(n_estimators=30).fit(X, y)
    assert rounds_of(model)[:15] == stored
    assert loss(model, new, truth) < before


def test_a_format_1_model_continues_with_its_sets():
    folder = Path(__file__).parent / "format_1"
    X, y, _, _ = levelled(40, 400, 3)
    model = xpboost.load(folder / "many_categories.json").set_params(warm_start=True)
    model.set_params(n_estimators=12).fit(X, y)
    expected = json.loads((folder / "many_categories_continued.json").read_text())
    assert splits_of(model) == expected


def test_validation_rows_are_scored_as_predictions_are():
    X, y, new, truth = levelled(200, 2000, 2, 3)
    new[::9, 3] = 999
    model = coded("gentle", 12, early_stopping=True, scoring="error").fit(
        X, y, X_val=new, y_val=truth
    )
    errors = [np.mean(stage != truth) for stage in model.staged_predict(new)]
    assert origins(model)
    assert_allclose(model.history_["validation"][: len(errors)], errors)


def test_a_threshold_is_stored_as_a_set_and_unseen_values_are_missing():
    X, y, _, _ = levelled(100, 2000, 3)
    model = coded().fit(X, y)
    stump = model.estimators_[0]
    assert (stump.feature, stump.threshold) == (3, None)
    means = np.bincount(X[:, 3].astype(int), y) / np.bincount(X[:, 3].astype(int))
    assert means[stump.categories].mean() < 0.3 < 0.6 < np.delete(means, stump.categories).mean()
    unseen, missing = model.decision_function([[0, 0, 0, 100], [0, 0, 0, np.nan]])
    assert unseen == missing
    assert_allclose(model.contributions(X)[:, :-1].mean(axis=0), 0, atol=1e-10)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))


def test_well_filled_categories_are_searched_by_sets_without_folds(monkeypatch):
    monkeypatch.setattr(folds, "row_hashes", None)
    for levels, rows in [(8, 100), (12, 1000), (30, 14_000)]:
        model = coded(rounds=3).fit(*levelled(levels, rows, 3)[:2])
        assert model.estimators_[0].categories
        assert not origins(model)


def test_numbers_and_few_categories_are_never_hashed(monkeypatch):
    monkeypatch.setattr(equal_rows, "_scrambled", None)
    assert coded(rounds=3).fit(*levelled(8, 100, 3)[:2]).n_estimators_ == 3


def test_ordered_categories_are_split_by_thresholds(tmp_path):
    rng = np.random.default_rng(0)
    names = [f"grade {number}" for number in rng.permutation(100)]
    codes, noise = rng.integers(-1, 100, 300), rng.random(300)

    def frame(codes):
        return pd.DataFrame({"g": pd.Categorical.from_codes(codes, names, ordered=True)})

    assert (
        AdaBoostClassifier()
        .fit(frame(codes), codes > 50)
        .score(frame(np.arange(100)), np.arange(100) > 50)
        >= 0.98
    )
    y = np.sin(codes / 15) > noise - 0.5
    numbers = np.where(codes < 0, np.nan, codes)[:, None]
    expected = AdaBoostClassifier(12, max_depth=2).fit(numbers, y)
    AdaBoostClassifier(5, max_depth=2).fit(frame(codes), y).save(tmp_path / "model.json")
    model = xpboost.load(tmp_path / "model.json").set_params(warm_start=True, n_estimators=12)
    assert_allclose(
        model.fit(frame(codes), y).decision_function(frame(np.arange(-1, 100))),
        expected.decision_function(np.append(np.nan, np.arange(100))[:, None]),
    )


@pytest.mark.parametrize(
    ("origin", "message"),
    [
        ({"encoding": 1, "threshold": 0}, "encoding is out of range"),
        ({"encoding": 0}, "'threshold' is missing"),
        (None, "lacks the 'origin'"),
    ],
)
def test_a_stored_origin_is_checked(origin, message):
    document = to_document(coded().fit(*levelled(50, 500, 3)[:2])._model)
    node = document["rounds"][0]["nodes"][0]
    del node["origin"]
    node.update({"origin": origin} if origin else {})
    with pytest.raises(FormatError, match=message):
        from_document(document)


def test_too_many_categories_are_refused(monkeypatch):
    codes = np.arange(200_000) % 40_000
    model = AdaBoostClassifier(categorical_features=[0]).fit(codes[:, None], codes % 2)
    assert model.score(codes[:, None], codes % 2) == 1
    monkeypatch.setattr(categories, "MOST_CATEGORIES", 1000)
    with pytest.raises(ValueError, match="Column 0 has 40,000 categories"):
        model.fit(codes[:, None], codes % 2)
