"""Sets of natural parameters, as disjoint unions of strata: open parts of subspaces, cut out by inequalities."""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.analyze.factors import factored, irreducible
from symfam.algebra.claims import presume
from symfam.algebra.contents import symbols_of
from symfam.algebra.deadline import checkpoint
from symfam.algebra.domains import Reals, Space
from symfam.algebra.evaluate.balls import Point, evaluate
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.numbers import as_fraction
from symfam.algebra.prove import POSITIVE, Hypotheses, possible_truths
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import Exact, generic_points
from symfam.algebra.steps import say
from symfam.errors import Undecided

Row = dict[sp.Expr, Fraction]
"""A linear function, from each unknown (and 1) to its coefficient."""


@dataclass(frozen=True)
class Stratum:
    """Where each symbol of `equations` has its value, and each of `positive`, which name none of them, is positive."""

    equations: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()
    positive: tuple[sp.Expr, ...] = ()

    def on(self, expr: sp.Basic) -> sp.Basic:
        return expr.xreplace(dict(self.equations))

    @property
    def subspace(self) -> Boolean:
        return sp.And(*(sp.Eq(symbol, value) for symbol, value in self.equations))

    def beyond(self, other: Stratum) -> Stratum:
        """Only the conditions that the other does not make already."""
        equations = tuple(equation for equation in self.equations if equation not in other.equations)
        return Stratum(equations, tuple(expr for expr in self.positive if expr not in other.positive))


@lru_cache(maxsize=1 << 10)
def _coefficients(expr: sp.Expr, symbols: frozenset[sp.Symbol]) -> dict[sp.Expr, sp.Expr]:
    terms: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(expr if expr.is_Atom else sp.expand_mul(expr)):
        coefficient, unknown = term.as_independent(*symbols, as_Add=False) if symbols else (term, sp.S.One)
        terms[unknown] = terms.get(unknown, 0) + coefficient
    return terms


def _number(coefficient: sp.Expr, constants: Point) -> Fraction:
    if coefficient.is_Rational:
        return Fraction(coefficient.p, coefficient.q)
    return as_fraction(evaluate(coefficient, constants))


