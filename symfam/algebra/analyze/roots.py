"""Solve one equation by undoing one operation at a time, and find where an expression switches or is singular."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_poly
from sympy.polys.polyerrors import BasePolynomialError

from symfam.algebra.analyze.factors import expanded_size, factored, irreducible
from symfam.algebra.deadline import checkpoint
from symfam.algebra.evaluate.numbers import as_fraction

_TURNS, _DEEPEST = range(-4, 5), 16
_MOST_TERMS, _LARGEST_MULTIPLE = 2000, 50
_INVERSES: dict[Any, Callable[[sp.Expr], list[sp.Expr]]] = {
    sp.exp: lambda y: [sp.log(y)],
    sp.log: lambda y: [sp.exp(y)],
    sp.Abs: lambda y: [y, -y],
    sp.sin: lambda y: [(-1) ** abs(k) * sp.asin(y) + k * sp.pi for k in sorted(_TURNS, key=abs)],
    sp.cos: lambda y: [s * sp.acos(y) + 2 * k * sp.pi for k in (0, 1, -1, 2, -2) for s in (1, -1)],
    sp.tan: lambda y: [sp.atan(y) + k * sp.pi for k in sorted(_TURNS, key=abs)],
    sp.cosh: lambda y: [sp.acosh(y), -sp.acosh(y)],
    sp.sinh: lambda y: [sp.asinh(y)],
    sp.tanh: lambda y: [sp.atanh(y)],
    sp.asin: lambda y: [sp.sin(y)],
    sp.acos: lambda y: [sp.cos(y)],
    sp.atan: lambda y: [sp.tan(y)],
    sp.asinh: lambda y: [sp.sinh(y)],
    sp.acosh: lambda y: [sp.cosh(y)],
    sp.atanh: lambda y: [sp.tanh(y)],
    sp.erf: lambda y: [sp.erfinv(y)],
    sp.erfc: lambda y: [sp.erfcinv(y)],
    sp.LambertW: lambda y: [y * sp.exp(y)],
    sp.floor: lambda y: [y, y + 1],
}


@lru_cache(maxsize=1 << 12)
def invert(expr: sp.Expr, target: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, ...]:
    """Candidates for the real x with `expr == target`. Some may be false or complex: the caller checks them."""
    found = dict.fromkeys(_candidates(expr, sp.S(target), x))
    return tuple(root for root in found if not root.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I, sp.AccumBounds))


def _candidates(expr: sp.Expr, target: sp.Expr, x: sp.Symbol, depth: int = 0) -> Iterator[sp.Expr]:
    checkpoint()
    if expr == x:
        yield target
        return
    if depth > _DEEPEST or target.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        return
    moving = [arg for arg in expr.args if arg.has(x)]
    if isinstance(expr, sp.Piecewise):
        steps = [(value, target) for value, _ in expr.args if value.has(x)]
    elif expr.is_Mul and target == 0:
        steps = [(factor, target) for factor in moving]
    elif len(moving) == 1:
        steps = [(moving[0], value) for value in _undone(expr, moving[0], target)]
    else:
        opens = moving and (expr.is_Add or expr.is_Mul)
        steps = _through_common_part(expr - target, x) if opens else []
    for inner, value in steps:
        yield from _candidates(inner, value, x, depth + 1)


def _undone(expr: sp.Expr, inner: sp.Expr, target: sp.Expr) -> list[sp.Expr]:
    if expr.is_Add:
        return [target - (expr - inner)]
    if expr.is_Mul:
        return [target / sp.Mul(*(arg for arg in expr.args if arg != inner))]
    if expr.is_Pow and inner == expr.exp:
        return [sp.log(target) / sp.log(expr.base)]
    if expr.is_Pow and target == 0:
        return [] if expr.exp.is_negative else [target]
    if expr.is_Pow:
        power = 1 / expr.exp
        if expr.exp.is_odd and abs(expr.exp) != 1:
            return [target**power, -((-target) ** power), sp.sign(target) * abs(target) ** power]
        return [target**power, -(target**power)] if expr.exp.is_even else [target**power]
    return _INVERSES[expr.func](target) if expr.func in _INVERSES else []


def _through_common_part(expr: sp.Expr, x: sp.Symbol) -> list[tuple[sp.Expr, sp.Expr]]:
    """Simpler equations (part, value) that solve `expr == 0`, in which x stands more than once."""
    if expanded_size(expr) > _MOST_TERMS:
        return []
    # SymPy would take exp(c x) for the c-th power of exp(x), and write out a polynomial of that degree.
    steep = {p: sp.Dummy() for p in sp.ordered(expr.atoms(sp.exp, sp.Pow)) if _is_steep(p.as_base_exp()[1])}
    numerator, back = sp.together(expr.xreplace(steep)).as_numer_denom()[0], {d: p for p, d in steep.items()}
    try:
        polynomial = sp.Poly(numerator)
    except BasePolynomialError:
        return []
    numerator, gens = numerator.xreplace(back), [part.xreplace(back) for part in polynomial.gens]
    parts = [part for part in gens if part.has(x)]
    if len(parts) == 2 and (root := next((p for p in parts if p.is_Pow and p.exp.is_Rational), None)):
        other = parts[parts[0] == root]
        if other == root.base or other == root**root.exp.q:
            u = sp.Dummy()
            rational = numerator.subs(root, u).xreplace({other: u**root.exp.q})
            return [(root, value) for value in _polynomial_roots(rational, u)]
    if len(parts) == 1:
        u = sp.Dummy()
        rational = polynomial.as_expr(*(u if part == parts[0] else part for part in gens))
        return [(parts[0], value) for value in _polynomial_roots(rational, u)]
    if parts and all(isinstance(part, sp.log) for part in parts):
        return _through_logarithms(expr, parts)
    if len(parts) == 2 and (lambert := _through_lambert(polynomial.as_expr(*gens), parts)):
        return lambert
    factors = irreducible(numerator)
    return [(factor, sp.S.Zero) for factor in factors if factor.has(x) and factor.count(x) < numerator.count(x)]


def _is_steep(exponent: sp.Expr) -> bool:
    return any(max(abs(n.p), n.q) > _LARGEST_MULTIPLE for n in exponent.atoms(sp.Rational)) or any(
        power.base.is_Add and power.exp.is_Integer and power.exp > 1 for power in exponent.atoms(sp.Pow)
    )


def _linear(expr: sp.Expr, parts: list[sp.Expr]) -> list[sp.Expr] | None:
    """The coefficient of each part, and then the rest, if the expression is affine in them."""
    dummies = [sp.Dummy() for _ in parts]
    by_size = sorted(zip(parts, dummies, strict=True), key=lambda pair: -sp.count_ops(pair[0]))
    affine = expr.xreplace(dict(by_size))
    slopes = [affine.diff(dummy) for dummy in dummies]
    return None if sp.Tuple(*slopes).has(*dummies) else [*slopes, affine.xreplace(dict.fromkeys(dummies, sp.S.Zero))]


def _through_logarithms(expr: sp.Expr, logs: list[sp.Expr]) -> list[tuple[sp.Expr, sp.Expr]]:
    if not (coefficients := _linear(expr, logs)) or coefficients[0] == 0:
        return []
    *powers, rest = (sp.cancel(c / coefficients[0]) for c in coefficients)
    if not all(power.is_Rational for power in powers):
        return []
    whole = sp.ilcm(1, 1, *(power.q for power in powers))
    product = sp.Mul(*(log.args[0] ** (power * whole) for log, power in zip(logs, powers, strict=True)))
    return [(product, sp.exp(-rest * whole))]


def _through_lambert(expr: sp.Expr, parts: list[sp.Expr]) -> list[tuple[sp.Expr, sp.Expr]]:
    """a log(u) + b u + c = 0, also written as a v + b exp(v) + c = 0."""
    for log, u in (parts, parts[::-1]):
        # Built anew, exp(log) would cost SymPy a search for logarithms to combine.
        if (log.func, log.args) != (sp.log, (u,)) and (u.func, u.args) != (sp.exp, (log,)):
            continue
        # Dividing by u turns (a v + c) exp(v) + b into the same form in -v.
        for form, side in ((expr, 1), (sp.expand_mul(expr / u), -1)):
            if (coefficients := _linear(form, [log, u**side])) and all(coefficients[:2]):
                a, b, c = side * coefficients[0], *coefficients[1:]
                z = b / a * sp.exp(sp.expand_mul(-c / a))
                if u.is_Symbol and side == 1:
                    return [(u, a / b * sp.LambertW(z, branch)) for branch in (0, -1)]
                return [(log, side * (-c / a - sp.LambertW(z, branch))) for branch in (0, -1)]
    return []


def _polynomial_roots(expr: sp.Expr, u: sp.Symbol) -> list[sp.Expr]:
    """Exact roots of factors of degree two or with two terms; for other factors with numbers only, close ones."""
    if not expr.is_polynomial(u):
        return []
    whole, roots = sp.Poly(expr, u), list[sp.Expr]()
    factors = [whole] if whole.degree() == 1 else [sp.Poly(f, u) for f in irreducible(expr) if f.has(u)]
    for factor in factors:
        c = factor.all_coeffs()
        if not any(c[1:-1]):
            roots += invert(u ** factor.degree(), -c[-1] / c[0], u)
        elif len(c) == 3:
            radical = sp.sqrt(factored(c[1] ** 2 - 4 * c[0] * c[2]))
            roots += [(radical - c[1]) / (2 * c[0]), (-radical - c[1]) / (2 * c[0])]
        elif all(value.is_Rational for value in c):
            isolated = fmpq_poly([fmpq(value.p, value.q) for value in reversed(c)]).complex_roots()
            roots += [sp.Rational(as_fraction(root.real)) for root, _ in isolated if root.imag.is_zero()]
    return roots


def switches(expr: sp.Basic) -> Iterator[sp.Expr]:
    """The expressions at whose zeros this one has a kink or a jump."""
    for node in sp.preorder_traversal(expr):
        if getattr(node, "is_Relational", False):
            yield node.lhs - node.rhs
        elif isinstance(node, sp.Abs | sp.sign | sp.Heaviside):
            yield node.args[0]
        elif isinstance(node, sp.Max | sp.Min | sp.KroneckerDelta):
            yield from (a - b for i, a in enumerate(node.args) for b in node.args[:i])


def singularities(expr: sp.Basic) -> Iterator[sp.Expr]:
    """The expressions at whose zeros this one may have a pole or a branch point."""
    for node in sp.preorder_traversal(expr):
        if isinstance(node, sp.Pow) and not (node.exp.is_integer and node.exp.is_nonnegative):
            yield node.base
        elif isinstance(node, sp.log | sp.gamma | sp.loggamma):
            yield node.args[0]
        elif isinstance(node, sp.tan | sp.sec):
            yield sp.cos(node.args[0])
        elif isinstance(node, sp.cot | sp.csc):
            yield sp.sin(node.args[0])
        elif isinstance(node, sp.atanh | sp.asin | sp.acos):
            yield 1 - node.args[0] ** 2
        elif isinstance(node, sp.beta):
            yield from node.args


@lru_cache(maxsize=1 << 12)
def landmarks(expr: sp.Basic, x: sp.Symbol) -> tuple[sp.Expr, ...]:
    """Candidates for the values of x at which the expression is not smooth."""
    critical = dict.fromkeys(part for part in (*switches(expr), *singularities(expr)) if part.has(x))
    return tuple(dict.fromkeys(root for part in critical for root in invert(part, sp.S.Zero, x)))
