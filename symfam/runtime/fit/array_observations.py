"""Check observations that are arrays, and average their statistics piece by piece."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from symfam.runtime.arguments.checks import _floats
from symfam.runtime.arguments.shapes import _PIECE, _Bound, _bound, _measured
from symfam.runtime.fit.array_estimates import _estimate_in_floats
from symfam.runtime.fit.array_fitting import ArraySummary, _ArrayModel
from symfam.runtime.fit.array_likelihood import _LONGEST_WITH_CARE
from symfam.runtime.fit.components import _for_each, _has_components, _weight_columns
from symfam.runtime.fit.observations import _bad_observation
from symfam.runtime.linalg.entries import _rearranged, entry_sum, inner
from symfam.runtime.precision.balls import _precision
from symfam.runtime.precision.wide_digits import _Wide


def _weighted_mean(weights: Any, values: Any, axes: int) -> Any:
    return np.tensordot(weights, values, 1)[()] if np.ndim(values) > axes else values * weights.sum()


def _weighted_outer(weights: Any, a: Any, b: Any) -> Any:
    """The weighted sum of the outer products of rows, as one product of matrices."""
    a, b = (np.broadcast_to(rows, (len(weights), rows.shape[-1])) for rows in (a, b))
    return (a.T * weights) @ b


@np.errstate(all="ignore")
def _summarize_arrays(model: _ArrayModel, x: Sequence[Any], weights: Any, c: Sequence[Any]) -> Any:
    bound = _measured((*model.variables, *model.geometry.constants), *x, *c)
    constants, count = _bound(model.geometry.constants, *c), math.prod(bound.batch)
    if constants.batch:
        raise ValueError("The constants must be the same for all observations")
    if _has_components(weights, lambda: bound.batch):
        return _for_each(lambda column: _summarize_arrays(model, x, column, c), _weight_columns(weights))
    shapes = [slot.shape(bound.sizes) for slot in model.variables]
    x = [
        np.broadcast_to(v, bound.batch + shape).reshape(count, *shape)
        for v, shape in zip(bound.values, shapes, strict=False)
    ]
    weights = np.float64(1) if weights is None else _floats(weights, "weights")
    if weights.shape not in ((), bound.batch):
        raise ValueError(f"There must be one weight for each observation: shape {bound.batch}, not {weights.shape}")
    weights = np.broadcast_to(weights, bound.batch).reshape(count)
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))):
        raise _bad_observation(bad[0], f"its weight must be finite and not negative, not {weights[bad[0]]}")
    # Joining two summaries costs as much as a few rows for each dimension.
    step = max(_PIECE // sum(map(math.prod, shapes)), max(bound.sizes.values()) * all(len(s) < 2 for s in shapes), 1)
    summary = _summed(model, x, weights, constants, step, False)
    if model.ill_conditioned and model.ill_conditioned(summary, count):
        return _summed(model, x, weights, constants, max(_PIECE // sum(map(np.size, summary.means)), 1), True)
    return summary


def _summed(model: _ArrayModel, x: Sequence[Any], weights: Any, constants: _Bound, step: int, wide: bool) -> Any:
    summary, count = ArraySummary(model, 0.0, (), 0.0, constants), len(weights)
    for start in range(0, count, step):
        rows, w = np.arange(start, min(start + step, count)), weights[start : start + step]
        piece = [slot.floats(values[start : start + step]) for slot, values in zip(model.variables, x, strict=True)]
        if not w.all():
            rows, piece, w = rows[w > 0], [values[w > 0] for values in piece], w[w > 0]
        if len(w):
            *means, log_h = model.averages(w / w.sum(), *piece, *constants.values)
            inside = model.in_support(*piece, *constants.values)
            if not (np.all(inside) and np.isfinite(log_h) and all(np.isfinite(mean).all() for mean in means)):
                raise _unusable_observation(model, rows, piece, inside)
            is_wide = wide or (
                model.statistics and not model.scatter and _needs_digits(model, means, w, piece, constants)
            )
            means, lows = _wide_means(model, w, means, piece, constants.values) if is_wide else (means, ())
            summary += ArraySummary(model, float(w.sum()), means, float(w.sum() * log_h), constants, lows)
    return summary


def _unusable_observation(model: _ArrayModel, rows: Any, piece: Sequence[Any], inside: Any) -> ValueError:
    entries = np.concatenate([values.reshape(len(rows), -1) for values in piece], 1)
    if not len(bad := np.flatnonzero(~(np.isfinite(entries).all(1) & inside))):
        return ValueError("The sums of the sufficient statistics are not finite; rescale the data or the weights")
    if np.isnan(entries[bad[0]]).any():
        return _bad_observation(rows[bad[0]], "an entry is missing (NaN); drop or fill in such values first")
    return _bad_observation(rows[bad[0]], f"it is outside the support, {model.support}")


def _needs_digits(model: Any, means: Any, weights: Any, piece: Sequence[Any], c: _Bound) -> bool:
    """Whether rounding moves a closed estimate; without one, whether some rows, taken by their weights, are much the
    same in a block of T, or in an entry of T or of a variable, or whether the terms of a block cancel."""
    if model.with_care:
        return _estimate_in_floats(model, means, c) is None
    totals = weights.cumsum()
    rows = totals.searchsorted(totals[-1] * (np.arange(0.5, 64) / 64))
    spreads = [(np.ptp(values[rows], axis=0), abs(values[rows[0]])) for values in piece] if model.refined else []
    is_short = max(c.sizes.values(), default=0) <= _LONGEST_WITH_CARE
    # The entries of each row may be alike as well, as those of a smooth path are.
    paths = (values[rows] for values in piece if model.refined and is_short and values.ndim > 1)
    spreads += [(abs(np.diff(path)).max(initial=0), abs(path).max()) for path in paths]
    if any(np.any((spread > 0) & (spread < 1e-2 * size)) for spread, size in spreads):
        return True
    # Each row comes again, moved by a few roundings.
    twice = (np.concatenate([v, v + 1e-15 * v * (v != v.round())]) for v in (values[rows[8::16]] for values in piece))
    for both, mean in zip(model.statistics(*twice, *c.values), means, strict=True):
        gaps, near = abs((some := both[:4]) - mean).max(0), 3e-3 * abs(mean)
        if gaps.max() < near.max() or ((gaps < near) & (some != some[0]).any(0)).any():
            return True
        if is_short and abs(both[4:] - some).max() > 1e-11 * abs(some).max():
            return True
    return False


def _wide_means(model: Any, weights: Any, means: Any, piece: Sequence[Any], c: Sequence[Any]) -> tuple[Any, Any]:
    """The means of T in double-double, as highs and lows."""

    def mean_of(block: Any) -> Any:
        return inner(_rearranged(lambda rows: np.moveaxis(rows, 0, -1), block), shares) / entry_sum(shares)

    with _precision(256):
        known, shares = [*map(_Wide.entered, c)], _Wide.lift(weights)
        blocks = model.statistics(*map(_Wide.entered, piece), *known)
        if model.scatter:
            gaps = (block - mean for block, mean in zip(blocks, means, strict=True))
            blocks = [
                s if hasattr(s, "error") else b for b, s in zip(blocks, model.squares(*gaps, *known), strict=True)
            ]
        found = [*map(mean_of, blocks)]
        if model.scatter:  # So far the squares are about the mean in floats.
            shifts = model.squares(*(z - mean for z, mean in zip(found, means, strict=True)), *known)
            found = [z - shift for z, shift in zip(found, shifts, strict=True)]
        wide = [z.value for z in found]
    return (
        ([z.high for z in wide], [z.low for z in wide]) if all(np.isfinite(z.low).all() for z in wide) else (means, ())
    )
