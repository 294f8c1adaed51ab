"""The options of ``FunctionalRegression``, checked once."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from reml_manifold.errors import InputError, Option
from reml_manifold.estimators.fpca import FunctionalPCA
from reml_manifold.regression.risks import RISKS, Risk

_CHOICES = {
    # Splines are no choice: the candidates must be nested, each the start of the next.
    "basis": ("auto", "cosine", "fourier", "eigen"),
    "rule": ("calibrated", "paper"),
    "route": ("auto", "grid", "fpca"),
    "family": ("auto", "gaussian", "binomial"),
}


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters, as they stood when it was fitted."""

    basis: str
    risk: Risk
    rule: str
    shrinkage: str | float
    dimension: int | None
    route: str
    fpca: FunctionalPCA | None
    domain: Any
    robust: str | bool
    family: str

    def __post_init__(self) -> None:
        choices = _CHOICES | ({"risk": RISKS} if isinstance(self.risk, str) else {})
        for name, allowed in choices.items():
            self._require(name, getattr(self, name) in allowed, f"one of {list(allowed)}")
        shrinkage, dimension = self.shrinkage, self.dimension
        is_share = isinstance(shrinkage, Real) and 0 <= shrinkage < np.inf
        self._require("shrinkage", is_share or shrinkage == "auto", "'auto' or a number from 0 up")
        is_count = isinstance(dimension, Integral) and dimension >= 1
        self._require("dimension", is_count or dimension is None, "a whole number from 1")
        is_flag = isinstance(self.robust, bool | np.bool_)
        self._require("robust", is_flag or str(self.robust) == "auto", "'auto', True or False")
        self._require("fpca", isinstance(self.fpca, FunctionalPCA | None), "a FunctionalPCA")
        if self.route == "grid" and self.needs_fpca:
            cause = Option("basis", "'eigen'") if self.fpca is None else Option("fpca", "")
            raise InputError(
                Option("route", "'grid'"),
                " cannot use ",
                cause,
                "; set ",
                Option("route", "'fpca'"),
            )

    @property
    def needs_fpca(self) -> bool:
        """Whether the options ask for a REML fit, whatever the design."""
        return self.route == "fpca" or self.basis == "eigen" or self.fpca is not None

    @property
    def is_tuned(self) -> bool:
        """Whether REML chooses the damping."""
        return self.shrinkage == "auto" and self.rule != "paper"

    @property
    def screens_grid(self) -> bool:
        """Whether the grid route sets slips aside. The paper's rule takes the data as they are."""
        return self.rule != "paper" if self.robust == "auto" else bool(self.robust)

    def _require(self, name: str, is_valid: bool, wanted: str) -> None:
        if not is_valid:
            raise InputError(Option(name), f" must be {wanted}, got {getattr(self, name)!r}")
