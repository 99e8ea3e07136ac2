"""Bootstrap draws by weight. Random numbers come from the host, so a seed fixes them everywhere."""

from collections.abc import Callable, Iterator

import numpy as np

from .._backends import Array, Backend
from .._search.totals import Ledger, Sample
from .weights import FULL

DRAWS = 10
"""How many draws a round tries before it decides that no learner beats chance."""


def draws(backend: Backend, masses: Array, seed: int, number: int) -> Iterator[Array]:
    """For round `number`, how often each row is among n drawn by whole-number `masses`."""
    xp = backend.xp
    running = xp.cumulative_sum(xp.astype(masses, xp.int64), include_initial=True)
    whole = int(running[-1])
    for attempt in range(DRAWS):
        points = np.random.default_rng([seed, number, attempt]).integers(
            whole, size=masses.shape[0]
        )
        # Sort the rows' ends (even) together with the points (odd), and count the points between
        # ends. That takes a third of the time of a binary search for each.
        merged = xp.sort(xp.concat([2 * running, 2 * backend.array(points) + 1]), stable=False)
        yield xp.astype(xp.diff(xp.nonzero(merged & 1 == 0)[0]) - 1, xp.float64)


def drawn_sample(ledger: Ledger, counts: Array, divide: Callable[[Array], Array]) -> Sample:
    """A draw as a sample. `divide` turns each row's whole mass into its whole weights."""
    backend, xp = ledger.backend, ledger.backend.xp
    n_rows = counts.shape[0]
    unit = FULL / 2 ** n_rows.bit_length()
    weights = divide(counts * unit)
    drawn = counts > 0
    rows = xp.nonzero(drawn)[0]
    totals = ledger.count(rows, backend.gather(weights, rows))
    return Sample(weights, totals, np.full(ledger.n_channels, 1 / (n_rows * unit)), drawn)
