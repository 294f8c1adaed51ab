import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import reml_manifold as rm
from problems.theory.identities import expansion
from reml_manifold.bench.seeding import random_start

METRICS = ["euclidean", "canonical"]


def flat(vector):
    return np.concatenate([part.ravel() for part in vector])


@pytest.mark.parametrize("fit_mean", [True, False])
@pytest.mark.parametrize(("n_points", "grid"), [((1, 6), False), ((3, 15), False), (12, True)])
def test_divergence_matches_dense_algebra(n_points, grid, fit_mean):
    curves = rm.simulate(25, n_points=n_points, grid=grid).curves
    problem = rm.sparse_problem(curves, 2, 5, domain=(0, 1), fit_mean=fit_mean, smoothing=1.0)
    points, total = [random_start(problem, seed) for seed in (0, 1)], 0.0

    def moments(design, point):
        zeta, log_noise, mean = problem.unpack(point[1])
        factor = design @ point[0] * np.exp(zeta / 2)
        return design @ mean, factor @ factor.T + np.exp(log_noise) * np.eye(len(design))

    for times in np.split(curves.times, curves.offsets[1:-1]):
        (centre, true), (mean, model) = (moments(rm.BSplineBasis(5)(times), p) for p in points)
        ratio, gap = np.linalg.solve(model, true), mean - centre
        total += np.trace(ratio) - len(times) - np.linalg.slogdet(ratio)[1]
        total += gap @ np.linalg.solve(model, gap)
    assert_allclose(rm.kl_divergence(problem, *points), total / 50)
    assert rm.kl_divergence(problem, points[0], points[0]) == 0


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("n_basis", [5, 40])
def test_expected_hessian_is_the_curvature_of_the_divergence(metric, n_basis):
    problem = rm.sparse_problem(rm.simulate(30).curves, 2, n_basis, metric=metric)
    manifold, truth = problem.manifold, random_start(problem, 0)
    vector = manifold.projection(truth, random_start(problem, 1))
    ends = [manifold.exp(truth, step * vector) for step in (1e-4, -1e-4)]
    bend = manifold.inner_product(truth, vector, rm.expected_hessian(problem, truth, vector))
    assert_allclose(sum(rm.kl_divergence(problem, truth, e) for e in ends) / 1e-8, bend, rtol=1e-5)
    assert_allclose(
        flat(rm.expected_problem(problem, truth).riemannian_gradient(truth)), 0, atol=1e-11
    )


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 999), st.integers(3, 9), st.floats(0.1, 10), st.sampled_from(METRICS))
def test_closed_form_inverts_the_expected_hessian(seed, size, signal, metric):
    values = rm.simulate_matrix(20, size, [3], seed=seed).observations
    problem = rm.matrix_problem(values, 3, signal=signal, noise_variance=0.7, metric=metric)
    point = random_start(problem, seed)
    vector = problem.manifold.projection(point, random_start(problem, seed + 1))
    product = rm.expected_hessian(problem, point, vector)
    restored = rm.inverse_expected_hessian(problem, point, product)
    assert_allclose(flat(restored), flat(vector), atol=1e-7)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("eigenvalues", [[8, 4, 2], [2.1, 2, 0.1]])
def test_efficient_score_is_corollary_3(metric, eigenvalues):
    sample = rm.simulate_matrix(500, 60, eigenvalues)
    problem = rm.matrix_problem(sample.observations, 3, metric=metric)
    score = rm.efficient_score(problem, [sample.eigenvectors, np.log(eigenvalues)])
    assert_allclose(score[0], -expansion(sample), atol=1e-12)
    variances = np.square(sample.observations @ sample.eigenvectors).mean(axis=0)
    assert_allclose(score[1], (variances - 1) / eigenvalues - 1, atol=1e-12)


@pytest.mark.parametrize("metric", METRICS)
def test_one_step_is_near_pca_and_is_the_solvers_first(metric):
    sample = rm.simulate_matrix(40_000, 10, [8, 4, 2])
    problem = rm.matrix_problem(sample.observations, 3, metric=metric)
    truth = [sample.eigenvectors, np.log(sample.eigenvalues)]
    step = rm.one_step_estimator(problem, truth)
    first = rm.ScoreNewton(max_iterations=1).run(problem, initial_point=truth).point
    assert_allclose(flat(step), flat(first), atol=1e-12)
    pca = np.linalg.svd(sample.observations, full_matrices=False)[2][:3].T
    pca *= np.sign(np.diag(pca.T @ truth[0]))
    assert np.linalg.norm(step[0] - pca) < 0.03 * np.linalg.norm(truth[0] - pca)


def test_ties_are_refused_but_the_solvers_form_is_damped():
    sample = rm.simulate_matrix(200, 6, [2, 2])
    problem, tied = rm.matrix_problem(sample.observations, 2), [sample.eigenvectors, np.ones(2)]
    with pytest.raises(ValueError, match="tied eigenvalues"):
        rm.efficient_score(problem, tied)
    gradient = problem.riemannian_gradient(tied)
    step = problem.inverse_hessian(tied, gradient)
    assert 0 < problem.manifold.inner_product(tied, gradient, step) < 10
