"""A, moments, entropy and KL by quadrature, for the formulas that have no closed form."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from symfam.runtime.integrate.batches import _expectations
from symfam.runtime.integrate.quadrature import _WILDEST, _Budget, _Integral, _Kernel
from symfam.runtime.integrate.tails import _beyond_overflow
from symfam.runtime.precision.evaluation import _every

# An exponential is cut off here, well before it or its square overflows.
_HIGHEST_EXPONENT = 300
# A variance that is this share of its terms has lost too many digits.
_LEAST_VARIANCE = 1e-5
# A share of a mean that lies this far below it is beyond its tenth digit.
_NEGLIGIBLE_NATS = 25


def _no_statistics(*_: Any) -> tuple[()]:
    return ()


def _plus_kernel(statistics: Callable[..., Sequence[Any]]) -> Callable[..., Sequence[Any]]:
    """The statistics in the form that quadrature calls, which also offers the log-kernel."""
    return lambda _, *given: statistics(*given)


@lru_cache(maxsize=256)
def _known_log_mass(kernel: _Kernel, *args: Any) -> tuple[Any, Any]:
    return _expectations(kernel, _no_statistics, 0, args)[:2]


def _log_mass(kernel: _Kernel, args: Sequence[Any]) -> tuple[Any, Any]:
    """Two numbers whose sum is the logarithm of the kernel's integral. The second is small."""
    if any(map(np.ndim, args)):
        return _expectations(kernel, _no_statistics, 0, args)[:2]
    return _known_log_mass(kernel, *map(np.float64, args))


def _log_integral(kernel: _Kernel, args: Sequence[Any]) -> Any:
    return np.add(*_log_mass(kernel, args))


def _mean_of(kernel: _Kernel, statistics: Callable[..., Sequence[Any]], width: int, args: Sequence[Any]) -> np.ndarray:
    return _expectations(kernel, _plus_kernel(statistics), width, args)[2]


def _cov_of(kernel: _Kernel, statistics: Callable[..., Sequence[Any]], width: int, args: Sequence[Any]) -> np.ndarray:
    return _expectations(kernel, _plus_kernel(statistics), width, args, second=True)[3]


def _fisher_of(slopes: Any, cov: Any, kernel: _Kernel, scores: Any, theta: Sequence[Any]) -> Any:
    """From Cov[T] and the slopes of eta. Where that cancels, as for mass far from zero, the scores are integrated."""
    found = slopes.mT @ cov @ slopes
    sizes = (abs(slopes) * (abs(cov) @ abs(slopes))).sum(axis=-2)
    lost = (np.diagonal(found, axis1=-2, axis2=-1) < _LEAST_VARIANCE * sizes).any(axis=-1)
    if lost.any():
        found[lost] = _cov_of(kernel, scores, found.shape[-1], [np.broadcast_to(v, lost.shape)[lost] for v in theta])
    return found


def _mean_between(kernel: _Kernel, function: Any, args: Sequence[Any], low: Any, high: Any, conditional: bool) -> Any:
    """The mean of a function of the only variable, taken as zero outside two bounds or else given that it is inside."""
    span = kernel.ranges[0](*args)
    if span.values:
        x = np.array(span.values, float)
        weights = special.softmax(kernel.log(x, *args, 0.0)) * ((x >= low) & (x <= high))
        return weights @ function(x) / (weights.sum() if conditional else 1)
    if max(low, span.lower) >= min(high, span.upper) + span.discrete:
        return np.nan if conditional else 0.0
    shift, log_mass, (mean,), _ = _expectations(kernel, lambda _, x, *__: (function(x),), 1, args, within=(low, high))
    bounds = max(low, span.lower), min(high, span.upper), span.discrete
    if np.isfinite(mean):
        _require_no_return(kernel, function, args, bounds, shift + log_mass, mean)
    else:
        _require_divergence(kernel, function, args, bounds)
    whole = _log_mass(kernel, args)
    return mean if conditional else mean * np.exp((shift - whole[0]) + (log_mass - whole[1]))


