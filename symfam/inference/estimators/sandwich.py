"""The covariance of an estimate that minimizes a sum of losses: inv(H) Cov(gradient) inv(H) / n."""

from __future__ import annotations

from typing import Any

import numpy as np

from symfam.inference.estimators.losses import Loss, by_row
from symfam.runtime.fit.array_fitting import _MOST_FOR_ERRORS
from symfam.runtime.fit.array_likelihood import _pseudo_inverse


@np.errstate(all="ignore")
def sandwich(loss: Loss, theta: Any, count: float) -> tuple[np.ndarray, list[Any]]:
    """The covariance of the coordinates, and the standard error of each entry. What data cannot tell is infinite."""
    chart, here = loss.chart, loss.at(loss.chart.natural(theta))
    if (size := len(chart.back(theta, np.zeros(chart.order)))) > _MOST_FOR_ERRORS:
        raise ValueError(f"Standard errors would take a matrix of {size} by {size} coordinates")
    units, hessian, gradients = np.eye(size), np.empty((size, size)), np.empty((size, len(loss.shares)))
    for k, unit in enumerate(units):
        changes = loss.linear(chart.along(theta, unit))
        hessian[k] = chart.back(theta, loss.bent(here, changes))
        gradients[k] = sum(map(by_row, map(np.multiply, here.slopes, changes)))
    inverse = _pseudo_inverse(hessian / 2 + hessian.T / 2)[0]
    # The columns of the root are the influences of the observations. Their scatter takes at least two.
    root = inverse @ gradients * np.sqrt(loss.shares / (count - 1))
    usable = count > 1 and len(loss.shares) > 1
    parts = zip(*(chart.reported(theta, steps) for steps in (root.T, units, hessian @ inverse)), strict=True)
    errors = [
        np.where(usable & _is_told(unit, told), np.sqrt((influences**2).sum(0)), np.inf)[()]
        for influences, unit, told in parts
    ]
    if not all(np.isfinite(error).all() for error in errors):
        return np.full((size, size), np.inf), errors
    flat = chart.flat(chart.reported(theta, root.T))
    return flat.T @ flat, errors


def _is_told(unit: Any, told: Any) -> Any:
    """Whether the gradient of each entry lies in the range of the Hessian."""
    return abs(unit - told).max(0) < 1e-3
