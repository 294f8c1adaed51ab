"""Named processes to simulate from."""

from collections.abc import Callable

import numpy as np

import reml_manifold as rm
from reml_manifold.arrays import Array
from reml_manifold.bases import gauss_rule
from reml_manifold.data.simulation import Truth

MODELS = {"easy": (3, 5), "practical": (5, 10), "nonspline": (4, 10)}
"""The rank and basis size of a fixed fit to each of three truths."""


def _wave(times: Array) -> Array:
    return 2 * times + np.sin(5 * times)


def _from_kernel(kernel: Callable[[Array, Array], Array], rank: int, noise: float) -> Truth:
    """The leading eigenfunctions of a covariance kernel, by Nyström's method."""
    nodes, weights = gauss_rule(np.linspace(0, 1, 101), 3)
    roots = np.sqrt(weights)
    values, vectors = np.linalg.eigh(roots[:, None] * kernel(nodes[:, None], nodes) * roots)
    values, vectors = values[::-1][:rank], vectors[:, ::-1][:, :rank]
    extension = roots[:, None] * vectors / values
    return Truth(values, lambda t: kernel(np.asarray(t)[:, None], nodes) @ extension, noise, _wave)


def _bumps(s: Array, t: Array) -> Array:
    def bump(times: Array, centre: float, width: float) -> Array:
        return np.exp(-(((times - centre) / width) ** 2) / 2)

    peaks = ((6.0, 0.3, 0.04), (4.0, 0.7, 0.03))
    return 0.5 + np.sum([size * bump(s, *shape) * bump(t, *shape) for size, *shape in peaks], 0)


def truth(name: str, seed: int = 0) -> Truth:
    """A process by name. ``seed`` draws the eigenfunctions of those that are splines."""
    decay = np.arange(1.0, 51)
    makers: dict[str, Callable[[], Truth]] = {
        "easy": lambda: Truth.splines(decay[:3] ** -0.6, 5, seed=seed),
        "practical": lambda: Truth.splines(decay[:5] ** -0.6, 10, seed=seed),
        "nonspline": lambda: Truth.sines(0.5 ** (decay[:4] - 1), noise_variance=0.25, mean=_wave),
        "infinite": lambda: Truth.sines(decay**-3, noise_variance=0.1, mean=_wave),
        "brownian": lambda: _from_kernel(lambda s, t: 2 * np.minimum(s, t), 80, 0.1),
        "rough": lambda: _from_kernel(lambda s, t: np.exp(-3 * np.abs(s - t)), 80, 0.1),
        "peaked": lambda: _from_kernel(_bumps, 3, 0.0625),
    }
    return makers[name]()


def growth_curves(n_curves: int, seed: int) -> rm.Curves:
    """Logistic growth at ten shared visits, with dropout, and noise of 6% of the level."""
    rng = np.random.default_rng(seed)
    times = np.linspace(0, 20, 10)
    size, middle, pace = np.exp(rng.normal([5, 2.4, 1.2], [0.25, 0.12, 0.12], (n_curves, 3))).T
    level = 10 + size[:, None] / (1 + np.exp((middle[:, None] - times) / pace[:, None]))
    values = level * (1 + 0.06 * rng.standard_normal(level.shape))
    values[np.arange(len(times)) >= rng.integers(6, 30, (n_curves, 1))] = np.nan
    return rm.Curves.from_wide(values, times)
