"""Time and memory on many curves."""

import time
import tracemalloc

import numpy as np
import pandas as pd

from problems.slopes.intervals import MANY, THREE, Design
from reml_manifold import FunctionalRegression

DESIGNS = {
    "1,000,000 sparse curves": Design(THREE, 1_000_000, (2, 10)),
    "100,000 curves on a grid of 365": Design(MANY, 100_000, 365),
    "the same, a hundredth missing": Design(MANY, 100_000, 365, gaps=0.01),
}


def run() -> dict[str, pd.DataFrame]:
    """CPU seconds, and the most memory allocated beyond the data."""
    rows = {}
    for name, design in DESIGNS.items():
        curves, y = design.draw(design.n, np.random.default_rng(0))
        tracemalloc.start()
        start = time.process_time()
        fit = FunctionalRegression().fit(curves, y)
        fitted = time.process_time()
        fit.predict_interval(curves)
        rows[name] = {
            "fit_s": fitted - start,
            "intervals_s": time.process_time() - fitted,
            "data_mb": (curves.values.nbytes + curves.stored_times.nbytes) / 1e6,
            "peak_mb": tracemalloc.get_traced_memory()[1] / 1e6,
        }
        tracemalloc.stop()
    return {"scale": pd.DataFrame(rows).T}
