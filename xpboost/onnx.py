"""Export a classifier or an `LSBoostRegressor` to ONNX. Needs the `onnx` extra."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

try:
    import onnx
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise ImportError("xpboost.onnx needs onnx: install xpboost with the onnx extra.") from error

from . import AdaBoostClassifier, LSBoostRegressor, __version__
from ._backends import CpuBackend
from ._estimators.base import BaseAdaBoost, wrong_estimator
from ._inputs.encoding import encode
from ._inputs.sources import read_source
from ._model.ensemble import Split
from ._model.model import Model
from ._model.schema import Schema
from ._model.votes import logit_scale

__all__ = ["to_inputs", "to_onnx"]

_ML = "ai.onnx.ml"
_INTERNAL = "xpboost/"


def to_onnx(model: AdaBoostClassifier | LSBoostRegressor) -> onnx.ModelProto:
    """The model in ONNX form.

    A classifier has the outputs `label` and `probabilities`, and a regressor `prediction`.
    Without text columns, its one input `X` is a (rows, features) matrix of doubles. With them,
    each column is an input of its own. `to_inputs` makes either form from your data.
    """
    fitted, graph = _fitted(model), _Graph()
    inputs, features, columns = _features(graph, fitted)
    scores = _scores(graph, fitted, features, columns)
    if fitted.classes is None:
        [name] = _output_names(fitted)
        graph.add("Squeeze", scores, [1], output=name)
        outputs = [helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows"])]
    else:
        outputs = _class_outputs(graph, fitted, fitted.classes, scores)
    return helper.make_model(
        helper.make_graph(graph.nodes, "xpboost", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(_ML, 5)],
        ir_version=10,
        producer_name="xpboost",
        producer_version=__version__,
    )


def to_inputs(model: AdaBoostClassifier | LSBoostRegressor, X: Any) -> dict[str, NDArray[Any]]:
    """`X` as the inputs of `to_onnx(model)`, ready for `InferenceSession.run`."""
    fitted, backend = _fitted(model), CpuBackend()
    schema = fitted.schema
    table = encode(read_source(X, backend), schema, type(model).__name__)
    lines = list(table.reader(np.arange(len(schema.kinds)))(slice(None)).astype(np.float64))
    for feature, codes in schema.codes.items():
        # Any label with the right code will do, and for a gap anything that is not a label.
        label_of_code = {code: label for label, code in codes.items()}
        gap: str | float = math.nan
        if _is_text(schema, feature):
            gap = ""
            while gap in codes:
                gap += "?"
        labels = [label_of_code.get(code, gap) for code in range(schema.n_categories(feature))]
        entries = np.nan_to_num(lines[feature], nan=-1).astype(np.int64)
        lines[feature] = np.array([*labels, gap], object if isinstance(gap, str) else float)[
            entries
        ]
    names = _input_names(fitted)
    return {"X": np.stack(lines, axis=1)} if names is None else dict(zip(names, lines, strict=True))


class _Graph:
    """Nodes and constants, with names made up as they are added."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Apply an operator to earlier outputs, named by strings, and to constants.

        The attribute `output` names the result.
        """
        names = []
        for value in inputs:
            if not isinstance(value, str):
                name = f"{_INTERNAL}constant{len(self.constants)}"
                self.constants.append(numpy_helper.from_array(np.asarray(value), name))
                value = name
            names.append(value)
        output: str = attributes.pop("output", None) or f"{_INTERNAL}{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output


def _fitted(model: Any) -> Model:
    if not isinstance(model, BaseAdaBoost):
        raise TypeError(wrong_estimator(model))
    if not model._fitted().traits.is_sum:
        raise TypeError(
            "AdaBoostRegressor cannot be exported: ONNX's trees have no weighted median."
            " LSBoostRegressor can."
        )
    return model._fitted()


def _output_names(model: Model) -> tuple[str, ...]:
    return ("prediction",) if model.classes is None else ("label", "probabilities")


def _class_outputs(
    graph: _Graph, model: Model, classes: NDArray[Any], scores: str
) -> list[onnx.ValueInfoProto]:
    """Add the labels and the probabilities that go with the scores."""
    (label, probabilities), n_classes = _output_names(model), len(classes)
    if n_classes == 2:
        scores = graph.add("Concat", graph.add("Neg", scores), scores, axis=1)
    logits = graph.add("Mul", scores, model.temperature * logit_scale(model.algorithm, n_classes))
    if not model.traits.one_class_a_leaf or n_classes == 2:
        tail = graph.add("Exp", graph.add("Neg", graph.add("Abs", logits)))
        softplus = graph.add("Log", graph.add("Add", tail, 1.0))
        logits = graph.add("Sub", graph.add("Min", logits, 0.0), softplus)
    classes = classes.astype(object) if classes.dtype.kind == "U" else classes
    graph.add("Gather", classes, graph.add("ArgMax", scores, axis=1, keepdims=0), output=label)
    graph.add("Softmax", logits, axis=1, output=probabilities)
    return [
        helper.make_tensor_value_info(
            label, helper.np_dtype_to_tensor_dtype(classes.dtype), ["rows"]
        ),
        helper.make_tensor_value_info(probabilities, TensorProto.DOUBLE, ["rows", n_classes]),
    ]


def _is_text(schema: Schema, feature: int) -> bool:
    labels = schema.codes.get(feature, ())
    text = [isinstance(label, str) for label in labels]
    if any(text) != all(text) and text:
        raise ValueError(f"ONNX cannot hold {schema.name(feature)!r}: it mixes text and numbers.")
    return any(text)


def _input_names(model: Model) -> list[str] | None:
    """The name of each column's input, or None if they are one matrix."""
    schema = model.schema
    if not any(_is_text(schema, feature) for feature in schema.codes):
        return None
    names = [schema.name(feature) for feature in range(len(schema.kinds))]
    for feature, name in enumerate(names):
        if not name or name in _output_names(model) or name.startswith(_INTERNAL):
            while name in names:
                name = f"_{name}"
            names[feature] = name
    return names


