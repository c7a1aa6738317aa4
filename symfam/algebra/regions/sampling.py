"""Seeded exact points of a space, with some in every cell between the landmarks of given expressions."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import Any

import sympy as sp
from flint import arb

from symfam.algebra.analyze.roots import landmarks
from symfam.algebra.contents import symbols_of
from symfam.algebra.deadline import checkpoint
from symfam.algebra.domains import Domain, Finite, Space
from symfam.algebra.evaluate.balls import Balls, Point, balls, compiled, evaluate
from symfam.algebra.evaluate.numbers import as_fraction
from symfam.algebra.evaluate.precision import precisely

Exact = dict[sp.Symbol, sp.Expr]

_DECADES, _MOST_CRITICAL = 5, 12


@precisely
def sample_points(
    space: Space,
    count: int,
    *,
    given: Sequence[Point] = ({},),
    around: Sequence[sp.Basic] = (),
    wide: bool = False,
    seed: int = 0,
    integers: tuple[int, int] | None = None,
) -> list[Exact]:
    """Up to `count` points, each extending one of `given`; fewer only where the space is empty or hard to hit.

    Values are of order one, or over ten decades if `wide`. An integer lies `integers` steps from its end.
    """
    rng, steps = random.Random(seed), integers or (0, max(8, count))
    crowd = Counter(s for _, domain in space.entries for bound in domain.bounds for s in bound.free_symbols)
    marks = space_landmarks(space, (*around, space.condition))
    axes = [_SymbolSampler(symbol, domain, marks[symbol], crowd[symbol]) for symbol, domain in space.entries]
    inside = compiled(space.condition)
    points: list[Exact] = []
    for attempt in range(20 * count + 60):
        checkpoint()
        point = dict(given[attempt % len(given)])
        for axis in axes:
            turn = attempt // len(given) + attempt % len(given) if len(axes) == 1 else rng.randrange(10**6)
            value = axis.draw(point, turn, rng, wide or attempt > 10 * count + 30, steps)
            if value is None:
                break
            point[axis.symbol] = value
        else:
            if space.condition is sp.true or inside(balls(point)):
                points.append(point)
                if len(points) == count:
                    break
    return points


def covering_points(space: Space, count: int, around: Sequence[sp.Basic], **options: Any) -> list[Exact]:
    """At least `count` points, and enough to meet every cell of the expressions several times."""
    each = 12 if any(domain.discrete for _, domain in space.entries) else 4
    cells = math.prod(2 * len(marks) + 1 for marks in space_landmarks(space, tuple(around)).values())
    return sample_points(
        space, count + min(each * (cells - 1), 1200 // max(len(space.entries), 3)), around=around, **options
    )


def simple_points(space: Space, count: int, given: Point | None = None) -> list[Exact]:
    """Up to `count` points that are easy to read, for witnesses."""
    points = []
    for k in range(count):
        point = dict(given or {})
        for position, (symbol, domain) in enumerate(space.entries):
            point[symbol] = domain.xreplace(point).simple_point(k * (position + 1) % count)
        points.append(point)
    inside = space.as_boolean()
    return [p for p in points if not inside.free_symbols <= p.keys() or evaluate(inside, p)]


def generic_points(space: Space, count: int, integers: int = 8) -> list[Exact]:
    """Values for constants, with integers large enough not to be special cases."""
    return sample_points(space, count, seed=1, integers=(integers, integers + 6))


def enumerate_points(space: Space, limit: int, given: Point | None = None) -> list[Exact] | None:
    """Every point of a finite space, or None if it is infinite, symbolic or has more than `limit`."""

    def extend(entries: Sequence[tuple[sp.Symbol, Domain]], point: Exact) -> Iterator[Exact]:
        if not entries:
            yield point
            return
        symbol, domain = entries[0][0], entries[0][1].xreplace(point)
        values = domain.values if isinstance(domain, Finite) else range(math.ceil(domain.lower), domain.upper // 1 + 1)
        for value in values:
            yield from extend(entries[1:], {**point, symbol: sp.S(value)})

    known = {*space.symbols, *(given or {})}
    if not is_finite(space) or not space.free_symbols <= known or (_box_size(space) or 0) > limit:
        return None
    points = list(islice(extend(space.entries, dict(given or {})), limit + 1))
    return None if len(points) > limit else [point for point in points if evaluate(space.condition, point)]


def count_points(space: Space, limit: int) -> int | None:
    """How many points `enumerate_points` would give."""
    if space.condition is sp.true and (size := _box_size(space)) is not None:
        return size if size <= limit else None
    return None if (points := enumerate_points(space, limit)) is None else len(points)


def _box_size(space: Space) -> int | None:
    """The number of points, without regard to the condition, if all the bounds are whole numbers."""
    if not all(domain.discrete and all(end.is_Integer for end in domain.bounds) for _, domain in space.entries):
        return None
    domains = [domain for _, domain in space.entries]
    return math.prod(len(d.values) if isinstance(d, Finite) else max(int(d.upper - d.lower) + 1, 0) for d in domains)


def is_finite(space: Space) -> bool:
    return all(domain.discrete and not {sp.oo, -sp.oo} & set(domain.bounds) for _, domain in space.entries)


@lru_cache(maxsize=1 << 10)
def space_landmarks(space: Space, around: tuple[sp.Basic, ...]) -> dict[sp.Symbol, list[sp.Expr]]:
    """For each symbol, where the expressions are not smooth, and where a later symbol's landmark meets its bounds."""
    found, critical = {}, list(around)
    for symbol, domain in reversed(space.entries):
        found[symbol] = list(dict.fromkeys(mark for expr in critical for mark in landmarks(expr, symbol)))
        ends = [end for end in domain.bounds[:2] if not end.is_infinite and len(critical) < _MOST_CRITICAL]
        gaps = (mark - end for mark in found[symbol] if mark.free_symbols for end in ends)
        critical += [sp.Abs(gap, evaluate=False) for gap in gaps]
    return found


