import numpy as np
import pymanopt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import expm

import reml_manifold as rm
from problems.theory.identities import taylor_remainders
from reml_manifold.bench.catalogue import CATALOGUE
from reml_manifold.bench.seeding import random_start
from reml_manifold.data.simulation import random_frame

SHAPES = st.sampled_from([(2, 1), (6, 1), (2, 2), (4, 4), (5, 4), (6, 3), (12, 3), (30, 8)])
SEEDS = st.integers(0, 10**6)
quick = settings(derandomize=True, deadline=None, max_examples=60)


def draw(shape, seed):
    """A manifold, a point and two unit tangent vectors."""
    manifold, rng = rm.CanonicalStiefel(*shape), np.random.default_rng(seed)
    point = random_frame(*shape, rng)
    vectors = [manifold.projection(point, rng.normal(size=shape)) for _ in range(2)]
    return manifold, point, *(vector / manifold.norm(point, vector) for vector in vectors)


@quick
@given(SHAPES, SEEDS, st.floats(0, 2.5))
def test_log_undoes_exp(shape, seed, length):
    manifold, point, vector, _ = draw(shape, seed)
    end = manifold.exp(point, length * vector)
    assert_allclose(manifold.log(point, end), length * vector, atol=1e-9)
    assert_allclose([manifold.dist(point, end), manifold.dist(end, point)], length, atol=1e-9)
    middle = manifold.exp(point, length / 2 * vector)
    assert_allclose(manifold.pair_mean(point, end), middle, atol=1e-9)


@quick
@given(SHAPES, SEEDS)
def test_exp_is_a_rotation_of_the_whole_space(shape, seed):
    manifold, point, vector, _ = draw(shape, seed)
    half = (vector - point @ (point.T @ vector) / 2) @ point.T
    assert_allclose(manifold.exp(point, 3 * vector), expm(3 * (half - half.T)) @ point, atol=1e-12)


@quick
@given(SHAPES, SEEDS)
def test_retraction_and_transport(shape, seed):
    manifold, point, vector, other = draw(shape, seed)
    near = manifold.retraction(point, 1e-3 * vector)
    assert_allclose(near, manifold.exp(point, 1e-3 * vector), atol=1e-9, rtol=0)
    far = manifold.retraction(point, 50 * vector)
    assert_allclose(far.T @ far, np.eye(shape[1]), atol=1e-12)
    inside = far.T @ manifold.transport(point, far, other)
    assert_allclose(inside, -inside.T, atol=1e-12)


@quick
@given(SHAPES, SEEDS)
def test_conversions_give_the_derivatives_along_geodesics(shape, seed):
    manifold, point, vector, other = draw(shape, seed)
    weights = np.random.default_rng(seed + 1).normal(size=shape)
    cost = pymanopt.function.autograd(manifold)(lambda B: (weights * B**3).sum())
    problem = pymanopt.Problem(manifold, cost)
    before, here, after = (cost(manifold.exp(point, t * vector)) for t in (-1e-4, 0, 1e-4))
    product = problem.riemannian_hessian(point, vector)
    slope = manifold.inner_product(point, problem.riemannian_gradient(point), vector)
    assert_allclose(slope, (after - before) / 2e-4, atol=1e-6)
    bend = manifold.inner_product(point, product, vector)
    assert_allclose(bend, (after + before - 2 * here) / 1e-8, atol=1e-5)
    mirrored = manifold.inner_product(point, problem.riemannian_hessian(point, other), vector)
    assert_allclose(manifold.inner_product(point, product, other), mirrored, atol=1e-12)


def test_steps_of_low_rank_and_random_vectors():
    manifold, point = rm.CanonicalStiefel(6, 3), np.eye(6, 3)
    vector = np.zeros((6, 3))
    vector[0, 1], vector[1, 0], vector[4, 2] = 0.7, -0.7, 0.4
    assert_allclose(manifold.log(point, manifold.exp(point, vector)), vector, atol=1e-12)
    assert_allclose(manifold.norm(point, manifold.random_tangent_vector(point)), 1)


@pytest.mark.parametrize(
    ("shape", "signs"), [((5, 1), [-1]), ((6, 2), [1, -1]), ((6, 2), [-1, -1]), ((2, 2), [1, -1])]
)
def test_opposite_points_are_too_far_apart(shape, signs):
    manifold, point, *_ = draw(shape, 0)
    with pytest.raises(ValueError, match="too far apart"):
        manifold.log(point, point * signs)


def test_log_refuses_what_is_off_the_manifold():
    manifold, point, *_ = draw((5, 2), 0)
    with pytest.raises(ValueError, match="point_b must have orthonormal columns"):
        manifold.log(point, 2 * point)
    with pytest.raises(ValueError, match=r"point_a must have the shape \(5, 2\)"):
        manifold.dist(point.T, point)


@pytest.mark.parametrize("metric", ["euclidean", "canonical"])
@pytest.mark.parametrize("name", ["sparse-small", "dense-grid", "matrix-small"])
def test_taylor_remainders_of_the_three_losses(name, metric):
    problem = CATALOGUE[name].problem(metric=metric)
    point = random_start(problem, 0)
    direction = problem.manifold.projection(point, random_start(problem, 1))
    remainders = taylor_remainders(problem, point, direction, np.array([1e-2, 1e-3]))
    assert_allclose(np.log10(remainders[:, 0] / remainders[:, 1]), [2, 3], atol=0.1)


@pytest.mark.parametrize("retraction", ["cayley", "exp", "polar", "qr"])
def test_several_frames_act_as_each_alone(retraction):
    one, many = (rm.CanonicalStiefel(5, 2, k=k, retraction=retraction) for k in (1, 3))
    points, vectors, others = map(
        np.stack, zip(*(draw((5, 2), s)[1:] for s in range(3)), strict=True)
    )
    cases = {
        "retraction": (points, vectors),
        "exp": (points, vectors),
        "log": (points, many.exp(points, vectors)),
        "euclidean_to_riemannian_hessian": (points, points + others, others, vectors),
    }
    for name, arguments in cases.items():
        assert_allclose(getattr(many, name)(*arguments), list(map(getattr(one, name), *arguments)))
    assert_allclose(many.dist(points, many.exp(points, vectors)), np.sqrt(3))
    assert many.dim == 3 * one.dim
