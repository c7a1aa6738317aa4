"""Renyi's divergence where it has no formula of its own."""

from typing import Any

import numpy as np

from symfam.runtime.arguments.checks import _finite, _require


def _order(order: Any) -> Any:
    (order,) = _finite(order=order)
    _require(order >= 0, "order must not be negative", order=order)
    return order


@np.errstate(all="ignore")
def _renyi_by_kl(kl: Any, in_natural_space: Any, p: Any, q: Any, order: Any, /, **c: Any) -> Any:
    """From the divergences of the member whose eta lies between the two. Values of A would cancel."""
    between = p + (1 - order[..., None]) * (q - p)
    finite = in_natural_space(between, **c)
    between = np.where(finite[..., None], between, p)
    bend = np.where(order == 1, 0, order / (1 - order) * kl(between, p, **c))
    return np.where(finite, kl(between, q, **c) + bend, np.inf)[()]
