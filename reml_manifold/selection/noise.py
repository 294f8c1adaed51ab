"""What the residuals say of a noise that varies with time. The model must allow for one."""

from functools import partial
from typing import Any

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.losses.kernel import BlockLikelihood
from reml_manifold.losses.totals import Totals
from reml_manifold.selection import constants as c


def promised_gain(totals: Totals) -> float:
    """The fall in the loss that a scoring step in τ promises.

    Heavy tails inflate it, so it is divided by the squared residuals' own dispersion, as Koenker
    did for the test of Breusch and Pagan.
    """
    slope, information, (seen, expected) = totals.of(_score, by_curve=True)
    return float(slope @ np.linalg.pinv(information) @ slope) / 2 / max(seen / expected, 1)


def worst_understatement(totals: Totals, times: Array) -> float:
    """The most by which the squared residuals exceed the model's in any stretch of the ``times``.

    It is one where that excess could be chance. A smooth variance that chases a step, such as a
    baseline of zero for everyone, understates the noise of the visits beside it.
    """
    edges = np.unique(np.quantile(times, np.linspace(0, 1, c.STRETCHES + 1)[1:-1], method="lower"))
    expected, seen = totals.of(partial(_by_stretch, edges))
    expected, seen = expected[expected > 0], seen[expected > 0]
    return float(np.max(seen / (expected + c.STANDARD_ERRORS * np.sqrt(2 * expected)), initial=1))


def _score(state: BlockLikelihood) -> tuple[Array, Array, tuple[float, float]]:
    weights, share = state.block.mean_scale[:, None] ** 2, state.noise.share
    expected, seen = share * weights * state.freedom, share * state.squares
    dispersion = np.square(seen - expected).sum(), 2 * np.square(expected).sum()
    return np.subtract(*state.noise_balance()) / 2, state.noise_information, dispersion


def _by_stretch(edges: Array, state: BlockLikelihood) -> tuple[Any, ...]:
    stretch = np.searchsorted(edges, state.noise.times).ravel()
    parts = state.freedom * state.block.weight, state.squares.sum(axis=0)
    return tuple(
        np.bincount(stretch, (state.noise.share * p).ravel(), len(edges) + 1) for p in parts
    )
