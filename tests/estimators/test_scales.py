from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import reml_manifold as rm
from problems.measure import share_inside
from reml_manifold.data.powers import PowerScale

TRUTH = rm.Truth.sines([0.3, 0.1], noise_variance=0.02, mean=lambda t: 1 + t)
LOGS, NEW = (rm.simulate(300, TRUTH, seed=seed) for seed in (0, 1))
TIMES = np.linspace(0.05, 0.95, 7)


def raised(curves):
    return replace(curves, values=np.exp(curves.values))


@pytest.fixture(scope="module")
def model():
    return rm.FunctionalPCA().fit(raised(LOGS.curves))


@settings(max_examples=30)
@given(st.sampled_from([-1, -0.25, 0, 0.5, 2]), st.sampled_from([0, -3.5]))
def test_a_scale_rises_everywhere_and_inverts(power, origin):
    scale, values = PowerScale.covering(power, origin, 0.5, 9, 1.3), np.linspace(-20.01, 80, 500)
    np.testing.assert_allclose(scale.inverse(scale(values)), values, atol=1e-9)
    slopes = (scale(values + 1e-6) - scale(values - 1e-6)) / 2e-6
    np.testing.assert_allclose(scale.slope(values), slopes, rtol=1e-5)
    assert slopes.min() > 0


def test_skewed_values_are_predicted_as_their_logarithms_would_be(model):
    logs, new = rm.FunctionalPCA().fit(LOGS.curves), raised(NEW.curves)
    assert "a model of log(value)" in model.summary()
    ours, theirs = (
        m.predict(c, TIMES, interval="measurement") for m, c in [(model, new), (logs, NEW.curves)]
    )
    np.testing.assert_allclose(
        np.log(ours[["lower", "upper"]]), theirs[["lower", "upper"]], atol=1e-4
    )
    np.testing.assert_allclose(np.log(model.centiles(TIMES)), logs.centiles(TIMES), atol=1e-4)
    np.testing.assert_allclose(np.log(model.sample(9).values), logs.sample(9).values, atol=1e-4)
    np.testing.assert_allclose(
        model.outliers(new)["p_value"], logs.outliers(NEW.curves)["p_value"], atol=1e-4
    )
    plain = logs.predict(NEW.curves, TIMES, interval="measurement", plug_in=True)
    variance = ((plain["upper"] - plain["fit"]) / norm.ppf(0.975)) ** 2
    np.testing.assert_allclose(ours["fit"], np.exp(plain["fit"] + variance / 2), rtol=1e-3)


def test_components_keep_their_meaning(model):
    same = rm.FunctionalPCA(predictive="same").fit(curves := raised(LOGS.curves))
    pd.testing.assert_frame_equal(model.transform(curves), same.transform(curves))
    assert model.score(curves) == same.score(curves)
    assert same.predictive_scale_.is_identity
    own = same.inverse_transform(same.transform(curves), TIMES)
    np.testing.assert_allclose(same.predict(curves, TIMES)["fit"], own.to_numpy().ravel())


@pytest.mark.parametrize(("scale", "bend"), [("log", np.log), ("auto", np.log), (0.5, np.sqrt)])
def test_a_scale_moves_the_components_and_keeps_the_likelihoods_units(scale, bend):
    curves = raised(LOGS.curves)
    model = rm.FunctionalPCA(scale=scale).fit(curves)
    by_hand = rm.FunctionalPCA(predictive="same").fit(replace(curves, values=bend(curves.values)))
    np.testing.assert_allclose(model.eigenvalues_, by_hand.eigenvalues_, rtol=1e-4)
    jacobian = np.log(
        (bend(curves.values * (1 + 1e-7)) - bend(curves.values)) / (1e-7 * curves.values)
    )
    assert model.log_likelihood_ == pytest.approx(by_hand.log_likelihood_ + jacobian.sum())
    assert model.score(curves) * len(curves.values) == pytest.approx(model.log_likelihood_)
    assert f"components of {bend.__name__}(value)" in model.summary()


@pytest.mark.parametrize("order", [1, 2])
def test_derivatives_on_a_bent_scale_follow_the_curve(model, order):
    new, step = raised(NEW.curves), 1e-4
    ahead, behind = (
        model.predict(new, TIMES + h, derivative=order - 1, plug_in=True) for h in (step, -step)
    )
    table = model.predict(new, TIMES, derivative=order, plug_in=True)
    change = (ahead["fit"] - behind["fit"]) / (2 * step)
    assert np.median(np.abs(table["fit"] - change) / (table["upper"] - table["lower"])) < 0.002
    true = np.exp([NEW.true_curves(TIMES + h) + 0.01 for h in (-step, 0, step)])
    true = (true[2] - true[0]) / (2 * step) if order == 1 else np.diff(true, 2, axis=0) / step**2
    assert 0.9 < share_inside(model.predict(new, TIMES, derivative=order), true.ravel()) < 0.99


def test_a_zero_or_a_negative_value_still_gets_a_prediction(model, tmp_path):
    new = rm.Curves.from_lists([[0.2, 0.5], [0.5]], [[0.0, 1.0], [-1.0]])
    table = model.predict(new, TIMES)
    assert np.all((table["lower"] <= table["fit"]) & (table["fit"] <= table["upper"]))
    assert table.query("id == 0")["lower"].min() >= 0
    model.save(tmp_path / "model.json")
    pd.testing.assert_frame_equal(rm.load(tmp_path / "model.json").predict(new, TIMES), table)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_values_unit_changes_nothing(model, unit):
    curves = raised(LOGS.curves)
    other = rm.FunctionalPCA().fit(replace(curves, values=unit * curves.values))
    np.testing.assert_allclose(other.centiles(TIMES) / unit, model.centiles(TIMES), rtol=1e-4)


