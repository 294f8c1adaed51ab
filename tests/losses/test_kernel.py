"""The general loss against dense Gaussian algebra and autograd, and the kernel against itself."""

from dataclasses import dataclass, replace

import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reml_manifold as rm
from reml_manifold.data.collection import InMemory
from reml_manifold.data.extent import Extent
from reml_manifold.data.scaling import Scaling
from reml_manifold.losses.grouping import each_block
from reml_manifold.losses.kernel import BlockLikelihood
from reml_manifold.losses.layout import Parameters
from reml_manifold.losses.objective import Objective
from reml_manifold.losses.observations import Gaussian
from reml_manifold.losses.structure import Structure, Term
from reml_manifold.losses.totals import StoredLoss, StreamedLoss
from reml_manifold.riemannian.problem import RemlProblem


@dataclass(frozen=True)
class Drifting(Gaussian):
    """A log variance that is quadratic in time, with a penalty on its bend."""

    roughness_root = np.array([[0.0, 0.0, 1.0]])

    def design(self, times):
        return np.stack([times**0, times - 0.5, (times - 0.5) ** 2])

    def alike(self, curves):
        return "none" if "standard_error" in curves.columns else "same time"


BASIS, SCALING = rm.BSplineBasis(6), Scaling((0, 1), 0.5, 2.0)
PLAIN = Structure.plain(SCALING, BASIS, True, Gaussian())
DESIGNS = {
    "sparse": {"n_points": (1, 8)},
    "long": {"n_points": (5, 24)},
    "grid": {"n_points": 14, "grid": True},
}
MEANS = {
    "zero": (),
    "shared": (Term("mean", BASIS),),
    "own": (Term("mean", rm.BSplineBasis(knots=[0.1, 0.2, 0.6])),),
    "two terms": (Term("mean", BASIS), Term("dose", rm.BSplineBasis(4), by="dose")),
}
NOISES = {"estimated": Gaussian(), "given": Gaussian(0.3), "drifting": Drifting()}


@st.composite
def cases(draw):
    """Curves, a model's form, and a value of θ."""
    design, mean, noise = (draw(st.sampled_from(list(kind))) for kind in (DESIGNS, MEANS, NOISES))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    curves = rm.simulate(18, **DESIGNS[design], seed=rng).curves
    columns = {"dose": rng.normal(size=len(curves.values))}
    if draw(st.booleans()):
        columns["standard_error"] = 10 ** rng.uniform(-1.5, 0.5, len(curves.values))
    weights = rng.uniform(0.2, 3, len(curves)) if draw(st.booleans()) else None
    structure = Structure(SCALING, BASIS, MEANS[mean], NOISES[noise])
    size = structure.layout.n_euclidean + draw(st.integers(1, 3)) * BASIS.size
    theta = Parameters(rng.normal(0, 0.7, size), structure.layout).orthogonal()
    return replace(curves, columns=columns, weights=weights), structure, theta


def dense_loss(curves, structure, flat):
    """Σ wᵢ ½ (eᵀΣ⁻¹e + log|Σ|), curve by curve, from the raw measurements alone."""
    layout, observation, total = structure.layout, structure.observation, 0.0
    W = anp.reshape(flat[layout.factor], (-1, BASIS.size)).T
    for i in range(len(curves)):
        own = curves[[i]]
        t, e = own.times, (own.values - 0.5) / 2
        for term in structure.mean:
            level = anp.dot(term.basis(t), flat[layout.parts[term.name].span])
            e = e - level * (own.columns[term.by] if term.by else 1)
        noise = observation.given_variance
        if noise is None:
            noise = anp.exp(anp.dot(flat[layout.noise], observation.design(t)))
        known = (own.columns.get("standard_error", 0 * t) / 2) ** 2
        U = anp.dot(BASIS(t), W)
        covariance = anp.dot(U, U.T) + np.eye(len(t)) * (known + noise)
        loss = anp.dot(e, anp.linalg.solve(covariance, e)) + anp.linalg.slogdet(covariance)[1]
        total = total + loss / 2 * (1 if own.weights is None else own.weights[0])
    return total


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-10 * np.abs(expected).max())


@settings(max_examples=60)
@given(cases())
def test_loss_and_derivatives_are_those_of_dense_algebra(case):
    curves, structure, theta = case
    totals = StoredLoss.of(curves, structure).at(theta)
    direction = np.random.default_rng(0).normal(size=len(theta.flat))

    def dense(flat):
        return dense_loss(curves, structure, flat)

    product, gradient = autograd.make_hvp(dense)(theta.flat)
    assert_close(totals.value, dense(theta.flat))
    assert_close(totals.gradient, gradient)
    assert_close(totals.hessian @ direction, product(direction))
    assert_close(totals.hessian_product(direction), totals.hessian @ direction)


