"""Seeded samples that keep a plot quick and legible, however large the data."""

import numpy as np

from reml_manifold.arrays import Indices
from reml_manifold.data.curves import Curves
from reml_manifold.errors import InputError

MOST_DOTS = 5_000
_MOST_MEASUREMENTS = 500_000


def some_of(count: int, most: int) -> Indices:
    """Up to ``most`` of ``count`` positions, in order. A stride would beat against a grid."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def some_curves(curves: Curves, most: int) -> Curves:
    """Up to ``most`` whole curves, none of them empty, and fewer where they are long."""
    seen = np.flatnonzero(curves.counts)
    if not len(seen):
        raise InputError("there are no measurements to plot")
    affordable = max(20, _MOST_MEASUREMENTS * len(seen) // len(curves.values))
    return curves[seen[some_of(len(seen), min(most, affordable))]]


def sample_note(shown: int, total: int, things: str = "subjects") -> str:
    """Words for a title that say when only a sample is shown."""
    return f" ({shown:,} of {total:,} {things})" if shown < total else ""
