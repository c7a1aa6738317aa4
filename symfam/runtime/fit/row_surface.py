"""The log-likelihood of rows, with its gradient and Hessian: from derived formulas, or else by differences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symfam.runtime.fit.climbing import _Terrain
from symfam.runtime.fit.newton import _solve_definite
from symfam.runtime.fit.ridges import _TRUNCATION
from symfam.runtime.fit.row_likelihood import _Likelihood
from symfam.runtime.fit.rows import _Records
from symfam.runtime.fit.terms import _triangle

_FLOAT_NOISE = 2.5e-16
# Where events are rare the terms are far tails, which magnify the rounding of their arguments so much.
_TAIL_ROUNDING = 30


class _Surface:
    """The mean log-likelihood of rows that weigh `count`. `ask(method, *arguments)` adds up their `_RowSums`."""

    # A difference is taken over a step that lowers the value by about so much: its truncation then equals its rounding.
    FALL = 1e-7
    # Extrapolation leaves less truncation, so its steps are so much longer.
    STRETCH = 4
    # Kinks that hold less of the curvature move a standard error by less than its own uncertainty.
    KINKED_SHARE = 0.1
    # So many standard errors from the estimate, a row whose kink it lies on has taken a side.
    OFF_THE_KINK = 1e-6
    # A mean score of so many of its standard deviations moves an error by about the square of this.
    BALANCED = 1e-4
    # Scores whose squares grow by this share, thirty times nearer to a kink, have no bound there.
    CUSPED = 1e-3

    def __init__(
        self, likelihood: _Likelihood, ask: Callable[..., Any], kinds: _Records, count: float, tier: int, is_rare: bool
    ) -> None:
        self.rounding = _FLOAT_NOISE * (_TAIL_ROUNDING if is_rare else 1)
        self.ask, self.count, self.tier, self.steps = ask, count, tier, np.zeros(len(likelihood.parameters))
        density, survival = likelihood.terms[tier]
        self.derived = bool(density.slopes and (kinds.is_complete or (survival and survival.slopes)))
        self.derived |= not tier and likelihood.is_ruled(kinds) and not likelihood.bounding
        self.likelihood, self.kinked = likelihood, bool(likelihood.kinked)

    def heights(self, members: Any) -> Any:
        """Values, and their rounding errors."""
        values, sizes = self.ask("heights", members, self.tier) / self.count
        return values, self.rounding * sizes

    def at(self, theta: Sequence[Any], box: Sequence[Any]) -> _Terrain | None:
        width = len(theta)
        try:
            sums = self.ask("slopes", theta, self.tier) / self.count
        except (ArithmeticError, ValueError, RuntimeError):
            return None
        if not self.derived and np.isfinite(np.sum(sums)):
            sums = sums + (
                differences := self.differences(np.array(theta), *np.array([ends[:2] for ends in box], float).T)
            )
        if not np.isfinite(np.sum(sums)):
            return None
        blur = 0.0 if self.derived else self.rounding * differences[1] / self.FALL
        return _Terrain(
            sums[0], self.rounding * sums[1], sums[2 : 2 + width], -sums[2 + width :][_triangle(width)[2]], blur
        )

    def observed(self, theta: Sequence[Any], box: Sequence[Any], inner: Sequence[int]) -> Any:
        """The information about the `inner` parameters, or None.

        Second derivatives miss the curvature in a kink, so what remains for the parameters that move one, once the
        others are allowed for, is the mean square of their scores.
        """
        if not (self.kinked and self.derived):
            return found[1] if (found := self.refined(theta, box, inner)) else None
        if not (here := self.at(theta, box)):
            return None
        rough = np.array([j in self.likelihood.kinked and self.has_kinks(theta, j, here) for j in inner])
        sides = self.sides(theta, np.array(inner)[rough], here)
        squares, information = (
            np.sum([share * self.derivatives(at, between)[1] for share, at in sides], axis=0)[np.ix_(inner, inner)]
            for between in (False, True)
        )
        if rough.all():
            return squares
        smooth, cross = information[np.ix_(~rough, ~rough)], information[np.ix_(~rough, rough)]
        if not (np.isfinite(information[~rough]).all() and _solve_definite(smooth.tolist(), [0.0] * len(smooth))):
            return squares
        directions = np.eye(len(inner))[:, rough]
        directions[~rough] = -np.linalg.solve(smooth, cross)
        information[np.ix_(rough, rough)] = directions.T @ squares @ directions - cross.T @ directions[~rough]
        return information

    def sides(self, theta: Sequence[Any], rough: Any, here: _Terrain) -> list[tuple[Any, Any]]:
        """Points just around the estimate, each after a share, such that their gradients cancel.

        A maximum lies on the kinks of some rows, and of many if there are ties. Rounding would put all on one side.
        As in Wolfe's method for the nearest point of a hull, each point lies up the slope that the others leave.
        """
        from scipy.optimize import nnls

        scale = np.sqrt(np.diagonal(here.information)[rough])
        if not (len(rough) and scale.all()):
            return [(1.0, theta)]
        lengths = np.maximum(self.OFF_THE_KINK / scale / self.count**0.5, 1e3 * np.spacing(np.abs(theta)[rough]))
        # A step along a kink would leave its rows with no side.
        left = askew = np.cos(np.arange(len(rough)))
        near, far = (self.squares(theta, rough, askew * lengths / k) for k in (30, 1))
        if (near > far * (1 + self.CUSPED)).any():
            return self.off_cusps(theta, rough, askew, far)
        points, columns = [], []
        for _ in range(4 * len(rough)):
            step = (left / abs(left).max() + askew / 100) * lengths
            points.append([*(theta + step @ np.eye(len(theta))[rough])])
            columns.append([*self.derivatives(points[-1])[0][rough] / scale, 1.0])
            if not np.isfinite(columns[-1]).all():
                return [(1.0, theta)]
            shares = nnls(np.transpose(columns), np.eye(len(rough) + 1)[-1])[0]
            if abs(left := (shares @ columns)[:-1]).max() < self.BALANCED:
                break
        return [(share / shares.sum(), point) for share, point in zip(shares, points, strict=True) if share]

    def off_cusps(self, theta: Sequence[Any], rough: Any, way: Any, squares: Any) -> list[tuple[Any, Any]]:
        """A cusp draws the estimate to a row, whose score then swamps the others.

        So of some pairs of points within a standard error, that with the median squares stands in.
        """
        for _ in range(8):
            steps = np.outer(np.linspace(0.1, 0.9, 9), way / np.sqrt(squares * self.count))
            found = [self.squares(theta, rough, step) for step in steps]
            middle = np.argsort(np.log(found).sum(axis=1))[len(steps) // 2]
            before, squares = squares, found[middle]
            if (before < 2 * squares).all():
                break
        return [(0.5, [*(theta + sign * steps[middle] @ np.eye(len(theta))[rough])]) for sign in (1, -1)]

    def squares(self, theta: Sequence[Any], rough: Any, step: Any) -> Any:
        """The mean squares of the `rough` parameters' scores, a step to either side."""
        move = step @ np.eye(len(theta))[rough]
        return sum(self.derivatives([*(theta + k * move)], False)[1].diagonal()[rough] for k in (1, -1)) / 2

    def derivatives(self, theta: Sequence[Any], between_kinks: bool = True) -> tuple[Any, Any]:
        """The gradient, and minus the second derivatives between the kinks or else the scores' mean squares."""
        width, sums = len(theta), self.ask("slopes", theta, self.tier, between_kinks) / self.count
        return sums[2 : 2 + width], -sums[2 + width :][_triangle(width)[2]]

    def has_kinks(self, theta: Sequence[Any], j: int, here: _Terrain) -> bool:
        """Whether the slope changes, over a standard error each way, by more than second derivatives account for."""
        step = np.eye(len(theta))[j] / np.sqrt(here.information[j, j] * self.count)
        slopes, bends = zip(*(self.derivatives([*(theta + k * step)]) for k in np.linspace(-1, 1, 9)), strict=True)
        curvatures = np.array(bends)[:, j, j]
        change, smooth = slopes[0][j] - slopes[-1][j], np.mean(curvatures[1:] + curvatures[:-1]) * step[j]
        return not abs(change - smooth) < self.KINKED_SHARE * smooth

    def differences(self, theta: Any, low: Any, high: Any) -> Any:
        """What `slopes` would give for the other rows. Beside a bound, the differences are taken a step inside."""
        room = np.minimum(theta - low, high - theta)
        room = np.where(room > 0, room, np.where(high > low, high - low, np.inf))
        longest, free = np.minimum(3e-3 * room, 1e3 * (1 + abs(theta))), high > low
        for _ in range(5):
            steps = np.minimum(np.where(self.steps > 0, self.steps, 1e-4 * np.minimum(room, 1 + abs(theta))), longest)
            center = np.clip(theta, low + steps * free, high - steps * free)
            steps = (center + np.maximum(steps, 64 * np.spacing(abs(center)))) - center
            found, falls = self.quotients(theta, center, steps, free)
            if not np.isfinite(found[0]):
                break
            wanted = np.clip(np.nan_to_num(np.sqrt(self.FALL / falls), nan=1e-2), 1e-3, 1e3)
            self.steps = np.minimum(steps * wanted, longest)
            if np.all(~free | (abs(np.log(self.steps / steps)) < 1.5)):
                break
        return found

    def quotients(self, theta: Any, center: Any, steps: Any, free: Any) -> tuple[Any, Any]:
        """The same from these `steps` about a `center`; and how much each changes the value."""
        width, unit, (rows, columns, places) = len(theta), np.eye(len(theta)), _triangle(len(theta))
        apart = rows != columns
        moves = np.hstack([unit, unit[:, rows[apart]] + unit[:, columns[apart]]]) * (steps * free)[:, None]
        members = np.hstack([theta[:, None], center[:, None], center[:, None] + moves, center[:, None] - moves])
        values, sizes = self.ask("heights", members, self.tier, True) / self.count
        ahead, behind = (values[2:] - values[1]).reshape(2, -1)
        bends, second = ahead + behind, np.empty(len(rows))
        second[~apart], second[apart] = bends[:width], (bends[width:] - bends[rows[apart]] - bends[columns[apart]]) / 2
        second /= steps[rows] * steps[columns]
        gradient = (ahead - behind)[:width] / (2 * steps) + second[places] @ (theta - center)
        # Far from the top, a steep slope shortens the step too.
        falls = (abs(bends) + 10 * ((ahead - behind) / 2) ** 2)[:width]
        return np.concatenate([[values[0], sizes[0]], gradient, second]), falls

    def refined(self, theta: Sequence[Any], box: Sequence[Any], inner: Sequence[int]) -> tuple[Any, Any] | None:
        """The gradient and the information of the `inner` parameters.

        Differences that serve a climb have some seven digits. Richardson's rule adds more, if the surface is smooth.
        """
        if not (here := self.at(theta, box)):
            return None
        found = here.gradient[inner], here.information[np.ix_(inner, inner)]
        if self.derived or self.kinked:
            return found
        point, width = np.array(theta), len(theta)
        steps = (point + np.maximum(self.STRETCH * self.steps, 64 * np.spacing(abs(point)))) - point
        short, long = (self.quotients(point, point, k * steps, np.isin(range(width), inner))[0] for k in (1, 2))
        sums = self.ask("slopes", theta, self.tier) / self.count + short + (short - long) / 3
        gradient, information = sums[2:][inner], -sums[2 + width :][_triangle(width)[2]][np.ix_(inner, inner)]
        scale = np.sqrt(abs(information.diagonal()))
        is_smooth = (abs(information - found[1]) < (_TRUNCATION + 10 * here.blur) * np.outer(scale, scale)).all()
        return (gradient, information) if is_smooth else found
