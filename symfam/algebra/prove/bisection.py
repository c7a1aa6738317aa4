"""The sign of a function of one symbol: by ball arithmetic on ever smaller intervals, and by algebra at the ends."""

from __future__ import annotations

import math
from fractions import Fraction

import sympy as sp
from flint import arb, fmpq

from symfam.algebra.analyze.roots import singularities
from symfam.algebra.domains import Finite, Reals, Space
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.numbers import as_fraction
from symfam.algebra.prove.driver import possible_signs
from symfam.algebra.prove.hypotheses import NONNEGATIVE, ZERO, Hypotheses

_MOST_INTERVALS, _MOST_APPEALS = 400, 16
_NAMES = "exp log sin cos tan sinh cosh tanh atan asinh erf erfc gamma loggamma factorial Abs Max Min"
_ENCLOSED = tuple(getattr(sp, name) for name in _NAMES.split())
"""The functions whose ball holds all their values over a wide ball."""

End = Fraction | float


def has_sign(expr: sp.Expr, side: int, given: Hypotheses) -> bool:
    """Whether the expression is proved to have this strict sign."""
    while expr.free_symbols & given.values.keys():
        expr = expr.xreplace(given.values)
    if len(expr.free_symbols) != 1 or not all(isinstance(call, _ENCLOSED) for call in expr.atoms(sp.Function)):
        return False
    [x] = expr.free_symbols
    if isinstance(given.domain(x), Finite) or expr.has(sp.Integral, sp.Sum):
        return False
    domain, alone = given.domain(x), given.space.condition is sp.true and not given.facts
    ends = [end for end in domain.bounds if end.is_Integer] if domain.discrete and alone else []
    if any(compiled(expr)({x: arb(int(end))}).is_zero() for end in ends):
        return False  # As a count is at 0. The search would spend all its steps there.
    return _leaves_zero(expr, side, x, given) or _by_intervals(expr, side, x, given)


def _leaves_zero(expr: sp.Expr, side: int, x: sp.Symbol, given: Hypotheses) -> bool:
    """A function that is zero at an end has the sign of its slope. No ball about that end can show it."""
    domain, slope = given.domain(x), differentiate(expr, x)
    lower, upper = (_outer(end, outward) for end, outward in zip(domain.bounds, (-1, 1), strict=True))
    if not isinstance(domain, Reals) or expr.has(sp.Abs, sp.Max, sp.Min) or given.space.condition.has(x):
        return False
    whole = _ball(lower).union(_ball(upper)) if math.isfinite(upper - lower) else None
    if [*singularities(expr)] and not (whole is not None and compiled(expr)({x: whole}).is_finite()):
        return False
    alone = Hypotheses(Space(((x, Reals(*domain.bounds)),)))
    for end, inward, is_open in zip(domain.bounds, (1, -1), (domain.lower_open, domain.upper_open), strict=True):
        counts = not is_open and given.counts_null_sets({x})
        if (
            end.is_number
            and end.is_finite
            and not counts
            and possible_signs(expr, ZERO, alone.defining([(x, end)])) == ZERO
        ):
            hoped = frozenset({side * inward})
            return possible_signs(slope, hoped, alone) == hoped or _by_intervals(slope, side * inward, x, alone)
    return False


def _by_intervals(expr: sp.Expr, side: int, x: sp.Symbol, given: Hypotheses) -> bool:
    lower, upper = (_outer(end, outward) for end, outward in zip(given.domain(x).bounds, (-1, 1), strict=True))
    value, slope = compiled(side * expr), compiled(differentiate(side * expr, x))
    smooth, appeals = not expr.has(sp.Abs, sp.Max, sp.Min), iter(range(_MOST_APPEALS))

    def enclosed(left: End, right: End) -> bool:
        span = _ball(left).union(_ball(right))
        if (direct := value({x: span})) > 0 or not (smooth and direct.is_finite()):
            return bool(direct > 0)
        return bool(value({x: span.mid()}) + slope({x: span}) * (span - span.mid()) > 0)

    def by_algebra(left: End, right: End) -> bool:
        inside = given
        for end, outward in ((left, -1), (right, 1)):
            if math.isfinite(end):
                inside = inside.assuming(outward * (sp.Rational(end) - x), NONNEGATIVE)
        hoped = frozenset({side})
        return next(appeals, None) is not None and possible_signs(expr, hoped, inside) <= hoped

    waiting = [(lower, upper, 0)]
    for _ in range(_MOST_INTERVALS):
        if not waiting:
            return True
        left, right, depth = waiting.pop()
        bounded = math.isfinite(left) and math.isfinite(right)
        if bounded and enclosed(left, right):
            continue
        middle = _middle(left, right)
        against = not value({x: _ball(middle)}) > 0
        at_an_end = left == lower or right == upper
        if (against or (at_an_end and depth and (not bounded or depth % 3 == 0))) and by_algebra(left, right):
            continue
        if (against and given.space.condition is sp.true and not given.facts) or not abs(middle) < 1e40:
            return False
        waiting += [(left, middle, depth + 1), (middle, right, depth + 1)]
    return False


def _outer(end: sp.Expr, outward: int) -> End:
    """A fraction at or just beyond an end."""
    if end.is_Rational:
        return Fraction(end.p, end.q)
    ball = compiled(end)({}) if end.is_number else arb.nan()
    return as_fraction(ball) + Fraction(outward, 10**20) if abs(ball) < 1e30 else outward * math.inf


def _middle(left: End, right: End) -> Fraction:
    """Far out, the point between two others in magnitude."""
    if left < 0 < right:
        return Fraction(0)
    if right <= 0:
        return -_middle(-right, -left)
    if math.isinf(right):
        return Fraction(2 * math.ceil(left + 1) ** 2)
    return Fraction(math.isqrt(int((left + 1) * right))) if right > 16 * (left + 1) else Fraction(left + right) / 2


def _ball(value: End) -> arb:
    return arb(fmpq(*value.as_integer_ratio()))
