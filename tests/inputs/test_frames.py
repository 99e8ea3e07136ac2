"""Data frames and categories."""

import datetime
import decimal
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import xpboost
from xpboost import AdaBoostClassifier
from xpboost._inputs import sources

from ..problems import ALGORITHMS, estimator, problem, rounds_of

pd, pl, pa = map(pytest.importorskip, ["pandas", "polars", "pyarrow"])
each_library = pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "pyarrow"]
)


def gappy(rng, values):
    return [None if rng.random() < 0.1 else value for value in values.tolist()]


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    city, age = rng.choice(["Åre", "Bern", "Cork", 'D"a', "Eger"], 600), rng.integers(18, 80, 600)
    day = np.datetime64("2020-01-01T00:00:00", "us") + rng.integers(10**14, size=600).astype(
        "m8[us]"
    )
    member = rng.random(600) < 0.5
    signal = np.isin(city, ["Åre", "Cork"]) + age / 40 + member + (day > np.sort(day)[300])
    columns = {"city": city, "age": age, "day": day, "member": member, "wait": day - day.min()}
    y = np.where(signal + rng.normal(0, 0.5, 600) > 2.7, "yes", "no")
    return {name: gappy(rng, values) for name, values in columns.items()}, y


@pytest.mark.parametrize("parameters", [{}, {"max_depth": 3}])
def test_every_library_and_dtype_gives_the_same_model(people, parameters):
    columns, y = people
    plain = pd.DataFrame(columns)
    backwards = pd.CategoricalDtype(["unused", *sorted(plain.city.dropna().unique())[::-1]])
    frames = [plain, plain.convert_dtypes(), plain.convert_dtypes(dtype_backend="pyarrow")]
    frames += [plain.astype({"city": backwards}), plain.astype(object), plain.set_index(y)]
    frames += [pl.DataFrame(columns), pa.table(columns)]
    frames += [
        pl.DataFrame(columns).cast({"city": kind})
        for kind in (pl.Categorical, pl.Enum(backwards.categories))
    ]
    expected = AdaBoostClassifier(30, **parameters).fit(plain, y)
    assert expected.feature_names_in_.tolist() == list(columns)
    assert expected.feature_importances_[:2].all()
    for frame in frames:
        assert rounds_of(AdaBoostClassifier(30, **parameters).fit(frame, y)) == rounds_of(expected)
        assert_array_equal(expected.decision_function(frame), expected.decision_function(plain))


@each_library
@pytest.mark.parametrize("columnwise_rows", [0, 10**6])
def test_columns_keep_their_precision(frame, monkeypatch, columnwise_rows):
    monkeypatch.setattr(sources, "_COLUMNWISE_ROWS", columnwise_rows)
    X = frame({"single": np.ones(2, np.float32), "large": np.array([2**40, 2**40 + 1])})
    assert AdaBoostClassifier().fit(X, [0, 1]).predict(X).tolist() == [0, 1]
    with pytest.raises(ValueError, match="Column 'huge' has values that differ too little"):
        AdaBoostClassifier().fit(frame({"a": [0.5, 0.5], "huge": [2**53, 2**53 + 1]}), [0, 1])


@each_library
def test_a_numeric_frame_gives_the_arrays_model(frame):
    X, y = problem(0, 21_000, "gaps")
    table = frame({f"c{j}": X[:, j] for j in range(5)})
    model, expected = (AdaBoostClassifier(5).fit(form, y) for form in (table, X))
    assert rounds_of(model) == rounds_of(expected)
    assert_array_equal(model.decision_function(table), expected.decision_function(X))


@each_library
def test_the_unit_of_dates_changes_no_answer(frame):
    times = np.datetime64("1969-12-31T23:59:59.000") + np.arange(2000) * np.timedelta64(7, "ms")
    y = np.arange(2000) // 150 % 2
    model = AdaBoostClassifier(40).fit(frame({"t": times}), y)
    expected = model.decision_function(frame({"t": times}))
    assert len(np.unique(expected)) > 5
    for unit in ("us", "ns"):
        assert_array_equal(
            model.decision_function(frame({"t": times.astype(f"M8[{unit}]")})), expected
        )


