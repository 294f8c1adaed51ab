"""Between a point [B, x] of the manifold and θ. x is ζ = log λ, then θ's Euclidean parts."""

from collections.abc import Sequence

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.losses.layout import Layout, Parameters

Point = Sequence[Array]


def to_parameters(point: Point, layout: Layout) -> Parameters:
    """The factor form, which the losses use."""
    B, x = point
    rank = B.shape[1]
    factor = np.exp(x[:rank] / 2)[:, None] * B.T
    return Parameters(np.concatenate([x[rank:], factor.ravel()]), layout)


def to_point(parameters: Parameters) -> list[Array]:
    """The point, with the eigenvalues ordered from the largest."""
    B, roots = parameters.spectrum()
    zeta = 2 * np.log(np.maximum(roots, max(1e-20 * roots[0], 1e-100)))
    return [B, np.concatenate([zeta, parameters.flat[parameters.layout.euclidean]])]


def to_direction(point: Point, parameters: Parameters, tangent_vector: Point) -> Array:
    """The change in θ along a tangent vector."""
    (dB, dx), rank = tangent_vector, parameters.rank
    d_factor = np.exp(point[1][:rank, None] / 2) * dB.T + dx[:rank, None] / 2 * parameters.factor
    return np.concatenate([dx[rank:], d_factor.ravel()])


def pull_back(point: Point, parameters: Parameters, gradient: Array) -> list[Array]:
    """The chain rule: a gradient in θ as a Euclidean gradient in (B, x)."""
    layout = parameters.layout
    rows = layout.factor_of(gradient)
    in_x = np.concatenate([np.vecdot(rows, parameters.factor) / 2, gradient[layout.euclidean]])
    return [rows.T * np.exp(point[1][: len(rows)] / 2), in_x]


def key_of(point: Point) -> bytes:
    """What tells one point from another, in a cache."""
    return point[0].tobytes() + point[1].tobytes()
