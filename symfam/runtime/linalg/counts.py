"""Expectations over the counts in an array, where they have no closed form."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from symfam.runtime.linalg.entries import _as_floats, _errors, _rearranged, entry_sum
from symfam.runtime.precision.balls import _Ball, _kind_of, _Precise, where
from symfam.runtime.precision.functions import exp

# How many counts one expectation may take: in mpmath, and on whole arrays.
_MOST_COUNTS_IN_MPMATH = 2e4
_MOST_COUNTS = 1e8
# How many the sums inside the terms of another may still take, for each entry.
_INNER_COUNTS_LEFT: ContextVar[list[float] | None] = ContextVar("counts", default=None)


def _bulk_of_counts(log_weight: Callable[[Any], Any], least: Any, most: Any) -> tuple[Any, Any, Any]:
    """For each entry, the counts outside which a law with one peak is below exp(-50) of that peak; and the peak."""
    steps = np.linspace(0, 1, 33).reshape(-1, *[1] * least.ndim)
    grid, is_even = least + np.round((np.minimum(most - least, 2.0**53) + 1) ** steps - 1), False
    while True:
        heights = np.nan_to_num(log_weight(grid), nan=-np.inf)
        kept = heights >= heights.max(0) - 50
        low = np.where(np.cumsum(kept, 0) == 0, grid, grid[0]).max(0)
        high = np.where(np.cumsum(kept[::-1], 0)[::-1] == 0, grid, grid[-1]).min(0)
        if ((high - low < 256) | (is_even & (high - low > (grid[-1] - grid[0]) / 2))).all():
            return low, high, np.take_along_axis(grid, heights.argmax(0)[None], 0)[0]
        grid, is_even = low + np.round((high - low) * steps), True


def _sum_over_counts(terms: Any) -> Any:
    """In floats, the errors of the terms add up in their squares: what the weights share cancels in a mean."""
    if type(terms) is not _Ball:
        return entry_sum(_rearranged(lambda entries: np.moveaxis(entries, 0, -1), terms))
    return _Ball(terms.value.sum(0), np.hypot.reduce(_errors(terms), 0) + 4 * terms.unit * abs(terms.value).sum(0))


def mean_over_counts(terms: Callable[..., Any], least: Any, most: Any, *given: Any) -> Any:
    """The mean of g(k) for each entry's count k, where terms(k, *given) is g and the logarithm of the probability.

    Under a wide bell that is far from both ends, some sixty evenly spaced counts give the mean to every digit.
    Nearer to an end, where the terms are not smooth, the spacing shrinks with the distance.
    """
    kind, least, most = _kind_of(given), np.round(_as_floats(least)), _as_floats(most)
    rough = [_Ball.lift(_as_floats(value)) for value in given]
    least = np.broadcast_arrays(least, most, *map(_as_floats, terms(_Ball.lift(least), *rough)))[0]
    limit = _MOST_COUNTS_IN_MPMATH if kind is _Precise else _MOST_COUNTS
    outer = _INNER_COUNTS_LEFT.get()
    left = outer or [min(50 * limit, 5e6) * least.size]

    def at(k: Any, given: Any) -> tuple[Any, Any]:
        """A count that is certain to be the largest has 0 log 0 in its logarithm."""
        token = _INNER_COUNTS_LEFT.set(left)
        try:
            values, logs = terms(_kind_of(given).lift(np.minimum(k, most)), *given)
        finally:
            _INNER_COUNTS_LEFT.reset(token)
        return values, where((k == most) & ~(_as_floats(logs) < np.inf), 0, logs)

    low, high, mode = _bulk_of_counts(lambda k: _as_floats(at(k, rough)[1]), least, most)
    start = np.where(low - least < 64, least, low)
    stride = np.maximum(np.minimum((high - low) // 60, np.minimum(low - least, most - high) // 15), 1)
    # About the value at the mode, errors in the weights count for less.
    center, total, mass, done = _as_floats(at(mode, rough)[0]), 0, 0, 0
    length = int(max(min(np.max((high - start) / stride, initial=0) + 8, 2**20 // max(start.size, 1), limit), 32))
    if outer:
        left[0] -= np.max((high - start) / stride, initial=0) * np.size(most)
    while done < limit and left[0] >= 0 and np.max((high - start) / stride, initial=0) < 10 * limit:
        k = start + stride * np.arange(done, done + length).reshape(-1, *[1] * start.ndim)
        values, logs = at(k, given)
        live = (k <= most) & (_as_floats(logs) > -np.inf)
        weights = where(live, exp(logs) * stride, 0)
        parts = (where(live, weights * (values - center), 0), weights)
        total, mass = total + _sum_over_counts(parts[0]), mass + _sum_over_counts(parts[1])
        # The logarithms of the probabilities of large counts are rounded, and so is their mass.
        whole = (_as_floats(mass) > 1 - 1e-6) | (k[-1] > np.fmax(high, 1e6))
        if np.all((k[-1] >= most) | (whole & (_as_floats(weights)[-1] < 1e-20))):
            return total / mass + center
        done, length = done + length, max(length, min(2 * length, 2**20 // max(start.size, 1)))
    raise ValueError("The counts are too widely spread for their expectation to be summed")
