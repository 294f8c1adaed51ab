"""The library's errors and warnings in the command line's words."""

from collections.abc import Iterator
from contextlib import contextmanager

from reml_manifold.cli.parser import FLAGS, flag_of
from reml_manifold.errors import InputError, InputMessage, Option


def describe(problem: BaseException | str) -> str:
    """An error or a warning on one line, with flags for the options that it names."""
    if isinstance(problem, InputMessage):
        text = problem.worded(_spell)
    elif isinstance(problem, MemoryError):
        text = "out of memory; use fewer subjects, a smaller --n-basis, or a cluster"
    elif isinstance(problem, OSError) and problem.strerror:
        text = f"{problem.filename}: {problem.strerror}" if problem.filename else problem.strerror
    else:
        text = str(problem)
    return " ".join(line.strip() for line in text.splitlines())


@contextmanager
def options_set_by(**flags: str) -> Iterator[None]:
    """Where a flag of another name sets one of the library's options, have errors name the flag."""
    try:
        yield
    except InputError as error:
        parts = (
            Option(flags.get(part.name, part.name), part.value)
            if isinstance(part, Option)
            else part
            for part in error.args
        )
        raise error.reworded(*parts) from error


def _spell(option: Option) -> str:
    if option.name == "day_first":
        return "--day-first or --month-first"
    if (flag := flag_of(option.name)) not in FLAGS:
        return str(option)
    if option.value in ("True", "False"):
        return flag if option.value == "True" else flag_of(f"no_{option.name}")
    return f"{flag} {option.value}" if option.value else flag
