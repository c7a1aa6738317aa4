"""The highest points of a density, by comparing its heights: at kinks, steps and ends, with ties and plateaus."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import sympy as sp

from symfam.algebra.analyze.periods import is_periodic, period, phase
from symfam.algebra.analyze.roots import invert, landmarks
from symfam.algebra.contents import cases_of
from symfam.algebra.domains import Integers, Reals
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.rewrite.cases import NOT_SMOOTH, ROUNDED, resolve, resolve_condition
from symfam.engine.partition.distribution.kernel import Kernel, value_at

_LONGEST_TIE = 12


def proved_highest(kernel: Kernel) -> sp.Expr | None:
    _, domain = kernel.only
    heights = _heights(kernel)
    for top in dict.fromkeys(heights.values()):
        if kernel.region.sign(top - kernel.log) == 1 or _rules_between(kernel, top, list(heights)):
            tied = [_last_repeat(at, kernel) for at, own in heights.items() if kernel.outer.agree(own, top)]
            held = [at for at in tied if domain.contains(at) is not sp.false]
            found = resolve(sp.Max(*(held or tied)), kernel.outer.everywhere)
            return _last_count(kernel, found, top) if domain.discrete else found
    return None


def _rules_between(kernel: Kernel, top: sp.Expr, places: list[sp.Expr]) -> bool:
    """Whether a height is proved the greatest between each two places, where a floor may be a single number."""
    x, domain = kernel.only
    edges = {*places, *domain.bounds}
    if domain.discrete or not kernel.log.has(*ROUNDED) or not all(edge.is_comparable for edge in edges):
        return False
    parts = (kernel.outer.with_symbol(x, Reals(*ends)) for ends in pairwise(sorted(edges)))
    return {part.sign(top - resolve(kernel.log, part)) for part in parts} in ({1}, {0, 1})


def _last_count(kernel: Kernel, count: sp.Expr, top: sp.Expr) -> sp.Expr | None:
    """The last of a run of counts with the greatest mass, if all later counts are proved to have less."""
    x, domain = kernel.only
    upper = domain.bounds[1]
    for _ in range(_LONGEST_TIE):
        if count == upper or kernel.outer.along(x, Integers(count + 1, upper)).signs(top - kernel.log) == {1}:
            return count
        count += 1
        if not kernel.outer.everywhere.truth(sp.S(count <= upper)) or not _has_height(kernel, count, top):
            break
    return None


def _heights(kernel: Kernel) -> dict[sp.Expr, sp.Expr]:
    """The logarithm at those kinks, stationary points, ends and steps next to them that have a formula."""
    x, domain = kernel.only
    places = () if domain.discrete else (*landmarks(kernel.log, x), *invert(differentiate(kernel.log, x), sp.S.Zero, x))
    closed = Reals(domain.bounds[0], domain.bounds[1], False, False)
    places = (*places, *(end for end in domain.bounds if end.is_finite), sp.S.Zero)
    steps = () if domain.discrete else (step for at in places if at.is_real for step in _steps_near(kernel, at))
    heights = {
        place: _height(kernel, place)
        for place in (*places, *steps)
        if place.is_real and kernel.outer.truth(sp.S(closed.contains(place)))
    }
    return {place: top for place, top in heights.items() if top is not sp.nan and kernel.outer.is_real(top)}


def _height(kernel: Kernel, place: sp.Expr) -> sp.Expr:
    """The logarithm at a point. At an end that the support leaves out, it is the limit, which a step there is not."""
    x, domain = kernel.only
    if place not in domain.bounds or domain.contains(place) is not sp.false or not kernel.log.has(*ROUNDED):
        return value_at(kernel.log, x, place)
    _, log = _beside(kernel, place, 1 if place == domain.bounds[0] else -1)
    return sp.nan if log.has(*ROUNDED) else value_at(log, x, place)


def _has_height(kernel: Kernel, place: sp.Expr, top: sp.Expr) -> bool:
    return kernel.outer.is_real(own := _height(kernel, place)) and kernel.outer.agree(own, top)


def _steps_near(kernel: Kernel, place: sp.Expr) -> Iterator[sp.Expr]:
    """Where each floor in the density takes its last step before the point, and its next."""
    x, _ = kernel.only
    for turns in (sp.S(phase(call)) for call in sp.ordered(kernel.log.atoms(*ROUNDED)) if call.has(x)):
        if (there := value_at(turns, x, place)).is_real:
            for k in (-1, 0, 1):
                yield from invert(turns, sp.floor(there) + k, x)


def _beside(kernel: Kernel, place: sp.Expr, side: int) -> tuple[sp.Expr, sp.Expr]:
    """The next kink, step or end on one side of a point, and the logarithm between the two."""
    x, domain = kernel.only
    far = domain.bounds[side > 0]
    for at in (*landmarks(kernel.log, x), *_steps_near(kernel, place)):
        if at.is_real and kernel.outer.truth(sp.And(side * place < side * at, side * at < side * far)):
            far = at
    return far, resolve(kernel.log, kernel.outer.with_symbol(x, Reals(*(place, far)[::side])))


def _period(kernel: Kernel) -> sp.Expr | None:
    x, domain = kernel.only
    length = period(kernel.log, x, False) if isinstance(domain, Reals) and is_periodic(kernel.log, x) else None
    return None if length is None else abs(length)


def _last_repeat(place: sp.Expr, kernel: Kernel) -> sp.Expr:
    """The greatest point of the support that is whole periods from this one, if the density repeats."""
    x, domain = kernel.only
    if not isinstance(domain, Reals) or (length := _period(kernel)) is None:
        return place
    if not kernel.outer.agree(value_at(kernel.log, x, place), _height(kernel, place)):
        return place  # The density only tends to that height, here and at each repeat.
    lower, upper = domain.bounds
    if kernel.outer.truth(sp.S(upper - lower > length)):
        room = (upper - place) / length
        turns = sp.ceiling(room) - 1 if domain.upper_open else sp.floor(room)
        return place + length * resolve(turns, kernel.outer.everywhere)
    if upper - lower != length or (domain.lower_open and domain.upper_open):
        return place
    # In a single period, only an end has a repeat.
    loser, winner = (upper, lower) if domain.upper_open else (lower, upper)
    return sp.Piecewise((winner, resolve_condition(sp.Eq(place, loser), kernel.outer.everywhere)), (place, True))


def _usual_peak(kernel: Kernel, point: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """The mode and its height, if one formula gives it wherever it has a value."""
    found = [value for value, _ in cases_of(point) if value is not sp.nan]
    if len(found) != 1 or (top := _height(kernel, found[0])) is sp.nan:
        return None
    return found[0], top


def plateau(kernel: Kernel, point: sp.Expr) -> sp.Tuple | None:
    """The ends of an interval on which the density is proved to be as high as at its mode, for every member."""
    x, domain = kernel.only
    if domain.discrete or not kernel.log.has(*NOT_SMOOTH) or (peak := _usual_peak(kernel, point)) is None:
        return None
    ends = [peak[0], peak[0]]
    for i, side in enumerate((-1, 1)):
        for _ in range(_LONGEST_TIE):
            if ends[i] == domain.bounds[i]:
                break
            far, log = _beside(kernel, ends[i], side)
            if log.has(x) or not kernel.outer.agree(log, peak[1]):
                break
            ends[i] = far
    return None if ends[0] == ends[1] else sp.Tuple(*ends)


def is_tied(kernel: Kernel, point: sp.Expr) -> bool:
    """Whether the density is proved to be as high at a smaller point of the support, for every member."""
    _, domain = kernel.only
    if (peak := _usual_peak(kernel, point)) is None:
        return False
    point, top = peak
    others = [at for at, own in _heights(kernel).items() if at != point and kernel.outer.agree(own, top)]
    if domain.discrete and point.is_Integer and _has_height(kernel, point - 1, top):
        others.append(point - 1)
    if (length := _period(kernel)) is not None:
        others.append(point - length)
    return any(kernel.outer.everywhere.truth(sp.And(domain.contains(at), at < point)) for at in others)
