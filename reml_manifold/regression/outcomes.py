"""The user's outcomes, matched to the curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array
from reml_manifold.data.columns import Column, as_series
from reml_manifold.data.curves import Curves
from reml_manifold.errors import InputError


def match_outcomes(y: Any, curves: Curves) -> Array:
    """One outcome for each curve, NaN where it is missing.

    A Series, a one-column data frame or a dict is matched by id, and anything else by position.
    """
    if y is None:
        raise InputError("y is None; give an outcome for each curve")
    if isinstance(y, Mapping):
        y = pd.Series(y)
        y = y.rename_axis(["id"] * y.index.nlevels)
    elif getattr(y, "shape", ())[1:] == (1,):
        y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else np.asanyarray(y)[:, 0]
    column = Column("y", as_series(y, "y"))
    if isinstance(y, pd.Series):
        return curves.roll.outcomes(column)
    if len(column.cells) != len(curves):
        raise InputError(
            f"y has {len(column.cells)} outcomes for {len(curves)} curves; give one for each, in "
            f"the order of curves.ids, or a Series indexed by id"
        )
    return column.numbers()
