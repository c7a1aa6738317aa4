"""What holds on a whole region: the sign of an expression, the truth of a condition, an identity.

An answer is proved or refuted, or else it is left open. Points only refute, and suggest what to prove.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.analyze.factors import factored
from symfam.algebra.analyze.selections import listed_values, remaining, selected
from symfam.algebra.claims import Answer, Proved, Refuted, Unknown, accepted, may_presume
from symfam.algebra.contents import parts_of
from symfam.algebra.deadline import checkpoint
from symfam.algebra.domains import Domain, Integers, Reals, Space
from symfam.algebra.evaluate.balls import Balls, Point, balls, compiled, undefined_part
from symfam.algebra.evaluate.derivatives import Partial
from symfam.algebra.evaluate.kinds import CONFLUENT, POSITIVE_WITH_LAST
from symfam.algebra.evaluate.numbers import close, sign
from symfam.algebra.prove import (
    ANY,
    NEGATIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Hypotheses,
    Signs,
    possible_signs,
    possible_truths,
    times,
)
from symfam.algebra.prove.bisection import has_sign
from symfam.algebra.prove.definedness import requirements
from symfam.algebra.regions.exploring import Explorer
from symfam.algebra.regions.increments import increment_sign
from symfam.algebra.regions.sampling import covering_points, enumerate_points, sample_points, space_landmarks
from symfam.algebra.steps import Statement, say
from symfam.errors import Undecided

_ENUMERATED, _SLOW_POINTS, _MANY_FACTS = 256, 40, 3
_QUADRATURE_DIGITS = 8
_NUDGE = 2.0**-160
_JUMPS = (sp.floor, sp.ceiling, sp.frac, sp.Mod, sp.sign, sp.Heaviside, sp.KroneckerDelta, sp.Rel)
_ENTIRE = (sp.Add, sp.Mul, sp.Pow, sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.tanh, sp.atan, sp.erf, sp.erfc)
_INTEGRALS = (sp.Integral, sp.Sum)
# These take milliseconds or more at each point, so they are judged at fewer.
_SLOW = (*_INTEGRALS, *CONFLUENT, sp.polylog, sp.lerchphi, Partial, sp.hyper, sp.zeta)


class Region:
    """A space, over further symbols of which `context` is known and `given` are some values.

    A claim may fail on a null set of the continuous symbols, except on the region `everywhere`.
    """

    def __init__(self, space: Space, given: Sequence[Point] = ({},), context: Hypotheses | None = None) -> None:
        self.space, self.given, self.context = space, tuple(given), context or Hypotheses()
        self._signs: dict[sp.Expr, Signs] = {}
        self.memo: dict[object, Any] = {}

    @classmethod
    def of_points(cls, points: Sequence[Point], context: Hypotheses | None = None) -> Region:
        """A region with points of its own, the moderate ones first."""
        return cls(Space(), points, context)

    @classmethod
    def at(cls, point: Point, space: Space | None = None) -> Region:
        """The space, over one exact point."""
        return cls(space or Space(), [point], Hypotheses(definitions=tuple(point.items())))

    def where(self, condition: Boolean) -> Region:
        if condition is sp.true:
            return self
        return Region(replace(self.space, condition=_both(self.space.condition, condition)), self.given, self.context)

    def with_symbol(self, symbol: sp.Symbol, domain: Domain) -> Region:
        return Region(self.space + Space(((symbol, domain),)), self.given, self.context)

    @cached_property
    def everywhere(self) -> Region:
        exact = Region(self.space, self.given, replace(self.context, everywhere=True))
        exact.typical = self.typical
        return exact

    def along(self, symbol: sp.Symbol, domain: Domain) -> Region:
        """With a further symbol, at every value of which a claim must hold."""
        return Region(self.space + Space(((symbol, domain),)), self.given, replace(self.context, along=symbol))

    def side(self, expr: sp.Expr, side: int) -> Region | None:
        """The part on which the expression has this sign, with some points; None if it is proved or presumed empty."""
        condition = (sp.Eq, sp.Gt, sp.Lt)[side](expr, 0, evaluate=False)
        part = self.memo.setdefault(condition, self.where(condition))
        if side not in self.signs(expr) or (side == 0 and self.has_signs(expr, NONZERO)):
            return None
        if part.typical:
            return part
        answer = Proved() if part.is_empty else self.among(expr, ANY - {side})
        if isinstance(answer, Refuted):
            return Region.of_points([answer.witness], part.hypotheses)
        # Points do not hit an isolated zero, and where null sets are ignored nothing rests on there being none.
        moving = {symbol for symbol in expr.free_symbols if not self.hypotheses.domain(symbol).discrete}
        never = "almost nowhere" if side == 0 and moving and self._ignores_null_sets(moving) else "never"
        if not accepted(answer, say(f"{{}} is {never} " + ("zero", "positive", "negative")[side], expr)):
            raise Undecided(f"The sign of {expr} could not be settled.")
        return None

    @cached_property
    def hypotheses(self) -> Hypotheses:
        return self.context.extended(self.space)

    # Points.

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

    def scattered(self, expr: sp.Basic) -> Iterator[Balls]:
        """Points over many magnitudes, and in every cell between the zeros and kinks that can be solved for."""
        yield from self.typical
        if expr.has(*_SLOW):
            return
        yield from self.spread
        around = (sp.Abs(expr, evaluate=False) if isinstance(expr, sp.Expr) else expr,)
        if len(self.space.entries) < 8 and any(space_landmarks(self.space, around).values()):
            if (key := ("covering", expr)) not in self.memo:
                self.memo[key] = [*map(balls, covering_points(self.space, 4, around, given=self.given))]
            yield from self.memo[key]

    def points(self, expr: sp.Basic) -> Iterator[Balls]:
        """The points that evidence is gathered at: scattered ones, and then some at every feature."""
        yield from self.scattered(expr)
        whole = sp.Abs(expr, evaluate=False) if isinstance(expr, sp.Expr) and not expr.has(*_SLOW) else expr
        found = self.explorer.points(whole, [*self.typical[:1], *self.spread[:3]])
        if expr.has(*_SLOW):
            listed = [*self.spread[:6], *found]
            found = islice(listed, 0, None, len(listed) // _SLOW_POINTS + 1)
        yield from found

    def is_on_a_jump(self, expr: sp.Basic, at: Balls) -> bool:
        """Whether a step of the expression switches at this very point, which is then one of a null set."""
        for x in (x for x, domain in self.space.entries if not domain.discrete):
            steps = [compiled(step) for step in parts_of(expr, _JUMPS) if {x} <= step.free_symbols <= at.keys()]
            if steps and self._ignores_null_sets({x}):
                beside = [at | {x: at[x] + side * (abs(at[x]) or 1) * _NUDGE} for side in (-1, 1)]
                if any(abs(step(near) - step(at)) > _NUDGE**0.25 for step in steps for near in beside):
                    return True
        return False

    def _ignores_null_sets(self, symbols: set[sp.Symbol]) -> bool:
        given = self.hypotheses
        return not (given.definitions or given.space.condition.has(sp.Eq) or given.counts_null_sets(symbols))

    @cached_property
    def explorer(self) -> Explorer:
        return Explorer(self.hypotheses)

    def seen(self, expr: sp.Expr) -> set[int | None]:
        """Signs that the expression has at scattered points; None among them if it is somewhere not real."""
        value, found = compiled(expr), set[int | None]()
        for at in self.scattered(expr) if expr.free_symbols else [{}]:
            if (side := sign(value(at))) is not None or undefined_part(expr, at) is not None or not at:
                found.add(side)
        return found

    # What is proved.

    def signs(self, expr: sp.Expr) -> Signs:
        """A set that holds every sign that the expression takes where it is real."""
        if expr not in self._signs:
            checkpoint()
            found = self._find_signs(expr) or ANY
            self._signs[expr] = found - ZERO if found > ZERO and self._is_rarely_zero(expr) else found
        return self._signs[expr]

    def _find_signs(self, expr: sp.Expr) -> Signs:
        if (known := self._sign_by_facts(expr) or self.sign_by_form(expr)) is not None:
            return frozenset({known})
        if expr.is_Pow and self.signs(expr.base) == POSITIVE:
            return POSITIVE
        if expr.is_Mul and not (product := times(*map(self.signs, expr.args))) >= NONZERO:
            return product
        if type(expr) is sp.Sum and self._is_positive_sum(expr):
            return POSITIVE
        value = compiled(expr)
        if self._is_number(expr) and (side := sign(value(balls(self.given[0]) if expr.free_symbols else {}))):
            return frozenset({side})
        points = () if expr.has(*_INTEGRALS) else self.typical[: 2 if expr.has(*_SLOW) else None]
        seen = frozenset(side for at in points if (side := sign(value(at))) is not None)
        if seen >= NONZERO:
            return ANY
        if side := self._sign_as_increment(expr):
            return frozenset({side})
        found = possible_signs(expr, seen or POSITIVE, self.hypotheses)
        for hoped in (POSITIVE, NEGATIVE) if found >= NONZERO and not seen - ZERO else ():
            found &= possible_signs(expr, hoped | ZERO, self.hypotheses)
        if len(found) > 1 and len(seen) == 1 and seen != ZERO and has_sign(expr, min(seen), self.hypotheses):
            return seen
        return found

    def _sign_by_facts(self, expr: sp.Expr) -> int | None:
        """A ratio of expressions that are given to be positive, as each pivot of a definite matrix is."""
        if not expr.is_Add or len(self.context.facts) < _MANY_FACTS:
            return None
        side = 1
        for factor in sp.Mul.make_args(factored(expr)):
            base, power = factor.args if factor.is_Pow and factor.exp.is_Integer else (factor, 1)
            if base.is_Rational and base != 0:
                side *= 1 if base > 0 else -1
            elif base not in self._margins:
                if -base not in self._margins:
                    return None
                side *= -1 if power % 2 else 1
        return side

    def _sign_as_increment(self, expr: sp.Expr) -> int | None:
        if not expr.is_Add or expr.has(*_JUMPS, *_INTEGRALS, sp.atan2):
            return None
        counts = (x for x, domain in self.space.entries if isinstance(domain, Integers) and expr.has(x))
        return next(filter(None, (increment_sign(expr, x, self) for x in counts)), None)

    def _is_positive_sum(self, total: sp.Sum) -> bool:
        """Whether it is proved to have finitely many terms, at least one, and none but positive ones."""
        index, first, last = total.limits[-1]
        if len(total.limits) > 1 or not (first.is_integer and last.is_integer) or -1 in self.signs(last - first):
            return False
        inside = self.with_symbol(index, Integers(first, last))
        return all(inside.signs(factor) == POSITIVE for factor in sp.Mul.make_args(total.function))

    def _is_rarely_zero(self, expr: sp.Expr) -> bool:
        """An analytic function that is not zero at one point is zero only on a null set."""
        while isinstance(expr, sp.Abs):
            expr = expr.args[0]
        plain = self._ignores_null_sets(expr.free_symbols)
        continuous = not any(self.hypotheses.domain(symbol).discrete for symbol in expr.free_symbols)
        return plain and continuous and _is_analytic(expr) and any(sign(compiled(expr)(at)) for at in self.typical)

    def _is_number(self, expr: sp.Expr) -> bool:
        values = self.context.values
        return all(symbol in values and values[symbol].is_number for symbol in expr.free_symbols)

    def sign_by_form(self, expr: sp.Expr) -> int | None:
        """The strict sign, where it follows at a glance from the domains and the form of the expression."""
        if expr in self._margins:
            return 1
        if expr.is_Atom or isinstance(expr, sp.exp):
            return 1 if isinstance(expr, sp.exp) or expr.is_positive else -1 if expr.is_negative else None
        if expr.is_Add:
            if any(len(margin.args) == len(expr.args) for margin in self._margins) and -expr in self._margins:
                return -1
            first = self.sign_by_form(expr.args[0])
            return first if first and all(self.sign_by_form(term) == first for term in expr.args[1:]) else None
        if isinstance(expr, sp.Piecewise):
            signs = {self.sign_by_form(value) for value, _ in expr.args}
            return signs.pop() if len(signs) == 1 else None
        if expr.is_Mul:
            signs_ = [*map(self.sign_by_form, expr.args)]
            return None if None in signs_ else (-1) ** signs_.count(-1)
        if isinstance(expr, sp.besseli) and expr.order.is_integer and expr.argument.is_positive:
            return 1
        if isinstance(expr, (sp.Pow, sp.beta, sp.factorial, *POSITIVE_WITH_LAST)):
            positive = expr.args[:1] if expr.is_Pow else expr.args if isinstance(expr, sp.beta) else expr.args[-1:]
            if all(self.signs(arg + int(expr.func is sp.factorial)) == POSITIVE for arg in positive):
                return 1
        return None

    @cached_property
    def _margins(self) -> set[sp.Expr]:
        """The distance of each symbol from its open ends, and what else is given to be positive."""
        reals = [(symbol, domain) for symbol, domain in self.space.entries if isinstance(domain, Reals)]
        above = {symbol - d.lower for symbol, d in reals if d.lower_open and not d.lower.is_infinite}
        below = {d.upper - symbol for symbol, d in reals if d.upper_open and not d.upper.is_infinite}
        return above | below | {expr for expr, signs in self.context.facts if signs == POSITIVE}

    def sign(self, expr: sp.Expr) -> int | None:
        """1 if the expression is never negative, -1 if never positive, 0 if it vanishes; None if none is proved."""
        found = self.signs(expr)
        return None if found >= NONZERO else max(found, key=abs)

    def truth(self, condition: Boolean) -> bool | None:
        """Whether the condition holds everywhere or nowhere; None if neither is proved."""
        if (by_rows := self._truths_by_rows(condition)) is not None:
            return by_rows.pop() if len(by_rows) == 1 else None
        seen = {*map(compiled(condition), () if condition.has(*_INTEGRALS) else self.typical)}
        if len(seen) > 1:
            return None
        for hoped in seen or (True, False):
            if possible_truths(condition, hoped, self.hypotheses) == {hoped}:
                return hoped
        if condition.is_Relational and not (found := self.signs(condition.lhs - condition.rhs)) >= NONZERO:
            truths = {bool(condition.func(side, 0)) for side in found}
            return truths.pop() if len(truths) == 1 else None
        return None

    def _truths_by_rows(self, condition: Boolean) -> set[bool] | None:
        """The truth values of a condition that picks some values of one symbol, if those values settle it."""
        if len(symbols := condition.free_symbols) != 1 or (x := symbols.pop()) not in self.space.symbols:
            return None
        if not (values := listed_values(self.space[x])):
            return None
        values, others = remaining(self.space.condition, x, values)
        if not values or (chosen := selected(condition, x, values)) is None:
            return None
        if not chosen or chosen == values:
            return {bool(chosen)}
        tied = x in Space(self.space.entries).free_symbols or any(part.has(x) for part in others)
        return None if tied or self.context != Hypotheses(everywhere=self.context.everywhere) else {True, False}

    @cached_property
    def is_empty(self) -> bool:
        """Whether it is proved to have no point, or only a null set of them."""
        if self.typical:
            return False
        ranges = [(symbol, domain) for symbol, domain in self.space.entries if len(domain.bounds) == 2]
        inside = sp.And(*(sp.Le(*d.bounds, evaluate=False) for _, d in ranges if all(b.is_finite for b in d.bounds)))
        whole = self.context.extended(Space(self.space.entries))
        return True not in possible_truths(sp.And(inside, self.space.condition), False, whole)

    def vanishes(self, expr: sp.Expr) -> bool:
        """Whether the expression is proved to be zero wherever it is real."""
        return expr == 0 or (not expr.is_Atom and self.agree(expr, sp.S.Zero))

    def agree(self, first: sp.Expr, second: sp.Expr) -> bool:
        """Whether the two are proved equal wherever both are real, and the second has a value where the first does.

        The last is only checked, so a caller whose second expression may leave the reals asks `is_real` as well.
        """
        if first == second:
            return True
        slow = first.has(*_SLOW) or second.has(*_SLOW)
        points = () if first.has(*_INTEGRALS) else self.typical[: 1 if slow else 3]
        if not self.typical or any(differ(first, second, at) for at in points):
            return False
        return possible_signs(sp.Add(first, -second, evaluate=False), ZERO, self.hypotheses) == ZERO

    def is_real(self, expr: sp.Expr) -> bool:
        """Whether it is proved that every part of the expression has a finite real value."""
        for where, options in requirements(expr):
            part = self.where(where)
            if not any(all(part.has_signs(*need) for need in option) for option in options) and not part.is_empty:
                return False
        return True

    def has_signs(self, expr: sp.Expr, wanted: Signs) -> bool:
        if self.signs(expr) <= wanted:
            return True
        return wanted == NONZERO and self.truth(sp.Ne(expr, 0, evaluate=False)) is True

    # Proved, refuted or unknown.

    def among(self, expr: sp.Expr, wanted: Signs) -> Answer:
        """The claim that the expression has none but these signs."""
        if self.has_signs(expr, wanted):
            return Proved()
        value, supported = compiled(expr), False
        for at in self.points(expr):
            if (side := sign(value(at))) is not None and side not in wanted:
                return Refuted(at) if side or value(at).is_zero() else Unknown(supported=False)
            supported = supported or side is not None
        return Unknown(supported)

    def zero(self, expr: sp.Expr) -> Answer:
        return self.equal(expr, sp.S.Zero)

    def equal(self, first: sp.Expr, second: sp.Expr) -> Answer:
        """The claim that two expressions are equal."""
        return Proved() if self.agree(first, second) else self.evidence(first, second)

    def evidence(self, first: sp.Expr, second: sp.Expr) -> Refuted | Unknown:
        """What the points say of that claim."""
        compared, difference = list[Balls](), sp.Add(first, -second, evaluate=False)
        for at in self.points(difference):
            checkpoint()
            if differ(first, second, at) and not self.is_on_a_jump(difference, at):
                return Refuted(at)
            if len(compared) < 60 and compiled(difference)(at).is_finite():
                compared.append(at)
        if not difference.has(*_INTEGRALS) and 0 not in self.signs(first - second):
            return Refuted({})
        return Unknown(bool(compared) and not _is_saturated(difference, compared))

    def holds(self, condition: Boolean) -> Answer:
        if self.truth(condition):
            return Proved()
        test, points = compiled(condition), self.points(condition)
        witness = next((at for at in points if not test(at)), None)
        return Unknown(bool(self.typical)) if witness is None else Refuted(witness)

    # Proved, or else taken on evidence and put on record.

    def presumed_equal(self, first: sp.Expr, second: sp.Expr, claim: Statement) -> bool:
        return accepted(self.equal(first, second), claim) if may_presume() else self.agree(first, second)

    def presumed_sign(self, expr: sp.Expr) -> int | None:
        """As `sign`, for a step that cannot go on without one."""
        if (proved := self.sign(expr)) is not None or not may_presume():
            return proved
        seen = {side for at in self.typical if (side := sign(compiled(expr)(at))) is not None}
        if seen >= NONZERO or not seen:
            return None
        if (side := max(seen, key=abs)) == 0:
            return 0 if accepted(self.zero(expr), say("{} is zero", expr)) else None
        claim = say("{} is never " + ("negative" if side == 1 else "positive"), expr)
        return side if accepted(self.among(expr, frozenset({0, side})), claim) else None


@lru_cache(maxsize=1 << 10)
def _both(first: Boolean, second: Boolean) -> Boolean:
    """SymPy sorts all the parts anew, and each stage goes through the same cases of a table."""
    return sp.And(first, second)


def differ(first: sp.Expr, second: sp.Expr, at: Balls) -> bool:
    """Whether the first has a value at the point, and the second certainly not the same one."""
    one = compiled(first)(at)
    if not one.is_finite():
        return False
    if not (other := compiled(second)(at)).is_finite():
        return one.rel_one_accuracy_bits() > 100 and undefined_part(second, at) is not None
    inexact = first.has(*_INTEGRALS) or second.has(*_INTEGRALS)
    return not one.overlaps(other) and not (inexact and close(one, other, _QUADRATURE_DIGITS))


def _is_analytic(expr: sp.Expr) -> bool:
    """For all values that the symbols' assumptions allow, which are a connected set."""
    if isinstance(expr, sp.log) or (expr.is_Pow and not (expr.exp.is_Integer and expr.exp > 0)):
        return bool(expr.args[0].is_positive) and all(map(_is_analytic, expr.args))
    return bool(expr.is_Atom) or (isinstance(expr, _ENTIRE) and all(map(_is_analytic, expr.args)))


def _is_saturated(expr: sp.Expr, points: list[Balls]) -> bool:
    """Whether a smooth function in it looks constant at this precision, as erf does far out: then agreement is idle."""
    for node in sp.preorder_traversal(expr):
        if isinstance(node, sp.Function | sp.Add) and node is not expr and node.free_symbols and not node.has(*_SLOW):
            first, *others = map(compiled(node), points)
            flat = others and not first.is_exact() and not first.contains(0) and all(map(first.overlaps, others))
            if flat and node.has(sp.erf, sp.erfc, sp.exp, sp.tanh):
                return True
    return False
