"""Everything that a fit leaves behind."""

from dataclasses import dataclass
from typing import Literal, get_args

from .._backends import HostArray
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

    algorithm: str  # a classifier's `algorithm`, or "r2"
    schema: Schema
    classes: HostArray | None
    ensemble: Ensemble
    stop_reason: StopReason
    seed: int  # of the bootstrap draws and the held-out rows
    temperature: float = 1.0
    history: dict[str, HostArray] | None = None
