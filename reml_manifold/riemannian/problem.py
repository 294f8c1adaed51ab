"""An objective as a Pymanopt problem on Stiefel × Euclidean."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import pymanopt

from reml_manifold.arrays import Array
from reml_manifold.errors import InputError
from reml_manifold.losses.blocks import Block
from reml_manifold.losses.objective import Evaluation, Objective
from reml_manifold.losses.parameters import Parameters
from reml_manifold.losses.reference import reference_objective
from reml_manifold.riemannian.chart import FactorChart
from reml_manifold.riemannian.manifold import ParameterSpace

Point = Sequence[Array]
Derivatives = Literal["analytic", "autograd"]

# Up to this many parameters, forming the Hessian once is cheaper than a few products.
_SMALL = 120


class RemlProblem(pymanopt.Problem):
    """A REML loss as a plain ``pymanopt.Problem``, with its closed-form inverse Hessian.

    A point is ``[B, x]``. B lies on Stiefel(M, r), and x holds ζ = log λ, then log σ² and the
    mean's coefficients where those are estimated. Build one with :func:`sparse_problem`,
    :func:`dense_problem` or :func:`matrix_problem`.
    """

    def __init__(
        self,
        objective: Objective,
        n_components: int,
        start: Callable[[], Parameters],
        *,
        derivatives: Derivatives = "analytic",
        precondition: bool = True,
        metric: str = "euclidean",
    ) -> None:
        if derivatives not in ("analytic", "autograd"):
            raise InputError(f"derivatives must be 'analytic' or 'autograd', got {derivatives!r}")
        self.objective, self.n_components, self.derivatives = objective, n_components, derivatives
        self._start = start
        self._latest: tuple[bytes, Evaluation] | None = None
        self._chart: FactorChart | None = None
        n_basis = objective.loss.n_basis
        self._mean_from = n_components + (objective.log_noise is None)
        size = self._mean_from + n_basis * objective.fit_mean
        manifold = ParameterSpace(n_basis, n_components, size, metric)
        preconditioner = self.inverse_hessian if precondition else None
        if derivatives == "autograd":
            cost = pymanopt.function.autograd(manifold)(self.reference_cost)
            super().__init__(manifold, cost, preconditioner=preconditioner)
            return
        analytic = pymanopt.function.numpy(manifold)
        super().__init__(
            manifold,
            analytic(self._value),
            euclidean_gradient=analytic(self._gradient),
            euclidean_hessian=analytic(self._hessian_product),
            preconditioner=preconditioner,
        )

    @property
    def blocks(self) -> Sequence[Block]:
        """The data as the loss sees them, for losses of your own."""
        return self.objective.loss.blocks

    def initial_point(self) -> list[Array]:
        """A start computed from the data. It is the same at every call."""
        start = self._start()
        return self.point(start.with_factor(start.factor[: self.n_components]))

    def unpack(self, x: Any) -> tuple[Any, Any, Any]:
        """Split the Euclidean factor into ζ, log σ² and β, filling in those that are given."""
        objective, rank = self.objective, self.n_components
        log_noise = x[rank] if objective.log_noise is None else objective.log_noise
        mean = x[self._mean_from :] if objective.fit_mean else np.zeros(objective.loss.n_basis)
        return x[:rank], log_noise, mean

    def reference_cost(self, B: Any, x: Any) -> Any:
        """The cost by the paper's formula, which autograd can differentiate."""
        return reference_objective(self.objective, self.objective.loss.pooled, B, *self.unpack(x))

    def parameters(self, point: Point) -> Parameters:
        """Convert a point to the factor form that the losses use."""
        zeta, log_noise, mean = self.unpack(point[1])
        factor = np.exp(zeta / 2)[:, None] * point[0].T
        return Parameters.of(factor, mean if self.objective.fit_mean else None, log_noise)

    def point(self, parameters: Parameters) -> list[Array]:
        """Convert from the factor form, ordering the eigenvalues from the largest."""
        B, roots = parameters.spectrum()
        zeta = 2 * np.log(np.maximum(roots, 1e-20 * np.exp(parameters.log_noise / 2)))
        return [B, self._pack(zeta, parameters.log_noise, parameters.rows[-1])]

    def check_point(self, point: Point) -> None:
        """Raise ``ValueError`` unless ``point`` lies on the manifold."""
        shapes = [(self.objective.loss.n_basis, self.n_components), (self.manifold.n_euclidean,)]
        if [np.shape(part) for part in point] != shapes:
            raise InputError(f"initial_point must be [B, x] with the shapes {shapes}")
        if not np.abs(point[0].T @ point[0] - np.eye(self.n_components)).max() < 1e-6:
            raise InputError("B in initial_point must have orthonormal columns; take its QR factor")

    def evaluation(self, point: Point) -> Evaluation:
        """The objective at a point. The latest is kept, as solvers ask for much at each."""
        key = _key(point)
        latest = self._latest
        if latest is None or latest[0] != key:
            latest = self._latest = key, Evaluation(self.objective, self.parameters(point))
        return latest[1]

    def remember(self, point: Point, evaluation: Evaluation) -> None:
        """Start from an evaluation at ``point`` that is known already."""
        self._latest = _key(point), evaluation

    def close(self) -> None:
        """Make the problem unusable, and free its data now.

        Pymanopt's wrappers refer back to their problem, so it would otherwise hold the data until
        the next full garbage collection.
        """
        self.__dict__.clear()

    def chart(self, point: Point) -> FactorChart | None:
        """Coordinates for Newton's method, or None where the derivatives are autograd's."""
        return None if self.derivatives == "autograd" else self.chart_of(self.evaluation(point))

    def chart_of(self, evaluation: Evaluation) -> FactorChart:
        """The coordinates round an evaluation. The latest are kept."""
        if self._chart is None or self._chart.evaluation is not evaluation:
            self._chart = FactorChart(evaluation, self.point)
        return self._chart

    def inverse_hessian(self, point: Point, tangent_vector: Point) -> Any:
        """Apply the closed-form inverse of the expected Hessian, in the manifold's metric.

        It is positive definite everywhere, and damped only where eigenvalues tie or vanish.
        """
        B, rank = point[0], self.n_components
        closed = self.chart_of(self.evaluation(point)).closed_form
        gradient, x = self.manifold.to_euclidean_metric(B, tangent_vector[0]), tangent_vector[1]
        inside = B.T @ gradient
        step = B @ ((inside - inside.T) / 2 / closed.rotation_curvature)
        step += closed.solve_outside(gradient) / closed.eigenvalues
        mean = closed.solve_mean(x[self._mean_from :]) if self.objective.fit_mean else None
        zeta = x[:rank] / closed.eigenvalue_curvature
        dx = self._pack(zeta, x[self._mean_from - 1] / closed.noise, mean)
        return self.manifold.projection(point, [step, dx])

    def _pack(self, zeta: Array, log_noise: float, mean: Array | None) -> Array:
        x = np.empty(self.manifold.n_euclidean)
        x[: len(zeta)], x[len(zeta) : self._mean_from] = zeta, log_noise
        if self.objective.fit_mean:
            x[self._mean_from :] = mean
        return x

    def _value(self, B: Array, x: Array) -> float:
        with np.errstate(all="ignore"):
            try:
                value = self.evaluation([B, x]).value
            except np.linalg.LinAlgError:
                return np.inf
        return value if np.isfinite(value) else np.inf

    def _gradient(self, B: Array, x: Array) -> tuple[Array, Array]:
        evaluation = self.evaluation([B, x])
        return self._pull(evaluation.parameters, x, evaluation.gradient)

    def _hessian_product(self, B: Array, x: Array, dB: Array, dx: Array) -> tuple[Array, Array]:
        evaluation, rank = self.evaluation([B, x]), self.n_components
        parameters, roots = evaluation.parameters, np.exp(x[:rank] / 2)
        d_factor = roots[:, None] * dB.T + dx[:rank, None] / 2 * parameters.factor
        d_noise = dx[rank] if self.objective.log_noise is None else 0.0
        direction = np.concatenate([d_factor.ravel(), dx[self._mean_from :], [d_noise]])
        if len(direction) <= _SMALL:
            product = evaluation.hessian @ direction
        else:
            product = evaluation.hessian_product(direction)
        in_B, in_x = self._pull(parameters, x, product)
        slope = parameters.as_rows(evaluation.gradient)[:rank]
        in_x[:rank] += np.vecdot(slope, d_factor) / 2
        return in_B + slope.T * (roots * dx[:rank] / 2), in_x

    def _pull(self, parameters: Parameters, x: Array, flat: Array) -> tuple[Array, Array]:
        """The chain rule from θ to (B, x)."""
        rows, rank = parameters.as_rows(flat), self.n_components
        in_zeta = np.vecdot(rows[:rank], parameters.factor) / 2
        return rows[:rank].T * np.exp(x[:rank] / 2), self._pack(in_zeta, flat[-1], rows[-1])


def _key(point: Point) -> bytes:
    return point[0].tobytes() + point[1].tobytes()
