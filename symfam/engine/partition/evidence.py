"""Evidence that a formula is the logarithm of an integral that has no closed form to compare it with.

A far bump or cutoff in the kernel shows only in members that have their mass there, so those members are sought out.
"""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp
from flint import arb

from symfam.algebra.analyze.features import features
from symfam.algebra.analyze.narrow_features import may_hide
from symfam.algebra.analyze.roots import switches
from symfam.algebra.claims import Refuted, Unknown
from symfam.algebra.domains import Finite, Reals, Space
from symfam.algebra.evaluate.balls import Balls, balls, compiled, undefined_part
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import sample_points

_LEFT, _RIGHT = sp.Dummy("left", real=True), sp.Dummy("right", real=True)
_MOST_PLACES, _WIDTHS, _MODERATE = 12, (0.01, 0.25), (0.05, 50)
_SCALE_POWERS = 1, -1, 2, -2
"""Of a scale, a rate, a variance and a precision."""
_TOLERANCE, _NESTED_TOLERANCE = 1e-11, 1e-8
"""Absolute, since the logarithm of a mass can be huge where the mass is off by a factor of two."""


def quadrature_evidence(
    integral: sp.Expr, formula: sp.Expr, kernel: sp.Expr, support: Space, region: Region
) -> Refuted | Unknown:
    """`integral` is the logarithm of the integral of exp(`kernel`) over the support.

    The formula is supported only if some member of each group could be compared with it.
    """
    supported, tolerance = True, _TOLERANCE if len(support.entries) == 1 else _NESTED_TOLERANCE
    known: dict[int, tuple[Balls, arb]] = {}  # By the identity of a point, since many groups hold the moderate one.
    for group in _groups(formula, kernel, support, region):
        agreed = False
        for at in group:
            if id(at) not in known:
                known[id(at)] = at, compiled(integral)(at)
            reference, value = known[id(at)][1], compiled(formula)(at)
            undefined = reference.is_finite() and undefined_part(formula, at) is not None
            if undefined or abs(reference - value) > tolerance:
                return Refuted(at)
            agreed = agreed or abs(reference - value) < tolerance
        supported = supported and agreed
    return Unknown(supported)


def _groups(formula: sp.Expr, kernel: sp.Expr, support: Space, region: Region) -> Iterator[list[Balls]]:
    """One moderate member; those for each feature of the kernel; and some over all magnitudes."""
    yield region.typical[:1]
    idle = _idle_symbols(kernel - formula, support, region) if region.is_real(formula) else set()
    inside = [*map(balls, sample_points(support, 1, given=region.typical[:1]))]
    for x, domain in support.entries if inside else ():
        if not isinstance(domain, Finite):
            lower, upper = (compiled(end)(inside[0]) for end in domain.bounds)
            ends = [end for end in (lower, upper) if end.is_finite()]
            # The far end of a long range is a cutoff like any other.
            marks = features(kernel, x, lower, upper, inside[0]) if may_hide(kernel, x, domain) else []
            marks += [end * 0.99 for end in ends if abs(end) > _MODERATE[1] and lower < end * 0.99 < upper]
            near = [end for end in ends if abs(end) < _MODERATE[1]]
            for place in sorted(_clusters(marks), key=lambda p: -abs(p).mid()):
                origin = min(near, key=lambda end: abs(place - end).mid(), default=arb(0))
                members = [*_steered(kernel, x, domain.discrete, origin, place, inside[0], region, idle)]
                moderate = _MODERATE[0] < abs(place - origin) < _MODERATE[1] or place.overlaps(origin)
                yield members or (region.typical[:1] if moderate else [])
    start, given = region.typical[0], region.hypotheses
    for symbol in given.space.symbols if len(support.entries) == 1 else ():
        if symbol not in {*given.values, *idle} and sp.Tuple(formula, kernel).has(symbol):
            places = sorted(region.explorer.places(sp.Tuple(formula, kernel), symbol, start))
            members = [*filter(None, (region.explorer.moved(start, symbol, place) for place in places))]
            kinked = any(switch.has(symbol) for switch in switches(sp.Tuple(formula, kernel)))
            yield members[:: 1 if kinked else len(members) // _MOST_PLACES + 1] + region.typical[1:2]
    yield region.typical[-2:]


def _idle_symbols(log_density: sp.Expr, support: Space, region: Region) -> set[sp.Symbol]:
    """A location and a scale: a change of variable is proved to undo any change of theirs, and so to keep the mass."""
    x, domain = support.entries[0]
    tied = support.free_symbols | region.space.free_symbols | region.hypotheses.values.keys()
    if len(support.entries) > 1 or support.condition is not sp.true or domain not in (Reals(), Reals(sp.S.Zero)):
        return set()
    free = [s for s, own in region.space.entries if isinstance(own, Reals) and s not in tied and log_density.has(s)]
    t, anywhere = sp.Dummy("t", positive=True), region.with_symbol(x, domain)
    both = anywhere.with_symbol(t, Reals(sp.S.Zero))

    def keeps(rule: dict[sp.Symbol, sp.Expr], log_slope: sp.Expr) -> bool:
        return both.agree(log_density, log_density.xreplace(rule) + log_slope)

    shifts = (m for m in free if domain == region.space[m] == Reals() and keeps({x: x + t, m: m + t}, sp.S.Zero))
    centre = next(shifts, sp.S.Zero)
    stretched = {x: centre + t * (x - centre)}
    positive = (s for s in free if region.space[s] == Reals(sp.S.Zero))
    scales = (s for s in positive if any(keeps(stretched | {s: s * t**k}, sp.log(t)) for k in _SCALE_POWERS))
    return centre.free_symbols | next(scales, sp.S.One).free_symbols


def _steered(
    kernel: sp.Expr,
    x: sp.Symbol,
    discrete: bool,
    origin: arb,
    place: arb,
    inside: Balls,
    region: Region,
    idle: set[sp.Symbol],
) -> Iterator[Balls]:
    """Members whose mass per decade is level across the place, each reached by moving one symbol."""
    start, given = region.typical[0], region.hypotheses
    moving = [s for s, d in given.space.entries if isinstance(d, Reals) and kernel.has(s) and s not in given.values]
    if idle:
        yield start  # It stands for every member that differs from it only in those.
    for width in _WIDTHS:
        gap = kernel.xreplace({x: _RIGHT}) - kernel.xreplace({x: _LEFT}) + 2 * sp.Rational(width)
        ends = [origin + (place - origin) * (1 + side * width) for side in (-1, 1)]
        at = inside | dict(
            zip((_LEFT, _RIGHT), [(e + 0.5).mid().floor() for e in ends] if discrete else ends, strict=True)
        )
        for symbol in (symbol for symbol in moving if symbol not in idle):
            lower, upper = (compiled(end)(start) for end in given.domain(symbol).bounds)
            values = features(sp.Abs(gap, evaluate=False), symbol, lower, upper, at)
            level = [value for value in values if abs(compiled(gap)({**at, symbol: value})) < width]
            yield from filter(None, (region.explorer.moved(start, symbol, value) for value in level[:1]))


def _clusters(places: list[arb]) -> list[arb]:
    """The middle one of each group of places that lie within a few percent of each other."""
    groups: list[list[arb]] = []
    for place in places:
        if not groups or abs(place - groups[-1][0]) > abs(place) * 3 * _WIDTHS[0]:
            groups.append([])
        groups[-1].append(place)
    return [group[len(group) // 2] for group in groups][:: (len(groups) // _MOST_PLACES + 1)]
