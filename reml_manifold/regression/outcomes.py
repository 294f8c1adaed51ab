"""The user's outcomes: numbers or two classes, matched to the curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array
from reml_manifold.data.columns import Column, as_series
from reml_manifold.data.curves import Curves
from reml_manifold.data.labels import Classes, coded, two_labels
from reml_manifold.errors import InputError, Option


class Outcomes:
    """A Series, a one-column data frame or a dict goes by id, and anything else by position."""

    def __init__(self, y: Any) -> None:
        if y is None:
            raise InputError("y is None; give an outcome for each curve")
        if isinstance(y, Mapping):
            y = pd.Series(y)
            y = y.rename_axis(["id"] * y.index.nlevels)
        elif getattr(y, "shape", ())[1:] == (1,):
            y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else np.asanyarray(y)[:, 0]
        self.by_id, cells = isinstance(y, pd.Series), as_series(y, "y")
        if cells.dtype.kind == "O" and pd.api.types.infer_dtype(cells.to_numpy()) == "boolean":
            cells = cells.astype("boolean")
        self.column = Column("y", cells)

    def classes(self, family: str) -> Classes | None:
        """What stands for no and for yes, or None where the fit is linear."""
        if family == "gaussian":
            return None
        if labels := two_labels(self.column):
            return labels
        if self.column.cells.dtype.kind == "b":
            return 0, 1
        numbers = self.column.numbers()
        numbers = numbers[~np.isnan(numbers)]
        if family == "auto":
            no, yes = np.count_nonzero(numbers == 0), np.count_nonzero(numbers == 1)
            return (0, 1) if no and yes and no + yes == len(numbers) else None
        numbers = np.unique(numbers)
        if len(numbers) != 2:
            raise InputError(
                Option("family", "'binomial'"),
                f" needs outcomes of two kinds, got {len(numbers)}; recode them, or set ",
                Option("family", "'gaussian'"),
            )
        return float(numbers.min()), float(numbers.max())

    def of(self, curves: Curves, classes: Classes | None) -> Array:
        """One outcome for each curve, NaN where it is missing. Classes become 0 and 1."""
        column = self.column if classes is None else coded(self.column, classes)
        if self.by_id:
            return curves.roll.outcomes(column)
        if len(column.cells) != len(curves):
            raise InputError(
                f"y has {len(column.cells)} outcomes for {len(curves)} curves; give one for each, "
                f"in the order of curves.ids, or a Series indexed by id"
            )
        return column.numbers()
