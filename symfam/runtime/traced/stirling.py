"""Formulas whose gamma functions are so large that their logarithms cancel."""

import math
from collections.abc import Callable
from typing import Any

from symfam.runtime.frameworks.on_jax import _extremes, _frozen, _seldom, gammaln, xp
from symfam.runtime.traced.arrays import per_vector
from symfam.runtime.traced.functions import digamma, log, log1p, where, xlogy


def gammaln_rest(z: Any) -> Any:
    """gammaln(z) - (z - 1/2) log z + z - log(2 pi) / 2"""
    w = 1 / (z * z)
    series = (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w / 1680))) / z
    return where(z > 15, series, gammaln(z) - (z - 0.5) * log(z) + z - math.log(2 * math.pi) / 2)


def digamma_rest(z: Any) -> Any:
    """log z - digamma(z)"""
    w = 1 / (z * z)
    return where(z > 15, (0.5 + (1 / 12 - w * (1 / 120 - w * (1 / 252 - w / 240))) / z) / z, log(z) - digamma(z))


def deviance(z: Any, mean: Any) -> Any:
    """z log(z / mean) + mean - z, with no more error than the rounding of the mean brings."""
    gap = mean - z
    return gap - z * where(gap > -z / 2, log1p(gap / z), log(mean / z))


def _shared_out(shares: Any, amounts: Any, total: Any, i: float, j: float, k: float) -> Any:
    """gammaln(total + k) + sum((amounts + i) log(shares) - gammaln(amounts + j)), as a deviance for each share.

    The shares add up to 1, and the amounts to the total.
    """
    scale, z = total + k, amounts + j
    mean, half = per_vector(scale) * shares, math.log(2 * math.pi) / 2
    far = (i - j) * log(mean) + log(z) / 2 - half - gammaln_rest(z) - deviance(z, mean)
    terms = where(z > 15, far, xlogy(amounts + i, mean) - mean - gammaln(z))
    return terms.sum(-1) + (k - i * amounts.shape[-1] - 0.5) * log(scale) + half + gammaln_rest(scale)


def _correction(formula: Callable[..., Any], large: Any, value: Any, *given: Any) -> Any:
    gap = formula(*given) - value
    return where(large & (abs(gap) < math.inf), gap, 0)


def _at_large_shapes(value: Any, size: Any, formula: Callable[..., Any], *given: Any) -> Any:
    """The value, moved to that of the formula where the size is large. Its derivatives cancel far less, and stay."""
    limit = 200 if float(xp.finfo(value.dtype).eps) > 1e-10 else 1e5
    if _extremes(size)[1] <= limit:
        return value
    # Far out in a tail nothing cancels, and a mean may have underflowed.
    large = (size > limit) & (abs(value) < 10 * size)
    return value + _seldom(_correction, formula, large, *map(_frozen, (value, *given)))
