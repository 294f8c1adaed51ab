"""Functional regression, with default settings, against its rivals and against known truths."""

import argparse
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from problems.slopes import fatty, inference, intervals, rates, real, scale


def main(arguments: list[str]) -> None:
    """Print each table, and write it under ``--out``."""
    parts: dict[str, Callable[[], dict[str, pd.DataFrame]]] = {
        "real": lambda: real.run(options.data / "real", options.repeats),
        "rates": lambda: rates.run(4 * options.repeats),
        "intervals": lambda: intervals.run(options.repeats),
        "bands": lambda: inference.run_bands(options.repeats),
        "test": lambda: inference.run_test(10 * options.repeats),
        "fatty": lambda: fatty.run(options.data / "real", options.repeats),
        "scale": scale.run,
    }
    parser = argparse.ArgumentParser(prog="python -m problems regression", description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the data folder, which holds real/")
    parser.add_argument("--parts", nargs="+", choices=list(parts), help="default: all but scale")
    parser.add_argument(
        "--repeats", type=int, default=50, help="samples; rates takes 4 times this, test 10"
    )
    parser.add_argument("--out", type=Path, default=Path("results"), help="where the tables go")
    options = parser.parse_args(arguments)
    on_data, simulated = ["real", "fatty"], ["rates", "intervals", "bands", "test"]
    chosen = options.parts or on_data * (options.data is not None) + simulated
    if set(on_data) & set(chosen) and not (options.data and (options.data / "real").is_dir()):
        parser.error(f"{on_data} need a data folder that holds real/, got {options.data}")
    if options.repeats < 1:
        parser.error(f"--repeats must be at least 1, got {options.repeats}")
    options.out.mkdir(parents=True, exist_ok=True)
    for part in chosen:
        for name, table in parts[part]().items():
            print(f"\n{name}\n{table.to_string(float_format='{:.4g}'.format)}", flush=True)
            table.to_csv(options.out / f"regression_{name}.csv")
