"""The form of a model: everything about it but the rank and the value of θ."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.bases import Basis
from reml_manifold.data.curves import Curves
from reml_manifold.data.scaling import Scaling
from reml_manifold.losses.layout import MEAN, Layout, Parameters
from reml_manifold.losses.observations import ObservationModel


@dataclass(frozen=True)
class Term:
    """A smooth function of time in the mean, which multiplies the column ``by`` if one is named."""

    name: str
    basis: Basis
    by: str | None = None


@dataclass(frozen=True)
class Structure:
    """Measurement j of subject i scatters round xᵢⱼᵀβ + φᵢⱼᵀWzᵢ, on the standardised scale.

    Attributes
    ----------
    scaling : Scaling
        The map from the user's units.
    basis : Basis
        φ.
    mean : tuple of Term
        What x is made of. Without terms, the mean is zero.
    observation : ObservationModel
        How the measurements scatter.
    """

    scaling: Scaling
    basis: Basis
    mean: tuple[Term, ...]
    observation: ObservationModel

    @classmethod
    def plain(
        cls, scaling: Scaling, basis: Basis, fit_mean: bool, observation: ObservationModel
    ) -> "Structure":
        """The model whose mean, if it has one, lies in the components' basis."""
        return cls(scaling, basis, (Term(MEAN, basis),) if fit_mean else (), observation)

    @cached_property
    def layout(self) -> Layout:
        """The parts of θ."""
        roots = {term.name: term.basis.roughness_root for term in self.mean}
        shares_basis = len(self._own_terms) < len(self.mean)
        return Layout(self.observation, roots, self.basis.roughness_root, shares_basis)

    def shares_design(self, curves: Curves) -> bool:
        """Whether all the curves have the same rows of the design, and the same precisions."""
        by_subject = any(term.by for term in self.mean) or self.observation.alike(curves) == "none"
        return curves.grid is not None and not by_subject

    def design(self, times: Array, columns: dict[str, Array], derivative: int = 0) -> Array:
        """[φ x] at times in [0, 1], or its derivative: shape ``(*times.shape, n_columns)``."""
        bases, parts = [self.basis, *(term.basis for term in self._own_terms)], []
        for basis, by in zip(bases, [None, *(term.by for term in self._own_terms)], strict=True):
            values = (basis.continued if self.scaling.reach else basis)(times, derivative)
            parts.append(values if by is None else values * columns[by][..., None])
        return np.concatenate(parts, axis=-1) if self._own_terms else parts[0]

    def factored_design(self, times: Array, columns: dict[str, Array]) -> Any:
        """The design or, where it is one basis alone, two factors that are cheaper to apply."""
        if self._own_terms:
            return self.design(times, columns)
        return self.basis.factored(times.ravel())

    def standardised(self, columns: dict[str, Array]) -> dict[str, Array]:
        """The measurements' other columns, with standard errors on the scale of the values."""
        scaled = {"standard_error": self.scaling.spread}
        return {role: column / scaled.get(role, 1.0) for role, column in columns.items()}

    def with_basis(self, basis: Basis) -> "Structure":
        """Change the components' basis, and with it that of any term that lay in it."""
        mean = (replace(t, basis=basis) if t.basis == self.basis else t for t in self.mean)
        return replace(self, basis=basis, mean=tuple(mean))

    def resized(self, size: int) -> "Structure":
        """The same in a basis of ``size`` functions."""
        return self if size == self.basis.size else self.with_basis(self.basis.resized(size))

    def with_mean_size(self, size: int) -> "Structure":
        """The same with ``size`` functions in the mean curve's basis."""
        mean = (replace(t, basis=t.basis.resized(size)) if t.name == MEAN else t for t in self.mean)
        return replace(self, mean=tuple(mean))

    def carried(self, parameters: Parameters, source: "Structure") -> Parameters:
        """The nearest θ here to one of ``source``, which has other bases or a simpler noise."""
        mean = [
            new.basis.overlap(old.basis) @ parameters.flat[source.layout.parts[old.name].span]
            for new, old in zip(self.mean, source.mean, strict=True)
        ]
        factor = parameters.factor @ self.basis.overlap(source.basis).T
        noise = np.zeros(self.layout.n_noise)
        noise[: len(parameters.noise)] = parameters.noise
        return Parameters.of(self.layout, factor, np.concatenate([[], *mean]), noise)

    @cached_property
    def _own_terms(self) -> tuple[Term, ...]:
        """The terms that need columns of their own."""
        shared = self.mean and (self.mean[0].basis, self.mean[0].by) == (self.basis, None)
        return self.mean[1:] if shared else self.mean
