"""Integrals and sums of an expression with periodic parts.

A bound in which nothing repeats shows where the mass can be, and there every step is marked. Where the steps are too
many, the sum over all periods at one phase is smooth, and is itself summed or integrated over the phases.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import sympy as sp
from flint import arb

from symfam.algebra.analyze.features import (
    TooManySteps,
    along,
    clean_period,
    crossings,
    in_order,
    located,
    scan,
    steady_crossings,
)
from symfam.algebra.analyze.periods import at_phase, bounds, phase, waves
from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.quadrature.smooth import (
    Function,
    Unsettled,
    marked_total,
    peak_places,
    plain_total,
    whole_above,
    whole_below,
)

# In evaluations: what a step costs, and the costs above which periods are summed first, and nothing is tried.
_STEP_COST, _WORTH_PERIODS, _HOPELESS = 150, 60_000, 400_000
_STEPS_AT_ONCE = 16
# Past here, a bound with no value has overflowed on its way to zero.
_OVERFLOW = 1e18
_START = sp.Dummy("start", real=True)


class _Stretch(NamedTuple):
    """From `lower` up to `upper`, the expression has at most about this `mass`, and takes about so many `steps`."""

    mass: arb
    steps: float
    lower: arb
    upper: arb


@dataclass
class PeriodicTotal:
    """`shape` holds the terms that make the features. `function` evaluates `expr`, and `spend` counts other work."""

    expr: sp.Expr
    shape: sp.Tuple
    x: sp.Symbol
    at: Balls
    discrete: bool
    digits: int
    kinks: Sequence[arb]
    function: Function
    spend: Callable[[int], None]

    def over(self, lower: arb, upper: arb) -> arb:
        # Like a stretch of reals, a run of integers is taken without its upper end.
        stop = upper + int(self.discrete)
        try:
            if (stop - lower).is_finite() and self.cost(self.steps(lower, stop), stop - lower) < _WORTH_PERIODS:
                return self.step_by_step(lower, stop, arb(0))
            steady = steady_crossings(self.shape, self.x, (self.x,))
            marks = located(steady, self.x, lower, upper, self.at, lambda: scan(lower, upper))
            cells = self.cells(lower, stop, marks)
            slight = sum((cell.mass for cell in cells if cell.mass.is_finite()), arb(0)) * 10.0**-self.digits
            cost = sum(self.cost(cell.steps, cell.upper - cell.lower) for cell in cells if not cell.mass <= slight)
            length = clean_period(self.shape, self.x, self.discrete) if cost > _WORTH_PERIODS else None
            if length is not None and length.free_symbols <= self.at.keys():
                return self.by_periods(lower, upper, compiled(length)(self.at))
            if cost > _HOPELESS:
                raise Unsettled
            return self.heaviest_first(cells)
        except TooManySteps as error:
            raise Unsettled from error

    @cached_property
    def phases(self) -> list[sp.Expr]:
        found = (sp.S(phase(wave)) for wave in waves(self.shape, self.x))
        return [part for part in dict.fromkeys(found) if part.free_symbols <= {self.x, *self.at}]

    @cached_property
    def extremes(self) -> list[Function]:
        return [along(side, self.x, self.at) for side in bounds(self.expr, (self.x,))]

    def bound(self, place: arb) -> arb:
        self.spend(2)
        sizes = [abs(side(place)) for side in self.extremes]
        if all(size.is_finite() for size in sizes):
            return max(size.upper() for size in sizes)
        return arb(0) if abs(place) > _OVERFLOW else arb.pos_inf()

    def inner_points(self, lower: arb, upper: arb, count: int) -> list[arb]:
        margin = (upper - lower) * 10.0 ** (-self.digits - 10)
        return [lower + margin + (upper - lower - 2 * margin) * k / count for k in range(count + 1)]

    def steps(self, lower: arb, upper: arb) -> float:
        points = self.inner_points(lower, upper, 4)
        values = ([along(part, self.x, self.at)(place) for place in points] for part in self.phases)
        count = sum(float(abs(b - a)) for row in values for a, b in pairwise(row))
        return math.inf if math.isnan(count) else count

    def cost(self, steps: float, length: arb) -> float:
        return min(_STEP_COST * steps, float(length) if self.discrete else math.inf)

    def cell(self, lower: arb, upper: arb) -> _Stretch:
        height = max(map(self.bound, self.inner_points(lower, upper - int(self.discrete), 2)))
        return _Stretch((height * (upper - lower)).mid(), self.steps(lower, upper) if height > 0 else 0, lower, upper)

    def cells(self, lower: arb, upper: arb, marks: list[arb]) -> list[_Stretch]:
        """Cells in which the bound is monotone. An infinite tail is one whose mass is that of the cell before it."""
        places = [*scan(lower, upper), *marks, *self.kinks, arb(0)]
        places += [p for a, b in pairwise([lower, *marks, upper]) for p in peak_places(self.bound, a, b)]
        if self.discrete:
            places = [place.mid().floor() + step for place in places for step in (0, 1)]
        edges = [lower, *in_order(places, lower, upper), upper]
        cells = [self.cell(a, b) for a, b in pairwise(edges) if (b - a).is_finite()]
        ends = ((lower, cells[0]), (upper, cells[-1]))
        return cells + [_Stretch(cell.mass, math.inf, lower, upper) for end, cell in ends if not end.is_finite()]

    def heaviest_first(self, cells: list[_Stretch]) -> arb:
        """Cell after cell, until all that are left together could not change the result."""
        result, size = arb(0), arb(0)
        while cells:
            cells.sort(key=lambda cell: cell.mass)
            floor = (size * 10.0 ** (-self.digits - 1)).mid()
            if sum(cell.mass for cell in cells) <= floor:
                break
            _, steps, lower, upper = cells.pop()
            if not (upper - lower).is_finite():
                raise Unsettled
            if self.cost(steps, upper - lower) > _STEP_COST * _STEPS_AT_ONCE:
                middle = self.middle(lower, upper)
                cells += [self.cell(lower, middle), self.cell(middle, upper)]
            else:
                part = self.step_by_step(lower, upper, floor / 100)
                result, size = result + part, size + abs(part)
                if not part.is_finite():
                    raise Unsettled
        return result

    def middle(self, lower: arb, upper: arb) -> arb:
        self.spend(_STEP_COST)
        middle = ((lower + upper) / 2).mid()
        return middle.floor() if self.discrete else middle

    def step_by_step(self, lower: arb, upper: arb, floor: arb) -> arb:
        steps, last = self.steps(lower, upper), upper - int(self.discrete)
        if self.discrete and upper - lower <= _STEP_COST * (steps + 1):
            counts = range(int(whole_above(lower)), int(whole_below(last)) + 1)
            return sum((self.function(arb(k)) for k in counts), arb(0))
        if steps > _STEPS_AT_ONCE:
            middle = self.middle(lower, upper)
            return self.step_by_step(lower, middle, floor) + self.step_by_step(middle, upper, floor)
        return marked_total(self.function, lower, last, self.marks(lower, upper), self.discrete, self.digits, floor)

    def marks(self, lower: arb, upper: arb) -> list[arb]:
        """Every feature in a stretch of few steps. Among integers, also those at its very ends."""
        a, b = lower - int(self.discrete), upper + int(self.discrete)
        points = self.inner_points(a, b, 8)
        if not abs(b) < 4 * abs(a) or not abs(a) < 4 * abs(b) or a * b < 0:
            points += scan(a, b)
        parts = crossings(self.shape, self.x)
        found = located(parts, self.x, a, b, self.at, lambda: points, self.phases)
        self.spend(len(parts) * len(points) + _STEP_COST // 2 * len(found))
        return in_order(found, a, b, exact=self.kinks)

    def by_periods(self, lower: arb, upper: arb, length: arb) -> arb:
        steady = crossings(at_phase(self.shape, self.x, _START), self.x)
        fixed = located(steady, self.x, lower, upper, {**self.at, _START: length / 3}, lambda: scan(lower, upper))
        value, point = compiled(at_phase(self.expr, self.x, _START)), dict(self.at)

        def all_periods(start: arb) -> arb:
            def term(k: arb) -> arb:
                self.spend(1)
                point[_START], point[self.x] = start, start + k * length
                return value(point)

            first, last, *marks = ((place - start) / length for place in (lower, upper, *fixed))
            return (marked_total if marks else plain_total)(term, first, last, marks, True, self.digits + 1)

        if self.discrete and length < _STEP_COST:
            return sum((all_periods(arb(r)) for r in range(int(whole_below(length)))), arb(0))
        if self.steps(arb(0), length) > _STEPS_AT_ONCE:
            raise Unsettled
        moved = [p - length * (p / length).mid().floor() for p in (lower, upper, *fixed) if p.is_finite()]
        marks = in_order(self.marks(arb(0), length), arb(-int(self.discrete)), length + int(self.discrete), moved)
        return marked_total(all_periods, arb(0), length - int(self.discrete), marks, self.discrete, self.digits)
