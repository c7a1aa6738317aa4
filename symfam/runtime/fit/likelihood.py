"""Maximize eta . mu - A(eta) over the natural space."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.chunks import _each
from symfam.runtime.fit.newton import _dot, _is_finite, _maximize, _Maximum, _Objective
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
    upper bound of each coordinate in turn. `allowed(*theta)` takes a parameter with a `lattice` as continuous: an empty
    lattice is the integers. `floor` is a further error in A. The `pieces` of the domain are there if it is searched.

    Two formulas may help a search to start. `profile(*eta, *mu)` is eta with one coordinate set so that its mean is
    matched, and `placed(share, *eta, *mu)` is a blend of eta and a normal, with the place and scale that mu holds.
    """

    cumulants: Any
    in_natural_space: Callable[..., Any]
    natural_box: Callable[..., Sequence[Any]]
    curve: Any
    allowed: Callable[..., Any]
    parameter_box: Callable[..., Sequence[Any]]
    lattice: tuple[tuple[float, ...] | None, ...]
    order: int
    unit: float = _PLAIN_UNIT
    floor: float = 0.0
    pieces: tuple[Any, ...] = ()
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


def _sandwich(jacobian: Sequence[Sequence[Any]], matrix: Sequence[Sequence[Any]]) -> list[list[Any]]:
    """J' M J."""
    columns = list(zip(*jacobian, strict=True))
    images = [[_dot(row, column) for row in matrix] for column in columns]
    return [[_dot(column, image) for image in images] for column in columns]


def _members(
    geometry: _Geometry, c: Sequence[Any], count: int, data: Sequence[Any] = (), box: Sequence[Any] = (), seed: int = 0
) -> np.ndarray:
    """Parameters by columns, from all over their box: a few plain ones, then ever more scattered.

    Every other one is near the `data`, which are some centers and widths.
    """
    z = np.random.default_rng(seed).normal(size=(len(geometry.lattice), count)) * np.geomspace(0.5, 12, count)
    z[:, :3] = 0, 1, -1
    center, width = np.resize([hint for near in data or [(0, 1)] for hint in (near, (0, 1))], (count, 2)).T
    theta = np.zeros_like(z)
    for j, s in enumerate(z):
        lower, upper = geometry.parameter_box(*theta, *c)[2 * j : 2 * j + 2]
        if box:
            lower, upper = np.maximum(lower, box[j][0]), np.minimum(upper, box[j][1])
        inward = np.where(lower > -np.inf, lower + width * np.exp(s), upper - width * np.exp(-s))
        free = np.where(abs(inward) < np.inf, inward, center + width * np.sinh(s))
        theta[j] = np.where(upper - lower < np.inf, lower + (upper - lower) / (1 + np.exp(-s)), free)
    return theta


@lru_cache(maxsize=16)
def _first_member(geometry: _Geometry, *c: Any) -> Sequence[Any] | None:
    """An eta well inside the natural space."""
    box = geometry.natural_box(*c)
    for theta in _members(geometry, c, 100).T:
        eta = geometry.allowed(*theta, *c) and geometry.curve(*theta, *c)[: geometry.order]
        if not eta:
            continue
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
    # Then each coordinate is scaled alone, since statistics that are nearly proportional share one scale.
    # Last, none is: a small mean may be that of a rare event, and eta then goes as its logarithm.
    tried: list[list[Any]] = []
    remote, any_scale = ([bool(m) and not 1 / usual <= abs(m) <= usual for m in mu] for usual in (1e6, 1))
    alone = [[odd and i == j for j, odd in enumerate(any_scale)] for i in range(len(mu))]
    for choices in ([remote], [any_scale], alone, []):
        scaled = [
            [(e or s) / abs(m) if o else e for e, m, o in zip(start, mu, odd, strict=True)]
            for odd in filter(any, choices)
            for s in (1, -1)
        ]
        best = max(start, *scaled, key=lambda eta: (objective(eta) or [-math.inf])[0]) if scaled else start
        if list(best) not in tried:
            maximum = _maximize(objective, best, lambda _: box)
            tried.append(list(best))
        if maximum.reached or maximum.held:
            break
    return maximum
