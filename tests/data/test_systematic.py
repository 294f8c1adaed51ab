import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reml_manifold.data.systematic import draw_systematically


@pytest.mark.parametrize(("n", "size"), [(1, 1), (7, 7), (10, 3), (1000, 100), (300_000, 30_000)])
def test_equal_chances_take_the_middle_of_each_stratum(n, size):
    key = np.random.default_rng(0).permutation(n)
    drawn = draw_systematically(key.astype(float), np.full(n, size / n))
    np.testing.assert_array_equal(key[drawn], (2 * np.arange(size) + 1) * n // (2 * size))


@given(st.integers(0, 1000), st.integers(1, 200))
def test_every_stretch_of_keys_gets_its_share(seed, n):
    rng = np.random.default_rng(seed)
    key, chance = rng.normal(size=n), rng.uniform(0.01, 1.2, n).clip(max=1)
    times_drawn = np.bincount(draw_systematically(key, chance), minlength=n)
    assert times_drawn.max() <= 1
    assert times_drawn[chance == 1].all()
    assert np.abs(np.cumsum((times_drawn - chance)[np.argsort(key)])).max() <= 0.5 + 1e-8


def test_ties_keep_their_order():
    drawn = draw_systematically(np.arange(400.0) % 2, np.full(400, 0.01))
    assert drawn.tolist() == [100, 300, 101, 301]
