"""Logistic regression as a series of weighted linear ones, which choose damping and dimension."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from reml_manifold.arrays import Array
from reml_manifold.errors import InputError, Option
from reml_manifold.regression.averaging import Path, paths
from reml_manifold.regression.batches import split
from reml_manifold.regression.projection import (
    Moments,
    Projections,
    cautious_choice,
    effective_size,
)

_MAX_STEPS = 100
# Gains too small to matter: in the deviance, and in the degrees of freedom.
_DEVIANCE_GAIN = 1e-6
_FREEDOM_GAIN = 0.05
# Differences in deviance: one that rules a damping out, and what AIC charges for a parameter.
_HOPELESS = 20.0
_ONE_PARAMETER = 2.0
# Keeps a subject's working outcome finite. The gradient does not depend on it.
_LEAST_VARIANCE = 1e-14


class Mode(NamedTuple):
    """The likeliest log-odds of each subject, and the slope's coefficients."""

    log_odds: Array
    coefficients: Array


class Tuned(NamedTuple):
    """The fit on all the candidate functions, under the damping that REML chose."""

    mode: Mode
    projections: Projections
    paths: list[Path]


@dataclass(frozen=True)
class Logistic:
    """Each subject's coefficients, outcome of 0 or 1, and weight. The weights have a mean of 1.

    Where the classes are nearly separated, the linear regression that matches the likelihood at
    the fit understates what a flatter slope would lose. So each of its choices is checked against
    the likelihood itself.
    """

    design: Array
    outcomes: Array
    weights: Array

    def tune(self) -> Tuned:
        """Fit and choose the damping in turn, until the fit grows no further.

        The damping stays finite where the classes are separated: a steeper slope then fits no
        better, and REML charges for it.
        """
        mode, freedom = self._flat(), -np.inf
        precision = Projections.solve(self._working(mode.log_odds)[0], None).precision
        for _ in range(_MAX_STEPS):
            mode = self._maximise(precision, mode)
            projections, level, _ = self._newton(precision, mode)
            found, moments = self._paths(projections, level), projections.moments
            before, freedom = freedom, np.trace(projections.spread)
            if freedom < before + _FREEDOM_GAIN:
                break
            rough, *_, smooth = ((p.deviance.min(), p.dampings[p.deviance.argmin()]) for p in found)
            damping = cautious_choice(moments, smooth, rough)
            precision = damping * moments.n / projections.noise_variance
        return Tuned(mode, projections, found)

    def adequate(self, tuned: Tuned, size: int) -> int:
        """Double a dimension until it loses no more than the linear regression says it does."""
        full, precision = tuned.projections, tuned.projections.precision
        least = self._deviance(precision, tuned.mode)
        while size < len(precision):
            leading = self._leading(size)
            mode = leading._maximise(precision[:size], leading._flat())
            promised = np.square(full.effects[size:]).sum() * full.moments.n / full.noise_variance
            if leading._deviance(precision[:size], mode) - least < promised + _ONE_PARAMETER:
                return size
            size *= 2
        return len(precision)

    def fit(self, precision: Array, undamped: bool) -> tuple[Projections, float]:
        """Fit as many coefficients as have a prior ``precision``; also give the mean log-odds."""
        leading = self._leading(len(precision))
        mode = leading._maximise(precision, leading._flat())
        projections, level, step = leading._newton(precision, mode)
        # Where the likelihood has no maximum, each step moves some log-odds by 1 or more.
        runs_away = np.abs(step.log_odds - mode.log_odds).max() > 0.5
        if undamped and (runs_away or np.all((mode.log_odds > 0) == self.outcomes)):
            raise InputError(
                "the curves separate the two outcomes, so with ",
                Option("shrinkage", "0"),
                " the slope is infinite; set ",
                Option("shrinkage", "'auto'"),
            )
        return projections, level

    @property
    def _size(self) -> int:
        return effective_size(len(self.weights), self.weights)

    def _leading(self, size: int) -> "Logistic":
        return replace(self, design=self.design[:, :size])

    def _deviance(self, precision: Array, at: Mode) -> float:
        losses = np.logaddexp(0, (1 - 2 * self.outcomes) * at.log_odds)
        mean = np.average(losses, weights=self.weights)
        return float(2 * self._size * mean + precision @ at.coefficients**2)

    def _at(self, slope: Array, level: float, centre: Array) -> Mode:
        return Mode(level - centre @ slope + self.design @ slope, slope)

    def _paths(self, current: Projections, level: float) -> list[Path]:
        """The linear regression's paths, with the true misfit of each slope that may win."""
        moments, found = current.moments, []
        volume = -np.log(current.root.diagonal() ** 2 * current.damping).sum()
        limit = moments.misfit(current.effects @ current.effects) + volume + _HOPELESS
        for path in paths(moments):
            misfit = np.full(len(path.misfit), np.inf)
            for row in np.flatnonzero(path.deviance <= max(limit, path.deviance.min())):
                precision = path.dampings[row] * moments.n / current.noise_variance
                misfit[row] = self._deviance(
                    precision, self._at(path.slopes[row], level, moments.mean)
                )
            found.append(path._replace(misfit=misfit))
        return found

    def _flat(self) -> Mode:
        level = logit(np.average(self.outcomes, weights=self.weights))
        return Mode(np.full(len(self.outcomes), level), np.zeros(self.design.shape[1]))

    def _working(self, log_odds: Array) -> tuple[Moments, float]:
        """The linear regression that matches the likelihood there, and its mean outcome."""
        chance = expit(log_odds)
        variance = (chance * (1 - chance)).clip(_LEAST_VARIANCE)
        working, weights = log_odds + (self.outcomes - chance) / variance, self.weights * variance
        level = float(np.average(working, weights=weights))
        parts = split(np.full(len(working), self.design.shape[1]))
        rows = (np.column_stack([self.design[part], working[part] - level]) for part in parts)
        moments = Moments.accumulate(rows, weights / weights.mean())
        return replace(moments, n=self._size, dispersion=1 / weights.mean()), level

    def _newton(self, precision: Array, mode: Mode) -> tuple[Projections, float, Mode]:
        moments, level = self._working(mode.log_odds)
        projections = Projections.with_precision(moments, precision)
        slope = projections.coefficients(len(precision))
        return projections, level, self._at(slope, level, moments.mean)

    def _maximise(self, precision: Array, mode: Mode) -> Mode:
        """Newton's method on the penalised deviance, halving a step until it gains."""
        least = self._deviance(precision, mode)
        for _ in range(_MAX_STEPS):
            step = self._newton(precision, mode)[2]
            while (gain := least - self._deviance(precision, step)) < -_DEVIANCE_GAIN:
                step = Mode(*((old + new) / 2 for old, new in zip(mode, step, strict=True)))
            mode, least = step, least - gain
            if gain < _DEVIANCE_GAIN:
                break
        return mode
