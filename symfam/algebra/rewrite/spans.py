"""Affine relations among functions on a space: suggested by their values, then made exact and proved.

Independence needs no more than values, since a pivot that excludes zero is certain.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sympy as sp
from flint import arb

from symfam.algebra.analyze.factors import factored
from symfam.algebra.claims import Answer, Proved, Refuted, Unknown, accepted
from symfam.algebra.domains import Space
from symfam.algebra.evaluate.balls import Balls, Point, balls, compiled, evaluate
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.numbers import close, rational
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import covering_points, enumerate_points, sample_points, simple_points
from symfam.algebra.rewrite.forms import ONE, linear_form
from symfam.algebra.rewrite.logarithms import HYPERBOLIC
from symfam.algebra.rewrite.tidy import tidy
from symfam.algebra.steps import say
from symfam.errors import Undecided

_ENUMERATED = 4096
_BROKEN = (sp.floor, sp.ceiling, sp.Mod, sp.Piecewise, sp.Abs, sp.sign, sp.Heaviside)
Combination = dict[int, sp.Expr]
"""From the index of a function to its coefficient; the index -1 stands for the constant function."""


class RowReduction:
    """Gaussian elimination on vectors of balls, one at a time. A pivot is certainly not zero.

    A vector is dependent if what is left of it is zero to so many `digits`.
    """

    def __init__(self, digits: int = 25) -> None:
        self.tolerance = arb(10) ** -digits
        self.rows: list[tuple[int, list[arb], dict[int, arb]]] = []

    def reduce(self, vector: list[arb]) -> tuple[list[arb], dict[int, arb]]:
        """What is left of the vector, and the combination of earlier ones that was taken from it."""
        taken: dict[int, arb] = {}
        for pivot, row, makeup in self.rows:
            share = vector[pivot]
            if not share.is_zero():
                vector = [value - share * entry for value, entry in zip(vector, row, strict=True)]
                for index, weight in makeup.items():
                    taken[index] = taken.get(index, 0) + share * weight
        return vector, taken

    def add(self, index: int, vector: list[arb]) -> dict[int, arb] | None:
        """Keep an independent vector; of a dependent one, return its combination."""
        rest, taken = self.reduce(vector)
        candidates = [i for i, value in enumerate(rest) if not value.contains(0)]
        if not candidates:
            scale = max((abs(value).upper() for value in vector), default=arb(0))
            if not all(value.rad() <= (1 + scale) * self.tolerance for value in rest):
                raise Undecided("Precision ran out while testing the statistics for affine relations.")
            return {i: weight for i, weight in taken.items() if not weight.contains(0)}
        pivot = max(candidates, key=lambda i: abs(rest[i].mid()))
        makeup = {index: 1 / rest[pivot]} | {i: -weight / rest[pivot] for i, weight in taken.items()}
        self.rows.append((pivot, [value / rest[pivot] for value in rest], makeup))
        return None


def rank(vectors: Sequence[list[arb]]) -> int:
    elimination = RowReduction()
    return sum(elimination.add(index, vector) is None for index, vector in enumerate(vectors))


@dataclass(frozen=True)
class Span:
    """Functions on `space`. Other symbols are generic: a relation must hold on all of `region`.

    `generic` has values of those symbols, and `witnesses` points at which a supposed relation has failed.
    """

    space: Space
    generic: Sequence[Point]
    region: Region
    witnesses: tuple[Point, ...] = ()

    def points(self, functions: Sequence[sp.Expr], given: Point) -> list[Point]:
        """Points that tell the functions apart, at which all have values."""
        points = enumerate_points(self.space, _ENUMERATED, given)
        if points is None:
            points = covering_points(self.space, 2 * len(functions) + 6, functions, given=[given])
            if any(function.has(*_BROKEN) for function in functions):
                far = sample_points(self.space, 24, given=[given], wide=True)
                points += [p for p in far if all(abs(evaluate(f, p)) < 1e40 for f in functions)]
                whole, region = sp.Tuple(*functions), Region(self.space, context=self.region.context)
                points = [p for p in points if not region.is_on_a_jump(whole, balls(p))]
        own = self.space.symbols
        further = ({**given, **{x: witness[x] for x in own}} for witness in self.witnesses)
        return [*points, *(point for point in further if evaluate(self.space.as_boolean(), point))]

    def relations(self, functions: Sequence[sp.Expr], presuming: bool = True) -> dict[int, Combination]:
        """For each function that is an affine combination of earlier ones, that combination.

        A relation that is neither proved nor refuted goes on record if `presuming`, and is otherwise `Undecided`.
        """
        span = self
        for _ in range(2 * len(functions) + 2):
            found, open_ = span._suggested(functions), {}
            for index, combination in found.items():
                total = sp.Add(*(c * [*functions, ONE][i] for i, c in combination.items()))
                answer = self._judged(functions[index], total, presuming)
                if isinstance(answer, Refuted) and answer.witness:
                    break
                if not isinstance(answer, Proved):
                    open_[index] = answer, say("{} equals {}", functions[index], total)
            else:
                if open_ and self._slopes_differ([f for i, f in enumerate(functions) if i in open_ or i not in found]):
                    return {index: combination for index, combination in found.items() if index not in open_}
                if all(accepted(*doubt) for doubt in open_.values()):
                    return found
                break
            span = span._through(answer.witness)
        raise Undecided(f"Whether {', '.join(map(str, functions))} are affinely independent could not be settled.")

    def _judged(self, first: sp.Expr, second: sp.Expr, presuming: bool) -> Answer:
        """Evidence takes long to gather, so that is done only where it can be used."""
        if presuming:
            return self.region.equal(first, second)
        return Proved() if self.region.agree(first, second) else Unknown(supported=False)

    def _through(self, witness: Point) -> Span:
        others = {symbol: witness.get(symbol, value) for symbol, value in self.generic[0].items()}
        return replace(self, generic=[others, *self.generic], witnesses=(*self.witnesses, witness))

    def _slopes_differ(self, functions: Sequence[sp.Expr]) -> bool:
        """Independence by derivatives, which show a function that is constant to within the precision."""
        moving = [x for x, domain in self.space.entries if not domain.discrete]
        points = [*map(balls, self.points(functions, self.generic[0]))]
        slopes = [[factored(differentiate(f.rewrite([*HYPERBOLIC], sp.exp), x)) for f in functions] for x in moving]
        table = [[compiled(slope)(at) for slope in own] for own in slopes for at in points]
        rows = [row for row in table if all(value.is_finite() for value in row)]
        return bool(rows) and rank([*map(list, zip(*rows, strict=True))]) == len(functions)

    def _suggested(self, functions: Sequence[sp.Expr], atomic: bool = False) -> dict[int, Combination]:
        found = self._numerical(functions, self.generic[0])
        if not found:
            return {}
        others = sp.Tuple(*functions).free_symbols | self.space.free_symbols
        again = self._numerical(functions, self._unlike_first()) if others - set(self.space.symbols) else found
        exact = {}
        for index in sorted(found.keys() & again.keys()):
            pairs = {
                i: [both[index].get(i, arb(0)) for both in (found, again)] for i in {**found[index], **again[index]}
            }
            known = {i: _recognized(a) for i, (a, b) in pairs.items() if close(a, b)}
            known = {i: value for i, value in known.items() if value is not None}
            if len(known) < len(pairs):
                rest = functions[index] - sp.Add(*(c * functions[i] for i, c in known.items() if i >= 0))
                used = [i for i in pairs if i >= 0 and i not in known]
                try:
                    known |= zip([-1, *used], self._exact(rest, [functions[i] for i in used], atomic), strict=True)
                except Undecided:
                    # Constants that switch a function off say nothing of its coefficient. The relation is judged later.
                    known = {i: _recognized(a) for i, a in min(found, again, key=len)[index].items()}
                    if len(found) == len(again) or None in known.values():
                        raise
            exact[index] = {i: c for i, c in known.items() if c != 0}
        return exact

    def express(self, targets: Sequence[sp.Expr], basis: Sequence[sp.Expr]) -> list[Combination] | None:
        """Each target as an affine combination of the basis, proved; None if one of them is certainly not."""
        functions = [*basis, *targets]
        wanted = range(len(basis), len(functions))
        if not self._numerical(functions, self.generic[0]).keys() >= set(wanted):
            return None
        found = self.relations(functions, presuming=False)
        return [found[index] for index in wanted] if found.keys() >= set(wanted) else None

    def seems_dependent(self, functions: Sequence[sp.Expr], given: Point) -> bool:
        """Whether sampled points satisfy an affine relation, at these values of the other symbols."""
        try:
            return bool(self._numerical(functions, given))
        except Undecided:
            return False

    def _unlike_first(self) -> Point:
        """The generic point that shares the fewest values with the first, so that no constant passes for a number."""
        first = balls(self.generic[0])
        return min(self.generic, key=lambda other: sum(v.overlaps(first[s]) for s, v in balls(other).items()))

    def _numerical(self, functions: Sequence[sp.Expr], given: Point) -> dict[int, dict[int, arb]]:
        rows = self._values(functions, [*map(balls, self.points(functions, given))])
        elimination, found = RowReduction(), {}
        elimination.add(-1, [arb(1)] * len(rows))
        for index in range(len(functions)):
            if (combination := elimination.add(index, [row[index] for row in rows])) is not None:
                found[index] = combination
        return found

    @staticmethod
    def _values(functions: Sequence[sp.Expr], points: Sequence[Balls]) -> list[list[arb]]:
        evaluators = [*map(compiled, functions)]
        table = ([function(at) for function in evaluators] for at in points)
        rows = [row for row in table if all(value.is_finite() for value in row)]
        if 2 * len(rows) < len(points) or not rows:
            raise Undecided("A statistic or its coefficient could not be evaluated on much of its domain.")
        return rows

    def _exact(self, target: sp.Expr, basis: list[sp.Expr], atomic: bool) -> list[sp.Expr]:
        """The constant and the coefficients, by comparing atoms; among atoms, by comparing exact values."""
        functions = [ONE, *basis, target]
        equations = self._by_values(functions) if atomic else self._by_atoms(functions)
        elimination, chosen = RowReduction(), list[list[sp.Expr]]()
        for equation in equations:
            values = [evaluate(entry, self.generic[0]) for entry in equation[:-1]]
            if all(value.is_finite() for value in values) and elimination.add(len(chosen), values) is None:
                chosen.append(equation)
                if len(chosen) == len(basis) + 1:
                    break
        solution = _solved(chosen, self.region)
        if len(solution) != len(basis) + 1:
            raise Undecided(f"{target} seems to be an affine function of {basis}, but its coefficients were not found.")
        return solution

    def _by_atoms(self, functions: list[sp.Expr]) -> list[list[sp.Expr]]:
        forms = [linear_form(function, self.space.symbols, self.region) for function in functions]
        atoms = list(sp.ordered({atom for form in forms for atom in form} - {ONE}))
        rows = {i: [form.get(atom, sp.S.Zero) for form in forms] for i, atom in [*enumerate(atoms), (-1, ONE)]}
        for index, combination in self._suggested(atoms, atomic=True).items():
            moved = rows.pop(index)
            for other, weight in combination.items():
                rows[other] = [kept + weight * entry for kept, entry in zip(rows[other], moved, strict=True)]
        return list(rows.values())

    def _by_values(self, functions: list[sp.Expr]) -> list[list[sp.Expr]]:
        """Values at simple points, which may name the generic symbols through the bounds."""
        points = simple_points(self.space, 3 * len(functions) + 2)
        equations = [[function.xreplace(point) for function in functions] for point in points]
        return [equation for equation in equations if not sp.Tuple(*equation).has(sp.nan, sp.zoo, sp.oo, -sp.oo)]


def _recognized(value: arb) -> sp.Expr | None:
    """A number as a fraction, a fraction of a familiar constant, or the logarithm of a fraction."""
    for unit in (ONE, sp.log(2), sp.pi, 1 / sp.pi, sp.sqrt(2)):
        if (share := rational(value / evaluate(unit))) is not None:
            return share * unit
    argument = rational(value.exp()) if abs(value) < 20 else None
    return None if argument is None else sp.log(argument)


def _solved(equations: list[list[sp.Expr]], region: Region) -> list[sp.Expr]:
    """Gauss-Jordan elimination on a square system, whose last column is the right-hand side."""
    rows = [list(equation) for equation in equations]
    for column in range(len(rows)):
        usable = [i for i in range(column, len(rows)) if region.seen(rows[i][column]) - {0}]
        if not usable:
            return []
        rows.insert(column, rows.pop(min(usable, key=lambda i: sp.count_ops(rows[i]))))
        rows[column] = [entry / rows[column][column] for entry in rows[column]]
        for i, row in enumerate(rows):
            if i != column and row[column] != 0:
                rows[i] = [entry - row[column] * other for entry, other in zip(row, rows[column], strict=True)]
    return [tidy(row[-1], region) for row in rows]
