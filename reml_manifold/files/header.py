"""Where a table's header stands, and what its names mean."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from reml_manifold.data.columns import fold, match_label, require_label
from reml_manifold.data.dates import DATE

SAMPLE_ROWS = 200
_NUMBER = re.compile(r"[-+−]?[.,]?\d")


@dataclass(frozen=True)
class Header:
    """A table's column names, empty where there is none, and the position of its first data."""

    names: list[str]
    start: int

    @classmethod
    def find(cls, sample: Sequence[Sequence[Any]], wanted: Collection[str]) -> "Header":
        """Look among the first rows, past titles and comments, and skip a row of units.

        The header is the first row with all the ``wanted`` names, or else the first that spans
        the columns in use. Its first cell may be empty, as above row names.
        """
        width = max(map(len, sample), default=0)
        rows = [[str(cell).strip() for cell in row] + [""] * (width - len(row)) for row in sample]
        top = next((n for n, row in enumerate(rows) if has_names(row, wanted)), None)
        top = _first_spanning_row(rows) if top is None else top
        names, below = rows[top], rows[top + 1] if top + 1 < len(rows) else [""]
        names[0] = names[0].removeprefix("# ")
        units = [cell for cell in below if cell]
        has_units = units and not any(re.search(r"(?<![^\W\d])(?<!\^)\d", cell) for cell in units)
        has_units = has_units and (not below[0] or all(cell[0] in "([" for cell in units))
        return cls(names, top + 1 + bool(has_units))

    @property
    def labels(self) -> list[str]:
        """The names, with a stand-in for each that is empty."""
        return [name or f"(column {n + 1})" for n, name in enumerate(self.names)]


def has_names(row: Sequence[Any], wanted: Collection[str]) -> bool:
    """Whether the row holds every wanted name."""
    return bool(wanted) and set(map(fold, wanted)) <= {fold(c).removeprefix("# ") for c in row}


def is_time(label: str) -> bool:
    """Whether a column is headed by a number or a date, as in a wide table."""
    return bool(_NUMBER.match(label) or DATE.match(label))


def id_label(labels: Sequence[str], id: str | None) -> str | None:
    """The column of ids: the one named, or ``id``, or the only other one beside a wide table."""
    if id is not None:
        return require_label(labels, id, "id")
    if (label := match_label(labels, "id")) is not None:
        return label
    timed = [n for n, label in enumerate(labels) if is_time(label)]
    if len(timed) < 2:
        return None
    for side in (labels[: timed[0]], labels[timed[-1] + 1 :]):
        named = [label for label in side if not label.startswith("(column ")]
        if named or (side and side[0] == labels[0]):
            return None if len(named) > 1 else (named or side[-1:])[0]
    return None


def _first_spanning_row(rows: list[list[str]]) -> int:
    filled = {n: {c for c, cell in enumerate(row) if cell} for n, row in enumerate(rows)}
    filled = {n: cs for n, cs in filled.items() if len(cs) > 1 and not rows[n][0].startswith("#")}
    if not filled:
        raise ValueError("found no table; expected a header and at least two columns")
    uses = Counter(column for columns in filled.values() for column in columns)
    usual = {column for column, count in uses.items() if 2 * count > len(filled)} - {min(uses)}
    widest = max(map(len, filled.values()))
    spanning = (n for n, cs in filled.items() if usual <= cs and 2 * len(cs) > widest)
    return next(spanning, min(filled))
