"""A likelihood has a hill between any two kinks, and at every beat of a frequency. Scattered starts miss the highest.

So the profile of such a parameter is taken on a grid that is as fine as its hills, and the best peaks are climbed.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from symfam.runtime.fit.climbing import _Climb, _Top
from symfam.runtime.fit.hills import _Hills

# A hill is about 4 pi wide, in the radians by which the phases of the rows move apart.
_PHASE_STEP = 1.5
_MOST_FREQUENCIES = 3000
_PHASE_LADDER = np.geomspace(1e-15, 1e15, 800)
# Kinks are tried among so many quantiles of the data, and at these numbers of standard errors from the top.
_KINK_QUANTILES = 100
_KINK_OFFSETS = np.linspace(-3, 3, 30)
# A point of a profile need only be good enough to rank the peaks.
_ROUGH_GAIN = 0.003
_ROUGH_STEPS = 8
_CLIMBED_PEAKS = 4
# A peak further than this below the top does not overtake it when climbed, nor belong to an interval.
_HOPELESS_FALL = 10
# A top must gain so much log-likelihood to be another one, and not the same or its alias.
_HIGHER = 1e-6
_MOST_SWEEPS = 3


class _Sweep:
    """Over the box of a search that has ended."""

    def __init__(self, hills: _Hills) -> None:
        self.hills, self.likelihood, self.rows = hills, hills.likelihood, hills.some
        self.count, self.remarks = hills.sample.informative, dict[int, str]()

    def highest(self, top: _Top) -> _Top:
        """Several such parameters take turns, until none gains."""
        box = self.hills.box
        places = [j for j in sorted({*self.likelihood.kinked, *self.likelihood.waved}) if box[j][0] < box[j][1]]
        if not top.path or not places:
            return top
        for _ in range(_MOST_SWEEPS):
            before = top
            for j in places:
                top = self.along(top, j)
            if top is before:
                break
        return top._replace(remark=" ".join(filter(None, [top.remark, *self.remarks.values()])))

    def along(self, top: _Top, j: int) -> _Top:
        hills, start = self.hills, top.point if top.reached else top.path[0][0]
        surface = hills.sample.surface(self.rows, top.tier)
        grid = self.frequencies(start, j) if j in self.likelihood.waved else self.kinks(surface, top, j)
        if not len(grid):
            return top
        members = np.transpose([self.roughly(surface, start, j, value) for value in grid])
        heights = np.fmax(surface.heights(members)[0], -np.inf)
        beside = np.pad(heights, 1, constant_values=-np.inf)
        hopeful = (heights.max() - heights) * self.count < _HOPELESS_FALL
        peaks = np.flatnonzero((heights > beside[:-2]) & (heights >= beside[2:]) & (hopeful | hills.is_thinned))
        for k in peaks[np.argsort(-heights[peaks])][:_CLIMBED_PEAKS]:
            found = _Climb(surface, hills.box).run([*members[:, k]])
            if found.reached and (found := hills.finished(found, top.tier)).reached:
                hills.visited.append(found.point)
                gain = (found.value - top.value) * self.count
                if gain > _HIGHER or (gain > -_HIGHER and j in self.likelihood.waved and self.is_slower(found, top)):
                    top = found._replace(remark=top.remark)
        return top

    def is_slower(self, first: _Top, second: _Top) -> bool:
        """Evenly spaced rows cannot tell a wave from its faster aliases."""
        own, other = (np.ptp(self.phases(top.point, ()), axis=1).sum() for top in (first, second))
        return bool(own < other - _PHASE_STEP)

    def phases(self, theta: Sequence[Any], shape: tuple[int, ...]) -> Any:
        """By wave, by member if they have a `shape`, and by row."""
        found = self.likelihood.phases(*self.rows.imputed(), *self.likelihood.arranged(theta, self.rows.c))
        return np.array([np.broadcast_to(phase, (*shape, len(self.rows.weights))) for phase in found])

    def roughly(self, surface: Any, start: Sequence[Any], j: int, value: Any) -> Sequence[Any]:
        """The member with that value, after a few steps in the parameters that are smooth."""
        theta, steps = [*start[:j], value, *start[j + 1 :]], itertools.count(1)
        held = {j, *self.likelihood.kinked}
        box = [(theta[k], theta[k], True, True) if k in held else ends for k, ends in enumerate(self.hills.box)]

        def will_do(_: Sequence[Any], __: float, gain: float) -> bool:
            return gain * self.count < _ROUGH_GAIN or next(steps) > _ROUGH_STEPS

        return _Climb(surface, box).run(theta, will_do).point

    def kinks(self, surface: Any, top: _Top, j: int) -> Any:
        """Empty if the likelihood is concave along the parameter, as in a median: then its kinks part no hills."""
        (low, high, *_), at, information = self.hills.box[j], top.point[j], top.path[-1][1].information
        found = []
        for column in (*self.rows.imputed(), *(c for c in self.rows.c if np.ndim(c))):
            values = np.unique(column[(low < column) & (column < high)])
            gaps = values[1:] / 2 + values[:-1] / 2
            found += [gaps[:: len(gaps) // _KINK_QUANTILES + 1], gaps[np.argsort(abs(gaps - at))[: len(_KINK_OFFSETS)]]]
        if information[j, j] > 0:
            scale = np.sqrt(np.fmax(np.diagonal(information), 1e-300))
            variance = np.linalg.pinv(np.nan_to_num(information / scale / scale[:, None]))[j, j] / self.count
            found.append(at + _KINK_OFFSETS * np.sqrt(variance) / scale[j])
        grid = np.unique(np.concatenate(found))
        grid = grid[(low < grid) & (grid < high)]
        members = np.repeat(np.array(top.point)[:, None], len(grid), axis=1)
        members[j] = grid
        heights, noise = surface.heights(members)
        share = np.diff(grid)[:-1] / (grid[2:] - grid[:-2])
        sags = heights[:-2] * (1 - share) + heights[2:] * share - heights[1:-1]
        return grid if (sags > 1e3 * noise[1:-1]).any() else grid[:0]

    def frequencies(self, start: Sequence[Any], j: int) -> Any:
        """Evenly spaced in phase. Too wide a range is searched up to one period for each distinct row."""
        low, high, *_ = self.hills.box[j]
        anchors = [end for end in (low, 0, high) if abs(end) < np.inf]
        ladder = np.unique([anchor + sign * _PHASE_LADDER for anchor in anchors for sign in (1, -1)])
        ladder = ladder[(low < ladder) & (ladder < high)]
        phases = self.phases([*start[:j], ladder[:, None], *start[j + 1 :]], ladder.shape)
        phases = phases[np.ptp(np.diff(phases, axis=1), axis=2).any(axis=1)]
        if not len(phases):
            return ladder[:0]
        spread = np.ptp(phases, axis=2).max(axis=0)
        reach = _PHASE_STEP * _MOST_FREQUENCIES
        if not spread.max() < reach:
            reach = min(reach, 2 * np.pi * len(np.unique(phases[0, len(ladder) // 2])))
            self.remarks[j] = (
                f"The likelihood has a hill at each beat of {self.likelihood.parameters[j]}. Only waves with up to "
                f"{reach / (2 * np.pi):.0f} periods over the data were searched in full; bound it to choose the range."
            )
        ladder, phases = ladder[spread < reach], phases[:, spread < reach]
        if len(ladder) < 2:
            return ladder[:0]
        way = np.append(0, np.cumsum(np.ptp(np.diff(phases, axis=1), axis=2).max(axis=0)))
        return np.interp(np.arange(_PHASE_STEP / 2, way[-1], _PHASE_STEP), way, ladder)
