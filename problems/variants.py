"""What a penalty and a batch cost, and how near the closed form is to the inverse Hessian."""

import argparse
from functools import partial
from typing import Any

import autograd.numpy as np

import reml_manifold as rm
from problems.measure import show, timed


def penalty_cost(name: str, problem: Any) -> dict[str, Any]:
    """Newton's time from the default start, with and without a penalty on the total variance."""
    penalised = problem.with_penalty(lambda B, x: 0.1 * np.sum(np.exp(problem.unpack(x)[0])))
    tuned, slower = (timed(partial(rm.Newton().run, p), 15)[0] for p in (problem, penalised))
    return {"problem": name, "ms": 1e3 * tuned, "penalised": 1e3 * slower, "ratio": slower / tuned}


def batch_cost(curves: rm.Curves, rank: int, n_basis: int) -> dict[str, Any]:
    """The time of a full gradient at a new point, and of making a batch and taking its gradient."""
    problem, rng = rm.sparse_problem(curves, rank, n_basis), np.random.default_rng(0)
    B, x = problem.initial_point()
    points = iter([[B, x + 1e-3 * rng.standard_normal(len(x))] for _ in range(15)])
    batches = iter(rng.choice(len(curves), (200, 32)))
    full = timed(lambda: problem.riemannian_gradient(next(points)), 15)[0]
    batch = timed(lambda: problem.batch(next(batches)).riemannian_gradient([B, x]), 200)[0]
    return {"r": rank, "M": n_basis, "ms": 1e3 * full, "batch": 1e3 * batch, "ratio": full / batch}


def spectra(name: str) -> dict[str, Any]:
    """At the optimum, the range of the closed form times the Hessian, and times its expectation."""
    problem = rm.catalogue.load(name)
    point = rm.Newton().run(problem).point
    row: dict[str, Any] = {"problem": name, "dimension": problem.manifold.dim}
    for label, each in {"sample": problem, "expected": rm.expected_problem(problem, point)}.items():
        values = rm.hessian_spectrum(each, point, preconditioned=True)
        row[label] = f"{values[0]:.2f} to {values[-1]:.2f}"
    return row | {"ScoreNewton's steps": rm.ScoreNewton().run(problem).iterations}


def main(arguments: list[str]) -> None:
    """Print the three tables."""
    parser = argparse.ArgumentParser(prog="python -m problems variants", description=__doc__)
    parser.add_argument("--curves", type=int, default=20_000, help="how many a batch is drawn from")
    curves = rm.simulate(parser.parse_args(arguments).curves, seed=1).curves
    names = ["sparse-small", "sparse-many", "matrix-small", "real-bilirubin"]
    problems = {"the manual's": rm.sparse_problem(rm.simulate(200, seed=1).curves, 3, 6)}
    problems |= {name: rm.catalogue.load(name) for name in names}
    show("A one-line penalty", [penalty_cost(*item) for item in problems.items()], 1)
    shapes = [(2, 5), (3, 6), (3, 8), (4, 10)]
    show("A batch of 32 curves", [batch_cost(curves, *shape) for shape in shapes], 2)
    show("The spectrum of the preconditioned Hessian", list(map(spectra, names)))
