import csv
from pathlib import Path

import pandas as pd
import pytest

from reml_manifold.io import staged_directory, write_table


def listing(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def write(folder, inputs=(), error=None):
    with staged_directory(folder, inputs) as stage:
        for name in "abc":
            (stage / name).write_text("new")
        if error:
            raise error


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path, dtype):
    ids = pd.Index(["=1+1", "-2", "-2+3", " @x", "$x_1$", "a\r=b", None], dtype=dtype, name="id")
    table = pd.DataFrame({"+y": -1.5}, index=ids)
    before = table.copy()
    write_table(table, tmp_path / "out.csv", index=True)
    with open(tmp_path / "out.csv", newline="") as file:
        first, second = zip(*csv.reader(file), strict=True)
    assert first == ("id", "'=1+1", "-2", "'-2+3", "' @x", "$x_1$", "a\r=b", "")
    assert second == ("'+y", *["-1.5"] * 7)
    pd.testing.assert_frame_equal(table, before)


def test_success_replaces_only_the_staged_files(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, [tmp_path / "notes"])
    assert listing(tmp_path) == {"a": "new", "b": "new", "c": "new", "notes": "mine"}


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_failure_leaves_nothing(tmp_path, error):
    with pytest.raises(error):
        write(tmp_path / "deep" / "out", error=error)
    assert listing(tmp_path) == {}


def test_an_interrupted_move_is_undone(tmp_path, monkeypatch):
    (tmp_path / "a").write_text("old")
    replace = Path.replace

    def interrupt(source, target):
        if target == tmp_path / "c":
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path)
    assert listing(tmp_path) == {"a": "old"}


def test_inputs_are_never_overwritten(tmp_path, monkeypatch):
    (tmp_path / "b").write_text("data")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="is an input"):
        write(tmp_path, ["b"])
    with pytest.raises(ValueError, match="cannot write to the folder"):
        write(tmp_path / "b")
    assert listing(tmp_path) == {"b": "data"}
