"""The rates and identities of Paul and Peng's paper, measured."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from problems.theory import identities, rates
from problems.theory.series import Series, figure

EXPERIMENTS: dict[str, Callable[[int], Iterable[Series]]] = {
    "theorem-1": rates.sparse_rate,
    "lemma-1": lambda _: rates.approximation(),
    "theorem-2": rates.dense_rates,
    "theorem-3": rates.matrix_rates,
    "theorem-4": rates.one_step_rates,
    "corollary-3": identities.resolvent_expansion,
    "geometry": identities.geometry,
}


def main(arguments: list[str]) -> None:
    """Print each slope; write ``theory.csv``, ``theory-points.csv`` and the figures."""
    parser = argparse.ArgumentParser(prog="python -m problems theory", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--repeats", type=int, default=50, help="samples at each size")
    parser.add_argument(
        "--quick", dest="repeats", action="store_const", const=12, help="12 samples"
    )
    parser.add_argument("--out", type=Path, default=Path("results"))
    options = parser.parse_args(arguments)
    if options.repeats < 1:
        parser.error(f"--repeats must be 1 or more, got {options.repeats}")
    options.out.mkdir(parents=True, exist_ok=True)
    rows, points = [], []
    for name in tqdm(options.only, delay=3, leave=False, disable=None):
        found = list(EXPERIMENTS[name](options.repeats))
        figure(name, found).savefig(options.out / f"{name}.png", dpi=120)
        for series in found:
            place = {"result": name, "quantity": series.quantity, "against": series.against}
            rows.append(place | series.row())
            points.append(pd.DataFrame(place | {"x": series.x, "error": series.errors}))
    table = pd.DataFrame(rows)
    table.to_csv(options.out / "theory.csv", index=False)
    pd.concat(points).to_csv(options.out / "theory-points.csv", index=False)
    print(table.to_string(index=False, float_format="%.3g", na_rep=""))
