"""The signs that a normal form can take, by eliminating one unknown after another between its bounds.

A polynomial on an interval is a mean of its Bernstein coefficients, so it has any sign that they all share. Those are
polynomials in the earlier unknowns, to which the same argument applies.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import sympy as sp
from flint import fmpq, fmpq_poly

from symfam.algebra.domains import Finite, Reals
from symfam.algebra.precise import compiled
from symfam.algebra.prove.fractions import Polynomial, Ratio, Unknown, coefficients, used
from symfam.algebra.prove.functions import ODD, RANGES, hypergeometric_ranges
from symfam.algebra.prove.hypotheses import ANY, NEGATIVE, NONNEGATIVE, NONPOSITIVE, NONZERO, POSITIVE, ZERO, Signs
from symfam.algebra.prove.normal_form import HALF_TANGENT, PARITY, ROOT, NormalForm

_HIGHEST_DEGREE, _DEEPEST_SPLIT = 30, 2
_GRID = 2**60
"""A constant is enclosed between multiples of one over this."""


class Bound(NamedTuple):
    value: Ratio
    reached: bool


Bounds = tuple[list[Bound], list[Bound]]


class Effort:
    """How many more polynomials may be looked at. Past that, nothing more is proved."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def spend(self, steps: int = 1) -> bool:
        self.steps -= steps
        return self.steps >= 0


def times(*factors: Signs) -> Signs:
    result = POSITIVE
    for signs in factors:
        result = frozenset(a * b for a in result for b in signs)
    return result


def plus(terms: Iterable[Signs]) -> Signs:
    found, strict = set[int](), False
    for signs in terms:
        found |= signs
        strict = strict or 0 not in signs
        if found >= NONZERO:
            return ANY
    return frozenset(found - ZERO if strict else found)


def _sign(number: fmpq) -> Signs:
    return POSITIVE if number > 0 else NEGATIVE if number < 0 else ZERO


