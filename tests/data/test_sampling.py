import numpy as np
import pandas as pd
import pytest

import reml_manifold as rm
from reml_manifold.data.collection import InMemory
from reml_manifold.data.extent import Extent
from reml_manifold.data.sampling import draw_sample


def draw(curves, size):
    extent = Extent.of(curves)
    return draw_sample(InMemory(curves), extent, extent.standardisation(None, True), size)


def test_weights_stand_for_the_whole():
    curves = rm.simulate(20_000).curves
    sample = draw(curves, 1000)
    assert sample.weights.sum() == pytest.approx(20_000, rel=0.01)
    assert sample.weights @ sample.curves.counts == pytest.approx(len(curves.values), rel=0.04)


def test_order_does_not_decide_who_is_drawn():
    curves = rm.simulate(5000).curves
    shuffled = curves[np.random.default_rng(0).permutation(5000)]
    assert list(draw(curves, 200).curves.ids) == list(draw(shuffled, 200).curves.ids)


def test_curves_at_rare_times_and_long_curves_are_all_drawn():
    frame = rm.simulate(20_000).curves.to_frame()
    late = pd.DataFrame({"id": [5, 6, 7], "time": [1.5, 1.8, 2.0], "value": 0.0})
    long = pd.DataFrame({"id": 8, "time": np.linspace(0, 1, 5000), "value": 0.0})
    sample = draw(rm.Curves.from_long(pd.concat([frame, late, long])), 500)
    np.testing.assert_allclose(pd.Series(sample.weights, sample.curves.ids)[[5, 6, 7, 8]], 1)


def test_extents_of_parts_add_up():
    curves = rm.Curves.from_long(rm.simulate(100).curves.to_frame().eval("value = value + 1e8"))
    whole, summed = Extent.of(curves), Extent.of(curves[:30]) + Extent.of(curves[30:])
    assert (summed.n_curves, summed.n_observations) == (100, len(curves.values))
    for extent in (whole, summed):
        assert extent.spread(centred=True) == pytest.approx(curves.values.std(), rel=1e-7)
