"""The slope's band and the test for the curve."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import reml_manifold as rm
from problems.slopes import inference


def test_the_p_value_joins_nested_f_tests(dense):
    y, found = dense.y + np.random.default_rng(0).normal(0, 6, 120), []
    for size in (1, 2, 4, 8, 12):  # The curves vary along twelve of the 41 cosines.
        design = np.c_[np.ones(120), dense.coefficients[:, :size]]
        ratio = 120 * y.var() / np.linalg.lstsq(design, y)[1][0] - 1
        found.append(stats.f.sf(ratio * (119 - size) / size, size, 119 - size))
    table = rm.FunctionalRegression().fit(dense.curves, y).effect_table()
    expected = stats.false_discovery_control(found).min()
    assert table["p_value"].to_dict() == {"value": pytest.approx(expected, rel=1e-4)}


def test_a_strong_signal_has_the_band_of_least_squares(make_dense):
    data = make_dense(1000)
    fit = rm.FunctionalRegression(risk=[1, 1, 1]).fit(data.curves, data.y)
    design, values = np.c_[np.ones(1000), data.coefficients[:, :3]], data.cosines(data.grid)[:, :3]
    covariance = np.linalg.lstsq(design, data.y)[1] / 996 * np.linalg.inv(design.T @ design)[1:, 1:]
    half = stats.t.ppf(0.95, 996) * np.sqrt(np.vecdot(values @ covariance, values))
    band = fit.slope_band(data.grid, 0.9)
    assert list(band) == ["time", "fit", "lower", "upper"]
    assert_allclose(band["upper"] - band["fit"], half, rtol=0.02)


def test_bands_cover():
    rng, design = np.random.default_rng(0), inference.DESIGNS["grid of 100, 50 cosines, n = 60"]
    trials = [inference.trial(design, rng) for _ in range(10)]
    for name in ("linear_band", "logistic_band"):
        assert np.mean([trial[name] for trial in trials]) > 0.9


def test_the_band_follows_the_units(sparse, sparse_fit):
    frame = sparse.curves.to_frame().eval("time = 10 * time").eval("value = 3 * value")
    band = rm.FunctionalRegression().fit(frame, 2 * sparse.y).slope_band([2, 7]).iloc[:, 1:]
    assert_allclose(15 * band, sparse_fit.slope_band([0.2, 0.7]).iloc[:, 1:], rtol=1e-3)


def test_a_constant_outcome_has_no_effect(dense):
    fit = rm.FunctionalRegression().fit(dense.curves, np.full(120, 3.0))
    assert fit.effect_table()["p_value"].item() == 1
    assert not fit.slope_band([0.5]).iloc[0, 1:].any()


def test_saved_files(sparse_fit, tmp_path):
    sparse_fit.save(tmp_path / "model.json")
    loaded = rm.load(tmp_path / "model.json")
    assert loaded.effect_table().equals(sparse_fit.effect_table())
    assert_allclose(loaded.slope_band([0.2, 0.7]), sparse_fit.slope_band([0.2, 0.7]))
    old = rm.load(Path(__file__).with_name("grid_version_1.json"))
    for ask in (old.effect_table, lambda: old.slope_band([1])):
        with pytest.raises(rm.InputError, match="fit it again"):
            ask()
