"""What must hold for each part of an expression to have a finite real value."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import sympy as sp

from symfam.algebra.evaluate.kinds import DEFINED_WITH_LAST
from symfam.algebra.evaluate.special import (
    GammaModulus,
    PolygammaPart,
    StirlingCycles,
    StirlingSubsets,
    hyperu,
    jtheta,
    pcfd,
)
from symfam.algebra.prove import NONNEGATIVE, NONZERO, POSITIVE, Signs

Option = list[tuple[sp.Expr, Signs]]
"""Signs that together suffice."""

_TOTAL = tuple(
    getattr(sp, name)
    for names in (
        "Add Mul exp sin cos sinc sinh cosh tanh sech atan atan2 asinh erf erfc erfi Si re",
        "airyai airybi airyaiprime airybiprime",
        "Abs sign floor ceiling frac Heaviside KroneckerDelta Max Min",
    )
    for name in names.split()
)
"""The functions that are real for all real arguments."""


def _positive(*parts: sp.Expr) -> list[Option]:
    return [[(part, POSITIVE) for part in parts]]


def _power(base: sp.Expr, exponent: sp.Expr) -> list[Option]:
    if exponent.is_integer:
        return [[(exponent, NONNEGATIVE)], [(base, NONZERO)]]
    return [[(base, POSITIVE)], [(base, NONNEGATIVE), (exponent, NONNEGATIVE)]]


def _gamma(z: sp.Expr) -> list[Option]:
    return [[(z, POSITIVE)], [(sp.sin(sp.pi * z, evaluate=False), NONZERO)]]


def _bessel(order: sp.Expr, z: sp.Expr) -> list[Option]:
    return [[]] if order.is_integer else [[(z, POSITIVE)], [(z, NONNEGATIVE), (order, NONNEGATIVE)]]


def _hypergeometric(upper: sp.Tuple, lower: sp.Tuple, z: sp.Expr) -> list[Option]:
    if len(upper) <= len(lower):
        return _positive(*lower)
    [at_one] = _positive(*lower, sp.Add(*lower) - sp.Add(*upper))
    return [*_positive(*lower, 1 - z), [*at_one, (1 - z, NONNEGATIVE)]]


_OPTIONS: dict[Any, Any] = {
    sp.Pow: _power,
    sp.log: _positive,
    sp.Ci: _positive,
    sp.loggamma: _positive,
    sp.beta: _positive,
    sp.gamma: _gamma,
    sp.factorial: lambda n: _gamma(n + 1),
    sp.binomial: lambda n, k: [[]] if k.is_integer else _gamma(n + 1),
    sp.RisingFactorial: lambda a, n: [[(n, NONNEGATIVE)]] if n.is_integer else _positive(a, a + n),
    sp.FallingFactorial: lambda a, n: [[(n, NONNEGATIVE)]] if n.is_integer else _positive(a + 1),
    sp.harmonic: lambda n, _=1: _positive(n + 1),
    sp.Mod: lambda _, period: [[(period, NONZERO)]],
    **dict.fromkeys((sp.tan, sp.sec), lambda z: [[(sp.cos(z), NONZERO)]]),
    **dict.fromkeys((sp.cot, sp.csc), lambda z: [[(sp.sin(z), NONZERO)]]),
    **dict.fromkeys((sp.coth, sp.csch, sp.acot, sp.Ei), lambda z: [[(z, NONZERO)]]),
    **dict.fromkeys((sp.asin, sp.acos), lambda z: [[(1 - z**2, NONNEGATIVE)]]),
    **dict.fromkeys((sp.atanh, sp.erfinv), lambda z: _positive(1 - z**2)),
    **dict.fromkeys((sp.besseli, sp.besselj), _bessel),
    **dict.fromkeys(DEFINED_WITH_LAST, lambda _, z: _positive(z)),
    sp.erfcinv: lambda z: _positive(z, 2 - z),
    sp.acoth: lambda z: _positive(z**2 - 1),
    sp.elliptic_k: lambda m: _positive(1 - m),
    sp.factorial2: lambda n: _positive(n + 2) if n.is_integer else [],
    sp.acosh: lambda z: [[(z - 1, NONNEGATIVE)]],
    sp.uppergamma: lambda a, z: [[(z, POSITIVE)], [(a, POSITIVE), (z, NONNEGATIVE)]],
    sp.lowergamma: lambda a, z: [[(a, POSITIVE), (z, NONNEGATIVE)]],
    sp.zeta: lambda s, a=sp.S.One: [[(s - 1, NONZERO), (a, POSITIVE)]],
    sp.polylog: lambda s, z: [[(1 - z, POSITIVE)], [(1 - z, NONNEGATIVE), (s - 1, POSITIVE)]],
    sp.lerchphi: lambda z, _, a: _positive(1 - z, a),
    sp.LambertW: lambda z, branch=0: [[(z + 1 / sp.E, NONNEGATIVE), *([(-z, POSITIVE)] if branch else [])]],
    sp.bell: lambda n: [[(n, NONNEGATIVE)]],
    **dict.fromkeys(
        (StirlingCycles, StirlingSubsets), lambda n, k: [[(n, NONNEGATIVE)]] if n.is_integer and k.is_integer else []
    ),
    hyperu: lambda a, b, z: _positive(z),
    pcfd: lambda order, z: [[]],
    jtheta: lambda _, z, q, n=0: _positive(q, 1 - q),
    GammaModulus: lambda a, _: _positive(a),
    PolygammaPart: lambda n, k, a, b: _positive(a),
    sp.hyper: _hypergeometric,
}


def requirements(expr: sp.Basic, where: sp.Basic = sp.true) -> Iterator[tuple[sp.Basic, list[Option]]]:
    """For each part, the condition under which it is reached, and options of which one must hold there."""
    if expr.is_Atom:
        if expr in (sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I):
            yield where, []
        return
    if isinstance(expr, sp.Integral | sp.Sum | sp.Product):
        yield where, []
        return
    if isinstance(expr, sp.Piecewise):
        for value, condition in expr.args:
            yield from requirements(value, where & condition)
            where &= ~condition
        return
    if expr.is_Pow and isinstance(expr.base, sp.gamma | sp.factorial) and expr.exp.is_integer and expr.exp.is_negative:
        yield from requirements(expr.base.args[0], where)
        return
    for argument in expr.args:
        yield from requirements(argument, where)
    if isinstance(expr, sp.Expr) and not isinstance(expr, _TOTAL):
        yield where, _OPTIONS[expr.func](*expr.args) if expr.func in _OPTIONS else []
