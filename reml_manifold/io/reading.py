"""Curves and outcomes from files."""

import re
import warnings
from dataclasses import replace
from os import PathLike
from typing import Literal

import numpy as np
import pandas as pd

from reml_manifold.data.columns import Column, match_label, require_label
from reml_manifold.data.curves import Curves
from reml_manifold.data.dates import parse_times, read_times
from reml_manifold.data.ids import id_column, id_name, unique_ids
from reml_manifold.data.labels import coded, two_labels
from reml_manifold.data.long import check_distinct, of_subjects
from reml_manifold.data.roles import OF_MEASUREMENT, IdNames, each_column, named_extras
from reml_manifold.errors import InputError, InputWarning, Option
from reml_manifold.io.header import id_labels, is_time
from reml_manifold.io.numerals import convert_numbers
from reml_manifold.io.paths import blaming
from reml_manifold.io.tables import read_table

_SERIAL_1990, _SERIAL_2040 = 32_874, 51_136
_ID_NAME = re.compile(
    r"\(column \d+\)|\D*(id|subj|patient|participant|person|name|sample|curve|station|index)\D*",
    re.IGNORECASE,
)
_STEM_AND_TIME = re.compile(r"(\D+?)[ _.]?(\d+(?:\.\d+)?)")


def read_curves(
    path: str | PathLike[str],
    id: IdNames | None = None,
    time: str | None = None,
    value: str | None = None,
    *,
    layout: Literal["long", "wide"] | None = None,
    day_first: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    **extras: str | None,
) -> Curves:
    """Read curves from a CSV, TSV, Excel or Parquet file. Their ids are text.

    Parameters
    ----------
    path : path
        The file.
    id, time, value : str, optional
        The columns' names, in any case. The defaults are ``id``, ``time`` and ``value``.
        ``id`` may be a list, as in :meth:`Curves.from_long`.
    layout : {"long", "wide"}, optional
        A row for each measurement, or a row for each subject under a header of times. By default
        a table is wide if it has ids, no time column, and a header of times in order. ``"wide"``
        also takes headers such as ``week1``, times out of order, and rows without ids.
    day_first : bool, optional
        Whether 01/02/2024 is in February. It is needed only where no date in the file shows it.
    decimal, encoding, sheet : str, optional
        As in :func:`read_table`.
    standard_error, weight : str, optional
        Further columns, as in :meth:`Curves.from_long`. A wide table can hold only the weights.

    Raises
    ------
    InputError
        In one line, with the file's name, the cause and the remedy.
    """
    if layout not in (None, "long", "wide"):
        raise InputError(Option("layout"), f" must be 'long' or 'wide', got {layout!r}")
    named = {"time": time, "value": value} | named_extras(extras)
    long_only = [role for role in ("time", "value", *OF_MEASUREMENT) if named.get(role)]
    if layout == "wide" and long_only:
        raise InputError("a wide table has no such column; leave out ", Option(long_only[0], ""))
    names = {role: name or role for role, name in named.items()}
    needed = [] if layout == "wide" else list(names.values())
    table = read_table(path, id, names=needed, decimal=decimal, encoding=encoding, sheet=sheet)
    labels = list(table.columns)
    with blaming(path):
        may_be_wide = not (layout or long_only or match_label(labels, "time"))
        if layout == "wide" or (may_be_wide and sum(map(is_time, labels)) > 1):
            weight = names.get("weight")
            return _from_wide(table, id, weight, day_first, decimal, declared=layout == "wide")
        id_labels(labels, id or "id")
        times = Column.from_frame(table, names["time"], "time")
        table[times.label] = parse_file_times(times, day_first)
        return Curves.from_long(table, id or "id", **names)


