"""A falling product that runs into the negative numbers, as in binomial(-r, x), is a sign times gamma functions.

Its usual ratio of gamma functions has negative arguments there, whose sign and growth no later step can tell.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import permutations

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

    expression = density.expression.xreplace({call: negated(call) for call in density.expression.atoms(*_PRODUCTS)})
    return density if expression == density.expression else replace(density, expression=_with_signs_joined(expression))


def _with_signs_joined(product: sp.Expr) -> sp.Expr:
    """(-1)^x (-q)^x as q^x."""
    powers = [factor for factor in sp.Mul.make_args(product) if factor.is_Pow and factor.exp.is_integer]
    for sign, other in permutations(powers, 2):
        if sign.base == -1 and other.base.could_extract_minus_sign() and (gap := sign.exp - other.exp).is_Integer:
            rest = sp.Mul(*(factor for factor in product.args if factor not in (sign, other)))
            return rest * sign.base**gap * (-other.base) ** other.exp
    return product
