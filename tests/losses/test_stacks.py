import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from reml_manifold.losses import stacks

sizes, counts = st.sampled_from([1, 2, 5, 12, 30]), st.sampled_from([1, 9, 20])


def random_stack(rng, p, q, n, stack_first):
    return (
        rng.normal(size=(n, p, q)).transpose(1, 2, 0) if stack_first else rng.normal(size=(p, q, n))
    )


@settings(max_examples=60)
@given(sizes, sizes, sizes, counts, st.booleans(), st.booleans())
def test_products_in_any_layout(p, q, s, n, first, second):
    rng = np.random.default_rng(0)
    left, right = random_stack(rng, p, q, n, first), random_stack(rng, q, s, n, second)
    expected = np.stack([left[..., i] @ right[..., i] for i in range(n)], axis=2)
    np.testing.assert_allclose(stacks.product(left, right), expected, atol=1e-12)
    summed = stacks.summed_inner(stacks.transpose(left), right)
    np.testing.assert_allclose(summed, expected.sum(axis=2), atol=1e-11)


@given(sizes, counts)
def test_solve_matches_lapack(size, n):
    rng = np.random.default_rng(0)
    root, right = rng.normal(size=(n, size, size + 2)), rng.normal(size=(n, size, 3))
    matrices = root @ root.swapaxes(1, 2)
    solution, inverse, log_det = stacks.solve(matrices.transpose(1, 2, 0), right.transpose(1, 2, 0))
    np.testing.assert_allclose(matrices @ solution.transpose(2, 0, 1), right, atol=1e-9)
    np.testing.assert_allclose(inverse.transpose(2, 0, 1), np.linalg.inv(matrices), atol=1e-8)
    np.testing.assert_allclose(log_det, np.linalg.slogdet(matrices)[1], atol=1e-9)
