"""A file as a tidy data frame: ids as text, numbers as numbers, and only the rows of data."""

import re
import warnings
from collections.abc import Collection
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from reml_manifold.data.columns import Column, fold
from reml_manifold.data.roles import IdNames, listed
from reml_manifold.errors import InputError, InputWarning, Option
from reml_manifold.io.formats import read_parquet, read_text, read_workbook
from reml_manifold.io.header import id_labels, is_time
from reml_manifold.io.numerals import check_mark, convert_numbers
from reml_manifold.io.paths import blaming, user_path

_NOTE = r"#\s|```|\*|.*:\s|(?:\S+\s+){4}"
_TOTAL = re.compile(r"(grand |sub)?totals?\b|(sum|summe|gesamt|mean|average)\W*$", re.IGNORECASE)


def read_table(
    path: str | PathLike[str],
    id: IdNames | None = None,
    *,
    names: Collection[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet table, past its titles, notes and empty rows.

    Parameters
    ----------
    path : path
        The file. Its content tells the format.
    id : str or list of str, optional
        The column of ids, read as text so that ``007`` differs from ``7``. The default is the
        column ``id``, or the only one beside a wide table's times.
    names : collection of str
        Other columns that are needed. They help to find the header and the sheet. Where all are
        present, the remaining columns are left as pandas reads them.
    decimal : {".", ","}, optional
        The decimal mark. It is needed only where no number in the file shows it.
    encoding : str, optional
        The encoding of a text file that is not UTF-8, UTF-16 or Windows-1252.
    sheet : str, optional
        The sheet, where a workbook has several tables.

    Returns
    -------
    pandas.DataFrame
        Indexed by row number, as a spreadsheet counts. The ids are categorical.
        ``attrs["decimal"]`` is the decimal mark of a text file, where it is known.

    Raises
    ------
    InputError
        In one line, with the file's name, the cause and the remedy.
    """
    check_mark(decimal)
    with blaming(path):
        wanted = [*listed(id or "id"), *names] if id or names else []
        frame, mark = _load(user_path(path), id, wanted, decimal, encoding, sheet)
        repeated = frame.columns[frame.columns.duplicated()]
        needed = [label for label in frame.columns if fold(label) in map(fold, names)]
        if not names or len(needed) < len(names):
            needed = list(frame.columns)
        if clashes := [label for label in repeated if label in needed]:
            raise InputError(
                f"the header has {clashes[0]!r} twice; rename or remove one", column=clashes[0]
            )
        frame = _drop_empty_rows(frame)
        if frame.empty:
            raise InputError("there are no rows of data below the header")
        _refuse_overflow(frame)
        ids = id_labels(list(frame.columns), id)
        convert_numbers(frame, [label for label in needed if label not in ids], decimal, mark)
        for label in ids:
            frame[label] = text_ids(Column.named(label, frame[label]))
        frame.attrs["decimal"] = mark
        return frame


def _load(
    path: Path,
    id: IdNames | None,
    wanted: list[str],
    decimal: str | None,
    encoding: str | None,
    sheet: str | None,
) -> tuple[pd.DataFrame, str | None]:
    if path.is_dir():
        return read_parquet(path), None
    with path.open("rb") as file:
        start = file.peek(8)
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return read_workbook(file.read(), wanted, sheet), None
        if sheet is not None:
            raise InputError(
                f"this is no workbook, so it has no sheet {sheet!r}; leave out ",
                Option("sheet", ""),
            )
        if start.startswith(b"PAR1\x15"):
            return read_parquet(path), None
        return read_text(file.read(), id, wanted, decimal, encoding)


def _drop_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop rows with nothing in them, or nothing but a note in the first cell."""
    lone = np.flatnonzero(frame.iloc[:, 1:].isna().all(axis=1))
    if not len(lone):
        return frame
    first = Column("", frame.iloc[lone, 0]).text()
    return frame.drop(index=first.index[first.str.match(_NOTE, na=True)])


def _refuse_overflow(frame: pd.DataFrame) -> None:
    """Numbers to the right of the header mean that cells have shifted."""
    label = frame.columns[-1]
    if label.startswith("(column "):
        column = Column(label.strip("()"), frame[label], label=label)
        column.check(
            [is_time(cell) for cell in column.text().fillna("")],
            "stands under no header; name the column, or quote cells that hold the separator",
        )


def text_ids(column: Column) -> pd.Categorical:
    """Spell each id one way, whichever format held it: 7, 7.0 and ' 7' all become '7'."""
    codes, distinct = pd.factorize(column.cells)
    text = pd.Series(distinct).astype(str)
    if distinct.dtype.kind not in "iu" and not text.str.isdigit().all():
        text = text.str.replace("\0", "").str.replace("\xa0", " ")
        text = Column("", text).text().str.normalize("NFC")
        merged, spellings = pd.factorize(text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True))
        codes, text = np.append(merged, -1)[codes], pd.Series(spellings)
        _warn_of_lookalikes(column, text)
    column.check(codes < 0, "is empty or marks a missing value; give the row an id or remove it")
    for code in {*codes[:1], *codes[-5:]}:
        if _TOTAL.match(text[code]):
            column.check(codes == code, "looks like a totals row; remove it, or rename the subject")
    return pd.Categorical.from_codes(codes, text, validate=False)


def _warn_of_lookalikes(column: Column, ids: pd.Series) -> None:
    """``Ann``, ``ANN`` and ``Ann.`` stay three subjects, but are more likely a slip."""
    keys = ids.str.normalize("NFKC").str.lower().str.rstrip(".,;")
    if (repeated := keys.duplicated()).any():
        alike = ids[keys == keys[repeated].iloc[0]].tolist()
        message = (
            f": the ids {alike} count as different subjects; if they are one, spell it one way"
        )
        warnings.warn(InputWarning(column.title, message, column=column.label), stacklevel=4)
