"""The axes, labels and legends that the plots share."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

MOST_BARS = 20
_MOST_LEGEND_ENTRIES = 12
_LONGEST_LABEL = 36


def axes_or_new(ax: Axes | None, inches: tuple[float, float] | None = None) -> Axes:
    """The given axes, or those of a new figure."""
    return plt.subplots(figsize=inches, layout="constrained")[1] if ax is None else ax


def plain_text(value: object) -> str:
    """Text that matplotlib shows as it is: a pair of dollar signs would start a formula."""
    text = str(value).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text  # a legend leaves out such labels


def short_text(value: object) -> str:
    """`plain_text` on one line, without its middle if it would crowd out the picture."""
    text, half = " ".join(str(value).splitlines()), _LONGEST_LABEL // 2
    return plain_text(text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[-half:]}")


def percent(share: float) -> str:
    """A share as a percentage that is 0% only if it is zero."""
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.01 else f"{share:.0%}"


def padded(values: Any, share: float = 0.06) -> tuple[float, float]:
    """Limits that hold the finite values, with a margin."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    margin = share * ((high - low) or abs(low) or 1.0)
    return low - margin, high + margin


def class_legend(where: Axes | Figure, classes: Any, **options: Any) -> None:
    """The colour of each class, unless there are too many to tell apart."""
    if len(classes) <= _MOST_LEGEND_ENTRIES:
        marks = [
            Line2D([], [], color=f"C{i}", marker="o", linestyle="") for i in range(len(classes))
        ]
        where.legend(marks, [short_text(label) for label in classes], fontsize="small", **options)
