"""What priors and learners read from the summary of a generated module.

A summary holds either `totals` on one flat axis, exact where need be, or the means of blocks about a running centre.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symfam.codegen.plan import Plan
from symfam.constructions.derived import Derived
from symfam.errors import InputError
from symfam.inference.compiled import CompiledFormula, formula_of
from symfam.inference.values import TwoParts, Values, as_floats, batch_shape, in_two_parts

# Floats keep twelve digits of a variance that is no smaller than this share of the squared mean.
_TIGHT = 1e-3
_MOST_ENTRIES = 2**16


def is_flat(summary: Any) -> bool:
    return hasattr(summary, "totals")


def totals_of(family: Derived, summary: Any, zeros: Sequence[Any], precise: bool = False) -> Sequence[Any]:
    """The count, the total of each block of T, and the total of log h. `zeros` are the blocks of no data.

    They have more digits than floats if they need them, or if they are to be `precise`.
    """
    if hasattr(summary, "parts"):
        raise InputError("Give one weight for each observation. Only `fit` and `summarize` take a matrix of them.")
    if not summary.count:
        return [0.0, *zeros, 0.0]
    if is_flat(summary):
        return summary.totals
    pairs = [*zip(summary.means, summary.model.squares(*summary.means, *summary.constants.values), strict=True)]
    if not (precise or summary.lows or any(_is_tight(*pair) for pair in pairs)):
        return [summary.count, *(summary.count * (mean + square) for mean, square in pairs), summary.log_h]
    means = map(TwoParts, summary.means, summary.lows or [0 * mean for mean in summary.means])
    values = dict(zip(Plan(family.moments).at_mu, (*means, *summary.constants.values), strict=True))
    return [summary.count, *(in_two_parts(mean) * summary.count for mean in _raw_means(family)(values)), summary.log_h]


def long_totals(terms: CompiledFormula, values: Values, data: Values, weights: Any, zeros: Sequence[Any]) -> list[Any]:
    """As `totals_of`, all in two parts, from checked data. The `terms` are T and log h."""
    batch = np.broadcast_shapes(*(batch_shape(*item) for item in data.items()))
    weights = np.broadcast_to(1.0 if weights is None else np.asarray(weights, float), batch)
    kept = weights > 0
    rows = {s: np.broadcast_to(v, batch + np.shape(v)[len(batch_shape(s, v)) :])[kept] for s, v in data.items()}
    weights, totals = weights[kept], [in_two_parts(zero) for zero in (0.0, *zeros, 0.0)]
    step = max(_MOST_ENTRIES // sum(map(np.size, zeros)), 1)
    for start in range(0, len(weights), step):
        piece = terms(values | {s: in_two_parts(v[start : start + step]) for s, v in rows.items()})
        for k, term in enumerate(map(in_two_parts, (1.0, *piece))):
            own = weights[start : start + step].reshape(-1, *[1] * np.ndim(totals[k].high))
            totals[k] += _row_total(term * in_two_parts(own))
    return totals


def _row_total(rows: TwoParts) -> TwoParts:
    high, low = rows.high, rows.low
    while half := len(high) // 2:
        pairs = TwoParts(high[:half], low[:half]) + TwoParts(high[-half:], low[-half:])
        high, low = np.concatenate([pairs.high, high[half:-half]]), np.concatenate([pairs.low, low[half:-half]])
    return TwoParts(high[0], low[0])


def _is_tight(centred: Any, square: Any) -> bool:
    spreads, sizes = (np.diagonal(part) if np.ndim(part) == 2 else part for part in (centred, square))
    return bool(np.any(abs(spreads) < _TIGHT * abs(sizes)))


@lru_cache(maxsize=16)
def _raw_means(family: Derived) -> CompiledFormula:
    squares, means = Plan(family.moments).squares, family.moments.mean_symbols
    return formula_of(family, [mean + (squares[k][1] if k in squares else sp.S.Zero) for k, mean in enumerate(means)])


def with_one_more(summary: Any, x: Sequence[Any]) -> Any:
    """The summary with one plain number added, or None if that takes `summarize`.

    That would take one observation for tightly spread data and add digits, which a learner seldom needs.
    """
    if not (is_flat(summary) and summary.totals and all(isinstance(value, int | float | np.number) for value in x)):
        return None
    model, point = summary.model.sampled, [*map(np.float64, x)]
    spread = all(high - low > abs(low) * model.tight for low, high in zip(summary.lowest, summary.highest, strict=True))
    if any(model.labels) or not (spread or len(summary.totals) == 3):
        return None
    with np.errstate(all="ignore"):
        terms = model.terms(*point, *summary.constants)
        if not (model.in_support(*point, *summary.constants) and math.isfinite(sum(terms) + sum(point))):
            return None
    return summary + replace(summary, totals=[1.0, *map(float, terms)], lowest=point, highest=point)


def closed_estimates(summary: Any, means: np.ndarray) -> Sequence[np.ndarray] | None:
    """The parameters at which T has each column as its mean, unchecked, if the model has a formula for them."""
    if not (is_flat(summary) and summary.model.estimate):
        return None
    return np.broadcast_arrays(*summary.model.estimate(*means, *summary.constants))


def fitted(summary: Any, mean: Sequence[Any]) -> Sequence[Any]:
    """The best member for data with this mean of T, whose blocks are floats or in two parts."""
    if not is_flat(summary):
        return replace(summary, count=1.0, means=[z.high for z in mean], lows=[z.low for z in mean]).fit().point
    totals: list[Any] = [1.0, *mean, 0.0]
    if isinstance(mean[0], TwoParts):
        totals = [Fraction(z.high) + Fraction(z.low) for z in map(in_two_parts, totals)]
    extent = {} if summary.lowest < summary.highest else {"lowest": [-math.inf], "highest": [math.inf]}
    return [*map(as_floats, replace(summary, totals=totals, **extent).fit().point)]
