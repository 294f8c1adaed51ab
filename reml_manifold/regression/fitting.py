"""From curves and outcomes to a model: the route, the candidates, and the chosen projection."""

from dataclasses import dataclass
from math import isqrt
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import clone

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.curves import Curves
from reml_manifold.data.scaling import Scaling
from reml_manifold.errors import InputError
from reml_manifold.estimators.fpca import FunctionalPCA
from reml_manifold.regression import bases, selection
from reml_manifold.regression.batches import blocks, representatives
from reml_manifold.regression.grid import GridRoute, shared_grid
from reml_manifold.regression.model import (
    ROUTES,
    RegressionModel,
    Route,
    basis_functions,
)
from reml_manifold.regression.projection import Moments, Projections
from reml_manifold.regression.scores import ScoreRoute

MAX_DIMENSION = 200
# The most curves, and measurements, from which each route learns. The regression uses them all.
_GRID_SAMPLE = (2000, 10**6)
_FPCA_SAMPLE = (100_000, 10**7)
_CHOICES = {
    "basis": ("auto", *bases.FIXED_BASES, "eigen"),
    "rule": ("calibrated", "paper"),
    "route": ("auto", *ROUTES),
}


@dataclass(frozen=True)
class Settings:
    """The options of ``FunctionalRegression``, checked."""

    basis: str
    risk: bases.Risk
    rule: str
    shrinkage: str | float
    dimension: int | None
    route: str
    fpca: FunctionalPCA | None
    domain: Any

    def __post_init__(self) -> None:
        choices = _CHOICES | ({"risk": bases.RISKS} if isinstance(self.risk, str) else {})
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                raise InputError(f"{name} must be one of {list(allowed)}, got {value!r}")
        shrinkage, dimension = self.shrinkage, self.dimension
        if shrinkage != "auto" and not (isinstance(shrinkage, Real) and 0 <= shrinkage < np.inf):
            raise InputError(f"shrinkage must be 'auto' or a number from 0 up, got {shrinkage!r}")
        if dimension is not None and not (isinstance(dimension, Integral) and dimension >= 1):
            raise InputError(f"dimension must be None or a whole number from 1, got {dimension!r}")
        if self.fpca is not None and not isinstance(self.fpca, FunctionalPCA):
            raise InputError(f"fpca must be None or a FunctionalPCA, got {self.fpca!r}")
        if self.route == "grid" and self.needs_fpca:
            raise InputError("route='grid' uses neither fpca= nor basis='eigen'; set route='fpca'")

    @property
    def needs_fpca(self) -> bool:
        """Whether the options ask for a REML fit, whatever the design."""
        return self.route == "fpca" or self.basis == "eigen" or self.fpca is not None


def fit_route(settings: Settings, curves: Curves, rows: Indices) -> Route:
    """Learn from the curves in ``rows`` how to turn a curve into coefficients."""
    domain = settings.domain
    if not settings.needs_fpca:
        ends = curves.domain if domain is None else curves.axes.to_domain(domain)
        scaling = Scaling(ends, axes=curves.axes)
        sample = representatives(curves, rows, *_GRID_SAMPLE)
        grid = shared_grid(sample, scaling, insist=settings.route == "grid")
        if grid is not None:
            return GridRoute.fit(sample, scaling, grid)
        if settings.route == "grid":
            raise InputError("route='grid' needs times that the curves share; set route='fpca'")
    fpca = FunctionalPCA() if settings.fpca is None else clone(settings.fpca)
    if domain is not None:
        fpca.set_params(domain=domain)
    fpca.fit(representatives(curves, rows, *_FPCA_SAMPLE))
    return ScoreRoute(Scaling(fpca.domain_, axes=curves.axes), fpca)


def fit_slope(
    settings: Settings, route: Route, curves: Curves, rows: Indices, outcomes: Array
) -> tuple[RegressionModel, selection.Selection]:
    """Regress ``outcomes`` on the curves in ``rows``. The model's variances are still to come."""
    default = "cosine" if isinstance(route, GridRoute) else "eigen"
    basis = default if settings.basis == "auto" else settings.basis
    size = _count_candidates(settings, route, basis, len(rows))
    functions = basis_functions(basis, size, route)
    loadings, mean_curve = route.integrals(functions)
    level = float(outcomes[0] + np.mean(outcomes - outcomes[0]))
    moments = Moments.accumulate(
        np.column_stack([route.features(block)[0] @ loadings, outcomes[part] - level])
        for part, block in blocks(curves, rows, max(route.width, size))
    )
    if not np.trace(moments.gram) > 0:
        raise InputError(f"the curves do not differ in the first {size} functions of the basis")

    paper = settings.rule == "paper"
    metric = bases.risk_metric(settings.risk, functions, size)
    tuned = settings.shrinkage == "auto" and not paper
    shrinkage = 0.0 if settings.shrinkage == "auto" else float(settings.shrinkage)
    projections = Projections.solve(moments, None if tuned else shrinkage)
    if paper:
        table = selection.paper_rule(projections, metric)
    else:
        table = selection.calibrated_rule(projections, metric, tuned)
    m = settings.dimension or table.dimension
    kept = selection.passes_threshold(projections)[m - 1] if paper else 1.0

    coefficients = kept * projections.coefficients(m)
    model = RegressionModel(
        route,
        basis,
        loadings[:, :m],
        coefficients,
        centre=moments.mean[:m],
        mean_outcome=level,
        intercept=float(level - (mean_curve + moments.mean)[:m] @ coefficients),
        root=kept * projections.root[:m, :m] / np.sqrt(moments.n),
        residual_df=projections.residual_df(m if kept else 0),
    )
    return model, table


def _count_candidates(settings: Settings, route: Route, basis: str, n: int) -> int:
    """As many as the curves resolve, leaving a quarter of the degrees of freedom for σ²."""
    size = route.resolution
    if basis == "eigen" and isinstance(route, ScoreRoute):
        size = route.fpca.n_components_
    size = min(size, 3 * (n - 1) // 4, MAX_DIMENSION)
    if not isinstance(settings.risk, str):
        size = len(bases.risk_weights(settings.risk, size))
    least = settings.dimension or 1
    if least > size:
        raise InputError(f"dimension={least} is more than these data support; give at most {size}")
    return min(size, max(isqrt(isqrt(n)), least)) if settings.rule == "paper" else size
