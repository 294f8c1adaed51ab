"""Curves and times, as the flags describe them."""

from argparse import Namespace
from typing import Any

import pandas as pd

from reml_manifold.cli.parser import given, refuse
from reml_manifold.data.columns import Column
from reml_manifold.data.dates import parse_times
from reml_manifold.data.roles import REQUIRED, ROLES
from reml_manifold.data.simulation import simulate
from reml_manifold.errors import Option
from reml_manifold.io import read_curves
from reml_manifold.io.partitioned import read_partitions

SPELLING = ("day_first", "decimal", "encoding")
_READING = (*ROLES, *SPELLING, "layout", "sheet")


def read_data(arguments: Namespace) -> Any:
    """The curves: from the file, as Partitions with ``--scheduler``, or else simulated."""
    if arguments.file is None:
        refuse(arguments, [*_READING, "scheduler"], "no FILE is given")
        return simulate().curves
    if not given(arguments, ["scheduler"]):
        return read_curves(arguments.file, **given(arguments, _READING))
    refuse(arguments, ["sheet"], "a cluster reads CSV and Parquet only")
    if arguments.layout != "long":
        refuse(arguments, ["layout"], "a cluster reads long tables only")
    names = {role: role for role in REQUIRED} | given(arguments, ROLES)
    return read_partitions(arguments.file, names, **given(arguments, SPELLING))


def read_times(arguments: Namespace, name: str) -> list[Any] | None:
    """The times that a flag lists, read as those in a file are."""
    if (words := getattr(arguments, name)) is None:
        return None
    column = Column(Option(name), pd.Series(words), lambda n: f"time {n + 1}")
    times = parse_times(column, arguments.day_first)
    times = times if times.dtype.kind in "mM" else pd.Series(column.numbers())
    column.check(times.isna(), "is no time; leave it out")
    return times.tolist()


def model_options(arguments: Namespace, estimator: Any) -> dict[str, Any]:
    """The flags that set parameters of an estimator."""
    return given(arguments, estimator.get_params()) | {"domain": read_times(arguments, "domain")}
