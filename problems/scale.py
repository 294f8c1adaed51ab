"""Cost on large data, as ratios within one run. Each timing has a fresh Linux process."""

import argparse
import logging
import os
import pickle
import resource
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

import reml_manifold as rm
from problems.measure import show, timed
from reml_manifold.data.collection import InMemory

FIXED: dict[str, Any] = {"n_components": 3, "n_basis": 16, "smoothing": 0}


def isolated(work: Callable[..., Any], *arguments: Any) -> Any:
    """Run ``work`` in a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), initializer=_one_thread) as pool:
        return pool.submit(work, *arguments).result()


def _one_thread() -> None:
    rm.FunctionalPCA().fit(rm.simulate().curves)  # Imports belong to no timing.
    threadpool_limits(1)


def _peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def write_sample(n_curves: int, path: Path) -> None:
    """Write curves of 2 to 10 points, with integer ids and six decimals."""
    frame = rm.simulate(n_curves, seed=1).curves.to_frame()
    frame.round(6).to_csv(path, index=False)


def fit_file(path: Path, options: dict[str, Any]) -> dict[str, Any]:
    """Time reading a file, and fitting the loaded frame."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:1])  # Newer pandas reads with a thread on each core.
    reading = timed(lambda: len(pd.read_csv(path)))[0]
    os.sched_setaffinity(0, cores)
    frame = pd.read_csv(path)
    model = rm.FunctionalPCA(progress=False, **options)
    seconds = timed(lambda: model.fit(frame), budget=8)[0]
    return {
        "curves": model.model_.n_curves,
        "M": model.n_basis_,
        "r": model.n_components_,
        "read_csv s": reading,
        "fit s": seconds,
        "fit / read_csv": seconds / reading,
        "peak GB": _peak_gigabytes(),
        "passes": _count_passes(model, frame),
    }


def _count_passes(model: rm.FunctionalPCA, frame: pd.DataFrame) -> int:
    """How often a fit goes over all the curves, whether to screen, to sample or for the loss."""
    with mock.patch.object(InMemory, "total", autospec=True, side_effect=InMemory.total) as total:
        model.fit(frame)
    return sum(len(call.args[0].curves) == model.model_.n_curves for call in total.call_args_list)


def _fit_wide(matrix: Any, options: dict[str, Any]) -> None:
    rm.FunctionalPCA(**options).fit(rm.Curves.from_wide(matrix))


def on_grid(n_curves: int) -> list[dict[str, Any]]:
    """Time curves on a grid of 365 points against scikit-learn's PCA."""
    matrix = rm.simulate(n_curves, n_points=365, grid=True).curves.values.reshape(n_curves, -1)
    theirs, rows = timed(lambda: PCA(3).fit(matrix))[0], []
    for name, options in (("fixed", FIXED), ("no settings", {})):
        ours = timed(partial(_fit_wide, matrix, options), budget=5)[0]
        rows.append({"fit": name, "PCA s": theirs, "fit s": ours, "fit / PCA": ours / theirs})
    return rows


def long_curves() -> list[dict[str, Any]]:
    """Time the default fit on very long curves, and prediction for many subjects."""
    short, long = rm.simulate(300).curves, rm.simulate(1, n_points=100_000, seed=1).curves
    mixed = pd.concat([short.to_frame(), long.to_frame().assign(id=-1)])
    few, many = rm.simulate(20, n_points=3000).curves, rm.simulate(10_000, seed=2).curves
    model = rm.FunctionalPCA().fit(short)
    work = {
        "fit 20 curves of 3,000 points": lambda: rm.FunctionalPCA().fit(few),
        "fit one curve of 100,000 among 300 short": lambda: rm.FunctionalPCA().fit(mixed),
        "predict 10,000 subjects at 50 times": lambda: model.predict(many, model.grid(50)),
    }
    return [{"work": name, "seconds": timed(job)[0]} for name, job in work.items()]


def routes(path: Path) -> list[dict[str, Any]]:
    """The cost that Dask and subsampling reach, above that of plain Newton on all the data."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    far, near = (rm.FunctionalPCA(progress=False, **FIXED) for _ in range(2))
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(silence_logs=logging.ERROR, **options) as cluster, Client(cluster):
        far_seconds = timed(lambda: far.fit(dd.read_csv(path, blocksize="16MB")), repeats=1)[0]
    peak, curves = _peak_gigabytes(), rm.Curves.from_long(pd.read_csv(path))
    near_seconds = timed(lambda: near.fit(curves), repeats=1)[0]
    problem = rm.sparse_problem(curves, FIXED["n_components"], FIXED["n_basis"])
    seconds, plain = timed(lambda: rm.Newton(min_gradient_norm=1e-8).run(problem), repeats=1)

    def excess(model: rm.FunctionalPCA) -> str:
        loss = -(model.score(curves) + np.log(2 * np.pi) / 2) * len(curves.values)
        return f"{loss / len(curves) - plain.cost:.1e}"

    sent = len(pickle.dumps((far.model_.structure, far.model_.parameters)))
    dask_facts = {"client peak GB": peak, "kB to a partition": sent / 1e3}
    rows: list[dict[str, Any]] = [
        {"route": "Dask", "seconds": far_seconds, "cost above plain": excess(far), **dask_facts},
        {"route": "subsampled", "seconds": near_seconds, "cost above plain": excess(near)},
        {"route": "plain Newton", "seconds": seconds},
    ]
    return [{"curves": len(curves), **row} for row in rows]


def main(arguments: list[str]) -> None:
    """Print each table."""
    parser = argparse.ArgumentParser(prog="python -m problems scale", description=__doc__)
    parser.add_argument("--curves", type=int, default=1_000_000, help="the largest sample")
    n_curves = parser.parse_args(arguments).curves
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        isolated(write_sample, n_curves // 10, small)
        isolated(write_sample, n_curves, large)
        cases = [
            ("fixed", small, FIXED),
            ("fixed", large, FIXED),
            ("fixed, two threads", large, FIXED | {"n_jobs": 2}),
            ("no settings", small, {}),
            ("no settings", large, {}),
            ("no settings, two threads", large, {"n_jobs": 2}),
        ]
        show(
            "Short curves", [{"fit": name, **isolated(fit_file, *case)} for name, *case in cases], 2
        )
        show("Routes to the optimum", isolated(routes, small) + isolated(routes, large), 2)
    show(f"{n_curves // 10:,} curves on one grid", isolated(on_grid, n_curves // 10), 2)
    show("Long curves and prediction", isolated(long_curves), 2)
