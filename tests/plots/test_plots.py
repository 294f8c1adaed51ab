import io
import subprocess
import sys
from dataclasses import replace

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import reml_manifold as rm
from reml_manifold import plots


@pytest.fixture(scope="module")
def curves():
    return rm.simulate(150, rm.Truth.sines([4.0, 1.0])).curves


@pytest.fixture(scope="module")
def model(curves):
    return rm.FunctionalPCA(2, 6).fit(curves)


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def band_edges(collection):
    points = pd.DataFrame(collection.get_paths()[0].vertices, columns=["x", "y"])
    return points.groupby("x")["y"].agg(["min", "max"])


def with_kind(curves, kind):
    return replace(curves, axes=replace(curves.axes, time_kind=kind))


def test_design_counts_the_subjects_at_each_pair_of_times(ax):
    times = [[0, 3], [0, 3, 3, 9], [6]]
    mesh = plots.design(rm.Curves.from_lists(times, times), ax).collections[0]
    expected = [[2, 2, 0, 1], [2, 2, 0, 1], [0, 0, 1, 0], [1, 1, 0, 1]]
    assert_array_equal(mesh.get_array().filled(0), expected)
    assert_array_equal(mesh.get_array().mask, np.equal(expected, 0))
    assert_allclose(mesh.get_coordinates()[0, :, 0], [-1.5, 1.5, 4.5, 7.5, 10.5])


def test_mean_has_its_band_and_every_curve(model, curves, ax):
    assert plots.mean(model, curves, ax, level=0.8) is ax
    x, y = ax.lines[-1].get_data()
    assert_allclose(y, model.mean(x))
    lines, band = ax.collections
    assert_allclose(np.concatenate(lines.get_segments())[:, 1], curves.values)
    assert_allclose(band_edges(band), model.mean_band(x, 0.8)[["lower", "upper"]])
    assert ax.get_title() == "Mean, 80% band"


def test_eigenfunctions_follow_the_components_asked_for(model, ax):
    plots.eigenfunctions(model, ax, components=[2])
    x, y = ax.lines[-1].get_data()
    assert_allclose(y, model.eigenfunctions(x)[:, 1])
    expected = model.eigenfunction_bands(x).query("component == 'PC2'")
    assert_allclose(band_edges(ax.collections[0]), expected[["lower", "upper"]])
    assert legend(ax) == [f"PC2 ({model.explained_variance_ratio_[1]:.1%})"]


def test_tied_eigenfunctions_are_marked_and_get_no_band(ax):
    tied = rm.FunctionalPCA(2, 6).fit(rm.simulate(100, rm.Truth.sines([1.0, 1.0])).curves)
    plots.eigenfunctions(tied, ax)
    assert [label.endswith("not identified") for label in legend(ax)] == [True, True]
    assert [line.get_linestyle() for line in ax.lines[1:]] == ["--", "--"]
    assert not ax.collections


def test_modes_lie_two_standard_deviations_from_the_mean(model, ax):
    high, middle, low = (line.get_ydata() for line in plots.modes(model, ax, component=2).lines)
    x = ax.lines[0].get_xdata()
    step = 2 * np.sqrt(model.eigenvalues_[1]) * model.eigenfunctions(x)[:, 1]
    assert_allclose([high, middle, low], model.mean(x) + np.outer([1, 0, -1], step))


def test_scree_shows_shares_and_intervals(model, ax):
    table = model.component_table()
    plots.scree(model, ax)
    assert_allclose([bar.get_height() for bar in ax.patches], table["share"])
    ends = np.array(ax.collections[0].get_segments())[:, :, 1]
    assert_allclose(ends, table[["share_lower", "share_upper"]])
    assert_allclose(ax.lines[0].get_ydata(), [table["share"].iloc[0], 1])


def test_covariance_is_white_at_zero(model, ax):
    image = plots.covariance(model, ax).collections[0]
    surface = model.covariance(model.grid(), model.grid())
    assert image.zmax == pytest.approx(surface.max(), rel=1e-3)
    assert image.norm(0) == 0.5


def test_scores_and_residuals_are_the_models(model, curves):
    left, right = Figure().subplots(1, 2)
    points = plots.scores(model, curves, left, components=(2, 1)).lines[-1].get_xydata()
    assert_allclose(points, model.transform(curves)[["PC2", "PC1"]])
    points = plots.residuals(model, curves, right).lines[1].get_xydata()
    assert_allclose(points, model.residuals(curves)[["time", "residual"]])


