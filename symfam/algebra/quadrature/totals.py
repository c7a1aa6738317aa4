"""Integrals and sums to many digits: the check on every closed form, and the value where there is none.

The formula says where the integrand has its features, and the range is cut there. A result that does not settle within
a fixed number of evaluations is NaN.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar, copy_context
from functools import lru_cache
from typing import Any

import sympy as sp
from flint import arb

from symfam.algebra.analyze.features import crossings, features, in_order, log_size, seen_from_outside
from symfam.algebra.analyze.narrow_features import GAMMAS, may_hide
from symfam.algebra.analyze.periods import phase, waves
from symfam.algebra.analyze.roots import landmarks
from symfam.algebra.contents import names_for_bound_cases
from symfam.algebra.deadline import checkpoint
from symfam.algebra.domains import Domain, Finite, Integers, Reals, Space
from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.evaluate.numbers import NAN, as_float
from symfam.algebra.evaluate.precision import precisely
from symfam.algebra.quadrature.periodic import PeriodicTotal
from symfam.algebra.quadrature.smooth import Unsettled, marked_total, plain_total

DIGITS = 12
_NESTED_DIGITS, _FEWEST_BITS = 9, 20
# An evaluation takes about ten microseconds. Those of an inner integral count against the outermost one.
_MOST_EVALUATIONS, _MOST_NESTED_EVALUATIONS = 400_000, 2_000_000
_SEARCH_COST = 200
# Past any scale that a user would state. A power that is larger by 10^-4 has doubled its lead at the last.
_FAR_OCTAVES = 256, 2048, 16384


class _Budget:
    def __init__(self, evaluations: int) -> None:
        self.left = evaluations

    def spend(self, evaluations: int) -> None:
        checkpoint()
        self.left -= evaluations
        if self.left < 0:
            raise Unsettled


_budget: ContextVar[_Budget | None] = ContextVar("evaluations", default=None)


@precisely
def total(expr: sp.Expr, x: sp.Symbol, domain: Domain, at: Balls, digits: int = DIGITS) -> arb:
    """The integral or sum of the expression over the domain, with the other symbols at `at`."""
    if isinstance(domain, Finite):
        return sum((compiled(expr)({**at, x: compiled(value)(at)}) for value in domain.values), arb(0))
    try:
        if outer := _budget.get():
            return _total(expr, x, domain, at, digits, outer.spend)
        budget = _Budget(_MOST_NESTED_EVALUATIONS if expr.has(sp.Integral, sp.Sum) else _MOST_EVALUATIONS)
        # A context of its own ends with the call, however that is interrupted.
        context = copy_context()
        context.run(_budget.set, budget)
        result = context.run(_total, expr, x, domain, at, digits, budget.spend)
        return result if budget.left >= 0 else NAN
    except Unsettled:
        return NAN


def _total(expr: sp.Expr, x: sp.Symbol, domain: Domain, at: Balls, digits: int, spend: Callable[[int], None]) -> arb:
    value, point = compiled(expr), dict(at)

    def function(position: arb) -> arb:
        spend(1)
        point[x] = position
        return value(point)

    lower, upper = (compiled(bound)(at) for bound in domain.bounds)
    marks = [compiled(mark)(at) for mark in landmarks(expr, x) if mark.free_symbols <= at.keys()]
    marks = in_order(marks, lower, upper)
    shape = _hiding_shape(expr, x, domain)
    if shape is None:
        return plain_total(function, lower, upper, marks, domain.discrete, digits)
    if waves(shape, x):
        return PeriodicTotal(expr, shape, x, at, domain.discrete, digits, marks, function, spend).over(lower, upper)
    spend(_SEARCH_COST * len(crossings(shape, x)))
    marks = in_order(features(shape, x, lower, upper, at), lower, upper, exact=marks)
    return marked_total(function, lower, upper, marks, domain.discrete, digits)


@lru_cache(maxsize=1 << 10)
def _hiding_shape(expr: sp.Expr, x: sp.Symbol, domain: Domain) -> sp.Tuple | None:
    """The terms that make the features of the expression, or None if a plain scan sees them all."""
    terms = list(_log_terms(expr))
    nodes = sp.postorder_traversal(expr)
    limits = [limit for node in nodes if isinstance(node, sp.Integral | sp.Sum) for limit in node.limits]
    if not may_hide(_apart(terms), x, domain, tuple(limit[0] for limit in limits)):
        return None
    return seen_from_outside(terms, x, limits)


def _apart(terms: Sequence[sp.Expr]) -> sp.Expr:
    """A sum in which the terms cannot cancel."""
    return sp.Add(*(sp.Dummy() * term for term in terms))


def _log_terms(expr: sp.Expr) -> Iterator[sp.Expr]:
    """The terms of the logarithm, up to their coefficients. A factor stands for its own logarithm where it may."""
    if expr.is_Mul:
        for factor in expr.args:
            yield from _log_terms(factor)
    elif isinstance(expr, sp.Integral | sp.Sum):
        yield from _log_terms(expr.function)
    elif isinstance(expr, sp.Piecewise):
        for value, condition in expr.args:
            yield sp.Piecewise((1, condition), (0, True))
            yield from _log_terms(value)
    elif isinstance(expr, sp.exp):
        yield from sp.Add.make_args(expr.exp)
    elif expr.is_Pow and phase(expr) is None:
        yield from _log_terms(expr.base)
        yield from sp.Add.make_args(expr.exp)
    else:
        yield sp.log(expr, evaluate=False) if isinstance(expr, GAMMAS) else expr


class _Numerical:
    """SymPy's own evaluation misses narrow peaks and gives values to divergent sums, so it is replaced."""

    discrete: bool
    function: sp.Expr
    limits: Sequence[sp.Tuple]
    free_symbols: set[sp.Symbol]
    func: Any

    def __new__(cls, function: Any, *limits: Any, **assumptions: Any) -> Any:
        """SymPy brings the cases of an integrand to its top, even from inside a sum whose variable they name."""
        while type(function) is cls:
            function, limits = function.function, (*function.limits, *limits)
        names = names_for_bound_cases(sp.sympify(function))
        build: Any = super().__new__
        made = build(cls, function.xreplace(names) if names else function, *limits, **assumptions)
        if not names:
            return made
        whole = sp.Expr.__new__(cls, made.function.xreplace({name: part for part, name in names.items()}), *made.limits)
        whole.is_commutative = made.is_commutative
        return whole

    def ball(self, at: Balls, digits: int = DIGITS) -> arb:
        *inner, (x, lower, upper) = self.limits
        integrand = self.func(self.function, *inner) if inner else self.function
        return total(integrand, x, (Integers if self.discrete else Reals)(lower, upper), at, digits)

    @precisely
    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        # SymPy asks for a few bits whenever it wonders about a sign, which is not worth a quadrature.
        if self.free_symbols or prec < _FEWEST_BITS:
            return None
        nested = len(self.limits) > 1 or self.function.has(sp.Integral, sp.Sum)
        digits = _NESTED_DIGITS if nested else min(max(prec // 3, DIGITS), 60)
        value = _number(self, digits)
        return as_float(value, prec) if value.is_finite() else None

    def doit(self, **hints: object) -> Any:
        return self


@lru_cache(maxsize=1 << 6)
def _number(whole: _Numerical, digits: int) -> arb:
    """One `evalf` asks several times where there is no value, and each time would use up the whole budget."""
    value = whole.ball({}, digits)
    return NAN if value.is_finite() and _outgrows(whole, value) else value


def _outgrows(whole: _Numerical, value: arb) -> bool:
    """Whether a point far beyond those of the quadrature refutes its value, as one does for exp(x^1.001 - 2 x)."""
    if len(whole.limits) > 1 or whole.function.has(sp.Integral, sp.Sum):
        return False
    [(x, lower, upper)], size = whole.limits, compiled(log_size(whole.function))
    for end, inward in ((lower, 1), (upper, -1)):
        if end.is_infinite or (end == 0 and not whole.discrete):
            for octaves in _FAR_OCTAVES:
                distance = arb(2) ** (octaves if end.is_infinite else -octaves)
                point = distance * (-inward if end.is_infinite else inward)
                if size({x: point}) + distance.log() > (1 + abs(value)).log():
                    return True
    return False


class NumericalIntegral(_Numerical, sp.Integral):
    """An integral with no known closed form."""

    discrete = False


class NumericalSum(_Numerical, sp.Sum):
    """A sum with no known closed form."""

    discrete = True


def unevaluated(integrand: sp.Expr, space: Space) -> sp.Expr:
    """The integral or sum of the expression over the whole space."""
    if space.condition is not sp.true:
        integrand = sp.Piecewise((integrand, space.condition), (0, True))
    for x, domain in reversed(_nesting(integrand, space)):
        if isinstance(domain, Finite):
            integrand = sp.Add(*(integrand.xreplace({x: value}) for value in domain.values))
        else:
            integrand = (NumericalSum if domain.discrete else NumericalIntegral)(integrand, (x, *domain.bounds))
    return integrand


def _nesting(integrand: sp.Expr, space: Space) -> Sequence[tuple[sp.Symbol, Domain]]:
    """From the outside in. A case that ties a count to a real would give an outer integral a jump for every count."""
    counts = [x for x, domain in space.entries if domain.discrete]
    reals = [x for x in space.symbols if x not in counts]
    conditions = (where for cases in integrand.atoms(sp.Piecewise) for _, where in cases.args)
    tied = any(where.has(*counts) and where.has(*reals) for where in conditions)
    if not tied or any(bound.has(*reals) for x in counts for bound in space[x].bounds):
        return space.entries
    return sorted(space.entries, key=lambda entry: not entry[1].discrete)
