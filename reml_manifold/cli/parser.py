"""The commands and their flags. The library checks the values, and holds the defaults."""

from argparse import Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from reml_manifold.data.roles import EXTRAS, OF_MEASUREMENT, Extra
from reml_manifold.errors import InputError, Option

PROGRAM = "reml-manifold"


def flag_of(option: str) -> str:
    """The flag that sets one of the library's options."""
    return "--" + option.replace("_", "-")


def _number(meaning: str, holds: Callable[[float], bool]) -> Callable[[str], float]:
    """A parser of numbers for which ``holds`` is true. Whole numbers come back as integers."""

    def parse(text: str) -> float:
        try:
            if holds(number := float(text)):
                return int(number) if number.is_integer() else number
        except ValueError:
            pass
        raise ArgumentTypeError(f"expected {meaning}, got {text!r}")

    return parse


_POSITIVE = _number("a positive number", lambda x: 0 < x < float("inf"))
_LEVEL = _number("a level between 0 and 1, such as 0.95", lambda x: 0 < x < 1)
_PERCENT = _number("a percentage between 0 and 100, such as 97", lambda x: 0 < x < 100)
_RANK = _number("a count, or a share such as 0.95", lambda x: x > 0 and (x < 1 or x.is_integer()))
_WEIGHT = _number("auto, or a number from 0 up", lambda x: 0 <= x < float("inf"))
_POWER = _number("identity, log, auto, or a power such as 0.5", lambda x: abs(x) < float("inf"))


def _smoothing(text: str) -> str | float:
    return text if text == "auto" else _WEIGHT(text)


def _scale(text: str) -> str | float:
    return text if text in ("identity", "log", "auto") else _POWER(text)


def _text(text: str) -> str:
    if not text.strip():
        raise ArgumentTypeError("expected a value, got an empty one")
    return text


def _flag(metavar: str, help: str, type: Any = _text, **options: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, "type": type, **options}


def _day_order(day_first: bool, month: str) -> dict[str, Any]:
    switch = {"action": "store_const", "dest": "day_first", "const": day_first}
    return switch | {"help": f"01/02/2024 is in {month}"}


def _column_of(extra: Extra) -> dict[str, Any]:
    owner = "subject" if extra.of_subject else "measurement"
    return _flag("COLUMN", f"the column of each {owner}'s {extra.noun}")


_EXTRAS = {flag_of(role): _column_of(extra) for role, extra in EXTRAS.items()}
_READING = {
    "--id": _flag(
        "COLUMN", "the column that names each subject; repeat it for several", action="append"
    ),
    "--time": _flag("COLUMN", "the column of times: numbers, dates or durations"),
    "--value": _flag("COLUMN", "the column of measurements"),
    "--layout": _flag("LAYOUT", "long (a row for each measurement) or wide (for each subject)"),
    "--day-first": _day_order(True, "February"),
    "--month-first": _day_order(False, "January"),
    "--decimal": _flag("MARK", "the decimal mark, . or ,"),
    "--encoding": _flag("NAME", "the encoding, if not UTF-8, UTF-16 or Windows-1252"),
    "--sheet": _flag("NAME", "the sheet of a workbook"),
}
FLAGS = {
    **_READING,
    **_EXTRAS,
    "--out": _flag("DIR", "write the results to this folder"),
    "--n-components": _flag("R", "the rank, or a share of the variance (default: chosen)", _RANK),
    "--n-basis": _flag("M", "the size of the basis (default: chosen)", int),
    "--smoothing": _flag("WEIGHT", "auto, or the penalty's weight; 0 is plain REML", _smoothing),
    "--basis": _flag("NAME", "bspline or fourier; for regress: auto, cosine, fourier or eigen"),
    "--domain": _flag("TIME", "the first and last time (default: those of the data)", nargs=2),
    "--noise-variance": _flag("V", "the variance of the noise (default: estimated)", _POSITIVE),
    "--scale": _flag("SCALE", "that of the components: identity, log, auto or a power", _scale),
    "--predictive": _flag("KIND", "auto, or same: predict from the components' own model"),
    "--robust": {
        "action": BooleanOptionalAction,
        "help": "set impossible values, far times and copied rows aside, or keep every row",
    },
    "--extrapolate": {
        "action": "store_const",
        "const": True,
        "help": "allow times further than a twentieth of the domain past its ends",
    },
    "--solver": _flag("NAME", "newton, score-newton, lbfgs, trust-regions or conjugate-gradient"),
    "--criterion": _flag("NAME", "what chooses the model: cv or bic"),
    "--n-jobs": _flag("N", "the number of threads; -1 for one on each core", int),
    "--level": _flag("P", "the coverage of intervals (default: 0.95)", _LEVEL, default=0.95),
    "--scheduler": _flag("ADDRESS", "read and compute on this Dask cluster"),
    "--max-iterations": _flag("N", "each solver's limit (default: 10000)", _POSITIVE),
    "--max-time": _flag("SECONDS", "each solver's limit (default: 60)", _POSITIVE),
    "--solvers": _flag("NAME", "the built-in solvers to run (default: all)", nargs="*"),
    "--repeats": _flag("N", "time each run this often, and keep the fastest (default: 1)", int),
    "--optimizer": _flag("MODULE:CLASS", "a solver of your own; may be repeated", action="append"),
    "--problems": _flag("NAME", "problems, families or patterns (default: all)", nargs="+"),
    "--starts": _flag("N", "starts on each problem: its own, then random ones (default: 1)", int),
    "--budget": _flag("SECONDS", "processor time for each run (default: 1)", _POSITIVE),
    "--metric": _flag("NAME", "euclidean or canonical"),
    "--retraction": _flag("NAME", "polar, qr, cayley or exp"),
    "--outcome": _flag("COLUMN", "the column of outcomes (default: outcome, or the only one)"),
    "--outcome-sheet": _flag("NAME", "the sheet of the outcomes' workbook"),
    "--family": _flag("NAME", "auto, gaussian for a linear fit, or binomial for a logistic one"),
    "--risk": _flag("NAME", "what to aim at: prediction, slope, derivative or curvature"),
    "--dimension": _flag("M", "the dimension of the slope (default: chosen)", int),
    "--times": _flag("TIME", "when to predict (default: 101 times over the domain)", nargs="+"),
    "--at": _flag("FILE", "predict for each row of this file of ids and times, in its order"),
    "--at-sheet": _flag("NAME", "the sheet of that file's workbook"),
    "--derivative": _flag("K", "predict this derivative; 1 is the velocity (default: 0)", int),
    "--centiles": _flag("P", "those in centiles.csv (default: 3 50 97)", _PERCENT, nargs="+"),
    "--interval": _flag("KIND", "a band for the true curve, or for a new measurement"),
}

