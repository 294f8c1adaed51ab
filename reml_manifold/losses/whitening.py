"""A block at one θ: whitened by the observation model, with how its variances follow τ."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.losses.blocks import Block, Rows
from reml_manifold.losses.layout import Parameters


class Noise(NamedTuple):
    """The noise of a whitened block. Before whitening, row j had the variance vⱼ.

    Attributes
    ----------
    variance : float
        What every row has now: σ² where all were alike, and otherwise one.
    log_scale : (n,) array or 0
        What whitening took out of each log|Σ|.
    design, slopes : (q, m, n) arrays, or shapes that broadcast to it
        g, and c = ∂ log v / ∂τ. The second derivatives of v are v c gᵀ.
    share : (m, n) array or 1
        The part of v that is estimated, so that c is the share times g.
    times : (m, n) array or None
        Those of the rows, unless they were all alike.
    """

    variance: float
    log_scale: Any
    design: Array
    slopes: Array
    share: Any
    times: Any

    @property
    def is_common(self) -> bool:
        """Whether all rows were alike, those rotated away too. Their sums have closed forms."""
        return self.times is None


def whiten(block: Block, parameters: Parameters, levels: Callable[[], Any]) -> tuple[Block, Noise]:
    """Apply the observation model at θ. ``levels`` is there for one whose working values move."""
    rows, tau = block.rows, parameters.noise
    if rows is None:
        ones = np.ones((len(tau), 1, 1))
        return block, Noise(parameters.noise_level, 0.0, ones, ones, 1.0, None)
    observation = parameters.layout.observation
    known, estimated = variances(rows, tau)
    values, known = observation.working(block.values, known, rows.columns, levels)
    variance = np.where(rows.present, known + estimated, 1.0)
    share, design = estimated / variance, rows.noise_design
    noise = Noise(1.0, np.log(variance).sum(axis=0), design, share * design, share, rows.times)
    return block.whitened(values, variance), noise


def variances(rows: Rows, noise: Array) -> tuple[Array, Array]:
    """The known and the estimated part of each raw row's variance. Padding has no second."""
    estimated = np.exp(np.tensordot(noise, rows.noise_design, 1)) if len(noise) else 0.0
    return rows.known, rows.present * estimated
