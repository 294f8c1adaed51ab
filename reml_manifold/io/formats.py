"""The cells of a CSV, Excel or Parquet file, under their header and numbered by row."""

import csv
import io
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TextIO
from zipfile import BadZipFile

import charset_normalizer
import pandas as pd

from reml_manifold.data.columns import MISSING, match_label
from reml_manifold.data.roles import IdNames
from reml_manifold.errors import InputError, Option
from reml_manifold.io.header import SAMPLE_ROWS, Header, has_names, id_labels
from reml_manifold.io.numerals import readings, shown_mark

_NO_EXTRA = "Excel and Parquet files need the extra 'files'; run pip install 'reml-manifold[files]'"


def read_text(
    data: bytes,
    id: IdNames | None,
    wanted: Sequence[str],
    decimal: str | None,
    encoding: str | None,
) -> tuple[pd.DataFrame, str | None]:
    """Parse delimited text. Also return the decimal mark, if its first rows show one."""
    text = _decode(data, encoding)
    separator = max("\t;|,", key=lambda candidate: _regular_rows(text, candidate))
    sample = list(_rows(text, separator))
    header = Header.find(sample, wanted)
    ids = id_labels(header.labels, id)
    as_text = [n for n, label in enumerate(header.labels) if label in ids]
    cells = [c for row in sample[header.start :] for n, c in enumerate(row) if n not in as_text]
    mark = decimal or shown_mark([readings(pd.Series(cells, dtype=object))])
    if mark is None and separator == "," and any("." in cell for cell in cells):
        mark = "."

    # Where no number shows the mark, 1.234 must stay text until the whole column has been seen.
    in_doubt = mark is None and separator != "," and b"." in data
    list(islice(_rows(text, separator), header.start))
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        try:
            frame = pd.read_csv(
                text,
                sep=separator,
                names=range(len(header.names)),
                dtype=str if in_doubt else dict.fromkeys(as_text, str),
                decimal=mark or ".",
                na_values=MISSING,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
            )
        except pd.errors.ParserError as error:
            raise InputError(
                f"a row has a stray separator or quote; mend it (counting from row "
                f"{header.start + 1}: {str(error).split('error: ')[-1].strip()})"
            ) from None
    return _label(frame, header), mark


def read_workbook(data: bytes, wanted: Sequence[str], sheet: str | None) -> pd.DataFrame:
    """Parse the sheet named, or else the only one that holds a table or the wanted names."""
    with _workbook_errors():
        book = pd.ExcelFile(io.BytesIO(data), engine="openpyxl")

    def parse(name: Any, nrows: int | None = None) -> pd.DataFrame:
        with _workbook_errors():
            return pd.read_excel(
                book, name, header=None, dtype=object, na_filter=False, nrows=nrows
            )

    with book:
        names = book.sheet_names if sheet is None else [match_label(book.sheet_names, sheet)]
        if not names:
            raise InputError("the workbook has no sheet of cells; save the table in one")
        if None in names:
            raise InputError(
                f"no sheet {sheet!r}; set ", Option("sheet", ""), f" to one of {book.sheet_names}"
            )
        tops = {name: parse(name, nrows=SAMPLE_ROWS).to_numpy() for name in names}
        named = [name for name in names if any(has_names(row, wanted) for row in tops[name])]
        chosen = named or [name for name in names if min(tops[name].shape) > 1] or names[:1]
        if len(chosen) > 1:
            raise InputError(
                "several sheets hold tables; set ", Option("sheet", ""), f" to one of {chosen}"
            )
        header = Header.find(tops[chosen[0]].tolist(), wanted)
        frame = parse(chosen[0]).iloc[header.start :]
    header = Header(header.names + [""] * (frame.shape[1] - len(header.names)), header.start)
    return _label(frame.mask(frame.isin(MISSING)).infer_objects(), header)


def read_parquet(path: Any) -> pd.DataFrame:
    """Parse a Parquet file or folder. A named pandas index becomes a column."""
    with parquet_errors(ValueError, TypeError):  # as pandas raises for damaged metadata
        frame = pd.read_parquet(path, engine="pyarrow")
        if any(frame.index.names) or frame.index.dtype.kind == "O":
            frame = frame.reset_index(allow_duplicates=True)
        check_arrow_text(frame)
    return _label(frame, Header([str(label).strip() for label in frame.columns], 0))


def check_arrow_text(frame: pd.DataFrame) -> None:
    """Raise Arrow's error for text that is not UTF-8, which its Parquet reader lets through."""
    for _, cells in frame.items():
        text = cells.cat.categories if cells.dtype == "category" else cells
        if isinstance(text.array, pd.arrays.ArrowExtensionArray):
            text.array.__arrow_array__().validate(full=True)


@contextmanager
def parquet_errors(*others: type[Exception]) -> Iterator[None]:
    """Blame the file for what Arrow finds wrong in it, and for these other errors."""
    try:
        import pyarrow
    except ImportError:
        raise InputError(_NO_EXTRA) from None
    try:
        yield
    except MemoryError:  # Arrow's own is an ArrowException too.
        raise
    except (pyarrow.ArrowException, UnicodeDecodeError, *others) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"this is not an intact Parquet table ({cause}); save it again") from None


@contextmanager
def _workbook_errors() -> Iterator[None]:
    """Wrap a call of openpyxl alone, which has no error of its own for a damaged file."""
    try:
        yield
    except ImportError:
        raise InputError(_NO_EXTRA) from None
    except (
        BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        OSError,
        SyntaxError,
        TypeError,
        ValueError,
    ):
        raise InputError(
            "this is not an intact .xlsx workbook; save it as one, or as CSV"
        ) from None


def _decode(data: bytes, encoding: str | None) -> TextIO:
    encodings = (
        [re.sub("(?i)[-_]sig$", "", encoding)] if encoding else ["utf_8", "utf_16", "cp1252"]
    )
    # A table is not prose, so next to none of it is scored: the first encoding that fits wins.
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=4, threshold=100, cp_isolation=encodings
    ).best()
    if match is None:
        raise InputError(
            f"this is not text in {' or '.join(encodings)}; set ", Option("encoding", "")
        )
    codec = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
    return io.TextIOWrapper(io.BytesIO(data), codec, newline="")


def _rows(text: TextIO, separator: str) -> Iterator[list[str]]:
    text.seek(0)
    reader = csv.reader(iter(text.readline, ""), delimiter=separator, skipinitialspace=True)
    try:
        yield from islice(reader, SAMPLE_ROWS)
    except csv.Error:  # a quote that never closes: the rows before it are the sample
        return


def _regular_rows(text: TextIO, separator: str) -> int:
    """How many rows the separator splits into the same number of cells."""
    widths = Counter(len(row) for row in _rows(text, separator) if len(row) > 1)
    return max(widths.values(), default=0)


def _label(frame: pd.DataFrame, header: Header) -> pd.DataFrame:
    """Name the columns, number the rows as a spreadsheet does, and drop unnamed empty columns."""
    frame.columns = pd.Index(header.labels)
    frame.index = pd.RangeIndex(header.start + 1, header.start + 1 + len(frame))
    kept = [bool(name) or frame.iloc[:, n].notna().any() for n, name in enumerate(header.names)]
    return frame if all(kept) else frame.loc[:, kept]
