from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

import reml_manifold as rm
from problems.studies import with_errors
from reml_manifold.optimizers.names import SOLVERS

CURVES = with_errors(120, rm.simulate(1).truth, np.random.default_rng(0)).curves
WEIGHTS = 1.0 + np.arange(120) % 3
TIMES = np.linspace(0, 1, 5)
NAMES = {"standard_error": "standard_error"}


@pytest.fixture(scope="module")
def model():
    return rm.FunctionalPCA().fit(rm.Curves.from_long(CURVES.to_frame(), **NAMES))


def test_scores_and_likelihood_are_dense_gaussian_algebra(model):
    scores, total = model.transform(CURVES), 0
    for i in range(len(CURVES)):
        own = CURVES[[i]]
        noise = model.noise(own.times) + own.columns["standard_error"] ** 2
        covariance = model.covariance(own.times, own.times) + np.diag(noise)
        residual = own.values - model.mean(own.times)
        expected = np.linalg.solve(covariance, residual) @ model.eigenfunctions(own.times)
        np.testing.assert_allclose(scores.loc[i], expected * model.eigenvalues_, atol=1e-9)
        total += multivariate_normal(cov=covariance).logpdf(residual)
    assert model.log_likelihood_ == pytest.approx(total)


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_reaches_one_optimum(solver):
    problem = rm.sparse_problem(replace(CURVES, weights=WEIGHTS), 3, 6, smoothing=1e-5)
    result = SOLVERS[solver]().run(problem)
    assert result.converged
    assert result.cost == pytest.approx(rm.Newton().run(problem).cost, abs=1e-9)


def test_equal_errors_are_a_given_noise():
    plain = replace(CURVES, columns={})
    equal = replace(plain, columns={"standard_error": np.full(len(plain.values), 0.7)})
    known = rm.FunctionalPCA(3, 6, noise_variance=0).fit(equal)
    given = rm.FunctionalPCA(3, 6, noise_variance=0.49).fit(plain)
    np.testing.assert_allclose(known.eigenvalues_, given.eigenvalues_, rtol=1e-3)
    with pytest.raises(rm.InputError, match="noise_variance must be a positive"):
        rm.FunctionalPCA(noise_variance=0).fit(plain)


def test_a_new_measurement_has_its_own_error_or_the_usual_one(model):
    visits = pd.DataFrame({"id": 0, "time": 0.5, "standard_error": [0.0, 2.0, np.nan]})
    table = model.predict(CURVES, visits, interval="measurement", plug_in=True)
    variances = ((table["upper"] - table["fit"]) / 1.959964) ** 2
    errors = np.sort(CURVES.columns["standard_error"])
    usual = np.mean(errors.clip(max=errors[int(0.99 * (len(errors) - 1))]) ** 2)
    np.testing.assert_allclose(variances - variances[0], [0, 4, usual], rtol=1e-6)


def test_measurements_without_their_errors_are_refused(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = rm.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.predict(CURVES.to_frame()), model.predict(CURVES))
    with pytest.raises(rm.InputError, match="known errors") as caught:
        loaded.predict(CURVES.to_frame().drop(columns="standard_error"))
    assert (caught.value.column, caught.value.option) == ("standard_error", "standard_error")
    assert loaded.score(loaded.sample(5, TIMES)) < 0


@pytest.mark.parametrize("grid", [False, True])
def test_a_whole_weight_is_so_many_copies(grid):
    curves, weights = rm.simulate(120, n_points=8, grid=grid).curves, WEIGHTS - 1
    copies = curves[np.repeat(np.arange(120), weights.astype(int))]
    weighted, copied = (
        rm.FunctionalPCA(3, 6, smoothing=0).fit(data)
        for data in (replace(curves, weights=weights), copies)
    )
    np.testing.assert_allclose(*(m.covariance(TIMES, TIMES) for m in (weighted, copied)), atol=1e-5)
    np.testing.assert_allclose(weighted.mean(TIMES), copied.mean(TIMES), atol=1e-6)
    assert weighted.score(replace(curves, weights=weights)) == pytest.approx(copied.score(copies))


@settings(max_examples=4)
@given(st.sampled_from([1e-6, 0.3, 1000, 1e9]))
def test_the_weights_scale_changes_nothing(unit):
    tables = [CURVES.to_frame().assign(w=u * WEIGHTS.repeat(CURVES.counts)) for u in (1, unit)]
    first, second = (rm.FunctionalPCA().fit(rm.Curves.from_long(t, weight="w")) for t in tables)
    pd.testing.assert_frame_equal(first.selection_, second.selection_)
    pd.testing.assert_frame_equal(first.predict(CURVES, TIMES), second.predict(CURVES, TIMES))
    assert first.summary() == second.summary()
    assert "as good as 103 unweighted" in first.summary()


def test_equal_weights_are_none(default_fit, sparse_sample):
    model = rm.FunctionalPCA().fit(replace(sparse_sample.curves, weights=np.full(150, 7.0)))
    pd.testing.assert_frame_equal(model.component_table(), default_fit.component_table())


@pytest.mark.parametrize("weights", [np.zeros(120), 1 + 1e6 * np.eye(120)[0]])
def test_weights_that_leave_one_subject_or_none_are_refused(weights):
    with pytest.raises(rm.InputError, match="cannot be identified"):
        rm.FunctionalPCA().fit(replace(CURVES, weights=weights))
