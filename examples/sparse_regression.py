"""Predict an outcome from curves seen only 2 to 10 times each, with noise."""

import matplotlib.pyplot as plt
import numpy as np

import reml_manifold as rm
from reml_manifold.plots.regression import plot_slope

rng = np.random.default_rng(0)
sample = rm.simulate(600, n_points=(2, 10), seed=rng)
weights = np.array([2.0, -1.0, 0.7])  # the true slope, in the true eigenfunctions
y = 10 + sample.scores @ weights + 0.3 * rng.standard_normal(600)
train, test = sample.curves[:500], sample.curves[500:]

fit = rm.FunctionalRegression().fit(train, y[:500])
print(fit.summary())
print(f"Test R^2: {fit.score(test, y[500:]):.3f}")

# The fewer visits a subject has, the wider the interval.
band = fit.predict_interval(test).assign(visits=test.counts)
print((band["upper"] - band["lower"]).groupby(band["visits"]).mean().round(2).to_frame("width"))

times = np.linspace(0, 1, 200)
ax = plot_slope(fit)
ax.lines[0].set_label("estimate")
ax.plot(times, sample.truth.eigenfunctions(times) @ weights, "k--", label="truth")
ax.legend()
plt.show()
