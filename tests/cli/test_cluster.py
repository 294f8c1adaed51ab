from pathlib import Path

import pandas as pd
import pytest
from dask.distributed import LocalCluster
from numpy.testing import assert_allclose

import reml_manifold as rm
from reml_manifold.io import partitioned


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        yield f"--scheduler {cluster.scheduler_address}"


def parts(folder):
    tables = [pd.read_csv(path, dtype={"id": str}) for path in Path(folder).iterdir()]
    return pd.concat(filter(len, tables)).set_index("id")


def test_fit_on_a_folder_of_csv_parts_equals_the_fit_in_memory(run, scheduler, visits):
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(visits["time"].round(), "D")
    frame = pd.DataFrame({"patient": visits["id"], "date": dates, "bili": visits["value"]})
    expected = rm.FunctionalPCA(1, 4, smoothing=0).fit(rm.Curves.from_long(frame, *frame))
    Path("parts").mkdir()
    for n, part in enumerate([frame[:0], frame[::2], frame[1::2]]):
        part.to_csv(f"parts/{n}.csv", sep=";", decimal=",", date_format="%d/%m/%Y", index=False)
    line = (
        "fit parts --id patient --time date --value bili --decimal , --day-first "
        f"--n-components 1 --n-basis 4 --smoothing 0 --out a {scheduler}"
    )
    assert run(line)[::2] == (0, "")
    fit = rm.load("a/model.json")
    assert fit.axes_ == expected.axes_
    assert fit.log_likelihood_ == pytest.approx(expected.log_likelihood_, abs=1e-6)
    scores = fit.transform(frame)
    assert_allclose(parts("a/scores").loc[scores.index], scores)
    assert parts("a/outliers")["n_points"].sum() == len(frame)
    assert "scores exists; move it" in run(line).err


def test_a_file_in_many_blocks_gives_the_errors_and_weights_read_locally(
    tmp_path, monkeypatch, survey
):
    monkeypatch.setattr(partitioned, "_BLOCK", 900)
    survey.to_csv(path := tmp_path / "survey.csv", index=False)
    names = {"id": "id", "time": "time", "value": "value", "standard_error": "se", "weight": "w"}
    table = partitioned.read_partitions(path, names).frames(rm.Curves.to_frame)
    assert table.npartitions > 5
    found, expected = table.compute(), rm.read_curves(path, **names).to_frame()
    found, expected = (t.sort_values(["id", "time"], ignore_index=True) for t in (found, expected))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_errors_weights_and_own_times_give_the_local_results(run, scheduler, survey):
    survey = survey.assign(id=pd.factorize(survey["id"])[0], se=survey["se"] + 0.01)
    survey.to_parquet("survey.parquet")
    Path("at.csv").write_text("id,time\n41,20\n3,70.5\n41,10\n")
    fit = "fit survey.parquet --standard-error se --weight w --n-components 2 --n-basis 5"
    predict = "predict a/model.json survey.parquet --derivative 1"
    for out, where in (("a", ""), ("b", scheduler)):
        assert run(f"{fit} --out {out} {where}")[::2] == (0, "")
        assert run(f"{predict} --at at.csv --out {out} {where}") == (0, "", "")
        assert run(f"{predict} --times 40 --out {out}/all {where}") == (0, "", "")
    for name in ("centiles", "noise", "predictions"):
        assert_allclose(pd.read_csv(f"b/{name}.csv"), pd.read_csv(f"a/{name}.csv"), atol=1e-4)
    expected = pd.read_csv("a/all/predictions.csv", dtype={"id": str}).set_index("id")
    assert_allclose(parts("b/all/predictions").loc[expected.index], expected)


def test_predict_serves_both_kinds_of_model(run, scheduler, model, visits, outcomes):
    visits.set_index("id").to_parquet("visits.parquet")
    assert run(f"predict model.json visits.parquet --times 40 --out a {scheduler}") == (0, "", "")
    expected = model.predict(visits, [40]).set_index("id")
    assert_allclose(parts("a/predictions").loc[expected.index], expected)

    regression = rm.FunctionalRegression(fpca=model).fit(visits, outcomes)
    regression.save("regression.json")
    assert run(f"predict regression.json visits.csv --out b {scheduler}") == (0, "", "")
    expected = regression.predict_interval(visits)
    assert_allclose(parts("b/predictions").loc[expected.index], expected)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit", "no FILE is given; leave out --scheduler"),
        ("fit absent.csv", "absent.csv: No such file"),
        ("fit visits.csv --time day", "name the right one with --time"),
        ("fit visits.csv --layout wide", "long tables only"),
        ("fit word.csv", "'high' is not a number"),
        ("fit commas.csv", "set --decimal ','"),
        ("fit late-word", "column 'value', row 0: 'high' is not a number"),
        ("fit late-date", "'2024-01-31' is another kind of time"),
        ("fit latin.csv", "or set --encoding"),
        ("fit cut.parquet", "cut.parquet: this is not an intact Parquet table"),
        ("fit visits.csv --weight time", "--time and --weight must name different columns"),
        ("fit reordered", "b.csv and a.csv differ in their headers"),
        ("predict model.json visits.csv", "name a folder with --out"),
        ("predict model.json late.csv --out a", "the time 500 of subject 'a' lies outside"),
    ],
)
def test_bad_input_gives_one_line(run, scheduler, line, cause):
    Path("word.csv").write_text("id,time,value\na,1,2\na,2,high\n")
    Path("late.csv").write_text("id,time,value\n,,\na,500,2\n")
    Path("commas.csv").write_text("id;time;value\na;1;2,5\n")
    Path("latin.csv").write_text("id,time,value\nZoë,1,2\n", "latin-1")
    Path("cut.parquet").write_text("PAR1 and no more")
    for folder, text in {
        "late-word": "id,time,value\na,2,high\n",
        "late-date": "id,time,value\na,2024-01-31,3\n",
        "reordered": "id,value,time\na,2,3\n",
    }.items():
        Path(folder).mkdir()
        Path(folder, "a.csv").write_text("id,time,value\na,1,2\n")
        Path(folder, "b.csv").write_text(text)
    status, out, err = run(f"{line} {scheduler}")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not Path("a").exists()


def test_slips_and_joined_ids_on_a_cluster(run, scheduler, visits, monkeypatch):
    monkeypatch.setattr(partitioned, "_BLOCK", 2000)
    slips = pd.DataFrame({"id": ["p3", "p9"], "time": [50, 99999], "value": [999, 0.5]})
    pd.concat([visits, slips]).assign(site="A").to_csv("slips.csv", index=False)
    options = f"--id site --id id --n-components 2 --n-basis 5 --out a {scheduler}"
    assert run(f"fit slips.csv {options}").status == 0
    assert pd.read_csv("a/set_aside.csv")["id"].tolist() == ["A/p3", "A/p9"]
    outliers = pd.concat(filter(len, map(pd.read_csv, sorted(Path("a/outliers").iterdir()))))
    assert (len(outliers), *outliers["id"].iloc[[0, -1]]) == (60, "A/p3", "A/p9")
    assert outliers["p_value"][:-1].is_monotonic_increasing
    status, _, err = run(
        f"predict a/model.json slips.csv --times 150 --extrapolate --out b {scheduler}"
    )
    assert (status, len(parts("b/predictions"))) == (0, 60)
    assert "value 999 for site/id 'A/p3'" in err
