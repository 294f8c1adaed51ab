"""The tuned block function: the Gaussian loss of a block of curves, and its derivatives.

For one curve with design Φ and measurements y, ½ (eᵀΣ⁻¹e + log|Σ|) with Σ = UUᵀ + σ²I becomes

    ½ (σ²αᵀα + zᵀz + log|K| + (m − r)τ),

where U = ΦᵀW, e = y − Φᵀβ, K = UᵀU + σ²I, J = UK⁻¹, z = Jᵀe and α = Σ⁻¹e = (e − Uz)/σ².
Only r × r systems appear, and no term cancels when σ² is small. The derivatives also use
V = σ²K⁻¹, F = ΦJ, a = Φα and P = ΦΣ⁻¹Φᵀ. The mean acts as one more column of W whose score is
known, so z̃ = (z, 1) and one formula serves both. Arrays hold U, J, F, α and a transposed.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.losses.blocks import Block
from reml_manifold.losses.parameters import Parameters
from reml_manifold.losses.stacks import (
    diagonal,
    product,
    solve,
    summed_inner,
    summed_outer,
    transpose,
)


class Information(NamedTuple):
    """Sums over curves that make up the closed form of the expected Hessian."""

    precision: Array
    """Σ P."""
    surprise: Array
    """Σ aaᵀ. Its expectation is Σ P, and half their difference is the gradient in WWᵀ."""
    explained: Array
    """Σ (1 − Vₖₖ): how much of each score's variance the measurements resolve."""
    noise: Array
    """The Fisher information of τ."""


class Conditional:
    """The scores given the measurements, from U (r, m, n), e (p, m, n) and τ."""

    def __init__(self, loadings: Array, residuals: Array, log_noise: Array | float) -> None:
        self.U, self.log_noise, self.noise = loadings, log_noise, np.exp(log_noise)
        K = product(loadings, transpose(loadings))
        diagonal(K)[...] += self.noise
        self.J, inverse, self.log_determinant = solve(K, loadings)
        self.V = self.noise * inverse
        self.z = product(self.J, transpose(residuals))
        self.alpha = (residuals - product(transpose(self.z), loadings)) / self.noise

    def misfit(self, outside: Array) -> Array:
        """σ²αᵀα of each curve, with what lies ``outside`` the basis: shape (p, n)."""
        return self.noise * np.einsum("pmn,pmn->pn", self.alpha, self.alpha) + outside / self.noise

    def distance(self, outside: Array) -> Array:
        """eᵀΣ⁻¹e of each curve: shape (p, n)."""
        return self.misfit(outside) + np.einsum("rpn,rpn->pn", self.z, self.z)

    def volume(self, n_points: Array) -> Array:
        """log|Σ| of each design: shape (n,)."""
        return self.log_determinant + (n_points - len(self.U)) * self.log_noise


