"""Bootstrap draws by weight. Random numbers come from the host, so a seed fixes them everywhere."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._backends import Array, Backend, HostArray
from .._search.least_squares import Targets
from .._search.totals import Ledger, Sample
from .weights import FULL

DRAWS = 10
"""How many draws a round tries before it decides that no learner beats chance."""


@dataclass(frozen=True)
class Sampling:
    """How a fit makes its samples."""

    seed: int | None  # None unless rows are resampled
    counts: Array | None  # (rows,) what each adds to a leaf's size; None: leaves have no limit
    counts_draws: bool = False  # whether a row adds that once for each time that it is drawn
    attempts: int = DRAWS


@dataclass(frozen=True)
class Draw:
    """The rows of one bootstrap draw."""

    times: Array  # (rows,) how often each was drawn
    rows: Array  # those that were, increasing
    unit: float  # the whole-number mass of a row that was drawn once

    @property
    def masses(self) -> Array:
        return self.times * self.unit

    def sample(
        self, ledger: Ledger, sampling: Sampling, weights: Array, targets: Targets | None = None
    ) -> Sample:
        """The draw as a sample, given the whole weights into which its masses divide."""
        counts = sampling.counts
        if counts is not None:
            counts = counts * (
                self.times if sampling.counts_draws else ledger.backend.xp.sign(self.times)
            )
        scale: HostArray = np.full(ledger.n_channels, 1 / (self.times.shape[0] * self.unit))
        totals = ledger.count(weights, counts, self.rows)
        return Sample(weights, totals, scale, counts, self.rows, targets)


def draws(backend: Backend, masses: Array, sampling: Sampling, number: int) -> Iterator[Draw]:
    """For round `number`, draws of n rows by whole-number `masses`."""
    xp, n_rows = backend.xp, masses.shape[0]
    running = xp.cumulative_sum(xp.astype(masses, xp.int64), include_initial=True)
    whole = int(running[-1])
    for attempt in range(sampling.attempts):
        # `integers` rejects some numbers, so the last bit of one weight could change every point.
        shares = np.random.default_rng([sampling.seed or 0, number, attempt]).random(n_rows)
        points = np.minimum((shares * whole).astype(np.int64), whole - 1)
        # Sort the rows' ends (even) together with the points (odd), and count the points between
        # ends. That takes a third of the time of a binary search for each.
        merged = xp.sort(xp.concat([2 * running, 2 * backend.array(points) + 1]), stable=False)
        times = xp.astype(xp.diff(xp.nonzero(merged & 1 == 0)[0]) - 1, xp.float64)
        yield Draw(times, xp.nonzero(times > 0)[0], FULL / 2 ** n_rows.bit_length())
