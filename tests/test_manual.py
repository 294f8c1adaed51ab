"""Every example runs, and so does every Python snippet of the manual, in order within its page."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import reml_manifold as rm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_example_shows_a_result(path, capsys, tmp_path):
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out or any(tmp_path.iterdir())


@pytest.mark.parametrize("page", list(filter(snippets, PAGES)), ids=lambda p: p.name)
def test_snippets_run(page):
    names = {}
    for snippet in snippets(page):
        exec(compile(snippet, page.name, "exec"), names)
    assert names.get("rm", rm) is rm


def test_the_api_page_lists_every_public_name():
    listed = set(
        re.findall(r"reml_manifold\.(\w+)", (ROOT / "docs" / "api.rst").read_text("utf-8"))
    )
    assert set(rm.__all__) <= listed


def test_type_checkers_see_every_public_name():
    source = Path(rm.__file__).read_text("utf-8")
    assert set(re.findall(r"(\w+) as \1", source)) == {*rm.__all__, "plots", "catalogue"}
