"""The tuned block function: the Gaussian loss of a block of curves, and its derivatives.

For one curve with whitened design [Φᵀ X] and values y, ½ (eᵀΣ⁻¹e + log|Σ|) with Σ = UUᵀ + σ²I is

    ½ (σ²αᵀα + zᵀz + log|K| + (m − r) log σ²),

where U = ΦᵀW, e = y − Xβ, K = UᵀU + σ²I, J = UK⁻¹, z = Jᵀe and α = Σ⁻¹e = (e − Uz)/σ².
Only r × r systems appear, and no term cancels when σ² is small. The derivatives also use
V = σ²K⁻¹ and S = σ²Σ⁻¹ = I − JUᵀ and, with Φ standing for all the design's columns, F = ΦJ, a = Φα
and P = ΦΣ⁻¹Φᵀ. The mean acts as one more column of W whose score is known, so z̃ = (z, 1) and one
formula serves both. A change in τₖ adds σ²Cₖ to Σ, where the diagonal Cₖ holds the rows' slopes.
Arrays hold U, J, F, α and a transposed.
"""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.losses.blocks import Block
from reml_manifold.losses.layout import Parameters
from reml_manifold.losses.stacks import (
    diagonal,
    product,
    solve,
    summed_inner,
    summed_outer,
    transpose,
)
from reml_manifold.losses.whitening import whiten


class Information(NamedTuple):
    """Sums over curves that make up the closed form of the expected Hessian."""

    precision: Array
    """Σ P, on the components' basis."""
    scatter: Array
    """Σ aaᵀ. Its expectation is Σ P, and half their difference is the gradient in WWᵀ."""
    resolved: Array
    """Σ (1 − Vₖₖ): how much of each score's variance the measurements take away."""
    mean: Array
    """The Fisher information of β."""
    noise: Array
    """The Fisher information of τ."""


class Conditional:
    """The scores given the measurements, from U (r, m, n), e (p, m, n) and σ²."""

    def __init__(self, loadings: Array, residuals: Array, outside: Array, variance: float) -> None:
        self.U, self.variance = loadings, variance
        K = product(loadings, transpose(loadings))
        diagonal(K)[...] += variance
        self.J, inverse, self._log_determinant = solve(K, loadings)
        self.V = variance * inverse
        self.z = product(self.J, transpose(residuals))
        self.alpha = (residuals - product(transpose(self.z), loadings)) / variance
        self.squares, self._outside = variance * np.square(self.alpha), outside / variance

    def distance(self) -> Array:
        """eᵀΣ⁻¹e of each curve, with what lies outside the design: shape (p, n)."""
        scores = np.einsum("rpn,rpn->pn", self.z, self.z)
        return self.squares.sum(axis=1) + self._outside + scores

    def volume(self, n_points: Array) -> Array:
        """log|Σ| of each design: shape (n,)."""
        return self._log_determinant + (n_points - len(self.U)) * np.log(self.variance)


