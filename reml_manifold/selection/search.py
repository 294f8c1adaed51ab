"""The choice of a model: a walk from the best so far to its neighbours, until none is better.

A neighbour differs in one thing: the rank, the components' basis, the mean's, or whether the noise
varies. It is solved only if what the best fit shows leaves it a chance.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from reml_manifold.errors import InputError
from reml_manifold.fitting.fit import Fit
from reml_manifold.fitting.stages import Stage
from reml_manifold.losses.layout import COVARIANCE, MEAN, Parameters
from reml_manifold.losses.objective import Smoothing
from reml_manifold.losses.structure import Structure
from reml_manifold.selection import constants as c
from reml_manifold.selection import ladder, noise
from reml_manifold.selection.candidates import SPARE, Candidate, try_candidate
from reml_manifold.selection.neighbours import (
    additions,
    escape_local_optima,
    weakest_worth,
    with_rank,
)


class Search:
    """The walk on one stage's curves. ``rows`` gains a record of each candidate.

    Unless the user fixed the size or the smoothing, the mean's basis does not shrink with that of
    the components. So no trend is dropped: the mean's penalty decides how much of it is used.
    """

    def __init__(
        self, stage: Stage, tick: Callable[[], Any], sizes: list[int], rows: list[dict[str, Any]]
    ) -> None:
        self.stage, self.settings, self.fitter = stage, stage.settings, stage.fitter(tick)
        self.sizes, self._rows = sizes, rows
        self._tried: set[tuple[Structure, int]] = set()
        self._best: Candidate | None = None
        self._weights: Smoothing = {}
        self._may_grow = True
        self.chosen_row: dict[str, Any] = {}

    @property
    def best(self) -> Candidate:
        """The best candidate so far."""
        assert self._best is not None
        return self._best

    @property
    def fit(self) -> Fit:
        """Its fit."""
        if self.best.fit is None:
            raise InputError(f"no model could be fitted: {self.best.status}")
        return self.best.fit

    def begin(self, form: Structure) -> None:
        """Try the model that the data suggest or, if that fails, the smallest."""
        structure = form.resized(ladder.first_size(self.stage, self.sizes))
        full = self.stage.start(structure)
        rank = self.settings.rank or ladder.first_rank(self.stage, full)
        if not self._attempt(structure, with_rank(full, rank), {}) and not self.settings.is_fixed:
            structure = form.resized(self.sizes[0])
            start = with_rank(self.stage.start(structure), self.settings.rank or 1)
            self._attempt(structure, start, {})

    def explore(self) -> None:
        """Walk in every direction."""
        moves = [self._lower_rank, self._raise_rank, self._lower_basis, self._raise_basis]
        moves += [self._raise_both, self._raise_mean]
        self._walk(*moves)
        if self.best.fit is not None and self._vary_noise():
            self._walk(*moves)
        self._guard()

    def grow(self, previous: "Search") -> None:
        """Carry a smaller sample's choice to these curves, which may support a larger model."""
        fit = previous.fit
        self._attempt(previous.best.structure, fit.optimum.parameters, fit.objective.smoothing)
        charge = previous.best.criterion - fit.optimum.loss
        is_cross_validated = previous.best.left_out is not None
        is_tame = not is_cross_validated or charge < c.MOST_OPTIMISM * fit.degrees_of_freedom
        self._may_grow = previous._may_grow and is_tame
        if self._may_grow:
            self._walk(self._raise_basis, self._raise_rank)

    def refit(self, rank: int) -> None:
        """Replace the best model by the same at a lower rank."""
        fit, structure, self._best = self.fit, self.best.structure, None
        self._attempt(structure, with_rank(fit.parameters, rank), fit.objective.smoothing)
        self._guard()

    def _guard(self) -> None:
        if self.stage.is_first:
            self._best = replace(self.best, fit=escape_local_optima(self.fit, self.fitter))

    def _walk(self, *moves: Callable[[], None]) -> None:
        previous = None
        while self.best is not previous and self.best.fit is not None:
            previous = self.best
            for move in moves:
                move()

    def _lower_rank(self) -> None:
        """Drop the weakest component, unless it is worth far more than the whole model costs."""
        while self.settings.rank is None and self.best.rank > 1 and self._is_new(rank=-1):
            charge = self.best.criterion + self.best.price - self.fit.optimum.loss
            if weakest_worth(self.fit.evaluation) > 2 * charge or not self._move_to_rank(-1):
                return

    def _raise_rank(self) -> None:
        """Add components: several at once where that is clearly safe, or one has twice paid."""
        size, stride = self.best.structure.basis.size, 1
        most = self.settings.rank or ladder.most_components(self.stage, size)
        chance = size + 2
        while (rank := self.best.rank) < most and self._is_new(rank=1):
            extra = additions(self.fit.evaluation)
            self._tried.add((self.best.structure, rank + 1))
            least = c.COMPONENT_PRICE / 2 if self.stage.is_first else c.WORTH_A_PASS * chance
            if extra.gains[0] < least * (1 + (self.stage.is_first and rank + 1 < size)):
                return
            sure = min(int(np.count_nonzero(extra.gains > c.CERTAIN * chance)), rank)
            likely = min(int(np.count_nonzero(extra.gains > size)), stride - 1)
            steps, stride = {1, min(most - rank, max(1, sure, likely))}, stride + 1
            if not any(self._move_to_rank(step, extra) for step in sorted(steps, reverse=True)):
                return

    def _lower_basis(self) -> None:
        """Go down until two in a row are clearly worse: knots may suit the truth by chance."""
        best, misses = self.best, 0
        for size in reversed([s for s in self.sizes if best.rank <= s < best.structure.basis.size]):
            if misses >= 2 or not self._is_new(structure := self._resized(size)):
                return
            self._move_to(structure)
            excess = float(self._rows[-1]["score"]) - float(self.best.score)
            is_hopeless = c.HOPELESS_PER_FUNCTION * size < excess < np.inf
            misses = misses + 1 + is_hopeless if excess > c.CLEARLY_WORSE else 0

    def _raise_basis(self) -> None:
        """Go up until two in a row fail. Fewer do where the data are many or the basis is ample."""
        is_alone = self._mean_is_free or not self.settings.fit_mean
        parts = [COVARIANCE] if is_alone else [COVARIANCE, MEAN]
        larger = [size for size in self.sizes if size > self.best.structure.basis.size]
        self._climb(larger, self._resized, 1 + self.stage.is_first, parts)

    def _raise_both(self) -> None:
        """A basis that its components fill can take another only by growing with them."""
        best, size = self.best, self.best.rank + 1
        if self.settings.rank or best.structure.basis.size >= size or size not in self.sizes:
            return
        structure = self._resized(size)
        if size <= ladder.most_components(self.stage, size) and self._is_new(structure, rank=1):
            start = structure.carried(self.fit.parameters, best.structure)
            extra = additions(self.stage.objective(structure).at(start))
            self._attempt(structure, with_rank(start, size, extra), self.fit.objective.smoothing)

    def _raise_mean(self) -> None:
        """Go up in the mean's basis alone until one fails, unless it is ample."""
        if self._mean_is_free:
            larger = [size for size in self.sizes if size > self.best.structure.layout.n_mean]
            self._climb(larger, lambda size: self.best.structure.with_mean_size(size), 1, [MEAN])

    def _climb(
        self, sizes: list[int], make: Callable[[int], Structure], patience: int, parts: list[str]
    ) -> None:
        misses = 0
        for size in sizes:
            shrinkage = [self.fit.shrinkage.get(name, np.zeros(1)).mean() for name in parts]
            is_ample = min(shrinkage) > c.AMPLE
            if misses >= patience - is_ample or not self._is_new(structure := make(size)):
                return
            misses = 0 if self._move_to(structure) else misses + 1

    def _vary_noise(self) -> bool:
        """Let the noise vary with time, if that gains clearly and no stretch loses by it."""
        stage, structure = self.stage, self.best.structure
        pieces = ladder.noise_pieces(stage) * (self.settings.smoothing is None)
        varying = replace(
            structure, observation=structure.observation.varying(pieces, structure.basis.clock)
        )
        if varying == structure:
            return False
        start = varying.carried(self.fit.parameters, structure)
        least = max(c.CLEAR_GAIN + pieces, c.NOISE_GAIN * stage.extent.weights.observations)
        constant = stage.objective(varying).loss.at(start)
        if noise.promised_gain(constant) < least:
            return False
        before, times = (
            (self.best, self.chosen_row),
            stage.scaling.times(stage.sample.curves.stored_times),
        )
        if not self._attempt(varying, start, self.fit.objective.smoothing):
            return False
        old, new = (
            noise.worst_understatement(t, times) for t in (constant, self.fit.evaluation.totals)
        )
        if new > old:
            self.chosen_row |= {"status": "understates the noise somewhere", "score": np.inf}
            self._best, self.chosen_row = before
        return new <= old

    @property
    def _mean_is_free(self) -> bool:
        is_few = self.stage.extent.n_curves <= c.MANY_CURVES and self.stage.is_first
        return self.settings.fit_mean and self.settings.smoothing is None and is_few

    def _resized(self, size: int) -> Structure:
        """The best model with ``size`` functions for its components, and enough for its mean."""
        structure = self.best.structure
        kept = structure.layout.n_mean * (self.settings.smoothing is None)
        kept = kept if self._mean_is_free else min(kept, c.LEAST_FOR_MEAN)
        return structure.resized(size).with_mean_size(max(size, kept))

    def _is_new(self, structure: Structure | None = None, rank: int = 0) -> bool:
        return (structure or self.best.structure, self.best.rank + rank) not in self._tried

    def _move_to_rank(self, change: int, extra: Any = None) -> bool:
        start = with_rank(self.fit.parameters, self.best.rank + change, extra)
        return self._attempt(self.best.structure, start, self.fit.objective.smoothing)

    def _move_to(self, structure: Structure) -> bool:
        stage, fit = self.stage, self.fit
        start, loss = (
            structure.carried(fit.parameters, self.best.structure),
            stage.objective(structure).loss,
        )
        # With little noise, even a close projection is a worse start than a fresh one.
        if stage.is_first and loss.at(start).value - fit.optimum.loss > 2 * loss.n_curves:
            start = with_rank(stage.start(structure), self.best.rank)
        return self._attempt(structure, start, fit.objective.smoothing)

    def _attempt(self, structure: Structure, start: Parameters, smoothing: Smoothing) -> bool:
        """Fit and score a candidate, and say whether it is the best so far."""
        self._tried.add((structure, start.rank))
        best = self._best
        # A basis too small for a penalty has no weight to hand on, so an earlier one stands in.
        self._weights |= smoothing
        candidate = try_candidate(self.stage, self.fitter, structure, start, self._weights, best)
        self._rows.append(row := candidate.record)
        if candidate.status == SPARE and (fit := candidate.fit):
            rank = max(1, int(np.sum(fit.evaluation.information.resolved >= c.NEGLIGIBLE)))
            if best is None or (structure, rank) not in self._tried:
                return self._attempt(structure, with_rank(fit.parameters, rank), smoothing)
        if best is None or candidate.beats(best):
            self._best, self.chosen_row = candidate, row
        return self._best is candidate and candidate.fit is not None