def test_subjects_show_their_predictions_even_with_no_visit(model, ax):
    new = rm.Curves.from_lists([[0.2, 0.6], []], [[1.0, 2.0], []], ids=["seen", "unseen"])
    plots.subjects(model, new, ax, ids=["unseen", "seen"], level=0.9)
    x = ax.lines[0].get_xdata()
    expected = model.predict(new[:1], x, 0.9)
    assert_allclose(ax.lines[0].get_ydata(), model.mean(x), atol=1e-12)
    assert_allclose(ax.lines[2].get_ydata(), expected["fit"])
    assert_allclose(ax.lines[3].get_xydata(), [[0.2, 1], [0.6, 2]])
    assert_allclose(band_edges(ax.collections[1]), expected[["lower", "upper"]])
    assert legend(ax) == ["unseen", "seen"]


def test_bad_requests_name_their_cause(model, curves, ax):
    with pytest.raises(ValueError, match="from 1 to 2, got 0"):
        plots.modes(model, ax, component=0)
    with pytest.raises(ValueError, match="one or two"):
        plots.scores(model, curves, ax, components=[1, 2, 1])
    with pytest.raises(ValueError, match=r"got \['nobody'\]"):
        plots.subjects(model, curves, ax, ids=[0, "nobody"])
    with pytest.raises(ValueError, match="no measurements"):
        plots.design(curves[:0], ax)
    with pytest.raises(ValueError, match="not fitted"):
        plots.mean(rm.FunctionalPCA(), ax=ax)


def test_one_component_with_dates_and_awkward_text(curves):
    long, start = curves.to_frame(), pd.Timestamp("2024-03-01", tz="Asia/Tokyo")
    names = ["_who$_$", r"$\when$", "$x_1$"]
    columns = [r"_$\a$" + long["id"].astype(str), start + pd.to_timedelta(long["time"] * 300, "D")]
    frame = pd.DataFrame(dict(zip(names, [*columns, long["value"]], strict=True)))
    fit = rm.FunctionalPCA(1, 5).fit(rm.Curves.from_long(frame, *names))
    figure, svg = plots.overview(fit, frame, Figure()), io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg")
    for text in [*names, "covariance of $x_1$", "residual of $x_1$", "Jul"]:
        assert f">{text}<" in svg.getvalue()
    mean, subjects, scores = (figure.axes[n] for n in (0, 1, 7))
    assert [label[:5] for label in legend(subjects)] == [r"_$\a$"] * 3
    assert mean.lines[-1].get_xdata()[0] == pytest.approx(date2num(columns[1].min()), abs=1e-6)
    assert sum(bar.get_height() for bar in scores.patches) == len(curves)


@pytest.fixture(scope="module")
def skewed(curves):
    return replace(curves, values=np.exp(curves.values / 2))


def crosses(ax):
    return next(line for line in ax.lines if line.get_marker() == "X").get_xydata()


def test_centiles_are_the_models(model, curves, ax):
    lines = plots.centiles(model, curves, ax, centiles=[5, 50, 95]).lines[-3:]
    expected = model.centiles(lines[0].get_xdata(), [50, 5, 95])
    assert_allclose([line.get_ydata() for line in lines], expected.T)
    assert legend(ax) == ["50", "5 and 95"]


def test_the_fitted_axis_holds_predictions_from_the_other_visits(model, curves, ax):
    x, y = plots.residuals_against_fitted(model, curves, ax).lines[1].get_data()
    others = model.predict(curves[:1].without(np.array([0])), curves.times[:1])
    assert x[0] == pytest.approx(others["fit"].item())
    assert_allclose(y, model.residuals(curves)["standardised"])


def test_qq_checks_the_model_that_predicts_unless_told_otherwise(skewed):
    fit, (left, right) = rm.FunctionalPCA(2, 6).fit(skewed), Figure().subplots(1, 2)
    own, components = plots.qq(fit, skewed, left), plots.qq(fit, skewed, right, predictive=False)
    assert own.get_title().endswith(fit.predictive_scale_.describe("value"))
    assert components.get_title() == "Normal QQ plot of value" != own.get_title()
    misses = [np.abs(np.diff(ax.lines[0].get_xydata())).mean() for ax in (own, components)]
    assert misses[0] < 0.08 < misses[1]


def test_components_are_on_their_scale_and_subjects_in_the_users_units(skewed):
    axes = plots.overview(rm.FunctionalPCA(2, 6, scale="log").fit(skewed), skewed, Figure()).axes
    assert [n for n, ax in enumerate(axes) if "log(value)" not in ax.get_title()] == [1, 2, 9]
    for ax, values in ((axes[0], np.log(skewed.values)), (axes[9], skewed.values)):
        assert_allclose(np.concatenate(ax.collections[0].get_segments())[:, 1], values)


