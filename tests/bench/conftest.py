import numpy as np
import pymanopt
import pytest
from pymanopt.manifolds import Sphere


@pytest.fixture
def sphere():
    """Its minima are ±e₄, at a cost of −4, and every other axis is stationary."""
    manifold, weights = Sphere(4), np.arange(1.0, 5)
    cost = pymanopt.function.autograd(manifold)(lambda x: -(weights * x**2).sum())
    return pymanopt.Problem(manifold, cost)
