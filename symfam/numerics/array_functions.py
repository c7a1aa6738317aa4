"""Special functions whose order is a dimension, and expectations over counts."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import exp
from scipy.special import digamma, gammaln, ive, polygamma, xlogy

from symfam.numerics.arithmetic import _Function
from symfam.numerics.array_algebra import _is_precise
from symfam.numerics.higher_functions import _precise_ive


def _multigammaln(a: Any, d: int) -> Any:
    return np.add.reduce(gammaln(np.asarray(a)[..., None] - np.arange(0, d / 2, 0.5)), -1) + d * (d - 1) / 4 * math.log(
        math.pi
    )


def _multipolygamma(k: int, a: Any, d: int) -> Any:
    shifted = np.asarray(a)[..., None] - np.arange(0, d / 2, 0.5)
    return np.add.reduce(polygamma(k, shifted) if k else digamma(shifted), -1)


def _log_bessel(v: float, s: Any) -> Any:
    """log(I_v(r) / r**v) at r = sqrt(s), from the scaled Bessel function wherever that is a float."""
    r = np.sqrt(s)
    scaled = ive(v, r)
    usable = (scaled > 1e-280) & (s > 1e-6)
    value = np.log(scaled) + r - v * np.log(r)
    if usable is np.True_ or usable.all():
        return value
    # The power series where its terms fall from the start. Otherwise v or r is large, and Debye's expansion holds.
    term = series = np.ones_like(r)
    for k in range(1, 24):
        term = term * s / (4 * k * (v + k))
        series = series + term
    radius = np.hypot(v, r)
    p = (v / radius) ** 2
    terms = (
        (3 - 5 * p) / 24,
        (81 + p * (-462 + 385 * p)) / 1152,
        (30375 + p * (-369603 + p * (765765 - 425425 * p))) / 414720,
        (4465125 + p * (-94121676 + p * (349922430 + p * (-446185740 + 185910725 * p)))) / 39813120,
    )
    correction = np.log1p(sum(u / radius**k for k, u in enumerate(terms, 1)))
    debye = radius - v * np.log(v + radius) - np.log(2 * math.pi * radius) / 2 + correction
    near_zero = np.log(series) - v * math.log(2) - gammaln(v + 1)
    return np.where(usable, value, np.where(s < 4 * (v + 1), near_zero, debye))[()]


def _bessel_ratio(v: float, s: Any) -> Any:
    """I_(v+1)(r) / (r I_v(r)) at r = sqrt(s), by Perron's continued fraction, which converges fast everywhere."""
    r, tail = np.sqrt(s), 0.0
    for k in range(64, 0, -1):
        tail = (2 * v + 2 * k + 1) * r / (2 * v + 2 + k + 2 * r - tail)
    return 1 / (2 * v + 2 + r - tail)


def _precise_log_bessel(mp: Any, v: Any, s: Any) -> Any:
    r = mp.sqrt(s)
    return mp.ln(_precise_ive(mp, v, r)) + r - v * mp.ln(r) if s else -v * mp.ln2 - mp.loggamma(v + 1)


def _precise_bessel_ratio(mp: Any, v: Any, s: Any) -> Any:
    r = mp.sqrt(s)
    return _precise_ive(mp, v + 1, r) / (r * _precise_ive(mp, v, r)) if s else 1 / (2 * v + 2)


_LOG_BESSEL = _Function(_log_bessel, _precise_log_bessel)
_BESSEL_RATIO = _Function(_bessel_ratio, _precise_bessel_ratio)
_XLOGY = _Function(xlogy, lambda mp, x, y: x and x * mp.ln(y))


class _TooManyTerms(ValueError):
    pass


def _bulk_of_counts(log_weight: Callable[[Any], Any], least: Any, most: Any) -> tuple[Any, Any]:
    """For each entry, the counts outside which a law with one peak is below exp(-50) of that peak."""
    steps = np.linspace(0, 1, 33).reshape(-1, *[1] * least.ndim)
    grid, is_even = least + np.round((np.minimum(most - least, 2.0**53) + 1) ** steps - 1), False
    while True:
        heights = np.nan_to_num(log_weight(grid).astype(float), nan=-np.inf)
        kept = heights >= heights.max(0) - 50
        low = np.where(np.cumsum(kept, 0) == 0, grid, grid[0]).max(0)
        high = np.where(np.cumsum(kept[::-1], 0)[::-1] == 0, grid, grid[-1]).min(0)
        if ((high - low < 256) | (is_even & (high - low > (grid[-1] - grid[0]) / 2))).all():
            return low, high
        grid, is_even = low + np.round((high - low) * steps), True


def _mean_over_counts(terms: Callable[..., Any], least: Any, most: Any, *given: Any) -> Any:
    """The mean of g(k) for each entry's count k, where terms(k, *given) is g and the logarithm of the probability.

    Under a wide bell that is far from both ends, some sixty evenly spaced counts give the mean to every digit.
    """
    least, most = np.asarray(least, float), np.asarray(most, float)
    values, log_weights = terms(least, *given)
    least, limit = np.broadcast_arrays(least, most, values, log_weights)[0], 1e4 if _is_precise(log_weights) else 1e8

    def at(k: Any) -> tuple[Any, Any]:
        """A count that is certain to be the largest has 0 log 0 in its logarithm."""
        values, logs = np.broadcast_arrays(*terms(k, *given), k)[:2]
        return values, np.where((k == most) & ~(logs < np.inf), 0, logs)

    low, high = _bulk_of_counts(lambda k: at(k)[1], least, most)
    start = np.where(low - least < 64, least, low)
    stride = np.where(np.minimum(low - least, most - high) > (high - low) / 4, np.maximum((high - low) // 60, 1), 1)
    total, mass, done, length = 0, 0, 0, 32
    while done < limit and np.max((high - start) / stride, initial=0) < 10 * limit:
        k = start + stride * np.arange(done, done + length).reshape(-1, *[1] * start.ndim)
        values, log_weights = at(k)
        weights = np.where((k <= most) & (log_weights > -np.inf), stride * exp(log_weights), 0)
        total, mass = total + np.where(weights > 0, weights * values, 0).sum(0), mass + weights.sum(0)
        # The logarithms of the probabilities of large counts are rounded, and so is their mass.
        if np.all((k[-1] >= most) | (weights[-1] < 1e-20)) and np.all((mass > 1 - 1e-6) | (k[-1] > np.fmax(high, 1e6))):
            return total / mass
        done, length = done + length, max(length, min(2 * length, 2**20 // max(start.size, 1)))
    raise _TooManyTerms("The counts are too widely spread for their expectation to be summed")
