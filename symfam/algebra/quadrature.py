"""Integrals and sums to many digits: the check on every closed form, and the value where there is none.

Peaks are located first, and panels grow outward from them, so narrow, distant and multiple peaks are not missed.
A result that does not settle is NaN.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import sympy as sp
from flint import arb

from symfam.algebra.deadline import within
from symfam.algebra.domains import Domain, Finite, Integers, Reals, Space
from symfam.algebra.precise import NAN, Balls, as_float, compiled
from symfam.algebra.roots import invert, landmarks

Function = Callable[[arb], arb]
DIGITS = 12
_SCAN = sorted({side * s for side in (-1, 1) for s in (*(k / 4 for k in range(24)), *range(6, 20), *range(20, 61, 4))})
_NESTED_DIGITS, _SECONDS = 9, 60
_FEWEST_BITS, _MOST_JUMPS = 20, 100
_WHOLE = sp.Dummy("k", integer=True)
_MOST_PEAKS, _MOST_PANELS = 12, 600


class _Unsettled(Exception):
    pass


def total(expr: sp.Expr, x: sp.Symbol, domain: Domain, at: Balls, digits: int = DIGITS) -> arb:
    """The integral or sum of the expression over the domain, with the other symbols at `at`."""
    value, point = compiled(expr), dict(at)

    def function(position: arb) -> arb:
        point[x] = position
        return value(point)

    bounds = [compiled(bound)(at) for bound in domain.bounds]
    if isinstance(domain, Finite):
        return sum(map(function, bounds), arb(0))
    places = (compiled(mark)(at) for mark in landmarks(expr, x) if mark.free_symbols <= at.keys())
    marks = [place for place in places if bounds[0] < place < bounds[1]]
    try:
        marks += [] if domain.discrete else _jumps(expr, x, bounds, at)
        if domain.discrete:
            return _sum(function, bounds[0], bounds[1], marks, digits)
        edges = [bounds[0], *sorted(marks, key=float), bounds[1]]
        return sum((_integral(function, a, b, digits) for a, b in pairwise(edges) if a < b), arb(0))
    except _Unsettled:
        return NAN


def _jumps(expr: sp.Expr, x: sp.Symbol, bounds: list[arb], at: Balls) -> list[arb]:
    """Where a floor jumps. A rule that straddles a jump can look settled and be wrong."""
    found = []
    for call in (call for call in expr.atoms(sp.floor, sp.ceiling) if call.has(x)):
        ends = sorted(float(compiled(call.args[0])({**at, x: bound})) for bound in bounds)
        if not ends[1] - ends[0] < _MOST_JUMPS or not (roots := invert(call.args[0], _WHOLE, x)):
            raise _Unsettled
        wholes = range(math.ceil(ends[0]), math.floor(ends[1]) + 1)
        found += [compiled(root)({**at, _WHOLE: arb(k)}) for root in roots for k in wholes]
    return [place for place in found if bounds[0] < place < bounds[1]]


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
    """The place and width of each local maximum that matters, from left to right."""
    heights = [*map(height, _SCAN)]
    tops = [i for i in range(1, len(_SCAN) - 1) if heights[i - 1] < heights[i] >= heights[i + 1]]
    found = []
    for i in sorted(tops, key=lambda i: -heights[i])[:_MOST_PEAKS]:
        (left, middle, right), (at_left, top, at_right) = _SCAN[i - 1 : i + 2], heights[i - 1 : i + 2]
        while top - min(at_left, at_right) > 2 and right - left > 1e-13:
            probe = (middle + (left if middle - left > right - middle else right)) / 2
            value = height(probe)
            if value > top:
                left, at_left, right, at_right = (
                    (left, at_left, middle, top) if probe < middle else (middle, top, right, at_right)
                )
                middle, top = probe, value
            elif probe < middle:
                left, at_left = probe, value
            else:
                right, at_right = probe, value
        found.append((middle, right - left, top))
    highest = max((top for *_, top in found), default=0.0)
    return sorted((place, width) for place, width, top in found if top > highest - 200)


@cache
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
            raise _Unsettled
        if abs(fine - coarse) <= tolerance * 10:
            return fine
        if not fine.is_finite() and abs(unfolded(a)) <= tolerance:
            return arb(0)  # So far out that the integrand overflows on its way to zero.
        if not fine.is_finite() and not unfolded(a).is_finite():
            raise _Unsettled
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
                    raise _Unsettled
                start, step = stop, 2 * step
    return result


def _sum(function: Function, lower: arb, upper: arb, marks: Sequence[arb], digits: int) -> arb:
    """Term by term near the ends, the peaks and the kinks; between those by Gregory's formula, as an integral."""
    first, last = float(lower), float(upper)
    reach, order = 8 * digits, digits
    term = cache(lambda k: function(arb(k)))
    if last - first <= 6 * reach:
        return sum(map(term, range(math.ceil(first), math.floor(last) + 1)), arb(0))
    unfold = _unfolding(lower, upper)

    def nearest(s: float) -> int:
        return int(min(max(round(float(unfold(arb(s))[0])), first), last))

    centres = {nearest(place) for place, _ in _peaks(lambda s: _height(term(nearest(s))))}
    centres |= {round(float(value)) for value in (*marks, lower, upper) if value.is_finite()}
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
                result += _gregory([term(k + side * j) for j in range(order + 1)], tolerance * 1e8)
    return result


