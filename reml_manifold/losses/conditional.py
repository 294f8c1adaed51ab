"""What measurements y = Uz + noise say of standard normal scores z, one matrix at a time."""

from typing import cast

import numpy as np

from reml_manifold.arrays import Array


def condition(gram: Array, noise: float, right: Array) -> Array:
    """K⁻¹ ``right``, where K = UᵀU + σ²I: shapes (..., r, r) and (..., r, s).

    With Uᵀy on the right this is E[z | y], and σ²K⁻¹ is the covariance of z given y. The
    likelihood needs all of K⁻¹ and log|K| too, and so calls ``stacks.solve``, which takes up to
    four times as long.
    """
    return cast(Array, np.linalg.solve(gram + noise * np.eye(gram.shape[-1]), right))
