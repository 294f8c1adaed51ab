"""A long table that outgrows one machine, read by the workers of a Dask cluster."""

import csv
import io
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from reml_manifold.data.columns import MISSING, Column
from reml_manifold.data.curves import Curves
from reml_manifold.data.long import find_labels
from reml_manifold.data.partitions import Partitions
from reml_manifold.data.roles import each_column
from reml_manifold.errors import InputError, Option
from reml_manifold.io.formats import check_arrow_text, parquet_errors
from reml_manifold.io.numerals import check_mark, convert_numbers
from reml_manifold.io.paths import blaming, user_path
from reml_manifold.io.reading import parse_file_times
from reml_manifold.io.tables import text_ids

_BLOCK = "64 MB"
# The first rows settle the columns' types, and show a wrong name before the long read.
_HEAD_ROWS = 10_000


def read_partitions(
    path: str | PathLike[str],
    names: Mapping[str, Any],
    *,
    day_first: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Partitions:
    """Read one Parquet or CSV file, or a folder of them. ``names`` gives each role's column."""
    import dask
    import dask.dataframe as dd

    check_mark(decimal)
    with blaming(path):
        source = user_path(path).resolve()
        files = _files_in(source) if source.is_dir() else [source]
        with files[0].open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        with parquet_errors() if is_parquet else nullcontext():
            if is_parquet:
                parts = _parquet_parts(source, names)
            else:
                parts = _text_parts(files, names, decimal, encoding or "utf-8")
            head = next(filter(len, (part.head(_HEAD_ROWS).compute() for part in parts)), None)
            if head is None:
                raise InputError("there are no rows of data below the header")
            tidy = partial(_tidy, names=names, day_first=day_first, decimal=decimal)
            meta = tidy(head).iloc[:0]
            tidy = partial(tidy, time_type=meta[names["time"]].dtype)
            frame = dd.from_delayed(list(map(dask.delayed(tidy), parts)), meta, verify_meta=False)
            partitions = Partitions(frame, **names)
            partitions.total(len)  # Read now, so that a bad cell is blamed on this file.
    return partitions


def with_text_ids(curves: Curves) -> Curves:
    """Spell the ids that Parquet holds as numbers as :func:`read_table` would, to match its own."""
    if curves.ids.dtype.kind == "O":
        return curves
    ids = text_ids(Column.named(curves.axes.id, curves.ids))
    return replace(curves, ids=pd.Index(ids.astype(str)))


def _files_in(folder: Path) -> list[Path]:
    files = [path for path in folder.rglob("[!._]*") if path.is_file()]
    if not files:
        raise InputError("the folder holds no files")
    return sorted(files)


def _parquet_parts(path: Path, names: Mapping[str, Any]) -> list[Any]:
    import dask.dataframe as dd

    frame = dd.read_parquet(path)
    frame = frame if frame.index.name is None else frame.reset_index()
    return frame[[label for _, label in find_labels(list(frame.columns), names)]].to_delayed()


def _text_parts(
    files: list[Path], names: Mapping[str, Any], decimal: str | None, encoding: str
) -> list[Any]:
    import dask
    from dask.bytes import read_bytes

    try:
        with files[0].open(encoding=encoding, newline="") as file:
            separator = csv.Sniffer().sniff(file.readline(), ",;\t|").delimiter
    except (csv.Error, LookupError, UnicodeError):
        raise _not_plain_csv(encoding) from None
    parse = partial(_parse, sep=separator, encoding=encoding, decimal=decimal or ".")
    labels, *others = (list(parse(path, nrows=0)) for path in files)
    for path, header in zip(files[1:], others, strict=True):
        if header != labels:
            raise InputError(f"{path.name} and {files[0].name} differ in their headers; use one")
    found = find_labels(labels, names)
    as_text = {label: str for role, label in found if role == "id"}
    parse = partial(parse, names=labels, usecols=[label for _, label in found], dtype=as_text)
    _, blocks = read_bytes(list(map(str, files)), b"\n", blocksize=_BLOCK, sample=False)
    return [
        dask.delayed(parse)(block, header=None if position else 0)
        for of_file in blocks
        for position, block in enumerate(of_file)
    ]


def _parse(source: Path | bytes, encoding: str, **options: Any) -> pd.DataFrame:
    try:
        return pd.read_csv(
            io.BytesIO(source) if isinstance(source, bytes) else source,
            encoding=encoding,
            na_values=MISSING,
            keep_default_na=False,
            skipinitialspace=True,
            index_col=False,
            low_memory=False,
            **options,
        )
    except (pd.errors.EmptyDataError, pd.errors.ParserError, UnicodeError):
        raise _not_plain_csv(encoding) from None


def _not_plain_csv(encoding: str) -> InputError:
    return InputError(
        f"a cluster reads Parquet, or CSV in {encoding} with a header in the first row and every "
        f"quote closed; save the file so, or set ",
        Option("encoding", ""),
    )


def _tidy(
    part: pd.DataFrame,
    names: Mapping[str, Any],
    day_first: bool | None,
    decimal: str | None,
    time_type: Any = None,
) -> pd.DataFrame:
    """The columns under the user's names, and of the same types in every partition."""
    check_arrow_text(part)
    part, table = part.dropna(how="all"), {}
    found = find_labels(list(part.columns), names)
    _read_decimal_mark(part, [label for role, label in found if role != "id"], decimal)
    for (role, label), (_, name) in zip(found, each_column(names), strict=True):
        column = Column.named(label, part[label])
        if role == "id":
            table[name] = column.text() if column.cells.dtype.kind == "O" else column.cells
        else:
            table[name] = (
                _times(column, day_first, time_type) if role == "time" else column.numbers()
            )
    return pd.DataFrame(table)


def _read_decimal_mark(part: pd.DataFrame, labels: list[Any], decimal: str | None) -> None:
    """No partition may choose a mark of its own, since another might choose the other."""
    if decimal is not None:
        convert_numbers(part, labels, decimal, None)
    for label in labels:
        if part[label].dtype.kind == "O":
            column = Column.named(label, part[label])
            column.check(
                column.text().str.fullmatch(r"-?\d+,\d+", na=False),
                "is not a number; for decimal commas, set ",
                Option("decimal", "','"),
            )


def _times(column: Column, day_first: bool | None, dtype: Any) -> pd.Series:
    times = parse_file_times(column, day_first)
    if times.dtype.kind not in "mM":
        times = pd.Series(column.numbers(), times.index)
    if dtype is None:
        return times
    if (times.dtype.kind, hasattr(times.dtype, "tz")) == (dtype.kind, hasattr(dtype, "tz")):
        return times.astype(dtype)
    column.check(times.notna(), "is another kind of time than the first rows hold; use one kind")
    return pd.Series(index=times.index, dtype=dtype)
