"""The map between the user's units and the unit-free scale on which models are fitted."""

from dataclasses import dataclass, field

import numpy as np

from reml_manifold.arrays import Array
from reml_manifold.data.axes import Axes
from reml_manifold.data.days import rounding_error
from reml_manifold.errors import InputError, Option

# Times this close to the domain, as a share of its length, differ from it by rounding only.
_SLACK = 1e-9


@dataclass(frozen=True)
class Scaling:
    """Times go from ``domain`` to [0, 1], and values y to (y − ``centre``) / ``spread``."""

    domain: tuple[float, float]
    centre: float = 0.0
    spread: float = 1.0
    axes: Axes = field(default_factory=Axes)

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

    def times(self, times: Array) -> Array:
        """Map numeric times to [0, 1], refusing any outside the domain."""
        unit = (times - self.domain[0]) / self.length
        if not unit.size or (unit.min() >= -_SLACK and unit.max() <= 1 + _SLACK):
            return unit
        # Beside a short domain far from zero, the rounding of the times themselves is larger.
        reach = max(map(abs, self.domain))
        rounding = np.spacing(reach) if self.axes.time_kind == "number" else rounding_error(reach)
        worst = times.flat[np.argmax(np.abs(unit - 0.5))]
        if not self.domain[0] - rounding <= worst <= self.domain[1] + rounding:
            raise InputError(
                f"the time {self.show(worst)} lies outside the domain, "
                f"{self.show(*self.domain)}; fit with a ",
                Option("domain", ""),
                " that covers it",
                column=self.axes.time,
            )
        return unit.clip(0, 1)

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