Edge = Fraction | float
"""A number, or an infinite end."""


class _SymbolSampler:
    """Draws one symbol, given values for those before it. `crowd` later ones have bounds that name it."""

    def __init__(self, symbol: sp.Symbol, domain: Domain, marks: list[sp.Expr], crowd: int) -> None:
        self.crowd = crowd
        self.symbol, self.domain, self.marks = symbol, domain, marks
        self.needs = [*sp.Tuple(*domain.bounds, *marks).free_symbols]
        self._known: dict[tuple[object, ...], list[Edge]] = {}

    def draw(self, point: Exact, turn: int, rng: random.Random, wide: bool, steps: tuple[int, int]) -> sp.Expr | None:
        if isinstance(self.domain, Finite):
            return self.domain.values[turn % len(self.domain.values)].xreplace(point)
        key = tuple(id(value) if isinstance(value, arb) else value for value in map(point.get, self.needs))
        if key not in self._known:
            self._known[key] = self._edges(point)
        if not (edges := self._known[key]):
            return None
        if not self.domain.discrete:
            cell = turn % (len(edges) - 1)
            return sp.Rational(*_real(edges[cell], edges[cell + 1], rng, wide, self.crowd).as_integer_ratio())
        if len(edges) > 2 and turn % 2:
            return sp.Integer(edges[1 + turn // 2 % (len(edges) - 2)])
        return sp.Integer(_integer(edges[0], edges[-1], rng, wide, steps))

    def _edges(self, point: Exact) -> list[Edge]:
        """The ends, and between them the landmarks; for an integer, the values at and beside all those."""
        at = balls({symbol: point[symbol] for symbol in self.needs if symbol in point})
        lower, upper = (_number(bound, at) for bound in self.domain.bounds)
        if lower is None or upper is None:
            return []
        cuts = {cut for m in self.marks if symbols_of(m) <= at.keys() and (cut := _number(m, at)) is not None}
        if not self.domain.discrete:
            return [lower, *sorted(cut for cut in cuts if lower < cut < upper), upper] if lower < upper else []
        first, last = (
            end if math.isinf(end) else Fraction(f(end)) for end, f in ((lower, math.ceil), (upper, math.floor))
        )
        centres = [*cuts, *(end for end in (first, last) if cuts and not math.isinf(end))]
        near = {Fraction(math.floor(centre) + shift) for centre in centres for shift in range(-2, 3)}
        return [first, *sorted(k for k in near if first <= k <= last), last] if first <= last else []


def _number(expr: sp.Expr, at: Balls) -> Edge | None:
    if expr.is_Number:
        return Fraction(expr.p, expr.q) if expr.is_Rational else float(expr)
    value = compiled(expr)(at)
    return as_fraction(value) if abs(value) < 1e30 else None


def _integer(first: Edge, last: Edge, rng: random.Random, wide: bool, steps: tuple[int, int]) -> int:
    step = int(10 ** rng.uniform(0, 3)) - 1 if wide else rng.randint(*steps)
    if math.isinf(first):
        return rng.choice((-step, step)) if math.isinf(last) else int(last) - step
    if math.isinf(last):
        return int(first) + step
    step = step if step <= last - first else rng.randint(0, int(last - first))
    return int(last - step if wide and rng.random() < 0.5 else first + step)


def _real(lower: Edge, upper: Edge, rng: random.Random, wide: bool, crowd: int) -> Edge:
    size = Fraction(rng.randint(400, 3200), 1009)
    if wide:
        size *= Fraction(10) ** rng.randint(-_DECADES, _DECADES)
    if math.isinf(lower):
        return rng.choice((-size, size)) if math.isinf(upper) else upper - size
    if math.isinf(upper):
        return lower + size
    share = size / (1 + size) if wide else Fraction(rng.randint(80, 930), 1009)
    if crowd < 4:
        return lower + (upper - lower) * share
    # One of many shares of a whole: leave room for the others, and keep the fractions short.
    return lower + Fraction(float((upper - lower) * share * 2 / crowd))
