"""The client's part in a fit: deal the features out to the workers, and relay their messages."""

import contextlib
import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import dask
import distributed
import numpy as np

from .._backends import Array, CpuBackend, HostArray, to_host
from .._boosting.assembly import Task
from .._boosting.stopping import progress
from .._boosting.training import Rounds, finish
from .._inputs.encoding import check_columns, declared_features
from .._inputs.request import Arguments, Request, read_datasets
from .._inputs.sources import is_dask
from .._model.document import round_document
from .._model.model import Model
from .._model.schema import Kind, Schema
from .._model.tables import ColumnTable, Table
from .partitions import columns_of, joined, layout, row_partitions
from .shard import Job, Report, Shard

# How often to check that the workers are still there, while waiting for them.
_POLL_SECONDS = 0.5
# Training values that one task scores at the end of a fit.
_SCORED_CELLS = 2**23


def _check(workers: list[str], client: Any) -> None:
    """Raise an error if a worker has gone."""
    if lost := sorted(set(workers) - set(client.nthreads())):
        raise RuntimeError(
            f"The Dask worker {lost[0]} was lost during the fit, with its share of the features."
            " If it ran out of memory, add workers. Then call fit again."
        )


def _result(future: Any, workers: list[str], client: Callable[[], Any]) -> Any:
    """A future's result. Work that is tied to a lost worker would never end, so this watches."""
    while True:
        try:
            return future.result(timeout=_POLL_SECONDS)
        except TimeoutError:
            if future.done():
                return future.result()
            _check(workers, client())


