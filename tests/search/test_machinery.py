"""What the speed rests on: bounds, carried totals, comparison matrices and fixed shapes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from xpboost import AdaBoostClassifier
from xpboost._backends import Backend, replay
from xpboost._boosting.weights import ClassWeights
from xpboost._model.ensemble import Ensemble, Learner, Node, Split
from xpboost._model.forest import leaf_of_row
from xpboost._model.scoring import leaf_numbers
from xpboost._model.tables import DenseTable
from xpboost._search import compare, criteria, grow, level
from xpboost._search.best import Search
from xpboost._search.index import dense_index
from xpboost._search.least_squares import three_channels
from xpboost._search.request import KEY_ORDERS
from xpboost._search.totals import Ledger

from ..problems import ALGORITHMS, COLUMNS, estimator, problem, rounds_of, splits_of

CHOICES = {
    "large": lambda ledger, sizes: len(sizes),
    "small": lambda ledger, sizes: int((sizes > level.small.MOST_ROWS // 2).sum()),
    "both": lambda ledger, sizes: len(sizes) // 2,
}
"""Ways to choose the nodes that are searched by their totals."""


@pytest.mark.parametrize(
    ("kind", "n_channels"),
    [(kind, n) for kind in (criteria.Error, criteria.Gini, criteria.RootProduct) for n in (2, 6)]
    + [(criteria.ManyClassGini, 5), (criteria.ManyClassError, 5), (criteria.AnySplit, 2)],
)
@pytest.mark.parametrize("block", [2, 10, 50])
def test_no_cut_beats_its_blocks_bound(on, kind, n_channels, block):
    rng, backend = np.random.default_rng(block), on.backend
    for drift in (0, 0.3, 1):
        place = np.linspace(0, n_channels, 200, endpoint=False)
        own = np.where(rng.random(200) < drift, place, rng.integers(n_channels, size=200)).astype(
            int
        )
        weights = (own == np.arange(n_channels)[:, None]) * np.rint(rng.lognormal(20, 3, 200))
        left = np.cumulative_sum(weights, axis=1, include_initial=True)[:, None, :]
        scale = rng.lognormal(size=(n_channels, 1, 1))
        criterion = kind(backend.xp, on(left[..., -1:]), on(scale / (scale * left[..., -1:]).sum()))
        assert_bounded(on, criterion, left, block)


def assert_bounded(on, criterion, left, block):
    gains, edges = on.back(criterion.gain(criterion.measure(on(left))))[0], left[..., ::block]
    before, after = criterion.measure(on(edges[..., :-1])), criterion.measure(on(edges[..., 1:]))
    at_edges, bounds = map(on.back, criterion.survey(before, after))
    assert_array_equal(at_edges[0], gains[block::block])
    assert (gains[1:].reshape(-1, block).max(axis=1) <= bounds[0] + 1e-13).all()


@pytest.mark.parametrize("centre", [0, 0.5, -30])
@pytest.mark.parametrize("block", [2, 10, 50])
def test_no_cut_beats_its_blocks_bound_in_regression(on, block, centre):
    rng = np.random.default_rng(block)
    for targets in (rng.random(200), rng.integers(2, size=200), np.linspace(0, 1, 200) ** 9):
        masses = np.rint(rng.lognormal(25, 2, 200))
        weights = three_channels(np, masses, targets - centre)
        left = np.cumulative_sum(weights, axis=1, include_initial=True)[:, None, :]
        scale = on(np.full((3, 1, 1), 1 / masses.sum()))
        assert_bounded(
            on, criteria.SquaredError(on.backend.xp, on(left[..., -1:]), scale), left, block
        )


@pytest.mark.parametrize("kind", COLUMNS)
def test_blocks_end_between_values_and_long_ones_are_uniform(on, kind):
    X = problem(0, 3000, kind)[0]
    with on.backend as backend:
        index, codes = dense_index(backend, on(X), np.zeros(5, int), 2)
    order, codes = on.back(index.order), on.back(codes.codes)
    for feature in range(5):
        blocks = range(*index.first_block[feature : feature + 2])
        rows = [order[index.block_start[b] : index.block_start[b + 1]] for b in blocks]
        assert_array_equal(np.sort(np.concatenate(rows)), np.arange(3000))
        assert all((codes[feature, own] == code).all() for code, own in enumerate(rows))
        *present, missing = (X[own, feature] for own in rows)
        assert len(missing) == np.isnan(missing).sum() == np.isnan(X[:, feature]).sum()
        assert all(present[i].max() < present[i + 1].min() for i in range(len(present) - 1))
        assert all(len(values) <= index.block_rows or np.ptp(values) == 0 for values in present)


def test_a_feature_of_few_values_has_a_block_for_each(on):
    column = np.repeat([0.0, 1, 2, 3, 4, 5, np.nan], [1500, 1, 2, 1, 1490, 3, 3])
    index, _ = dense_index(on.backend, on(column[:, None]), np.zeros(1, int), 2)
    assert np.diff(index.block_start[1:]).tolist() == [1500, 1, 2, 1, 1490, 3, 3]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("missing_left", [False, True])
@pytest.mark.parametrize("threshold", [0.1, 0.0, 1e-42, np.inf])
def test_a_stump_sends_rows_where_a_forest_does(on, threshold, missing_left, dtype):
    edge = dtype(min(threshold, 9))
    values = np.array([np.nextafter(edge, dtype(-9)), edge, np.nextafter(edge, dtype(99)), np.nan])
    table = DenseTable(on.backend, on(values.astype(dtype)[:, None]))
    nodes = [Node(1.0, Split(0, threshold, missing_left), 1), Node(0.5), Node(0.5)]
    stump = Learner(nodes, np.zeros((2, 1)), 1.0, 0.0)
    expected = leaf_numbers(Ensemble([stump], np.zeros(1)), table)[:, 0]
    assert_array_equal(on.back(leaf_of_row(table, stump)), expected)


@pytest.mark.parametrize("layout", ["dense", "sparse"])
@pytest.mark.parametrize(("classes", "depth"), [(2, 1), (3, 1), (3, 2)])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_carried_totals_equal_rebuilt_ones(on, monkeypatch, algorithm, classes, depth, layout):
    sample, carried = ClassWeights.sample, []

    def checked(weights, counts):
        carried.append(weights._totals is not None)
        result, host = sample(weights, counts), weights.backend.host
        assert_array_equal(
            host(result.totals), host(weights.ledger.count(weights.values, counts, None))
        )
        return result

    monkeypatch.setattr(ClassWeights, "sample", checked)
    X, y = problem(0, 400, "gaps", classes)
    X = on(X) if layout == "dense" else sparse.csr_array(X)
    AdaBoostClassifier(15, algorithm=algorithm, max_depth=depth).fit(X, y)
    assert sum(carried) >= 5


@pytest.mark.parametrize("rows", [10, 300, 20_000])
@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("nodes", ["large", "small"])
def test_every_split_comes_from_a_comparison_matrix(on, monkeypatch, kind, rows, nodes):
    X, y = problem(0, rows, kind)
    weigh, find, left_totals = type(on.backend).weigh, Search.best_splits, compare.left_totals
    matrices, compared = [], []
    monkeypatch.setattr(type(on.backend), "fixed_shapes", False)
    monkeypatch.setattr(grow, "count_large", CHOICES[nodes])

    def watched_compare(backend, runs):
        left, values = left_totals(backend, runs), backend.host(runs.values)
        assert_array_equal(matrices.pop(), values[None, :, :] <= values[:, None, :])
        compared.append((backend.host(runs.positions), backend.host(left)[:, 0]))
        return left

    def watched_weigh(backend, weights, matrix):
        matrices.append(backend.host(matrix))
        return weigh(backend, weights, matrix)

    def watched_find(self, request, picker):
        compared.clear()
        cuts = find(self, request, picker)
        best, keys, lefts = map(self.backend.host, (cuts.best, cuts.key, cuts.left))
        for key, own in zip(keys[best >= 0], lefts.T[best >= 0], strict=True):
            position, gaps_left = divmod(key, KEY_ORDERS)
            same = np.less_equal if gaps_left else np.equal  # the matrices hold no gaps
            assert any(
                ((at == position) & same(left, own[:, None, None]).all(axis=0)).any()
                for at, left in compared
            )
        return cuts

    with monkeypatch.context() as patch:
        patch.setattr(compare, "left_totals", watched_compare)
        patch.setattr(type(on.backend), "weigh", watched_weigh)
        patch.setattr(Search, "best_splits", watched_find)
        model = AdaBoostClassifier(4, max_depth=2, n_jobs=1).fit(on(X), on(y))
        assert model._model.ensemble.features

    # Prefix sums alone choose nothing: if the matrices find no weight, there is no split.
    def nothing(backend, runs):
        return runs.weights[:, None, ...] * 0

    def nothing_below_the_root(self, request, picker):
        is_root = request.totals is not None and request.node_of_row is None
        monkeypatch.setattr(compare, "left_totals", left_totals if is_root else nothing)
        return find(self, request, picker)

    monkeypatch.setattr(compare, "left_totals", nothing)
    with pytest.warns(UserWarning, match="No split"):
        assert not AdaBoostClassifier(4).fit(on(X), on(y))._model.ensemble.features
    monkeypatch.setattr(Search, "best_splits", nothing_below_the_root)
    assert (
        AdaBoostClassifier(2, max_depth=3, n_jobs=1).fit(on(X), on(y))._model.ensemble.only_stumps
    )


def test_narrowing_leaves_few_thresholds_to_compare(monkeypatch):
    compared, left_totals = [], compare.left_totals
    monkeypatch.setattr(
        compare,
        "left_totals",
        lambda b, runs: compared.append(runs.values.size) or left_totals(b, runs),
    )
    X, y = problem(0, 50_000)
    AdaBoostClassifier(30).fit(X, y)
    assert sum(compared) / 30 < X.size / 100


VARIANTS = [
    ("discrete", 2, {}),
    ("real", 2, {"max_depth": 2}),
    ("gentle", 3, {"categorical_features": [2]}),
    ("samme", 4, {"max_depth": 3}),
    ("discrete", 3, {"resample": True, "random_state": 1}),
    ("samme", 2, {"early_stopping": True, "random_state": 1, "class_weight": "balanced"}),
]


@pytest.mark.parametrize(("algorithm", "classes", "parameters"), VARIANTS)
def test_models_are_bit_identical_across_backends_and_block_sizes(
    on, set_blocks, monkeypatch, algorithm, classes, parameters
):
    X, y = problem(7, 900, "gaps", classes)
    weights = np.random.default_rng(0).random(900)
    expected = estimator(algorithm, 12, **parameters).fit(X, y, weights)
    for block_rows, grouped, cells in [(16, True, 2**18), (64, False, 2**11), (320, True, 2**18)]:
        set_blocks(block_rows, grouped)
        monkeypatch.setattr(type(on.backend), "chunk_cells", cells)
        monkeypatch.setattr("xpboost._search.index._MOST_ORDERED", 0)  # as for large data
        model = estimator(algorithm, 12, **parameters).fit(on(X), on(y), on(weights))
        assert rounds_of(model) == rounds_of(expected)
        assert_array_equal(on.back(model.decision_function(on(X))), expected.decision_function(X))
        assert model.temperature_ == pytest.approx(expected.temperature_, abs=1e-9)


@pytest.mark.parametrize("categorical", [[], [2]])
@pytest.mark.parametrize(
    ("algorithm", "classes"), [("real", 2), ("gentle", 3), ("samme", 10), ("r2", 0)]
)
def test_large_and_small_nodes_get_the_same_splits(
    set_blocks, monkeypatch, algorithm, classes, categorical
):
    X, y = problem(3, 1500, "gaps", classes)
    X[:, 2] = np.clip(X[:, 2], -3, 3)
    X[1000:] = X[:500]  # some nodes are impure, but cannot be split
    model = estimator(algorithm, 3, max_depth=12, categorical_features=categorical)
    expected = rounds_of(model.fit(X, y))
    for name, narrowed in [("large", True), ("small", True), ("small", False), ("both", True)]:
        set_blocks(48, name == "large", narrowed)
        monkeypatch.setattr(grow, "count_large", CHOICES[name])
        monkeypatch.setattr(grow, "_KEPT_TOTALS", 2**24 if name == "large" else 2**11)
        assert rounds_of(model.fit(X, y)) == expected


@pytest.mark.parametrize("resample", [False, True])
def test_regressors_agree_across_backends(on, resample):
    X, y = problem(7, 500, "gaps", 0)
    expected = estimator("r2", 8, resample=resample, random_state=0).fit(X, y)
    model = estimator("r2", 8, resample=resample, random_state=0).fit(on(X), on(y))
    assert splits_of(model) == splits_of(expected)
    np.testing.assert_allclose(on.back(model.predict(on(X))), expected.predict(X), atol=1e-9)


@pytest.mark.parametrize(("algorithm", "classes", "parameters"), [*VARIANTS, ("r2", 0, {})])
def test_models_are_bit_identical_across_thread_counts(algorithm, classes, parameters):
    X, y = problem(8, 120_000, "gaps", classes)
    X = np.hstack([X, X[::-1]])
    first, *others = (estimator(algorithm, 4, n_jobs=n, **parameters).fit(X, y) for n in (1, 2, 5))
    assert all(rounds_of(other) == rounds_of(first) for other in others)


@pytest.mark.parametrize(("capacity", "stages"), [(1, True), (4096, True), (8, False)])
@pytest.mark.parametrize(("algorithm", "classes", "parameters"), VARIANTS)
def test_the_fixed_shape_search_gives_the_same_model(
    on, set_blocks, monkeypatch, algorithm, classes, parameters, capacity, stages
):
    X, y = problem(9, 600, "gaps", classes)
    expected = estimator(algorithm, 8, **parameters).fit(X, y)
    set_blocks(48, grouped=stages, narrowed=stages)
    monkeypatch.setattr(type(on.backend), "fixed_shapes", True)
    monkeypatch.setattr(replay, "_FIRST_CAPACITY", capacity)
    fitted, fits = [], replay.Replayer._fits
    monkeypatch.setattr(replay.Replayer, "_fits", lambda *a: fitted.append(fits(*a)) or fitted[-1])
    assert rounds_of(estimator(algorithm, 8, **parameters).fit(on(X), on(y))) == rounds_of(expected)
    # The answers came from fixed shapes: all of them if there was room, and else once it had grown.
    assert all(fitted) if capacity == 4096 else sum(fitted) > len(fitted) / 3
    assert len(fitted) >= 8
    assert capacity > 1 or not fitted[0]


def test_many_classes_do_not_swell_the_fixed_shape_search(set_blocks, monkeypatch):
    X, y = problem(0, 3000, classes=40)
    expected = rounds_of(estimator("samme", 3).fit(X, y))
    set_blocks(320)
    sizes, spread = [], Ledger.spread

    def watched(ledger, weights, counts, rows, wanted):
        sizes.append(rows.size * ledger.n_channels)
        return spread(ledger, weights, counts, rows, wanted)

    monkeypatch.setattr(Ledger, "spread", watched)
    monkeypatch.setattr(Backend, "fixed_shapes", True)
    assert rounds_of(estimator("samme", 3).fit(X, y)) == expected
    assert max(sizes) <= Backend.chunk_cells


@pytest.fixture
def reads(monkeypatch):
    """Fits on a fake device that replays, and lists the size of everything read from it."""
    strict = pytest.importorskip("array_api_strict")
    array_type, sizes = type(strict.asarray(0)), []

    def watch(owner, name, size):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: sizes.append(size(a)) or original(*a, **k))

    watch(Backend, "host", lambda arguments: arguments[1].size)
    for name in ("__bool__", "__float__", "__int__", "__index__"):
        watch(array_type, name, lambda arguments: 1)
    watch(strict, "nonzero", lambda arguments: 1)
    monkeypatch.setattr(Backend, "fixed_shapes", True)

    def fit(rounds, algorithm, classes, rows, weighted=False, **parameters):
        X, y = problem(0, rows, "gaps", classes)
        X[:, 2] = np.clip(X[:, 2], -2, 2)
        arrays = X, y, np.random.default_rng(0).random(rows)
        arrays = [strict.asarray(array, device=strict.Device("device1")) for array in arrays]
        sizes.clear()
        model = estimator(algorithm, rounds, learning_rate=0.05, random_state=0, **parameters)
        model.fit(*arrays[: 2 + weighted])
        return list(sizes)

    monkeypatch.setattr(AdaBoostClassifier, "_calibrates", False)
    return fit


@pytest.mark.parametrize("variant", [("discrete", 2), ("gentle", 3), ("samme", 4)])
def test_an_ordinary_round_reads_the_device_once_and_the_data_stays_there(reads, variant):
    short, long = reads(2, *variant, 20_000), reads(7, *variant, 20_000)
    assert len(long) - len(short) == 5
    assert max(long) < 20_000 / 4


@pytest.mark.parametrize("depth", [1, 4])
@pytest.mark.parametrize(
    ("algorithm", "classes"),
    [("discrete", 2), ("real", 2), ("gentle", 3), ("samme", 3), ("r2", 0), ("ls", 0)],
)
def test_a_round_reads_once_for_each_level_and_once_more(reads, algorithm, classes, depth):
    parameters = {"max_depth": depth, "categorical_features": [2], "early_stopping": True}
    short, long = (reads(n, algorithm, classes, 2000, True, **parameters) for n in (9, 11))
    # AdaBoost.R2 reads its loss, and so early stopping's measure, at round 10, is one read more.
    assert 2 * depth <= len(long) - len(short) <= 2 * (depth + 1) + (algorithm == "r2")


@pytest.mark.parametrize("order", ["C", "F"])
def test_float32_denormals_are_not_taken_for_zero(on, order):
    X, y = problem(0, 600)
    X = np.asarray(X * 1e-41, np.float32, order=order)
    X[::7], X[::11] = -0.0, np.nan
    weights = np.where(y, 1e-42, 3e-42).astype(np.float32)
    expected = AdaBoostClassifier(8).fit(X, y, weights)
    assert len(expected._model.ensemble.features) > 1
    model = AdaBoostClassifier(8).fit(on(X), on(y), on(weights))
    assert rounds_of(model) == rounds_of(expected)
    # Zeros alone must also fall on the right side of a denormal threshold.
    for rows in (X, X[:20], np.zeros_like(X), np.zeros_like(X[:20])):
        assert_array_equal(
            on.back(model.decision_function(on(rows))), expected.decision_function(rows)
        )
    at_zero = AdaBoostClassifier(1).fit([[-1.0], [1.0]], [0, 1])
    for column in (X[:, :1], X[:20, :1]):
        assert_array_equal(on.back(at_zero.predict(on(column))), at_zero.predict(column))
