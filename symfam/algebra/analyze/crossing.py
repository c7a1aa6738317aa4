"""A point that has no closed form, but is known as the place where a rising function reaches zero."""

from __future__ import annotations

import math
from typing import Any, Self

import sympy as sp
from flint import arb

from symfam.algebra.deadline import checkpoint
from symfam.algebra.domains import Domain
from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.evaluate.numbers import NAN, as_float
from symfam.algebra.evaluate.precision import precisely

_DIGITS, _FEWEST_BITS, _MOST_STEPS = 20, 20, 2500
_LADDER = 12, 24, 60
"""The digits to which an integral is computed, in turn, until the sign is known."""
_SPARE_DIGITS = 3
"""How many fewer digits the point may have than an integral that cannot be refined."""
_LOOKS_PAST_A_TIE = 10
"""The next counts may be holes of the support, so the distance is doubled this often."""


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

    def ball(self, at: Balls, digits: int = _DIGITS) -> arb:
        """By bisection. It is NaN where the function stays too close to zero for the point to have those digits."""
        function = _Rising(self.args[0], self.args[1], at)
        low, high = (compiled(end)(at) for end in self.args[2:])
        whole, reach = bool(self.args[1].is_integer), arb(1)
        low, last, tied = low - int(whole), high, False
        for _ in range(_MOST_STEPS):
            checkpoint()
            if low < 0 < high:
                middle = arb(0)  # No number of halvings gives zero a correct digit.
            elif not (high - low).is_finite():
                middle = low + reach if low.is_finite() else high - reach
                reach *= 2
            elif high - low < (1.5 if whole else abs(high) * 10.0**-digits):
                break
            else:
                middle = ((low + high) / 2).mid().floor() if whole else ((low + high) / 2).mid()
            value = function(middle)
            if not value.is_finite():
                return NAN
            if not whole and value.contains(0):
                step = (arb(1) if middle == 0 else abs(middle)) * 10.0 ** -min(digits, function.digits - _SPARE_DIGITS)
                pinned = (middle - step < low or function(middle - step) < 0) and (
                    middle + step > high or function(middle + step) > 0
                )
                return middle if pinned else NAN
            if value < 0:
                low = middle
            else:
                high, tied = middle, value.contains(0) and not value.is_exact()
        if not whole:
            return high.union(low)
        # A function that has only sunk into its error, as in a far tail, does not rise again as it does after a tie.
        later = (high + 2**j for j in range(_LOOKS_PAST_A_TIE) if high + 2**j <= last)
        return high if not tied or high + 1 == last or any(function(count) > 0 for count in later) else NAN

    @precisely
    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols or prec < _FEWEST_BITS:
            return None
        value = self.ball({}, min(math.ceil(prec * math.log10(2)), _DIGITS))
        return as_float(value, prec) if value.is_finite() else None


class _Rising:
    """A function whose ball also holds the error of its quadratures, which are refined while that hides its sign."""

    def __init__(self, function: sp.Expr, x: sp.Symbol, at: Balls) -> None:
        totals = [part for part in function.atoms(sp.Integral, sp.Sum) if hasattr(part, "ball")]
        outermost = [part for part in totals if not any(other != part and other.has(part) for other in totals)]
        self.totals = {part: sp.Dummy() for part in outermost if part.free_symbols <= {x, *at}}
        self.formula, self.x, self.point = compiled(function.xreplace(self.totals)), x, dict(at)
        # An inner integral has a fixed number of digits.
        nested = len(self.totals) < len(totals) or any(len(part.limits) > 1 for part in totals)
        self.ladder = list(_LADDER[:1] if nested else _LADDER if totals else _LADDER[-1:])
        self.fixed: dict[tuple[sp.Expr, int], arb] = {}

    @property
    def digits(self) -> int:
        return self.ladder[0]

    def __call__(self, place: arb) -> arb:
        self.point[self.x] = place
        value = self._value(self.digits)
        while len(self.ladder) > 1 and not (value < 0 or value > 0) and self._settled():
            finer = self._value(self.ladder[1])
            if not (finer.is_finite() or self._settled()):
                del self.ladder[1:]
                break
            value = finer
            del self.ladder[0]
        return value

    def _settled(self) -> bool:
        return all(self.point[name].is_finite() for name in self.totals.values())

    def _value(self, digits: int) -> arb:
        for part, name in self.totals.items():
            if (total := self.fixed.get((part, digits))) is None:
                total = part.ball(self.point, digits) * arb(1, 10.0**-digits)
                if self.x not in part.free_symbols:
                    self.fixed[part, digits] = total
            self.point[name] = total
        return self.formula(self.point)
