"""Bases of sines and cosines."""

import numpy as np
from numpy.typing import ArrayLike

from reml_manifold.arrays import Array
from reml_manifold.bases.basis import Basis


class FourierBasis(Basis):
    """1, √2 sin 2πt, √2 cos 2πt, √2 sin 4πt, …: for curves that end where they begin."""

    name = "fourier"

    def __call__(self, times: ArrayLike, derivative: int = 0) -> Array:
        index = np.arange(self.size)
        return _waves(times, 2 * np.pi * np.ceil(index / 2), -(index % 2), derivative)

    def continued(self, times: Array, derivative: int = 0) -> Array:
        """The same at any times, since the functions repeat."""
        return self(times, derivative)


class CosineBasis(Basis):
    """1, √2 cos πt, √2 cos 2πt, …: unlike the Fourier basis, it does not tie the ends together."""

    name = "cosine"

    def __call__(self, times: ArrayLike, derivative: int = 0) -> Array:
        return _waves(times, np.pi * np.arange(self.size, dtype=float), 0, derivative)


def _waves(times: ArrayLike, frequency: Array, quarter_turns: ArrayLike, derivative: int) -> Array:
    height = np.where(frequency == 0, 1, np.sqrt(2)) * frequency**derivative
    phase = np.pi / 2 * np.add(derivative, quarter_turns)
    return height * np.cos(np.multiply.outer(times, frequency) + phase)
