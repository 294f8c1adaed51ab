"""The data as nested samples of growing size, so that most of the work is done on few curves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.data.collection import Collection, InMemory
from reml_manifold.data.extent import Extent
from reml_manifold.data.sampling import WeightedSample, draw_sample
from reml_manifold.data.scaling import Scaling
from reml_manifold.fitting.fit import Fitter
from reml_manifold.fitting.pilot import ManyCurvesFitter, PilotedLoss
from reml_manifold.fitting.settings import Settings
from reml_manifold.losses.layout import Parameters
from reml_manifold.losses.objective import Objective, log_noise_floor
from reml_manifold.losses.structure import Structure
from reml_manifold.losses.totals import StoredLoss, collection_loss
from reml_manifold.riemannian.starts import curve_start

_FIRST_CURVES = (400, 4000)
_FIRST_OBSERVATIONS = 100_000
_SECOND_TIMES_FIRST = 6
# Sampling pays only where it leaves out most of the curves.
_WORTH_SAMPLING = 2.5
# A later stage makes few passes, so storing its blocks must be this much cheaper to be worth it.
_THRIFT = 8


@dataclass
class Stage:
    """Some curves to fit. Those of the stage before, if there is one, are its ``pilot``."""

    data: Collection
    extent: Extent
    scaling: Scaling
    settings: Settings
    pilot: WeightedSample | None = None
    _objectives: dict[Structure, Objective] = field(default_factory=dict)

    @property
    def is_first(self) -> bool:
        """Whether these curves are few enough to search in every direction, curve by curve."""
        return self.pilot is None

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

    @property
    def affordable_rank(self) -> float:
        """Passes over many curves grow dear with the rank, and past this no subject gains much."""
        return np.inf if self.is_first else max(8, round(2 * self.typical_points))

    def fitter(self, tick: Callable[[], Any]) -> Fitter:
        """What solves this stage's objectives."""
        return (Fitter if self.is_first else ManyCurvesFitter)(self.settings.solver, tick)

    def objective(self, structure: Structure) -> Objective:
        """The objective of a model, with the smoothing that the user gave, if any."""
        if structure not in self._objectives:
            if len(self._objectives) > 1:  # Two serve a search; more would only hold memory.
                del self._objectives[next(iter(self._objectives))]
            self._objectives[structure] = self._build(structure)
        self._objectives[structure] = self._objectives.pop(structure)
        return self._objectives[structure]

    def start(self, structure: Structure) -> Parameters:
        """A rough fit of high rank."""
        rank = self.settings.rank or 1
        return curve_start(self.objective(structure), self.sample.curves, structure, rank)

    def _build(self, structure: Structure) -> Objective:
        n_jobs, thrift = self.settings.n_jobs, 1 if self.is_first else _THRIFT
        loss = collection_loss(self.data, self.extent, structure, n_jobs, thrift)
        if self.pilot is not None and not _pools(self.data, structure):
            loss = PilotedLoss(loss, StoredLoss.of(self.pilot.scaled_up, structure, n_jobs))
        floor = log_noise_floor(1.0, self.extent, self.scaling.spread)
        return Objective(loss, self.settings.smoothing or {}, floor)


def make_stages(
    data: Collection, extent: Extent, structure: Structure, settings: Settings
) -> list[Stage]:
    """The stages from the smallest sample to all the data. The first is held in memory."""
    points, scaling = extent.n_observations / extent.n_curves, structure.scaling
    first = int(np.clip(_FIRST_OBSERVATIONS / points, *_FIRST_CURVES))
    if extent.n_curves <= _WORTH_SAMPLING * first and not isinstance(data, InMemory):
        data = InMemory(draw_sample(data, extent, scaling, extent.n_curves).curves)
    stages = [Stage(data, extent, scaling, settings)]
    sizes = [first] if _pools(data, structure) else [_SECOND_TIMES_FIRST * first, first]
    for size in sizes:
        stage = stages[0]
        if stage.extent.n_curves > _WORTH_SAMPLING * size:
            stage.pilot = draw_sample(stage.data, stage.extent, scaling, size)
            sample = stage.pilot.curves
            stages.insert(0, Stage(InMemory(sample), Extent.of(sample), scaling, settings))
    return stages


def _pools(data: Collection, structure: Structure) -> bool:
    """Whether the curves reduce to one scatter matrix, whose curvature costs nothing."""
    return isinstance(data, InMemory) and structure.shares_design(data.curves)
