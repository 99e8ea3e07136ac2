"""Exact, fast AdaBoost on NumPy and CuPy, written once against the array API."""

from . import sql
from ._estimators.classifier import AdaBoostClassifier
from ._estimators.least_squares import LSBoostRegressor
from ._estimators.loading import load
from ._estimators.regressor import AdaBoostRegressor
from ._model.explain import ShapeFunction
from ._model.views import ConstantVote, Stump, Tree

__version__ = "0.2.0"
__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "ConstantVote",
    "LSBoostRegressor",
    "ShapeFunction",
    "Stump",
    "Tree",
    "load",
    "sql",
]