def test_time_zones_and_plain_dates():
    times = pd.Series(pd.date_range("2024-03-30", periods=6, freq="D", tz="UTC"))
    model = AdaBoostClassifier().fit(pd.DataFrame({"t": times}), [0, 0, 0, 1, 1, 1])
    assert "t <= 2024-04-01T12:00" in repr(model.estimators_[0])
    elsewhere = pd.DataFrame({"t": times.dt.tz_convert("Pacific/Kiritimati")})
    dates = [datetime.date(2024, 3, 30) + datetime.timedelta(days) for days in range(6)]
    for X in (
        elsewhere,
        pl.from_pandas(elsewhere),
        pl.DataFrame({"t": dates}),
        pd.DataFrame({"t": dates}),
    ):
        assert model.predict(X).tolist() == [0, 0, 0, 1, 1, 1]


@each_library
def test_unseen_categories_and_empty_columns_are_missing(frame, people):
    columns, y = people
    model = AdaBoostClassifier(30).fit(frame(columns), y)
    row = {name: [next(v for v in values if v is not None)] for name, values in columns.items()}

    def score(**changes):
        return model.decision_function(frame(row | changes))[0]

    assert score(city=["Oslo"]) == score(city=[None]) == score(city=[np.nan])
    assert score(age=[None]) == score(age=[np.nan])
    assert score(day=[None]) == score(day=[np.nan])


@each_library
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: {"age": c["age"]} | c, "same order.*\n- age\n- city\n$"),
        (lambda c: {k.replace("age", "years"): v for k, v in c.items()}, "years\n.*\n- age"),
        (lambda c: c | {"extra": c["age"]}, "unseen at fit time:\n- extra"),
        (lambda c: {k: v for k, v in c.items() if k != "day"}, "now missing:\n- day"),
        (lambda c: c | {"age": c["city"]}, "'age' held numbers at fit, but holds text"),
        (lambda c: c | {"city": c["age"]}, "'city' held text at fit, but holds numbers"),
        (lambda c: c | {"day": c["age"]}, "'day' held dates at fit, but holds numbers"),
    ],
)
def test_changed_columns_are_named(frame, people, change, message):
    columns, y = people
    model = AdaBoostClassifier(20).fit(frame(columns), y)
    with pytest.raises(ValueError, match=message):
        model.predict(frame(change(columns)))


@each_library
def test_a_column_of_lists_is_named(frame):
    with pytest.raises(TypeError, match="Column 'tags'"):
        AdaBoostClassifier().fit(frame({"a": [1, 2], "tags": [[1], [2, 3]]}), [0, 1])


def test_other_bad_frames():
    with pytest.raises(ValueError, match="Column 'z' holds complex"):
        AdaBoostClassifier().fit(pd.DataFrame({"z": [1j, 2j]}), [0, 1])
    with pytest.raises(TypeError, match="Column 'm' holds date, int"):
        AdaBoostClassifier().fit(pd.DataFrame({"m": [1, datetime.date.min]}), [0, 1])
    with pytest.raises(TypeError, match="lazy"):
        AdaBoostClassifier().fit(pl.LazyFrame({"a": [1, 2]}), [0, 1])
    with pytest.raises(ValueError, match=r"does not have: \['b', 7\]"):
        AdaBoostClassifier(categorical_features=["b", 7]).fit(pd.DataFrame({"a": [1, 2]}), [0, 1])


