"""One worker's part in a fit: a Dask actor that holds some features and runs the boosting loop.

The loop runs on a thread of its own, and exchanges messages with the loops on the other workers.
The client only asks for reports.
"""

import contextvars
import io
import pickle
import queue
import threading
import weakref
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cloudpickle
import numpy as np
from distributed import get_worker, secede

from .._backends import Backend, CpuBackend, HostArray, backend_of
from .._boosting.assembly import Task
from .._boosting.training import Rounds, run_rounds
from .._categories import Recoding, recode
from .._inputs.dataset import Dataset
from .._inputs.encoding import encode_for_fit
from .._inputs.request import Settings
from .._inputs.sources import Source, read_source
from .._model.ensemble import Learner
from .._model.model import Model
from .._model.schema import Schema
from .._model.tables import Table
from .._search.tree import GrownTree
from .allocator import reusing_memory
from .exchange import Mailbox, Peers
from .partitions import joined
from .splitter import Exchange, ShardSplitter, shared_leaves
from .waiting import POLL_SECONDS


@dataclass(frozen=True)
class Job:
    """What every shard is told."""

    owner: str
    settings: Settings
    training: Dataset
    validation: Dataset | None
    categorical: set[int] | None  # declared features; None refuses categories
    earlier: Model | None
    n_jobs: int | None
    device: str | None
    workers: list[str]
    timeout: float  # seconds


def pickled(value: Any) -> bytes:
    """A job or a report without its backends, which belong to this process."""
    content = io.BytesIO()
    _HostPickler(content, pickle.HIGHEST_PROTOCOL).dump(value)
    return content.getvalue()


class _HostPickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        return (CpuBackend, ()) if isinstance(value, Backend) else super().reducer_override(value)


@dataclass(frozen=True)
class Result:
    """What a shard's loop gave, in terms of the columns that the search saw."""

    rounds: Rounds
    recoding: Recoding
    training: Dataset | None  # if the folds changed the job's rows


@dataclass(frozen=True)
class Report:
    """How a shard's loop is getting on."""

    errors: list[float]  # of the rounds since the last report
    outcome: Result | BaseException | None  # None while it runs


class _Loop:
    """The thread's side of a shard."""

    def __init__(self, features: range, pieces: list[Any], validation_pieces: list[Any]) -> None:
        self.features = features
        self.table: Table | None = None
        self._pieces = [list(pieces), list(validation_pieces)]
        self._errors: queue.SimpleQueue[float] = queue.SimpleQueue()
        self._outcome: Result | BaseException | None = None
        self._ended = threading.Event()

    def run(self, job: Job, peers: Peers) -> None:
        try:
            with reusing_memory():
                result = self._fit(job, peers.exchange)
            peers.finish()
            self._outcome = result
        except BaseException as error:
            self._outcome = error.with_traceback(None)
        self._ended.set()

    def see(self, tree: GrownTree, learner: Learner) -> None:
        self._errors.put(learner.error)

    def report(self) -> Report:
        self._ended.wait(POLL_SECONDS)
        outcome = self._outcome  # read first, so that the last report has the last errors
        return Report([self._errors.get() for _ in range(self._errors.qsize())], outcome)

    def _source(self, backend: Backend) -> Source | None:
        pieces = self._pieces.pop(0)
        if not pieces:
            return None
        data = joined(pieces)
        pieces.clear()
        return replace(read_source(data, backend), first_feature=self.features.start)

    def _fit(self, job: Job, exchange: Exchange) -> Result:
        features = self.features
        with backend_of(self._pieces[0][0], job.n_jobs, job.device) as backend:
            training = job.training.on(backend)
            validation = job.validation and job.validation.on(backend)
            declared = job.categorical and [
                j - features.start for j in job.categorical if j in features
            ]
            earlier = job.earlier.schema.part(features) if job.earlier else None
            source = self._source(backend)
            assert source is not None
            own, table, held = encode_for_fit(
                source, self._source(backend), training, validation, declared, earlier, job.owner,
                job.settings.as_scikit_learn,
            )  # fmt: skip
            del source  # a frame's values now live in the table
            schema = Schema.joined(exchange(own))
            task = Task(job.settings, schema, training, validation, job.earlier)
            seen = recode(task, table, held, features, exchange)
            self.table, self.features = table, features = seen.table, seen.features
            held, dealt = seen.validation, seen.task.training
            splitter = partial(ShardSplitter, features, exchange)
            leaves = partial(shared_leaves, held, features, exchange) if held else None
            rounds = run_rounds(seen.task, table, features, splitter, leaves, [self])
            changed = None if dealt is training else dealt.on(CpuBackend())
            backend.release()
            return Result(rounds, seen.recoding, changed)


class Shard:
    """The actor. When Dask drops it, its threads end and its memory is freed."""

    def __init__(self, name: str, n_shards: int) -> None:
        self.mailbox = Mailbox(n_shards)
        self.loop: _Loop | None = None
        _SHARDS[name] = self
        weakref.finalize(self, self.mailbox.close)

    async def deliver(self, sender: int, content: bytes) -> None:
        """A coroutine, so that it does not queue for the one thread that all actors share."""
        self.mailbox.queues[sender].put(content)

    def report(self) -> bytes:
        """A pickled `Report`, as soon as the loop ends or else in a moment."""
        assert self.loop is not None
        return pickled(self.loop.report())

    def columns(self, features: list[int], rows: slice | HostArray) -> dict[int, HostArray]:
        """Some encoded training rows of those `features` that this shard holds."""
        assert self.loop is not None
        table, held = self.loop.table, self.loop.features
        own = [feature for feature in features if feature in held]
        assert table is not None
        if not isinstance(rows, slice):
            table, rows = table.select(table.backend.array(rows)), slice(None)
        lines = table.reader(np.array(own, np.int64) - held.start)(rows)
        return dict(zip(own, table.backend.host(lines), strict=True))


# The shards in this process, by name. Dask hands a task only a proxy of an actor.
_SHARDS: weakref.WeakValueDictionary[str, Shard] = weakref.WeakValueDictionary()


def keep_worker(name: str, actor: Any) -> None:
    """A task that lasts as long as the shard, and takes none of the worker's threads.

    An adaptive cluster retires a worker that only holds an actor, but not one with such a task.
    """
    secede()
    mailbox = _SHARDS[name].mailbox  # to hold the shard itself would keep it alive
    mailbox.closed.wait()


def start_shard(
    name: str,
    rank: int,
    actors: list[Any],
    pickled_job: bytes,
    features: range,
    pieces: list[Any],
    validation_pieces: list[Any],
) -> None:
    """A task that hands the shard its columns and starts its loop."""
    shard, job = _SHARDS[name], pickle.loads(pickled_job)
    job = replace(job, n_jobs=job.n_jobs or get_worker().state.nthreads)
    by_worker = dict(zip(job.workers, actors, strict=True))
    peers = Peers(rank, by_worker, shard.mailbox, job.timeout)
    shard.loop = _Loop(features, pieces, validation_pieces)
    # The context tells Dask that the thread is on a worker, so that its calls go directly.
    run = partial(contextvars.copy_context().run, shard.loop.run, job, peers)
    threading.Thread(target=run, name="xpboost-shard", daemon=True).start()
