"""The exported SELECT, run in SQLite and DuckDB, against the model that it came from."""

import contextlib
import sqlite3
import sys
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose

from xpboost import AdaBoostClassifier, AdaBoostRegressor
from xpboost._model.ensemble import Ensemble, Learner, Node, Split
from xpboost.sql import to_sql

from .problems import estimator, problem

pd, duckdb = map(pytest.importorskip, ["pandas", "duckdb"])
LARGEST = sys.float_info.max


@pytest.fixture(params=["sqlite", "duckdb"])
def database(request):
    if request.param == "sqlite":
        connection = sqlite3.connect(":memory:")
    else:
        connection = duckdb.connect(config={"threads": 1})
    with contextlib.closing(connection):
        yield connection


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def store(database, frame, table="table", types=None):
    """A table of the frame. A float's NaN is sent as NaN, and any other gap as NULL."""
    by_kind = {"f": "DOUBLE", "i": "BIGINT", "b": "BOOLEAN"}
    types = {name: by_kind.get(frame[name].dtype.kind, "TEXT") for name in frame} | (types or {})
    listed = ", ".join(f"{quoted(name)} {kind}" for name, kind in types.items())
    database.execute(f"CREATE TABLE {quoted(table)} ({listed})")
    columns = [
        [None if frame[name].dtype.kind != "f" and pd.isna(x) else x for x in frame[name].tolist()]
        for name in frame
    ]
    if isinstance(database, sqlite3.Connection):
        marks = ", ".join("?" * len(columns))
        database.executemany(
            f"INSERT INTO {quoted(table)} VALUES ({marks})", zip(*columns, strict=True)
        )
    else:
        arrow = pytest.importorskip("pyarrow").table(columns, list(map(str, range(len(columns)))))
        database.register("given", arrow)
        database.execute(f"INSERT INTO {quoted(table)} SELECT * FROM given")


def run(database, query):
    cursor = database.execute(query)
    return pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])


def check(database, model, X, stored=None, table="table", types=None):
    """The query gives the model's scores, labels and probabilities."""
    frame = pd.DataFrame(X).add_prefix("x") if isinstance(X, np.ndarray) else X
    store(database, frame if stored is None else stored, table, types)
    result = run(database, to_sql(model, table))
    scores = result.filter(regex="^score").to_numpy(float)
    assert_allclose(scores, model.decision_function(X).reshape(len(X), -1), rtol=0, atol=1e-9)
    assert result["label"].tolist() == model.predict(X).tolist()
    if len(model.classes_) == 2:
        assert_allclose(result["probability"], model.predict_proba(X)[:, 1], rtol=0, atol=1e-9)
    return result


def around_every_threshold(model, X):
    """Rows of X, changed to lie on, just below and just above each threshold, and at the ends."""
    nodes = (node for learner in model._model.ensemble.learners for node in learner.nodes)
    cuts = {(n.split.feature, n.split.threshold) for n in nodes if n.split is not None}
    ends = [np.nan, np.inf, -np.inf, LARGEST, -LARGEST, 0.0]
    cells = [(feature, end) for feature in range(X.shape[1]) for end in ends]
    with np.errstate(over="ignore"):
        for feature, threshold in sorted(cuts):
            beside = np.nextafter(threshold, [-np.inf, threshold, np.inf])
            cells += [(feature, value) for value in beside]
    rows = X[np.arange(len(cells)) % len(X)]
    for row, (feature, value) in zip(rows, cells, strict=True):
        row[feature] = value
    return rows


def with_learners(model, trees):
    """The model with other trees, given as nested (split, left, right), and random leaf values."""
    rng, learners = np.random.default_rng(0), []
    for tree in trees:
        parts, nodes = [tree], []
        for part in parts:
            nodes.append(Node(0.5) if part is None else Node(0.5, part[0], len(parts)))
            parts += [] if part is None else part[1:]
        learners.append(Learner(nodes, rng.normal(size=(parts.count(None), 1)), 1.0, 0.1))
    model._model = replace(model._model, ensemble=Ensemble(learners, np.array([0.25])))
    return model


@pytest.mark.parametrize(
    ("algorithm", "classes", "depth"),
    [
        ("discrete", 2, 1),
        ("discrete", 4, 1),
        ("real", 2, 4),
        ("gentle", 3, 2),
        ("samme", 2, 1),
        ("samme", 3, 3),
    ],
)
def test_scores_on_and_beside_every_threshold(database, algorithm, classes, depth):
    X, y = problem(0, 300, "gaps", classes)
    model = estimator(algorithm, 15, max_depth=depth, categorical_features=[2]).fit(X, y)
    check(database, model, np.vstack([X, around_every_threshold(model, X)]))


@pytest.fixture(scope="module")
def long_model():
    X, y = problem(0, 60, "gaps")
    y ^= np.arange(60) % 3 == 0
    return AdaBoostClassifier(2000, learning_rate=0.1).fit(X, y), X


