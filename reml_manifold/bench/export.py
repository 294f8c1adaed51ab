"""A report's table, as CSV or as LaTeX."""

import io
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from reml_manifold.io.writing import staged_directory, write_table

_HEADERS = {
    "excess_cost": "excess cost",
    "gradient_norm": "gradient norm",
    "cost_evaluations": "costs",
    "gradient_evaluations": "gradients",
    "hessian_evaluations": "Hessians",
    "hessian_products": "products",
    "batch_passes": "batch passes",
}
_IN_BRIEF = ("problem", "solver", "start", "converged", "iterations", "seconds", *_HEADERS)
_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # After a row's end they would be its options.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "\r": " "}
)


class Tabular:
    """Gives a report with a ``table`` its ways out."""

    table: pd.DataFrame

    def to_csv(self, path: str | PathLike[str] | None = None) -> str:
        """The whole table as CSV, which is also written to ``path`` if that is given."""
        text = io.StringIO()
        write_table(self._flat, text)
        return _written(text.getvalue(), path)

    def to_latex(self, path: str | PathLike[str] | None = None) -> str:
        """The main columns as a ``tabular`` for the package ``booktabs``; likewise written."""
        table = self._flat[[name for name in self._flat if name in _IN_BRIEF]]
        if not table["batch_passes"].any():
            table = table.drop(columns="batch_passes")
        return _written(latex(table.rename(columns=_HEADERS)), path)

    @property
    def _flat(self) -> pd.DataFrame:
        return self.table if "solver" in self.table else self.table.reset_index()


def latex(table: pd.DataFrame) -> str:
    """A ``tabular`` in which text stays text, and numbers have three digits."""
    alignment = "".join("r" if dtype.kind in "iuf" else "l" for dtype in table.dtypes)
    header, *rows = (
        " & ".join(map(_cell, cells)) + r" \\"
        for cells in (table.columns, *table.itertuples(index=False))
    )
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value.translate(_ESCAPES)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return str(value)
    if pd.isna(value):
        return "--"
    digits, _, power = f"{value:.3g}".replace("inf", r"\infty").partition("e")
    return rf"${digits} \times 10^{{{int(power)}}}$" if power else f"${digits}$"


def _written(text: str, path: str | PathLike[str] | None) -> str:
    if path is not None:
        with staged_directory(Path(path).parent) as stage:
            (stage / Path(path).name).write_text(text, "utf-8", newline="")
    return text
