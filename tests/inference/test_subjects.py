from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from scipy.stats import kstest, norm

import reml_manifold as rm
from reml_manifold.inference.trajectories import Targets, trajectories

TIMES = np.array([0.0, 0.3, 0.55, 1.0])
DESIGNS = {
    "sparse": {"n_points": (1, 8)},
    "long": {"n_points": (20, 60)},
    "grid": {"n_points": 12, "grid": True},
}


@pytest.fixture(params=DESIGNS)
def new(request):
    return rm.simulate(11, seed=9, **DESIGNS[request.param]).curves


@pytest.mark.parametrize("interval", ["curve", "measurement"])
def test_equals_dense_gaussian_conditioning(default_fit, new, interval):
    model, noise = default_fit, default_fit.noise_variance_
    table = model.predict(new, TIMES, 0.9, interval, plug_in=True).set_index("id")
    scores, errors, outliers = model.transform(new), model.score_errors(new), model.outliers(new)
    for i, (t, y) in new.to_frame().groupby("id")[["time", "value"]].agg(list).iterrows():
        precision = np.linalg.inv(model.covariance(t, t) + noise * np.eye(len(t)))
        residual, cross = y - model.mean(t), model.covariance(TIMES, t)
        fit = model.mean(TIMES) + cross @ precision @ residual
        variance = np.diag(model.covariance(TIMES, TIMES) - cross @ precision @ cross.T)
        reach = norm.ppf(0.95) * np.sqrt(variance + noise * (interval == "measurement"))
        expected = np.column_stack([TIMES, fit, fit - reach, fit + reach])
        np.testing.assert_allclose(table.loc[i], expected, rtol=0, atol=1e-10)
        loadings = (model.eigenfunctions(t) * model.eigenvalues_).T
        np.testing.assert_allclose(scores.loc[i], loadings @ precision @ residual, atol=1e-10)
        left = model.eigenvalues_ - np.diag(loadings @ precision @ loadings.T)
        np.testing.assert_allclose(errors.loc[i] ** 2, left, atol=1e-10)
        assert outliers.loc[i, "distance"] == pytest.approx(residual @ precision @ residual)


@pytest.mark.parametrize("derivative", [0, 1])
def test_estimation_error_is_the_delta_methods(default_fit, new, derivative):
    model = default_fit.model_
    model = replace(model, uncertainty=replace(model.uncertainty, leftover=np.zeros(2)))
    layout, zero = model.structure.layout, 0 * model.parameters.flat

    def predict(step, plug_in=True):
        moved = replace(model, parameters=model.parameters.moved(step))
        return trajectories(moved, new, Targets(TIMES), np.eye(2)[derivative], plug_in)

    covariance = block_diag(np.zeros((1, 1)), model.uncertainty.mean, *model.uncertainty.factor)
    assert (layout.n_noise, len(covariance)) == (1, len(zero))
    (values, vectors), expected = np.linalg.eigh(covariance), 0
    for step in 1e-4 * (vectors * np.sqrt(values.clip(0))).T:
        expected += ((predict(step)[0] - predict(-step)[0]) / 2e-4) ** 2
    added = predict(zero, plug_in=False).variance - predict(zero).variance
    np.testing.assert_allclose(added, 2 * expected, rtol=1e-6)


@pytest.mark.parametrize(
    "curves",
    [
        rm.Curves.from_lists([[]], [[]], ids=["new"]),
        pd.DataFrame({"id": ["new", "old"], "time": 0.5, "value": [np.nan, 1]}),
    ],
)
def test_no_visits_give_the_population(default_fit, curves):
    table = default_fit.predict(curves, TIMES, plug_in=True).query("id == 'new'")
    np.testing.assert_allclose(table["fit"], default_fit.mean(TIMES))
    spread = np.sqrt(np.diag(default_fit.covariance(TIMES, TIMES)))
    np.testing.assert_allclose(table["upper"] - table["fit"], norm.ppf(0.975) * spread)
    assert default_fit.outliers(curves).loc["new", "p_value"] == 1


def test_scores_turn_back_into_the_predicted_curves(default_fit, new):
    wide = default_fit.inverse_transform(default_fit.transform(new), TIMES)
    np.testing.assert_allclose(wide.to_numpy().ravel(), default_fit.predict(new, TIMES)["fit"])
    first = default_fit.residuals(new).query("id == 0")
    expected = default_fit.predict(new[[0]], first["time"])["fit"].to_numpy()
    np.testing.assert_allclose(first["value"] - first["residual"], expected)


def test_samples_follow_the_model(default_fit):
    drawn = default_fit.sample(20_000, TIMES, seed=1)
    expected = default_fit.covariance(TIMES, TIMES) + default_fit.noise_variance_ * np.eye(4)
    np.testing.assert_allclose(np.cov(drawn.values.reshape(-1, 4).T), expected, atol=0.07)
    np.testing.assert_array_equal(drawn.values, default_fit.sample(20_000, TIMES, seed=1).values)
    smooth = default_fit.sample(50, noise=False).values.reshape(50, -1)
    assert np.linalg.matrix_rank(smooth) == default_fit.n_components_ + 1


def test_outlier_p_values_are_uniform_and_find_a_planted_subject():
    model = rm.FunctionalPCA().fit(rm.simulate(1500, seed=1).curves)
    frame = rm.simulate(1000, seed=2).curves.to_frame()
    assert kstest(model.outliers(frame)["p_value"], "uniform").statistic < 0.05
    frame.loc[frame["id"] == 5, "value"] += 15
    assert model.outliers(frame)["p_value"].idxmin() == 5


@pytest.mark.parametrize("options", [{"level": 95}, {"interval": "band"}])
def test_refuses_bad_options(default_fit, sparse_sample, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        default_fit.predict(sparse_sample.curves, TIMES, **options)
