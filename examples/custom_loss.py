"""Swap the Gaussian loss for a multivariate t, which a few wild curves cannot pull about."""

from dataclasses import replace
from typing import Any

import autograd.numpy as np
import pymanopt

import reml_manifold as rm
from reml_manifold.losses.reference import gaussian_terms

FREEDOM = 4

truth = rm.Truth.sines([1.0, 0.4])
curves = rm.simulate(300, truth, n_points=(4, 10), seed=1).curves
wild = np.repeat(np.arange(len(curves)) < 15, curves.counts)
noise = 4 * np.random.default_rng(2).standard_normal(len(wild))
curves = replace(curves, values=curves.values + wild * noise)

gaussian = rm.sparse_problem(curves, n_components=2, n_basis=6, domain=(0, 1))


@pymanopt.function.autograd(gaussian.manifold)
def student_cost(B: Any, x: Any) -> Any:
    """The Gaussian loss, with each distance d = eᵀΣ⁻¹e replaced by (ν + m) log(1 + d/ν)."""
    total = 0.0
    for block in gaussian.blocks:
        distance, log_determinant = gaussian_terms(block, B, *gaussian.unpack(x))
        tails = (FREEDOM + block.n_points[:, None]) * np.log1p(distance / FREEDOM)
        total = total + np.sum(tails) + np.sum(block.weight * log_determinant)
    return total / (2 * len(curves))


# Autograd supplies the derivatives, and the Gaussian closed form still makes a good preconditioner.
student = pymanopt.Problem(gaussian.manifold, student_cost, preconditioner=gaussian.inverse_hessian)

times = np.linspace(0, 1, 201)
for name, problem in {"Gaussian": gaussian, "Student's t": student}.items():
    result = rm.Newton().run(problem, initial_point=gaussian.initial_point())
    fitted, true = rm.BSplineBasis(6)(times) @ result.point[0], truth.eigenfunctions(times)
    fitted *= np.sign(np.sum(fitted * true, axis=0))
    errors = np.sqrt(np.mean((fitted - true) ** 2, axis=0))
    print(f"{name:<12} converged: {result.converged}   eigenfunction errors: {errors.round(3)}")
