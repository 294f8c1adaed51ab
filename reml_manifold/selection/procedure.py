"""The whole fit: choose a model on few curves, then carry it to all of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from reml_manifold.fitting.fit import Fit
from reml_manifold.fitting.stages import Stage
from reml_manifold.losses.structure import Structure
from reml_manifold.selection import ladder
from reml_manifold.selection.search import Search


class Choice(NamedTuple):
    """The chosen model's form, its fit to the last stage, and a record of each candidate."""

    structure: Structure
    fit: Fit
    candidates: list[dict[str, Any]]


def fit_stages(stages: list[Stage], form: Structure, tick: Callable[[], Any]) -> Choice:
    """Search on the first stage, let the model grow on each later one, and then converge."""
    sizes = ladder.basis_sizes(stages[0])
    rows: list[dict[str, Any]] = []
    search = Search(stages[0], form, stages[0].fitter(tick), sizes, rows)
    fit = search.explore()
    for stage in stages[1:]:
        search = Search(stage, form, stage.fitter(tick), sizes, rows)
        fit = search.grow(fit)
    if (share := search.settings.variance_share) is not None:
        values = fit.parameters.eigenvalues
        rank = 1 + int(np.count_nonzero(values.cumsum() < share * values.sum()))
        fit = search.refit(fit, rank) if rank < len(values) else fit
    shape = fit.objective.loss.n_basis, fit.parameters.rank
    last = max(i for i, row in enumerate(rows) if (row["n_basis"], row["n_components"]) == shape)
    rows = [row | {"chosen": i == last} for i, row in enumerate(rows)]
    return Choice(search.structure(shape[0]), search.fitter.finish(fit), rows)
