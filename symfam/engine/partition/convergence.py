"""For which natural parameters the integral over one variable is finite, whatever the variables outside it are."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfam.algebra.convergence.parameter_sets import Strata, Stratum
from symfam.algebra.convergence.tails import Tail, limit, tails
from symfam.algebra.domains import Finite, Reals, Space
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import enumerate_points
from symfam.algebra.rewrite.cases import DependsOnSign, Piece
from symfam.algebra.rewrite.forms import ONE, Form, linear_form, merged, total
from symfam.engine.partition.telescoping import telescoped
from symfam.errors import Undecided
from symfam.records.derivation import Requirement

NO_CRITERION = (
    "The integral over several variables has no known closed form, and where it converges could not be decided."
)
_MOST_OUTER_VALUES = 64


def convergence(
    pieces: Sequence[Piece], x: sp.Symbol, outside: Space, outer: Region, strata: Strata, within: Stratum
) -> tuple[list[Stratum], list[Requirement]]:
    """The parts of `within` on which every piece has a finite integral, and the reason at each end."""
    pieces = [piece for piece in pieces if not telescoped(piece, outer)]
    try:
        return _combined(pieces, x, outside, outer, strata, within, outside.symbols)
    except DependsOnSign:
        raise
    except Undecided as reason:
        # A boundary that one end allows may be too hard to solve for, and yet be ruled out by another end.
        with suppress(Undecided):
            return _combined(pieces, x, outside, outer, strata, within, (*outside.symbols, *strata.symbols))
        raise reason


def _combined(
    pieces: Sequence[Piece],
    x: sp.Symbol,
    outside: Space,
    outer: Region,
    strata: Strata,
    within: Stratum,
    hidden: Sequence[sp.Symbol],
) -> tuple[list[Stratum], list[Requirement]]:
    """A coefficient with a `hidden` symbol gets a name of its own until the ends have been combined."""
    names: dict[sp.Expr, sp.Symbol] = {}
    named = [_with_named_coefficients(piece, outside, strata, hidden, names) for piece in pieces]
    local = Strata([*strata.symbols, *names.values()], strata.constants, strata.generic)
    meaning = {name: coefficient for coefficient, name in names.items()}
    found, requirements = [within], []
    for piece in named:
        for tail in tails(piece, outer, local.symbols):
            tail = replace(tail, rates=_without_outer(tail.rates, outside, outer, local))
            own = [part.beyond(within) for part in allowed(tail, within, local)]
            found = [part for stratum in found for part in allowed(tail, stratum, local)]
            if own != [Stratum()]:
                reason = replace(tail, leading=tail.leading.xreplace(meaning)).describe(x)
                requirements.append(Requirement(reason, local.as_boolean(own).xreplace(meaning)))
    if not names:
        return found, requirements
    uniform = [part for stratum in found for part in _for_all(stratum, meaning, outside, outer, strata)]
    if len(found) > 1:
        _require_uniform(found, len(uniform), meaning, outside, outer, strata)
    return uniform, requirements


def _require_uniform(
    found: Sequence[Stratum], count: int, meaning: dict, outside: Space, outer: Region, strata: Strata
) -> None:
    """One value of an outer variable may put the integral on its boundary while the others leave it inside."""
    named = outside.only(sp.Tuple(*meaning.values()).free_symbols)
    points, common = enumerate_points(named, _MOST_OUTER_VALUES) or [], [Stratum()]
    for point in points:
        there = {name: coefficient.xreplace(point) for name, coefficient in meaning.items()}
        common = strata.intersect(common, [part for s in found for part in _for_all(s, there, outside, outer, strata)])
    if len(points) > 1 and len(common) > count:
        y, values = max(((y, sorted({point[y] for point in points})) for y in named.symbols), key=lambda p: len(p[1]))
        raise DependsOnSign(y - values[len(values) // 2], "Where the integral converges")


def _without_outer(rates: Sequence[sp.Expr], outside: Space, outer: Region, strata: Strata) -> tuple[sp.Expr, ...]:
    """A rate that names an outer variable must have one sign throughout, and then ends the matter."""
    for index, rate in enumerate(rates):
        if rate.has(*outside.symbols):
            if rate.has(*strata.symbols) or outer.signs(rate) not in ({1}, {-1}):
                raise Undecided(NO_CRITERION)
            return (*rates[:index], sp.Integer(outer.sign(rate)))
    return tuple(rates)


def _with_named_coefficients(
    piece: Piece, outside: Space, strata: Strata, hidden: Sequence[sp.Symbol], names: dict[sp.Expr, sp.Symbol]
) -> Piece:
    if isinstance(piece.domain, Finite) or not piece.expr.has(*hidden):
        return piece
    form = linear_form(piece.expr, [piece.variable], piece.region, against=[*strata.symbols, *outside.symbols])
    form.pop(ONE, None)
    for atom, coefficient in form.items():
        if coefficient.has(*hidden):
            side = -1 if coefficient.could_extract_minus_sign() else 1
            form[atom] = side * names.setdefault(side * coefficient, sp.Dummy(real=True))
    return replace(piece, expr=total(form))


def allowed(tail: Tail, within: Stratum, strata: Strata) -> list[Stratum]:
    """Where the first rate that is not zero is negative."""
    found, level = [], [within]
    for rate in tail.rates:
        found += [case for stratum in level for case in strata.cases(stratum, [-rate])]
        level = [case for stratum in level for case in strata.cases(stratum, zero=[rate])]
    return found


def _for_all(stratum: Stratum, meaning: dict, outside: Space, outer: Region, strata: Strata) -> list[Stratum]:
    """The natural parameters for which the conditions hold at almost every value of the outer variables."""
    zero = [(symbol - value).xreplace(meaning) for symbol, value in stratum.equations]
    start = strata.restrict(Stratum(), zero=[c for e in zero for c in _vanishing(e, outside, outer)])
    found = [start] if start else []
    for expr in stratum.positive:
        found = [part for s in found for part in _positive(s.on(expr.xreplace(meaning)), s, outside, outer, strata)]
    return found


def _vanishing(expr: sp.Expr, outside: Space, outer: Region) -> list[sp.Expr]:
    """What must be zero for the expression to be zero at every value of the outer variables."""
    return _listed(expr, outside) or [*linear_form(expr, outside.symbols, outer).values()]


def _listed(expr: sp.Expr, outside: Space) -> list[sp.Expr]:
    """Its values, if the outer variables in it have only a few."""
    points = enumerate_points(outside.only(expr.free_symbols), _MOST_OUTER_VALUES)
    return [expr.xreplace(point) for point in points or ()]


def _positive(expr: sp.Expr, within: Stratum, outside: Space, outer: Region, strata: Strata) -> list[Stratum]:
    def where(positive: list[sp.Expr], zero: Sequence[sp.Expr] = ()) -> list[Stratum]:
        return strata.cases(within, positive, zero)

    if values := _listed(expr, outside):
        return where(values)
    form = linear_form(expr, outside.symbols, outer)
    form = _by_its_ends(form, outside) or form
    signs = {atom: outer.signs(atom) for atom in form}
    if all(found in ({1}, {-1}) for found in signs.values()) and not sp.Tuple(*form).has(*strata.symbols):
        signed = merged((coefficient * side, atom * side) for atom, coefficient in form.items() for side in signs[atom])
        terms = [(atom, coefficient) for coefficient, atom in signed.items()]
        if len(terms) < 2:
            return where([sp.Add(*(coefficient for _, coefficient in terms))])
        if len(terms) == 2:
            (first, a), (second, b) = terms
            if _is_unbounded(first / second, outside, outer) and _is_unbounded(second / first, outside, outer):
                return where([a, b]) + where([a], [b]) + where([b], [a])
    raise Undecided(f"Where {expr} is positive for every {', '.join(map(str, outside.symbols))} could not be decided.")


def _by_its_ends(form: Form, outside: Space) -> Form | None:
    """A line a + b x in terms of the distances from the ends of x, whose ratio takes every positive value."""
    x = next((x for x in outside.symbols if form.keys() == {ONE, x} and not outside[x].discrete), None)
    if x is None or not all(end.is_number for end in outside[x].bounds):
        return None
    (lower, upper), a, b = outside[x].bounds, form[ONE], form[x]
    if lower.is_infinite and upper.is_infinite:
        return None
    if lower.is_infinite or upper.is_infinite:
        end = upper if lower.is_infinite else lower
        return {ONE: a + b * end, x - end: b}
    return {upper - x: a + b * lower, x - lower: a + b * upper}


def _is_unbounded(ratio: sp.Expr, outside: Space, outer: Region) -> bool:
    """Whether it tends to infinity at an end of one of the variables, or at 0 on the line, whatever the others are."""
    for x, domain in outside.entries:
        others = outer.space.only(set(outer.space.symbols) - {x})
        if isinstance(domain, Finite) or not ratio.has(x) or x in others.free_symbols or outside.condition.has(x):
            continue
        places = [*zip(domain.bounds, (False, True), strict=True)]
        if domain == Reals():
            places.append((sp.S.Zero, False))
        for end, from_below in places:
            with suppress(Undecided):
                reachable = end.is_infinite or not domain.discrete
                if reachable and limit(ratio, x, end, from_below, Region(others, outer.given, outer.context)) == sp.oo:
                    return True
    return False
