"""What the estimators share."""

import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

from .._backends import Array, Backend, HostArray, backend_of
from .._inputs.constraints import read_directions
from .._inputs.encoding import declared_features, encode
from .._inputs.request import Arguments, Request, Settings
from .._inputs.sources import is_dask, read_source
from .._inputs.vectors import warn_if_misaligned
from .._model import files
from .._model.document import from_document, to_document
from .._model.ensemble import Learner
from .._model.explain import importances
from .._model.forest import leaf_of_row
from .._model.model import Model
from .._model.schema import are_text
from .._model.tables import Table
from .._model.views import ConstantVote, Stump, Tree, views
from .fitting import fit_here
from .parameters import check_parameters, draw_seed, read_scoring, to_plain, with_fit_parameters


class BaseAdaBoost(BaseEstimator):
    """The whole fitted state is one immutable `Model`, so a fit replaces all of it or none."""

    n_estimators: int
    n_jobs: int | None
    _model: Model
    _algorithm: str
    # `xpboost.sklearn` changes these two `Settings`.
    _as_scikit_learn = False

    @property
    def _calibrates(self) -> bool:
        return True

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Boost learners on `X` and `y`.

        Parameters
        ----------
        X : array, data frame, sparse matrix or Dask collection of shape (rows, features)
            The work is done where `X` lives. It may have missing values and categories.
        y : array or series of shape (rows,)
        sample_weight : array or series of shape (rows,), optional
            Whole numbers count as repeated rows. A row of weight zero is left out.
        X_val, y_val, sample_weight_val : optional
            The rows that `early_stopping` watches, in place of a held-out share of `X`.
        """
        parameters = self.get_params(deep=False)
        check_parameters(type(self).__name__, parameters)
        parameters = {"algorithm": self._algorithm, "resample": False} | parameters
        self._check(parameters)
        validation = None
        if X_val is not None or y_val is not None or sample_weight_val is not None:
            if X_val is None or y_val is None:
                raise ValueError("X_val and y_val must be given together.")
            if not parameters["early_stopping"]:
                raise ValueError("X_val is only used for early stopping: set early_stopping=True.")
            warn_if_misaligned(X_val, y_val, sample_weight_val, "_val")
            validation = Arguments(X_val, y_val, sample_weight_val)
        warn_if_misaligned(X, y, sample_weight)
        holds_out = parameters["early_stopping"] and validation is None
        earlier = vars(self).get("_model") if parameters["warm_start"] else None
        if earlier is not None:
            _check_warm_start(parameters, earlier)
            if parameters["n_estimators"] == len(earlier.ensemble.learners):
                warnings.warn(
                    f"The model already has n_estimators={self.n_estimators} rounds, so this warm"
                    " start changes nothing. Raise n_estimators, or set warm_start=False to refit.",
                    UserWarning,
                    stacklevel=2,
                )
                return self
        request = Request(
            owner=type(self).__name__,
            settings=_settings(self, parameters, earlier),
            training=Arguments(X, y, sample_weight),
            validation=validation,
            held_out=float(parameters["validation_fraction"]) if holds_out else None,
            class_weight=parameters.get("class_weight"),
            categorical=parameters["categorical_features"],
            earlier=earlier,
        )
        if is_dask(X):
            from .._distributed.fitting import fit_on_cluster

            model = fit_on_cluster(request, self.n_jobs, parameters["device"])
        else:
            with backend_of(X, self.n_jobs, parameters["device"]) as backend:
                model = fit_here(request, backend)
        self._review(model)
        if earlier is not None and len(model.ensemble.learners) == len(earlier.ensemble.learners):
            # The new rows taught it nothing, so they must not change its probabilities either.
            self._model = replace(earlier, stop_reason=model.stop_reason, history=model.history)
        else:
            self._model = with_fit_parameters(model, parameters)
        return self

    def truncate(self, n: int) -> Self:
        """A new estimator with the first `n` rounds. A classifier gets their temperature."""
        model = self._fitted()
        if not isinstance(n, Integral) or not 1 <= n <= self.n_estimators_:
            raise ValueError(f"n must be an integer from 1 to {self.n_estimators_}. Got {n!r}.")
        shorter: Self = clone(self).set_params(n_estimators=n)
        if n < self.n_estimators_:
            model = model.first(n, "truncated")
        shorter._model = model
        return shorter

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the parameters and the model as JSON, for `xpboost.load`."""
        model, parameters = self._fitted(), self.get_params(deep=False)
        check_parameters(type(self).__name__, parameters)
        files.write(path, to_document(model) | {"parameters": to_plain(parameters, model.seed)})

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return len(self._fitted().schema.kinds)

    @property
    def feature_names_in_(self) -> HostArray:
        """The column names seen in `fit`, if they were all strings."""
        names = self._fitted().schema.names
        if not are_text(names):
            raise AttributeError(f"{type(self).__name__} was fitted without feature names.")
        return np.array(names, object)

    @property
    def n_estimators_(self) -> int:
        """The number of rounds kept."""
        return len(self._fitted().ensemble.learners)

    @property
    def estimators_(self) -> tuple[ConstantVote | Stump | Tree, ...]:
        """A read-only, printable view of each round."""
        return views(self._fitted())

    @property
    def estimator_weights_(self) -> HostArray:
        """The weight of each round."""
        return self._fitted().ensemble.weights.copy()

    @property
    def estimator_errors_(self) -> HostArray:
        """Each round's error under that round's row weights."""
        return np.array([learner.error for learner in self._fitted().ensemble.learners])

    @property
    def feature_importances_(self) -> HostArray:
        """Each feature's share of the rounds' weight. All zero if nothing was split."""
        return importances(self._fitted())

    @property
    def stop_reason_(self) -> str:
        """Why the model has the rounds that it has."""
        return self._fitted().stop_reason

    @property
    def history_(self) -> dict[str, HostArray]:
        """With early stopping, the "train" and "validation" `scoring` after each round that ran."""
        history = self._fitted().history
        if history is None:
            raise AttributeError("history_ needs early_stopping=True, and more than one class.")
        return {name: errors.copy() for name, errors in history.items()}

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "_model" in state:
            state["_model"] = to_document(state["_model"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Parameters that are newer than the pickle get their defaults.
        public = next(kind for kind in type(self).__mro__ if kind.__module__ == "xpboost")
        self.__dict__.update(vars(public()) | state)
        if "_model" in state:
            self._restore(from_document(state["_model"]), state["_model"]["version"])

    def _restore(self, model: Model, version: int) -> None:
        """Take a stored model. Format 1 kept the fit's parameters only as the estimator's own."""
        self._model = with_fit_parameters(model, vars(self)) if version == 1 else model

    def _check(self, parameters: dict[str, Any]) -> None:
        """Refuse parameters that other estimators would take."""

    def _review(self, model: Model) -> None:
        """Warn of anything about a new model that the user should know."""

    def _fitted(self) -> Model:
        if "_model" not in vars(self):
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )
        return self._model

    def _apply(self, X: Any, compute: Callable[[Model, Table], Array]) -> Array:
        """`compute` of the model and the encoded `X`, where `X` lives; lazily, for Dask."""
        model = self._fitted()
        if is_dask(X):
            from .._distributed.predicting import apply_lazily

            return apply_lazily(model, X, compute, type(self).__name__)
        return self._apply_here(X, compute)

    def _apply_beside(
        self, X: Any, compute: Callable[[Model, Table], Array], *vectors: Any
    ) -> list[Any]:
        """`_apply` with its result at hand, followed by vectors that have the same rows."""
        if is_dask(X):
            from .._distributed.predicting import apply_beside

            return apply_beside(self._fitted(), X, compute, type(self).__name__, *vectors)
        return [self._apply_here(X, compute), *vectors]

    def _apply_here(self, X: Any, compute: Callable[[Model, Table], Array]) -> Array:
        model = self._fitted()
        with backend_of(X, self.n_jobs) as backend:
            return compute(model, self._table(model, X, backend))

    def _stages(self, X: Any) -> Iterator[tuple[Table, Learner, Array]]:
        """For each round, the encoded `X`, the learner, and each row's leaf in it."""
        model = self._fitted()
        backend = backend_of(X, self.n_jobs)
        with backend:
            table = self._table(model, X, backend)
        for learner in model.ensemble.learners:
            with backend:
                leaves = leaf_of_row(table, learner)
            yield table, learner, leaves

    def _table(self, model: Model, X: Any, backend: Backend) -> Table:
        return encode(
            read_source(X, backend), model.schema, type(self).__name__, model.ensemble.features
        )


def wrong_estimator(model: object) -> str:
    """The message for something that was passed in place of one of our estimators."""
    advice = (
        " Pass its `model_`, which is one." if hasattr(model, "model_") else ""
    )  # as in `xpboost.sklearn`
    return f"Expected an xpboost estimator, not {type(model).__name__}.{advice}"


def _check_warm_start(parameters: dict[str, Any], earlier: Model) -> None:
    """Refuse parameters under which the stored rounds would not make sense."""
    algorithm, n_rounds = parameters["algorithm"], parameters["n_estimators"]
    n_stored, schema = len(earlier.ensemble.learners), earlier.schema
    if algorithm != earlier.algorithm:
        raise ValueError(
            f"warm_start cannot continue a {earlier.algorithm!r} model as {algorithm!r}."
        )
    if n_rounds < n_stored:
        raise ValueError(
            f"With warm_start, n_estimators={n_rounds} must be at least the {n_stored} rounds"
            " already fitted. Use truncate to drop rounds."
        )
    directions = read_directions(parameters.get("monotonic_cst"), schema, earlier.classes)
    if added := sorted(directions.items() - earlier.directions.items()):
        raise ValueError(
            f"warm_start cannot add to monotonic_cst: the stored rounds did not keep it for"
            f" {[schema.name(feature) for feature, _ in added]}."
        )
    listed = parameters["categorical_features"]
    declared = declared_features(listed, schema.names, len(schema.kinds))
    dropped = set(schema.codes) if listed is None else earlier.declared - declared
    if changed := sorted(declared.difference(schema.codes).union(dropped)):
        raise ValueError(
            "warm_start needs the categorical_features of the earlier fit, but they differ in"
            f" {[schema.name(feature) for feature in changed]}."
        )


def _settings(
    estimator: BaseAdaBoost, parameters: dict[str, Any], earlier: Model | None
) -> Settings:
    seed = 0
    if parameters["resample"] or parameters["early_stopping"]:
        given = isinstance(parameters["random_state"], Integral)
        seed = earlier.seed if earlier and not given else draw_seed(parameters["random_state"])
    return Settings(
        algorithm=parameters["algorithm"],
        n_rounds=int(parameters["n_estimators"]),
        max_depth=int(parameters["max_depth"]),
        learning_rate=float(parameters["learning_rate"]),
        resample=bool(parameters["resample"]),
        patience=int(parameters["n_iter_no_change"]),
        verbose=bool(parameters["verbose"]),
        seed=seed,
        scoring=read_scoring(parameters["scoring"]),
        monotonic=parameters.get("monotonic_cst"),
        least_leaf=int(parameters["min_samples_leaf"]),
        as_scikit_learn=estimator._as_scikit_learn,
        calibrates=estimator._calibrates,
        **{
            name: parameters[name]
            for name in ("criterion", "loss", "keep_best")
            if name in parameters
        },
    )