def test_2000_rounds_of_stumps(database, long_model):
    model, X = long_model
    assert model.n_estimators_ == 2000
    check(database, model, around_every_threshold(model, X))


def test_2000_rounds_of_trees(database):
    rng, (X, y) = np.random.default_rng(0), problem(0, 60, "gaps")

    def branch(left=None, right=None):
        feature, tenths, missing_left = rng.integers([0, -10, 0], [X.shape[1], 10, 2]).tolist()
        return Split(feature, tenths / 10, bool(missing_left)), left, right

    # Drawing the trees, with one or both children split, takes far less time than fitting them.
    sides = [(True, False), (False, True), (True, True)]
    trees = [branch(*(branch() if own else None for own in sides[i % 3])) for i in range(2000)]
    model = with_learners(AdaBoostClassifier(1).fit(X, y), trees)
    check(database, model, around_every_threshold(model, X))


@pytest.mark.parametrize("features", [1, 200])
def test_2000_different_stumps(database, features):
    X = np.random.default_rng(0).normal(size=(6, features))
    splits = [Split(i % features, i / 500 - 2, i % 3 == 0) for i in range(2000)]
    model = with_learners(
        AdaBoostClassifier(1).fit(X, [0, 1] * 3), [(split, None, None) for split in splits]
    )
    check(database, model, around_every_threshold(model, X) if features == 1 else X)


def test_stumps_are_one_case_per_feature():
    model = AdaBoostClassifier(60).fit(*problem(0))
    query = to_sql(model, "table")
    assert query.startswith("SELECT")
    assert query.count("+ CASE") == len(model.shape_functions())


def test_the_deepest_tree(database):
    tree = None
    for level in range(1, 33):
        split = Split(0, (-1.0) ** level * level, level % 3 == 0)
        tree = (split, None, tree) if level % 2 else (split, tree, None)
    X = np.array([[0.0], [1.0]])
    model = with_learners(AdaBoostClassifier(1).fit(X, [0, 1]), [tree])
    assert check(database, model, around_every_threshold(model, X))["score"].nunique() == 33


@pytest.mark.parametrize("deep", [False, True])
def test_extreme_thresholds_and_empty_sets(database, deep):
    X = np.array([[0.0, 0.5], [1, np.inf], [2, -np.inf], [3, 7]] * 20)
    model = AdaBoostClassifier(1, categorical_features=[1]).fit(X, [0, 1, 1, 0] * 20)
    count = model._model.schema.n_categories(1)
    thresholds = [np.inf, -np.inf, LARGEST, -LARGEST, 0.0, 5e-324, -2.2330567153039177e-296]
    sets = [np.zeros(count, bool), np.ones(count, bool), *np.eye(count, dtype=bool)]
    splits = [Split(0, t, missing) for t in thresholds for missing in (False, True)]
    splits += [Split(1, np.inf, missing, own) for own in sets for missing in (False, True)]
    below = (Split(0, 1.5, True), None, None) if deep else None
    sides = [(below, None), (None, below)]
    with_learners(model, [(split, *children) for split in splits for children in sides])
    check(database, model, np.vstack([X[:4], around_every_threshold(model, X)]))


@pytest.mark.parametrize(("classes", "depth"), [(2, 1), (3, 3)])
def test_names_and_values_stay_text(database, classes, depth):
    rng = np.random.default_rng(0)
    words = [
        "it's",
        '"',
        "'); DROP TABLE t; --",
        "NULL",
        "",
        "a\\",
        "%s ? :x $1",
        "new\nline",
        "中",
    ]
    names = ["select", 'a "b"', "'; --", "score", "label", "t.x", "kept_0", "sum_0", "/*\n"]
    codes = rng.integers(len(words), size=(900, len(names)))
    X = pd.DataFrame(np.array(words, object)[codes], columns=names)
    X[names[::2]] = codes[:, ::2] / 2
    total = rng.normal(size=len(words))[codes].sum(axis=1)
    y = np.array(words)[np.searchsorted(np.quantile(total, np.arange(1, classes) / classes), total)]
    model = AdaBoostClassifier(40, max_depth=depth, algorithm="gentle").fit(X, y)
    assert model.feature_importances_.all()
    X = X.mask(rng.random(X.shape) < 0.1)
    X.loc[::9, 'a "b"'] = "unseen"
    check(database, model, X, table='from "where"')

    keep = {"kept_0": "order", "label": "old label"}
    result = run(database, to_sql(model, ("main", 'from "where"'), keep=keep))
    assert list(result)[:2] == ["order", "old label"]
    assert_allclose(result.iloc[:, :2].to_numpy(float), X[list(keep)])


