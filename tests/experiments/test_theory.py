import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from problems import theory
from problems.theory.series import Series


def test_a_short_run_agrees_with_the_paper(tmp_path):
    names = ["lemma-1", "theorem-3", "theorem-4", "corollary-3", "geometry"]
    theory.main(["--only", *names, "--repeats", "2", "--out", str(tmp_path)])
    table = pd.read_csv(tmp_path / "theory.csv", index_col=["result", "quantity", "against"])
    slopes = table["slope"].sort_index()
    assert_allclose(slopes["lemma-1"], -4, atol=0.25)
    assert_allclose(slopes["theorem-3", "B outside its span"], [0.5, -0.5, -0.5], atol=0.1)
    assert_allclose(slopes["theorem-4", "B, matrix", "n"], -1, atol=0.15)
    assert table.loc[["corollary-3", "geometry"], "verdict"].eq("holds").all()
    assert {path.stem for path in tmp_path.glob("*.png")} == set(names)


@pytest.mark.parametrize("name", ["theorem-1", "theorem-2"])
def test_eigenfunctions_converge_at_the_stated_rate(name):
    row = next(iter(theory.EXPERIMENTS[name](1))).row()
    assert -0.25 < row["slope"] - row["stated"] < 0.1


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ({"stated": -1}, "holds"),
        ({"stated": -0.5}, "holds, with room"),
        ({"stated": -2}, "DISAGREES"),
        ({"limit": 0.5}, "DISAGREES"),
        ({}, "no claim"),
    ],
)
def test_verdicts(claim, verdict):
    x = np.arange(1.0, 6)
    assert Series("error", "n", x, 1 / x, **claim).row()["verdict"] == verdict
