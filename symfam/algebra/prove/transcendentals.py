"""Trigonometric, gamma, inverse and other special functions, in normal form."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import sympy as sp
from flint import fmpq

from symfam.algebra.evaluate.derivatives import bessel_k
from symfam.algebra.prove.fractions import Basis, Polynomial, Ratio, Restart, constant_term
from symfam.algebra.prove.functions import ODD
from symfam.algebra.prove.hypotheses import (
    NONNEGATIVE,
    NONPOSITIVE,
    POSITIVE,
    Hypotheses,
    Signs,
)
from symfam.algebra.prove.powers import ROOT, Powers

HALF_TANGENT = "tangent of half"
"""The head of the unknown in which sines and cosines are rational."""

_LONGEST_SHIFT, _LARGEST_FACTORIAL = 40, 400


class Transcendentals(Powers, ABC):
    def __init__(self, hypotheses: Hypotheses, basis: Basis, signs: Callable[[Ratio], Signs]) -> None:
        super().__init__(basis, signs)
        self.hypotheses, self.pi = hypotheses, self.unknown(sp.pi)
        self._angles: list[Ratio] = []
        self._gammas: dict[str, Ratio] = {}

    @abstractmethod
    def __call__(self, expr: sp.Expr) -> Ratio:
        """The form of any expression."""

    @abstractmethod
    def placeholder(self, value: Ratio) -> sp.Expr:
        """A number or a new symbol with this form, to put into a formula."""

    def circle(self, angle: Ratio) -> tuple[Ratio, Ratio]:
        """The cosine and the sine."""
        self._angles.append(angle)
        cosine, sine = self.one, self.number(0)
        for share, part in self.reduced(angle).terms():
            (c, s), count = self._turn(part, share)
            for _ in range(abs(count)):
                cosine, sine = (
                    cosine * c - sine * s * (count // abs(count)),
                    sine * c + cosine * s * (count // abs(count)),
                )
        return self.reduced(cosine), self.reduced(sine)

    def _turn(self, part: Ratio, share: fmpq) -> tuple[tuple[Ratio, Ratio], int]:
        turns = part * share / self.pi
        if turns.number is not None and 12 % turns.number.q == 0:
            exact = sp.Rational(int(share.p), int(share.q)) * sp.pi
            return (self(sp.cos(exact)), self(sp.sin(exact))), 1
        if self.is_integer(turns):
            return (self._parity(turns), self.number(0)), 1
        unknown = self.lone(part)
        if unknown and unknown.head in (sp.atan2, sp.atan, sp.asin) and share.q == 1 and abs(share) < 13:
            y, x = (*unknown.arguments, self.one)[:2]
            half = self.number(fmpq(1, 2))
            radius = self.one if unknown.head is sp.asin else self.power(x**2 + y**2, half)
            return (self.power(1 - y**2, half) if unknown.head is sp.asin else x / radius, y / radius), int(share)
        unit, count = self._multiple("angle", part, share)
        tangent = self.unknown(HALF_TANGENT, part * unit, fragile=not self._avoids_half_turns(part * unit))
        return ((1 - tangent**2) / (1 + tangent**2), tangent * 2 / (1 + tangent**2)), count

    def _avoids_half_turns(self, angle: Ratio) -> bool:
        if angle.number is not None or self.is_generic(angle):
            return True
        turned = (angle + self.pi * k for k in (0, -2, 2))
        return any(self.signs(self.pi - a) == POSITIVE == self.signs(self.pi + a) for a in turned)

    def is_generic(self, value: Ratio) -> bool:
        """Whether it takes any one value only on a null set that does not count."""
        symbols = self.hypotheses.reached(symbol for index in value.used for symbol in self.unknowns[index].symbols)
        return not self.hypotheses.counts_null_sets(symbols) and self._spreads(value)

    def _spreads(self, value: Ratio) -> bool:
        unknown = self.lone(value)
        if unknown and unknown.head in (sp.exp, sp.log, ROOT, HALF_TANGENT, sp.Abs, *ODD):
            return self._spreads(unknown.arguments[0])
        indices = value.used
        moving = {index: self.unknowns[index] for index in indices if self.unknowns[index].symbols}
        if len(moving) == 1 and not isinstance((only := next(iter(moving.values()))).head, sp.Symbol):
            plain = indices == moving.keys() and unknown is None
            return plain and self._spreads(only.value)
        if not all(isinstance(u.head, sp.Symbol) for u in moving.values()):
            return False
        return any(
            0
            not in self.signs(
                self.whole(value.top.derivative(i) * value.bottom - value.top * value.bottom.derivative(i))
            )
            for i, u in moving.items()
            if not self.hypotheses.domain(u.head).discrete
        )

    def call(self, head: Any, *arguments: Ratio) -> Ratio:
        first = arguments[0]
        if head in (sp.Abs, sp.floor):
            return self.magnitude(first) if head is sp.Abs else self.floor(first)
        numbers = [argument.number for argument in arguments]
        if all(number is not None and abs(number) < _LARGEST_FACTORIAL for number in numbers):
            exact = head(*(sp.Rational(int(number.p), int(number.q)) for number in numbers))  # type: ignore[union-attr]
            if exact.func is not head:
                return self(exact)
        if head is sp.gamma:
            return self.gamma(first)
        if (undone := self._undone(head, arguments)) is not None:
            return undone
        if head in ODD and _leads_negative(first.top):
            return -self.call(head, -first)
        if head is sp.besselk and _leads_negative(first.top):
            return self.call(head, -first, arguments[1])
        if head is sp.besselk and numbers[0] is not None and numbers[0].q == 2 and numbers[0] < 6:
            return self(bessel_k(self.placeholder(first), self.placeholder(arguments[1])))
        if head is sp.besseli and numbers[0] is not None and numbers[0].q == 1 and _leads_negative(arguments[1].top):
            return self.call(head, first, -arguments[1]) * (-1) ** int(numbers[0].p % 2)
        return self.unknown(head, *arguments)

    def floor(self, value: Ratio) -> Ratio:
        """Off the whole numbers, a floor and a ceiling are one apart."""
        if _leads_negative(value.top) and self.is_generic(value):
            return -super().floor(-value) - 1
        return super().floor(value)

    def gamma(self, z: Ratio) -> Ratio:
        """Through the first one met whose argument differs by a whole number, or by reflection or duplication."""
        shift = constant_term(z.top // z.bottom)
        slope, offset = z - shift, shift - shift.floor()
        kind = (slope + offset).key
        if slope.number is None and slope.key in self.basis.halved:
            halves = self.gamma(z / 2) * self.gamma((z + 1) / 2)
            return halves * self.power(self.number(2), z - 1) / self.power(self.pi, self.number(fmpq(1, 2)))
        if kind not in self._gammas and slope.number is None:
            if (-slope + (-offset - (-offset).floor())).key in self._gammas and not self.is_integer(slope):
                return self.pi / (self.circle(self.pi * z)[1] * self.gamma(1 - z))
            for other in self._gammas.values():
                rival = other - constant_term(other.top // other.bottom)
                if (ratio := (slope / rival).number if rival.number is None else None) in (2, fmpq(1, 2)):
                    self.basis.halved.add((slope if ratio == 2 else rival).key)
                    raise Restart
        anchor = self._gammas.setdefault(kind, z)
        steps = int((z - anchor).number)  # type: ignore[arg-type]
        if abs(steps) > _LONGEST_SHIFT:
            anchor, steps = z, 0
        rising = math.prod(((z if steps < 0 else anchor) + k for k in range(abs(steps))), start=self.one)
        value = self.unknown(sp.gamma, anchor, fragile=self.signs(anchor) != POSITIVE)
        return value / rising if steps < 0 else value * rising

    def _undone(self, head: Any, arguments: tuple[Ratio, ...]) -> Ratio | None:
        """An inverse function at a value of the function that it inverts."""
        value = arguments[0]
        inner = [self.unknowns[index] for index in sorted(value.used)]
        if head is sp.erfinv:
            sides = (
                u.arguments[0] * s
                for u in inner
                for s in (1, -1)
                if u.head is sp.erf and self._same(value, u.value * s)
            )
            return next(sides, None)
        if head is sp.LambertW:
            degrees = zip(value.top.degrees(), value.bottom.degrees(), strict=True)
            powers = [(self.unknowns[i], int(a - b)) for i, (a, b) in enumerate(degrees) if a != b and a >= 0]
            exponent = sum((u.arguments[0] * k for u, k in powers if u.head is sp.exp), self.number(0))
            side = NONPOSITIVE if len(arguments) > 1 and arguments[1].number else NONNEGATIVE
            return (
                exponent
                if self._same(value, exponent * self.exp(exponent)) and self.signs(exponent + 1) <= side
                else None
            )
        if head not in (sp.atan2, sp.atan, sp.asin):
            return None
        quarter = self.pi / 2
        for angle in [turned for a in self._angles[:8] for turned in (a, -a, quarter - a, a - quarter)]:
            (cosine, sine), x = self.circle(angle), (*arguments, self.one)[1]
            self._angles.pop()
            if head is sp.asin:
                if self._same(value, sine) and self.signs(quarter**2 - angle**2) <= NONNEGATIVE:
                    return angle
            elif self._same(value * cosine, x * sine) and self.signs(x * cosine + value * sine) == POSITIVE:
                return angle + self.pi * 2 * self.floor((self.pi - angle) / (self.pi * 2))
        return None

    def _same(self, first: Ratio, second: Ratio) -> bool:
        return self.reduced(first - second).top.is_zero()


def _leads_negative(polynomial: Polynomial) -> bool:
    return not polynomial.is_zero() and polynomial.leading_coefficient() < 0
