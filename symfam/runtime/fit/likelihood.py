"""Maximize eta . mu - A(eta): over the natural space, or over the members that the user's parameters reach."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.chunks import _each
from symfam.runtime.fit.newton import _Bounds, _dot, _is_finite, _maximize, _Maximum, _Objective, _solve_definite
from symfam.runtime.precision.evaluation import _Accurate

# The relative error of formulas in plain floats.
_PLAIN_UNIT = 1e-15
_SMALL_MEAN = 1e-30
_LARGE_MEAN = 1e30


class _Joined:
    """Formulas of the same arguments as one, which returns a flat list. Its `calls` are those in plain floats."""

    def __init__(self, *parts: _Accurate, form: Callable[[Any], Any] = lambda part: part.formula) -> None:
        self.parts, self.calls = parts, [*map(form, parts)]

    def __call__(self, *values: Any) -> list[Any]:
        return [value for call in self.calls for value in _each(call(*values))]

    def using(self, form: Callable[[Any], Any]) -> "_Joined":
        return _Joined(*self.parts, form=form)


class _Geometry(NamedTuple):
    """A family's formulas, as functions of separate numbers followed by the constants.

    `cumulants(*eta)` gives A, its gradient and its Hessian's upper triangle, to a relative error of `unit`.
    `curve(*theta)` gives eta and its Jacobian by rows. `natural_box()` and `parameter_box(*theta)` give the lower and
    upper bound of each coordinate in turn; `closed` says which of the latter belong to the domain. `allowed(*theta)`
    takes a parameter with a `lattice` as continuous: an empty lattice is the integers. `floor` is a further error in A.

    Two formulas may help a search to start. `profile(*eta, *mu)` is eta with one coordinate set so that its mean is
    matched, and `placed(share, *eta, *mu)` is a blend of eta and a normal, with the place and scale that mu holds.
    """

    cumulants: Any
    in_natural_space: Callable[..., Any]
    natural_box: Callable[..., Sequence[Any]]
    curve: _Joined
    allowed: Callable[..., Any]
    parameter_box: Callable[..., Sequence[Any]]
    closed: tuple[tuple[bool, bool], ...]
    lattice: tuple[tuple[float, ...] | None, ...]
    order: int
    unit: float = _PLAIN_UNIT
    floor: float = 0.0
    profile: Callable[..., Sequence[Any]] | None = None
    placed: Callable[..., Sequence[Any]] | None = None


def _by_rows(flat: Sequence[Any], width: int) -> list[Sequence[Any]]:
    return [flat[i : i + width] for i in range(0, len(flat), width)]


@lru_cache(maxsize=16)
def _hessian_places(order: int) -> list[list[int]]:
    """Where each entry of the Hessian is among the cumulants."""
    upper = [(i, j) for i in range(order) for j in range(i, order)]
    place = {pair: index for index, pair in enumerate(upper, order + 1)}
    return [[place[min(i, j), max(i, j)] for j in range(order)] for i in range(order)]


def _hessian(cumulants: Sequence[Any], order: int) -> list[list[Any]]:
    return [[cumulants[index] for index in row] for row in _hessian_places(order)]


def _natural_objective(geometry: _Geometry, mu: Sequence[Any], c: Sequence[Any]) -> _Objective:
    order = geometry.order

    def objective(eta: Sequence[Any]) -> Any:
        if not geometry.in_natural_space(*eta, *c):
            return None
        try:
            found = geometry.cumulants(*eta, *c)
        except (ArithmeticError, ValueError):
            return None
        if not _is_finite(sum(found)):
            return None
        terms = [e * m for e, m in zip(eta, mu, strict=True)]
        noise = geometry.unit * (sum(map(abs, terms)) + abs(found[0]) + 1) + geometry.floor
        gradient = [m - found[i] for i, m in enumerate(mu, 1)]
        return sum(terms) - found[0], noise, gradient, _hessian(found, order)

    return objective


def _distance_objective(target: Sequence[Any], metric: Sequence[Sequence[Any]]) -> _Objective:
    """Minus half the squared distance from the target."""

    def objective(eta: Sequence[Any]) -> Any:
        gap = [t - e for t, e in zip(target, eta, strict=True)]
        gradient = [_dot(row, gap) for row in metric]
        value = -_dot(gap, gradient) / 2
        return (value, 1e-15 * abs(value) + 1e-30, gradient, metric) if math.isfinite(value) else None

    return objective


def _sandwich(jacobian: Sequence[Sequence[Any]], matrix: Sequence[Sequence[Any]]) -> list[list[Any]]:
    """J' M J."""
    columns = list(zip(*jacobian, strict=True))
    images = [[_dot(row, column) for row in matrix] for column in columns]
    return [[_dot(column, image) for image in images] for column in columns]


