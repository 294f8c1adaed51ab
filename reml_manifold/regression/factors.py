"""Probabilistic PCA on a grid: the model by which a curve's gaps are filled in."""

from dataclasses import dataclass

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.losses import ppca

_MAX_RANK = 40


@dataclass(frozen=True)
class Factors:
    """A centred curve is ``loadings`` times standard normal scores, plus white noise."""

    loadings: Array
    noise_variance: float


@dataclass(frozen=True)
class Covariance:
    """The covariance of ``n`` curves, of whose cells the share ``observed`` was measured."""

    matrix: Array
    n: int
    observed: float

    def factor(self) -> Factors:
        """The leading components, as many as BIC chooses."""
        eigenvalues, vectors = np.linalg.eigh(self.matrix)
        return _truncate(eigenvalues[::-1], vectors[:, ::-1], self.n, self.observed)


def summarise(centred: Array, observed: float) -> Factors | Covariance:
    """What the rows of ``centred`` say of their covariance, in no more room than they take.

    Complete curves never need the factors, so these wait where the covariance can be kept.
    """
    n, p = centred.shape
    if p <= n:
        return Covariance(centred.T @ centred / n, n, observed)
    eigenvalues, vectors = np.linalg.eigh(centred @ centred.T / n)
    directions = centred.T @ vectors[:, ::-1][:, : min(_MAX_RANK, n // 2)]
    directions /= np.linalg.norm(directions, axis=0).clip(np.finfo(float).tiny)
    return _truncate(eigenvalues[::-1], directions, n, observed)


def _truncate(eigenvalues: Array, directions: Array, n: int, observed: float) -> Factors:
    p, eigenvalues = len(directions), eigenvalues.clip(1e-13 * eigenvalues[0])
    most = min(_MAX_RANK, n // 2, p - 1)
    ranks, variances = np.arange(1, most + 1), eigenvalues[:most]
    noises = ppca.noise_by_rank(variances, eigenvalues[most:].sum(), p)[1:]
    spikes = np.tril(ppca.spikes(variances, noises[:, None]))  # A row for each rank.
    deviances = n * observed * ppca.log_determinant(spikes, noises, p)
    best = np.argmin(deviances + np.log(n) * ranks * (p - (ranks - 1) / 2))
    rank, noise = ranks[best], noises[best]
    loadings = directions[:, :rank] * np.sqrt(spikes[best, :rank])
    # The factors have absorbed part of the noise, and cells that were filled in hold none.
    return Factors(loadings, float(noise * n / (n - 1 - rank) / observed))
