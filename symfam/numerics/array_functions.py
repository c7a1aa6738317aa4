"""Special functions whose order is a dimension, and expectations over counts."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import digamma, gammaln, ive, polygamma, xlogy  # noqa: F401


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


def _mean_over_counts(terms: Callable[..., Any], least: Any, most: Any, axes: int, *given: Any) -> Any:
    """The mean of g(k) for a count k, where terms(k, *given) is g and the logarithm of the probability."""
    start, length = float(np.min(least)), 32
    first = np.broadcast(*terms(np.float64(start), *given))
    total, mass = np.zeros(first.shape), np.zeros(first.shape)
    while start <= np.max(most):
        k = (start + np.arange(length)).reshape(-1, *[1] * (first.ndim - axes))
        values, log_weights = np.broadcast_arrays(*terms(k, *given))
        weights = np.where(np.isnan(log_weights), 0, np.exp(log_weights))
        total += np.where(weights > 0, weights * values, 0).sum(0)
        mass += weights.sum(0)
        if ((mass > 1 - 1e-6) & (weights[-1] < 1e-20)).all():
            break
        start, length = start + length, max(length, min(2 * length, 2**20 // max(first.size, 1)))
        if start > 1e8:
            raise ValueError("The counts are too large for their expectation to be summed")
    return (total / mass)[()]
