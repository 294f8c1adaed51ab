"""The test that the outcome does not depend on the curve."""

import numpy as np
from scipy.special import betainc

from reml_manifold.regression.projection import Moments, Projections


def p_value(moments: Moments) -> float:
    """F tests on the first 1, 2, 4, … basis functions and on all, joined by Simes's rule.

    It takes neither the chosen dimension nor the chosen damping, which the outcomes have
    influenced. For outcomes of 0 and 1, each test is the logistic model's score test.
    """
    if not moments.variance > 0:
        return 1.0
    plain, size = Projections.solve(moments, 0.0), len(moments.cross)
    last = np.unique(np.minimum(2 ** np.arange(size.bit_length() + 1), size)) - 1
    # A function along which no curve varies adds no degree of freedom.
    freedom = np.cumsum(plain.spread.diagonal())[last]
    unexplained = 1 - np.cumsum(plain.effects**2)[last] / moments.variance
    grows = np.diff(freedom, prepend=0) > 0.5
    freedom, unexplained = freedom[grows], unexplained[grows].clip(0, 1)
    each = np.sort(betainc((moments.n - 1 - freedom) / 2, freedom / 2, unexplained))
    return float(np.min(each * len(each) / np.arange(1, len(each) + 1), initial=1))
