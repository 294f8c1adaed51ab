"""The losses as the paper writes them, in ``autograd.numpy``.

This is the reference that the tuned block function is tested against, and the place to start a
variant: change a line, and autograd supplies the derivatives. Losses (2), (7) and (10) are one
formula on different blocks: the raw curves, curves rotated into the basis, and vectors that all
share one design.
"""

from collections.abc import Sequence
from typing import Any

import autograd.numpy as np

from reml_manifold.losses.blocks import Block
from reml_manifold.losses.objective import Objective


def gaussian_terms(block: Block, B: Any, zeta: Any, log_noise: Any, mean: Any) -> tuple[Any, Any]:
    """Return eᵀΣ⁻¹e for each curve, shape (n, p), and log|Σ| for each design, shape (n,).

    Σ = ΦᵀBΛBᵀΦ + σ²I and e = y − Φᵀβ. What a rotation or padding changed is put right by the
    last term of each.
    """
    design, n_rows = block.design.swapaxes(0, 1), len(block.design)
    functions = design @ B
    covariance = (functions * np.exp(zeta)) @ np.swapaxes(functions, 1, 2)
    covariance = covariance + np.exp(log_noise) * np.eye(n_rows)
    residuals = block.values.T - np.dot(design, mean)[:, :, None] * block.loading.T[:, None]
    distance = np.sum(residuals * np.linalg.solve(covariance, residuals), axis=1)
    return (
        distance + block.outside.T * np.exp(-log_noise),
        np.linalg.slogdet(covariance)[1] + (block.n_points - n_rows) * log_noise,
    )


def reference_objective(
    objective: Objective, blocks: Sequence[Block], B: Any, zeta: Any, log_noise: Any, mean: Any
) -> Any:
    """(1/2n) Σ (eᵀΣ⁻¹e + log|Σ|), with the roughness penalty and the wall under the noise."""
    summed = 0.0
    for block in blocks:
        distance, log_determinant = gaussian_terms(block, B, zeta, log_noise, mean)
        summed = summed + np.sum(distance) + np.sum(block.weight * log_determinant)
    root, smoothing, loss = objective.roughness_root, objective.smoothing, objective.loss
    summed = summed + smoothing.covariance * np.sum((root @ B) ** 2 * np.exp(zeta))
    summed = summed + smoothing.mean * np.sum(np.dot(root, mean) ** 2)
    wall = loss.n_observations * np.maximum(objective.log_noise_floor - log_noise, 0.0) ** 3
    return (summed / 2 + wall) / loss.n_curves
