"""Newton and L-BFGS against Pymanopt's own solvers, on the kinds of problem in its examples.

Each has the size that it has there, and autograd's derivatives.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import autograd.numpy as np
import pandas as pd
import pymanopt
from pymanopt import manifolds

import reml_manifold as rm
from problems.measure import geometric_mean, show

_SAME_COST = 1e-6


def problems(seed: int) -> dict[str, pymanopt.Problem]:
    """The problems by name, with data drawn from ``seed``."""
    normal = np.random.default_rng(seed).standard_normal

    def hermitian(square: Any) -> Any:
        return (square + square.conj().T) / 2

    def squares(array: Any) -> Any:
        return np.sum(array**2)

    def crowding(points: Any, softness: float = 0.005) -> Any:
        """A soft maximum of the cosines between the points."""
        cosines = np.dot(points, points.T)[np.triu_indices(len(points), 1)]
        largest = np.max(cosines)
        return largest + softness * np.log(np.sum(np.exp((cosines - largest) / softness)))

    real = hermitian(normal((128, 128)))
    complex_ = hermitian(normal((128, 128)) + 1j * normal((128, 128)))
    wide, small, pairwise = normal((5, 8)), normal((5, 4)), hermitian(normal((10, 10)))
    factor, cloud = normal((1000, 5)), normal((200, 3)) * [3, 2, 1]
    gram, cloud = factor @ factor.T, cloud - cloud.mean(axis=0)
    design, response = normal((200, 3)), normal(200)
    crossed = normal((10, 3, 10)) @ normal((10, 10, 3))
    costs: dict[str, tuple[Any, Callable[..., Any]]] = {
        "unit columns": (manifolds.Oblique(5, 8), lambda X: squares(X - wide) / 2),
        "eigenvector": (manifolds.Sphere(128), lambda x: -x @ real @ x),
        "subspace": (manifolds.Grassmann(128, 3), lambda X: -np.sum(X * (real @ X))),
        "complex subspace": (
            manifolds.ComplexGrassmann(128, 3),
            lambda X: -np.real(np.sum(np.conj(X) * (complex_ @ X))),
        ),
        "low rank": (
            manifolds.FixedRankEmbedded(5, 4, 2),
            lambda u, s, vt: squares((u * s) @ vt - small),
        ),
        "low-rank PSD": (manifolds.PSDFixedRank(1000, 5), lambda Y: squares(Y @ Y.T - gram)),
        "least squares": (manifolds.Euclidean(3), lambda w: squares(response - design @ w)),
        "rotations": (manifolds.SpecialOrthogonalGroup(3, k=10), lambda X: -np.sum(X * crossed)),
        "packing": (manifolds.Elliptope(24, 3), crowding),
        "PCA": (manifolds.Stiefel(3, 2), lambda W: squares(cloud - cloud @ W @ W.T)),
        "correlation": (manifolds.Oblique(3, 10), lambda X: squares(X.T @ X - pairwise) / 4),
    }
    return {
        name: pymanopt.Problem(manifold, pymanopt.function.autograd(manifold)(cost))
        for name, (manifold, cost) in costs.items()
    }


def main(arguments: list[str]) -> None:
    """Print the times and the counts, and their ratios' geometric means."""
    parser = argparse.ArgumentParser(prog="python -m problems general", description=__doc__)
    parser.add_argument("--starts", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args(arguments)
    warnings.filterwarnings("ignore", "Output seems independent")  # Autograd's, on a linear cost.
    pairs = {
        "seconds": ["trust-regions-plain", "newton"],
        "gradient_evaluations": ["conjugate-gradient-plain", "lbfgs"],
    }
    for measure, (stock, ours) in pairs.items():
        table = rm.benchmark(
            problems=problems(options.seed),
            solvers=[stock, ours],
            starts=options.starts,
            repeats=3 if measure == "seconds" else 1,
            budget=20,
        ).table.set_index(["solver", "problem", "start"])
        theirs, own = table.loc[stock], table.loc[ours]
        same = (own["cost"] - theirs["cost"]).abs() < _SAME_COST
        both = pd.DataFrame({stock: theirs[measure], ours: own[measure]}).astype(float)[same]
        means = both.groupby("problem", sort=False).agg(geometric_mean)
        runs = {"same cost": same, "stock converged": theirs["converged"], "ours": own["converged"]}
        rows = pd.DataFrame(runs).groupby("problem", sort=False).sum().join(means)
        rows["gain"] = rows[stock] / rows[ours]
        show(f"{measure}, over the starts that end at the same cost", rows.reset_index(), 4)
        print(f"Geometric mean of the gains: {geometric_mean(rows['gain'].dropna()):.2f}")
