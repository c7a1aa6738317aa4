"""The normalizer of a derived prior by quadrature over the parameters, for where the engine found none."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import optimize, special

from symfam.errors import InputError, Undecided

_GROWTH = 0.25
_STEPS = {1: [_GROWTH / 2**k for k in range(6)], 2: [_GROWTH / 2**k for k in range(4)]}
_TOLERANCE = 1e-7
_NEGLIGIBLE = -19.0
_REACH = 30.0
"""Parameters stay within exp(-30) of a finite end, and below exp(30)."""

LogDensity = Callable[[Sequence[np.ndarray]], np.ndarray]


def log_integral(log_density: LogDensity, box: Sequence[Sequence[float]]) -> float:
    """The trapezoid rule, in coordinates that open the box, are centred on the mode, and grow exponentially from it.

    The grid is widened until the integrand has died away at its edges, and then refined until two steps agree.
    """

    @np.errstate(all="ignore")
    def height(u: np.ndarray) -> np.ndarray:
        points, slopes = zip(*(_opened(row, *ends) for row, ends in zip(u, box, strict=True)), strict=True)
        return np.nan_to_num(log_density(points) + sum(slopes), nan=-np.inf, neginf=-np.inf)

    size = len(box)
    found = optimize.minimize(
        lambda u: -height(u[:, np.newaxis])[0],
        np.zeros(size),
        method="Nelder-Mead",
        bounds=[(-_REACH, _REACH)] * size,
        options={"initial_simplex": np.tri(size + 1, size, -1), "xatol": 1e-6, "fatol": 1e-3},
    )
    mode, axes = found.x[:, np.newaxis], _axes(height, found.x)

    def terms(limits: np.ndarray, step: float) -> np.ndarray:
        grid = np.array(np.meshgrid(*(np.arange(low, high + step / 2, step) for low, high in limits), indexing="ij"))
        s = grid.reshape(size, -1)
        u, logs = mode + axes @ np.sinh(s), np.full(s.shape[1], -np.inf)
        distance = np.abs(u).max(axis=0)
        near = distance < _REACH
        logs[near] = height(u[:, near]) + np.log(np.cosh(s[:, near])).sum(axis=0)
        if logs[distance > 0.8 * _REACH].max(initial=-np.inf) > logs.max() + _NEGLIGIBLE:
            raise _improper()
        return logs.reshape(grid.shape[1:])

    limits, last = np.array([[-2.0, 2.0]] * size), math.inf
    while True:
        coarse = terms(limits, _GROWTH)
        edges = np.array([[coarse.take(end, axis).max() for end in (0, -1)] for axis in range(size)])
        if not (open_sides := edges > coarse.max() + _NEGLIGIBLE).any():
            break
        limits += open_sides * [-_GROWTH, _GROWTH]
    for step in _STEPS[size]:
        total = special.logsumexp(terms(limits, step)) + math.log(abs(np.linalg.det(axes)) * step**size)
        if abs(total - last) < _TOLERANCE + 1e-14 * abs(total):
            return float(total)
        last = total
    raise Undecided("The prior's normalizer has no known closed form, and quadrature did not settle.")


def _opened(u: np.ndarray, lower: float, upper: float) -> tuple[np.ndarray, Any]:
    """A point of the interval for each real number, and the logarithm of the slope."""
    if math.isfinite(upper - lower):
        return lower + (upper - lower) * special.expit(u), math.log(upper - lower) + special.log_expit(
            u
        ) + special.log_expit(-u)
    if math.isinf(lower) and math.isinf(upper):
        return np.sinh(u), np.log(np.cosh(u))
    return (lower + np.exp(u) if math.isinf(upper) else upper - np.exp(u)), u


def _axes(height: Callable[[np.ndarray], np.ndarray], mode: np.ndarray, step: float = 1e-3) -> np.ndarray:
    """The principal axes of the peak, each as long as the peak is wide, from second differences."""
    units = step * np.eye(len(mode))
    corners = [[mode + a + b, mode + a - b, mode - a + b, mode - a - b] for a in units for b in units]
    values = height(np.reshape(corners, (-1, len(mode))).T).reshape(len(mode), len(mode), 4)
    if not np.isfinite(values).all():
        raise _improper()
    curvatures, directions = np.linalg.eigh(values @ [-1, 1, 1, -1] / (4 * step**2))
    if curvatures.min() <= 0 or np.abs(mode).max() > 0.7 * _REACH:
        raise _improper()
    return directions / np.sqrt(curvatures)


def _improper() -> InputError:
    return InputError("These hyperparameters give no proper prior, or one whose tails are too heavy for quadrature.")
