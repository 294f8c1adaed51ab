"""The data as nested samples of growing size, so that most of the work is done on few curves."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.bases import Basis, make_basis
from reml_manifold.data.collection import Collection, InMemory
from reml_manifold.data.extent import Extent
from reml_manifold.data.sampling import WeightedSample, draw_sample
from reml_manifold.data.scaling import Scaling
from reml_manifold.fitting.settings import Settings
from reml_manifold.losses.objective import Objective, Smoothing
from reml_manifold.losses.parameters import Parameters
from reml_manifold.losses.totals import collection_loss, stored_loss
from reml_manifold.riemannian.builders import log_noise_floor
from reml_manifold.riemannian.starts import curve_start

_FIRST_CURVES = (400, 4000)
_FIRST_OBSERVATIONS = 100_000
_SECOND_TIMES_FIRST = 6
# Sampling pays only where it leaves out most of the curves.
_WORTH_SAMPLING = 2.5


@dataclass
class Stage:
    """Some curves to fit, and the smaller ``pilot`` sample that supplies their curvature."""

    data: Collection
    extent: Extent
    scaling: Scaling
    settings: Settings
    pilot: WeightedSample | None = None
    _objectives: dict[int, Objective] = field(default_factory=dict)

    @property
    def on_grid(self) -> bool:
        """Whether the curves reduce to one scatter matrix, whose curvature costs nothing."""
        return isinstance(self.data, InMemory) and self.data.curves.grid is not None

    @cached_property
    def sample(self) -> WeightedSample:
        """Curves in memory that stand for these: the pilot, or else all of them."""
        if self.pilot is not None:
            return self.pilot
        curves = self.data.total(lambda curves: curves)
        return WeightedSample(curves, np.ones(len(curves)))

    @cached_property
    def distinct_times(self) -> Array:
        """The times at which the sample is seen, in [0, 1] and rising."""
        return np.unique(self.scaling.times(self.sample.curves.stored_times).round(9))

    @cached_property
    def typical_points(self) -> float:
        """The median number of measurements of a curve."""
        counts = self.sample.curves.counts
        return float(np.median(counts[counts > 0]))

    def basis(self, size: int) -> Basis:
        """The basis of that size."""
        return make_basis(self.settings.basis, size)

    def objective(self, size: int) -> Objective:
        """The objective in a basis of that size, with the smoothing that the user gave, if any."""
        if size not in self._objectives:
            if len(self._objectives) > 1:  # Two serve a search; more would only hold memory.
                del self._objectives[next(iter(self._objectives))]
            self._objectives[size] = self._build(self.basis(size))
        self._objectives[size] = self._objectives.pop(size)
        return self._objectives[size]

    def start(self, size: int) -> Parameters:
        """A rough fit of high rank in a basis of that size."""
        curves, rank = self.sample.curves, self.settings.rank or 1
        return curve_start(self.objective(size), curves, self.basis(size), self.scaling, rank)

    def _build(self, basis: Basis) -> Objective:
        settings, scaling, pilot = self.settings, self.scaling, None
        loss = collection_loss(
            self.data, self.extent, basis, scaling, settings.n_jobs, self.pilot is not None
        )
        if self.pilot is not None and not self.on_grid:
            curves, weights = self.pilot
            pilot = stored_loss(curves, basis, scaling, settings.n_jobs, weights)
        noise = settings.noise_variance
        return Objective(
            loss,
            basis.roughness_root,
            settings.smoothing or Smoothing(),
            settings.fit_mean,
            None if noise is None else np.log(noise) - 2 * np.log(scaling.spread),
            log_noise_floor(1.0, noise),
            pilot,
        )


def make_stages(
    data: Collection, extent: Extent, scaling: Scaling, settings: Settings
) -> list[Stage]:
    """The stages from the smallest sample to all the data. The first is held in memory."""
    points = extent.n_observations / extent.n_curves
    first = int(np.clip(_FIRST_OBSERVATIONS / points, *_FIRST_CURVES))
    if extent.n_curves <= _WORTH_SAMPLING * first and not isinstance(data, InMemory):
        data = InMemory(draw_sample(data, extent, scaling, extent.n_curves).curves)
    stages = [Stage(data, extent, scaling, settings)]
    for size in (_SECOND_TIMES_FIRST * first, first):
        stage = stages[0]
        if stage.extent.n_curves > _WORTH_SAMPLING * size and (size == first or not stage.on_grid):
            stage.pilot = draw_sample(stage.data, stage.extent, scaling, size)
            sample = stage.pilot.curves
            stages.insert(0, Stage(InMemory(sample), Extent.of(sample), scaling, settings))
    return stages
