"""Results on disk: tables that are safe to open, in a folder that is never half written."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import numpy as np
import pandas as pd

from reml_manifold.errors import InputError
from reml_manifold.io.paths import user_path

_FORMULA = r"\s*[-=+@]|[\t\r]"
_NEGATIVE_NUMBER = r"-\d*\.?\d+(?:[eE][-+]?\d+)?"


def write_table(
    table: pd.DataFrame,
    path: str | PathLike[str] | TextIO,
    *,
    index: bool = False,
    header: bool = True,
) -> None:
    """Write a table as UTF-8 CSV in which no text can act as a spreadsheet formula.

    Text that starts with ``=``, ``+``, ``-`` or ``@`` gets a leading apostrophe, in the cells, the
    index and the header. Negative numbers stay as they are.

    Parameters
    ----------
    table : pandas.DataFrame
        The table, which is not changed.
    path : path or text stream
        Where to write.
    index : bool
        Whether to write the index as the first columns.
    header : bool
        Whether to write the column names.
    """
    table = table.reset_index(allow_duplicates=True) if index else table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(position, _as_text(table.iloc[:, position]))
    table.columns = pd.Index(_as_text(table.columns.to_flat_index()))
    # With both characters as the line end, a cell that holds either one is quoted.
    table.to_csv(path, index=False, header=header, lineterminator="\r\n")


def write_subjects(table: pd.DataFrame, path: Path | TextIO, header: bool = True) -> None:
    """Write some subjects' rows, with their ids first."""
    if "time" in table:  # Few times repeat for every subject, so each is spelt only once.
        codes, times = pd.factorize(table["time"])
        table = table.assign(time=pd.Categorical.from_codes(codes, times.astype(str)))
    write_table(table, path, index="id" not in table, header=header)


@contextmanager
def staged_directory(
    directory: str | PathLike[str], inputs: Iterable[str | PathLike[str]] = ()
) -> Iterator[Path]:
    """Yield a scratch folder whose files move into ``directory`` if the block succeeds.

    After an error or an interrupt, ``directory`` is as it was. Its other files are never touched.

    Parameters
    ----------
    directory : path
        Where the files belong. It is created if need be.
    inputs : iterable of path
        Files that must not be overwritten.

    Raises
    ------
    InputError
        If ``directory`` cannot be written, or a file would replace an input or a folder.
    """
    directory = user_path(directory)
    protected = [path for name in inputs if (path := user_path(name)).exists()]
    created = [folder for folder in (directory, *directory.parents) if not folder.exists()]
    try:
        with _scratch_folder(directory) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            old.mkdir()
            yield new
            names = sorted(file.name for file in new.iterdir())
            for name in names:
                _check_replaceable(directory / name, protected)
            _move_all(names, new, directory, old)
    except BaseException:
        for folder in created:
            with suppress(OSError):
                folder.rmdir()
        raise


def _scratch_folder(directory: Path) -> "TemporaryDirectory[str]":
    """A hidden folder inside the target, from which a move is a rename."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        return TemporaryDirectory(prefix=".staging-", dir=directory)
    except OSError as error:
        raise InputError(
            f"cannot write to the folder {directory} ({error.strerror}); choose another"
        ) from None


def _check_replaceable(target: Path, protected: list[Path]) -> None:
    if target.is_dir():
        raise InputError(f"{target} is a folder; move it, or write to another place")
    if target.exists() and any(map(target.samefile, protected)):
        raise InputError(f"{target} is an input and would be overwritten; write to another folder")


def _move_all(names: list[str], new: Path, directory: Path, old: Path) -> None:
    """Move every file in, or put back what was there."""
    try:
        for name in names:
            with suppress(FileNotFoundError):
                (directory / name).replace(old / name)
            (new / name).replace(directory / name)
    except BaseException:
        for name in names:
            if (old / name).exists():
                (old / name).replace(directory / name)
            elif not (new / name).exists():
                (directory / name).unlink()
        raise


def _as_text(cells: Any) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    text = pd.Series(distinct.astype(object), dtype=object).map(str).astype(str)
    risky = text.str.match(_FORMULA) & ~text.str.fullmatch(_NEGATIVE_NUMBER)
    return np.append(text.mask(risky, "'" + text).to_numpy(object), "")[codes]
