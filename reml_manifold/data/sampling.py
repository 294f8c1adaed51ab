"""A small weighted sample that stands for many curves."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.axes import Axes
from reml_manifold.data.collection import Collection
from reml_manifold.data.curves import Curves
from reml_manifold.data.extent import Extent
from reml_manifold.data.scaling import Scaling
from reml_manifold.data.systematic import draw_systematically

_BINS = 64
# A stretch of time gets at least this share of an average stretch's measurements, if it has them.
_LEAST_SHARE = 0.2
# A curve this many times longer than the average is likelier to be drawn, in proportion.
_LONG = 4


class WeightedSample(NamedTuple):
    """Curves, and how many curves of the whole each stands for."""

    curves: Curves
    weights: Array

    @property
    def scaled_up(self) -> Curves:
        """The curves, weighted so that their sums estimate those of the whole."""
        own = 1.0 if self.curves.weights is None else self.curves.weights
        return replace(self.curves, weights=own * self.weights)


def draw_sample(data: Collection, extent: Extent, scaling: Scaling, size: int) -> WeightedSample:
    """Draw about ``size`` curves, with more of those that are long or seen at rare times.

    The chance depends on the times alone, so the sample's own likelihood is unbiased. The draw
    is systematic along the curves' mean values, so their order and their ids do not matter.
    """
    share = size / extent.n_curves
    counts = data.total(partial(_count_by_bin, scaling=scaling))
    wanted = _LEAST_SHARE * share * counts.sum() / _BINS
    by_bin = (wanted / counts.clip(1)).clip(share, 1)
    long = _LONG * extent.n_observations / extent.n_curves
    parts = data.total(partial(_draw, scaling=scaling, share=share, by_bin=by_bin, long=long))
    curves = parts[0].curves if len(parts) == 1 else _join([part.curves for part in parts])
    return WeightedSample(curves, np.concatenate([part.weights for part in parts]))


def _bins(times: Array, scaling: Scaling) -> Indices:
    return (scaling.times(times) * (_BINS * (1 - 1e-8))).astype(np.uint8)


def _count_by_bin(curves: Curves, scaling: Scaling) -> Indices:
    pieces = np.array_split(curves.stored_times, 1 + len(curves.stored_times) // 2**15)
    counts = np.sum([np.bincount(_bins(piece, scaling), minlength=_BINS) for piece in pieces], 0)
    return counts * (1 if curves.grid is None else len(curves))


def _draw(
    curves: Curves, scaling: Scaling, share: float, by_bin: Array, long: float
) -> list[WeightedSample]:
    seen = np.flatnonzero(curves.counts)
    if not seen.size:
        return []
    starts, counts = curves.offsets[seen], curves.counts[seen]
    chance = share * np.maximum(counts / long, 1)
    key = np.add.reduceat(curves.values, starts) / scaling.spread
    if curves.grid is None:
        key += 1e-3 * np.add.reduceat(curves.times, starts) / scaling.length  # This breaks ties.
        if by_bin.max() > share:
            rare = by_bin.astype(np.float32)[_bins(curves.times, scaling)]
            chance = np.maximum(chance, np.maximum.reduceat(rare, starts))
    chance = chance.clip(max=1)
    drawn = draw_systematically(key / counts, chance)
    return [WeightedSample(curves[seen[drawn]], 1 / chance[drawn])]


def _join(parts: list[Curves]) -> Curves:
    counts = np.concatenate([part.counts for part in parts])
    table = pd.concat([replace(part, axes=Axes()).to_frame() for part in parts])
    table["id"] = np.repeat(np.arange(len(counts)), counts)
    return Curves.from_long(table, **{role: role for role in table})