class BlockLikelihood(Conditional):
    """One block's loss at θ. Everything is summed over its curves unless it says otherwise."""

    def __init__(self, block: Block, parameters: Parameters) -> None:
        self.block, self.parameters = block, parameters
        loadings, mean = self._at_design(parameters.rows)
        super().__init__(loadings, block.values - mean, parameters.log_noise)

    def value(self) -> float:
        """The negative log-likelihood, without the 2π constant."""
        block = self.block
        return (self.distance(block.outside).sum() + block.weight @ self.volume(block.n_points)) / 2

    def gradient(self) -> Array:
        """∇W = F − azᵀ, ∇β = −a and ∇τ, flat."""
        rows = -product(self._scores, self.alpha)
        rows[: len(self.U)] += self.block.weight * self.J
        return np.append(self.block.accumulate(rows), self._noise_gradient)

    def hessian_product(self, direction: Array) -> Array:
        """The derivative of the gradient along a flat direction."""
        U, J, V, z, alpha, noise = self.U, self.J, self.V, self.z, self.alpha, self.noise
        dU, d_mean = self._at_design(self.parameters.as_rows(direction))
        d_tau, weight = direction[-1], self.block.weight
        dK = product(dU, transpose(U))
        dK = dK + transpose(dK)
        diagonal(dK)[...] += noise * d_tau
        dJ = product(V, dU - product(dK, J)) / noise
        d_fit = d_mean + product(transpose(z), dU)
        dz = product(V, product(dU, transpose(alpha)) - d_tau * z) - product(J, transpose(d_fit))
        d_alpha = -(d_fit + product(transpose(dz), U)) / noise - d_tau * alpha
        rows = -product(self._scores, d_alpha)
        rows[: len(U)] += weight * dJ - product(dz, alpha)
        d_trace = d_tau * diagonal(V).sum(0) - np.einsum("ijn,ijn->n", dK, product(V, V)) / noise
        d_misfit = d_tau * (self.total_misfit - 2 * self.block.outside.sum() / noise)
        d_misfit += 2 * noise * (alpha * d_alpha).sum()
        return np.append(self.block.accumulate(rows), (weight @ d_trace - d_misfit) / 2)

    def hessian(self) -> Array:
        """The whole Hessian. Each term is one matrix product over the curves.

        H[D, D] = tr(DᵀPD S) − aᵀD V Dᵀa + tr(DᵀF Dᵀ(2az̃ᵀ − F)), with S = V + z̃z̃ᵀ.
        """
        V, scores, weight = self.V, self._scores, self.block.weight
        F, a = np.ascontiguousarray(self.F), np.ascontiguousarray(self.a)
        (k, M), r = self.parameters.rows.shape, len(V)
        S = product(scores, transpose(scores))
        S[:r, :r] += weight * V
        Q = product(scores, a)
        scaled_P = product(transpose(self.F), self._projected_loadings)
        np.subtract(self.block.gram, scaled_P, out=scaled_P)
        pairs = summed_outer(S / self.noise, scaled_P)
        pairs[:r, :r] -= summed_outer(V, product(transpose(a), a))
        mixed = Q.sum(axis=2) - summed_inner(S[:r], F)
        mixed[:r] += summed_inner(V, Q[:r])
        Q[:r] -= weight / 2 * F
        crossed = summed_outer(F, Q)
        pairs[:, :r] += crossed.transpose(2, 0, 1, 3)
        pairs[:r] += crossed.transpose(0, 2, 3, 1)
        hessian = np.empty((k * M + 1, k * M + 1))
        hessian[:-1, :-1] = pairs.swapaxes(1, 2).reshape(k * M, k * M)
        hessian[-1, :-1] = hessian[:-1, -1] = mixed.ravel()
        score_term = np.einsum("ijn,ijn->", V, S[:r, :r] - weight * V)
        hessian[-1, -1] = (
            self._noise_gradient - self.noise_information + self.total_misfit - score_term
        )
        return hessian

    def information(self) -> Information:
        """The sums behind the closed-form inverse Hessian."""
        weight = self.block.weight
        inside = summed_inner(weight * self.F, self._projected_loadings)
        return Information(
            precision=(self.block.summed_gram - (inside + inside.T) / 2) / self.noise,
            surprise=summed_inner(self.a, self.a),
            explained=np.einsum("rmn,rmn->rn", self.J, self.U) @ weight,
            noise=self.noise_information,
        )

    def curve_losses(self) -> Array:
        """Each curve's own loss. The block must be neither pooled nor weighted."""
        return (self.distance(self.block.outside) + self.volume(self.block.n_points)).ravel() / 2

    def curve_gradients(self) -> Array:
        """Each curve's own gradient, a column each, under the same condition."""
        rows = self._scores[:, None] * np.ascontiguousarray(-transpose(self.a))
        rows[: len(self.U)] += self.F[:, :, None]
        noise = (self._degrees_of_freedom - self.misfit(self.block.outside)).ravel() / 2
        return np.vstack([rows.reshape(-1, len(noise)), noise])

    def curve_losses_after(self, steps: Array) -> Array:
        """Each curve's loss after its own step from θ, a column each, under the same condition."""
        block, (rows, log_noise, rank) = self.block, self.parameters
        moved = rows[:, :, None] + self.parameters.as_rows(steps)
        curves = product(moved, transpose(block.stacked_design))
        values = block.values if len(block.values) == 1 else block.values.T
        after = Conditional(curves[:rank], values - curves[rank:].sum(0), log_noise + steps[-1])
        return (after.distance(block.outside.ravel()) + after.volume(block.n_points)).ravel() / 2

    def _at_design(self, rows: Array) -> tuple[Array, Array | float]:
        """Evaluate the columns of W, and the mean, at the design."""
        block, rank = self.block, self.parameters.rank
        curves = block.evaluate(rows)
        return curves[:rank], block.loading[:, None] * curves[rank] if len(rows) > rank else 0.0

    @cached_property
    def _scores(self) -> Array:
        has_mean = self.parameters.mean is not None
        return np.concatenate([self.z, self.block.loading[None]]) if has_mean else self.z

    @property
    def F(self) -> Array:
        """ΦJ, of shape (r, M, n)."""
        return self._projections[: len(self.U)]

    @property
    def a(self) -> Array:
        """Φα, of shape (p, M, n)."""
        return self._projections[2 * len(self.U) :]

    @property
    def _projected_loadings(self) -> Array:
        return self._projections[len(self.U) : 2 * len(self.U)]

    @cached_property
    def _projections(self) -> Array:
        return product(np.concatenate([self.J, self.U, self.alpha]), self.block.stacked_design)

    @cached_property
    def total_misfit(self) -> float:
        """Σ σ²αᵀα, with what lies outside the basis."""
        return self.misfit(self.block.outside).sum()

    @cached_property
    def _degrees_of_freedom(self) -> Array:
        return self.block.n_points - len(self.V) + diagonal(self.V).sum(axis=0)

    @cached_property
    def _noise_gradient(self) -> float:
        return float(self.block.weight @ self._degrees_of_freedom - self.total_misfit) / 2

    @cached_property
    def noise_information(self) -> Array:
        """The Fisher information of τ."""
        squares = np.einsum("ijn,ijn->n", self.V, self.V)
        return self.block.weight @ (self.block.n_points - len(self.V) + squares) / 2
