"""The layout that every estimator's summary shares."""

from collections.abc import Iterable, Mapping
from textwrap import fill

_WIDTH = 88


class Summary(str):
    """Text that shows as itself at a prompt or in a notebook."""

    __repr__ = str.__str__


def lay_out(
    title: str, facts: Mapping[str, str], table: str | None = None, notes: Iterable[str] = ()
) -> Summary:
    """A title, the facts in two columns, a table as text, and a paragraph for each note."""
    indent = max(map(len, facts)) + 2
    listed = "\n".join(f"{name:<{indent}}{text}" for name, text in facts.items())
    paragraphs = [title, listed, table, *(fill(note, _WIDTH) for note in notes)]
    return Summary("\n\n".join(filter(None, paragraphs)))
