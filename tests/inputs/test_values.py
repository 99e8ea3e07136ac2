"""Numbers, gaps and layouts of X."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from xpboost import AdaBoostClassifier, load

from ..problems import ALGORITHMS, estimator, problem, rounds_of


def column(values, dtype=None):
    return np.array(values, dtype)[:, None]


def neighbours(value, dtype):
    return column([value, np.nextafter(dtype(value), dtype(np.inf))], dtype)


@pytest.mark.parametrize(
    "X",
    [
        column([-np.inf, np.inf]),
        column([-np.inf, -1.7e308]),
        column([1.7e308, np.inf]),
        column([1e308, 1.7e308]),
        column([3e38, np.inf], np.float32),
        column(1.7e9 + np.arange(60)),
        column(1e-9 * np.arange(60)),
        neighbours(1.0, np.float64),
        neighbours(1 + 2.0**-52, np.float64),
        neighbours(0.0, np.float64),
        neighbours(1 + 2.0**-23, np.float32),
        column([100, 127], np.int8),
        column([2**24, 2**24 + 1], np.int32),
        column([2**53 - 1, 2**53], np.int64),
        column([2**60, 2**61], np.int64),
        column([False, True]),
    ],
    ids=lambda X: f"{X.dtype}:{X[0, 0]}",
)
@pytest.mark.parametrize("copies", [1, 300])
def test_one_stump_separates_different_values(on, X, copies):
    y = np.tile(np.arange(len(X)) >= len(X) / 2, copies)
    X = on(np.tile(X, (copies, 1)))
    assert_array_equal(on.back(AdaBoostClassifier(1).fit(X, on(y)).predict(X)), y)


def test_float16_near_its_maximum():
    X = column([65472, 65504], np.float16)
    assert AdaBoostClassifier(1).fit(X, [0, 1]).predict(X).tolist() == [0, 1]


@pytest.mark.parametrize("copies", [1, 1000])
def test_the_two_zeros_are_equal(on, copies):
    X = on(column([-0.0, 0.0, 0.0, 1] * copies))
    model = AdaBoostClassifier(5).fit(X, on([0, 1, 0, 1] * copies))
    assert {getattr(learner, "threshold", 0.5) for learner in model.estimators_} == {0.5}


def test_integers_that_float64_would_merge_are_refused(on):
    X = np.array([[0, 2**53], [0, 2**53 + 1]])
    for form in (on(X), X.astype(object), [[0.5, 2**53], [0.5, 2**53 + 1]], sparse.csr_array(X)):
        with pytest.raises(ValueError, match="Column 1 has values that differ too little"):
            AdaBoostClassifier().fit(form, [0, 1])


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("rows", [100, 600])
def test_precision_changes_no_answer(on, depth, rows):
    X, y = problem(0, rows, "gaps")
    single = (1 + np.rint(X * 20) * 2.0**-23).astype(np.float32)  # midpoints are not float32
    forms = [on(single), on(single.astype(np.float64))]
    models = [AdaBoostClassifier(10, max_depth=depth).fit(form, on(y)) for form in forms]
    assert rounds_of(models[0]) == rounds_of(models[1])
    assert_array_equal(*(on.back(models[0].decision_function(form)) for form in forms))


def test_every_layout_gives_the_same_model_and_is_left_unchanged(tmp_path):
    X, y = problem(0, 300, "ties")
    expected = AdaBoostClassifier(10).fit(X, y)
    read_only = X.copy()
    read_only.flags.writeable = False
    np.save(tmp_path / "X.npy", X)
    forms = [X.astype(dtype) for dtype in (np.int16, np.int64, object, ">f8", ">i4", np.longdouble)]
    forms += [X.tolist(), read_only, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2]]
    forms += [np.load(tmp_path / "X.npy", mmap_mode="r"), X[::-1].copy()[::-1], np.ma.array(X)]
    for form in forms:
        model = AdaBoostClassifier(10).fit(form, y)
        assert rounds_of(model) == rounds_of(expected)
        assert_array_equal(model.decision_function(form), expected.decision_function(X))
        assert_array_equal(np.asarray(form, float), X)


def test_every_spelling_of_a_gap():
    pd = pytest.importorskip("pandas")
    X, y = problem(0, 300, "gaps")
    expected = AdaBoostClassifier(10).fit(X, y)
    forms = [np.where(np.isnan(X), gap, X.astype(object)) for gap in (None, pd.NA, pd.NaT)]
    forms += [
        forms[0].tolist(),
        np.ma.array(np.nan_to_num(X), mask=np.isnan(X)),
        np.where(np.isnan(X), -np.nan, X),
    ]
    for form in forms:
        assert rounds_of(AdaBoostClassifier(10).fit(form, y)) == rounds_of(expected)
        assert_array_equal(expected.decision_function(form), expected.decision_function(X))


@pytest.mark.parametrize("y", [[0, 0, 1, 1, 0], [0, 0, 1, 1, 1], [0, 0, 0, 0, 1], [1, 1, 1, 1, 0]])
@pytest.mark.parametrize("copies", [1, 110])
def test_gaps_learn_their_side_or_stand_alone(on, y, copies):
    X = on(column([-np.inf, 1, 2, np.inf, np.nan] * copies))
    assert_array_equal(on.back(AdaBoostClassifier(1).fit(X, on(y * copies)).predict(X)), y * copies)


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize(("weights", "expected"), [(None, 1), ([9, 1, 1], 0), ([1, 1, 9], 1)])
def test_a_new_gap_goes_to_the_side_with_more_starting_weight(on, weights, expected, depth):
    for X in (column([0.0, 1, 2]), column([2.0, 1, 0])):
        model = AdaBoostClassifier(max_depth=depth).fit(on(X), on([0, 1, 1]), on(weights))
        assert on.back(model.predict(on([[np.nan]]))).tolist() == [expected]


def sparse_problem(classes):
    X, y = problem(0, 500, "gaps", classes)
    X[np.random.default_rng(0).random(X.shape) < [0.8, 0, 0.5, 0.2, 1]] = 0
    return np.hstack([X, X[:, 3:4] + 10]), y


@pytest.mark.parametrize("block_rows", [16, 64])
@pytest.mark.parametrize(
    "parameters", [{}, {"max_depth": 3}, {"resample": True, "random_state": 0}]
)
@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "r2"])
def test_sparse_gives_the_dense_model(set_blocks, algorithm, parameters, block_rows):
    set_blocks(block_rows)
    X, y = sparse_problem(0 if algorithm == "r2" else 3)
    expected = estimator(algorithm, 10, **parameters).fit(X, y)
    model = estimator(algorithm, 10, **parameters).fit(sparse.csr_array(X), y)
    assert rounds_of(model) == rounds_of(expected)
    assert_array_equal(model.predict(sparse.csr_array(X)), model.predict(X))


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_every_sparse_format(form):
    X, y = sparse_problem(2)
    expected = AdaBoostClassifier(5).fit(X, y)
    matrix = sparse.coo_matrix(X).asformat(form)
    assert rounds_of(AdaBoostClassifier(5).fit(matrix, y)) == rounds_of(expected)
    assert_array_equal(expected.decision_function(matrix), expected.decision_function(X))


def test_stored_zeros_and_duplicates_are_handled_on_a_copy():
    matrix = sparse.csc_array(([0.0, 1, 1, 1, 3], [0, 1, 1, 2, 3], [0, 5]), shape=(5, 1))
    model = AdaBoostClassifier().fit(matrix, [0, 1, 0, 1, 0])
    assert (model.estimators_[0].threshold, matrix.nnz) == (1.5, 5)


def test_sparse_is_never_made_dense():
    X = sparse.random_array((20_000, 30_000), density=2e-4, random_state=np.random.default_rng(0))
    y = X @ np.random.default_rng(0).standard_normal(30_000) > 0
    tracemalloc.start()
    AdaBoostClassifier(5).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # dense, it is 4.8 GB


def test_empty_columns_take_no_room_in_a_saved_model(tmp_path):
    columns = np.array([3, 2**16 - 1] * 10)
    X = sparse.csr_array((np.ones(20), columns, np.arange(21)), shape=(20, 2**16))
    model = AdaBoostClassifier(2).fit(X, columns == 3)
    model.save(tmp_path / "model.json")
    assert max((tmp_path / "model.json").stat().st_size, len(pickle.dumps(model))) < 3000
    loaded = load(tmp_path / "model.json")
    assert (loaded.n_features_in_, loaded.score(X, columns == 3)) == (2**16, 1)


def test_hashed_text_costs_by_its_entries_and_not_by_its_columns(tmp_path):
    rng = np.random.default_rng(0)
    places = rng.integers(5000, size=100_000), rng.integers(2**20, size=100_000)
    X, y = sparse.csr_array((rng.random(100_000), places), (5000, 2**20)), np.arange(5000) % 20
    tracemalloc.start()
    model = AdaBoostClassifier(3).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    model.save(tmp_path / "model.json")
    assert peak < 200e6
    assert (tmp_path / "model.json").stat().st_size < 100e3
    filled = X[:, np.unique(places[1])]
    expected = AdaBoostClassifier(3).fit(filled, y).decision_function(filled)
    assert_array_equal(model.decision_function(X), expected)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((0, 3), "0 sample"), ((3, 0), "0 feature"), ((3,), "Reshape your data"), ((3, 2, 2), "2D")],
)
def test_bad_shapes(on, shape, message):
    with pytest.raises(ValueError, match=message):
        AdaBoostClassifier().fit(on(np.zeros(shape)), on([0, 1, 0]))


def test_other_clear_errors(on):
    with pytest.raises(NotFittedError):
        AdaBoostClassifier().predict(on([[0.0]]))
    with pytest.raises(ValueError, match="Column 0 holds complex"):
        AdaBoostClassifier().fit(on([[1j], [2j]]), [0, 1])
    with pytest.raises(ValueError, match="equal length"):
        AdaBoostClassifier().fit([[1], [2, 3]], [0, 1])
    with pytest.raises(ValueError, match="the limit is 2,147,483,647"):
        AdaBoostClassifier().fit(np.broadcast_to(np.int8(0), (2**31, 1)), [0, 1])
    with pytest.raises(ValueError, match="is all text"):
        AdaBoostClassifier().fit(np.array([[1.5, "a"], [2.5, "b"]]), [0, 1])
