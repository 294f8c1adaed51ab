"""Wide gaps that part a few values, or a few times, from all the rest."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from reml_manifold.arrays import Array, Indices
from reml_manifold.data.collection import Collection
from reml_manifold.data.curves import Curves
from reml_manifold.data.ends import EVERYWHERE, Ends, Window, chunks
from reml_manifold.screening import constants

# These two affect only the speed: the bins propose gaps, which are then measured exactly.
_BINS = 1024
_GLIMPSE = 2**14


class Gap(NamedTuple):
    """A gap above (``sign`` 1) or below (-1) the ``rest``, and the window of all beyond it."""

    role: str
    sign: int
    rest: Ends
    beyond: Window

    @property
    def edge(self) -> float:
        """The outermost of the rest."""
        return self.rest.span[self.sign > 0]


def fence(role: str, rest: Ends, sign: int, reaches: float | None = None) -> float:
    """The point on one side of the rest past which a value or a time is far.

    In an exponential tail, a gap over the summed excesses of the m values below it exceeds x with
    the chance (1 + x)⁻ᵐ (Rényi's representation). Few distinct values thus need a very wide gap.
    """
    tail, (low, high) = rest.tail(sign), rest.span
    if len(tail) < 2:
        return sign * np.inf
    reaches = reaches or (constants.VALUE_REACHES if role == "value" else constants.TIME_REACHES)
    widths = [reaches * (tail[0] - sign * rest.mean), constants.LEAST_SHARE_OF_RANGE * (high - low)]
    if role == "value":
        if sign < 0 and low >= 0:  # A long upper tail is no reason to expect a negative value.
            widths[1] = min(widths[1], low)
        ratio = constants.RARE ** (-1 / (len(tail) - 1)) - 1
        widths.append(ratio * np.sum(tail - tail[-1]))
    return sign * float(tail[0] + max(widths))


def peel(data: Collection, role: str, is_real: Callable[[Gap], bool]) -> tuple[Ends, Window]:
    """Cut off what lies past a fence, widest gap first, until what is left is near or real.

    Return the rest, and the fences at which anything was cut off.
    """
    rest: Ends = data.total(partial(_ends, role, EVERYWHERE))
    fences, most = list(EVERYWHERE), int(constants.MOST_SHARE * rest.count)
    while gap := _widest_gap(data, role, rest, most, is_real):
        rest, fences[gap.sign > 0] = gap.rest, fence(role, gap.rest, gap.sign)
    return rest, (fences[0], fences[1])


def _widest_gap(
    data: Collection, role: str, ends: Ends, most: int, is_real: Callable[[Gap], bool]
) -> Gap | None:
    if len(ends.outer) < 3:
        return None
    (low, high), real_sides = ends.span, set()
    for sign, cut in _cuts(data, role, ends, most):
        if sign in real_sides:
            continue
        inner, outer = ((low, cut), (cut, high))[::sign]
        gap = Gap(role, sign, data.total(partial(_ends, role, inner)), outer)
        nearest = data.total(partial(_ends, role, outer)).span[sign < 0]
        is_few = ends.count - gap.rest.count <= most
        if is_few and sign * nearest > sign * fence(role, gap.rest, sign):
            gap = gap._replace(beyond=(nearest, high) if sign > 0 else (low, nearest))
            if not is_real(gap):
                return gap
            real_sides.add(sign)
    return None


def _cuts(data: Collection, role: str, ends: Ends, most: int) -> list[tuple[int, float]]:
    """The side and place of each likely gap, widest first; then zero, if few values lie below."""
    (low, high), count = ends.span, partial(_count_by_bin, role, ends.span)
    few_negative = role == "value" and low < 0 and ends.tail(-1)[-1] <= 0
    if (step := ends.count // _GLIMPSE) > 1 and not few_negative:
        # Some of the numbers leave every gap that all of them do, so a glimpse clears most data.
        # It cannot count what lies beyond a gap, so it rules out only a side with nearly all of it.
        glimpse = data.total(partial(count, step))
        if not _empty_runs(glimpse, most=0.99 * glimpse.sum()):
            return []
    runs = _empty_runs(data.total(partial(count, 1)), most)
    cuts = [(sign, low + (high - low) * (middle / _BINS)) for sign, middle in runs]
    if few_negative:
        cuts.append((-1, -float(np.finfo(float).tiny)))
    return cuts


def _empty_runs(counts: Indices, most: float) -> list[tuple[int, float]]:
    """The side and middle of each wide run of empty bins with few rows beyond, widest first."""
    filled = np.concatenate([[0], np.flatnonzero(counts[1:-1]) + 1, [_BINS - 1]])
    starts, stops = filled[:-1] + 1, filled[1:]
    lengths, below = stops - starts, counts.cumsum()[starts]
    # A gap reaches into the bin at each end of its run, and the rest end within the inner one.
    widest = (lengths + 3) * (lengths > 0) / constants.LEAST_SHARE_OF_RANGE
    runs = [
        (lengths[run], sign, (starts[run] + stops[run]) / 2)
        for sign, inner, beyond in ((1, starts, counts.sum() - below), (-1, _BINS - stops, below))
        for run in np.flatnonzero((inner < widest) & (beyond <= most))
    ]
    return [(sign, float(middle)) for _, sign, middle in sorted(runs, reverse=True)]


def _stored(role: str, curves: Curves) -> tuple[Array, int]:
    """The values or the times, and how many rows each stands for."""
    if role == "value":
        return curves.values, 1
    return curves.stored_times, 1 if curves.grid is None else len(curves)


def _ends(role: str, window: Window, curves: Curves) -> Ends:
    numbers, repeats = _stored(role, curves)
    return Ends.of(numbers, window, repeats)


def _count_by_bin(role: str, span: Window, step: int, curves: Curves) -> Indices:
    numbers, repeats = _stored(role, curves)
    counts, scale = np.zeros(_BINS, np.intp), _BINS * (1 - 1e-9) / (span[1] - span[0])
    # An odd step does not fall in with the usual lengths of curves.
    for chunk in chunks(numbers[:: step | 1 if repeats == 1 else 1], span):
        counts += np.bincount(((chunk - span[0]) * scale).astype(np.intp), minlength=_BINS)
    return counts * repeats
