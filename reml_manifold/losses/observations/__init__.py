"""Observation models, and their registry."""

from reml_manifold.losses.observations.base import ObservationModel
from reml_manifold.losses.observations.gaussian import Gaussian

FAMILIES: dict[str, type[ObservationModel]] = {family.name: family for family in [Gaussian]}
