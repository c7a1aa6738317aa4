"""What holds on a whole region: the sign of an expression, the truth of a condition, an identity."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.domains import Domain, Reals, Space
from symfam.algebra.functions import Partial
from symfam.algebra.precise import Balls, Point, balls, close, compiled, sign, undefined_part
from symfam.algebra.sampling import covering_points, enumerate_points, sample_points, space_landmarks

_ENUMERATED = 256


class Region:
    """A space, over some given values of further symbols.

    A question is put to SymPy's assumptions first. Then it is put to points: over ten decades, and in every cell
    between the zeros and kinks of the expression, so that an answer is exact wherever those can be solved for.
    """

    def __init__(self, space: Space, given: Sequence[Point] = ({},)) -> None:
        self.space, self.given = space, tuple(given)
        self._signs: dict[sp.Expr, frozenset[int | None]] = {}
        self.memo: dict[object, Any] = {}

    @classmethod
    def of_points(cls, points: Sequence[Point]) -> Region:
        """A region that is known only by some of its points, the moderate ones first."""
        return cls(Space(), points)

    def where(self, condition: Boolean) -> Region:
        return Region(replace(self.space, condition=sp.And(self.space.condition, condition)), self.given)

    def with_symbol(self, symbol: sp.Symbol, domain: Domain) -> Region:
        return Region(self.space + Space(((symbol, domain),)), self.given)

    @cached_property
    def typical(self) -> list[Balls]:
        """A few points of moderate size."""
        return [*map(balls, sample_points(self.space, 6, given=self.given, integers=(2, 12)))]

    @cached_property
    def spread(self) -> list[Balls]:
        """Points over many magnitudes; all of them, in a small finite space."""
        if len(self.given) == 1 and (every := enumerate_points(self.space, _ENUMERATED, self.given[0])):
            return [*map(balls, every)]
        return [*map(balls, sample_points(self.space, max(24, len(self.given)), given=self.given, wide=True))]

    def points(self, expr: sp.Basic) -> Iterator[Balls]:
        """Points at which to judge the expression, the cheap ones first."""
        needed = self.space.needed_for(expr.free_symbols | self.space.condition.free_symbols)
        sampled = self if len(self.space.entries) < max(len(needed.entries) + 1, 8) else self._part(needed)
        yield from sampled.typical
        if expr.has(*_SLOWEST):
            return
        yield from sampled.spread
        around = [sp.Abs(expr, evaluate=False) if isinstance(expr, sp.Expr) else expr]
        if any(space_landmarks(needed, tuple(around)).values()):
            yield from map(balls, covering_points(needed, 4, around, given=self.given))

    def _part(self, space: Space) -> Region:
        if space not in self.memo:
            self.memo[space] = Region(space, self.given)
        return self.memo[space]

    def signs(self, expr: sp.Expr) -> frozenset[int | None]:
        """The signs that the expression takes; None among them if it is somewhere not real."""
        if expr not in self._signs:
            self._signs[expr] = self._find_signs(expr)
        return self._signs[expr]

    def _find_signs(self, expr: sp.Expr) -> frozenset[int | None]:
        value = compiled(expr)
        if not expr.free_symbols:
            return frozenset({sign(value({}))})
        if (known := self.sign_by_form(expr)) is not None:
            return frozenset({known})
        if expr.is_Mul and all(self.signs(factor) in ({1}, {-1}) for factor in expr.args):
            return frozenset({math.prod(self.sign(factor) or 0 for factor in expr.args)})
        if expr.is_Pow and self.signs(expr.base) == {1}:
            return frozenset({1})
        found: set[int | None] = set()
        for at in self.points(expr):
            ball = value(at)
            if sign(ball) is not None or undefined_part(expr, at) is not None:
                found.add(sign(ball))
            if {-1, 1} <= found:
                break
        return frozenset(found)

    def sign_by_form(self, expr: sp.Expr) -> int | None:
        """The strict sign, where it follows from the domains and the form of the expression, with no sampling."""
        if expr in self._margins:
            return 1
        if expr.is_Atom or isinstance(expr, sp.exp):
            return 1 if isinstance(expr, sp.exp) or expr.is_positive else -1 if expr.is_negative else None
        if expr.is_Add:
            signs = set(map(self.sign_by_form, expr.args))
            if len(signs) == 1 and None not in signs:
                return signs.pop()
            simple = len(expr.args) < 8 and not expr.has(sp.Function)
            return -1 if -expr in self._margins else 1 if simple and expr.is_positive else None
        if expr.is_Mul:
            signs_ = [*map(self.sign_by_form, expr.args)]
            return None if None in signs_ else (-1) ** signs_.count(-1)
        if isinstance(expr, sp.Pow | sp.besselk | sp.gamma | sp.beta | sp.factorial):
            positive = expr.args[-1:] if isinstance(expr, sp.besselk) else expr.args[:1] if expr.is_Pow else expr.args
            if all(self.sign_by_form(arg + int(expr.func is sp.factorial)) == 1 for arg in positive):
                return 1
        return None

    @cached_property
    def _margins(self) -> set[sp.Expr]:
        """The distance of each symbol from its open ends."""
        reals = [(symbol, domain) for symbol, domain in self.space.entries if isinstance(domain, Reals)]
        above = {symbol - d.lower for symbol, d in reals if d.lower_open and not d.lower.is_infinite}
        return above | {d.upper - symbol for symbol, d in reals if d.upper_open and not d.upper.is_infinite}

    def sign(self, expr: sp.Expr) -> int | None:
        """1 if the expression is never negative, -1 if never positive, 0 if it vanishes, and otherwise None."""
        found = self.signs(expr) - {None}
        if not found or {-1, 1} <= found:
            return None
        return max(found, key=abs)  # type: ignore[arg-type]

    def truth(self, condition: Boolean) -> bool | None:
        """Whether the condition holds everywhere or nowhere, or None."""
        holds, seen = compiled(condition), set()
        for at in self.points(condition):
            seen.add(holds(at))
            if len(seen) > 1:
                return None
        return seen.pop() if seen else None

    def vanishes(self, expr: sp.Expr) -> bool:
        """Whether an analytic expression is identically zero."""
        return expr == 0 or (not expr.is_Atom and {sign(compiled(expr)(at)) for at in self.typical} == {0})

    def agree(self, first: sp.Expr, second: sp.Expr) -> bool:
        """Whether the second expression equals the first wherever that has a value."""
        one, other = compiled(first), compiled(second)
        special = first.has(*_SLOW) or second.has(*_SLOW)
        compared = False
        for at in self.typical[:3] if special else (*self.typical, *self.spread):
            value = one(at)
            if value.is_finite() and value.rel_one_accuracy_bits() > 100:
                rival = other(at)
                if rival.is_finite():
                    if not (close(value, rival) or value.overlaps(rival)):
                        return False
                    compared = compared or close(value, rival)
                elif undefined_part(second, at) is not None:
                    return False
        return compared


# These take milliseconds or more at each point, so they are judged at a few.
_SLOWEST = (sp.besselk, sp.polylog, sp.lerchphi, sp.Integral, sp.Sum, Partial)
_SLOW = (*_SLOWEST, sp.hyper, sp.uppergamma, sp.lowergamma, sp.zeta)
