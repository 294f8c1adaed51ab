"""``reml-manifold predict``: a saved model on new curves."""

import warnings
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from reml_manifold.cli.inputs import SPELLING, read_data, read_times
from reml_manifold.cli.messages import options_set_by
from reml_manifold.cli.outputs import Table, check_parts_are_new, table_stream, write_by_subject
from reml_manifold.cli.parser import given, refuse
from reml_manifold.data.axes import Axes
from reml_manifold.data.curves import Curves, as_curves
from reml_manifold.data.ids import id_name
from reml_manifold.data.roles import OF_MEASUREMENT, REQUIRED
from reml_manifold.errors import InputError, Option
from reml_manifold.estimators.fpca import FunctionalPCA
from reml_manifold.io import write_table
from reml_manifold.io.partitioned import with_text_ids
from reml_manifold.io.visits import read_visits
from reml_manifold.loading import load
from reml_manifold.screening.limits import Limits

_BAND = ("level", "interval", "derivative", "extrapolate")


def run(arguments: Namespace, out: Path | None) -> str:
    """Write the predictions to ``out``, or else to standard output."""
    model = load(arguments.model)
    _check_flags(arguments, model)
    _default_to_names(model.axes_, arguments)
    predict = _at_visits if arguments.at else _for_each_subject
    data = predict(model, arguments, out and out / "predictions")
    if out and isinstance(model, FunctionalPCA):
        write_by_subject(_scores(model, arguments), data, out / "predicted_scores")
    return ""


def _check_flags(arguments: Namespace, model: Any) -> None:
    if not isinstance(model, FunctionalPCA):
        for_curves = ["times", "at", "interval", "derivative", "extrapolate"]
        refuse(arguments, for_curves, "a regression predicts one number for each subject")
    if arguments.at:
        refuse(arguments, ["times"], "--at gives each subject's times")
    else:
        refuse(arguments, ["at_sheet"], "no file is given with --at")
    if arguments.out:
        check_parts_are_new(arguments, "predictions", "predicted_scores")
    elif arguments.scheduler and not arguments.at:
        raise InputError(
            "a cluster writes its predictions in parts; name a folder with ", Option("out")
        )


def _for_each_subject(model: Any, arguments: Namespace, path: Path | None) -> Any:
    """Write the same rows for every subject, and return the curves."""
    if isinstance(model, FunctionalPCA):
        times = read_times(arguments, "times") or model.grid()
        table, rows_each = (
            partial(model.predict, times=times, **given(arguments, _BAND)),
            len(times),
        )
    else:
        table, rows_each = partial(model.predict_interval, level=arguments.level), 1
    data = read_data(arguments)
    if isinstance(data, Curves):
        _check_domain(data, model, arguments)
    write_by_subject(table, data, path, rows_each)
    return data


def _at_visits(model: FunctionalPCA, arguments: Namespace, path: Path | None) -> Any:
    """Write a row for each of the file's, as one table even from a cluster; return the curves."""
    names = given(arguments, ["time", *OF_MEASUREMENT])
    axes = replace(model.axes_, id=id_name(arguments.id or model.axes_.id), **names)
    with options_set_by(sheet="at_sheet"):
        spelling = given(arguments, SPELLING)
        visits = read_visits(arguments.at, axes, sheet=arguments.at_sheet, **spelling)
    data = read_data(arguments)
    named = data if isinstance(data, Curves) else data.map(with_text_ids)
    with options_set_by(times="at"):
        table = model.predict(named, visits, **given(arguments, _BAND))
    with table_stream(path) as file:
        write_table(table, file)
    return data


def _default_to_names(axes: Axes, arguments: Namespace) -> None:
    """Take the model's column names. The standard ones stay unset, so a wide table is noticed."""
    for role in ["id"] if arguments.layout == "wide" else [*REQUIRED, *OF_MEASUREMENT]:
        name = getattr(axes, role)
        if getattr(arguments, role) is None and not (name == role and role in REQUIRED):
            setattr(arguments, role, name)


def _scores(model: FunctionalPCA, arguments: Namespace) -> Table:
    return partial(model.transform, **given(arguments, ["extrapolate"]))


def _check_domain(curves: Curves, model: Any, arguments: Namespace) -> None:
    """Try the subjects seen past the domain first, so that a refusal comes before any row."""
    curves = as_curves(curves, like=model.axes_)
    if len(beyond := Limits(times=model.domain_).far_times(curves)):
        trial = _scores(model, arguments) if isinstance(model, FunctionalPCA) else model.predict
        with warnings.catch_warnings(action="ignore"):  # They come again, with the rows.
            trial(curves[np.unique(curves.owners(beyond))])
