"""Newton's method with bounds and a line search. It works on lists, of floats or of mpmath numbers."""

import math
from collections.abc import Callable, Container, Sequence
from operator import mul
from typing import Any, NamedTuple

import numpy as np

# At a point: the value, its rounding error, the gradient, and minus the Hessian; or None outside the domain.
# Where there are no bounds, a function like `_solve_definite`, of the gradient alone, may stand for the Hessian.
_Objective = Callable[[Sequence[Any]], Any]

# At a point, for each coordinate: its lower and upper bound, and whether each belongs to the domain.
_Bounds = Callable[[Sequence[Any]], Sequence[Sequence[Any]]]

# A climb to where floats underflow loses about 700 from the logarithm of its curvature. After this much it is checked.
_COLLAPSE = 100
# A slope below this may be what underflow has left of one, even times a large constant.
_FAINT_SLOPE = 1e-200


class _Maximum(NamedTuple):
    """Where a climb ended. If no maximum was `reached`, `held` has the open bounds that it ran into, by coordinate."""

    point: Sequence[Any]
    value: Any
    reached: bool
    held: dict[int, Any]


def _rank(maximum: _Maximum) -> Any:
    """Of two equally high, the one that is a true maximum counts."""
    return maximum.value + (1e-11 * (1e-9 + abs(maximum.value)) if maximum.reached else 0)


def _dot(a: Sequence[Any], b: Sequence[Any]) -> Any:
    return sum(map(mul, a, b))


def _is_finite(value: Any) -> Any:
    """Unlike `math.isfinite`, true for an mpmath number beyond the range of floats."""
    return abs(value) < math.inf


def _log_pivot(value: Any) -> float | None:
    """The logarithm of a number that is positive and safe to divide by."""
    if hasattr(value, "context"):
        return float(value.context.log(value)) if 0 < value < math.inf else None
    return math.log(value) if 1e-320 < value < math.inf else None


def _solve_definite(matrix: Sequence[Sequence[Any]], vector: Sequence[Any]) -> tuple[list[Any], float] | None:
    """The solution and the logarithm of the determinant, or None unless the matrix is positive definite."""
    size = len(vector)
    if size > 8 and isinstance(matrix[0][0] + vector[0], float):
        try:
            lower = np.linalg.cholesky(np.asarray(matrix))
        except np.linalg.LinAlgError:
            return None
        solution = np.linalg.solve(lower.T, np.linalg.solve(lower, np.asarray(vector)))
        return list(solution), 2 * np.log(np.diagonal(lower)).sum()
    rows, log_det = [[*row, entry] for row, entry in zip(matrix, vector, strict=True)], 0.0
    for i, pivot in enumerate(rows):
        if (log_pivot := _log_pivot(pivot[i])) is None:
            return None
        log_det += log_pivot
        for row in rows:
            if row is not pivot:
                factor = row[i] / pivot[i]
                for j in range(i + 1, size + 1):
                    row[j] -= factor * pivot[j]
    return [row[size] / row[i] for i, row in enumerate(rows)], log_det


def _scaled_spectrum(information: Any, scale: Any) -> tuple[Any, Any]:
    """The eigenvalues, from the least, and their vectors, in units in which each coordinate has been multiplied so."""
    return np.linalg.eigh(np.nan_to_num(information / scale / scale[:, None]))


def _bounded_step(
    point: Sequence[Any], gradient: Sequence[Any], information: Sequence[Sequence[Any]], bounds: Sequence[Any]
) -> tuple[list[Any], float, dict[int, tuple[Any, bool]]] | None:
    """Newton's step. A coordinate that meets a bound stays there, or short of an open one, and the rest move on.

    Merely shortening the step would jam against a boundary on which the objective stays finite.
    """
    step: list[Any] = [0] * len(point)
    free, held = list(range(len(point))), dict[int, tuple[Any, bool]]()
    while solved := _solve_definite(information, gradient):
        change, log_det = solved
        share, blocked = 1, None
        for i, delta in zip(free, change, strict=True):
            if delta:
                bound, closed = bounds[i][int(delta > 0)], bounds[i][2 + int(delta > 0)]
                room = ((bound - point[i]) * (1 if closed else 0.9) - step[i]) / delta
                if room < share:
                    share, blocked = room, (i, bound, closed)
        for i, delta in zip(free, change, strict=True):
            step[i] += share * delta
        if blocked is None:
            return step, log_det, held
        held[blocked[0]] = blocked[1:]
        kept = [j for j, i in enumerate(free) if i != blocked[0]]
        if not kept:
            return step, 0.0, held
        free, gradient = [free[j] for j in kept], [gradient[j] * (1 - share) for j in kept]
        information = [[information[i][j] for j in kept] for i in kept]
    return None


def _line_search(objective: _Objective, point: Sequence[Any], here: Any, step: Sequence[Any], length: float) -> Any:
    """A length along the step that gains enough, with the point there and the objective at it; or None."""
    value, noise, gradient, _ = here
    gain, rejected = _dot(gradient, step), None

    def attempt(length: float) -> Any:
        trial = [p + length * s for p, s in zip(point, step, strict=True)]
        there = objective(trial)
        return (length, trial, there) if there and there[0] >= value + 1e-4 * length * gain - noise else None

    while not (found := attempt(length)):
        rejected, length = length, length * (0.5 if length > 0.01 else 0.1)
        if length < 1e-300 or all(abs(length * s) <= 1e-16 * abs(p) for s, p in zip(step, point, strict=True)):
            return None
    # A faint, distant mode is a cliff that the derivatives do not show until they are on its edge. Go there.
    for _ in range(24 if rejected else 0):
        if _dot(found[2][2], step) < 0.9 * gain:
            break
        middle = (found[0] + rejected) / 2
        found, rejected = (farther, rejected) if (farther := attempt(middle)) else (found, middle)
    return found


