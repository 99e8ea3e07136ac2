"""Waiting for a cluster, but never for ever.

Dask itself waits without end for a task that no worker can start, and for an actor call that is
lost on its way.
"""

import logging
import time
from collections.abc import Callable, Collection
from typing import Any

import dask
import distributed
from dask.utils import parse_timedelta

POLL_SECONDS = 0.25
_ADVICE = "To wait longer, call dask.config.set({'xpboost.timeout': '1 hour'})."


class LostWorkerError(RuntimeError):
    """A worker that the fit needs has left the cluster."""


def configured_timeout() -> float:
    """The seconds for which a fit bears with a cluster that makes no progress."""
    return float(parse_timedelta(dask.config.get("xpboost.timeout", "5 minutes")))


def check_workers(client: Any, workers: list[str]) -> None:
    """Raise an error if one of these workers has gone."""
    if lost := sorted(set(workers) - set(client.nthreads())):
        raise LostWorkerError(
            f"The Dask worker {lost[0]} was lost during the fit, with its share of the features."
            " Its log says why; if it ran out of memory, add workers. Then call fit again."
        )


def reply(call: Any, worker: str, timeout: float, check: Callable[[], None]) -> Any:
    """The result of a quick actor call. `check` raises an error if it is no use waiting."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        try:
            return call.result(timeout=POLL_SECONDS)
        except TimeoutError:
            if call.done():
                return call.result()
            check()
    raise TimeoutError(f"The Dask worker {worker} did not answer for {timeout:g} s. {_ADVICE}")


def wait_for_task(
    future: Any, worker: str | None, own_keys: Collection[Any], check: Callable[[], None]
) -> None:
    """Wait until a task has finished, on `worker` if it is tied to one, and raise its error.

    The wait goes on while the tasks in line keep changing, or while one of `own_keys` is running.
    """
    client, timeout = future.client, configured_timeout()
    in_line, since, warned = None, time.monotonic(), False
    while not _finishes_soon(future):
        check()
        before, in_line = in_line, client.processing([worker] if worker else None)
        still = time.monotonic() - since
        if in_line != before or (still > timeout and _is_running(client, own_keys)):
            since = time.monotonic()
        elif still > timeout:
            raise TimeoutError(
                f"The fit waited {timeout:g} s, but {_obstacle(worker, in_line)}. {_ADVICE}"
            )
        elif still > timeout / 10 and not in_line and not warned:
            logging.getLogger("xpboost").warning("Waiting for the Dask cluster to get a worker.")
            warned = True
    if future.status != "finished":
        future.result(timeout=timeout)


def _finishes_soon(future: Any) -> bool:
    if future.status not in ("pending", "lost"):
        return True
    try:
        distributed.wait(future, timeout=POLL_SECONDS)
    except TimeoutError:
        return False
    return True


def _is_running(client: Any, keys: Collection[Any]) -> bool:
    return any(key in keys for running in client.call_stack().values() for key in running)


def _obstacle(worker: str | None, workers: Collection[str]) -> str:
    if not workers:
        return "the Dask cluster has no workers"
    who = f"the Dask worker {worker}" if worker else "every Dask worker"
    return f"{who} is busy with other tasks, paused for lack of memory, or cut off from its data"
