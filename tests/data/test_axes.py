from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reml_manifold import Curves, FunctionalPCA, InputError, simulate
from reml_manifold.data.axes import Axes
from reml_manifold.data.scaling import Scaling

DATES = Axes(time_kind="date")
DURATIONS = Axes(time_kind="duration")
PARIS = Axes(time_kind="date", time_zone="Europe/Paris")
DAYS = [19_753, 19_754]  # 31 January and 1 February 2024


def curve(times):
    return Curves.from_long({"id": [0] * len(times), "time": times, "value": [1] * len(times)})


@pytest.mark.parametrize(
    "times",
    [
        ["2024-01-31", "2024-02-01"],
        ["2024/1/31", "2024.02.01 00:00"],
        ["31/01/2024", "01/02/2024"],
        ["1/31/24", "2/1/24 12:00 AM"],
        ["31.01.2024", "2024-02-01"],
        ["31 Jan 2024", "February 1, 2024"],
        ["31JAN2024", "01-Feb-24"],
        [date(2024, 1, 31), date(2024, 2, 1)],
        [datetime(2024, 1, 31), "2024-02-01"],
        np.array(DAYS, "datetime64[D]"),
        pd.date_range("2024-01-31", periods=2, unit="ns"),
        pd.period_range("2024-01-31", periods=2, freq="D"),
        pl.Series([date(2024, 1, 31), date(2024, 2, 1)]),
    ],
)
def test_dates_count_in_days(times):
    for curves in (
        curve(times),
        Curves.from_lists([[], times], [[], [1, 1]]),
        Curves.from_wide([[1, 1]], times),
    ):
        assert (curves.times.tolist(), curves.axes) == (DAYS, DATES)
    assert DATES.to_numbers(times).tolist() == DAYS


@pytest.mark.parametrize(
    "time",
    ["2024-01-31", date(2024, 1, 31), np.datetime64("2024-01-31"), pd.Timestamp("2024-01-31")],
)
def test_one_date(time):
    assert DATES.to_numbers(time).tolist() == DAYS[:1]


@pytest.mark.parametrize(
    "times",
    [
        [timedelta(hours=12), None, timedelta(days=2)],
        ["12:00:00", "NA", "2 days"],
        pl.Series([timedelta(hours=12), None, timedelta(days=2)]),
    ],
)
def test_durations_count_in_days(times):
    curves = curve(times)
    assert (curves.times.tolist(), curves.axes, curves.n_missing) == ([0.5, 2], DURATIONS, 1)
    assert curves.to_frame().time.tolist() == [timedelta(hours=12), timedelta(days=2)]


def test_arrow_columns():
    pytest.importorskip("pyarrow")
    dates = pd.array([date(2024, 1, 31), None], dtype="date32[pyarrow]")
    durations = pd.array([timedelta(days=2), None], dtype="duration[s][pyarrow]")
    assert (curve(dates).times.tolist(), curve(durations).times.tolist()) == (DAYS[:1], [2])


def test_time_zones_count_true_elapsed_time_and_come_back():
    local = ["2024-03-31 01:00", "2024-03-31 04:00"]  # the clocks skip an hour between them
    times = pd.DatetimeIndex(local, tz="Europe/Paris")
    polars = pl.Series(local).str.to_datetime(time_zone="Europe/Paris")
    for curves in (curve(times), curve(polars)):
        assert curves.axes == PARIS
        assert np.diff(curves.times) * 24 == pytest.approx(2)
        assert curves.to_frame().time.tolist() == times.tolist()
    for spelling in (local, ["2024-03-31T01:00+01:00", "2024-03-31T02:00Z"]):
        assert PARIS.to_numbers(spelling).tolist() == curves.times.tolist()


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/01/2024", "01/02/2024"], "row 1: '01/02/2024' could be day-first or month-first"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "row 2: '01/15/2024' is not a date like"),
        (["2024-01-31", "2024-02-30"], "row 1: '2024-02-30' is not a date"),
        (["2024-01-31", "2024-13-01"], "row 1: '2024-13-01' is not a date"),
        (["2024-01-31", "today"], "row 1: 'today' is not a date"),
        (["2024-01-31 10:00Z", "2024-01-31 11:00"], "row 1: .* time zone"),
        (["1 day", "5"], "row 1: '5' is not a duration"),
    ],
)
def test_doubtful_times_are_refused(times, message):
    with pytest.raises(ValueError, match=message):
        curve(times)


