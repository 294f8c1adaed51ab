"""Solvers on many problems, from several starts."""

from collections.abc import Iterable, Mapping
from itertools import product
from os import PathLike
from typing import Any

import pymanopt
from tqdm import tqdm

from reml_manifold.bench import catalogue
from reml_manifold.bench.journal import Journal, assemble, version_of
from reml_manifold.bench.report import Benchmark
from reml_manifold.bench.roster import as_names, roster
from reml_manifold.bench.seeding import random_start
from reml_manifold.bench.trial import (
    Terms,
    check_count,
    check_limit,
    checked_start,
    level_field,
    run_trial,
)
from reml_manifold.errors import InputError, Option

_NO_LIMIT = 10**9


def benchmark(
    optimizers: Mapping[str, Any] | None = None,
    problems: Iterable[str] | Mapping[str, pymanopt.Problem] | None = None,
    solvers: Iterable[str] | None = None,
    starts: int = 1,
    budget: float = 1.0,
    out: str | PathLike[str] | None = None,
    *,
    repeats: int = 1,
    min_gradient_norm: float = 1e-6,
    **options: Any,
) -> Benchmark:
    """Run solvers over the catalogue, or over your own problems, on the terms of :func:`compare`.

    Parameters
    ----------
    optimizers, solvers, repeats, min_gradient_norm
        As for :func:`compare`.
    problems : list of str, or mapping of str to pymanopt.Problem, optional
        Names in the catalogue, families such as ``"matrix"`` or patterns such as ``"*-small"``;
        or your own problems by name. The default is the whole catalogue.
    starts : int
        The starts on each problem. Start 0 is the problem's own, and the rest are seeded random
        points.
    budget : float
        The processor seconds after which a run is stopped. It keeps its counts and its history.
    out : path, optional
        A folder in which ``results.csv`` and ``histories.csv`` grow as the runs end. Runs that
        it holds already are not repeated, so a stopped benchmark resumes.
    **options
        For :func:`reml_manifold.catalogue.load`: ``metric="canonical"``, say.
    """
    check_count("starts", starts)
    check_limit("budget", budget)
    terms = Terms(min_gradient_norm, _NO_LIMIT, budget, repeats)
    entries, chosen = roster(optimizers, solvers), _chosen(problems, options)
    journal = None
    if out is not None:
        settings = {"budget": budget, "repeats": repeats, "min_gradient_norm": min_gradient_norm}
        journal = Journal(out, settings | (catalogue.load.__kwdefaults__ or {}) | options)
        for solver, entry in entries.items():
            journal.check_solver(solver, version_of(entry.source))
    trials, optima = {}, {name: getattr(each, "optimum", None) for name, each in chosen.items()}
    progress = tqdm(total=len(chosen) * starts * len(entries), delay=3, leave=False, disable=None)
    with level_field(), progress:
        for (name, problem), number in product(chosen.items(), range(starts)):
            start = random_start(problem, number) if number else checked_start(problem)
            if journal:
                journal.check_start(name, number, float(problem.cost(start)))
            for solver, entry in entries.items():
                key = name, solver, number
                if journal and key in journal.trials:
                    trials[key] = journal.trials[key]
                else:
                    trials[key] = run_trial(entry, problem, start, terms)._replace(point=None)
                    if journal:
                        journal.add(key, trials[key], optima[name])
                progress.update()
    if journal:
        journal.rewrite_tables()
    return Benchmark(*assemble(trials, optima))


def _chosen(problems: Any, options: dict[str, Any]) -> Mapping[str, pymanopt.Problem]:
    if not isinstance(problems, Mapping | Iterable | None):
        message = f" must be names, or give each problem one; got {problems!r}"
        raise InputError(Option("problems"), message)
    if not isinstance(problems, Mapping):
        names = catalogue.names() if problems is None else catalogue.matching(as_names(problems))
        problems = {name: catalogue.load(name, **options) for name in names}
    elif options:
        raise InputError(Option(next(iter(options))), " is for the catalogue; leave it out")
    if not problems:
        raise InputError(Option("problems"), " is empty")
    for name, problem in problems.items():
        if not (isinstance(name, str) and isinstance(problem, pymanopt.Problem)):
            message = f" must map text to Pymanopt problems; got {name!r}: {problem!r}"
            raise InputError(Option("problems"), message)
    return problems
