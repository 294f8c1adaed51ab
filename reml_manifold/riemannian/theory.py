"""The quantities in the paper's theorems, for any REML problem.

All are for the problem's own cost and metric. Appendix D works with twice the cost, which doubles
its gradient and Hessian and leaves the step the same.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from reml_manifold.errors import InputError
from reml_manifold.losses.blocks import Block
from reml_manifold.losses.layout import Parameters
from reml_manifold.losses.totals import StoredLoss
from reml_manifold.losses.whitening import variances
from reml_manifold.riemannian.points import Point
from reml_manifold.riemannian.problem import RemlProblem

_TIED = 1e-7


def expected_problem(problem: RemlProblem, truth: Point) -> RemlProblem:
    """L(θ; θ*) of Section 3.3: the expected cost, when the data come from the point ``truth``.

    The design stays as it is. The problem's default start is ``truth``, which minimises it unless
    there is a penalty.
    """
    problem.check_point(truth)
    parameters = problem.parameters(truth)
    loss = StoredLoss(parameters.layout, [_moments(block, parameters) for block in problem.blocks])
    objective = replace(problem.objective, loss=loss)
    geometry: dict[str, Any]
    geometry = {"metric": problem.manifold.metric, "retraction": problem.manifold.retraction_name}
    start = partial(Parameters, *parameters)
    expected = RemlProblem(objective, problem.n_components, start, **geometry)
    expected.penalties = problem.penalties
    return expected


def kl_divergence(problem: RemlProblem, truth: Point, point: Point) -> float:
    """The Kullback–Leibler divergence from ``truth`` to ``point``, averaged over the curves.

    It is (1/2n) Σ (tr Σᵢ⁻¹Σ*ᵢ − mᵢ + log|Σᵢ| − log|Σ*ᵢ| + dᵢᵀΣᵢ⁻¹dᵢ) on the problem's design, where
    dᵢ is the difference between the means. The measured values play no part.
    """
    problem.check_point(point)
    expected = expected_problem(problem, truth)
    excess = expected.evaluation(point).totals.value - expected.evaluation(truth).totals.value
    return max(float(excess / problem.objective.loss.n_curves), 0.0)


def expected_hessian(problem: RemlProblem, point: Point, tangent_vector: Point) -> Any:
    """H(θ; θ) times a tangent vector: the Fisher information of one curve, plus any penalty's."""
    return expected_problem(problem, point).riemannian_hessian(point, tangent_vector)


def inverse_expected_hessian(problem: RemlProblem, point: Point, tangent_vector: Point) -> Any:
    """Appendix D's closed form for H⁻¹(θ; θ) times a tangent vector, never damped.

    It is the exact inverse of :func:`expected_hessian` in the matrix case with σ² known. Elsewhere
    it averages over the designs and drops the terms between blocks. ``problem.inverse_hessian`` is
    the same, except near tied or vanishing eigenvalues.

    Raises
    ------
    ValueError
        If two eigenvalues tie, which makes H singular.
    """
    expected = expected_problem(problem, point)
    zeta = np.sort(problem.unpack(point[1])[0])
    if np.diff(zeta).min(initial=np.inf) < _TIED:
        raise InputError(
            f"point has tied eigenvalues, {np.exp(zeta[::-1])}, so the expected Hessian is "
            "singular; use problem.inverse_hessian, which is damped"
        )
    # The damping goes with the gradient, and the expected problem has none at this point.
    return expected.inverse_hessian(point, tangent_vector)


def efficient_score(problem: RemlProblem, point: Point) -> Any:
    """−H⁻¹(θ; θ) ∇L(θ), a tangent vector. At the truth it is the estimate's error, by (11)–(12)."""
    problem.check_point(point)
    return -inverse_expected_hessian(problem, point, problem.riemannian_gradient(point))


def one_step_estimator(problem: RemlProblem, point: Point) -> Any:
    """The point that :func:`efficient_score` leads to.

    From the truth it is within O(M/n) of the REML estimate in the matrix case (Theorem 4).
    """
    return problem.manifold.retraction(point, efficient_score(problem, point))


def _moments(block: Block, truth: Parameters) -> Block:
    """Put in place of the values some rows whose sums of squares and products are the truth's."""
    m, root, layout = len(block.design), np.sqrt(block.weight), truth.layout
    levels = block.evaluate(layout.to_rows(truth.flat))
    variance: Any = truth.noise_level
    outside = (block.n_points - m) * variance
    if block.rows is not None:
        variance, outside = block.rows.present * sum(variances(block.rows, truth.noise)), 0.0
    noise = np.broadcast_to(np.sqrt(variance) * np.eye(m)[:, :, None], (m, *levels.shape[1:]))
    # The mean is the last of the levels, and so the last row. Without one, it does not matter.
    last = np.eye(m + len(levels), 1)[::-1]
    values = root * np.concatenate([noise, levels])
    return replace(block, values=values, outside=last * root**2 * outside, mean_scale=last * root)
