"""Survey weights, and measurements with standard errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import reml_manifold as rm
from reml_manifold.regression import batches


def with_weights(curves, weights):
    frame = curves.to_frame().assign(w=np.repeat(weights, curves.counts))
    return rm.Curves.from_long(frame, weight="w")


def test_a_whole_weight_gives_the_estimate_of_copied_subjects(dense, monkeypatch):
    monkeypatch.setattr(batches, "BLOCK_CELLS", 1000)
    counts = np.random.default_rng(0).integers(1, 4, 120)
    copies, y = rm.Curves.from_wide(dense.matrix.repeat(counts, 0), dense.grid), dense.y
    weighted, options = with_weights(dense.curves, counts), {"dimension": 5, "shrinkage": 0}
    fit = rm.FunctionalRegression(**options).fit(weighted, y)
    copied = rm.FunctionalRegression(**options).fit(copies, y.repeat(counts))
    assert_allclose(fit.slope(dense.grid), copied.slope(dense.grid), atol=1e-9)
    assert fit.intercept_ == pytest.approx(copied.intercept_)
    assert fit.r_squared_ == pytest.approx(copied.r_squared_)
    assert fit.score(weighted, y) == pytest.approx(fit.r_squared_)
    assert fit.score(dense.curves, y, counts) == pytest.approx(fit.r_squared_)
    kish = counts.sum() ** 2 / (counts @ counts)
    assert fit.model_.residual_df == pytest.approx(kish - 6, abs=0.5)
    assert "Weighted by   w" in fit.summary()


@pytest.mark.parametrize("name", ["dense", "sparse"])
def test_the_common_scale_changes_nothing(request, name, tmp_path):
    data, plain = request.getfixturevalue(name), request.getfixturevalue(f"{name}_fit")
    uneven = np.random.default_rng(0).lognormal(0, 0.5, len(data.y))
    equal, small, large = (
        rm.FunctionalRegression().fit(with_weights(data.curves, weights), data.y)
        for weights in (np.full(len(uneven), 7.0), uneven, 1000 * uneven)
    )
    large.save(tmp_path / "model.json")
    for one, other in ((equal, plain), (small, rm.load(tmp_path / "model.json"))):
        new = data.curves[:20]
        assert_allclose(one.predict_interval(new), other.predict_interval(new), rtol=1e-4)


def test_weights_undo_a_sample_drawn_by_its_outcomes(make_dense):
    population = make_dense(8000, noise=1.0)
    chance = np.where(population.y > 5, 0.5, 0.1)
    drawn = np.flatnonzero(np.random.default_rng(1).random(8000) < chance)
    curves, y = population.curves[drawn], population.y[drawn]

    def coverage_and_bias(curves):
        band = rm.FunctionalRegression().fit(curves, y).predict_interval(population.curves, 0.9)
        inside = (band["lower"] < population.y) & (population.y < band["upper"])
        return inside.mean(), np.mean(band["fit"] - population.signal)

    assert coverage_and_bias(curves)[1] > 0.25
    coverage, bias = coverage_and_bias(with_weights(curves, 1 / chance[drawn]))
    assert coverage == pytest.approx(0.9, abs=0.02)
    assert abs(bias) < 0.08


def test_a_weight_of_zero_leaves_a_subject_out(dense):
    curves = with_weights(dense.curves, np.repeat([0, 1], [20, 100]))
    fit = rm.FunctionalRegression().fit(curves, dense.y)
    rest = rm.FunctionalRegression().fit(dense.curves[20:], dense.y[20:])
    assert_allclose(fit.predict_interval(curves), rest.predict_interval(curves))
    assert "100 used, 20 left out for lack of an outcome, a measurement or a" in fit.summary()
    with pytest.raises(rm.InputError, match="0 of 20 have a measurement, an outcome and a weight"):
        clone(fit).fit(curves[:20], dense.y[:20])
    with pytest.raises(rm.InputError, match="no outcome for any of the 0 curves that count"):
        fit.score(curves[:20], dense.y[:20])
    with pytest.raises(rm.InputError, match="sample_weight must be 120 finite numbers"):
        fit.score(curves, dense.y, [1, 2])


def test_weights_that_leave_too_few_subjects_are_refused(dense):
    curves = with_weights(dense.curves, np.where(np.arange(120) < 2, 1e6, 1))
    with pytest.raises(rm.InputError, match="120 curves count as 2") as caught:
        rm.FunctionalRegression().fit(curves, dense.y)
    assert (caught.value.option, caught.value.column) == ("weight", "w")


def test_standard_errors_take_the_fpca_route_and_never_the_grid(dense, dense_fit):
    frame = dense.curves[:40].to_frame().assign(se=0.1)
    curves, y = rm.Curves.from_long(frame, standard_error="se"), dense.y[:40]
    fit = rm.FunctionalRegression().fit(curves, y)
    assert (fit.route_, fit.fpca_.axes_.standard_error) == ("fpca", "se")
    assert fit.score(frame, y) > 0.9
    with pytest.raises(rm.InputError, match=r"standard errors.*route='fpca'"):
        rm.FunctionalRegression(route="grid").fit(curves, y)
    with pytest.raises(rm.InputError, match="standard errors"):
        dense_fit.predict(curves)