def _usable(value: arb) -> bool:
    if not value.is_finite():
        raise _Unsettled
    return True


def _gregory(values: list[arb], tolerance: arb) -> arb:
    """What a sum has over its integral at one end, from differences of the terms there."""
    coefficients, correction, last = [arb(1)], arb(0), arb(0)
    while values:
        n = len(coefficients)
        coefficients.append(sum((c * (-1) ** (n - i + 1) / (n - i + 1) for i, c in enumerate(coefficients)), arb(0)))
        last = coefficients[-1] * values[0]
        correction += last
        values = [b - a for a, b in pairwise(values)]
    if not abs(last) <= tolerance:
        raise _Unsettled
    return correction


class _Numerical:
    """SymPy's own evaluation misses narrow peaks and gives values to divergent sums, so it is replaced."""

    discrete: bool
    function: sp.Expr
    limits: Sequence[sp.Tuple]
    free_symbols: set[sp.Symbol]
    func: Any

    def ball(self, at: Balls, digits: int = DIGITS) -> arb:
        *inner, (x, lower, upper) = self.limits
        integrand = self.func(self.function, *inner) if inner else self.function
        return total(integrand, x, (Integers if self.discrete else Reals)(lower, upper), at, digits)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        # SymPy asks for a few bits whenever it wonders about a sign, which is not worth a quadrature.
        if self.free_symbols or prec < _FEWEST_BITS:
            return None
        nested = len(self.limits) > 1 or self.function.has(sp.Integral, sp.Sum)
        digits = _NESTED_DIGITS if nested else min(max(prec // 3, DIGITS), 60)
        value = within(_SECONDS, lambda: self.ball({}, digits), lambda: NAN)
        return as_float(value, prec) if value.is_finite() else None

    def doit(self, **hints: object) -> Any:
        return self


class NumericalIntegral(_Numerical, sp.Integral):
    """An integral with no known closed form."""

    discrete = False


class NumericalSum(_Numerical, sp.Sum):
    """A sum with no known closed form."""

    discrete = True


def unevaluated(integrand: sp.Expr, space: Space) -> sp.Expr:
    """The integral or sum of the expression over the whole space."""
    if space.condition is not sp.true:
        integrand = sp.Piecewise((integrand, space.condition), (0, True))
    for x, domain in reversed(space.entries):
        if isinstance(domain, Finite):
            integrand = sp.Add(*(integrand.xreplace({x: value}) for value in domain.values))
        else:
            integrand = (NumericalSum if domain.discrete else NumericalIntegral)(integrand, (x, *domain.bounds))
    return integrand
