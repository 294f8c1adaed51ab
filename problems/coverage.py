"""How often the default fit's 95% bands and intervals hold the truth."""

import argparse
import warnings

import numpy as np
import pandas as pd

import reml_manifold as rm
from problems.measure import share_inside, show
from problems.truths import truth

TIMES = np.linspace(0.025, 0.975, 20)
NEW_SUBJECTS = 100
LEADING = 3
"""Intervals are checked for this many eigenvalues: later ones are often not fitted."""


def one_sample(name: str, n_curves: int, tail_df: float | None, seed: int) -> dict[str, float]:
    """Fit one sample, and count what its bands cover."""
    process, rng = truth(name, seed), np.random.default_rng([seed, n_curves])
    model = rm.FunctionalPCA().fit(rm.simulate(n_curves, process, tail_df=tail_df, seed=rng).curves)
    new = rm.simulate(NEW_SUBJECTS, process, tail_df=tail_df, seed=rng)
    curves = new.true_curves(TIMES).ravel()
    measured = rng.normal(curves, np.sqrt(process.noise_variance))
    components = model.component_table().head(LEADING)
    true_values = process.eigenvalues[: len(components)]
    shares = true_values / process.eigenvalues[: model.n_components_].sum()
    bands = model.eigenfunction_bands(TIMES).head(len(TIMES))
    first = process.eigenfunctions(TIMES)[:, 0]
    lower, upper = model.noise_interval()
    return {
        "curve": share_inside(model.predict(new.curves, TIMES), curves),
        "measurement": share_inside(
            model.predict(new.curves, TIMES, 0.95, "measurement"), measured
        ),
        "plug-in": share_inside(model.predict(new.curves, TIMES, plug_in=True), curves),
        "eigenvalues": share_inside(components, true_values),
        "shares": np.mean(
            (components["share_lower"] <= shares) & (shares <= components["share_upper"])
        ),
        "noise": float(lower <= process.noise_variance <= upper),
        "mean": share_inside(model.mean_band(TIMES), process.mean(TIMES)),
        "PC1": share_inside(bands, first * np.sign(first @ bands["fit"]))
        if bands["identified"].all()
        else np.nan,
        "p > 0.05": np.mean(model.outliers(new.curves)["p_value"] > 0.05),
    }


def main(arguments: list[str]) -> None:
    """Print the coverage in percent, for Gaussian scores and for Student's t with 5 degrees."""
    parser = argparse.ArgumentParser(prog="python -m problems coverage", description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 300])
    parser.add_argument("--truths", nargs="+", default=["easy", "nonspline", "infinite"])
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore", rm.InputWarning)  # Heavy tails now and then pass for a slip.
    for title, tail_df in (("Gaussian scores", None), ("Heavy-tailed scores", 5.0)):
        rows = []
        for name in options.truths:
            for n in options.sizes:
                found = pd.DataFrame(
                    one_sample(name, n, tail_df, s) for s in range(options.samples)
                )
                rows.append({"truth": name, "n": n, **(100 * found.mean())})
        show(title, rows, digits=1)
