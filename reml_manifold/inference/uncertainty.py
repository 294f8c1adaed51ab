"""The sampling covariance of a fit, in the sandwich form, on the standardised scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.data.collection import add
from reml_manifold.data.sampling import WeightedSample
from reml_manifold.fitting.fit import Fit
from reml_manifold.fitting.stages import Stage
from reml_manifold.inference.leftover import estimate_leftover
from reml_manifold.losses.blocks import each_block
from reml_manifold.losses.kernel import BlockLikelihood
from reml_manifold.selection.criteria import degrees_of_freedom

_COLUMNS = 600


@dataclass(frozen=True)
class Uncertainty:
    """H⁻¹(Σ gᵢgᵢᵀ + ηΩ)H⁻¹, carried to what users ask about.

    The curves' own gradients make it hold for heavy tails, and the penalty's term allows for the
    bias of smoothing.

    Attributes
    ----------
    rows : (r or r + 1, M, M) array
        The covariance of each column of W, and of β.
    eigenfunctions : (r, M, M) array
        That of each column of B.
    variances : (r + 1, r + 1) array
        That of log λ and log σ².
    freedom : (r + 1,) array
        Degrees of freedom of its diagonal, by Satterthwaite's rule. Heavy tails lower them.
    leftover : (2,) array
        The variance of the curves that the fit took for noise, and its standard error.
    optimism : float
        Parameters for each measurement: about the share by which a fit understates the noise.
    """

    rows: Array
    eigenfunctions: Array
    variances: Array
    freedom: Array
    leftover: Array
    optimism: float


def estimate_uncertainty(fit: Fit, stage: Stage, small: Stage) -> Uncertainty:
    """The uncertainty of a fit to ``stage``, whose leftover variation is read off ``small``."""
    parameters, loss = fit.parameters, fit.objective.loss
    basis, sample = stage.basis(loss.n_basis), stage.sample
    sums = reduce(add, (_second_moments(fit, steps) for steps in _prior_steps(fit)))
    fourth = np.zeros(parameters.rank + 1)
    for steps, weights in _influences(fit, stage, sample):
        sums = add(sums, _second_moments(fit, steps * np.sqrt(weights)))
        fourth += _log_variances(fit, steps) ** 4 @ weights
    rows, eigenfunctions, variances = (part * loss.n_curves / (loss.n_curves - 1) for part in sums)
    second = np.diag(sums[2])
    scatter = (fourth - second**2 / loss.n_curves).clip(1e-300)
    with np.errstate(over="ignore"):
        freedom = (2 * second**2 / scatter).clip(1, loss.n_curves - 1)
    leftover = estimate_leftover(small.sample.curves, basis, stage.scaling, parameters)
    optimism = float(degrees_of_freedom(fit) / loss.n_observations)
    return Uncertainty(rows, eigenfunctions, variances, freedom, np.array(leftover), optimism)


def _influences(fit: Fit, stage: Stage, sample: WeightedSample) -> Iterator[tuple[Array, Array]]:
    """H⁻¹gᵢ, a column for each curve, with the curves' weights."""
    basis = stage.basis(fit.objective.loss.n_basis)
    for members, block in each_block(sample.curves, basis, stage.scaling):
        gradients = BlockLikelihood(block, fit.parameters).curve_gradients()
        yield fit.curvature.solve(gradients), sample.weights[members]


def _prior_steps(fit: Fit) -> Iterator[Array]:
    """H⁻¹ times a root of the penalty's matrix, some columns at a time."""
    weights, root = fit.objective.smoothing.by_row(fit.parameters), fit.objective.roughness_root
    by_row = np.diag(np.sqrt(weights))[:, weights > 0]
    for rows in np.array_split(by_row, 1 + by_row.shape[1] * len(root) // _COLUMNS, axis=1):
        columns = np.kron(rows, root.T)
        yield fit.curvature.solve(np.vstack([columns, np.zeros(columns.shape[1])]))


def _second_moments(fit: Fit, steps: Array) -> tuple[Array, Array, Array]:
    parameters = fit.parameters
    values, rows = parameters.eigenvalues, parameters.as_rows(steps)
    roots = np.sqrt(values)
    frame, moves = parameters.factor / roots[:, None], rows[: parameters.rank]
    # First-order perturbation of the eigenvectors of WWᵀ.
    inside = frame @ moves
    coupling = roots[:, None, None] * inside
    coupling += coupling.swapaxes(0, 1).copy()
    gaps = np.subtract.outer(values, values)
    turns = np.divide(1, gaps, out=np.zeros_like(gaps), where=np.abs(gaps) > 1e-100)
    vectors = (moves - frame.T @ inside) / roots[:, None, None]
    vectors += frame.T @ (turns[:, :, None] * coupling)
    logs = _log_variances(fit, steps)
    return rows @ rows.swapaxes(1, 2), vectors @ vectors.swapaxes(1, 2), logs @ logs.T


def _log_variances(fit: Fit, steps: Array) -> Array:
    """The changes in log λ and log σ² that steps make."""
    parameters = fit.parameters
    moves = parameters.as_rows(steps)[: parameters.rank]
    changes = (parameters.factor[:, None] @ moves)[:, 0]
    return np.vstack([2 * changes / parameters.eigenvalues[:, None], steps[-1]])
