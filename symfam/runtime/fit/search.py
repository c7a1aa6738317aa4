"""The parameters at which an objective in eta is highest, over a domain of any shape and among any number of hills."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.fit.likelihood import _by_rows, _Geometry, _hessian, _Joined, _members, _sandwich
from symfam.runtime.fit.newton import _dot, _is_finite, _maximize, _Maximum, _Objective, _rank, _solve_definite

_NOWHERE = _Maximum([], -math.inf, False, {})

# A scan has settled once so many rounds in a row have found no higher hill.
_QUIET_ROUNDS = 3
_MOST_ROUNDS = 30
_MOST_BRANCHES = 300
_MOST_HILLS = 4


class _Piece(NamedTuple):
    """A part of the parameters' domain: a box, in which some further `margins` are positive.

    `box(*c)` gives the lower and upper bound of each coordinate in turn, and `closed` says which belong to the domain.
    None stands for one that does, though eta is infinite there. `margins(*theta, *c)` gives their values, and then
    their Jacobian by rows. Those that are `strict` may not vanish.
    """

    box: Callable[..., Sequence[Any]]
    closed: tuple[tuple[bool | None, bool | None], ...]
    margins: Any = None
    strict: tuple[bool, ...] = ()


def _quadratic(point: Any, slope: Any, metric: Any) -> _Objective:
    """The objective with this gradient and curvature at a point, where it is zero. It takes arrays too."""

    def objective(eta: Sequence[Any]) -> Any:
        gap = [e - p for e, p in zip(eta, point, strict=True)]
        gradient = [s - _dot(row, gap) for s, row in zip(slope, metric, strict=True)]
        value = (_dot(gap, gradient) + _dot(gap, slope)) / 2
        return value, 1e-15 * abs(value) + 1e-30, gradient, metric

    return objective


def _likelihoods(geometry: _Geometry, mu: Sequence[Any], c: Sequence[Any]) -> _Objective:
    """eta . mu - A for arrays of members, in plain floats."""
    cumulants, means = _Joined(*geometry.cumulants.parts), [*map(float, mu)]

    def objective(eta: Sequence[Any]) -> Any:
        A, *others = found = cumulants(*eta, *c)
        noise = 1e-15 * (abs(A) + _dot([*map(abs, eta)], [*map(abs, means)]))
        return _dot(eta, means) - A, noise, [*map(np.subtract, means, others)], _hessian(found, len(mu))

    return objective


def _in_parameters(geometry: _Geometry, natural: _Objective, c: Sequence[Any], bend: bool = True) -> _Objective:
    """An objective in eta, seen from theta. With `bend`, the Hessian has the curvature of eta(theta) where it may."""
    order, unit = geometry.order, max(geometry.unit, 1e-60)

    def slope(flat: Sequence[Any], residual: Sequence[Any], width: int) -> list[Any]:
        return [_dot(flat[order + j :: width], residual) for j in range(width)]

    def objective(theta: Sequence[Any]) -> Any:
        if not geometry.allowed(*theta, *c):
            return None
        flat, width = geometry.curve(*theta, *c), len(theta)
        if not (_is_finite(sum(flat)) and (found := natural(flat[:order])) and _is_finite(found[0])):
            return None
        value, noise, residual, cov = found
        gradient, fisher = slope(flat, residual, width), _sandwich(_by_rows(flat[order:], width), cov)
        if bend and all(fisher[j][j] >= 0 for j in range(width)):
            observed = []
            for j, row in enumerate(fisher):
                error = row[j] ** -0.5 if row[j] else unit**0.5
                h = unit**0.5 * (min(abs(theta[j]), error) or error) + unit**0.7 * abs(theta[j])
                # Past the edge of the domain, eta may have no value.
                beside = ([*theta[:j], theta[j] + step, *theta[j + 1 :]] for step in (h, -h))
                if not (moved := next((point for point in beside if geometry.allowed(*point, *c)), None)):
                    observed.append(row)
                    continue
                near, h = slope(geometry.curve(*moved, *c), residual, width), moved[j] - theta[j]
                observed.append([f - (b - a) / h if h else f for f, a, b in zip(row, gradient, near, strict=True)])
            # Where eta stands still, as t**2 does at 0, its bend is all the curvature there is.
            if _solve_definite(observed, gradient) or not all(row[j] for j, row in enumerate(fisher)):
                return value, noise, gradient, observed
        return value, noise, gradient, fisher

    return objective


class _Search(NamedTuple):
    """`natural` is the objective, and `scanned` the same or a model of it for arrays of floats, if there is one.

    `data` holds some centers and widths, near which to look.
    """

    geometry: _Geometry
    natural: _Objective
    scanned: _Objective | None
    c: Sequence[Any]
    data: Sequence[tuple[Any, Any]] = ()

    def boxes(self) -> list[tuple[_Piece, list[Any]]]:
        def box(piece: _Piece) -> list[Any]:
            # An end may become the estimate, and a formula with a pole there would raise on a Python number.
            ends = _by_rows([*map(np.float64, piece.box(*self.c))], 2)
            return [(*pair, *closed) for pair, closed in zip(ends, piece.closed, strict=True)]

        return [(piece, box(piece)) for piece in self.geometry.pieces]

    def highest(self) -> _Maximum:
        return _branch_and_bound(self.boxes(), self.geometry.lattice, self.within) or _NOWHERE

    def hills(self, piece: _Piece | None, box: Sequence[Any]) -> list[Sequence[Any]]:
        """A point on each of the highest: a valley parts it from those before. The objective must take arrays."""
        found: list[Sequence[Any]] = []
        curve, order, scanned = _Joined(*self.geometry.curve.parts), self.geometry.order, self.natural
        low, high = np.array([ends[:2] for ends in box], float).T[..., None]
        theta = _members(self.geometry, self.c, 128 * min(len(box), 4), self.data, box)
        theta, height = self.uphill(scanned, piece, self.uphill(scanned, piece, theta, low, high)[0], low, high)
        for _ in range(_MOST_HILLS):
            if not (kept := height > -np.inf).any():
                break
            theta, height, top = theta[:, kept], height[kept], theta[:, [height.argmax()]]
            found.append([*top[:, 0]])
            way = [scanned(curve(*(top + share * (theta - top)), *self.c)[:order])[0] for share in (0.25, 0.5, 0.75)]
            height = np.where(np.min(way, axis=0) > height - 1e-6 * (1 + abs(height)), -np.inf, height)
        return found

    def within(self, piece: _Piece, box: list[Any]) -> _Maximum:
        """Climb from the best few of some scattered members, and of the tops that a scan has seen."""
        plain, width = _in_parameters(self.geometry, self.natural, self.c, bend=False), len(box)

        def ranked(members: Any) -> list[Any]:
            heights = [(found[0], theta) for theta in members if (found := plain(theta))]
            return [theta for _, theta in sorted(heights, key=lambda pair: -pair[0])]

        def climbs(starts: Sequence[Any]) -> list[_Maximum]:
            return [self.climb(piece, box, start) for start in starts]

        members = _members(self.geometry, self.c, 128 * width, self.data, box)
        members = members[:, self.is_inside(piece, members)]
        tops = climbs(ranked(map(list, members.T[: 10 + 10 * width]))[: 1 if self.scanned else 3])
        best, scanned, settled = max([_NOWHERE, *tops], key=_rank), self.scanned, True
        if not scanned and best.point and (there := self.natural(eta := self.eta(best.point))):
            scanned = _quadratic(*(np.array(part, float) for part in (eta, *there[2:])))
        if scanned:
            hills, settled = self.scan(scanned, piece, box)
            best = max([best, *climbs(ranked(map(list, hills.T))[:2])], key=_rank)
        if best.reached and not settled:
            raise ValueError("No estimate was found: the likelihood has many maxima, and ever higher ones turned up")
        return best

    def eta(self, theta: Sequence[Any]) -> Sequence[Any]:
        return self.geometry.curve(*theta, *self.c)[: self.geometry.order]

    def is_inside(self, piece: _Piece | None, theta: np.ndarray) -> Any:
        margins = piece.margins(*theta, *self.c)[: len(piece.strict)] if piece and piece.margins else ()
        inside = np.isfinite(theta).all(axis=0) & self.geometry.allowed(*theta, *self.c)
        return inside & np.all([margin + 0 * theta[0] > 0 for margin in margins], axis=0)

    def scan(self, scanned: _Objective, piece: _Piece, box: list[Any]) -> tuple[np.ndarray, bool]:
        """The tops of the highest hills, by columns, and whether the scan settled.

        Each round takes fresh members, and jumps of every length from the best so far, a few steps uphill.
        """
        rng, width = np.random.default_rng(0), len(box)
        low, high = np.array([ends[:2] for ends in box], float).T[..., None]
        count, kept, record, quiet = 128 * min(width, 4), np.empty((width, 0)), -np.inf, 0
        for round_ in range(_MOST_ROUNDS):
            parents = np.repeat(kept, count // 4, axis=1)
            jumps = (abs(parents) + 1e-3) * 10 ** rng.uniform(-7, 1, parents.shape[1]) * rng.normal(size=parents.shape)
            fresh = _members(self.geometry, self.c, count, self.data, box, seed=round_ + 1)
            theta, height = self.uphill(scanned, piece, np.hstack([kept, parents + jumps, fresh]), low, high)
            order = np.argsort(-height)[: np.count_nonzero(height > -np.inf)]
            apart = -np.diff(height[order], prepend=np.inf) > 1e-6 * (1 + abs(height[order]))
            kept, top = theta[:, order[apart][:6]], height.max()
            quiet, record = 0 if top - record > 1e-6 * (1 + abs(top)) else quiet + 1, top
            if quiet == _QUIET_ROUNDS:
                break
        return kept, quiet == _QUIET_ROUNDS

    def uphill(self, scanned: _Objective, piece: _Piece | None, theta: Any, low: Any, high: Any) -> tuple[Any, Any]:
        """Fisher scoring for all the columns at once. A step that loses is taken back, and shortened."""
        curve, order, (width, count) = _Joined(*self.geometry.curve.parts), self.geometry.order, theta.shape
        height, step, length = np.full(count, -np.inf), np.zeros_like(theta), np.ones(count)
        for _ in range(7):
            trial = np.clip(theta + length * step, low, high)
            flat = curve(*trial, *self.c)
            value, noise, residual, cov = scanned(flat[:order])
            better = self.is_inside(piece, trial) & (value - noise > height) & (value < np.inf)
            slopes = _by_rows(flat[order:], width)
            rows = [
                [*row, _dot(column, residual)]
                for row, column in zip(_sandwich(slopes, cov), zip(*slopes, strict=True), strict=True)
            ]
            for j in np.flatnonzero(low == high).tolist():  # A held parameter must not bend the others' step.
                rows[j] = [*np.eye(width + 1)[j]]
            for i, j in itertools.permutations(range(width), 2):  # Gauss-Jordan
                factor = rows[j][i] / rows[i][i]
                rows[j] = [a - factor * b for a, b in zip(rows[j], rows[i], strict=True)]
            further = np.nan_to_num([row[-1] / row[i] + 0 * trial[0] for i, row in enumerate(rows)], posinf=0, neginf=0)
            theta, step = np.where(better, trial, theta), np.where(better, further, step)
            height, length = np.where(better, value - noise, height), np.where(better, 1, length / 5)
        return theta, height

    def climb(self, piece: _Piece, box: list[Any], start: Sequence[Any]) -> _Maximum:
        found = _maximize(_in_parameters(self.geometry, self.natural, self.c), start, lambda _: box)
        if piece.margins and not found.reached:
            found = self.along_margins(piece, box, start) or found
        if found.held and all(box[j][2 + (bound == box[j][1])] is None for j, bound in found.held.items()):
            return _Maximum([found.held.get(j, value) for j, value in enumerate(found.point)], found.value, True, {})
        return found

    def along_margins(self, piece: _Piece, box: list[Any], start: Sequence[Any]) -> _Maximum | None:
        """The barrier method. The margins join eta as further coordinates, and their logarithms the objective."""
        order, count, path = self.geometry.order, len(piece.strict), [start]

        def curve(*values: Any) -> list[Any]:
            flat, margins = self.geometry.curve(*values), piece.margins(*map(np.float64, values))
            return [*flat[:order], *margins[:count], *flat[order:], *margins[count:]]

        def barred(weight: float, point: Sequence[Any]) -> Any:
            if not (min(gaps := point[order:]) > 0 and (found := self.natural(point[:order]))):
                return None
            value, noise, gradient, cov = found
            rows = [[weight * entry for entry in row] + [0] * count for row in cov]
            rows += [[0] * order + [(i == j) / gap**2 for j in range(count)] for i, gap in enumerate(gaps)]
            slopes = [*(weight * entry for entry in gradient), *(1 / gap for gap in gaps)]
            return weight * value + sum(map(math.log, gaps)), weight * (noise + 1e-15), slopes, rows

        geometry = self.geometry._replace(curve=curve, order=order + count)
        for weight in (1e3, 1e5, 1e7, 1e9, 1e11):
            # The margins that bind go as one over the weight, so the path is followed ahead.
            objective = _in_parameters(geometry, partial(barred, weight), self.c)
            ahead = [b + (b - a) / 100 for a, b in zip(path[max(len(path) - 2, 0)], path[-1], strict=True)]
            found = _maximize(objective, ahead if len(path) > 2 and objective(ahead) else path[-1], lambda _: box)
            if not (found.point and geometry.allowed(*found.point, *self.c)):
                return None
            path.append(found.point)
        before, after = (curve(*point, *self.c)[order:] for point in path[-2:])
        touched = any(strict and 5 * b < a for strict, a, b in zip(piece.strict, before, after, strict=False))
        there = self.natural(self.eta(found.point))
        return there and _Maximum(found.point, there[0], found.reached and not touched, {} if touched else found.held)


def _branch_and_bound(boxes: Sequence[Any], lattices: Sequence[Any], within: Callable[..., Any]) -> Any:
    """The highest of `within(piece, box)`. A discrete parameter is taken as continuous, and its box then cut."""
    waiting = [(within(piece, box), piece, box) for piece, box in boxes]
    for _ in range(_MOST_BRANCHES):
        if not waiting:
            return None
        waiting.sort(key=lambda node: _rank(node[0]))
        best, piece, box = waiting.pop()
        cuts = [*map(_neighbours, best.point, lattices)]
        if not any(cuts):
            return best
        j = next(j for j, cut in enumerate(cuts) if cut)
        below, above = cuts[j]
        low, high, *closed = box[j]
        for part in ((low, below, closed[0], True), (above, high, True, closed[1])):
            if part[0] <= part[1]:
                child = [*box[:j], part, *box[j + 1 :]]
                waiting.append((within(piece, child), piece, child))
    raise ValueError("No estimate was found: too many values of the discrete parameters are nearly as likely")


def _neighbours(value: Any, lattice: tuple[float, ...] | None) -> tuple[float, ...]:
    """The points of the lattice on each side of a value, unless it is one of them or has run off to infinity."""
    if lattice is None or value in lattice or (not lattice and (value % 1 == 0 or abs(value) > 1e12)):
        return ()
    if not lattice:
        return np.float64(math.floor(value)), np.float64(math.ceil(value))
    below, above = [point for point in lattice if point < value], [point for point in lattice if point > value]
    return np.float64(max(below, default=-math.inf)), np.float64(min(above, default=math.inf))


def _member_at(geometry: _Geometry, eta: Sequence[Any], c: Sequence[Any], metric: Any) -> Sequence[Any] | None:
    """The parameters that give eta, if some are found."""
    distance, in_floats = (
        _quadratic(e, [0] * len(eta), m) for e, m in ((eta, metric), (np.array(eta, float), np.array(metric, float)))
    )
    nearest = (search := _Search(geometry, distance, in_floats, c)).highest()
    return nearest.point if nearest.reached and distance(search.eta(nearest.point))[0] > -1e-17 else None
