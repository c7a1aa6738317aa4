"""Targeted rewrites towards the form that a textbook would print. Each result is checked against its input."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp

from symfam.algebra.factors import factored
from symfam.algebra.logarithms import exponential, magnitude, split_gammas, split_log
from symfam.algebra.regions import Region

_LARGEST = 400
_TRANSCENDENTAL = (sp.log, sp.loggamma, sp.polygamma)


def tidy(expr: sp.Expr, region: Region) -> sp.Expr:
    """An equal expression on the region, usually shorter. Its logarithms are split, and their arguments positive."""
    if expr.is_Atom or sp.count_ops(expr) > _LARGEST:
        return expr
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((tidy(value, region), condition) for value, condition in expr.args))
    if expr.has(sp.Integral, sp.Sum):
        return expr
    result = _shortest(_inside(expr, region), region)
    if fractions := [call for call in result.atoms(sp.log) if _holds_fraction(call.args[0])]:
        cleared = result.xreplace({call: _logarithm(factored(call.args[0]), region) for call in fractions})
        result = min(result, _shortest(cleared, region), key=size)
    return result if result == expr or region.agree(expr, result) else expr


def _holds_fraction(argument: sp.Expr) -> bool:
    return argument.is_Add and any(f.is_Pow and f.exp.is_negative for t in argument.args for f in sp.Mul.make_args(t))


def _inside(expr: sp.Expr, region: Region) -> sp.Expr:
    """Bring the arguments of functions and the bases of radicals to normal form."""
    if expr.is_Atom:
        return expr
    key = ("inside", expr)
    if key not in region.memo:
        region.memo[key] = _rebuilt(expr, region)
    return region.memo[key]


def _rebuilt(expr: sp.Expr, region: Region) -> sp.Expr:
    if not isinstance(expr, sp.Expr) or isinstance(expr, sp.Piecewise | sp.hyper):
        return expr
    args = [_inside(arg, region) for arg in expr.args]
    if expr.is_Add or expr.is_Mul:
        return expr.func(*args)
    if expr.is_Pow and expr.exp.is_Integer:
        content, base = args[0].primitive() if expr.exp < 0 else (1, args[0])
        return content**expr.exp * base**expr.exp
    if isinstance(expr, sp.sin | sp.cos) and isinstance(args[0], sp.Mod) and args[0].args[1] == 2 * sp.pi:
        return expr.func(args[0].args[0])
    if isinstance(expr, sp.log):
        return _logarithm(_shortest(args[0], region), region)
    if isinstance(expr, sp.exp):
        return exponential(_shortest(args[0], region))
    if isinstance(expr, sp.Abs):
        return magnitude(_shortest(args[0], region), region)
    if expr.is_Pow and region.sign(args[0]) == 1 and not args[0].is_Atom:
        return exponential(_shortest(args[1], region) * _logarithm(_shortest(args[0], region), region))
    if isinstance(expr, sp.LambertW):
        return _lambert(_shortest(args[0], region), expr, region)
    return expr.func(*(_shortest(arg, region) for arg in args))


def _logarithm(argument: sp.Expr, region: Region) -> sp.Expr:
    """A sum is split only where that is no longer: log(1 - x^2) and log(1 + exp(-x)) stay."""
    split = split_log(argument, region, frozenset(argument.free_symbols))
    if split.has(sp.Abs) and not argument.has(sp.Abs):
        return sp.log(argument)

    def further(inner: sp.Expr) -> sp.Expr:
        content, rest = inner.primitive()
        if (gammas := split_gammas(inner, region)) is not None:
            return gammas
        return split_log(content, region) + sp.log(rest) if content.is_Integer else sp.log(inner)

    return split.xreplace({call: further(call.args[0]) for call in split.atoms(sp.log)})


def _lambert(argument: sp.Expr, call: sp.Expr, region: Region) -> sp.Expr:
    """W(u exp(u)) is u on one branch."""
    for factor in sp.Mul.make_args(argument):
        if isinstance(factor, sp.exp) and region.agree(call, factor.args[0]):
            return factor.args[0]
    return sp.LambertW(argument, *call.args[1:])


def _shortest(expr: sp.Expr, region: Region) -> sp.Expr:
    if expr.is_Atom or not isinstance(expr, sp.Expr) or not (expr.is_Add or expr.has(sp.Add)):
        return expr
    key = ("shortest", expr)
    if key not in region.memo:
        region.memo[key] = min(_candidates(expr, region), key=size)
    return region.memo[key]


def _candidates(expr: sp.Expr, region: Region) -> list[sp.Expr]:
    calls = [call for call in expr.atoms(sp.Function) if isinstance(call, _TRANSCENDENTAL)]
    if calls and (groups := _grouped(expr, calls)):
        collected = sp.Add(*(call * _shortest(weight, region) for call, weight in groups.items() if call != 1))
        return [collected + _shortest(groups.get(sp.S.One, sp.S.Zero), region), expr]
    if expr.has(sp.sin, sp.cos):
        expr = min(expr, _pythagoras(expr), key=size)
    product = factored(expr)
    found = [_oriented(product, region), expr]
    if product.is_Mul:
        numerator, denominator = product.as_numer_denom()
        if size(numerator) < 40 and (spread := _multiplied_out(numerator)).is_Add and len(spread.args) <= 6:
            found.append(sp.Add(*(_oriented(term / denominator, region) for term in spread.args)))
    if expr.is_Add and len(expr.args) <= 8 and size(product) > 6:
        found.append(sp.Add(*(_shortest(term, region) for term in expr.args)))
    return found


def _multiplied_out(expr: sp.Expr) -> sp.Expr:
    return sp.expand(expr, deep=False, power_exp=False, power_base=False, log=False)


def _grouped(expr: sp.Expr, calls: list[sp.Expr]) -> dict[sp.Expr, sp.Expr] | None:
    """The weight of each call, if the expression is affine in them."""
    if not expr.has(*calls):
        return {sp.S.One: expr}
    if expr in calls:
        return {expr: sp.S.One}
    if expr.is_Add:
        groups: dict[sp.Expr, sp.Expr] = {}
        for term in expr.args:
            if (inner := _grouped(term, calls)) is None:
                return None
            for call, weight in inner.items():
                groups[call] = groups.get(call, 0) + weight
        return groups
    holding = [factor for factor in expr.args if factor.has(*calls)] if expr.is_Mul else []
    if len(holding) != 1 or (inner := _grouped(holding[0], calls)) is None:
        return None
    rest = sp.Mul(*(factor for factor in expr.args if factor != holding[0]))
    return {call: rest * weight for call, weight in inner.items()}


def _pythagoras(expr: sp.Expr) -> sp.Expr:
    is_square: Callable[[sp.Expr], bool] = lambda e: e.is_Pow and isinstance(e.base, sp.sin) and e.exp.is_even  # noqa: E731
    if not expr.find(is_square):
        return expr
    return factored(expr.replace(is_square, lambda e: (1 - sp.cos(e.base.args[0]) ** 2) ** (e.exp // 2)))


def _oriented(product: sp.Expr, region: Region) -> sp.Expr:
    """Turn each sum among the factors so that it is positive: p (1 - p), not -p (p - 1)."""
    factors, flips = [], 0
    for factor in sp.Mul.make_args(product):
        base, power = factor.as_base_exp()
        if base.is_Add and power.is_Integer and not base.has(sp.Function) and region.sign(base) == -1:
            base, flips = -base, flips + power
        factors.append(base**power)
    return sp.Mul((-1) ** (flips % 2), *factors)


def joined_logs(expr: sp.Expr) -> sp.Expr:
    """log p - log(1 - p) as log(p/(1 - p)), for an expression that is nothing but such a sum."""
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(expr)]
    if len(terms) < 2 or not all(weight.is_Integer and isinstance(call, sp.log) for weight, call in terms):
        return expr
    return sp.log(sp.Mul(*(call.args[0] ** weight for weight, call in terms)))


def joined_roots(expr: sp.Expr) -> sp.Expr:
    """sqrt(-a) sqrt(-b) as sqrt(a b). The bases are taken to be positive."""

    def join(product: sp.Expr) -> sp.Expr:
        roots = [f for f in product.args if f.is_Pow and abs(f.exp) == sp.S.Half and f.base.free_symbols]
        if len(roots) < 2:
            return product
        inside = sp.Mul(*(root.base ** (2 * root.exp) for root in roots))
        return sp.Mul(*(factor for factor in product.args if factor not in roots)) * sp.sqrt(inside)

    return expr.replace(lambda node: node.is_Mul, join)


def absorbed_constant(expr: sp.Expr) -> sp.Expr:
    """-log(-a)/2 - log(2)/2 as -log(-2 a)/2."""
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(expr)]
    logs = [(weight, call) for weight, call in terms if isinstance(call, sp.log)]
    numbers = [(weight, call) for weight, call in logs if call.args[0].is_Rational]
    for weight, call in logs if numbers else ():
        scale = sp.Mul(*(number.args[0] ** (share / weight) for share, number in numbers))
        if call.free_symbols and not call.args[0].is_Add and scale.is_Integer and scale < 10:
            return expr - sp.Add(*map(sp.prod, numbers)) - weight * call + weight * sp.log(scale * call.args[0])
    return expr


def size(expr: sp.Basic) -> float:
    """How long an expression is to read. A minus sign or a small number is light."""
    if expr.is_Atom:
        return 0.2 if expr is sp.S.NegativeOne else 0.8 if expr.is_Number else 1
    return (0.3 if expr.is_Mul or expr.is_Pow else 1) + sum(map(size, expr.args))
