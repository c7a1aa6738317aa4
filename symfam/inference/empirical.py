"""What rows say of their distribution with no model, and how far a fitted one is from that."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_MOST_ROUNDS, _SETTLED = 3000, 1e-12
# Turnbull's estimate is given from where this share of the rows has entered.
_ENTERED = 0.25


class Steps(NamedTuple):
    """Masses in rising order, each somewhere in (lower, upper], or at one value if the two are equal.

    They are conditional on exceeding `start`. What the `cumulative` probabilities lack of one lies past `end`.
    """

    lower: Any
    upper: Any
    cumulative: Any
    start: float = -np.inf
    end: float = -np.inf

    @property
    def before(self) -> Any:
        return np.concatenate([[0], self.cumulative[:-1]])


def empirical(x: Any, upper: Any, entry: Any, weights: Any) -> Steps:
    """The product-limit estimate of Kaplan and Meier; or Turnbull's, if some rows are intervals."""
    upper, entry = x if upper is None else upper, np.full(len(x), -np.inf) if entry is None else entry
    exact = upper == x
    if np.any(~exact & (upper < np.inf)):
        return _self_consistent(x, upper, entry, weights)._replace(end=x.max())
    values, index = np.unique(x[exact], return_inverse=True)
    # A value that is censored at t is known to exceed t, so it is still at risk there.
    at_risk = _weight_from(x, weights, values) - _weight_from(
        np.where(entry < x, entry, np.nextafter(x, -np.inf)), weights, values
    )
    survival = np.cumprod(1 - np.minimum(np.bincount(index, weights[exact]) / at_risk, 1))
    return Steps(values, values, 1 - survival, entry.min(), x.max())


def _weight_from(x: Any, weights: Any, values: Any) -> Any:
    """For each value, the weight of the rows whose x is no less."""
    order = np.argsort(x)
    return np.append(np.cumsum(weights[order][::-1])[::-1], 0)[np.searchsorted(x[order], values)]


def _self_consistent(x: Any, upper: Any, entry: Any, weights: Any) -> Steps:
    """Over the cells that begin at a lower end and stop at the next upper end.

    The EM algorithm alone takes millions of rounds to empty a cell, so it alternates with a convex minorant step.
    """
    lower = np.where(x == upper, np.nextafter(x, -np.inf), x)
    entry = np.minimum(entry, lower)
    ends, highs = np.unique(np.concatenate([lower, upper, entry])), np.unique(np.concatenate([upper, entry]))
    kept = np.isin(ends[:-1], lower) & np.isin(ends[1:], highs)
    left, right = ends[:-1][kept], ends[1:][kept]
    first, past, entered = (
        np.searchsorted(left, lower),
        np.searchsorted(right, upper, "right"),
        np.searchsorted(left, entry),
    )
    masses, size = np.full(len(left), 1 / len(left)), len(left) + 1
    for _ in range(_MOST_ROUNDS):
        last, sums = masses, _minorant_step(np.append(0, np.cumsum(masses)), first, past, entered, weights)
        seen, unseen = weights / (sums[past] - sums[first]), weights / (sums[-1] - sums[entered])
        changes = np.bincount(first, seen, size) - np.bincount(past, seen, size) - np.bincount(entered, unseen, size)
        shares = np.diff(sums) * np.maximum(np.cumsum(changes)[:-1] + unseen.sum(), 0)
        masses = shares / shares.sum()
        if abs(np.cumsum(masses - last)).max() < _SETTLED:
            break
    # The first few rows to enter alone decide the mass before the others do, and with it the scale of all the rest.
    start = np.quantile(entry, _ENTERED, weights=weights, method="inverted_cdf")
    shown = (right > start) & (right < np.inf)
    lower = np.where(np.nextafter(left, np.inf) == right, right, left)
    return Steps(lower[shown], right[shown], np.cumsum(masses[shown]) / masses[right > start].sum(), start)


@np.errstate(all="ignore")
def _minorant_step(sums: Any, first: Any, past: Any, entered: Any, weights: Any) -> Any:
    """Newton's step for each cumulative probability by itself, put back in order, and halved until it loses nothing."""
    from scipy.optimize import isotonic_regression

    def height(sums: Any) -> float:
        return weights @ np.log((sums[past] - sums[first]) / (sums[-1] - sums[entered]))

    def gathered(places: Any, values: Any) -> Any:
        return np.bincount(places, weights * values, len(sums))[1:-1]

    if len(sums) < 3:
        return sums
    seen, unseen = 1 / (sums[past] - sums[first]), 1 / (sums[-1] - sums[entered])
    slopes = gathered(past, seen) - gathered(first, seen) + gathered(entered, unseen)
    bends = gathered(past, seen**2) + gathered(first, seen**2)
    if not np.isfinite(wanted := sums[1:-1] + slopes / bends).all():
        return sums
    ordered = np.r_[0, isotonic_regression(wanted, weights=bends).x.clip(0, sums[-1]), sums[-1]]
    least = height(sums) * (1 + 1e-14)
    trials = (share * ordered + (1 - share) * sums for share in 0.5 ** np.arange(8))
    return next((trial for trial in trials if height(trial) >= least), sums)


def distance(steps: Steps, cdf: Callable[[Any], Any], discrete: bool) -> float:
    """Kolmogorov and Smirnov's: the greatest gap between the two distribution functions, where the first is known."""
    if not len(steps.cumulative):
        return np.nan
    lower = np.where(discrete & (steps.lower == steps.upper), np.nextafter(steps.lower, -np.inf), steps.lower)
    start = cdf(steps.start)
    points = np.concatenate([lower, steps.upper, [max(steps.end, steps.upper[-1])]])
    levels = np.concatenate([steps.before, steps.cumulative, steps.cumulative[-1:]])
    return float(abs(levels - (cdf(points) - start) / (1 - start)).max())
