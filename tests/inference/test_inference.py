import numpy as np
import pandas as pd
import pytest

import reml_manifold as rm
from problems.coverage import one_sample

TIMES = np.array([0.2, 0.5, 0.8])


@pytest.mark.parametrize("tail_df", [None, 7])
def test_standard_errors_match_the_spread_over_samples(tail_df):
    truth, estimates, errors = rm.Truth.splines([1, 0.25], 5, seed=1), [], []
    for seed in range(80):
        curves = rm.simulate(300, truth, tail_df=tail_df, seed=seed).curves
        model = rm.FunctionalPCA(2, 5, smoothing=0).fit(curves)
        values = model.component_table(0.6827)
        bands = pd.concat(
            [model.mean_band(TIMES, 0.6827), model.eigenfunction_bands(TIMES, 0.6827)]
        )
        fit = np.append(bands["fit"][:3], np.abs(bands["fit"][3:]))
        estimates.append([*values["eigenvalue"], values["share"].iloc[0], *fit])
        shares = (values["share_upper"] - values["share_lower"]).iloc[0]
        errors.append(
            [*(values["upper"] - values["lower"]), shares, *(bands["upper"] - bands["lower"])]
        )
    ratios = np.mean(errors, axis=0) / 2 / np.std(estimates, axis=0)
    assert ratios.min() > 0.8
    assert ratios.max() < 1.3


@pytest.mark.parametrize("name", ["easy", "brownian"])
def test_bands_cover_finite_and_infinite_rank(name):
    found = pd.DataFrame(one_sample(name, 150, None, seed) for seed in range(15)).mean()
    assert 0.92 < found["curve"] < 0.975
    assert 0.93 < found["measurement"] < 0.97
    assert found["plug-in"] < found["curve"]
    assert found[["eigenvalues", "noise", "mean"]].min() > 0.8


def test_only_separated_eigenvalues_are_identified():
    curves = rm.simulate(600, rm.Truth.splines([4, 1, 1], 6)).curves
    assert list(rm.FunctionalPCA(3, 6).fit(curves).component_table()["identified"]) == [
        True,
        False,
        False,
    ]


def test_a_given_noise_has_no_interval(sparse_sample):
    model = rm.FunctionalPCA(1, 5, noise_variance=0.5).fit(sparse_sample.curves)
    assert model.noise_interval() == pytest.approx((0.5, 0.5))
    assert "0.5 (given)" in model.summary()
    assert list(model.component_table().loc["PC1", ["share_lower", "share_upper"]]) == [1, 1]
