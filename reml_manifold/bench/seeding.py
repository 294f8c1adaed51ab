"""Repeatable draws from Pymanopt's manifolds, which use NumPy's global generator."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymanopt


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generator within the block, and put back its state afterwards."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


def random_start(problem: pymanopt.Problem, seed: int) -> Any:
    """A random point of the problem's manifold."""
    with seeded(seed):
        return problem.manifold.random_point()


def random_direction(manifold: Any, point: Any, seed: int = 0) -> Any:
    """A tangent vector of length one, drawn apart from the start that has the same seed."""
    with seeded(2**31 + seed):
        vector = manifold.random_tangent_vector(point)
    return vector / manifold.norm(point, vector)