def _past_overflow(kernel: _Kernel, function: Any, args: Sequence[Any], bounds: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Each way that a function overflows: the last octave before, and its logarithm and the integrand's from there."""
    low, high, discrete = bounds
    octaves = 2.0 ** np.arange(0 if discrete else -1000, 1001)
    for x in (octaves, -octaves, octaves[::-1], -octaves[::-1]):
        x = x[(x > low) & (x < high)]
        if len(x) and (found := _beyond_overflow(np.log(np.abs(function(x), dtype=float)))):
            x, logs = x[found[0] :], found[1]
            yield x[0], logs, logs + kernel.scanned([x], args) + np.log(abs(x))


@np.errstate(all="ignore")
def _require_no_return(
    kernel: _Kernel, function: Any, args: Sequence[Any], bounds: Any, log_mass: Any, mean: Any
) -> None:
    """Quadrature ends where a function overflows. Beyond that it may outgrow the fall of the density."""
    for x, _, heights in _past_overflow(kernel, function, args, bounds):
        least = np.fmax(heights[0], log_mass + np.log(abs(mean)) - _NEGLIGIBLE_NATS)
        if (heights[np.isfinite(heights)] > least).any():
            raise ArithmeticError(
                f"The function overflows beyond {x:.3g}, and grows faster than the density falls farther on. "
                "Its mean may be infinite; give bounds to take it over a part of the support"
            )


@np.errstate(all="ignore")
def _require_divergence(kernel: _Kernel, function: Any, args: Sequence[Any], bounds: Any) -> None:
    """An overflow makes a mean infinite in floats. That is not its value if the range ends, or the integrand falls."""
    low, high, discrete = bounds
    places = []
    for end, inward in ((low, 1), (high, -1)):
        if 0 < abs(end) < np.inf:
            inside = end + inward * np.arange(1.0, 3) * (1 if discrete else abs(np.spacing(end)))
            places += [end] * bool(high - low > 2 * discrete and np.isinf(function(inside)).all())
    for x, logs, heights in _past_overflow(kernel, function, args, bounds):
        if logs[1] > _HIGHEST_EXPONENT and (heights[~np.isnan(heights)][-1:] < heights[0] - _NEGLIGIBLE_NATS).any():
            places.append(x)
    if places:
        raise OverflowError(
            f"The function overflows near {places[0]:.3g}, where it still counts, though its mean may be finite. "
            "Scale it down, or take an exponential factor into the density with `tilt`"
        )


def _standardized_moment(kernel: _Kernel, order: int, args: Sequence[Any]) -> Any:
    """Of the only variable. Powers are taken about the rounded mean, and then moved by what is left of it."""

    def about(center: Any, unit: Any, args: Sequence[Any]) -> np.ndarray:
        return _mean_of(kernel, lambda x, *_: [((x - center) / unit) ** k for k in range(1, order + 1)], order, args)

    def of_member(*args: Any) -> Any:
        if values := kernel.ranges[0](*args).values:
            x = np.array(values, float)
            return _standardized_sum(x, special.log_softmax(kernel.log(x, *args, 0.0) + 0 * x), order)
        center = np.nan_to_num(_mean_of(kernel, lambda x, *_: (x,), 1, args)[0], posinf=0, neginf=0)
        for unit in 2.0 ** np.arange(0, -1000, -100):  # The powers of a tiny variable underflow in too large a unit.
            m = [1, *about(center, unit, args)]
            if unit < 1 and not np.isfinite(m[order]):
                raise ArithmeticError("The central moments are too far apart in size for floats")
            if not (m[2] < 1e-125 and abs(m[order]) < 1e-250) or kernel.ranges[0](*args).discrete:
                break
        if m[2] < 1e-290 and kernel.ranges[0](*args).discrete:
            return _beside_a_certain_count(kernel, order, np.rint(center), args)
        central = sum(math.comb(order, k) * m[k] * (-m[1]) ** (order - k) for k in range(order + 1))
        variance = m[2] - m[1] ** 2  # A power of it may underflow.
        return (central if np.isfinite(m[order]) else m[order]) / variance / variance ** (order / 2 - 1)

    with np.errstate(all="ignore"):
        return np.vectorize(of_member, [float])(*args)[()]


def _beside_a_certain_count(kernel: _Kernel, order: int, count: Any, args: Sequence[Any]) -> Any:
    """The variance underflows, so each side is summed on a scale of its own, and joined to the other in logarithms."""

    def powers(_: Any, x: Any, *__: Any) -> tuple[Any, Any]:
        return (x - count) ** 2, (x - count) ** order

    span, height, sides = kernel.ranges[0](*args), kernel.log(count, *args, 0.0), []
    for low, high in ((span.lower, count - 1), (count + 1, span.upper)):
        side = _Integral(kernel, _no_statistics, 0, False, tuple(args), _Budget(1), careful=True, within=(low, high))
        if low <= high and side.heights()[0, 0] > -np.inf:
            shift, rest, means, _ = _expectations(kernel, powers, 2, args, shift=height, within=(low, high))
            sides.append([(shift - height) + rest, *means])
    if not sides:
        return np.nan
    log_p, second, last = np.transpose(sides)
    p = np.exp(log_p - log_p.max())
    return p @ last / (p @ second) ** (order / 2) * np.exp((1 - order / 2) * log_p.max())


def _standardized_sum(x: np.ndarray, log_p: np.ndarray, order: int) -> Any:
    """In logarithms, since the variance underflows where one outcome has nearly all the mass."""
    gap = x - x[log_p.argmax()]
    gap -= np.exp(log_p) @ gap
    log_z = np.log(abs(gap)) - special.logsumexp(log_p + 2 * np.log(abs(gap))) / 2
    top = (logs := log_p + order * log_z).max()
    return np.sign(gap) ** order @ np.exp(logs - top) * np.exp(top)


def _cumulants_of(
    kernel: _Kernel, statistics: Callable[..., Sequence[Any]], width: int, args: Sequence[Any]
) -> list[Any]:
    """A, its gradient and its Hessian's upper triangle, at one point. Wild trial points fail quickly."""
    shift, log_mass, mean, cov = _expectations(
        kernel, _plus_kernel(statistics), width, args, second=True, limit=_WILDEST
    )
    return [shift + log_mass, *mean, *cov[np.triu_indices(width)]]


def _entropy_of(kernel: _Kernel, args: Sequence[Any], discrete: bool = False) -> Any:
    shift, log_mass, mean, _ = _expectations(kernel, lambda log_kernel, *_: (log_kernel,), 1, args)
    entropy = log_mass - mean[..., 0]
    if not (discrete and np.any(entropy < 1e-3)):
        return entropy

    # Where one outcome has nearly all the mass, the entropy is in the others: p + others = 1 would round it away.
    def split(log_p: Any, *_: Any) -> tuple[Any, ...]:
        others = log_p < -1
        return others, others * log_p, ~others * log_p

    others, weighted, top = np.moveaxis(_expectations(kernel, split, 3, args, shift=shift + log_mass)[2], -1, 0)
    with np.errstate(all="ignore"):
        return np.where(entropy < 1e-3, top * others / (1 - others) - weighted - np.log1p(-others), entropy)[()]


@np.errstate(all="ignore")
def _entropy_of_counts(kernel: _Kernel, args: Sequence[Any]) -> Any:
    """For a normalized kernel, a short sum shows the mass that it leaves out. Mostly that is none: no search."""
    span = kernel.ranges[0](*args)
    if 0 < np.broadcast(*args).size < 1e4 and not span.values and _every(span.lower > -np.inf):
        given: Any = (span.lower, span.upper, *args)
        lower, upper, *columns = (a[..., None] if type(a) is np.ndarray else a for a in given)
        for length in (96, 512, 2560):
            x = np.arange(length) + np.ceil(lower)
            log_p = np.where(x <= upper, np.maximum(kernel.rough(x, *columns), -700), -700)
            p = np.exp(log_p)
            mass, entropy = p.sum(axis=-1), -np.vecdot(p, log_p)
            if _every((abs(mass - 1) < 1e-11) & (log_p[..., -1] < -45) & (entropy > 1e-3)):
                return np.log(mass) + entropy / mass
    return _entropy_of(kernel, args, True)


@np.errstate(all="ignore")
def _kl_of(kernel: _Kernel, statistics: Callable[..., Sequence[Any]], p: Any, q: Any, c: Sequence[Any]) -> Any:
    """KL(p, q) = A(q) - A(p) - d . mu with d = q - p. Where that cancels, it is log E exp(z) with z = d . (T - mu)."""
    p, q, *c = np.broadcast_arrays(p, q, *(np.asarray(value)[..., None] for value in c))
    width, c = p.shape[-1], [value[..., 0] for value in c]
    shift, log_mass, mu, _ = _expectations(kernel, _plus_kernel(statistics), width, _separated(p, c))
    other = _log_integral(kernel, _separated(q, c))
    terms = np.where(q == p, 0, (q - p) * mu)
    kl = np.array(other - shift - log_mass - terms.sum(axis=-1))
    close = (kl < 1e-3 * (1 + np.abs(other) + np.abs(terms).sum(axis=-1))) & (kl < 30)

    for index in map(tuple, np.argwhere(close)):
        kl[index] = _small_kl(kernel, statistics, p[index], q[index], mu[index], [value[index] for value in c])
    return kl[()]


def _above_tangent(z: Any) -> Any:
    """exp(z) - 1 - z"""
    return np.where(abs(z) < 0.2, z * z * np.polyval(1 / np.cumprod(np.arange(2.0, 13))[::-1], z), np.expm1(z) - z)


def _small_kl(kernel: _Kernel, statistics: Callable[..., Sequence[Any]], p: Any, q: Any, mu: Any, c: list[Any]) -> Any:
    """log E_p exp(z), with z cut off. What the cut leaves out is a share of the mass of q, and is taken under q."""

    def mean(function: Callable[..., Any], eta: Any) -> Any:
        def integrand(_: Any, *given: Any) -> tuple[Any]:
            terms = (d * (t - m) for d, t, m in zip(q - p, statistics(*given), mu, strict=True) if d)
            return (function(sum(terms) + 0 * given[0]),)

        return _expectations(kernel, integrand, 1, (*eta, *c))[2][0]

    def excess(z: Any) -> Any:
        return _above_tangent(np.minimum(z, _HIGHEST_EXPONENT)) + log_kept(z)

    def log_kept(z: Any) -> Any:
        return np.minimum(_HIGHEST_EXPONENT - z, 0)

    found = np.log1p(mean(excess, p))
    # Beside the rest, a loss that does not matter needs no digits of its own.
    lost = mean(lambda z: found - np.expm1(log_kept(z)), q) - found
    return found - (np.log1p(-lost) if lost < 0.5 else np.log(mean(lambda z: np.exp(log_kept(z)), q)))


def _separated(eta: np.ndarray, c: Sequence[Any]) -> tuple[Any, ...]:
    """The coordinates on the last axis of eta, then the constants."""
    return *np.moveaxis(eta, -1, 0), *c
