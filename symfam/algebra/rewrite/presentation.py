"""Last touches for a formula that a person will read, and that no further algebra starts from."""

from __future__ import annotations

import sympy as sp

from symfam.algebra.analyze.factors import expanded_size, factored
from symfam.algebra.length import size
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.tidy import tidy

_SHORT_SUM, _LONG_SUM = 5, 40
_THROUGH_GAMMA = (sp.factorial, sp.binomial, sp.beta)


def presented(expr: sp.Expr, region: Region) -> sp.Expr:
    """Tidied, with its factorials cancelled and with a^k / b^k as (a/b)^k."""
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((presented(value, region), where) for value, where in expr.args))
    if expr.has(sp.Integral, sp.Sum):
        return expr
    found = tidy(expr, region)
    if len(found.atoms(sp.gamma, *_THROUGH_GAMMA)) > 1 and found.has(*_THROUGH_GAMMA):
        found = min(found, _with_factorials(tidy(found.rewrite([*_THROUGH_GAMMA], sp.gamma), region)), key=size)
    found = found.replace(
        lambda part: part.is_Add and len(part.args) > _SHORT_SUM, lambda total: _collected(total, region)
    )
    return found.replace(lambda part: part.is_Mul, lambda product: _with_shared_exponents(product, region))


def _collected(total: sp.Expr, region: Region) -> sp.Expr:
    """A polynomial in several symbols, by the powers of one of them if that is shorter."""
    if len(total.free_symbols) < 2 or not total.is_polynomial() or expanded_size(total) > _LONG_SUM:
        return total
    by_symbol = (
        sp.Add(*(tidy(factored(c), region) * symbol**k for (k,), c in sp.Poly(total, symbol).terms()))
        for symbol in sp.ordered(total.free_symbols)
    )
    return min(total, *by_symbol, key=size)


def _with_factorials(expr: sp.Expr) -> sp.Expr:
    return expr.replace(sp.gamma, lambda z: sp.factorial(z - 1) if z.is_integer else sp.gamma(z))


def _with_shared_exponents(product: sp.Expr, region: Region) -> sp.Expr:
    bases: dict[sp.Expr, list[sp.Expr]] = {}
    for factor in product.args:
        if factor.is_Pow and factor.exp.free_symbols and region.signs(factor.base) == {1}:
            turned = factor.exp.could_extract_minus_sign()
            bases.setdefault(-factor.exp if turned else factor.exp, []).append(factor)
    for positive, powers in bases.items():
        if len(powers) > 1:
            exponent = positive if any(power.exp == positive for power in powers) else -positive
            base = sp.Mul(*(power.base ** (1 if power.exp == exponent else -1) for power in powers))
            shorter = min(base, tidy(factored(base), region), key=size)
            product = sp.Mul(
                *(factor for factor in sp.Mul.make_args(product) if factor not in powers), shorter**exponent
            )
    return product
