"""Targeted rewrites towards the form that a textbook would print. A result is used only once it is proved equal."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator

import sympy as sp

from symfam.algebra.analyze.factors import by_pythagoras, expanded_size, factored
from symfam.algebra.contents import parts_of
from symfam.algebra.deadline import checkpoint
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.evaluate.derivatives import bessel_k
from symfam.algebra.length import size
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.joining import finished
from symfam.algebra.rewrite.logarithms import exponential, magnitude, split_gammas, split_log

_LARGEST, _LONG_SUM = 600, 16
_TRANSCENDENTAL = (sp.log, sp.loggamma, sp.polygamma)
_FOR_A_PRODUCT = 2.5
"""A factored form is preferred even when it is this much longer."""


def tidy(expr: sp.Expr, region: Region) -> sp.Expr:
    """An equal expression on the region, usually shorter. Its logarithms are split, and their arguments positive."""
    checkpoint()
    if expr.is_Atom or parts_of(expr, (sp.Integral, sp.Sum)):
        return expr
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((tidy(value, region), condition) for value, condition in expr.args))
    if len(expr.args) > 4 * _LONG_SUM:
        return expr
    if long := _long_sums(expr):
        expr = expr.xreplace({total: factored(total) for total in long if size(factored(total)) < size(total) / 2})
        if _long_sums(expr):
            return expr
    if region.vanishes(expr) and region.agree(expr, sp.S.Zero):
        return sp.S.Zero
    if size(expr) > _LARGEST:
        return expr
    result = _shortest(_with_common_gammas(_inside(expr, region)), region)
    if fractions := [call for call in result.atoms(sp.log) if _holds_fraction(call.args[0])]:
        cleared = result.xreplace({call: _logarithm(factored(call.args[0]), region) for call in fractions})
        result = min(result, _shortest(cleared, region), key=size)
    result = finished(result)
    return result if result == expr or region.agree(expr, result) else expr


def _long_sums(expr: sp.Expr) -> set[sp.Expr]:
    """The outermost long sums within, such as the normalizer of a table. Multiplied out, they would swamp the rest."""
    return {s for arg in expr.args for s in ({arg} if arg.is_Add and len(arg.args) > _LONG_SUM else _long_sums(arg))}


def _holds_fraction(expr: sp.Expr) -> bool:
    return expr.is_Add and any(f.is_Pow and f.exp.is_negative for term in expr.args for f in sp.Mul.make_args(term))


def _with_common_gammas(expr: sp.Expr) -> sp.Expr:
    """Gamma functions whose arguments differ by whole numbers, through the lowest of them."""
    rule: dict[sp.Expr, sp.Expr] = {}
    if len(expr.atoms(sp.gamma)) > 1:
        expr = expr.replace(sp.gamma, lambda z: sp.gamma(sp.expand_mul(z)))
    for calls in _groups(
        expr.atoms(sp.gamma), lambda call: (call.args[0].as_coeff_Add()[1], call.args[0].as_coeff_Add()[0] % 1)
    ):
        lowest = min((call.args[0] for call in calls), key=lambda z: z.as_coeff_Add()[0])
        shifts = {call: call.args[0] - lowest for call in calls}
        rule |= {call: sp.gamma(lowest) * sp.rf(lowest, k) for call, k in shifts.items() if k.is_Integer and 0 < k < 9}
    return expr.xreplace(rule)


def _groups(items: Iterable[sp.Expr], key: Callable[[sp.Expr], Hashable]) -> Iterable[list[sp.Expr]]:
    return sp.sift(items, key).values()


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
    if expr.is_Add:
        return sp.Add(*args)
    if expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        args = [factored(arg) if _holds_fraction(arg) and not arg.has(sp.Function) else arg for arg in args]
        content, base = args[0].primitive() if expr.is_Pow and expr.exp < 0 else (1, None)
        return expr.func(*args) if content == 1 else content**expr.exp * base**expr.exp
    if isinstance(expr, sp.sin | sp.cos) and isinstance(args[0], sp.Mod) and args[0].args[1] == 2 * sp.pi:
        return expr.func(args[0].args[0])
    args = [_shortest(arg, region, bonus=0) for arg in args]
    args = [sp.Mul(*arg.args) if arg.is_Mul else arg for arg in args]  # 2 (a + b) is not a form that SymPy keeps.
    if isinstance(expr, sp.log):
        return _logarithm(args[0], region)
    if isinstance(expr, sp.exp):
        return exponential(args[0])
    if isinstance(expr, sp.Abs):
        return magnitude(args[0], region)
    if expr.is_Pow and not args[0].is_Atom and region.sign(args[0]) == 1:
        return exponential(args[1] * _logarithm(args[0], region))
    if isinstance(expr, sp.besselk):
        return bessel_k(*args)
    if isinstance(expr, sp.LambertW):  # W(u exp(u)) is u on one branch.
        exponents = (factor.args[0] for factor in sp.Mul.make_args(args[0]) if isinstance(factor, sp.exp))
        return next((u for u in exponents if region.agree(expr, u)), sp.LambertW(*args))
    return expr.func(*args)


def _logarithm(argument: sp.Expr, region: Region) -> sp.Expr:
    """Products come apart, and sums stay whole: log(1 - x^2), log(1 + exp(-x))."""
    split = split_log(argument, region, frozenset(argument.free_symbols))
    if split.has(sp.Abs) and not argument.has(sp.Abs):
        return sp.log(argument)

    def further(inner: sp.Expr) -> sp.Expr:
        content, rest = inner.primitive()
        if (gammas := split_gammas(inner, region)) is not None:
            return gammas
        return split_log(content, region) + sp.log(rest) if content.is_Integer else sp.log(inner)

    return split.xreplace({call: further(call.args[0]) for call in split.atoms(sp.log)})


def _shortest(expr: sp.Expr, region: Region, bonus: float = _FOR_A_PRODUCT) -> sp.Expr:
    if expr.is_Atom or not isinstance(expr, sp.Expr) or not expr.has(sp.Add):
        return expr
    key = ("shortest", expr, bonus)
    if key not in region.memo:
        best = min(_candidates(expr, region), key=lambda form: size(form) - bonus * _is_fraction(form))
        region.memo[key] = sp.Add(*(_oriented(term, region) for term in sp.Add.make_args(best)))
    return region.memo[key]


def _is_fraction(expr: sp.Expr) -> bool:
    divides = expr.is_Mul and any(factor.is_Pow and factor.exp.is_negative for factor in expr.args)
    return divides and not any(map(_holds_fraction, expr.args))


def _candidates(expr: sp.Expr, region: Region) -> Iterator[sp.Expr]:
    calls = [call for call in expr.atoms(sp.Function) if isinstance(call, _TRANSCENDENTAL)]
    if calls and (weights := _weights(expr, calls)):
        yield sp.Add(*(call * _shortest(weight, region, bonus=0) for call, weight in weights.items()))
        yield expr
        return
    yield (product := by_pythagoras(factored(expr)))
    if len(expr.free_symbols) == 1 and expr.is_polynomial() and expanded_size(expr) <= _LONG_SUM:
        yield sp.expand(expr)  # So a polynomial has one form, however it came.
        return
    yield expr
    if size(product) < 8:
        return
    numerator, denominator = product.as_numer_denom()
    if size(numerator) < 60 and (spread := sp.expand_mul(numerator, deep=False)).is_Add and len(spread.args) <= 12:
        if len(spread.free_symbols) > 1 or not spread.is_polynomial():
            yield sp.Add(*(factored(part) / denominator for part in _unconnected(spread, denominator)))
        yield sp.Add(*(term / denominator for term in spread.args))
    if expr.is_Add and len(expr.args) <= 12:
        parts = [
            sp.Add(*terms) for terms in _groups(expr.args, lambda term: term.as_numer_denom()[1].as_coeff_Mul()[1])
        ]
        if len(parts) > 1:
            yield sp.Add(*(_shortest(part, region, bonus=0) for part in parts))


def _unconnected(total: sp.Expr, denominator: sp.Expr) -> list[sp.Expr]:
    """The parts of a sum that share no symbol with each other, so that a square among them can be seen."""
    parts: list[tuple[set[sp.Symbol], sp.Expr]] = []
    for term in total.args:
        symbols = term.free_symbols - denominator.free_symbols
        touching = [part for part in parts if part[0] & symbols]
        parts = [part for part in parts if part not in touching]
        parts.append((symbols.union(*(part[0] for part in touching)), sp.Add(term, *(part[1] for part in touching))))
    return [part for _, part in parts]


def _weights(expr: sp.Expr, calls: list[sp.Expr]) -> dict[sp.Expr, sp.Expr] | None:
    """The weight of each call, and of 1, if the expression is affine in them."""
    if not expr.has(*calls):
        return {sp.S.One: expr}
    if expr in calls:
        return {expr: sp.S.One}
    if expr.is_Add:
        weights: dict[sp.Expr, sp.Expr] = {}
        for term in expr.args:
            if (inner := _weights(term, calls)) is None:
                return None
            for call, weight in inner.items():
                weights[call] = weights.get(call, 0) + weight
        return weights
    holding = [factor for factor in expr.args if factor.has(*calls)] if expr.is_Mul else []
    if len(holding) != 1 or (inner := _weights(holding[0], calls)) is None:
        return None
    rest = sp.Mul(*(factor for factor in expr.args if factor != holding[0]))
    return {call: rest * weight for call, weight in inner.items()}


def _oriented(product: sp.Expr, region: Region) -> sp.Expr:
    """Turn each sum among the factors so that it is positive: p (1 - p), not -p (p - 1)."""
    factors, flips = [], 0
    for factor in sp.Mul.make_args(product):
        base, power = factor.as_base_exp()
        if base.is_Add and power.is_Integer and size(base) < 20:
            minus = [term.could_extract_minus_sign() for term in base.args]
            if all(minus) or (any(minus) and _looks_negative(base, region)):
                factor, flips = (-base) ** power, flips + power
        factors.append(factor)
    return sp.Mul((-1) ** (flips % 2), *factors) if flips or factors != list(sp.Mul.make_args(product)) else product


def _looks_negative(expr: sp.Expr, region: Region) -> bool:
    """Either way round is the same number, so this needs no proof."""
    return bool(region.typical and compiled(expr)(region.typical[0]) < 0) and 1 not in region.seen(expr)