@pytest.mark.parametrize(
    ("axes", "times", "message"),
    [
        (Axes(), "2024-01-31", "are dates, but 'time' holds numbers"),
        (DATES, [1.5], "are numbers, but 'time' holds dates"),
        (DURATIONS, date(2024, 1, 31), "are dates, but 'time' holds durations"),
        (DATES, "2024-01-31T00:00Z", "are dates with a time zone"),
        (Axes(), [0, np.nan], "position 1: the cell is missing"),
        (Axes(), np.ones((2, 2)), "one dimension"),
    ],
)
def test_times_of_another_kind_are_refused(axes, times, message):
    with pytest.raises(ValueError, match=message):
        axes.to_numbers(times)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.datetimes(datetime(1500, 1, 1), datetime(2500, 1, 1))))
def test_dates_survive_the_round_trip(moments):
    moments = np.array(moments, "datetime64[ms]")
    assert np.array_equal(DATES.from_numbers(DATES.to_numbers(moments)), moments)


@settings(max_examples=60)
@given(
    st.lists(st.datetimes(datetime(1792, 1, 1), datetime(2148, 1, 1))),
    st.sampled_from(["us", "ns"]),
    st.sampled_from([DATES, PARIS]),
)
def test_microseconds_survive_the_round_trip(moments, unit, axes):
    moments = pd.DatetimeIndex(moments, tz="UTC").tz_convert(axes.time_zone).as_unit(unit)
    assert axes.from_numbers(axes.to_numbers(moments)).tolist() == moments.tolist()


@settings(max_examples=60)
@given(st.lists(st.integers(-(10**15), 10**15)), st.sampled_from(["us", "ns"]))
def test_durations_survive_the_round_trip(ticks, unit):
    durations = np.array(ticks, f"timedelta64[{unit}]")
    assert np.array_equal(DURATIONS.from_numbers(DURATIONS.to_numbers(durations)), durations)


@settings(max_examples=150)
@given(
    st.integers(-(2**62), 2**62) | st.integers(-(10**16), 10**16),
    st.integers(10**4, 10**7) | st.integers(10**4, 10**17),
    st.sampled_from([("datetime64[ns]", DATES), ("timedelta64[ns]", DURATIONS)]),
)
def test_a_grid_stays_inside_its_domain_and_the_data_inside_the_grid(start, length, kind):
    dtype, axes = kind
    ends = axes.to_numbers(np.array([start, start + length], dtype))
    grid = axes.to_numbers(axes.from_numbers(np.linspace(*ends, 11)))
    for domain, times in ((ends, grid), (grid[[0, -1]], ends)):
        unit = Scaling(tuple(domain), axes=axes).times(times)
        assert unit == pytest.approx(np.linspace(0, 1, len(times)), abs=2000 / length + 1e-9)
    with pytest.raises(InputError, match="outside the domain"):
        Scaling(tuple(ends), axes=axes).times(ends + np.ptp(ends))


@pytest.mark.parametrize(
    ("origin", "span"),
    [
        (pd.Timestamp("2024-05-01 10:00:00.123456"), "1h"),
        (pd.Timestamp("2024-05-01 10:00:00.123456789", tz="Asia/Tokyo"), "1s"),
        (pd.Timedelta(0), "5us"),
    ],
)
def test_a_fit_over_a_short_time_is_the_fit_on_numbers(origin, span):
    frame = simulate(40).curves.to_frame()
    plain = FunctionalPCA(1, 4).fit(frame)
    times = origin + pd.to_timedelta((frame["time"] * pd.Timedelta(span).value).round(), "ns")
    model = FunctionalPCA(1, 4).fit(frame.assign(time=times))
    assert model.mean(model.grid()) == pytest.approx(plain.mean(plain.grid()), abs=2e-3)
