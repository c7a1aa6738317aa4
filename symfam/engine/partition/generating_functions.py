"""Sums that are not hypergeometric: the generating functions of theta, Lambert, Bell, Stirling and Bessel."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.evaluate.numbers import rational
from symfam.algebra.evaluate.special import StirlingCycles, StirlingSubsets, jtheta
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import Piece
from symfam.algebra.rewrite.logarithms import exponential, log_gamma
from symfam.algebra.rewrite.spans import Span
from symfam.algebra.steps import Step, say
from symfam.engine.partition.substitution import integral_of
from symfam.errors import Undecided
from symfam.records.derivation import Evaluated

_MOST_MISSING = 4


@dataclass(frozen=True)
class _GeneratingFunction:
    """The sum from `first` to `last` of exp(term + c . statistics) has the logarithm `value(*c)`."""

    name: str
    term: sp.Expr
    value: Callable[..., sp.Expr | None]
    first: sp.Expr = sp.S.Zero
    last: sp.Expr = sp.oo
    degree: int = 1
    """The statistics are the powers of the index up to this."""


def generating_sums(piece: Piece, outer: Region) -> Iterator[Evaluated]:
    """The sum, where its terms are those of a known series, which may start a little earlier."""
    x, (lower, upper) = piece.variable, piece.domain.bounds
    # The length of a finite range must be exact.
    points = [{symbol: rational(value, 1) or value for symbol, value in at.items()} for at in outer.typical]
    span = Span(Space(((x, piece.domain),)), points, piece.region)
    for series in _candidates(piece.expr, x, lower):
        missing = sp.S.Zero if series.first == lower else lower - series.first
        if series.last != upper or missing not in range(_MOST_MISSING + 1):
            continue
        powers = [x**k for k in range(1, series.degree + 1)]
        try:
            found = span.express([piece.expr - series.term], powers)
        except Undecided:
            continue
        if not found:
            continue
        slopes = [found[0].get(i, sp.S.Zero) for i in range(series.degree)]
        if (value := series.value(*slopes)) is None:
            continue
        if missing:
            term = exponential(series.term + sp.Add(*map(sp.Mul, slopes, powers)))
            value = sp.log(exponential(value) - sp.Add(*(term.xreplace({x: series.first + k}) for k in range(missing))))
        value += found[0].get(-1, sp.S.Zero)
        yield Evaluated(value, (Step(say(f"This is {series.name}."), integral_of(piece), exponential(value)),))


def _candidates(kernel: sp.Expr, x: sp.Symbol, lower: sp.Expr) -> Iterator[_GeneratingFunction]:
    if lower.is_infinite:
        yield _GeneratingFunction("the series of a theta function", sp.S.Zero, _theta, -sp.oo, degree=2)
    elif kernel.has(x**2):
        yield _GeneratingFunction("half the series of a theta function", sp.S.Zero, _half_theta, degree=2)
    for call in sp.ordered(kernel.atoms(sp.bell, StirlingCycles, StirlingSubsets, sp.besseli)):
        if call.has(x) and (found := _of_numbers(call, x)):
            yield found
    if not lower.is_infinite and kernel.has(sp.loggamma, sp.gamma, sp.factorial):
        lines = (call.args[0].as_poly(x) for call in sp.ordered(kernel.atoms(sp.log)))
        shifts = [line.nth(0) / line.nth(1) for line in lines if line is not None and line.degree() == 1]
        for shift in dict.fromkeys(shifts):
            for first in dict.fromkeys((lower, sp.S.Zero)):
                yield from _of_trees(x - first, first + shift, first)


def _theta(slope: sp.Expr, curvature: sp.Expr) -> sp.Expr | None:
    """Poisson's summation formula makes the arguments real."""
    if curvature == 0:
        return None
    if slope == 0:
        return sp.log(jtheta(3, 0, exponential(curvature)))
    theta = jtheta(3, sp.pi * slope / (2 * curvature), sp.exp(sp.pi**2 / curvature))
    return (sp.log(sp.pi) - sp.log(-curvature)) / 2 - slope**2 / (4 * curvature) + sp.log(theta)


def _half_theta(slope: sp.Expr, curvature: sp.Expr) -> sp.Expr | None:
    return sp.log((1 + jtheta(3, 0, exponential(curvature))) / 2) if slope == 0 else None


def _of_trees(k: sp.Expr, a: sp.Expr, first: sp.Expr) -> Iterator[_GeneratingFunction]:
    """By Lagrange's inversion of z = t exp(-t), the sum of (a + k)^k z^k / k! is exp(a t) / (1 - t)."""

    def series(less: int, rest: Callable[[sp.Expr], sp.Expr]) -> _GeneratingFunction:
        def value(slope: sp.Expr) -> sp.Expr:
            t = -sp.LambertW(-exponential(slope))
            return first * slope + a * t + rest(t)

        term = (k - less) * sp.log(k + a) - log_gamma(k + 1)
        return _GeneratingFunction("Lagrange's series for Lambert's function", term, value, first)

    yield series(0, lambda t: -sp.log(1 - t))
    if a != 0:
        yield series(1, lambda _: -sp.log(a))
        yield series(2, lambda t: sp.log(a + 1 - a * t) - 2 * sp.log(a) - sp.log(a + 1))


def _of_numbers(call: sp.Expr, x: sp.Symbol) -> _GeneratingFunction | None:
    name, term, (n, k) = "the generating function of the {} numbers", sp.log(call), (*call.args, sp.S.Zero)[:2]
    if isinstance(call, sp.besseli):
        name = "the generating function of the modified Bessel functions"
        return (
            _GeneratingFunction(name, term, lambda s: k * sp.cosh(s), -sp.oo) if n in (x, -x) and not k.has(x) else None
        )
    if isinstance(call, StirlingCycles) and k == x and not n.has(x):
        return _GeneratingFunction(
            name.format("Stirling"), term, lambda s: log_gamma(sp.exp(s) + n) - log_gamma(sp.exp(s)), sp.S.One, n
        )
    if n != x or k.has(x):
        return None
    term -= log_gamma(x + 1)
    if isinstance(call, sp.bell):
        return _GeneratingFunction(name.format("Bell"), term, lambda s: sp.exp(exponential(s)) - 1)
    block = (lambda z: -sp.log(1 - z)) if isinstance(call, StirlingCycles) else (lambda z: sp.exp(z) - 1)
    return _GeneratingFunction(
        name.format("Stirling"), term, lambda s: k * sp.log(block(exponential(s))) - log_gamma(k + 1), k
    )
