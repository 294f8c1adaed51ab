"""The slope's band, the test for the curve, and the calibration of logistic fits."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from problems.slopes.intervals import N_TEST, SPLINES, THREE, Design
from reml_manifold import Curves, FunctionalPCA, FunctionalRegression, Truth
from reml_manifold.arrays import Array
from reml_manifold.bases import make_basis

TIMES = np.linspace(0, 1, 101)
TEN = Truth.sines(np.arange(1.0, 11) ** -2, noise_variance=0.001)
# The sines vanish at both ends, where on a grid they leave the slope unidentified. Cosines do not.
COSINES = Truth(np.arange(1.0, 51) ** -2, make_basis("cosine", 50), noise_variance=1e-6)
DESIGNS = {
    "grid of 100, 50 cosines, n = 60": Design(COSINES, 60, 100),
    "grid of 100, 50 cosines, n = 300": Design(COSINES, 300, 100),
    "grid of 50, 10 sines, n = 60": Design(TEN, 60, 50),
    "grid of 50, 10 sines, n = 300": Design(TEN, 300, 50),
    "sparse, 3 sines, n = 60": Design(THREE, 60, (2, 10)),
    "sparse, 3 sines, n = 300": Design(THREE, 300, (2, 10)),
    "sparse, 4 splines, n = 300": Design(SPLINES, 300, (2, 10)),
}


def band_coverage(fit: FunctionalRegression, design: Design) -> float:
    """The share of the domain at which the 95% band holds the true slope."""
    band, truth = fit.slope_band(TIMES), design.truth.eigenfunctions(TIMES) @ design.weights
    return float(((band["lower"] <= truth) & (truth <= band["upper"])).mean())


def draw_events(design: Design, n: int, rng: np.random.Generator) -> tuple[Curves, Array, Array]:
    """Curves, their outcomes of yes or no, and the true probabilities given the whole curves."""
    curves, log_odds = replace(design, noise=0).draw(n, rng)
    return curves, rng.random(n) < expit(log_odds), expit(log_odds)


def trial(design: Design, rng: np.random.Generator) -> dict[str, float]:
    """A linear and a logistic fit. The calibration slope is 1 where the log-odds are right."""
    model = FunctionalRegression(domain=(0, 1))
    linear = band_coverage(model.fit(*design.draw(design.n, rng)), design)
    model.fit(*draw_events(design, design.n, rng)[:2])
    curves, events, chances = draw_events(design, N_TEST, rng)
    band = model.predict_interval(curves)
    refit = LogisticRegression(C=1e9).fit(logit(band[["fit"]].clip(1e-12, 1 - 1e-12)), events)
    return {
        "linear_band": linear,
        "logistic_band": band_coverage(model, design),
        "probability_interval": ((band["lower"] <= chances) & (chances <= band["upper"])).mean(),
        "calibration_slope": refit.coef_.item(),
        "mean_error": (band["fit"] - events).mean(),
    }


def rejections(design: Design, rng: np.random.Generator) -> dict[str, bool]:
    """Whether the test rejects at 5%: for three unrelated outcomes, and for a weak effect."""
    curves, signal = replace(design, noise=0).draw(design.n, rng)
    noise = rng.standard_normal(design.n)
    outcomes = {
        "normal": noise,
        "t(3)": rng.standard_t(3, design.n),
        "yes or no": rng.permutation(design.n) < 0.3 * design.n,
        "power": noise + 3 * signal / np.linalg.norm(signal),
    }
    # The FPCA never sees the outcomes, so fixing it saves time without helping the test.
    fixed = None if curves.grid is not None else FunctionalPCA(len(design.weights), 8)
    model = FunctionalRegression(fpca=fixed, domain=(0, 1))
    tables = {name: model.fit(curves, y).effect_table() for name, y in outcomes.items()}
    return {name: table["p_value"].item() < 0.05 for name, table in tables.items()}


def run_bands(repeats: int) -> dict[str, pd.DataFrame]:
    """Means over ``repeats`` samples of each design, and the median calibration slope."""
    rng, rows = np.random.default_rng(0), {}
    for name, design in DESIGNS.items():
        trials = pd.DataFrame([trial(design, rng) for _ in range(repeats)])
        rows[name] = {**trials.mean(), "calibration_slope": trials["calibration_slope"].median()}
    return {"bands": pd.DataFrame(rows).T}


def run_test(repeats: int) -> dict[str, pd.DataFrame]:
    """The shares of ``repeats`` samples in which the test rejects."""
    rng = np.random.default_rng(0)
    rows = {
        name: pd.DataFrame([rejections(design, rng) for _ in range(repeats)]).mean()
        for name, design in DESIGNS.items()
        if design.truth is TEN or (design.truth is THREE and design.n < 100)
    }
    return {"test": pd.DataFrame(rows).T}
