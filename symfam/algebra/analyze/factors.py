"""Polynomial factoring, by FLINT, of expressions that hold other functions too.

Each function call is an unknown. Powers of one base share an unknown, so exp(2 a) - 1 and x - sqrt(x) factor.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache

import sympy as sp
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from symfam.algebra.length import size

_HIGHEST_DEGREE, _HIGHEST_OPENED, _MOST_TERMS, _MOST_UNKNOWNS = 200, 16, 3000, 80
Key = tuple[sp.Expr, sp.Expr]
"""A base, and the part of an exponent that is not a number."""
Ratio = tuple[fmpq_mpoly, fmpq_mpoly]


class _TooLarge(Exception):
    """FLINT cannot be interrupted, so it is never given a large problem."""


@lru_cache(maxsize=1 << 12)
def factored(expr: sp.Expr) -> sp.Expr:
    """The expression over one denominator and in irreducible factors; as it is, if that would be very large."""
    if not expr.has(sp.Add) or expr.has(sp.oo, -sp.oo, sp.nan, sp.zoo):
        return expr
    try:
        ring = _Ring(expr)
        parts = [part for factor in sp.Mul.make_args(expr) for part in ring.factors(factor)]
    except (_TooLarge, ZeroDivisionError):
        return expr
    numbers, others = sp.sift(parts, lambda part: part.is_Rational, binary=True)
    content, product = sp.Mul(*numbers), sp.Mul(*others)
    # SymPy would multiply a number into a lone sum.
    return sp.Mul(content, product, evaluate=False) if product.is_Add and content not in (0, 1) else content * product


def irreducible(expr: sp.Expr) -> list[sp.Expr]:
    """The distinct factors of numerator and denominator, without their powers and without numbers."""
    factors = sp.Mul.make_args(factored(expr))
    return [factor.base if factor.is_Pow else factor for factor in factors if factor.free_symbols]


def by_pythagoras(expr: sp.Expr) -> sp.Expr:
    """The expression shortened by sin^2 = 1 - cos^2, if that does shorten it."""
    squares = [p for p in expr.atoms(sp.Pow) if isinstance(p.base, sp.sin) and p.exp.is_even and p.exp > 0]
    rule = {p: (1 - sp.cos(p.base.args[0]) ** 2) ** (p.exp // 2) for p in squares}
    return min(expr, factored(expr.xreplace(rule)), key=size) if squares else expr


def expanded_size(expr: sp.Basic) -> int:
    """A bound on the terms that multiplying out makes, with those inside functions and from addition formulas."""
    sizes = [*map(expanded_size, expr.args)]
    if expr.is_Mul:
        return math.prod(sizes)
    if expr.is_Pow and expr.exp.is_Integer:
        return math.comb(sizes[0] + min(abs(int(expr.exp)), _MOST_TERMS) - 1, sizes[0] - 1)
    if isinstance(expr, sp.sin | sp.cos | sp.tan | sp.sinh | sp.cosh | sp.tanh):
        multiples = [abs(term.as_coeff_Mul()[0]) for term in sp.Add.make_args(expr.args[0])]
        return min(2 ** min(sizes[0], 30) * math.prod(math.ceil(m) for m in multiples), 1 << 30)
    return min(max(sum(sizes), 1), 1 << 30)


def _is_polynomial_step(expr: sp.Expr) -> bool:
    """A high power of a sum is not one: multiplied out, it would be longer than any factor that this could show."""
    if expr.is_Pow:
        return bool(expr.exp.is_Integer and (abs(expr.exp) <= _HIGHEST_OPENED or not expr.base.is_Add))
    return bool(expr.is_Add or expr.is_Mul)


def _powers(leaf: sp.Expr) -> Iterator[tuple[Key, sp.Rational]]:
    base, exponent = leaf.as_base_exp() if isinstance(leaf, sp.Pow | sp.exp) else (leaf, sp.S.One)
    for term in sp.Add.make_args(exponent if exponent.is_Atom else sp.expand_mul(exponent, deep=False)):
        share, rest = term.as_coeff_Mul(rational=True)
        yield (base, rest), share


def _leaves(expr: sp.Expr) -> Iterator[sp.Expr]:
    if _is_polynomial_step(expr):
        for arg in expr.args:
            yield from _leaves(arg)
    elif not expr.is_Rational:
        yield expr


class _Ring:
    def __init__(self, expr: sp.Expr) -> None:
        self.powers = {leaf: [*_powers(leaf)] for leaf in _leaves(expr)}
        self.roots: dict[Key, int] = {}
        for key, share in (power for powers in self.powers.values() for power in powers):
            self.roots[key] = math.lcm(self.roots.get(key, 1), share.q)
        keys = sorted(self.roots, key=lambda key: (key[0].sort_key(), key[1].sort_key()))
        self.unknowns = [base ** (rest / self.roots[base, rest]) for base, rest in keys]
        self.context = fmpq_mpoly_ctx.get(("v", max(len(keys), 1)), "lex")
        self.generators = dict(zip(keys, self.context.gens(), strict=False))
        self.one, self.ratios = self.context.constant(1), dict[sp.Expr, Ratio]()

    def factors(self, expr: sp.Expr) -> Iterator[sp.Expr]:
        base, power = expr.args if expr.is_Pow and _is_polynomial_step(expr) else (expr, 1)
        if not base.is_Add:
            yield expr
            return
        for polynomial, side in zip(self.ratio(base), (power, -power), strict=True):
            # High degrees in two unknowns make it slow, however few the terms. So do very many unknowns.
            degrees = sorted(int(degree) for degree in polynomial.degrees() if degree)
            if math.prod(degrees[-2:]) > _MOST_TERMS or len(degrees) > _MOST_UNKNOWNS:
                raise _TooLarge
            content, factors = polynomial.factor()
            yield sp.Rational(int(content.p), int(content.q)) ** side
            yield from (self.expression(factor) ** (int(count) * side) for factor, count in factors)

    def ratio(self, expr: sp.Expr) -> Ratio:
        if expr not in self.ratios:
            self.ratios[expr] = self._ratio(expr)
        return self.ratios[expr]

    def _ratio(self, expr: sp.Expr) -> Ratio:
        if expr.is_Rational:
            return self.one * fmpq(expr.p, expr.q), self.one
        if expr.is_Pow and _is_polynomial_step(expr):
            return _raised(self.ratio(expr.base), int(expr.exp))
        if _is_polynomial_step(expr):
            parts = [*map(self.ratio, expr.args)]
        else:
            shares = self.powers[expr]
            parts = [_raised((self.generators[key], self.one), int(share * self.roots[key])) for key, share in shares]
        top, bottom = parts[0]
        for above, below in parts[1:]:
            if max(len(top), len(bottom)) * max(len(above), len(below)) > 30 * _MOST_TERMS:
                raise _TooLarge
            if expr.is_Add and below == bottom:
                top += above
            else:
                top, bottom = top * below + above * bottom if expr.is_Add else top * above, bottom * below
            if not bottom.is_constant():
                common = top.gcd(bottom)
                top, bottom = top / common, bottom / common
        if max(len(top), len(bottom)) > _MOST_TERMS:
            raise _TooLarge
        return top, bottom

    def expression(self, polynomial: fmpq_mpoly) -> sp.Expr:
        return sp.Add(
            *(
                sp.Mul(
                    sp.Rational(int(c.p), int(c.q)), *(u ** int(k) for u, k in zip(self.unknowns, m, strict=False) if k)
                )
                for m, c in polynomial.terms()
            )
        )


def _raised(ratio: Ratio, power: int) -> Ratio:
    top, bottom = ratio if power >= 0 else ratio[::-1]
    count = abs(power)
    degree, terms = max(top.total_degree(), bottom.total_degree()), max(len(top), len(bottom))
    if count * degree > _HIGHEST_DEGREE or math.comb(terms + count - 1, count) > 30 * _MOST_TERMS:
        raise _TooLarge
    return top**count, bottom**count
