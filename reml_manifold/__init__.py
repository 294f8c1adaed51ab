"""Principal components of sparse, noisy curves by REML on the Stiefel manifold.

Names load on first use, so the solvers never pay for scikit-learn, matplotlib or Dask, and the
command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # Editors and type checkers cannot follow the lazy loading below.
    from reml_manifold import plots as plots
    from reml_manifold.bases import BSplineBasis as BSplineBasis
    from reml_manifold.bases import FourierBasis as FourierBasis
    from reml_manifold.bench import catalogue as catalogue
    from reml_manifold.bench.checks import check_derivatives as check_derivatives
    from reml_manifold.bench.checks import hessian_spectrum as hessian_spectrum
    from reml_manifold.bench.comparison import compare as compare
    from reml_manifold.bench.suite import benchmark as benchmark
    from reml_manifold.data.curves import Curves as Curves
    from reml_manifold.data.curves import as_curves as as_curves
    from reml_manifold.data.partitions import Partitions as Partitions
    from reml_manifold.data.simulation import Truth as Truth
    from reml_manifold.data.simulation import simulate as simulate
    from reml_manifold.data.simulation import simulate_matrix as simulate_matrix
    from reml_manifold.errors import InputError as InputError
    from reml_manifold.errors import InputWarning as InputWarning
    from reml_manifold.estimators.fpca import FunctionalPCA as FunctionalPCA
    from reml_manifold.estimators.spiked import SpikedPCA as SpikedPCA
    from reml_manifold.io.reading import read_curves as read_curves
    from reml_manifold.io.reading import read_outcomes as read_outcomes
    from reml_manifold.loading import load as load
    from reml_manifold.optimizers.base import Result as Result
    from reml_manifold.optimizers.lbfgs import LBFGS as LBFGS
    from reml_manifold.optimizers.newton import Newton as Newton
    from reml_manifold.optimizers.score_newton import ScoreNewton as ScoreNewton
    from reml_manifold.optimizers.stock import ConjugateGradient as ConjugateGradient
    from reml_manifold.optimizers.stock import TrustRegions as TrustRegions
    from reml_manifold.regression import FunctionalRegression as FunctionalRegression
    from reml_manifold.riemannian.builders import dense_problem as dense_problem
    from reml_manifold.riemannian.builders import matrix_problem as matrix_problem
    from reml_manifold.riemannian.builders import sparse_problem as sparse_problem
    from reml_manifold.riemannian.canonical import CanonicalStiefel as CanonicalStiefel
    from reml_manifold.riemannian.problem import RemlProblem as RemlProblem
    from reml_manifold.riemannian.theory import efficient_score as efficient_score
    from reml_manifold.riemannian.theory import expected_hessian as expected_hessian
    from reml_manifold.riemannian.theory import expected_problem as expected_problem
    from reml_manifold.riemannian.theory import inverse_expected_hessian as inverse_expected_hessian
    from reml_manifold.riemannian.theory import kl_divergence as kl_divergence
    from reml_manifold.riemannian.theory import one_step_estimator as one_step_estimator

_MODULES = {
    "InputError": "errors",
    "InputWarning": "errors",
    "Curves": "data.curves",
    "Partitions": "data.partitions",
    "as_curves": "data.curves",
    "read_curves": "io.reading",
    "read_outcomes": "io.reading",
    "BSplineBasis": "bases",
    "FourierBasis": "bases",
    "Truth": "data.simulation",
    "simulate": "data.simulation",
    "simulate_matrix": "data.simulation",
    "FunctionalRegression": "regression",
    "sparse_problem": "riemannian.builders",
    "dense_problem": "riemannian.builders",
    "matrix_problem": "riemannian.builders",
    "RemlProblem": "riemannian.problem",
    "CanonicalStiefel": "riemannian.canonical",
    "expected_problem": "riemannian.theory",
    "kl_divergence": "riemannian.theory",
    "expected_hessian": "riemannian.theory",
    "inverse_expected_hessian": "riemannian.theory",
    "efficient_score": "riemannian.theory",
    "one_step_estimator": "riemannian.theory",
    "Newton": "optimizers.newton",
    "ScoreNewton": "optimizers.score_newton",
    "LBFGS": "optimizers.lbfgs",
    "TrustRegions": "optimizers.stock",
    "ConjugateGradient": "optimizers.stock",
    "Result": "optimizers.base",
    "compare": "bench.comparison",
    "benchmark": "bench.suite",
    "check_derivatives": "bench.checks",
    "hessian_spectrum": "bench.checks",
    "FunctionalPCA": "estimators.fpca",
    "SpikedPCA": "estimators.spiked",
    "load": "loading",
}

_NAMESPACES = {"plots": "plots", "catalogue": "bench.catalogue"}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name in _NAMESPACES:
        return import_module(f"{__name__}.{_NAMESPACES[name]}")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_NAMESPACES})