def _parameter_objective(geometry: _Geometry, natural: _Objective, c: Sequence[Any], bend: bool) -> _Objective:
    """An objective in eta, seen from theta. With `bend`, the Hessian has the curvature of eta(theta) where it may."""
    order = geometry.order

    def slope(flat: Sequence[Any], residual: Sequence[Any], width: int) -> list[Any]:
        return [_dot(flat[order + j :: width], residual) for j in range(width)]

    def objective(theta: Sequence[Any]) -> Any:
        if not geometry.allowed(*theta, *c):
            return None
        flat, width = geometry.curve(*theta, *c), len(theta)
        if not _is_finite(sum(flat)) or not (found := natural(flat[:order])):
            return None
        value, noise, residual, cov = found
        gradient, fisher = slope(flat, residual, width), _sandwich(_by_rows(flat[order:], width), cov)
        if bend and all(fisher[j][j] > 0 for j in range(width)):
            observed = []
            for j, row in enumerate(fisher):
                h = max(geometry.unit, 1e-60) ** 0.5 * (min(abs(theta[j]), row[j] ** -0.5) or row[j] ** -0.5)
                moved = [*theta[:j], theta[j] + h, *theta[j + 1 :]]
                near, h = slope(geometry.curve(*moved, *c), residual, width), moved[j] - theta[j]
                observed.append([f - (b - a) / h if h else f for f, a, b in zip(row, gradient, near, strict=True)])
            if _solve_definite(observed, gradient):
                return value, noise, gradient, observed
        return value, noise, gradient, fisher

    return objective


@lru_cache(maxsize=16)
def _spread_out(width: int) -> list[list[float]]:
    """Fixed points of R**width: a few plain ones, then ever more scattered."""
    z = np.random.default_rng(0).normal(size=(100 + 50 * width, width))
    z *= np.geomspace(0.5, 8, len(z))[:, None]
    return [[0.0] * width, [1.0] * width, [-1.0] * width, *z.tolist()]


