import numpy as np
import pytest
from scipy.stats import kurtosis

import reml_manifold as rm


def test_the_seed_decides_the_sample():
    first, again, other = (rm.simulate(20, seed=seed).curves.values[:10] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("tail_df", [None, 6])
def test_moments_are_the_truths(tail_df):
    sample = rm.simulate(40_000, n_points=5, grid=True, tail_df=tail_df)
    truth, grid = sample.truth, sample.curves.grid
    matrix = sample.curves.values.reshape(-1, 5)
    np.testing.assert_allclose(matrix.mean(axis=0), truth.mean(grid), atol=0.03)
    expected = truth.covariance(grid, grid) + truth.noise_variance * np.eye(5)
    np.testing.assert_allclose(np.cov(matrix.T), expected, atol=0.07)
    assert (kurtosis(sample.scores).min() > 1) == (tail_df is not None)


def test_sparse_curves_are_their_true_curves_plus_noise():
    sample = rm.simulate(300, n_points=(3, 7))
    curves = sample.curves
    assert set(curves.counts) == {3, 4, 5, 6, 7}
    owner = np.repeat(np.arange(300), curves.counts)
    noise = curves.values - sample.true_curves(curves.times)[owner, np.arange(len(owner))]
    assert noise.var() == pytest.approx(sample.truth.noise_variance, rel=0.1)


def test_matrix_sample_has_the_spiked_covariance():
    sample = rm.simulate_matrix(40_000, 6, [3, 1], signal=2, noise_variance=0.5)
    B = sample.eigenvectors
    np.testing.assert_allclose(
        np.cov(sample.observations.T), B * [6, 2] @ B.T + np.eye(6) / 2, atol=0.1
    )
