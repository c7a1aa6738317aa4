"""Conditions that only compare one symbol with numbers, where that symbol has few values: a table's rows."""

from __future__ import annotations

import math
from functools import lru_cache

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.domains import Domain, Finite, Integers

Values = frozenset[sp.Rational]

_MOST_VALUES = 2000


@lru_cache(maxsize=1 << 8)
def listed_values(domain: Domain) -> Values | None:
    """The members of a short domain of rational numbers."""
    if not isinstance(domain, Finite | Integers) or not all(bound.is_Rational for bound in domain.bounds):
        return None
    if isinstance(domain, Finite):
        return frozenset(domain.values)
    first, last = math.ceil(domain.lower), math.floor(domain.upper)
    return frozenset(map(sp.Integer, range(first, last + 1))) if last - first < _MOST_VALUES else None


def selected(condition: Boolean, x: sp.Symbol, values: Values) -> Values | None:
    """The values at which the condition holds; None if it does more than compare x with rational numbers."""
    if condition.is_Relational:
        if condition.lhs != x or not (level := condition.rhs).is_Rational:
            return None
        if isinstance(condition, sp.Eq | sp.Ne):
            return values & {level} if isinstance(condition, sp.Eq) else values - {level}
        holds = {side: bool(condition.func(side, 0)) for side in (-1, 0, 1)}
        gaps = ((value, value.p * level.q - level.p * value.q) for value in values)
        return frozenset(value for value, gap in gaps if holds[(gap > 0) - (gap < 0)])
    if isinstance(condition, sp.Not):
        return None if (found := selected(condition.args[0], x, values)) is None else values - found
    if not isinstance(condition, sp.And | sp.Or):
        return None
    parts = [found for part in condition.args if (found := selected(part, x, values)) is not None]
    if len(parts) < len(condition.args):
        return None
    return values.intersection(*parts) if isinstance(condition, sp.And) else frozenset().union(*parts)


def remaining(condition: Boolean, x: sp.Symbol, values: Values) -> tuple[Values, list[Boolean]]:
    """The values that such parts of a conjunction leave, and its other parts."""
    others = []
    for part in sp.And.make_args(condition):
        if (found := selected(part, x, values)) is None:
            others.append(part)
        else:
            values = found
    return values, others
