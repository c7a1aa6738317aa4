"""Profile likelihoods, for intervals and tests."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from symfam.runtime.fit.climbing import _Climb, _from_line, _open_ends, _to_line


class LikelihoodRatio(NamedTuple):
    """Twice the fall of the log-likelihood, and its tail under the chi-squared law with `df` degrees of freedom."""

    statistic: float
    df: int
    pvalue: float


class _Profile:
    """Of a surface around its top `theta`, for data that weigh `count`."""

    def __init__(self, surface: Any, box: Sequence[Any], theta: Sequence[Any], count: float) -> None:
        self.surface, self.theta, self.count = surface, [*map(np.float64, theta)], count
        # An end at which the likelihood has no value can only be approached.
        self.box = [(*ends[:2], *(self.is_finite_at(box, j, side) for side in (0, 1))) for j, ends in enumerate(box)]
        self.totals = surface.at(self.theta, self.box)

    def is_finite_at(self, box: Sequence[Any], j: int, side: int) -> bool:
        there = [*self.theta[:j], np.float64(box[j][side]), *self.theta[j + 1 :]]
        return bool(box[j][2 + side] and (there == self.theta or self.surface.at(there, box)))

    def highest(self, values: dict[int, Any], start: Sequence[Any], depth: int = 6) -> tuple[float, Sequence[Any]]:
        """The fall of the log-likelihood with these parameters set, and where. A way that fails is taken in halves."""
        box = [(values[j], values[j], True, True) if j in values else ends for j, ends in enumerate(self.box)]
        top = _Climb(self.surface, box).run([np.float64(values.get(j, at)) for j, at in enumerate(start)])
        if not top.reached and depth:
            fall, middle = self.highest(
                {j: value / 2 + start[j] / 2 for j, value in values.items()}, start, depth - 1 if not top.path else 0
            )
            further = (
                self.highest(values, middle, depth // 2 if not top.path else 0) if fall < math.inf else (fall, middle)
            )
            if further[0] < (self.totals.value - top.value) * self.count:
                return further
        return (self.totals.value - top.value) * self.count, top.point

    def end(self, j: int, side: int, allowed: float, error: float) -> float:
        """Where the profile of a parameter has fallen by `allowed`; or the end of its range, if it never does."""
        from scipy.optimize import brentq

        ends, limit, sign = _open_ends(self.box[j]), self.box[j][side], 2 * side - 1
        if self.theta[j] == limit:
            return limit
        center = _to_line(self.theta[j], *ends)
        known: dict[float, Any] = {0.0: (-math.sqrt(allowed), self.theta)}
        stretched, room = ends != (-math.inf, math.inf), abs(_to_line(limit, *ends) - center)

        def point(distance: float) -> float:
            return limit if distance >= room else _from_line(center + sign * distance, *ends)[0]

        def excess(distance: float) -> float:
            """Nearly linear in the distance."""
            if distance not in known:
                nearest = max(each for each, (gap, _) in known.items() if each < distance and gap < 0)
                fall, there = self.highest({j: point(distance)}, known[nearest][1])
                known[distance] = math.sqrt(min(max(fall, 0), 1e3)) - math.sqrt(allowed), there
            return known[distance][0]

        slope = _from_line(center, *ends)[1]
        guess = (
            error * math.sqrt(2 * allowed)
            if 0 < error < math.inf and self.theta[j] not in self.box[j][:2]
            else allowed / self.count / abs(self.totals.gradient[j])
        )
        near, far = 0.0, min(guess / slope if guess < math.inf else 1.0, 2 if stretched else math.inf, room)
        for _ in range(80):
            if excess(far) > 0:
                return point(brentq(excess, near, far, xtol=1e-300, rtol=1e-9))
            rise, before = (excess(distance) + math.sqrt(allowed) for distance in (far, near))
            level = (
                abs(rise - before) <= 1e-4 * rise if stretched and far > 2 else 1e-3 < before <= rise < 1.0001 * before
            )
            if far >= room or level or (stretched and far > 30 and rise < 1e-3):
                break
            longer = far * min(max(1.1 * math.sqrt(allowed) / (rise + 1e-300), 1.5), 1e3 if rise < 1e-3 else 4)
            near, far = far, min(longer, far + 2 if stretched else math.inf, room)
        return limit


def _likelihood_ratio(fall: float, df: int) -> LikelihoodRatio:
    statistic = max(2 * float(fall), 0.0)
    return LikelihoodRatio(statistic, df, float(special.chdtrc(df, statistic)))
