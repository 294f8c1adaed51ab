import numpy as np
import pytest
from scipy.integrate import simpson
from scipy.interpolate import BSpline

import reml_manifold as rm

TIMES = np.linspace(0, 1, 4001)
BASES = [rm.BSplineBasis(size) for size in (1, 2, 3, 4, 9, 30)] + [
    rm.FourierBasis(size) for size in (1, 4, 9)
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
