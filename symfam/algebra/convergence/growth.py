"""Orders of growth as t tends to infinity, and truncated expansions in them.

An order is the exponential of a combination of larger and smaller scales. The scale k >= 1 is the k-fold logarithm
of t, so t^2 log t is {1: 2, 2: 1}; any other scale is itself an order, so exp(-t) is {{1: 1}: -1}.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cmp_to_key, lru_cache
from typing import Any

import sympy as sp

from symfam.algebra.deadline import checkpoint
from symfam.errors import Undecided

Order = frozenset
"""Pairs of a scale and its coefficient."""

CONSTANT: Order = frozenset()


def level(k: int) -> Order:
    """t for k = 0, log t for k = 1, and so on."""
    return frozenset({(k + 1, sp.S.One)})


def times(first: Order, second: Order, power: sp.Expr | int = 1) -> Order:
    """first * second**power"""
    scales = dict(first)
    for scale, coefficient in second:
        value = scales.get(scale, 0) + coefficient * power
        scales[scale] = value if value.is_Atom else _cancelled(value)
    return frozenset((scale, value) for scale, value in scales.items() if value != 0)


@lru_cache(maxsize=1 << 12)
def _cancelled(value: sp.Expr) -> sp.Expr:
    return sp.cancel(value)


def _as_order(scale: int | Order) -> Order:
    return level(scale) if isinstance(scale, int) else scale


def _as_scale(order: Order) -> int | Order:
    return next((k - 1 for k, _ in order if isinstance(k, int) and k > 1 and order == level(k - 1)), order)


@dataclass(frozen=True)
class Expansion:
    """Terms from the largest down, and the order of what was left out; None if nothing was."""

    terms: tuple[tuple[Order, sp.Expr], ...]
    error: Order | None = None


class Unexpandable(Undecided):
    def __init__(self, what: object = "the density") -> None:
        super().__init__(f"The growth of {what} at an end of the support could not be worked out.")


class Arithmetic:
    """Arithmetic on expansions of `length` terms. `sign` decides the sign of a coefficient.

    A term is dropped where `is_zero` says so. To keep one that vanishes for some values of the constants does no harm.
    """

    def __init__(self, sign: Callable[[sp.Expr], int], is_zero: Callable[[sp.Expr], bool], length: int) -> None:
        self.sign, self.is_zero, self.length = sign, is_zero, length
        self._compared: dict[tuple[Order, Order], int] = {}
        self.by_growth = cmp_to_key(self.compare)

    def compare(self, first: Order, second: Order) -> int:
        if first == second:
            return 0
        if (first, second) not in self._compared:
            quotient = [(scale, side) for scale, c in times(first, second, -1) if (side := self.sign(c))]
            leading = max(quotient, key=lambda item: self._scale_key(item[0]), default=(0, 0))
            self._compared[first, second] = leading[1]
        return self._compared[first, second]

    def _scale_key(self, scale: int | Order) -> Any:
        def compare(a: int | Order, b: int | Order) -> int:
            return b - a if isinstance(a, int) and isinstance(b, int) else self.compare(_as_order(a), _as_order(b))

        return cmp_to_key(compare)(scale)

    def collect(self, terms: Iterable[tuple[Order, sp.Expr]], errors: Iterable[Order | None] = ()) -> Expansion:
        checkpoint()
        error = max((e for e in errors if e is not None), key=self.by_growth, default=None)
        summed: dict[Order, sp.Expr] = {}
        for order, coefficient in terms:
            order = next((known for known in summed if self.compare(known, order) == 0), order)
            summed[order] = summed.get(order, 0) + coefficient
        live = [o for o, c in summed.items() if (error is None or self.compare(o, error) > 0) and not self.is_zero(c)]
        live.sort(key=self.by_growth, reverse=True)
        if len(live) > self.length:
            live, error = live[: self.length], live[self.length]
        return Expansion(tuple((order, summed[order]) for order in live), error)

    def constant(self, value: sp.Expr | int) -> Expansion:
        return self.collect([(CONSTANT, sp.S(value))])

    def add(self, *parts: Expansion) -> Expansion:
        return self.collect([term for part in parts for term in part.terms], [part.error for part in parts])

    def multiply(self, first: Expansion, second: Expansion) -> Expansion:
        errors = [
            times(one.error, size)
            for one, other in ((first, second), (second, first))
            if one.error is not None and (size := self.size(other)) is not None
        ]
        return self.collect([(times(a, b), c * d) for a, c in first.terms for b, d in second.terms], errors)

    @staticmethod
    def size(expansion: Expansion) -> Order | None:
        return expansion.terms[0][0] if expansion.terms else expansion.error

    def split(self, expansion: Expansion) -> tuple[Expansion, sp.Expr, Expansion]:
        """The terms that grow, the constant term, and the rest."""
        sides = [(self.compare(order, CONSTANT), order, c) for order, c in expansion.terms]
        return (
            Expansion(tuple((order, c) for side, order, c in sides if side > 0)),
            sp.Add(*(c for side, _, c in sides if side == 0)),
            Expansion(tuple((order, c) for side, order, c in sides if side < 0), expansion.error),
        )

    def vanishes(self, expansion: Expansion) -> bool:
        size = self.size(expansion)
        return size is None or self.compare(size, CONSTANT) < 0

    def series(self, coefficient: Callable[[int], sp.Expr], small: Expansion) -> Expansion:
        """The power series with these coefficients, at an expansion that tends to zero."""
        size = self.size(small)
        if size is None:
            return self.constant(coefficient(0))
        if not self.vanishes(small):
            raise Unexpandable
        parts, power = [Expansion((), times(CONSTANT, size, self.length + 1))], self.constant(1)
        for k in range(self.length + 1):
            parts.append(self.multiply(self.constant(coefficient(k)), power))
            power = self.multiply(power, small)
        return self.add(*parts)

    def _relative(self, expansion: Expansion) -> tuple[Order, sp.Expr, Expansion]:
        """As order * coefficient * (1 + small)."""
        if not expansion.terms:
            raise Unexpandable
        (order, coefficient), *rest = expansion.terms
        if not self.sign(coefficient**2):
            raise Unexpandable
        inverse = Expansion(((times(CONSTANT, order, -1), 1 / coefficient),))
        return order, coefficient, self.multiply(Expansion(tuple(rest), expansion.error), inverse)

    def power(self, base: Expansion, exponent: sp.Expr) -> Expansion:
        if exponent.is_Integer and 0 < exponent <= 3:
            return base if exponent == 1 else self.multiply(base, self.power(base, exponent - 1))
        order, coefficient, small = self._relative(base)
        leading = Expansion(((times(CONSTANT, order, exponent), coefficient**exponent),))
        binomial = self.series(lambda k: sp.Mul(*((exponent - i) / (i + 1) for i in range(k))), small)
        return self.multiply(leading, binomial)

    def log(self, argument: Expansion) -> Expansion:
        """Of the absolute value."""
        order, coefficient, small = self._relative(argument)
        scales = [(_as_order(scale), weight) for scale, weight in order]
        leading = self.collect([*scales, (CONSTANT, sp.log(coefficient * self.sign(coefficient)))])
        return self.add(leading, self.series(lambda k: sp.Rational((-1) ** (k + 1), k) if k else sp.S.Zero, small))

    def exp(self, exponent: Expansion) -> Expansion:
        growing, constant, small = self.split(exponent)
        order = frozenset((_as_scale(scale), weight) for scale, weight in growing.terms)
        if small.error == CONSTANT:
            return Expansion((), order)
        leading = Expansion(((order, sp.exp(constant)),))
        return self.multiply(leading, self.series(lambda k: 1 / sp.factorial(k), small))
