import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

import reml_manifold as rm
from reml_manifold.data.simulation import random_frame
from reml_manifold.estimators import spectrum

Y = rm.simulate_matrix(300, 12, [9, 4, 2], seed=1).observations + np.arange(12) / 4
FRAME = pd.DataFrame(Y, [f"s{i}" for i in range(300)], list("abcdefghijkl"))


def covariance(model):
    spikes = (model.components_.T * model.eigenvalues_) @ model.components_
    return spikes + model.noise_variance_ * np.eye(len(spikes))


@parametrize_with_checks([rm.SpikedPCA()])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("formed", [1200, 100])
@pytest.mark.parametrize("shape", [(200, 10), (20, 300), (400, 260), (260, 400)])
@pytest.mark.parametrize("scale", [1, 1e-12])
def test_every_route_gives_pca(shape, formed, scale, monkeypatch):
    monkeypatch.setattr(spectrum, "_FORMED_SIZE", formed)
    values = scale * (rm.simulate_matrix(*shape, [30, 9], seed=2).observations + 1)
    model, pca = rm.SpikedPCA(3).fit(values), PCA(3, svd_solver="full").fit(values)
    assert_allclose(model.components_, pca.components_, atol=1e-8)
    assert_allclose(model.explained_variance_, pca.explained_variance_ * (1 - 1 / shape[0]))
    assert_allclose(model.explained_variance_ratio_, pca.explained_variance_ratio_)


@pytest.mark.parametrize("noise", [None, 0.8, 3.5])
@pytest.mark.parametrize("basis", [None, random_frame(12, 5, 0).T])
def test_minimises_the_matrix_loss(noise, basis):
    model = rm.SpikedPCA(4, noise_variance=noise, basis=basis).fit(Y)
    problem = rm.matrix_problem(Y - Y.mean(axis=0), 4, basis=basis, noise_variance=noise)
    result = rm.Newton(min_gradient_norm=1e-9).run(problem)
    assert_allclose(model.log_likelihood_, -300 * (result.cost + 6 * np.log(2 * np.pi)))
    assert_allclose(model.eigenvalues_, np.exp(result.point[1][:4]), atol=1e-6)
    assert_allclose(model.log_likelihood_, 300 * model.score(Y))


def test_scores_and_densities_match_dense_algebra():
    model = rm.SpikedPCA(3).fit(Y)
    dense = covariance(model)
    expected = np.linalg.solve(dense, (Y - model.mean_).T).T @ model.components_.T
    assert_allclose(model.transform(Y), expected * model.eigenvalues_)
    assert_allclose(model.score_samples(Y), multivariate_normal(model.mean_, dense).logpdf(Y))
    noise = model.noise_variance_ * np.linalg.solve(dense, (Y - model.mean_).T).T
    assert_allclose(model.inverse_transform(model.transform(Y)), Y - noise)


def test_without_centring():
    model = rm.SpikedPCA(2, fit_mean=False).fit(Y)
    assert not model.mean_.any()
    assert_allclose(model.explained_variance_, np.linalg.eigvalsh(Y.T @ Y / 300)[:-3:-1])


@pytest.mark.parametrize("basis", [np.eye(12), random_frame(12, 7, 0).T])
def test_errors_are_the_closed_form(basis):
    model = rm.SpikedPCA(2, noise_variance=1.1, basis=basis).fit(Y)
    problem = rm.matrix_problem(Y, 2, basis=basis, noise_variance=1.1)
    point = [basis @ model.components_.T, np.log(model.eigenvalues_)]
    for j, k in [(0, 0), (5, 1)]:
        entry = np.outer(basis[:, j], np.eye(2)[k])
        vector = problem.manifold.projection(point, [entry, np.eye(2)[k]])
        spread = rm.inverse_expected_hessian(problem, point, vector) / 300
        assert_allclose(model.component_errors()[k, j] ** 2, np.vdot(entry, spread[0]))
        assert_allclose((model.eigenvalue_errors() / model.eigenvalues_)[k] ** 2, spread[1][k])


def test_errors_match_the_spread_over_samples():
    rng, frame = np.random.default_rng(0), random_frame(8, 2, 0)
    fits = [
        rm.SpikedPCA(2).fit(rng.normal(size=(1000, 2)) * [3, 1.5] @ frame.T + noise)
        for noise in rng.normal(size=(300, 1000, 8))
    ]
    turned = [
        fit.components_ * np.sign(fit.components_ @ frame).diagonal()[:, None] for fit in fits
    ]
    for estimates, error in [
        (turned, rm.SpikedPCA.component_errors),
        ([fit.eigenvalues_ for fit in fits], rm.SpikedPCA.eigenvalue_errors),
        ([fit.noise_variance_ for fit in fits], rm.SpikedPCA.noise_error),
    ]:
        assert_allclose(np.std(estimates, axis=0), np.mean([*map(error, fits)], axis=0), rtol=0.15)
    covered = [fit.component_table().eval("lower < [9, 2.25] < upper") for fit in fits]
    assert 0.92 < np.mean(covered) < 0.98


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(-9, 9), st.sampled_from([0, 1, 30, 1e6]), st.sampled_from([8, 300]))
def test_units_do_not_matter(power, shift, n):
    scale = 10.0**power
    base, model = (rm.SpikedPCA(3).fit(values[:n]) for values in (Y, scale * (Y + shift)))
    assert_allclose(model.components_, base.components_, atol=1e-7)
    assert_allclose(model.eigenvalues_, scale**2 * base.eigenvalues_)
    assert_allclose(model.noise_variance_, scale**2 * base.noise_variance_)
    assert_allclose(model.component_errors(), base.component_errors(), rtol=1e-6)


