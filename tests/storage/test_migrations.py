"""Files of older formats give the answers that the release which wrote them gave."""

import json
import runpy
from pathlib import Path

import pytest

import reml_manifold as rm
from reml_manifold.storage.schema import VERSION

HERE = Path(__file__).parent
answers = runpy.run_path(str(HERE / "answers.py"))["answers"]


def assert_holds(found, recorded, place):
    """Later releases may add options and columns, but not change those recorded."""
    if isinstance(recorded, dict):
        for key in recorded:
            assert_holds(found[key], recorded[key], f"{place}.{key}")
    elif isinstance(recorded, list):
        for index, pair in enumerate(zip(found, recorded, strict=True)):
            assert_holds(*pair, f"{place}[{index}]")
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, rel=1e-10, abs=1e-13, nan_ok=True), place
    else:
        assert found == recorded, place


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("version_*/*.model.json")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_an_old_file_keeps_its_answers_and_so_does_its_new_copy(path, tmp_path):
    recorded = json.loads(path.with_name(path.name.replace(".model", ".answers")).read_text())
    fit = rm.load(path)
    assert_holds(answers(fit), recorded, "migrated")
    fit.save(copy := tmp_path / "copy.json")
    assert json.loads(copy.read_text())["version"] == VERSION
    assert_holds(answers(rm.load(copy)), recorded, "saved again")


@pytest.mark.parametrize("version", range(1, VERSION))
def test_every_older_version_has_files_of_both_kinds(version):
    saved = [json.loads(p.read_text()) for p in HERE.glob(f"version_{version}/*.model.json")]
    assert {(file["version"], file["kind"]) for file in saved} == {
        (version, "FunctionalPCA"),
        (version, "FunctionalRegression"),
    }
