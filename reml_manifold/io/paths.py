"""Paths as users write them, and errors that name them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reml_manifold.errors import InputError


def user_path(name: str | os.PathLike[str]) -> Path:
    """The path with its home folder filled in. A name such as ``~old.csv`` stays as it is."""
    return Path(os.path.expanduser(name))


@contextmanager
def blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Start the message with the file's name, if it cannot be opened or holds bad input."""
    try:
        yield
    except InputError as error:
        raise error.reworded(f"{path}: ", *error.args) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or ' '.join(str(error).split())}") from None
