"""A rule of fixed size for the integral or sum of a kernel, placed where a scan has found the mass.

The nodes do not depend on the parameters as far as a derivative can tell. So the derivatives of the rule's logarithm
are the cumulants under its weights, to any order. Nodes lie on the first axis, and the batch follows.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from symfam.runtime.frameworks.on_jax import _arange, _frozen, _sorted, xp
from symfam.runtime.traced.arrays import _log_total
from symfam.runtime.traced.functions import (
    _is_single,
    arcsinh,
    ceil,
    cos,
    cosh,
    erfc,
    exp,
    expit,
    floor,
    log,
    sin,
    sinh,
    softplus,
    sqrt,
    where,
)
from symfam.runtime.traced.singular_ends import _continued

# So many counts at each end of a range are added term by term.
_RUN = 96
# An integral takes over from them as a normal cdf in the logarithm of the distance, which is the scale of its nodes.
# With this median and spread, both what the run leaves out and the error of Poisson summation are below 1e-10.
_TAPER_MEDIAN = 16
_TAPER_SPREAD = 0.28
# Evenly spaced nodes resolve that cdf in a stretch of up to this length in u.
_LONGEST_EVEN = 60
# So many terms of a stretch are added if no integral can stand for them: enough for a geometric fall of 3% a term.
_MOST_TERMS = 2048
# Among waves, halving the step does not square the error. So that at twice the step counts so many times more.
_STRICTER_FOR_WAVES = 500
# Across a kink, halving the step only quarters the error.
_STRICTER_FOR_KINKS = 5e4
# The error at twice the step may vanish by the chance of its phase. At this angle for each node, both phases show.
_TURN = 0.8 * math.pi


class _Range(NamedTuple):
    """Where a variable ranges; None is an infinite end. `marks` are kinks and bumps, and a finite set has `values`.

    A sum of many terms is taken for an integral only if the kernel is `smooth` between the integers; if not, it
    may rise and fall within each `period` of them. It is `singular` if a term of its logarithm is infinite at an end or
    a mark other than zero. A range that is `alone` belongs to the only variable, and can afford more nodes.
    An integral over several periods of a wave takes `fineness` times the usual nodes, and is `kinked` if the wave
    may make kinks that are not among the marks.
    """

    lower: Any = None
    upper: Any = None
    discrete: bool = False
    marks: tuple[Any, ...] = ()
    values: tuple[Any, ...] = ()
    smooth: bool = True
    singular: bool = False
    period: int = 1
    alone: bool = False
    fineness: int = 1
    kinked: bool = False


class _RangeFormula(NamedTuple):
    """A `_Range` of some `kind`, from a formula for its ends and marks, or for the values that are `listed`."""

    places: Callable[..., Sequence[Any]]
    kind: _Range = _Range()
    listed: bool = False

    def __call__(self, *given: Any) -> _Range:
        places = tuple(self.places(*given))
        if self.listed:
            return _Range(discrete=True, values=places)
        return self.kind._replace(lower=_if_finite(places[0]), upper=_if_finite(places[1]), marks=places[2:])


def _if_finite(end: Any) -> Any:
    return None if isinstance(end, float) and math.isinf(end) else end


class _Nodes(NamedTuple):
    """Points with the logarithms of their weights. `at` gives the point at a fractional index, unless they are `atoms`.

    The means of `swings` are errors of a coarser rule, and `risk` marks nodes that must carry no mass.
    `exactly(terms)` gives those at the points before they were rounded, where that makes a difference.
    """

    x: Any
    log_w: Any
    swings: Sequence[Any]
    risk: Any
    at: Any = None
    atoms: Any = True
    exactly: Any = None

    def values(self, terms: Callable[..., Sequence[Any]]) -> Sequence[Any]:
        return self.exactly(terms) if self.exactly else terms(self.x)


def _column(zero: Any, count: int) -> Any:
    return _arange(zero, count).reshape(count, *[1] * zero.ndim)


def _placed(u: Any, lower: Any, upper: Any) -> tuple[Any, Any]:
    """A point of an interval with at least one finite end for each real number, and the logarithm of the slope."""
    if lower is None or upper is None:
        return (upper - exp(-u), -u) if lower is None else (lower + exp(u), u)
    length = upper - lower
    x = where(u > 0, upper - length * expit(-u), lower + length * expit(u))
    return x, log(where(length > 0, length, 1)) - softplus(u) - softplus(-u) + where(length > 0, 0 * u, -math.inf)


def _within(x: Any, lower: Any, upper: Any) -> Any:
    """Off the ends, onto which rounding may have put it."""
    info = xp.finfo(x.dtype)
    if lower is not None:
        x = xp.maximum(x, lower + abs(lower) * float(info.eps) + float(info.tiny))
    return x if upper is None else xp.minimum(x, upper - abs(upper) * float(info.eps) - float(info.tiny))


def _readable(logs: Any) -> Any:
    """A logarithm that has overflowed shows no mass."""
    least = -float(xp.finfo(logs.dtype).max) / 8
    return where((logs > least) & (logs < math.inf), logs, least)


def _matters(logs: Any) -> Any:
    """The points of a scan that are near the top, or beside one. A peak may be higher between the points."""
    before, after = xp.concatenate([logs[1:2], logs[:-1]]), xp.concatenate([logs[1:], logs[-2:-1]])
    peak = where((logs >= before) & (logs >= after), logs - xp.minimum(before, after), 0) / 2
    kept = logs + peak >= xp.amax(logs, 0) - (24 if _is_single(logs) else 42)
    return kept | xp.concatenate([kept[:1], kept[:-1]]) | xp.concatenate([kept[1:], kept[-1:]])


def _highest(u: Any, logs: Any) -> Any:
    return xp.amax(where(logs == xp.amax(logs, 0), u, u[0]), 0)


def _scanned(heights: Callable[..., Sequence[Any]], zero: Any, discrete: bool) -> tuple[Any, Any, Any, Any]:
    """In u: the ends of the stretch that matters to any of the heights, and the centre and width of the first."""
    reach = math.asinh(0.97 * math.log(float(xp.finfo(zero.dtype).max)))
    u = sinh(reach * (_column(zero, 81) / 40 - 1)) + zero
    for _ in range(5):
        first, *others = (_readable(_frozen(logs)) for logs in heights(u))
        kept = _matters(first)
        for logs in others:
            kept = kept | _matters(logs)
        low, high, seen = xp.amin(where(kept, u, u[-1]), 0), xp.amax(where(kept, u, u[0]), 0), u
        u = low + (high - low) * _column(zero, 33) / 32
    # A peak may be narrower than the spacing of the scan, so a closer look takes the place of its highest point.
    near = _highest(seen, first) + (seen[1] - seen[0]) * (_column(zero, 17) - 8) / 8
    closer = _readable(_frozen(heights(near)[0]))
    logs = xp.concatenate([where(first < xp.amax(first, 0), first, -math.inf), closer[4:13] - math.log(9)])
    seen, weights = xp.concatenate([seen, near[4:13]]), exp(logs - xp.amax(logs, 0))
    weights = weights / weights.sum(0)
    centre = (weights * seen).sum(0)
    width = sqrt((weights * (seen - centre) ** 2).sum(0)) + (high - low) / 200
    # Mass that is spread over many decades changes fastest near its top.
    seen = _highest(near, closer) + (high - low) / 256 * (_column(zero, 17) / 8 - 1)
    first = _readable(_frozen(heights(seen)[0]))
    # That of counts also changes fast where the runs take over, which may be far from the top.
    broad = where(high - low < _LONGEST_EVEN, high - low, 1.5) if discrete else 1.5
    return low, high, where(width < 2, centre, _highest(seen, first)), where(width < 2, width, broad)


def _log_share(distance: Any, side: int = 1) -> Any:
    """The log of the share of a count, so far from an end, that is left to the integral; or for -1, to the run."""
    z = log(where(distance > 1, distance, 1) / _TAPER_MEDIAN) / _TAPER_SPREAD
    return log(erfc(-side * z / math.sqrt(2)) / 2)


def _stretch(heights: Any, lower: Any, upper: Any, span: _Range, zero: Any, count: int) -> _Nodes:
    """The trapezoid rule in t, where u = centre + width sinh t. Counts that are few enough stand in its place."""
    below, above = (end + side if span.discrete and end is not None else end for end, side in ((lower, -1), (upper, 1)))

    def share(x: Any) -> Any:
        """Of the counts, that which is not in the runs at the ends."""
        ends = [abs(x - end) for end in (lower, upper) if span.discrete and end is not None]
        return sum(_log_share(distance) for distance in ends)

    def clipped(x: Any) -> Any:
        return (_between if span.discrete else _within)(x, lower, upper)

    def scan(u: Any) -> list[Any]:
        x, slope = _placed(u, below, above)
        rounded = clipped(xp.round(x) if span.discrete else x)
        if span.period > 1:
            # The highest of a whole period, since one count may be a dip or a hole.
            window = xp.concatenate([clipped(rounded + shift) for shift in range(span.period)])
            found = [xp.amax(_readable(logs).reshape(span.period, *x.shape), 0) for logs in heights(window)]
        else:
            found = _continued(heights, rounded, u, lower, upper)[0] if span.singular else heights(rounded)
        return [logs + slope + share(x) for logs in found]

    low, high, centre, width = _scanned(scan, zero, span.discrete)
    width = width + float(xp.finfo(zero.dtype).tiny)
    first, last = arcsinh((low - centre) / width), arcsinh((high - centre) / width)
    step, index = (last - first) / (count - 1), _column(zero, count)

    def at(index: Any) -> Any:
        return clipped(_placed(centre + width * sinh(first + step * index), below, above)[0])

    u = centre + width * sinh(first + step * index)
    x, slope = _placed(u, below, above)
    log_w = slope + log(width * step * cosh(first + step * index)) + share(x)
    risk = (index == 0) | (index == count - 1) | (not span.smooth)
    strictness = _STRICTER_FOR_KINKS if span.kinked else _STRICTER_FOR_WAVES if span.fineness > 1 else 1
    if strictness > 1 or span.discrete or _is_single(zero):
        swings = [strictness * (1 - 2 * (index % 2)) + zero]
    else:
        swings = [wave(_TURN * index) + zero for wave in (cos, sin)]
    if span.singular:
        exactly = partial(_continued, x=clipped(x), u=u, lower=lower, upper=upper)
        risk = risk | ((clipped(x) != x) & ~exactly(heights)[1])
        return _Nodes(clipped(x), log_w, swings, risk, at, False, lambda terms: exactly(terms)[0])
    risk = risk | (clipped(x) != x)
    if not span.discrete:
        return _Nodes(clipped(x), log_w, swings, risk, at, False)
    few, counts = x[-1] - x[0] < count - 3, floor(x[0]) + index
    weights = where(few, where(clipped(counts) == counts, share(counts), -math.inf), log_w)
    x = x if span.smooth else xp.round(x)  # The kernel may have no value between the counts.
    return _Nodes(clipped(where(few, counts, x)), weights, [where(few, 0, swings[0])], risk & ~few, at, few)


def _between(x: Any, lower: Any, upper: Any) -> Any:
    x = x if lower is None else xp.maximum(x, lower)
    return x if upper is None else xp.minimum(x, upper)


def _atoms(x: Any, log_w: Any) -> _Nodes:
    return _Nodes(x, log_w, (), xp.isnan(x))


def _runs(lower: Any, upper: Any, zero: Any) -> list[_Nodes]:
    """The counts near each end. With the share of the integral, their weights add up to 1 (Poisson summation)."""
    runs, j = [], _column(zero, _RUN) + zero
    for end, side in ((lower, 1), (upper, -1)):
        if end is not None:
            x, log_w = end + side * j, _log_share(j, -1)
            log_w = log_w + _log_share(abs(x - lower)) if side < 0 and lower is not None else log_w
            runs.append(_atoms(_between(x, lower, upper), where(_between(x, lower, upper) == x, log_w, -math.inf)))
    return runs


def _pieces(heights: Any, span: _Range, zero: Any, fineness: int = 1) -> list[_Nodes]:
    """Rules for the stretches between the marks, in order."""
    if span.values:
        x = xp.stack([value + zero for value in span.values])
        return [_atoms(x, 0 * x)]
    lower, upper = (None if end is None else end + zero for end in span[:2])
    marks = [_between((ceil(mark + zero) if span.discrete else mark + zero), lower, upper) for mark in span.marks]
    cuts, pieces = [lower, *(_sorted(xp.stack(marks)) if marks else ()), upper], []
    for index in range(len(cuts) - 1):
        start, stop = cuts[index], cuts[index + 1]
        count = (128 if _is_single(zero) else 192) * max(fineness, span.fineness)
        if not span.discrete:
            pieces.append(_stretch(heights, start, stop, span, zero, count))
            continue
        count = max(count + 64, _MOST_TERMS) if span.alone and not span.smooth else count + 64
        stop = stop if stop is None or index == len(marks) else stop - 1
        empty = start > stop if start is not None and stop is not None else zero > 0
        stop = stop if start is None or stop is None else xp.maximum(start, stop)
        for piece in (*_runs(start, stop, zero), _stretch(heights, start, stop, span, zero, count)):
            pieces.append(piece._replace(log_w=where(empty, -math.inf, piece.log_w)))
    return pieces


class _Rule(NamedTuple):
    """Each variable at the nodes, the logarithms of the weights, the `swings` of each stretch, and `risk`."""

    x: list[Any]
    log_w: Any
    swings: list[Any]
    risk: Any
    pieces: Sequence[_Nodes] = ()

    def values(self, terms: Callable[..., Sequence[Any]]) -> Sequence[Any]:
        """The terms at the nodes. The `pieces` are kept only if they know better than the rounded points."""
        if not self.pieces:
            return terms(*self.x)
        return [xp.concatenate(parts) for parts in zip(*(piece.values(terms) for piece in self.pieces), strict=True)]

    def is_sound(self, terms: Any) -> Any:
        """Whether the sum of these terms, the weights included, has converged to their integral."""
        terms, single = _frozen(terms) / (abs(_frozen(terms)).sum(0) + 1e-37), _is_single(terms)
        sound = where(self.risk, abs(terms), 0).sum(0) < (3e-4 if single else 1e-9)
        for swing in self.swings:
            sound = sound & (abs((swing * terms).sum(0)) < (2e-2 if single else 2e-4))
        return sound


def _joined(pieces: Sequence[_Nodes]) -> _Rule:
    """Each stretch keeps its own `swings`, since those of two that mirror each other would cancel."""
    x, log_w, risk = (xp.concatenate(parts) for parts in zip(*((p.x, p.log_w, p.risk) for p in pieces), strict=True))
    swings = [
        xp.concatenate([swing if piece is stretch else xp.zeros_like(piece.x) for piece in pieces])
        for stretch in pieces
        for swing in stretch.swings
    ]
    return _Rule([x], log_w, swings, risk, pieces if pieces[0].exactly else ())


def _rule(heights: Any, ranges: Sequence[Callable[..., _Range]], zero: Any, known: Sequence[Any] = ()) -> _Rule:
    """`heights(*x)` gives the logarithms of the kernel and of any other integrands, and `ranges[j](*x[:j])` a range."""

    def marginal(x: Any) -> Sequence[Any]:
        if len(ranges) == 1:
            return heights(*known, x)
        inner = _rule(heights, ranges[1:], xp.zeros_like(_frozen(x)), (*known, x))
        return [_log_total(_readable(logs + inner.log_w)) for logs in heights(*known, x, *inner.x)]

    (x,), log_w, swings, risk, _ = rule = _joined(_pieces(marginal, ranges[0](*known), zero))
    if len(ranges) == 1:
        return rule
    inner = _rule(heights, ranges[1:], xp.zeros_like(_frozen(x)), (*known, x))

    def flat(part: Any) -> Any:
        return xp.broadcast_to(part, inner.log_w.shape).reshape(-1, *zero.shape)

    return _Rule(
        [*map(flat, (x, *inner.x))],
        flat(log_w + inner.log_w),
        [*map(flat, (*swings, *inner.swings))],
        flat(risk | inner.risk),
    )
