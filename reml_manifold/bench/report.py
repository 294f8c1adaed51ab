"""What a benchmark found: its table, a summary for each solver, and profiles."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.bench.export import Tabular
from reml_manifold.bench.journal import KEYS, Key
from reml_manifold.errors import InputError, Option

MEASURES = ("seconds", "evaluations", "iteration")
TOLERANCES = (1e-2, 1e-5, 1e-8)
"""The profiles' default ones. The least is above the rounding error of the catalogue's costs."""
_AT_OPTIMUM = 1e-6


@dataclass(frozen=True, repr=False)
class Benchmark(Tabular):
    """What :func:`benchmark` found.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each ``problem``, ``solver`` and ``start``, with the columns of :func:`compare`.
    histories : dict of pandas.DataFrame
        Each run's history, under ``(problem, solver, start)``.
    """

    table: pd.DataFrame
    histories: dict[Key, pd.DataFrame]

    def work(self, tolerance: float = _AT_OPTIMUM, measure: str = "seconds") -> pd.DataFrame:
        """The work until the cost first came within ``tolerance`` of the optimum, or infinity.

        There is a row for each problem and start, and a column for each solver. ``measure`` is
        ``"seconds"``, ``"evaluations"`` or ``"iteration"``. A solver's own test for stopping
        plays no part.
        """
        if measure not in MEASURES:
            message = f" must be one of {', '.join(MEASURES)}; got {measure!r}"
            raise InputError(Option("measure"), message)
        needed = [
            np.min(history[measure].to_numpy(float)[reached], initial=np.inf)
            for history in map(self.histories.__getitem__, self._keys)
            for reached in [history["excess_cost"].to_numpy() <= tolerance]
        ]
        return self._by_solver(needed)

    def summary(self) -> pd.DataFrame:
        """For each solver: its runs, those that converged, and those within 10⁻⁶ of the optimum.

        ``slowdown`` is its time over the fastest solver's: the geometric mean over the runs in
        which it converged.
        """
        table = self.table
        times = self._by_solver(table["seconds"].where(table["converged"]))
        at_optimum = table["converged"] & (table["excess_cost"] < _AT_OPTIMUM)
        counts = table[["solver"]].assign(runs=1, converged=table["converged"], optimal=at_optimum)
        slowdown = np.exp(np.log(times.div(times.min(axis=1), axis=0)).mean())
        return counts.groupby("solver", sort=False).sum().assign(slowdown=slowdown)

    def plot(
        self,
        axes: Any = None,
        *,
        kind: str = "performance",
        measure: str = "seconds",
        tolerances: float | Iterable[float] = TOLERANCES,
    ) -> Any:
        """Draw profiles of :meth:`work`, a panel for each tolerance; return the figure.

        See :func:`reml_manifold.plots.profiles`.
        """
        from reml_manifold.plots.profiles import profiles

        work = {each: self.work(each, measure) for each in np.r_[tolerances].tolist()}
        return profiles(work, axes, kind=kind, measure=measure)

    def plot_convergence(self, problem: str, start: int = 0, **options: Any) -> Any:
        """Draw the runs on one problem by :func:`reml_manifold.plots.convergence`."""
        from reml_manifold.plots.convergence import convergence

        runs = {
            key[1]: each for key, each in self.histories.items() if key[::2] == (problem, start)
        }
        if not runs:
            raise InputError(f"there are no runs on {problem!r} from start {start!r}")
        return convergence(runs, **{"y": "excess_cost"} | options)

    @property
    def _keys(self) -> list[Key]:
        return list(self.table[KEYS].itertuples(index=False, name=None))

    def _by_solver(self, values: Any) -> pd.DataFrame:
        series = pd.Series(np.asarray(values), pd.MultiIndex.from_frame(self.table[KEYS]))
        rows = series.index.droplevel("solver").unique()
        return series.unstack("solver").loc[rows, self.table["solver"].unique()]

    def __repr__(self) -> str:
        return self.summary().to_string(float_format="{:.2f}".format, na_rep="-")