@pytest.mark.parametrize("categorical", [[], ["flag", "count"]])
def test_column_types(database, categorical):
    rng = np.random.default_rng(0)
    cents, steps = rng.integers(0, 30, 600), rng.integers(0, 8, 600)
    X = pd.DataFrame(
        {
            "single": np.float32(0.1) + np.float32(2**-27) * steps.astype(np.float32),
            "count": rng.integers(-3, 3, 600),
            "large": 2**60 + 1 + 1024 * rng.integers(0, 5, 600),
            "flag": rng.random(600) < 0.5,
            "price": [Decimal(int(cent)) / 100 for cent in cents],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9, 600), "D"),
        }
    )
    ranks = X.rank(pct=True).sum(axis=1)
    model = AdaBoostClassifier(60, algorithm="gentle", categorical_features=categorical)
    assert model.fit(X, ranks > ranks.median()).feature_importances_.all()
    seconds = (X["day"] - pd.Timestamp(0)) // pd.Timedelta(seconds=1)
    stored = X.assign(price=X["price"].astype(str), day=seconds)
    types = {"single": "REAL", "count": "TINYINT", "price": "DECIMAL(9, 2)"}
    check(database, model, X, stored, types=types)


def test_null_is_missing_as_nan_is(database):
    X, y = problem(0, 300, "gaps")
    model = AdaBoostClassifier(20).fit(X, y)
    stored = pd.DataFrame(X).add_prefix("x").astype(object)
    check(database, model, X, stored, types=dict.fromkeys(stored, "DOUBLE"))


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_sqlite_reads_numbers_in_text_and_takes_blanks_as_missing(database):
    X = np.array([[-2.5], [0], [9], [10], [np.nan], [np.nan]] * 5)
    model = AdaBoostClassifier(20).fit(X, [0, 1, 0, 1, 2, 2] * 5)
    check(database, model, X[:6], pd.DataFrame({"x0": ["-2.5", "0.0", "9", "10", " ", "N/A"]}))


@pytest.mark.parametrize("y", [[7, 7, 7, 7], [False, True, True, True], [1.0, 2.0, 2.0, 3.0]])
@pytest.mark.filterwarnings("ignore:No split did better")
def test_a_model_with_no_split(database, y):
    X = np.zeros((4, 1))
    check(database, AdaBoostClassifier(5).fit(X, y), X)


def test_many_classes_get_a_column_each(database):
    X, y = problem(0, 600, classes=60)
    result = check(database, AdaBoostClassifier(5).fit(X, y + 100), X[:100])
    assert list(result) == [*(f"score_{label}" for label in range(100, 160)), "label"]


def test_classes_that_differ_only_by_case_are_numbered(database):
    X, y = problem(0, classes=3)
    result = check(database, AdaBoostClassifier(5).fit(X, np.array(["A", "a", "b"])[y]), X)
    assert list(result) == ["score_0", "score_1", "score_2", "label"]


def test_keys_are_kept_and_columns_can_have_other_names(database):
    X, y = problem(0)
    model = AdaBoostClassifier(20).fit(X[:, :2], y)
    store(database, pd.DataFrame({"id": range(300), "age": X[:, 0], "x1": X[:, 1]}))
    query = to_sql(model, "table", keep="id", columns={"x0": "age"})
    result = run(database, f"SELECT * FROM ({query}) AS scored ORDER BY id DESC")
    assert list(result) == ["id", "score", "label", "probability"]
    assert_allclose(result["score"], model.decision_function(X[::-1, :2]), rtol=0, atol=1e-9)
    with pytest.raises((sqlite3.Error, duckdb.Error), match="x0"):
        run(database, to_sql(model, "table"))


def test_what_cannot_be_exported_is_refused():
    X, y = problem(0)
    with pytest.raises(TypeError, match="weighted median"):
        to_sql(AdaBoostRegressor(2).fit(X, y), "table")
    with pytest.raises(TypeError, match="not str"):
        to_sql("table", AdaBoostClassifier())
    with pytest.raises(ValueError, match="not fitted"):
        to_sql(AdaBoostClassifier(), "table")
    model = AdaBoostClassifier(20).fit(X, y)
    for arguments, message in [
        ({"keep": ["Label"]}, "several columns named 'Label'"),
        ({"keep": [0]}, "must be a string"),
        ({"columns": {"age": "x0"}}, r"does not have: \['age'\]"),
        ({"columns": {"x0": "X1"}}, "only by case"),
        ({"columns": {"x0": ""}}, "is empty"),
        ({"columns": {"x0": "a\0b"}}, "NUL"),
    ]:
        with pytest.raises(ValueError, match=message):
            to_sql(model, "table", **arguments)


@pytest.mark.parametrize("depth", [1, 3])
def test_a_summed_regressor(database, depth):
    X, y = problem(0, 200, "gaps", 0)
    frame = pd.DataFrame(X).add_prefix("x")
    model = estimator("ls", 40, max_depth=depth).fit(frame, y)
    store(database, frame.assign(row=range(200)))
    scored = run(database, to_sql(model, "table", keep="row")).sort_values("row")
    assert list(scored) == ["row", "score"]
    assert_allclose(scored["score"], model.predict(frame), rtol=0, atol=1e-9)
