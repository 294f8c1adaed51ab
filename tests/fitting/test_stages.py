import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info, threadpool_limits

import reml_manifold as rm
from reml_manifold.fitting import stages
from reml_manifold.losses import totals

FIXED = {"n_components": 3, "n_basis": 7, "smoothing": 0}


@pytest.fixture(autouse=True)
def _small_stages(monkeypatch):
    """Take the route of a million curves with a few thousand."""
    monkeypatch.setattr(stages, "_FIRST_CURVES", (100, 300))
    monkeypatch.setattr(totals, "_STORAGE_LIMIT", 10**6)


@pytest.fixture(scope="module")
def frame():
    return rm.simulate(8000, seed=1).curves.to_frame()


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def excess_cost(model, frame):
    """The model's cost, evaluated afresh, above that of plain Newton on all the curves."""
    plain = rm.Newton(min_gradient_norm=1e-8).run(rm.sparse_problem(frame, 3, 7))
    log_likelihood = model.score(frame) * len(frame)
    assert model.log_likelihood_ == pytest.approx(log_likelihood, abs=1e-2)
    return (-log_likelihood - len(frame) * np.log(2 * np.pi) / 2) / frame[
        "id"
    ].nunique() - plain.cost


def test_subsampling_reaches_the_optimum_of_all_the_curves(frame):
    model = rm.FunctionalPCA(**FIXED).fit(frame)
    assert list(model.selection_["n_curves"]) == pytest.approx([300, 1800, 8000], rel=0.05)
    assert abs(excess_cost(model, frame)) < 5e-7


def test_rare_times_and_sorted_rows_do_not_fool_it(frame):
    rare = frame[(frame["time"] < 0.6) | (frame["id"] % 200 == 0)].sort_values("value")
    assert abs(excess_cost(rm.FunctionalPCA(**FIXED).fit(rare), rare)) < 5e-7


def test_spare_components_do_not_fool_it(frame):
    model = rm.FunctionalPCA(5, 7, smoothing=0).fit(frame)
    plain = rm.Newton().run(rm.sparse_problem(frame, 5, 7))
    loss = -(model.score(frame) + np.log(2 * np.pi) / 2) * len(frame)
    assert model.converged_
    assert loss / 8000 < plain.cost + 5e-7


def test_the_model_grows_to_suit_all_the_curves():
    process = rm.Truth.sines([1, 0.5, 0.006], noise_variance=0.25)
    model = rm.FunctionalPCA().fit(rm.simulate(30_000, process, seed=1).curves)
    first = model.selection_.iloc[model.selection_.groupby("n_curves")["score"].idxmin().iloc[0]]
    assert (first["n_components"], model.n_components_) == (2, 3)


def test_standard_errors_from_a_sample_match_those_from_all(frame, monkeypatch):
    sampled = rm.FunctionalPCA(**FIXED).fit(frame).component_table()
    monkeypatch.setattr(stages, "_WORTH_SAMPLING", 1000)
    whole = rm.FunctionalPCA(**FIXED).fit(frame).component_table()
    np.testing.assert_allclose(*(t["upper"] - t["lower"] for t in (sampled, whole)), rtol=0.15)


@pytest.mark.filterwarnings("ignore:The times do not determine")
def test_many_curves_on_a_grid_give_pca():
    curves = rm.simulate(5000, n_points=41, grid=True).curves
    model = rm.FunctionalPCA(3, 41, basis="fourier", smoothing=0, domain=(0, 41 / 40)).fit(curves)
    values = np.linalg.eigvalsh(np.cov(curves.values.reshape(5000, -1).T, bias=True))
    np.testing.assert_allclose(
        model.eigenvalues_, (values[:-4:-1] - values[:-3].mean()) / 40, rtol=1e-6
    )


def test_the_result_does_not_depend_on_n_jobs(frame):
    one, two = (rm.FunctionalPCA(n_jobs=n_jobs).fit(frame) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.eigenvalues_, two.eigenvalues_)


