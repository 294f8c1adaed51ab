"""The kinds of field in which a schema is written, and the check of a document against one.

A field is one of the classes here; a dict of fields, for a record with just those keys; a tuple of
fields, for a choice; or None or a string, for that very value.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from reml_manifold.errors import InputError

Document = dict[str, Any]
Field = Any
Sizes = dict[str, int]


@dataclass(frozen=True)
class Scalar:
    """A value of one of the ``types``, and above ``bound`` if there is one."""

    name: str
    types: tuple[type, ...]
    bound: float | None = None


TEXT = Scalar("text", (str,))
FLAG = Scalar("flag", (bool,))
INTEGER = Scalar("integer", (int,))
COUNT = Scalar("count", (int,), bound=-1)
NUMBER = Scalar("number", (int, float))
POSITIVE = Scalar("positive", (int, float), bound=0)


@dataclass(frozen=True)
class ListOf:
    """A list of ``item``. A ``length`` that is a name stands for one number throughout a part."""

    item: Field
    length: int | str | None = None


@dataclass(frozen=True)
class MapOf:
    """A record with any keys, each of which holds an ``item``."""

    item: Field


@dataclass(frozen=True)
class Part:
    """A record that can stand anywhere, since it keeps the names of its lengths to itself.

    ``rules`` takes the record and those lengths, and says of some statements whether each holds.
    """

    name: str
    fields: dict[str, Field]
    rules: Callable[[Document, Sizes], dict[str, bool]] = lambda record, sizes: {}


def array(*shape: int | str) -> ListOf:
    """Numbers in nested lists."""
    return ListOf(array(*shape[1:]) if shape[1:] else NUMBER, shape[0])


def check(value: Any, field: Field, path: str, sizes: Sizes) -> None:
    """Raise InputError, naming the first place at which ``value`` is not what ``field`` says."""
    choices = field if isinstance(field, tuple) else (field,)
    fitting = [choice for choice in choices if _has_form(value, choice)]
    if not fitting:
        raise InputError(f"{path} {_fault(value, field)}")
    match fitting[0]:
        case Part(_, fields, rules):
            own: Sizes = {}
            check(value, fields, path, own)
            for statement, holds in rules(value, own).items():
                if not holds:
                    raise InputError(f"{path} breaks the rule that {statement}")
        case dict(fields):
            for key, inner in fields.items():
                check(value[key], inner, f"{path}.{key}", sizes)
        case MapOf(item):
            for key, entry in value.items():
                check(entry, item, f"{path}.{key}", sizes)
        case ListOf(item, length):
            length = sizes.setdefault(length, len(value)) if isinstance(length, str) else length
            if length not in (None, len(value)):
                raise InputError(f"{path} has {len(value)} entries in place of {length}")
            # Arrays can hold a million numbers, so they go one by one only to find a fault.
            if item != NUMBER or not set(map(type, value)) <= set(NUMBER.types):
                for index, entry in enumerate(value):
                    check(entry, item, f"{path}[{index}]", sizes)


def describe(field: Field) -> str:
    """A field's type in words, for messages and the manual."""
    match field:
        case Scalar(name) | Part(name):
            return name
        case tuple():
            return " or ".join(map(describe, field))
        case dict():
            return "record"
        case MapOf(item):
            return f"record of {describe(item)}"
        case ListOf(item, None):
            return f"list of {describe(item)}"
        case ListOf(ListOf() as item, length):
            return f"{length} × {describe(item)}"
        case ListOf(tuple(choices), length):
            return f"{length} " + " or ".join(f"{describe(choice)}s" for choice in choices)
        case ListOf(item, length):
            return f"{length} {describe(item)}s"
    return json.dumps(field)


def _has_form(value: Any, field: Field) -> bool:
    """Whether the value fits at its outermost level, which settles a choice."""
    match field:
        case Scalar(_, types, bound):
            return type(value) in types and (bound is None or value > bound)
        case Part(_, fields) | dict(fields):
            return isinstance(value, dict) and value.keys() == fields.keys()
        case ListOf() | MapOf():
            return isinstance(value, list if isinstance(field, ListOf) else dict)
    return value == field


def _fault(value: Any, field: Field) -> str:
    fields = field.fields if isinstance(field, Part) else field
    if not (isinstance(fields, dict) and isinstance(value, dict)):
        return f"must be {describe(field)}, got {json.dumps(value):.40}"
    lacking, spare = sorted(fields.keys() - value.keys()), sorted(value.keys() - fields.keys())
    return f"lacks {', '.join(lacking)}" if lacking else f"has no place for {', '.join(spare)}"
