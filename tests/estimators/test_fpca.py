import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import simpson
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import reml_manifold as rm
from reml_manifold.estimators import fpca
from reml_manifold.fitting import fit as fitting

FRAME = rm.simulate(80, seed=7).curves.to_frame()
BASE = rm.FunctionalPCA().fit(FRAME)
TIMES = BASE.grid(9)


@settings(max_examples=12)
@given(
    time_map=st.sampled_from([(1, 10), (365, 2_452_450), (3e7, 1.7e9), (1e-3, -5)]),
    value_map=st.sampled_from([(1e-9, 0), (1e9, 0), (1, 1e6), (-3, 2)]),
    seed=st.integers(0, 100),
)
def test_units_order_and_ids_change_nothing(time_map, value_map, seed):
    (stretch, shift), (scale, offset) = time_map, value_map
    frame = pd.DataFrame(
        {
            "id": "s" + (1000 - FRAME["id"]).astype(str),
            "time": FRAME["time"] * stretch + shift,
            "value": FRAME["value"] * scale + offset,
        }
    ).sample(frac=1, random_state=seed)
    model, times = rm.FunctionalPCA().fit(frame), TIMES * stretch + shift
    assert (model.n_components_, model.n_basis_) == (BASE.n_components_, BASE.n_basis_)
    np.testing.assert_allclose(
        model.eigenvalues_ / scale**2 / stretch, BASE.eigenvalues_, rtol=1e-6
    )
    np.testing.assert_allclose((model.mean(times) - offset) / scale, BASE.mean(TIMES), atol=1e-6)
    functions = model.eigenfunctions(times) * np.sqrt(stretch)
    np.testing.assert_allclose(functions, BASE.eigenfunctions(TIMES), atol=1e-5)
    scores = model.transform(frame).loc[[f"s{1000 - i}" for i in range(80)]]
    np.testing.assert_allclose(scores / scale / np.sqrt(stretch), BASE.transform(FRAME), atol=1e-5)


@settings(max_examples=12)
@given(st.integers(0, 1000), st.integers(1, 4), st.sampled_from(["bspline", "fourier"]))
def test_eigenfunctions_are_orthonormal_and_the_covariance_semidefinite(seed, rank, basis):
    frame = rm.simulate(60, seed=seed).curves.to_frame().eval("time = 3 + 7 * time")
    model = rm.FunctionalPCA(rank, 7, basis=basis).fit(frame)
    times = model.grid(801)
    values = model.eigenfunctions(times)
    gram = simpson(values[:, :, None] * values[:, None], x=times, axis=0)
    np.testing.assert_allclose(gram, np.eye(rank), atol=1e-7)
    assert np.all(values.max(axis=0) >= -0.999 * values.min(axis=0))
    assert np.all(np.diff(model.eigenvalues_) <= 0)
    assert np.linalg.eigvalsh(model.covariance(times[::40], times[::40])).min() > -1e-12


def test_log_likelihood_and_score_are_the_gaussian_ones(
    default_fit, sparse_sample, gaussian_log_likelihoods
):
    model, curves = default_fit, sparse_sample.curves
    total = gaussian_log_likelihoods(
        curves, model.mean, model.covariance, model.noise_variance_
    ).sum()
    assert model.log_likelihood_ == pytest.approx(total, abs=1e-8)
    assert model.score(curves) == pytest.approx(total / len(curves.values), abs=1e-10)


@pytest.mark.parametrize(
    "solver", ["newton", "score-newton", "trust-regions", "conjugate-gradient"]
)
def test_no_smoothing_gives_the_problems_optimum(solver):
    model = rm.FunctionalPCA(3, 6, smoothing=0, solver=solver).fit(FRAME)
    cost = rm.Newton().run(rm.sparse_problem(FRAME, 3, 6)).cost
    assert model.converged_
    assert model.log_likelihood_ == pytest.approx(-80 * cost - len(FRAME) * np.log(2 * np.pi) / 2)


def test_a_zero_mean_stays_zero():
    assert not rm.FunctionalPCA(fit_mean=False).fit(FRAME).mean(TIMES).any()