def _members(geometry: _Geometry, c: Sequence[Any], data: Sequence[tuple[Any, Any]] = ()) -> Iterator[list[Any]]:
    """Parameter values from all over their domain. Every other one is near the `data`: some centers and widths."""
    for index, z in enumerate(_spread_out(len(geometry.closed))):
        center, width = data[index // 2 % len(data)] if data and index % 2 == 0 else (0, 1)
        theta = [np.float64(0)] * len(z)
        for j, s in enumerate(z):
            lower, upper = geometry.parameter_box(*theta, *c)[2 * j : 2 * j + 2]
            if lower > -math.inf and upper < math.inf:
                value = lower + (upper - lower) / (1 + math.exp(-s))
            elif lower > -math.inf or upper < math.inf:
                value = lower + width * math.exp(s) if upper == math.inf else upper - width * math.exp(-s)
            else:
                value = center + width * math.sinh(s)
            theta[j] = np.float64(value)
        if geometry.allowed(*theta, *c):
            yield theta


@lru_cache(maxsize=16)
def _first_member(geometry: _Geometry, *c: Any) -> Sequence[Any] | None:
    """An eta well inside the natural space."""
    box = geometry.natural_box(*c)
    for theta in itertools.islice(_members(geometry, c), 20):
        eta = geometry.curve(*theta, *c)[: geometry.order]
        inside = all(low < e < high for low, e, high in zip(box[::2], eta, box[1::2], strict=True))
        if inside and geometry.in_natural_space(*eta, *c):
            return eta
    return None


def _is_remote(mean: Any) -> bool:
    """Whether a mean of T is so large or so small that the formulas in it may leave the range of floats."""
    return bool(mean) and not _SMALL_MEAN < abs(mean) < _LARGE_MEAN


def _match_mean(geometry: _Geometry, mu: Sequence[Any], c: Sequence[Any], start: Any = None) -> _Maximum:
    """The eta at which the mean of T is mu. The problem is concave, so any member will do as a start."""
    box = [(*pair, False, False) for pair in _by_rows(geometry.natural_box(*c), 2)]
    objective = _natural_objective(geometry, mu, c)
    if not start and (start := _first_member(geometry, *c)) and geometry.placed:
        # The normal itself may lie on the boundary, so as much of the member is kept as does no harm.
        blends = [geometry.placed(share, *start, *mu, *c) for share in (1, 0.05, 1e-3, 1e-6, 1e-12)]
        heights = [(found[0], blend) for blend in blends if (found := objective(blend))]
        start = next((blend for height, blend in heights if height > max(h for h, _ in heights) - 1), start)
    if not start:
        return _Maximum([], -math.inf, False, {})
    # A coordinate of eta goes as the reciprocal of its statistic's scale. Even a mild scale can matter: where a
    # statistic hardly varies under the start, as a step far out does, the climb has no curvature to go by.
    tried = None
    for usual in (1e6, 1):
        odd = [bool(m) and not 1 / usual <= abs(m) <= usual for m in mu]
        scaled = [[(e or s) / abs(m) if o else e for e, m, o in zip(start, mu, odd, strict=True)] for s in (1, -1)]
        best = max(start, *scaled, key=lambda eta: (objective(eta) or [-math.inf])[0]) if any(odd) else start
        if list(best) != tried:
            maximum, tried = _maximize(objective, best, lambda _: box), list(best)
        if maximum.reached or maximum.held:
            break
    return maximum


def _parameter_bounds(geometry: _Geometry, c: Sequence[Any], fixed: dict[int, Any]) -> _Bounds:
    def bounds(theta: Sequence[Any]) -> list[Any]:
        box = _by_rows(geometry.parameter_box(*theta, *c), 2)
        return [
            (fixed[j], fixed[j], True, True) if j in fixed else (*box[j], *geometry.closed[j]) for j in range(len(box))
        ]

    return bounds


def _highest(maxima: Sequence[_Maximum]) -> _Maximum:
    """Of two equally high, the one that is a true maximum."""
    return max(maxima, key=lambda s: s.value + s.reached * 1e-11 * (1e-9 + abs(s.value)))


def _promising(geometry: _Geometry, natural: _Objective, c: Sequence[Any], members: Iterable[Any]) -> list[Any]:
    """The best few of some members, and others from further down, which may lie on other hills."""
    plain = _parameter_objective(geometry, natural, c, bend=False)
    heights = [(found[0], theta) for theta in members if (found := plain(theta))]
    ranked = [theta for _, theta in sorted(heights, key=lambda pair: -pair[0])]
    return [ranked[i] for i in (0, 1, 2, 4, 8, 16, 32, 64)[: 2 + 2 * len(geometry.closed)] if i < len(ranked)]


def _best_member(geometry: _Geometry, natural: _Objective, c: Sequence[Any], starts: Sequence[Any]) -> _Maximum:
    """The parameters at which an objective in eta is highest. There may be several hills, so several are climbed."""
    objective = _parameter_objective(geometry, natural, c, bend=True)
    climbs = [_maximize(objective, start, _parameter_bounds(geometry, c, {})) for start in starts]
    best = _highest(climbs or [_Maximum([], -math.inf, False, {})])
    choices = {
        j: _neighbours(best.point[j], v) for j, v in enumerate(geometry.lattice) if v is not None and best.reached
    }
    climbs = []
    for values in itertools.product(*choices.values()):
        fixed = dict(zip(choices, map(np.float64, values), strict=True))
        start = [fixed.get(j, value) for j, value in enumerate(best.point)]
        climbs.append(_maximize(objective, start, _parameter_bounds(geometry, c, fixed)) if fixed else best)
    return _highest(climbs)


def _neighbours(value: Any, lattice: tuple[float, ...]) -> Sequence[float]:
    return lattice or sorted({math.floor(value), math.ceil(value)})


def _member_at(geometry: _Geometry, eta: Sequence[Any], c: Sequence[Any], metric: Any) -> tuple[_Maximum, bool]:
    """The member nearest to eta, and whether it is there."""
    distance = _distance_objective(eta, metric)
    nearest = _best_member(geometry, distance, c, _promising(geometry, distance, c, _members(geometry, c)))
    found = nearest.reached and geometry.curve(*nearest.point, *c)[: geometry.order]
    return nearest, bool(found and distance(found)[0] > -1e-17)
