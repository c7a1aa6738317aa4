"""Evidence that a formula is the logarithm of an integral that has no closed form to compare it with.

A far bump or cutoff in the kernel shows only in members that have their mass there, so those members are sought out.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

import sympy as sp
from flint import arb

from symfam.algebra.claims import Refuted, Unknown
from symfam.algebra.deadline import checkpoint
from symfam.algebra.domains import Finite, Reals, Space
from symfam.algebra.features import features
from symfam.algebra.precise import Balls, balls, compiled
from symfam.algebra.regions import Region, differ
from symfam.algebra.sampling import sample_points

_LEFT, _RIGHT = sp.Dummy("left", real=True), sp.Dummy("right", real=True)
_MOST_PLACES, _WIDTH = 12, 0.01


def quadrature_evidence(
    integral: sp.Expr, formula: sp.Expr, kernel: sp.Expr, support: Space, region: Region
) -> Refuted | Unknown:
    """`integral` is the logarithm of the integral of exp(`kernel`) over the support."""
    supported = False
    further = _further_members(formula, kernel, support, region)
    for at in chain(region.typical[:3], further):
        checkpoint()
        reference = compiled(integral)(at)
        if differ(integral, formula, at, reference):
            return Refuted(at)
        supported = supported or (reference.is_finite() and compiled(formula)(at).is_finite())
    return Unknown(supported)


def _further_members(formula: sp.Expr, kernel: sp.Expr, support: Space, region: Region) -> Iterator[Balls]:
    yield from _steered(kernel, support, region)
    nested = len(support.entries) > 1
    explored = [] if nested else [*region.spread[:6], *region.explorer.points(formula, region.typical[:1])]
    yield from explored[:: len(explored) // _MOST_PLACES + 1]


def _steered(kernel: sp.Expr, support: Space, region: Region) -> Iterator[Balls]:
    """For each feature of the kernel, members whose mass per decade is level across it."""
    start = region.typical[0]
    inside = [*map(balls, sample_points(support, 1, given=[start]))]
    moving = [s for s, domain in region.hypotheses.space.entries if isinstance(domain, Reals) and kernel.has(s)]
    for x, domain in support.entries if inside else ():
        if isinstance(domain, Finite):
            continue
        lower, upper = (compiled(end)(inside[0]) for end in domain.bounds)
        gap = kernel.xreplace({x: _RIGHT}) - kernel.xreplace({x: _LEFT}) + 2 * sp.Rational(_WIDTH)
        for place in _clusters(features(kernel, x, lower, upper, inside[0])):
            origin = min(
                (end for end in (lower, upper) if end.is_finite()), key=lambda e: abs(place - e).mid(), default=0
            )
            ends = [origin + (place - origin) * (1 + side * _WIDTH) for side in (-1, 1)]
            if domain.discrete:
                ends = [(ends[0] - 0.5).mid().floor().max(lower), (ends[1] + 0.5).mid().ceil()]
            at = inside[0] | dict(zip((_LEFT, _RIGHT), ends, strict=True))
            for symbol in (s for s in moving if s not in region.hypotheses.values):
                bounds = (compiled(end)(start) for end in region.hypotheses.domain(symbol).bounds)
                values = features(sp.Abs(gap, evaluate=False), symbol, *bounds, at)
                level = [v for v in values if abs(compiled(gap)({**at, symbol: v})) < _WIDTH]
                yield from filter(None, (region.explorer.moved(start, symbol, value) for value in level[:2]))


def _clusters(places: list[arb]) -> list[arb]:
    """One of each group of places that lie within a few percent of each other."""
    kept: list[arb] = []
    for place in places:
        if not kept or abs(place - kept[-1]) > abs(place) * 3 * _WIDTH:
            kept.append(place)
    return kept[:: -(len(kept) // _MOST_PLACES + 1)]
