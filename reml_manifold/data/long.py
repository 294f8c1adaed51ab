"""A table with a row for each measurement, checked and taken apart by subject."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.axes import Axes
from reml_manifold.data.columns import (
    Column,
    check_lengths,
    column_labels,
    fold,
    match_label,
    require_label,
)
from reml_manifold.data.dates import read_times
from reml_manifold.data.ids import group_rows, id_name, joined_ids, row_owners
from reml_manifold.data.roles import EXTRAS, OF_MEASUREMENT, REQUIRED, ROLES, each_column, listed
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
    found = [(role, Column.from_frame(frame, name, role)) for role, name in each_column(names)]
    check_distinct((role, column.label) for role, column in found)
    check_lengths([column for _, column in found])
    columns = dict(found) | {"id": joined_ids([column for role, column in found if role == "id"])}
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
    others = {role: str(name) for role, name in names.items() if role != "id"}
    axes = Axes(id_name(names["id"]), time_kind=kind, time_zone=zone, **others)
    return Groups(ids, offsets, grouped, axes, weights)


def find_labels(labels: list[Any], names: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The role and the label of every column that ``names`` asks for, in its order."""
    found = [(role, require_label(labels, name, role)) for role, name in each_column(names)]
    check_distinct(found)
    return found


def check_distinct(labels: Iterable[tuple[str, Any]]) -> None:
    """Refuse a column that is to play two roles, or that is named twice."""
    roles: dict[Any, str] = {}
    for role, label in labels:
        if (other := roles.get(label)) == role:
            raise InputError(Option(role), f" names {label!r} twice; name it once", column=label)
        if other is not None:
            raise InputError(
                Option(other, ""),
                " and ",
                Option(role, ""),
                f" must name different columns, but both name {label!r}",
                column=label,
            )
        roles[label] = role


def names_like(frame: Any, axes: Axes, weighted: bool = True) -> dict[str, Any]:
    """The column for each role of ``axes``: the one of the same name, or else the role's own.

    An optional role is left out where the table has neither. Weights go by the name in ``axes``
    only, since a column ``weight`` is as likely to be a body's; and they are left out unless
    ``weighted``.
    """
    labels = column_labels(frame)
    levels = [n for n in frame.index.names if n] if isinstance(frame, pd.DataFrame) else []

    def has(names: Any) -> bool:
        return all(
            match_label(labels, name) is not None or match_label(levels, name) is not None
            for name in listed(names)
        )

    # From ``Curves.to_frame``, ``weight`` holds weights even if the values once had that name.
    renamed = {role for role in EXTRAS if (name := getattr(axes, role)) and not has(name)}
    names = {}
    for role in ROLES:
        if (name := getattr(axes, role)) is None or (role == "weight" and not weighted):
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
