"""Dask as it is really run: from notebooks and tasks, on clusters that shrink or are busy.

The workers here are threads, which start quickly, but they still talk over TCP.
"""

import ctypes
import platform
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import pytest

from xpboost import AdaBoostClassifier

from .problems import problem, rounds_of

dask, distributed, da, shard, allocator = map(
    pytest.importorskip,
    [
        "dask",
        "distributed",
        "dask.array",
        "xpboost._distributed.shard",
        "xpboost._distributed.allocator",
    ],
)
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)

X, y = problem(0)
OPTIONS = {
    "processes": False,
    "protocol": "tcp",
    "host": "127.0.0.1",
    "threads_per_worker": 1,
    "memory_limit": "1 TB",  # all of this process's memory counts against each worker
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "silence_logs": 50,
}


@contextmanager
def client_of(n_workers):
    with (
        distributed.LocalCluster(n_workers=n_workers, **OPTIONS) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def client():
    with client_of(2) as client:
        yield client


def fit(n_rounds=5):
    return AdaBoostClassifier(n_rounds).fit(da.from_array(X, 100), y)


def assert_right(model):
    assert rounds_of(model) == rounds_of(AdaBoostClassifier(model.n_estimators).fit(X, y))


def test_a_fit_in_an_ipython_kernel():
    manager = pytest.importorskip("jupyter_client.manager")
    cell = f"""
import dask.array as da, distributed, numpy as np
from xpboost import AdaBoostClassifier

X = np.random.default_rng(0).standard_normal((300, 4))
y = X[:, 0] + X[:, 3] > 0
with distributed.LocalCluster(n_workers=2, **{OPTIONS}) as cluster, distributed.Client(cluster):
    model = AdaBoostClassifier(5).fit(da.from_array(X, 100), y)
scores = AdaBoostClassifier(5).fit(X, y).decision_function(X)
assert np.array_equal(model.decision_function(X), scores)
"""
    with manager.run_kernel() as kernel:
        answer = kernel.execute_interactive(cell, timeout=100)["content"]
    assert answer["status"] == "ok", answer


def test_functions_that_fit_can_take_every_thread(client):
    for model in client.gather(client.map(fit, [4, 5, 6]), errors="raise"):
        assert_right(model)


def test_two_fits_at_once_leave_their_shared_data_alone(client):
    lazy = da.from_array(X, 100).persist()
    with ThreadPoolExecutor(2) as pool:
        for model in pool.map(lambda count: AdaBoostClassifier(count).fit(lazy, y), [3, 30]):
            assert_right(model)
    assert lazy.compute().shape == X.shape


@pytest.mark.parametrize(("minimum", "at_first"), [(0, 0), (1, 2)])
def test_an_adaptive_cluster_keeps_the_workers_until_the_fit_ends(monkeypatch, minimum, at_first):
    with client_of(at_first) as client:
        counts = []

        def adapt():
            client.cluster.adapt(minimum=minimum, maximum=2, interval="50ms", wait_count=3)

        def slow_round(*arguments):
            if not counts and at_first:
                adapt()
            counts.append(len(client.nthreads()))
            time.sleep(0.15)

        monkeypatch.setattr(shard._Loop, "see", slow_round)
        if not at_first:
            adapt()
        assert_right(fit())
        assert min(counts) >= max(at_first, 1)
        deadline = time.monotonic() + 20
        while len(client.nthreads()) > minimum:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_a_cluster_that_gets_no_worker():
    with (
        client_of(0),
        dask.config.set({"xpboost.timeout": 0.3}),
        pytest.raises(TimeoutError, match="no workers"),
    ):
        fit()


def occupy():
    distributed.Event("busy").set()
    distributed.Event("free").wait(60)


def test_a_busy_worker_gives_an_error_or_is_waited_for(client):
    busy = client.submit(occupy, workers=[max(client.nthreads())])
    distributed.Event("busy").wait(60)
    with dask.config.set({"xpboost.timeout": 0.5}), pytest.raises(TimeoutError, match="is busy"):
        fit()
    threading.Timer(0.5, distributed.Event("free").set).start()
    assert_right(fit())
    busy.result()


def test_slow_data_is_not_taken_for_a_busy_cluster(client):
    slow = da.from_array(X).map_blocks(lambda block: time.sleep(2) or block, meta=X[:0])
    with dask.config.set({"xpboost.timeout": 1}):
        assert_right(AdaBoostClassifier(2).fit(slow, y))


@pytest.mark.parametrize("what", ["job", "message", "failure"])
def test_what_cannot_be_sent_is_an_error(client, monkeypatch, what):
    lock, run = threading.Lock(), shard._Loop._fit

    def fail(*arguments):
        raise ValueError(lock)

    if what == "job":
        monkeypatch.setattr("xpboost._distributed.fitting.configured_timeout", lambda: lock)
    elif what == "message":
        monkeypatch.setattr(
            shard._Loop, "_fit", lambda loop, job, send: run(loop, job, lambda _: send(lock))
        )
    else:
        monkeypatch.setattr(shard._Loop, "_fit", fail)
    with pytest.raises(TypeError, match="cannot pickle"):
        fit()


def test_a_shard_that_stops_before_the_others_is_an_error(client, monkeypatch):
    run = shard._Loop._fit
    monkeypatch.setattr(
        shard._Loop, "_fit", lambda loop, *rest: run(loop, *rest) if loop.features.start else ()
    )
    with pytest.raises(RuntimeError, match="different models"):
        fit()


def test_the_shards_messages_do_not_pass_through_the_scheduler(client):
    handlers, calls = client.cluster.scheduler.handlers, set()
    proxy = handlers["proxy"]

    async def noting(msg, worker):
        calls.add(msg["function"])
        return await proxy(msg=msg, worker=worker)

    handlers["proxy"] = noting
    fit()
    assert calls == {"report"}


def test_only_the_last_fit_to_end_restores_the_allocator(monkeypatch):
    libc = mock.Mock()
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", ""))
    monkeypatch.setattr(ctypes, "CDLL", lambda name: libc)
    with allocator.reusing_memory():
        with allocator.reusing_memory():
            pass
        libc.mallopt.assert_called_with(-1, 2**26)
    libc.mallopt.assert_called_with(-1, 65536)
