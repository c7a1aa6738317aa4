"""Members at single values of the parameters, such as a = 1 under floor(a), which the proofs drop as a null set.

That is harmless for a variable, but each value of a parameter is a distribution. So the formula as it was given is
compared with the factorization wherever one of its steps switches, and at the closed ends of the parameters in them.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, combinations, islice

import sympy as sp

from symfam.algebra.deadline import checkpoint
from symfam.algebra.domains import Reals
from symfam.algebra.evaluate.balls import Balls, compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.numbers import readable, sign
from symfam.algebra.regions.region import Region
from symfam.algebra.steps import Statement, say, say_point
from symfam.engine.factoring.switch_points import BESIDE, joint_zeros, steps, zeros
from symfam.errors import Undecided
from symfam.records.density import Density
from symfam.records.factorization import Factorization

_MOST_PLACES, _MOST_AT_ONCE = 60, 3
_APART = 1e-25
"""A gap in log f too large to come from taking a limit beside a removable singularity."""

Place = dict[sp.Symbol, sp.Expr]


def lone_movement(factorization: Factorization) -> tuple[Statement, set[sp.Symbol]] | None:
    """A member with a support of its own, and the parameters that single it out. A shape of its own is refused."""
    density, misfit = factorization.density, None
    for place, member, ordinary in _lone_members(density):
        checkpoint()
        value = compiled(_on_its_domain(density))
        points = [
            at
            for space in dict.fromkeys((density.variables, factorization.support))
            for at in Region(space, [member]).scattered(density.expression)
        ]
        # Where nothing is possible there is no member.
        if not (possible := [at for at in points if sign(value(at)) == 1]):
            continue
        for at in points:
            if {sign(value(at)), sign(value(at | ordinary))} == {0, 1}:
                return _reason(density, place, at, ordinary, sign(value(at)) == 1), set(place)
        if misfit is None and not _has_the_shape(factorization, place, possible):
            misfit = place
    if misfit:
        raise Undecided(f"At {say_point(misfit)} the density has a shape of its own, apart from the other members.")
    return None


def _reason(density: Density, place: Place, at: Balls, ordinary: Balls, is_possible: bool) -> Statement:
    def named(point: Balls, symbols: tuple[sp.Symbol, ...]) -> Statement:
        return say_point({symbol: readable(point[symbol]) for symbol in symbols})

    others = (*density.parameters.symbols, *density.constants.symbols)
    here, there = (at, ordinary) if is_possible else (ordinary, at)
    reason = say("The member at") + say_point(place) + say("has a support of its own:")
    reason += named(at, density.variables.symbols) + say("is possible at") + named(here, others)
    reason += say("and impossible at") + named(there, others)
    return reason.ended() + say("Members of an exponential family share one support.")


def _on_its_domain(density: Density) -> sp.Expr:
    return sp.Piecewise((density.expression, density.variables.as_boolean()), (0, True), evaluate=False)


def _lone_members(density: Density) -> Iterator[tuple[Place, Balls, Balls]]:
    """Each place, a member there, and the ordinary member that was moved to it."""
    variables, space = density.variables, density.constants + density.parameters
    stated = sp.Tuple(density.expression, variables.condition, *(end for _, d in variables.entries for end in d.bounds))
    parts = steps(stated)
    named = sp.Tuple(*parts).free_symbols
    entries = [(p, d) for p, d in density.parameters.entries if isinstance(d, Reals) and p in named]
    if not entries:
        return
    # A step is also reached at one value only where its argument turns.
    parts += [differentiate(part, p) for part in parts for p, _ in entries]
    parts = [part for part in sp.ordered(set(parts)) if part.free_symbols <= set(space.symbols)]
    alone = ({p: value} for p, d in entries for value in dict.fromkeys((*d.bounds, *zeros(parts, p, d))))
    several = (chosen for count in range(2, _MOST_AT_ONCE + 1) for chosen in combinations(entries, count))
    together = (place for chosen in several for place in joint_zeros(parts, [*chosen]))
    inside, typical = compiled(space.as_boolean()), Region(space).typical[:3]
    finite = (place for place in chain(alone, together) if not any(v.is_infinite for v in place.values()))
    for place in islice(finite, _MOST_PLACES):
        for ordinary in typical:
            member = ordinary | {p: compiled(value)(ordinary) for p, value in place.items()}
            if all(value.is_finite() for value in member.values()) and inside(member):
                yield place, member, ordinary


def _has_the_shape(factorization: Factorization, place: Place, points: list[Balls]) -> bool:
    """Whether the density at these points of one member is a multiple of its factored form, as far as they show."""
    given, kernel = compiled(factorization.density.expression), compiled(factorization.kernel(factorization.eta))
    if not all(compiled(entry)(points[0]).is_finite() for entry in factorization.eta):
        points_beside = [at | {p: at[p] + BESIDE for p in place} for at in points]
    else:
        points_beside = points
    gaps = [given(at).log() - kernel(beside) for at, beside in zip(points, points_beside, strict=True)]
    sized = [(gap, 1 + abs(given(at).log())) for gap, at in zip(gaps, points, strict=True) if gap.is_finite()]
    return not any(abs(gap - sized[0][0]) > _APART * (size + sized[0][1]) for gap, size in sized)
