"""The folder of results, and the tables in it."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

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


def write_by_subject(
    table: Table, data: Curves | Partitions, path: Path, rows_each: int = 1
) -> None:
    """Write ``table(data)`` to ``path``.csv or, from a cluster, in parts to the folder."""
    if isinstance(data, Curves):
        with path.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
            stream_by_subject(table, data, file, rows_each)
    else:
        from reml_manifold.cli.cluster import write_parts

        write_parts(data.frames(table), path)


def stream_by_subject(table: Table, curves: Curves, file: TextIO, rows_each: int) -> None:
    """Write ``table(curves)`` as CSV, some subjects at a time, so that memory stays bounded."""
    for number, batch in enumerate(_batches(curves, max(1, _ROWS_AT_ONCE // rows_each))):
        write_subjects(table(batch), file, header=number == 0)


def _batches(curves: Curves, size: int) -> Iterator[Curves]:
    return (curves[start : start + size] for start in range(0, len(curves), size))
