"""A falling product that runs into the negative numbers, as in binomial(-r, x), is a sign times gamma functions.

Its usual ratio of gamma functions has negative arguments there, whose sign and growth no later step can tell.
"""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfam.algebra.regions.region import Region
from symfam.records.density import Density

_PRODUCTS = (sp.binomial, sp.FallingFactorial, sp.RisingFactorial)
_MOST_POSITIVE_FACTORS = 3


def with_upper_negation(density: Density) -> Density:
    region = Region(density.space)

    def negated(call: sp.Expr) -> sp.Expr:
        first, count = call.args
        rising = isinstance(call, sp.RisingFactorial)
        top = -first if rising else first
        if not count.is_integer or count.is_number or (top.is_integer and top.is_nonnegative):
            return call
        for positive in range(_MOST_POSITIVE_FACTORS + 1):
            if region.truth(top < positive) and region.truth(count >= positive):
                if rising and not positive:
                    break
                rest = sp.gamma(count - top) / sp.gamma(positive - top)
                if rising:
                    return sp.rf(first, positive) * rest
                falling = sp.ff(top, positive) * sp.S.NegativeOne ** (count - positive) * rest
                return falling / sp.factorial(count) if isinstance(call, sp.binomial) else falling
        return call

    calls = density.expression.atoms(*_PRODUCTS)
    return replace(density, expression=density.expression.xreplace({call: negated(call) for call in calls}))
