"""Standard output and standard error, whatever the locale and whoever reads them."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import TextIO


def show(text: str) -> None:
    """Print any text, with escapes for the characters that the locale lacks."""
    if text:
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding))


def data_stream() -> TextIO:
    """Standard output, set to carry the same bytes as a CSV file."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    return sys.stdout


@contextmanager
def guarded_output() -> Iterator[None]:
    """Flush at the end of the block, so that a failure to write is raised there, and only once."""
    try:
        yield
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise


@contextmanager
def held_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Collect warnings and silence logs, so that an error can be the only line.

    Progress shows on a terminal only.
    """
    before = logging.root.manager.disable
    progress = redirect_stderr(sys.stderr if sys.stderr.isatty() else io.StringIO())
    logging.disable()
    try:
        with progress, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore", DeprecationWarning)  # Those are for programmers.
            yield caught
    finally:
        logging.disable(before)
