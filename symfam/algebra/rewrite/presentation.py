"""Last touches for a formula that a person will read, and that no further algebra starts from."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import sympy as sp

from symfam.algebra.analyze.factors import expanded_size, factored
from symfam.algebra.length import size
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.joining import finished
from symfam.algebra.rewrite.tidy import tidy

_SHORT_SUM, _LONG_SUM = 5, 40
_FOR_A_REPEAT = 1.5
"""How much longer a sum may get, and still be preferred for naming a function only once."""
_HELD = sp.Function("held")
_THROUGH_GAMMA = (sp.factorial, sp.binomial, sp.beta)


def presented(expr: sp.Expr, region: Region) -> sp.Expr:
    """Tidied, with its factorials cancelled and with a^k / b^k as (a/b)^k."""
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((presented(value, region), where) for value, where in expr.args))
    if expr.has(sp.Integral, sp.Sum):
        return expr
    found = tidy(expr, region)
    if (reflected := _reflected(found)) != found:
        found = min(found, tidy(reflected, region), key=size)
    if len(found.atoms(sp.gamma, *_THROUGH_GAMMA)) > 1 and found.has(*_THROUGH_GAMMA):
        found = min(found, _with_factorials(tidy(found.rewrite([*_THROUGH_GAMMA], sp.gamma), region)), key=size)
    if any(found.count(call) > 1 for call in found.atoms(sp.Function)):
        found = min(found, _multiplied_out(found, region), key=size)
    found = found.replace(lambda part: part.is_Mul, lambda product: _without_last_factor(_with_squares(product)))
    found = found.replace(lambda part: part.is_Add and len(part.args) > 2, lambda total: _collected(total, region))
    return found.replace(lambda part: part.is_Mul, lambda product: _with_shared_exponents(product, region))


def _collected(total: sp.Expr, region: Region) -> sp.Expr:
    """A sum by its functions, or a polynomial in several symbols by the powers of one of them, if that is shorter."""
    if expanded_size(total) > _LONG_SUM:
        return total
    if total.has(sp.Function):
        gathered = _by_functions(total, region)
        return gathered if size(gathered) <= size(total) + _FOR_A_REPEAT else total
    if len(total.free_symbols) < 2 or not total.is_polynomial():
        return total
    if len(total.args) <= _SHORT_SUM:
        return min([total, *_with_square(total, region)], key=size)
    by_symbol = (
        sp.Add(*(_scaled(c, symbol**k, region) for (k,), c in sp.Poly(total, symbol).terms()))
        for symbol in sp.ordered(total.free_symbols)
    )
    return min(total, *by_symbol, key=size)


def _with_square(total: sp.Expr, region: Region) -> Iterator[sp.Expr]:
    """The sum, with three of its terms that make a square written as one."""
    for terms in combinations(total.args, 3) if len(total.args) > 3 else ():
        weight, square = factored(sp.Add(*terms)).as_coeff_Mul()
        if square.is_Pow and square.exp == 2:
            yield (
                total - sp.Add(*terms) + weight * (-square.base if region.sign(square.base) == -1 else square.base) ** 2
            )


def _multiplied_out(expr: sp.Expr, region: Region) -> sp.Expr:
    """With each function once. A sum such as 1 + erf z counts as one function."""
    held = expr.replace(
        lambda part: part.is_Add and isinstance(part.as_coeff_Add()[1].as_coeff_Mul()[1], sp.erf | sp.erfc),
        lambda part: _HELD(part),
    )
    if expanded_size(held.xreplace({call: sp.Dummy() for call in held.atoms(sp.Function)})) > _LONG_SUM:
        return expr
    spread = sp.Add(*map(finished, sp.Add.make_args(sp.expand_mul(held))))
    return _by_functions(spread, region).replace(_HELD, lambda inner: inner) if spread.is_Add else expr


def _by_functions(total: sp.Expr, region: Region) -> sp.Expr:
    weights: dict[sp.Expr, sp.Expr] = {}
    for term in total.args:
        calls, plain = sp.sift(sp.Mul.make_args(term), lambda factor: factor.has(sp.Function), binary=True)
        weights[sp.Mul(*calls)] = weights.get(sp.Mul(*calls), 0) + sp.Mul(*plain)
    if len(weights) == len(total.args):
        return total
    return sp.Add(*(_scaled(weight, calls, region) for calls, weight in weights.items()))


def _scaled(weight: sp.Expr, factor: sp.Expr, region: Region) -> sp.Expr:
    """The product, with the common number of the weight in front: 4 t (c + 1)."""
    content, rest = tidy(factored(weight), region).as_content_primitive()
    if rest.is_Add and region.sign(rest) == -1:
        content, rest = -content, -rest
    return sp.Mul(content, rest, factor)


def _reflected(expr: sp.Expr) -> sp.Expr:
    """With Euler's reflection formula for each two gamma functions whose arguments add up to one."""
    pairs = combinations(sp.ordered(expr.atoms(sp.gamma)), 2)
    mirrored = ((first, second) for first, second in pairs if sp.expand(first.args[0] + second.args[0]) == 1)
    return expr.xreplace({b: sp.pi / (a * sp.sin(sp.expand(sp.pi * a.args[0]))) for a, b in mirrored})


def _with_squares(product: sp.Expr) -> sp.Expr:
    """(exp(a/2) + 1) (exp(a/2) - 1) as exp(a) - 1."""
    powers = [factor.as_base_exp() for factor in product.args if factor.has(sp.exp)]
    for (first, k), (second, other) in combinations(powers, 2):
        binomials = all(base.is_Add and len(base.args) == 2 for base in (first, second))
        if binomials and k == other and k.is_Integer and len((joined := sp.expand_mul(first * second)).args) == 2:
            return product / (first**k * second**k) * joined**k
    return product


def _without_last_factor(product: sp.Expr) -> sp.Expr:
    """n/n! as 1/(n - 1)!, for a positive n."""
    for n in (factor for factor in sp.Mul.make_args(product) if factor.is_positive and factor.free_symbols):
        if 1 / sp.factorial(n) in product.args:
            return product / n * sp.factorial(n) / sp.factorial(n - 1)
    return product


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
