"""The folder of results, and the tables in it."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from reml_manifold.cli.console import data_stream
from reml_manifold.data.curves import Curves
from reml_manifold.data.partitions import Partitions
from reml_manifold.errors import InputError, Option
from reml_manifold.io import staged_directory
from reml_manifold.io.paths import user_path
from reml_manifold.io.writing import write_subjects

Table = Callable[[Curves], pd.DataFrame]

DPI = 130
_ROWS_AT_ONCE = 200_000


def results_folder(out: str, inputs: list[str]) -> AbstractContextManager[Path]:
    """A scratch folder whose files move to ``out`` once the command has succeeded."""
    for path in inputs:
        folder = user_path(path).resolve()
        if folder.is_dir() and user_path(out).resolve().is_relative_to(folder):
            raise InputError(
                Option("out"), f" must lie outside {path}, all of whose files are read as input"
            )
    return staged_directory(out, inputs)


def check_parts_are_new(arguments: Namespace, *names: str) -> None:
    """Refuse at once to write a cluster's results where an earlier run's folders stand."""
    for name in names:
        if arguments.scheduler and (user_path(arguments.out) / name).exists():
            raise InputError(
                f"{Path(arguments.out, name)} exists; move it, or choose another ", Option("out")
            )


def write_model(model: Any, summary: str, out: Path) -> None:
    """Save a fitted estimator and its summary."""
    model.save(out / "model.json")
    (out / "summary.txt").write_text(summary + "\n", "utf-8")


@contextmanager
def table_stream(path: Path | None) -> Iterator[TextIO]:
    """Where a table goes: to ``path``.csv, or without a path to standard output."""
    if path is None:
        yield data_stream()
    else:
        with path.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
            yield file


def save_panels(draw: Callable[[Any], Any], count: int, *paths: Path) -> None:
    """Save a figure of solvers, which ``draw`` puts on that many axes, without a backend."""
    from matplotlib.figure import Figure

    from reml_manifold.plots.solvers import size

    figure = draw(Figure(size(count), layout="constrained").subplots(1, count, sharey=True))
    for path in paths:
        figure.savefig(path, dpi=DPI)


def write_whole(table: Any, path: Path) -> None:
    """Write a table of subjects in its order: as one file or, if it is lazy, as numbered parts."""
    if isinstance(table, pd.DataFrame):
        write_subjects(table, path.with_suffix(".csv"))
    else:
        from reml_manifold.cli.cluster import write_parts

        write_parts(table, path)


def write_by_subject(
    table: Table, data: Curves | Partitions, path: Path | None, rows_each: int = 1
) -> None:
    """Write ``table(data)`` to the stream of ``path`` or, from a cluster, in parts to that folder.

    Curves in memory go some subjects at a time, so that memory stays bounded.
    """
    if isinstance(data, Curves):
        size = max(1, _ROWS_AT_ONCE // rows_each)
        with table_stream(path) as file:
            for start in range(0, len(data), size):
                write_subjects(table(data[start : start + size]), file, header=start == 0)
    else:
        assert path is not None, "the command refuses a cluster without a folder before it reads"
        write_whole(data.frames(table), path)
