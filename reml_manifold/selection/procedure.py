"""The whole fit: choose a model on few curves, then carry it to all of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from reml_manifold.bases import WarpedBasis
from reml_manifold.fitting.fit import Fit
from reml_manifold.fitting.stages import Stage
from reml_manifold.losses.structure import Structure
from reml_manifold.selection import ladder
from reml_manifold.selection.search import Search
from reml_manifold.selection.spacing import clock_for


class Choice(NamedTuple):
    """The chosen model's form, its fit to the last stage, and a record of each candidate.

    ``explored`` is the search on the first stage.
    """

    structure: Structure
    fit: Fit
    candidates: list[dict[str, Any]]
    explored: Search


def fit_stages(stages: list[Stage], form: Structure, tick: Callable[[], Any]) -> Choice:
    """Search on the first stage, let the model grow on each later one, and then converge."""
    rows: list[dict[str, Any]] = []
    explored = search = _begin(stages[0], form, tick, rows)
    search.explore()
    for stage in stages[1:]:
        previous, search = search, Search(stage, tick, search.sizes, rows)
        search.grow(previous)
    if (share := search.settings.variance_share) is not None:
        values = search.fit.parameters.eigenvalues
        rank = 1 + int(np.count_nonzero(values.cumsum() < share * values.sum()))
        if rank < len(values):
            search.refit(rank)
    rows = [row | {"chosen": row is search.chosen_row} for row in rows]
    return Choice(search.best.structure, search.fitter.finish(search.fit), rows, explored)


def _begin(stage: Stage, form: Structure, tick: Callable[[], Any], rows: list[Any]) -> Search:
    """Start on even knots and, where the times are uneven, on their clock too; keep the better."""
    forms = [form]
    if stage.settings.may_warp and not isinstance(form.basis, WarpedBasis):
        clock = clock_for(stage.scaling.times(stage.sample.curves.stored_times))
        if clock is not None and clock.width is not None:
            forms.insert(0, form.with_basis(WarpedBasis(1, clock.centre, clock.width, clock.tail)))
    searches = [Search(stage, tick, ladder.basis_sizes(stage, f.basis), rows) for f in forms]
    for search, own in zip(searches, forms, strict=True):
        search.begin(own)
    # The two are alike in size, so their fits can decide, without cross-validation's noise.
    return min(searches, key=lambda search: search.best.plain_score)
