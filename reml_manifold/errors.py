"""The one error that blames the input. Any other that reaches the user is a bug of ours."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Option(NamedTuple):
    """An option that a message names, so that each interface can spell it in its own way.

    In Python it reads ``name``, or with ``value=""`` as ``name=``, or else as ``name=value``.
    """

    name: str
    value: str | None = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value}"


class InputMessage(Exception):
    """Words about the input, in parts: text, and the options that it names."""

    def __init__(self, *parts: str | Option, column: Any = None, row: Any = None) -> None:
        super().__init__(*parts)
        self.column, self.row = column, row
        self.option = next((part.name for part in parts if isinstance(part, Option)), None)

    def __str__(self) -> str:
        return self.worded(str)

    def worded(self, spell: Callable[[Option], str]) -> str:
        """The message, with each option as ``spell`` writes it."""
        return "".join(spell(part) if isinstance(part, Option) else part for part in self.args)


class InputError(InputMessage, ValueError):
    """Data or options that cannot be used. The message gives the cause and the remedy.

    Attributes
    ----------
    column, row
        The labels of the cell at fault, or None.
    option : str or None
        The option that is at fault or that mends it: the first that the message names.
    """

    def reworded(self, *parts: str | Option) -> "InputError":
        """The same cell at fault, under another message."""
        return InputError(*parts, column=self.column, row=self.row)


class InputWarning(InputMessage, UserWarning):
    """Input that was used, but is likely a slip. It has the fields of :class:`InputError`."""
