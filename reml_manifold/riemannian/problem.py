"""An objective as a Pymanopt problem on Stiefel × Euclidean."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import pymanopt

from reml_manifold.arrays import Array
from reml_manifold.errors import InputError, Option
from reml_manifold.losses.blocks import Block
from reml_manifold.losses.layout import Parameters
from reml_manifold.losses.objective import Evaluation, Objective
from reml_manifold.losses.reference import reference_objective
from reml_manifold.riemannian.chart import FactorChart
from reml_manifold.riemannian.manifold import ParameterSpace
from reml_manifold.riemannian.minibatches import Members
from reml_manifold.riemannian.points import (
    Point,
    key_of,
    pull_back,
    to_direction,
    to_parameters,
    to_point,
)
from reml_manifold.riemannian.traced import Term, Traced

Derivatives = Literal["analytic", "autograd"]

# Up to this many parameters, forming the Hessian once is cheaper than a few products.
_SMALL = 120


class RemlProblem(pymanopt.Problem):
    """A REML loss as a plain ``pymanopt.Problem``, with its closed-form inverse Hessian.

    A point is ``[B, x]``. B lies on Stiefel(M, r), and x holds ζ = log λ, then log σ² and the
    mean's coefficients where those are estimated. Build one with :func:`sparse_problem`,
    :func:`dense_problem` or :func:`matrix_problem`.
    """

    # The cost and its derivatives are methods. Pymanopt's constructor would wrap them in closures
    # that refer back to the problem, and so hold its data until a full garbage collection.

    chart_class = FactorChart
    optimum: float | None = None
    """The best known cost, which the catalogue's problems have."""

    def __init__(
        self,
        objective: Objective,
        n_components: int,
        start: Callable[[], Parameters],
        *,
        derivatives: Derivatives = "analytic",
        precondition: bool = True,
        metric: str = "euclidean",
        retraction: str | None = None,
        members: Members | None = None,
    ) -> None:
        if derivatives not in ("analytic", "autograd"):
            raise InputError(
                Option("derivatives"), f" must be 'analytic' or 'autograd', got {derivatives!r}"
            )
        self.objective, self.n_components, self.derivatives = objective, n_components, derivatives
        self.layout, self.precondition, self._start = objective.layout, precondition, start
        size = n_components + self.layout.n_euclidean
        self.manifold = ParameterSpace(self.layout.n_basis, n_components, size, metric, retraction)
        self.penalties: tuple[Term, ...] = ()
        self._members = members
        self._traced: Traced | None = None
        self._latest: tuple[bytes, Evaluation] | None = None
        self._chart: FactorChart | None = None

    def cost(self, point: Point) -> float:
        """The objective, or infinity where it overflows."""
        with np.errstate(all="ignore"):
            try:
                value = self.evaluation(point).value if self.derivatives == "analytic" else 0.0
                value += 0.0 if self._is_tuned else self._rest.value(point)
            except np.linalg.LinAlgError:
                return np.inf
        return value if np.isfinite(value) else np.inf

    def euclidean_gradient(self, point: Point) -> list[Array]:
        """The gradient in B and in x."""
        if self.derivatives == "autograd":
            return [part.copy() for part in self._rest.gradient(point)]
        evaluation = self.evaluation(point)
        tuned = pull_back(point, evaluation.parameters, evaluation.gradient)
        return list(map(np.add, tuned, self._rest.gradient(point))) if self.penalties else tuned

    def euclidean_hessian(self, point: Point, tangent_vector: Point) -> list[Array]:
        """The derivative of that gradient along a tangent vector."""
        if self._is_tuned:
            return self._tuned_product(point, tangent_vector)
        traced = self._rest.hessian_product(point, tangent_vector)
        if self.derivatives == "autograd":
            return list(traced)
        return list(map(np.add, self._tuned_product(point, tangent_vector), traced))

    def _tuned_product(self, point: Point, tangent_vector: Point) -> list[Array]:
        evaluation, rank = self.evaluation(point), self.n_components
        parameters, factor_of = evaluation.parameters, self.layout.factor_of
        direction = to_direction(point, parameters, tangent_vector)
        if len(direction) <= _SMALL:
            product = evaluation.hessian @ direction
        else:
            product = evaluation.hessian_product(direction)
        in_B, in_x = pull_back(point, parameters, product)
        # W is not linear in (B, ζ), so the gradient in W enters too.
        slope = factor_of(evaluation.gradient)
        in_x[:rank] += np.vecdot(slope, factor_of(direction)) / 2
        return [in_B + slope.T * (np.exp(point[1][:rank] / 2) * tangent_vector[1][:rank] / 2), in_x]

    def riemannian_gradient(self, point: Point) -> Any:
        """The gradient in the manifold's metric."""
        return self.manifold.euclidean_to_riemannian_gradient(point, self.euclidean_gradient(point))

    def riemannian_hessian(self, point: Point, tangent_vector: Point) -> Any:
        """The Hessian in the manifold's metric, times a tangent vector."""
        gradient, product = (
            self.euclidean_gradient(point),
            self.euclidean_hessian(point, tangent_vector),
        )
        return self.manifold.euclidean_to_riemannian_hessian(
            point, gradient, product, tangent_vector
        )

    def preconditioner(self, point: Point, tangent_vector: Point) -> Any:
        """:meth:`inverse_hessian`, or the identity where the problem is not preconditioned."""
        return self.inverse_hessian(point, tangent_vector) if self.precondition else tangent_vector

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
        dx = np.append(x[:rank] / closed.eigenvalue_curvature, closed.solve_euclidean(x[rank:]))
        return self.manifold.projection(point, [step, dx])

    @property
    def blocks(self) -> Sequence[Block]:
        """The data as the loss sees them, for losses of your own."""
        return self.objective.loss.blocks

    def initial_point(self) -> list[Array]:
        """A start computed from the data. It is the same at every call."""
        start = self._start()
        return to_point(start.with_factor(start.factor[: self.n_components]))

    def unpack(self, x: Any) -> tuple[Any, Any, Any]:
        """Split the Euclidean factor into ζ, log σ² and β, filling in those that are given."""
        layout, (zeta, rest) = self.layout, (x[: self.n_components], x[self.n_components :])
        log_noise = rest[layout.noise]
        if layout.n_noise == 1:
            log_noise = log_noise[0]
        elif not layout.n_noise:
            given = layout.observation.level(np.zeros(0))
            log_noise = np.log(given) if given else -np.inf
        return zeta, log_noise, rest[layout.mean] if layout.n_mean else np.zeros(layout.n_basis)

    def reference_cost(self, B: Any, x: Any) -> Any:
        """The cost by the paper's formula, which autograd can differentiate."""
        cost = reference_objective(self.objective, self.objective.loss.pooled, B, *self.unpack(x))
        return sum((penalty(B, x) for penalty in self.penalties), cost)

    def parameters(self, point: Point) -> Parameters:
        """Convert a point to the factor form that the losses use."""
        return to_parameters(point, self.layout)

    def point(self, parameters: Parameters) -> list[Array]:
        """Convert from the factor form, ordering the eigenvalues from the largest."""
        return to_point(parameters)

    def check_point(self, point: Point) -> None:
        """Raise ``InputError`` unless ``point`` lies on the manifold."""
        shapes = [(self.layout.n_basis, self.n_components), (self.manifold.n_euclidean,)]
        if [np.shape(part) for part in point] != shapes:
            raise InputError(Option("initial_point"), f" must be [B, x] with the shapes {shapes}")
        if not np.abs(point[0].T @ point[0] - np.eye(self.n_components)).max() < 1e-6:
            advice = " must have orthonormal columns; take its QR factor"
            raise InputError("B in ", Option("initial_point"), advice)

    def evaluation(self, point: Point) -> Evaluation:
        """The objective at a point. The latest is kept, as solvers ask for much at each."""
        key, latest = key_of(point), self._latest
        if latest is None or latest[0] != key:
            latest = self._latest = key, self.objective.at(self.parameters(point))
        return latest[1]

    def remember(self, point: Point, evaluation: Evaluation) -> None:
        """Start from an evaluation at ``point`` that is known already."""
        self._latest = key_of(point), evaluation

    def chart(self, point: Point) -> FactorChart | None:
        """Coordinates for Newton's method, or None where any derivatives are autograd's."""
        return self.chart_of(self.evaluation(point)) if self._is_tuned else None

    def chart_of(self, evaluation: Evaluation) -> FactorChart:
        """The coordinates round an evaluation. The latest are kept."""
        if self._chart is None or self._chart.evaluation is not evaluation:
            self._chart = self.chart_class(evaluation)
        return self._chart

    def gradient_in(self, chart: FactorChart, step: Array, point: Point) -> Array:
        """The gradient at the ``point`` that ``step`` leads to, in the coordinates of ``chart``."""
        evaluation, moved = self.evaluation(point), chart.parameters.moved(chart.push(step))
        # The point's W is the moved one, turned so that its columns are orthogonal.
        left, _, right = np.linalg.svd(moved.factor @ evaluation.parameters.factor.T)
        gradient = evaluation.gradient.copy()
        rows = self.layout.factor_of(gradient)
        rows[...] = left @ right @ rows
        return chart.pull(gradient)

    @property
    def n_curves(self) -> int:
        """How many curves, or rows of the matrix, :meth:`batch` can choose from."""
        return len(self._known_members.positions)

    def with_penalty(self, function: Term) -> "RemlProblem":
        """A new problem, with ``function(B, x)`` added to the cost.

        Write the function in ``autograd.numpy``. Only it is traced: the loss keeps its tuned
        derivatives, and the closed form stays the preconditioner. The new problem has no chart,
        which would reorder the components and change their signs.
        """
        if not callable(function):
            raise InputError(f"the penalty must be a function of B and x, got {function!r}")
        trial = [np.eye(self.layout.n_basis, self.n_components), np.ones(self.manifold.n_euclidean)]
        with np.errstate(all="ignore"):
            value = function(*trial)
        if np.ndim(value) or np.asarray(value).dtype.kind not in "iuf":
            raise InputError(f"the penalty must return one real number, got {value!r}")
        return self._variant(penalties=(*self.penalties, function))

    def batch(self, indices: Any) -> "RemlProblem":
        """The same problem on the curves at some positions, which may repeat; or under a mask.

        Its cost is the mean of their losses, weighted as they are, plus the penalties of the
        whole. So without weights, a random batch's gradient is unbiased. The manifold, the
        domain and the default start stay as they are.
        """
        members, whole = self._known_members.chosen(indices), self.objective
        loss = members.loss_of(members.positions)
        share = loss.n_curves / whole.loss.n_curves
        smoothing = {name: share * weight for name, weight in whole.smoothing.items()}
        objective = Objective(loss, smoothing, whole.log_noise_floor)
        return self._variant(objective=objective, _members=members)

    def __getstate__(self) -> dict[str, Any]:
        """Everything but what is cached at the latest point."""
        return vars(self) | {"_latest": None, "_chart": None, "_traced": None}

    def _variant(self, **changes: Any) -> "RemlProblem":
        problem: Any = object.__new__(type(self))
        problem.__dict__.update(self.__getstate__(), optimum=None, **changes)
        return problem

    @property
    def _known_members(self) -> Members:
        if self._members is None:
            raise InputError("this problem has no curves to choose from; use one from a builder")
        return self._members

    @property
    def _is_tuned(self) -> bool:
        return self.derivatives == "analytic" and not self.penalties

    @property
    def _rest(self) -> Traced:
        """The part of the cost that is left to autograd."""
        if self._traced is None:
            is_tuned = self.derivatives == "analytic"
            self._traced = Traced(self.penalties if is_tuned else [self.reference_cost])
        return self._traced
