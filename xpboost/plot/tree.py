"""A drawing of one round's stump or tree. It grows to the right, which leaves room for words."""

import textwrap
from numbers import Integral

from matplotlib.axes import Axes

from .._estimators.base import BaseAdaBoost
from .._model.views import condition_text, leaf_text
from .drawing import axes_or_new, percent, plain_text

_LINE_LENGTH = 32
# Inches of a new figure for each level of the tree, and for each line of a box.
_LEVEL_INCHES, _LINE_INCHES = 2.9, 0.15


def learner(model: BaseAdaBoost, round: int, *, max_depth: int = 4, ax: Axes | None = None) -> Axes:
    """The stump or tree `model.estimators_[round]`, with each node's share of the training rows.

    What lies below `max_depth` splits is shown as a number of leaves.
    """
    fitted = model._fitted()
    count = len(fitted.ensemble.learners)
    if not isinstance(round, Integral) or not -count <= round < count:
        raise ValueError(f"round must be a position among the {count} rounds. Got {round!r}.")
    if not isinstance(max_depth, Integral) or max_depth < 1:
        raise ValueError(f"max_depth must be a positive integer. Got {max_depth!r}.")
    chosen = fitted.ensemble.learners[round]
    nodes, values = chosen.nodes, chosen.node_values()
    boxes: list[tuple[int, float, str, str]] = []  # depth, place from the top, text, colour
    edges: list[tuple[int, float, float, str]] = []  # the parent's depth and place, the child's

    def n_leaves(number: int) -> int:
        node = nodes[number]
        return 1 if node.split is None else n_leaves(node.left) + n_leaves(node.left + 1)

    def place(number: int, depth: int, top: int) -> tuple[float, int]:
        """Lay out a subtree from the row `top` down. Gives its root's place and the next row."""
        node, middle, below = nodes[number], float(top), top + 1
        if node.split is None:
            words, colour = leaf_text(fitted, values[number]), "#dbe9f6"
        elif depth == max_depth:
            words, colour = f"… {n_leaves(number)} leaves", "0.92"
        else:
            words, colour = condition_text(fitted.schema, node.split), "white"
            left, below = place(node.left, depth + 1, top)
            right, below = place(node.left + 1, depth + 1, below)
            middle, missing_left = (left + right) / 2, node.split.missing_left
            edges.append((depth, middle, left, "yes" + ", or missing" * missing_left))
            edges.append((depth, middle, right, "no" + ", or missing" * (not missing_left)))
        lines = [*_wrapped(words), f"{percent(node.share)} of rows"]
        boxes.append((depth, middle, plain_text("\n".join(lines)), colour))
        return middle, below

    _, rows = place(0, 0, 0)
    levels, tallest = 1 + max(box[0] for box in boxes), max(box[2].count("\n") for box in boxes)
    inches = max(_LEVEL_INCHES * levels, 4), 0.6 + _LINE_INCHES * (tallest + 2.5) * rows
    ax = axes_or_new(ax, inches)
    for depth, start, end, answer in edges:
        ax.plot([depth, depth, depth + 1], [start, end, end], color="0.6", linewidth=1)
        ax.annotate(
            answer, (depth, end), (4, 3 if end < start else -3), textcoords="offset points",
            va="bottom" if end < start else "top", fontsize="x-small", color="0.3",
        )  # fmt: skip
    for depth, middle, text, colour in boxes:
        frame = {"boxstyle": "round", "facecolor": colour, "edgecolor": "0.5"}
        ax.text(depth, middle, text, ha="center", va="center", fontsize="small", bbox=frame)
    title = f"round {round % count}: weight {chosen.weight:.3g}, error {chosen.error:.3g}"
    ax.set(title=title, xlim=(-0.5, levels - 0.5), ylim=(rows - 0.5, -0.5))
    ax.set_axis_off()
    return ax


def _wrapped(words: str) -> list[str]:
    """Up to six short lines. The middle is what gives way, since a threshold comes last."""
    lines = textwrap.wrap(words, _LINE_LENGTH, break_on_hyphens=False)
    return lines if len(lines) <= 6 else [*lines[:3], "…", *lines[-2:]]
