"""The benchmark problems. Each generator is seeded and gives training and test rows."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

TEST_ROWS = 20_000


@dataclass(frozen=True)
class Problem:
    X: Any
    y: Any
    X_test: Any
    y_test: Any
    regression: bool = False

    def convert(self, change) -> "Problem":
        """The same problem with both X in another form."""
        return replace(self, X=change(self.X), X_test=change(self.X_test))


def _split(X: Any, y: Any, rows: int, regression: bool = False) -> Problem:
    return Problem(X[:rows], y[:rows], X[rows:], y[rows:], regression)


def _normal(rows: int, features: int) -> tuple[np.random.Generator, np.ndarray]:
    rng = np.random.default_rng(0)
    test_rows = min(TEST_ROWS, 10**7 // features)
    return rng, rng.standard_normal((rows + test_rows, features), dtype=np.float32)


def _signal(rng: np.random.Generator, X: np.ndarray) -> np.ndarray:
    slopes = rng.standard_normal(X.shape[1]) / np.sqrt(np.arange(X.shape[1]) + 1)
    return X @ slopes.astype(np.float32) + np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]


def _draw(rng: np.random.Generator, logits: np.ndarray) -> np.ndarray:
    return (rng.logistic(size=len(logits)) < logits).astype(np.int64)


def noisy(rows: int, features: int) -> Problem:
    """Labels drawn from the logistic of X c + sin(2 x0) + x1 x2, with c[j] ~ N(0, 1 / (j + 1))."""
    rng, X = _normal(rows, features)
    return _split(X, _draw(rng, _signal(rng, X)), rows)


def sphere(rows: int, features: int) -> Problem:
    """Whether the squares of the first ten features sum to more than 9.34."""
    _, X = _normal(rows, features)
    return _split(X, (np.square(X[:, :10]).sum(axis=1) > 9.34).astype(np.int64), rows)


def coin(rows: int, features: int) -> Problem:
    """Labels that are pure noise: the worst case for narrowing."""
    rng, X = _normal(rows, features)
    return _split(X, rng.integers(2, size=len(X)), rows)


def ten_classes(rows: int, features: int) -> Problem:
    """Labels drawn from the softmax of ten `noisy` signals."""
    rng, X = _normal(rows, features)
    logits = np.stack([_signal(rng, X) for _ in range(10)], axis=1)
    return _split(X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), rows)


def numeric_target(rows: int, features: int) -> Problem:
    """The `noisy` signal plus standard normal noise."""
    rng, X = _normal(rows, features)
    return _split(X, _signal(rng, X) + rng.standard_normal(len(X)), rows, regression=True)


def few_values(rows: int, features: int) -> Problem:
    """`noisy`, with features rounded to about ten values."""
    return noisy(rows, features).convert(lambda X: np.rint(X * 1.5))


def gaps(rows: int, features: int) -> Problem:
    """`noisy`, with a tenth of the values missing."""
    rng = np.random.default_rng(1)
    return noisy(rows, features).convert(lambda X: np.where(rng.random(X.shape) < 0.1, np.nan, X))


def categories(rows: int, features: int) -> Problem:
    """`noisy` as a frame, with every fifth feature cut into 30 shuffled categories."""
    names = [f"level {number}" for number in np.random.default_rng(1).permutation(30)]

    def as_frame(X: np.ndarray) -> pd.DataFrame:
        frame = pd.DataFrame(X).add_prefix("x")
        for name in frame.columns[::5]:
            codes = np.clip(frame[name] * 6 + 15, 0, 29).astype(int)
            frame[name] = pd.Categorical.from_codes(codes, names)
        return frame

    return noisy(rows, features).convert(as_frame)


def words(rows: int, features: int) -> Problem:
    """A sparse matrix with 50 entries per row, whose columns are as unevenly used as words."""
    rng, total = np.random.default_rng(0), rows + TEST_ROWS
    frequency = 1 / (np.arange(features) + 50.0)
    columns = rng.choice(features, size=total * 51, p=frequency / frequency.sum()).astype(np.int32)
    entries = rng.random(len(columns), dtype=np.float32) + np.float32(0.1)
    X = sparse.csr_matrix((entries, (np.repeat(np.arange(total), 51), columns)), (total, features))
    return _split(X, _draw(rng, X @ rng.standard_normal(features)), rows)


TRAINING_ROWS = {"adult": 32_561, "spambase": 3065, "letter": 16_000, "vowel": 528, "abalone": 3133}
CLASSIFICATIONS = ["adult", "spambase", "mammography", "sonar", "letter", "vowel"]
REGRESSIONS = ["abalone", "california_housing"]
PUBLIC = CLASSIFICATIONS + REGRESSIONS


def public(folder: Path, name: str) -> Problem:
    """`<name>.csv.gz`, whose last column is `target`. Without a set split, 70% is for training."""
    frame = pd.read_csv(folder / f"{name}.csv.gz")
    if name not in TRAINING_ROWS:
        frame = frame.iloc[np.random.default_rng(0).permutation(len(frame))]
    target = frame.pop("target").to_numpy()
    frame.columns = [f"x{number}" for number in range(frame.shape[1])]  # LightGBM is choosy
    y = target if name in REGRESSIONS else np.unique(target, return_inverse=True)[1]
    return _split(frame, y, TRAINING_ROWS.get(name, int(0.7 * len(frame))), name in REGRESSIONS)
