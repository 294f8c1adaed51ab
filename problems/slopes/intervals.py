"""Test error beside that of the true model, and the coverage of 95% prediction intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from reml_manifold import Curves, FunctionalRegression, Truth, simulate
from reml_manifold.arrays import Array

N_TEST = 1000
THREE = Truth.sines([1.0, 0.5, 0.25], mean=lambda times: 3 * np.sqrt(times + 0.1))
SPLINES = Truth.splines([1.0, 0.6, 0.4, 0.2], n_basis=8)
MANY = Truth.sines(np.arange(1.0, 31) ** -2, noise_variance=0.01)


@dataclass(frozen=True)
class Design:
    """``n`` curves of ``points`` points, on a grid if that is one number, less ``gaps`` of them."""

    truth: Truth
    n: int
    points: int | tuple[int, int]
    noise: float = 0.3
    gaps: float = 0.0

    @property
    def weights(self) -> Array:
        """The slope's coefficients in the true eigenfunctions."""
        index = np.arange(1.0, len(self.truth.eigenvalues) + 1)
        return 2 * (-1) ** index / index

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Curves, Array]:
        """Curves and their outcomes."""
        grid = isinstance(self.points, int)
        sample = simulate(n, self.truth, n_points=self.points, grid=grid, seed=rng)
        curves = sample.curves
        if self.gaps:
            lost = rng.random(len(curves.values)) < self.gaps
            matrix = np.where(lost, np.nan, curves.values).reshape(n, -1)
            curves = Curves.from_wide(matrix, curves.grid)
        return curves, sample.scores @ self.weights + self.noise * rng.standard_normal(n)

    def oracle(self, curves: Curves) -> Array:
        """The expected outcome of each curve under the true model."""
        design = self.truth.eigenfunctions(curves.times)
        residuals = curves.values - self.truth.mean(curves.times)
        prior = np.diag(self.truth.noise_variance / self.truth.eigenvalues)
        pieces = (np.split(array, curves.offsets[1:-1]) for array in (design, residuals))
        scores = [np.linalg.solve(x.T @ x + prior, x.T @ e) for x, e in zip(*pieces, strict=True)]
        return np.array(scores) @ self.weights


DESIGNS = {
    "grid of 50, n = 30": Design(MANY, 30, 50),
    "grid of 50, n = 100": Design(MANY, 100, 50),
    "grid of 50, n = 500": Design(MANY, 500, 50),
    "grid of 50, a tenth missing, n = 200": Design(MANY, 200, 50, gaps=0.1),
    "sparse, 3 sines, n = 100": Design(THREE, 100, (2, 10)),
    "sparse, 3 sines, n = 500": Design(THREE, 500, (2, 10)),
    "sparse, 4 splines, n = 500": Design(SPLINES, 500, (2, 10)),
    "sparse, 30 sines, n = 500": Design(MANY, 500, (2, 10)),
}


def trial(design: Design, rng: np.random.Generator) -> dict[str, float]:
    """Fit one sample and judge it on another; coverage also by the curves' numbers of points."""
    fit = FunctionalRegression(domain=(0, 1)).fit(*design.draw(design.n, rng))
    curves, y = design.draw(N_TEST, rng)
    band = fit.predict_interval(curves)
    covered = ((band["lower"] <= y) & (y <= band["upper"])).to_numpy()
    few, many = np.quantile(curves.counts, [0.2, 0.8])
    return {
        "rmse": np.sqrt(np.mean((band["fit"] - y) ** 2)),
        "true_model": np.sqrt(np.mean((design.oracle(curves) - y) ** 2)),
        "coverage": covered.mean(),
        "fewest_points": covered[curves.counts <= few].mean(),
        "most_points": covered[curves.counts >= many].mean(),
    }


def run(repeats: int) -> dict[str, pd.DataFrame]:
    """The means over ``repeats`` samples of each design."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            name: pd.DataFrame([trial(design, rng) for _ in range(repeats)]).mean()
            for name, design in DESIGNS.items()
        }
    ).T
    table.insert(2, "ratio", table["rmse"] / table["true_model"])
    return {"intervals": table}
