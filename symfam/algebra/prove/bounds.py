"""The bounds of one unknown in terms of earlier ones: from its domain, from the facts, and from what function it is."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp
from flint import fmpq

from symfam.algebra.domains import Finite, Reals
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.prove.fractions import Indeterminate, Polynomial, Ratio, coefficients, used
from symfam.algebra.prove.functions import ODD, RANGES, hypergeometric_ranges
from symfam.algebra.prove.hypotheses import (
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Signs,
    times,
)
from symfam.algebra.prove.normal_form import NormalForm
from symfam.algebra.prove.powers import PARITY, ROOT
from symfam.algebra.prove.transcendentals import HALF_TANGENT

_GRID = 2**60
"""A constant is enclosed between multiples of one over this."""


class Endpoint(NamedTuple):
    value: Ratio
    reached: bool


Bounds = tuple[list[Endpoint], list[Endpoint]]


class Bounding(ABC):
    """`facts` has the signs that are given for polynomials, each with a positive leading coefficient."""

    def __init__(self, form: NormalForm) -> None:
        self.form = form
        self.facts: dict[str, tuple[Polynomial, Signs]] = {}
        self._known: dict[str, Signs] = {}
        self._bounds: dict[int, Bounds] = {}

    @abstractmethod
    def __call__(self, value: Ratio) -> Signs:
        """The signs that a form can take."""

    def bounds(self, index: int) -> Bounds:
        if index not in self._bounds:
            found: Bounds = ([], [])
            self._bounds[index] = found
            unknown = self.form.unknowns[index]
            for side, bound in (*self._given_bounds(index), *self._own_bounds(unknown, index)):
                if all(other > index for other in bound.value.used):
                    _insert(found[side > 0], self._whole(bound, side) if unknown.integer else bound, side)
            # Answers that were reached while the list was still growing may be weaker than they need be.
            self._known = {key: signs for key, signs in self._known.items() if len(signs) == 1 or not unknown.arguments}
        return self._bounds[index]

    def _whole(self, bound: Endpoint, side: int) -> Endpoint:
        if (number := bound.value.number) is not None:
            nearest = (number * side).floor() * side
            return Endpoint(self.form.number(nearest - side * (nearest == number and not bound.reached)), True)
        return Endpoint(bound.value - side, True) if not bound.reached and self.form.is_integer(bound.value) else bound

    def _given_bounds(self, index: int) -> Iterator[tuple[int, Endpoint]]:
        """Each with -1 if it is a lower bound, and 1 if an upper one."""
        for fact, signs in list(self.facts.values()):
            if used(fact)[0] == index and len(parts := coefficients(fact, index)) == 2:
                facing = times(signs, self(self.form.whole(parts[1])))
                if not facing >= NONZERO and 0 not in self(self.form.whole(parts[1])):
                    bound = Endpoint(Ratio(-parts[0], parts[1]), 0 in facing)
                    yield from ((-side, bound) for side in (1, -1) if -side not in facing)

    def _own_bounds(self, unknown: Indeterminate, index: int) -> Iterator[tuple[int, Endpoint]]:
        form, head, arguments = self.form, unknown.head, unknown.arguments
        if not unknown.symbols and 1e-9 < abs(ball := compiled(form.expression(unknown.value))({})) < 1e30:
            middle = (ball * _GRID).mid().floor().unique_fmpz()
            if ball.rad() * _GRID < 1:
                yield from ((side, Endpoint(form.number(fmpq(middle + 2 * side, _GRID)), False)) for side in (-1, 1))
                return
        if isinstance(head, sp.Symbol):
            yield from self._domain_bounds(head)
        elif isinstance(head, sp.Piecewise | sp.Heaviside | sp.KroneckerDelta | sp.sign):
            values = [value for value, _ in head.args] if isinstance(head, sp.Piecewise) else None
            values = values or [
                sp.Integer(-(head.func is sp.sign)),
                sp.S.One,
                *head.args[1:2] * (head.func is sp.Heaviside),
            ]
            if all(value.is_Rational for value in values):
                yield from ((-1, Endpoint(form(min(values)), True)), (1, Endpoint(form(max(values)), True)))
        elif isinstance(head, sp.Integral | sp.Sum):
            if head.function.is_nonnegative and all((b - a).is_nonnegative or b == sp.oo for _, a, b in head.limits):
                yield -1, Endpoint(form.number(0), not head.function.is_positive)
        elif arguments:
            yield from self._function_bounds(unknown, index)

    def _domain_bounds(self, symbol: sp.Symbol) -> Iterator[tuple[int, Endpoint]]:
        domain, form = self.form.hypotheses.domain(symbol), self.form
        if isinstance(domain, Finite):
            if all(value.is_number for value in domain.values):
                yield from (
                    (-1, Endpoint(form(min(domain.values)), True)),
                    (1, Endpoint(form(max(domain.values)), True)),
                )
            return
        opens = (domain.lower_open, domain.upper_open) if isinstance(domain, Reals) else (False, False)
        for side, end, is_open in zip((-1, 1), domain.bounds, opens, strict=True):
            if not end.is_infinite:
                yield (
                    side,
                    Endpoint(
                        form(end), not is_open and (domain.discrete or form.hypotheses.counts_null_sets({symbol}))
                    ),
                )

    def _function_bounds(self, unknown: Indeterminate, index: int) -> Iterator[tuple[int, Endpoint]]:
        form, head, inner = self.form, unknown.head, unknown.arguments[0]
        zero, one = form.number(0), form.one
        anchors: list[tuple[Ratio, Ratio]] = []  # Arguments at which an increasing function has a known value.
        if head is sp.exp:
            anchors = [(zero, one)]
            yield from ((-1, Endpoint(zero, False)), (-1, Endpoint(inner + 1, 0 in self(inner))))
            if self(inner) == NEGATIVE:
                yield 1, Endpoint(one / (1 - inner), False)
        elif head is sp.log:
            if len(side := self(inner) - ZERO) == 1:
                inner = inner * next(iter(side))
                anchors, touches = [(one, zero)], 0 in self(inner - 1)
                yield from ((-1, Endpoint(1 - one / inner, touches)), (1, Endpoint(inner - 1, touches)))
        elif head in (ROOT, sp.Abs):
            anchors = [(one, one)] if head == ROOT else []
            yield -1, Endpoint(zero, 0 in self(inner))
        elif head == PARITY:
            yield from ((-1, Endpoint(-one, True)), (1, Endpoint(one, True)))
        elif head is sp.floor:
            fine = math.lcm(*(int(share.q) for share in inner.top.coeffs()))
            step = fmpq(1, fine) if form.is_integer(inner * fine) else 0
            yield from ((-1, Endpoint(inner - 1 + step, bool(step))), (1, Endpoint(inner, True)))
            if not (found := self(inner)) >= NONZERO:
                yield (-1 if found <= NONNEGATIVE else 1), Endpoint(zero, found != NEGATIVE)
        elif head == HALF_TANGENT:
            for centre in (zero, form.pi * 2, form.pi * -2):
                if self(inner - centre + form.pi) <= NONNEGATIVE and self(inner - centre - form.pi) <= NONPOSITIVE:
                    anchors = [(centre + form.pi * k / 2, one * k) for k in (0, 1, -1)]
                    break
        elif head is sp.Pow:
            if self(inner) <= NONNEGATIVE or (unknown.arguments[1].number or 1) % 2 == 0:
                yield -1, Endpoint(zero, True)
        elif head is sp.atan2:
            yield from ((-1, Endpoint(-form.pi, False)), (1, Endpoint(form.pi, True)))
        else:
            anchors = [(zero, zero)] if head in ODD else []
            yield from self._tabled_bounds(unknown)
        if head in ODD:
            earlier = (u for i, u in form.unknowns.items() if i > index and u.head is head)
            anchors += [(u.arguments[0] * s, u.value * s) for u in list(earlier)[:3] for s in (1, -1)]
        for place, value in anchors:
            if not (found := self(inner - place)) >= NONZERO:
                yield from ((-side, Endpoint(value, 0 in found)) for side in (1, -1) if -side not in found)

    def _tabled_bounds(self, unknown: Indeterminate) -> Iterator[tuple[int, Endpoint]]:
        form, head = self.form, unknown.head
        slots = [form.placeholder(argument) for argument in unknown.arguments]
        if isinstance(head, tuple):
            ranges = hypergeometric_ranges(slots[: head[1]], slots[head[1] : -1], slots[-1])
        else:
            ranges = RANGES[head](*slots) if head in RANGES else []
        for lower, upper, given in ranges:
            if all(self(form(expr)) == POSITIVE for expr in given):
                yield from (
                    (side, Endpoint(form(end), False)) for side, end in ((-1, lower), (1, upper)) if end is not None
                )


def _insert(bounds: list[Endpoint], new: Endpoint, side: int) -> None:
    """Add a bound, keeping only the tighter of two that differ by a number."""
    for position, old in enumerate(bounds):
        if (gap := (old.value - new.value).number) is not None:
            if gap * side > 0 or (gap == 0 and not new.reached):
                bounds[position] = new
            return
    bounds.append(new)
