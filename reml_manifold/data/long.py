"""A table with a row for each measurement, checked and taken apart by subject."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.axes import Axes
from reml_manifold.data.columns import Column, column_labels, fold, match_label
from reml_manifold.data.dates import read_times
from reml_manifold.data.ids import group_rows, row_owners
from reml_manifold.data.roles import EXTRAS, OF_MEASUREMENT, REQUIRED, ROLES
from reml_manifold.errors import InputError, Option


class Groups(NamedTuple):
    """Each subject's rows, end to end, missing ones included.

    ``measured`` holds a number for each row under ``time``, ``value`` and any further roles.
    """

    ids: pd.Index
    offsets: Indices
    measured: dict[str, Array]
    axes: Axes
    weights: Array | None = None


def split_long(frame: Any, names: Mapping[str, Any]) -> Groups:
    """Copy the column that ``names`` gives for each role, with its rows grouped by id."""
    columns = {role: Column.from_frame(frame, name, role) for role, name in names.items()}
    check_distinct({role: column.label for role, column in columns.items()})
    if len({len(column.cells) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{len(column.cells)} in {column.title}" for column in columns.values())
        raise InputError(f"the columns must have the same number of rows, got {lengths}")
    ids, offsets, order = group_rows(columns["id"])
    times, kind, zone = read_times(columns["time"])
    measured = {"time": times, "value": columns["value"].numbers()}
    for role in OF_MEASUREMENT:
        if role in columns:
            present = ~(np.isnan(times) | np.isnan(measured["value"]))
            measured[role] = _of_measurements(columns[role], role, present)
    weights = None
    if "weight" in columns:
        weights = of_subjects(columns["weight"], "weight", row_owners(offsets, order))
    grouped = {role: a.copy() if order is None else a.take(order) for role, a in measured.items()}
    axes = Axes(time_kind=kind, time_zone=zone, **{role: str(n) for role, n in names.items()})
    return Groups(ids, offsets, grouped, axes, weights)


def check_distinct(labels: Mapping[str, Any]) -> None:
    """Refuse a column that is to play two roles."""
    roles: dict[Any, str] = {}
    for role, label in labels.items():
        if (other := roles.setdefault(label, role)) != role:
            raise InputError(
                Option(other, ""),
                " and ",
                Option(role, ""),
                f" must name different columns, but both name {label!r}",
                column=label,
            )


def names_like(frame: Any, axes: Axes) -> dict[str, Any]:
    """The column for each role of ``axes``: the one of the same name, or else the role's own.

    An optional role is left out where the table has neither. Weights go by the name in ``axes``
    only, since a column ``weight`` is as likely to be a body's.
    """
    labels = column_labels(frame)
    levels = [n for n in frame.index.names if n] if isinstance(frame, pd.DataFrame) else []

    def has(name: str) -> bool:
        return match_label(labels, name) is not None or match_label(levels, name) is not None

    # From ``Curves.to_frame``, ``weight`` holds weights even if the values once had that name.
    renamed = {role for role in EXTRAS if (name := getattr(axes, role)) and not has(name)}
    names = {}
    for role in ROLES:
        if (name := getattr(axes, role)) is None:
            continue
        if has(name) and not (fold(name) in renamed and has(role)):
            names[role] = name
        elif role in REQUIRED or (role in OF_MEASUREMENT and has(role)):
            names[role] = role if has(role) else name
    return names


def of_subjects(column: Column, role: str, owners: Indices) -> Array:
    """Each subject's one number, given the subject that owns each row."""
    extra = EXTRAS[role]
    numbers = column.one_for_each(owners, extra.noun)
    column.check(np.isnan(numbers)[owners], f"is missing; give each subject a {extra.noun}")
    if np.any(extra.is_bad(numbers)):
        column.check(extra.is_bad(column.numbers()), f"{extra.complaint}; correct the {extra.noun}")
    return numbers


def _of_measurements(column: Column, role: str, present: Any) -> Array:
    extra, numbers = EXTRAS[role], column.numbers()
    column.check(present & np.isnan(numbers), f"is missing; give each value its {extra.noun}")
    column.check(present & extra.is_bad(numbers), f"{extra.complaint}; correct the {extra.noun}")
    return numbers