class BlockLikelihood(Conditional):
    """One block's loss at θ. Everything is summed over its curves unless it says otherwise."""

    def __init__(self, block: Block, parameters: Parameters) -> None:
        self.parameters, self.layout, self.block = parameters, parameters.layout, block
        self.block, self.noise = whiten(block, parameters, partial(self._levels, parameters.flat))
        loadings, mean = self._levels(parameters.flat)
        super().__init__(loadings, self.block.values - mean, block.outside, self.noise.variance)

    def value(self) -> float:
        """The negative log-likelihood, without the 2π constant."""
        return (self.distance().sum() + self.block.weight @ self._volume()) / 2

    def gradient(self) -> Array:
        """∇W = F − azᵀ, ∇β = −a and ∇τ, flat."""
        expected, seen = self.noise_balance()
        return self.layout.from_rows(self._rows(self.J, self.alpha), (expected - seen) / 2)

    def hessian_product(self, direction: Array) -> Array:
        """The derivative of the gradient along a flat direction."""
        U, J, V, z, alpha, variance = self.U, self.J, self.V, self.z, self.alpha, self.variance
        layout, (dU, d_mean) = self.layout, self._levels(direction)
        dK = product(dU, transpose(U))
        dJ = product(V, dU - product(dK + transpose(dK), J)) / variance
        d_fit = d_mean + product(transpose(z), dU)
        dz = product(V, product(dU, transpose(alpha))) - product(J, transpose(d_fit))
        d_alpha = -(d_fit + product(transpose(dz), U)) / variance
        result = layout.from_rows(self._rows(dJ, d_alpha, dz), np.zeros(layout.n_noise))
        result += direction[layout.noise] @ self._noise_rows
        result[layout.noise] = self._noise_rows @ direction
        return result

    def hessian(self) -> Array:
        """The whole Hessian. Each term is one matrix product over the curves.

        H[D, D] = tr(DᵀPD (V + z̃z̃ᵀ)) − aᵀD V Dᵀa + tr(DᵀF Dᵀ(2az̃ᵀ − F)).
        """
        layout, V, scores, weight = self.layout, self.V, self._scores, self.block.weight
        own, mean, r = layout.factor_columns, layout.mean_columns, len(V)
        F, a = np.ascontiguousarray(self.F), np.ascontiguousarray(self.a[:, own])
        moments = product(scores, transpose(self.z))
        moments[:r] += weight * V
        moments /= self.variance
        scaled_P = product(transpose(self.F), self._projected_loadings[:, own])
        np.subtract(self.block.gram(layout.n_basis), scaled_P, out=scaled_P)
        pairs = summed_outer(moments[:r], scaled_P[own])
        pairs -= summed_outer(V, product(transpose(a), a))
        Q = product(scores, a)
        Q[:r] -= weight / 2 * F[:, own]
        crossed = summed_outer(F[:, own], Q[:r])
        pairs += crossed.transpose(2, 0, 1, 3)
        pairs += crossed.transpose(0, 2, 3, 1)
        size = len(self.parameters.flat)
        hessian = np.empty((size, size))
        hessian[layout.factor, layout.factor] = pairs.swapaxes(1, 2).reshape(r * layout.n_basis, -1)
        if layout.n_mean:
            mixed = summed_outer(moments[r:], scaled_P[mean])[0]
            mixed += summed_outer(F[:, mean], Q[r:])[:, :, 0]
            hessian[layout.mean, layout.factor] = mixed.swapaxes(0, 1).reshape(layout.n_mean, -1)
            hessian[layout.factor, layout.mean] = hessian[layout.mean, layout.factor].T
            hessian[layout.mean, layout.mean] = self._precision[mean, mean]
        hessian[layout.noise], hessian[:, layout.noise] = self._noise_rows, self._noise_rows.T
        return hessian

    def information(self) -> Information:
        """The sums behind the closed-form inverse Hessian."""
        own, mean = self.layout.factor_columns, self.layout.mean_columns
        return Information(
            precision=self._precision[own, own],
            scatter=summed_inner(self.a[:, own], self.a[:, own]),
            resolved=np.einsum("rmn,rmn->rn", self.J, self.U) @ self.block.weight,
            mean=self._precision[mean, mean],
            noise=self.noise_information,
        )

    def noise_balance(self) -> tuple[Array, Array]:
        """tr CS and σ²αᵀCα for each τₖ: the squared residuals that were expected, and were seen."""
        expected, seen = self._balance_by_curve
        return expected @ self.block.weight, seen.sum(axis=(1, 2))

    @cached_property
    def noise_information(self) -> Array:
        """The Fisher information of τ: ½ tr CₖSCₗS."""
        slopes, weight, V = self.noise.slopes, self.block.weight, self.V
        if self.noise.is_common:
            traces = self.block.n_points - len(V) + np.einsum("ijn,ijn->n", V, V)
            return np.full((len(slopes), len(slopes)), weight @ traces / 2)
        own = _weighted_pairs(slopes, slopes, (2 * self.freedom - 1) * weight)
        coupled = np.einsum("kijn,ljin->kl", self._couplings * weight, self._couplings)
        return (own + coupled) / 2

    def curve_losses(self) -> Array:
        """Each curve's own loss, times its weight. The block must not be pooled."""
        return (self.distance() + self._curve_weights * self._volume()).ravel() / 2

    def curve_gradients(self) -> Array:
        """Each curve's own gradient, a column each, in the same way."""
        rows = self._scores[:, None] * np.ascontiguousarray(-transpose(self.a))
        rows[: len(self.U)] += self.F[:, :, None] * self._curve_weights
        expected, seen = self._balance_by_curve
        noise = (expected[:, None] * self._curve_weights - seen) / 2
        return self.layout.from_rows(rows, noise).reshape(len(self.parameters.flat), -1)

    def curve_losses_after(self, steps: Array) -> Array:
        """Each curve's loss after its own step from θ, a column each, in the same way."""
        block, noise, r = self.block, self.noise, len(self.U)
        moved = self.layout.to_rows(self.parameters.flat[:, None] + steps)
        levels = product(moved, transpose(block.stacked_design))
        values = block.values if len(block.values) == 1 else block.values.T
        residuals = values - block.mean_scale.ravel() * levels[r:].sum(axis=0)
        # The step multiplies each row's variance by this ratio, so whiten by it once more.
        growth = np.expm1((noise.design * steps[self.layout.noise, None]).sum(axis=0))
        ratio = np.broadcast_to(1 + noise.share * growth, residuals.shape[1:])
        root, outside = ratio**-0.5, block.outside.ravel() / ratio[0]
        after = Conditional(levels[:r] * root, residuals * root, outside, self.variance)
        logs = np.log(ratio)
        volume = after.volume(block.n_points) + noise.log_scale
        volume += block.n_points * logs[0] if noise.is_common else logs.sum(axis=0)
        return (after.distance() + self._curve_weights.ravel() * volume).ravel() / 2

    @property
    def F(self) -> Array:
        """ΦJ, of shape (r, D, n)."""
        return self._projections[: len(self.U)]

    @property
    def a(self) -> Array:
        """Φα, of shape (p, D, n)."""
        return self._projections[2 * len(self.U) :]

    def _levels(self, flat: Array) -> tuple[Array, Array | float]:
        """Evaluate the columns of W, and the mean, at the design."""
        levels = self.block.evaluate(self.layout.to_rows(flat))
        if not self.layout.n_mean:
            return levels, 0.0
        return levels[:-1], self.block.mean_scale[:, None] * levels[-1]

    def _rows(self, J: Array, alpha: Array, dz: Array | None = None) -> Array:
        """F − az̃ᵀ from J and α; or its change, from the changes in J, α and z."""
        rows, r = -product(self._scores, alpha), len(J)
        rows[:r] += self.block.weight * J
        if dz is not None:
            rows[:r] -= product(dz, self.alpha)
        return self.block.accumulate(rows)

    def _volume(self) -> Array:
        return self.volume(self.block.n_points) + self.noise.log_scale

    @cached_property
    def _noise_rows(self) -> Array:
        """The Hessian's rows for τ, from dJ = −SCJ and dα = −SCα."""
        noise, J, U, n_noise = self.noise, self.J, self.U, self.layout.n_noise
        if not n_noise:
            return np.zeros((0, len(self.parameters.flat)))
        if noise.is_common:
            own = np.subtract(*self.noise_balance())[None] / 2 + self._outside.sum()
        else:
            misfit = self.freedom * self.block.weight - self.squares.sum(axis=0)
            own = _weighted_pairs(noise.slopes, noise.design, misfit / 2)
        result, own = np.empty((n_noise, len(self.parameters.flat))), own - self.noise_information
        for k, slope in enumerate(noise.slopes):
            pushed = slope * self.alpha
            absorbed = product(J, transpose(pushed))
            d_alpha = product(transpose(absorbed), U) - pushed
            dJ = (
                -product(self.V, J)
                if noise.is_common
                else product(self._couplings[k], J) - slope * J
            )
            bend = (noise.slopes * (self.alpha * d_alpha).sum(axis=0)).sum(axis=(1, 2))
            rows = self._rows(dJ, d_alpha, -self.variance * absorbed)
            result[k] = self.layout.from_rows(rows, own[k] - self.variance * bend)
        return result

    @cached_property
    def _balance_by_curve(self) -> tuple[Array, Array]:
        slopes = self.noise.slopes
        if not len(slopes):
            return np.zeros((0, len(self.block.weight))), np.zeros((0, *self._outside.shape))
        if self.noise.is_common:  # The slopes are one, so tr S = m − r + tr V.
            expected = self.block.n_points - len(self.V) + diagonal(self.V).sum(axis=0)
            return expected[None], (self.squares.sum(axis=1) + self._outside)[None]
        expected = np.einsum("qmn,mn->qn", slopes, self.freedom)
        return expected, np.einsum("qmn,pmn->qpn", slopes, self.squares)

    @cached_property
    def freedom(self) -> Array:
        """The diagonal of S: one less each row's leverage."""
        return 1 - np.einsum("rmn,rmn->mn", self.J, self.U)

    @cached_property
    def _couplings(self) -> Array:
        """JᵀCU for each τₖ."""
        pairs = [product(slope * self.J, transpose(self.U)) for slope in self.noise.slopes]
        return np.reshape(pairs, (len(pairs), *self.V.shape))

    @cached_property
    def _precision(self) -> Array:
        """Σ P."""
        inside = summed_inner(self.block.weight * self.F, self._projected_loadings)
        return (self.block.summed_gram - (inside + inside.T) / 2) / self.variance

    @cached_property
    def _scores(self) -> Array:
        has_mean = self.layout.n_mean
        return np.concatenate([self.z, self.block.mean_scale[None]]) if has_mean else self.z

    @cached_property
    def _curve_weights(self) -> Array:
        return self.block.mean_scale**2

    @property
    def _projected_loadings(self) -> Array:
        return self._projections[len(self.U) : 2 * len(self.U)]

    @cached_property
    def _projections(self) -> Array:
        return product(np.concatenate([self.J, self.U, self.alpha]), self.block.stacked_design)


def _weighted_pairs(left: Array, right: Array, weights: Array) -> Array:
    """Sum leftₖ rightₗ over the rows, with these weights: shape (q, q)."""
    return np.einsum("kmn,lmn->kl", left * weights, right)
