import os
import subprocess
import sys
from pathlib import Path

import pytest

import reml_manifold as rm
from reml_manifold.cli import outputs
from reml_manifold.cli.messages import describe
from reml_manifold.errors import InputError, InputWarning, Option
from reml_manifold.io import tables

SMALL = "--n-components 2 --n-basis 5"
COMMAND = [sys.executable, "-m", "reml_manifold"]
BAD_FILES = {
    "empty.csv": "",
    "word.csv": "id,time,value\na,1,2\na,2,high\n",
    "once.csv": "id,time,value\nann,1,2\nANN,2,3\n",
    "later.csv": "id,time\np3,500\n",
    "late.csv": "id,time,value\na,10,2\nb,500,3\n",
    "soon.csv": "id,time\n7,1\n7,soon\n",
    "strangers.csv": "id,y\nx,1\ny,2\n",
    "cut.json": '{"format": "reml-manifold model", "vers',
    "cut.parquet": "PAR1\x15",
}


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required: COMMAND"),
        ("fit --colour red", "unrecognized arguments: --colour"),
        ("fit --n-components 2.5", "--n-components: expected a count, or a share"),
        ("fit --n-components 9 --n-basis 5", "--n-components 9 exceeds the 5 basis functions"),
        ("fit --n-basis 100000", "--n-basis must be a whole number"),
        ("fit --smoothing much", "--smoothing: expected auto"),
        ("fit --solver fast", "--solver must be one of"),
        ("fit --level 95", "--level: expected a level"),
        ("fit --domain 0 soon", "--domain, time 2: 'soon' is not a number"),
        ("fit --time day", "no FILE is given; leave out --time"),
        ("fit --out ''", "--out: expected a value"),
        ("fit absent.csv", "absent.csv: No such file"),
        ("fit ~absent.csv", "~absent.csv: No such file"),
        ("fit visits.csv --weight time", "--time and --weight must name different columns"),
        ("fit visits.csv --standard-error se", "name the right one with --standard-error"),
        ("predict model.json visits.csv --weight w", "unrecognized arguments: --weight"),
        ("fit empty.csv", "empty.csv: "),
        ("fit cut.parquet", "cut.parquet: "),
        ("fit word.csv --out new/deep", "column 'value', row 3: 'high' is not a number"),
        ("fit once.csv", "every subject is seen only once"),
        ("fit visits.csv --value n_basis", "no column 'n_basis' among"),
        ("fit visits.csv --id who", "name the right one with --id"),
        ("fit visits.csv --layout tall", "--layout must be 'long' or 'wide'"),
        ("fit visits.csv --encoding klingon", "set --encoding"),
        ("fit visits.csv --out visits.csv/results", "cannot write to the folder"),
        ("fit . --out results", "--out must lie outside"),
        ("compare visits.csv --domain 0 50 --n-components 1 --n-basis 4", "with a --domain that"),
        ("regress visits.csv strangers.csv", "spell the ids alike in both"),
        ("regress visits.csv outcomes.csv --outcome age", "name the right one with --outcome"),
        ("regress visits.csv outcomes.csv --outcome-sheet a", "leave out --outcome-sheet"),
        ("regress visits.csv outcomes.csv --risk none", "--risk must be one of"),
        ("fit --centiles 50", "only --out writes the centiles"),
        ("fit --centiles 0 --out a", "--centiles: expected a percentage"),
        ("predict model.json visits.csv --derivative 4", "--derivative must be 0, 1"),
        ("predict model.json visits.csv --derivative 1 --interval measurement", "out --interval"),
        ("predict model.json visits.csv --at later.csv", "far, predict with --extrapolate"),
        ("predict model.json visits.csv --at soon.csv", "soon.csv: column 'time', row 3: 'soon'"),
        ("predict model.json visits.csv --at once.csv", "--at holds the id 'ann'"),
        ("predict model.json visits.csv --at strangers.csv", "strangers.csv: no column 'time'"),
        ("predict model.json visits.csv --at once.csv --times 3", "leave out --times"),
        ("predict model.json visits.csv --at once.csv --at-sheet a", "leave out --at-sheet"),
        ("predict absent.json visits.csv", "absent.json: No such file"),
        ("predict cut.json visits.csv", "cut.json is damaged"),
        ("predict model.json late.csv", "500 of subject 'b' lies outside the domain"),
        ("predict model.json visits.csv --times 2024-01-01", "the times given are dates"),
        ("predict model.json visits.csv --interval wide", "--interval must be 'curve' or"),
    ],
)
def test_bad_input_gives_one_line_and_changes_nothing(run, monkeypatch, line, cause):
    monkeypatch.setattr(outputs, "_ROWS_AT_ONCE", 1)
    for name, text in BAD_FILES.items():
        Path(name).write_text(text)
    before = contents()
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("reml-manifold: error: ")
    assert cause in err
    assert contents() == before


