"""Polynomial factoring of expressions that hold other functions too."""

from functools import lru_cache

import sympy as sp

_LARGEST_FACTORED = 120


@lru_cache(maxsize=1 << 12)
def factored(expr: sp.Expr) -> sp.Expr:
    """The expression over one denominator and in factors, with function calls and radicals as unknowns."""
    if sp.count_ops(expr) > _LARGEST_FACTORED:
        return expr
    calls = {call: sp.Dummy() for call in _opaque(expr)}
    try:
        return sp.factor(sp.together(expr.xreplace(calls))).xreplace({dummy: call for call, dummy in calls.items()})
    except sp.PolynomialError:
        return expr


def _opaque(expr: sp.Expr) -> list[sp.Expr]:
    """The parts that SymPy would expand inside, to no purpose. Exponentials and powers do gain by it."""
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        return [part for arg in expr.args for part in _opaque(arg)]
    return [] if expr.is_Atom or isinstance(expr, sp.exp | sp.Pow) else [expr]


def irreducible(expr: sp.Expr) -> list[sp.Expr]:
    """The distinct factors of numerator and denominator, without their powers and without numbers."""
    factors = sp.Mul.make_args(factored(expr))
    return [factor.base if factor.is_Pow else factor for factor in factors if factor.free_symbols]
