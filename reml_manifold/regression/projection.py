"""The projection estimators of every dimension, from one Cholesky factor."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from reml_manifold.arrays import Array

# The least damping, as a share of the coefficients' total variance. It stands just above rounding
# error, and gives a basis function along which no curve varies a coefficient of zero.
FLOOR = 1e-13
STRENGTHS = np.geomspace(1e3, FLOOR, 97)
# Too little damping costs more than too much: in simulations, twice the likeliest does best.
_CAUTION = 2.0


def effective_size(n: int, weights: Array | None) -> int:
    """Kish's: how many subjects of equal weight give as precise a mean as these ``n``."""
    return n if weights is None else round(weights.sum() ** 2 / (weights @ weights))


@dataclass(frozen=True)
class Moments:
    """The mean coefficients, and G, g and mean(Y²) about the means, of ``n`` subjects' worth.

    ``dispersion`` is σ², where it is known.
    """

    n: int
    mean: Array
    gram: Array
    cross: Array
    variance: float
    dispersion: float | None = None

    @classmethod
    def accumulate(cls, blocks: Iterable[Array], weights: Array | None = None) -> "Moments":
        """Sum over blocks whose rows hold nearly centred coefficients, then a centred outcome.

        ``weights`` has one for each row of all the blocks, and a mean of 1.
        """
        n, total, scatter = 0, np.zeros(()), np.zeros(())
        for block in blocks:
            weighted = block if weights is None else block * weights[n : n + len(block), None]
            n, total, scatter = (
                n + len(block),
                total + weighted.sum(0),
                scatter + weighted.T @ block,
            )
        mean = total / n
        joint = scatter / n - np.outer(mean, mean)
        n = effective_size(n, weights)
        return cls(n, mean[:-1], joint[:-1, :-1], joint[:-1, -1], float(joint[-1, -1]))

    def misfit(self, explained: Array) -> Array:
        """The restricted deviance, less its determinant, of fits with these values of gᵀA⁻¹g."""
        if self.dispersion is not None:
            return -self.n * explained / self.dispersion
        return (self.n - 1) * np.log((1 - explained / (self.variance or 1)).clip(FLOOR))


@dataclass(frozen=True)
class Projections:
    """βₘ = Aₘ⁻¹gₘ for every m, where A is G plus a diagonal damping.

    With A = RᵀR and T = R⁻¹, the leading blocks of T invert those of R. So βₘ is the sum of the
    first m columns of T, each times its entry of the effects z = Tᵀg.

    Attributes
    ----------
    damping : ndarray
        The diagonal of A − G.
    root : ndarray
        T, upper triangular.
    effects : ndarray
        z.
    spread : ndarray
        TᵀGT: the covariance of z, in units of σ²/n. Without damping it is the identity.
    """

    moments: Moments
    damping: Array
    root: Array
    effects: Array
    spread: Array

    @classmethod
    def solve(cls, moments: Moments, shrinkage: float | None) -> "Projections":
        """Damp by ``shrinkage`` times the trace of G or, given None, by what REML chooses."""
        if shrinkage is None:
            damping = _reml_damping(moments)
        else:
            damping = np.full(len(moments.cross), max(shrinkage, FLOOR) * np.trace(moments.gram))
        return cls._with_damping(moments, damping)

    @classmethod
    def with_precision(cls, moments: Moments, precision: Array) -> "Projections":
        """Damp by a prior with these inverse variances, for moments of known dispersion."""
        damping = precision * (moments.dispersion or 1) / moments.n
        return cls._with_damping(moments, damping.clip(FLOOR * np.trace(moments.gram)))

    @classmethod
    def _with_damping(cls, moments: Moments, damping: Array) -> "Projections":
        root = lapack.dtrtri(np.linalg.cholesky(moments.gram + np.diag(damping)).T)[0]
        spread = np.eye(len(root)) - (root.T * damping) @ root
        return cls(moments, damping, root, moments.cross @ root, spread)

    @property
    def damped(self) -> Array:
        """A."""
        return self.moments.gram + np.diag(self.damping)

    @property
    def precision(self) -> Array:
        """The inverse variances of the prior for which the damping stands."""
        return self.damping * self.moments.n / self.noise_variance

    def coefficients(self, dimension: int) -> Array:
        """βₘ."""
        return self.root[:dimension, :dimension] @ self.effects[:dimension]

    def residual_df(self, dimension: int) -> float:
        """The expected residual sum of squares of βₘ, in units of σ²."""
        spread = self.spread[:dimension, :dimension]
        return float(self.moments.n - 1 - 2 * np.trace(spread) + np.sum(spread**2))

    @property
    def noise_variance(self) -> float:
        """σ̂², the residual variance of the largest model, unless σ² is known."""
        if self.moments.dispersion is not None:
            return self.moments.dispersion
        explained = float(self.effects @ (2 * self.effects - self.spread @ self.effects))
        squares = self.moments.n * max(self.moments.variance - explained, 0)
        return float(squares / self.residual_df(len(self.effects)))


def _reml_damping(moments: Moments) -> Array:
    """A damping chosen by restricted likelihood, with the slope's coefficients as random.

    Their variances fall like j⁻⁴ (a smooth slope), or are all equal (a rough one).
    """
    flat = np.ones(len(moments.cross))
    smooth, rough = _best_multiple(moments, np.cumsum(flat) ** 4), _best_multiple(moments, flat)
    return cautious_choice(moments, smooth, rough)


def cautious_choice(
    moments: Moments, smooth: tuple[float, Array], rough: tuple[float, Array]
) -> Array:
    """The damping to use, from the least deviance and the likeliest damping of each shape.

    A rough slope taken by chance is very wrong, so it must lower the deviance by 10, or by 0.1 for
    each subject.
    """
    damping = rough[1] if smooth[0] - rough[0] > min(10, moments.n / 10) else smooth[1]
    return (_CAUTION * damping).clip(FLOOR * np.trace(moments.gram))


def _best_multiple(moments: Moments, shape: Array) -> tuple[float, Array]:
    """The least deviance among the multiples of a damping, and that multiple.

    A rotation of the coefficients makes G tridiagonal, and leaves g along the last axis. Each
    strength then costs one pass down the diagonal, and one call makes all the passes.
    """
    scale, size = shape**-0.5, len(shape)
    joint = np.zeros((size + 1, size + 1), order="F")
    joint[:-1, :-1], joint[:-1, -1] = moments.gram * np.outer(scale, scale), moments.cross * scale
    diagonal, beside = lapack.dsytrd(joint, overwrite_a=True)[1:3]
    strengths = STRENGTHS * diagonal[:-1].sum()
    links = np.tile(np.append(beside[:-1], 0), len(strengths))[:-1]
    pivots = lapack.dpttrf(np.add.outer(strengths, diagonal[:-1]).ravel(), links)[0]
    pivots = pivots.reshape(-1, size)
    deviances = moments.misfit(beside[-1] ** 2 / pivots[:, -1])
    deviances += np.log(pivots / strengths[:, None]).sum(1)
    return deviances.min(), strengths[deviances.argmin()] * shape
