"""``reml-manifold predict``: a saved model on new curves."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from reml_manifold.cli.console import data_stream
from reml_manifold.cli.inputs import read_data, read_times
from reml_manifold.cli.outputs import (
    Table,
    check_parts_are_new,
    stream_by_subject,
    write_by_subject,
)
from reml_manifold.cli.parser import given, refuse
from reml_manifold.data.axes import Axes
from reml_manifold.data.curves import Curves, as_curves
from reml_manifold.data.roles import OF_MEASUREMENT, REQUIRED
from reml_manifold.data.scaling import Scaling
from reml_manifold.errors import InputError, Option
from reml_manifold.estimators.fpca import FunctionalPCA
from reml_manifold.loading import load


def run(arguments: Namespace, out: Path | None) -> str:
    """Write the predictions to ``out``, or else to standard output."""
    if out:
        check_parts_are_new(arguments, "predictions", "predicted_scores")
    elif arguments.scheduler:
        raise InputError(
            "a cluster writes its predictions in parts; name a folder with ", Option("out")
        )
    model = load(arguments.model)
    table, rows_each = _predictor(model, arguments)
    _default_to_names(model.axes_, arguments)
    data = read_data(arguments)
    if isinstance(data, Curves):
        _check_domain(data, model)
    if out is None:
        stream_by_subject(table, data, data_stream(), rows_each)
    else:
        write_by_subject(table, data, out / "predictions", rows_each)
        if isinstance(model, FunctionalPCA):
            write_by_subject(model.transform, data, out / "predicted_scores")
    return ""


def _predictor(model: Any, arguments: Namespace) -> tuple[Table, int]:
    """What makes the table of predictions, and how many rows it gives each subject."""
    if isinstance(model, FunctionalPCA):
        times = read_times(arguments, "times") or model.grid()
        options = given(arguments, ["level", "interval"])
        return partial(model.predict, times=times, **options), len(times)
    refuse(arguments, ["times", "interval"], "a regression predicts one number for each subject")
    return partial(model.predict_interval, level=arguments.level), 1


def _default_to_names(axes: Axes, arguments: Namespace) -> None:
    """Take the model's column names. The standard ones stay unset, so a wide table is noticed."""
    for role in ["id"] if arguments.layout == "wide" else [*REQUIRED, *OF_MEASUREMENT]:
        name = getattr(axes, role)
        if getattr(arguments, role) is None and not (name == role and role in REQUIRED):
            setattr(arguments, role, name)


def _check_domain(curves: Curves, model: Any) -> None:
    """Refuse curves outside the domain before any row is printed."""
    if len(as_curves(curves, like=model.axes_).values):
        Scaling(model.domain_, axes=model.axes_).times(np.array(curves.domain))
