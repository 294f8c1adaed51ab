"""A file of ids and times, at which a model is to predict."""

from functools import partial
from os import PathLike

import pandas as pd

from reml_manifold.data.axes import Axes
from reml_manifold.data.columns import Column, match_label
from reml_manifold.data.long import names_like
from reml_manifold.data.visits import Visits
from reml_manifold.errors import InputError
from reml_manifold.io.numerals import convert_numbers
from reml_manifold.io.paths import blaming
from reml_manifold.io.reading import parse_file_times
from reml_manifold.io.tables import read_table


def read_visits(
    path: str | PathLike[str],
    axes: Axes,
    *,
    day_first: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read the columns that ``axes`` names, and refuse times of another kind.

    A file that lacks those columns may have ``id`` and ``time``, as a model's own results do.

    Returns
    -------
    pandas.DataFrame
        In the file's order: ``id`` as text, ``time`` and, if the file has it, ``standard_error``.
    """
    read = partial(read_table, path, decimal=decimal, encoding=encoding, sheet=sheet)
    try:
        table = read(axes.id, names=[axes.time])
    except InputError as error:
        if error.option != "id":
            raise
        try:
            table = read("id", names=["time"])
        except InputError:
            raise error from None
    with blaming(path):
        times = Column.from_frame(table, names_like(table, axes)["time"], "time")
        table[times.label] = parse_file_times(times, day_first)
        if axes.standard_error and (label := match_label(table.columns, axes.standard_error)):
            convert_numbers(table, [label], decimal, table.attrs["decimal"])
        visits = Visits.of(table, axes)
    errors = {} if visits.errors is None else {"standard_error": visits.errors}
    return pd.DataFrame({"id": visits.ids, "time": axes.from_numbers(visits.times)} | errors)
