"""What the prover knows of each function: how it is written in others, and where its values lie."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import sympy as sp

from symfam.algebra.evaluate.kinds import POSITIVE_WITH_LAST
from symfam.algebra.evaluate.special import GammaModulus, StirlingCycles, StirlingSubsets, hyperu, jtheta, pcfd

Z = sp.Dummy("z", real=True)


def _held(function: Any) -> Callable[..., sp.Expr]:
    """The call, which SymPy must not turn back into what it came from."""
    return lambda *arguments: function(*arguments, evaluate=False)


_exp, _log, _gamma, _sin, _cos = map(_held, (sp.exp, sp.log, sp.gamma, sp.sin, sp.cos))

REWRITES: dict[Any, Callable[..., sp.Expr]] = {
    sp.sinh: lambda z: (_exp(z) - 1 / _exp(z)) / 2,
    sp.cosh: lambda z: (_exp(z) + 1 / _exp(z)) / 2,
    sp.tanh: lambda z: 1 - 2 / (_exp(2 * z) + 1),
    sp.coth: lambda z: 1 + 2 / (_exp(2 * z) - 1),
    sp.sech: lambda z: 2 / (_exp(z) + 1 / _exp(z)),
    sp.csch: lambda z: 2 / (_exp(z) - 1 / _exp(z)),
    sp.tan: lambda z: _sin(z) / _cos(z),
    sp.cot: lambda z: _cos(z) / _sin(z),
    sp.sec: lambda z: 1 / _cos(z),
    sp.csc: lambda z: 1 / _sin(z),
    sp.asinh: lambda z: _log(z + sp.sqrt(z**2 + 1)),
    sp.acosh: lambda z: _log(z + sp.sqrt(z**2 - 1)),
    sp.atanh: lambda z: (_log(1 + z) - _log(1 - z)) / 2,
    sp.acos: lambda z: sp.pi / 2 - sp.asin(z, evaluate=False),
    sp.erfc: lambda z: 1 - sp.erf(z, evaluate=False),
    sp.erfcinv: lambda z: sp.erfinv(1 - z, evaluate=False),
    sp.loggamma: lambda z: _log(_gamma(z)),
    sp.factorial: lambda n: _gamma(n + 1),
    sp.beta: lambda a, b: _gamma(a) * _gamma(b) / _gamma(a + b),
    sp.binomial: lambda n, k: _gamma(n + 1) / (_gamma(k + 1) * _gamma(n - k + 1)),
    sp.RisingFactorial: lambda a, n: _gamma(a + n) / _gamma(a),
    sp.FallingFactorial: lambda a, n: _gamma(a + 1) / _gamma(a - n + 1),
    sp.ceiling: lambda z: -sp.floor(-z, evaluate=False),
    sp.frac: lambda z: z - sp.floor(z, evaluate=False),
    sp.Mod: lambda a, b: a - b * sp.floor(a / b, evaluate=False),
    sp.re: lambda z: z,
}

ODD = (sp.erf, sp.erfi, sp.erfinv, sp.asin, sp.atan)
"""These also increase."""


class ValueBounds(NamedTuple):
    """Open bounds on the values, which hold where each expression of `given` is positive."""

    lower: sp.Expr | None = None
    upper: sp.Expr | None = None
    given: tuple[sp.Expr, ...] = ()


_ZERO, _ONE = sp.S.Zero, sp.S.One
RANGES: dict[Any, Callable[..., list[ValueBounds]]] = {
    sp.erf: lambda z: [ValueBounds(-_ONE, _ONE)],
    sp.atan: lambda z: [ValueBounds(-sp.pi / 2, sp.pi / 2), ValueBounds(None, z, (z,)), ValueBounds(z, None, (-z,))],
    sp.asin: lambda z: [ValueBounds(-sp.pi / 2, sp.pi / 2, (1 - z**2,))],
    **dict.fromkeys(POSITIVE_WITH_LAST, lambda *args: [ValueBounds(_ZERO, None, args[-1:])]),
    sp.besseli: lambda order, z: [
        ValueBounds(_ONE, None, (z**2,)) if order == 0 else ValueBounds(_ZERO, None, (order + 1, z)),
        *([ValueBounds(_ZERO)] if order == 0 else []),
    ],
    sp.uppergamma: lambda a, z: [ValueBounds(_ZERO, None, (z,))],
    sp.lowergamma: lambda a, z: [ValueBounds(_ZERO, None, (a, z))],
    sp.expint: lambda s, z: [ValueBounds(_ZERO, None, (z,))],
    sp.zeta: lambda s, a=None: [
        ValueBounds(_ONE, None, (s - 1,)) if a is None else ValueBounds(_ZERO, None, (s - 1, a))
    ],
    sp.polylog: lambda s, z: [ValueBounds(z, None, (z, 1 - z)), ValueBounds(None, _ZERO, (-z, s))],
    sp.lerchphi: lambda z, s, a: [ValueBounds(_ZERO, None, (z, 1 - z, a)), ValueBounds(_ZERO, None, (1 - z, s, a))],
    sp.polygamma: lambda n, z: (
        [ValueBounds(_ZERO, None, (z,)) if n % 2 else ValueBounds(None, _ZERO, (z,))] if n.is_Integer and n > 0 else []
    ),
    sp.LambertW: lambda z, branch=0: (
        [ValueBounds(_ZERO, z, (z,)), ValueBounds(-_ONE, _ZERO, (-z, z + 1 / sp.E))]
        if branch == 0
        else [ValueBounds(None, -_ONE, (z + 1 / sp.E,))]
    ),
    sp.airyai: lambda z: [ValueBounds(_ZERO, None, (z + 2,))],
    sp.airybi: lambda z: [ValueBounds(_ZERO, None, (z + 1,))],
    sp.bell: lambda n: [ValueBounds(_ZERO, None, (n + 1,))],
    **dict.fromkeys((StirlingCycles, StirlingSubsets), lambda n, k: [ValueBounds(_ZERO, None, (k, n - k + 1))]),
    GammaModulus: lambda a, b: [ValueBounds(_ZERO, None, (a,))],
    hyperu: lambda a, b, z: [ValueBounds(_ZERO, None, (a, z))],
    pcfd: lambda order, z: [ValueBounds(_ZERO, None, (-order,))],
    jtheta: lambda _, z, q, n=0: [] if n else [ValueBounds(_ZERO, None, (q, 1 - q))],
}


def hypergeometric_ranges(upper: list[sp.Expr], lower: list[sp.Expr], z: sp.Expr) -> list[ValueBounds]:
    """Positive by its terms, or by Euler's integral."""
    found = [ValueBounds(_ONE, None, (*upper, *lower, z, *([1 - z] if len(upper) > len(lower) else [])))]
    if len(lower) == 1:
        found += [ValueBounds(_ZERO, None, (a, lower[0] - a, *([1 - z] if len(upper) > 1 else []))) for a in upper]
    return found
