"""Where a table's header stands, and what its names mean."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from reml_manifold.data.columns import fold, match_label, require_label
from reml_manifold.data.dates import DATE
from reml_manifold.data.roles import IdNames, listed
from reml_manifold.errors import InputError

SAMPLE_ROWS = 200
_QUANTITY = re.compile(r"(?<![\w^])\d")  # not the 2 of m2 or m^2
_NUMBER = re.compile(r"[-+−]?[.,]?\d")


@dataclass(frozen=True)
class Header:
    """A table's column names, empty where there is none, and the position of its first data."""

    names: list[str]
    start: int

    @classmethod
    def find(cls, sample: Sequence[Sequence[Any]], wanted: Sequence[str]) -> "Header":
        """Look among the first rows, past titles and comments, and skip a row of units.

        The header is the first row with all the ``wanted`` names, of which the ids' comes first.
        Failing that, it is a row that spans the columns in use: the first with the ids' name, or
        else the first.
        """
        width = max(map(len, sample), default=0)
        rows = [[str(cell).strip() for cell in row] + [""] * (width - len(row)) for row in sample]
        top = next((n for n, row in enumerate(rows) if has_names(row, wanted)), None)
        if top is None:
            spanning = _spanning_rows(rows)
            top = next((n for n in spanning if has_names(rows[n], wanted[:1])), spanning[0])
        names, below = rows[top], rows[top + 1] if top + 1 < len(rows) else [""] * width
        names[0] = names[0].removeprefix("# ")
        ids = next((n for n, name in enumerate(names) if has_names([name], wanted[:1])), 0)
        has_units = not below[ids] and not any(map(_QUANTITY.search, below))
        return cls(names, top + 1 + has_units)

    @property
    def labels(self) -> list[str]:
        """The names, with a stand-in for each that is empty."""
        return [name or f"(column {n + 1})" for n, name in enumerate(self.names)]


def has_names(row: Sequence[Any], wanted: Sequence[str]) -> bool:
    """Whether the row holds every wanted name."""
    return bool(wanted) and set(map(fold, wanted)) <= {fold(c).removeprefix("# ") for c in row}


def is_time(label: str) -> bool:
    """Whether a column is headed by a number or a date, as in a wide table."""
    return bool(_NUMBER.match(label) or DATE.match(label))


def id_labels(labels: Sequence[str], id: IdNames | None) -> list[str]:
    """The columns of ids: those named, or ``id``, or the only other one beside a wide table."""
    if id is not None:
        return [require_label(labels, name, "id") for name in listed(id)]
    if (label := match_label(labels, "id")) is not None:
        return [label]
    timed = [n for n, label in enumerate(labels) if is_time(label)]
    if len(timed) < 2:
        return []
    for side in (labels[: timed[0]], labels[timed[-1] + 1 :]):
        named = [label for label in side if not label.startswith("(column ")]
        if named or (side and side[0] == labels[0]):
            return [] if len(named) > 1 else [*(named or side[-1:])]
    return []


def _spanning_rows(rows: list[list[str]]) -> list[int]:
    """The rows that fill the usual columns, but for a corner above row names and one gap."""
    filled = {n: {c for c, cell in enumerate(row) if cell} for n, row in enumerate(rows)}
    filled = {n: cs for n, cs in filled.items() if len(cs) > 1 and not rows[n][0].startswith("#")}
    if not filled:
        raise InputError("found no table; separate the columns by commas, semicolons or tabs")
    uses = Counter(column for columns in filled.values() for column in columns)
    usual = {column for column, count in uses.items() if 2 * count > len(filled)} - {min(uses)}
    widest = max(map(len, filled.values()))
    wide = {n: cs for n, cs in filled.items() if 2 * len(cs) > widest}
    return [n for n, cs in wide.items() if len(usual - cs) <= (len(cs) > 2)] or list(wide)
