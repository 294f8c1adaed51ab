"""The slope's L² risk in the paper's three cases, beside the best fixed dimension's."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular, toeplitz

from reml_manifold import Curves, FunctionalRegression
from reml_manifold.arrays import Array
from reml_manifold.bases.waves import CosineBasis

SIZES = (100, 1000, 10_000)
TERMS = np.arange(1.0, 61)
GRID = np.linspace(0, 1, 81)
COSINES = CosineBasis(len(TERMS))(GRID)


@dataclass(frozen=True)
class Case:
    """A slope of smoothness ``p``, and eigenvalues that fall at the rate ``a``.

    The letters of ``kind`` say whether each of the two falls polynomially or exponentially.
    """

    kind: str
    p: float
    a: float

    @property
    def slope(self) -> Array:
        """The sizes of the coefficients, at the edge of the paper's ellipsoid."""
        exponential = np.exp((1 - TERMS ** (2 * self.p)) / 2)
        return (exponential if self.kind == "E-P" else TERMS**-self.p) / np.sqrt(TERMS)

    @property
    def variances(self) -> Array:
        """Those of the curves' coefficients."""
        return np.exp(1 - TERMS ** (2 * self.a)) if self.kind == "P-E" else TERMS ** (-2 * self.a)

    def minimax(self, n: Array) -> Array:
        """The minimax risk, up to a constant."""
        if self.kind == "P-P":
            return n ** (-2 * self.p / (2 * self.p + 2 * self.a + 1))
        if self.kind == "E-P":
            return np.log(n) ** ((2 * self.a + 1) / (2 * self.p)) / n
        return np.log(n) ** (-self.p / self.a)


CASES = (
    *(Case("P-P", p, a) for p, a in ((1, 1), (2, 1), (2, 2))),
    *(Case("E-P", p, a) for p, a in ((0.5, 1), (0.5, 2), (1, 1))),
    *(Case("P-E", p, a) for p, a in ((1, 0.5), (2, 0.5), (2, 1))),
)


def errors(case: Case, n: int, noise: float, rng: np.random.Generator) -> Array:
    """Squared errors of the default, of risk="slope", and of least squares on 1, 2, … cosines.

    The slope's signs are random, and neighbouring coefficients of the curves are correlated, so
    the cosines are not the eigenfunctions.
    """
    slope = case.slope * rng.choice([-1, 1], len(TERMS))
    mixing = np.linalg.cholesky(toeplitz(0.3 ** (TERMS - 1))).T * np.sqrt(case.variances)
    coefficients = rng.standard_normal((n, len(TERMS))) @ mixing
    y = coefficients @ slope + noise * rng.standard_normal(n)
    curves = Curves.from_wide(coefficients @ COSINES.T, GRID)
    fits = (FunctionalRegression(risk=risk).fit(curves, y) for risk in ("prediction", "slope"))
    leading = coefficients[:, :25] - coefficients[:, :25].mean(0)
    frame, triangle = np.linalg.qr(leading)
    nested = np.cumsum(solve_triangular(triangle, np.diag(y @ frame)), axis=1)
    estimates = np.column_stack([*(fit.slope(GRID) for fit in fits), COSINES[:, :25] @ nested])
    return np.trapezoid(np.square(estimates.T - COSINES @ slope), GRID)


def run(repeats: int) -> dict[str, pd.DataFrame]:
    """Risk ratios by design and overall, and the exponents of the risk in n."""
    rng, sizes = np.random.default_rng(0), np.array(SIZES, dtype=float)
    ratios, exponents = {}, {}
    for case, noise in product(CASES, (0.1, 0.5)):
        label = (case.kind, case.p, case.a, noise)
        risks = np.array(
            [np.mean([errors(case, n, noise, rng) for _ in range(repeats)], 0) for n in SIZES]
        )
        best = risks[:, 2:].min(1)
        ratios[label] = (risks[:, :2].T / best).ravel()
        paths = np.column_stack([risks[:, :2], best, case.minimax(sizes)])
        exponents[label] = np.polyfit(np.log(sizes), np.log(paths), 1)[0]
    names, fits = ["case", "p", "a", "noise"], ["default", "risk=slope"]
    ratio = pd.DataFrame(ratios, pd.MultiIndex.from_product([fits, SIZES])).T.rename_axis(names)
    rate = pd.DataFrame(exponents, [*fits, "best fixed", "minimax"]).T.rename_axis(names)
    overall = pd.DataFrame({fit: ratio[fit].stack().agg(["median", "max"]) for fit in fits})
    return {"risk_ratios": ratio, "risk_ratio_summary": overall, "rate_exponents": rate}