def _features(graph: _Graph, model: Model) -> tuple[list[onnx.ValueInfoProto], str, dict[int, int]]:
    """The inputs, a matrix of doubles for the trees, and the column of each split, by its `id`.

    Each categorical split gets a column of its own, which is 1 for the categories that go right.
    """
    schema, names = model.schema, _input_names(model)
    count = len(schema.kinds)
    nodes = [node for learner in model.ensemble.learners for node in learner.nodes]
    splits = [node.split for node in nodes if node.split is not None]
    inputs = [helper.make_tensor_value_info("X", TensorProto.DOUBLE, ["rows", count])]
    parts, place = ["X"], {feature: feature for feature in range(count)}
    if names is not None:
        types = [
            TensorProto.STRING if _is_text(schema, j) else TensorProto.DOUBLE for j in range(count)
        ]
        inputs = [
            helper.make_tensor_value_info(n, t, ["rows"]) for n, t in zip(names, types, strict=True)
        ]
        numeric = [feature for feature in model.ensemble.features if feature not in schema.codes]
        parts = [graph.add("Unsqueeze", names[feature], [1]) for feature in numeric]
        place = {feature: column for column, feature in enumerate(numeric)}

    columns = {id(split): place[split.feature] for split in splits if split.categories is None}
    width = len(place)
    for feature in sorted(schema.codes.keys() & set(model.ensemble.features)):
        own = [split for split in splits if split.feature == feature]
        values = names[feature] if names else graph.add("Gather", "X", feature, axis=1)
        right = graph.add(
            "Gather", _right_sides(own), _category_codes(graph, schema, feature, values)
        )
        parts.append(graph.add("Cast", right, to=TensorProto.DOUBLE))
        columns |= {id(split): width + number for number, split in enumerate(own)}
        width += len(own)
    if not parts and names:  # nothing is split, but the number of rows must come from somewhere
        shape = graph.add("Concat", graph.add("Shape", names[0]), [1], axis=0)
        parts = [graph.add("Expand", 0.0, shape)]
    return inputs, graph.add("Concat", *parts, axis=1), columns


def _right_sides(splits: list[Split]) -> NDArray[np.bool_]:
    """(codes + 1, splits); the last line is for missing values."""
    return ~np.array([[*np.asarray(split.categories), split.missing_left] for split in splits]).T


def _category_codes(graph: _Graph, schema: Schema, feature: int, values: str) -> str:
    codes = schema.codes[feature]
    keys = np.array(list(codes), object if _is_text(schema, feature) else np.float64)
    if len(set(keys.tolist())) < len(codes):
        raise ValueError(
            f"ONNX cannot hold {schema.name(feature)!r}: doubles merge its categories."
        )
    return graph.add(
        "LabelEncoder",
        values,
        domain=_ML,
        keys_tensor=numpy_helper.from_array(keys),
        values_tensor=numpy_helper.from_array(np.array(list(codes.values()), np.int64)),
        default_tensor=numpy_helper.from_array(np.array([schema.n_categories(feature)], np.int64)),
    )


def _scores(graph: _Graph, model: Model, features: str, columns: dict[int, int]) -> str:
    """The (rows, outputs) scores. An ONNX leaf has one output, so each output has its own trees."""
    ensemble = model.ensemble
    constant = ensemble.on_grid(ensemble.base)
    # A test is (column, threshold, missing goes left, left, right, left is a leaf, right is one).
    # The first one adds nothing: an ensemble must have a tree.
    tests: list[tuple[Any, ...]] = [(0, 0.0, 0, 0, 1, 1, 1)]
    # onnxruntime before 1.24 takes a root for a leaf if its children have the same number, even
    # if only one is a leaf. A spare leaf keeps the leaves' numbers ahead of the tests'.
    leaves, roots = [(0, 0.0)] * 3, [0]
    for learner in ensemble.learners:
        values, nodes = ensemble.on_grid(learner.values), learner.nodes
        if len(nodes) == 1:
            constant = constant + values[0]
            continue
        is_leaf = np.array([node.split is None for node in nodes])
        for output in range(len(constant)):
            numbers = (
                np.where(is_leaf, len(leaves) + is_leaf.cumsum(), len(tests) + (~is_leaf).cumsum())
                - 1
            )
            roots.append(len(tests))
            leaves += [(output, value) for value in values[:, output]]
            for node in nodes:
                if (split := node.split) is not None:
                    threshold = split.threshold if split.categories is None else 0.5
                    children = slice(node.left, node.left + 2)
                    test = (columns[id(split)], threshold, split.missing_left)
                    tests.append((*test, *numbers[children], *is_leaf[children]))

    column, threshold_of, *rest = zip(*tests, strict=True)
    fields = ("missing_value_tracks_true", "truenodeids", "falsenodeids", "trueleafs", "falseleafs")
    sums = graph.add(
        "TreeEnsemble",
        features,
        domain=_ML,
        n_targets=len(constant),
        tree_roots=roots,
        nodes_featureids=column,
        nodes_modes=numpy_helper.from_array(np.zeros(len(tests), np.uint8)),  # x <= threshold
        nodes_splits=numpy_helper.from_array(np.array(threshold_of)),
        leaf_targetids=[output for output, _ in leaves],
        leaf_weights=numpy_helper.from_array(np.array([value for _, value in leaves])),
        **{f"nodes_{name}": list(map(int, own)) for name, own in zip(fields, rest, strict=True)},
    )
    return graph.add("Add", sums, constant)
