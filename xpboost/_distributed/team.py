"""The workers of one fit, and the tasks that the fit has given them."""

import contextlib
import itertools
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import distributed

from .shard import Shard, keep_worker
from .waiting import (
    POLL_SECONDS,
    LostWorkerError,
    check_workers,
    configured_timeout,
    reply,
    wait_for_task,
)


class Team:
    """Has no workers until `recruit`. From then on, losing one of them is an error."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.workers: list[str] = []
        self.names: list[str] = []  # of each worker's shard
        self.shards: list[Any] = []  # futures of the actors
        self._own: list[Any] = []  # futures of the fit's own tasks
        self._data: list[Any] = []  # futures of the user's partitions
        self._keys: set[Any] = set()  # of every task that brings the fit nearer its end

    def compute(self, groups: list[list[Any]]) -> list[list[Any]]:
        """Futures for groups of delayed values, all from one run of their graph."""
        values = list(itertools.chain(*groups))
        futures = self.client.compute(values, optimize_graph=False)
        self._data += futures
        for graph in {id(value.dask): value.dask for value in values}.values():
            self._keys.update(graph)
        remaining = iter(futures)
        return [list(itertools.islice(remaining, len(group))) for group in groups]

    def submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        future = self.client.submit(function, *arguments, pure=False, **options)
        self._own.append(future)
        self._keys.add(future.key)
        return future

    def share(self, content: bytes) -> Any:
        """A future of `content`, which leaves this process only once."""
        future = self.client.scatter(content, workers=self.workers[:1], hash=False)
        self._own.append(future)
        return future

    def recruit(self, most: int) -> None:
        """Put an empty shard on each worker, or on `most` of them."""
        try:
            self._recruit(most)
        except LostWorkerError:  # an adaptive cluster may have been retiring it at that moment
            self.client.cancel(self.shards)
            self._recruit(most)

    def _recruit(self, most: int) -> None:
        self.workers, self.names, self.shards = [], [], []
        while not self.workers:
            self.wait([self.submit(int)])  # makes an empty adaptive cluster start a worker
            self.workers = sorted(self.client.nthreads())[:most]
        for worker in self.workers:
            name = uuid.uuid4().hex
            shard = self.submit(Shard, name, len(self.workers), actor=True, workers=[worker])
            self._own.append(self.client.submit(keep_worker, name, shard, workers=[worker]))
            self.names.append(name)
            self.shards.append(shard)
        self.wait_for_each(self.shards)

    def check(self) -> None:
        check_workers(self.client, self.workers)

    def wait(self, futures: list[Any]) -> None:
        """Wait for tasks that any worker may run."""
        for future in futures:
            wait_for_task(future, None, self._keys, self.check)

    def wait_for_each(self, futures: list[Any]) -> None:
        """Wait for one task on each worker."""
        for worker, future in zip(self.workers, futures, strict=True):
            wait_for_task(future, worker, self._keys, self.check)

    def results(self, futures: list[Any]) -> list[Any]:
        """The results of tasks that any worker may run."""
        self.wait(futures)
        return [future.result(timeout=configured_timeout()) for future in futures]

    def replies(self, calls: list[Any]) -> list[Any]:
        """The results of one actor call on each worker."""
        return [
            reply(call, worker, configured_timeout(), self.check)
            for worker, call in zip(self.workers, calls, strict=True)
        ]

    def release_data(self) -> None:
        """Let the cluster forget what `compute` gave, once no task needs it."""
        while self._data:
            self._data.pop().release()

    def disband(self) -> None:
        """Free everything by hand: a traceback could keep the futures, and their results, alive."""
        with contextlib.suppress(Exception):  # the client itself may be what failed
            self.client.cancel(self.shards)  # releasing would not do: their proxies hold them too
            self.release_data()
            for future in self._own:
                future.release()


@contextlib.contextmanager
def assembled_team() -> Iterator[Team]:
    """A team on the current cluster. A lost worker is reported in place of what it caused."""
    team = Team(_current_client())
    try:
        yield team
    except (Exception, distributed.CancelledError) as error:
        if isinstance(error, OSError):
            time.sleep(2 * POLL_SECONDS)  # a broken connection may be news to the scheduler
        team.check()
        raise
    finally:
        team.disband()


def _current_client() -> Any:
    """Inside a task, this also gives up the task's thread, which the fit's own tasks may need.

    It is not taken back afterwards, because on a busy worker that would wait without limit.
    """
    with contextlib.suppress(ValueError, AttributeError, KeyError):  # no task, or done already
        distributed.secede()
    try:
        return distributed.get_client()
    except ValueError:
        raise RuntimeError(
            "Fitting a Dask collection needs a cluster. Create a dask.distributed.Client"
            " first, or call compute() on the data."
        ) from None
