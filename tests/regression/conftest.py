import numpy as np
import pytest

import reml_manifold as rm

GRID = np.linspace(0, 1, 41)


class Dense:
    """Curves of twelve cosines on a grid, whose coefficients are known exactly."""

    def __init__(self, n=120, noise=0.1, seed=0, grid=GRID):
        rng = np.random.default_rng(seed)
        self.grid = grid
        self.coefficients = rng.standard_normal((n, 12)) / np.arange(1, 13)
        self.beta = np.append([1.0, -0.8, 0.5], np.zeros(9))
        self.matrix = self.coefficients @ self.cosines(grid).T
        self.signal = 5 + self.coefficients @ self.beta
        self.y = self.signal + noise * rng.standard_normal(n)
        self.curves = rm.Curves.from_wide(self.matrix, grid)

    @staticmethod
    def cosines(times):
        return np.cos(np.pi * np.outer(times, np.arange(12))) * np.sqrt([1] + 11 * [2])

    def slope(self, times):
        return self.cosines(times) @ self.beta


class Sparse:
    """Noisy curves of 2 to 10 points, whose outcomes depend on their true scores."""

    weights = np.array([2.0, -1.0, 0.7])

    def __init__(self, n, seed):
        rng = np.random.default_rng(seed)
        self.sample = rm.simulate(n, seed=rng)
        self.curves = self.sample.curves
        self.y = 10 + self.sample.scores @ self.weights + 0.3 * rng.standard_normal(n)


@pytest.fixture(scope="session")
def make_dense():
    return Dense


@pytest.fixture(scope="session")
def dense():
    return Dense()


@pytest.fixture(scope="session")
def make_sparse():
    return Sparse


@pytest.fixture(scope="session")
def sparse():
    return Sparse(500, seed=0)


@pytest.fixture(scope="session")
def dense_fit(dense):
    return rm.FunctionalRegression().fit(dense.curves, dense.y)


@pytest.fixture(scope="session")
def sparse_fit(sparse):
    return rm.FunctionalRegression().fit(sparse.curves, sparse.y)