@pytest.mark.parametrize("origin", [pd.Timestamp("2020-03-01"), pd.Timedelta(0)])
def test_dates_and_durations_count_in_days(origin):
    frame = FRAME.assign(time=origin + pd.to_timedelta(FRAME["time"] * 100, unit="D"))
    model, times = rm.FunctionalPCA().fit(frame), origin + pd.to_timedelta([20, 70], unit="D")
    np.testing.assert_allclose(model.eigenvalues_, 100 * BASE.eigenvalues_, rtol=1e-6)
    table = model.predict(frame, times)
    assert list(table["time"][:2]) == list(times)
    np.testing.assert_allclose(table["fit"], BASE.predict(FRAME, [0.2, 0.7])["fit"], atol=1e-5)
    assert len(model.predict(frame, model.grid(3))) == 240


def test_missing_values_and_empty_subjects_are_left_out_and_counted():
    gaps = pd.DataFrame({"id": [0, 999, 999], "time": [0.5, 0.1, 0.2], "value": np.nan})
    model = rm.FunctionalPCA().fit(pd.concat([FRAME, gaps]))
    np.testing.assert_allclose(model.eigenvalues_, BASE.eigenvalues_)
    assert "3 missing values, 1 subjects with none" in model.summary()


def test_single_visits_and_replicates_are_used():
    extra = pd.DataFrame({"id": [900, 901, 901], "time": 0.5, "value": [2.0, 1.0, 1.2]})
    model = rm.FunctionalPCA().fit(pd.concat([FRAME, extra]))
    assert f"Measurements    {len(FRAME) + 3}" in model.summary()
    assert model.log_likelihood_ < BASE.log_likelihood_


@pytest.mark.parametrize("smoothing", [0, "auto"])
def test_spare_and_tied_components_converge(smoothing):
    curves = rm.simulate(300, rm.Truth.splines([1, 1], 6), seed=1).curves
    model = rm.FunctionalPCA(5, 6, smoothing=smoothing).fit(curves)
    assert model.converged_
    np.testing.assert_allclose(model.eigenvalues_, [1, 1, 0, 0, 0], atol=0.2)
    assert model.eigenvalues_.min() >= 0
    assert "Not identified: PC1, PC2" in model.summary()
    assert np.isfinite(model.component_table()[["lower", "upper"]]).all(axis=None)


def test_constant_curves_have_the_noise_at_its_floor():
    levels = np.random.default_rng(0).normal(size=80)
    model = rm.FunctionalPCA().fit(FRAME.assign(value=levels[FRAME["id"]]))
    assert model.noise_variance_ < 1e-9
    np.testing.assert_allclose(model.covariance(TIMES, TIMES), levels.var(), rtol=1e-3)
    assert "floor" in model.summary()


@pytest.mark.parametrize("options", [{}, {"smoothing": 0}])
def test_a_stretch_without_data(options):
    sample = rm.simulate(400, seed=1)
    model = rm.FunctionalPCA(**options).fit(
        sample.curves.to_frame().query("abs(time - 0.5) > 0.15")
    )
    np.testing.assert_allclose(
        model.mean([0.2, 0.5, 0.8]), sample.truth.mean(np.array([0.2, 0.5, 0.8])), atol=0.4
    )


def test_short_follow_up_warns():
    frame = rm.simulate(200, n_points=20).curves.to_frame().query("0 < time - id / 266 < 0.25")
    with pytest.warns(UserWarning, match="smoothness alone"):
        assert rm.FunctionalPCA().fit(frame).converged_


def test_a_basis_that_the_times_do_not_determine_warns():
    curves = rm.simulate(50, n_points=4, grid=True).curves
    with pytest.warns(UserWarning, match="do not determine all 9"):
        assert rm.FunctionalPCA(2, 9, smoothing=0).fit(curves).converged_


