import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose

import reml_manifold as rm
from reml_manifold.cli import outputs
from reml_manifold.estimators import fpca

SMALL = "--n-components 2 --n-basis 5"


def table(source):
    return pd.read_csv(source, dtype={"id": str})


def names_in(folder):
    return {path.name for path in Path(folder).iterdir()}


def test_fit_without_a_file_uses_the_defaults_on_the_sample(run):
    assert run("fit") == (0, rm.FunctionalPCA().fit(rm.simulate().curves).summary() + "\n", "")


def test_fit_writes_the_model_its_tables_and_a_figure(run, model, visits):
    assert run(f"fit visits.csv {SMALL} --level 0.9 --out a/b") == (
        0,
        model.summary(0.9) + "\n",
        "",
    )
    assert_allclose(rm.load("a/b/model.json").eigenvalues_, model.eigenvalues_)
    expected = {
        "scores": model.transform(visits).reset_index(),
        "outliers": model.outliers(visits).reset_index(),
        "components": model.component_table(0.9).reset_index(),
        "centiles": model.centiles().rename(columns=str).reset_index().rename_axis(columns=None),
        "noise": pd.DataFrame({"time": model.grid(), "variance": model.noise_variance_}),
        "mean": model.mean_band(level=0.9),
        "eigenfunctions": model.eigenfunction_bands(level=0.9),
    }
    for name, frame in expected.items():
        pd.testing.assert_frame_equal(table(f"a/b/{name}.csv"), frame, check_dtype=False)
    others = {"set_aside.csv", "model.json", "summary.txt", "selection.csv", "overview.png"}
    assert names_in("a/b") == others | {f"{name}.csv" for name in expected}
    assert imread("a/b/overview.png").std() > 0.05


def test_every_model_flag_reaches_the_estimator(run, visits):
    flags = (
        "--n-components 0.6 --n-basis 5 --smoothing 0.01 --basis fourier --domain -10 110 "
        "--noise-variance 0.2 --solver trust-regions --criterion bic --n-jobs 2"
    )
    options = {"smoothing": 0.01, "basis": "fourier", "domain": (-10, 110), "noise_variance": 0.2}
    expected = rm.FunctionalPCA(0.6, 5, solver="trust-regions", criterion="bic", **options)
    assert run(f"fit visits.csv {flags}").out == expected.fit(visits).summary() + "\n"


def test_reading_flags_give_the_clean_files_fit(run, visits):
    clean = run(f"fit visits.csv {SMALL}").out
    visits.to_parquet("visits.parquet")
    visits.to_csv("odd.csv", sep=";", decimal=",", encoding="utf-32", index=False)
    with pd.ExcelWriter("book.xlsx") as book:
        visits[:9].to_excel(book, sheet_name="pilot", index=False)
        visits.to_excel(book, sheet_name="trial", index=False)
    assert "set --sheet to one of" in run("fit book.xlsx").err
    for source in (
        "visits.parquet --layout long",
        "odd.csv --encoding utf-32 --decimal ,",
        "book.xlsx --sheet trial",
    ):
        assert run(f"fit {source} {SMALL}").out == clean


@pytest.mark.parametrize(("flag", "last"), [("--day-first", "01-09"), ("--month-first", "09-01")])
def test_ambiguous_dates_take_a_flag_that_also_reads_the_domain(run, visits, flag, last):
    dates = [f"0{1 + int(day) % 8}/01/2024" for day in visits["time"]]
    visits.assign(time=dates).to_csv("dates.csv", index=False)
    assert run("fit dates.csv").err.endswith("set --day-first or --month-first\n")
    result = run(f"fit dates.csv {SMALL} {flag} --domain 01/01/2024 09/01/2024")
    assert f"from 2024-01-01 to 2024-{last}" in result.out


def test_compare_standardises_and_writes_its_results(run, visits):
    visits.assign(value=1e9 * visits["value"] + 1e12).to_csv("huge.csv", index=False)
    result = run("compare huge.csv --n-components 1 --n-basis 4 --noise-variance 5e17 --out c")
    values = visits["value"]
    standard = visits.assign(value=(values - values.mean()) / values.std(ddof=0))
    problem = rm.sparse_problem(standard, 1, 4, noise_variance=0.5 / values.var(ddof=0))
    rows, histories = table("c/comparison.csv"), table("c/histories.csv")
    assert_allclose(rows["cost"], [rm.Newton().run(problem).cost] * 9, atol=1e-7)
    assert (result.status, result.out.count(" yes ")) == (0, 9)
    assert_allclose(histories.groupby("solver", sort=False)["cost"].last(), rows["cost"])
    assert names_in("c") == {"comparison.csv", "histories.csv", "convergence.png"}


