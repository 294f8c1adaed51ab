"""Running a command. Its module is imported only when it runs, so help comes at once."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module

from reml_manifold.cli.console import guarded_output, held_warnings, show
from reml_manifold.cli.messages import describe
from reml_manifold.cli.parser import PROGRAM, build_parser, input_paths
from reml_manifold.errors import InputError

_BAD_INPUT, _INTERRUPTED, _CLOSED_PIPE = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments after the program's name. The default is those of the process.

    Returns
    -------
    int
        The exit status: 0, or 2 after one line on standard error. As in a shell, 130 follows
        Ctrl-C and 141 a closed pipe. An error that is not the input's or the system's is a bug,
        and is raised.
    """
    try:
        with guarded_output(), held_warnings() as warnings:
            show(_run(build_parser().parse_args(argv)))
    except SystemExit:  # after --help or --version
        return 0
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _CLOSED_PIPE
    except (InputError, OSError, MemoryError) as error:
        if sys.flags.dev_mode:
            raise
        _report("error", describe(error))
        return _BAD_INPUT
    for message in dict.fromkeys(describe(warning.message) for warning in warnings):
        _report("warning", message)
    return 0


def _run(arguments: Namespace) -> str:
    """Open the folder and the cluster first, so that no long fit is lost to either."""
    with ExitStack() as stack:
        out = None
        if arguments.out is not None:
            from reml_manifold.cli.outputs import results_folder

            out = stack.enter_context(results_folder(arguments.out, input_paths(arguments)))
        if getattr(arguments, "scheduler", None):
            from reml_manifold.cli.cluster import connect

            stack.enter_context(connect(arguments.scheduler))
        return import_module(f"{__package__}.{arguments.command}").run(arguments, out)


def _report(kind: str, message: str) -> None:
    print(f"{PROGRAM}: {kind}: {message}", file=sys.stderr)
