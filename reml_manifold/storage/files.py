"""Saved models: one versioned JSON file, written atomically, with a checksum."""

import hashlib
import json
import math
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from reml_manifold.errors import InputError
from reml_manifold.io.writing import staged_directory

FORMAT = "reml-manifold model"
VERSION = 1

_KINDS = {"FunctionalPCA": "..estimators.fpca", "FunctionalRegression": "..regression"}


def save(kind: str, state: dict[str, Any], path: str | PathLike[str]) -> None:
    """Write an estimator's state. An earlier file at ``path`` stays whole until this one is."""
    state = json.loads(json.dumps(state, default=lambda array: array.tolist(), allow_nan=False))
    header = {"format": FORMAT, "version": VERSION, "kind": kind, "sha256": _checksum(state)}
    path = Path(path)
    with staged_directory(path.parent) as stage:
        (stage / path.name).write_text(json.dumps(header | {"state": state}) + "\n", "ascii")


def load(path: str | PathLike[str]) -> Any:
    """Open a model that ``save`` wrote. No code in the file is ever run.

    Returns
    -------
    FunctionalPCA or FunctionalRegression
        The fitted estimator.

    Raises
    ------
    ValueError
        If the file is no model, is damaged, or comes from a newer release.
    """
    try:
        saved = json.loads(Path(path).expanduser().read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged, or is not a saved model: {error}") from None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise InputError(f"{path} is not a model saved by reml-manifold")
    if isinstance(version := saved.get("version"), int) and version > VERSION:
        raise InputError(
            f"{path} has format version {version}, which is newer than this release's {VERSION}; "
            "upgrade reml-manifold"
        )
    kind, state = str(saved.get("kind")), saved.get("state")
    if version != VERSION or kind not in _KINDS or saved.get("sha256") != _checksum(state):
        raise InputError(f"{path} is damaged: it was changed after it was saved; fit it again")
    estimator = getattr(import_module(_KINDS[kind], __package__), kind)
    try:
        return estimator._from_state(state)
    except (KeyError, TypeError, IndexError) as error:
        raise InputError(f"{path} is damaged: its fields are not a model's ({error})") from None


def to_cell(value: Any) -> Any:
    """A table's cell for JSON, which has neither NaN nor infinity: they become null and "inf"."""
    return None if value != value else "inf" if value == math.inf else value


def from_cell(value: Any) -> Any:
    """The inverse of :func:`to_cell`."""
    return {None: math.nan, "inf": math.inf}.get(value, value)


def _checksum(state: Any) -> str:
    return hashlib.sha256(json.dumps(state, sort_keys=True).encode()).hexdigest()
