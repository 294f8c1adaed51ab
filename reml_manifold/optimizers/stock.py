"""Pymanopt's trust regions and conjugate gradient, set up round their traps.

Each runs Pymanopt's own algorithm. Its stopping test, which it calls once an iteration, is
replaced by ours: that supplies the history, the callback and the limits that it would ignore.
"""

from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import pymanopt
from pymanopt.optimizers.conjugate_gradient import BETA_RULES

from reml_manifold.errors import InputError, Option
from reml_manifold.optimizers.base import Result, Run, Solver
from reml_manifold.optimizers.derivatives import flattened
from reml_manifold.optimizers.line_search import NO_DESCENT, InterpolatingSearch
from reml_manifold.optimizers.tangent import TangentChart


class _Oracles:
    """A run as Pymanopt's algorithms see it. They take gradients at the points that they accept."""

    def __init__(self, run: Run) -> None:
        self._run, self.manifold, self._tangent = run, run.manifold, run.tangent
        self._costed = self.accepted = run.point, run.value

    def cost(self, point: Any) -> float:
        if point is not self._costed[0]:
            self._costed = point, self._run.cost(point)
        return self._costed[1]

    def riemannian_gradient(self, point: Any) -> Any:
        self.accepted = point, self.cost(point)
        return self._at(point).gradient

    def riemannian_hessian(self, point: Any, tangent_vector: Any) -> Any:
        return self._at(point).hessian_product(tangent_vector)

    def preconditioner(self, point: Any, tangent_vector: Any) -> Any:
        return self._at(point).precondition(tangent_vector)

    def _at(self, point: Any) -> TangentChart:
        if point is not self._tangent.point:
            self._tangent = TangentChart(self._run, point, self._run.solver.second_order)
        return self._tangent


class TrustRegions(Solver):
    """Pymanopt's trust regions, with the options and the result of :class:`Solver`.

    Parameters
    ----------
    miniter : int, optional
        Iterations before a small gradient can end the run: by default 3 with ``use_rand``, which
        needs them to leave a saddle, and otherwise 0.
    kappa, theta, rho_prime, use_rand, rho_regularization
        As in ``pymanopt.optimizers.TrustRegions``.
    **options
        As for :class:`Solver`.
    """

    second_order = True

    def __init__(
        self,
        miniter: int | None = None,
        kappa: float = 0.1,
        theta: float = 1.0,
        rho_prime: float = 0.1,
        use_rand: bool = False,
        rho_regularization: float = 1e3,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self._min_iterations = 3 * use_rand if miniter is None else miniter
        self._settings = kappa, theta, rho_prime, use_rand, rho_regularization

    def run(
        self,
        problem: pymanopt.Problem,
        *,
        initial_point: Any = None,
        mininner: int = 0,
        maxinner: int | None = None,
        Delta_bar: float | None = None,
        Delta0: float | None = None,
    ) -> Result:
        """Minimise, with Pymanopt's limits on the inner iterations and on the radius.

        ``mininner`` is 0 where Pymanopt has 1: an exact preconditioner leaves no residual, and a
        second inner step would divide by it.
        """
        iterate = partial(
            self._iterate, mininner=mininner, maxinner=maxinner, Delta_bar=Delta_bar, Delta0=Delta0
        )
        return self._run(problem, initial_point, iterate)

    def _iterate(self, run: Run, **limits: Any) -> None:
        def check(*, gradient_norm: float, **_: Any) -> str | None:
            (point, cost), size = oracles.accepted, np.inf
            if point is not run.point and self._min_step_size > 0:
                size = float(np.linalg.norm(flattened(point) - flattened(run.point)))
            run.record(point, cost, gradient_norm, size)
            return run.reason

        oracles = _Oracles(run)
        optimizer = pymanopt.optimizers.TrustRegions(0, *self._settings, verbosity=0)
        optimizer._check_stopping_criterion = check
        try:
            optimizer.run(oracles, initial_point=run.point, **limits)
        except np.linalg.LinAlgError:  # Its inner iteration overflowed, and the retraction refused.
            run.stop("Terminated - the trust-region step is not finite.")


class ConjugateGradient(Solver):
    """Pymanopt's conjugate gradient, with the options and the result of :class:`Solver`.

    Parameters
    ----------
    beta_rule, orth_value
        As in ``pymanopt.optimizers.ConjugateGradient``.
    line_searcher : optional
        One of Pymanopt's, or your own. The default interpolates, and works from warm starts.
    **options
        As for :class:`Solver`.
    """

    patience = 200

    def __init__(
        self,
        beta_rule: str = "HestenesStiefel",
        orth_value: float = np.inf,
        line_searcher: Any = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if beta_rule not in BETA_RULES:
            known = ", ".join(BETA_RULES)
            raise InputError(Option("beta_rule"), f" must be one of {known}; got {beta_rule!r}")
        self._settings, self._line_searcher = (beta_rule, orth_value), line_searcher
        self._searcher_in_use, self._step_length = None, 1.0

    def run(
        self,
        problem: pymanopt.Problem,
        *,
        initial_point: Any = None,
        reuse_line_searcher: bool = False,
    ) -> Result:
        """Minimise. With ``reuse_line_searcher``, the search keeps what the last run taught it."""
        if not reuse_line_searcher or self._searcher_in_use is None:
            self._searcher_in_use = deepcopy(self._line_searcher)
        if not reuse_line_searcher:
            self._step_length = 1.0
        return self._run(problem, initial_point, self._iterate)

    def _iterate(self, run: Run) -> None:
        def check(*, iteration: int, gradient_norm: float, step_size: float, **_: Any) -> Any:
            if step_size == 0:
                run.stop(NO_DESCENT)
            elif iteration > 1:
                point, cost = oracles.accepted
                run.record(point, cost, gradient_norm, step_size)
            return run.reason

        oracles = _Oracles(run)
        optimizer = pymanopt.optimizers.ConjugateGradient(*self._settings, verbosity=0)
        optimizer._check_stopping_criterion = check
        default = InterpolatingSearch(run, self._step_length)
        optimizer.line_searcher = self._searcher_in_use or default
        # It divides by the new gradient's norm, or by its change, before it asks whether to stop.
        try:
            with np.errstate(divide="ignore", invalid="ignore"):
                optimizer.run(oracles, initial_point=run.point, reuse_line_searcher=True)
        except ZeroDivisionError:
            if oracles.accepted[0] is not run.point:
                run.move_to(*oracles.accepted)
            if run.reason is None:
                run.stop(NO_DESCENT)
        self._step_length = default.length