_FILE = _flag("FILE", "a CSV, Excel or Parquet file of curves")
_FILE_OR_SAMPLE = _FILE | {"nargs": "?", "help": f"{_FILE['help']} (default: a simulated sample)"}
_OF_ANY = " ".join(_EXTRAS)
_OF_MEASUREMENT = " ".join(map(flag_of, OF_MEASUREMENT))
_MODEL = "--n-components --n-basis --smoothing --basis --domain --noise-variance"
_COMMANDS = {
    "fit": (
        "find the mean and the principal components of curves",
        {"file": _FILE_OR_SAMPLE},
        f"{_OF_ANY} {_MODEL} --scale --predictive --robust "
        "--solver --criterion --n-jobs --level --centiles --scheduler",
    ),
    "compare": (
        "run every solver from one start",
        {"file": _FILE_OR_SAMPLE},
        f"{_OF_ANY} {_MODEL} --solvers --repeats --max-iterations --max-time",
    ),
    "benchmark": (
        "run the solvers, and your own, on a catalogue of problems",
        {},
        "--optimizer --problems --solvers --starts --repeats --budget --metric --retraction",
    ),
    "regress": (
        "regress an outcome on curves",
        {
            "file": _FILE | {"metavar": "CURVES"},
            "outcomes": _flag("OUTCOMES", "a file with each subject's id and outcome"),
        },
        f"{_OF_ANY} --outcome --outcome-sheet --family --basis --risk --dimension "
        "--domain --robust --level",
    ),
    "predict": (
        "apply a saved model to new curves",
        {"model": _flag("MODEL", "the model.json from fit or regress"), "file": _FILE},
        f"{_OF_MEASUREMENT} --times --at --at-sheet --derivative --extrapolate "
        "--interval --level --scheduler",
    ),
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


class _Version(Action):
    """Looks the version up only when it is asked for."""

    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(PROGRAM, version(PROGRAM))
        parser.exit()


def build_parser() -> ArgumentParser:
    """The parser. It raises InputError on bad flags."""
    parser = _Parser(PROGRAM, description="Principal components of sparse, noisy curves, by REML.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (purpose, files, flags) in _COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        for argument, options in files.items():
            command.add_argument(argument, **options)
        for flag in flags.split():
            command.add_argument(flag, **FLAGS[flag])
        if not files:  # A benchmark reads no data, and writes to its folder as it goes.
            command.add_argument("--out", **FLAGS["--out"], dest="folder")
            command.set_defaults(out=None)
            continue
        command.add_argument("--out", **FLAGS["--out"])
        reading = command.add_argument_group("reading the data")
        for flag, options in _READING.items():
            reading.add_argument(flag, **options)
    return parser


def given(arguments: Namespace, names: Iterable[str]) -> dict[str, Any]:
    """Those of the named options that the user set."""
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def refuse(arguments: Namespace, names: Iterable[str], reason: str) -> None:
    """Raise InputError if the user set one of these options, which would have no effect."""
    if unused := list(given(arguments, names)):
        raise InputError(f"{reason}; leave out ", Option(unused[0], ""))


def input_paths(arguments: Namespace) -> list[str]:
    """The files that the command reads."""
    return list(given(arguments, ("file", "outcomes", "model", "at")).values())
