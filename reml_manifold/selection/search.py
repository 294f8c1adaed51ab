"""The choice of rank, basis size and smoothing: a walk between neighbouring models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from reml_manifold.errors import InputError
from reml_manifold.fitting.fit import Fit, Fitter
from reml_manifold.fitting.smoothing import solve_and_smooth
from reml_manifold.fitting.stages import Stage
from reml_manifold.losses.layout import COVARIANCE, MEAN, Parameters
from reml_manifold.losses.objective import Smoothing
from reml_manifold.losses.structure import Structure
from reml_manifold.selection import criteria, ladder
from reml_manifold.selection.neighbours import additions, escape_local_optima, with_rank

# A spare component wins cross-validation about half the time, and by less than this.
_COMPONENT_PREMIUM = 3.0
_BASIS_PREMIUM = 0.4
# A component is negligible if the measurements resolve less than this share of its scores.
_NEGLIGIBLE = 0.01
_SPARE = "negligible component"
_CLEARLY_WORSE = 3.0
_AMPLE = 4.0


@dataclass(frozen=True)
class Candidate:
    """A model that was tried. One that failed has no fit, and an infinite score."""

    n_basis: int
    rank: int
    fit: Fit | None
    score: float


class Search:
    """The walk on one stage's curves. Each candidate starts from the best so far.

    ``rows`` gains one record for each candidate.
    """

    def __init__(
        self,
        stage: Stage,
        form: Structure,
        fitter: Fitter,
        sizes: list[int],
        rows: list[dict[str, Any]],
    ) -> None:
        self.stage, self.settings, self.fitter = stage, stage.settings, fitter
        self._sizes, self._rows, self.structure = sizes, rows, cache(form.resized)
        self._tried: set[tuple[int, int]] = set()
        self._is_first = stage.is_first
        self._criterion: Callable[[Fit], float] = criteria.schwarz
        if self.settings.criterion == "cv":
            self._criterion = criteria.leave_one_out if self._is_first else criteria.akaike
        self.best = Candidate(0, 0, None, np.inf)

    @property
    def fit(self) -> Fit:
        """The best fit so far."""
        if self.best.fit is None:
            raise InputError(f"no model could be fitted: {self._rows[-1]['status']}")
        return self.best.fit

    def explore(self) -> Fit:
        """Search in every direction, from a start that the data suggest."""
        size = ladder.first_size(self.stage, self._sizes)
        full = self.stage.start(self.structure(size))
        rank = self.settings.rank or self._likely_rank(full)
        if not self._attempt(size, with_rank(full, rank), {}) and not self.settings.is_fixed:
            full = self.stage.start(self.structure(self._sizes[0]))
            self._attempt(self._sizes[0], with_rank(full, self.settings.rank or 1), {})
        self._walk(self._lower_rank, self._raise_rank, self._lower_basis, self._raise_basis)
        return self._guarded(self.fit)

    def grow(self, previous: Fit) -> Fit:
        """Carry a smaller sample's choice to these curves, which may support a larger model."""
        size = previous.objective.loss.n_basis
        self._attempt(size, previous.optimum.parameters, previous.objective.smoothing)
        self._walk(self._raise_basis, self._raise_rank)
        return self.fit

    def refit(self, fit: Fit, rank: int) -> Fit:
        """The model of ``fit`` at a lower rank."""
        self.best = Candidate(0, 0, None, np.inf)
        size, smoothing = fit.objective.loss.n_basis, fit.objective.smoothing
        self._attempt(size, with_rank(fit.parameters, rank), smoothing)
        return self._guarded(self.fit)

    def _guarded(self, fit: Fit) -> Fit:
        return escape_local_optima(fit, self.fitter) if self._is_first else fit

    def _walk(self, *moves: Callable[[], None]) -> None:
        previous = None
        while self.best is not previous and self.best.fit is not None:
            previous = self.best
            for move in moves:
                move()

    def _likely_rank(self, full: Parameters) -> int:
        """Count the components of a full-rank fit that stand clear of the noise."""
        extent, values = self.stage.extent, full.eigenvalues
        spread = self.stage.scaling.spread
        signal = (
            values
            * self.stage.typical_points
            / (full.noise_level + extent.errors.typical / spread**2)
        )
        clear = np.count_nonzero((signal > 1.5) & (values > 1e-4 * values[0]))
        most = ladder.most_components(self.stage, len(values))
        return max(1, min(int(clear), most, extent.n_curves // 10))

    def _lower_rank(self) -> None:
        while self.settings.rank is None and self.best.rank > 1 and self._is_new(rank=-1):
            start = with_rank(self.fit.parameters, self.best.rank - 1)
            if not self._attempt(self.best.n_basis, start, self.fit.objective.smoothing):
                return

    def _raise_rank(self) -> None:
        """Add components: several at once where that is clearly safe, or one has twice paid."""
        size, stride = self.best.n_basis, 1
        most = self.settings.rank or ladder.most_components(self.stage, size)
        while self.best.rank < most and self._is_new(rank=1):
            extra, rank = additions(self.fit.evaluation), self.best.rank
            self._tried.add((size, rank + 1))
            if extra.gains[0] < (_COMPONENT_PREMIUM if self._is_first else 5 * size + 10):
                return
            sure = min(int(np.count_nonzero(extra.gains > 10 * size + 20)), rank)
            likely = min(int(np.count_nonzero(extra.gains > size)), stride - 1)
            smoothing, stride = self.fit.objective.smoothing, stride + 1
            ranks = sorted({rank + 1, min(most, rank + max(1, sure, likely))}, reverse=True)
            starts = (with_rank(self.fit.parameters, higher, extra) for higher in ranks)
            if not any(self._attempt(size, start, smoothing) for start in starts):
                return

    def _lower_basis(self) -> None:
        """Go down until two in a row are clearly worse: knots may suit the truth by chance."""
        smaller = [size for size in self._sizes if self.best.rank <= size < self.best.n_basis]
        misses = 0
        for size in reversed(smaller):
            if misses >= 2 or not self._is_new(size=size):
                return
            self._move_to_basis(size)
            excess = float(self._rows[-1]["score"]) - float(self.best.score)
            misses = misses + 1 + (20 * size < excess < np.inf) if excess > _CLEARLY_WORSE else 0

    def _raise_basis(self) -> None:
        """Go up until two in a row fail. Fewer do where the data are many or the basis is ample."""
        misses = 0
        for size in [size for size in self._sizes if size > self.best.n_basis]:
            allowed = (2 if self._is_first else 1) - _basis_is_ample(self.fit)
            if misses >= allowed or not self._is_new(size=size):
                return
            misses = 0 if self._move_to_basis(size) else misses + 1

    def _is_new(self, *, size: int | None = None, rank: int = 0) -> bool:
        return (size or self.best.n_basis, self.best.rank + rank) not in self._tried

    def _move_to_basis(self, size: int) -> bool:
        stage, fit, structure = self.stage, self.fit, self.structure(size)
        start = structure.carried(fit.parameters, self.structure(self.best.n_basis))
        objective = stage.objective(structure)
        # With little noise, even a close projection is a worse start than a fresh one.
        rise = objective.loss.at(start).value - fit.optimum.loss if self._is_first else 0
        if rise > 2 * objective.loss.n_curves:
            start = with_rank(stage.start(structure), self.best.rank)
        return self._attempt(size, start, fit.objective.smoothing)

    def _attempt(self, size: int, start: Parameters, smoothing: Smoothing) -> bool:
        """Fit and score a candidate, and say whether it is the best so far."""
        self._tried.add((size, start.rank))
        row: dict[str, Any] = {"n_curves": self.stage.extent.n_curves, "n_basis": size}
        row["n_components"] = start.rank
        self._rows.append(row)
        try:
            fit = self._solve(size, start, smoothing)
            row |= self._judge(fit)
        except (np.linalg.LinAlgError, FloatingPointError) as error:
            row |= {"score": np.inf, "status": f"failed: {error}"}
            return False
        best = self.best
        if row["status"] == _SPARE:
            rank = max(1, int(np.sum(fit.evaluation.information.resolved >= _NEGLIGIBLE)))
            if best.fit is None or (size, rank) not in self._tried:
                return self._attempt(size, with_rank(fit.parameters, rank), smoothing)
        # Among candidates that are all unsound, the smaller is the safer.
        merit = row["score"], start.rank, size
        if best.fit is not None and merit >= (best.score, best.rank, best.n_basis):
            return False
        self.best = Candidate(size, start.rank, fit, row["score"])
        return True

    def _solve(self, size: int, start: Parameters, smoothing: Smoothing) -> Fit:
        objective = self.stage.objective(self.structure(size))
        if self.settings.smoothing is not None or not objective.layout.penalised:
            return self.fitter.solve(objective, start, self.fitter.search_tolerance(objective))
        return solve_and_smooth(self.fitter, objective, start, smoothing)

    def _judge(self, fit: Fit) -> dict[str, Any]:
        rank, size = fit.parameters.rank, fit.objective.loss.n_basis
        criterion = np.nan if self.settings.is_fixed else self._criterion(fit)
        score = criterion + _COMPONENT_PREMIUM * rank + _BASIS_PREMIUM * size
        status = self._status(fit)
        return {
            "smoothing": fit.objective.smoothing.get(COVARIANCE, 0.0),
            "mean_smoothing": fit.objective.smoothing.get(MEAN, 0.0),
            "degrees_of_freedom": fit.degrees_of_freedom,
            "loss": fit.optimum.loss,
            "criterion": criterion,
            "score": score if status == "ok" else np.inf,
            "status": status,
        }

    def _status(self, fit: Fit) -> str:
        """What rules a candidate out, whatever its criterion says."""
        settings, structure = self.settings, self.structure(fit.objective.loss.n_basis)
        if not settings.is_fixed:
            if criteria.interpolates(fit):
                return "too few measurements"
            may_drop = settings.rank is None and fit.parameters.rank > 1
            if may_drop and fit.evaluation.information.resolved.min() < _NEGLIGIBLE:
                return _SPARE
            if settings.n_basis is None and criteria.swings(
                fit, structure, self.stage.distinct_times
            ):
                return "swings between visits"
        return "ok" if fit.result.converged else "not converged"


def _basis_is_ample(fit: Fit) -> bool:
    """Whether it is the penalty, not the size of the basis, that limits every curve's detail."""
    shrinkage = fit.shrinkage.values()
    return min((part.mean() for part in shrinkage), default=0) > _AMPLE
