"""Functions written in others, for each stage that has no rule of its own for them."""

from collections.abc import Callable
from typing import Any

import sympy as sp


def _held(function: Any) -> Callable[..., sp.Expr]:
    """The call, which SymPy must not turn back into what it came from."""
    return lambda *arguments: function(*arguments, evaluate=False)


_exp, _log, _gamma, _sin, _cos = map(_held, (sp.exp, sp.log, sp.gamma, sp.sin, sp.cos))

DEFINITIONS: dict[Any, Callable[..., sp.Expr]] = {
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
    sp.acot: lambda z: sp.atan(1 / z, evaluate=False),
    sp.acoth: lambda z: sp.atanh(1 / z, evaluate=False),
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


def harmonic_by_zeta(n: sp.Expr, order: sp.Expr = sp.S.One) -> sp.Expr:
    """Not among the definitions, since it hides the sign from the prover."""
    return sp.digamma(n + 1) + sp.EulerGamma if order == 1 else sp.zeta(order) - sp.zeta(order, n + 1)


def definitions_of(*functions: Any) -> dict[Any, Callable[..., sp.Expr]]:
    return {function: DEFINITIONS[function] for function in functions}
