"""Pictures of a fitted model. Needs the `plot` extra.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "xpboost.plot needs matplotlib: install xpboost with the plot extra."
    ) from error

from .overview import boundary, importances, margins, rounds
from .shapes import shape_function, shape_functions
from .tree import learner
from .waterfall import contributions

__all__ = [
    "boundary",
    "contributions",
    "importances",
    "learner",
    "margins",
    "rounds",
    "shape_function",
    "shape_functions",
]
