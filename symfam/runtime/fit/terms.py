"""The terms of a log-likelihood, each with its derivatives where they can be had."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.checks import _unstack, _upper
from symfam.runtime.arguments.chunks import _patched
from symfam.runtime.integrate.batches import _expectations
from symfam.runtime.integrate.expectations import _no_statistics, _plus_kernel
from symfam.runtime.integrate.quadrature import _WILDEST, _Kernel

# The error of a quadrature is like that of rounding terms of this size.
_QUADRATURE_SIZE = 100
_MOST_FAR_TAILS = 40
# A member whose mass is so many nats above its kernel at every row is not worth its quadrature.
_HOPELESS = 1e4
# Two tails that differ by less than this share of their terms' size leave their difference under eleven digits.
_CLOSE_TAILS = 1e-5
# So much of that size may be rounding.
_TAILS_BLUR = 1e-14


class _Term(NamedTuple):
    """A logarithm, as a function of a point and then the family's arguments.

    `value` gives it, and the size of the terms that it is the sum of. `slopes`, if it was derived, gives those two,
    then the gradient in the parameters and the upper triangle of the Hessian.
    """

    value: Callable[..., Sequence[Any]]
    slopes: Callable[..., Sequence[Any]] | None = None


def _numerical(logarithm: Callable[..., Any]) -> _Term:
    return _Term(lambda *given: (found := logarithm(*given), 4 * abs(found)))


def _log_survival(law: Any, x: Any, *given: Any) -> Any:
    """From the law alone, which is quick, and NaN or -inf where only an integral of the density would tell."""
    p = law.tail(x, True, given)
    return _patched(np.log(p), p > 0.999, lambda x, *given: np.log1p(-law.tail(x, False, given)), x, *given)


def _log_survival_or_else(law: Any, formula: Callable[..., Any], x: Any, *given: Any) -> Any:
    """The same with a slow formula where it underflows."""
    return _patched(found := _log_survival(law, x, *given), np.logical_not(found > -500), formula, x, *given)


def _far_log_survival(marginal: Any, x: Any, *given: Any) -> Any:
    """The same with integrals where it underflows, if they are few: each is slow, and a wild member needs all."""
    doubtful = (found := _log_survival(marginal.law, x, *given)) < -500
    if np.count_nonzero(doubtful) > max(_MOST_FAR_TAILS, np.size(found) // 100):
        return np.where(doubtful, np.nan, found)
    return _patched(found, doubtful, lambda x, *given: marginal.tail(x, True, given, log=True), x, *given)


@lru_cache(maxsize=16)
def _triangle(width: int) -> tuple[Any, Any, Any]:
    """The row and column of each entry of an upper triangle, and the place in it of each entry of the matrix."""
    rows, columns = np.triu_indices(width)
    places = np.zeros((width, width), int)
    places[rows, columns] = places[columns, rows] = range(len(rows))
    return rows, columns, places


def _with_mass(value: Callable[..., Sequence[Any]], kernel: _Kernel) -> _Term:
    """Less the logarithm of the kernel's integral."""

    def normalized(*given: Any) -> Sequence[Any]:
        own, size = value(*given)
        limit = min(np.fmax.reduce(own, None, initial=0) * 2 + _HOPELESS, _WILDEST)
        shift, rest = _expectations(kernel, _no_statistics, 0, given[len(kernel.ranges) :], limit=limit)[:2]
        return own - shift - rest, size + abs(shift) + _QUADRATURE_SIZE

    return _Term(normalized)


def _with_cumulants(term: _Term, slopes: Any, kernel: _Kernel, statistics: Any, natural: Any, count: int) -> _Term:
    """The slopes of a family, which take A and its two derivatives after `count` parameters and the constants."""

    def given_cumulants(*given: Any) -> Sequence[Any]:
        theta = given[len(kernel.ranges) :]
        eta = natural(*theta)
        at, order = (*eta, *theta[count:]), len(eta)
        shift, rest, mean, cov = _expectations(kernel, _plus_kernel(statistics), order, at, second=True, limit=_WILDEST)
        value, size, *others = slopes(*given, shift + rest, *_unstack(mean, order, "mean"), *_upper(cov))
        return value, size + _QUADRATURE_SIZE, *others

    return term._replace(slopes=given_cumulants)


def _between(low: Sequence[Any], high: Sequence[Any], width: int) -> Sequence[Any]:
    """The term of S(low) - S(high), from those of the two."""
    odds, gaps = 1 / np.expm1(low[0] - high[0]), [np.nan_to_num(a - b) for a, b in zip(low[2:], high[2:], strict=True)]
    value = low[0] + np.log(-np.expm1(high[0] - low[0]))
    slopes = [own + odds * gap for own, gap in zip(low[2:], gaps, strict=True)]
    for k, (i, j) in enumerate(zip(*_triangle(width)[:2], strict=True), width) if slopes else ():
        slopes[k] = slopes[k] - (odds * gaps[i]) * ((1 + odds) * gaps[j])
    return value, abs(value) + low[1] + np.nan_to_num(odds * (low[1] + high[1])), *slopes


def _where_narrow(
    found: Sequence[Any], low: Sequence[Any], high: Sequence[Any], by_midpoint: Callable[[], Sequence[Any]]
) -> Sequence[Any]:
    """Where the tails of `_between` cancel, the midpoint rule stands in if it agrees with what is left of them."""
    gap, size = low[0] - high[0], low[1] + high[1]
    if not np.any(is_close := gap < _CLOSE_TAILS * size):
        return found
    ruled = by_midpoint()
    agrees = is_close & (abs(np.exp(ruled[0] - low[0]) + np.expm1(-gap)) < _TAILS_BLUR * size) & (size < np.inf)
    return [np.where(agrees, new, old) for new, old in zip(ruled, found, strict=False)]


def _with_outer_products(found: Sequence[Any], width: int, positive: bool) -> Sequence[Any]:
    """A kink holds curvature that no second derivative shows. The score's square has the same mean."""
    scores = [np.nan_to_num(score, posinf=0, neginf=0) for score in found[2 : 2 + width]]
    return *found[:2], *scores, *(-scores[i] * scores[j] for i, j in zip(*_triangle(width)[:2], strict=True))
