"""Dates and durations, as objects or as text, turned into days."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array
from reml_manifold.data.columns import Column
from reml_manifold.data.days import count_days
from reml_manifold.errors import Option

TimeKind = Literal["number", "date", "duration"]

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR_FIRST = r"\d{4}[-/.](?:0?[1-9]|1[0-2])[-/.]\d|\d{4}-(?:0[1-9]|1[0-2])$"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b,?(.*)"
_NAMED_MONTH = rf"(?i:(?:.*[^a-z])?{_MONTH}.*\d{{4}}|\d{{4}}\W{_MONTH}|\d\d?\W?{_MONTH}\W?\d\d)"
_OFFSET = r":\d\d(?:\.\d+)? ?(?:[AP]M ?)?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"
DATE = re.compile(f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED_MONTH}")
DURATION = re.compile(r"-?\d+ days?\b|-?\d+:\d\d:\d\d")


def read_times(column: Column) -> tuple[Array, TimeKind, str | None]:
    """Return the times as numbers (NaN where missing), their kind, and their time zone."""
    cells = parse_times(column)
    if cells.dtype.kind == "m":
        return count_days(cells.to_numpy()), "duration", None
    if cells.dtype.kind != "M":
        return column.numbers(), "number", None
    dates = pd.DatetimeIndex(cells)
    return days_since_1970(dates), "date", None if dates.tz is None else _zone_name(dates.tz)


def days_since_1970(dates: pd.DatetimeIndex) -> Array:
    """Days since 1970, in UTC where the dates have a time zone."""
    naive = dates if dates.tz is None else dates.tz_convert(None)
    return count_days(naive.to_numpy() - np.datetime64(0, "s"))


def parse_times(column: Column, day_first: bool | None = None) -> pd.Series:
    """Give dates and durations their pandas type, and return any other cells as they are."""
    cells = column.cells
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.start_time
    if cells.dtype == object:
        cells = cells.infer_objects()
    if cells.dtype.kind in "fiubmM":
        return cells
    if (dates := _uniform_iso_dates(cells)) is not None:
        return dates
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    text = Column(column.title, pd.Series(distinct)).text()
    first = next(iter(text.dropna()), "")
    if DURATION.match(first):
        parsed = pd.to_timedelta(text.where(text.str.contains("day|:", na=False)), errors="coerce")
        complaint = "is not a duration; write it like 3 days or 01:30:00"
    elif DATE.match(first):
        aware = text.str.contains(_OFFSET, na=False)
        differs = text.notna() & (aware != bool(re.search(_OFFSET, first)))
        column.check(differs.to_numpy()[codes], f"and {first!r} need a time zone both or neither")
        parsed, *others = _readings(text, day_first)
        for other in others:
            column.check(
                (parsed.notna() & (parsed != other)).to_numpy()[codes],
                "could be day-first or month-first; write dates like 2024-01-31 or, for a file, "
                "set ",
                Option("day_first", ""),
            )
        parsed = parsed if aware.any() else parsed.dt.tz_localize(None)
        complaint = "is not a date like the others; write dates like 2024-01-31"
    else:
        return cells
    column.check((parsed.isna() & text.notna()).to_numpy()[codes], complaint)
    return pd.Series(parsed.array.take(codes), index=cells.index)


def _uniform_iso_dates(cells: pd.Series) -> pd.Series | None:
    """The dates, quickly, where a program wrote them all in one ISO 8601 form."""
    first = cells.iloc[0] if len(cells) else None
    if not isinstance(first, str) or not re.match(_YEAR_FIRST, first):
        return None
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    if dates.hasnans or (cells.str.len() != len(first)).any():
        return None
    return dates if re.search(_OFFSET, first) else dates.dt.tz_localize(None)


def _readings(text: pd.Series, day_first: bool | None) -> list[pd.Series]:
    """The dates under each order of day, month and year that fits them all, or else the best."""
    year_last = text.str.match(_YEAR_LAST, na=False)
    if not year_last.any():
        return [_to_dates(text)]
    first, second, year, clock = (part for _, part in text.str.extract(_YEAR_LAST).items())
    orders = [(year, second, first), (year, first, second)]
    if day_first is not None:
        orders = [orders[0 if day_first else 1]]
    elif (year.str.len() == 2).any():
        orders.append((first, second, year))
    readings = []
    for years, months, days in orders:
        century = np.where(years.str.len() == 4, "", np.where(years < "69", "20", "19"))
        rewritten = century.astype(object) + years + "-" + months + "-" + days + clock
        readings.append(_to_dates(text.mask(year_last, rewritten)))
    readings.sort(key=pd.Series.count, reverse=True)
    return [dates for dates in readings if dates.count() == text.count()] or readings[:1]


def _to_dates(text: pd.Series) -> pd.Series:
    """Parse, in UTC, the text that can be read in one way only. The rest becomes NaT."""
    text = text.where(text.str.match(f"{_YEAR_FIRST}|{_NAMED_MONTH}", na=False))
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    rest = pd.to_datetime(text.where(dates.isna()), format="mixed", errors="coerce", utc=True)
    return dates.fillna(rest.dt.as_unit("us"))


def _zone_name(zone: object) -> str:
    """A name that pandas takes back, so that a saved model can hold it."""
    try:
        pd.Timestamp(0, tz=str(zone))
    except (KeyError, ValueError):
        return "UTC"
    return str(zone)
