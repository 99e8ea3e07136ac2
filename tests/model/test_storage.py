"""Saved files and pickles. Those in format_*/ must load, and predict the same, for ever."""

import json
import os
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import xpboost
from xpboost import AdaBoostClassifier
from xpboost._model import files

from ..problems import ALGORITHMS, estimator, problem, rounds_of

pd = pytest.importorskip("pandas")
KEPT = Path(__file__).parent / "format_1"


def awkward(classes=2):
    X, y = problem(0, 400, "gaps", classes)
    words = np.array(['q"uote', "new\nline", "ünï 中", "inf", "\\", "=1+1", None], object)
    frame = pd.DataFrame(
        {'a "b"': X[:, 0], "é\t": words[(np.nan_to_num(X[:, 2]) + y).astype(int) % 7]}
    )
    frame["edge"] = np.where(X[:, 1] + y > 1.2, -np.inf, np.where(y > 0.5, np.nan, 1e308))
    frame["codes"] = pd.Categorical(np.array([np.inf, 0.5, 3])[np.arange(400) % 3])
    return frame, y


def outputs(model, X):
    names = ["predict", "decision_function", "predict_proba", "contributions"]
    return [getattr(model, name)(X) for name in names[: 4 if hasattr(model, "classes_") else 1]]


@pytest.fixture
def path(tmp_path):
    AdaBoostClassifier(5, max_depth=2).fit(*awkward()).save(tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize(
    ("algorithm", "classes"), [*((a, k) for a in ALGORITHMS for k in (2, 3)), ("r2", 0)]
)
def test_a_loaded_model_is_the_same_model(path, algorithm, classes, depth):
    X, y = awkward(classes)
    extra = {"class_weight": {1: 2.0}} if classes else {}
    model = estimator(algorithm, 15, max_depth=depth, early_stopping=True, random_state=1, **extra)
    model.fit(X, y).save(path)
    json.loads(path.read_bytes(), parse_constant=pytest.fail)
    for copy in (xpboost.load(path), pickle.loads(pickle.dumps(model))):
        assert (type(copy), copy.get_params()) == (type(model), model.get_params())
        assert repr(copy.estimators_) == repr(model.estimators_)
        assert_array_equal(copy.feature_names_in_, X.columns)
        assert_array_equal(copy.feature_importances_, model.feature_importances_)
        assert_array_equal(copy.history_["train"], model.history_["train"])
        for mine, expected in zip(outputs(copy, X), outputs(model, X), strict=True):
            assert_array_equal(mine, expected, strict=True)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["\ud800", "é"]),
        np.array(["a", "b"], object),
        np.array([False, True]),
        np.float32([1, 2]),
        np.uint64([1, 2**64 - 1]),
    ],
)
def test_labels_keep_their_type(path, labels):
    AdaBoostClassifier().fit([[0], [1]], labels).save(path)
    assert_array_equal(xpboost.load(path).predict([[0], [1]]), labels, strict=True)


def test_numpy_parameters_and_generators_can_be_saved(path):
    X, y = problem(0, kind="ties")
    parameters = {
        "categorical_features": np.array([0]),
        "class_weight": {np.int64(0): np.float32(2)},
    }
    model = AdaBoostClassifier(
        np.int64(3), resample=True, random_state=np.random.RandomState(0), **parameters
    )
    model.fit(X, y).save(path)
    assert rounds_of(xpboost.load(path).fit(X, y)) == rounds_of(model)


def test_layout_and_line_endings_may_change(path):
    expected = rounds_of(xpboost.load(path))
    text = json.dumps(json.loads(path.read_bytes()), indent=4, sort_keys=True)
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert rounds_of(xpboost.load(path)) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut off"),
        (lambda text: b"", "cut off"),
        (lambda text: b"[" * 10**5, "not JSON"),
        (lambda text: pickle.dumps(print), "not JSON"),
        (lambda text: b"[1]", "not an xpboost model"),
        (lambda text: text.replace(b'"version": 2', b'"version": 3'), "format 3.*upgrade"),
        (lambda text: text.replace(b'"left"', b'"right"', 1), "edited"),
    ],
)
def test_a_damaged_file_is_refused(path, change, message):
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ValueError, match=f"Cannot load .*model.json.*{message}"):
        xpboost.load(path)


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def test_no_content_with_a_right_checksum_gives_anything_but_a_model_or_a_clear_error(path):
    document, refused, X = files.read(path), 0, awkward()[0][:20]
    document["rounds"] = document["rounds"][:2]
    for parent, key in list(places(document)):
        original = parent[key]
        for parent[key] in (None, -1, 10**6, 10**400, "x", [], [[0]], {}):
            path.write_text(json.dumps(document | {"sha256": files.checksum(document)}))
            try:
                model = xpboost.load(path)
            except ValueError as error:
                refused += str(error).startswith("Cannot load")
                assert str(error).startswith("Cannot load")  # noqa: PT017
            else:
                assert key == "name" or model.predict_proba(X).shape == (20, 2)
        parent[key] = original
    assert refused > 500


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    before = path.read_bytes()

    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        AdaBoostClassifier(1).fit(*problem(0)).save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_pickle_names_only_the_public_class():
    stream = pickle.dumps(AdaBoostClassifier(3).fit(*awkward()))
    words = [word for _, word, _ in pickletools.genops(stream) if isinstance(word, str)]
    assert [word for word in words if "xpboost" in word or "numpy" in word] == ["xpboost"]


@pytest.mark.parametrize(
    "name", ["discrete.json", "real.json", "samme.json", "r2.json", "real.pickle"]
)
def test_format_1_still_loads(name):
    file, expected = KEPT / name, json.loads((KEPT / "expected.json").read_bytes())
    model = xpboost.load(file) if file.suffix == ".json" else pickle.loads(file.read_bytes())
    X = pd.DataFrame(expected["X"]).astype({"day": "datetime64[s]"})
    predictions, *scores = expected[file.stem]
    assert model.predict(X).tolist() == predictions
    for mine, kept in zip(outputs(model, X)[1:], scores, strict=True):
        assert_allclose(mine, kept, rtol=0, atol=1e-12)


def kept_frame(columns):
    return pd.DataFrame(columns).astype({"grade": pd.CategoricalDtype(list("DCBA"), ordered=True)})


@pytest.mark.parametrize(
    "name", ["gentle.json", "samme.json", "r2.json", "ls.json", "gentle.pickle"]
)
def test_format_2_still_loads(name):
    file = KEPT.with_name("format_2") / name
    expected = json.loads(file.with_name("expected.json").read_bytes())
    model = xpboost.load(file) if file.suffix == ".json" else pickle.loads(file.read_bytes())
    found = outputs(model, kept_frame(expected["X"]))
    for mine, kept in zip(found, expected[file.stem], strict=True):
        assert_allclose(mine.astype(float), np.array(kept, float), rtol=0, atol=1e-12)


def test_format_1_takes_the_fits_parameters_from_the_saved_ones():
    regressor = xpboost.load(KEPT / "r2.json")
    assert regressor._model.loss == regressor.loss
    model = xpboost.load(KEPT / "discrete.json")
    assert model.truncate(1).temperature_ == model.temperature_
