"""Principal components of sparse, noisy curves by REML on the Stiefel manifold.

Names load on first use, so the solvers never pay for scikit-learn, matplotlib or Dask, and the
command line starts at once.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "Curves": "data.curves",
    "Partitions": "data.partitions",
    "as_curves": "data.curves",
    "read_curves": "files.reading",
    "read_outcomes": "files.reading",
    "BSplineBasis": "data.bases",
    "FourierBasis": "data.bases",
    "Truth": "data.simulation",
    "simulate": "data.simulation",
    "simulate_matrix": "data.simulation",
    "FunctionalRegression": "estimators.regression",
    "sparse_problem": "problems.builders",
    "dense_problem": "problems.builders",
    "matrix_problem": "problems.builders",
    "RemlProblem": "problems.problem",
    "CanonicalStiefel": "problems.canonical",
    "expected_problem": "problems.theory",
    "kl_divergence": "problems.theory",
    "expected_hessian": "problems.theory",
    "inverse_expected_hessian": "problems.theory",
    "efficient_score": "problems.theory",
    "one_step_estimator": "problems.theory",
    "Newton": "optimizers.newton",
    "ScoreNewton": "optimizers.score_newton",
    "TrustRegions": "optimizers.stock",
    "ConjugateGradient": "optimizers.stock",
    "Result": "optimizers.base",
    "compare": "optimizers.comparison",
    "FunctionalPCA": "estimators.fpca",
    "SpikedPCA": "estimators.spiked",
    "load": "estimators.storage",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(f"{__name__}.plots")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "plots"})
