"""Files that outgrow one machine, read and written by the workers of a Dask cluster."""

import csv
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from reml_manifold.cli.inputs import COLUMNS
from reml_manifold.cli.outputs import write_part
from reml_manifold.cli.parser import refuse
from reml_manifold.data.axes import Axes
from reml_manifold.data.columns import MISSING, Column, require_label
from reml_manifold.data.curves import Curves, as_curves
from reml_manifold.data.partitions import map_subjects
from reml_manifold.errors import InputError
from reml_manifold.io.reading import parse_file_times
from reml_manifold.io.tables import blaming

try:
    import dask
    import dask.dataframe as dd
    from dask.distributed import Client
except ImportError:
    raise InputError(
        "--scheduler needs the extra 'dask'; run pip install 'reml-manifold[dask]'"
    ) from None

_SECONDS_TO_CONNECT = 10


def connect(address: str) -> Any:
    """A client of the scheduler, which Dask then uses until it is closed."""
    try:
        return Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot reach the scheduler {address!r} ({error}); give --scheduler an address "
            f"such as tcp://HOST:8786"
        ) from None


def read_frame(arguments: Namespace) -> Any:
    """A long table in one Parquet or CSV file, or a folder of them, under the user's names."""
    refuse(arguments, ["sheet"], "a cluster reads CSV and Parquet only")
    if arguments.layout not in (None, "long"):
        raise InputError("a cluster reads long tables only; leave out layout=")
    names = {role: getattr(arguments, role) or role for role in COLUMNS}
    with blaming(arguments.file):
        path = Path(arguments.file).expanduser().resolve()
        files = _parts(path) if path.is_dir() else [path]
        with files[0].open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        frame = _read_parquet(path) if is_parquet else _read_text(files, names, arguments)
        frame = frame[[require_label(list(frame.columns), names[role], role) for role in COLUMNS]]
        tidy = partial(_tidy, names=list(names.values()), day_first=arguments.day_first)
        head = next(filter(len, (part.head(10_000) for part in frame.partitions)), None)
        if head is None:
            raise InputError("there are no rows of data below the header")
        meta = tidy(head)
        Curves.from_long(meta, **names)  # This names a bad cell or a repeated column at once.
        return frame.map_partitions(tidy, dtype=meta.dtypes.iloc[1], meta=meta.iloc[:0])


def write_parts(table: Any, folder: Path) -> None:
    """Have the workers write each partition of a lazy table as a CSV file in a new folder."""
    folder.mkdir()
    parts = table.to_delayed()
    paths = (folder.resolve() / f"part-{n:05d}.csv" for n in range(len(parts)))
    dask.compute(*map(dask.delayed(write_part), parts, paths))


def sample_subjects(frame: Any, axes: Axes, size: int) -> Curves:
    """Bring about ``size`` whole subjects to this process, drawn from every partition."""
    draw = partial(_draw, size=-(-size // frame.npartitions))
    return as_curves(map_subjects(frame, draw, axes).compute(), like=axes)


def _parts(folder: Path) -> list[Path]:
    files = [path for path in folder.rglob("[!._]*") if path.is_file()]
    if not files:
        raise InputError("the folder holds no files")
    return sorted(files)


def _read_parquet(path: Path) -> Any:
    frame = dd.read_parquet(path)
    return frame if frame.index.name is None else frame.reset_index()


def _read_text(files: list[Path], names: dict[str, str], arguments: Namespace) -> Any:
    encoding = arguments.encoding or "utf-8"
    try:
        with files[0].open(encoding=encoding, newline="") as file:
            separator = csv.Sniffer().sniff(file.readline(), ",;\t|").delimiter
        options = {"sep": separator, "encoding": encoding, "skipinitialspace": True}
        labels, *others = (list(pd.read_csv(path, nrows=0, **options)) for path in files)
    except (csv.Error, LookupError, UnicodeError):
        raise InputError(
            f"a cluster reads Parquet, or CSV in {encoding} whose first row is the header; save "
            f"the file so, or set encoding="
        ) from None
    for path, header in zip(files[1:], others, strict=True):
        if header != labels:
            raise InputError(f"{path.name} and {files[0].name} differ in their headers; use one")
    return dd.read_csv(
        [str(path) for path in files],
        dtype={require_label(labels, names["id"], "id"): str},
        usecols=[require_label(labels, name, role) for role, name in names.items()],
        decimal=arguments.decimal or ".",
        na_values=sorted(MISSING),
        keep_default_na=False,
        assume_missing=True,
        **options,
    )


def _tidy(
    part: pd.DataFrame, names: list[str], day_first: bool | None, dtype: Any = None
) -> pd.DataFrame:
    """Name the three columns and parse the times, to one ``dtype`` in all partitions."""
    part = part.dropna(how="all")
    ids, times, values = (part.iloc[:, n] for n in range(3))
    if ids.dtype.kind == "O":
        ids = Column("", ids).text()
    times = parse_file_times(Column(f"column {names[1]!r}", times), day_first)
    if dtype is not None and not times.count():
        times = pd.Series(index=part.index, dtype=dtype)
    return pd.concat([ids, times, values], axis=1).set_axis(names, axis=1)


def _draw(part: pd.DataFrame, size: int) -> pd.DataFrame:
    ids = part.iloc[:, 0]
    return part[ids.isin(ids.drop_duplicates().sample(frac=1, random_state=0).head(size))]
