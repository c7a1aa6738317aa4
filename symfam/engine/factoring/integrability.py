"""Whether any member at all has a finite integral, judged by the tails along each variable."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain

import sympy as sp

from symfam.algebra.claims import recording
from symfam.algebra.convergence.tails import Tail, converges, tails
from symfam.algebra.domains import Space
from symfam.algebra.evaluate.balls import Point, balls
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import Exact, covering_points, is_finite, sample_points, simple_points
from symfam.algebra.rewrite.cases import pieces, resolve
from symfam.algebra.rewrite.logarithms import split_log
from symfam.algebra.steps import say, say_point
from symfam.errors import InvalidDensity, Undecided
from symfam.records.density import Density

Failure = tuple[sp.Symbol, Tail, Exact]
"""A variable, an end at which the integral along it diverges, and the values of the other variables."""

_ROUNDS = 20


def require_some_integrable(density: Density, support: Space) -> None:
    """Try scattered members. Then, since the good ones may fill only a narrow range, aim past each failure seen."""
    space, needed = density.constants + density.parameters, set[sp.Basic]()

    def aimed() -> Iterator[Exact]:
        for _ in range(_ROUNDS):
            found = covering_points(space + Space((), sp.And(*needed)), 1, [*sp.ordered(needed)])
            if not found:
                return
            yield found[0]

    failures = []
    scattered = (
        *sample_points(space, 2, integers=(2, 9)),
        *simple_points(space, 3),
        *sample_points(space, 12, wide=True),
    )
    for member in chain(scattered, aimed()):
        if (failure := failing_tail(density.expression, support, member)) is None:
            return
        failures.append((member, failure))
        needed.add(_convergence([rate.xreplace(failure[2]) for rate in failure[1].rates]))
    member, (x, tail, _) = min(failures, key=lambda failure: len(str(failure[0])))
    if not any(_always_fails(density, support, failure) for _, failure in failures[:: len(failures) // 3 + 1]):
        raise Undecided("No member was found whose integral is finite, though there may be one.")
    example = say("Take") + say_point(member).ended() + tail.describe(x)
    raise InvalidDensity(f"The density is not integrable for any value of its parameters. {example}")


def _convergence(rates: Sequence[sp.Expr]) -> sp.Basic:
    return sp.Or(*(sp.And(*(sp.Eq(r, 0) for r in rates[:i]), rate < 0) for i, rate in enumerate(rates)))


def _always_fails(density: Density, support: Space, failure: Failure) -> bool:
    """Whether it is proved that the integral along the same variable diverges for every member."""
    x = failure[0]
    outer = Region(density.constants + density.parameters + support.only(failure[2]))
    try:
        ends = list(_tails_along(density.expression, x, support, outer))
    except Undecided:
        return False
    return outer.everywhere.where(sp.And(*(_convergence(tail.rates) for tail in ends))).is_empty


def failing_tail(expr: sp.Expr, support: Space, member: Point) -> Failure | None:
    """Where the integral of one member diverges, if that shows along one variable. Otherwise nothing is claimed."""
    inner = [] if is_finite(support) else sample_points(support, 1, given=[member])
    named = {s for _, domain in support.entries for bound in domain.bounds for s in bound.free_symbols}
    for x in (x for x in support.symbols if inner and x not in named):
        others = {s: inner[0][s] for s in support.symbols if s != x}
        values = {**member, **others}
        try:
            with recording():  # What is found here only guides the search, so nothing rests on it.
                ends = list(_tails_along(expr, x, support, Region.at(values)))
        except Undecided:
            continue
        if failed := next((tail for tail in ends if not converges(tail, balls(values))), None):
            return x, failed, others
    return None


def _tails_along(expr: sp.Expr, x: sp.Symbol, support: Space, outer: Region) -> Iterator[Tail]:
    region = outer.with_symbol(x, support[x]).where(support.condition)
    kernel = split_log(resolve(expr, region), region)
    for piece in pieces(kernel, x, support[x], support.condition, outer):
        yield from tails(piece, outer)
