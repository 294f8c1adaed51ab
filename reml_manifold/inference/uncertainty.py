"""The sampling covariance of a fit, in the sandwich form, on the standardised scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.data.collection import add
from reml_manifold.data.curves import Curves
from reml_manifold.data.sampling import WeightedSample
from reml_manifold.fitting.fit import Fit
from reml_manifold.inference.leftover import Leftover, estimate_leftover
from reml_manifold.losses.grouping import each_block
from reml_manifold.losses.kernel import BlockLikelihood
from reml_manifold.losses.layout import Parameters
from reml_manifold.losses.structure import Structure

_COLUMNS = 600


@dataclass(frozen=True)
class Uncertainty:
    """H⁻¹(Σ gᵢgᵢᵀ + ηΩ)H⁻¹, carried to what users ask about.

    The curves' own gradients make it hold for heavy tails, and the penalty's term allows for the
    bias of smoothing.

    Attributes
    ----------
    factor : (r, M, M) array
        The covariance of each column of W.
    mean : (P, P) array
        That of β.
    eigenfunctions : (r, M, M) array
        That of each column of B.
    variances : (r + 1, r + 1) array
        That of log λ and log σ², where σ² is the noise's average variance.
    freedom : (r + 1,) array
        Degrees of freedom of its diagonal, by Satterthwaite's rule. Heavy tails lower them.
    leftover : Leftover
        The variance of the curves that the fit took for noise, and its standard error.
    optimism : float
        Parameters for each measurement: about the share by which a fit understates the noise.
    """

    factor: Array
    mean: Array
    eigenfunctions: Array
    variances: Array
    freedom: Array
    leftover: Leftover
    optimism: float


def estimate_uncertainty(
    fit: Fit, structure: Structure, sample: WeightedSample, few: Curves
) -> Uncertainty:
    """The uncertainty of a fit to what ``sample`` stands for. The leftover is read off ``few``."""
    parameters, loss = fit.parameters, fit.objective.loss
    n, slopes = loss.n_curves, _log_variance_slopes(parameters, structure)
    moments = partial(_second_moments, parameters, slopes)
    sums, fourth = reduce(add, map(moments, _prior_steps(fit))), np.zeros(len(slopes))
    for members, block in each_block(sample.curves, structure):
        steps = fit.curvature.solve(BlockLikelihood(block, parameters).curve_gradients())
        sums = add(sums, moments(steps * np.sqrt(sample.weights[members])))
        fourth += (slopes @ steps) ** 4 @ sample.weights[members]
    factor, mean, eigenfunctions, variances = (part * n / (n - 1) for part in sums)
    if "standard_error" in few.columns:
        # Where σ² rests on its floor, the sandwich sees only the wall. The information still holds.
        noise = slopes[-1, parameters.layout.noise]
        least = noise @ np.linalg.pinv(fit.evaluation.totals.information.noise) @ noise
        variances[-1, -1] = max(variances[-1, -1], least)
    second = np.diag(sums[-1])
    scatter = (fourth - second**2 / n).clip(1e-300)
    with np.errstate(over="ignore"):
        freedom = (2 * second**2 / scatter).clip(1, max(n - 1, 1))
    leftover = estimate_leftover(few, structure, parameters)
    optimism = float(fit.degrees_of_freedom / loss.n_observations)
    return Uncertainty(factor, mean, eigenfunctions, variances, freedom, leftover, optimism)


def _prior_steps(fit: Fit) -> Iterator[Array]:
    """H⁻¹ times a root of the penalties' matrix, some columns at a time."""
    size, n = len(fit.parameters.flat), fit.objective.loss.n_curves
    yield np.zeros((size, 0))
    for part, weight in fit.objective.penalties:
        root, count = np.sqrt(n * weight) * part.roughness_root, len(part.rows(fit.parameters.flat))
        for rows in np.array_split(np.eye(count), 1 + count * len(root) // _COLUMNS, axis=1):
            columns = np.zeros((size, rows.shape[1] * len(root)))
            columns[part.span] = np.kron(rows, root.T)
            yield fit.curvature.solve(columns)


def _second_moments(parameters: Parameters, slopes: Array, steps: Array) -> tuple[Array, ...]:
    values, layout = parameters.eigenvalues, parameters.layout
    roots = np.sqrt(values)
    frame, moves = parameters.factor / roots[:, None], layout.factor_of(steps)
    # First-order perturbation of the eigenvectors of WWᵀ.
    inside = frame @ moves
    coupling = roots[:, None, None] * inside
    coupling += coupling.swapaxes(0, 1).copy()
    gaps = np.subtract.outer(values, values)
    turns = np.divide(1, gaps, out=np.zeros_like(gaps), where=np.abs(gaps) > 1e-100)
    vectors = (moves - frame.T @ inside) / roots[:, None, None]
    vectors += frame.T @ (turns[:, :, None] * coupling)
    return tuple(
        a @ a.swapaxes(-1, -2) for a in (moves, steps[layout.mean], vectors, slopes @ steps)
    )


def _log_variance_slopes(parameters: Parameters, structure: Structure) -> Array:
    """The gradients in θ of each log λ and of log σ², a row each."""
    layout, rank = parameters.layout, parameters.rank
    slopes = np.zeros((rank + 1, len(parameters.flat)))
    own = 2 * parameters.factor / parameters.eigenvalues[:, None]
    slopes[:rank, layout.factor] = (np.eye(rank)[:, :, None] * own).reshape(rank, -1)
    if layout.n_noise:
        nodes, weights = structure.basis.quadrature
        shares = weights * structure.observation.variance(nodes, parameters.noise)
        slopes[rank, layout.noise] = structure.observation.design(nodes) @ shares / shares.sum()
    return slopes
