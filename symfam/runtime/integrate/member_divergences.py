"""The Kullback-Leibler and Rényi divergences between two members of a kernel, and the information at one."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np

from symfam.runtime.arguments.chunks import _each, _patched, _selected
from symfam.runtime.integrate.batches import _expectations
from symfam.runtime.integrate.expectations import _above_tangent, _log_mass
from symfam.runtime.integrate.quadrature import _ROWS_AT_ONCE, _Kernel
from symfam.runtime.precision.evaluation import _Accurate
from symfam.runtime.precision.functions import exp, log1p

# Where A is larger than this, so are the terms of eta . T, and their rounding shows in the tenth digit of a divergence.
_LARGE_A = 1e4

# The octaves at which a tail is read for divergence, and the slope in log x that counts as none.
_FAR_OCTAVES = np.r_[3:12, 20, 40, 100, 300, 600, 900]
_NO_SLOPE = 1e-12
# A slightly higher power wins only far beyond the floats, so a tail is also read at this logarithm of x.
_BEYOND_FLOATS = 1e5
# A divergence above this is the mean size of the log-ratio, which differs from it by a few units.
_HUGE_DIVERGENCE = 1e15
# Below this divergence, the rounding of two log-densities shows in their difference.
_SLIGHT_DIVERGENCE = 1e-7
# Where an octave holds a share of the mass this many nats below one, the rounding of an integrand cannot matter.
_FAINT_NATS = 60
# A variance this many nats below the mean square of the terms has fewer than eleven digits.
_CANCELLED_NATS = 20


def _log_octave_mass(log_p: Any, x: Any) -> Any:
    return log_p + np.log(abs(x) + (x == 0))


def _repeats(kernel: _Kernel) -> bool:
    """A periodic term needs too many nodes to take each with more digits."""
    return kernel.rows < _ROWS_AT_ONCE


def _mended(rough: Sequence[Any], exact: Any, log_p: Any, x: Any, *args: Any) -> Sequence[Any]:
    """The `rough` values of integrands, with those of `exact(x, *args)` where there is mass: far out they cost much."""
    *columns, heavy = map(np.array, np.broadcast_arrays(*rough, _log_octave_mass(log_p, x) > -_FAINT_NATS))
    if heavy.any():
        for column, values in zip(columns, _each(exact(*_selected((x, *args), heavy))), strict=True):
            column[heavy] = np.where(np.isnan(values), column[heavy], values)
    return columns


@np.errstate(all="ignore")
def _cov_of_scores(kernel: _Kernel, rough: Any, exact: Any, width: int, args: Sequence[Any]) -> Any:
    """For one variable. `rough` gives the scores, then the sizes of their terms: near a simpler model they cancel."""
    peaks = np.full(width, -np.inf)

    def watched(log_kernel: Any, x: Any, *given: Any) -> Sequence[Any]:
        found, weight = rough(x, *given), _log_octave_mass(log_kernel, x)
        for j, size in enumerate(found[width:]):
            heights = weight + 2 * np.log(size)
            peaks[j] = heights.max(initial=peaks[j], where=heights < np.inf)
        return found[:width]

    def mended(log_p: Any, *given: Any) -> Sequence[Any]:
        return _mended([np.asarray(score, float) for score in rough(*given)[:width]], exact, log_p, *given)

    try:
        _, log_mass, _, cov = _expectations(kernel, watched, width, args, second=True)
        lost = peaks > np.log(np.diagonal(cov, 0, -2, -1)) + log_mass[..., None] + _CANCELLED_NATS
        if _repeats(kernel) or not lost.any():
            return cov
    except ArithmeticError:
        if _repeats(kernel):
            raise
    return _expectations(kernel, mended, width, args, second=True, shift=np.add(*_log_mass(kernel, args)))[3]


def _mean_between_near(kernel: _Kernel, function: Any, gap: Any, p: Sequence[Any], q: Sequence[Any]) -> Any:
    """The mean of a function of log(q / p), taken as one formula. The arguments end in their log-masses."""
    careful = cast(_Accurate, kernel.log)

    def formula(x: Any, *values: Any) -> Any:
        return careful.formula(x, *values[len(p) :]) - careful.formula(x, *values[: len(p)])

    exact = careful._replace(formula=formula, floor=1e-14, quick=(), partly_undefined=True)

    def mean(function: Any) -> Any:
        def integrand(log_p: Any, x: Any, *_: Any) -> tuple[Any]:
            return (function(*_mended([gap(x)], exact, log_p, x, *p, *q)),)

        return _expectations(kernel, integrand, 1, p[:-1], shift=p[-1])[2][0]

    offset = np.log1p(mean(np.expm1))  # What the two log-masses have lost.
    return mean(lambda z: function(z - offset))


def _mixture(kernel: _Kernel, order: Any, p: Sequence[Any], q: Sequence[Any]) -> _Kernel:
    """p**order q**(1 - order), for arguments that end in a shift. The two may cancel, so it is one formula."""
    count, careful = len(kernel.ranges), cast(_Accurate, kernel.log)

    def formula(shift: Any, order: Any, *values: Any) -> Any:
        x, first, second = values[:count], values[count : count + len(p)], values[count + len(p) :]
        return order * careful.formula(*x, *first) + (1 - order) * careful.formula(*x, *second) - shift

    def terms(*at: Any) -> list[Any]:
        return [w * (kernel.rough(*at[:count], *m[:-1]) - m[-1]) for w, m in ((order, p), (1 - order, q))]

    whole = careful._replace(formula=formula, quick=(), partly_undefined=True)
    return kernel._replace(
        log=lambda *at: whole(at[-1], order, *at[:count], *p, *q),
        rough=lambda *at: sum(terms(*at)),
        bulk=(lambda *at: sum(map(abs, terms(*at)))) if order > 1 else kernel.bulk,
    )


def _overflows(kernel: _Kernel, order: Any, p: Sequence[Any], q: Sequence[Any], sign: float, log_x: float) -> bool:
    """Whether even the logarithm of p**order q**(1 - order) is too large for a float, at x = sign exp(log_x)."""
    careful = cast(_Accurate, kernel.log)

    def formula(log_x: Any, order: Any, *values: Any) -> Any:
        x = sign * exp(log_x)
        return order * careful.formula(x, *values[: len(p)], 0) + (1 - order) * careful.formula(x, *values[len(p) :], 0)

    return bool(_Accurate(formula, floor=1).converged([*map(np.float64, (log_x, order, *p, *q))])[0].real == np.inf)


def _diverges(
    mixed: _Kernel, kernel: _Kernel, order: Any, p: Sequence[Any], q: Sequence[Any], octaves: Any = _FAR_OCTAVES
) -> bool:
    """Whether, toward an end at zero or infinity where p dies away, the mass of an octave neither falls nor slows."""
    span = kernel.ranges[0](*p)
    for end, outward in ((span.lower, -1), (span.upper, 1)):
        if span.values or not (np.isinf(end) or (end == 0 and not span.discrete)):
            continue
        way = 1 if np.isinf(end) else -1
        if order > 1 and _overflows(kernel, order, p, q, way * outward, way * _BEYOND_FLOATS):
            return True
        x = way * outward * 2.0 ** (way * octaves)
        x = x[(x > span.lower) & (x < span.upper)]
        read = np.empty((0, 3))
        for point in x[::-1]:  # The farthest three that have a value.
            if len(read) < 3 and not np.isnan(height := mixed.log(point, *p, 0.0)):
                read = np.r_[[[point, np.log(abs(point)), height + np.log(abs(point))]], read]
        if len(read) < 3:
            continue
        points, logs, heights = read.T
        own, slopes = kernel.log(points, *p, 0.0) + logs, np.diff(heights) / abs(np.diff(logs))
        rises = heights[-1] == np.inf or slopes[1] >= max(slopes[0], 0) - _NO_SLOPE
        if rises and (own[-1] == -np.inf or own[-1] < own[-2]):
            return True
    return False


def _times_log_ratio(kernel: _Kernel, p: Sequence[Any], q: Sequence[Any]) -> _Kernel:
    """p times the size of log(p / q), which cannot overflow as a factor of a kernel. The arguments end in a shift."""
    careful = cast(_Accurate, kernel.log)

    def formula(x: Any, *values: Any) -> Any:
        own = careful.formula(x, *values[: len(p)])
        gap = own - careful.formula(x, *values[len(p) : -1])
        return own + log1p(gap * gap) / 2 - values[-1]

    def rough(x: Any, *_: Any) -> Any:
        own = kernel.rough(x, *p[:-1]) - p[-1]
        return own + np.log(np.hypot(1, own - kernel.rough(x, *q[:-1]) + q[-1]))

    whole = careful._replace(formula=formula, quick=(), partly_undefined=True)
    return kernel._replace(log=lambda *at: whole(at[0], *p, *q, at[-1]), rough=rough)


def _has_too_heavy_a_tail(weighted: _Kernel, kernel: _Kernel, p: Sequence[Any], q: Sequence[Any]) -> bool:
    """Asked where floats hold p far out but have lost q, which quadrature might read in mpmath all the way there."""

    def finite_log(*at: Any) -> Any:
        """Even mpmath gives up on some exponentials, and their logarithm then only seems infinite."""
        return height if np.isfinite(height := weighted.log(*at)) else np.nan

    span, x = kernel.ranges[0](*p), np.array([-1e200, 1e200])
    x = x[(x > span.lower) & (x < span.upper)]
    lost = len(x) and np.any(~np.isfinite(kernel.rough(x, *q)) & ~(kernel.rough(x / 1e170, *p) < -1e3))
    return bool(lost) and _diverges(weighted._replace(log=finite_log), kernel, 1, p, q, np.r_[100, 200, 300])


def _huge_kl(weighted: _Kernel, kernel: _Kernel, p: Sequence[Any], q: Sequence[Any]) -> Any:
    """A log-ratio that overflows may yet have a finite mean."""
    if _diverges(weighted, kernel, 1, p, q):
        return np.inf
    with suppress(ArithmeticError, RuntimeError):
        if (found := np.exp(np.add(*_log_mass(weighted, p)))) > _HUGE_DIVERGENCE:
            return found
    return np.inf


@np.errstate(all="ignore")
def _divergence(kernel: _Kernel, order: Any, first: Sequence[Any], second: Sequence[Any]) -> Any:
    """For members with one support. With z = log q - log p, it is log E_p exp((1 - order) z) / (order - 1)."""
    count, width = len(kernel.ranges), len(first)

    def between(order: Any, *values: Any) -> Any:
        p, q = values[:width], values[width:]
        if p == q:
            return 0.0
        (shift, rest), (other, other_rest) = _log_mass(kernel, p), _log_mass(kernel, q)

        def gap(*x: Any) -> Any:
            return kernel.log(*x, *q, other) - kernel.log(*x, *p, shift) - (other_rest - rest)

        def mean(function: Any) -> Any:
            return _expectations(kernel, lambda _, *given: (function(gap(*given[:count])),), 1, p)[2][0]

        def small_mean(function: Any, rough: Any) -> Any:
            if abs(rough) < _SLIGHT_DIVERGENCE and count == 1 and not _repeats(kernel):
                return _mean_between_near(kernel, function, gap, (*p, shift + rest), (*q, other + other_rest))
            return mean(function)

        # The mean of exp(z) is one, so near members are told apart by terms of the second order, which do not cancel.
        if order == 1:
            weighted = _times_log_ratio(kernel, (*p, shift), (*q, other)) if count == 1 and kernel.reaches_far else None
            if weighted and _has_too_heavy_a_tail(weighted, kernel, p, q):
                return np.inf
            # Beside one, a log-ratio that is mostly rounding still settles.
            if (found := mean(lambda z: 1 - z) - 1) == np.inf and weighted:
                return _huge_kl(weighted, kernel, p, q) / np.exp(rest)
            return small_mean(_above_tangent, found) if found < 1e-3 else found
        mixed = _mixture(kernel, order, (*p, shift), (*q, other))
        if order > 1 and count == 1 and kernel.reaches_far and _diverges(mixed, kernel, order, p, q):
            return np.inf
        found = np.add(*_log_mass(mixed, p)) - order * rest - (1 - order) * other_rest
        if abs(found) < 1e-3:
            c = 1 - order
            found = np.log1p(small_mean(lambda z: _above_tangent(c * z) - c * _above_tangent(z), found / (c * order)))
        return found / (order - 1)

    return np.vectorize(between, [float])(order, *first, *second)[()]


def _unless_eta_cancels(found: Any, A: Any, kernel: _Kernel, order: Any, p: Sequence[Any], q: Sequence[Any]) -> Any:
    """A divergence that was found in eta; but for mass far from zero, that of the kernel in its own parameters."""

    def again(order: Any, *values: Any) -> Any:
        return _divergence(kernel, order, values[: len(p)], values[len(p) :])

    return np.asarray(_patched(found, (abs(A) > _LARGE_A) & np.isfinite(found), again, order, *p, *q))[()]