@settings(max_examples=40)
@given(cases())
def test_the_reference_states_the_same_penalised_cost(case):
    curves, structure, theta = case
    smoothing = {"covariance": 1e-5, "mean": 2e-6, "dose": 1e-3, "noise": 3.0}
    objective = Objective(StoredLoss.of(curves, structure), smoothing, log_noise_floor=0.0)
    tuned, traced = (
        RemlProblem(objective, theta.rank, lambda: theta, derivatives=derivatives)
        for derivatives in ("analytic", "autograd")
    )
    point = tuned.initial_point()
    vector = tuned.inverse_hessian(point, tuned.riemannian_gradient(point))
    assert_close(tuned.cost(point), traced.cost(point))
    for method, arguments in (
        ("euclidean_gradient", [point]),
        ("euclidean_hessian", [point, vector]),
    ):
        ours, theirs = (getattr(problem, method)(*arguments) for problem in (tuned, traced))
        assert_close(np.append(*ours), np.append(*theirs))


@settings(max_examples=30)
@given(cases())
def test_information_is_the_expected_hessian(case):
    curves, structure, theta = case
    problem = RemlProblem(Objective(StoredLoss.of(curves, structure)), theta.rank, lambda: theta)
    point, layout = problem.initial_point(), structure.layout
    expected = rm.expected_problem(problem, point).evaluation(point)
    information = problem.evaluation(point).information
    np.testing.assert_allclose(expected.gradient, 0, atol=1e-10)
    for part, block in (layout.noise, information.noise), (layout.mean, information.mean):
        np.testing.assert_allclose(block, expected.hessian[part, part], atol=1e-9)


@settings(max_examples=25)
@given(cases())
def test_each_curves_terms_are_those_of_that_curve_alone(case):
    curves, structure, theta = case
    for members, block in each_block(curves, structure):
        state = BlockLikelihood(block, theta)
        steps = np.random.default_rng(2).normal(0, 0.1, (len(theta.flat), len(members)))
        terms = state.curve_losses(), state.curve_gradients().T, state.curve_losses_after(steps)
        for member, step, loss, gradient, after in zip(members, steps.T, *terms, strict=True):
            alone = StoredLoss.of(curves[[member]], structure)
            assert loss == pytest.approx(alone.at(theta).value)
            assert_close(gradient, alone.at(theta).gradient)
            assert after == pytest.approx(alone.at(theta.moved(step)).value)


def everything(state):
    return state.value(), state.gradient(), state.hessian(), *state.information()


def assert_same_totals(first, second, theta, **tolerance):
    for a, b in zip(*(loss.at(theta).of(everything) for loss in (first, second)), strict=True):
        np.testing.assert_allclose(a, b, **tolerance or {"atol": 1e-8})


@settings(max_examples=25)
@given(cases())
def test_weights_act_as_repeated_curves_stored_or_streamed(case):
    curves, structure, theta = case
    copies = 1 + np.arange(len(curves)) % 3
    repeated = replace(curves, weights=None)[np.repeat(np.arange(len(curves)), copies)]
    weighted = replace(curves, weights=copies.astype(float))
    streamed = StreamedLoss(InMemory(weighted), Extent.of(weighted), structure)
    for loss in StoredLoss.of(weighted, structure), streamed:
        assert loss.n_curves == len(repeated)
        assert_same_totals(loss, StoredLoss.of(repeated, structure), theta)


def test_streaming_and_threads_change_nothing():
    curves = rm.simulate(50_000).curves
    theta = Parameters(np.random.default_rng(0).normal(size=19), PLAIN.layout)
    facts = InMemory(curves), Extent.of(curves), PLAIN
    stored = StoredLoss.of(curves, PLAIN)
    assert len(stored.blocks) >= 4
    assert_same_totals(stored, StreamedLoss(*facts), theta, rtol=1e-9)
    assert_same_totals(StreamedLoss(*facts), StreamedLoss(*facts, 3), theta, rtol=0, atol=0)


def test_blocks_do_not_grow_with_the_length_of_curves_or_their_number_on_a_grid():
    long = StoredLoss.of(rm.simulate(5, n_points=2000).curves, PLAIN)
    assert {block.design.shape[0] for block in long.blocks} == {6}
    grid = StoredLoss.of(rm.simulate(500, n_points=50, grid=True).curves, PLAIN)
    assert [block.values.shape for block in grid.pooled] == [(7, 6, 1)]
