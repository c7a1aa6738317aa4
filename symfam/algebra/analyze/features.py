"""Where a formula does something: the places at which a part of it is of order one, vanishes, steps or turns.

A bump or a cutoff can be any distance out and of any width, so no fixed set of points meets it. But it is always made
by a function whose argument is moderate there, and that argument can be solved for.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise, product

import sympy as sp
from flint import arb

from symfam.algebra.analyze.periods import bounds, is_periodic, period, phase, waves
from symfam.algebra.analyze.roots import switches
from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.evaluate.derivatives import NoDerivative, differentiate

Crossing = tuple[sp.Expr, tuple[sp.Expr, ...]]
"""A part of a formula, and the values of it that matter."""
Limit = tuple[sp.Expr, ...]
"""A variable, and the ends of its range."""

_ZERO = (sp.S.Zero,)
_MODERATE = tuple(map(sp.Integer, (0, -1, 1, -6, 6, -40, 40)))
_WHOLES = tuple(map(sp.Integer, range(-4, 5)))
_MOST_CROSSINGS, _MOST_WHOLES, _MOST_STEPS, _WORKING_BITS = 12, 200, 200, 120
_SAME_PLACE, _HIGHEST_DEGREE, _MOST_LINES = 1e-28, 10, 8
_DECADES = [k / 2 for k in range(-24, 25)] + [side * k for side in (-1, 1) for k in (14, 17, 20, 25, 30)]


@lru_cache(maxsize=1 << 10)
def crossings(expr: sp.Basic, x: sp.Symbol) -> tuple[Crossing, ...]:
    """The parts that name x, inner ones first."""
    found: dict[sp.Expr, dict[sp.Expr, None]] = {}
    for node in sp.postorder_traversal(expr):
        for outer, values in _own_crossings(node, x):
            if isinstance(outer, sp.Expr) and x in outer.free_symbols:
                for part, levels in (*_separators(outer, x), (outer, values)):
                    found.setdefault(part, {}).update(dict.fromkeys(levels))
    return tuple((part, tuple(levels)) for part, levels in found.items())


@lru_cache(maxsize=1 << 12)
def slope_of(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """The derivative between jumps; NaN where none is known, as in the degree of a polynomial."""
    expr = expr.replace(sp.frac, lambda z: z - sp.floor(z))
    expr = expr.replace(sp.KroneckerDelta, lambda i, j: sp.Piecewise((1, sp.Eq(i, j)), (0, True)))
    try:
        return differentiate(expr, x).replace(sp.DiracDelta, lambda *_: sp.S.Zero)
    except NoDerivative:
        return sp.nan


def _separators(part: sp.Expr, x: sp.Symbol) -> Iterator[Crossing]:
    """Zeros that lie between the turns of a part, which may be too close together for a scan to tell them apart."""
    for node in sp.ordered(part.atoms(sp.Mul)):
        if len(sums := [factor for factor in node.args if factor.is_Add and factor.has(x)]) > 1:
            yield from ((factor, _ZERO) for factor in sums)
    if part.is_Add and not part.has(sp.Function) and part.is_polynomial(x):
        # By Rolle's theorem. The zeros of a slope are found anyway, so those that are constant or linear are left out.
        slopes = [slope_of(part, x)]
        while slopes[-1].has(x) and len(slopes) < _HIGHEST_DEGREE:
            slopes.append(slope_of(slopes[-1], x))
        yield from ((slope, ()) for slope in reversed(slopes[:-2]))


def _own_crossings(node: sp.Basic, x: sp.Symbol) -> Iterator[Crossing]:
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
        yield log_size(first) - log_size(second), _ZERO
    elif node.is_Mul and node.has(x) and not node.is_polynomial(x):
        # A rising factor times a falling one is a bump, as x^200 exp(-x) is.
        smooth = [f for f in node.args if f.has(x) and not f.has(sp.Piecewise) and not waves(f, x)]
        if len(smooth) > 1:
            yield x * slope_of(sp.Add(*map(log_size, smooth)), x), _ZERO


def log_size(expr: sp.Expr) -> sp.Expr:
    """log |expr|, factor by factor, so that floats do not overflow on the way."""
    if expr.is_Mul:
        return sp.Add(*map(log_size, expr.args))
    if isinstance(expr, sp.exp):
        return expr.exp
    if expr.is_Pow:
        return expr.exp * log_size(expr.base)
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((log_size(value), where) for value, where in expr.args), evaluate=False)
    if isinstance(expr, sp.gamma | sp.factorial):
        argument = expr.args[0] + int(isinstance(expr, sp.factorial))
        return sp.loggamma(argument, evaluate=False) if argument.is_positive else sp.log(sp.Abs(expr))
    if isinstance(expr, sp.binomial):
        n, k = expr.args
        return sp.Add(*(side * sp.loggamma(m + 1, evaluate=False) for side, m in ((1, n), (-1, k), (-1, n - k))))
    size = expr if expr.is_positive else sp.Abs(expr, evaluate=bool(expr.is_number))
    return sp.log(size, evaluate=size != 0)


def features(expr: sp.Basic, x: sp.Symbol, lower: arb, upper: arb, at: Balls) -> list[arb]:
    """The features strictly between two ends, in order, with the other symbols at `at`.

    Each part is searched on a scan of all magnitudes and at the features of the parts inside it. Of a function that
    repeats, only the first few steps are found.
    """
    return located(crossings(expr, x), x, lower, upper, at, cache(lambda: scan(lower, upper)))


def located(
    parts: Sequence[Crossing],
    x: sp.Symbol,
    lower: arb,
    upper: arb,
    at: Balls,
    points: Callable[[], list[arb]],
    phases: Collection[sp.Expr] = (),
) -> list[arb]:
    """Where the parts turn or pass their levels, searched from `points()`.

    The `phases` among them are followed through every whole value. If those are too many, `TooManySteps` is raised.
    """
    found: list[arb] = []
    for part, levels in parts:
        if not part.free_symbols <= {x, *at}:
            continue
        value, slope = (along(f, x, at) for f in (part, slope_of(part, x)))
        heights = [compiled(level)({}) for level in levels]
        if is_line(part, x):
            heights = _wholes_among([value(lower), value(upper)]) if part in phases else heights
            found += [(height - value(arb(0))) / slope(arb(0)) for height in heights]
        else:
            most = None if phases else _MOST_CROSSINGS
            grid = _ordered([*points(), *_with_neighbours(found)], lower, upper)
            turns = _zeros(slope, [(place, slope(place)) for place in grid], most)
            table = [(place, value(place)) for place in _ordered([*grid, *turns], lower, upper)]
            found += turns
            for height in _wholes_among([v for _, v in table]) if part in phases else heights:
                found += _zeros(lambda z, h=height, f=value: f(z) - h, [(z, v - height) for z, v in table], most)  # type: ignore[misc]
        found = _ordered(found, lower, upper)
    return found


class TooManySteps(Exception):
    pass


def _wholes_among(values: list[arb]) -> list[arb]:
    middles = [value.mid() for value in values if not value.is_nan()] or [arb(0)]
    least, most = min(middles), max(middles)
    if not most - least < _MOST_WHOLES:
        raise TooManySteps
    return [least.floor() + k for k in range(int(float(most - least)) + 3)]


def in_order(places: list[arb], lower: arb, upper: arb, exact: Sequence[arb] = ()) -> list[arb]:
    """The distinct places strictly between two ends. One of the `exact` ones replaces any that is all but equal."""
    known = [*exact, *(end for end in (lower, upper) if end.is_finite())]
    apart = [p for p in places if not any(abs(p - other) <= abs(other) * _SAME_PLACE for other in known)]
    inside = sorted((p for p in (*exact, *apart) if p.is_finite() and lower < p < upper), key=arb.mid)
    return inside[:1] + [b for a, b in pairwise(inside) if b - a > (abs(a) + abs(b)) * _SAME_PLACE]


def seen_from_outside(terms: Sequence[sp.Expr], x: sp.Symbol, inner: Sequence[Limit]) -> sp.Tuple:
    """Terms with the features in x that are left when the inner variables are integrated out, in that order.

    Those lie where a feature meets an end of an inner range, or zero, or a line on which a part vanishes or turns.
    """
    for y, *ends in inner:
        places = [end for end in ends if not end.is_infinite] or [sp.S.Zero]
        for part, _ in crossings(sp.Tuple(*terms), y):
            lines = (line for line in (part, slope_of(part, y)) if line.has(y) and is_line(line, y))
            places += [sp.expand_mul(-line.xreplace({y: sp.S.Zero}) / slope_of(line, y)) for line in lines]
        pairs = product(terms, list(dict.fromkeys(places))[:_MOST_LINES])
        terms = list(dict.fromkeys([*terms, *(_with_value(term, y, place) for term, place in pairs)]))
    return sp.Tuple(*dict.fromkeys(term.as_independent(x, as_Add=False)[1] for term in terms if term.has(x)))


def _with_value(term: sp.Expr, y: sp.Symbol, value: sp.Expr) -> sp.Expr:
    """The term there, or zero if it has no value there."""
    try:
        there = term.xreplace({y: value})
    except (TypeError, ValueError, ZeroDivisionError):  # SymPy will not compare or divide what is undefined
        return sp.S.Zero
    return sp.S.Zero if there.has(sp.nan, sp.zoo, sp.I) else there


def is_line(expr: sp.Basic, x: sp.Symbol) -> bool:
    return bool(expr.is_polynomial(x)) and not expr.has(sp.Piecewise) and not slope_of(expr, x).has(x)


def clean_period(expr: sp.Basic, x: sp.Symbol, discrete: bool) -> sp.Expr | None:
    """A period in which each feature either comes back at the same phase, or owes nothing to what repeats."""
    clean = all(is_periodic(part, x) or not waves(part, x) for part, _ in crossings(expr, x))
    return period(expr, x, discrete) if clean else None


def steady_crossings(terms: sp.Tuple, x: sp.Symbol, variables: Collection[sp.Symbol]) -> tuple[Crossing, ...]:
    """The crossings of the terms' bounds, in which nothing repeats."""
    return crossings(sp.Tuple(*(side for term in terms for side in bounds(term, variables))), x)


