import shlex
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import reml_manifold as rm
from reml_manifold.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, visits, model, outcomes):
    """Run a command line in a folder with visits.csv, outcomes.csv and model.json."""
    monkeypatch.chdir(tmp_path)
    visits.to_csv("visits.csv", index=False)
    outcomes.to_csv("outcomes.csv")
    model.save("model.json")

    def run(line):
        status = main(shlex.split(line))
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def sample():
    return rm.simulate(60, rm.Truth.sines([2.0, 0.4]), n_points=(4, 8))


@pytest.fixture(scope="session")
def visits(sample):
    long = sample.curves.to_frame()
    ids = np.array(["007", "7", "Zoë", *(f"p{n}" for n in range(3, 60))])
    days = (100 * long["time"]).round(3)
    return pd.DataFrame({"id": ids[long["id"]], "time": days, "value": long["value"].round(4)})


@pytest.fixture(scope="session")
def survey(visits):
    """The visits with standard errors, and a weight in each subject's first row."""
    rng = np.random.default_rng(0)
    errors, weights = rng.uniform([0, 1], [0.3, 5], (len(visits), 2)).round(3).T
    return visits.assign(se=errors, w=np.where(visits["id"].duplicated(), np.nan, weights))


@pytest.fixture(scope="session")
def outcomes(sample, visits):
    ids = pd.Index(visits["id"].unique(), name="id")
    return pd.Series(50 + sample.scores[:, 0], ids, name="weight").round(4)[::-1]


@pytest.fixture(scope="session")
def model(visits):
    return rm.FunctionalPCA(2, 5).fit(visits)
