"""Dask, on a real cluster of separate processes."""

import gc
import os
import sys
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from xpboost import AdaBoostClassifier

from .problems import ALGORITHMS, estimator, problem, rounds_of

distributed, da, dd, pd = map(
    pytest.importorskip, ["distributed", "dask.array", "dask.dataframe", "pandas"]
)
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture(scope="module")
def cluster():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "silence_logs": 50,
    }
    with (
        # 15 s after a worker dies, the cluster would drop its successor if that is restarting too.
        pytest.importorskip("dask").config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield cluster, client


@pytest.fixture
def workers(cluster):
    gc.collect()  # an earlier test's persisted frame would count as memory that a fit has kept

    def scale(count):
        cluster[0].scale(count)
        wait_until(lambda: len(cluster[1].nthreads()) == count)
        return cluster[1]

    return scale


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_as_local(model, local, lazy):
    """Fit to both sets of arguments."""
    expected = type(model)(**model.get_params()).fit(**local)
    model.fit(**lazy)
    assert rounds_of(model) == rounds_of(expected)
    assert model._model.schema == expected._model.schema
    assert model.stop_reason_ == expected.stop_reason_
    assert model._model.temperature == pytest.approx(expected._model.temperature, abs=1e-9)
    return expected


def test_a_cluster_is_needed():
    with pytest.raises(RuntimeError, match="needs a cluster"):
        AdaBoostClassifier().fit(da.ones((4, 2)), [0, 1, 0, 1])


@pytest.mark.parametrize("chunks", [(600, 5), (70, 2), ((1, 0, 450, 0, 149), (4, 1))])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_model_is_that_of_one_process(on, workers, count, chunks):
    if on.name not in ("numpy", "cupy"):
        pytest.skip("Dask's chunks are NumPy or CuPy arrays")
    if on.name == "cupy":
        pytest.importorskip(
            "distributed.protocol.cupy", reason="needs rmm or numba-cuda", exc_type=ImportError
        )
    workers(count)
    X, y = problem(0, 600, "mixed")  # columns 0 and 3 are the same, on different workers
    lazy = {"X": da.from_array(X, chunks).map_blocks(on.xp.asarray), "y": da.from_array(y, 250)}
    assert_as_local(AdaBoostClassifier(20), {"X": X, "y": y}, lazy)


def test_host_chunks_are_fitted_on_the_workers_gpus(on, workers):
    if on.name != "cupy":
        pytest.skip("needs --backend cupy")
    workers(2)
    X, y = problem(0, 600, "mixed")
    model = AdaBoostClassifier(20, device="cuda").fit(da.from_array(X, 200), y)
    assert rounds_of(model) == rounds_of(AdaBoostClassifier(20).fit(X, y))


def test_cupy_chunks_that_dask_cannot_move_are_refused(workers, monkeypatch):
    workers(2)
    monkeypatch.setattr("array_api_compat.is_cupy_array", lambda array: True)
    monkeypatch.setitem(sys.modules, "distributed.protocol.cupy", None)
    with pytest.raises(ImportError, match="rmm or numba-cuda"):
        AdaBoostClassifier().fit(da.ones((4, 2)), [0, 1, 0, 1])


@pytest.fixture(scope="module")
def frame():
    X, y = problem(1, 900, "gaps", 3)
    frame = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(y=y, w=np.random.default_rng(0).choice([0, 0.5, 2], 900))
    )
    frame["x2"] = frame.x2.map(lambda value: f"level {value}", na_action="ignore")
    return frame


def arguments(frame, suffix=""):
    X = frame[["x0", "x1", "x2", "x3", "x4"]]
    return {f"X{suffix}": X, f"y{suffix}": frame.y, f"sample_weight{suffix}": frame.w}


@pytest.mark.parametrize(
    "parameters",
    [{}, {"max_depth": 3, "early_stopping": True, "n_iter_no_change": 3}, {"resample": True}],
)
@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "r2"])
def test_every_algorithm_on_a_frame_with_unknown_and_empty_partitions(
    workers, frame, algorithm, parameters
):
    workers(3)
    lazy = dd.from_pandas(frame.assign(row=frame.index), 6)
    lazy = lazy[~lazy.row.between(140, 320)]
    model = estimator(algorithm, 6, random_state=0, **parameters)
    local = arguments(frame.drop(range(140, 321)))
    expected = assert_as_local(model, local, arguments(lazy))
    methods = ["predict"] + ["predict_proba", "decision_function"] * (algorithm != "r2")
    for method in methods:
        result = getattr(model, method)(arguments(lazy)["X"])
        assert isinstance(result, da.Array)
        assert_allclose(result.compute(), getattr(expected, method)(local["X"]), atol=1e-9)
    assert model.score(**arguments(lazy)) == pytest.approx(expected.score(**local))


