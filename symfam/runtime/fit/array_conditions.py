"""Fits with a nearly singular matrix, whose inverse and log-determinant magnify the rounding of its entries."""

from collections.abc import Sequence
from operator import add
from typing import Any

import numpy as np

from symfam.runtime.arguments.shapes import _Slot
from symfam.runtime.linalg.algebra import _cholesky, _condition
from symfam.runtime.linalg.entries import _as_floats
from symfam.runtime.precision.balls import _precision
from symfam.runtime.precision.wide_digits import _Wide

# Past this condition, a log-determinant in floats has fewer than eleven decimals.
_ILL_CONDITIONED = 1e5
# So many terms are summed in double-double in under a second.
_MOST_WIDE_TERMS = 3e6


def _worst_condition(slots: Sequence[_Slot], values: Sequence[Any]) -> float:
    """Among those values that are definite matrices."""
    pairs = ((_cholesky(value), value) for slot, value in zip(slots, values, strict=True) if slot.symmetric)
    return max((_condition(lower, value) for lower, value in pairs if np.isfinite(lower).all()), default=1.0)


def _is_ill_conditioned(summary: Any, rows: int) -> bool:
    """Whether to sum again with more digits. What is singular to within rounding has no estimate, and needs none."""
    if summary.lows or not 0 < rows * sum(map(np.size, summary.means)) <= _MOST_WIDE_TERMS:
        return False
    return _ILL_CONDITIONED < _worst_condition(summary.model.geometry.mu.blocks, summary.means) < 1e15


def _loglik_with_care(summary: Any, theta: Sequence[Any], in_floats: float) -> float:
    """NaN if the sums have no more digits, and floats leave it fewer than six."""
    model, geometry, count = summary.model, summary.model.geometry, summary.count
    condition = _worst_condition(geometry.theta.blocks, theta)
    if not (summary.lows and condition > _ILL_CONDITIONED):
        return in_floats if 2e-16 * condition * count < 1e-6 * (count + abs(in_floats)) else np.nan
    with _precision(256):
        means, c = summary._wide(), [*map(_Wide.entered, summary.constants.values)]
        eta, raw = geometry.to_natural(*map(_Wide.entered, theta), *c), map(add, means, model.squares(*means, *c))
        each = summary._paired(eta, [*raw]) - _Wide.lift(geometry.A(*eta, *c))
        # The rounding of theta moves that only to second order, but its terms cancel for data far from the origin.
        if model.scatter and model.relative_entropy and not geometry.closed_ends:
            other = -model.relative_entropy.formula(*model.estimate(*means, *c), *c)
            each = other if other.error < each.error + (1e-16 * condition) ** 2 else each
        return float(count * _as_floats(each) + summary.log_h)
