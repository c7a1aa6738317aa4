"""Turn a condition on a space into tighter bounds, as far as it is one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.domains import Domain, Finite, Integers, Reals, Space
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import enumerate_points
from symfam.algebra.rewrite.cases import DependsOnSign, pieces, resolve_condition
from symfam.errors import Undecided

_LISTED = 4096


def narrowed(space: Space, condition: Boolean, context: Space) -> Space:
    """The part of the space where the condition holds. `context` has the other symbols that either names."""
    plain = replace(space, condition=space.condition & condition)
    if len(space.entries) > 1 and enumerate_points(Space(space.entries), _LISTED):
        return plain
    bounded = _bounded(space, condition, context)
    # The bounds follow from proofs about each piece; this only guards against a slip in joining them.
    wanted, found = compiled(plain.as_boolean()), compiled(bounded.as_boolean())
    whole = Region(context + Space(space.entries))
    return bounded if all(wanted(at) == found(at) for at in (*whole.typical, *whole.spread)) else plain


def narrowed_exactly(space: Space, condition: Boolean, context: Space) -> Space:
    """As `narrowed`, for a space in which a single point counts, as a member of a family does.

    Bounds are found up to a null set, so they may lose the apex of a cone or an isolated point, or gain a corner.
    Here a bound stays only if it is proved to lose nothing, and the condition goes only if nothing is gained.
    """
    whole_numbers = {x for x, domain in space.entries if domain.discrete}
    has_faces = any(equation.free_symbols - whole_numbers for equation in condition.atoms(sp.Eq))
    rough = narrowed(space, _closed_bulk(condition) if has_faces else condition, context)
    stated, kept = space.condition & condition, rough
    if stated.has(sp.Le, sp.Ge, sp.Eq):  # Strict inequalities alone leave no part without interior.
        whole = Region(context + Space(space.entries))
        cases = [whole.where(space.condition & case).everywhere for case in sp.Or.make_args(condition)]

        def follows(claim: Boolean) -> bool:
            return claim is sp.true or all(case.truth(claim) for case in cases)

        entries = tuple((x, _enclosing(x, domain, space[x], follows)) for x, domain in rough.entries)
        known = sp.And.make_args(stated)
        kept = Space(entries, sp.And(*(c for c in sp.And.make_args(rough.condition) if c in known or follows(c))))
    if has_faces or kept != rough:
        return replace(kept, condition=kept.condition & stated)
    if any(isinstance(d, Reals) and not (d.lower_open and d.upper_open) for _, d in kept.entries):
        inside = Region(context + kept).everywhere
        return kept + Space((), sp.And(*(part for part in sp.And.make_args(stated) if not inside.truth(part))))
    return kept


def _closed_bulk(condition: Boolean) -> Boolean:
    """The closure of the cases that have no equation, which commonly holds the others as its faces."""
    bulk = sp.Or(*(case for case in sp.Or.make_args(condition) if not case.has(sp.Eq)))
    return sp.true if bulk is sp.false else bulk.replace(sp.Lt, sp.Le).replace(sp.Gt, sp.Ge)


def _enclosing(x: sp.Symbol, tight: Domain, declared: Domain, follows: Callable[[Boolean], bool]) -> Domain:
    """The tight domain, with each end that does not follow closed, or else put back where it was declared."""
    if tight == declared:
        return tight
    if isinstance(tight, Integers):
        return tight if follows(Reals(tight.lower, tight.upper, False, False).contains(x)) else declared
    if not (isinstance(tight, Reals) and isinstance(declared, Reals)):
        return tight if follows(tight.contains(x)) else declared

    def end(name: str) -> dict[str, Any]:
        own, old = ({key: getattr(domain, key) for key in (name, f"{name}_open")} for domain in (tight, declared))
        options = (own, own | {f"{name}_open": False})
        return next((o for o in options if o == old or follows(Reals(**o).contains(x))), old)

    return Reals(**end("lower"), **end("upper"))


def _bounded(space: Space, condition: Boolean, context: Space) -> Space:
    waiting = list(sp.ordered(sp.And.make_args(sp.And(space.condition, condition))))
    left: list[Boolean] = []
    for index, (x, domain) in reversed(list(enumerate(space.entries))):
        parts = [part for part in waiting if part.has(x)]
        waiting = [part for part in waiting if not part.has(x)]
        if parts:
            outer = Region(context + Space(space.entries[:index], sp.And(*waiting)))
            try:
                domain, holes, needed = _hull(x, domain, sp.And(*parts), outer, set(space.symbols))
            except Undecided:
                holes, needed = sp.And(*parts), sp.true
            space = space.with_domain(x, domain)
            left.append(holes)
            waiting += [part for part in sp.And.make_args(needed) if part is not sp.true]
    return replace(space, condition=sp.And(*left, *waiting))


def _hull(
    x: sp.Symbol, domain: Domain, condition: Boolean, outer: Region, movable: set[sp.Symbol]
) -> tuple[Domain, Boolean, Boolean]:
    """The smallest domain around the set, the holes in it, and what the earlier symbols must meet for it to exist."""
    try:
        parts = pieces(sp.S.Zero, x, domain, condition, outer)
    except DependsOnSign as split:
        if not split.difference.free_symbols & movable or outer.space.condition.has(split.difference):
            raise
        sides = (sp.Ge if domain.discrete else sp.Gt)(split.difference, 0), sp.Lt(split.difference, 0)
        for side, other in (sides, (sp.Le(split.difference, 0) if domain.discrete else sides[1], split.difference > 0)):
            if not pieces(sp.S.Zero, x, domain, condition, outer.where(other)):
                hull, holes, needed = _hull(x, domain, condition, outer.where(side), movable)
                return hull, holes, side & needed
        raise
    if (
        not parts
        or any(part.variable != x or not part.is_explicit for part in parts)
        or (isinstance(domain, Finite) and domain.labels)
    ):
        return domain, condition, sp.true
    if isinstance(domain, Finite):
        return Finite(tuple(part.domain.bounds[0] for part in parts)), sp.true, sp.true
    lower, upper = parts[0].domain.bounds[0], parts[-1].domain.bounds[-1]
    if isinstance(domain, Integers):
        hull = Integers(lower, upper)
        return hull, resolve_condition(condition, outer.with_symbol(x, hull)), sp.true

    def holds_at(value: sp.Expr) -> bool | None:
        return not value.is_infinite and outer.truth(condition_at(sp.And(domain.contains(x), condition), {x: value}))

    ends = ((lower, domain.lower, domain.lower_open), (upper, domain.upper, domain.upper_open))
    closed = [not (end == old and was_open) and holds_at(end) for end, old, was_open in ends]
    hull = Reals(lower, upper, *(state is False for state in closed))
    gaps = [(a.domain.bounds[1], b.domain.bounds[0]) for a, b in pairwise(parts)]
    if None in closed or any(start != stop or holds_at(start) is None for start, stop in gaps):
        return hull, condition, sp.true
    return hull, sp.And(*(sp.Ne(x, cut) for cut, _ in gaps if holds_at(cut) is False)), sp.true


def condition_at(condition: Boolean, values: dict[sp.Symbol, sp.Expr]) -> Boolean:
    try:
        return sp.S(condition.xreplace(values))
    except TypeError:  # A side of a comparison has no real value there.
        return sp.false
