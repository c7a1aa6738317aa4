"""The Kullback-Leibler and Rényi divergences between two members of a kernel."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np

from symfam.runtime.arguments.chunks import _patched
from symfam.runtime.integrate.expectations import _above_tangent, _log_mass
from symfam.runtime.integrate.quadrature import _expectations, _Kernel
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

        # The mean of exp(z) is one, so near members are told apart by terms of the second order, which do not cancel.
        if order == 1:
            weighted = _times_log_ratio(kernel, (*p, shift), (*q, other)) if count == 1 and kernel.reaches_far else None
            if weighted and _has_too_heavy_a_tail(weighted, kernel, p, q):
                return np.inf
            if (found := -mean(lambda z: z)) == np.inf and weighted:
                return _huge_kl(weighted, kernel, p, q) / np.exp(rest)
            return mean(_above_tangent) if found < 1e-3 else found
        mixed = _mixture(kernel, order, (*p, shift), (*q, other))
        if order > 1 and count == 1 and kernel.reaches_far and _diverges(mixed, kernel, order, p, q):
            return np.inf
        found = np.add(*_log_mass(mixed, p)) - order * rest - (1 - order) * other_rest
        if abs(found) < 1e-3:
            found = np.log1p(mean(lambda z: _above_tangent((1 - order) * z) - (1 - order) * _above_tangent(z)))
        return found / (order - 1)

    return np.vectorize(between, [float])(order, *first, *second)[()]


def _unless_eta_cancels(found: Any, A: Any, kernel: _Kernel, order: Any, p: Sequence[Any], q: Sequence[Any]) -> Any:
    """A divergence that was found in eta; but for mass far from zero, that of the kernel in its own parameters."""

    def again(order: Any, *values: Any) -> Any:
        return _divergence(kernel, order, values[: len(p)], values[len(p) :])

    return np.asarray(_patched(found, (abs(A) > _LARGE_A) & np.isfinite(found), again, order, *p, *q))[()]
