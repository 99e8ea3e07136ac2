"""Pictures of a fitted model. Needs the `plot` extra.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

try:
    import matplotlib.pyplot as plt
    from matplotlib import dates, ticker
    from matplotlib.axes import Axes
    from matplotlib.colors import ListedColormap
    from matplotlib.lines import Line2D
except ImportError as error:
    raise ImportError(
        "xpboost.plot needs matplotlib: install xpboost with the plot extra."
    ) from error

from . import AdaBoostClassifier, AdaBoostRegressor, ShapeFunction
from ._backends import CpuBackend, to_host
from ._inputs.encoding import encode
from ._inputs.sources import read_source
from ._inputs.vectors import labels_among
from ._model.scoring import summed_scores
from ._model.tables import DenseTable
from ._model.votes import winners

__all__ = ["boundary", "importances", "margins", "rounds", "shape_function", "shape_functions"]

_MOST_BARS = 20
_MOST_LEGEND_ENTRIES = 12
_GRID_POINTS = 400


def rounds(
    model: AdaBoostClassifier | AdaBoostRegressor,
    X: Any,
    y: Any,
    *,
    metric: Literal["error", "accuracy"] = "error",
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Error or accuracy after each round; for a regressor, 1 - R² or R².

    Call it again with the same `ax` and another `label` to compare data sets or models.
    """
    if metric not in ("error", "accuracy"):
        raise ValueError(f"metric must be 'error' or 'accuracy'. Got {metric!r}.")
    scores, ax = np.array(list(model.staged_score(X, y))), _axes(ax)
    counts = np.arange(1, len(scores) + 1)
    ax.plot(counts, 1 - scores if metric == "error" else scores, label=label and _text(label))
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    if isinstance(model, AdaBoostRegressor):
        ax.set(xlabel="rounds", ylabel="1 - R²" if metric == "error" else "R²")
    else:
        ax.set(xlabel="rounds", ylabel=metric)
        ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    if label:
        ax.legend(frameon=False)
    return ax


def shape_function(
    model: AdaBoostClassifier, feature: str | int, *, ax: Axes | None = None
) -> Axes:
    """What one feature, given by name or position, adds to the score."""
    shapes = model.shape_functions()
    found = [shape for shape in shapes.values() if feature in (shape.name, shape.feature)]
    if not found:
        raise ValueError(f"No stump splits on {feature!r}. These are used: {list(shapes)}.")
    return _draw_shape(found[0], model, _axes(ax))


