"""Rational functions, by FLINT, in unknowns that stand for symbols and for calls of functions."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, TypeAlias

import sympy as sp
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

_HIGHEST_DEGREE, _MOST_PRODUCTS, _MOST_KEPT = 400, 60_000, 4000
_FACTORS: dict[tuple[int, str], Any] = {}

Polynomial: TypeAlias = fmpq_mpoly


class Unprovable(Exception):
    """The expression has no normal form, or one too large: FLINT cannot be interrupted."""


class Restart(Exception):
    """A better choice of unknowns has been noted in the `Basis`, and the work must begin again."""


class Ratio:
    """A quotient of polynomials in lowest terms, with a monic denominator."""

    __slots__ = ("bottom", "top")

    def __init__(self, top: Polynomial, bottom: Polynomial) -> None:
        if not bottom.is_one():
            if bottom.is_zero():
                raise Unprovable
            common = top.gcd(bottom) * bottom.leading_coefficient()
            top, bottom = top / common, bottom / common
        self.top, self.bottom = top, bottom

    def _like(self, other: Any) -> Ratio:
        if isinstance(other, Ratio):
            if max(len(self.top), len(self.bottom)) * max(len(other.top), len(other.bottom)) > _MOST_PRODUCTS:
                raise Unprovable
            return other
        one = self.top.context().constant(1)
        return Ratio(one * other, one)

    def __add__(self, other: Any) -> Ratio:
        other = self._like(other)
        if self.bottom == other.bottom:
            return Ratio(self.top + other.top, self.bottom)
        return Ratio(self.top * other.bottom + other.top * self.bottom, self.bottom * other.bottom)

    def __mul__(self, other: Any) -> Ratio:
        other = self._like(other)
        return Ratio(self.top * other.top, self.bottom * other.bottom)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Ratio:
        return Ratio(-self.top, self.bottom)

    def __sub__(self, other: Any) -> Ratio:
        return self + -other

    def __rsub__(self, other: Any) -> Ratio:
        return -self + other

    def __truediv__(self, other: Any) -> Ratio:
        return self * self._like(other) ** -1

    def __pow__(self, power: int) -> Ratio:
        count, terms = abs(power), max(len(self.top), len(self.bottom))
        degree = max(self.top.total_degree(), self.bottom.total_degree(), 1)
        if count > 1 and (count * degree > _HIGHEST_DEGREE or math.comb(terms + count - 1, count) > _MOST_PRODUCTS):
            raise Unprovable
        top, bottom = self.top**count, self.bottom**count
        return Ratio(top, bottom) if power >= 0 else Ratio(bottom, top)

    @property
    def key(self) -> str:
        return f"{self.top}|{self.bottom}"

    @property
    def number(self) -> fmpq | None:
        """Its value, if it is a rational number."""
        return constant_term(self.top) if self.top.is_constant() and self.bottom.is_one() else None

    @property
    def used(self) -> set[int]:
        return {*used(self.top), *used(self.bottom)}

    def terms(self) -> Iterator[tuple[fmpq, Ratio]]:
        """A sum of rational multiples of monomials, some of them over the denominator."""
        context = self.top.context()
        for part, below in zip(divmod(self.top, self.bottom), (context.constant(1), self.bottom), strict=True):
            for powers, share in part.terms():
                yield share, Ratio(context.term(exp_vec=powers), below)


def used(polynomial: Polynomial) -> list[int]:
    """The positions of its unknowns, the newest first."""
    return [] if polynomial.is_constant() else [*compress(range(len(degrees := polynomial.degrees())), degrees)]


def factors_of(polynomial: Polynomial) -> tuple[fmpq, Sequence[tuple[Polynomial, int]]]:
    """The content and the irreducible factors. They are kept, since each case of a proof takes on the same facts."""
    key = polynomial.context().nvars(), str(polynomial)
    if (found := _FACTORS.get(key)) is None:
        if len(_FACTORS) > _MOST_KEPT:
            _FACTORS.clear()
        found = _FACTORS[key] = polynomial.factor()
    return found


def constant_term(polynomial: Polynomial) -> fmpq:
    return polynomial[(0,) * polynomial.context().nvars()]


def coefficients(polynomial: Polynomial, index: int) -> list[Polynomial]:
    """In one unknown, from the constant term up."""
    found: list[Polynomial] = []
    while not polynomial.is_zero():
        found.append(polynomial.subs({index: 0}))
        polynomial = polynomial.derivative(index) / len(found)
    return found


@dataclass
class Basis:
    """The choice of unknowns. `units` has the multiple of each angle or exponent that its unknown stands for."""

    units: dict[tuple[str, str], fmpq]
    halved: set[str]
    size: int = 16


@dataclass(frozen=True)
class Indeterminate:
    """`head` at `arguments`. A `fragile` one is infinite at some points at which the expression is not."""

    head: Any
    arguments: tuple[Ratio, ...]
    value: Ratio
    integer: bool = False
    fragile: bool = False
    symbols: frozenset[sp.Symbol] = frozenset()


class Ring:
    """Unknowns are made as they are met, and rank above all that came before, in which their arguments lie."""

    def __init__(self, basis: Basis) -> None:
        self.basis, self.context = basis, fmpq_mpoly_ctx.get(("v", basis.size), "lex")
        self.unit = self.context.constant(1)
        self.one = Ratio(self.unit, self.unit)
        self.unknowns: dict[int, Indeterminate] = {}
        self.relations: list[Polynomial] = []
        self.made: dict[tuple[Any, ...], Ratio] = {}

    def number(self, value: sp.Rational | fmpq | int) -> Ratio:
        return Ratio(self.unit * (fmpq(value.p, value.q) if isinstance(value, sp.Rational) else value), self.unit)

    def whole(self, polynomial: Polynomial) -> Ratio:
        return Ratio(polynomial, self.unit)

    def unknown(self, head: Any, *arguments: Ratio, integer: bool = False, fragile: bool = False) -> Ratio:
        key = (head, *(argument.key for argument in arguments))
        if key not in self.made:
            index = self.basis.size - 1 - len(self.unknowns)
            if index < 0:
                self.basis.size *= 4
                raise Restart
            inner = [self.unknowns[i] for argument in arguments for i in argument.used]
            symbols = frozenset(head.free_symbols if isinstance(head, sp.Basic) else ()).union(
                *(u.symbols for u in inner)
            )
            self.made[key] = self.whole(self.context.gen(index))
            fragile = fragile or any(u.fragile for u in inner)
            self.unknowns[index] = Indeterminate(head, arguments, self.made[key], integer, fragile, symbols)
        return self.made[key]

    def lone(self, value: Ratio) -> Indeterminate | None:
        """The unknown that this is."""
        indices = used(value.top)
        found = self.unknowns[indices[0]] if len(indices) == 1 and value.bottom.is_one() else None
        return found if found and found.value.top == value.top else None

    def relate(self, zero: Polynomial) -> None:
        if not zero.is_zero() and zero not in self.relations:
            self.relations.append(zero)

    def reduced(self, value: Ratio) -> Ratio:
        top, bottom = value.top, value.bottom
        for relation in reversed(self.relations):
            top, bottom = top % relation, bottom % relation
        return Ratio(top, bottom) if self.relations else value

    def is_integer(self, value: Ratio) -> bool:
        whole = value.bottom.is_one() and all(share.q == 1 for share in value.top.coeffs())
        return whole and all(self.unknowns[index].integer for index in used(value.top))
