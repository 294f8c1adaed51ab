"""What must be known of all the curves before a fit: their size, range and spread."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from reml_manifold.data.axes import Axes
from reml_manifold.data.collection import Collection, add
from reml_manifold.data.curves import Curves
from reml_manifold.data.scaling import Scaling
from reml_manifold.data.weights import ErrorSums, WeightSums, with_weight_unit
from reml_manifold.errors import InputError

_CHUNK = 2**16


@dataclass(frozen=True)
class Extent:
    """Summary counts of curves. Those of parts add up to that of the whole.

    ``least_positive`` is the least value that is not zero, where none is negative.
    """

    n_curves: int
    n_repeated: int
    n_empty: int
    n_observations: int
    n_missing: int
    mean: float
    sum_of_squares: float
    least: float
    least_positive: float
    most: float
    domain: tuple[float, float]
    axes: Axes
    weights: WeightSums
    errors: ErrorSums

    @classmethod
    def of(cls, curves: Curves) -> "Extent":
        """Summarise curves in one pass."""
        values, counts = curves.values, curves.counts
        # Sums about a value from the data keep their digits when the data lie far from zero.
        shift = float(values[len(values) // 2]) if len(values) else 0.0
        first = second = 0.0
        for start in range(0, len(values), _CHUNK):
            chunk = values[start : start + _CHUNK] - shift
            first, second = first + float(chunk.sum()), second + float(chunk @ chunk)
        offset, n_curves = first / max(len(values), 1), np.count_nonzero(counts)
        positive = least = float(values.min(initial=np.inf))
        if least == 0:
            positive = float(values.min(initial=np.inf, where=values > 0))
        return cls(
            n_curves=int(n_curves),
            n_repeated=int(np.count_nonzero(counts > 1)),
            n_empty=int(len(curves) - n_curves),
            n_observations=len(values),
            n_missing=int(curves.n_missing),
            mean=float(shift + offset),
            sum_of_squares=float(max(second - first * offset, 0.0)),
            least=least,
            least_positive=positive,
            most=float(values.max(initial=-np.inf)),
            domain=curves.domain,
            axes=curves.axes,
            weights=WeightSums.of(curves),
            errors=ErrorSums.of(curves),
        )

    def __add__(self, other: "Extent") -> "Extent":
        seen = [part for part in (self, other) if part.n_observations] or [self]
        count = self.n_observations + other.n_observations
        share, gap = other.n_observations / max(count, 1), other.mean - self.mean
        between = gap**2 * share * self.n_observations
        return Extent(
            self.n_curves + other.n_curves,
            self.n_repeated + other.n_repeated,
            self.n_empty + other.n_empty,
            count,
            self.n_missing + other.n_missing,
            self.mean + share * gap,
            self.sum_of_squares + other.sum_of_squares + between,
            min(self.least, other.least),
            min(self.least_positive, other.least_positive),
            max(self.most, other.most),
            (min(part.domain[0] for part in seen), max(part.domain[1] for part in seen)),
            seen[0].axes,
            add(self.weights, other.weights),
            add(self.errors, other.errors),
        )

    def spread(self, centred: bool) -> float:
        """The root mean square of the values, about their mean or about zero."""
        deviation = np.sqrt(self.sum_of_squares / self.n_observations)
        return float(deviation if centred else np.hypot(deviation, self.mean))

    def standardisation(self, domain: Any, fit_mean: bool) -> Scaling:
        """The scaling that frees a fit from units. Unidentifiable data are refused."""
        self.check_identifiable(fit_mean)
        centre = self.mean if fit_mean else 0.0
        return Scaling(self.choose_domain(domain), centre, self.spread(fit_mean), self.axes)

    def choose_domain(self, domain: Any) -> tuple[float, float]:
        """The user's ``domain`` as numbers or, where it is None, that of the curves."""
        if domain is None:
            return float(self.domain[0]), float(self.domain[1])
        return self.axes.to_domain(domain)

    def check_identifiable(self, fit_mean: bool) -> None:
        """Refuse data from which no covariance can be learnt."""
        if self.n_curves < 2:
            cause = "there is only one subject" if self.n_curves else "there are no measurements"
        elif round(self.weights.n_effective) < 2:
            cause = "one subject holds nearly all the weight"
        elif not self.n_repeated:
            cause = "every subject is seen only once"
        elif self.spread(fit_mean) <= 1e-14 * abs(self.mean):
            cause = f"nothing varies: every value of {self.axes.value!r} is {self.mean:g}"
        else:
            return
        raise InputError(f"the covariance cannot be identified: {cause}")


def calibrate_weights(data: Collection, extent: Extent) -> tuple[Collection, Extent]:
    """The curves that count, with survey weights that add up to the effective sample size.

    The weights' scale is then gone, and the summed loss varies between samples as much as its
    curvature says, which is what penalties and criteria assume. Curves of weight zero are left out.
    """
    total, squares, _ = extent.weights
    if total == squares == extent.n_curves:
        return data, extent
    data = data.map(partial(with_weight_unit, unit=squares / total if total else 1.0))
    return data, data.total(Extent.of)
