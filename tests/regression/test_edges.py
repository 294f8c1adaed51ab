from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import reml_manifold as rm
from reml_manifold.bases import WarpedBasis


def with_visit(curves, time, value=0.0):
    visit = pd.DataFrame({"id": curves.ids[[1]], "time": time, "value": value})
    return rm.as_curves(pd.concat([curves.to_frame(), visit]))


@pytest.mark.parametrize("route", ["dense", "sparse"])
def test_a_visit_a_little_past_the_domain_is_taken_and_a_far_one_refused(route, request):
    fit, curves = request.getfixturevalue(f"{route}_fit"), request.getfixturevalue(route).curves[:3]
    assert_allclose(fit.predict(with_visit(curves, 1.02, 2.0)), fit.predict(curves), atol=0.5)
    assert np.isfinite(fit.predict(rm.Curves.from_lists([[0.5, 1.02]], [[1.0, 2.0]]))).all()
    with pytest.raises(rm.InputError, match=r"1\.2 of subject 1 .*domain= .*leave that visit out"):
        fit.predict(with_visit(curves, 1.2))


@pytest.mark.parametrize(("time", "value"), [(0.5, 999.0), (99999.0, 0.0)])
def test_the_grid_route_sets_slips_aside(dense, dense_fit, time, value, tmp_path):
    curves = with_visit(dense.curves, time, value)
    with pytest.warns(UserWarning, match="Set aside: 1 .*for id 1 .*robust=False"):
        rm.FunctionalRegression().fit(curves, dense.y).save(tmp_path / "model.json")
    with pytest.warns(UserWarning, match="Left out"):
        found = rm.load(tmp_path / "model.json").predict(curves)
    assert_allclose(found, dense_fit.predict(dense.curves))
    kept = rm.FunctionalRegression(robust=False).fit(curves, dense.y)
    assert not np.allclose(kept.slope(dense.grid), dense_fit.slope(dense.grid), atol=0.05)


def test_robust_reaches_the_fpca(sparse):
    fit = rm.FunctionalRegression(fpca=rm.FunctionalPCA(2, 5), robust=False)
    assert fit.fit(sparse.curves, sparse.y).fpca_.robust is False


def test_integrals_are_exact_with_very_uneven_knots(sparse):
    basis = WarpedBasis(8, 0.0, 1e-4)
    curves = replace(sparse.curves, stored_times=basis.clock.inverse(sparse.curves.times))
    fpca = rm.FunctionalPCA(3, basis=basis, predictive="same")
    fit = rm.FunctionalRegression(fpca=fpca, domain=(0, 1), dimension=3).fit(curves, sparse.y)
    assert_allclose(fit.model_.integrals, np.eye(3), atol=1e-9)
    nodes, weights = basis.refined(100).quadrature
    level = fit.intercept_ + weights @ (fit.slope(nodes) * fit.fpca_.mean(nodes))
    assert level == pytest.approx(fit.predict(rm.Curves.from_lists([[]], [[]]))[0], abs=1e-8)


def test_a_scale_regresses_on_the_curves_on_that_scale(sparse):
    raw = replace(sparse.curves, values=np.exp(sparse.curves.values))
    logged, plain = (
        rm.FunctionalRegression(fpca=rm.FunctionalPCA(3, 6, scale=scale, robust=False)).fit(
            c, sparse.y
        )
        for scale, c in (("log", raw), ("identity", sparse.curves))
    )
    assert_allclose(logged.slope([0.2, 0.7]), plain.slope([0.2, 0.7]), rtol=1e-4)
    assert_allclose(logged.predict(raw), plain.predict(sparse.curves), rtol=1e-4)
    assert "log(value)" in logged.summary()


def test_predictions_do_not_read_weights(dense):
    frame = dense.curves.to_frame()
    fit = rm.FunctionalRegression().fit(rm.Curves.from_long(frame.assign(w=2), weight="w"), dense.y)
    assert_allclose(fit.predict(frame.assign(w=np.nan)), fit.predict(frame))
