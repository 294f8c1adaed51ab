"""The basis sizes and ranks that a design can support."""

import numpy as np

from reml_manifold.bases import Basis, FourierBasis
from reml_manifold.fitting.stages import Stage
from reml_manifold.losses.layout import Parameters
from reml_manifold.riemannian.builders import MAX_CURVE_COEFFICIENTS
from reml_manifold.selection import constants as c


def basis_sizes(stage: Stage, kind: Basis) -> list[int]:
    """The sizes to try, rising. No more than the distinct times can tell apart."""
    settings = stage.settings
    if settings.n_basis is not None:
        return [settings.n_basis]
    times = kind.clock(stage.distinct_times)
    most = len(times)
    if most > 4 and (settings.smoothing is None or min(settings.smoothing.values()) > 0):
        # Equally spaced knots must be as close as the closest visits. The penalty fills the gaps.
        most = min(3 * most, round(1 / np.diff(times).min()) + 1)
    if stage.typical_points <= c.MOST_FOR_SHORT_CURVES:
        most = min(most, c.MOST_FOR_SHORT_CURVES)
    least = settings.rank or 1
    most = min(most, c.SIZES[-1], MAX_CURVE_COEFFICIENTS // least)
    sizes = {size | 1 for size in c.SIZES} if isinstance(kind, FourierBasis) else set(c.SIZES)
    return sorted({size for size in sizes if least <= size < most} | {max(most, least)})


def first_size(stage: Stage, sizes: list[int]) -> int:
    """Where the search starts, and the least size of a mean that has a basis of its own."""
    least = c.FIRST_SIZE if stage.extent.n_curves > c.FEW_CURVES else c.FIRST_SIZE_IF_FEW
    target = np.clip(stage.typical_points / c.POINTS_PER_FUNCTION, least, c.MOST_FIRST_SIZE)
    target = min(target, stage.extent.n_observations / c.OBSERVATIONS_PER_FUNCTION)
    return min(sizes, key=lambda size: abs(np.log(size / target)))


def first_rank(stage: Stage, full: Parameters) -> int:
    """Count the components of a full-rank fit that stand clear of the noise."""
    extent, values = stage.extent, full.eigenvalues
    noise = full.noise_level + extent.errors.typical / stage.scaling.spread**2
    is_clear = values * stage.typical_points > c.CLEAR_SIGNAL * noise
    clear = np.count_nonzero(is_clear & (values > c.NEGLIGIBLE**2 * values[0]))
    most = min(most_components(stage, len(values)), extent.n_curves // c.CURVES_PER_COMPONENT)
    return max(1, min(int(clear), most))


def most_components(stage: Stage, size: int) -> int:
    """The highest rank to try in a basis of that size.

    On a grid, one dimension stays free of components, as the noise is otherwise unidentified.
    """
    spare = len(stage.distinct_times) - (stage.settings.noise_variance is None)
    spare = int(min(spare, MAX_CURVE_COEFFICIENTS // size, stage.affordable_rank))
    return max(1, min(size, spare, stage.extent.n_curves - 2, c.MOST_COMPONENTS))


def noise_pieces(stage: Stage) -> int:
    """The pieces of a log variance that varies with time, or zero where the times are too few."""
    return min(c.NOISE_PIECES, (len(stage.distinct_times) - 1) // c.TIMES_PER_NOISE_PIECE)
