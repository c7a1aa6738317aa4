"""Renyi's divergence and the cross entropy, where they have no formula of their own."""

from typing import Any

import numpy as np

from symfam.runtime.arguments.checks import _finite, _require


def _order(order: Any) -> Any:
    (order,) = _finite(order=order)
    _require(order >= 0, "order must not be negative", order=order)
    return order


def _require_same_members(in_eta: Any, in_theta: Any) -> None:
    """Their divergence shows whether the rounding of eta has moved two members."""
    if not np.allclose(in_eta, in_theta, 1e-9, 0, equal_nan=True):
        raise ArithmeticError(
            "Renyi's divergence is taken from eta, whose floats do not hold these members to ten digits. "
            "They may be very close to each other, or to the boundary of their domain; kl has no such limit"
        )


def _cross_entropy_by_kl(kl: Any, entropy: Any) -> Any:
    if np.any(-entropy > 1e3 * np.fmax(abs(total := kl + entropy), 1)):
        raise ArithmeticError(
            "The cross entropy is taken as entropy(p) + KL(p || q), and these cancel: p is too concentrated "
            "for their sum to keep eight digits"
        )
    return total


@np.errstate(all="ignore")
def _renyi_by_kl(kl: Any, in_natural_space: Any, p: Any, q: Any, order: Any, /, **c: Any) -> Any:
    """From the divergences of the member whose eta lies between the two. Values of A would cancel."""
    between = p + (1 - order[..., None]) * (q - p)
    finite = in_natural_space(between, **c)
    between = np.where(finite[..., None], between, p)
    bend = np.where(order == 1, 0, order / (1 - order) * kl(between, p, **c))
    return np.where(finite, kl(between, q, **c) + bend, np.inf)[()]
