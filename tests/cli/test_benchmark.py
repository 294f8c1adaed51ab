import sys
from pathlib import Path

import pandas as pd
import pytest

MODULE = """
import reml_manifold as rm

class Mine(rm.LBFGS):
    pass

class Broken:
    def run(self, problem, *, initial_point):
        raise RuntimeError("no step")
"""


@pytest.fixture(autouse=True)
def _own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_own_solvers_from_the_working_folder(run):
    Path("my_solvers.py").write_text(MODULE)
    line = "benchmark --optimizer my_solvers:Mine --optimizer my_solvers:Broken --solvers newton"
    line += " --problems matrix-small --starts 2 --budget 60 --retraction qr --out b"
    result = run(line)
    assert (result.status, result.err) == (0, "")
    assert "Broken, in 2 of its runs: Failed - RuntimeError: no step" in result.out
    table = pd.read_csv("b/results.csv")
    assert table["solver"].tolist() == 2 * ["newton", "Mine", "Broken"]
    assert table["converged"].tolist() == 2 * [True, True, False]
    figures = {f"{k}-profiles.{e}" for k in ("performance", "data") for e in ("png", "pdf")}
    tables = {"runs.jsonl", "results.csv", "results.tex", "histories.csv"}
    assert {path.name for path in Path("b").iterdir()} == figures | tables
    assert "holds runs with --budget 60;" in run(line.replace("60", "5")).err


@pytest.mark.parametrize(
    "flags",
    ["--optimizer math", "--optimizer no_such:X", "--problems x", "--starts 0", "--metric round"],
)
def test_refusals_name_the_flag(run, flags):
    result = run(f"benchmark {flags}")
    assert result.status == 2
    assert f"error: {flags.split()[0]} must" in result.err
