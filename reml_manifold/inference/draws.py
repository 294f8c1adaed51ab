"""New subjects, drawn from a fitted model."""

from dataclasses import replace

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.data.curves import Curves
from reml_manifold.data.simulation import Seed
from reml_manifold.inference.bands import population_values
from reml_manifold.inference.model import Model


def draw_curves(model: Model, n_curves: int, times: Array, noise: bool, seed: Seed) -> Curves:
    """Draw subjects of equal weight who are all seen at ``times``."""
    rng, known = np.random.default_rng(seed), noise * (model.error_variance or 0.0)
    known *= model.scaling.spread**2
    scores = rng.normal(0, np.sqrt(model.eigenvalues), (n_curves, model.parameters.rank))
    values = model.mean(times) + scores @ model.eigenfunctions(times).T
    if noise:
        values += rng.normal(0, np.sqrt(model.noise(times) + known), values.shape)
    values = population_values(model, values, (not noise) * model.noise(times))
    curves, axes = Curves.from_wide(values, times), replace(model.scaling.axes, weight=None)
    errors = {"standard_error": np.sqrt(known) / model.scale.slope(curves.values)}
    columns = {} if model.error_variance is None else errors
    return replace(curves, domain=model.domain, axes=axes, columns=columns)
