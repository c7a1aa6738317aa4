"""Whether theta -> eta is one to one: yes by an inverse or a monotone coordinate, no by two members that coincide."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, islice, pairwise

import sympy as sp

from symfam.algebra.analyze.roots import invert, singularities
from symfam.algebra.domains import Reals
from symfam.algebra.evaluate.balls import Balls, balls, compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.numbers import as_fraction, close, sign
from symfam.algebra.prove import NEGATIVE, NONZERO, POSITIVE
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import NOT_SMOOTH
from symfam.algebra.rewrite.narrowing import condition_at
from symfam.algebra.rewrite.solving import Solution, graph
from symfam.engine.partition.members import Members

Values = dict[sp.Symbol, sp.Expr]

_MOST_FEATURES = 200
_NEAR_END = sp.Rational(1, 10**9)
"""A range that only just passes a fold has rivals only beside its end."""
_CONTINUOUS_STEPS = (sp.Abs, sp.Max, sp.Min)


def identifiable(members: Members, inverse: Solution | None) -> bool | None:
    """None where neither is proved for all constants. A null set counts: one pair of members is enough."""
    if members.factorization.rank < sum(not domain.discrete for _, domain in members.parameters.entries):
        return False
    if any(_coincide(members, *pair) for pair in _opposite_ends(members)):
        return False
    if inverse is not None and _inverts_everywhere(members, inverse):
        return True
    if any(_coincide(members, *pair) for pair in _rivals(members)):
        return False
    if (by_slope := _by_slope(members)) is not None:
        return by_slope
    return False if any(_coincide(members, *pair) for pair in _neighbours(members)) else None


def _inverts_everywhere(members: Members, inverse: Solution) -> bool:
    """It is an inverse but for a null set, and so by continuity wherever it has a value."""
    known = graph(members.region, members.eta).everywhere
    radii = [y**2 + x**2 for value in inverse.values.values() for y, x in (a.args for a in value.atoms(sp.atan2))]
    return all(map(known.is_real, inverse.values.values())) and all(known.has_signs(r, NONZERO) for r in radii)


def _by_slope(members: Members) -> bool | None:
    """A continuous function of one real number is one to one just when it never turns round."""
    [(parameter, domain), *others] = members.parameters.entries
    if others or members.parameters.condition is not sp.true:
        return None
    real = sp.Dummy(real=True)
    outer = Region(members.factorization.density.constants)
    hull = domain if isinstance(domain, Reals) else Reals(sp.Min(*domain.bounds), sp.Max(*domain.bounds), False, False)
    line, inside = outer.with_symbol(real, hull), outer.along(real, hull)
    for eta in (eta.xreplace({parameter: real}) for eta in members.eta.values()):
        if any(not isinstance(step, _CONTINUOUS_STEPS) for step in eta.atoms(*NOT_SMOOTH)) or not inside.is_real(eta):
            continue
        slope = differentiate(eta, real)
        if line.signs(slope) in (POSITIVE, NEGATIVE):
            return True
        alone = len(members.eta) == 1 and not domain.discrete and sp.Tuple(slope, *hull.bounds).free_symbols == {real}
        if alone and {-1, 1} <= {sign(compiled(slope)(at)) for at in line.points(slope)}:
            return False
    return None


def _coincide(members: Members, first: Values, second: Values) -> bool:
    """Whether they are two members with one eta. `second` is in terms of `first`, and has only what differs."""
    here = balls(first)
    there = here | {p: compiled(value)(here) for p, value in second.items()}
    inside = compiled(members.region.space.as_boolean())
    if not (inside(here) and inside(there) and any(abs(here[p] - there[p]) > 0 for p in second)):
        return False
    if not all(close(compiled(eta)(here), compiled(eta)(there), 60) for eta in members.eta.values()):
        return False
    constants, space = members.factorization.density.constants, members.parameters.as_boolean()
    if not sp.Tuple(space, *members.eta.values()).has(*constants.symbols):
        return all(Region.at(first).agree(eta, eta.xreplace(second)) for eta in members.eta.values())
    # One value of the constants proves nothing of the rest. The pair must be one at each, or be one at every member.
    held = {p: first[p] for p in members.parameters.symbols}
    moved = held | {p: value.xreplace(held) for p, value in second.items()}
    return any(
        region.truth(condition_at(space, one) & condition_at(space, other))
        and any(region.has_signs(other[p] - one.get(p, p), NONZERO) for p in second)
        and all(region.agree(eta.xreplace(one), eta.xreplace(other)) for eta in members.eta.values())
        for region, one, other in ((Region(constants), held, moved), (members.region, {}, second))
    )


def _exact(at: Balls) -> Values:
    return {symbol: sp.Rational(as_fraction(value)) for symbol, value in at.items()}


def _opposite_ends(members: Members) -> Iterator[tuple[Values, Values]]:
    for (p, first), (q, second) in combinations(members.closed_ends, 2):
        if p == q:
            start = _exact(members.region.typical[0])
            yield start | {p: first.xreplace(start)}, {p: second}


def _rivals(members: Members) -> Iterator[tuple[Values, Values]]:
    """Other roots, changes of sign and swaps; and where one parameter switches another off, two values of that."""
    names, region = members.parameters.symbols, members.region
    changes: list[Values] = [{p: -p for p in names}]
    for symbol, eta in members.eta.items():
        roots = [(p, root.xreplace({symbol: eta})) for p in names if eta.has(p) for root in invert(eta, symbol, p)]
        # A root c - |p - c| moves only half of the members, and without its bars it moves almost all.
        changes += [{p: form} for p, root in roots for form in dict.fromkeys((root, root.replace(sp.Abs, sp.Id)))]
    for p, q in combinations(names, 2):
        changes += [{p: -p, q: -q}, {p: q, q: p}]
    points = [_exact(at) for at in (*region.typical, *region.spread[:8])]
    for p, domain in members.parameters.entries:
        ends = [end.xreplace(points[0]) for end in domain.bounds if not (domain.discrete or end.is_infinite)]
        points += [points[0] | {p: end + (points[0][p] - end) * _NEAR_END} for end in ends]
    yield from ((at, change) for at in points for change in changes)
    critical = [*names, *(part for eta in members.eta.values() for part in (eta, *singularities(eta)))]
    zeros = [(p, root) for p in names for part in critical if part.has(p) for root in invert(part, sp.S.Zero, p)]
    for p, value in dict.fromkeys([*members.closed_ends, *zeros]):
        for q in (q for q in names if q != p and not value.has(q)):
            yield from ((points[0] | {p: value.xreplace(points[0])}, {q: other[q]}) for other in points[1:3])


def _neighbours(members: Members) -> Iterator[tuple[Values, Values]]:
    """Pairs of nearby points about each feature of eta, which coincide where it is flat."""
    region, subject = members.region, sp.Tuple(*members.eta.values())
    start = _exact(region.typical[0])
    for p in members.parameters.symbols:
        places = sorted(v for v in region.explorer.places(subject, p, region.typical[0]) if abs(v) < 1e30)
        for a, b in islice(pairwise(sp.Rational(as_fraction(place)) for place in places), _MOST_FEATURES):
            yield start | {p: a}, {p: b}
