"""``reml-manifold predict``: a saved model on new curves."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from reml_manifold.cli import console, outputs
from reml_manifold.cli.inputs import COLUMNS, read_data, read_times
from reml_manifold.cli.parser import given, refuse
from reml_manifold.data.axes import Axes
from reml_manifold.data.curves import Curves, as_curves
from reml_manifold.data.partitions import map_subjects
from reml_manifold.data.scaling import Scaling
from reml_manifold.errors import InputError
from reml_manifold.estimators.fpca import FunctionalPCA
from reml_manifold.loading import load


def run(arguments: Namespace, out: Path | None) -> str:
    """Write the predictions to ``out``, or else to standard output."""
    if out:
        outputs.check_parts_are_new(arguments, "predictions", "predicted_scores")
    elif arguments.scheduler:
        raise InputError("a cluster writes its predictions in parts; name a folder with --out")
    model = load(arguments.model)
    table, rows_each = _predictor(model, arguments)
    _default_to_names(model.axes_, arguments)
    data = _checked(read_data(arguments), model)
    if out is None:
        outputs.stream_by_subject(table, data, console.data_stream(), rows_each)
    else:
        outputs.write_by_subject(table, data, out / "predictions", rows_each)
        if isinstance(model, FunctionalPCA):
            outputs.write_by_subject(model.transform, data, out / "predicted_scores")
    return ""


def _predictor(model: Any, arguments: Namespace) -> tuple[outputs.Table, int]:
    """What makes the table of predictions, and how many rows it gives each subject."""
    if isinstance(model, FunctionalPCA):
        times = read_times(arguments, "times") or model.grid()
        options = given(arguments, ["level", "interval"])
        return partial(model.predict, times=times, **options), len(times)
    refuse(arguments, ["times", "interval"], "a regression predicts one number for each subject")
    table = partial(model.predict_interval, level=arguments.level)
    if arguments.scheduler:
        return partial(map_subjects, function=table, axes=model.axes_), 1
    return table, 1


def _default_to_names(axes: Axes, arguments: Namespace) -> None:
    """Take the model's column names. The standard ones stay unset, so a wide table is noticed."""
    for role in COLUMNS[:1] if arguments.layout == "wide" else COLUMNS:
        if getattr(arguments, role) is None and getattr(axes, role) != role:
            setattr(arguments, role, getattr(axes, role))


def _checked(data: Any, model: Any) -> Any:
    """Refuse curves outside the domain before any row is printed; name a frame as the model."""
    axes = model.axes_
    if not isinstance(data, Curves):
        names = [getattr(axes, role) for role in COLUMNS]
        return data.rename(columns=dict(zip(data.columns, names, strict=True)))
    if len(as_curves(data, like=axes).values):
        Scaling(model.domain_, axes=axes).times(np.array(data.domain))
    return data