class SignProver:
    """`facts` has the signs that are given for polynomials, each with a positive leading coefficient."""

    def __init__(self, form: NormalForm, effort: Effort, depth: int = 0) -> None:
        self.form, self.effort, self.depth = form, effort, depth
        self.facts: dict[str, tuple[Polynomial, Signs]] = {}
        self._known: dict[str, Signs] = {}
        self._bounds: dict[int, Bounds] = {}

    def __call__(self, value: Ratio) -> Signs:
        if (number := value.number) is not None:
            return _sign(number)
        value = self.form.reduced(value)
        known, open_factors = self._by_factors(value)
        signs = times(known, self._product(open_factors))
        return signs | self._where_infinite(value) if 0 not in signs else signs

    def _where_infinite(self, value: Ratio) -> Signs:
        """Where a fragile unknown is infinite the value is a limit, so it can be zero without changing sign."""
        fragile = [index for index in value.used if self.form.unknowns[index].fragile]
        if len(fragile) == 1 and self.form.unknowns[fragile[0]].head == HALF_TANGENT:
            top, bottom = (coefficients(part, fragile[0]) for part in (value.top, value.bottom))
            return ZERO & self(self.form.whole(top[-1] * bottom[-1])) if len(top) == len(bottom) else ZERO
        return ZERO if fragile else frozenset()

    def _by_factors(self, value: Ratio) -> tuple[Signs, list[tuple[Polynomial, Signs]]]:
        """The signs of the factors that have one, and the other factors."""
        known, left = POSITIVE, []
        for part, allowed in ((value.top, ANY), (value.bottom, NONZERO)):
            if len(plain := self._at_a_glance(part)) == 1:
                known = times(known, plain)
                continue
            if self.effort.steps < 0 and len(part) > 2:
                return ANY, []
            content, factors = part.factor()
            known = times(known, _sign(content))
            for factor, count in factors:
                signs = self.irreducible(factor) & allowed
                if count % 2 and signs >= NONZERO:
                    left.append((factor, signs))
                else:
                    known = times(known, signs if count % 2 else frozenset(map(abs, signs)))
        return known, left

    def _at_a_glance(self, polynomial: Polynomial) -> Signs:
        """Terms that all have one strict sign. The factors of such a sum may not show it."""
        if len(polynomial) < 2:
            return _sign(polynomial.leading_coefficient()) if polynomial.is_constant() else ANY
        sides = {index: self.irreducible(self.form.unknowns[index].value.top) for index in used(polynomial)}
        if not all(signs in (POSITIVE, NEGATIVE) for signs in sides.values()):
            return ANY
        negative = [index for index, signs in sides.items() if signs == NEGATIVE]
        return plus(
            _sign(share * (-1) ** sum(int(powers[i]) for i in negative)) for powers, share in polynomial.terms()
        )

    def _product(self, factors: list[tuple[Polynomial, Signs]]) -> Signs:
        """Factors that each change sign may do so together, as exp(a) - 1 and a do."""
        loose = times(*(signs for _, signs in factors))
        if len(factors) < 2:
            return loose
        if fact := self.facts.get(str(math.prod(factor for factor, _ in factors))):
            return fact[1] & loose
        if self.depth >= _DEEPEST_SPLIT:
            return loose
        pivot = max(factors, key=lambda factor: (used(factor[0])[0], -len(factor[0])))[0]
        rest = self.form.whole(math.prod(factor for factor, _ in factors if factor is not pivot))
        found = loose & ZERO
        for side in (POSITIVE, NEGATIVE):
            case = SignProver(self.form, self.effort, self.depth + 1)
            case.facts = dict(self.facts)
            if case.assume(self.form.whole(pivot), side):
                found |= times(side, case(rest))
            if found >= NONZERO:
                break
        return found & loose

    # What is given.

    def assume(self, value: Ratio, signs: Signs) -> bool:
        """Take a fact on. False if that is a contradiction."""
        value = self.form.reduced(value)
        if not (signs := signs & self(value)):
            return False
        if signs == ZERO and not value.top.is_zero():
            self.form.relate(value.top)
        known, left = self._by_factors(value)
        if 0 not in signs:
            for factor, _ in value.top.factor()[1]:
                self._note(factor, self.irreducible(factor) - ZERO)
            known -= ZERO
        if left and len(known) == 1 and known != ZERO:
            polynomial = math.prod(factor for factor, _ in left)
            self._note(polynomial, times(signs, known))
            if (simpler := self._of_same_sign(polynomial)) is not None and self.effort.spend(5):
                return self.assume(simpler, times(signs, known))
        return True

    def _note(self, polynomial: Polynomial, signs: Signs) -> None:
        before = self.facts.get(str(polynomial), (polynomial, ANY))[1]
        if before & signs == before:
            return
        self.facts[str(polynomial)] = polynomial, before & signs
        self._known.clear()
        self._bounds.clear()
        # The bounds of its newest unknown must leave room between them, which says something of the earlier ones.
        if len(used(polynomial)) > 1 and not signs >= NONZERO and self.effort.spend():
            for low, high in list(product(*self.bounds(used(polynomial)[0]))):
                if (gap := high.value - low.value).number is None and len(self.facts) < 40:
                    self.assume(gap, NONNEGATIVE if low.reached and high.reached else POSITIVE)

    # One irreducible polynomial.

    def irreducible(self, polynomial: Polynomial) -> Signs:
        key = str(polynomial)
        if key not in self._known:
            # While it is being worked out, a question that leads back to it gets no more than what is given.
            signs = self._known[key] = self.facts.get(key, (polynomial, ANY))[1]
            for found in (
                self._arguments(polynomial) if len(signs) > 1 and self.effort.spend(1 + len(polynomial) // 4) else ()
            ):
                if len(signs := signs & found) < 2 or not self.effort.spend():
                    break
            if 0 in signs and len(signs) > 1 and self.form.is_generic(self.form.whole(polynomial)):
                signs -= ZERO
            self._known[key] = signs
        return self._known[key]

    def _arguments(self, polynomial: Polynomial) -> Iterator[Signs]:
        index = used(polynomial)[0]
        unknown, parts = self.form.unknowns[index], [*map(self.form.whole, coefficients(polynomial, index))]
        lows, highs = self.bounds(index)
        if len(parts) == 2 and not (slope := self(parts[1])) >= NONZERO:
            for side, bounds in ((POSITIVE, lows), (NEGATIVE, highs)):
                for value, reached in bounds:
                    yield plus([self(parts[0] + parts[1] * value), times(slope, side | ZERO if reached else side)])
        elif len(parts) <= _HIGHEST_DEGREE:
            for low, high in product(lows or [None], highs or [None]):
                yield self._between(parts, low, high)
        if len(parts) > 2 and all(part.number is not None for part in parts):
            yield _by_roots([part.number for part in parts], lows, highs)
        if len(parts) > 2:
            yield self._term_by_term(parts, self.irreducible(unknown.value.top))
        if len(parts) == 3 and not (leading := self(parts[2])) >= NONZERO:
            gap = self(parts[0] * parts[2] * 4 - parts[1] ** 2)
            yield ANY if -1 in gap or 0 in leading else leading | (gap & ZERO)
        if len(parts) == 2 and unknown.head in (ROOT, sp.Abs) and not parts[0].top.is_zero():
            yield self._by_raising(parts, unknown)
        if (simpler := self._of_same_sign(polynomial)) is not None:
            yield self(simpler)
        for fact, signs in list(self.facts.values()):
            quotient, rest = divmod(polynomial, fact)
            if not quotient.is_zero() and not signs >= NONZERO and fact != polynomial:
                yield plus([times(signs, self(self.form.whole(quotient))), self(self.form.whole(rest))])

    def _term_by_term(self, parts: list[Ratio], base: Signs) -> Signs:
        powers = (base if k % 2 else frozenset(map(abs, base)) if k else POSITIVE for k in range(len(parts)))
        return plus(times(self(part), power) for part, power in zip(parts, powers, strict=True))

    def _between(self, parts: list[Ratio], low: Bound | None, high: Bound | None) -> Signs:
        """With the unknown as (low + high t)/(1 + t), or as one bound plus or minus t, for a positive t."""
        if (start := low or high) is None:
            return ANY
        step, weight = (high.value, 1) if low and high else (self.form.number(1 if low else -1), 0)
        zero = self.form.number(0)
        total, scale = [parts[-1]], [self.form.one]
        for part in reversed(parts[:-1]):
            scale = [a + b * weight for a, b in zip([*scale, zero], [zero, *scale], strict=True)]
            moved = zip([*total, zero], [zero, *total], scale, strict=True)
            total = [a * start.value + b * step + part * s for a, b, s in moved]
        signs = plus(map(self, total))
        for end, value in ((start, total[0]), (low and high, total[-1])):
            if end and end.reached and signs != ANY:
                signs |= self(value)
        return signs

    def _by_raising(self, parts: list[Ratio], root: Unknown) -> Signs:
        """a + b r, with a and b of opposite signs, has the sign of whichever term has the larger power."""
        first, second = map(self, parts)
        if times(first, second) != NEGATIVE:
            return ANY
        degree = 2 if root.head is sp.Abs else int(root.arguments[1].number)  # type: ignore[arg-type]
        ratio = -parts[0] / parts[1]
        return times(second, self(root.value**degree - ratio**degree))

    def _of_same_sign(self, polynomial: Polynomial) -> Ratio | None:
        """A difference of two exponentials through their logarithms, and a sum of logarithms through its exponential."""
        form = self.form
        terms = list(form.whole(polynomial).terms())
        heads = {form.unknowns[index].head for index in used(polynomial) if form.unknowns[index].symbols}
        if len(terms) == 2 and sp.exp in heads and terms[0][0] > 0 > terms[1][0]:
            sides = [part * abs(share) for share, part in terms]
            if heads == {sp.exp} and all(self(side) == POSITIVE for side in sides):
                return form.log(sides[0] / sides[1])
        logs = {index for index in used(polynomial) if form.unknowns[index].head is sp.log}
        holding = [(share, part) for share, part in terms if part.used & logs]
        if sp.log in heads and all(form.lone(part) for _, part in holding) and len(terms) < 7:
            whole = math.lcm(*(int(share.q) for share, _ in holding))
            if max(abs(share) for share, _ in holding) * whole < 13:
                return form.exp(form.whole(polynomial) * whole) - 1
        return None

    # The bounds of one unknown, in earlier ones.

    def bounds(self, index: int) -> Bounds:
        if index not in self._bounds:
            self._bounds[index] = found = ([], [])
            unknown = self.form.unknowns[index]
            for side, bound in (*self._given_bounds(index), *self._own_bounds(unknown, index)):
                if all(other > index for other in bound.value.used):
                    _insert(found[side > 0], self._whole(bound, side) if unknown.integer else bound, side)
            # Answers that were reached while the list was still growing may be weaker than they need be.
            self._known = {key: signs for key, signs in self._known.items() if len(signs) == 1 or not unknown.arguments}
        return self._bounds[index]

    def _whole(self, bound: Bound, side: int) -> Bound:
        if (number := bound.value.number) is not None:
            nearest = (number * side).floor() * side
            return Bound(self.form.number(nearest - side * (nearest == number and not bound.reached)), True)
        return Bound(bound.value - side, True) if not bound.reached and self.form.is_integer(bound.value) else bound

    def _given_bounds(self, index: int) -> Iterator[tuple[int, Bound]]:
        """Each with -1 if it is a lower bound, and 1 if an upper one."""
        for fact, signs in list(self.facts.values()):
            if used(fact)[0] == index and len(parts := coefficients(fact, index)) == 2:
                facing = times(signs, self(self.form.whole(parts[1])))
                if not facing >= NONZERO and 0 not in self(self.form.whole(parts[1])):
                    bound = Bound(Ratio(-parts[0], parts[1]), 0 in facing)
                    yield from ((-side, bound) for side in (1, -1) if -side not in facing)

    def _own_bounds(self, unknown: Unknown, index: int) -> Iterator[tuple[int, Bound]]:
        form, head, arguments = self.form, unknown.head, unknown.arguments
        if not unknown.symbols and 1e-9 < abs(ball := compiled(form.expression(unknown.value))({})) < 1e30:
            middle = (ball * _GRID).mid().floor().unique_fmpz()
            if ball.rad() * _GRID < 1:
                yield from ((side, Bound(form.number(fmpq(middle + 2 * side, _GRID)), False)) for side in (-1, 1))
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
                yield from ((-1, Bound(form(min(values)), True)), (1, Bound(form(max(values)), True)))
        elif isinstance(head, sp.Integral | sp.Sum):
            if head.function.is_nonnegative and all((b - a).is_nonnegative or b == sp.oo for _, a, b in head.limits):
                yield -1, Bound(form.number(0), not head.function.is_positive)
        elif arguments:
            yield from self._function_bounds(unknown, index)

    def _domain_bounds(self, symbol: sp.Symbol) -> Iterator[tuple[int, Bound]]:
        domain, form = self.form.hypotheses.domain(symbol), self.form
        if isinstance(domain, Finite):
            if all(value.is_number for value in domain.values):
                yield from ((-1, Bound(form(min(domain.values)), True)), (1, Bound(form(max(domain.values)), True)))
            return
        opens = (domain.lower_open, domain.upper_open) if isinstance(domain, Reals) else (False, False)
        for side, end, is_open in zip((-1, 1), domain.bounds, opens, strict=True):
            if not end.is_infinite:
                yield (
                    side,
                    Bound(form(end), not is_open and (domain.discrete or form.hypotheses.counts_null_sets({symbol}))),
                )

    def _function_bounds(self, unknown: Unknown, index: int) -> Iterator[tuple[int, Bound]]:
        form, head, inner = self.form, unknown.head, unknown.arguments[0]
        zero, one = form.number(0), form.one
        anchors: list[tuple[Ratio, Ratio]] = []  # Arguments at which an increasing function has a known value.
        if head is sp.exp:
            anchors = [(zero, one)]
            yield from ((-1, Bound(zero, False)), (-1, Bound(inner + 1, 0 in self(inner))))
            if self(inner) == NEGATIVE:
                yield 1, Bound(one / (1 - inner), False)
        elif head is sp.log:
            if len(side := self(inner) - ZERO) == 1:
                inner = inner * next(iter(side))
                anchors, touches = [(one, zero)], 0 in self(inner - 1)
                yield from ((-1, Bound(1 - one / inner, touches)), (1, Bound(inner - 1, touches)))
        elif head in (ROOT, sp.Abs):
            anchors = [(one, one)] if head == ROOT else []
            yield -1, Bound(zero, 0 in self(inner))
        elif head == PARITY:
            yield from ((-1, Bound(-one, True)), (1, Bound(one, True)))
        elif head is sp.floor:
            fine = math.lcm(*(int(share.q) for share in inner.top.coeffs()))
            step = fmpq(1, fine) if form.is_integer(inner * fine) else 0
            yield from ((-1, Bound(inner - 1 + step, bool(step))), (1, Bound(inner, True)))
            if not (found := self(inner)) >= NONZERO:
                yield (-1 if found <= NONNEGATIVE else 1), Bound(zero, found != NEGATIVE)
        elif head == HALF_TANGENT:
            for centre in (zero, form.pi * 2, form.pi * -2):
                if self(inner - centre + form.pi) <= NONNEGATIVE and self(inner - centre - form.pi) <= NONPOSITIVE:
                    anchors = [(centre + form.pi * k / 2, one * k) for k in (0, 1, -1)]
                    break
        elif head is sp.Pow:
            if self(inner) <= NONNEGATIVE or (unknown.arguments[1].number or 1) % 2 == 0:
                yield -1, Bound(zero, True)
        elif head is sp.atan2:
            yield from ((-1, Bound(-form.pi, False)), (1, Bound(form.pi, True)))
        else:
            anchors = [(zero, zero)] if head in ODD else []
            yield from self._tabled_bounds(unknown)
        if head in ODD:
            earlier = (u for i, u in form.unknowns.items() if i > index and u.head is head)
            anchors += [(u.arguments[0] * s, u.value * s) for u in list(earlier)[:3] for s in (1, -1)]
        for place, value in anchors:
            if not (found := self(inner - place)) >= NONZERO:
                yield from ((-side, Bound(value, 0 in found)) for side in (1, -1) if -side not in found)

    def _tabled_bounds(self, unknown: Unknown) -> Iterator[tuple[int, Bound]]:
        form, head = self.form, unknown.head
        slots = [form.placeholder(argument) for argument in unknown.arguments]
        if isinstance(head, tuple):
            ranges = hypergeometric_ranges(slots[: head[1]], slots[head[1] : -1], slots[-1])
        else:
            ranges = RANGES[head](*slots) if head in RANGES else []
        for lower, upper, given in ranges:
            if all(self(form(expr)) == POSITIVE for expr in given):
                yield from (
                    (side, Bound(form(end), False)) for side, end in ((-1, lower), (1, upper)) if end is not None
                )


def _by_roots(parts: list[fmpq], lows: list[Bound], highs: list[Bound]) -> Signs:
    """A polynomial in one unknown keeps its sign between two numbers if it has no root there."""
    lower = max((n for bound in lows if (n := bound.value.number) is not None), default=None)
    upper = min((n for bound in highs if (n := bound.value.number) is not None), default=None)
    polynomial = fmpq_poly(parts)
    real = [root.real for root, _ in polynomial.complex_roots() if root.imag.is_zero()] if len(parts) < 60 else None
    if real is None or not all((lower is not None and r < lower) or (upper is not None and r > upper) for r in real):
        return ANY
    return _sign(polynomial(next(place for place in (lower, upper, 0) if place is not None)))


def _insert(bounds: list[Bound], new: Bound, side: int) -> None:
    """Add a bound, keeping only the tighter of two that differ by a number."""
    for position, old in enumerate(bounds):
        if (gap := (old.value - new.value).number) is not None:
            if gap * side > 0 or (gap == 0 and not new.reached):
                bounds[position] = new
            return
    bounds.append(new)