class Strata:
    """Operations on strata in `symbols`. Any other symbol is a constant of `constants`, whose points are `generic`."""

    def __init__(self, symbols: Sequence[sp.Symbol], constants: Region, generic: Sequence[Point]) -> None:
        self.symbols, self.constants, self.generic = tuple(symbols), constants, generic

    def restrict(
        self, stratum: Stratum, positive: Iterable[sp.Expr] = (), zero: Iterable[sp.Expr] = ()
    ) -> Stratum | None:
        """The part of the stratum that meets further conditions, or None if that is empty."""
        checkpoint()
        equations = dict(stratum.equations)
        for expr in zero:
            expr = self._normal(expr.xreplace(equations), ())
            if expr != 0:
                if not expr.free_symbols & set(self.symbols):
                    return None
                symbol, value = self._solved(expr)
                equations = {s: v.xreplace({symbol: value}) for s, v in equations.items()} | {symbol: value}
        kept: list[sp.Expr] = []
        for expr in (*stratum.positive, *positive):
            expr = self._normal(expr.xreplace(equations), kept)
            if expr.has(sp.nan, sp.zoo) or (expr.is_number and not expr.is_positive):
                return None
            if not expr.is_number and expr not in kept:
                kept.append(expr)
        if not self._feasible(kept):
            return None
        for expr in list(kept):
            others = [other for other in kept if other != expr]
            if others and self._linear(expr) and not self._feasible([*others, -expr]):
                kept = others
        return Stratum(tuple(sorted(equations.items(), key=lambda item: self.symbols.index(item[0]))), tuple(kept))

    def cases(self, stratum: Stratum, positive: Sequence[sp.Expr] = (), zero: Sequence[sp.Expr] = ()) -> list[Stratum]:
        """As `restrict`, for conditions that may be products: each pattern of signs of the factors is a case."""
        if not zero and not positive:
            return [stratum]
        wanted, expr = (0, zero[0]) if zero else (1, positive[0])
        rest = (positive, zero[1:]) if zero else (positive[1:], zero)
        expr = self._normal(stratum.on(expr), stratum.positive)
        factors = [factor for factor in irreducible(expr) if factor.has(*self.symbols)]
        if len(factors) < 2:
            parts = [self.restrict(stratum, [expr]) if wanted else self.restrict(stratum, zero=[expr])]
            return [case for part in parts if part for case in self.cases(part, *rest)]
        found = []
        first = min(factors, key=sp.count_ops)
        for part in (
            self.restrict(stratum, [first]),
            self.restrict(stratum, [-first]),
            self.restrict(stratum, zero=[first]),
        ):
            if part is not None:
                side = next((s for s in (1, -1) if self.restrict(part, [s * first])), 0)
                powers = (factor.as_base_exp() for factor in sp.Mul.make_args(factored(expr)))
                reduced = sp.Mul(*((sp.Integer(side) if base == first else base) ** power for base, power in powers))
                if not reduced.has(sp.nan, sp.zoo):
                    found += self.cases(
                        part, [reduced, *rest[0]] if wanted else rest[0], rest[1] if wanted else [reduced, *rest[1]]
                    )
        return found

    def intersect(self, first: Sequence[Stratum], second: Sequence[Stratum]) -> list[Stratum]:
        met = (self.restrict(a, b.positive, [s - v for s, v in b.equations]) for a in first for b in second)
        return [stratum for stratum in met if stratum is not None]

    def _linear(self, expr: sp.Expr) -> bool:
        return all(unknown.is_Atom for unknown in self._terms(expr))

    def _normal(self, expr: sp.Expr, positive: Sequence[sp.Expr]) -> sp.Expr:
        """An expression of the same sign, without the factors whose sign is known."""
        if expr.is_number:
            return expr
        result = sp.S.One
        for factor in sp.Mul.make_args(factored(expr)):
            base, power = factor.as_base_exp()
            if not factor.free_symbols & set(self.symbols):
                signs = self.constants.signs(factor)
                result *= next(iter(signs)) if signs in ({1}, {-1}, {0}) else factor
            elif factor.is_positive or (base in positive and factor != expr and factor != -expr):
                continue
            elif -base in positive and power.is_Integer and factor != expr and factor != -expr:
                result *= (-1) ** (power % 2)
            else:
                result *= base if power.is_odd else factor
        return result

    def _solved(self, expr: sp.Expr) -> tuple[sp.Symbol, sp.Expr]:
        slopes = [(symbol, differentiate(expr, symbol)) for symbol in reversed(self.symbols) if expr.has(symbol)]
        linear = [(symbol, slope) for symbol, slope in slopes if not slope.has(symbol)]
        if not linear:
            raise Undecided(f"The part of the boundary of the natural space where {expr} = 0 could not be solved for.")
        symbol, slope = min(linear, key=lambda item: len(item[1].free_symbols & set(self.symbols)))
        return symbol, -expr.xreplace({symbol: sp.S.Zero}) / slope

    def _terms(self, expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
        """Each product of symbols counts as an unknown of its own, which can only make a system look more feasible."""
        return _coefficients(expr, symbols_of(expr).intersection(self.symbols))

    def _rows(self, positive: Iterable[sp.Expr], constants: Point) -> list[Row]:
        return [{u: _number(c, constants) for u, c in self._terms(expr).items()} for expr in positive]

    def _feasible(self, positive: Sequence[sp.Expr]) -> bool:
        """False only where that is proved, for all values of the constants, or is on record."""
        if any(_interior_point(self._rows(positive, constants), None) is not None for constants in self.generic):
            return True
        if all(c.is_Rational for expr in positive for c in self._terms(expr).values()):
            return False
        known = self.constants.hypotheses
        for expr in positive:
            known = known.assuming(expr, POSITIVE)
        if not possible_truths(sp.true, False, known):
            return False
        points = self.constants.points(sp.Tuple(*(sp.Abs(c) for e in positive for c in self._terms(e).values())))
        if any(_interior_point(self._rows(positive, constants), None) is not None for constants in points):
            return True
        return not presume(say("{} never holds", sp.And(*(expr > 0 for expr in positive))))

    def region(self, stratum: Stratum, variables: Space, count: int = 12) -> Region:
        """The variables and constants, over some points of the stratum."""
        if not (points := self.points(stratum, count)):
            raise Undecided("No point could be found in a part of the natural parameter space.")
        constants, natural = self.constants.space, Space(tuple((symbol, Reals()) for symbol in self.symbols))
        known = Hypotheses(natural, tuple((expr, POSITIVE) for expr in stratum.positive), stratum.equations)
        if sp.Tuple(*stratum.positive, *dict(stratum.equations).values()).free_symbols - set(self.symbols):
            return Region(variables, points, replace(known, space=constants + natural))
        return Region(constants + variables, [{s: point[s] for s in self.symbols} for point in points], known)

    def points(self, stratum: Stratum, count: int, seed: int = 0) -> list[Exact]:
        """Points well inside the stratum, each with values for the constants."""
        rng, found = random.Random(seed), list[Exact]()
        linear = [expr for expr in stratum.positive if self._linear(expr)]
        free = [symbol for symbol in self.symbols if symbol not in dict(stratum.equations)]
        generic = self._generic_within(stratum)
        for attempt in range(100 * count):
            constants = generic[attempt % len(generic)]
            inner = _interior_point(self._rows(linear, constants), rng)
            if inner is not None:
                point = {**constants, **{s: sp.Rational(inner.get(s) or _between(None, None, rng)) for s in free}}
                margin = 0.3 if attempt < 60 * count else 0
                if all(evaluate(e, point) > (0 if e in linear else margin) for e in stratum.positive):
                    found.append(point | {symbol: value.xreplace(point) for symbol, value in stratum.equations})
                    if len(found) == count:
                        break
        return found

    def _generic_within(self, stratum: Stratum) -> Sequence[Point]:
        """Values of the constants. A condition on them alone may exclude the generic ones."""
        own = [expr for expr in stratum.positive if not expr.has(*self.symbols)]
        if all(evaluate(expr, at) > 0 for expr in own for at in self.generic):
            return self.generic
        allowed = self.constants.space + Space((), sp.And(*(expr > 0 for expr in own)))
        return generic_points(allowed, 5, integers=4) or self.generic

    def as_boolean(self, strata: Sequence[Stratum]) -> Boolean:
        """The union. An inequality is closed where all the faces that this adds are among the strata."""
        left, cells = sorted(strata, key=lambda stratum: len(stratum.equations)), []
        while left:
            cell = left.pop(0)
            covered, kinds = [cell], dict.fromkeys(cell.positive, sp.Gt)
            for expr in filter(self._linear, cell.positive if left else ()):
                opened = (
                    replace(s, positive=tuple(e for e in s.positive if e != self._normal(s.on(expr), ())))
                    for s in covered
                )
                faces = [face for stratum in opened if (face := self.restrict(stratum, zero=[expr]))]
                matches = [
                    next((s for s in left if s.equations == f.equations and {*s.positive} == {*f.positive}), None)
                    for f in faces
                ]
                if faces and all(matches):
                    covered, kinds[expr] = covered + faces, sp.Ge
                    left = [stratum for stratum in left if stratum not in matches]
            kinds |= {symbol - value: sp.Eq for symbol, value in cell.equations}
            cells.append(sp.And(*(self._relation(expr, kind) for expr, kind in kinds.items())))
        return sp.Or(*cells)

    def _relation(self, expr: sp.Expr, kind: type) -> Boolean:
        """With the natural parameters on the left: eta > -1."""
        constant, moving = expr.as_independent(*self.symbols, as_Add=True)
        if moving == 0:
            return kind(expr, 0)
        content, moving = moving.primitive()
        terms = sp.Add.make_args(moving)
        if all(term.could_extract_minus_sign() for term in terms):
            return {sp.Gt: sp.Lt, sp.Ge: sp.Le}.get(kind, kind)(-moving, constant / content)
        return kind(moving, -constant / content)


def _interior_point(rows: list[Row], rng: random.Random | None) -> Row | None:
    """A point at which every row is positive, or None, by Fourier-Motzkin elimination."""
    unknown = next((u for row in rows for u, c in row.items() if u != 1 and c), None)
    if unknown is None:
        return {sp.S.One: Fraction(1)} if all(row.get(sp.S.One, 0) > 0 for row in rows) else None
    scaled = [({u: c / abs(row[unknown]) for u, c in row.items()}) for row in rows if row.get(unknown)]
    lows, highs = ([row for row in scaled if row[unknown] == side] for side in (1, -1))
    pairs = [{u: low.get(u, Fraction()) + high.get(u, 0) for u in {**low, **high}} for low in lows for high in highs]
    point = _interior_point([row for row in rows if not row.get(unknown)] + pairs, rng)
    if point is None or rng is None:
        return point
    for other in dict.fromkeys(u for row in scaled for u in row if u not in point and u != unknown):
        point[other] = _between(None, None, rng)
    rests = [[sum(c * point[u] for u, c in row.items() if u != unknown) for row in side] for side in (lows, highs)]
    point[unknown] = _between(max((-r for r in rests[0]), default=None), min(rests[1], default=None), rng)
    return point


def _between(lower: Fraction | int | None, upper: Fraction | int | None, rng: random.Random) -> Fraction:
    size = Fraction(rng.randint(500, 2500), 1009)
    if lower is None:
        return rng.choice((-size, size)) * Fraction(2, 3) if upper is None else upper - size
    return lower + size if upper is None else lower + (upper - lower) * Fraction(rng.randint(300, 700), 1009)