def test_failure_to_converge_is_reported(monkeypatch):
    monkeypatch.setattr(fitting, "_MOST_STEPS", 0)
    with pytest.warns(ConvergenceWarning):
        model = rm.FunctionalPCA(3, 6, smoothing=0).fit(FRAME)
    assert not model.converged_
    assert "Converged       NO" in model.summary()


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.drop_duplicates("id"), "cannot be identified: every subject is seen only once"),
        (FRAME.query("id == 0"), "cannot be identified: there is only one subject"),
        (FRAME.head(0), "cannot be identified: there are no measurements"),
        (FRAME.assign(value=0.1), "nothing varies"),
        (FRAME.assign(time=3), "two distinct times"),
    ],
)
def test_refuses_unidentifiable_data(frame, message):
    with pytest.raises(ValueError, match=message):
        rm.FunctionalPCA().fit(frame)


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": 51},
        {"n_components": 1.5},
        {"n_basis": 10**7},
        {"smoothing": "yes"},
        {"solver": "adam"},
        {"criterion": "aic"},
        {"n_jobs": 0},
        {"noise_variance": -1},
        {"domain": (0.2, 0.9)},
    ],
    ids=str,
)
def test_refuses_bad_settings_by_name(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        rm.FunctionalPCA(**options).fit(FRAME)


@pytest.mark.parametrize("method", ["mean", "eigenfunctions", "mean_band"])
def test_extrapolates_only_when_told(method):
    with pytest.raises(rm.InputError, match="extrapolate=True"):
        getattr(BASE, method)([0.5, 1.2])


def test_progress_shows_only_on_long_fits(capsys, monkeypatch):
    rm.FunctionalPCA(2, 5).fit(FRAME)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(fpca, "_SECONDS_BEFORE_PROGRESS", 0)
    rm.FunctionalPCA(2, 5, progress=False).fit(FRAME)
    assert capsys.readouterr().err == ""
    rm.FunctionalPCA(2, 5).fit(FRAME)
    assert "Fitting" in capsys.readouterr().err


def test_scikit_learn_splits_by_subject(sparse_sample):
    curves = rm.Curves.from_long(sparse_sample.curves.to_frame())
    scores = cross_val_score(rm.FunctionalPCA(3, 6), curves, cv=3)
    assert scores[0] == rm.FunctionalPCA(3, 6).fit(curves[50:]).score(curves[:50])
    search = GridSearchCV(rm.FunctionalPCA(n_basis=6), {"n_components": [1, 3]}, cv=2).fit(curves)
    assert search.best_params_ == {"n_components": 3}
    pipeline = make_pipeline(rm.FunctionalPCA(3, 6), LinearRegression())
    assert cross_val_score(pipeline, curves, sparse_sample.scores[:, 0], cv=3).mean() > 0.8


def test_clone_and_pickle():
    with pytest.raises(NotFittedError):
        clone(BASE).transform(FRAME)
    restored = pickle.loads(pickle.dumps(BASE))
    pd.testing.assert_frame_equal(restored.predict(FRAME, TIMES), BASE.predict(FRAME, TIMES))


@pytest.mark.parametrize(
    "basis", [rm.BSplineBasis(8), rm.BSplineBasis(knots=[0.1, 0.3, 0.4])], ids=repr
)
def test_a_basis_itself_is_taken(basis, tmp_path):
    model = clone(rm.FunctionalPCA(3, basis=basis, smoothing=0)).fit(FRAME)
    cost = rm.Newton().run(rm.sparse_problem(FRAME, 3, basis=basis)).cost
    assert model.log_likelihood_ == pytest.approx(-80 * cost - len(FRAME) * np.log(2 * np.pi) / 2)
    model.save(tmp_path / "model.json")
    assert rm.load(tmp_path / "model.json").basis == model.basis_ == basis
    with pytest.raises(rm.InputError, match="n_basis=5 contradicts"):
        rm.FunctionalPCA(3, 5, basis=basis).fit(FRAME)


def test_transform_takes_what_fit_takes():
    scores = BASE.transform(FRAME)
    pd.testing.assert_frame_equal(BASE.transform(curves=FRAME), scores)
    pd.testing.assert_frame_equal(BASE.transform(FRAME.set_index("id")), scores)
    pd.testing.assert_frame_equal(rm.FunctionalPCA().fit_transform(curves=FRAME), scores)
    assert clone(BASE).set_output(transform="polars").fit_transform(FRAME).columns == [*scores]


def test_summary_and_file_describe_the_fit_and_not_later_options(tmp_path):
    model = pickle.loads(pickle.dumps(BASE)).set_params(n_components=1, n_basis=4, criterion="bic")
    model.save(tmp_path / "model.json")
    assert model.summary() == BASE.summary()
    assert rm.load(tmp_path / "model.json").get_params() == BASE.get_params()
