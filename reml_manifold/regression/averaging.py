"""The slope's error, averaged over all the dampings that the data allow.

One chosen damping takes the slope's size and smoothness as known, and its band is too narrow.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from reml_manifold.arrays import Array
from reml_manifold.regression.projection import STRENGTHS, Moments

# The prior variance of coefficient j falls like j to these powers: from a rough to a smooth slope.
_POWERS = (0, 2, 4)


class Path(NamedTuple):
    """The fits under one shape of damping, with a row for each strength.

    A slope's posterior has the ``variances`` along the columns of ``axes``. Its restricted deviance
    is its ``misfit``, which includes the penalty, plus its ``volume``.
    """

    dampings: Array
    slopes: Array
    axes: Array
    variances: Array
    misfit: Array
    volume: Array

    @property
    def deviance(self) -> Array:
        """The restricted deviance, up to a constant."""
        return self.misfit + self.volume


def paths(moments: Moments) -> list[Path]:
    """A path for each shape, from the roughest to the smoothest."""
    found = []
    for power in _POWERS:
        scale = np.arange(1.0, len(moments.cross) + 1) ** (-power / 2)
        values, vectors = np.linalg.eigh(moments.gram * np.outer(scale, scale))
        axes, strengths = scale[:, None] * vectors, values.sum() * STRENGTHS[:, None]
        damped, cross = values.clip(0) + strengths, moments.cross @ axes
        explained = (cross**2 / damped).sum(1)
        noise = moments.dispersion or (moments.variance - explained[:, None]).clip(0)
        slopes, variances = (cross / damped) @ axes.T, noise / moments.n / damped
        misfit, volume = moments.misfit(explained), np.log(damped / strengths).sum(1)
        found.append(Path(strengths / scale**2, slopes, axes, variances, misfit, volume))
    return found


def error_root(candidates: list[Path], coefficients: Array) -> Array:
    """A root of E(β − b)(β − b)ᵀ, where b is ``coefficients`` followed by zeros.

    The posterior of β takes each path as equally likely, and the prior's SD as uniform. The
    distance of b from the posterior mean brings in what the choice of dimension left out.
    """
    size = len(candidates[0].axes)
    estimate, square = np.pad(coefficients, (0, size - len(coefficients))), np.zeros((size, size))
    chances = softmax([-(path.deviance + np.log(STRENGTHS)) / 2 for path in candidates])
    for path, chance in zip(candidates, chances, strict=True):
        gaps = path.slopes - estimate
        square += (path.axes * (chance @ path.variances)) @ path.axes.T + (gaps.T * chance) @ gaps
    values, vectors = np.linalg.eigh(square)
    return square_root(vectors * np.sqrt(values.clip(0)))


def square_root(columns: Array) -> Array:
    """The lower triangular matrix whose product with its transpose is that of ``columns``."""
    return np.transpose(np.linalg.qr(columns.T, mode="r"))
