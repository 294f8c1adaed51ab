"""The library's messages in the command line's words."""

import re
from collections.abc import Iterable

from reml_manifold.cli.parser import FLAGS

_KEYWORDS = {flag[2:].replace("-", "_"): flag for flag in FLAGS}
_KEYWORDS["day_first"] = "--day-first or --month-first"
_ANY = "|".join(_KEYWORDS)
_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*")"""
# A plain word such as "time" is a keyword only before "=", or as the subject of a demand.
_KEYWORD = (
    rf"(?<!\S)(?P<set>{_ANY})=(?P<value>(?=[\w'\"]))?"
    rf"|(?<!\S)(?P<bare>(?=[a-z]+_|\w+ at ')(?:{_ANY})\b|^(?:{_ANY})(?= must ))"
)
# Messages whose remedy is of no use outside Python.
_ADVICE = {
    r"y is matched to the curves by its index, which lacks (.*); index y by id.*": (
        r"the file of outcomes lacks \1; spell the ids alike in both files"
    ),
    r"('-?\d+,\d+' is not a number);.*": r"\1; for decimal commas, set decimal=','",
    r"Mismatched dtypes found.*? - (.*?) +ValueError.*?to float: ('.*?').*": (
        r"column '\1': \2 is not a number; correct it or leave it empty"
    ),
}


def describe(error: Exception) -> str:
    """The cause of an error, in words."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory; use fewer subjects, a smaller n_basis, or a cluster"
    if isinstance(error, ValueError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def with_flags(message: str, paths: Iterable[str] = ()) -> str:
    """Put a message on one line, with flags for keywords. Quotes and ``paths`` stay as they are."""
    message = " ".join(line.strip() for line in message.splitlines())
    for python, shell in _ADVICE.items():
        message = re.sub(python, shell, message)
    kept = [rf"{re.escape(path)}(?=:| is | has )" for path in paths]
    return re.sub("|".join([*kept, _QUOTED, _KEYWORD]), _flag, message)


def _flag(match: re.Match[str]) -> str:
    if keyword := match["set"] or match["bare"]:
        return _KEYWORDS[keyword] + ("" if match["value"] is None else " ")
    return match[0]