def test_compare_chooses_a_model_and_says_why_solvers_fall_short(run):
    chosen = rm.FunctionalPCA(smoothing=0).fit(rm.simulate().curves)
    result = run("compare --max-iterations 1 --solvers lbfgs conjugate-gradient-plain --repeats 2")
    assert f"rank {chosen.n_components_} in {chosen.n_basis_} basis functions" in result.out
    assert "\nconjugate-gradient-plain: Terminated - max iterations" in result.out
    assert (result.status, result.out.count(" NO ")) == (0, 2)


def test_regress_matches_by_id_and_its_model_predicts(run, visits, outcomes):
    expected = rm.FunctionalRegression(dimension=1).fit(visits, outcomes)
    result = run("regress visits.csv outcomes.csv --outcome weight --dimension 1 --out r")
    assert result == (0, expected.summary() + "\n", "")
    fitted, slope = table("r/fitted.csv").set_index("id"), table("r/slope.csv")
    assert_allclose(fitted["outcome"], outcomes[fitted.index])
    assert np.corrcoef(fitted["fit"], fitted["outcome"])[0, 1] > 0.9
    assert_allclose(slope["slope"], expected.slope(slope["time"]))
    printed = table(io.StringIO(run("predict r/model.json visits.csv --level 0.5").out))
    pd.testing.assert_frame_equal(printed, expected.predict_interval(visits, 0.5).reset_index())
    assert run("predict r/model.json visits.csv --times 3").err.endswith("leave out --times\n")


def test_regress_fits_two_labels_by_log_odds(run, visits, outcomes):
    labels = (outcomes > outcomes.median()).map({True: "sick", False: "healthy"})
    labels.rename("outcome").rename_axis("id").to_csv("labels.csv")
    expected = rm.FunctionalRegression().fit(visits, labels)
    assert run("regress visits.csv labels.csv --out r") == (0, expected.summary() + "\n", "")
    assert "'sick' against 'healthy'" in expected.summary()
    slope, fitted = table("r/slope.csv"), table("r/fitted.csv").set_index("id")
    assert_allclose(slope["upper"], expected.slope_band(slope["time"])["upper"])
    assert_allclose(table("r/effects.csv")["p_value"], expected.effect_table()["p_value"])
    assert list(fitted["outcome"]) == list(labels[fitted.index])
    printed = table(io.StringIO(run("predict r/model.json visits.csv").out))
    assert_allclose(printed["fit"], expected.predict(visits))
    assert "is not a number" in run("regress visits.csv labels.csv --family gaussian").err


def test_predict_prints_in_batches_what_it_would_write(run, model, visits, monkeypatch):
    monkeypatch.setattr(outputs, "_ROWS_AT_ONCE", 14)
    line = "predict model.json visits.csv --times 10 55.5 --level 0.8 --interval measurement"
    printed = run(line).out
    expected = model.predict(visits, [10, 55.5], 0.8, "measurement")
    pd.testing.assert_frame_equal(table(io.StringIO(printed)), expected, check_dtype=False)
    assert run(f"{line} --out p") == (0, "", "")
    assert Path("p/predictions.csv").read_bytes() == printed.encode()
    assert_allclose(table("p/predicted_scores.csv")[["PC1", "PC2"]], model.transform(visits))


def test_predict_takes_the_models_column_names_and_dates(run, visits):
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(visits["time"].round(), "D")
    frame = pd.DataFrame({"patient": visits["id"], "date": dates, "bili": visits["value"]})
    fit = rm.FunctionalPCA(1, 4).fit(rm.Curves.from_long(frame, *frame))
    fit.save("dated.json")
    Path("new.csv").write_text("Patient,Date,Bili\n=1+1,2024-02-01,\n")
    Path("wide.csv").write_text("patient,2024-02-01,2024-02-05\nb,1,2\n")
    row = table(io.StringIO(run("predict dated.json new.csv --times 2024-03-01").out)).iloc[0]
    assert (row["id"], row["time"]) == ("'=1+1", "2024-03-01")
    assert row["fit"] == pytest.approx(fit.mean("2024-03-01")[0])
    assert len(table(io.StringIO(run("predict dated.json wide.csv --layout wide").out))) == 101


