"""A benchmark's folder: each run is written as it ends, so that a stopped benchmark resumes."""

import hashlib
import inspect
import io
import json
import warnings
from contextlib import suppress
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.bench.trial import Trial, tabulate
from reml_manifold.errors import InputError, InputWarning, Option
from reml_manifold.io.paths import user_path
from reml_manifold.io.writing import staged_directory, write_table

Key = tuple[str, str, int]
KEYS = ["problem", "solver", "start"]

JOURNAL, TABLES = "runs.jsonl", ("results.csv", "histories.csv")
_FORMAT = {"format": "reml-manifold benchmark", "version": 1}


class Journal:
    """The finished runs, a line of JSON each after a line of settings; and two tables of them.

    Only the lines are read back. The tables grow with them, and :meth:`rewrite_tables` makes
    them anew.
    """

    def __init__(self, folder: str | PathLike[str], settings: dict[str, Any]) -> None:
        self.folder = user_path(folder)
        self.trials: dict[Key, Trial] = {}
        self._optima: dict[str, float | None] = {}
        self._versions: dict[str, str] = {}
        self._start_costs: dict[tuple[str, int], float] = {}
        heading = json.loads(json.dumps(_FORMAT | settings, default=float))
        if (self.folder / JOURNAL).exists():
            self._read(heading)
        elif taken := [name for name in TABLES if (self.folder / name).exists()]:
            raise self._refusal(f"holds a {taken[0]} that no benchmark wrote")
        else:
            with staged_directory(self.folder) as stage:
                (stage / JOURNAL).write_text(json.dumps(heading) + "\n", "ascii")
        self.rewrite_tables()

    def check_solver(self, name: str, version: str) -> None:
        """Warn if the runs under this name came from other code, or other options."""
        if self._versions.setdefault(name, version) != version:
            message = (
                f"{name!r} has changed since its runs in {self.folder}, which are kept; to run it "
                "again, give it a new name or choose another "
            )
            warnings.warn(InputWarning(message, Option("out")), stacklevel=3)
            self._versions[name] = version

    def check_start(self, problem: str, start: int, cost: float) -> None:
        """Refuse to mix runs on two problems, or from two starts, that only share a name."""
        known = self._start_costs.setdefault((problem, start), cost)
        if not np.isclose(cost, known, rtol=1e-6, atol=1e-12, equal_nan=True):
            raise self._refusal(f"holds runs on another problem named {problem!r}")

    def add(self, key: Key, trial: Trial, optimum: float | None) -> None:
        """Write one run."""
        problem, solver, start = key
        line: dict[str, Any] = {"key": key, "version": self._versions[solver], "optimum": optimum}
        line["start_cost"] = self._start_costs[problem, start]
        with (self.folder / JOURNAL).open("a", encoding="ascii") as file:
            file.write(json.dumps(line | {"row": trial.row, "history": trial.history}) + "\n")
        self.trials[key], self._optima[problem] = trial, optimum
        for name, table in zip(TABLES, self._tables({key: trial}), strict=True):
            if optimum is None:  # Until the end, a later run may find a lower cost.
                table["excess_cost"] = None
            with (self.folder / name).open("a", encoding="utf-8", newline="") as file:
                text = io.StringIO()
                write_table(table, text, header=not file.tell())
                file.write(text.getvalue())

    def rewrite_tables(self) -> None:
        """Make the tables agree with the lines."""
        if self.trials:
            with staged_directory(self.folder) as stage:
                for name, table in zip(TABLES, self._tables(self.trials), strict=True):
                    write_table(table, stage / name)

    def _tables(self, trials: dict[Key, Trial]) -> tuple[pd.DataFrame, pd.DataFrame]:
        table, histories = assemble(trials, self._optima)
        return table, pd.concat(histories, names=KEYS).reset_index(KEYS)

    def _read(self, heading: dict[str, Any]) -> None:
        path = self.folder / JOURNAL
        whole, newline, torn = path.read_bytes().rpartition(b"\n")
        try:
            first, *lines = map(json.loads, whole.splitlines())
            changed = [name for name in heading if first[name] != heading[name]]
            for line in lines:
                problem, solver, start = line["key"]
                self.trials[problem, solver, start] = Trial(line["row"], line["history"])
                self._optima[problem] = line["optimum"]
                self._start_costs[problem, start] = line["start_cost"]
                self._versions.setdefault(solver, line["version"])
        except (ValueError, KeyError, TypeError):
            raise self._refusal(f"holds a {JOURNAL} that is damaged, or no benchmark's") from None
        if changed:
            raise self._refusal("holds runs with ", Option(changed[0], repr(first[changed[0]])))
        if torn:  # The process was killed while it wrote this line.
            with path.open("r+b") as file:
                file.truncate(len(whole + newline))

    def _refusal(self, *cause: str | Option) -> InputError:
        return InputError(f"{self.folder} ", *cause, "; choose another ", Option("out"))


def assemble(
    trials: dict[Key, Trial], optima: dict[str, float | None]
) -> tuple[pd.DataFrame, dict[Key, pd.DataFrame]]:
    """The table and the histories of trials on several problems."""
    tables = []
    histories: dict[Key, pd.DataFrame] = {}
    for problem in dict.fromkeys(key[0] for key in trials):
        own = {key: trial for key, trial in trials.items() if key[0] == problem}
        table, more = tabulate(own, optima[problem])
        tables.append(pd.DataFrame(list(own), columns=KEYS).join(table))
        histories |= more
    return pd.concat(tables, ignore_index=True), histories


def version_of(source: Any) -> str:
    """A digest of an optimizer's code and of its simple options, as far as they can be read."""
    options = getattr(source, "keywords", None) or getattr(source, "__dict__", {})
    code = getattr(source, "func", source)
    if not (inspect.isclass(code) or inspect.isfunction(code)):
        code = type(code)
    simple = {
        k: v for k, v in options.items() if isinstance(v, int | float | str) and "__" not in k
    }
    text = f"{code.__qualname__} {simple}"
    with suppress(OSError, TypeError):  # It was typed at a prompt, or is compiled.
        text += inspect.getsource(code)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
