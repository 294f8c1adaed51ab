"""What a fit did and what to beware of."""

from dataclasses import dataclass

import numpy as np

from reml_manifold.data.extent import Extent
from reml_manifold.fitting.stages import Stage
from reml_manifold.losses.layout import COVARIANCE, MEAN
from reml_manifold.losses.objective import Smoothing
from reml_manifold.selection.criteria import interpolates, swings
from reml_manifold.selection.procedure import Choice

# Below this share of the domain, the longest follow-up leaves far covariances unobserved.
_SHORT_FOLLOW_UP = 0.6


@dataclass(frozen=True)
class Report:
    """The facts of a fit that are no part of the model. ``cautions`` are sentences."""

    n_observations: int
    n_missing: int
    n_empty: int
    n_weightless: int
    n_set_aside: dict[str, int]
    log_likelihood: float
    smoothing: Smoothing
    converged: bool
    stopping_criterion: str
    cautions: list[str]

    @classmethod
    def of(
        cls,
        choice: Choice,
        stage: Stage,
        given: Extent,
        n_set_aside: dict[str, int],
        log_likelihood: float,
    ) -> "Report":
        """Describe the fit to a stage's curves, which are those of ``given`` that have weight."""
        fit, extent, smoothing = choice.fit, stage.extent, choice.fit.objective.smoothing
        return cls(
            n_observations=extent.n_observations,
            n_missing=given.n_missing,
            n_empty=given.n_empty,
            n_weightless=given.n_curves - extent.n_curves,
            n_set_aside=n_set_aside,
            log_likelihood=log_likelihood,
            smoothing={COVARIANCE: 0.0, MEAN: 0.0} | smoothing,
            converged=fit.result.converged,
            stopping_criterion=fit.result.stopping_criterion,
            cautions=_cautions(choice, stage),
        )


def _cautions(choice: Choice, stage: Stage) -> list[str]:
    (structure, fit, *_), curves, cautions = choice, stage.sample.curves, []
    starts = curves.offsets[:-1][curves.counts > 0] if curves.grid is None else [0]
    times = curves.stored_times
    longest = np.max(np.maximum.reduceat(times, starts) - np.minimum.reduceat(times, starts))
    if longest < _SHORT_FOLLOW_UP * stage.scaling.length:
        cautions.append(
            f"No subject is followed over more than {longest / stage.scaling.length:.0%} of the "
            "domain, so covariances between times further apart rest on smoothness alone."
        )
    if interpolates(fit):
        cautions.append(
            "There are too few measurements to tell noise from signal in this model, so its noise "
            "variance and bands cannot be trusted. Use a smaller model, or give that variance."
        )
    basis, times = structure.basis, stage.distinct_times
    unpenalised = not fit.objective.smoothing.get(COVARIANCE) and basis.size > len(times)
    if unpenalised or swings(fit, structure, times):
        cautions.append(
            f"The times do not determine all {basis.size} basis functions, so the fit between "
            "them is arbitrary. Use fewer, or leave their number and the smoothing to be chosen."
        )
    return cautions
