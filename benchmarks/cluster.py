"""Dask on two one-thread workers, against one process and against `xgboost.dask`.

Each fit starts from Parquet files, in processes of its own, so that peak memory is its alone.
"""

import multiprocessing
import resource
import sys
import tempfile
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from xpboost import AdaBoostClassifier

from . import data
from .measure import figure, header, ratio, row, seconds

ROWS, FEATURES, ROUNDS, FILES = 2_000_000, 50, 200, 16
TURNS = 2


def _write(folder: str) -> None:
    problem = data.noisy(ROWS, FEATURES)
    frame = pd.DataFrame(problem.X).add_prefix("x").assign(y=problem.y)
    for number in range(FILES):
        part = frame[number * ROWS // FILES : (number + 1) * ROWS // FILES]
        part.to_parquet(Path(folder, f"{number:02}.parquet"), index=False)


def _peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def _local(folder: str) -> tuple[float, int, list[float]]:
    model = AdaBoostClassifier(ROUNDS, n_jobs=2)

    def fit() -> None:
        X = pd.read_parquet(folder)
        y = X.pop("y")
        model.fit(X, y)

    return seconds(fit), model.n_estimators_, [_peak_megabytes()]


def _on_cluster(folder: str, library: str) -> tuple[float, int, list[float]]:
    import dask.dataframe
    import distributed

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        if library == "xpboost":
            model = AdaBoostClassifier(ROUNDS)
        else:
            from xgboost.dask import DaskXGBClassifier

            model = DaskXGBClassifier(n_estimators=ROUNDS, max_depth=1, learning_rate=0.5)
        frame = dask.dataframe.read_parquet(folder)
        client.run(_import, library)

        def fit() -> None:
            # XGBoost needs X and y in the same partitions, which only `persist` makes sure of.
            rows = frame if library == "xpboost" else frame.persist()
            model.fit(rows.drop(columns="y"), rows["y"])

        took = seconds(fit)
        ran = (
            model.n_estimators_
            if library == "xpboost"
            else model.get_booster().num_boosted_rounds()
        )
        return took, ran, list(client.run(_peak_megabytes).values())


def _import(library: str) -> None:
    __import__(library)


def _apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def dask(options: Namespace) -> None:
    """2,000,000 x 50 from Parquet, with reading included."""
    with tempfile.TemporaryDirectory() as folder:
        _apart(_write, folder)
        cases = {
            "xpboost, 2 workers": (_on_cluster, folder, "xpboost"),
            "xpboost, one process, 2 threads": (_local, folder),
            "`xgboost.dask`, 2 workers": (_on_cluster, folder, "xgboost"),
        }
        turns = [{title: _apart(*case) for title, case in cases.items()} for _ in range(TURNS)]
    header("Fit", "Seconds", "Ratio", "Rounds", "Peak MB of each process")
    results = {title: min(turn[title] for turn in turns) for title in cases}
    for title, (took, ran, peaks) in results.items():
        ours = results["xpboost, 2 workers"][0]
        row(title, figure(took), ratio(took, ours), ran, ", ".join(map(figure, peaks)))
