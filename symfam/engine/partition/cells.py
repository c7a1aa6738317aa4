"""Cut a support of several variables into cells on which a kernel is smooth, each the image of an open orthant."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import sympy as sp

from symfam.algebra.analyze.factors import irreducible
from symfam.algebra.analyze.roots import singularities, switches
from symfam.algebra.domains import Domain, Finite, Integers, Space
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import DependsOnSign, between, cuts, resolve_condition
from symfam.errors import Undecided

_MOST_CELLS, _MOST_REFINEMENTS = 256, 8


@dataclass(frozen=True)
class Cell:
    """The variables are `position`, in terms of positive `coordinates`. `volume` is dx over d(log coordinates)."""

    region: Region
    position: dict[sp.Symbol, sp.Expr]
    coordinates: tuple[sp.Symbol, ...]
    volume: sp.Expr


def cells(kernel: sp.Expr, support: Space, outer: Region) -> list[Cell]:
    """Where the cuts of an inner variable cross, the outer ones are cut too."""
    whole = sp.Tuple(kernel, support.condition)
    parts = (part.replace(sp.Abs, lambda inner: inner) for part in (*switches(whole), *singularities(whole)))
    critical = {factor for part in parts for factor in irreducible(part)}
    # Between its turning points a factor is monotone in each variable, so its smallest values are at the corners.
    slopes = {slope for factor in critical for x in support.symbols for slope in irreducible(differentiate(factor, x))}
    critical |= {slope for slope in slopes if len(slope.free_symbols & set(support.symbols)) == 1}
    critical |= set(support.symbols)
    for _ in range(_MOST_REFINEMENTS):
        try:
            found = []
            for cell in _refined(Cell(outer, {}, (), sp.S.One), support, list(sp.ordered(critical))):
                found.append(cell)
                if len(found) > _MOST_CELLS:
                    raise Undecided("The support falls into too many pieces.")
            return found
        except DependsOnSign as split:
            if not split.difference.has(*support.symbols) or split.difference in critical:
                raise
            critical.add(split.difference)
    raise Undecided("The support could not be cut into pieces on which the density is smooth.")


def _refined(cell: Cell, support: Space, critical: list[sp.Expr]) -> Iterator[Cell]:
    if len(cell.position) == len(support.entries):
        inside = resolve_condition(support.condition, cell.region)
        if inside not in (sp.true, sp.false):
            raise Undecided(f"The set where {inside} could not be cut into cells.")
        yield from [cell] if inside is sp.true else []
        return
    (x, domain), *later = support.entries[len(cell.position) :]
    own = [sp.Abs(part, evaluate=False) for part in critical if part.has(x) and not any(part.has(y) for y, _ in later)]
    for part in _parts(sp.Tuple(*own), x, domain, cell.region):
        if not (region := cell.region.with_symbol(x, part)).is_empty:
            yield from _refined(_extended(cell, x, part, region), support, critical)


def _parts(critical: sp.Tuple, x: sp.Symbol, domain: Domain, outer: Region) -> Iterator[Domain]:
    if isinstance(domain, Finite):
        yield from (Finite((value,)) for value in domain.values)
        return
    for part in between(cuts(critical, x, domain, outer), domain):
        if isinstance(part, Integers) and part.lower.is_infinite != part.upper.is_infinite:
            # A sum converges with its integral, once the first term, at which a factor may vanish, is set apart.
            first, step = (part.upper, -1) if part.lower.is_infinite else (part.lower, 1)
            yield from (Finite((first,)), Integers(*[first + step, step * sp.oo][::step]))
        else:
            yield part


def _extended(cell: Cell, x: sp.Symbol, part: Domain, region: Region) -> Cell:
    ends = [end.xreplace(cell.position) for end in part.bounds]
    if isinstance(part, Finite) or (isinstance(part, Integers) and not any(end.is_infinite for end in ends)):
        if sp.Tuple(*ends).has(*cell.coordinates):
            raise Undecided(f"The range of {x} grows with another variable.")
        value = ends[0] if isinstance(part, Finite) else x
        return Cell(region, cell.position | {x: value}, cell.coordinates, cell.volume)
    (lower, upper), t = ends, sp.Dummy("t", positive=True)
    if lower.is_infinite or upper.is_infinite:
        value, stretch = upper - t if lower.is_infinite else lower + t, t
    else:
        value, stretch = (lower + upper * t) / (1 + t), (upper - lower) * t / (1 + t) ** 2
    return Cell(region, cell.position | {x: value}, (*cell.coordinates, t), cell.volume * stretch)
