import numpy as np
import pytest

import reml_manifold as rm
from reml_manifold.data.collection import InMemory
from reml_manifold.data.scaling import Scaling
from reml_manifold.losses.blocks import each_block
from reml_manifold.losses.kernel import BlockLikelihood
from reml_manifold.losses.parameters import Parameters
from reml_manifold.losses.totals import StreamedLoss, stored_loss

BASIS, SCALING = rm.BSplineBasis(6), Scaling((0, 1), 0.5, 2.0)
THETA = Parameters(np.random.default_rng(0).normal(size=(3, 6)), -1.0, 2)
DESIGNS = {
    "sparse": {"n_points": (1, 8)},
    "long": {"n_points": (5, 40)},
    "grid": {"n_points": 15, "grid": True},
}


@pytest.fixture(params=DESIGNS)
def curves(request):
    return rm.simulate(24, **DESIGNS[request.param]).curves


def everything(state):
    return state.value(), state.gradient(), state.hessian(), *state.information()


def assert_same_totals(first, second, **tolerance):
    for a, b in zip(first.at(THETA)(everything), second.at(THETA)(everything), strict=True):
        np.testing.assert_allclose(a, b, **tolerance or {"atol": 1e-9})


def test_hessian_product_is_the_hessian_times_a_direction(curves):
    total = stored_loss(curves, BASIS, SCALING).at(THETA)
    direction = np.random.default_rng(1).normal(size=19)
    product = total(lambda state: state.hessian_product(direction))
    np.testing.assert_allclose(product, total(BlockLikelihood.hessian) @ direction, atol=1e-9)


def test_each_curves_terms_are_those_of_that_curve_alone(curves):
    for members, block in each_block(curves, BASIS, SCALING):
        state = BlockLikelihood(block, THETA)
        steps = np.random.default_rng(2).normal(0, 0.1, (19, len(members)))
        terms = state.curve_losses(), state.curve_gradients().T, state.curve_losses_after(steps)
        for member, step, loss, gradient, after in zip(members, steps.T, *terms, strict=True):
            alone = stored_loss(curves[[member]], BASIS, SCALING)
            assert loss == pytest.approx(alone.at(THETA)(BlockLikelihood.value))
            np.testing.assert_allclose(
                gradient, alone.at(THETA)(BlockLikelihood.gradient), atol=1e-9
            )
            assert after == pytest.approx(alone.at(THETA.moved(step))(BlockLikelihood.value))


def test_weights_act_as_repeated_curves(curves):
    weights = 1 + np.arange(len(curves)) % 3
    repeated = curves[np.repeat(np.arange(len(curves)), weights)]
    weighted = stored_loss(curves, BASIS, SCALING, weights=weights.astype(float))
    assert_same_totals(weighted, stored_loss(repeated, BASIS, SCALING))


def test_streaming_and_threads_change_nothing():
    curves = rm.simulate(50_000).curves
    facts = InMemory(curves), BASIS, SCALING, len(curves), len(curves.values)
    stored = stored_loss(curves, BASIS, SCALING)
    assert len(stored.blocks) >= 4
    assert_same_totals(stored, StreamedLoss(*facts), rtol=1e-9)
    assert_same_totals(StreamedLoss(*facts), StreamedLoss(*facts, n_jobs=3), rtol=0, atol=0)


def test_blocks_do_not_grow_with_the_length_of_curves_or_their_number_on_a_grid():
    long = stored_loss(rm.simulate(5, n_points=2000).curves, BASIS, SCALING)
    assert {block.design.shape[0] for block in long.blocks} == {6}
    grid = stored_loss(rm.simulate(500, n_points=50, grid=True).curves, BASIS, SCALING)
    assert [block.values.shape for block in grid.pooled] == [(7, 6, 1)]
