"""Evaluate expressions in ball arithmetic, so that a sign or a non-zero is certain and a zero is good to many digits.

A value that is undefined or not real is a NaN ball.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import sympy as sp
from flint import arb, ctx, fmpq

from symfam.algebra.contents import symbols_of
from symfam.algebra.evaluate.functions import (
    FUNCTIONS,
    LogScaledK,
    hypergeometric,
    power,
)
from symfam.algebra.evaluate.numbers import (
    NAN,
    as_fraction,
    rational,
    sign,
    snapped,
    whole_number,
)
from symfam.algebra.evaluate.precision import BITS, precisely

Point = Mapping[sp.Symbol, Any]
"""Values for symbols: exact SymPy numbers, or balls."""
Balls = dict[sp.Symbol, arb]
Compiled = Callable[[Balls], Any]


@precisely
def evaluate(expr: sp.Basic, point: Point | None = None) -> Any:
    """The ball of an expression, or the truth of a condition."""
    return compiled(expr)(balls(point or {}))


def balls(point: Point) -> Balls:
    return {symbol: value if isinstance(value, arb) else _ball(sp.S(value)) for symbol, value in point.items()}


def _ball(number: sp.Expr) -> arb:
    return arb(number.p) / number.q if number.is_Rational else compiled(number)({})


_SIGNS = {sp.Eq: (0,), sp.Ne: (-1, 1), sp.Lt: (-1,), sp.Le: (-1, 0), sp.Gt: (1,), sp.Ge: (0, 1)}
_MOST_TERMS = 1000
_SWITCHES = (sp.Heaviside, sp.Piecewise, sp.KroneckerDelta, sp.Max)
_RECIPROCALS = {sp.gamma: 0, sp.factorial: 1}


@lru_cache(maxsize=1 << 15)
def compiled(expr: sp.Basic) -> Compiled:
    """A function from the balls of the symbols to the ball of the expression."""
    if expr.is_Symbol:
        return operator.itemgetter(expr)
    if hasattr(expr, "ball"):
        return expr.ball
    if expr.is_Atom:
        value = _constant(expr)
        return lambda _: value
    if isinstance(expr, sp.Piecewise):
        branches = [(compiled(value), compiled(condition)) for value, condition in expr.args]
        return lambda at: next((value(at) for value, holds in branches if holds(at)), NAN)
    if isinstance(expr, sp.Sum | sp.Product) and not any(end.is_infinite for end in expr.limits[-1][1:]):
        return _term_by_term(expr)
    if isinstance(expr, sp.hyper):
        upper, lower, z = [*map(compiled, expr.ap)], [*map(compiled, expr.bq)], compiled(expr.argument)
        return lambda at: hypergeometric([a(at) for a in upper], [b(at) for b in lower], z(at))
    if expr.is_Add and (logs := [t for t in expr.args if isinstance(t, sp.log) and isinstance(t.args[0], sp.besselk)]):
        return compiled(expr.xreplace({t: LogScaledK(*t.args[0].args) - t.args[0].argument for t in logs}))
    if expr.is_Pow and expr.base.func in _RECIPROCALS and expr.exp.is_negative:
        # 1/gamma is zero at the poles, which is how 1/(n - x)! ends a support.
        inner, exponent = compiled(expr.base.args[0] + _RECIPROCALS[expr.base.func]), compiled(-expr.exp)
        return lambda at: power(snapped(inner(at)).rgamma(), exponent(at))
    if expr.is_Mul and (steps := [compiled(factor) for factor in expr.args if isinstance(factor, _SWITCHES)]):
        # A step that is zero switches off the other factors, even where they have no value.
        whole = _applied(sp.Mul, [*map(compiled, expr.args)])
        return lambda at: arb(0) if any(step(at).is_zero() for step in steps) else whole(at)
    if expr.is_Add and (tail := _as_tail(expr)) is not None:
        return compiled(tail)
    if not (expr.is_Add or expr.is_Mul or expr.func in FUNCTIONS or expr.func in (*_SIGNS, sp.And, sp.Or)):
        return lambda at: _through_sympy(expr, at)
    value = _applied(expr.func, [compiled(arg) for arg in expr.args])
    is_costly = expr.func in FUNCTIONS and any(arg.args for arg in expr.args)
    return _remembering(value, tuple(symbols_of(expr))) if is_costly else value


def _remembering(value: Compiled, symbols: tuple[sp.Symbol, ...]) -> Compiled:
    """The last value is kept with its balls, for a part that stands twice or that a scan does not move."""
    last: tuple[list[Any], Any] = [], None

    def remembered(at: Balls) -> Any:
        nonlocal last
        given, (before, found) = [*map(at.get, symbols)], last
        if ctx.prec != BITS:
            return value(at)
        if found is None or not all(map(operator.is_, given, before)):
            last = given, (found := value(at))
        return found

    return remembered


def _term_by_term(total: sp.Sum | sp.Product) -> Compiled:
    """A sum or product whose length depends on the point. A very long one has no value."""
    *inner, (index, *ends) = total.limits
    term = compiled(total.func(total.function, *inner) if inner else total.function)
    combine, empty = (sum, 0) if isinstance(total, sp.Sum) else (math.prod, 1)

    def value(at: Balls) -> arb:
        first, last = (whole_number(compiled(end)(at)) for end in ends)
        if first is None or last is None or not -1 <= last - first < _MOST_TERMS:
            return NAN
        return combine([term({**at, index: arb(k)}) for k in range(first, last + 1)], start=arb(empty))

    return value


def _as_tail(total: sp.Add) -> sp.Expr | None:
    """1 + erf(z) and 2 - erfc(z) as erfc(-z), which keeps its digits however far out z is."""
    constant, term = total.as_coeff_Add()
    weight, call = term.as_coeff_Mul()
    if isinstance(call, sp.erf) and abs(constant) == abs(weight):
        z = -call.args[0] if constant == weight else call.args[0]
        return sp.Mul(constant, sp.erfc(z, evaluate=False), evaluate=False)
    if isinstance(call, sp.erfc) and constant == -2 * weight:
        return sp.Mul(-weight, sp.erfc(-call.args[0], evaluate=False), evaluate=False)
    return None


def _applied(head: Any, parts: list[Compiled]) -> Compiled:
    if head in (sp.Add, sp.Mul):
        combine, first, rest = (sum if head is sp.Add else math.prod), parts[0], parts[1:]
        if len(rest) == 1:
            (second,) = rest
            return (lambda at: first(at) + second(at)) if head is sp.Add else lambda at: first(at) * second(at)
        return lambda at: combine([part(at) for part in rest], start=first(at))
    if head in (sp.And, sp.Or):
        quantifier = all if head is sp.And else any
        return lambda at: quantifier(part(at) for part in parts)
    if head in _SIGNS:
        return lambda at: sign(parts[0](at) - parts[1](at)) in _SIGNS[head]
    function = FUNCTIONS[head]
    return lambda at: function(*[part(at) for part in parts])


@precisely
def _constant(atom: sp.Basic) -> Any:
    if atom in (sp.true, sp.false):
        return bool(atom)
    if atom.is_Rational or atom.is_Float:
        exact = sp.Rational(atom)
        return arb(fmpq(exact.p, exact.q))
    if atom.is_NumberSymbol:
        return arb(str(atom.evalf(BITS // 3))) + arb(0, 2.0**-BITS)
    return {sp.oo: arb.pos_inf(), -sp.oo: arb.neg_inf()}.get(atom, NAN)


def _through_sympy(expr: sp.Basic, at: Balls) -> arb:
    """A rare function, by SymPy's own evaluation: good to 50 digits, but not certain."""
    values = {symbol: at[symbol] for symbol in expr.free_symbols}
    if expr.has(sp.Derivative) or not all(value.is_finite() and abs(value) < 10**6 for value in values.values()):
        return NAN
    exact = {s: rational(v, 1) or sp.Rational(as_fraction(v)).evalf(60) for s, v in values.items()}
    try:
        value = expr.subs(exact).doit()
        result = value.evalf(55, chop=True)
    except (ArithmeticError, ValueError, TypeError):
        return NAN
    if result.is_zero and not (value.is_Number and value.is_zero):
        # What was chopped is small, which does not make it zero.
        return arb(0, 1e-50)
    return _constant(result) * (1 + arb(0, 1e-50)) if result.is_Number else NAN


_PARTIAL = (
    sp.LambertW,
    sp.erfinv,
    sp.erfcinv,
    sp.Pow,
    sp.log,
    sp.asin,
    sp.acos,
    sp.atanh,
    sp.acosh,
    sp.gamma,
    sp.factorial,
    sp.loggamma,
    sp.zeta,
)


def undefined_part(expr: sp.Expr, at: Balls) -> sp.Expr | None:
    """The innermost part that is undefined at well-known arguments, and not just too large to compute."""
    if not isinstance(expr, sp.Expr) or expr.is_Atom or compiled(expr)(at).is_finite():
        return None
    if isinstance(expr, sp.Piecewise):
        return next((undefined_part(value, at) for value, holds in expr.args if compiled(holds)(at)), None)
    if not all(isinstance(arg, sp.Expr) for arg in expr.args):
        return None
    values = [compiled(arg)(at) for arg in expr.args]
    if not all(value.is_finite() for value in values):
        return next(filter(None, (undefined_part(arg, at) for arg in expr.args)), None)
    certain = values[0].is_zero() or values[0].rel_accuracy_bits() > 100
    overflow = expr.is_Pow and values[0] > 0
    return expr if isinstance(expr, _PARTIAL) and certain and not overflow else None
