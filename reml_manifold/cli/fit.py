"""``reml-manifold fit``: functional principal components."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from reml_manifold.cli.inputs import model_options, read_data
from reml_manifold.cli.outputs import (
    DPI,
    check_parts_are_new,
    write_by_subject,
    write_model,
    write_whole,
)
from reml_manifold.cli.parser import given, refuse
from reml_manifold.data.curves import Curves
from reml_manifold.data.partitions import Partitions
from reml_manifold.estimators.fpca import FunctionalPCA
from reml_manifold.io import write_table

_SUBJECTS_FROM_CLUSTER = 2_000
_SUBJECTS_WITH_SLIPS = 50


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
        write_model(model, summary + _scales_of_tables(model), out)
        write_table(model.component_table(level), out / "components.csv", index=True)
        write_table(model.mean_band(level=level), out / "mean.csv")
        write_table(model.eigenfunction_bands(level=level), out / "eigenfunctions.csv")
        centiles = model.centiles(**given(arguments, ["centiles"])).rename(columns="{:.15g}".format)
        write_table(centiles, out / "centiles.csv", index=True)
        noise = {"time": model.grid(), "variance": model.noise(model.grid())}
        write_table(pd.DataFrame(noise), out / "noise.csv")
        write_table(model.selection_, out / "selection.csv")
        write_by_subject(model.transform, data, out / "scores")
        write_whole(model.outliers(data), out / "outliers")
        write_table(model.set_aside_, out / "set_aside.csv")
        _draw(model, data, level, out / "overview.png")
    return summary


def _scales_of_tables(model: FunctionalPCA) -> str:
    """A closing note, where some tables are not in the user's units."""
    if model.scale_.is_identity:
        return ""
    name = model.axes_.value
    return (
        "\n\nThe tables components, mean, eigenfunctions, noise and scores describe "
        f"{model.scale_.describe(name)}.\nThe values in centiles, outliers and set_aside are in "
        f"the units of {name}."
    )


def _draw(model: FunctionalPCA, data: Curves | Partitions, level: float, path: Path) -> None:
    from matplotlib.figure import Figure

    from reml_manifold.plots import overview

    figure = Figure()
    if not isinstance(data, Curves):
        from reml_manifold.cli.cluster import sample_subjects

        share, marked = _SUBJECTS_FROM_CLUSTER / data.total(len), model.set_aside_["id"].unique()
        data = sample_subjects(data, share, marked[:_SUBJECTS_WITH_SLIPS])
        if share < 1:
            figure.suptitle(f"The data shown are a sample of {len(data):,} subjects", y=0.99)
    overview(model, data, figure, level=level).savefig(path, dpi=DPI)
