"""The limits that a model keeps, by which it knows a slip in the curves that it is shown."""

from dataclasses import dataclass, replace

import numpy as np

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.curves import Curves
from reml_manifold.data.ends import EVERYWHERE, Window
from reml_manifold.data.partitions import warn_user
from reml_manifold.errors import InputWarning
from reml_manifold.screening import constants, listing
from reml_manifold.screening.witnesses import witnesses


@dataclass(frozen=True)
class Limits:
    """Values and times outside these windows are far. The default lets everything through.

    ``centre`` is the mean of the fitted values. The times have a limit only on a side where the
    fit met a far one: otherwise a time past the domain is no slip, but a request to extrapolate.
    """

    values: Window = EVERYWHERE
    times: Window = EVERYWHERE
    centre: float = 0.0

    def blurred(self, spread: float) -> "Limits":
        """The values' limits, rounded outward so that the extremes cannot be worked out."""
        if not spread:
            return self
        unit, (low, high) = constants.BLUR * spread, np.subtract(self.values, self.centre)
        low, high = self.centre + unit * np.array([np.floor(low / unit), np.ceil(high / unit)])
        return replace(self, values=(float(low), float(high)))

    def far_times(self, curves: Curves) -> Indices:
        """The rows whose times are far."""
        if not len(outside(curves.stored_times, self.times)):
            return np.empty(0, np.intp)
        return outside(curves.times, self.times)

    def far_values(self, curves: Curves) -> Indices:
        """The rows whose values are far, by more than their known errors explain."""
        rows = outside(curves.values, self.values)
        if (errors := curves.columns.get("standard_error")) is None:
            return rows
        values = curves.values[rows]
        excess = np.abs(values - values.clip(*self.values))
        return rows[excess > constants.STANDARD_ERRORS * errors[rows]]

    def slips(self, curves: Curves) -> dict[str, Indices]:
        """The rows that are slips, by reason.

        A far value stays if the visit beside it is past the fitted values too. Each subject is
        judged alone, so its results do not depend on the others in the batch.
        """
        rows = self.far_values(curves)
        if len(rows):
            limits = np.abs(curves.values[rows].clip(*self.values) - self.centre)
            seen = witnesses(curves, rows, "value", self.centre)
            rows = rows[seen < limits / (1 + constants.VALUE_REACHES)]
        return {listing.FAR_TIME: self.far_times(curves), listing.IMPOSSIBLE: rows}

    def admit(self, curves: Curves) -> Curves:
        """The curves without their slips, which a warning names."""
        found = self.slips(curves)
        if not len(rows := np.union1d(*found.values())):
            return curves
        table = listing.table(curves, found)
        words = listing.describe(listing.count(table), table, curves.axes)
        warn_user(InputWarning(f"Left out of these results: {words}"))
        return curves.without(rows)


def outside(numbers: Array, window: Window) -> Indices:
    """The positions of the numbers outside the window."""
    low, high = window
    if window == EVERYWHERE or low <= numbers.min(initial=high) <= numbers.max(initial=low) <= high:
        return np.empty(0, np.intp)
    return np.flatnonzero((numbers < low) | (numbers > high))