@pytest.mark.parametrize(
    "options", [{"smoothing": 0}, {"noise_variance": 0.5}, {"fit_mean": False}]
)
def test_what_the_user_fixed_keeps_one_model(options):
    model = rm.FunctionalPCA(2, 6, **options).fit(raised(LOGS.curves))
    assert model.predictive_scale_.is_identity


def test_gaussian_values_keep_their_scale_and_one_noise():
    for seed in range(8):
        model = rm.FunctionalPCA().fit(rm.simulate(60, TRUTH, seed=seed).curves)
        assert model.predictive_scale_.is_identity
        np.testing.assert_allclose(model.noise(TIMES), model.noise_variance_)


@pytest.mark.parametrize("design", [{}, {"n_points": 12, "grid": True}])
def test_noise_that_grows_with_time_is_found(design, tmp_path):
    curves = rm.simulate(400, replace(TRUTH, noise_variance=0), **design).curves
    values = np.random.default_rng(0).normal(curves.values, 0.1 * 5**curves.times)
    rm.FunctionalPCA().fit(replace(curves, values=values)).save(tmp_path / "model.json")
    model = rm.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.noise(TIMES), 0.01 * 25**TIMES, rtol=0.25)
    assert model.noise(model.grid(2001)).mean() == pytest.approx(model.noise_variance_, rel=2e-3)
    assert model.noise_interval()[0] < 0.24 / np.log(25) < model.noise_interval()[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": "log"}, "no place on this scale"),
        ({"scale": "cube"}, "scale must be one of"),
        ({"scale": 50}, "scale must be one of"),
        ({"scale": "auto", "fit_mean": False}, "one scale only"),
        ({"predictive": "best"}, "predictive must be one of"),
        ({"family": "weibull"}, "family must be one of"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(rm.InputError, match=message):
        rm.FunctionalPCA(**options).fit(LOGS.curves)


def test_a_baseline_of_zero_does_not_narrow_the_next_visits_interval():
    curves = rm.simulate(400, TRUTH, n_points=13, grid=True).curves
    matrix = curves.values.reshape(400, -1) - TRUTH.mean(curves.grid)
    matrix[:, 0] = 0
    model = rm.FunctionalPCA().fit(rm.Curves.from_wide(matrix, curves.grid))
    np.testing.assert_allclose(model.noise(curves.grid[1:]), 0.02, rtol=0.2)


def test_a_heap_of_zeros_does_not_bend_the_scale():
    rng, curves = np.random.default_rng(0), LOGS.curves
    values = (5 + curves.values) * (rng.random(300) < 0.6).repeat(curves.counts)
    assert rm.FunctionalPCA().fit(replace(curves, values=values)).predictive_scale_.power > 0.25


def test_a_long_lower_tail_is_not_predicted_to_plunge():
    def lowered(curves):
        return replace(curves, values=100 - np.exp(curves.values))

    model, new = rm.FunctionalPCA().fit(lowered(LOGS.curves)), lowered(NEW.curves)
    scale = model.predictive_scale_
    assert scale.power > 1
    below = scale.origin + scale.low - np.array([0.0, 5, 50])
    np.testing.assert_allclose(scale.slope(below), scale.slope(below[:1] + 1e-9)[0], rtol=1e-6)
    assert model.predict(new, TIMES)["fit"].min() > new.values.min() - 3 * new.values.std()


def with_errors(curves, errors):
    frame = curves.to_frame().assign(se=errors)
    frame["value"] += frame["se"] * np.random.default_rng(2).standard_normal(len(frame))
    return rm.Curves.from_long(frame, standard_error="se")


def test_small_known_errors_go_along_to_the_scale_that_suits():
    curves = raised(LOGS.curves)
    model = rm.FunctionalPCA().fit(with_errors(curves, 0.05 * curves.values))
    assert model.predictive_scale_.describe("y") == "log(y)"
    assert rm.FunctionalPCA().fit(with_errors(curves, 2.0)).predictive_scale_.is_identity


def test_a_value_beneath_the_origin_counts_as_on_it(model):
    visits = pd.DataFrame({"id": 1, "time": [0.2, 0.5, 0.8], "value": [1.0, 0.0, 1.5]})
    beneath = visits.replace({"value": {0.0: -1.0}})
    pd.testing.assert_frame_equal(model.predict(beneath, TIMES), model.predict(visits, TIMES))


def test_one_worthless_row_does_not_widen_later_intervals():
    frame, widths = with_errors(LOGS.curves, 0.1).to_frame(), []
    for error in (0.1, 1e3):
        frame.loc[7, frame.columns[-1]] = error
        curves = rm.Curves.from_long(frame, standard_error=frame.columns[-1])
        band = rm.FunctionalPCA().fit(curves).predict(curves, TIMES, interval="measurement")
        widths.append((band["upper"] - band["lower"]).mean())
    assert widths[1] == pytest.approx(widths[0], rel=0.01)


@pytest.mark.parametrize("method", ["score_errors", "residuals", "outliers"])
def test_every_table_of_subjects_can_extrapolate(model, method):
    late = pd.DataFrame({"id": 1, "time": [0.5, 1.3], "value": [4.0, 9.0]})
    with pytest.raises(rm.InputError, match="extrapolate=True"):
        getattr(model, method)(late)
    assert getattr(model, method)(late, extrapolate=True).notna().all(axis=None)


def test_fit_mean_is_no_word():
    with pytest.raises(rm.InputError, match="True or False"):
        rm.FunctionalPCA(fit_mean="False").fit(LOGS.curves)
