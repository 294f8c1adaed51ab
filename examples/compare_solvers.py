"""Run every solver, and one more of Pymanopt's, on one sparse problem from one start."""

import matplotlib.pyplot as plt
from pymanopt.optimizers import SteepestDescent

import reml_manifold as rm

curves = rm.simulate(500, seed=1).curves
problem = rm.sparse_problem(curves, n_components=3, n_basis=8)

report = rm.compare(problem, {"steepest-descent": SteepestDescent(max_iterations=200, verbosity=0)})
print(report)

report.plot(plt.subplots(1, 2, figsize=(11, 4), layout="constrained")[1])
plt.show()
