"""Numbers written with decimal commas, thousands separators or typographic signs."""

from collections.abc import Iterable

import pandas as pd

from reml_manifold.data.columns import Column
from reml_manifold.errors import InputError, Option

_PROBE_ROWS = 200


def check_mark(decimal: str | None) -> None:
    """Refuse anything that is no decimal mark."""
    if decimal not in (None, ".", ","):
        raise InputError(Option("decimal"), f" must be '.' or ',', got {decimal!r}")


def readings(cells: pd.Series) -> pd.DataFrame:
    """Each text cell as a number under a decimal point and under a decimal comma, or NaN."""
    if cells.dtype == object:
        cells = cells.where([isinstance(cell, str) for cell in cells])
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    text = pd.Series(distinct).astype(str).str.normalize("NFKC").str.strip()
    text = text.str.replace("[−–]", "-", regex=True)
    text = text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    text = text.str.replace(r"^(\d.*)-$", r"-\1", regex=True)
    numbers = {}
    for mark, other in (".,", ",."):
        group = f"[{other} '’]"
        whole = rf"(?:\d*|[1-9]\d?\d?(?:{group}\d\d\d)+)"
        fits = text.str.fullmatch(rf"[-+]?{whole}(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?", na=False)
        plain = text.where(fits).str.replace(group, "", regex=True).str.replace(mark, ".")
        numbers[mark] = pd.to_numeric(plain, errors="coerce").to_numpy(float)[codes]
    return pd.DataFrame(numbers, index=cells.index)


def shown_mark(columns: Iterable[pd.DataFrame]) -> str | None:
    """The decimal mark of the cells that can be read in one way only, if they all agree."""
    marks = {
        mark
        for numbers in columns
        for mark, other in (".,", ",.")
        if (numbers[mark].notna() & numbers[other].isna()).any()
    }
    return marks.pop() if len(marks) == 1 else None


def convert_numbers(
    frame: pd.DataFrame, labels: Iterable[str], decimal: str | None, fallback: str | None
) -> None:
    """In these columns of ``frame``, replace the text that spells a number by that number.

    A cell such as ``1,234`` is read by ``decimal``, or else by the mark that its column shows, the
    mark that the table shows, or ``fallback``. Without any of them it is refused.
    """
    text = [label for label in labels if frame[label].dtype.kind == "O"]
    columns = {label: readings(frame[label]) for label in text if _has_numerals(frame[label])}
    fallback = shown_mark(columns.values()) or fallback
    for label, numbers in columns.items():
        cells, mark = frame[label], decimal or shown_mark([numbers]) or fallback
        if mark is None:
            Column.named(label, cells).check(
                (numbers["."] - numbers[","]).abs() > 0,
                "could hold a decimal mark or a thousands separator; set ",
                Option("decimal", "'.'"),
                " or ','",
            )
        read = numbers[mark or "."].fillna(numbers["."]).fillna(numbers[","])
        if read.count() < cells.count():
            read = cells.astype(object).mask(read.notna(), read).infer_objects()
        frame[label] = read


def _has_numerals(cells: pd.Series) -> bool:
    """Spare columns of dates or words a full pass: try the text at the top."""
    filled = cells.dropna()
    if cells.dtype == object:
        filled = filled[[isinstance(cell, str) for cell in filled]]
    return bool(readings(filled.head(_PROBE_ROWS)).notna().any(axis=None))
