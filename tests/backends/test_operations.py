"""Each backend's operations against plain NumPy, and so against the standard-only ones."""

import gc
import multiprocessing
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import array_api_compat.numpy
import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_array_equal

from xpboost import AdaBoostClassifier
from xpboost._backends import Backend, CpuBackend, DenseCodes, SparseCodes
from xpboost._backends.host import DIRECT

from ..problems import problem, rounds_of


@pytest.fixture(params=["native", "portable"])
def backend(request, on):
    native = on.backend
    if request.param == "portable" and on.name == "numpy":
        native = Backend(array_api_compat.numpy, "cpu")
    elif request.param == "portable":
        native = Backend(native.xp, native.device)
    with native:
        yield native


@pytest.mark.parametrize("shape", [(50,), (50, 3)])
def test_assign(backend, shape):
    rng = np.random.default_rng(0)
    expected, positions = rng.random(shape), rng.permutation(50)[:20]
    array, values = backend.array(expected.copy()), rng.random((20, *shape[1:]))
    backend.assign(array, backend.array(positions), backend.array(values))
    expected[positions] = values
    assert_array_equal(backend.host(array), expected)


def test_scatter_add_is_exact_when_all_the_sums_together_are_not(backend):
    rng = np.random.default_rng(0)
    positions, amounts = rng.integers(5000, size=20_000), rng.integers(-(2**47), 2**48, 20_000)
    expected = np.zeros(5003, np.int64)
    np.add.at(expected, positions, amounts)
    sums = backend.scatter_add(backend.array(positions), backend.array(amounts * 1.0), 5003)
    assert_array_equal(backend.host(sums).astype(np.int64), expected)


@pytest.mark.parametrize("length", [40, 5000, 2**18])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sort_puts_every_nan_last(backend, length, dtype):
    rng = np.random.default_rng(0)
    values = np.stack([rng.normal(size=length), 1 + rng.permutation(length) * 2.0**-52] * 2)
    values[2:, :8] = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, np.inf, np.nan]
    values = values.astype(dtype)
    order, ordered = map(backend.host, backend.sort(backend.array(values)))
    assert_array_equal(ordered, np.sort(values, axis=1))
    assert_array_equal(np.take_along_axis(values, order, axis=1), ordered)
    assert_array_equal(np.sort(order, axis=1), np.tile(np.arange(length), (4, 1)))


