"""Newton's method on a loss whose Hessian is known only by its products with vectors."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse.linalg import LinearOperator, cg

from symfam.inference.estimators.charts import Coordinates
from symfam.inference.estimators.losses import Local, Loss
from symfam.runtime.fit.array_likelihood import _pseudo_inverse, _spectrum

# Up to so many coordinates the Hessian is built; past them, conjugate gradients solve with it.
_MOST_DENSE = 64
# A step that changes the fields by less has converged. So has one below the second size, once rounding stalls it.
_SETTLED, _STALLED = 1e-10, 1e-6
# On a parabola, a step gains half of what its slope promises. One that gains less than this share has overshot.
_POOR = 0.4
# Where the loss is all but flat, Newton's step is too long for halving alone, and is first cut to this size.
_BOLDEST = 1e6


class Bottom(NamedTuple):
    point: Any
    value: float
    reached: bool


def hessian(loss: Loss, here: Local, coordinates: Coordinates, point: Any, count: int) -> np.ndarray:
    """That of Gauss and Newton, which is the true one in eta."""
    rows = np.array([_bent(loss, here, coordinates, point, np.eye(1, count, k)[0]) for k in range(count)])
    return rows / 2 + rows.T / 2


def _bent(loss: Loss, here: Local, coordinates: Coordinates, point: Any, step: Any) -> Any:
    return coordinates.back(point, loss.bent(here, loss.linear(coordinates.along(point, step), loss.rule.curved)))


def _newton_step(loss: Loss, here: Local, coordinates: Coordinates, point: Any, slope: Any, slack: float) -> Any:
    """The step, and the rank of the Hessian if that is known; or None if it cannot be solved to within the slack.

    A coordinate that the slope presses against its bound stays there, and counts as determined.
    """
    count, held = len(slope), coordinates.ends(point) * slope < 0
    slope = np.where(held, 0, slope)
    if count <= _MOST_DENSE:
        matrix = hessian(loss, here, coordinates, point, count)
        matrix[held], matrix[:, held] = 0, 0
        # Where one outcome is all but certain, rounding hides the curvature, and only the slope leads away.
        downhill = np.where(np.diag(matrix) > 0, 0, -slope)
        return downhill - _pseudo_inverse(matrix)[0] @ slope, len(_spectrum(matrix)[1]) + held.sum()
    rng = np.random.default_rng(0)
    diagonal = np.mean([coordinates.back(point, loss.shaken(here, rng)) ** 2 for _ in range(12)], 0)
    scale = 1 / np.sqrt(np.where((diagonal > 0) & ~held, diagonal, np.inf))
    times = LinearOperator(
        (count, count), lambda v: scale * _bent(loss, here, coordinates, point, scale * v), dtype=float
    )
    step, failed = cg(times, -scale * slope, rtol=slack, maxiter=min(10 * count, 5000))
    return None if failed else (scale * step, count)


def _lowest_along(
    loss: Loss, coordinates: Coordinates, point: Any, step: Any, best: tuple[Any, Local]
) -> tuple[Any, Local]:
    """A step that overshoots may end where one outcome is certain, and no curvature shows the way back."""

    def value(length: float) -> float:
        nonlocal best
        if (trial := coordinates.moved(point, length * step)) is None:
            return np.inf
        if (there := loss.at(coordinates.natural(trial))).value < best[1].value:
            best = trial, there
        return np.fmin(there.value, np.inf)

    minimize_scalar(value, bounds=(0, 1), options={"xatol": 1e-2})
    return best


def descend(loss: Loss, coordinates: Coordinates, point: Any, freedom: int, most_steps: int) -> Bottom:
    """A minimum is reached only if the data determine all its `freedom` coordinates."""
    here, before = loss.at(coordinates.natural(point)), np.inf
    is_quadratic = loss.rule.is_quadratic and type(coordinates) is Coordinates
    for _ in range(most_steps):
        slope = coordinates.back(point, loss.gradient(here))
        if not (np.isfinite(here.value) and np.isfinite(slope).all()):
            break
        # A quadratic is solved at once, and the next step only confirms that.
        slack = (_SETTLED / 10 if before == np.inf else 0.1) if is_quadratic else np.clip(before, 1e-4, 1e-2)
        if not (solved := _newton_step(loss, here, coordinates, point, slope, slack)):
            break
        step, rank = solved
        size = loss.rule.size(here.fields, loss.linear(coordinates.along(point, step), loss.rule.curved))
        longest = 1 if loss.rule.is_quadratic or size < _BOLDEST else _BOLDEST / size
        for length in longest * 0.5 ** np.arange(70):
            if (trial := coordinates.moved(point, length * step)) is not None:
                there = loss.at(coordinates.natural(trial))
                if there.value <= here.value + 1e-4 * length * (slope @ step) + here.noise:
                    break
        else:
            return Bottom(point, here.value, size < _STALLED and rank >= freedom)
        if there.value - here.value > _POOR * length * (slope @ step) + 100 * here.noise:
            trial, there = _lowest_along(loss, coordinates, point, length * step, (trial, there))
        point, here = trial, there
        if size < _SETTLED or before <= size < _STALLED:
            return Bottom(point, here.value, rank >= freedom)
        before = size
    return Bottom(point, here.value, False)
