"""One prediction as a waterfall: from the average score, feature by feature, to the row's."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import sparse

from .._backends import CpuBackend, HostArray, is_device_array, to_host
from .._estimators.base import BaseAdaBoost
from .._inputs.columns import is_missing, plain_label
from .._inputs.encoding import encode
from .._inputs.sources import Source, read_source
from .._model import explain, outputs
from .._model.model import Model
from .._model.schema import Schema, column_names
from .._model.scoring import summed_scores
from .._model.tables import Table
from .._model.views import threshold_text
from .drawing import axes_or_new, padded, short_text


def contributions(
    model: BaseAdaBoost, row: Any, *, top: int = 10, label: Any = None, ax: Axes | None = None
) -> Axes:
    """Why one row gets its score: a bar for each of the `top` features, and one for the rest.

    `row` is a frame or matrix of one row, a pandas Series, a dict, or a 1-D array or list. With
    more than two classes, the score is that of the class `label`, by default the predicted one.
    """
    fitted = model._fitted()
    if not fitted.traits.is_sum:
        raise TypeError("AdaBoostRegressor has no contributions: a weighted median is not a sum.")
    if not isinstance(top, Integral) or top < 1:
        raise ValueError(f"top must be a positive integer. Got {top!r}.")
    schema, source = fitted.schema, _one_row(row, fitted.schema)
    table = encode(source, schema, type(model).__name__, fitted.ensemble.features)
    output, axis, title = _subject(fitted, table, label)
    parts = explain.contributions(fitted.ensemble, table, len(schema.kinds))[0, :, output]
    parts = parts / outputs.divisor(fitted)
    parts, bias = parts[:-1], parts[-1]

    used = np.flatnonzero(parts)
    order = used[np.argsort(-np.abs(parts[used]), kind="stable")]
    shown, rest = order[:top].tolist(), order[top:]
    names = [_feature_text(schema, source, table, feature) for feature in shown]
    steps = parts[shown]
    if len(rest):
        names.append(f"{len(rest)} other feature{'s' * (len(rest) > 1)}")
        steps = np.append(steps, parts[rest].sum())

    ax = axes_or_new(ax, (8, 2 + 0.32 * len(steps)))
    _draw(bias, steps, names, ax)
    ax.set(xlabel=axis, title=title)
    return ax


def _one_row(row: Any, schema: Schema) -> Source:
    names, row = None, to_host(row) if is_device_array(row) else row
    if sparse.issparse(row):
        row = row.reshape(-1, row.shape[-1])
    elif isinstance(row, Mapping) or np.ndim(row) == 1:
        if hasattr(row, "items"):
            names, row = column_names(row.keys()), [value for _, value in row.items()]
        # Outside its column, an interval of pandas.cut would not be taken for a category.
        row = [
            [
                plain_label(value) if feature in schema.codes and not is_missing(value) else value
                for feature, value in enumerate(row)
            ]
        ]
    source = read_source(row, CpuBackend(1))
    if source.shape[0] != 1:
        raise ValueError(f"A waterfall shows one row, but row has {source.shape[0]:,}.")
    return replace(source, names=names or source.names)


def _subject(model: Model, table: Table, label: Any) -> tuple[int, str, str]:
    """The output to explain, its name, and what the model predicts."""
    backend, scores = table.backend, summed_scores(model.ensemble, table)
    classes = [] if model.classes is None else model.classes.tolist()
    if label is not None and len(classes) <= 2:
        raise ValueError("label chooses among more than two classes, but this model has one score.")
    if label is not None and label not in classes:
        raise ValueError(f"label must be one of the classes {classes}. Got {label!r}.")
    if not classes:
        return 0, "prediction", f"predicted {scores[0, 0]:.6g}"
    winner = int(outputs.numbers(model, backend, scores)[0])
    probability = outputs.probabilities(model, backend, scores)[0, winner]
    title = f"predicted {short_text(classes[winner])}, with probability {probability:.3f}"
    if len(classes) <= 2:
        return 0, f"score for {short_text(classes[-1])}", title
    output = winner if label is None else classes.index(label)
    return output, f"score for {short_text(classes[output])}", title


def _feature_text(schema: Schema, source: Source, table: Table, feature: int) -> str:
    """The feature's name, and its value as the model reads it."""
    name = short_text(schema.name(feature))
    value = float(table.reader(np.array([feature]))(slice(None))[0, 0])
    if feature in schema.codes:
        column = source.column(feature).as_categories()
        if not column.is_empty:
            unseen = " (counts as missing)" if np.isnan(value) else ""
            return f"{name} = {short_text(column.labels[column.values[0]])}{unseen}"
    if np.isnan(value):
        return f"{name} is missing"
    return f"{name} = {threshold_text(schema, feature, value)}"


def _draw(bias: float, steps: HostArray, names: list[str], ax: Axes) -> None:
    totals = bias + np.append(0, np.cumsum(steps))
    places = np.arange(len(totals))
    colours = ["C3" if step > 0 else "C0" for step in steps]
    bars = ax.barh(places[1:], steps, 0.7, totals[:-1], color=colours)
    ax.bar_label(bars, [_figure(step, "+") for step in steps], padding=3, fontsize="small")
    ax.vlines(totals, places, places + 1, color="0.4", linewidth=0.8, zorder=0)
    ax.plot(totals[[0, -1]], [0, len(totals)], "D", color="0.2")
    names = [f"average: {_figure(bias)}", *names, f"this row: {_figure(totals[-1])}"]
    ax.set_yticks(range(len(names)), names)
    ax.set(xlim=padded(totals, 0.2), ylim=(len(totals) + 0.6, -0.6))


def _figure(value: float, sign: str = "") -> str:
    return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}.3g}"
