import pickle
from dataclasses import replace

import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import reml_manifold as rm
from reml_manifold.bench.catalogue import CATALOGUE
from reml_manifold.bench.seeding import random_direction, random_start
from reml_manifold.optimizers.derivatives import flattened

NAMES = ["sparse-small", "sparse-errors", "sparse-weights", "dense-grid", "dense-irregular"]
PROBLEMS = {name: rm.catalogue.load(name) for name in [*NAMES, "matrix-basis"]}


def oracles(problem, point):
    product = problem.riemannian_hessian(point, random_direction(problem.manifold, point))
    return flattened([problem.cost(point), problem.riemannian_gradient(point), product])


def lopsided(B, x):
    """It depends on the order and the signs of the components."""
    return anp.sum((B[:, 0] - 0.3) ** 4) + 0.1 * anp.exp(x[1]) * B[0, 1]


def linear(B, x):
    return 0.01 * x[0]


@pytest.mark.parametrize("options", [{}, {"metric": "canonical"}, {"derivatives": "autograd"}])
def test_a_penalty_is_what_autograd_makes_of_the_sum(options):
    problem = rm.catalogue.load("sparse-small", **options)
    point = random_start(problem, 0)
    before, penalised = oracles(problem, point), problem.with_penalty(lopsided).with_penalty(linear)

    @pymanopt.function.autograd(problem.manifold)
    def cost(B, x):
        return problem.reference_cost(B, x) + lopsided(B, x) + linear(B, x)

    whole = pymanopt.Problem(problem.manifold, cost)
    assert_allclose(oracles(penalised, point), oracles(whole, point), atol=1e-9)
    assert_allclose(oracles(problem, point), before)
    assert penalised.optimum is None
    for solver in (rm.Newton, rm.ScoreNewton):
        result = solver().run(penalised)
        assert problem.manifold.norm(result.point, whole.riemannian_gradient(result.point)) < 1e-6


@pytest.mark.parametrize("penalty", [0.1, lambda B, x: x, lambda B, x: None])
def test_a_penalty_must_give_a_number(penalty):
    with pytest.raises(rm.InputError, match="penalty must"):
        PROBLEMS["sparse-small"].with_penalty(penalty)


@settings(max_examples=30)
@given(st.sampled_from(list(PROBLEMS)), st.lists(st.integers(0, 99), min_size=12, max_size=40))
def test_a_batch_is_the_problem_on_those_curves(name, indices):
    problem, instance = PROBLEMS[name], CATALOGUE[name]
    options = instance.options | (
        {} if name.startswith("matrix") else {"domain": instance.data.domain}
    )
    rebuilt = instance.builder(instance.data[indices], instance.n_components, **options)
    point, batch = random_start(problem, 0), problem.batch(indices)
    assert batch.n_curves == len(indices)
    assert_allclose(oracles(batch, point), oracles(rebuilt, point), rtol=1e-7, atol=1e-8)
    assert_allclose(batch.batch([3, 1]).cost(point), problem.batch(indices[3:0:-2]).cost(point))


def test_batches_average_to_the_whole_with_its_penalties():
    problem = rm.sparse_problem(rm.simulate(60).curves, 2, 6, smoothing=0.01).with_penalty(lopsided)
    point, group = random_start(problem, 0), np.arange(60) % 3
    parts = [oracles(problem.batch(group == number), point) for number in range(3)]
    assert_allclose(np.mean(parts, axis=0), oracles(problem, point), atol=1e-9)


def test_positions_count_curves_of_weight_zero():
    curves = replace(rm.simulate(30).curves, weights=np.arange(30.0) % 2)
    problem = rm.sparse_problem(curves, 2, 5)
    point, rebuilt = (
        random_start(problem, 0),
        rm.sparse_problem(curves[1:20:2], 2, 5, domain=(0, 1)),
    )
    assert_allclose(problem.batch(slice(20)).cost(point), rebuilt.cost(point))
    for indices in ([0, 2], [], [30], [0.5], 3, [[1]], [True, False]):
        with pytest.raises(rm.InputError, match="indices"):
            problem.batch(indices)


@pytest.mark.parametrize("name", PROBLEMS)
def test_problems_pickle(name):
    problem = rm.catalogue.load(name, metric="canonical", retraction="exp")
    point = problem.initial_point()
    variants = [problem.batch([1, 2]).with_penalty(lopsided), rm.expected_problem(problem, point)]
    for each in (problem, *variants):
        expected = oracles(each, point)
        copy = pickle.loads(pickle.dumps(each))
        assert_allclose(oracles(copy, point), expected)
        assert copy.optimum == each.optimum
        assert_allclose(flattened(copy.initial_point()), flattened(each.initial_point()))


@pytest.mark.parametrize("metric", ["euclidean", "canonical"])
def test_the_retractions_differ_and_reach_one_optimum(metric):
    ends = set()
    for retraction in ("polar", "qr", "cayley", "exp"):
        problem = rm.catalogue.load("matrix-small", metric=metric, retraction=retraction)
        manifold, point = problem.manifold, problem.initial_point()
        step = random_direction(manifold, point)
        near = manifold.retraction(point, 1e-5 * step)
        assert_allclose(flattened(near), flattened(point + 1e-5 * step), atol=1e-9)
        ends.add(round(manifold.retraction(point, step)[0].sum(), 8))
        assert_allclose(rm.TrustRegions().run(problem).cost, problem.optimum)
    assert len(ends) == 4
    with pytest.raises(rm.InputError, match="retraction must be one of"):
        rm.catalogue.load("matrix-small", retraction="svd")


def test_tangent_vectors_add_in_place():
    problem = PROBLEMS["sparse-small"]
    total = gradient = problem.riemannian_gradient(random_start(problem, 0))
    total += gradient
    total *= 0.5
    assert_allclose(flattened(total), flattened(gradient))