def shape_functions(
    model: AdaBoostClassifier,
    features: Sequence[str | int] | None = None,
    *,
    ax: Sequence[Axes] | None = None,
) -> list[Axes]:
    """Several shape functions, one on each of `ax`. By default, the six most important."""
    axes = None if ax is None else list(np.asarray(ax, object).ravel())
    if features is None:
        weights, used = (
            model.feature_importances_,
            [s.feature for s in model.shape_functions().values()],
        )
        features = sorted(used, key=lambda j: -weights[j])[: 6 if axes is None else len(axes)]
    features = [features] if isinstance(features, str) else list(features)
    if not features:
        raise ValueError("The model splits on no feature, so there is nothing to draw.")
    if axes is None:
        columns, lines = min(len(features), 3), -(-len(features) // 3)
        figure = plt.figure(figsize=(4 * columns, 3 * lines), layout="constrained")
        axes = [figure.add_subplot(lines, columns, i + 1) for i in range(len(features))]
    if len(axes) < len(features):
        raise ValueError(f"{len(features)} features need as many axes, but ax has {len(axes)}.")
    return [
        shape_function(model, feature, ax=own) for feature, own in zip(features, axes, strict=False)
    ]


def importances(
    model: AdaBoostClassifier | AdaBoostRegressor, *, top: int = _MOST_BARS, ax: Axes | None = None
) -> Axes:
    """The `top` most important features."""
    values, schema, ax = model.feature_importances_, model._fitted().schema, _axes(ax)
    chosen = np.argsort(-values, kind="stable")[: min(top, np.count_nonzero(values))][::-1]
    ax.barh(range(len(chosen)), values[chosen])
    ax.set_yticks(range(len(chosen)), [_text(schema.name(feature)) for feature in chosen])
    ax.set(xlabel="importance")
    return ax


def margins(
    model: AdaBoostClassifier, X: Any, y: Any, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """The share of rows at or below each margin. Rows left of zero are wrong."""
    values, ax = to_host(_classifier(model).margins(X, y)), _axes(ax)
    steps, counts = np.unique(values, return_counts=True)
    shares = np.append(0, np.cumsum(counts) / len(values))
    ax.step(np.append(steps[0], steps), shares, where="post", label=label and _text(label))
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.set(xlabel="margin", ylabel="share of rows at or below")
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    if label:
        ax.legend(frameon=False)
    return ax


def boundary(
    model: AdaBoostClassifier, X: Any, y: Any, *, rounds: int | None = None, ax: Axes | None = None
) -> Axes:
    """The regions of a two-feature model after `rounds`, with rows sized by their next weight."""
    model = _classifier(model) if rounds is None else _classifier(model).truncate(rounds)
    fitted, backend, classes = model._fitted(), CpuBackend(1), model.classes_
    if len(fitted.schema.kinds) != 2 or not fitted.schema.only_numbers:
        raise ValueError("A boundary needs a model of exactly two numeric features.")
    table = encode(read_source(X, backend), fitted.schema, type(model).__name__)
    points, numbers = (
        table.reader(np.arange(2))(slice(None)),
        labels_among(classes, y, backend, table.n_rows),
    )
    weights, ax = to_host(model.boosting_weights(X, y)), _axes(ax)

    grid = np.meshgrid(*(np.linspace(*_padded(line), _GRID_POINTS) for line in points))
    cells = DenseTable(backend, np.stack([line.ravel() for line in grid], axis=1))
    regions = winners(backend.xp, summed_scores(fitted.ensemble, cells)).reshape(grid[0].shape)
    colours = ListedColormap([f"C{number}" for number in range(len(classes))])
    extent = (grid[0].min(), grid[0].max(), grid[1].min(), grid[1].max())
    ax.imshow(
        regions, colours, vmin=-0.5, vmax=len(classes) - 0.5, alpha=0.2, extent=extent,
        origin="lower", aspect="auto", interpolation="nearest",
    )  # fmt: skip
    sizes = np.minimum(2 + 14 * weights * len(weights), 400)
    for number in range(len(classes)):
        own = numbers == number
        ax.scatter(
            points[0, own],
            points[1, own],
            sizes[own],
            f"C{number}",
            edgecolors="white",
            linewidths=0.4,
        )
    _class_legend(ax, classes)
    title = f"after {model.n_estimators_} round{'s' * (model.n_estimators_ != 1)}"
    ax.set(xlabel=_text(fitted.schema.name(0)), ylabel=_text(fitted.schema.name(1)), title=title)
    return ax


def _classifier(model: Any) -> AdaBoostClassifier:
    if not isinstance(model, AdaBoostClassifier):
        raise TypeError(f"This plot needs an AdaBoostClassifier, not {type(model).__name__}.")
    return model


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _text(value: object) -> str:
    """Text that matplotlib shows as it is: a pair of dollar signs would start a formula."""
    text = str(value).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text  # a legend leaves out such labels


def _padded(values: Any, share: float = 0.06) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    margin = share * ((high - low) or abs(low) or 1.0)
    return low - margin, high + margin


def _class_legend(ax: Axes, classes: Any) -> None:
    if len(classes) <= _MOST_LEGEND_ENTRIES:
        marks = [
            Line2D([], [], color=f"C{i}", marker="o", linestyle="") for i in range(len(classes))
        ]
        ax.legend(marks, [_text(label) for label in classes], fontsize="small")


def _draw_shape(shape: ShapeFunction, model: AdaBoostClassifier, ax: Axes) -> Axes:
    values = shape.values.reshape(len(shape.values), -1)
    missing, classes = np.atleast_1d(shape.missing), model.classes_
    score = f"score for {_text(classes[1])}" if len(missing) == 1 else "score"
    if shape.categories is not None:
        strongest = np.argsort(-np.abs(values).max(axis=1), kind="stable")[:_MOST_BARS]
        shown = strongest[np.argsort(values[strongest, 0], kind="stable")]
        names = ["(missing)", *(_text(shape.categories[i]) for i in shown)]
        thickness = 0.8 / len(missing)
        for number, widths in enumerate(np.vstack([missing, values[shown]]).T):
            centres = np.arange(len(names)) - 0.4 + thickness * (number + 0.5)
            ax.barh(centres, widths, thickness, color=f"C{number}")
        ax.set_yticks(range(len(names)), names, fontsize="small")
        ax.axvline(0, color="0.6", linewidth=0.8)
        part = f" ({len(shown)} strongest of {len(values)})" * (len(shown) < len(values))
        ax.set(xlabel=score, title=_text(shape.name) + part)
    else:
        thresholds = np.asarray(shape.thresholds)
        low, high = _padded(thresholds, 0.12)
        edges = np.concatenate([[low], np.maximum(thresholds, low), [high]])
        if shape.kind == "datetime":
            edges = edges / 86_400 + dates.date2num(np.datetime64("1970-01-01"))
            locator = dates.AutoDateLocator()
            ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
        ax.axhline(0, color="0.6", linewidth=0.8)
        for number, (steps, gap) in enumerate(zip(values.T, missing, strict=True)):
            ax.stairs(steps, edges, baseline=None, color=f"C{number}", linewidth=2)
            ax.plot(
                1, gap, "<", color=f"C{number}", transform=ax.get_yaxis_transform(), clip_on=False
            )
        ax.set(ylabel=score, title=_text(shape.name), xlim=(edges[0], edges[-1]))
        ax.set_xlabel(
            "seconds; " * (shape.kind == "duration") + "◀ if missing", loc="right", fontsize="small"
        )
    if len(missing) > 1:
        _class_legend(ax, classes)
    return ax
