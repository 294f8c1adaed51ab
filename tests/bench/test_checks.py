import numpy as np
import pymanopt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pymanopt.manifolds import Euclidean, Sphere

import reml_manifold as rm
from problems.general import problems
from reml_manifold.bench.verdict import lowest_curvature

GENERAL = problems(0)


def quartic(manifold, gradient=1.0, hessian=1.0, scale=1.0, twist=0.0, kind="euclidean"):
    """A problem whose derivatives are these multiples of the true ones."""
    weights, function = scale * np.arange(1.0, 6), pymanopt.function.numpy(manifold)
    oracles = {f"{kind}_gradient": function(lambda x: gradient * 4 * weights * x**3)}
    if hessian:
        oracles[f"{kind}_hessian"] = function(
            lambda x, v: (
                hessian * 12 * weights * x**2 * v + twist * (np.roll(v, 1) - np.roll(v, -1))
            )
        )
    return pymanopt.Problem(manifold, function(lambda x: weights @ x**4), **oracles)


def failures(problem, **options):
    check = rm.check_derivatives(problem, **options)
    assert check.ok == bool(check) == check.table["ok"].all()
    return list(check.table.index[~check.table["ok"]])


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(-8, 8), st.sampled_from([Sphere, Euclidean]))
def test_small_slips_are_caught_at_any_scale(seed, power, kind):
    def failed(**slip):
        return failures(quartic(kind(5), scale=10.0**power, **slip), seed=seed)

    assert failed() == []
    assert "gradient" in failed(gradient=1.001)
    assert failed(hessian=1.01) == ["Hessian"]


def test_each_other_row_has_its_fault():
    assert failures(quartic(Euclidean(5), twist=0.1)) == ["Hessian is symmetric"]
    assert "gradient is tangent" in failures(quartic(Sphere(5), kind="riemannian"))
    assert len(rm.check_derivatives(quartic(Sphere(5), hessian=None)).table) == 2


@pytest.mark.parametrize("name", sorted(set(GENERAL) - {"low-rank PSD", "packing"}))
@pytest.mark.filterwarnings("ignore:Output seems independent")
def test_autograd_passes_on_pymanopts_manifolds(name):
    # One left out is slow. On the other, the elliptope, Pymanopt's own projection is not one.
    assert failures(GENERAL[name]) == []


@pytest.mark.parametrize("metric", ["euclidean", "canonical"])
@pytest.mark.parametrize("name", ["sparse-quiet", "sparse-errors", "dense-grid", "matrix-small"])
def test_the_catalogue_passes_with_the_expected_slopes(name, metric):
    check = rm.check_derivatives(rm.catalogue.load(name, metric=metric, retraction="qr"))
    assert check.ok
    assert_allclose(check.table.loc[["gradient", "Hessian"], "slope"], [2, 3], atol=0.3)


def test_the_spectrum_at_an_eigenvector(sphere):
    assert_allclose(rm.hessian_spectrum(sphere, np.eye(4)[2]), [-2, 2, 4])
    assert_allclose(lowest_curvature(sphere, np.eye(4)[2])[0], -2)
    with pytest.raises(rm.InputError, match="point of the Sphere") as caught:
        rm.hessian_spectrum(sphere, np.ones(4))
    assert caught.value.option == "point"


def test_the_spectrum_on_complex_subspaces():
    manifold, values = pymanopt.manifolds.ComplexGrassmann(3, 1), np.array([[1.0], [2], [5]])
    cost = pymanopt.function.autograd(manifold)(lambda x: (values * abs(x + 1e-20) ** 2).sum())
    spectrum = rm.hessian_spectrum(pymanopt.Problem(manifold, cost), np.eye(3, 1) + 0j)
    assert_allclose(spectrum, [2, 2, 8, 8])


@pytest.mark.parametrize("metric", ["euclidean", "canonical"])
def test_the_closed_form_inverts_the_expected_hessian(metric):
    problem = rm.catalogue.load("matrix-small", metric=metric)
    point = rm.Newton().run(problem).point
    expected = rm.expected_problem(problem, point)
    ones = np.ones(problem.manifold.dim)
    assert_allclose(rm.hessian_spectrum(expected, point, preconditioned=True), ones)
    plain = rm.hessian_spectrum(expected, point)
    assert plain[-1] > 10 * plain[0] > 0
