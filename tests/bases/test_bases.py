import numpy as np
import pytest
from scipy.integrate import quad_vec, simpson
from scipy.interpolate import BSpline

import reml_manifold as rm
from reml_manifold.bases import WarpedBasis
from reml_manifold.selection.spacing import clock_for

TIMES = np.linspace(0, 1, 4001)
BASES = [
    *(rm.BSplineBasis(size) for size in (1, 2, 3, 4, 9, 30)),
    *(rm.FourierBasis(size) for size in (1, 4, 9)),
    rm.BSplineBasis(knots=[0.05, 0.1, 0.3, 0.8]),
    WarpedBasis(2, 0.0, 0.05),
    WarpedBasis(9, 0.2, 0.1, tail=2),
]


@pytest.mark.parametrize("basis", BASES, ids=repr)
def test_is_orthonormal(basis):
    values = basis(TIMES)
    gram = simpson(values[:, :, None] * values[:, None], x=TIMES, axis=0)
    np.testing.assert_allclose(gram, np.eye(basis.size), atol=1e-7)


@pytest.mark.parametrize("basis", BASES, ids=repr)
def test_many_times_give_what_few_do(basis):
    np.testing.assert_allclose(basis(TIMES)[::50], basis(TIMES[::50]), atol=1e-11)


@pytest.mark.parametrize("basis", BASES, ids=repr)
def test_refined_basis_contains_it(basis):
    fine = basis.refined(basis.size + 7)
    assert fine.size >= basis.size + 7
    np.testing.assert_allclose(fine(TIMES) @ fine.overlap(basis), basis(TIMES), atol=1e-9)


def test_splines_span_those_on_equally_spaced_knots():
    spline = BSpline([0, 0, 0, 0, 1 / 3, 2 / 3, 1, 1, 1, 1], [1.0, -2, 3, 0, 5, 1], 3)(TIMES)
    assert np.linalg.lstsq(rm.BSplineBasis(6)(TIMES), spline)[1] < 1e-20


def test_roughness_is_the_integral_of_the_squared_third_derivative():
    basis = rm.BSplineBasis(8)
    quadratic, cubic = np.linalg.lstsq(basis(TIMES), TIMES[:, None] ** [2, 3])[0].T
    assert np.sum((basis.roughness_root @ cubic) ** 2) == pytest.approx(36)
    assert np.abs(basis.roughness_root @ quadratic).max() < 1e-9
    sine = rm.FourierBasis(3).roughness_root[:, 1]
    assert sine @ sine == pytest.approx((2 * np.pi) ** 6)


@pytest.mark.parametrize("size", [0, 2.5, 501, "8"])
def test_refuses_a_bad_size(size):
    with pytest.raises(ValueError, match="limit of 500"):
        rm.BSplineBasis(size)


@pytest.mark.parametrize("basis", BASES, ids=repr)
@pytest.mark.parametrize("order", [1, 2, 3])
def test_derivatives_are_differences_inside_and_past_the_domain(basis, order):
    times, step = np.array([-0.3, 0.013, 0.26, 0.71, 0.99, 1.4]), 1e-6
    change = basis.continued(times + step, order - 1) - basis.continued(times - step, order - 1)
    exact = basis.continued(times, order)
    np.testing.assert_allclose(change / (2 * step), exact, atol=1e-5 * (1 + np.abs(exact).max()))


def test_uneven_knots_give_scipys_splines_at_many_times():
    knots = [0.01, 0.05, 0.6]
    spline = BSpline([0] * 4 + knots + [1] * 4, [1.0, -2, 3, 0, 5, 1, 2], 3)(TIMES)
    assert np.linalg.lstsq(rm.BSplineBasis(knots=knots)(TIMES), spline)[1] < 1e-20


@pytest.mark.parametrize("tail", [1, 2])
def test_a_very_uneven_clock_keeps_the_basis_orthonormal(tail):
    basis = WarpedBasis(12, 0.0, 2.0**-13, tail)
    gram = quad_vec(lambda t: np.outer(basis(t), basis(t)), 0, 1, points=basis.breaks[1:-1])[0]
    np.testing.assert_allclose(gram, np.eye(12), atol=1e-7)


def test_a_basis_is_a_value():
    assert rm.BSplineBasis(knots=[0.25, 0.5, 0.75]) == rm.BSplineBasis(7) != rm.FourierBasis(7)
    assert len({*BASES, *(type(basis)(**basis.arguments) for basis in BASES)}) == len(BASES)


@pytest.mark.parametrize("knots", [[0.5, 0.2], [0, 0.5], [0.5, 2], [[0.5]], ["a"], [np.nan]])
def test_refuses_bad_knots(knots):
    with pytest.raises(rm.InputError, match="knots must be rising"):
        rm.BSplineBasis(knots=knots)


def test_only_a_design_that_thins_out_gets_a_clock():
    rng = np.random.default_rng(0)
    even = [
        rng.random(500),
        np.tile([0, 0.5, 1], 50),
        np.append(rng.random(99), 3 + rng.random(99)) / 4,
    ]
    assert [clock_for(times) for times in even] == [None] * 3
    for times in np.tile(np.geomspace(1e-3, 1, 9), 20), 1 - rng.random(500) ** 4:
        readings = np.sort(clock_for(times)(times))
        assert np.abs(readings - np.linspace(0, 1, len(times))).max() < 0.15
