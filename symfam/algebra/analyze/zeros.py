"""Zeros that have no closed form, as exact numbers."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import sympy as sp
from flint import arb

from symfam.algebra.analyze.features import features, zero_between
from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.numbers import as_float
from symfam.algebra.evaluate.precision import BITS, precisely

PLACE = sp.Dummy("z", real=True)
_SHOWN_DIGITS, _MOST_ZEROS = 6, 24


class Zero(sp.AtomicExpr):
    """The one zero of `function`, an expression in `PLACE`, between two fractions at which its signs differ."""

    is_number = is_real = is_finite = is_commutative = True
    __slots__ = ("bracket", "function")

    def __new__(cls, function: sp.Expr, bracket: tuple[sp.Rational, sp.Rational]) -> Zero:
        zero = super().__new__(cls)
        zero.function, zero.bracket = function, bracket
        return zero

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.function, self.bracket

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.function, *self.bracket

    def ball(self, _: Balls) -> arb:
        return _enclosure(self.function, *self.bracket)

    def _eval_evalf(self, prec: int) -> sp.Float:
        return as_float(self.ball({}), prec)

    def _sympystr(self, _: object) -> str:
        return f"{self.evalf(_SHOWN_DIGITS)}..."

    def _latex(self, _: object) -> str:
        return rf"{self.evalf(_SHOWN_DIGITS)}\ldots"


@lru_cache(maxsize=256)
@precisely
def _enclosure(function: sp.Expr, left: sp.Rational, right: sp.Rational) -> arb:
    value, (a, b) = compiled(function), (compiled(end)({}) for end in (left, right))
    middle = zero_between(lambda z: value({PLACE: z}), a, value({PLACE: a}), b, value({PLACE: b}), BITS - 60)
    margin = (abs(middle) + 1) * arb(2) ** (100 - BITS)
    return arb(middle, margin) if value({PLACE: middle - margin}) * value({PLACE: middle + margin}) < 0 else a.union(b)


def simple_zeros(expr: sp.Expr, x: sp.Symbol, lower: arb, upper: arb) -> list[Zero]:
    """Zeros between two ends, of an expression in x alone. Each is certain, but there may be others."""
    function = expr.xreplace({x: PLACE})
    value, slope = compiled(function), compiled(differentiate(function, PLACE))
    marks = features(sp.Abs(function, evaluate=False), PLACE, lower, upper, {})
    found = []
    for place in marks if len(marks) < 20 * _MOST_ZEROS else ():
        scale = 12 - int(float(abs(place).log() / arb(10).log())) if abs(place) > 1e-30 else 40
        middle = int((place * arb(10) ** scale).mid().floor().unique_fmpz())
        left, right = (sp.Integer(middle + side) / sp.Integer(10) ** scale for side in (-1, 2))
        ends = [compiled(end)({}) for end in (left, right)]
        crosses = value({PLACE: ends[0]}) * value({PLACE: ends[1]}) < 0
        if (
            crosses
            and value({PLACE: ends[0].union(ends[1])}).is_finite()
            and abs(slope({PLACE: ends[0].union(ends[1])})) > 0
        ):
            found.append(Zero(function, (left, right)))
    return list(dict.fromkeys(found))[:_MOST_ZEROS]