@pytest.mark.parametrize("kind", [InputError, InputWarning])
@pytest.mark.parametrize(
    ("parts", "python", "shell"),
    [
        (["set ", Option("layout", "'wide'")], "set layout='wide'", "set --layout 'wide'"),
        (["lower ", Option("n_basis")], "lower n_basis", "lower --n-basis"),
        (["id=3.csv: set ", Option("id", "")], "id=3.csv: set id=", "id=3.csv: set --id"),
        (["no flag ", Option("route", "")], "no flag route=", "no flag route="),
        (["two\n  lines"], "two\n  lines", "two lines"),
    ],
)
def test_options_become_flags_but_the_users_text_stays(kind, parts, python, shell):
    assert (str(kind(*parts)), describe(kind(*parts))) == (python, shell)


@pytest.mark.parametrize("bug", [ValueError, ImportError, KeyError])
def test_a_bug_is_not_passed_off_as_bad_input(run, monkeypatch, bug):
    def broken(*_):
        raise bug("a bug")

    monkeypatch.setattr(tables, "convert_numbers", broken)
    before = contents()
    with pytest.raises(bug, match="a bug") as caught:
        run("fit visits.csv --out new")
    assert (caught.type, contents()) == (bug, before)


def test_running_out_of_memory_gives_one_line(run, monkeypatch):
    def exhaust(*_):
        raise MemoryError

    monkeypatch.setattr(rm.FunctionalPCA, "fit", exhaust)
    status, _, err = run("fit")
    assert (status, err.count("\n")) == (2, 1)
    assert "a smaller --n-basis" in err


def test_an_input_is_never_overwritten(run):
    Path("visits.csv").rename("predictions.csv")
    before = contents()
    assert "is an input" in run("predict model.json predictions.csv --times 50 --out .").err
    assert contents() == before


def test_an_interrupt_leaves_no_partial_result(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(rm.FunctionalPCA, "outliers", interrupt)
    before = contents()
    assert run(f"fit visits.csv {SMALL} --out new") == (130, "", "")
    assert contents() == before


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "dask", None)
    monkeypatch.delitem(sys.modules, "reml_manifold.cli.cluster", raising=False)
    status, _, err = run("fit visits.csv --scheduler unused")
    assert (status, err.count("\n")) == (2, 1)
    assert "pip install 'reml-manifold[dask]'" in err


def test_a_closed_pipe_is_quiet(run):
    line = [*COMMAND, "predict", "model.json", "visits.csv"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_an_ascii_locale_and_a_broken_backend_do_no_harm(run, visits):
    code = (
        "from reml_manifold.cli import main; "
        f"main('fit named.csv --value gr\\xf6\\xdfe {SMALL} --out a'.split()); "
        "main('predict a/model.json named.csv --times 50'.split())"
    )
    visits.rename(columns={"value": "größe"}).to_csv("named.csv", index=False)
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    environment = os.environ | ascii_only | {"MPLBACKEND": "module://absent"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert done.stderr == b""
    assert rb"components of gr\xf6\xdfe" in done.stdout
    assert "\nZoë,50".encode() in done.stdout


@pytest.mark.parametrize(
    ("line", "shown", "unneeded"),
    [
        ("--help", "usage: reml-manifold", {"numpy", "pandas"}),
        ("predict --help", "--interval", {"numpy", "pandas"}),
        ("--version", "reml-manifold 0.", {"numpy", "pandas"}),
        (f"compare {SMALL} --max-iterations 1", "newton", {"sklearn", "matplotlib", "dask"}),
        (f"fit {SMALL}", "Converged", {"matplotlib", "dask"}),
    ],
)
def test_a_command_imports_only_what_it_needs(line, shown, unneeded):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {row.split("|")[-1].strip().split(".")[0] for row in done.stderr.splitlines()}
    assert shown in done.stdout
    assert "argparse" in imported
    assert not imported & unneeded
