"""``reml-manifold compare``: every solver on one problem."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from reml_manifold.bench.comparison import Comparison, compare
from reml_manifold.cli.inputs import model_options, read_data, read_times
from reml_manifold.cli.outputs import save_panels
from reml_manifold.cli.parser import given
from reml_manifold.data.curves import Curves
from reml_manifold.data.extent import Extent
from reml_manifold.io import write_table
from reml_manifold.riemannian.builders import sparse_problem

_PRINTED = {
    "converged": ("converged", lambda converged: "yes" if converged else "NO"),
    "cost": ("cost", "{:.8f}".format),
    "excess_cost": ("excess", "{:.0e}".format),
    "gradient_norm": ("|gradient|", "{:.1e}".format),
    "iterations": ("iterations", "{:,.0f}".format),
    "cost_evaluations": ("costs", "{:,.0f}".format),
    "gradient_evaluations": ("gradients", "{:,.0f}".format),
    "hessian_evaluations": ("Hessians", "{:,.0f}".format),
    "hessian_products": ("products", "{:,.0f}".format),
    "seconds": ("seconds", "{:.3f}".format),
}


def run(arguments: Namespace, out: Path | None) -> str:
    """Compare the solvers, write the results to ``out``, and return the table as text."""
    curves, domain = read_data(arguments), read_times(arguments, "domain")
    scaling = Extent.of(curves).standardisation(domain, fit_mean=True)
    options = _choose_model(arguments, curves) | given(arguments, ["basis"])
    if arguments.noise_variance:
        options["noise_variance"] = arguments.noise_variance / scaling.spread**2
    standard = replace(curves, values=scaling.values(curves.values))
    if (errors := curves.columns.get("standard_error")) is not None:
        standard = replace(standard, columns={"standard_error": errors / scaling.spread})
    problem = sparse_problem(standard, domain=domain, **options)
    report = compare(
        problem, **given(arguments, ["solvers", "repeats", "max_iterations", "max_time"])
    )
    if out:
        _write(report, out)
    heading = (
        f"{len(curves):,} subjects, {len(curves.values):,} standardised measurements, "
        f"rank {options['n_components']} in {options['n_basis']} basis functions"
    )
    return f"{heading}\n\n{_as_text(report.table)}"


def _choose_model(arguments: Namespace, curves: Curves) -> dict[str, Any]:
    """The rank, the size of the basis and the smoothing: as given, or else as a fit finds them."""
    rank, size, smoothing = arguments.n_components, arguments.n_basis, arguments.smoothing or 0
    if not isinstance(rank, int) or size is None or smoothing == "auto":
        from reml_manifold.estimators.fpca import FunctionalPCA

        model = FunctionalPCA(smoothing=smoothing)
        model.set_params(**model_options(arguments, model)).fit(curves)
        rank, size, smoothing = model.n_components_, model.n_basis_, model.smoothing_
    return {"n_components": rank, "n_basis": size, "smoothing": smoothing}


def _as_text(table: pd.DataFrame) -> str:
    """The table under short headers, and below it why any solver fell short."""
    columns = {
        header: table[name].map(spell, na_action="ignore").astype(object).fillna("-")
        for name, (header, spell) in _PRINTED.items()
    }
    reasons = [f"{name}: {why}" for name, why in table["reason"][~table["converged"]].items()]
    text = pd.DataFrame(columns).to_string(index_names=False)
    return "\n".join([text, "", *reasons]).rstrip()


def _write(report: Comparison, out: Path) -> None:
    report.to_csv(out / "comparison.csv")
    stacked = pd.concat(report.histories, names=["solver", None]).droplevel(1)
    write_table(stacked, out / "histories.csv", index=True)
    save_panels(report.plot, 2, out / "convergence.png")