class _Team:
    """The workers of one fit."""

    def __init__(self, n_features: int) -> None:
        try:
            self.client = distributed.get_client()
        except ValueError:
            raise RuntimeError(
                "Fitting a Dask collection needs a cluster. Create a dask.distributed.Client"
                " first, or call compute() on the data."
            ) from None
        self.workers = sorted(self.client.nthreads())[:n_features]
        if not self.workers:
            raise RuntimeError("The Dask cluster has no workers. See Client.wait_for_workers.")
        edges = [n_features * i // len(self.workers) for i in range(len(self.workers) + 1)]
        self.features = [range(*span) for span in itertools.pairwise(edges)]
        self.held: list[Any] = []
        """Futures to let go of by hand: a traceback could keep them, and their results, alive."""

    def results(self, futures: Sequence[Any]) -> list[Any]:
        """The results of task futures or of actor calls."""
        return [_result(future, self.workers, lambda: self.client) for future in futures]

    def deal(self, given: Arguments) -> tuple[list[list[Any]], Arguments, int]:
        """Each worker's pieces of X, as futures; y and the weights, here; and the rows of X."""
        # Unoptimised, X and y come from the same tasks, so their rows match even after a shuffle.
        vectors = [v for v in (given.targets, given.weights) if is_dask(v)]
        partitions = row_partitions(given.features, optimize=not vectors)
        wanted = [[dask.delayed(columns_of)(p, span) for p in partitions] for span in self.features]
        wanted += [[dask.delayed(len)(piece) for piece in wanted[0]]]
        wanted += [row_partitions(vector, optimize=False) for vector in vectors]
        futures = self.client.compute(list(itertools.chain(*wanted)), optimize_graph=False)
        self.held += futures
        waiting = iter(futures)
        groups = [list(itertools.islice(waiting, len(group))) for group in wanted]
        lengths, *computed = (self.results(group) for group in groups[len(self.features) :])
        targets, weights = (
            to_host(joined(computed.pop(0))) if is_dask(v) else v
            for v in (given.targets, given.weights)
        )
        if sum(lengths) == 0:
            raise ValueError("Found array with 0 sample(s) while a minimum of 1 is required.")
        return groups[: len(self.features)], Arguments(None, targets, weights), sum(lengths)


def fit_on_cluster(request: Request, n_jobs: int | None, device: str | None) -> Model:
    """Fit to a Dask collection. The model is the one that a single process would give."""
    names, n_features = layout(request.training.features)
    if request.earlier is not None:
        check_columns(names, n_features, request.earlier.schema, request.owner)
    team = _Team(n_features)
    try:
        return _fit(team, request, names, n_jobs, device)
    except (Exception, distributed.CancelledError) as error:
        if isinstance(error, OSError):
            time.sleep(_POLL_SECONDS)  # a broken connection may be news to the scheduler
        _check(team.workers, team.client)
        raise
    finally:
        with contextlib.suppress(Exception):  # the client itself may be what failed
            team.client.cancel(team.held)


def _fit(
    team: _Team,
    request: Request,
    names: tuple[str, ...] | None,
    n_jobs: int | None,
    device: str | None,
) -> Model:
    n_features = team.features[-1].stop
    pieces, given, n_rows = team.deal(request.training)
    other_pieces: list[list[Any]] = [[] for _ in pieces]
    other, n_other_rows = None, 0
    if request.validation is not None:
        kinds: tuple[Kind, ...] = ("number",)
        expected = Schema(names, kinds * n_features, {})
        check_columns(*layout(request.validation.features), expected, request.owner)
        other_pieces, other, n_other_rows = team.deal(request.validation)
    actors = [
        team.client.submit(Shard, *own, actor=True, workers=[worker], pure=False)
        for worker, *own in zip(team.workers, team.features, pieces, other_pieces, strict=True)
    ]
    for future in team.held:
        future.release()
    team.held = list(actors)
    request = replace(request, training=given, validation=other)
    training, validation = read_datasets(request, CpuBackend(), n_rows, n_other_rows)
    declared = declared_features(request.categorical, names, n_features)
    job = Job(
        request.owner, request.settings, training, validation,
        None if request.categorical is None else declared, request.earlier, n_jobs, device,
    )  # fmt: skip

    shards = team.results(actors)
    schema, rounds = _relay(team, shards, job)

    def on_training(score: Callable[[Table], Array]) -> Array:
        count, used = training.targets.shape[0], rounds.ensemble.features
        step = max(1, _SCORED_CELLS // max(len(used), 1))
        chunks = [slice(start, min(start + step, count)) for start in range(0, count, step)]
        futures = [
            team.client.submit(_score, score, shards, team.workers, used, rows, pure=False)
            for rows in chunks
        ]
        team.held += futures
        return np.concatenate(team.results(futures))

    with training.backend:
        return finish(Task(job.settings, schema, training, validation, None), rounds, on_training)


def _relay(team: _Team, shards: list[Any], job: Job) -> tuple[Schema, Rounds]:
    """Pass every shard's message to all of them, until their loops end."""
    with progress(job.settings.n_rounds, job.settings.verbose) as bar:
        reports: list[Report] = team.results([shard.start(job) for shard in shards])
        while True:
            for report in reports:
                if report.failure is not None:
                    raise report.failure
            for error in reports[0].errors:
                bar.show(error)
            if any(report.result for report in reports):
                break
            messages = [report.message for report in reports]
            reports = team.results([shard.advance(messages) for shard in shards])

    results = [report.result for report in reports if report.result]
    models = [list(map(round_document, rounds.ensemble.learners)) for _, rounds in results]
    if len(models) < len(reports) or any(model != models[0] for model in models):
        raise RuntimeError(
            "The workers arrived at different models. Give them the same kind of CPU and the same"
            " versions of NumPy and xpboost."
        )
    return results[0]


def _score(
    score: Callable[[Table], Array],
    shards: list[Any],
    workers: list[str],
    features: list[int],
    rows: slice,
) -> HostArray:
    """`score` of some training rows, which are put together from all the shards."""
    calls = [shard.columns(features, rows) for shard in shards]
    parts = [_result(call, workers, distributed.get_client) for call in calls]
    columns = {feature: line for part in parts for feature, line in part.items()}
    return score(ColumnTable(CpuBackend(1), columns, rows.stop - rows.start))
