"""Past the domain, curves go on along their tangents. How far they may stray from those."""

from dataclasses import replace

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.bases import FourierBasis
from reml_manifold.data.curves import Curves
from reml_manifold.inference.model import Model

_STEPS = 200


def straying_variance(model: Model, times: Array, derivative: int = 0) -> Array | float:
    """The variance of the true curve, or of a derivative, about the tangent. Inside, it is zero.

    The model is its own test: this is the mean square by which its curves leave their tangents
    within the domain, over the same distance on its clock. The mean's uncertainty counts as
    curves too. Past half the domain it grows as the cube, as if the slope took a random walk.
    """
    basis, scaling = model.structure.basis, model.scaling
    unit = scaling.times(times)
    if isinstance(basis, FourierBasis) or not np.any(beyond := unit != unit.clip(0, 1)):
        return 0.0
    # A clock that has all but stopped would promise too much, so it counts as logarithmic here.
    ends = unit[beyond].clip(0, 1)
    distances = np.abs(unit[beyond] - ends)
    horizons, (known, errors) = (
        distances * replace(basis.clock, tail=1).rates(ends)[0],
        _backtest(model),
    )
    inside = np.interp(horizons, known, errors / known**3, left=np.nan)
    variance = np.zeros(times.shape)
    variance[beyond] = horizons**3 * np.where(
        np.isnan(inside), errors[0] * horizons / known[0] ** 4, inside
    )
    if derivative:  # A curve that has strayed by d over a time h has turned by about 2d/h.
        variance[beyond] *= 4 / (scaling.length * distances) ** (2 * derivative)
    return variance * scaling.spread**2


def with_straying(model: Model, curves: Curves) -> Curves:
    """Count that variance as a known error of any measurement past the domain."""
    if not np.any(variance := straying_variance(model, curves.stored_times)):
        return curves
    variance = np.resize(variance, len(curves.values))
    errors = np.sqrt(variance + curves.columns.get("standard_error", 0.0) ** 2)
    return replace(curves, columns=curves.columns | {"standard_error": errors})


def _backtest(model: Model) -> tuple[Array, Array]:
    """Distances on the clock, and the mean square error of a tangent over each, either way."""
    structure, layout = model.structure, model.structure.layout
    design = structure.design(structure.basis.clock.inverse(np.linspace(0, 1, _STEPS + 1)), {})
    values, vectors = np.linalg.eigh(model.uncertainty.mean)
    doubt = design[:, layout.mean_columns] @ (vectors * np.sqrt(values.clip(0)))
    curves = np.hstack([design @ layout.to_rows(model.parameters.flat).T, doubt])
    slopes, errors = np.gradient(curves, axis=0, edge_order=2), []
    for step in (steps := np.unique(np.geomspace(2, _STEPS // 2, 16).astype(int))):
        change = curves[step:] - curves[:-step]
        misses = np.square([change - step * slopes[:-step], change - step * slopes[step:]])
        errors.append(misses.sum(axis=2).mean())
    return steps / _STEPS, np.maximum.accumulate(errors)
