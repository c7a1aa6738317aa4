"""Where a formula does something: the places at which a part of it is of order one, vanishes, steps or turns.

A bump or a cutoff can be any distance out and of any width, so no fixed set of points meets it. But it is always made
by a function whose argument is moderate there, and that argument can be solved for.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise

import sympy as sp
from flint import arb

from symfam.algebra.functions import differentiate
from symfam.algebra.periods import phase
from symfam.algebra.precise import Balls, compiled
from symfam.algebra.roots import invert, switches

Crossing = tuple[sp.Expr, tuple[sp.Expr, ...]]
"""A part of a formula, and the values of it that matter."""

_ZERO = (sp.S.Zero,)
_MODERATE = tuple(map(sp.Integer, (0, -1, 1, -6, 6, -40, 40)))
_WHOLES = tuple(map(sp.Integer, range(-4, 5)))
_MOST_CROSSINGS, _MOST_STEPS, _WORKING_BITS = 12, 200, 120
_DECADES = [k / 2 for k in range(-24, 25)] + [side * k for side in (-1, 1) for k in (14, 17, 20, 25, 30)]


@lru_cache(maxsize=1 << 10)
def crossings(expr: sp.Basic, x: sp.Symbol) -> tuple[Crossing, ...]:
    """The parts that name x, inner ones first."""
    found: dict[sp.Expr, dict[sp.Expr, None]] = {}
    for node in sp.postorder_traversal(expr):
        for part, levels in _own_crossings(node):
            if isinstance(part, sp.Expr) and x in part.free_symbols:
                found.setdefault(part, {}).update(dict.fromkeys(levels))
    return tuple((part, tuple(levels)) for part, levels in found.items())


def _own_crossings(node: sp.Basic) -> Iterator[Crossing]:
    if getattr(node, "is_Relational", False) or isinstance(node, sp.Max | sp.Min | sp.KroneckerDelta):
        yield from ((switch, _ZERO) for switch in switches(node))
    elif (moving := phase(node)) is not None:
        yield moving, _WHOLES
    elif isinstance(node, sp.Pow):
        yield node.base, _ZERO
        if node.exp.free_symbols:
            yield node.exp, _MODERATE
    elif isinstance(node, sp.log | sp.Abs | sp.sign | sp.Heaviside):
        yield node.args[0], _ZERO
    elif isinstance(node, sp.Function) and not isinstance(node, sp.Piecewise):
        yield from ((argument, _MODERATE) for argument in node.args)
    elif node.is_Add and len(node.args) == 2 and node.has(sp.Pow, sp.Function):
        # A sum changes its nature where one term overtakes the other, as 1 + (x/c)^9 does.
        first, second = node.args
        yield first**2 / second**2, (sp.S.One,)


@lru_cache(maxsize=1 << 10)
def feature_formulas(expr: sp.Basic, x: sp.Symbol) -> tuple[sp.Expr, ...]:
    """Candidates for the features in x that have a closed form. Some may not be real."""
    found = (
        root
        for part, levels in crossings(expr, x)
        for side, level in (*((part, level) for level in levels), (differentiate(part, x), sp.S.Zero))
        if side.has(x)
        for root in invert(side, level, x)
    )
    return tuple(dict.fromkeys(found))


def features(expr: sp.Basic, x: sp.Symbol, lower: arb, upper: arb, at: Balls) -> list[arb]:
    """The features strictly between two ends, in order, with the other symbols at `at`.

    Each part is searched on a scan of all magnitudes and at the features of the parts inside it.
    """
    found: list[arb] = []
    for part, levels in crossings(expr, x):
        if not part.free_symbols <= {x, *at}:
            continue
        value, slope = (_along(f, x, at) for f in (part, differentiate(part, x)))
        heights = [compiled(level)({}) for level in levels]
        if not differentiate(part, x).has(x) and not part.has(sp.Function):
            found += [(height - value(arb(0))) / slope(arb(0)) for height in heights]
        else:
            grid = _ordered([*scan(lower, upper), *_with_neighbours(found)], lower, upper)
            turns = _zeros(slope, [(place, slope(place)) for place in grid])
            table = [(place, value(place)) for place in _ordered([*grid, *turns], lower, upper)]
            found += turns
            for height in heights:
                found += _zeros(lambda z, h=height, f=value: f(z) - h, [(z, v - height) for z, v in table])  # type: ignore[misc]
        found = _ordered(found, lower, upper)
    return found


def scan(lower: arb, upper: arb) -> list[arb]:
    """Points at every order of distance from each finite end, and from zero."""
    sizes = [arb(10.0**decade) for decade in _DECADES]
    centres = [arb(0), *(end.mid() for end in (lower, upper) if end.is_finite() and not end.is_zero())]
    places = [centre + side * size for centre in centres for side in (-1, 1) for size in sizes]
    if lower.is_finite() and upper.is_finite():
        places += [lower + (upper - lower) * k / 17 for k in range(1, 17)]
    return _ordered(places, lower, upper)


def _along(expr: sp.Expr, x: sp.Symbol, at: Balls) -> Callable[[arb], arb]:
    value = compiled(expr)
    return lambda place: value({**at, x: place})


def _with_neighbours(places: list[arb]) -> list[arb]:
    """Places a little to each side too, since a part may have no value or no slope at a feature itself."""
    return [place + (abs(place) + 1e-30) * shift for place in places for shift in (-1e-25, 0, 1e-25)]


def _ordered(places: list[arb], lower: arb, upper: arb) -> list[arb]:
    inside = sorted(place.mid() for place in places if place.is_finite() and lower < place < upper)
    return inside[:1] + [b for a, b in pairwise(inside) if b - a > (abs(a) + abs(b)) * 1e-28]


def _zeros(function: Callable[[arb], arb], table: list[tuple[arb, arb]]) -> list[arb]:
    """One zero in each step of the table across which the sign changes; of very many, those nearest the origin."""
    signed = [(place, value) for place, value in table if value > 0 or value < 0]
    steps = [(a, b) for a, b in pairwise(signed) if (a[1] > 0) != (b[1] > 0)]
    nearest = sorted(steps, key=lambda step: abs(step[0][0]).mid())[:_MOST_CROSSINGS]
    return [zero_between(function, *a, *b, _WORKING_BITS) for a, b in nearest]


def zero_between(function: Callable[[arb], arb], left: arb, at_left: arb, right: arb, at_right: arb, bits: int) -> arb:
    """Where the function changes sign, by Ridders' method."""
    for _ in range(_MOST_STEPS + bits):
        middle = ((left + right) / 2).mid()
        if right - left < (abs(left) + abs(right)) * math.ldexp(1, -bits):
            break
        at_middle = function(middle)
        shift = (middle - left) * at_middle / (at_middle**2 - at_left * at_right).sqrt()
        guess = (middle + shift if at_left > 0 else middle - shift).mid()
        margin = (abs(guess) * math.ldexp(1, -bits - 2)).mid()
        for place in (middle, (guess - margin).mid(), (guess + margin).mid()):
            if left < place < right:
                value = at_middle if place is middle else function(place)
                if not (value > 0 or value < 0):
                    return place
                if (value > 0) == (at_left > 0):
                    left, at_left = place, value
                else:
                    right, at_right = place, value
    return ((left + right) / 2).mid()
