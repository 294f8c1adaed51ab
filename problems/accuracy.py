"""The fit with no settings: against the peers' recorded results, and against fixed models; its
intervals on public data; and slips."""

import argparse
import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

import reml_manifold as rm
from problems import datasets, intervals, peers, slips
from problems.measure import covariance_error, geometric_mean, show, timed
from problems.truths import MODELS, growth_curves, truth

SIZES = {"easy": 200, "practical": 500, "nonspline": 300}
Split = tuple[rm.Curves, rm.Curves]


def optima(folder: Path) -> Iterator[dict[str, Any]]:
    """The paper's estimator against the optimum that R's fpca finds, in deviance for each curve."""
    for case in pd.read_csv(folder / "likelihood" / "expected.csv").itertuples():
        curves = rm.Curves.from_long(pd.read_csv(folder / "likelihood" / f"{case.dataset}.csv"))
        options: dict[str, Any] = {"smoothing": 0, "fit_mean": False, "domain": (0, 1)}
        model = rm.FunctionalPCA(case.n_components, case.n_basis, **options).fit(curves)
        ours = -2 * model.log_likelihood_ / len(curves)
        yield {"data": case.dataset, "ours": ours, "fpca": case.deviance_per_curve}


def held_out(path: Path, recorded: pd.DataFrame) -> dict[str, Any]:
    """Loss and RMSE on a split's test subjects, with a bootstrap over those subjects."""
    frame = pd.read_csv(path)
    train, test = frame[frame["fold_role"] == "train"], frame[frame["fold_role"] != "train"]
    model = rm.FunctionalPCA(domain=(frame["time"].min(), frame["time"].max())).fit(train)
    hidden = test["fold_role"] == "test_target"
    targets = test[hidden]
    table = model.predict(test.assign(value=test["value"].mask(hidden)), targets)
    squares = (targets["value"] - table["fit"]) ** 2
    sums = squares.groupby(targets["id"]).agg(["sum", "size"]).to_numpy()
    draws = sums[np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))].sum(axis=1)
    best = recorded[recorded["dataset"] == path.stem]
    return {
        "data": path.stem,
        "M": model.n_basis_,
        "r": model.n_components_,
        "loss": -model.score(test),
        "peer loss": best["held_out_loss"].min(),
        "RMSE": np.sqrt(squares.mean()),
        "its error": np.sqrt(draws[:, 0] / draws[:, 1]).std(),
        "peer RMSE": best["held_out_rmse"].min(),
    }


def on_files(folder: Path, name: str, recorded: pd.DataFrame) -> dict[str, Any]:
    """The mean covariance error on a truth's files."""
    stem, errors = folder / "simulated" / name, []
    table = pd.read_csv(f"{stem}_truth.csv")
    functions = table.filter(like="phi").to_numpy()
    true = (
        functions * json.loads(Path(f"{stem}_truth.json").read_text())["eigenvalues"] @ functions.T
    )
    for path in sorted(stem.parent.glob(f"{name}_[0-9].csv")):
        model = rm.FunctionalPCA(domain=(0, 1)).fit(pd.read_csv(path))
        errors.append(covariance_error(model.covariance(table["time"], table["time"]), true))
    theirs = recorded[recorded["dataset"].str.match(f"{name}_")].groupby("peer")["covariance_error"]
    best = theirs.mean()[theirs.count() == len(errors)].min()
    return {"truth": name, "error": np.mean(errors), "best peer": best}


def rank_found(name: str, repeats: int) -> dict[str, Any]:
    """How often fresh samples give the true rank."""
    samples = (rm.simulate(SIZES[name], truth(name, seed), seed=seed) for seed in range(repeats))
    ranks = np.array([rm.FunctionalPCA().fit(sample.curves).n_components_ for sample in samples])
    return {"truth": name, "samples": repeats, "true rank": np.mean(ranks == MODELS[name][0])}


def against_fixed(name: str, splits: list[Split]) -> dict[str, Any]:
    """The default's held-out loss, against the fixed models that did best on the test curves."""

    def loss(**options: Any) -> float:
        scores = [rm.FunctionalPCA(**options).fit(train).score(test) for train, test in splits]
        return -np.average(scores, weights=[len(test.values) for _, test in splits])

    distinct = len(np.unique(splits[0][0].times))
    fixed = {
        (rank, size): min(loss(n_components=rank, n_basis=size, smoothing=s) for s in (0, "auto"))
        for size in (4, 6, 10, 20)
        for rank in (1, 2, 3, 4, 6)
        if rank <= size <= distinct
    }
    small = min(value for (rank, size), value in fixed.items() if rank <= 3 and size <= 6)
    default, best = loss(), min(fixed.values())
    return {
        "data": name,
        "loss": default,
        "over best": default - best,
        "over small": default - small,
    }


def other_data() -> Iterator[tuple[str, list[Split]]]:
    """Hard truths with a large test sample, and real data in five folds."""
    for name in ("infinite", "brownian", "rough", "peaked"):
        draws = [rm.simulate(n, truth(name), seed=n).curves for n in (200, 201, 2000)]
        yield name, [(train, draws[-1]) for train in draws[:-1]]
    yield "growth", [(growth_curves(30, seed), growth_curves(1000, 99)) for seed in range(8)]
    for name in datasets.LONGITUDINAL:
        curves = datasets.longitudinal(name)
        folds = KFold(5, shuffle=True, random_state=0).split(curves)
        yield name, [(curves[train], curves[test]) for train, test in folds]


def speed(name: str) -> dict[str, Any]:
    """The whole search against one fixed fit by stock Pymanopt, and by scikit-fda if installed."""
    process = replace(truth(name, 1), mean=np.zeros_like)
    curves, (rank, size) = rm.simulate(SIZES[name], process, seed=1).curves, MODELS[name]
    frame, noise = curves.to_frame(), process.noise_variance
    ours = timed(lambda: rm.FunctionalPCA().fit(frame))[0]
    stock = timed(lambda: peers.stock_pymanopt(frame, rank, size, noise))[0]
    row = {"truth": name, "search s": ours, "stock / search": stock / ours}
    if find_spec("skfda"):
        row["scikit-fda / search"] = (
            timed(lambda: peers.scikit_fda_fit(curves, rank, size))[0] / ours
        )
    return row


def main(arguments: list[str]) -> None:
    """Print each table."""
    parser = argparse.ArgumentParser(prog="python -m problems accuracy", description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="a folder of data and peers' results")
    parser.add_argument("--repeats", type=int, default=50, help="samples for the choice of rank")
    parser.add_argument(
        "--quick", action="store_true", help="leave out the fixed models and the slips"
    )
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore", UserWarning)
    if folder := options.data:
        recorded = pd.read_csv(folder / "peers.csv")
        show("The optimum of the paper's estimator", optima(folder), digits=7)
        rows = [held_out(path, recorded) for path in sorted((folder / "splits").glob("*.csv"))]
        table = show("Held-out subjects", rows, digits=4)
        print(
            f"RMSE over the best peer's: {geometric_mean(table['RMSE'] / table['peer RMSE']):.3f}"
        )
        show("Covariance error", [on_files(folder, name, recorded) for name in MODELS], 4)
    show("Choice of rank", [rank_found(name, options.repeats) for name in ("easy", "practical")])
    show("Speed", [speed(name) for name in MODELS])
    intervals.report(folder / "intervals.csv" if folder else None)
    if not options.quick:
        slips.report()
        show("Held-out loss against fixed models", [against_fixed(*case) for case in other_data()])
