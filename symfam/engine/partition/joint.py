"""Where an integral over several variables is finite, found without its value.

A test along each variable misses what happens at a corner or on a curve. So the support is cut into cells, each the
image of an orthant, and the kernel is followed along every direction in which its leading terms change. Between those
directions all orders are linear, so the integral converges just where it does along each of them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction

import sympy as sp

from symfam.algebra.convergence.parameter_sets import Strata, Stratum
from symfam.algebra.domains import Reals, Space
from symfam.algebra.prove import NEGATIVE, POSITIVE
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import pieces, resolve
from symfam.algebra.rewrite.forms import ONE, Form, linear_form, total
from symfam.engine.partition.cells import Cell, cells
from symfam.engine.partition.convergence import NO_CRITERION, convergence
from symfam.engine.partition.magnitudes import Magnitude, Magnitudes, largest, rays
from symfam.errors import Undecided

_LARGE = sp.Integer(10) ** 9


@dataclass(frozen=True)
class _Direction:
    """The signed coefficients of the growing terms, by falling order, and then the rate of the logarithmic ones.

    A term whose sign is not known has None for that sign.
    """

    levels: tuple[tuple[tuple[sp.Expr, int | None], ...], ...]
    rate: sp.Expr


def joint_convergence(kernel: sp.Expr, support: Space, within: Stratum, strata: Strata) -> list[Stratum]:
    """The parts of `within` on which the integral is finite, or `Undecided`."""
    outer = strata.region(within, Space())
    region = strata.region(within, support)
    form = {
        a: c for a, c in linear_form(kernel, support.symbols, region).items() if not _is_bounded(a, support, region)
    }
    found = [within]
    for group in support.groups(form):
        own = {atom: c for atom, c in form.items() if atom.has(*group.symbols)}
        if len(group.entries) == 1:
            [(x, domain)] = group.entries
            parts = pieces(total(own), x, domain, group.condition, outer)
            found = strata.intersect(found, convergence(parts, x, Space(), outer, strata, within)[0])
        else:
            directions = _of_pure_powers(own, group)
            if directions is None:
                directions = [
                    d for cell in cells(total(own), group, outer) for d in _directions(total(own), cell, group)
                ]
            found = _allowed(list(dict.fromkeys(directions)), found, strata)
    return found


def _is_bounded(atom: sp.Expr, support: Space, region: Region) -> bool:
    """By a bound, or by being continuous on a closed and bounded set. Such a term changes nothing."""
    if atom == ONE or region.signs(_LARGE - atom) == POSITIVE == region.signs(_LARGE + atom):
        return True
    own = support.needed_for(atom.free_symbols)
    if any(end.is_infinite for _, domain in own.entries for end in domain.bounds) or atom.has(sp.Piecewise):
        return False
    closed = region.space
    for x, domain in own.entries:
        closed = closed.with_domain(
            x, replace(domain, lower_open=False, upper_open=False) if isinstance(domain, Reals) else domain
        )
    # The symbols' own assumptions would exclude the ends again.
    plain = {x: sp.Dummy(x.name, real=True, integer=domain.discrete or None) for x, domain in own.entries}
    closure = Region(Space(closed.entries).xreplace(plain), region.given, region.context)
    return closure.everywhere.is_real(atom.xreplace(plain))


def _of_pure_powers(form: Form, support: Space) -> list[_Direction] | None:
    """A polynomial that is ruled by a pure power of each variable needs only the axes, however many there are.

    By Young's inequality they outgrow every monomial whose degrees, as shares of theirs, add up to less than one.
    """
    free = support.condition is sp.true and not support.free_symbols & set(support.symbols)
    unbounded = all(any(end.is_infinite for end in domain.bounds) for _, domain in support.entries)
    polynomial = total(form).as_poly(*support.symbols) if free and unbounded else None
    if polynomial is None or 0 in (degrees := polynomial.degree_list()):
        return None
    leading = [polynomial.coeff_monomial(x**degree) for x, degree in zip(support.symbols, degrees, strict=True)]
    large = [powers for powers in polynomial.monoms() if sum(map(sp.Rational, powers, degrees)) >= 1]
    if len(large) != len(degrees) or 0 in leading:
        return None
    return [
        _Direction((((coefficient, int(sp.sign(end) ** degree)),),), sp.nan)
        for (_, domain), degree, coefficient in zip(support.entries, degrees, leading, strict=True)
        for end in domain.bounds
        if end.is_infinite
    ]


def _directions(kernel: sp.Expr, cell: Cell, support: Space) -> list[_Direction]:
    if not cell.coordinates:
        return []
    measure = Magnitudes(cell.coordinates, cell.region)
    logs, powers = [(ONE, measure(cell.volume))], list[tuple[sp.Expr, Magnitude]]()
    for atom, coefficient in linear_form(resolve(kernel, cell.region), support.symbols, cell.region).items():
        if isinstance(atom, sp.log):
            logs.append((coefficient, measure(atom.args[0].xreplace(cell.position))))
        elif (moved := atom.xreplace(cell.position)) != 0:
            powers.append((coefficient, measure(moved)))
    if any(size.sign is None for _, size in logs):
        raise Undecided(NO_CRITERION)
    walls = largest([measure(ONE), *(size for _, size in powers)]).walls.union(*(size.walls for _, size in logs))
    found = []
    for ray in rays(walls, len(cell.coordinates)):
        levels: dict[Fraction, list[tuple[sp.Expr, int | None]]] = {}
        for coefficient, size in powers:
            levels.setdefault(size.order(ray), []).append((coefficient, size.sign))
        growing = tuple(tuple(levels[order]) for order in sorted(levels, reverse=True) if order > 0)
        found.append(_Direction(growing, sp.Add(*(c * sp.Rational(size.order(ray)) for c, size in logs))))
    return found


def _allowed(directions: list[_Direction], found: list[Stratum], strata: Strata) -> list[Stratum]:
    """Where several terms tie, the other directions may have fixed their signs, so such a direction waits."""
    while directions:
        waiting = []
        for direction in directions:
            parts = [_along(direction, stratum, strata) for stratum in found]
            if None in parts:
                waiting.append(direction)
            else:
                found = [part for own in parts for part in own or ()]
        if len(waiting) == len(directions):
            raise Undecided(NO_CRITERION)
        directions = waiting
    return found


def _along(direction: _Direction, stratum: Stratum, strata: Strata) -> list[Stratum] | None:
    """Where the leading term is negative. None where that depends on more than the signs of the coefficients."""
    if not direction.levels:
        # On the face of a pure power Young's inequality says nothing; the caller takes each face afresh.
        return [stratum] if direction.rate is sp.nan else strata.cases(stratum, [-direction.rate])
    live = [(stratum.on(c), side) for c, side in direction.levels[0] if sp.expand(stratum.on(c)) != 0]
    rest = replace(direction, levels=direction.levels[1:])
    if not live:
        return _along(rest, stratum, strata)
    if any(side is None for _, side in live):
        return None
    if len(live) > 1:
        region = strata.region(stratum, Space()).everywhere
        signs = {region.signs(c * side) for c, side in live}
        return [stratum] if signs == {NEGATIVE} else [] if signs == {POSITIVE} else None
    rate = live[0][0] * live[0][1]
    faces = [_along(rest, face, strata) for face in strata.cases(stratum, zero=[rate])]
    return None if None in faces else strata.cases(stratum, [-rate]) + [part for face in faces for part in face or ()]
