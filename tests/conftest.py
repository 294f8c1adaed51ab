import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from scipy.stats import multivariate_normal
from threadpoolctl import threadpool_limits

import reml_manifold as rm

matplotlib.use("agg")
threadpool_limits(1)
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sparse_sample():
    return rm.simulate(150, seed=3)


@pytest.fixture(scope="session")
def default_fit(sparse_sample):
    return rm.FunctionalPCA().fit(sparse_sample.curves)


@pytest.fixture(scope="session")
def gaussian_log_likelihoods():
    """Each curve's log-density by dense algebra, from functions for the mean and covariance."""

    def of(curves, mean, covariance, noise):
        parts = (np.split(flat, curves.offsets[1:-1]) for flat in (curves.times, curves.values))
        return np.array(
            [
                multivariate_normal(mean(t), covariance(t, t) + noise * np.eye(len(t))).logpdf(y)
                for t, y in zip(*parts, strict=True)
            ]
        )

    return of
