import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA

from reml_manifold.losses import ppca
from reml_manifold.losses.conditional import condition


@pytest.mark.parametrize("rank", [1, 2, 4])
def test_the_closed_forms_equal_dense_algebra(rank):
    rows = np.random.default_rng(0).normal(size=(50, 6)) * np.arange(1, 7)
    pca, variances = PCA(rank).fit(rows), PCA().fit(rows).explained_variance_
    noises = ppca.noise_by_rank(variances[:4], variances[4:].sum(), 6)
    assert noises[rank] == pytest.approx(pca.noise_variance_)
    spikes = np.tril(ppca.spikes(variances[:4], noises[:, None]), -1)
    covariance, centred = pca.get_covariance(), rows - pca.mean_
    assert ppca.log_determinant(spikes, noises, 6)[rank] == pytest.approx(
        np.linalg.slogdet(covariance)[1]
    )
    along = pca.transform(rows) ** 2
    across = np.square(centred).sum(axis=1) - along.sum(axis=1)
    assert_allclose(
        ppca.loss(spikes[rank, :rank], noises[rank], 6, along, across) + 3 * np.log(2 * np.pi),
        -multivariate_normal(cov=covariance).logpdf(centred),
    )


@pytest.mark.parametrize("n_points", [1, 7])
def test_conditional_scores_equal_dense_algebra(n_points):
    rng = np.random.default_rng(0)
    U, y = rng.normal(size=(5, n_points, 3)), rng.normal(size=(5, n_points, 1))
    expected = U.mT @ np.linalg.solve(U @ U.mT + 0.3 * np.eye(n_points), y)
    assert_allclose(condition(U.mT @ U, 0.3, U.mT @ y), expected)
