"""Everything that a fit leaves behind."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np

from .._backends import HostArray
from .algorithms import ALGORITHMS, Algorithm
from .ensemble import Ensemble
from .schema import Schema

StopReason = Literal[
    "n_estimators",
    "perfect_learner",
    "no_better_than_chance",
    "one_class",
    "early_stopping",
    "best_training_round",
    "truncated",
]
STOP_REASONS: tuple[StopReason, ...] = get_args(StopReason)


@dataclass(frozen=True)
class Model:
    """A fitted model."""

    algorithm: str  # one of `ALGORITHMS`
    schema: Schema
    classes: HostArray | None
    ensemble: Ensemble
    stop_reason: StopReason
    seed: int  # of the bootstrap draws and the held-out rows
    temperatures: HostArray = field(default_factory=lambda: np.ones(1))  # by round, or one for all
    history: dict[str, HostArray] | None = None
    # The parameters that results depend on, as they were at the fit.
    loss: str | None = None  # of AdaBoost.R2
    class_weight: dict[Any, float] | str | None = None
    declared: frozenset[int] = frozenset()  # the features that `categorical_features` listed
    directions: dict[int, int] = field(default_factory=dict)  # that every round keeps, by feature

    @property
    def traits(self) -> Algorithm:
        """How to read its leaves."""
        return ALGORITHMS[self.algorithm]

    @property
    def temperature(self) -> float:
        """The factor on the whole model's logits."""
        return self.temperature_after(None)

    def temperature_after(self, rounds: int | None) -> float:
        """The factor on the logits of the first so many rounds, or of all."""
        return float(self.temperatures[:rounds][-1])

    def first(self, count: int, reason: StopReason) -> "Model":
        """The model of the first `count` rounds."""
        ensemble, temperatures = self.ensemble.first(count), self.temperatures[:count]
        return replace(self, ensemble=ensemble, temperatures=temperatures, stop_reason=reason)