def test_frames_keep_their_labels():
    model = pickle.loads(pickle.dumps(rm.SpikedPCA(2).fit(FRAME)))
    scores = model.transform(FRAME)
    assert list(scores) == ["PC1", "PC2"]
    restored = model.inverse_transform(scores)
    assert restored.index.equals(FRAME.index)
    assert restored.columns.equals(FRAME.columns)


@pytest.mark.parametrize("kind", ["int64", "Int64", "float32", "Float64"])
def test_kinds_of_column(kind):
    whole = (100 * FRAME).round()
    frame = whole.astype(kind)
    assert_allclose(
        rm.SpikedPCA(2).fit(frame).eigenvalues_, rm.SpikedPCA(2).fit(whole).eigenvalues_
    )
    assert frame.equals(whole.astype(kind))


def test_cross_validation_finds_the_rank():
    search = GridSearchCV(rm.SpikedPCA(), {"n_components": [1, 2, 3, 8]}).fit(Y)
    assert search.best_params_ == {"n_components": 3}


def test_many_variables_need_no_square_matrix():
    values = rm.simulate_matrix(20, 50_000, [20_000], seed=0).observations
    tracemalloc.start()
    model = rm.SpikedPCA(2).fit(values)
    summary, _, _ = model.summary(), model.component_errors(), model.score(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * values.nbytes
    assert "noise inflates" in summary
    assert model.component_table()["identified"].tolist() == [True, False]


@pytest.mark.parametrize("shape", [(40, 6), (6, 40), (300, 280)])
def test_no_noise_and_spare_components(shape):
    values = np.outer(np.arange(shape[0]), np.arange(shape[1]))
    model = rm.SpikedPCA(3).fit(values)
    assert_allclose(model.components_ @ model.components_.T, np.eye(3), atol=1e-12)
    assert model.eigenvalues_[1:].tolist() == [0, 0]
    assert 0 < model.noise_variance_ < 1e-9 * values.var()
    assert np.isfinite(model.component_errors()).all(axis=1).tolist() == [True, False, False]
    assert_allclose(model.inverse_transform(model.transform(values)), values, atol=1e-4)


def test_summary():
    model = rm.SpikedPCA(3).fit(Y)
    assert "300 observations of 12 variables" in model.summary()
    assert "inflates" not in model.summary()
    assert model.component_table()["identified"].all()
    noise = rm.SpikedPCA(2).fit(np.random.default_rng(0).normal(size=(200, 30)))
    assert not noise.component_table()["identified"].any()


@pytest.mark.parametrize(
    ("cell", "complaint"),
    [(np.nan, "is missing"), (np.inf, "is not finite"), ("high", "is not a number")],
)
def test_a_bad_cell_is_named(cell, complaint):
    frame = FRAME.astype({"c": type(cell) if cell != "high" else object})
    frame.loc["s7", "c"] = cell
    with pytest.raises(ValueError, match=f"column 'c', row 's7'.*{complaint}"):
        rm.SpikedPCA().fit(frame)


@pytest.mark.parametrize(
    ("options", "values", "message"),
    [
        ({"n_components": 12}, Y, "from 1 to 11, got 12"),
        ({"n_components": 0.9}, Y, "whole number"),
        ({"noise_variance": 0}, Y, "noise_variance must be a positive"),
        ({"basis": np.ones((2, 12))}, Y, "orthonormal rows"),
        ({"basis": np.eye(3)}, Y, "shape"),
        ({}, Y[:1], "two rows or more"),
        ({}, np.full((7, 3), 0.1), "no variation"),
        ({}, Y * 1e200, "rescale"),
    ],
)
def test_refusals(options, values, message):
    with pytest.raises(ValueError, match=message):
        rm.SpikedPCA(**options).fit(values)


def test_feature_names_pass_the_checks_of_scikit_learn():
    estimator_checks.check_transformer_get_feature_names_out("SpikedPCA", rm.SpikedPCA())
    estimator_checks.check_transformer_get_feature_names_out_pandas("SpikedPCA", rm.SpikedPCA())
    estimator_checks.check_get_feature_names_out_error("SpikedPCA", rm.SpikedPCA())


def test_the_summary_describes_the_fit_and_not_later_options():
    rows = np.random.default_rng(0).normal(size=(5, 40))
    for strength in np.geomspace(1, 30, 30):  # Across the edge at which a spike is identified.
        model = rm.SpikedPCA().fit(rows * np.append(strength, np.ones(39)))
        before = model.summary()
        assert (
            model.set_params(fit_mean=False, n_components=2, noise_variance=9).summary() == before
        )


def test_a_pipeline_scores_with_weights_under_metadata_routing():
    rows, counts = np.random.default_rng(0).normal(size=(30, 4)), np.arange(30) % 3
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(rm.SpikedPCA().set_score_request(sample_weight=True)).fit(rows)
        weighted = pipeline.score(rows, sample_weight=counts)
        assert weighted == pytest.approx(pipeline.score(rows.repeat(counts, axis=0)))
