"""Sparse, noisy curves, against the model that made them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import reml_manifold as rm
from problems.slopes.intervals import THREE, Design
from reml_manifold.regression import batches, training

TIMES = np.linspace(0, 1, 401)


def test_close_to_the_true_model_with_honest_intervals():
    rng, design = np.random.default_rng(0), Design(THREE, 500, (2, 10))
    fit = rm.FunctionalRegression().fit(*design.draw(500, rng))
    curves, y = design.draw(4000, rng)
    band = fit.predict_interval(curves)
    assert (fit.route_, fit.basis_) == ("fpca", "eigen")
    assert np.std(band["fit"] - y) < 1.05 * np.std(design.oracle(curves) - y)
    assert np.sqrt(fit.noise_variance_) == pytest.approx(design.noise, abs=0.06)
    covered = (band["lower"] < y) & (y < band["upper"])
    for group in (curves.counts <= 3, curves.counts >= 9):
        assert 0.92 < covered[group].mean() < 0.98


def test_slope_is_recovered(sparse, sparse_fit):
    truth = sparse.sample.truth.eigenfunctions(TIMES) @ sparse.weights
    assert np.linalg.norm(sparse_fit.slope(TIMES) - truth) < 0.15 * np.linalg.norm(truth)


@pytest.mark.parametrize("basis", ["eigen", "cosine", "fourier"])
def test_prediction_is_the_integral_of_the_expected_curve(sparse, sparse_fit, basis):
    frame = sparse.curves.to_frame().eval("time = 100 + 7 * time").eval("value = 1000 * value")
    fit = rm.FunctionalRegression(basis, domain=(100, 107)).fit(frame, sparse.y)
    times, fpca = 100 + 7 * TIMES, fit.fpca_
    expected = fpca.mean(times) + fpca.transform(frame).to_numpy() @ fpca.eigenfunctions(times).T
    integral = np.trapezoid(expected * fit.slope(times), times)
    assert_allclose(fit.predict(frame), fit.intercept_ + integral, atol=2e-3)
    assert np.std(fit.predict(frame) - sparse_fit.predict(sparse.curves)) < 0.1
    assert_allclose(
        np.gradient(fit.slope(times), times)[1:-1], fit.slope(times, 1)[1:-1], atol=1e-6
    )


def test_a_subject_without_visits_gets_the_population(sparse, sparse_fit):
    band = sparse_fit.predict_interval(rm.Curves.from_lists([[], [0.5]], [[], [2.0]], ["a", "b"]))
    assert band.loc["a", "fit"] == pytest.approx(sparse.y.mean(), abs=0.1)
    half = band["upper"] - band["fit"]
    assert half["a"] == pytest.approx(1.96 * sparse.y.std(), rel=0.1)
    assert half["b"] < half["a"]


def test_blocks_do_not_change_predictions(sparse, sparse_fit, monkeypatch):
    whole = sparse_fit.predict_interval(sparse.curves)
    monkeypatch.setattr(batches, "BLOCK_CELLS", 1000)
    assert_allclose(sparse_fit.predict_interval(sparse.curves), whole)


def test_the_reml_fit_may_see_only_some_of_the_curves(sparse, sparse_fit, monkeypatch):
    monkeypatch.setattr(training, "_FPCA_SAMPLE", (250, 10**6))
    fit = rm.FunctionalRegression().fit(sparse.curves, sparse.y)
    assert (fit.fpca_.model_.n_curves, fit.n_curves_) == (250, 500)
    assert fit.r_squared_ == pytest.approx(sparse_fit.r_squared_, abs=0.01)


def test_given_fpca_is_copied_and_used_on_a_grid(dense):
    template = rm.FunctionalPCA(n_components=4, n_basis=10)
    fit = rm.FunctionalRegression(risk="derivative", fpca=template).fit(dense.curves, dense.y)
    assert (fit.route_, fit.fpca_.n_components_) == ("fpca", 4)
    assert not hasattr(template, "eigenvalues_")
    assert fit.score(dense.curves, dense.y) > 0.95
