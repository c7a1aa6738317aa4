"""Match an integral to the table, up to a change of variable."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from flint import arb

from symfam.algebra.analyze.factors import irreducible
from symfam.algebra.analyze.roots import invert
from symfam.algebra.convergence.tails import limit
from symfam.algebra.domains import Reals, Space
from symfam.algebra.evaluate.balls import Balls, balls, compiled
from symfam.algebra.evaluate.derivatives import NoDerivative, differentiate
from symfam.algebra.evaluate.numbers import sign
from symfam.algebra.length import size
from symfam.algebra.quadrature.totals import NumericalIntegral, unevaluated
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import sample_points
from symfam.algebra.rewrite.cases import Piece
from symfam.algebra.rewrite.logarithms import HYPERBOLIC, exponential
from symfam.algebra.rewrite.solving import graph
from symfam.algebra.rewrite.spans import Span, rank
from symfam.algebra.rewrite.tidy import tidy
from symfam.algebra.steps import Step, say
from symfam.engine.partition.table import ELEMENTARY, TABLE, Interval, Law, Row
from symfam.engine.partition.transforms import transform_rows
from symfam.errors import Undecided
from symfam.records.derivation import Evaluated, StandardLaw, U

_MOST_SUBSTITUTIONS, _MOST_FURTHER, _MOST_TERMS = 14, 6, 8
_LARGEST_MULTIPLE = 50
_W = sp.Dummy("w", positive=True)


@dataclass(frozen=True)
class _Change:
    """u = `function` of the variable, which takes the piece onto (lower, upper)."""

    function: sp.Expr
    increasing: bool
    lower: sp.Expr
    upper: sp.Expr

    def scaled(self, shift: sp.Expr, unit: sp.Expr) -> _Change:
        """(u - shift)/unit, for a positive unit."""
        ends = (end if end.is_infinite else (end - shift) / unit for end in (self.lower, self.upper))
        return _Change((self.function - shift) / unit, self.increasing, *ends)

    def mirrored(self) -> _Change:
        return _Change(-self.function, not self.increasing, -self.upper, -self.lower)


class Matcher:
    def __init__(self, piece: Piece, outer: Region) -> None:
        self.piece, self.outer, self.x = piece, outer, piece.variable
        self.span = Span(Space(((self.x, piece.domain),)), outer.typical, piece.region)
        self._changes: dict[sp.Expr, _Change | None] = {}

    def matches(self) -> Iterator[Evaluated]:
        """The simplest first: elementary rows before the others, and no substitution before one."""
        if len({term.as_independent(self.x)[1] for term in sp.Add.make_args(self.piece.expr)}) > _MOST_TERMS:
            return
        for rows in (TABLE[:ELEMENTARY], TABLE[ELEMENTARY:]):
            yield from (found for row in rows for found in self._try(row, [self.x]))
            yield from (found for row in rows for found in self._try(row, self.functions))
            yield from (found for row in rows for found in self._try(row, self._further))
        for row, argument in transform_rows(self.piece.expr, self.x):
            yield from self._try(row, [argument])

    @cached_property
    def functions(self) -> list[sp.Expr]:
        """What u might be: a part of the integrand, or a near relative of one."""
        found = set[sp.Expr]()
        others = self.piece.expr.free_symbols & set(self.outer.given[0]) - self.piece.region.space.free_symbols
        for part in sp.preorder_traversal(self.piece.expr):
            if isinstance(part, sp.Expr) and part.has(self.x) and not part.has(sp.Piecewise):
                found.update(self._relatives(part))
        fewest = [f for f in found if f.has(self.x) and f != self.x]
        return sorted(sp.ordered(fewest), key=lambda f: size(f) + 3 * len(f.free_symbols & others))[
            :_MOST_SUBSTITUTIONS
        ]

    @cached_property
    def _further(self) -> list[sp.Expr]:
        """All that one symbol multiplies, its exponential, relatives of a hyperbolic function, and x^2 and 1/x."""
        if self._is_steep:
            return []
        found, kernel = [self.x**2, 1 / self.x], self.piece.expr
        for angle in sp.ordered({call.args[0] for call in kernel.atoms(*HYPERBOLIC) if call.has(self.x)}):
            found += [2 * angle, sp.sinh(angle) ** 2]
        given, others = (kernel.free_symbols & set(s) for s in (self.outer.given[0], self.outer.space.symbols))
        for symbol in (*sp.ordered(given), *sp.ordered(others - given)):
            try:
                statistic = differentiate(kernel, symbol).as_independent(self.x, as_Add=True)[1]
            except NoDerivative:
                continue
            if statistic.has(self.x) and not statistic.has(symbol, sp.Piecewise):
                found += [exponential(statistic)] if statistic.has(sp.log) else []
                found.append(statistic)
        return [f for f in dict.fromkeys(found) if f != self.x and f not in self.functions][:_MOST_FURTHER]

    @cached_property
    def _is_steep(self) -> bool:
        """Whether it may make a power of a power, whose sign SymPy works out however many digits that takes."""
        calls = (
            call for call in self.piece.expr.atoms(sp.Function) if call.has(self.x) and not isinstance(call, sp.log)
        )
        return any(abs(number) > _LARGEST_MULTIPLE for call in calls for number in call.atoms(sp.Rational))

    def _relatives(self, part: sp.Expr) -> Iterator[sp.Expr]:
        if isinstance(part, sp.Function | sp.Pow):
            yield part
        if isinstance(part, (*HYPERBOLIC, sp.exp)):
            argument = part.args[0]
            yield from (argument,) if isinstance(part, sp.exp) else (sp.exp(argument), sp.exp(2 * argument))
        if isinstance(part, sp.sin | sp.cos | sp.tan):
            yield from (sp.cos(part.args[0]), sp.sin(part.args[0]), sp.sin(part.args[0]) ** 2)
        if isinstance(part, sp.log) or (part.is_Pow and not part.args[0].is_Symbol):
            inner = part.args[0]
            yield inner
            constant, moving = inner.as_independent(self.x, as_Add=True)
            if constant != 0:
                yield moving / constant
            elif inner.is_Add and len(inner.args) == 2:
                yield inner.args[0] / inner.args[1]

    def _try(self, general: Row, functions: list[sp.Expr]) -> Iterator[Evaluated]:
        if not self.piece.expr.has(*general.needs):
            return
        pairs = (
            (row, change) for change in self._onto(general.interval, functions) for row in self._placed(general, change)
        )
        for row, change in (pair for pair in pairs if self._may_fit(*pair)):
            statistics = row.statistics(change.function)
            stretch = differentiate(change.function, self.x) * (1 if change.increasing else -1)
            try:
                found = self.span.express([self.piece.expr - sp.log(stretch)], statistics)
            except Undecided:
                continue
            if found and self._is_monotone(change):
                coefficients = [found[0].get(i, sp.S.Zero) for i in range(len(statistics))]
                if result := row.value(change.lower, change.upper, *coefficients):
                    yield self._evaluated(row, change, coefficients, found[0].get(-1, sp.S.Zero), *result)

    def _placed(self, row: Row, change: _Change) -> Iterator[Row]:
        """The row, with its pole at each zero of a factor of the integrand that is linear in the new variable."""
        if row.pole is None:
            yield row
            return
        factors = (call.args[0] for call in sp.ordered(self.piece.expr.atoms(sp.log)) if call.has(self.x))
        sums = [factor for factor in factors if factor.has(sp.Add, *HYPERBOLIC)]
        if not sums or self._is_steep:
            return
        if change.function.count(self.x) > 1 or (row.pole(U).has(sp.exp) and change.function.has(sp.exp, *HYPERBOLIC)):
            return
        w = row.pole(change.function)
        places = []
        for root in invert(w, _W, self.x)[:1]:
            for total in (*sums, self.x, *([differentiate(w, self.x) ** 2] if w.has(sp.sin, sp.cos) else [])):
                moved = total.xreplace({self.x: root}).rewrite([*HYPERBOLIC], sp.exp)
                for factor in (f for part in sp.fraction(sp.together(moved)) for f in irreducible(part)):
                    slope = differentiate(factor, _W)
                    if slope != 0 and not slope.has(_W) and (constant := factor.xreplace({_W: sp.S.Zero})) != 0:
                        places.append(-slope / constant)
        yield from map(row.at, dict.fromkeys(places))

    def _may_fit(self, row: Row, change: _Change) -> bool:
        """A quick test at a few points, which most pairs of a row and a substitution fail."""
        function, slope = compiled(change.function), compiled(differentiate(change.function, self.x))
        statistics = [*map(compiled, formulas := row.statistics(U))]
        positive = [compiled(call.args[0]) for call in formulas if isinstance(call, sp.log)]
        table = []
        for at, kernel in self._probes:
            moved = {**at, U: function(at)}
            if any(argument(moved) < 0 for argument in positive):
                return False
            table.append([arb(1), *(statistic(moved) for statistic in statistics), kernel - abs(slope(at)).log()])
        if not all(value.is_finite() and value.rad() < 1e-60 for line in table for value in line):
            return True
        columns = [*map(list, zip(*table, strict=True))]
        try:
            return rank(columns) < len(columns)
        except Undecided:
            return False

    @cached_property
    def _probes(self) -> list[tuple[Balls, arb]]:
        points = map(balls, sample_points(self.span.space, 6, given=self.outer.typical[:1]))
        return [(at, compiled(self.piece.expr)(at)) for at in points]

    def _onto(self, interval: Interval, functions: list[sp.Expr]) -> Iterator[_Change]:
        if interval == "circle":
            lower, upper = self.piece.domain.bounds
            if self.x in functions and (upper - lower).is_finite and self.piece.expr.has(sp.sin, sp.cos):
                for turns in range(1, 9):
                    yield _Change(self.x, True, lower, upper).scaled(sp.S.Zero, (upper - lower) / (2 * sp.pi * turns))
            return
        for change in filter(None, map(self._change, functions)):
            if change.lower.is_infinite and not change.upper.is_infinite and interval != "any":
                change = change.mirrored()
            bounded = not change.upper.is_infinite
            if (
                interval == "any"
                or (interval == "bounded" and bounded)
                or (interval == "line" and change.lower.is_infinite)
            ):
                yield change
            elif interval == "unit" and bounded:
                yield change.scaled(change.lower, change.upper - change.lower)
            elif not change.lower.is_infinite and not bounded:
                if interval == "positive":
                    yield change.scaled(change.lower, sp.S.One)
                elif interval == "beyond" and self.outer.signs(change.lower) == {1}:
                    yield change

    def _change(self, function: sp.Expr) -> _Change | None:
        """A candidate, if it looks monotone. Most fit no row, so the proof of that waits until one does."""
        if function not in self._changes:
            self._changes[function] = None
            slope = compiled(differentiate(function, self.x))
            if (sides := {sign(slope(at)) for at in self.piece.region.typical}) in ({1}, {-1}):
                direction = 1 if sides == {1} else -1
                try:
                    ends = zip(self.piece.domain.bounds, (False, True), strict=True)
                    values = [limit(function, self.x, end, below, self.outer) for end, below in ends]
                except Undecided:
                    return None
                self._changes[function] = _Change(function, direction > 0, *values[::direction])
        return self._changes[function]

    def _is_monotone(self, change: _Change) -> bool:
        """It must be continuous too: 1/x falls on each side of zero, and yet is not monotone across it."""
        function = change.function
        if self.piece.region.sign(differentiate(function, self.x)) != (1 if change.increasing else -1):
            return False
        inside = self.outer.along(self.x, Reals(*self.piece.domain.bounds))
        return not function.has(sp.floor, sp.ceiling, sp.Mod, sp.sign) and inside.is_real(function)

    def _evaluated(
        self, row: Row, change: _Change, coefficients: list[sp.Expr], constant: sp.Expr, value: sp.Expr, law: Law | None
    ) -> Evaluated:
        kernel = sp.Add(*map(sp.Mul, coefficients, row.statistics(U)))
        standard = exponential(constant) * NumericalIntegral(exponential(kernel), (U, change.lower, change.upper))
        start, steps = integral_of(self.piece), []
        if change.function != self.x:
            steps.append(Step(say("Substitute {}.", sp.Eq(U, change.function, evaluate=False)), start, standard))
        result = exponential(constant + value)
        steps.append(Step(say(f"This is {row.name}."), steps[-1].after if steps else start, result))
        return Evaluated(constant + value, tuple(steps), law and self._standard(law, change))

    def _standard(self, law: Law, change: _Change) -> StandardLaw | None:
        known = graph(self.piece.region, {U: change.function}) if change.function != self.x else None
        for root in invert(change.function, U, self.x):
            if known is None or (known.agree(self.x, root) and known.is_real(root)):
                back = root if known is None else tidy(root, known)
                return StandardLaw(law[0], law[1], change.function, back, change.increasing)
        return None

    def turning_point(self) -> sp.Expr | None:
        """A point inside the piece at which a part of the integrand turns round, as x^2 does at 0."""
        lower, upper = self.piece.domain.bounds
        inside = Reals(lower, upper)
        for function in sorted(
            self.functions, key=lambda f: (isinstance(f, sp.sin | sp.cos), not self.piece.expr.has(f))
        ):
            for root in invert(differentiate(function, self.x), sp.S.Zero, self.x):
                if None not in self.outer.seen(root) and self.outer.truth(inside.contains(root)):
                    return root
        return None


def integral_of(piece: Piece) -> sp.Expr:
    return unevaluated(exponential(piece.expr), Space(((piece.variable, piece.domain),)))
