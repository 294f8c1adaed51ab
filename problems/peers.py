"""What a Python user would run in our place, each written as well as its library allows."""

from importlib import import_module
from typing import Any

import autograd.numpy as anp
import numpy as np
import pandas as pd
import pymanopt

import reml_manifold as rm
from reml_manifold.arrays import Array


def stock_pymanopt(frame: pd.DataFrame, rank: int, n_basis: int, noise: float) -> Any:
    """Loss (2) by trust regions and autograd, with no preconditioner, from a moment start.

    Each curve's ΦΦᵀ and Φy are computed once, so that the cost solves only r × r systems. The rows
    must be grouped by id, with times in [0, 1]. The mean is zero and the noise known.
    """
    design, values = rm.BSplineBasis(n_basis)(frame["time"].to_numpy()), frame["value"].to_numpy()
    starts = np.flatnonzero(np.diff(frame["id"].to_numpy(), prepend=np.nan))
    pairs = design[:, :, None] * design[:, None]
    gram = np.add.reduceat(pairs, starts)
    cross = np.add.reduceat(design * values[:, None], starts)
    n, constant = len(starts), values @ values / noise + len(values) * np.log(noise)
    manifold = pymanopt.manifolds.Product(
        [pymanopt.manifolds.Stiefel(n_basis, rank), pymanopt.manifolds.Euclidean(rank)]
    )

    @pymanopt.function.autograd(manifold)
    def cost(B: Any, zeta: Any) -> Any:
        W = B * anp.exp(zeta / 2)
        K = anp.eye(rank) + W.T @ (gram @ W) / noise
        projected = (cross @ W)[:, :, None] / noise
        explained = anp.sum(projected * anp.linalg.solve(K, projected))
        return (constant - explained + anp.sum(anp.linalg.slogdet(K)[1])) / (2 * n)

    # Least squares on the products of two different measurements of one curve.
    flat_gram, flat_pairs = gram.reshape(n, -1), pairs.reshape(len(pairs), -1)
    normal = (flat_gram.T @ flat_gram - flat_pairs.T @ flat_pairs).reshape(4 * [n_basis])
    normal = normal.swapaxes(1, 2).reshape(n_basis**2, -1) + 1e-6 * n * np.eye(n_basis**2)
    moments = np.linalg.solve(normal, (cross.T @ cross).ravel() - values**2 @ flat_pairs)
    variances, vectors = np.linalg.eigh(moments.reshape(n_basis, n_basis))
    start = [vectors[:, ::-1][:, :rank], np.log(variances[::-1][:rank].clip(1e-3))]
    optimizer = pymanopt.optimizers.TrustRegions(verbosity=0)
    return optimizer.run(pymanopt.Problem(manifold, cost), initial_point=start)


def fdars_covariance(
    times: list[Array], values: list[Array], rank: int, noise: float
) -> tuple[Array, Array]:
    """The grid and the covariance from fdars's PACE, which must be told the rank and the noise."""
    pace_fpca = import_module("fdars.pace_fpca")
    data = pace_fpca.irreg_fdata_from_lists(times, values)
    fit = pace_fpca.pace_fpca(data, ncomp=rank, sigma2=noise)
    functions = np.asarray(fit["eigenfunctions"])
    return np.asarray(fit["argvals"]), (functions * fit["eigenvalues"]) @ functions.T


def scikit_fda_fit(curves: rm.Curves, rank: int, n_basis: int) -> Any:
    """scikit-fda's mixed-effects model by EM, followed by its FPCA."""
    import skfda
    from skfda.preprocessing.dim_reduction import FPCA
    from skfda.representation.conversion import EMMixedEffectsConverter

    data = skfda.FDataIrregular(
        curves.offsets[:-1], curves.times, curves.values, domain_range=(0, 1)
    )
    basis = skfda.representation.basis.BSplineBasis(domain_range=(0, 1), n_basis=n_basis)
    return FPCA(n_components=rank).fit(EMMixedEffectsConverter(basis).fit_transform(data))
