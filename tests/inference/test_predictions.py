"""Predictions at subjects' own times and past the domain, centiles, and outlying visits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reml_manifold as rm
from problems.measure import share_inside
from problems.truths import truth

TIMES = np.linspace(0.05, 0.95, 7)


@settings(max_examples=12)
@given(st.integers(0, 99), st.sampled_from([0, 1]), st.booleans())
def test_own_times_give_what_shared_times_do(default_fit, seed, derivative, grid):
    rng, curves = np.random.default_rng(seed), rm.simulate(9, n_points=5, grid=grid).curves
    everything = default_fit.predict(curves, TIMES, derivative=derivative)
    chosen = everything.sample(40, replace=True, weights=rng.random(63) ** 6, random_state=seed)
    table = default_fit.predict(curves, chosen[["id", "time"]], derivative=derivative)
    pd.testing.assert_frame_equal(table, chosen)


def test_ids_that_the_curves_lack(default_fit, sparse_sample):
    visits = pd.DataFrame({"id": [3, 9999], "time": 0.5})
    with pytest.warns(UserWarning, match="id 9999, which the curves lack"):
        table = default_fit.predict(sparse_sample.curves, visits)
    assert table["fit"][1] == pytest.approx(default_fit.mean([0.5])[0])
    with pytest.raises(rm.InputError, match="spell them alike"):
        default_fit.predict(sparse_sample.curves, visits.astype({"id": str}))


def test_derivatives_are_differences_in_the_users_time():
    frame = rm.simulate(100).curves.to_frame().eval("time = 20 * time")
    model, times, step = rm.FunctionalPCA().fit(frame), 20 * TIMES, 1e-5
    for function in (
        model.mean,
        model.eigenfunctions,
        lambda t, derivative: model.predict(frame, t, derivative=derivative)["fit"],
        lambda t, derivative: model.mean_band(t, derivative=derivative)["fit"],
        lambda t, derivative: model.eigenfunction_bands(t, derivative=derivative)["fit"],
    ):
        change = (function(times + step, 0) - function(times - step, 0)) / (2 * step)
        np.testing.assert_allclose(function(times, 1), change, atol=1e-7)


@pytest.mark.parametrize("noise", [True, False])
def test_centiles_are_those_of_samples(default_fit, noise):
    values = default_fit.sample(40_000, TIMES, noise=noise).values.reshape(-1, len(TIMES))
    table = default_fit.centiles(TIMES, [10, 50, 97], noise=noise)
    assert list(table.columns) == [10, 50, 97]
    np.testing.assert_allclose(table, np.percentile(values, [10, 50, 97], axis=0).T, atol=0.05)
    with pytest.raises(rm.InputError, match="between 0 and 100"):
        default_fit.centiles(TIMES, [50, 100])


def test_a_little_past_the_domain_works_and_further_names_the_subject(default_fit):
    def seen_at(time):
        return rm.Curves.from_lists([[0.5], [0.9, time]], [[2.0], [3.0, 3.2]], ids=["ann", "bo"])

    assert np.isfinite(default_fit.predict(seen_at(1.01), [-0.02, 1.03])["lower"]).all()
    with pytest.raises(rm.InputError, match=r"of subject 'bo'.*extrapolate=True"):
        default_fit.predict(seen_at(1.5))
    assert np.isfinite(default_fit.transform(seen_at(1.5), extrapolate=True)).all(axis=None)
    inside = (default_fit.predict(seen_at(0.95), TIMES, extrapolate=flag) for flag in (True, False))
    pd.testing.assert_frame_equal(*inside)


@pytest.mark.parametrize("name", ["easy", "nonspline", "brownian"])
def test_forecasts_widen_and_cover(name):
    ahead, covered = np.array([0.75, 0.85, 1.0]), []
    for seed in range(4):
        process = truth(name, seed)
        train, new = (rm.simulate(200, process, n_points=(5, 12), seed=seed + k) for k in (0, 50))
        seen, known = (s.curves.without(np.flatnonzero(s.curves.times > 0.7)) for s in (train, new))
        model = rm.FunctionalPCA(domain=(0, 0.7)).fit(seen)
        table = model.predict(known, ahead, extrapolate=True)
        assert np.diff((table["upper"] - table["lower"]).to_numpy().reshape(-1, 3)).min() > 0
        covered.append(share_inside(table, new.true_curves(ahead).ravel()))
    assert np.mean(covered) > 0.85


def test_outliers_come_sorted_and_name_the_visit(default_fit, sparse_sample):
    curves = sparse_sample.curves
    subject = int(np.argmax(curves.counts))
    row = curves.offsets[subject] + 4
    curves = replace(curves, values=curves.values + 3 * (np.arange(len(curves.values)) == row))
    table = default_fit.outliers(curves)
    assert table["p_value"].is_monotonic_increasing
    assert (table.index[0], table["worst_time"].iloc[0]) == (subject, curves.times[row])
    others = curves.without(np.array([row]))[[subject]]
    band = default_fit.predict(others, [curves.times[row]], interval="measurement", plug_in=True)
    deviations = 1.959964 * (curves.values[row] - band["fit"]) / (band["upper"] - band["fit"])
    assert table["worst_residual"].iloc[0] == pytest.approx(deviations[0])


def test_three_common_visits_admit_that_noise_may_be_curve():
    times, rng = np.array([0, 0.5, 1]), np.random.default_rng(0)
    true = rng.normal(0, [1, 0.4, 0.35], (200, 3)) @ np.cos(np.pi * np.outer(range(3), times))
    model = rm.FunctionalPCA().fit(curves := rm.Curves.from_wide(rng.normal(true, 0.5), times))
    assert model.noise_interval()[0] < 0.25 < model.noise_interval()[1]
    assert share_inside(model.predict(curves, times), true.ravel()) > 0.93
    twice = rm.Curves.from_wide(rng.normal(np.tile(true, 2), 0.5), np.tile(times, 2))
    assert rm.FunctionalPCA().fit(twice).noise_interval()[0] > 0.1


def test_bands_hold_rough_curves():
    rng, fine = np.random.default_rng(0), np.linspace(0, 1, 1001)
    paths = rng.normal(0, 1000**-0.5, (100, 1001)).cumsum(axis=1)
    seen = np.where(rng.random(paths.shape) < 0.05, rng.normal(paths, 0.1), np.nan)
    model = rm.FunctionalPCA(progress=False).fit(curves := rm.Curves.from_wide(seen, fine))
    assert 0.93 < share_inside(model.predict(curves, fine[25::50]), paths[:, 25::50].ravel()) < 0.98
    assert model.noise_interval()[0] < 0.01 < model.noise_interval()[1]
