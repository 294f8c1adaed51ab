"""Yes-or-no cells that are written as two labels."""

from dataclasses import replace
from typing import Any

import pandas as pd

from reml_manifold.data.columns import Column

Classes = tuple[Any, Any]


def two_labels(column: Column) -> Classes | None:
    """The cells' two labels, unless they are numbers or booleans, or there are more or fewer.

    They come in the order of the categories, or else of the alphabet.
    """
    cells = column.cells
    if cells.dtype.kind in "fiub" or pd.api.types.infer_dtype(cells) == "boolean":
        return None
    found = column.text().dropna().unique()
    if len(found) != 2 or pd.to_numeric(pd.Series(found), errors="coerce").notna().all():
        return None
    if isinstance(cells.dtype, pd.CategoricalDtype):
        first, second = sorted(found, key=list(cells.cat.categories.astype(str).str.strip()).index)
    else:
        first, second = sorted(found, key=lambda label: (label.casefold(), label))
    return first, second


def coded(column: Column, classes: Classes) -> Column:
    """The same cells as 0 for the first class, 1 for the second, and NaN where missing."""
    no, yes = classes
    cells = column.text() if isinstance(no, str) else pd.Series(column.numbers())
    column.check(cells.notna() & ~cells.isin(classes), f"is neither {no!r} nor {yes!r}; correct it")
    codes = (cells == yes).astype(float).where(cells.notna())
    return replace(column, cells=codes.set_axis(column.cells.index))
