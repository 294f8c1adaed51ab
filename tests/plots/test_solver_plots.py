import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import reml_manifold as rm
from reml_manifold import plots
from reml_manifold.bench.roster import BUILT_IN

HISTORY = pd.DataFrame({"iteration": [0, 1], "gradient_norm": [1, 1e-7], "seconds": [0.1, 0.3]})


def colours(ax):
    names = [text.get_text() for text in ax.figure.axes[-1].get_legend().get_texts()]
    return dict(zip(names, (line.get_color() for line in ax.lines), strict=True))


def test_convergence_draws_each_history_twice():
    figure, histories = Figure(), {"a": HISTORY, "_$\\mine$": HISTORY[:1], "a-plain": HISTORY}
    left, right = figure.subplots(1, 2)
    assert plots.convergence(histories, (left, right)) is figure
    assert_allclose(left.lines[0].get_xydata(), [[0, 1], [1, 1e-7]])
    assert_allclose(right.lines[0].get_xydata(), [[0.1, 1], [0.3, 1e-7]])
    assert list(colours(left)) == list(histories)
    assert [line.get_linestyle() for line in left.lines] == ["-", "-", "--"]
    figure.draw_without_rendering()
    assert right.get_legend().get_window_extent().x0 > right.get_window_extent().x1


def test_each_solver_has_one_colour_of_its_own():
    names = [*BUILT_IN, *(f"own {n}" for n in range(12))]
    first, second, third = (Figure().subplots() for _ in range(3))
    plots.convergence(dict.fromkeys(names, HISTORY), first, x="seconds")
    plots.profiles({1e-6: pd.DataFrame(1.0, [0], names)}, second)
    plots.convergence(dict.fromkeys(names[4:], HISTORY), third, x="iteration")
    assert len(set(colours(first).values())) == len(names)
    assert colours(second) == colours(first) == colours(first) | colours(third)


def test_an_excess_of_zero_or_less_is_still_drawn():
    ax, history = Figure().subplots(), HISTORY.assign(cost=-10.0, excess_cost=[1, -1e-16])
    plots.convergence({"a": history}, ax, x="iteration", y="excess_cost")
    assert_allclose(ax.lines[0].get_ydata(), [1, 2.2e-15], rtol=0.01)


@pytest.mark.parametrize("options", [{"x": "time"}, {"y": "excess_cost"}, {"x": "seconds"}])
def test_refusals(options):
    with pytest.raises(rm.InputError):
        plots.convergence({"a": HISTORY}, Figure().subplots(1, 2), **options)
