"""What the user fixed, checked once; everything else is chosen from the data."""

import os
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from reml_manifold.bases import Basis, make_basis
from reml_manifold.data.extent import Extent
from reml_manifold.errors import InputError, Option
from reml_manifold.losses.objective import Smoothing, smoothing_of
from reml_manifold.losses.observations import FAMILIES
from reml_manifold.losses.structure import Structure
from reml_manifold.optimizers.names import SOLVERS
from reml_manifold.riemannian.builders import check_curve_model, check_noise_variance

_MOST_POWER = 5


@dataclass(frozen=True)
class Settings:
    """The options of ``FunctionalPCA``. None leaves a choice to the data."""

    rank: int | None
    variance_share: float | None
    n_basis: int | None
    smoothing: Smoothing | None
    basis: Basis
    basis_is_open: bool
    domain: Any
    family: str
    power: float | None
    predictive: str
    robust: bool
    fit_mean: bool
    noise_variance: float | None
    criterion: str
    solver: str
    n_jobs: int

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Settings":
        """Check the estimator's parameters, and refuse any that is wrong or past a limit."""
        rank, n_basis = options["n_components"], options["n_basis"]
        is_open = n_basis is None and not isinstance(options["basis"], Basis)
        basis = make_basis(options["basis"], 1 if is_open else n_basis)
        n_basis = None if is_open else basis.size
        share = float(rank) if isinstance(rank, Real) and 0 < float(rank) < 1 else None
        rank = None if share else rank
        if rank is not None:
            check_curve_model(rank, n_basis or rank)
        choices = {"criterion": ["cv", "bic"], "solver": list(SOLVERS), "family": list(FAMILIES)}
        for name, known in (choices | {"predictive": ["auto", "same"]}).items():
            if options[name] not in known:
                raise InputError(Option(name), f" must be one of {known}, got {options[name]!r}")
        smoothing, robust = options["smoothing"], options["robust"]
        smoothing = None if str(smoothing) == "auto" else smoothing_of(smoothing)
        if not (isinstance(robust, bool | np.bool_) or str(robust) == "auto"):
            raise InputError(Option("robust"), f" must be 'auto', True or False, got {robust!r}")
        if not isinstance(fit_mean := options["fit_mean"], bool | np.bool_ | int):
            raise InputError(Option("fit_mean"), f" must be True or False, got {fit_mean!r}")
        if robust == "auto":  # The paper's estimator takes the data as they are.
            robust = smoothing is None or any(smoothing.values())
        return cls(
            rank=None if rank is None else int(rank),
            variance_share=share,
            n_basis=n_basis,
            smoothing=smoothing,
            basis=basis,
            basis_is_open=options["basis"] == "bspline",
            domain=options["domain"],
            family=options["family"],
            power=_power(options["scale"]),
            predictive=options["predictive"],
            robust=bool(robust),
            fit_mean=bool(fit_mean),
            noise_variance=options["noise_variance"],
            criterion=options["criterion"],
            solver=options["solver"],
            n_jobs=_count_threads(options["n_jobs"]),
        )

    @property
    def is_fixed(self) -> bool:
        """Whether both the rank and the basis are given, so that there is nothing to compare."""
        return self.rank is not None and self.n_basis is not None

    @property
    def may_warp(self) -> bool:
        """Whether the knots may follow the design. Given weights are meant for equal knots."""
        return self.smoothing is None and self.basis_is_open

    @property
    def chooses_scale(self) -> bool:
        """Whether other scales are tried. A given noise or a zero mean holds on one alone."""
        is_paper = self.smoothing is not None and not any(self.smoothing.values())
        is_bound = is_paper or self.noise_variance is not None or not self.fit_mean
        return self.power is None or (
            self.power == 1 and self.predictive == "auto" and not is_bound
        )

    def structure(self, extent: Extent) -> Structure:
        """The model's form for these curves, up to the size of its basis. Some are refused."""
        scaling = extent.standardisation(self.domain, self.fit_mean)
        check_noise_variance(self.noise_variance, extent)
        observation = FAMILIES[self.family].for_data(extent, scaling.spread, self.noise_variance)
        return Structure.plain(scaling, self.basis, self.fit_mean, observation)


def _power(scale: Any) -> float | None:
    """The power of a scale, with 0 for the logarithm; or None where it is to be chosen."""
    named = {"identity": 1.0, "log": 0.0, "auto": None}
    if isinstance(scale, str) and scale in named:
        return named[scale]
    if isinstance(scale, bool) or not (
        isinstance(scale, Real) and abs(float(scale)) <= _MOST_POWER
    ):
        raise InputError(
            Option("scale"),
            f" must be one of {list(named)}, or a power of size {_MOST_POWER} at most; "
            f"got {scale!r}",
        )
    return float(scale)


def _count_threads(n_jobs: Any) -> int:
    """As in scikit-learn: None is one thread, -1 one on each core, and -2 one fewer."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(
            Option("n_jobs"), f" must be a number of threads, or -1 for all; got {n_jobs!r}"
        )
    count = int(n_jobs)
    return count if count > 0 else max((os.cpu_count() or 1) + 1 + count, 1)
