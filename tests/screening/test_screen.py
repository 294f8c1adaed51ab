"""What is set aside, and what stays."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reml_manifold as rm
from problems import slips
from problems.datasets import INTERVAL_SETS, interval_set
from reml_manifold.data.collection import InMemory, InParts
from reml_manifold.data.extent import Extent
from reml_manifold.screening.screen import screen

quick = settings(max_examples=25, deadline=None, derandomize=True)


def table(n_curves=100, n_points=8, seed=0, **design):
    return rm.simulate(n_curves, n_points=n_points, seed=seed, **design).curves.to_frame()


def aside(frame, domain=None, **columns):
    rows = screen(InMemory(rm.Curves.from_long(frame, **columns)), domain).rows
    return [] if rows is None else sorted(rows.itertuples(index=False, name=None))


def listed(rows, reason):
    rows = rows[["id", "time", "value"]].assign(reason=reason)
    return sorted(rows.itertuples(index=False, name=None))


def with_replicates(noise, decimals):
    frame = pd.concat([table()] * 2, ignore_index=True)
    frame["value"] += noise * np.random.default_rng(1).standard_normal(len(frame))
    return frame.round({"value": decimals})


@pytest.mark.parametrize("n_curves", [100, 20_000])
@pytest.mark.parametrize("codes", [[999], [-99, 999], [998, 999], [99, 1e6, 1e300]])
def test_codes_in_two_rows_of_a_hundred_go(codes, n_curves):
    frame = table(n_curves)
    rows = frame.sample(frac=0.02, random_state=0).index
    frame.loc[rows, "value"] = np.resize(codes, len(rows))
    assert aside(frame) == listed(frame.loc[rows], "impossible value")


def test_codes_that_pad_a_dropout_go():
    frame = table(grid=True)
    frame.loc[(padded := (frame["id"] < 5) & (frame["time"] > 0.5)), "value"] = -99
    assert aside(frame) == listed(frame[padded], "impossible value")


def test_many_stray_digits_go_though_two_are_neighbours():
    frame = interval_set("milk")
    rows = [*range(0, 1300, 70), 71]
    frame.loc[rows, "value"] *= 100
    assert aside(frame) == listed(frame.loc[rows], "impossible value")


@pytest.mark.parametrize("name", sorted(INTERVAL_SETS.keys() - {"albumin"}))
def test_real_long_tails_stay(name):
    assert aside(interval_set(name)) == []


def test_albumin_loses_only_two_values_that_no_serum_holds():
    assert [row[2] for row in aside(interval_set("albumin"))] == [8.01, 6.82]


@pytest.mark.parametrize(
    ("rows", "rise"),
    [
        ([10, 11], 50),
        ([10, 11, 12], [10, 80, 12]),
        ([10, 11, 12], [300, 1000, 200]),
        (range(8), 1000),
        (range(24), -100),
        (range(3, 240, 8), 100),
        ([*range(1, 120, 8), *range(126, 240, 8)], 100),
    ],
    ids=["spike", "shoulders", "tall spike", "subject", "subgroup", "peak", "two peaks"],
)
def test_real_extremes_stay_even_beside_a_slip(rows, rise):
    frame = table(grid=True)
    frame.loc[list(rows), "value"] += rise
    assert aside(frame) == []
    frame.loc[500, "value"] = 99999
    assert aside(frame) == listed(frame.loc[[500]], "impossible value")


def test_a_trend_carried_on_to_the_last_visit_stays():
    frame = table()
    frame.loc[7, "time"] = 2.5
    frame["value"] += 20 * frame["time"] ** 2
    assert aside(frame) == []


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.random(n) < 0.005,
        lambda rng, n: rng.poisson(0.05, n),
        lambda rng, n: rng.choice([0, 1, 2, 10], n, p=[0.5, 0.3, 0.19, 0.01]),
        lambda rng, n: (rng.random(n) < 0.9) * rng.normal(100, 5, n),
        lambda rng, n: (rng.random(n) < 0.03) * rng.normal(100, 5, n),
        lambda rng, n: (rng.random(n) < 0.3) * rng.lognormal(size=n),
    ],
    ids=["binary", "counts", "grades", "some zeros", "nearly all zeros", "zero-inflated"],
)
@pytest.mark.parametrize("repeats", [1, 2])
def test_discrete_and_zero_inflated_values_stay(draw, repeats):
    frame = pd.concat([table()] * repeats)
    assert aside(frame.assign(value=1.0 * draw(np.random.default_rng(0), len(frame)))) == []


def test_a_known_error_explains_a_value():
    frame = table().assign(error=0.1)
    frame.loc[[100, 300], ["value", "error"]] = [[200, 100], [210, 1]]
    assert aside(frame, standard_error="error") == listed(frame.loc[[300]], "impossible value")


def test_gaussian_samples_lose_nothing():
    assert slips.simulations("Gaussian", 150)["that lose a row"] == 0


def test_a_code_for_a_missing_time_goes():
    frame = table()
    frame.loc[::50, "time"] = 99999
    frame.loc[3, "time"] = -50
    assert aside(frame) == listed(frame[frame["time"].abs() > 1], "far time")


@pytest.mark.parametrize(
    ("rows", "times"),
    [([7], 3), ([6, 7], [20, 30]), ([7, 15, 23], 12), (range(8), np.arange(100, 108))],
    ids=["one late visit", "long follow-up", "a shared late check", "another era"],
)
def test_real_late_times_stay(rows, times):
    frame = table()
    frame.loc[list(rows), "time"] = times
    assert aside(frame) == []


def test_a_time_that_everyone_shares_stays():
    values = np.random.default_rng(0).normal(size=(30, 41))
    assert slips.n_set_aside(rm.Curves.from_wide(values, [*range(40), 1e5])) == 0


def test_no_time_is_far_within_a_given_domain():
    frame = table()
    frame.loc[[100, 300], "time"] = [50, 99999]
    assert aside(frame, (0, 60)) == listed(frame.loc[[300]], "far time")
    assert aside(frame, (0, 1e5)) == []


def test_a_subset_keeps_its_parents_domain_but_for_the_far_time():
    frame = table()
    frame.loc[[7, 15], "time"] = [1.5, 99999]
    curves = rm.Curves.from_long(frame)
    for subset in (curves[1:], curves[2:], curves[1:][1:]):
        assert screen(InMemory(subset), None).data.total(Extent.of).domain[1] == 1.5


def test_a_wide_domain_that_no_time_stretches_is_kept():
    curves = replace(rm.simulate().curves, domain=(0.0, 100.0))
    for part in (curves, curves[1:]):
        assert screen(InMemory(part), None).data.total(Extent.of).domain == (0, 100)


@pytest.mark.parametrize("frame", [table(), table(grid=True), with_replicates(0.2, 1)])
@pytest.mark.parametrize(("n_subjects", "k"), [(100, 2), (100, 3), (10, 4), (1, 2)])
def test_subjects_copied_whole_lose_just_their_copies(frame, n_subjects, k):
    copies = pd.concat([frame[frame["id"] < n_subjects]] * (k - 1))
    assert aside(pd.concat([frame, copies])) == listed(copies, "copied row")


def test_scattered_copies_go_where_replicates_never_differ():
    copies = table().sample(frac=0.1, random_state=0)
    assert aside(pd.concat([table(), copies])) == listed(copies, "copied row")


@pytest.mark.parametrize(("noise", "decimals"), [(0.2, 8), (0.2, 1), (0.02, 1), (0.01, 1)])
def test_real_replicates_stay_however_often_they_tie(noise, decimals):
    assert aside(with_replicates(noise, decimals)) == []


def test_a_single_tie_stays():
    frame = table(n_points=(1, 3))
    once = frame[~frame["id"].duplicated(keep=False)]
    assert aside(pd.concat([frame, once[:1]])) == []


def test_a_grid_stays_one_for_the_subjects_that_lose_no_row():
    curves = rm.simulate(50, n_points=20, grid=True).curves
    slipped = replace(curves, values=np.append(999.0, curves.values[1:]))
    twice = rm.Curves.from_long(pd.concat([curves.to_frame()] * 2))
    for data, on_grid in ((slipped, 49), (twice, 50)):
        kept = screen(InMemory(data), None).data
        assert kept.total(lambda part: len(part) * (part.grid is not None)) == on_grid


@quick
@given(
    seed=st.integers(0, 1000),
    unit=st.sampled_from([1e-9, -1, 3.7, -1e9]),
    shift=st.sampled_from([0, 1e6]),
    n_parts=st.integers(1, 5),
)
def test_units_shifts_sign_order_and_parts_do_not_matter(seed, unit, shift, n_parts):
    frame, rng = table(40, seed=seed), np.random.default_rng(seed)
    frame.loc[rng.choice(len(frame), 4), "value"] = rng.normal(0, 40, 4)
    frame.loc[rng.choice(len(frame), 2), "time"] = rng.normal(0, 10, 2)
    frame = pd.concat([frame, frame[frame["id"] < 3]])
    moved = frame.assign(
        time=(frame["time"] + shift) * abs(unit), value=(frame["value"] + shift) * unit
    ).sample(frac=1, random_state=seed)
    parts = [rm.Curves.from_long(moved[moved["id"] % 5 % n_parts == k]) for k in range(n_parts + 1)]
    rows = screen(InParts(tuple(parts)), None).rows
    assert sorted(zip(rows["id"], rows["reason"], strict=True)) == sorted(
        (row[0], row[3]) for row in aside(frame)
    )


def test_the_experiment_finds_a_slip_harmless():
    with pytest.warns(UserWarning, match="Set aside"):
        assert slips.one_slip(0, {"chick": interval_set("chick")})["moved"] < 1e-6


def test_a_negative_code_among_skewed_positive_values_goes():
    frame = table(300)
    frame["value"] = np.exp(1.2 * (frame["value"] - frame["value"].mean()) / frame["value"].std())
    assert aside(frame) == []
    frame.loc[40, "value"] = -9.0
    assert aside(frame) == listed(frame.loc[[40]], "impossible value")


def test_a_code_for_a_time_in_three_of_many_subjects_is_no_follow_up():
    frame, rows = table(300), [5, 500, 1500]
    frame["time"] *= 50
    frame.loc[rows, "time"] = 999.0
    assert aside(frame) == listed(frame.loc[rows], "far time")