def test_progress_stays_out_of_a_log(run, monkeypatch):
    monkeypatch.setattr(fpca, "_SECONDS_BEFORE_PROGRESS", 0)
    assert run("regress visits.csv outcomes.csv")[::2] == (0, "")


def test_each_warning_is_one_plain_line(run, visits):
    visits.replace({"id": {"p3": "ann", "p4": "ANN"}}).to_csv("alike.csv", index=False)
    result = run(f"fit alike.csv {SMALL}")
    assert result.status == 0
    assert result.err == (
        "reml-manifold: warning: column 'id': the ids ['ann', 'ANN'] count as different subjects; "
        "if they are one, spell it one way\n"
    )


def test_an_hour_of_timestamps_with_microseconds_is_fitted_and_written(run, visits):
    start = pd.Timestamp("2024-05-01 10:00:00.123456")
    times = start + pd.to_timedelta((36_000_001 * visits["time"]).round(), "us")
    visits.assign(time=times).to_csv("hour.csv", index=False)
    assert run(f"fit hour.csv {SMALL} --out a")[::2] == (0, "")
    printed = table(io.StringIO(run("predict a/model.json hour.csv").out))
    for written in (table("a/mean.csv"), printed):
        assert pd.to_datetime(written["time"].iloc[[0, -1]]).tolist() == [times.min(), times.max()]


def test_regress_takes_errors_and_weights(run, survey, outcomes):
    survey.to_csv("survey.csv", index=False)
    curves = rm.Curves.from_long(survey, standard_error="se", weight="w")
    expected = rm.FunctionalRegression(dimension=1).fit(curves, outcomes).summary() + "\n"
    line = "regress survey.csv outcomes.csv --dimension 1"
    assert run(f"{line} --standard-error se --weight w").out == expected != run(line).out


def test_fit_and_predict_take_errors_weights_centiles_and_derivatives(run, survey):
    survey.to_csv("survey.csv", index=False)
    survey.drop(columns="w").to_csv("unweighted.csv", index=False)
    curves = rm.Curves.from_long(survey, standard_error="se", weight="w")
    model = rm.FunctionalPCA(2, 5).fit(curves)
    line = f"fit survey.csv {SMALL} --standard-error se --weight w --centiles 2.5 50 --out a"
    assert run(line) == (0, model.summary() + "\n", "")
    centiles = table("a/centiles.csv").set_index("time")
    assert list(centiles) == ["2.5", "50"]
    assert_allclose(centiles, model.centiles(centiles=[2.5, 50]))
    printed = run("predict a/model.json unweighted.csv --times 30 --derivative 1").out
    expected = model.predict(curves, [30.0], derivative=1)
    pd.testing.assert_frame_equal(table(io.StringIO(printed)), expected, check_dtype=False)
    assert "name the right one with --standard-error" in run("predict a/model.json visits.csv").err


def test_predict_at_gives_a_row_for_each_row_in_order(run, survey):
    survey = survey.rename(columns={"id": "patient", "time": "day"})
    survey.to_csv("survey.csv", index=False)
    model = rm.FunctionalPCA(2, 5).fit(
        rm.Curves.from_long(survey, "patient", "day", standard_error="se")
    )
    model.save("known.json")
    Path("at.csv").write_text("Plan\n\nDay;Patient;SE\n50,5;7;0,5\n10;007;2\n20;new;0\n50,5;7;0\n")
    at = {"patient": ["7", "007", "new", "7"], "day": [50.5, 10, 20, 50.5], "se": [0.5, 2, 0, 0]}
    with pytest.warns(UserWarning, match="'new'"):
        expected = model.predict(survey, at, interval="measurement")
    result = run("predict known.json survey.csv --at at.csv --interval measurement")
    pd.testing.assert_frame_equal(table(io.StringIO(result.out)), expected, check_dtype=False)
    assert (result.status, result.err.count("\n"), "'new'" in result.err) == (0, 1, True)


