"""A document's file: JSON with a version and a checksum, written atomically."""

import hashlib
import json
from os import PathLike
from pathlib import Path
from typing import Any

from reml_manifold.errors import InputError
from reml_manifold.io.writing import staged_directory
from reml_manifold.storage.fields import Document, check
from reml_manifold.storage.migrations import migrate
from reml_manifold.storage.schema import KINDS, VERSION

FORMAT = "reml-manifold model"


def write(kind: str, document: Document, path: str | PathLike[str]) -> None:
    """Write a document, which may hold arrays. An earlier file stays whole until this one is."""
    state = json.loads(json.dumps(document, default=lambda array: array.tolist()))
    check(state, KINDS[kind], "state", {})  # Never write what could not be read.
    header = {"format": FORMAT, "version": VERSION, "kind": kind}
    text = json.dumps(header | {"sha256": checksum(kind, state, VERSION), "state": state})
    path = Path(path)
    with staged_directory(path.parent) as stage:
        (stage / path.name).write_text(text + "\n", "ascii")


def read(path: str | PathLike[str]) -> tuple[str, Document]:
    """A file's kind, and its document, checked and in today's format."""
    content = Path(path).expanduser().read_bytes()
    try:
        saved = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a saved model: {error}") from None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise InputError(f"{path} is not a model saved by reml-manifold")
    version, kind, state = saved.get("version"), str(saved.get("kind")), saved.get("state")
    if type(version) is int and version > VERSION:
        raise InputError(
            f"{path} has format version {version}, which is newer than this release's {VERSION}; "
            "upgrade reml-manifold"
        )
    try:
        is_known = type(version) is int and version >= 1 and kind in KINDS
        if not is_known or saved.get("sha256") != checksum(kind, state, saved["version"]):
            raise InputError("it was changed after it was saved")
        document = migrate(kind, state, saved["version"])
        check(document, KINDS[kind], "state", {})
    except InputError as error:
        raise InputError(f"{path} is damaged: {error}; fit it again") from None
    return kind, document


def checksum(kind: str, state: Any, version: int) -> str:
    """The digest that seals a file. In version 1 it left out the kind."""
    try:
        text = json.dumps(state if version == 1 else [kind, state], sort_keys=True, allow_nan=False)
    except ValueError:
        raise InputError("the model holds a number that is not finite") from None
    return hashlib.sha256(text.encode()).hexdigest()
