"""Who runs: the built-in solvers by name, and the user's own."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pymanopt import optimizers as stock

from reml_manifold.errors import InputError, Option
from reml_manifold.optimizers.names import SOLVERS

# A problem may lack what a solver of ours needs, or be singular. Anything else is a bug.
_NOT_OUR_FAULT = (InputError, NotImplementedError, np.linalg.LinAlgError)


@dataclass(frozen=True)
class Entry:
    """An optimizer, or a class or function that makes one, and the terms on which it runs.

    Attributes
    ----------
    plain : bool
        Whether the problem's preconditioner is withheld.
    failures : tuple of exception types
        What becomes a row of the table when it is raised.
    """

    source: Any
    plain: bool = False
    failures: tuple[type[Exception], ...] = (Exception,)

    def optimizer(self, limits: Mapping[str, Any]) -> Any:
        """The optimizer as given, or else a new one with those ``limits`` that it can take."""
        if _is_optimizer(self.source):
            return self.source
        parameters = inspect.signature(self.source).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        bound = getattr(self.source, "keywords", {})
        names = [name for name in limits if (takes_any or name in parameters) and name not in bound]
        return self.source(**{name: limits[name] for name in names})


def _ours(source: Callable[..., Any]) -> Entry:
    return Entry(source, failures=_NOT_OUR_FAULT)


BUILT_IN = {
    **{name: _ours(solver) for name, solver in SOLVERS.items()},
    # These two otherwise step in the problem's chart, which the rest do not use.
    **{f"{n}-tangent": _ours(partial(SOLVERS[n], chart=False)) for n in ("newton", "score-newton")},
    "trust-regions-plain": Entry(stock.TrustRegions, plain=True),
    "conjugate-gradient-plain": Entry(stock.ConjugateGradient, plain=True),
}


def roster(optimizers: Mapping[str, Any] | None, solvers: Iterable[str] | None) -> dict[str, Entry]:
    """The chosen built-in solvers, or all of them; then the user's."""
    names = list(BUILT_IN) if solvers is None else as_names(solvers)
    if unknown := [name for name in names if name not in BUILT_IN]:
        message = f" must be some of {', '.join(BUILT_IN)}; got {unknown[0]!r}"
        raise InputError(Option("solvers"), message)
    entries = {name: BUILT_IN[name] for name in names}
    if not isinstance(optimizers, Mapping | None):
        message = f" must give each a name, as in {{'mine': Mine()}}; got {optimizers!r}"
        raise InputError(Option("optimizers"), message)
    for name, source in (optimizers or {}).items():
        if not isinstance(name, str) or name in BUILT_IN:
            message = f" needs names that are text, and not the built-in names; got {name!r}"
            raise InputError(Option("optimizers"), message)
        if not (_is_optimizer(source) or callable(source)):
            message = f" must hold optimizers or their classes, but {name!r} is {source!r}"
            raise InputError(Option("optimizers"), message)
        entries[name] = Entry(source, plain=name.endswith("-plain"))
    if not entries:
        raise InputError(Option("solvers"), " is empty, and there is no optimizer of your own")
    return entries


def as_names(names: Iterable[str]) -> list[str]:
    """One name or several, as a list."""
    return [names] if isinstance(names, str) else list(names)


def _is_optimizer(source: Any) -> bool:
    return hasattr(source, "run") and not isinstance(source, type)