def test_a_caution_names_no_keyword_of_pythons(run, visits):
    visits.assign(time=visits["time"] // 25).to_csv("few.csv", index=False)
    result = run("fit few.csv --n-components 1 --n-basis 8 --smoothing 0")
    assert "do not determine all 8 basis functions" in result.err
    assert "_" not in result.err


def test_compare_takes_weights(run, survey):
    survey.to_csv("survey.csv", index=False)
    assert run("compare survey.csv --weight w --n-components 1 --n-basis 4 --out c").status == 0
    values = survey["value"]
    standard = survey.assign(value=(values - values.mean()) / values.std(ddof=0))
    problem = rm.sparse_problem(rm.Curves.from_long(standard, weight="w"), 1, 4)
    assert table("c/comparison.csv")["cost"][0] == pytest.approx(rm.Newton().run(problem).cost)


def test_a_scale_reaches_the_model_and_the_summary_names_its_tables(run, visits):
    visits.assign(value=np.exp(visits["value"] / 2)).to_csv("skew.csv", index=False)
    assert run(f"fit skew.csv {SMALL} --scale log --out a").status == 0
    assert "scores describe log(value)" in Path("a/summary.txt").read_text()
    assert "components of sqrt(value)" in run(f"fit skew.csv {SMALL} --scale 0.5").out
    assert "from a model of" in run(f"fit skew.csv {SMALL}").out
    assert "from this model" in run(f"fit skew.csv {SMALL} --predictive same").out


def test_slips_are_listed_and_left_out_unless_kept(run, visits, monkeypatch):
    monkeypatch.setattr(outputs, "_ROWS_AT_ONCE", 7)
    slips = pd.DataFrame({"id": ["p3", "p9"], "time": [50, 99999], "value": [999, 0.5]})
    pd.concat([visits, slips]).to_csv("slips.csv", index=False)
    assert "--no-robust keeps every row" in run(f"fit slips.csv {SMALL} --out a").err
    assert table("a/set_aside.csv").drop(columns="reason").equals(slips.astype({"time": float}))
    assert table("a/outliers.csv")["p_value"].dropna().is_monotonic_increasing
    status, out, err = run("predict a/model.json slips.csv --at slips.csv")
    assert (status, err.count("\n"), "1 far time" in err) == (0, 1, True)
    assert table(io.StringIO(out))["fit"].isna().tolist() == [False] * (len(visits) + 1) + [True]
    assert run("predict a/model.json slips.csv --times 1").status == 0
    pd.concat([visits, slips[:1]]).to_csv("slips.csv", index=False)
    assert run(f"fit slips.csv {SMALL} --no-robust --out a").status == 0
    assert table("a/set_aside.csv").empty


def test_a_little_past_the_domain_needs_no_flag_and_further_needs_one(run, model):
    for time, flag in [(103, ""), (150, "--extrapolate")]:
        new = pd.DataFrame({"id": "a", "time": [10, time], "value": [1.0, 2.0]})
        new.to_csv("new.csv", index=False)
        expected = model.predict(new, new, extrapolate=True)
        for times in (f"--times 10 {time}", "--at new.csv"):
            assert run(f"predict model.json new.csv {times} {flag} --out a")[::2] == (0, "")
            pd.testing.assert_frame_equal(table("a/predictions.csv"), expected, check_dtype=False)


def test_repeated_id_flags_name_several_columns(run, visits):
    subjects = pd.factorize(visits["id"])[0]
    visits.assign(site=subjects // 30, id=subjects % 30).to_csv("sites.csv", index=False)
    assert run(f"fit sites.csv --id site --id id {SMALL} --out a")[::2] == (0, "")
    assert table("a/scores.csv")["id"].tolist() == [f"{n // 30}/{n % 30}" for n in range(60)]
    first = run("predict a/model.json sites.csv --at sites.csv")
    Path("again.csv").write_text(first.out)
    assert run("predict a/model.json sites.csv --at again.csv") == first


def test_compare_scales_known_errors_with_the_values(run, survey):
    costs = []
    for unit in (1, 1000):
        survey.assign(value=unit * survey["value"], se=unit * survey["se"]).to_csv("a.csv")
        run(f"compare a.csv {SMALL} --standard-error se --solvers newton --out a")
        costs.append(pd.read_csv("a/comparison.csv")["cost"])
    assert_allclose(*costs)
