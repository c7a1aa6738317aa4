"""A point that has no closed form, but is known as the place where a rising function reaches zero."""

from __future__ import annotations

from typing import Any, Self

import sympy as sp
from flint import arb

from symfam.algebra.deadline import checkpoint
from symfam.algebra.domains import Domain
from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.evaluate.numbers import NAN, as_float, sign
from symfam.algebra.evaluate.precision import precisely

_DIGITS, _MOST_STEPS = 20, 2500


class Sought(sp.Expr):
    """A point that a function marks out in a domain. The arguments are the function, its variable and the bounds."""

    is_commutative = is_extended_real = True

    @classmethod
    def over(cls, function: sp.Expr, x: sp.Symbol, domain: Domain) -> Self:
        bound = sp.Dummy(x.name, **x.assumptions0)
        return cls(function.xreplace({x: bound}), bound, *domain.bounds)

    @property
    def bound_symbols(self) -> list[sp.Symbol]:
        return [self.args[1]]

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return sp.Tuple(*self.args).free_symbols - {self.args[1]}


class Crossing(Sought):
    """The least x of an interval, or of the whole numbers in it, at which a rising function is not negative."""

    def _sympystr(self, printer: Any) -> str:
        function, x = (printer._print(part) for part in self.args[:2])
        return f"least({x}, {function} >= 0)"

    def _latex(self, printer: Any) -> str:
        function, x = (printer._print(part) for part in self.args[:2])
        return rf"\inf\left\{{{x} : {function} \ge 0\right\}}"

    def ball(self, at: Balls) -> arb:
        """By bisection, until the function is too close to zero for its sign to be known."""
        function, x = compiled(self.args[0]), self.args[1]
        low, high = (compiled(end)(at) for end in self.args[2:])
        whole, reach = bool(x.is_integer), arb(1)
        low -= int(whole)
        for _ in range(_MOST_STEPS):
            checkpoint()
            if not (high - low).is_finite():
                start = low if low.is_finite() else high if high.is_finite() else None
                middle = arb(0) if start is None else start + (reach if low.is_finite() else -reach)
                reach *= 2
            elif high - low < (1.5 if whole else abs(high) * 10.0**-_DIGITS):
                return high if whole else high.union(low)
            else:
                middle = ((low + high) / 2).mid().floor() if whole else ((low + high) / 2).mid()
            value = function({**at, x: middle})
            if not value.is_finite():
                return NAN
            if not whole and not sign(value) and value.contains(0):
                return middle
            low, high = (middle, high) if value < 0 else (low, middle)
        return high.union(low)

    @precisely
    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        value = NAN if self.free_symbols or prec < _DIGITS else self.ball({})
        return as_float(value, prec) if value.is_finite() else None
