"""Pictures of a whole model: its progress, importances, margins and decision regions."""

from typing import Any, Literal

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from .. import AdaBoostClassifier
from .._backends import CpuBackend, to_host
from .._estimators.base import BaseAdaBoost
from .._inputs.encoding import encode
from .._inputs.sources import read_source
from .._inputs.vectors import labels_among
from .._model.scoring import summed_scores
from .._model.tables import DenseTable
from .._model.votes import winners
from .drawing import MOST_BARS, axes_or_new, class_legend, padded, plain_text, short_text

_GRID_POINTS = 400


def rounds(
    model: BaseAdaBoost,
    X: Any,
    y: Any,
    *,
    metric: Literal["error", "accuracy"] = "error",
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The error or the accuracy on `X` and `y` after each round; for a regressor, 1 - R² or R².

    Call it again with the same `ax` and another `label` to compare data sets or models.
    """
    if metric not in ("error", "accuracy"):
        raise ValueError(f"metric must be 'error' or 'accuracy'. Got {metric!r}.")
    scores, ax = np.array(list(model.staged_score(X, y))), axes_or_new(ax)
    counts = np.arange(1, len(scores) + 1)
    ax.plot(counts, 1 - scores if metric == "error" else scores, label=label and plain_text(label))
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    if model._fitted().classes is None:
        ax.set(xlabel="rounds", ylabel="1 - R²" if metric == "error" else "R²")
    else:
        ax.set(xlabel="rounds", ylabel=metric)
        ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    if label:
        ax.legend(frameon=False)
    return ax


def importances(model: BaseAdaBoost, *, top: int = MOST_BARS, ax: Axes | None = None) -> Axes:
    """A bar for each of the `top` features with the largest `feature_importances_`."""
    values, schema, ax = model.feature_importances_, model._fitted().schema, axes_or_new(ax)
    chosen = np.argsort(-values, kind="stable")[: min(top, np.count_nonzero(values))][::-1]
    ax.barh(range(len(chosen)), values[chosen])
    ax.set_yticks(range(len(chosen)), [short_text(schema.name(feature)) for feature in chosen])
    ax.set(xlabel="importance")
    return ax


def margins(
    model: AdaBoostClassifier, X: Any, y: Any, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """The share of the rows at or below each of a classifier's `margins(X, y)`.

    Rows left of zero are classified wrongly. `label` names the curve in a legend.
    """
    values, ax = to_host(_classifier(model).margins(X, y)), axes_or_new(ax)
    steps, counts = np.unique(values, return_counts=True)
    shares = np.append(0, np.cumsum(counts) / len(values))
    ax.step(np.append(steps[0], steps), shares, where="post", label=label and plain_text(label))
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.set(xlabel="margin", ylabel="share of rows at or below")
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    if label:
        ax.legend(frameon=False)
    return ax


def boundary(
    model: AdaBoostClassifier, X: Any, y: Any, *, rounds: int | None = None, ax: Axes | None = None
) -> Axes:
    """The decision regions of a classifier of two numeric features, with the rows of `X` on top.

    Only the first `rounds` rounds count, or by default all. Each row is sized by the weight that
    the next round would give it.
    """
    model = _classifier(model) if rounds is None else _classifier(model).truncate(rounds)
    fitted, backend, classes = model._fitted(), CpuBackend(1), model.classes_
    if len(fitted.schema.kinds) != 2 or not fitted.schema.only_numbers:
        raise ValueError("A boundary needs a model of exactly two numeric features.")
    table = encode(read_source(X, backend), fitted.schema, type(model).__name__)
    points, numbers = (
        table.reader(np.arange(2))(slice(None)),
        labels_among(classes, y, backend, table.n_rows),
    )
    weights, ax = to_host(model.boosting_weights(X, y)), axes_or_new(ax)

    grid = np.meshgrid(*(np.linspace(*padded(line), _GRID_POINTS) for line in points))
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
    class_legend(ax, classes)
    title = f"after {model.n_estimators_} round{'s' * (model.n_estimators_ != 1)}"
    ax.set(
        xlabel=plain_text(fitted.schema.name(0)),
        ylabel=plain_text(fitted.schema.name(1)),
        title=title,
    )
    return ax


def _classifier(model: Any) -> AdaBoostClassifier:
    if not isinstance(model, AdaBoostClassifier):
        raise TypeError(f"This plot needs an AdaBoostClassifier, not {type(model).__name__}.")
    return model