@pytest.mark.parametrize("lazy_validation", [False, True])
def test_validation_data_and_a_warm_start(workers, frame, lazy_validation, capsys):
    workers(3)
    held = dd.from_pandas(frame[600:], 2) if lazy_validation else frame[600:]
    lazy = arguments(dd.from_pandas(frame[:600], 4)) | arguments(held, "_val")
    model = AdaBoostClassifier(4, max_depth=2, early_stopping=True, warm_start=True).fit(**lazy)
    local = arguments(frame[:600]) | arguments(frame[600:], "_val")
    expected = assert_as_local(model.set_params(n_estimators=9), local, lazy)
    assert_array_equal(model.history_["validation"], expected.history_["validation"])
    model.set_params(verbose=True).fit(**lazy)
    assert "9/9" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("algorithm", "coarse"), [("gentle", False), ("samme", True), ("r2", False)]
)
def test_many_categories_ids_and_ordered_categories(workers, algorithm, coarse):
    workers(3)
    rng = np.random.default_rng(0)
    city, grade, x = rng.integers(40, size=900), rng.integers(3, size=900), rng.random(900)
    y = (city % 3 + (grade > 1) + (x > 0.8)) % 3
    X = pd.DataFrame({
        "city": [f"city {number}" for number in city],
        "id": [f"row {number}" for number in range(900)],
        "x": x > 0.5 if coarse else x,  # then a row's weight is dealt into several folds
        "grade": pd.Categorical.from_codes(grade, ["low", "middle", "high"], ordered=True),
    })  # fmt: skip
    local = {"X": X, "y": y, "sample_weight": rng.integers(1, 5, 900)}
    lazy = local | {"X": dd.from_pandas(X, 3)}
    parameters = {"early_stopping": True, "warm_start": True, "random_state": 0}
    model = estimator(algorithm, 2, max_depth=3, **parameters).fit(**lazy)
    expected = assert_as_local(model.set_params(n_estimators=4), local, lazy)
    nodes = [node for each in rounds_of(expected) for node in each["nodes"]]
    assert {node["feature"] for node in nodes if "origin" in node} == {0, 3}


@pytest.mark.parametrize("depth", [1, 5])
@pytest.mark.parametrize("algorithm", ["real", "ls"])
def test_constraints_and_least_squares(workers, frame, algorithm, depth):
    workers(3)
    frame = frame if algorithm == "ls" else frame.assign(y=frame.y > 0)
    parameters = {"monotonic_cst": {"x0": 1, "x3": -1, "x4": 1}, "min_samples_leaf": 9}
    model = estimator(algorithm, 6, max_depth=depth, **parameters)
    assert_as_local(model, arguments(frame), arguments(dd.from_pandas(frame, 3)))


def test_more_workers_than_features_and_declared_categories(workers):
    workers(3)
    X, y = problem(0, 500, "ties")
    labels = np.array(["no", "yes"])[y]
    model, lazy = AdaBoostClassifier(10, categorical_features=[1]), da.from_array(X[:, :2], 130)
    expected = assert_as_local(
        model, {"X": X[:, :2], "y": labels}, {"X": lazy[lazy[:, 0] < 99], "y": labels}
    )
    assert model.predict(lazy).chunks == ((130, 130, 130, 110),)
    assert_array_equal(model.predict(lazy).compute(), expected.predict(X[:, :2]))


def test_a_near_tie_is_judged_against_the_best_of_all_workers(workers):
    workers(2)
    # Column j is wrong only about row j. Column 0 ties with 1, and 1 with 2, but 0 not with 2.
    y = np.arange(40) % 2
    X = np.abs(y[:, None] - np.eye(40, 4))
    weights = np.append([1 + 6e-10, 1 + 3e-10, 1, 2], np.ones(36))
    local = {"X": X, "y": y, "sample_weight": weights}
    expected = assert_as_local(AdaBoostClassifier(1), local, local | {"X": da.from_array(X)})
    assert expected.estimators_[0].feature == 1