def read_outcomes(
    path: str | PathLike[str],
    id: IdNames | None = None,
    outcome: str | None = None,
    *,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.Series:
    """Read one number, or one of two labels, for each subject.

    Parameters
    ----------
    path : path
        The file. A subject may have several rows, if their outcomes agree.
    id : str or list of str, optional
        The column of ids, or several. The default is ``id``.
    outcome : str, optional
        The column of outcomes. The default is ``outcome``, or else the only other column.
    decimal, encoding, sheet : str, optional
        As in :func:`read_table`.

    Returns
    -------
    pandas.Series
        Indexed by the ids that :func:`read_curves` gives. A missing outcome is NaN.
    """
    id, name = id or "id", outcome or "outcome"
    table = read_table(path, id, names=[name], decimal=decimal, encoding=encoding, sheet=sheet)
    with blaming(path):
        labels = list(table.columns)
        ids = id_labels(labels, id)
        others = [
            label for label in labels if label not in ids and not label.startswith("(column ")
        ]
        only = outcome is None and len(others) == 1
        label = others[0] if only else require_label(others, name, "outcome")
        subjects = id_column(table, ids).cells.array
        column = Column.named(label, table[label])
        classes = two_labels(column)
        numbers = (coded(column, classes) if classes else column).one_for_each(
            subjects.codes, "outcome"
        )
        outcomes = pd.Series(numbers, subjects.categories, name=label)
        return outcomes.map(dict(enumerate(classes))) if classes else outcomes


def _from_wide(
    table: pd.DataFrame,
    id: IdNames | None,
    weight: str | None,
    day_first: bool | None,
    decimal: str | None,
    declared: bool,
) -> Curves:
    keys, weights = id_labels(list(table.columns), id), None
    if weight is not None:
        column = Column.from_frame(table, weight, "weight")
        check_distinct(each_column({"id": keys, "weight": column.label}))
        weights = of_subjects(column, "weight", np.arange(len(table)))
        table = table.drop(columns=column.label)
    labels = [other for other in table.columns if other not in keys]
    headers = _time_headers(labels)
    times = pd.DataFrame({"header": headers.values()})
    usual_mark = None if "," in "".join(headers) else "."
    convert_numbers(times, ["header"], decimal, table.attrs["decimal"] or usual_mark)
    header = Column("the header", times["header"], lambda n: f"time {n + 1}")
    header = replace(header, cells=parse_file_times(header, day_first))
    steps = np.diff(read_times(header)[0])
    names_ids = keys and (id or _ID_NAME.fullmatch(keys[0]))
    if not declared and not (names_ids and (np.all(steps > 0) or np.all(steps < 0))):
        raise InputError(
            f"the first row {list(table.columns[:4])} may be data or a wide table's header; add a "
            f"header, name the ids with ",
            Option("id", ""),
            ", or set ",
            Option("layout", "'wide'"),
        )
    unused = [other for other in labels if other not in headers]
    if not keys and unused:
        require_label(unused, "id", "id")
    if numeric := [other for other in unused if table[other].dtype.kind in "fiu"]:
        message = f"left out the columns {numeric}, whose headers are no times"
        warnings.warn(InputWarning(message, column=numeric[0]), stacklevel=3)
    if not keys:
        ids = pd.RangeIndex(1, len(table) + 1).astype(str)
    else:
        ids = unique_ids(id_column(table, keys), len(table))
    curves = Curves.from_wide(table[list(headers)], header.cells, ids)
    axes = replace(curves.axes, id=id_name(id or "id"), weight=weight)
    return replace(curves, axes=axes, weights=weights)


def _time_headers(labels: list[str]) -> dict[str, str]:
    """The labels that are times, or else those like ``week1``, each with the text of its time."""
    if timed := {label: label for label in labels if is_time(label)}:
        return timed
    matches = [match for label in labels if (match := _STEM_AND_TIME.fullmatch(label))]
    if len({match[1].casefold() for match in matches}) != 1:
        raise InputError(
            f"the header {labels[:6]} gives no times; head the columns with numbers, dates, or one "
            f"word and a number, such as week1"
        )
    return {match[0]: match[2] for match in matches}


def parse_file_times(column: Column, day_first: bool | None) -> pd.Series:
    """As ``parse_times``, and read numbers as dates if every one is a date like 20240131."""
    cells = parse_times(column, day_first)
    if cells.dtype.kind not in "fiu" or not cells.count():
        return cells
    low, high = cells.min(), cells.max()
    if low >= _SERIAL_1990 and high < _SERIAL_2040:
        message = (
            ": the times look like a spreadsheet's serial dates, and are read as plain numbers; "
            "if they are dates, format them so"
        )
        warnings.warn(InputWarning(column.title, message, column=column.label), stacklevel=3)
    if low > 19e6 and high < 21e6:
        parts = {"year": cells // 10_000, "month": cells // 100 % 100, "day": cells % 100}
        dates = pd.to_datetime(parts, errors="coerce")
        if dates.count() == cells.count() and not (cells % 1).any():
            return dates
    return cells
