import numpy as np
import pandas as pd
import pytest

import reml_manifold as rm
from reml_manifold.data.collection import InMemory, InParts
from reml_manifold.screening.clashes import find_clash

TRUTH = rm.Truth.sines([2.0, 0.4])
DESIGNS = {"irregular": {"n_points": (5, 10)}, "grid": {"n_points": 10, "grid": True}}


def table(design):
    return rm.simulate(160, TRUTH, **DESIGNS[design]).curves.to_frame()


def merged(frame):
    return frame.assign(site=frame["id"] // 80, id=frame["id"] % 80)


def clashes(frame):
    curves = rm.as_curves(frame)
    return bool(find_clash(InMemory(curves), curves.axes))


def test_a_fit_names_the_cause_and_the_remedy_works():
    frame = merged(table("irregular"))
    with pytest.warns(UserWarning, match=r"ids in 'id' seem to be reused.*as a list in id="):
        assert "reused" in rm.FunctionalPCA(2, 5).fit(frame).summary()
    mended = rm.FunctionalPCA(2, 5).fit(rm.Curves.from_long(frame, ["site", "id"]))
    assert "reused" not in mended.summary()


def test_a_clash_shows_in_other_orders_and_in_parts():
    irregular, grid = (merged(table(design)) for design in DESIGNS)
    assert clashes(irregular[::-1])
    assert clashes(grid.sort_values(["id", "time"]))
    assert clashes(grid.sample(frac=1, random_state=0))
    curves = rm.as_curves(irregular)
    assert find_clash(InParts((curves[:40], curves[:0], curves[40:])), curves.axes)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("noise", [0, 0.1, 1, 100])
def test_replicates_copies_and_shuffles_are_no_clash(design, noise):
    frame = table(design)
    twice = pd.concat([frame, frame])
    twice["value"] += noise * np.random.default_rng(0).standard_normal(len(twice))
    for rows in (frame, twice):
        phases = rows.sort_values("time", key=lambda time: (time + 0.5) % 1.001)
        by_value = rows.sort_values(["id", "time", "value"])
        orders = rows, rows[::-1], rows.sample(frac=1, random_state=0), phases, by_value
        assert not any(map(clashes, orders))
