"""The whole fit: choose a model on few curves, then carry it to all of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from reml_manifold.fitting.fit import Fit, Fitter
from reml_manifold.fitting.stages import Stage
from reml_manifold.selection import ladder
from reml_manifold.selection.search import Search


def fit_stages(stages: list[Stage], fitter: Fitter) -> tuple[Fit, list[dict[str, Any]]]:
    """Search on the first stage, let the model grow on each later one, and then converge.

    The list has a record of each candidate.
    """
    sizes = ladder.basis_sizes(stages[0])
    rows: list[dict[str, Any]] = []
    search = Search(stages[0], fitter, sizes, rows)
    fit = search.explore()
    for stage in stages[1:]:
        search = Search(stage, fitter, sizes, rows)
        fit = search.grow(fit)
    if (share := search.settings.variance_share) is not None:
        values = fit.parameters.eigenvalues
        rank = 1 + int(np.count_nonzero(values.cumsum() < share * values.sum()))
        fit = search.refit(fit, rank) if rank < len(values) else fit
    shape = fit.objective.loss.n_basis, fit.parameters.rank
    last = max(i for i, row in enumerate(rows) if (row["n_basis"], row["n_components"]) == shape)
    return fitter.finish(fit), [row | {"chosen": i == last} for i, row in enumerate(rows)]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread. Its own lose on matrices this small, and would fight ``n_jobs``."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
