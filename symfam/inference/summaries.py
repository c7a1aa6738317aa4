"""What priors and learners read from the summary of a generated module.

A summary holds either `totals` on one flat axis, exact where need be, or the means of blocks about a running centre.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np


def is_flat(summary: Any) -> bool:
    return hasattr(summary, "totals")


def totals_of(summary: Any, zeros: Sequence[Any]) -> Sequence[Any]:
    """The count, the total of each block of T, and the total of log h. `zeros` are the blocks of no data."""
    if not summary.count:
        return [0.0, *zeros, 0.0]
    if is_flat(summary):
        return summary.totals
    squares = summary.model.squares(*summary.means, *summary.constants.values)
    blocks = (summary.count * (mean + square) for mean, square in zip(summary.means, squares, strict=True))
    return [summary.count, *blocks, summary.log_h]


def is_tight(summary: Any) -> bool:
    """Whether the summary needed more digits than floats have."""
    exact = is_flat(summary) and any(type(total) is Fraction for total in summary.totals)
    return exact and summary.model.geometry.order > 1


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


def fitted(summary: Any, mean: np.ndarray) -> Sequence[float]:
    """The best member for data with this mean of T, from a flat summary."""
    return replace(summary, totals=[1.0, *mean, 0.0], lowest=[-math.inf], highest=[math.inf]).fit().point
