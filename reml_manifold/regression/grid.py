"""Curves on a shared grid: integrals by the trapezoid rule, and gaps by conditional expectation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.interpolate import make_interp_spline

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.curves import Curves
from reml_manifold.data.scaling import Scaling
from reml_manifold.errors import InputError, Option
from reml_manifold.losses.conditional import condition
from reml_manifold.regression.batches import split
from reml_manifold.regression.factors import Covariance, Factors, summarise
from reml_manifold.regression.risks import Functions
from reml_manifold.screening.limits import Limits

_FILL_ROUNDS = 8
# Times this close, as a share of the domain, are one time.
_SAME_TIME = 1e-9


def shared_grid(sample: Curves, scaling: Scaling, insist: bool) -> Array | None:
    """The grid in [0, 1] on which the curves are complete or nearly so, if there is one.

    Unless told to ``insist``, refuse a grid with so many gaps that a smooth model fills them
    better.
    """
    times = np.sort(scaling.times(sample.stored_times))
    starts = np.flatnonzero(np.diff(times, prepend=-1) > _SAME_TIME)
    if sample.grid is not None:
        return times[starts] if len(starts) > 1 else None
    counts = np.diff(starts, append=len(times))
    common = counts >= max(2, len(sample) / 4)
    if common.sum() < 2 or counts[common].sum() < 0.9 * len(times):
        return None
    filled = np.minimum(counts[common] / len(sample), 1).mean()
    enough = insist or filled >= (0.5 if common.sum() >= 40 else 0.8)
    return times[starts[common]] if enough else None


@dataclass(frozen=True)
class GridRoute:
    """A curve's features are its centred values on ``grid``.

    Complete curves are taken as they are. The others are completed under a factor model.
    """

    name: ClassVar[str] = "grid"

    scaling: Scaling
    grid: Array
    mean: Array
    variation: Factors | Covariance
    limits: Limits

    @classmethod
    def fit(cls, sample: Curves, scaling: Scaling, grid: Array, limits: Limits) -> "GridRoute":
        """Learn the model, alternating with filling in the gaps of ``sample`` if it has any."""
        matrix = _cells(sample, scaling, grid)
        gaps = np.isnan(matrix)
        times = scaling.times(sample.times) if gaps.any() else grid
        for row in np.flatnonzero(gaps.any(1)):
            own = np.arange(*sample.offsets[row : row + 2])
            own = own[np.argsort(times[own])]
            matrix[row, gaps[row]] = np.interp(grid[gaps[row]], times[own], sample.values[own])
        for remaining in range(_FILL_ROUNDS if gaps.any() else 0, -1, -1):
            mean = matrix[0] + (matrix - matrix[0]).mean(0)
            if np.all(matrix == mean):
                raise InputError(f"all {len(matrix)} curves are the same; give curves that differ")
            route = cls(scaling, grid, mean, summarise(matrix - mean, 1 - gaps.mean()), limits)
            if remaining:
                matrix = mean + route.features(sample)[0]
        return route

    @cached_property
    def factors(self) -> Factors:
        """The factor model."""
        return self.variation if isinstance(self.variation, Factors) else self.variation.factor()

    @property
    def width(self) -> int:
        """The cells of work space that one curve needs."""
        return len(self.grid)

    @property
    def resolution(self) -> int:
        """How many basis functions the curves can tell apart."""
        return len(self.grid)

    @property
    def breaks(self) -> Array:
        """The ends of [0, 1], since this route brings no splines."""
        return np.array([0.0, 1.0])

    @property
    def predictor(self) -> str:
        """What the slope multiplies."""
        return self.scaling.axes.value

    def integrals(self, functions: Functions) -> tuple[Array, Array]:
        """The matrix from features to coefficients, and the coefficients of the mean curve."""
        edges = np.concatenate([[0], (self.grid[1:] + self.grid[:-1]) / 2, [1]])
        integrals = np.diff(edges)[:, None] * functions(self.grid, 0)
        return integrals, self.mean @ integrals

    def features(self, curves: Curves, direction: Array | None = None) -> tuple[Array, Array]:
        """Each curve's expected features, and the variance of their product with ``direction``."""
        if "standard_error" in curves.columns:
            raise InputError(
                "the grid route takes measurements as exact, so it cannot use their standard "
                "errors; leave them out, or fit with ",
                Option("route", "'fpca'"),
            )
        features = _cells(curves, self.scaling.a_little_wider(), self.grid) - self.mean
        gaps, variance = np.isnan(features), np.zeros(len(curves))
        n_gaps = np.count_nonzero(gaps, axis=1)
        if not n_gaps.any():
            return features, variance
        features[gaps] = 0
        loadings, noise = self.factors.loadings, self.factors.noise_variance
        rank = loadings.shape[1]
        # A curve that only lacks a few cells is summed over those, and any other over its points.
        nearly_whole = (curves.counts + n_gaps == self.width) & (n_gaps < curves.counts)
        sizes = np.where(nearly_whole, -n_gaps, curves.counts)
        for size in np.unique(sizes[n_gaps > 0]):
            alike = np.flatnonzero((sizes == size) & (n_gaps > 0))
            for part in split(np.full(len(alike), (abs(size) + rank) * rank)):
                rows = alike[part]
                if size < 0:
                    lacking = loadings[np.nonzero(gaps[rows])[1].reshape(len(rows), -1)]
                    gram = loadings.T @ loadings - lacking.mT @ lacking
                    cross = features[rows] @ loadings
                else:
                    gram, cross = self._sum_over_points(curves, rows, size)
                unseen = gaps[rows] * (0.0 if direction is None else direction)
                exposure = unseen @ loadings
                solved = condition(gram, noise, np.dstack([cross, exposure]))
                features[rows] += gaps[rows] * (solved[..., 0] @ loadings.T)
                variance[rows] = noise * (np.vecdot(exposure, solved[..., 1]) + (unseen**2).sum(1))
        return features, variance

    def span_variance(self, times: Array, direction: Array) -> Array:
        """Zero: the features are measured, so the functions behind them have no error."""
        return np.zeros(len(times))

    def describe(self) -> str:
        """How the curves became coefficients, in words."""
        return f"integrals over a shared grid of {len(self.grid):,} times"

    def _sum_over_points(self, curves: Curves, rows: Indices, count: int) -> tuple[Array, Array]:
        """LᵀL and Lᵀ(x − mean) for curves of ``count`` points, with L the loadings there."""
        points = curves.offsets[rows, None] + np.arange(count)
        stored = points if curves.grid is None else points % count
        times = self.scaling.a_little_wider().times(curves.stored_times[stored])
        distinct, index = np.unique(times, return_inverse=True)
        # The model says nothing of times beyond the ends of the grid, so they carry no weight.
        inside = (distinct > self.grid[0] - _SAME_TIME) & (distinct < self.grid[-1] + _SAME_TIME)
        table = self._spline(distinct) * inside[:, None]
        design, residuals = table[:, 1:][index], curves.values[points] - table[index, 0]
        return design.mT @ design, (residuals[:, None] @ design)[:, 0]

    @cached_property
    def _spline(self) -> Any:
        columns = np.column_stack([self.mean, self.factors.loadings])
        return make_interp_spline(self.grid, columns, k=3 if len(self.grid) > 3 else 1)


def _cells(curves: Curves, scaling: Scaling, grid: Array) -> Array:
    """The values on the grid, a row for each curve: replicates averaged, and NaN in the gaps."""
    times = scaling.times(curves.stored_times)
    column = np.searchsorted(grid, times - _SAME_TIME).clip(max=len(grid) - 1)
    on_grid = np.abs(grid[column] - times) <= _SAME_TIME
    shape = (len(curves), len(grid))
    if curves.grid is not None:
        if on_grid.all() and np.array_equal(column, np.arange(len(grid))):
            return curves.values.reshape(shape)
        column, on_grid = np.tile(column, len(curves)), np.tile(on_grid, len(curves))
    cell = (np.repeat(np.arange(len(curves)) * len(grid), curves.counts) + column)[on_grid]
    counts = np.bincount(cell, minlength=np.prod(shape))
    sums = np.bincount(cell, curves.values[on_grid], len(counts))
    return (sums / np.where(counts, counts, np.nan)).reshape(shape)
