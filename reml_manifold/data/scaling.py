"""The map between the user's units and the unit-free scale on which models are fitted."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.data.axes import Axes
from reml_manifold.data.columns import show
from reml_manifold.data.days import rounding_error
from reml_manifold.errors import InputError, Option

# Times this close to the domain, as a share of its length, differ from it by rounding only.
_SLACK = 1e-9
A_LITTLE = 0.05
"""How far past its domain a fitted model predicts without being told to extrapolate."""


@dataclass(frozen=True)
class Scaling:
    """Times go from ``domain`` to [0, 1], and values y to (y − ``centre``) / ``spread``.

    Times may lie outside the domain by the share ``reach`` of its length.
    """

    domain: tuple[float, float]
    centre: float = 0.0
    spread: float = 1.0
    axes: Axes = field(default_factory=Axes)
    reach: float = 0.0

    def __post_init__(self) -> None:
        if len(self.domain) != 2 or not 0 < self.length < np.inf:
            raise InputError(
                Option("domain"),
                " must be two finite times, the earlier first, and so the data need at "
                f"least two distinct times; got {self.show(*self.domain)}",
            )

    @property
    def length(self) -> float:
        """The length of the domain."""
        return self.domain[1] - self.domain[0]

    def a_little_wider(self) -> "Scaling":
        """The same map, for a fitted model: it takes times a little past the domain."""
        return replace(self, reach=A_LITTLE)

    def times(
        self, times: Array, owner: Callable[[int], Any] | None = None, can_forecast: bool = True
    ) -> Array:
        """Map numeric times to [0, 1], refusing any further outside than ``reach``.

        ``owner`` gives the id that goes with a position among them, for the message. That advises
        extrapolation only if the caller ``can_forecast``.
        """
        unit, slack = (times - self.domain[0]) / self.length, self.reach + _SLACK
        if not unit.size or (unit.min() >= -slack and unit.max() <= 1 + slack):
            return unit
        # Beside a short domain far from zero, the rounding of the times themselves is larger.
        size = max(map(abs, self.domain))
        rounding = np.spacing(size) if self.axes.time_kind == "number" else rounding_error(size)
        worst = times.flat[position := int(np.argmax(np.abs(unit - 0.5)))]
        if self.domain[0] - rounding <= worst <= self.domain[1] + rounding:
            return unit.clip(0, 1)
        whose = "" if owner is None else f" of subject {show(owner(position))}"
        cause = (
            f"the time {self.show(worst)}{whose} lies outside the domain, {self.show(*self.domain)}"
        )
        remedy: list[Any] = ["; fit with a ", Option("domain", ""), " that covers it"]
        if self.reach and not can_forecast:
            remedy += [", or leave that visit out"]
        elif self.reach:
            remedy = ["; to forecast that far, predict with ", Option("extrapolate", "True")]
        raise InputError(cause, *remedy, column=self.axes.time)

    def values(self, values: Array) -> Array:
        """Standardise measurements, into a new array."""
        standard = values - self.centre
        standard /= self.spread
        return standard

    def show(self, *times: float) -> str:
        """Write a numeric time, or a range of two, as the user would."""
        shown = self.axes.from_numbers(np.array(times, dtype=float))
        if self.axes.time_kind == "number":
            return " to ".join(f"{time:.10g}" for time in shown)
        return " to ".join(shown.astype(str))
