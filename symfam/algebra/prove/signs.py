"""The signs that a normal form can take, by eliminating one unknown after another between its bounds.

A polynomial on an interval is a mean of its Bernstein coefficients, so it has any sign that they all share. Those are
polynomials in the earlier unknowns, to which the same argument applies.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import sympy as sp
from flint import fmpq, fmpq_poly

from symfam.algebra.prove.bounds import Bounding, Endpoint
from symfam.algebra.prove.fractions import Indeterminate, Polynomial, Ratio, coefficients, factors_of, used
from symfam.algebra.prove.hypotheses import (
    ANY,
    NEGATIVE,
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Signs,
    times,
)
from symfam.algebra.prove.normal_form import NormalForm
from symfam.algebra.prove.powers import ROOT
from symfam.algebra.prove.transcendentals import HALF_TANGENT

_HIGHEST_DEGREE, _DEEPEST_SPLIT = 30, 2


class Effort:
    """How many more polynomials may be looked at. Past that, nothing more is proved."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def spend(self, steps: int = 1) -> bool:
        self.steps -= steps
        return self.steps >= 0


def plus(terms: Iterable[Signs]) -> Signs:
    """The signs of a sum."""
    found, strict = set[int](), False
    for signs in terms:
        found |= signs
        strict = strict or 0 not in signs
        if found >= NONZERO:
            return ANY
    return frozenset(found - ZERO if strict else found)


def _sign(number: fmpq) -> Signs:
    return ZERO if not number else POSITIVE if number.p > 0 else NEGATIVE


class SignProver(Bounding):
    def __init__(self, form: NormalForm, effort: Effort, depth: int = 0) -> None:
        super().__init__(form)
        self.effort, self.depth = effort, depth

    def __call__(self, value: Ratio) -> Signs:
        if (number := value.number) is not None:
            return _sign(number)
        value = self.form.reduced(value)
        known, open_factors = self._by_factors(value)
        signs = times(known, self._product(open_factors))
        return signs | self._where_infinite(value) if 0 not in signs else signs

    def _where_infinite(self, value: Ratio) -> Signs:
        """Where a fragile unknown is infinite the value is a limit, so it can be zero without changing sign."""
        fragile = [index for index, unknown in self.form.unknowns.items() if unknown.fragile and index in value.used]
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
            if len(part) > 2 and not self.effort.spend(len(part) // 16):
                return ANY, []
            content, factors = factors_of(part)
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
            for factor, _ in factors_of(value.top)[1]:
                self._note(factor, self.irreducible(factor) - ZERO)
            known -= ZERO
        if left and len(known) == 1 and known != ZERO:
            polynomial = math.prod(factor for factor, _ in left)
            self._note(polynomial, times(signs, known))
            if (simpler := self._of_same_sign(polynomial)) is not None and self.effort.spend(5):
                return self.assume(simpler, times(signs, known))
        return True

    def forget(self) -> None:
        """Drop what was worked out with fewer facts, or with no effort left."""
        self._known.clear()
        self._bounds.clear()

    def _note(self, polynomial: Polynomial, signs: Signs) -> None:
        before = self.facts.get(str(polynomial), (polynomial, ANY))[1]
        if before & signs == before:
            return
        self.facts[str(polynomial)] = polynomial, before & signs
        self.forget()
        # The bounds of its newest unknown must leave room between them, which says something of the earlier ones.
        if len(indices := used(polynomial)) > 1 and not signs >= NONZERO and self.effort.spend():
            for low, high in list(product(*self.bounds(indices[0]))):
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
            ends: list[Sequence[Endpoint | None]] = [[*bounds] or [None] for bounds in (lows, highs)]
            for low, high in product(*ends):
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

    def _between(self, parts: list[Ratio], low: Endpoint | None, high: Endpoint | None) -> Signs:
        """With the unknown as (low + high t)/(1 + t), or as one bound plus or minus t, for a positive t."""
        if (start := low or high) is None:
            return ANY
        step, weight = (high.value, 1) if low and high else (self.form.number(1 if low else -1), 0)
        if not self.effort.spend(len(parts) ** 2 * max(len(part.top) for part in (*parts, start.value)) // 16):
            return ANY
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

    def _by_raising(self, parts: list[Ratio], root: Indeterminate) -> Signs:
        """a + b r has the sign of whichever term has the larger power; an odd power needs opposite signs."""
        first, second = map(self, parts)
        degree = 2 if root.head is sp.Abs else int(root.arguments[1].number)  # type: ignore[arg-type]
        if times(first, second) == NEGATIVE:
            return times(second, self(root.value**degree - (-parts[0] / parts[1]) ** degree))
        if degree % 2 or min(len(first), len(second)) > 1:
            return ANY
        excess = self((root.value * parts[1]) ** degree - parts[0] ** degree)
        return {POSITIVE: second - ZERO, NEGATIVE: first - ZERO}.get(excess, ANY)

    def _of_same_sign(self, polynomial: Polynomial) -> Ratio | None:
        """A difference of exponentials through their logarithms, and a sum of logarithms through its exponential."""
        form = self.form
        heads = {form.unknowns[index].head for index in used(polynomial) if form.unknowns[index].symbols}
        if heads.isdisjoint((sp.exp, sp.log)):
            return None
        terms = list(form.whole(polynomial).terms())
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


def _by_roots(parts: list[fmpq], lows: list[Endpoint], highs: list[Endpoint]) -> Signs:
    """A polynomial in one unknown keeps its sign between two numbers if it has no root there."""
    lower = max((n for bound in lows if (n := bound.value.number) is not None), default=None)
    upper = min((n for bound in highs if (n := bound.value.number) is not None), default=None)
    polynomial = fmpq_poly(parts)
    real = [root.real for root, _ in polynomial.complex_roots() if root.imag.is_zero()] if len(parts) < 60 else None
    if real is None or not all((lower is not None and r < lower) or (upper is not None and r > upper) for r in real):
        return ANY
    return _sign(polynomial(next(place for place in (lower, upper, 0) if place is not None)))
