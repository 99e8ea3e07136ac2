"""Reading a saved estimator."""

import os

from .._model import files
from .._model.document import FormatError, field, from_document
from .classifier import AdaBoostClassifier
from .least_squares import LSBoostRegressor
from .parameters import from_plain
from .regressor import AdaBoostRegressor


def load(path: str | os.PathLike[str]) -> AdaBoostClassifier | AdaBoostRegressor | LSBoostRegressor:
    """Read an estimator that `save` wrote. No code in the file is run.

    Raises `ValueError` if the file is cut off, edited, or from a newer release.
    """
    try:
        document = files.read(path)
        model = from_document(document)
        regressor = LSBoostRegressor if model.traits.is_sum else AdaBoostRegressor
        estimator = AdaBoostClassifier() if model.traits.classifies else regressor()
        parameters = field(document, "parameters", dict)
        estimator.set_params(
            **from_plain(type(estimator).__name__, estimator.get_params(), parameters)
        )
    except FormatError as error:
        raise ValueError(f"Cannot load {os.fspath(path)!r}: {error}.") from None
    estimator._restore(model, document["version"])
    return estimator
