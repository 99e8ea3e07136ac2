"""The client's part in a fit: deal the features out to the workers, and wait for their model."""

import itertools
import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import distributed
import numpy as np

from .._backends import Array, CpuBackend, HostArray, to_host
from .._boosting.assembly import Task
from .._boosting.stopping import progress
from .._boosting.training import Rounds, finish
from .._inputs.dataset import Dataset
from .._inputs.encoding import check_columns, declared_features
from .._inputs.request import Arguments, Request, Settings, read_datasets
from .._inputs.sources import is_dask
from .._model.document import round_document
from .._model.model import Model
from .._model.schema import Kinds, Schema
from .._model.tables import ColumnTable, Table
from .exchange import DISAGREEMENT
from .partitions import columns_of, joined, layout, matching_partitions
from .shard import Job, Report, Result, pickled, start_shard
from .team import Team, assembled_team
from .waiting import check_workers, configured_timeout, reply

# Training values that one task scores at the end of a fit.
_SCORED_CELLS = 2**23


def fit_on_cluster(request: Request, n_jobs: int | None, device: str | None) -> Model:
    """Fit to a Dask collection. The model is the one that a single process would give."""
    names, n_features = layout(request.training.features)
    if request.earlier is not None:
        check_columns(names, n_features, request.earlier.schema, request.owner)
    if request.validation is not None:
        expected = Schema(names, Kinds(n_features), {})
        check_columns(*layout(request.validation.features), expected, request.owner)
    declared = declared_features(request.categorical, names, n_features)

    with assembled_team() as team:
        partitions, given, n_rows = _load(team, request.training)
        other_partitions, other, n_other_rows = (
            _load(team, request.validation) if request.validation else ([], None, 0)
        )
        request = replace(request, training=given, validation=other)
        training, validation = read_datasets(request, CpuBackend(), n_rows, n_other_rows)

        # Only now, when an adaptive cluster has grown to hold the data.
        team.recruit(most=n_features)
        job = Job(
            request.owner, request.settings, training, validation,
            None if request.categorical is None else declared, request.earlier, n_jobs, device,
            team.workers, configured_timeout(),
        )  # fmt: skip
        _start(team, job, n_features, partitions, other_partitions)
        result = _outcome(team, job.settings)

        rounds, recoding, training = result.rounds, result.recoding, result.training or training
        task = Task(job.settings, recoding.searched_schema(), training, validation, job.earlier)
        with training.backend:
            model = finish(task, rounds, partial(_on_training, team, training, rounds))
        return recoding.restored(model)


def _load(team: Team, given: Arguments) -> tuple[list[Any], Arguments, int]:
    """The partitions of X, as futures; y and the weights, here; and the number of rows."""
    vectors = [vector for vector in (given.targets, given.weights) if is_dask(vector)]
    partitions, *pieces = team.compute(matching_partitions(given.features, *vectors))
    n_rows = sum(team.results([team.submit(len, partition) for partition in partitions]))
    if n_rows == 0:
        raise ValueError("Found array with 0 sample(s) while a minimum of 1 is required.")
    targets, weights = (
        to_host(joined(team.results(pieces.pop(0)))) if is_dask(vector) else vector
        for vector in (given.targets, given.weights)
    )
    return partitions, Arguments(None, targets, weights), n_rows


def _start(team: Team, job: Job, n_features: int, *tables: list[Any]) -> None:
    """Give each shard the job and its columns of the tables, which are lists of partitions."""
    pickled_job, count, starts = team.share(pickled(job)), len(team.workers), []
    edges = [n_features * rank // count for rank in range(count + 1)]
    for rank, span in enumerate(itertools.pairwise(edges)):
        features = range(*span)
        pieces = [[team.submit(columns_of, part, features) for part in table] for table in tables]
        arguments = team.names[rank], rank, team.shards, pickled_job, features, *pieces
        starts.append(team.submit(start_shard, *arguments, workers=[team.workers[rank]]))
        for piece in itertools.chain(*pieces):
            piece.release()
    pickled_job.release()
    team.release_data()
    team.wait_for_each(starts)


def _outcome(team: Team, settings: Settings) -> Result:
    """Follow the shards' loops until they have all ended, or one has failed."""
    actors = team.results(team.shards)
    results: list[Result] = []
    with progress(settings.n_rounds, settings.verbose) as bar:
        while len(results) < len(actors):
            replies = team.replies([actor.report() for actor in actors])
            reports: list[Report] = [pickle.loads(content) for content in replies]
            for error in reports[0].errors:
                bar.show(error)
            for report in reports:
                if isinstance(report.outcome, BaseException):
                    raise report.outcome
            results = [report.outcome for report in reports if isinstance(report.outcome, Result)]

    models = [list(map(round_document, each.rounds.ensemble.learners)) for each in results]
    if any(model != models[0] for model in models):
        raise RuntimeError(DISAGREEMENT)
    return results[0]


def _on_training(
    team: Team,
    training: Dataset,
    rounds: Rounds,
    score: Callable[[Table], Array],
    rows: HostArray | None = None,
) -> Array:
    """`score` of the training rows, or of those at the positions `rows`, by the cluster."""
    count = training.targets.shape[0] if rows is None else len(rows)
    used = rounds.ensemble.features
    step = max(1, _SCORED_CELLS // max(len(used), 1))
    spans = [slice(start, min(start + step, count)) for start in range(0, count, step)]
    chunks = [span if rows is None else rows[span] for span in spans]
    common = score, team.shards, team.workers, configured_timeout(), used
    return np.concatenate(team.results([team.submit(_score, *common, chunk) for chunk in chunks]))


def _score(
    score: Callable[[Table], Array],
    shards: list[Any],
    workers: list[str],
    timeout: float,
    features: list[int],
    rows: slice | HostArray,
) -> HostArray:
    """`score` of some training rows, which are put together from all the shards."""
    calls = [shard.columns(features, rows) for shard in shards]
    check = partial(check_workers, distributed.get_client(), workers)
    columns: dict[int, HostArray] = {}
    for worker, call in zip(workers, calls, strict=True):
        columns |= reply(call, worker, timeout, check)
    count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
    return score(ColumnTable(CpuBackend(1), columns, count))
