"""The CUDA backend. With no GPU, its code runs on a stand-in for CuPy.

The stand-in is NumPy, with the kernel's source compiled as C++ and run one thread block at a time.
That checks arguments, windows and carries, but not concurrency or real graph capture.
"""

import contextlib
import ctypes
import importlib
import shutil
import subprocess
import sys
from types import SimpleNamespace

import array_api_compat.numpy
import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from xpboost import AdaBoostClassifier
from xpboost._backends import backend_of, cuda_kernel

from ..problems import estimator, problem, rounds_of

ONE_THREAD_BLOCKS = """
struct { unsigned x, y; } blockIdx, gridDim, threadIdx = {0, 0}, blockDim = {1, 1};
extern "C" { unsigned int sums[1 << 16]; }
extern "C" void place(int x, int y, int slices) { blockIdx = {x + 0u, y + 0u}; gridDim.y = slices; }
template <class T> T atomicAdd(T* at, T amount) { T old = *at; *at += amount; return old; }
#define __global__
#define __shared__
#define __syncthreads()
"""
VARIANTS = [
    ("discrete", 2, {}),
    ("samme", 9, {"max_depth": 2, "categorical_features": [2]}),
    ("gentle", 3, {"resample": True, "early_stopping": True, "random_state": 0}),
]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    path = tmp_path_factory.mktemp("kernel") / "kernel.so"
    command = ["g++", "-O1", "-shared", "-fPIC", "-x", "c++", "-", "-o", path]
    subprocess.run(command, input=(ONE_THREAD_BLOCKS + cuda_kernel.SOURCE).encode(), check=True)
    return ctypes.CDLL(str(path))


@pytest.fixture
def cupy(compiled, monkeypatch):
    """A small GPU on which graph capture fails."""

    class Kernel:
        max_threads_per_block, launches = 64, 0

        def __init__(self, source, name):
            pass

        def __call__(self, grid, block, arguments, shared_mem):
            assert shared_mem <= self.max_dynamic_shared_size_bytes == 2000
            assert all(argument.flags.c_contiguous for argument in arguments)
            Kernel.launches += 1
            values = [ctypes.c_longlong(a.ctypes.data if a.ndim else a) for a in arguments]
            for x, y in np.ndindex(grid):
                compiled.place(x, y, grid[1])
                compiled.tally(*values)

    class Device(contextlib.nullcontext):
        id = 0

        def __init__(self, number):
            super().__init__()
            self.attributes = {
                "MaxSharedMemoryPerBlockOptin": 2000,
                "MultiProcessorCount": 8,
                "MaxGridDimY": 3,
            }

    class Stream(contextlib.nullcontext):
        def __init__(self, non_blocking=False):
            super().__init__()

        def begin_capture(self):
            pass

        synchronize = begin_capture

        def end_capture(self):
            raise RuntimeError("no capture here")

    pool = SimpleNamespace(malloc=None, free_all_blocks=lambda: None)
    cuda = SimpleNamespace(
        Device=Device,
        Stream=Stream,
        get_current_stream=Stream,
        MemoryPool=lambda allocator: pool,
        using_allocator=contextlib.nullcontext,
        runtime=SimpleNamespace(getDeviceCount=lambda: 1),
    )
    extras = {
        "cuda": cuda,
        "RawKernel": Kernel,
        "asnumpy": np.array,
        "get_default_memory_pool": lambda: pool,
    }
    fake = SimpleNamespace(**vars(np) | extras)
    monkeypatch.setitem(sys.modules, "cupy", fake)
    monkeypatch.setitem(sys.modules, "array_api_compat.cupy", array_api_compat.numpy)
    monkeypatch.setattr(array_api_compat, "cupy", array_api_compat.numpy, raising=False)
    modules = [f"xpboost._backends.{name}" for name in ("cuda", "cuda_graph", "cuda_namespace")]
    for module in modules:
        monkeypatch.delitem(sys.modules, module, raising=False)
    backend = importlib.import_module("xpboost._backends.cuda").CudaBackend
    # NumPy's functions take only the device "cpu".
    monkeypatch.setattr(backend, "arange", lambda self, stop: np.arange(stop))
    monkeypatch.setattr(backend, "empty", lambda self, shape, dtype: np.empty(shape, dtype))
    monkeypatch.setattr(
        backend, "full", lambda self, shape, v, dtype=float: np.full(shape, v, dtype)
    )
    monkeypatch.setattr(backend, "host", lambda self, array: np.array(array))
    yield fake
    for module in modules:
        del sys.modules[module]


@pytest.mark.parametrize(("algorithm", "classes", "parameters"), VARIANTS)
def test_the_kernel_gives_the_cpus_model_even_if_graphs_fail(cupy, algorithm, classes, parameters):
    X, y = problem(0, 1500, "gaps", classes)
    with pytest.warns(RuntimeWarning, match="Graph replay does not work"):
        model = estimator(algorithm, 6, device="cuda", **parameters).fit(X, y)
    assert rounds_of(model) == rounds_of(estimator(algorithm, 6, **parameters).fit(X, y))
    assert cupy.RawKernel.launches >= 7