def test_codes_can_be_declared_by_name_position_or_mask(on):
    codes = np.tile([10, -3, 7, 1000], 30)
    y = np.isin(codes, [10, -3])
    array = np.column_stack([np.zeros(120), codes])
    frame = pd.DataFrame(array, columns=["a", "code"])
    for X, declared in [(frame, ["code"]), (on(array), [1]), (on(array), [False, True])]:
        model = AdaBoostClassifier(categorical_features=declared).fit(X, y)
        assert (model.estimators_[0].categories, model.score(X, y)) == ([7, 1000], 1)
    assert_array_equal(on.back(X)[:, 1], codes)


def test_intervals_are_categories():
    X = pd.DataFrame({"band": pd.cut(np.arange(90), 3).as_unordered()})
    assert AdaBoostClassifier().fit(X, np.arange(90) // 30 == 1).n_estimators_ == 1


def test_many_classes_group_categories():
    codes = np.arange(2400) % 24
    X = pd.DataFrame({"c": pd.Categorical(codes)})
    for algorithm in ALGORITHMS:
        assert estimator(algorithm, 60, max_depth=2).fit(X, codes % 12).score(X, codes % 12) == 1


THIRDS = np.arange(300) % 3
MIDDLE = THIRDS == 1
MOMENTS = np.datetime64("2024-01-01T00:00:00", "ms") + THIRDS * np.timedelta64(1500, "ms")
UTC = pd.Series(MOMENTS).dt.tz_localize("UTC")


@pytest.mark.parametrize("labels", [[0, 1], ["a", 1], [("a", "min"), ("a", "max")]])
def test_labels_that_are_not_strings_are_checked_too(labels, tmp_path):
    X = pd.DataFrame(dict(zip(labels, [MIDDLE * 1.0, THIRDS * 0.0], strict=True)))
    AdaBoostClassifier().fit(X, MIDDLE).save(tmp_path / "model.json")
    model = xpboost.load(tmp_path / "model.json")
    assert not hasattr(model, "feature_names_in_")
    assert model.score(X, MIDDLE) == model.score(X.to_numpy(), MIDDLE) == 1
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[labels[::-1]])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pd.cut(THIRDS, [-1, 0, 1, 2]), pd.cut(THIRDS, [-1.0, 0.0, 1.0, 2.0])),
        (pd.Categorical(UTC), pd.Categorical(UTC.dt.tz_convert("Asia/Tokyo"))),
        (pd.Categorical(MOMENTS), MOMENTS.astype("M8[ns]")),
        (np.array(["a", "b", "c"])[THIRDS], np.array([b"a", b"b", b"c"])[THIRDS]),
        (pd.Categorical([decimal.Decimal(k) / 2 for k in THIRDS.tolist()]), THIRDS / 2),
        (THIRDS, pd.Categorical(THIRDS)),
        (
            pd.period_range("2024-01", periods=3, freq="M")[THIRDS],
            pd.date_range("2024-01", periods=3, freq="MS")[THIRDS],
        ),
        ([datetime.time(k) for k in THIRDS], pd.to_timedelta(THIRDS, "h")),
    ],
)
def test_equal_values_in_another_dtype_are_the_same_values(first, second):
    model = AdaBoostClassifier(10).fit(pd.DataFrame({"c": first}), MIDDLE)
    assert model.score(pd.DataFrame({"c": second}), MIDDLE) == 1


@each_library
@pytest.mark.parametrize("nothing", [None, np.nan])
def test_a_column_with_no_value_at_fit_may_hold_anything(frame, nothing):
    model = AdaBoostClassifier().fit(frame({"a": MIDDLE * 1.0, "b": [nothing] * 300}), MIDDLE)
    for later in ("text", 1.5, datetime.date.min):
        assert model.predict(frame({"a": [1.0], "b": [later]})).tolist() == [True]


def test_arrow_views_and_record_batches():
    X = pa.table({"c": pa.array(["a", None, "b"] * 100, pa.string_view()), "d": THIRDS})
    model = AdaBoostClassifier().fit(X.to_batches()[0], MIDDLE)
    assert (model.feature_names_in_.tolist(), model.score(X, MIDDLE)) == (["c", "d"], 1)


