"""From the settings of a scikit-learn decision tree to the parameters of our estimators."""

import math
from numbers import Integral
from typing import Any

from .._inputs.limits import MOST_DEPTH
from .._inputs.vectors import host_vector


def tree_parameters(tree: Any, kind: Any, y: Any) -> dict[str, int]:
    """The parameters that grow `tree`, which must be a `kind`. Refuses what they cannot express.

    `y` tells the number of rows, for the settings that are a fraction of it.
    """
    if type(tree) is not kind:  # a subclass, such as an extra tree, grows in its own way
        raise ValueError(
            f"xpboost.sklearn boosts only {kind.__name__}, but estimator is {tree!r}. For other"
            " learners, use sklearn.ensemble."
        )
    settings = tree.get_params()
    depth = min(_limit("max_depth", settings.pop("max_depth"), 1), MOST_DEPTH)
    leaves = _limit("max_leaf_nodes", settings["max_leaf_nodes"], 2)
    depth = 1 if leaves == 2 else depth
    least_leaf = _rows("min_samples_leaf", settings.pop("min_samples_leaf"), 1, y)
    least_split = _rows("min_samples_split", settings["min_samples_split"], 2, y)
    features = settings["max_features"]

    # These need not have their default values, if the tree would be the same with them.
    changes_nothing = {
        "max_leaf_nodes": leaves >= 2**depth,
        "min_samples_split": least_split <= 2 * least_leaf,
        "max_features": isinstance(features, float)
        and features == 1,  # the integer 1 is one feature
        "random_state": True,  # scikit-learn's AdaBoost overwrites it too
    }
    defaults = kind().get_params()
    refused = [
        f"{name}={value!r}"
        for name, value in settings.items()
        if not (changes_nothing.get(name) or _is_default(value, defaults[name]))
    ]
    if refused:
        raise ValueError(
            f"xpboost.sklearn does not support {kind.__name__}({', '.join(refused)}). Limit the"
            " trees with max_depth and min_samples_leaf, or use sklearn.ensemble."
        )
    return {"max_depth": int(depth), "min_samples_leaf": least_leaf}


def _is_default(value: Any, default: Any) -> bool:
    return value is None if default is None else bool(value == default)


def _limit(name: str, value: Any, least: int) -> float:
    """An upper limit, where None means that there is none."""
    if value is None:
        return math.inf
    if isinstance(value, Integral) and int(value) >= least:
        return int(value)
    raise ValueError(
        f"The {name!r} parameter of the tree must be None or an integer of at least {least}."
        f" Got {value!r}."
    )


def _rows(name: str, value: Any, least: int, y: Any) -> int:
    """A number of rows, given as such or as a fraction of them all."""
    if isinstance(value, Integral) and int(value) >= least:
        return int(value)
    if isinstance(value, float) and 0 < value < 1:
        return math.ceil(value * host_vector(y, "y").size)
    raise ValueError(
        f"The {name!r} parameter of the tree must be an integer of at least {least}, or a fraction"
        f" between 0 and 1. Got {value!r}."
    )