def test_the_limits_of_residuals_follow_the_noise_and_known_errors(curves):
    left, right = Figure().subplots(1, 2)
    errors = 0.05 + curves.times
    noise = errors * np.random.default_rng(0).standard_normal(len(errors))
    noisy = replace(curves, values=curves.values + noise)
    fit = rm.FunctionalPCA(2, 6).fit(noisy)
    x, y = plots.residuals(fit, noisy, left).lines[-1].get_data()
    assert_allclose(y, 2 * np.sqrt(fit.noise(x)))
    assert y[-1] > 2 * y[0]
    frame = noisy.to_frame().assign(se=errors)
    fit = rm.FunctionalPCA(2, 6).fit(rm.Curves.from_long(frame, standard_error="se"))
    expected = fit.residuals(frame)["residual"] / np.sqrt(fit.noise(noisy.times) + errors**2)
    assert_allclose(plots.residuals(fit, frame, right).lines[1].get_ydata(), expected)


def test_slips_are_marked_at_the_edge_and_change_nothing_else(curves):
    clean = curves.to_frame()
    slips = pd.DataFrame({"id": [3, 4], "time": [0.5, 99999], "value": [999, 2]})
    frame = pd.concat([clean, clean, slips])
    with pytest.warns(UserWarning, match="Set aside"):
        fit = rm.FunctionalPCA(2, 6).fit(frame)
    found, expected = (plots.overview(fit, data, Figure()).axes for data in (frame, clean))
    for ax, other in zip(found, expected, strict=True):
        assert_allclose(ax.dataLim.x0, other.dataLim.x0)
        assert np.ptp(ax.get_ylim()) < 1.2 * np.ptp(other.get_ylim())
    assert_allclose(found[8].lines[1].get_xydata(), expected[8].lines[1].get_xydata())
    for ax in (found[0], found[9]):
        assert_allclose(crosses(ax), [[0.5, ax.get_ylim()[1]], [ax.get_xlim()[1], 2]])
        assert legend(ax)[-2:] == ["2 far rows set aside", f"{len(clean)} copied rows set aside"]
    assert len(crosses(plots.subjects(fit, frame, Figure().subplots(), ids=[3, 5]))) == 1
    assert expected[0].get_legend() is None


def test_durations_take_a_fitting_unit(curves, ax):
    fit = rm.FunctionalPCA(1, 5).fit(with_kind(curves, "duration"))
    assert plots.mean(fit, ax=ax).get_xlabel() == "time (hours)"
    assert_allclose(ax.lines[0].get_xdata()[[0, -1]], [0, 24])


def test_24_components_on_a_grid():
    dense = rm.simulate(60, rm.Truth.sines(1 / np.arange(1, 25)), n_points=80, grid=True).curves
    fit = rm.FunctionalPCA(24, 26, smoothing=0).fit(dense)
    figure = plots.overview(fit, dense, Figure())
    assert np.all(figure.axes[2].collections[0].get_array() == 60)
    assert (len(legend(figure.axes[3])), len(figure.axes[6].patches)) == (4, 24)
    assert (
        len(legend(plots.eigenfunctions(fit, Figure().subplots(), components=range(1, 25)))) == 24
    )


@pytest.mark.parametrize(("n_curves", "n_points"), [(100_000, (2, 6)), (2, 100_000)])
def test_large_data_are_thinned(model, n_curves, n_points):
    axes = plots.overview(model, rm.simulate(n_curves, n_points=n_points).curves, Figure()).axes
    assert max(len(line.get_xdata()) for ax in axes for line in ax.lines) == 5_000
    assert sum(map(len, axes[0].collections[0].get_segments())) <= 2_400
    assert axes[2].collections[0].get_array().shape == (61, 61)
    assert axes[8].get_title().startswith("Residuals (5,000 of ")


def test_a_default_figure_is_pyplots_and_no_setting_changes(model, curves):
    plt.switch_backend("agg")
    before = dict(mpl.rcParams)
    figures = [plots.overview(model, curves), plots.scree(model).figure]
    assert [plt.figure(number) for number in plt.get_fignums()[-2:]] == figures
    assert dict(mpl.rcParams) == before
    plt.close("all")


def test_plots_load_lazily_and_need_no_estimator_or_backend():
    code = (
        "import sys, reml_manifold as rm; assert 'matplotlib' not in sys.modules; rm.plots.scree; "
        "print({'matplotlib.pyplot', 'sklearn', 'pymanopt'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
