"""Maximum likelihood on a sphere where the log-density is a t + b t**2 for t = axis . x, and the axis is unknown.

Given a and b, the best axis follows from one decomposition of the data, so the search is over the other parameters.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.shapes import _Bound
from symfam.runtime.fit.newton import _maximize, _rank, _settled
from symfam.runtime.normalize.contours import _contour

_AXIAL_STARTS = 12
# Data whose spread along or across the axis is below this have none but rounding.
_LEAST_AXIAL_SPREAD = 1e-14


def _along_an_axis(a: float, b: float, size: int) -> tuple[float, Any, Any, float]:
    """A; the mean and the covariance of t and t**2; and the information about a turn of the axis."""
    values, powers = np.array([b, 0.0]), np.array([1, size - 1]) / 2
    rule = _contour(values, powers, np.array([a * a / 4, 0]))
    A = rule.gaps[1] + a * a / (4 * rule.gaps[0]) + math.log(2) + powers @ np.log(math.pi / rule.gaps) + rule.log_total
    v, w = (0.5 / (gap + rule.offsets) for gap in rule.gaps)
    m, rest = a * v, (size - 1) * w
    # Of t**2 and 1 - t**2, the smaller keeps its digits.
    if near := rule.mean(rest) < 0.5:
        means, within = np.stack([m, -rest], 1), [[v, 0 * v], [0 * v, 2 * rest * w]]
    else:
        means, within = np.stack([m, m * m + v], 1), [[v, 2 * m * v], [2 * m * v, 2 * v * (v + 2 * m * m)]]
    mean = rule.mean(means)
    covariance = (np.array(within) @ rule.weights + (means - mean).T * rule.weights @ (means - mean)).real
    return A, mean + np.array([0, near]), covariance, rule.mean(((a + 2 * b * m) ** 2 + 4 * b * b * v) * w)


def _best_axis(pull: Any, values: Any) -> Any:
    """The unit vector u with the greatest pull . u + values . u**2."""
    from scipy.optimize import brentq

    below, length = values.max() - values, np.hypot.reduce(pull)

    def at(log_gap: float) -> Any:
        return pull / (2 * (below + math.exp(log_gap)))

    if length and np.hypot.reduce(at(least := math.log(length) - 60)) > 1:
        u = at(brentq(lambda log_gap: math.log(np.hypot.reduce(at(log_gap))), least, least + 60, xtol=1e-15))
        return u / np.hypot.reduce(u)
    u = np.where(below > 0, pull / (2 * np.where(below > 0, below, 1)), 0)
    u[values.argmax()] = math.sqrt(max(1 - u @ u, 0))
    return u


class _Axial(NamedTuple):
    """The axis is the parameter at this `place`. `weights(*others, *c)` gives a and b, each with its slopes."""

    place: int
    weights: Callable[..., Any]

    def _others(self, values: Any) -> list[Any]:
        return [*values[: self.place], *values[self.place + 1 :]]

    def _weights(self, values: Sequence[Any]) -> tuple[Any, Any]:
        rows = np.array(self.weights(*values), float).reshape(2, -1)
        return rows[:, 0], rows[:, 1:]

    def fisher_along(self, count: int, *values: Any) -> list[Any]:
        """For so many parameters. A turn of the axis is uncorrelated with the others."""
        changes, theta = values[:count], values[count:]
        weights, slopes = self._weights(self._others(theta))
        _, _, covariance, turning = _along_an_axis(weights[0], weights[1], len(theta[self.place]))
        scalars = np.stack(self._others(changes), -1) @ (slopes.T @ covariance @ slopes) if count > 1 else np.empty(0)
        found = [*np.moveaxis(scalars, -1, 0)]
        return [*found[: self.place], turning * changes[self.place], *found[self.place :]]

    def closest(self, geometry: Any, mean: Any, start: _Bound) -> list[Any] | None:
        count, size = len(geometry.theta.blocks), len(start.values[self.place])
        *first, squares = geometry.mu.split(mean, start.sizes)
        squares[-1, -1] = 1 - np.trace(squares)
        spectrum, axes = np.linalg.eigh(squares)
        spectrum[spectrum < _LEAST_AXIAL_SPREAD] = 0
        pull, c = first[0] @ axes if first else 0 * spectrum, start.values[count:]
        ends = np.reshape(geometry.closed_ends(*c), (-1, 2)) if geometry.closed_ends else [(-np.inf, np.inf)] * count
        box = [(*pair, True, True) for pair in self._others(ends)]

        def member(point: Any, axis: Any) -> list[Any]:
            numbers = [*map(np.float64, point)]
            return [*numbers[: self.place], axis, *numbers[self.place :]]

        def best(point: Any) -> tuple[Any, Any, Any]:
            weights, slopes = self._weights([*map(np.float64, point), *c])
            return weights, slopes, _best_axis(weights[0] * pull, weights[1] * spectrum)

        def objective(point: Any) -> Any:
            if not np.all(geometry.allowed(*member(point, axes[:, 0]), *c)):
                return None
            try:
                weights, slopes, u = best(point)
                A, expected, covariance, _ = _along_an_axis(weights[0], weights[1], size)
            except (ArithmeticError, ValueError):
                return None
            observed, noise = np.array([pull @ u, spectrum @ u**2]), 1e-15 * (abs(A) + abs(weights).sum())
            score, information = (observed - expected) @ slopes, slopes.T @ covariance @ slopes
            return weights @ observed - A, noise, score, information.tolist()

        point: Any = np.array(self._others(start.values[:count]), float)
        if box:
            rng = np.random.default_rng(0)
            # Each sign of a weight has a maximum of its own, so the starts come in opposite pairs.
            steps = (rng.normal(size=len(box)) * 3.0 ** (k % 3) for k in range(_AXIAL_STARTS // 2))
            starts = [point, *(point + side * step for step in steps for side in (3, -3))]
            top = max((_maximize(objective, each, lambda _: box) for each in starts), key=_rank)
            if not top.reached:
                return None
            point = _settled(objective, top, lambda _: box)
        weights, _, u = best(point)
        spread = spectrum @ u**2 if weights[1] < 0 else 1 - spectrum @ u**2
        return member(point, axes @ u) if spread > _LEAST_AXIAL_SPREAD or abs(weights[1]) < 1e10 else None
