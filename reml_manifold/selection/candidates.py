"""One candidate of the search: solved, scored, and perhaps ruled out."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.fitting.fit import Fit, Fitter
from reml_manifold.fitting.smoothing import solve_and_smooth
from reml_manifold.fitting.stages import Stage
from reml_manifold.losses.layout import COVARIANCE, MEAN, Parameters
from reml_manifold.losses.objective import Smoothing
from reml_manifold.losses.structure import Structure
from reml_manifold.selection import constants as c
from reml_manifold.selection import criteria

OK, SPARE, WORSE = "ok", "negligible component", "clearly worse"


@dataclass(frozen=True)
class Candidate:
    """A model that was tried on ``n_curves`` curves. One that failed has no fit.

    Attributes
    ----------
    criterion : float
        Cross-validation's loss, or an information criterion.
    left_out : array or None
        Each curve's part of the first.
    score : float
        The criterion and the price, or infinity if it is ruled out. Cross-validation's is reckoned
        from that of the best before it, by :func:`criteria.excess`.
    """

    structure: Structure
    rank: int
    n_curves: int
    status: str
    fit: Fit | None = None
    criterion: float = np.nan
    left_out: Array | None = None
    score: float = np.inf

    @property
    def price(self) -> float:
        """What it must gain for its size."""
        layout, rank = self.structure.layout, self.rank
        components = c.COMPONENT_PRICE * (rank - (rank == layout.n_basis) / 2)
        functions = c.FUNCTION_PRICE * max(layout.n_basis, layout.n_mean)
        return components + functions + c.CLEAR_GAIN * (layout.n_noise > 1)

    @property
    def plain_score(self) -> float:
        """Its score by Akaike's criterion."""
        return criteria.akaike(self.fit) + self.price if self.fit and self.status == OK else np.inf

    @property
    def record(self) -> dict[str, Any]:
        """Its row of ``selection_``."""
        fit, layout = self.fit, self.structure.layout
        smoothing = fit.objective.smoothing if fit else {}
        return {
            "n_curves": self.n_curves,
            "n_basis": layout.n_basis,
            "n_components": self.rank,
            "n_mean_basis": layout.n_mean,
            "n_noise": layout.n_noise,
            "basis": self.structure.basis.name,
            "smoothing": smoothing.get(COVARIANCE, 0.0) if fit else np.nan,
            "mean_smoothing": smoothing.get(MEAN, 0.0) if fit else np.nan,
            "degrees_of_freedom": fit.degrees_of_freedom if fit else np.nan,
            "loss": fit.optimum.loss if fit else np.nan,
            "criterion": self.criterion,
            "score": self.score,
            "status": self.status,
        }

    def against(self, rival: "Candidate | None") -> "Candidate":
        """With its score."""
        if self.status not in (OK, WORSE):
            return self
        if rival is None or rival.status != OK:
            return replace(self, score=self.criterion + self.price)
        excess = self.criterion - rival.criterion
        if self.left_out is not None and rival.left_out is not None:
            excess = criteria.excess(self.left_out, rival.left_out)
        return replace(self, score=rival.score + excess + self.price - rival.price)

    def beats(self, other: "Candidate") -> bool:
        """Whether it scores lower. Among candidates that are all unsound, the smaller is safer."""
        if self.fit is None or other.fit is None:
            return self.fit is not None
        mine, theirs = ((x.score, x.rank, x.structure.basis.size) for x in (self, other))
        return mine < theirs


def try_candidate(
    stage: Stage,
    fitter: Fitter,
    structure: Structure,
    start: Parameters,
    smoothing: Smoothing,
    best: Candidate | None,
) -> Candidate:
    """Solve a model from ``start`` and a neighbour's weights, and score it against the best."""
    blank, objective = (
        Candidate(structure, start.rank, stage.extent.n_curves, ""),
        stage.objective(structure),
    )
    bar = best.criterion + best.price - blank.price if best and best.status == OK else np.inf
    try:
        if stage.settings.smoothing is not None or not objective.layout.penalised:
            fit = fitter.solve(objective, start, fitter.search_tolerance(objective))
        else:
            fit = solve_and_smooth(fitter, objective, start, smoothing, partial(_hopeless, bar))
        if _hopeless(bar, fit):
            return replace(blank, status=WORSE, fit=fit, criterion=criteria.akaike(fit)).against(
                best
            )
        return _judged(replace(blank, fit=fit), stage, fit).against(best)
    except (np.linalg.LinAlgError, FloatingPointError) as error:
        return replace(blank, status=f"failed: {error}")


def _hopeless(bar: float, fit: Fit) -> bool:
    """Whether its loss would stay above the bar even without a penalty, and free of any optimism.

    Were the loss a parabola, lifting a light penalty would lower it by less than twice the penalty.
    """
    loss = fit.evaluation.totals.value
    penalty = fit.evaluation.value * fit.objective.loss.n_curves - loss
    return fit.result.converged and loss - 2 * penalty - fit.tolerance > bar + c.CLEARLY_WORSE


def _judged(candidate: Candidate, stage: Stage, fit: Fit) -> Candidate:
    settings, left_out = stage.settings, None
    if settings.criterion == "bic":
        criterion = criteria.schwarz(fit)
    elif stage.is_first and not settings.is_fixed:
        left_out = criteria.leave_one_out(fit)
        criterion = float(left_out.sum())
    else:
        criterion = criteria.akaike(fit)
    status = _status(stage, candidate.structure, fit)
    return replace(candidate, status=status, criterion=criterion, left_out=left_out)


def _status(stage: Stage, structure: Structure, fit: Fit) -> str:
    """What rules a candidate out, whatever its criterion says."""
    settings = stage.settings
    if not settings.is_fixed:
        if criteria.interpolates(fit):
            return "too few measurements"
        may_drop = settings.rank is None and fit.parameters.rank > 1
        if may_drop and fit.evaluation.information.resolved.min() < c.NEGLIGIBLE:
            return SPARE
        if settings.n_basis is None and criteria.swings(fit, structure, stage.distinct_times):
            return "swings between visits"
    return OK if fit.result.converged else "not converged"
