"""scikit-learn's AdaBoost, fitted by xpboost: change the import and keep the rest of the script."""

from ._estimators import AdaBoostClassifier, AdaBoostRegressor
from ._trees import FittedTree, TreeArrays

__all__ = ["AdaBoostClassifier", "AdaBoostRegressor", "FittedTree", "TreeArrays"]
