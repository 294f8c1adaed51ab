"""The command line. A command's module is imported only when it runs, so help comes at once."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module

from reml_manifold.cli import console
from reml_manifold.cli.messages import describe, with_flags
from reml_manifold.cli.parser import PROGRAM, build_parser, input_paths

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
        Ctrl-C and 141 a closed pipe.
    """
    arguments = Namespace()
    try:
        with console.guarded_output(), console.held_warnings() as warnings:
            build_parser().parse_args(argv, arguments)
            console.show(_run(arguments))
    except SystemExit:  # after --help or --version
        return 0
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _CLOSED_PIPE
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        _report("error", describe(error), arguments)
        return _BAD_INPUT
    for message in dict.fromkeys(str(warning.message) for warning in warnings):
        _report("warning", message, arguments)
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
        return import_module(f"{__name__}.{arguments.command}").run(arguments, out)


def _report(kind: str, message: str, arguments: Namespace) -> None:
    print(f"{PROGRAM}: {kind}: {with_flags(message, input_paths(arguments))}", file=sys.stderr)
