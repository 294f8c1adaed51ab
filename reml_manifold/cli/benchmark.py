"""``reml-manifold benchmark``: the solvers, and the user's own, on the catalogue."""

import os
import sys
from argparse import Namespace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from reml_manifold.bench.report import TOLERANCES, Benchmark
from reml_manifold.bench.suite import benchmark
from reml_manifold.bench.trial import FAILED
from reml_manifold.cli.outputs import save_panels
from reml_manifold.cli.parser import given
from reml_manifold.errors import InputError, Option
from reml_manifold.io import staged_directory

_OPTIONS = ["problems", "solvers", "starts", "budget", "repeats", "metric", "retraction"]
_PROFILES = {"performance": "seconds", "data": "evaluations"}


def run(arguments: Namespace, _: Path | None) -> str:
    """Run the benchmark, and return its summary as text.

    Its folder is not staged as other commands' are: what is finished stays there, to resume from.
    """
    optimizers = own_optimizers(arguments.optimizer or [])
    report = benchmark(optimizers, out=arguments.folder, **given(arguments, _OPTIONS))
    if arguments.folder:
        write_figures(report, arguments.folder)
    return as_text(report)


def own_optimizers(paths: list[str]) -> dict[str, Any]:
    """Import each ``MODULE:CLASS``. As under ``python -m``, the working folder is searched too."""
    if paths and os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    names = [path.partition(":")[2] for path in paths]
    return {
        name if names.count(name) == 1 else path: _imported(path)
        for name, path in zip(names, paths, strict=True)
    }


def _imported(path: str) -> Any:
    module, _, name = path.partition(":")
    refusal = Option("optimizer"), f" must be an importable MODULE:CLASS, got {path!r}"
    if not all(part.isidentifier() for part in (*module.split("."), name)):
        raise InputError(*refusal)
    try:
        found = getattr(import_module(module), name, None)
    except ImportError as error:
        raise InputError(*refusal, f": {error}") from None
    if found is None:
        raise InputError(*refusal, f": {module} has no {name}")
    return found


def write_figures(report: Benchmark, folder: str | Path) -> None:
    """Write the table as LaTeX, and both kinds of profile as PNG and as PDF."""
    with staged_directory(folder) as stage:
        report.to_latex(stage / "results.tex")
        for kind, measure in _PROFILES.items():
            paths = [stage / f"{kind}-profiles.{ending}" for ending in ("png", "pdf")]
            save_panels(partial(report.plot, kind=kind, measure=measure), len(TOLERANCES), *paths)


def as_text(report: Benchmark) -> str:
    """The summary, and below it the errors that solvers raised."""
    failed = report.table[report.table["reason"].str.startswith(FAILED)]
    counts = failed.groupby(["solver", "reason"], sort=False).size()
    errors = [f"{solver}, in {count} of its runs: {why}" for (solver, why), count in counts.items()]
    return "\n".join([repr(report), "", *errors]).rstrip()
