"""The basis sizes and ranks that a design can support."""

import numpy as np

from reml_manifold.bases import FourierBasis
from reml_manifold.fitting.stages import Stage
from reml_manifold.riemannian.builders import MAX_CURVE_COEFFICIENTS

_SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 13, 16, 20, 25, 32, 40, 50, 64, 80, 100, 128)
_MOST_FOR_SHORT_CURVES = 64
_MOST_CHOSEN_COMPONENTS = 24


def basis_sizes(stage: Stage) -> list[int]:
    """The sizes to try, rising. No more than the distinct times can tell apart."""
    settings = stage.settings
    if settings.n_basis is not None:
        return [settings.n_basis]
    times = stage.distinct_times
    most = len(times)
    if most > 4 and (settings.smoothing is None or min(settings.smoothing.values()) > 0):
        # Equally spaced knots must be as close as the closest visits. The penalty fills the gaps.
        most = min(3 * most, round(1 / np.diff(times).min()) + 1)
    if stage.typical_points <= _MOST_FOR_SHORT_CURVES:
        most = min(most, _MOST_FOR_SHORT_CURVES)
    most = min(most, _SIZES[-1], MAX_CURVE_COEFFICIENTS // (settings.rank or 1))
    sizes = (
        {size | 1 for size in _SIZES} if isinstance(settings.basis, FourierBasis) else set(_SIZES)
    )
    least = settings.rank or 1
    return sorted({size for size in sizes if least <= size < most} | {max(most, least)})


def first_size(stage: Stage, sizes: list[int]) -> int:
    """Where the search starts: about 10 functions, more for long curves and fewer for few curves.

    With few curves the scores are noisy, and a larger model should have to beat a smaller one.
    """
    target = np.clip(stage.typical_points / 3, 10 if stage.extent.n_curves > 60 else 6, 32)
    target = min(target, stage.extent.n_observations / 6)
    return min(sizes, key=lambda size: abs(np.log(size / target)))


def most_components(stage: Stage, size: int) -> int:
    """The highest rank to try in a basis of that size.

    On a grid, one dimension stays free of components, as the noise is otherwise unidentified.
    """
    spare = len(stage.distinct_times) - (stage.settings.noise_variance is None)
    spare = int(min(spare, MAX_CURVE_COEFFICIENTS // size, stage.affordable_rank))
    return max(1, min(size, spare, stage.extent.n_curves - 2, _MOST_CHOSEN_COMPONENTS))
