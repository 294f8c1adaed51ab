"""Write a solver, and get its table and its profiles over the catalogue."""

from pymanopt.optimizers.optimizer import OptimizerResult

import reml_manifold as rm


class HeavyBall:
    """Preconditioned descent with momentum. The bench keeps the counts, the time and the limits."""

    def run(self, problem, *, initial_point):
        manifold, point = problem.manifold, initial_point
        cost, step = problem.cost(point), manifold.zero_vector(point)
        iterations = 0
        while manifold.norm(point, gradient := problem.riemannian_gradient(point)) >= 1e-6:
            descent = -problem.preconditioner(point, gradient)
            step = descent + 0.1 * step
            while (lower := problem.cost(trial := manifold.retraction(point, step))) > cost + 1e-12:
                step = descent = descent / 2
            point, cost, step = trial, lower, manifold.transport(point, trial, step)
            iterations += 1
        return OptimizerResult(point, cost, iterations, "The gradient is small.", time=0.0)


report = rm.benchmark({"heavy ball": HeavyBall()}, solvers=["score-newton"], budget=0.2)
print(report.table[["problem", "solver", "converged", "excess_cost", "seconds"]], report, sep="\n")
report.to_latex("table.tex")
report.plot().savefig("performance.pdf")
report.plot(kind="data", measure="evaluations").savefig("data.png")
