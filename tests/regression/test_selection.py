"""The projections and the rules, against their formulas written out naively."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import reml_manifold as rm
from reml_manifold.regression import dimension, projection
from reml_manifold.regression.projection import Moments, Projections

quick = settings(derandomize=True, max_examples=15, deadline=None)


def draw(seed, n=60, size=6):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, size)) @ np.triu(rng.random((size, size)) + np.eye(size))
    y = x[:, 0] - x[:, 1] + rng.standard_normal(n)
    x, y = x - x.mean(0), y - y.mean()
    return x, y, Moments.accumulate(np.array_split(np.column_stack([x, y]), 3))


def contrasts(betas, metric, penalty):
    size = len(penalty)
    betas = [np.pad(beta, (0, len(metric) - len(beta))) for beta in betas]
    distance = [[(a - b) @ metric @ (a - b) for a in betas] for b in betas]
    return [max(distance[m][k] - penalty[k] for k in range(m, size)) for m in range(size)]


@quick
@given(st.integers(0, 1000))
def test_every_dimension_is_least_squares(seed):
    x, y, moments = draw(seed)
    projections = Projections.solve(moments, 0)
    for m in range(1, 7):
        beta, squares = np.linalg.lstsq(x[:, :m], y)[:2]
        assert_allclose(projections.coefficients(m), beta, atol=1e-8)
    assert projections.noise_variance == pytest.approx(squares[0] / (60 - 7))


@quick
@given(st.integers(0, 1000), st.sampled_from([0, 4]), st.sampled_from([2, 6]))
def test_damping_maximises_the_restricted_likelihood(seed, power, size):
    x, y, moments = draw(seed, size=size)
    shape = np.arange(1.0, size + 1) ** power

    def deviance(damping):
        covariance = np.eye(60) + (x / damping) @ x.T / 60
        squares = y @ np.linalg.solve(covariance, y) / (y @ y)
        return 59 * np.log(squares) + np.linalg.slogdet(covariance)[1]

    least, damping = projection._best_multiple(moments, shape)
    assert least == pytest.approx(deviance(damping))
    assert least < min(deviance(damping * factor) for factor in (0.1, 0.4, 2.5, 10))


@quick
@given(st.integers(0, 1000), st.booleans(), st.booleans())
def test_calibrated_contrast(seed, prediction, tuned):
    projections = Projections.solve(draw(seed)[2], None if tuned else 0)
    metric = projections.damped if prediction else np.diag(np.arange(1.0, 7) ** 2)
    chosen = dimension.calibrated_rule(projections, None if prediction else metric, tuned)
    betas = [projections.coefficients(m) for m in range(1, 7)]
    assert_allclose(chosen.contrast, contrasts(betas, metric, chosen.penalty), atol=1e-10)
    assert np.all(np.diff(chosen.penalty) >= 0)


def test_prediction_rule_without_damping_is_mallows_cp(dense):
    curves = rm.Curves.from_wide(dense.matrix[:, ::5], dense.grid[::5])
    fit = rm.FunctionalRegression(shrinkage=0).fit(curves, dense.y)
    x = np.trapezoid(dense.matrix[:, ::5, None] * dense.cosines(dense.grid[::5]), axis=1)
    x, y = x - x.mean(0), dense.y - dense.y.mean()
    squares = np.array([np.linalg.lstsq(x[:, :m], y)[1][0] for m in range(1, 10)])
    assert fit.dimension_ == 1 + np.argmin(squares + 2 * squares[-1] / 110 * np.arange(1, 10))


@pytest.mark.parametrize("units", [1.0, 0.2, 30.0])
def test_paper_rule_to_the_letter(make_dense, units):
    n, data = 2500, make_dense(2500)
    x, y = units * (data.coefficients - data.coefficients.mean(0)), data.y - data.y.mean()
    gram, cross, weights = x.T @ x / n, x.T @ y / n, np.arange(1.0, 8) ** 0.5
    betas, penalty, largest = [], [], 0
    for m in range(1, 8):
        inverse, root = np.linalg.inv(gram[:m, :m]), np.diag(weights[:m] ** 0.5)
        norm = np.linalg.norm(inverse, 2)
        if m > 1 and m * weights[m - 1] * norm > n / (1 + np.log(n)):
            break
        betas.append(inverse @ cross[:m] * (norm <= n))
        largest = max(largest, np.linalg.norm(root @ inverse @ root, 2))
        delta = m * largest * np.log(max(largest, m + 2)) / np.log(m + 2)
        penalty.append(14 * 96 * 2 * (y @ y / n + cross[:m] @ inverse @ cross[:m]) * delta / n)
    curves = rm.Curves.from_wide(units * data.matrix, data.grid)
    fit = rm.FunctionalRegression(risk=np.sqrt, rule="paper").fit(curves, data.y)
    assert_allclose(fit.selection_["penalty"], penalty, rtol=1e-8)
    assert_allclose(fit.selection_["contrast"], contrasts(betas, np.diag(weights), penalty))
    assert_allclose(fit.model_.coefficients, betas[fit.dimension_ - 1])


def test_paper_threshold_zeroes_an_unstable_slope(dense):
    curves = rm.Curves.from_wide(1e-3 * dense.matrix, dense.grid)
    fit = rm.FunctionalRegression(rule="paper").fit(curves, dense.y)
    assert not fit.slope(dense.grid).any()
    assert_allclose(fit.predict(curves), dense.y.mean())


@pytest.mark.parametrize("shrinkage", ["auto", 0])
@pytest.mark.parametrize("risk", ["prediction", "slope", "derivative", "curvature", [1, 2, 3, 4]])
def test_each_risk_finds_the_true_dimension(make_dense, risk, shrinkage):
    data = make_dense(400, noise=0.05, seed=3)
    fit = rm.FunctionalRegression(risk=risk, shrinkage=shrinkage).fit(data.curves, data.y)
    assert 3 <= fit.dimension_ <= 5
    assert_allclose(fit.slope(data.grid), data.slope(data.grid), atol=0.07)


def test_derivative_risks_are_the_sobolev_weights(dense):
    for risk, power in (("slope", None), ("derivative", 2), ("curvature", 4)):
        weights = 1 + np.arange(41.0) ** power if power else np.ones(41)
        named, given = (
            rm.FunctionalRegression(risk=r).fit(dense.curves, dense.y) for r in (risk, weights)
        )
        assert_allclose(named.selection_, given.selection_, rtol=1e-6, atol=1e-9)