@pytest.mark.parametrize("layout", ["dense", "sparse"])
@pytest.mark.parametrize(("per_row", "n_channels"), [(1, 2), (1, 40), (3, 3), (6, 6)])
@pytest.mark.parametrize("n_rows", [30, 9000])
def test_tally(backend, layout, per_row, n_channels, n_rows):
    rng = np.random.default_rng(0)
    sizes = np.array([3, 900, 1, 2500, 40, 7, 7, 7, 300])
    first = np.concatenate([[1], 1 + np.cumsum(sizes)])
    codes = rng.integers(sizes[:, None], size=(len(sizes), n_rows)).astype(np.int16)
    groups = rng.integers(n_channels // per_row, size=(n_rows, 1))
    channels = (groups * per_row + np.arange(per_row)).astype(np.int8)
    stored = rng.random(codes.shape) < (0.3 if layout == "sparse" else 1)
    feature, row = np.nonzero(stored)
    bins = first[feature] + codes[stored]
    given = DenseCodes(backend.array(codes), first)
    if layout == "sparse":
        given = SparseCodes(backend.array(row), backend.array(bins), n_rows)

    def put(array):
        return backend.array(array[:, 0] if per_row == 1 else array)

    tally = backend.tally(given, put(channels) if per_row == 1 else None, n_channels)
    expected = np.zeros((n_channels, first[-1]), np.int64)
    totals = backend.array(expected.copy())
    for rows in (None, np.flatnonzero(rng.random(n_rows) < 0.4), np.arange(0)):
        amounts = np.zeros(channels.shape)
        chosen = slice(None) if rows is None else rows
        amounts[chosen] = rng.integers(-(2**36), 2**36, amounts[chosen].shape)
        np.add.at(expected, (channels[row], bins[:, None]), amounts[row].astype(np.int64))
        tally(totals, rows if rows is None else backend.array(rows), put(amounts[chosen]))
        assert_array_equal(backend.host(totals), expected)


@pytest.mark.parametrize("order", ["C", "F"])
def test_transposed(backend, order):
    matrix = np.asarray(np.random.default_rng(0).random((5000, 6)), order=order)
    lines = backend.transposed(backend.array(matrix), backend.array([1, 2, 5]))
    assert_array_equal(backend.host(lines), matrix[:, [1, 2, 5]].T)


@pytest.mark.parametrize("shape", [(7,), (3, 7), (3, 5000), (2, 2, 5000)])
def test_integer_prefix_sums_wrap_around(backend, shape):
    values = np.random.default_rng(0).integers(2**62, size=shape)
    running = backend.xp.cumulative_sum(backend.array(values), axis=len(shape) - 1)
    assert_array_equal(backend.host(running), values.cumsum(axis=-1))


@pytest.mark.parametrize("chunk_cells", [100, 2**18])
def test_weigh(backend, monkeypatch, chunk_cells):
    monkeypatch.setattr(backend, "chunk_cells", chunk_cells)
    rng = np.random.default_rng(0)
    weights, matrices = rng.integers(2**40, size=(3, 4, 7)) * 1.0, rng.random((5, 4, 7)) < 0.5
    sums = backend.weigh(backend.array(weights), backend.array(matrices))
    assert_array_equal(backend.host(sums), (weights[:, None] * matrices).sum(axis=2))


def test_repeat(backend):
    repeated = backend.repeat(backend.array(np.arange(4.0)), np.array([2, 0, 3, 1]))
    assert backend.host(repeated).tolist() == [0, 0, 2, 2, 2, 3]


@pytest.mark.parametrize("count", [1, 5, 40])
@pytest.mark.parametrize("longest", [4, 3000])
def test_operations_on_segments(backend, count, longest):
    rng, put, host = np.random.default_rng(0), backend.array, backend.host
    sizes = rng.integers(1, longest, count) * (np.arange(count) % 4 != 3)
    owners, starts = np.repeat(np.arange(count), sizes), np.cumsum(sizes) - sizes
    values = rng.integers(-(2**30), 2**30, len(owners)) * 1.0
    filled = [own for own in np.split(values, starts[1:]) if len(own)]
    for name in ("sum", "min", "max"):
        found = host(backend.segments(put(values), put(sizes), name))
        assert found[sizes > 0].tolist() == [getattr(own, name)() for own in filled]
    sums = host(backend.segments(put(np.stack([values, -values])), put(sizes), "sum"))
    assert_array_equal(sums, np.bincount(owners, values, count) * [[1], [-1]])
    greatest = host(backend.scatter_max(put(owners[::-1]), put(values[::-1]), count))
    assert_array_equal(greatest, np.where(sizes > 0, found, -np.inf))

    order, halves = map(host, backend.partition(put(values > 0), put(sizes)))
    assert_array_equal(order, np.argsort(values <= 0, kind="stable"))
    assert_array_equal(halves, np.bincount(owners + count * (values <= 0), minlength=2 * count))
    backwards = backend.spans(put(values), starts[::-1], sizes[::-1])
    assert_array_equal(host(backwards), np.concatenate(filled[::-1]))

    rows, columns = rng.integers(50, size=len(owners)), rng.integers(3, size=count)
    for matrix in (rng.random((50, 3)), rng.random((3, 50)).T):
        found = backend.entries(put(matrix), put(rows), put(columns[owners]))
        assert_array_equal(host(found), matrix[rows, columns[owners]])


MATRIX = np.array([[2.5, -1.0, 3.5], [0.0, 7.0, 0.5]])
REDUCED = [{}, {"axis": 1}, {"axis": 0, "keepdims": True}, {"keepdims": True}]
CALLS = {
    "any": [(MATRIX > 3, keywords) for keywords in REDUCED],
    "argmin": [(MATRIX, keywords) for keywords in REDUCED],
    "argsort": [(MATRIX // 4, {}), (MATRIX // 4, {"axis": 0, "descending": True})],
    "astype": [(MATRIX, np.int8, {}), (MATRIX, np.float64, {"copy": False, "device": "cpu"})],
    "concat": [([MATRIX, MATRIX.astype(np.float32)], {"axis": axis}) for axis in (0, 1, None)],
    "cumulative_sum": [
        (np.int8([100, 100]), {}),
        (np.int8([100, 100]), {"include_initial": True}),
        (MATRIX, {"axis": -1, "dtype": np.float32}),
        (MATRIX, {"axis": 0, "include_initial": True}),
    ],
    "max": [(MATRIX, keywords) for keywords in [*REDUCED, {"axis": (0, 1)}]],
    "nonzero": [(MATRIX, {})],
    "permute_dims": [(MATRIX, {"axes": (1, 0)})],
    "reshape": [(MATRIX, (-1,), {}), (MATRIX, {"shape": (3, 2), "copy": True})],
    "round": [(MATRIX, {}), (np.arange(3), {})],
    "searchsorted": [
        (np.arange(4.0), MATRIX, {}),
        (np.array([7.0, 0.0]), MATRIX, {"side": "right", "sorter": np.array([1, 0])}),
    ],
    "stack": [([MATRIX, MATRIX.astype(np.float32)], {"axis": axis}) for axis in (0, 1, -1)],
    "sort": [(MATRIX, {}), (MATRIX, {"axis": 0, "descending": True, "stable": False})],
    "sum": [(MATRIX, keywords) for keywords in REDUCED] + [(np.int8([100, 100]), {})],
}


@pytest.mark.parametrize("name", DIRECT)
def test_the_hosts_shortcuts_are_the_standards_functions(name):
    for *arguments, keywords in CALLS[name]:
        expected = getattr(array_api_compat.numpy, name)(*arguments, **keywords)
        assert_array_equal(DIRECT[name](*arguments, **keywords), expected, strict=True)


def test_an_array_library_that_cannot_work_is_refused():
    strict = pytest.importorskip("array_api_strict")
    X = strict.ones((2, 2), dtype=strict.float32, device=strict.Device("no_float64"))
    with pytest.raises(TypeError, match="needs float64"):
        AdaBoostClassifier().fit(X, [0, 1])


@pytest.mark.parametrize(
    "parameters", [{}, {"max_depth": 2, "warm_start": True, "early_stopping": True}]
)
def test_a_fit_frees_its_arrays_without_the_garbage_collector(monkeypatch, parameters):
    monkeypatch.setattr(CpuBackend, "fixed_shapes", True)
    X, y = problem(0, 50_000)
    model = AdaBoostClassifier(3, **parameters).fit(X, y)
    gc.disable()
    tracemalloc.start()
    try:
        model.set_params(n_estimators=5).fit(X, y)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < X.nbytes / 20


def test_fits_in_two_threads(on):
    problems = [tuple(map(on, problem(seed, 500))) for seed in range(4)]

    def fit(arguments):
        return rounds_of(AdaBoostClassifier(10).fit(*arguments))

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fit, problems)) == list(map(fit, problems))


def test_map_keeps_order_passes_errors_on_and_leaves_no_thread():
    before = threading.active_count()
    with CpuBackend(3) as backend:
        assert backend.map(lambda i: i * i, range(100)) == [i * i for i in range(100)]
        with pytest.raises(ZeroDivisionError):
            backend.map(lambda i: 1 / (i - 57), range(100))
    assert threading.active_count() == before


def test_threads_respect_omp_num_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (CpuBackend().threads, CpuBackend(3).threads) == (1, 3)


def test_threads_respect_threadpool_limits():
    with threadpoolctl.threadpool_limits(1):
        assert (CpuBackend().threads, CpuBackend(3).threads) == (1, 3)


def fit_with_threads():
    assert AdaBoostClassifier(3, n_jobs=2).fit(*problem(0, 60_000)).n_estimators_ == 3


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_can_fit():
    fit_with_threads()
    child = multiprocessing.get_context("fork").Process(target=fit_with_threads, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_fitting_imports_no_optional_library(tmp_path):
    optional = ["cupy", "torch", "dask", "matplotlib", "onnx"]
    for name in optional:
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported ' + __name__)")
    code = "import xpboost; xpboost.AdaBoostClassifier().fit([[0], [1]], [0, 1]).predict([[2]])"
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
