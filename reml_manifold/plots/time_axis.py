"""Numbers, dates and durations along an axis."""

from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import MaxNLocator

from reml_manifold.arrays import Array
from reml_manifold.data.axes import Axes as DataAxes
from reml_manifold.plots.style import LITERAL

_PER_DAY = {"days": 1, "hours": 24, "minutes": 1_440, "seconds": 86_400}


class TimeAxis:
    """Shows the user's kind of time. Durations take the largest unit that fits the domain twice."""

    def __init__(self, axes: DataAxes, domain: tuple[float, float]) -> None:
        self._axes, self._label, self._scale, self._origin = axes, axes.time, 1, 0.0
        if axes.time_kind == "date":
            self._origin = date2num(np.datetime64(0, "s"))
        elif axes.time_kind == "duration":
            days = domain[1] - domain[0]
            unit = next((unit for unit, n in _PER_DAY.items() if days * n >= 2), "seconds")
            self._label, self._scale = f"{axes.time} ({unit})", _PER_DAY[unit]

    def place(self, numbers: Any) -> Array:
        """Where numeric times lie on the axis."""
        return self._origin + self._scale * np.asarray(numbers)

    def label(self, *axes: Axis) -> None:
        """Give each axis its name and ticks."""
        for axis in axes:
            axis.set_label_text(self._label, **LITERAL)
            if self._axes.time_kind == "date":
                zone = self._axes.from_numbers(np.zeros(1)).tz or "UTC"
                locator = AutoDateLocator(zone, minticks=3, maxticks=7)
                axis.axis_date(zone)
                axis.set_major_locator(locator)
                axis.set_major_formatter(ConciseDateFormatter(locator, zone))
            else:
                axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
