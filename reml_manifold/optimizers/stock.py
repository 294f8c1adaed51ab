"""Pymanopt's trust regions and conjugate gradient, set up round their traps.

Each runs Pymanopt's own algorithm. Its stopping test, which it calls once an iteration, is
replaced by ours: that supplies the history, the callback and the limits that it would ignore.
"""

from typing import Any

import numpy as np
import pymanopt

from reml_manifold.optimizers.base import Run, Solver
from reml_manifold.optimizers.line_search import InterpolatingSearch


class TrustRegions(Solver):
    """Pymanopt's trust regions, with the options and the result of :class:`Solver`."""

    def _iterate(self, run: Run) -> None:
        def check(*, gradient_norm: float, **_: Any) -> str | None:
            point, cost = run.accepted
            moved = point is not run.point and self._min_step_size > 0
            run.record(point, cost, gradient_norm, _distance(point, run.point) if moved else np.inf)
            return run.reason

        optimizer = pymanopt.optimizers.TrustRegions(verbosity=0)
        optimizer._check_stopping_criterion = check
        # An exact preconditioner leaves no residual, and a second inner step would divide by it.
        try:
            optimizer.run(run, initial_point=run.point, mininner=0)
        except np.linalg.LinAlgError:  # Its inner iteration overflowed, and the retraction refused.
            run.stop("Terminated - the trust-region step is not finite.")


class ConjugateGradient(Solver):
    """Pymanopt's conjugate gradient, with the options and the result of :class:`Solver`."""

    patience = 200

    def _iterate(self, run: Run) -> None:
        def check(*, iteration: int, gradient_norm: float, step_size: float, **_: Any) -> Any:
            if iteration > 1 and run.reason is None:
                run.record(*run.accepted, gradient_norm, step_size)
            return run.reason

        optimizer = pymanopt.optimizers.ConjugateGradient(verbosity=0)
        optimizer._check_stopping_criterion = check
        optimizer.line_searcher = InterpolatingSearch(run)
        # It divides by the new gradient's norm before it asks whether to stop.
        try:
            with np.errstate(divide="ignore", invalid="ignore"):
                optimizer.run(run, initial_point=run.point, reuse_line_searcher=True)
        except ZeroDivisionError:
            run.move_to(*run.accepted)
            if run.reason is None:
                raise


def _distance(first: Any, second: Any) -> float:
    """The length of the chord between two points, which may be nested lists of arrays."""
    if isinstance(first, np.ndarray):
        return float(np.linalg.norm(first - second))
    return float(np.linalg.norm(list(map(_distance, first, second))))