@pytest.mark.parametrize("algorithm", ["discrete", "r2"])
def test_rows_stay_matched_after_a_shuffle(workers, frame, algorithm):
    workers(2)
    shuffled = dd.from_pandas(frame, 12).shuffle("w", shuffle_method="disk")
    model = estimator(algorithm, 5).fit(**arguments(shuffled))
    expected = estimator(algorithm, 5).fit(**arguments(frame)).score(**arguments(frame))
    assert model.score(**arguments(shuffled)) == pytest.approx(expected)


def test_arrays_from_two_runs_of_a_shuffle_are_refused(workers, frame):
    workers(2)
    names = ["x0", "x1", "x3"]
    shuffled = dd.from_pandas(frame[[*names, "y", "w"]], 12).shuffle("w", shuffle_method="disk")
    model = AdaBoostClassifier(5).fit(frame[names].values, frame.y.values)
    expected = model.score(frame[names].values, frame.y.values)
    for method in (model.fit, model.score):
        with pytest.raises(ValueError, match="separate runs of a disk shuffle"):
            method(shuffled[names].values, shuffled.y.values)

    whole, kept = shuffled.values, shuffled.persist()
    for lazy in [(whole[:, :3], whole[:, 3]), (kept[names].values, kept.y.values)]:
        assert model.fit(*lazy).score(*lazy) == pytest.approx(expected)


def test_a_warm_start_on_new_rows_has_the_temperature_of_one_process(workers):
    workers(2)
    X, y = problem(0, 2040)
    temperatures = []
    for batch in (X[2000:], da.from_array(X[2000:], 25)):
        model = AdaBoostClassifier(60, warm_start=True).fit(X[:2000], y[:2000])
        temperatures.append(model.set_params(n_estimators=62).fit(batch, y[2000:]).temperature_)
    assert temperatures[1] == pytest.approx(temperatures[0], abs=1e-9)


def leftovers():
    from xpboost._distributed.shard import Shard, _Loop
    from xpboost._search.index import Index

    gc.collect()
    threads = [thread for thread in threading.enumerate() if thread.name == "xpboost-shard"]
    return len(threads) + sum(type(item) in (Shard, _Loop, Index) for item in gc.get_objects())


def assert_released(client):
    wait_until(lambda: not any(client.has_what().values()))
    wait_until(lambda: not any(client.run(leftovers).values()))


def test_memory_is_released_after_a_fit_and_after_bad_input(workers):
    client = workers(2)
    X, y = problem(0)
    AdaBoostClassifier(3).fit(da.from_array(X, 100), y)
    assert_released(client)
    X = np.column_stack([np.arange(300)] * 3 + [2**53 + np.arange(300)])
    with pytest.raises(ValueError, match="Column 3 has values that differ too little"):
        AdaBoostClassifier(3).fit(da.from_array(X, 100), y)
    assert_released(client)
    unreadable = da.from_array(X, 100).map_blocks(
        lambda block: block if block[0, 0] != 200 else 1 / 0, meta=X[:0]
    )
    with pytest.raises(ZeroDivisionError):
        AdaBoostClassifier(3).fit(unreadable, y)
    assert_released(client)
    with pytest.raises(TypeError, match="sparse chunks"):
        AdaBoostClassifier(3).fit(da.from_array(X, 100).map_blocks(sparse.csr_array), y)


def die_in(name):
    from xpboost._distributed import shard

    original, calls = getattr(shard.Shard, name), []

    def fatal(*arguments):
        calls.append(None)
        if len(calls) > 5 * (name == "deliver"):
            os._exit(1)
        return original(*arguments)

    async def fatal_coroutine(*arguments):
        return await fatal(*arguments)

    setattr(shard.Shard, name, fatal_coroutine if name == "deliver" else fatal)


@pytest.mark.parametrize("stage", ["deliver", "report", "columns"])
def test_a_killed_worker_gives_a_clear_error_and_the_next_fit_works(workers, stage):
    client = workers(2)
    X, y = problem(0)
    model = AdaBoostClassifier(2).fit(X, y)
    victim = max(client.nthreads())
    client.run(die_in, stage, workers=[victim])
    with pytest.raises(RuntimeError, match=f"{victim} was lost"):
        model.set_params(n_estimators=20).fit(da.from_array(X, 100), y)
    assert model.n_estimators_ == 2

    assert_released(workers(2))
    assert_as_local(model, {"X": X, "y": y}, {"X": da.from_array(X, 100), "y": y})
