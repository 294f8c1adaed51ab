"""Probabilistic PCA in closed form: the covariance ΨΛΨᵀ + σ²I of p variables.

``variances`` are the sample variances along the leading components, largest first. Whatever σ²
is, the likeliest Ψ holds those components, and the likeliest Λ what they have beyond σ².
"""

from typing import Any

import numpy as np

from reml_manifold.arrays import Array


def noise_by_rank(variances: Array, rest: float, p: int) -> Array:
    """The likeliest σ² at each rank from 0 up: the mean variance outside that many components.

    ``rest`` is the summed variance outside all of them, which must be fewer than p.
    """
    outside = np.cumsum(np.append(rest, variances[::-1]))[::-1]
    return outside / (p - np.arange(len(outside)))


def spikes(variances: Array, noise: Any) -> Array:
    """Λ. A component that does not stand above the noise gets zero."""
    return (variances - noise).clip(0)


def log_determinant(eigenvalues: Array, noise: Any, p: int) -> Array:
    """log|ΨΛΨᵀ + σ²I|, for one Λ and σ², or for a row and a number for each model."""
    return np.log1p(eigenvalues.T / noise).sum(axis=0) + p * np.log(noise)


def loss(eigenvalues: Array, noise: float, p: int, along: Array, across: Any) -> Array:
    """The negative log-density without its 2π constant.

    It takes the squares ``along`` each component, and their sum ``across`` the other directions,
    for each observation or on average.
    """
    distance = along @ (1 / (eigenvalues + noise)) + across / noise
    return (distance + log_determinant(eigenvalues, noise, p)) / 2
