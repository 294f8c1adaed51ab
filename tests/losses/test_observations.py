"""A new observation model is one class and one entry in the registry."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import reml_manifold as rm
from reml_manifold.losses.observations import FAMILIES, ObservationModel


@dataclass(frozen=True)
class TwoInstruments(ObservationModel):
    """One variance before half time and another after it, with working values that go by θ."""

    name = "two instruments"
    roughness_root = np.zeros((0, 2))

    def design(self, times):
        return np.stack([times**0, np.where(times < 0.5, -1.0, 1.0)])

    def working(self, values, known, columns, levels):
        mean = levels()[1]
        return mean + (values - mean), known


def test_a_registered_family_fits_predicts_and_saves(monkeypatch, tmp_path):
    monkeypatch.setitem(FAMILIES, TwoInstruments.name, TwoInstruments)
    curves = rm.simulate(400, rm.Truth.sines([1, 0.5], noise_variance=0)).curves
    values = np.random.default_rng(0).normal(curves.values, np.where(curves.times < 0.5, 0.1, 0.5))
    model = rm.FunctionalPCA(family=TwoInstruments.name).fit(
        curves := replace(curves, values=values)
    )
    assert model.n_components_ == 2
    assert model.noise([0.2, 0.8]) == pytest.approx([0.01, 0.25], rel=0.15)
    model.save(tmp_path / "model.json")
    pd.testing.assert_frame_equal(
        rm.load(tmp_path / "model.json").predict(curves), model.predict(curves)
    )
