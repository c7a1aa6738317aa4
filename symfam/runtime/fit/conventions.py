"""Where many values of the parameters give one member: the value that is reported, and which errors are finite."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from symfam.runtime.arguments.shapes import _Bound, _Layout
from symfam.runtime.linalg.algebra import _on_sphere
from symfam.runtime.linalg.derivatives import _tangents


def _turned(layout: _Layout, theta: Sequence[Any], k: int) -> Iterator[Any]:
    """Parameter k without its diagonal, at right angles to each other unit vector, and with a positive largest entry.

    A definite matrix is instead shifted until its least eigenvalue is 1.
    """
    slot = layout.blocks[k]
    if slot.symmetric and "indefinite" not in slot.kind:
        yield theta[k] + (1 - np.linalg.eigvalsh(theta[k])[0]) * np.eye(len(theta[k]))
        return
    if slot.rank == 2 and theta[k].shape == theta[k].T.shape:
        yield theta[k] - np.diag(theta[k].diagonal())
    for j, other in enumerate(layout.blocks):
        if j != k and "sphere" in slot.kind and "sphere" in other.kind and theta[j].shape == theta[k].shape:
            yield _on_sphere(theta[k] - np.vdot(theta[j], theta[k]) * theta[j])
    if slot.rank and (largest := theta[k].flat[abs(theta[k]).argmax()]):
        yield theta[k] * (abs(largest) / largest)


def _oriented(geometry: Any, theta: Sequence[Any], c: Sequence[Any]) -> list[Any]:
    """Each array is turned in those ways that leave eta as it is."""
    theta, eta = list(theta), geometry.eta.joined(geometry.to_natural(*theta, *c))
    for k in reversed(range(len(theta))):
        for value in _turned(geometry.theta, theta, k):
            moved = [*theta[:k], value, *theta[k + 1 :], *c]
            gap = abs(geometry.eta.joined(geometry.to_natural(*moved)) - eta).max()
            if np.all(geometry.allowed(*moved)) and gap <= 1e-12 * abs(eta).max():
                theta[k] = value
    return theta


def _partial_errors(
    layout: _Layout, member: _Bound, information: Any, inverse: Any, conventional: Callable[..., Any] | None
) -> tuple[Any, list[Any]]:
    """The covariance and the standard errors from a generalized `inverse` of a singular information.

    Data tell an entry if its gradient lies in the range of the information. The error of any other is infinite.
    """
    c, count = member.values[len(layout.blocks) :], len(information)

    def reported(rows: Any) -> Sequence[Any]:
        changes = _tangents(layout, rows, member)
        return conventional(*changes, *c) if conventional else changes

    units, moved, kept = map(reported, (np.eye(count), inverse, information @ inverse))
    errors = [
        np.where(abs(a - c).max(0) < 1e-6, np.sqrt(abs((a.conj() * b).real.sum(0))), np.inf)
        for a, b, c in zip(units, moved, kept, strict=True)
    ]
    if not all(np.isfinite(error).all() for error in errors):
        return np.full_like(information, np.inf), errors
    free = (v[..., :-1] if "simplex" in slot.kind else v for slot, v in zip(layout.blocks, units, strict=True))
    slopes = layout.joined([*free])
    return slopes.T @ inverse @ slopes, errors
