"""Absolute values, floors, logarithms, exponentials and powers, in normal form."""

from __future__ import annotations

import math
from collections.abc import Callable

import sympy as sp
from flint import fmpq, fmpz

from symfam.algebra.prove.fractions import Basis, Ratio, Restart, Ring, Unprovable
from symfam.algebra.prove.hypotheses import (
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    POSITIVE,
    ZERO,
    Signs,
)

ROOT, PARITY = "root", "power of -1"
"""Heads of unknowns. Beside them `sp.log` is the logarithm of an absolute value, and other functions are themselves."""

_LARGEST_MULTIPLE = 64


class Powers(Ring):
    """`signs` settles absolute values and cases. What it leaves open is an unknown, and is noted in `undecided`."""

    def __init__(self, basis: Basis, signs: Callable[[Ratio], Signs]) -> None:
        super().__init__(basis)
        self.signs, self.undecided = signs, list[Ratio]()

    def among(self, value: Ratio, wanted: Signs) -> bool | None:
        found = self.signs(value)
        if found <= wanted or not found & wanted:
            return found <= wanted
        self.undecided.append(value)
        return None

    def magnitude(self, value: Ratio) -> Ratio:
        found = self.signs(value)
        if found <= NONNEGATIVE or found <= NONPOSITIVE:
            return value if found <= NONNEGATIVE else -value
        content, factors = self._factors(value)
        return math.prod((self._bars(factor) ** count for factor, count in factors), start=self.number(abs(content)))

    def _bars(self, factor: Ratio) -> Ratio:
        found = self.signs(factor)
        if found <= NONNEGATIVE or found <= NONPOSITIVE:
            return factor if found <= NONNEGATIVE else -factor
        self.undecided.append(factor)
        bars = self.unknown(sp.Abs, factor)
        self.relate(bars.top**2 - factor.top**2)
        return bars

    def _factors(self, value: Ratio) -> tuple[fmpq, list[tuple[Ratio, int]]]:
        value = self.reduced(value)
        (above, top), (below, bottom) = value.top.factor(), value.bottom.factor()
        factors = [(self.whole(f), side * int(count)) for side, part in ((1, top), (-1, bottom)) for f, count in part]
        return above / below, factors

    def floor(self, value: Ratio) -> Ratio:
        whole = sum((term for share, part in value.terms() if self.is_integer(term := part * share)), self.number(0))
        rest = value - whole
        if (number := rest.number) is not None:
            return whole + number.floor()
        for k in (0, -1):
            if self.signs(rest - k) <= NONNEGATIVE and self.signs(rest - k - 1) == NEGATIVE:
                return whole + k
        return whole + self.unknown(sp.floor, rest, integer=True)

    def log(self, value: Ratio) -> Ratio:
        content, factors = self._factors(value)
        if content == 0:
            raise Unprovable
        factors += [(self.number(prime), count) for prime, count in _primes(content)]
        return sum((self._log_of_factor(factor) * count for factor, count in factors), self.number(0))

    def _log_of_factor(self, factor: Ratio) -> Ratio:
        unknown = self.lone(factor)
        if unknown is None or unknown.head not in (sp.exp, sp.Abs, ROOT, PARITY, sp.LambertW):
            return self._log_by_conjugate(factor) or self.unknown(sp.log, factor)
        inner = unknown.arguments[0]
        if unknown.head in (sp.exp, PARITY):
            return inner * int(unknown.head is sp.exp)
        if unknown.head is sp.LambertW:
            return self.log(inner) - factor
        return self.log(inner) / (unknown.arguments[1] if unknown.head == ROOT else 1)

    def _log_by_conjugate(self, factor: Ratio) -> Ratio | None:
        """(a + b r)(a - b r) is free of the square root r, so the logarithm of one gives that of the other."""
        roots = [
            i
            for i in sorted(factor.used)
            if self.unknowns[i].head == ROOT and self.unknowns[i].arguments[1].number == 2
        ]
        if not roots or (sp.log, factor.key) in self.made:
            return None
        conjugate = self.whole(factor.top.subs({roots[0]: 0}) * 2 - factor.top)
        if not any((sp.log, side.key) in self.made for side in (conjugate, -conjugate)):
            return None
        return self.log(factor * conjugate) - self.log(conjugate)

    def exp(self, exponent: Ratio) -> Ratio:
        result = self.one
        for share, part in self.reduced(exponent).terms():
            unknown = self.lone(part)
            if unknown and unknown.head is sp.log and abs(share) <= _LARGEST_MULTIPLE:
                result *= self._radical(self._bars(unknown.arguments[0]), share)
            elif unknown and unknown.head is sp.LambertW and share.q == 1:
                result *= (unknown.arguments[0] / part) ** int(share)
            else:
                unit, count = self._multiple("exp", part, share)
                result *= self.unknown(sp.exp, part * unit) ** count
        return result

    def _multiple(self, kind: str, part: Ratio, share: fmpq) -> tuple[fmpq, int]:
        """The share as a whole multiple of the unit that all shares of this part have in common."""
        key = kind, part.key
        unit = self.basis.units.setdefault(key, abs(share))
        finer = unit / (share / unit).q
        if max(unit, abs(share)) > finer * _LARGEST_MULTIPLE:
            return abs(share), 1 if share > 0 else -1
        if finer != unit:
            self.basis.units[key] = finer
            raise Restart
        return unit, int(share / unit)

    def _radical(self, factor: Ratio, power: fmpq) -> Ratio:
        """A rational power of an irreducible factor that is not negative."""
        whole = power.floor()
        if power == whole:
            return factor ** int(whole)
        unknown = self.lone(factor)
        if (unknown and unknown.head is sp.exp) or (power.q > _LARGEST_MULTIPLE and self.signs(factor) == POSITIVE):
            unit, count = self._multiple("exp", logarithm := self.log(factor), power)
            return (
                self.exp(logarithm * power)
                if unknown and unknown.head is sp.exp
                else self.unknown(sp.exp, logarithm * unit) ** count
            )
        if unknown and unknown.head == ROOT:
            return self._radical(unknown.arguments[0], power / unknown.arguments[1].number)
        degree = self._multiple("root", factor, fmpq(1, power.q))[0].q
        root = self.unknown(ROOT, factor, self.number(degree))
        self.relate((root ** int(degree) - factor).top)
        return factor ** int(whole) * root ** int((power - whole) * degree)

    def power(self, base: Ratio, exponent: Ratio) -> Ratio:
        base, exponent = self.reduced(base), self.reduced(exponent)
        number = exponent.number
        if number is not None and number.q == 1 and abs(number) <= 4 * _LARGEST_MULTIPLE:
            return base ** int(number)
        if base.number == 0:
            truth = self.among(exponent, ZERO)
            return self.unknown(sp.Pow, base, exponent) if truth is None else self.number(int(truth))
        if number is not None and number.q > 1:
            content, factors = self._factors(base)
            factors += [(self.number(prime), count) for prime, count in _primes(content)]
            return math.prod((self._radical(self._bars(f), number * count) for f, count in factors), start=self.one)
        found = self.signs(base)
        if found == POSITIVE:
            return self.exp(exponent * self.log(base))
        if found == NEGATIVE and self.is_integer(exponent):
            return self._parity(exponent) * self.exp(exponent * self.log(base))
        self.undecided.append(base)
        return self.unknown(sp.Pow, base, exponent)

    def _parity(self, exponent: Ratio) -> Ratio:
        result = self.one
        for part in (part for share, part in exponent.terms() if share.p % 2):
            result *= -1 if part.number == 1 else self.unknown(PARITY, part, integer=True)
            if part.number is None:
                self.relate(self.unknown(PARITY, part).top ** 2 - 1)
        return result


def _primes(number: fmpq) -> list[tuple[int, int]]:
    """The small prime factors with their powers, and what is left as one more."""
    sides = ((1, abs(number.p)), (-1, number.q))
    return [(int(prime), side * int(count)) for side, part in sides for prime, count in fmpz(part).factor_smooth(10)]
