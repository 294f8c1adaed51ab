"""The parts that a long table's columns play.

Frames, files, clusters and the command line's flags all go by this table. A new role is an entry
here, and a field of ``Axes`` that remembers the column's name. The command line's help reads this
module, so it imports nothing heavy.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple


class Extra(NamedTuple):
    """An optional column of numbers.

    Attributes
    ----------
    noun : str
        What one cell is called.
    is_bad : callable
        Marks the numbers that cannot be used. NaN must not be marked.
    complaint : str
        What is said of such a number.
    of_subject : bool
        Whether each subject has one number, and not each measurement.
    """

    noun: str
    is_bad: Callable[[Any], Any]
    complaint: str
    of_subject: bool = False


IdNames = str | Sequence[str]
"""The column of ids, or several that together name a subject."""

REQUIRED = ("id", "time", "value")
EXTRAS = {
    "standard_error": Extra("standard error", lambda x: x < 0, "is negative"),
    "weight": Extra("survey weight", lambda x: x < 0, "is negative", of_subject=True),
}
OF_MEASUREMENT = tuple(role for role, extra in EXTRAS.items() if not extra.of_subject)
ROLES = (*REQUIRED, *EXTRAS)


def listed(names: Any) -> list[Any]:
    """One name, or a list of them, as a list."""
    return list(names) if isinstance(names, list | tuple) else [names]


def each_column(names: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The role and the name of every column. Only the ids may have several."""
    return [(role, n) for role, of in names.items() for n in (listed(of) if role == "id" else [of])]


def named_extras(names: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that name a column. An unknown keyword is refused as Python would."""
    for role in names.keys() - EXTRAS.keys():
        raise TypeError(f"unexpected keyword argument {role!r}; columns are named by {ROLES}")
    return {role: names[role] for role in EXTRAS if names.get(role) is not None}
