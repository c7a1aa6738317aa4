"""Seeded exact points of a space, with some in every cell between the landmarks of given expressions."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Sequence
from itertools import islice

import sympy as sp

from symfam.algebra.domains import Domain, Finite, Space
from symfam.algebra.precise import Point, as_fraction, balls, compiled, evaluate, rational
from symfam.algebra.roots import landmarks

Exact = dict[sp.Symbol, sp.Expr]

_DECADES = 5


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
    marks = {s: _landmarks(s, (*around, space.condition)) for s in space.symbols}
    inside = compiled(space.condition)
    points: list[Exact] = []
    for attempt in range(20 * count + 60):
        point = dict(given[attempt % len(given)])
        for symbol, domain in space.entries:
            cuts = [mark for mark in marks[symbol] if mark.free_symbols <= point.keys()]
            turn = attempt // len(given) if len(space.entries) == 1 else rng.randrange(10**6)
            value = _draw(domain, cuts, point, turn, rng, wide or attempt > 10 * count + 30, steps)
            if value is None:
                break
            point[symbol] = value
        else:
            if space.condition is sp.true or inside(balls(point)):
                points.append(point)
                if len(points) == count:
                    break
    return points


def covering_points(space: Space, count: int, around: Sequence[sp.Basic], **options: object) -> list[Exact]:
    """At least `count` points, and enough to meet every cell of the expressions several times."""
    cells = math.prod(2 * len(_landmarks(symbol, around)) + 1 for symbol in space.symbols)
    return sample_points(space, count + min(4 * (cells - 1), 400), around=around, **options)  # type: ignore[arg-type]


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
    if not is_finite(space) or not space.free_symbols <= known:
        return None
    points = list(islice(extend(space.entries, dict(given or {})), limit + 1))
    return None if len(points) > limit else [point for point in points if evaluate(space.condition, point)]


def is_finite(space: Space) -> bool:
    return all(domain.discrete and not {sp.oo, -sp.oo} & set(domain.bounds) for _, domain in space.entries)


def _landmarks(symbol: sp.Symbol, around: Sequence[sp.Basic]) -> list[sp.Expr]:
    return list(dict.fromkeys(mark for expr in around for mark in landmarks(expr, symbol)))


def _draw(
    domain: Domain, marks: list[sp.Expr], point: Exact, turn: int, rng: random.Random, wide: bool, steps: tuple[int, int]
) -> sp.Expr | None:
    if isinstance(domain, Finite):
        return domain.values[turn % len(domain.values)].xreplace(point)
    lower, upper = (_number(bound, point) for bound in domain.bounds)
    if lower is None or upper is None or lower > upper:
        return None
    cuts = sorted({cut for mark in marks if (cut := _number(mark, point)) is not None and lower <= cut <= upper})
    if domain.discrete:
        near = sorted({math.floor(cut) + shift for cut in cuts if cut.is_finite for shift in (-1, 0, 1)})
        near = [value for value in near if lower <= value <= upper]
        return sp.Integer(near[turn // 2 % len(near)]) if near and turn % 2 else _integer(lower, upper, rng, wide, steps)
    edges = sorted({lower, upper, *cuts})
    if len(edges) < 2:
        return None
    cell = turn % (len(edges) - 1)
    return _real(edges[cell], edges[cell + 1], rng, wide)


def _number(expr: sp.Expr, point: Exact) -> sp.Expr | None:
    if expr.is_Number:
        return expr
    value = evaluate(expr, point)
    if not abs(value) < 1e30:
        return None
    exact = rational(value)
    return as_fraction(value) if exact is None else exact


def _integer(lower: sp.Expr, upper: sp.Expr, rng: random.Random, wide: bool, steps: tuple[int, int]) -> sp.Expr | None:
    step = int(10 ** rng.uniform(0, 3)) - 1 if wide else rng.randint(*steps)
    if lower == -sp.oo:
        return sp.Integer(rng.choice((-step, step)) if upper == sp.oo else math.floor(upper) - step)
    first = math.ceil(lower)
    if upper == sp.oo:
        return sp.Integer(first + step)
    last = math.floor(upper)
    if last < first:
        return None
    step = step if step <= last - first else rng.randint(0, last - first)
    return sp.Integer(last - step if wide and rng.random() < 0.5 else first + step)


def _real(lower: sp.Expr, upper: sp.Expr, rng: random.Random, wide: bool) -> sp.Expr:
    size = sp.Rational(rng.randint(400, 3200), 1009)
    if wide:
        size *= sp.Integer(10) ** rng.randint(-_DECADES, _DECADES)
    if lower == -sp.oo:
        return rng.choice((-size, size)) if upper == sp.oo else upper - size
    if upper == sp.oo:
        return lower + size
    share = size / (1 + size) if wide else sp.Rational(rng.randint(80, 930), 1009)
    return lower + (upper - lower) * share