def scan(lower: arb, upper: arb) -> list[arb]:
    """Points at every order of distance from each finite end, and from zero."""
    sizes = [arb(10.0**decade) for decade in _DECADES]
    centres = [arb(0), *(end.mid() for end in (lower, upper) if end.is_finite() and not end.is_zero())]
    places = [centre + side * size for centre in centres for side in (-1, 1) for size in sizes]
    if lower.is_finite() and upper.is_finite():
        places += [lower + (upper - lower) * k / 17 for k in range(1, 17)]
    return _ordered(places, lower, upper)


def along(expr: sp.Expr, x: sp.Symbol, at: Balls) -> Callable[[arb], arb]:
    value = compiled(expr)
    return lambda place: value({**at, x: place})


def _with_neighbours(places: list[arb]) -> list[arb]:
    """Places a little to each side too, since a part may have no value or no slope at a feature itself."""
    return [place + (abs(place) + 1e-30) * shift for place in places for shift in (-1e-25, 0, 1e-25)]


def _ordered(places: list[arb], lower: arb, upper: arb) -> list[arb]:
    inside = sorted(place.mid() for place in places if place.is_finite() and lower < place < upper)
    return inside[:1] + [b for a, b in pairwise(inside) if b - a > (abs(a) + abs(b)) * _SAME_PLACE]


def _zeros(function: Callable[[arb], arb], table: list[tuple[arb, arb]], most: int | None) -> list[arb]:
    """One zero in each step of the table across which the sign changes; at `most`, those nearest the origin."""
    signed = [(place, value) for place, value in table if value > 0 or value < 0]
    steps = [(a, b) for a, b in pairwise(signed) if (a[1] > 0) != (b[1] > 0)]
    nearest = sorted(steps, key=lambda step: abs(step[0][0]).mid())[:most]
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
