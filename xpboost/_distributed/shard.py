"""One worker's part in a fit: a Dask actor that holds some features and runs the boosting loop.

The loop runs on a thread of its own and pauses at each exchange. The client collects one message
from every shard with `advance`, and passes the list to all of them in the next call.
"""

import queue
import threading
import weakref
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from distributed import get_worker

from .._backends import Backend, HostArray, backend_of
from .._boosting.assembly import Task
from .._boosting.training import Rounds, run_rounds
from .._inputs.dataset import Dataset
from .._inputs.encoding import encode_for_fit
from .._inputs.request import Settings
from .._inputs.sources import Source, read_source
from .._model.ensemble import Learner
from .._model.model import Model
from .._model.schema import Schema
from .._model.tables import Table
from .._search.tree import Tree
from .allocator import reusing_memory
from .partitions import joined
from .splitter import ShardSplitter, shared_leaves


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


@dataclass(frozen=True)
class Report:
    """A message for the other shards, or else the end of the fit."""

    message: Any = None
    result: tuple[Schema, Rounds] | None = None
    failure: BaseException | None = None
    errors: list[float] = field(default_factory=list)  # of the rounds since the last report


class _AbandonedError(Exception):
    """The client no longer wants the fit."""


class _Loop:
    """The thread's side of a shard."""

    def __init__(self, features: range, pieces: list[Any], validation_pieces: list[Any]) -> None:
        self.inbox: queue.SimpleQueue[list[Any] | None] = queue.SimpleQueue()
        self.outbox: queue.SimpleQueue[Report] = queue.SimpleQueue()
        self.features = features
        self.table: Table | None = None
        self._pieces = [pieces, validation_pieces]
        self._errors: list[float] = []

    def run(self, job: Job) -> None:
        try:
            with reusing_memory():
                result = self._fit(job)
            self.outbox.put(Report(result=result, errors=self._errors))
        except _AbandonedError:
            self.outbox.put(Report())
        except BaseException as error:
            self.outbox.put(Report(failure=error.with_traceback(None)))

    def see(self, tree: Tree, learner: Learner) -> None:
        self._errors.append(learner.error)

    def _exchange(self, message: Any) -> list[Any]:
        errors, self._errors = self._errors, []
        self.outbox.put(Report(message, errors=errors))
        messages = self.inbox.get()
        if messages is None:
            raise _AbandonedError
        return messages

    def _source(self, backend: Backend) -> Source | None:
        pieces = self._pieces.pop(0)
        if not pieces:
            return None
        data = joined(pieces)
        pieces.clear()
        return replace(read_source(data, backend), first_feature=self.features.start)

    def _fit(self, job: Job) -> tuple[Schema, Rounds]:
        features = self.features
        with backend_of(self._pieces[0][0], job.n_jobs, job.device) as backend:
            training, validation = (
                job.training.on(backend),
                job.validation and job.validation.on(backend),
            )
            declared = job.categorical and [
                j - features.start for j in job.categorical if j in features
            ]
            earlier = job.earlier.schema.part(features) if job.earlier else None
            source = self._source(backend)
            assert source is not None
            own, self.table, held = encode_for_fit(
                source, self._source(backend), training, validation, declared, earlier, job.owner
            )
            del source  # a frame's values now live in the table
            schema = Schema.joined(self._exchange(own))
            task = Task(job.settings, schema, training, validation, job.earlier)
            splitter = partial(ShardSplitter, features, self._exchange)
            leaves = partial(shared_leaves, held, features, self._exchange) if held else None
            rounds = run_rounds(task, self.table, features, splitter, leaves, [self])
            backend.release()
            return schema, rounds


class Shard:
    """The actor. When Dask drops it, its thread ends and its memory is freed."""

    def __init__(self, features: range, pieces: list[Any], validation_pieces: list[Any]) -> None:
        self._loop = _Loop(features, list(pieces), list(validation_pieces))
        self._threads: int = get_worker().state.nthreads
        weakref.finalize(self, self._loop.inbox.put, None)

    def start(self, job: Job) -> Report:
        """Run until the first exchange."""
        job = replace(job, n_jobs=job.n_jobs or self._threads)
        threading.Thread(
            target=self._loop.run, args=[job], name="xpboost-shard", daemon=True
        ).start()
        return self._loop.outbox.get()

    def advance(self, messages: list[Any]) -> Report:
        """Run until the next exchange."""
        self._loop.inbox.put(messages)
        return self._loop.outbox.get()

    def columns(self, features: list[int], rows: slice) -> dict[int, HostArray]:
        """Some encoded training rows of those `features` that this shard holds."""
        table, held = self._loop.table, self._loop.features
        own = [feature for feature in features if feature in held]
        assert table is not None
        lines = table.reader(np.array(own, np.int64) - held.start)(rows)
        return dict(zip(own, table.backend.host(lines), strict=True))
