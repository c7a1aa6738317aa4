"""The term that algebra did not separate: how many products it takes, by the rank of a table of its values."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import sympy as sp
from flint import arb

from symfam.algebra.analyze.roots import invert, switches
from symfam.algebra.domains import Integers, Space
from symfam.algebra.evaluate.balls import Balls, Point, balls, compiled, evaluate
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import (
    Exact,
    covering_points,
    enumerate_points,
    is_finite,
    sample_points,
    simple_points,
)
from symfam.algebra.rewrite.cases import resolve
from symfam.algebra.rewrite.forms import total
from symfam.algebra.rewrite.spans import RowReduction
from symfam.algebra.steps import say
from symfam.engine.factoring.separation import LARGEST_TABLE, Separation, Setting
from symfam.engine.factoring.support import constants_in_cells, crossings
from symfam.errors import Undecided

_LARGEST_SKELETON, _MOST_MEMBERS, _MOST_FEATURES = 4, 48, 400
_SPARE_MEMBERS = 4
_FAR = 10**20
_DIGITS = 60
"""The pivots of a smooth table fall quickly, so a finite rank needs a far more exact zero."""


@dataclass(frozen=True)
class Rank:
    """The doubly centered table has rank `value` at least; if `saturated`, it is as large as was looked for."""

    value: int
    saturated: bool


def largest_rank(expr: sp.Expr, setting: Setting, size: int) -> Rank:
    """At the first value of the constants that saturates it, since others may switch the term off."""
    density, best = setting.density, numerical_rank(expr, setting, size, setting.generic[0])
    if best.saturated or not (deciding := deciding_constants(expr, setting)):
        return best
    others = {tuple(at[c] for c in deciding): at for at in setting.generic}
    del others[tuple(setting.generic[0][c] for c in deciding)]
    for constants in (*constants_in_cells(density, setting.support, (expr,)), *others.values()):
        with suppress(Undecided):
            best = max(best, numerical_rank(expr, setting, size, constants), key=lambda rank: rank.value)
        if best.saturated:
            break
    return best


def deciding_constants(expr: sp.Expr, setting: Setting) -> list[sp.Symbol]:
    """The constants on which the rank may depend beyond a null set.

    A minor that is analytic in a constant, and not zero at one value, is not zero at almost all.
    """
    density = setting.density
    spaces = [space.only(expr.free_symbols) for space in (density.parameters, setting.support)]
    bounding = (density.parameters + setting.support).free_symbols
    steps = sp.Tuple(*switches(expr), *expr.atoms(sp.floor, sp.ceiling, sp.frac, sp.Mod)).free_symbols
    smooth = not steps and not any(domain.discrete for space in spaces for _, domain in space.entries)
    return [
        c
        for c, domain in density.constants.entries
        if c in steps or (domain.discrete and expr.has(c)) or (c in bounding and not smooth)
    ]


def numerical_rank(expr: sp.Expr, setting: Setting, size: int, constants: Point) -> Rank:
    """The rank of expr(x_i, theta_j), less its parts in x alone and theta alone. It bounds the order from below."""
    given = [constants]
    kinks = [switch for switch in moving_switches(expr, setting) if _can_be_found(switch, setting)]
    # The term may vanish at most values of a parameter that has few, and those members add nothing.
    choices = [d for p, d in setting.density.parameters.entries if expr.has(p) and is_finite(Space(((p, d),)))]
    count = (size + 3) * (_SPARE_MEMBERS if choices else 1)
    members = sample_points(setting.density.parameters, count, given=given, integers=(0, 20 * size))
    if kinks:
        # Members whose kinks share a cell of the support add nothing, so more are taken, over all magnitudes.
        discrete = any(domain.discrete for _, domain in setting.support.entries)
        members += sample_points(setting.density.parameters, (5 if discrete else 1) * size, given=given, wide=True)
        # Nor do those whose kinks lie outside it.
        if cuts := crossings(setting.parameters, setting.density.parameters + setting.support, (expr,)):
            members += sample_points(setting.density.parameters, 3 * (size + 1), given=given, around=cuts)
    marks = [sp.Abs(s.xreplace(member), evaluate=False) for s in kinks for member in members]
    points = enumerate_points(setting.support, LARGEST_TABLE, given[0]) or covering_points(
        setting.support, size + 8, [*marks, expr], given=given, integers=(0, 6 * size)
    )
    rows = [*map(balls, points)]
    found = _table_rank(expr, rows, members, size)
    if found.saturated or is_finite(setting.support):
        return found
    return _table_rank(expr, rows + _at_features(expr, setting, given[0], members), members, size)


def _can_be_found(switch: sp.Expr, setting: Setting) -> bool:
    """A zero that has no formula and shows at no point is not worth the many members that a kink takes."""
    solved = any(invert(switch, sp.S.Zero, x) for x in setting.variables if switch.has(x))
    return solved or {-1, 1} <= setting.region.seen(switch)


def _table_rank(expr: sp.Expr, rows: list[Balls], members: list[Exact], size: int) -> Rank:
    value = compiled(expr)
    columns = [[value({**row, **at}) for row in rows] for at in map(balls, members)]
    columns = [column for column in columns if all(entry.is_finite() for entry in column)]
    if len(columns) <= size:
        raise Undecided(f"The term {expr} could not be evaluated at enough points to find its rank.")
    elimination, found = RowReduction(_DIGITS), 0
    elimination.add(-1, [arb(1)] * len(rows))
    for index, column in enumerate(columns[1:]):
        try:
            found += elimination.add(index, [a - b for a, b in zip(column, columns[0], strict=True)]) is None
        except Undecided:
            return Rank(found, True)
        if found == size:
            return Rank(found, True)
    return Rank(found, False)


def _at_features(expr: sp.Expr, setting: Setting, constants: Point, members: list[Exact]) -> list[Balls]:
    """Points of the support about the features of the members, at which all of them have values."""
    found: dict[tuple[object, ...], Balls] = {}
    for member in members[:_MOST_MEMBERS]:
        region = Region.at({**constants, **member}, setting.support)
        for at in region.explorer.points(expr, region.typical[:1]):
            found.setdefault(tuple(float(at[x]) for x in setting.variables), at)
    value, others, rows = compiled(expr), [*map(balls, members)], list(found.values())
    return [
        at
        for at in rows[:: len(rows) // _MOST_FEATURES + 1]
        if all(abs(entry := value(at | other)) < 1e30 and entry.rad() < 1e-130 for other in others)
    ]


def moving_switches(expr: sp.Expr, setting: Setting) -> list[sp.Expr]:
    """The expressions in both x and the parameters at whose zeros there is a kink or a jump."""
    steps = [node.args[0] - k for node in expr.atoms(sp.floor, sp.ceiling) for k in range(-2, 4)]
    found = dict.fromkeys((*switches(expr), *sp.ordered(steps)))
    return [s for s in found if s.has(*setting.variables) and s.has(*setting.parameters)]


def _kinks_on_integers(remainder: sp.Expr, setting: Setting) -> Iterator[tuple[sp.Expr, sp.Symbol, sp.Expr, sp.Expr]]:
    """Each switch along one count, that count, its root, and that root held within the support."""
    for switch in moving_switches(remainder, setting):
        [x, *others] = [x for x in setting.variables if switch.has(x)]
        roots = invert(switch, sp.S.Zero, x)
        if (
            others
            or not isinstance(setting.support[x], Integers)
            or len(roots) != 1
            or remainder.has(sp.floor, sp.ceiling)
        ):
            continue
        place = roots[0]
        for clamp, end in zip((sp.Max, sp.Min), setting.support[x].bounds, strict=True):
            # With an infinite argument, SymPy settles comparisons of a Min or Max falsely.
            if not end.is_infinite:
                place = clamp(end, place, evaluate=False)
        yield switch, x, roots[0], place


def _is_bounded(place: sp.Expr, region: Region) -> bool:
    return bool(region.truth(sp.Abs(place, evaluate=False) < _FAR))


def has_bounded_kink(remainder: sp.Expr, setting: Setting) -> bool:
    """Whether a kink passes finitely many integers once the constants have values."""
    members = Region.at(setting.generic[0], setting.density.parameters)
    return any(_is_bounded(place, members) for *_, place in _kinks_on_integers(remainder, setting))


def crossed_integers(separation: Separation, setting: Setting) -> Separation | None:
    """A kink that passes only finitely many integers is no obstacle: those become points of a table."""
    remainder = total(separation.mixed)
    for switch, x, root, place in _kinks_on_integers(remainder, setting):
        if not _is_bounded(place, setting.region):
            continue
        places = [float(compiled(place)(at)) for at in setting.region.scattered(root)]
        first, last = int(min(places) // 1), int(-(-max(places) // 1))
        if last - first > LARGEST_TABLE // 4:
            raise Undecided(
                f"The kink at {x} = {root} passes finitely many points, so it leaves a finite order, "
                f"but one of about {last - first}, too large to write out."
            )
        table = [(remainder.xreplace({x: k}), sp.Eq(x, k)) for k in map(sp.Integer, range(first, last + 1))]
        cases = sp.Piecewise(*table, (remainder, x < first), (remainder, x > last), evaluate=False)
        rule = "The kink passes only finitely many integers; take those one at a time."
        result = separation.then(rule, _resolved(cases, setting), setting)
        if switch not in moving_switches(total(result.mixed), setting):
            return result
    return None


def _resolved(cases: sp.Piecewise, setting: Setting) -> sp.Expr:
    reachable = [(value, where) for value, where in cases.args if setting.region.truth(where) is not False]
    parts = ((resolve(value, setting.region.where(where)), where) for value, where in reachable)
    return sp.Add(*(sp.Piecewise((value, where), (0, True)) for value, where in parts))


def skeleton(separation: Separation, setting: Setting, rank: int) -> Separation | None:
    """A term of known finite rank, from its own values along a few fixed points and fixed parameters.

    Each round takes away g(x, b) g(a, theta) / g(a, b), which lowers the rank by one.
    """
    if rank > _LARGEST_SKELETON:
        return None
    remainder = total(separation.mixed)
    points, members = simple_points(setting.support, 9), simple_points(setting.density.parameters, 9)

    def usable(g: sp.Expr, point: Exact, member: Exact, zero: bool) -> bool:
        value = evaluate(g.xreplace(point).xreplace(member), setting.generic[0])
        return bool(value.is_finite() and (zero or not value.contains(0)))

    pairs = [(point, member) for point in points for member in members]
    origin = next((pair for pair in pairs if usable(remainder, *pair, zero=True)), None)
    if origin is None:
        return None
    found = (
        remainder.xreplace(origin[0])
        + remainder.xreplace(origin[1])
        - remainder.xreplace(origin[0]).xreplace(origin[1])
    )
    for _ in range(rank):
        rest = remainder - found
        pivot = next((pair for pair in pairs if usable(rest, *pair, zero=False)), None)
        if pivot is None:
            return None
        found += rest.xreplace(pivot[0]) * rest.xreplace(pivot[1]) / rest.xreplace(pivot[0]).xreplace(pivot[1])
    if not setting.region.presumed_equal(remainder, found, say("{} has rank {}", remainder, rank)):
        return None
    rule = "The remaining term has finite rank, so its values at a few fixed points and parameters determine it."
    return separation.then(rule, found, setting)
