"""What the user's columns were called, and how their times become numbers and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array
from reml_manifold.data.columns import Column, as_series
from reml_manifold.data.dates import TimeKind, days_since_1970, read_times
from reml_manifold.data.days import to_durations
from reml_manifold.data.roles import listed
from reml_manifold.errors import InputError, Option


@dataclass(frozen=True)
class Axes:
    """Column names, and the kind of time.

    Attributes
    ----------
    id, time, value : str
        The user's names for the three columns. Ids from several columns have a tuple of names.
    time_kind : {"number", "date", "duration"}
        Dates count in days since 1970, and durations in days.
    time_zone : str or None
        The zone of the dates, if they have one. They then count in UTC.
    standard_error, weight : str or None
        The names of those columns, where the table had them.
    """

    id: str | tuple[str, ...] = "id"
    time: str = "time"
    value: str = "value"
    time_kind: TimeKind = "number"
    time_zone: str | None = None
    standard_error: str | None = None
    weight: str | None = None

    @property
    def id_title(self) -> str:
        """What to call the ids, such as ``site/patient``."""
        return "/".join(listed(self.id))

    def to_numbers(self, times: Any, option: str = "times") -> Array:
        """Turn one time or many, as the user writes them, into a 1-D array of numbers.

        Dates without a time zone are taken to lie in this axis's zone. A missing time, or one of
        another kind than the axis's, is refused in the name of ``option``.
        """
        if not pd.api.types.is_list_like(times):
            times = np.atleast_1d(times)
        column = Column(Option(option), as_series(times, Option(option)), "position {}".format)
        return self.read(column)

    def read(self, column: Column) -> Array:
        """The same for a column, which takes the blame for a bad cell."""
        numbers, kind, zone = read_times(column)
        column.check(np.isnan(numbers), "is missing; leave it out")
        if kind == "date" and self.time_zone and not zone:
            # Of an hour that the clocks repeat, take the first; of one they skip, the end.
            local = Axes(time_kind="date").from_numbers(numbers)
            summer = np.ones(len(local), dtype=bool)
            return days_since_1970(local.tz_localize(self.time_zone, summer, "shift_forward"))
        if len(numbers):
            self.check_same_kind(Axes(time_kind=kind, time_zone=zone))
        return numbers

    def to_domain(self, domain: Any) -> tuple[float, float]:
        """Turn the user's first and last time into numbers."""
        ends = self.to_numbers(domain, "domain")
        if ends.shape != (2,):
            raise InputError(Option("domain"), f" must be a first and a last time, got {domain!r}")
        return float(ends[0]), float(ends[1])

    def from_numbers(self, numbers: Array) -> Any:
        """Turn numbers back into a 1-D array of the user's kind of time.

        Dates and durations come back as they were given, as far as days in a float carry them.
        """
        if self.time_kind == "number":
            return numbers
        durations = to_durations(np.atleast_1d(numbers))
        if self.time_kind == "duration":
            return pd.TimedeltaIndex(durations)
        dates = pd.DatetimeIndex(np.datetime64(0, "s") + durations)
        return dates.tz_localize("UTC").tz_convert(self.time_zone) if self.time_zone else dates

    def is_same_kind(self, new: "Axes") -> bool:
        """Whether the times of ``new`` count on the same scale as these."""
        return new._kind_in_words == self._kind_in_words

    def check_same_kind(self, new: "Axes") -> None:
        """Refuse times that count on another scale."""
        if not self.is_same_kind(new):
            raise InputError(
                f"the times given are {new._kind_in_words}, but {self.time!r} holds "
                f"{self._kind_in_words}; give {self._kind_in_words}",
                column=self.time,
            )

    @property
    def _kind_in_words(self) -> str:
        return f"{self.time_kind}s" + (" with a time zone" if self.time_zone else "")
