"""What a loaded model is asked, and the recipe of the saved files that pin its answers.

To pin a format, run ``python answers.py FOLDER`` with the release that writes it. Each model is
saved, loaded again, and its answers are written beside it.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import reml_manifold as rm

PCA_ATTRIBUTES = """n_components_ n_basis_ eigenvalues_ explained_variance_ratio_ noise_variance_
    smoothing_ log_likelihood_ converged_ selection_ domain_"""
REGRESSION_ATTRIBUTES = """dimension_ intercept_ noise_variance_ basis_ route_ domain_ n_curves_
    n_left_out_ n_missing_ r_squared_ selection_"""
AXES = "id time value time_kind time_zone"


def answers(fit):
    """Every kind of answer, on new subjects, as JSON would hold it."""
    axes, (start, end) = fit.axes_, fit.domain_
    times = axes.from_numbers(start + (end - start) * np.array([0.1, 0.25, 0.5, 0.83]))
    columns = {axes.id: list("abbb"), axes.time: times, axes.value: [1.5, 0.3, 2.0, 2.6]}
    new = pd.DataFrame(columns)
    found = {"options": fit.get_params(deep=False), "axes": attributes(axes, AXES)}
    if isinstance(fit, rm.FunctionalRegression):
        found |= attributes(fit, REGRESSION_ATTRIBUTES) | {
            "slope": [fit.slope(times), fit.slope(times, 1)],
            "predict_interval": fit.predict_interval(new, 0.9),
            "score": fit.score(new, [1.0, 2.0]),
            "summary": fit.summary(),
        }
    else:
        found |= attributes(fit, PCA_ATTRIBUTES) | {
            "predict": [
                fit.predict(new, times[1:], 0.9, interval, plug_in=plug_in)
                for interval in ("curve", "measurement")
                for plug_in in (False, True)
            ],
            "transform": fit.transform(new),
            "score_errors": fit.score_errors(new),
            "score": fit.score(new),
            "outliers": fit.outliers(new).sort_index(),
            "covariance": fit.covariance(times[:2], times[2:]),
            "mean_band": fit.mean_band(times),
            "eigenfunction_bands": fit.eigenfunction_bands(times[:2]),
            "component_table": fit.component_table(),
            "noise_interval": fit.noise_interval(),
        }
    return json.loads(json.dumps(found, default=plain))


def attributes(owner, names):
    return {name: getattr(owner, name) for name in names.split()}


def plain(value):
    if isinstance(value, pd.DataFrame):
        return {"index": value.index} | value.to_dict("list")
    if isinstance(value, rm.FunctionalPCA):
        return value.get_params()
    return value.isoformat() if isinstance(value, pd.Timestamp) else value.tolist()


def fits():
    """Small fits that between them use every option."""
    sample, rng = rm.simulate(60, seed=1), np.random.default_rng(0)
    curves, y = sample.curves, sample.scores @ [2, -1, 0.5] + rng.normal(0, 0.3, 60)
    frame = curves.to_frame().set_axis(["patient", "day", "level"], axis=1)
    first = pd.Timestamp("2020-02-01", tz="Europe/Paris")
    frame["day"] = first + pd.to_timedelta(300 * frame["day"], "D")
    dated, year = rm.Curves.from_long(frame, *frame.columns), ("2020-01-01", "2021-01-01")
    grid = np.linspace(0, 2, 9)
    matrix = sample.scores @ np.cos(np.outer([0, 1, 2], grid)) + rng.normal(0, 0.1, (60, 9))
    matrix[rng.random(matrix.shape) < 0.05] = np.nan
    pca, regression = rm.FunctionalPCA, rm.FunctionalRegression
    return {
        "default": pca().fit(curves),
        "no_mean": pca(2, 4, fit_mean=False, smoothing=0, solver="trust-regions").fit(curves),
        "given_noise": pca(2, 5, noise_variance=0.1, smoothing=(1e-5, 1e-3)).fit(curves),
        "fourier": pca(0.9, 5, basis="fourier", criterion="bic", n_jobs=-1).fit(curves),
        "dates": pca(1, 4, domain=year, progress=False).fit(dated),
        "grid_route": regression("fourier", [1, 2, 4, 8], shrinkage=0.01).fit(
            rm.Curves.from_wide(matrix, grid), y
        ),
        "fpca_route": regression(fpca=pca(2, 4), domain=year).fit(dated, y),
    }


if __name__ == "__main__":
    for name, fit in fits().items():
        fit.save(path := Path(sys.argv[1], f"{name}.model.json"))
        text = json.dumps(answers(rm.load(path)), separators=(",", ":"))
        Path(sys.argv[1], f"{name}.answers.json").write_text(text + "\n")
