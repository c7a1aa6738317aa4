"""One climb of a likelihood that need not be concave, in coordinates that put each open end at infinity."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from symfam.runtime.fit.newton import _dot, _maximize, _Maximum, _scaled_spectrum, _solve_definite
from symfam.runtime.fit.ridges import _LEAST_CURVATURE, _TRUNCATION, _has_a_top, _is_overstated

# Beside a saddle, steps are tried that should gain so much for each observation. The last is still above rounding.
_SADDLE_GAINS = (1e-2, 1e-4, 1e-6, 1e-8, 1e-10)
# A shorter climb is not judged to have faded.
_FADING_STEPS = 12
# If by its curvature doubling a parameter would lose less than this, that curvature may be all rounding.
_FAINT_FALL = 1e-6
# A climb puts up with so much rounding from its parameters' last bits. With more, no top could be placed.
_MOST_JITTER = 1e-4
# Rounding that has grown past this may end a climb.
_TROUBLING_NOISE = 1e-7
# For each parameter that moves.
_BUNDLE_STEPS = 20


def _open_ends(ends: Sequence[Any]) -> tuple[Any, Any]:
    """Of a row of a box: the lower and upper bound, and whether each belongs to it."""
    return -math.inf if ends[2] else ends[0], math.inf if ends[3] else ends[1]


def _from_line(u: Any, lower: Any, upper: Any) -> tuple[Any, Any, Any]:
    """The point of an interval at a coordinate on the real line, and its first two derivatives.

    A half-line that holds zero has it at the coordinate zero, so that a point beside it keeps its digits.
    """
    if -math.inf < lower < 0 and upper == math.inf:
        return -lower * np.expm1(u), (gap := -lower * np.exp(u)), gap
    if 0 < upper < math.inf and lower == -math.inf:
        return -upper * np.expm1(-u), (gap := upper * np.exp(-u)), -gap
    if lower == -math.inf:
        return (u, 1.0, 0.0) if upper == math.inf else (upper - (gap := np.exp(-u)), gap, -gap)
    if upper == math.inf:
        return lower + (gap := np.exp(u)), gap, gap
    below, above = special.expit(u), special.expit(-u)
    return lower + (upper - lower) * below, (slope := (upper - lower) * below * above), slope * (above - below)


def _to_line(theta: Any, lower: Any, upper: Any) -> Any:
    if lower < 0 < upper and math.isinf(lower) != math.isinf(upper):
        end, sign = (lower, 1) if upper == math.inf else (upper, -1)
        return sign * np.where(theta / end < 0.5, np.log1p(-theta / end), np.log((end - theta) / end))[()]
    if lower == -math.inf:
        return theta if upper == math.inf else -np.log(upper - theta)
    return np.log(theta - lower) - (0 if upper == math.inf else np.log(upper - theta))


class _Terrain(NamedTuple):
    """For each unit of weight. `noise` is the rounding error of the value, and `blur` that of the information."""

    value: float
    noise: float
    gradient: Any
    information: Any
    blur: float = 0.0

    def jitter(self, theta: Sequence[Any]) -> float:
        """The rounding that `noise` leaves out: that inside a residual such as y - a - b z, or a density near one."""
        return min(2e-16 * (1 + float(np.abs(theta) @ np.sqrt(abs(self.information.diagonal())))), _MOST_JITTER)


class _Top(NamedTuple):
    """Where a climb ended. Its `path` has the point and the totals at each new height.

    The parameters in `held` lie on a bound, which names several of them if the top `is_on_margin`.
    It `is_on_kink` if an end of the support meets an end of an interval of the data.
    If the formulas have no value at the point, one `near` it stands in.
    `remark` is what the user should know of other climbs, and `rivals` are the points at which those ended.
    """

    point: Sequence[Any]
    value: float
    reached: bool
    path: Sequence[Any] = ()
    held: frozenset[int] = frozenset()
    remark: str = ""
    tier: int = 0
    is_abandoned: bool = False
    is_on_margin: bool = False
    is_on_kink: bool = False
    near: Sequence[Any] = ()
    rivals: Sequence[Sequence[Any]] = ()


class _Abandoned(Exception):
    """A climb can end no higher than one before it."""


class _Faded(Exception):
    """A climb goes on without end, and gains ever less."""


def _has_faded(path: Sequence[Any]) -> bool:
    """Near a maximum, Newton's method needs few steps. One that is leaving a plain gains more with each.

    A climb also ends where rounding has grown to matter. Far from zero it does at the top itself, so late gains that
    dwarf it keep the climb going.
    """
    last = path[-1][1]
    is_clear = last.noise < min(_MOST_JITTER, 1e-3 * (last.value - path[-8:][0][1].value))
    if last.noise > max(_TROUBLING_NOISE, 100 * path[0][1].noise) and not is_clear:
        return True
    if len(path) < _FADING_STEPS:
        return False
    early, middle, late = (path[place][1].value for place in (-9, -5, -1))
    return late - middle <= middle - early < (1e-7 if len(path) < 40 else 1e-4 if len(path) < 80 else math.inf)


def _definite(information: Any) -> Any:
    """The matrix with its negative curvatures turned over, so that a step leaves a saddle."""
    scale = np.sqrt(np.fmax(abs(np.diagonal(information)), 1e-300))
    scale = np.fmax(scale, np.sqrt(abs(information).max(axis=1) * 1e-12))
    values, vectors = _scaled_spectrum(information, scale)
    vectors *= scale[:, None]
    return (vectors * np.fmax(abs(values), 1e-9)) @ vectors.T


def _under_planes(slopes: Any, gaps: Any) -> tuple[Any, float]:
    """The step d with the greatest height v - (d.d + v**2)/2 under the planes gaps + slopes d, and that v.

    It is Lawson and Hanson's problem of least distance, in d and v - 1.
    """
    from scipy.optimize import nnls

    columns = np.column_stack([slopes, -np.ones(len(gaps)), 1 - gaps]).T
    try:
        rest = columns @ nnls(columns, np.eye(len(columns))[-1])[0]
    except (RuntimeError, ValueError):
        return 0 * slopes[0], 0.0
    step = rest[:-2] / (1 - rest[-1])
    return step, (gaps + slopes @ step).min()


class _Climb:
    """Over the parameters that the `box` leaves room, on a surface with `at(theta, box)`.

    With `complete`, those at the places `solved` are not searched: it sets them to their best, given the others.
    """

    def __init__(self, surface: Any, box: Sequence[Any], complete: Any = None, solved: Sequence[int] = ()) -> None:
        self.surface, self.box, self.complete, self.solved = surface, box, complete, [*solved]
        self.free = [j for j, ends in enumerate(box) if ends[0] < ends[1] and j not in solved]
        self.ends = [_open_ends(box[j]) for j in self.free]
        self.stretched = np.array([ends != (-math.inf, math.inf) for ends in self.ends], float)
        self.bounds = [
            (
                _to_line(box[j][0], *ends) if box[j][2] else -math.inf,
                _to_line(box[j][1], *ends) if box[j][3] else math.inf,
                *box[j][2:],
            )
            for j, ends in zip(self.free, self.ends, strict=True)
        ]

    def line(self, theta: Sequence[Any]) -> list[Any]:
        return [_to_line(theta[j], *ends) for j, ends in zip(self.free, self.ends, strict=True)]

    def point(self, u: Any, start: Sequence[Any]) -> list[Any]:
        theta = [*start]
        for j, at, ends, (low, high, *_) in zip(self.free, u, self.ends, self.bounds, strict=True):
            theta[j] = np.float64(self.box[j][int(at >= high)] if not low < at < high else _from_line(at, *ends)[0])
        return self.complete(theta) if self.complete else theta

    def on_line(self, u: Any, totals: Any) -> tuple[Any, Any]:
        """The gradient and the information in the searched coordinates."""
        gradient, information = totals.gradient, totals.information
        for j in self.solved:
            share = information[j] / information[j, j]
            gradient, information = gradient - share * gradient[j], information - share[:, None] * information[j]
        if len(self.free) < len(gradient):
            gradient, information = gradient[self.free], information[self.free][:, self.free]
        _, slope, bend = np.array([_from_line(at, *ends) for at, ends in zip(u, self.ends, strict=True)]).T
        information = information * slope * slope[:, None]
        information.flat[:: len(u) + 1] -= gradient * bend
        return gradient * slope, information

    def run(self, start: Sequence[Any], is_idle: Callable[..., bool] | None = None) -> _Top:
        """`is_idle(theta, value, gain)` may end it early, as not reached."""
        path: list[Any] = []

        def objective(u: Sequence[Any]) -> Any:
            if not (totals := self.surface.at(theta := self.point(u, start), self.box)):
                return None
            gradient, information = self.on_line(u, totals)
            # A step is kept to a few units of a logarithm, by a term that vanishes at the top.
            information.flat[:: len(u) + 1] += self.stretched * abs(gradient) / 3
            for k, (at, slope, (low, high, *_)) in enumerate(zip(u, gradient, self.bounds, strict=True)):
                if at >= high if slope > 0 else at <= low:  # It stays on its bound, and must not bend the others' step.
                    information[k], information[:, k] = 0, 0
                    information[k, k] = 1
            if not math.isfinite(information.sum() + gradient.sum()):
                return None
            slopes, rows = gradient.tolist(), information.tolist()
            solved, noise = _solve_definite(rows, slopes), totals.noise + totals.jitter(theta)
            if not path or totals.value >= path[-1][1].value - noise:
                path.append((theta, totals))
                if is_idle and solved and is_idle(theta, totals.value, _dot(slopes, solved[0])):
                    raise _Abandoned
                if _has_faded(path):
                    raise _Faded
            return totals.value, noise, slopes, rows if solved else _definite(information).tolist()

        if not self.free:
            totals = self.surface.at(theta := self.point((), start), self.box)
            return self.ended(theta, totals.value, True, [(theta, totals)]) if totals else _Top(theta, -math.inf, False)
        try:
            found = _maximize(objective, self.line(start), lambda _: self.bounds)
        except _Abandoned:
            return _Top(path[-1][0], -math.inf, False, is_abandoned=True)
        except _Faded:
            found = _Maximum(self.line(path[-1][0]), path[-1][1].value, False, {})
        if self.surface.kinked and path:
            return self.past_kinks(path)
        if path and (found.reached or len(path) < _FADING_STEPS) and (beyond := self.past_saddle(*path[-1])):
            further = self.run(beyond, is_idle)
            return further._replace(path=[*path, *further.path]) if further.path else further
        return self.ended(self.point(found.point, start), found.value, found.reached, path)

    def past_saddle(self, theta: Sequence[Any], totals: Any) -> list[Any] | None:
        """A higher point nearby, if there is no slope but the surface curves upward, as a function of t**2 may at 0."""
        u = np.array(self.line(theta))
        gradient, information = self.on_line(u, totals)
        level = gradient**2 < _SADDLE_GAINS[-1] * abs(np.diagonal(information))
        information = information[level][:, level]
        if not np.isfinite(information).all() or _solve_definite(information.tolist(), [0.0] * len(information)):
            return None
        scale = np.sqrt(abs(np.diagonal(information)))
        values, vectors = _scaled_spectrum(information, scale)
        way = np.zeros(len(u))
        way[level] = vectors[:, 0] / scale
        for gain, sign in itertools.product(_SADDLE_GAINS if values[0] < -1e-3 else (), (1, -1)):
            there = self.surface.at(
                point := self.point(u + sign * way * np.sqrt(-2 * gain / values[0]), theta), self.box
            )
            if there and there.value > totals.value + gain / 10 + 30 * (totals.noise + there.noise):
                return point
        return None

    def ended(self, theta: Sequence[Any], value: float, reached: bool, path: Sequence[Any]) -> _Top:
        held = frozenset(j for j, ends in enumerate(self.box) if theta[j] in ends[:2])
        return _Top(theta, value, reached and self.is_regular(path[-1], held), path, held, tier=self.surface.tier)

    def is_regular(self, last: Any, held: frozenset[int]) -> bool:
        """Whether the curvature stands clear of its rounding in every direction. On the way to a limit it does not."""
        theta, totals = last
        inner = [
            j for j in range(len(theta)) if j not in held and not (self.surface.kinked and not totals.information[j, j])
        ]
        if not inner:
            return True
        information = totals.information[inner][:, inner] if len(inner) < len(theta) else totals.information
        gaps = [min(theta[j] - low, high - theta[j]) for j in inner for low, high in [_open_ends(self.box[j])]]
        scale = np.fmax(np.sqrt(abs(np.diagonal(information))), 1 / np.array(gaps))
        values, vectors = _scaled_spectrum(information, scale)
        if not values[0] > max(_LEAST_CURVATURE, 3 * totals.blur):
            return False
        ways = np.zeros((len(inner), len(theta)))
        ways[:, inner] = vectors.T / scale
        for value, way in zip(values, ways, strict=True):  # The heights must bear out a doubtful curvature.
            if value <= 30 * totals.noise and not _has_a_top(self.surface, theta, way):
                return False
            if totals.blur and value < _TRUNCATION and _is_overstated(self.surface, theta, way, value):
                return False
        faint = (j for j in inner if 0 < totals.information[j, j] * theta[j] ** 2 < _FAINT_FALL)
        return not any(self.is_on_a_plain(theta, totals, j) for j in faint)

    def is_on_a_plain(self, theta: Sequence[Any], totals: Any, j: int) -> bool:
        """Whether moving a parameter loses nothing, while taking it to zero loses far more than its curvature tells."""

        def fall(factor: float) -> float | None:
            at = np.clip(factor * theta[j], *self.box[j][:2])
            there = self.surface.at([*theta[:j], at, *theta[j + 1 :]], self.box)
            return there and totals.value - there.value - 30 * (totals.noise + there.noise)

        # Further out the formulas may overflow, and then the plain reaches far inward too.
        if (beside := fall(2) or fall(0.5)) is None or beside > 0:
            return False
        return bool((fall(1e-9) or 0) > 100 * totals.information[j, j] * theta[j] ** 2)

    def past_kinks(self, path: list[Any]) -> _Top:
        """Newton's method stalls at a kink, and the simplex method goes on from there, afresh while that gains."""
        from scipy.optimize import minimize

        (start, totals), width = path[-1], len(self.free)
        best, value = np.array(self.line(start)), totals.value
        curvature = np.diagonal(self.on_line(best, totals)[1])
        scale = np.where(curvature > 0, np.fmin(curvature**-0.5, 1 + abs(best)), 1 + abs(best))

        def loss(u: Any) -> float:
            return np.nan_to_num(-self.surface.heights(np.array(self.point(u, start))[:, None])[0][0], nan=np.inf)

        for turn in range(12):
            simplex = best + np.vstack([np.zeros(width), np.diag(scale)]) * (-1) ** turn * 0.1 ** (1 + turn % 3)
            options = {
                "initial_simplex": simplex,
                "xatol": 1e-12 * scale.min() + 1e-15 * abs(best).max(),
                "fatol": np.inf,
                "adaptive": width > 2,
            }
            found = minimize(loss, best, method="Nelder-Mead", options=options | {"maxfev": 400 * width})
            best = min([found.x, *self.along_kinks(self.point(found.x, start))], key=loss)
            gain, value = (height := -loss(best)) - value, height
            if settled := (turn or width == 1) and gain < 1e-13 + totals.noise:
                break
        if there := self.surface.at(theta := self.point(best, start), self.box):
            path.append((theta, there))
        return self.ended(theta, value, bool(settled and there), path)

    def along_kinks(self, theta: Sequence[Any]) -> list[Any]:
        """A simplex may collapse where kinks meet. The bundle method goes on, under the tangent planes seen so far."""
        if not (self.surface.kinked and self.surface.derived and (here := self.surface.at(theta, self.box))):
            return []
        low, high = np.array([ends[:2] for ends in self.box], float).T
        best, scale = np.array(theta), np.sqrt(abs(here.information.diagonal()))
        if not (moves := (low < best) & (best < high) & (scale > 0)).any():
            return []
        values, vectors = _scaled_spectrum(here.information[moves][:, moves], scale[moves])
        ways = np.eye(len(best))[:, moves] @ (vectors / scale[moves, None] / np.sqrt(np.fmax(values, _LEAST_CURVATURE)))
        seen = [(best, here)]
        for _ in range(_BUNDLE_STEPS * len(values)):
            gaps = np.array([abs(each.value + each.gradient @ (best - at) - here.value) for at, each in seen])
            step, gain = _under_planes(np.array([each.gradient @ ways for _, each in seen]), gaps)
            point = best + ways @ step
            is_inside = ((low < point) & (point < high))[moves].all()
            if not (gain > here.noise and is_inside and (there := self.surface.at([*point], self.box))):
                break
            if there.value > here.value:
                best, here = point, there
            elif np.array_equal(point, seen[-1][0]):
                break
            seen.append((point, there))
        return [np.array(self.line([*best]))]