def test_a_wrong_kernel_is_not_used(cupy):
    cupy.RawKernel.__call__ = lambda *arguments, shared_mem: None
    with pytest.warns(RuntimeWarning) as caught:
        model = AdaBoostClassifier(6, device="cuda").fit(*problem(0))
    assert "kernel does not work" in str(caught[0].message)
    assert rounds_of(model) == rounds_of(AdaBoostClassifier(6).fit(*problem(0)))


def test_a_graph_follows_its_arrays_and_never_writes_to_them(cupy):
    graph, captures = backend_of([], device="cuda").record(np.add), []

    def end_capture(stream):
        captures.append((*graph._inputs, graph._output))
        return SimpleNamespace(launch=lambda stream: np.add(*captures[-1]))

    cupy.cuda.Stream.end_capture = end_capture
    first = np.zeros(5000)
    assert [graph(first, np.array([value]))[0] for value in (1.0, 5.0)] == [1, 5]
    first += 10
    assert (graph(first, np.ones(1))[0], len(captures)) == (11, 1)
    assert captures[0][0] is first
    assert [graph(np.full(5000, value), np.ones(1))[0] for value in (2.0, 3.0)] == [3, 4]
    assert len(captures) == 2
    assert (first == 10).all()


def test_a_missing_gpu_or_cupy_is_named(cupy, monkeypatch):
    with pytest.raises(RuntimeError, match="no GPU 3"):
        AdaBoostClassifier(device="cuda:3").fit(*problem(0))
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "cupy", None)
        patch.delitem(sys.modules, "xpboost._backends.cuda")
        with pytest.raises(ImportError, match="cuda12 or cuda13"):
            AdaBoostClassifier(device="cuda").fit(*problem(0))


@pytest.fixture
def gpu(on):
    if on.name != "cupy":
        pytest.skip("needs --backend cupy")
    return importlib.import_module("cupy")


@pytest.mark.parametrize(("algorithm", "classes", "parameters"), VARIANTS)
def test_host_data_on_a_real_gpu(gpu, algorithm, classes, parameters):
    X, y = problem(0, 200_000, "gaps", classes)
    model = estimator(algorithm, 20, device="cuda", **parameters).fit(X, y)
    assert rounds_of(model) == rounds_of(estimator(algorithm, 20, **parameters).fit(X, y))
    assert type(model.predict(X)) is np.ndarray


def test_the_callers_stream_is_used(gpu):
    X, y = problem(0, 200_000)
    with gpu.cuda.Stream(non_blocking=True):
        model = AdaBoostClassifier(20).fit(gpu.asarray(X), gpu.asarray(y))
    assert rounds_of(model) == rounds_of(AdaBoostClassifier(20).fit(X, y))


@pytest.mark.parametrize("limit", [0, 2**23])
def test_memory_is_given_back_even_if_it_runs_out(gpu, monkeypatch, limit):
    X, y = problem(0, 100_000)
    model, pool = AdaBoostClassifier(5, device="cuda"), gpu.cuda.MemoryPool()
    pool.set_limit(limit)
    monkeypatch.setattr(gpu, "get_default_memory_pool", lambda: pool)
    outcome = pytest.raises(MemoryError, match="needs about") if limit else contextlib.nullcontext()
    with gpu.cuda.using_allocator(pool.malloc), outcome:
        model.fit(X, y)
    assert pool.total_bytes() == 0
    assert rounds_of(model.fit(X, y)) == rounds_of(AdaBoostClassifier(5).fit(X, y))


def test_a_graphs_memory_is_given_back(gpu):
    backend = backend_of(gpu.zeros(1))
    graph = backend.record(lambda array: (array * 2 + 1).sum(keepdims=True))
    assert graph(gpu.ones(10**6)).item() == 3e6
    pool = backend._workspace.pool
    assert pool.total_bytes() >= 8e6
    del graph
    backend.release()
    assert (pool.total_bytes(), backend._workspace._blocks) == (0, [])


def test_arrays_stay_on_a_second_gpu(gpu):
    if gpu.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    X, y = problem(0)
    with gpu.cuda.Device(1):
        there = gpu.asarray(X)
    model = AdaBoostClassifier(5).fit(there, gpu.asarray(y))
    assert rounds_of(model) == rounds_of(AdaBoostClassifier(5).fit(X, y))
    results = [model.predict_proba(there), *model.staged_predict(there)]
    assert ({result.device.id for result in results}, gpu.cuda.Device().id) == ({1}, 0)


def test_scikit_learns_tools_take_a_cupy_x(gpu):
    X, y = problem(0)
    grid = {"adaboostclassifier__n_estimators": [2, 6]}
    search = GridSearchCV(make_pipeline(AdaBoostClassifier()), grid, cv=2, error_score="raise")
    expected = search.fit(X, y).cv_results_["mean_test_score"]
    assert search.fit(gpu.asarray(X), y).cv_results_["mean_test_score"] == pytest.approx(expected)


def test_a_cupy_sparse_matrix_is_refused(gpu):
    matrix = importlib.import_module("cupyx.scipy.sparse").csr_matrix(sparse.eye(2, format="csr"))
    with pytest.raises(TypeError, match=r"X\.get\(\)"):
        AdaBoostClassifier().fit(matrix, [0, 1])
