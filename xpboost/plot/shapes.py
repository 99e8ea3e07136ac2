"""Pictures of shape functions, with the share of the training rows behind each step."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from .._backends import HostArray
from .._estimators.base import BaseAdaBoost
from .._model.explain import ShapeFunction
from .._model.model import Model
from .drawing import MOST_BARS, class_legend, padded, percent, short_text

# The shares take this much of the height of the axes, and are written on steps this much as wide.
_BAND_HEIGHT = 0.14
_LABELLED_WIDTH = 0.09


def shape_function(model: BaseAdaBoost, feature: str | int, *, ax: Axes | None = None) -> Axes:
    """What one feature, given by name or position, adds to the score.

    Percentages are shares of the training rows, as are the grey bars under a numeric feature.
    """
    return shape_functions(model, [feature], ax=None if ax is None else [ax])[0]


def shape_functions(
    model: BaseAdaBoost,
    features: Sequence[str | int] | None = None,
    *,
    ax: Sequence[Axes] | None = None,
) -> list[Axes]:
    """Several shape functions, one on each of `ax`. By default, the six most important."""
    axes = None if ax is None else list(np.asarray(ax, object).ravel())
    fitted, shapes = model._fitted(), model.shape_functions()
    if features is None:
        weights = model.feature_importances_
        ranked = sorted(shapes.values(), key=lambda shape: -weights[shape.feature])
        chosen = ranked[: 6 if axes is None else len(axes)]
    else:
        listed = [features] if isinstance(features, str) else features
        chosen = [_find(shapes, feature) for feature in listed]
    if not chosen:
        raise ValueError("The model splits on no feature, so there is nothing to draw.")

    many_classes = len(fitted.ensemble.base) > 1
    if axes is None:
        columns, lines = min(len(chosen), 3), -(-len(chosen) // 3)
        inches = None if len(chosen) == 1 else (4.4 * columns + many_classes, 3 * lines)
        figure = plt.figure(figsize=inches, layout="constrained")
        axes = [figure.add_subplot(lines, columns, i + 1) for i in range(len(chosen))]
        if many_classes:
            class_legend(figure, fitted.classes, loc="outside right upper")
    elif len(axes) < len(chosen):
        raise ValueError(f"{len(chosen)} features need as many axes, but ax has {len(axes)}.")
    elif many_classes:
        class_legend(axes[0], fitted.classes)
    return [_draw(shape, fitted, own) for shape, own in zip(chosen, axes, strict=False)]


def _find(shapes: dict[str, ShapeFunction], feature: str | int) -> ShapeFunction:
    for shape in shapes.values():
        if feature in (shape.name, shape.feature):
            return shape
    raise ValueError(f"No stump splits on {feature!r}. These are used: {list(shapes)}.")


def _draw(shape: ShapeFunction, model: Model, ax: Axes) -> Axes:
    values, missing = shape.values.reshape(len(shape.values), -1), np.atleast_1d(shape.missing)
    score = "effect on the prediction"
    if model.classes is not None:
        score = f"score for {short_text(model.classes[1])}" if len(missing) == 1 else "score"
    if shape.categories is None:
        _draw_steps(shape, values, missing, ax)
        ax.set_ylabel(score)
    else:
        _draw_categories(shape, values, missing, shape.feature in model.schema.ordered, ax)
        ax.set_xlabel(score)
    return ax


def _draw_categories(
    shape: ShapeFunction, values: HostArray, missing: HostArray, ordered: bool, ax: Axes
) -> None:
    assert shape.categories is not None
    strongest = np.argsort(-np.abs(values).max(axis=1), kind="stable")[:MOST_BARS]
    shown = strongest[np.argsort(strongest if ordered else values[strongest, 0], kind="stable")]
    names = ["(missing)", *(short_text(shape.categories[i]) for i in shown)]
    if shape.shares is not None and shape.missing_share is not None:
        shares = [shape.missing_share, *shape.shares[shown]]
        names = [f"{name} · {percent(share)}" for name, share in zip(names, shares, strict=True)]
    thickness = 0.8 / len(missing)
    for number, widths in enumerate(np.vstack([missing, values[shown]]).T):
        centres = np.arange(len(names)) - 0.4 + thickness * (number + 0.5)
        ax.barh(centres, widths, thickness, color=f"C{number}")
    ax.set_yticks(range(len(names)), names, fontsize="small" if len(names) < 12 else "x-small")
    ax.axvline(0, color="0.6", linewidth=0.8)
    part = f"\n{len(shown)} strongest of {len(values)}" * (len(shown) < len(values))
    ax.set_title(short_text(shape.name) + part)


def _draw_steps(shape: ShapeFunction, values: HostArray, missing: HostArray, ax: Axes) -> None:
    thresholds = np.asarray(shape.thresholds)
    low, high = padded(thresholds, 0.12)
    edges = np.concatenate([[low], np.maximum(thresholds, low), [high]])
    if shape.kind == "datetime":
        edges = edges / 86_400 + dates.date2num(np.datetime64("1970-01-01"))
        locator = dates.AutoDateLocator()
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    ax.axhline(0, color="0.6", linewidth=0.8)
    for number, (steps, gap) in enumerate(zip(values.T, missing, strict=True)):
        ax.stairs(steps, edges, baseline=None, color=f"C{number}", linewidth=2)
        ax.plot(1, gap, "<", color=f"C{number}", transform=ax.get_yaxis_transform(), clip_on=False)
    ax.set(title=short_text(shape.name), xlim=(edges[0], edges[-1]))
    note = "seconds; " * (shape.kind == "duration") + "◀ if missing"
    if shape.shares is not None and shape.missing_share is not None:
        note = f"grey: share of rows; {note} ({percent(shape.missing_share)})"
        low, high = padded(np.append(values, missing))
        ax.set_ylim(low - 2 * _BAND_HEIGHT * (high - low), high)
        _draw_shares(shape.shares, edges, ax)
    ax.set_xlabel(note, loc="right", fontsize="small")


def _draw_shares(shares: HostArray, edges: HostArray, ax: Axes) -> None:
    """A bar for each step along the bottom of the axes, as high as its share."""
    bottom, widths = ax.get_xaxis_transform(), np.diff(edges)
    heights = _BAND_HEIGHT * shares / (shares.max() or 1.0)
    ax.stairs(heights, edges, fill=True, color="0.8", transform=bottom, zorder=0)
    for step in np.flatnonzero(widths >= _LABELLED_WIDTH * widths.sum()):
        ax.text(
            edges[step] + widths[step] / 2, heights[step] + 0.005, percent(shares[step]),
            transform=bottom, ha="center", va="bottom", fontsize="x-small", color="0.35",
        )  # fmt: skip
