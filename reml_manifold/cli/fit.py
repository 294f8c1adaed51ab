"""``reml-manifold fit``: functional principal components."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from reml_manifold.cli.inputs import model_options, read_data
from reml_manifold.cli.outputs import DPI, check_parts_are_new, write_by_subject, write_model
from reml_manifold.cli.parser import given, refuse
from reml_manifold.data.curves import Curves
from reml_manifold.data.partitions import Partitions
from reml_manifold.estimators.fpca import FunctionalPCA
from reml_manifold.io import write_table

_SUBJECTS_FROM_CLUSTER = 2_000


def run(arguments: Namespace, out: Path | None) -> str:
    """Fit, write the results to ``out``, and return the summary."""
    if out:
        check_parts_are_new(arguments, "scores", "outliers")
    else:
        refuse(arguments, ["centiles"], "only --out writes the centiles")
    data, level = read_data(arguments), arguments.level
    model = FunctionalPCA()
    model.set_params(**model_options(arguments, model))
    model.fit(data)
    summary = model.summary(level)
    if out:
        write_model(model, summary, out)
        write_table(model.component_table(level), out / "components.csv", index=True)
        write_table(model.mean_band(level=level), out / "mean.csv")
        write_table(model.eigenfunction_bands(level=level), out / "eigenfunctions.csv")
        centiles = model.centiles(**given(arguments, ["centiles"])).rename(columns="{:.15g}".format)
        write_table(centiles, out / "centiles.csv", index=True)
        noise = {"time": model.grid(), "variance": model.noise(model.grid())}
        write_table(pd.DataFrame(noise), out / "noise.csv")
        write_table(model.selection_, out / "selection.csv")
        write_by_subject(model.transform, data, out / "scores")
        write_by_subject(model.outliers, data, out / "outliers")
        _draw(model, data, level, out / "overview.png")
    return summary


def _draw(model: FunctionalPCA, data: Curves | Partitions, level: float, path: Path) -> None:
    from matplotlib.figure import Figure

    from reml_manifold.plots import overview

    figure = Figure()
    if not isinstance(data, Curves):
        from reml_manifold.cli.cluster import sample_subjects

        data = sample_subjects(data, share := _SUBJECTS_FROM_CLUSTER / data.total(len))
        if share < 1:
            figure.suptitle(f"The data shown are a sample of {len(data):,} subjects", y=0.99)
    overview(model, data, figure, level=level).savefig(path, dpi=DPI)