def _has_underflowed(
    objective: _Objective, start: Sequence[Any], point: Sequence[Any], gradient: Any, held: Container[int] = ()
) -> bool:
    """Whether a slope has vanished for good, or is NaN, in a coordinate that has travelled.

    Past a maximum it would come back.
    """
    travelled = (i for i, p in enumerate(point) if i not in held and abs(p - start[i]) > 1e-6 * abs(p))
    if not (faint := {i for i in travelled if not abs(gradient[i]) >= _FAINT_SLOPE}):
        return False
    beyond = objective([p + 1e-3 * (p - start[i]) if i in faint else p for i, p in enumerate(point)])
    return bool(beyond) and any(not abs(beyond[2][i]) > 0 or beyond[2][i] == gradient[i] for i in faint)


def _maximize(objective: _Objective, start: Sequence[Any], bounds: _Bounds | None = None) -> _Maximum:
    """Climb from a point of the domain.

    A small gradient does not show a maximum, since it also vanishes on the way to a supremum at infinity. There the
    curvature keeps falling, so a maximum counts as reached once a whole step has left the curvature as it was,
    unless underflow is what stopped it.
    """
    point, here = start, objective(start)
    last_log_det, radius, stalled, cut_short = math.nan, 1.0, 0, 0
    most_log_det, has_collapsed = -math.inf, False
    for iteration in range(300):
        if here and bounds:
            proposal = _bounded_step(point, here[2], here[3], bounds(point))
        else:
            proposal = here and (solved := here[3](here[2])) and (*solved, {})
        if not proposal:
            break
        (value, noise, gradient, _), (step, log_det, held) = here, proposal
        gain, open_bounds = _dot(gradient, step), {i: bound for i, (bound, closed) in held.items() if not closed}
        most_log_det = max(most_log_det, log_det)
        has_collapsed = has_collapsed or log_det < most_log_det - _COLLAPSE
        if gain < 1e-12 + noise or all(abs(s) <= 1e-15 * abs(p) for s, p in zip(step, point, strict=True)):
            if open_bounds and (stalled := stalled + 1) > 4:
                return _Maximum(point, value, False, open_bounds)
            if not open_bounds and abs(log_det - last_log_det) < 1e-3:
                if has_collapsed and _has_underflowed(objective, start, point, gradient, held):
                    break
                end = [held[i][0] if i in held else p + step[i] for i, p in enumerate(point)]
                return _Maximum(end, value + gain / 2, True, {})
            if not any(step) and iteration > 8:
                break  # the gradient has underflowed on the way to infinity
        # The first trial goes a few times as far as the last step did, in standard deviations of the statistics.
        size = float(abs(gain)) ** 0.5
        found = _line_search(objective, point, here, step, min(1.0, 4 * max(radius, 0.5) / size) if size else 1.0)
        # Being stopped with the slope undiminished means that the objective cannot be evaluated farther on.
        cut_short += not found or (found[0] < 0.5 and found[0] * size < radius and _dot(found[2][2], step) > 0.9 * gain)
        if not found or cut_short > 2:
            return _Maximum(point, value, False, open_bounds)
        length, trial, there = found
        # Down an exponential slope each step is about one unit long. Longer ones are taken while the slope holds.
        slow = iteration > 8 and length == 1 and not held and _dot(there[2], step) > 0.2 * gain
        while slow and length < 100:
            farther = [p + 2 * length * s for p, s in zip(point, step, strict=True)]
            beyond = objective(farther)
            if not (beyond and beyond[0] >= there[0] and _dot(beyond[2], step) > 0):
                break
            length, trial, there = 2 * length, farther, beyond
        point, here, radius, last_log_det = trial, there, length * size, log_det if length == 1 else math.nan
    return _Maximum(point, here[0] if here else -math.inf, False, {})


def _settled(objective: _Objective, top: _Maximum, bounds: _Bounds | None = None) -> Any:
    """The point of a maximum that was reached with Fisher's information in place of the Hessian, to all its digits.

    Such a climb converges only linearly, and the value stops showing a gain at half of the digits. The slope still
    does, and Anderson's mixing of the steps makes up for the curvature that is missing.
    """
    point: Any = np.array(top.point, float)
    best, least, misses, trail = point, math.inf, 0, list[Any]()
    for _ in range(40):
        if not (here := objective(point)):
            break
        if not (solved := _bounded_step(point, here[2], here[3], bounds(point)) if bounds else here[3](here[2])):
            break
        gain = abs(_dot(here[2], solved[0]))
        misses = 0 if gain < least / 2 else misses + 1
        if gain < least and here[0] >= top.value - 1e-11 - 10 * here[1]:
            best, least = point, gain
        if not 1e-27 < gain < math.inf or misses > 2:
            break
        trail = [*trail[-min(len(point), 10) :], np.array([point + solved[0], here[2], solved[0]], float)]
        ends, slopes, steps = np.moveaxis(np.diff(trail, axis=0), 1, 0)
        scale = np.sqrt(abs((slopes * steps).sum(1)))[:, None] + 1e-150
        shares = np.linalg.lstsq(slopes / scale @ (steps / scale).T, steps / scale @ here[2], rcond=1e-12)[0]
        point = trail[-1][0] - shares @ (ends / scale)
    return best