def test_a_warm_start_checks_precision_too():
    model = AdaBoostClassifier(2, warm_start=True).fit(pd.DataFrame({"c": THIRDS}), MIDDLE)
    with pytest.raises(ValueError, match="differ too little"):
        model.set_params(n_estimators=3).fit(pd.DataFrame({"c": 2**60 + THIRDS}), MIDDLE)


@pytest.mark.parametrize("values", [THIRDS + 0.5, THIRDS, MOMENTS.astype(object)])
def test_an_object_column_is_judged_by_all_its_cells(values):
    late = pd.DataFrame({"c": pd.Series([None] * 150 + values[150:].tolist(), dtype=object)})
    typed = pd.DataFrame({"c": pd.Series(values.tolist()).where(np.arange(300) >= 150)})
    model, expected = (AdaBoostClassifier(5).fit(X, MIDDLE) for X in (late, typed))
    assert rounds_of(model) == rounds_of(expected)
    assert model._model.schema == expected._model.schema


def test_labels_with_the_same_spelling_are_refused():
    with pytest.raises(ValueError, match="several columns whose label is spelled '1'"):
        AdaBoostClassifier().fit(pd.DataFrame({1: THIRDS, "1": THIRDS}), MIDDLE)


def test_the_codes_of_an_ordered_type_follow_its_order(tmp_path):
    levels = ["low", "unused", "middle", "high"]
    sizes = pd.Categorical(np.array(["low", "middle", "high"])[THIRDS], levels, ordered=True)
    X = pd.DataFrame({"a": 0.0, "size": sizes})
    arrow = pa.table(X)
    for frame in (X, arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype)):
        AdaBoostClassifier(3).fit(frame, THIRDS > 0).save(tmp_path / "model.json")
        model = xpboost.load(tmp_path / "model.json")
        schema = model._model.schema
        assert (list(schema.codes[1].items()), schema.ordered) == (
            list(zip(levels, range(4), strict=True)),
            {1},
        )
        assert model.score(X.astype({"size": str}), THIRDS > 0) == 1
    halves = [schema.part(range(1)), schema.part(range(1, 2))]
    assert replace(schema.joined(halves), shares=schema.shares) == schema
    enum = pl.DataFrame({"size": pl.Series(list(sizes), dtype=pl.Enum(levels))})
    assert not AdaBoostClassifier(3).fit(enum, MIDDLE)._model.schema.ordered


def test_a_frame_of_sparse_columns_stays_sparse():
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((15_000, 400), density=2e-3, random_state=rng)
    dense = np.where(rng.random(15_000) < 0.1, np.nan, rng.standard_normal(15_000))
    X = pd.DataFrame.sparse.from_spmatrix(matrix).astype(pd.SparseDtype(float, 0.0))
    X[400] = dense
    y = matrix @ rng.standard_normal(400) + (dense > 1) > 0
    tracemalloc.start()
    model = AdaBoostClassifier(5).fit(X, y)
    scores = model.decision_function(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 24e6  # dense, it is 48 MB
    whole = sparse.hstack([matrix, dense[:, None]])
    assert_array_equal(scores, AdaBoostClassifier(5).fit(whole, y).decision_function(whole))


@pytest.mark.parametrize("declared", ["from_dtype", ["c"]])
@pytest.mark.parametrize("fill", [0, 1, np.nan])
def test_sparse_columns_give_the_dense_model(fill, declared):
    dense = pd.DataFrame({"c": THIRDS * 1.0, "d": np.where(np.arange(300) % 7, 0, np.nan)})
    X, y = dense.astype(pd.SparseDtype(float, fill)), MIDDLE | dense.d.isna()
    model, expected = (
        AdaBoostClassifier(5, categorical_features=declared).fit(form, y) for form in (X, dense)
    )
    assert rounds_of(model) == rounds_of(expected)
    assert_array_equal(expected.decision_function(X), expected.decision_function(dense))
