"""Durations as days in a float, and back without the float's rounding error.

A float carries nanoseconds up to 64 days, microseconds up to 179 years (so for dates from 1791 to
2149), and milliseconds beyond any calendar.
"""

from typing import Any

import numpy as np

from reml_manifold.arrays import Array

_DAY = np.timedelta64(1, "D")
_MICROSECOND, _MILLISECOND, _NANOSECONDS_A_DAY = 1e3, 1e6, 86_400e9
# Nanoseconds in 64 bits reach no further.
_MOST_DAYS_IN_NANOSECONDS = 106_751
# Past this, rounding a count of nanoseconds to a float, and then its days, can cost a microsecond.
_MOST_DAYS_ROUNDED_TWICE = 2**15


def count_days(durations: Any) -> Array:
    """NumPy durations of any unit as days, or NaN."""
    days = durations / _DAY
    if durations.dtype == "timedelta64[ns]" and _reach(days) >= _MOST_DAYS_ROUNDED_TWICE:
        whole = durations.astype("timedelta64[us]")
        return whole / _DAY + (durations - whole) / _DAY
    return days


def to_durations(days: Array) -> Any:
    """The roundest durations that count as these days: in microseconds, unless they need finer."""
    fraction, whole = np.modf(days)
    rest, error = fraction * _NANOSECONDS_A_DAY, _last_digit(days)
    rounded = _MICROSECOND * np.rint(rest / _MICROSECOND)
    # Times that were computed, as a grid's are, bear the error of the largest.
    reach = _reach(days)
    is_finer = (error < 1) & (np.abs(rest - rounded) > max(2 * _last_digit(reach), 0.5))
    unit, tick = "us", _MICROSECOND
    if is_finer.any() and reach < _MOST_DAYS_IN_NANOSECONDS:
        unit, tick, rounded = "ns", 1.0, np.where(error < 1, np.rint(rest), rounded)
    coarse = _MILLISECOND * np.rint(rest / _MILLISECOND)
    rounded = np.where(np.abs(rest - coarse) <= error, coarse, rounded)
    return whole.astype("timedelta64[D]") + (rounded / tick).astype(f"timedelta64[{unit}]")


def rounding_error(days: float) -> float:
    """How far, in days, a time of this size can move on its way to a duration and back."""
    error = _last_digit(days)
    return (2 * error + (1 if error < 1 else _MICROSECOND)) / _NANOSECONDS_A_DAY


def _reach(days: Array) -> float:
    """The largest size, past any NaN."""
    return max(np.fmax.reduce(days, initial=0), -np.fmin.reduce(days, initial=0))


def _last_digit(days: Any) -> Any:
    """The gap to the next float, in nanoseconds."""
    return np.spacing(np.abs(days)) * _NANOSECONDS_A_DAY
