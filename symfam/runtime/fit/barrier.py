"""The barrier method, for a maximum on bounds that name several parameters. Each row may set a bound of its own."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from symfam.runtime.fit.climbing import _definite, _Top
from symfam.runtime.fit.newton import _maximize, _solve_definite

# The weight of the mean log-likelihood beside the logarithms of the margins. At first it must outweigh all of them,
# or they would grow without end. The last leaves about eleven digits.
_FIRST_WEIGHT_PER_MARGIN = 30
_LAST_WEIGHT = 1e11
_MOST_REFLECTIONS = 60
# Where the likelihood is bounded, raising the weight tenfold gains less than this.
_LAST_BARRIER_GAIN = 1e-8


class _Barrier:
    """For the margins of the piece with this `number`, on a surface of rows."""

    def __init__(self, surface: Any, number: int, box: Sequence[Any]) -> None:
        self.surface, self.number, self.box = surface, number, box
        self.free = [j for j, ends in enumerate(box) if ends[0] < ends[1]]

    def entered(self, start: Sequence[Any]) -> list[Any]:
        """A point nearby whose margins are positive, if one is found by reflecting those that are not."""
        theta, free = np.array(start, float), self.free
        low, high = np.array([ends[:2] for ends in self.box], float).T
        for _ in range(_MOST_REFLECTIONS):
            sums = self.surface.ask("shortfall", [*theta], self.number)[free]
            if not (sums[:, -1].any() and np.isfinite(sums).all()):
                break
            step = np.zeros(len(theta))
            step[free] = np.linalg.lstsq(sums[:, free], 2 * sums[:, -1])[0]
            theta = np.clip(theta + step, theta / 2 + low / 2, theta / 2 + high / 2)
        return [*theta]

    def objective(self, weight: float, start: Sequence[Any], values: Sequence[Any]) -> Any:
        theta = self.placed(start, values)
        logs, *sums = self.surface.ask("barrier", theta, self.number)
        if not (math.isfinite(logs) and (here := self.surface.at(theta, self.box))):
            return None
        rows = np.reshape(sums, (-1, len(theta)))
        gradient = (weight * here.gradient + rows[0])[self.free].tolist()
        information = (weight * here.information + rows[1:])[np.ix_(self.free, self.free)]
        if not np.isfinite(information).all():
            return None
        information = information if _solve_definite(information.tolist(), gradient) else _definite(information)
        return weight * here.value + logs, weight * (here.noise + 1e-15), gradient, information.tolist()

    def placed(self, start: Sequence[Any], values: Any) -> list[Any]:
        theta = np.array(start, float)
        theta[self.free] = values
        return [*theta]

    def climb(self, start: Sequence[Any]) -> _Top | None:
        """None unless some margin binds. If that one may not vanish, the top is not reached."""
        start, bounds = self.entered(start), [self.box[j] for j in self.free]
        path, heights = [np.array(start)[self.free]], []
        first = _FIRST_WEIGHT_PER_MARGIN * self.surface.ask("margin_count", start, self.number)
        for weight in _LAST_WEIGHT / 10.0 ** np.arange(max(int(math.log10(_LAST_WEIGHT / first)), 2), -1, -1):
            # The margins that bind go as one over the weight, so the path is followed ahead.
            objective, ahead = partial(self.objective, weight, start), path[-1] + (path[-1] - path[-2:][0]) / 10
            is_inside = all(low <= at <= high for at, (low, high, *_) in zip(ahead, bounds, strict=True))
            begin = ahead if len(path) > 2 and is_inside and objective(ahead) else path[-1]
            found = _maximize(objective, [*begin], lambda _: bounds)
            if not found.reached and weight > 100 * first:
                return None
            if not (here := self.surface.at(point := self.placed(start, found.point), self.box)):
                return None
            path.append(np.array(found.point))
            heights.append(here.value)
        *named, strict = self.surface.ask("binding", self.placed(start, path[-2]), point, self.number)
        # The margin of an interval's end need not bound the likelihood.
        beyond = self.placed(start, path[-1] + 1e4 * (path[-1] - path[-2]))
        is_wall = not np.isfinite(self.surface.heights(np.array(beyond)[:, None])[0][0])
        if not (found.reached and any(named) and is_wall and heights[-1] - heights[-2] < _LAST_BARRIER_GAIN):
            return None
        held = frozenset(j for j, ends in enumerate(self.box) if named[j] or point[j] in ends[:2])
        return _Top(point, here.value, not strict, [(point, here)], held, tier=self.surface.tier, is_on_margin=True)
