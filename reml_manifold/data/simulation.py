"""Seeded samples from models whose truth is known."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from reml_manifold.arrays import Array
from reml_manifold.bases import BSplineBasis
from reml_manifold.data.curves import Curves
from reml_manifold.errors import InputError, Option

Seed = int | np.random.Generator | None


@dataclass(frozen=True)
class Truth:
    """A process on [0, 1]: the mean plus Σ ξₖ ψₖ, with var ξₖ = λₖ, seen through noise.

    ``eigenfunctions(t)`` has shape ``(len(t), r)`` and ``mean(t)`` shape ``(len(t),)``.
    """

    eigenvalues: Array
    eigenfunctions: Callable[[Any], Array]
    noise_variance: float = 0.0625
    mean: Callable[[Any], Array] = np.zeros_like

    @classmethod
    def splines(
        cls, eigenvalues: ArrayLike, n_basis: int = 8, *, seed: Seed = 0, **options: Any
    ) -> "Truth":
        """A truth inside the model: its eigenfunctions are random orthonormal cubic splines."""
        eigenvalues = np.asarray(eigenvalues, dtype=float)
        basis = BSplineBasis(n_basis)
        coefficients = random_frame(n_basis, len(eigenvalues), seed)
        return cls(eigenvalues, lambda times: basis(times) @ coefficients, **options)

    @classmethod
    def sines(cls, eigenvalues: ArrayLike, **options: Any) -> "Truth":
        """A truth outside every spline space: ψₖ(t) = √2 sin kπt."""
        eigenvalues = np.asarray(eigenvalues, dtype=float)
        frequency = np.pi * np.arange(1, len(eigenvalues) + 1)
        return cls(
            eigenvalues, lambda times: np.sqrt(2) * np.sin(np.outer(times, frequency)), **options
        )

    def covariance(self, s: ArrayLike, t: ArrayLike) -> Array:
        """The covariance between the times ``s`` and ``t``, without the noise."""
        return (self.eigenfunctions(s) * self.eigenvalues) @ self.eigenfunctions(t).T


@dataclass(frozen=True)
class Sample:
    """Simulated curves, with the truth and the scores behind them."""

    curves: Curves
    truth: Truth
    scores: Array

    def true_curves(self, times: ArrayLike) -> Array:
        """Each subject's curve without noise: shape ``(n, len(times))``."""
        return self.truth.mean(times) + self.scores @ self.truth.eigenfunctions(times).T


@dataclass(frozen=True)
class MatrixSample:
    """Simulated vectors, a row each, with the eigenvectors and eigenvalues behind them."""

    observations: Array
    eigenvectors: Array
    eigenvalues: Array


def simulate(
    n_curves: int = 200,
    truth: Truth | None = None,
    *,
    n_points: int | tuple[int, int] = (2, 10),
    grid: bool = False,
    tail_df: float | None = None,
    seed: Seed = 0,
) -> Sample:
    """Draw noisy curves on [0, 1].

    Parameters
    ----------
    n_curves : int
        The number of subjects.
    truth : Truth, optional
        The process. The default has three sine components about a rising mean.
    n_points : int or (int, int)
        Measurements of each curve, or the least and the most. Their times are uniform.
    grid : bool
        Measure every curve at the same ``n_points`` equally spaced times instead.
    tail_df : float, optional
        Draw scores from Student's t with these degrees of freedom, scaled to the same variance.
    seed : int or numpy.random.Generator
        The source of randomness.
    """
    rng = np.random.default_rng(seed)
    truth = truth or Truth.sines([1.0, 0.5, 0.25], mean=lambda times: 3 * np.sqrt(times + 0.1))
    scores = _draw_scores(rng, n_curves, truth.eigenvalues, tail_df)
    fewest, most = np.broadcast_to(n_points, 2)
    if grid and fewest != most:
        raise InputError(
            Option("n_points"), f" must be a single number on a grid, got {n_points!r}"
        )
    offsets = np.append(0, rng.integers(fewest, most + 1, n_curves).cumsum())
    if grid:
        times = np.linspace(0, 1, most)
        values = (truth.mean(times) + scores @ truth.eigenfunctions(times).T).ravel()
    else:
        owner = np.repeat(np.arange(n_curves), np.diff(offsets))
        times = np.sort(2 * owner + rng.random(offsets[-1])) - 2 * owner
        values = truth.mean(times) + np.vecdot(scores[owner], truth.eigenfunctions(times))
    values += np.sqrt(truth.noise_variance) * rng.standard_normal(len(values))
    curves = Curves(pd.RangeIndex(n_curves), offsets, values, times, domain=(0.0, 1.0))
    return Sample(curves, truth, scores)


def simulate_matrix(
    n_observations: int,
    n_variables: int,
    eigenvalues: ArrayLike,
    *,
    signal: float = 1.0,
    noise_variance: float = 1.0,
    tail_df: float | None = None,
    seed: Seed = 0,
) -> MatrixSample:
    """Draw vectors with mean zero and covariance sBΛBᵀ + σ²I, for a random frame B."""
    rng = np.random.default_rng(seed)
    eigenvalues = np.asarray(eigenvalues, dtype=float)
    eigenvectors = random_frame(n_variables, len(eigenvalues), rng)
    scores = _draw_scores(rng, n_observations, signal * eigenvalues, tail_df)
    noise = np.sqrt(noise_variance) * rng.standard_normal((n_observations, n_variables))
    return MatrixSample(scores @ eigenvectors.T + noise, eigenvectors, eigenvalues)


def random_frame(n_rows: int, n_columns: int, seed: Seed) -> Array:
    """A uniformly random matrix with orthonormal columns."""
    if n_columns > n_rows:
        raise InputError(f"{n_columns} components do not fit in {n_rows} dimensions")
    frame, triangle = np.linalg.qr(np.random.default_rng(seed).normal(size=(n_rows, n_columns)))
    return frame * np.sign(np.diag(triangle))


def _draw_scores(rng: np.random.Generator, n: int, variances: Array, df: float | None) -> Array:
    shape = (n, len(variances))
    if df is None:
        return np.sqrt(variances) * rng.standard_normal(shape)
    if df <= 2:
        raise InputError(
            Option("tail_df"), f" must exceed 2 for the scores to have a variance, got {df!r}"
        )
    return np.sqrt(variances * (df - 2) / df) * rng.standard_t(df, shape)
