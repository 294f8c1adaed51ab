"""What was set aside, as a table and in words."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from reml_manifold.arrays import Indices
from reml_manifold.data.axes import Axes
from reml_manifold.data.columns import show
from reml_manifold.data.curves import Curves
from reml_manifold.errors import InputWarning, Option

REASONS = FAR_TIME, IMPOSSIBLE, COPY = "far time", "impossible value", "copied row"
_NAMED = 3


def table(curves: Curves, found: Mapping[str, Indices]) -> pd.DataFrame:
    """The rows found for each reason, in the user's units. A row gets the first that holds."""
    rows, first = np.unique(np.concatenate(list(found.values())), return_index=True)
    reasons = np.repeat(np.array(list(found), object), [len(part) for part in found.values()])
    return pd.DataFrame(
        {
            "id": curves.ids.take(curves.owners(rows)),
            "time": curves.axes.from_numbers(curves.times_at(rows)),
            "value": curves.values[rows],
            "reason": reasons[first],
        }
    )


def joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The tables of several parts, in an order that owes nothing to the parts' or the rows'."""
    return pd.concat(tables).sort_values(["id", "time", "value"], ignore_index=True)


def empty_table(axes: Axes) -> pd.DataFrame:
    """The table's columns, without a row."""
    ids, numbers = np.empty(0, object), np.empty(0)
    times = axes.from_numbers(numbers)
    return pd.DataFrame({"id": ids, "time": times, "value": numbers, "reason": ids})


def count(rows: pd.DataFrame | None) -> dict[str, int]:
    """The number of rows for each reason."""
    found = {} if rows is None else rows["reason"].value_counts()
    return {reason: int(found.get(reason, 0)) for reason in REASONS}


def announcement(rows: pd.DataFrame, axes: Axes) -> InputWarning:
    """The warning of a fit that set these rows aside."""
    words = f"Set aside: {describe(count(rows), rows, axes)} "
    return InputWarning(words, Option("robust", "False"), " keeps every row.")


def describe(counts: Mapping[str, int], rows: pd.DataFrame | None, axes: Axes) -> str:
    """The counts by reason, each with its first few rows if those are at hand."""
    phrases = []
    for reason in filter(counts.get, REASONS):
        number = counts[reason]
        phrase = f"{number:,} {reason}{'s' * (number > 1)}"
        if rows is not None:
            named = [
                f"{axes.value} {row.value:.10g} for {axes.id_title} {show(row.id)} at {axes.time} "
                + (f"{row.time:.10g}" if axes.time_kind == "number" else str(row.time))
                for row in rows[rows["reason"] == reason].head(_NAMED).itertuples()
            ]
            phrase += f" ({'; '.join(named + ['…'] * (number > _NAMED))})"
        phrases.append(phrase)
    return ", ".join(phrases) + "."
