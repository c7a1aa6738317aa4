"""Integrals and sums of a function that is smooth between given marks.

Peaks are located first, and panels grow outward from them, so narrow, distant and multiple peaks are not missed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import pairwise

from flint import arb, fmpq

Function = Callable[[arb], arb]

_SCAN = sorted({side * s for side in (-1, 1) for s in (*(k / 4 for k in range(24)), *range(6, 20), *range(20, 61, 4))})
_MOST_PEAKS, _MOST_RESCANS, _MOST_PANELS, _MOST_HALVINGS = 12, 4, 600, 2
# A peak is narrow if its bracket had to be halved more often than this.
_NARROW = 3
_LARGEST_WHOLE = 2.0**1000
# A panel this far above the tolerance, which the peaks set, would take more panels than there are: it is diverging.
_RUNAWAY = 1e150


class Unsettled(Exception):
    """The integral or sum did not converge within the work allowed."""


_MOST_SORTED = 100


def whole_below(value: arb) -> float:
    """The floor as an `int`, or an infinity. A value that rounding left just short of an integer counts as that."""
    if not abs(value.mid()) < _LARGEST_WHOLE:
        if value.is_finite() or value.is_nan():
            raise Unsettled
        return float(value)
    return int((value + 2.0**-200).mid().floor().unique_fmpz() or 0)


def whole_above(value: arb) -> float:
    return -whole_below(-value)


def plain_total(function: Function, lower: arb, upper: arb, marks: Sequence[arb], discrete: bool, digits: int) -> arb:
    """For a function that hides nothing from a scan. The marks, in order, are its kinks and poles."""
    if discrete:
        return _sum(function, whole_above(lower), whole_below(upper), marks, digits)
    return sum((_integral(function, a, b, digits) for a, b in pairwise([lower, *marks, upper]) if a < b), arb(0))


def marked_total(
    function: Function, lower: arb, upper: arb, marks: Sequence[arb], discrete: bool, digits: int, floor: arb | int = 0
) -> arb:
    """For a function with a mark at every feature, in order. An error below `floor` does not matter."""
    if not discrete:
        stretches = [(a, b) for a, b in pairwise([lower, *marks, upper]) if a < b]
        return _Stretches(function, False, digits, floor).total(stretches)
    first, last = whole_above(lower), whole_below(upper)
    # The counts next to a mark are taken one by one, which sets an inflated one apart from the smooth rest.
    near = (whole_below(mark) + step for mark in marks for step in (-1, 0, 1, 2))
    alone = sorted({k for k in near if first <= k <= last})
    gaps = [(arb(a + 1), arb(b - 1)) for a, b in pairwise([first - 1, *alone, last + 1]) if b - a > 1]
    return _Stretches(function, True, digits, floor).total([*((arb(k), arb(k)) for k in alone), *gaps])


class _Stretches:
    """One rule for each smooth stretch, where that is enough. It has nodes at the ends, where any feature is."""

    def __init__(self, function: Function, discrete: bool, digits: int, floor: arb | int) -> None:
        self.function, self.discrete, self.digits, self.floor = function, discrete, digits, arb(floor)
        self.rule = _clenshaw_curtis(32 if digits < 16 else 64)
        self.lost: list[tuple[float, float]] = []
        self.faint: set[float] = set()

    def total(self, stretches: Sequence[tuple[arb, arb]]) -> arb:
        result = arb(0)

        def height(ends: tuple[arb, arb]) -> float:
            step = 0 if self.discrete else (ends[1] - ends[0]).min(arb(1)) / 16  # An end itself may be singular.
            inner = (ends[0] + step, ends[1] - step)
            return max((_height(self.function(place)) for place in inner if place.is_finite()), default=0)

        # The highest come first, so that the others need few digits of their own. Among very many that saves nothing.
        for a, b in sorted(stretches, key=height, reverse=True) if len(stretches) < _MOST_SORTED else stretches:
            result += (part := self.over(a, b, _MOST_HALVINGS))
            self.floor = self.floor.max(abs(part) * 10.0 ** (-self.digits - 2)).mid()
        # Far out an integrand may cancel to no digits on its way to zero. It must have become negligible before that.
        for ends in (*sorted(self.lost), *sorted(self.lost, reverse=True)):
            if self.faint.intersection(ends):
                self.faint.update(ends)
        if not all(self.faint.issuperset(ends) for ends in self.lost):
            raise Unsettled
        return result

    def over(self, a: arb, b: arb, halvings: int) -> arb:
        if self.discrete and b - a < len(self.rule) + 2 * self.digits:
            return sum((self.function(a + k) for k in range(int(whole_below(b - a)) + 1)), arb(0))
        found = self.at_once(a, b) if (b - a).is_finite() else None
        if found is None and not self.discrete and self.floor > 0 and self.is_lost(a, b):
            self.lost.append((float(a), float(b)))
            return arb(0)
        if found is None and halvings and (b - a).is_finite():
            middle = arb(whole_below((a + b) / 2)) if self.discrete else (a + b) / 2
            return self.over(a, middle, halvings - 1) + self.over(middle + int(self.discrete), b, halvings - 1)
        found = plain_total(self.function, a, b, (), self.discrete, self.digits) if found is None else found
        if abs(found) < self.floor:
            self.faint.update((float(a), float(b)))
        return found

    def is_lost(self, a: arb, b: arb) -> bool:
        """Whether the integrand has no digit left at the ends, nor between them."""
        values = (self.function(place) for place in (a, (a + b) / 2, b) if place.is_finite())
        return (a.is_finite() or b.is_finite()) and all(value.contains(0) and value.rad() > 0 for value in values)

    def at_once(self, a: arb, b: arb) -> arb | None:
        # The ends themselves may lie across a jump.
        middle, half = (a + b) / 2, (b - a) / 2 * (1 - arb(10) ** (-self.digits - 6))
        values = [self.function(middle + half * node) for node, _, _ in self.rule]
        if not all(value.is_finite() for value in values):
            return None
        fine, coarse = (half * sum(row[j] * v for row, v in zip(self.rule, values, strict=True)) for j in (1, 2))
        sizes = [abs(value).mid() for value in values]
        tolerance = half * sum(row[1] * size for row, size in zip(self.rule, sizes, strict=True)) * 10.0**-self.digits
        # Small values prove little if the largest is inside, since a sharp peak may stand next to it.
        if max(sizes) in (sizes[0], sizes[-1]):
            tolerance += self.floor
        if not abs(fine - coarse) <= tolerance:
            return None
        for end, side in ((a, 1), (b, -1)) if self.discrete else ():
            correction, last = _gregory([self.function(end + side * j) for j in range(self.digits + 1)])
            if not abs(last) <= tolerance:
                return None
            fine += correction
        return fine


@cache
def _clenshaw_curtis(count: int) -> list[tuple[arb, arb, arb]]:
    """Each node on [-1, 1], its weight, and its weight in the rule that has only every other node."""

    def weight(k: int, n: int) -> arb:
        terms = (
            (arb(2 * j * k) / n).cos_pi() * (1 if 2 * j == n else 2) / (4 * j * j - 1) for j in range(1, n // 2 + 1)
        )
        return (1 - sum(terms, arb(0))) * (1 if k in (0, n) else 2) / n

    return [
        ((arb(k) / count).cos_pi(), weight(k, count), arb(0) if k % 2 else weight(k // 2, count // 2))
        for k in range(count + 1)
    ]


def peak_places(function: Function, lower: arb, upper: arb) -> list[arb]:
    """The peaks of the function, and points that close in on each from both sides."""
    unfold = _unfolding(lower, upper)
    peaks = _peaks(lambda s: _height(function(unfold(arb(s))[0])))
    offsets = [side * 2.0**k for side in (-1, 1) for k in range(8)]
    return [unfold(arb(place) + width * offset)[0] for place, width in peaks for offset in (0, *offsets)]


def _unfolding(lower: arb, upper: arb) -> Callable[[arb], tuple[arb, arb]]:
    """A map from the real line onto the interval, with its derivative. It turns power laws into exponentials."""

    def bounded(s: arb) -> tuple[arb, arb]:
        odds = s.exp()
        return lower + (upper - lower) * odds / (1 + odds), (upper - lower) * odds / (1 + odds) ** 2

    if lower.is_finite():
        return bounded if upper.is_finite() else lambda s: (lower + (e := s.exp()), e)
    return (lambda s: (upper - (e := s.exp()), e)) if upper.is_finite() else arb.sinh_cosh


def _height(value: arb) -> float:
    return float(abs(value.mid()).log()) if value.is_finite() and not value.contains(0) else -math.inf


def _peaks(height: Callable[[float], float]) -> list[tuple[float, float]]:
    """The place and width of each local maximum that matters, from left to right.

    One that is much narrower than the scan gets a scan of its own, which shows the peaks beside it.
    """
    table = {s: height(s) for s in _SCAN}
    for _ in range(_MOST_RESCANS):
        places, found, new = sorted(table), [], list[float]()
        brackets = zip(places, places[1:], places[2:], strict=False)
        tops = [(a, b, c) for a, b, c in brackets if table[a] < table[b] >= table[c]]
        for bracket in sorted(tops, key=lambda top: -table[top[1]])[:_MOST_PEAKS]:
            place, width = _zoomed(height, table, *bracket)
            found.append((place, width))
            if (halvings := math.log2((bracket[2] - bracket[0]) / width)) > _NARROW:
                new += [place + side * width * 2 ** (k / 2) for side in (-1, 1) for k in range(int(2 * halvings) + 4)]
        if not new:
            break
        table.update((s, height(s)) for s in new)
    highest = max((table[place] for place, _ in found), default=0.0)
    return sorted((place, width) for place, width in found if table[place] > highest - 200)


def _zoomed(
    height: Callable[[float], float], table: dict[float, float], left: float, middle: float, right: float
) -> tuple[float, float]:
    """The place and width of a bracketed peak. The heights that this takes are added to the table."""
    while table[middle] - min(table[left], table[right]) > 2 and right - left > 1e-13:
        probe = (middle + (left if middle - left > right - middle else right)) / 2
        table[probe] = height(probe)
        if table[probe] > table[middle]:
            left, middle, right = (left, probe, middle) if probe < middle else (middle, probe, right)
        elif probe < middle:
            left = probe
        else:
            right = probe
    return middle, right - left


@lru_cache(maxsize=64)
def _gauss(count: int) -> list[tuple[arb, arb]]:
    return [arb.legendre_p_root(count, k, weight=True) for k in range(count)]


def _integral(function: Function, lower: arb, upper: arb, digits: int) -> arb:
    unfold = _unfolding(lower, upper)

    def unfolded(s: float | arb) -> arb:
        position, stretch = unfold(arb(s))
        return function(position) * stretch

    peaks = _peaks(lambda s: _height(unfolded(s))) or [(0.0, 1.0)]
    tolerance = sum((abs(unfolded(place)) * width for place, width in peaks), arb(0)) * 10.0**-digits
    budget = iter(range(_MOST_PANELS))

    def rule(a: arb, b: arb, count: int) -> arb:
        middle, half = (a + b) / 2, (b - a) / 2
        return sum((weight * unfolded(middle + half * node) for node, weight in _gauss(count)), arb(0)) * abs(half)

    def panel(a: arb, b: arb) -> arb:
        fine, coarse = rule(a, b, digits + 4), rule(a, b, (2 * digits + 9) // 3)
        if next(budget, None) is None:
            raise Unsettled
        if abs(fine - coarse) <= tolerance * 10:
            return fine
        if abs(fine) > tolerance * _RUNAWAY > 0:
            raise Unsettled
        if not fine.is_finite() and not tolerance > 0:
            raise Unsettled  # No mass was seen, beside which this panel could be negligible.
        if not fine.is_finite() and abs(unfolded(a)) <= tolerance:
            return arb(0)  # So far out that the integrand overflows on its way to zero.
        if not fine.is_finite() and not unfolded(a).is_finite():
            raise Unsettled
        return panel(a, (a + b) / 2) + panel((a + b) / 2, b)

    result = arb(0)
    limits = [-math.inf, *((a + b) / 2 for (a, _), (b, _) in pairwise(peaks)), math.inf]
    for (place, width), sides in zip(peaks, pairwise(limits), strict=True):
        for limit in sides:
            start, step = place, math.copysign(2 * width, limit - place)
            while start != limit:
                stop = start + step if abs(step) < abs(limit - start) else limit
                part = panel(arb(start), arb(stop))
                result += part
                if math.isinf(limit) and not abs(unfolded(stop) * step) > tolerance and not abs(part) > tolerance * 1e6:
                    break
                if abs(stop) > 1e5:
                    raise Unsettled
                start, step = stop, 2 * step
    return result


def _sum(function: Function, first: float, last: float, marks: Sequence[arb], digits: int) -> arb:
    """Term by term near the ends, the peaks and the kinks; between those by Gregory's formula, as an integral."""
    reach, order = 8 * digits, digits
    term = cache(lambda k: function(arb(k)))
    if last - first <= 6 * reach:
        return sum(map(term, range(int(first), int(last) + 1)), arb(0))
    unfold = _unfolding(arb(first), arb(last))

    def nearest(s: float) -> int:
        return int(min(max(whole_below(unfold(arb(s))[0] + 0.5), first), last))

    centres = {nearest(place) for place, _ in _peaks(lambda s: _height(term(nearest(s))))}
    centres |= {int(k) for k in (*map(whole_below, marks), first, last) if math.isfinite(k)}
    windows: list[list[int]] = []
    for centre in sorted(centres or {0}):
        start, stop = int(max(centre - reach, first)), int(min(centre + reach, last))
        if windows and start <= windows[-1][1] + 2 * order:
            windows[-1][1] = stop
        else:
            windows.append([start, stop])
    direct = [term(k) for start, stop in windows for k in range(start, stop + 1)]
    result, tolerance = sum(filter(_usable, direct), arb(0)), sum(map(abs, direct), arb(0)) * 10.0 ** (-digits - 6)
    edges = [first - 1, *(edge for window in windows for edge in window), last + 1]
    for before, after in zip(edges[::2], edges[1::2], strict=True):
        ends = [(int(edge) + side, side) for edge, side in ((before, 1), (after, -1)) if math.isfinite(edge)]
        if after - before > 1 and any(abs(term(k) * (abs(k) + 1)) > tolerance for k, _ in ends):
            result += _integral(function, arb(before + 1), arb(after - 1), digits)
            for k, side in ends:
                correction, doubt = _gregory([term(k + side * j) for j in range(order + 1)])
                if not abs(doubt) <= tolerance * 1e8:
                    raise Unsettled
                result += correction
    return result


def _usable(value: arb) -> bool:
    if not value.is_finite():
        raise Unsettled
    return True


def _gregory(values: list[arb]) -> tuple[arb, arb]:
    """What a sum has over its integral at one end, from differences of the terms there; and the last part of that."""
    correction, last = arb(0), arb(0)
    for coefficient in _gregory_coefficients(len(values)):
        last = coefficient * values[0]
        correction += last
        values = [b - a for a, b in pairwise(values)]
    return correction, last


@lru_cache(maxsize=64)
def _gregory_coefficients(count: int) -> list[fmpq]:
    found = [fmpq(1)]
    for n in range(1, count + 1):
        found.append(sum((c * (-1) ** (n - i + 1) / (n - i + 1) for i, c in enumerate(found)), fmpq(0)))
    return found[1:]
