import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

from xpboost import AdaBoostClassifier, AdaBoostRegressor

from .problems import ALGORITHMS, estimator, problem

onnx, runtime, pd, export = map(
    pytest.importorskip, ["onnx", "onnxruntime", "pandas", "xpboost.onnx"]
)


def check(model, X, inputs=None):
    graph = export.to_onnx(model)
    onnx.checker.check_model(graph)
    session = runtime.InferenceSession(graph.SerializeToString())
    for given in filter(None, [export.to_inputs(model, X), inputs]):
        labels, probabilities = session.run(["label", "probabilities"], given)
        assert_array_equal(labels, model.predict(X))
        assert_allclose(probabilities, model.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("depth", [1, 4])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_rows_on_and_beside_every_threshold(algorithm, classes, depth):
    X, y = problem(0, 400, "gaps", classes)
    X[:, 3] += 1.7e9
    model = estimator(algorithm, 25, max_depth=depth, categorical_features=[2]).fit(X, y * 3 - 1)
    splits = [
        n.split for learner in model._model.ensemble.learners for n in learner.nodes if n.split
    ]
    rows = [X, np.full((2, 5), [[np.inf], [-np.inf]])]
    for split in splits:
        rows.append(X[:12].copy())
        rows[-1][:, split.feature] = np.nextafter(
            split.threshold, [-np.inf, split.threshold, np.inf] * 4
        )
    X = np.concatenate(rows)
    check(model, X, {"X": X})


def test_a_first_tree_with_a_leaf_beside_a_branch():
    X, y = load_iris(return_X_y=True)
    check(AdaBoostClassifier(10, max_depth=5).fit(X, y), X)


def test_text_columns_are_inputs_of_their_own():
    rng = np.random.default_rng(0)
    city = rng.choice(np.array(["Åre", "", 'a"b', "Cork", None], object), 500)
    X = pd.DataFrame({"city": city, "label": rng.random(500), "id": np.arange(500).astype(str)})
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(99, size=500), "D")
    y = np.where(X.city.isin(["", "Cork"]) ^ (X.label > 0.8) ^ (X.day.dt.month > 3), "yes", "nö")
    with pytest.warns(UserWarning, match="'id' holds 500 different whole numbers"):
        model = AdaBoostClassifier(20, max_depth=2).fit(X, y)
    X.loc[:5, "city"] = "Oslo"
    inputs = export.to_inputs(model, X)
    assert list(inputs) == ["city", "_label", "id", "day"]
    check(
        model,
        X,
        inputs | {name: X[name].fillna("none").to_numpy(object) for name in ("city", "id")},
    )


@pytest.mark.filterwarnings("ignore:No split")
@pytest.mark.parametrize("y", [[True] * 12, [0.0] * 8 + [1.0] * 4, list("aabc") * 3])
@pytest.mark.parametrize("value", [0.0, "same"])
def test_models_without_a_split(y, value):
    X = pd.DataFrame({"a": [value] * 12})
    check(AdaBoostClassifier().fit(X, y), X)


@pytest.mark.parametrize("depth", [1, 4])
def test_a_summed_regressor(depth):
    X, y = problem(0, 400, "gaps", 0)
    X = pd.DataFrame(
        {"prediction": X[:, 0], "b": X[:, 1], "c": np.where(X[:, 2] > 0, "up", "down")}
    )
    model = estimator("ls", 30, max_depth=depth).fit(X, y)
    graph = export.to_onnx(model)
    onnx.checker.check_model(graph)
    session = runtime.InferenceSession(graph.SerializeToString())
    assert_array_equal(session.run(["prediction"], export.to_inputs(model, X))[0], model.predict(X))


def test_the_regressor_is_refused():
    with pytest.raises(TypeError, match="weighted median"):
        export.to_onnx(AdaBoostRegressor(2).fit(*problem(0)))