@pytest.mark.usefixtures("client")
def test_dask_fits_and_predicts_with_subjects_split_over_partitions(frame):
    lazy = dd.from_pandas(frame.sample(frac=1, random_state=0, ignore_index=True), npartitions=5)
    model = rm.FunctionalPCA(**FIXED).fit(lazy)
    assert abs(excess_cost(model, frame)) < 5e-7
    assert model.score(lazy) == pytest.approx(model.score(frame))
    scores, bands = model.transform(lazy), model.predict(lazy, [0.2, 0.7])
    assert isinstance(scores, dd.DataFrame)
    pd.testing.assert_frame_equal(scores.compute().sort_index(), model.transform(frame))
    bands = bands.compute().sort_values(["id", "time"], ignore_index=True)
    pd.testing.assert_frame_equal(bands, model.predict(frame, [0.2, 0.7]))


@pytest.mark.usefixtures("client")
def test_dask_takes_a_small_frame_with_empty_partitions_and_the_users_names():
    small = rm.simulate(40).curves.to_frame()
    lazy = dd.from_pandas(small.set_axis(["patient", "day", "bili"], axis=1), npartitions=20)
    model = rm.FunctionalPCA().fit(rm.Partitions(lazy, "patient", "day", "bili"))
    local = rm.FunctionalPCA().fit(small)
    assert model.axes_.value == "bili"
    assert model.log_likelihood_ == pytest.approx(local.log_likelihood_, abs=1e-5)


def test_a_dask_fit_survives_the_death_of_a_worker(frame, client, monkeypatch):
    lazy, total, calls = dd.from_pandas(frame, npartitions=4), rm.Partitions.total, []
    undisturbed = rm.FunctionalPCA(**FIXED).fit(lazy)

    def total_with_a_death(self, function):
        calls.append(function)
        if len(calls) == 4:
            client.restart_workers([next(name for name, held in client.has_what().items() if held)])
        return total(self, function)

    monkeypatch.setattr(rm.Partitions, "total", total_with_a_death)
    model = rm.FunctionalPCA(**FIXED).fit(lazy)
    assert len(calls) > 4
    np.testing.assert_allclose(model.eigenvalues_, undisturbed.eigenvalues_, rtol=1e-6)


@pytest.mark.usefixtures("client")
def test_dask_takes_errors_weights_and_skew_as_memory_does(frame):
    rng, names = np.random.default_rng(0), {"standard_error": "se", "weight": "w"}
    table = frame.assign(se=rng.uniform(0.05, 0.5, len(frame)), w=frame["id"] % 4)
    table["value"] = rng.normal(table["value"], table["se"])
    parts = rm.Partitions(dd.from_pandas(table, npartitions=3), **names)
    curves = rm.Curves.from_long(table, **names)
    far, near = (rm.FunctionalPCA(**FIXED).fit(data) for data in (parts, curves))
    plain = rm.Newton().run(rm.sparse_problem(curves, 3, 7))
    for model in far, near:
        np.testing.assert_allclose(model.eigenvalues_, np.exp(plain.point[1][:3]), rtol=2e-3)
    assert far.score(parts) == pytest.approx(far.score(curves))
    visits = table.sample(50, random_state=0)
    pd.testing.assert_frame_equal(far.predict(parts, visits), far.predict(curves, visits))
    skewed = dd.from_pandas(frame.assign(value=np.exp(frame["value"] / 2)), npartitions=3)
    model = rm.FunctionalPCA(3, 7).fit(skewed)
    assert model.predictive_scale_.power == 0
    assert model.outliers(skewed).compute()["p_value"].is_monotonic_increasing


def test_work_on_dasks_threads_leaves_the_callers_blas_alone(frame, default_fit):
    with threadpool_limits(2), dask.config.set({"dataframe.shuffle.method": "tasks"}):
        before = threadpool_info()
        default_fit.transform(dd.from_pandas(frame, npartitions=16)).compute(scheduler="threads")
        assert threadpool_info() == before
