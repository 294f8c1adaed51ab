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

    Σ = ΦᵀBΛBᵀΦ + diag(v) and e = y − Xβ, where v is σ² plus any known variance. A curve's weight
    is in its distance already, but not in log|Σ|. What a rotation or padding changed is put right
    by the last term of each.
    """
    design, n_rows = block.design.swapaxes(0, 1), len(block.design)
    functions = design[:, :, : len(B)] @ B
    covariance = (functions * np.exp(zeta)) @ np.swapaxes(functions, 1, 2)
    variances, log_rest = _variances(block, log_noise)
    covariance = covariance + variances * np.eye(n_rows)
    levels = np.dot(design[:, :, design.shape[2] - len(mean) :], mean)
    residuals = block.values.T - levels[:, :, None] * block.mean_scale.T[:, None]
    distance = np.sum(residuals * np.linalg.solve(covariance, residuals), axis=1)
    return (
        distance + block.outside.T * np.exp(-log_rest),
        np.linalg.slogdet(covariance)[1] + (block.n_points - n_rows) * log_rest,
    )


def _variances(block: Block, log_noise: Any) -> tuple[Any, Any]:
    """v, to multiply identity matrices; and the log variance of the rows that are not raw."""
    if (rows := block.rows) is None:
        return np.exp(log_noise), log_noise
    variances = rows.known.T
    if len(rows.noise_design):
        variances = variances + np.exp(np.dot(rows.noise_design.T, np.ravel(log_noise)))
    return np.where(rows.present.T, variances, 1.0)[:, :, None], 0.0


def reference_objective(
    objective: Objective, blocks: Sequence[Block], B: Any, zeta: Any, log_noise: Any, mean: Any
) -> Any:
    """(1/2n) Σ wᵢ(eᵀΣ⁻¹e + log|Σ|), with the roughness penalties and the wall under the noise."""
    summed, layout, loss = 0.0, objective.layout, objective.loss
    for block in blocks:
        distance, log_determinant = gaussian_terms(block, B, zeta, log_noise, mean)
        summed = summed + np.sum(distance) + np.sum(block.weight * log_determinant)
    noise, factor = np.ravel(log_noise)[: layout.n_noise], np.ravel((B * np.exp(zeta / 2)).T)
    flat = np.concatenate([noise, mean[: layout.n_mean], factor])
    cost = summed / 2 / loss.n_curves
    for part, weight in objective.penalties:
        cost = cost + weight / 2 * np.sum(np.dot(part.rows(flat), part.roughness_root.T) ** 2)
    depth = np.maximum(objective.log_noise_floor - flat[layout.noise_level], 0.0)
    return cost + loss.n_observations / loss.n_curves * np.sum(depth**3)
