"""Find the bumps, steps and single points of a kernel from the parts of its formula, however far out or narrow.

Such a feature leaves no trace at a distance, but it is made by a function whose argument does. So each argument is
followed to where it turns and where it passes a level that matters. The scan looks there, and panels end there.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.integrate.quadrature import _Integral, _surveyed
from symfam.runtime.integrate.scanning import (
    _FARTHEST,
    _LADDER,
    _first_points,
    _Panels,
    _Range,
    _segments,
    _sort_keys,
    _Survey,
    _survey,
)

_MOST_CROSSINGS = 2**20
_MOST_RESCUED = 20_000
# So many points of an argument count as one evaluation of the kernel. Waves in two variables need that much room.
_READS_PER_EVALUATION = 8

# The number of a stretch of some row's range for each point, and the points.
_Points = tuple[np.ndarray, np.ndarray]


class _Argument(NamedTuple):
    """`formula(x, *given)` is a part of a kernel, and its slope. Its `levels` matter, or all integers if it `repeats`.

    The kernel may jump there if it is `sharp`. A part that `follows` a periodic one is periodic too.
    """

    formula: Callable[..., Any]
    levels: tuple[float, ...] = ()
    sharp: bool = False
    repeats: bool = False
    follows: bool = False

    def along(self, integral: _Integral, rows: np.ndarray, which: int) -> Callable[..., np.ndarray]:
        """The value or the slope, as a function of points. `rows` holds the row of each stretch."""

        def read(stretch: np.ndarray, x: np.ndarray) -> np.ndarray:
            integral.budget.spend(x.size // _READS_PER_EVALUATION)
            given = (part[rows[stretch]] if np.ndim(part) else part for part in (*integral.x, *integral.args))
            value, slope = self.formula(x, *given)
            # A slope that is only rounding error would change its sign at every point.
            found = np.where(np.abs(slope * x) < 1e-14 * np.abs(value), 0, slope) if which else value
            return np.broadcast_to(found, x.shape).astype(float)

        return read


def _rescued(rough: Callable[..., Any], log: Callable[..., Any], variables: int) -> Callable[..., Any]:
    """The rough logarithm; but the careful one where that overflows on the way, since a bump may lie there."""

    def value(*given: Any) -> Any:
        found = rough(*given)
        if np.all(found < np.inf):
            return found
        found, *parts = np.broadcast_arrays(found, *given)
        lost = ~(found < np.inf) & np.all([np.abs(np.frexp(x)[1]) < 40 for x in parts[:variables]], axis=0)
        found = found.copy()
        if 0 < np.count_nonzero(lost) < _MOST_RESCUED:
            found[lost] = _surveyed(log)(*(part[lost] for part in parts), 0.0)
        elif lost.any():
            raise ArithmeticError("Quadrature did not converge: the formula of the density overflows in floats")
        return found

    return value


def _merged(*sets: _Points) -> _Points:
    keys = np.unique(np.concatenate([_sort_keys(*points) for points in sets]))
    return keys.real.astype(int), keys.imag.copy()


def _counted_up(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each index as often as its count says, and with it 0, 1, 2, ..."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def _passages(
    read: Callable[..., np.ndarray], points: _Points, levels: Sequence[float] | None, discrete: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Stretches, and the neighbouring floats or integers between which a level is passed. None means all integers."""
    stretch, x = points
    v = read(stretch, x)
    below = np.ceil(v) if levels is None else np.searchsorted(levels, v).astype(float)
    cell = (stretch[1:] == stretch[:-1]) & ~np.isnan(v[1:]) & ~np.isnan(v[:-1])
    counts = np.where(cell, np.abs(np.diff(below)), 0)
    if not counts.sum() < _MOST_CROSSINGS:
        raise ArithmeticError("Quadrature did not converge: a periodic term has too many steps where there is mass")
    i, k = _counted_up(counts.astype(int))
    level = np.minimum(below[i], below[i + 1]) + k
    level = level if levels is None else np.asarray(levels, float)[level.astype(int)]
    stretch, lo, hi, starts_above = stretch[i], x[i], x[i + 1], v[i] > level
    # Most parts are linear, and for those the first probes are the last.
    guess = lo + (hi - lo) * np.nan_to_num((level - v[i]) / (v[i + 1] - v[i]), posinf=0, neginf=0)
    probes = guess[:, None] + np.maximum(np.abs(np.spacing(guess)), discrete)[:, None] * np.array([-3, -1, 0, 1, 3])
    left = np.arange(len(i))
    while len(left):
        a, b = lo[left, None], hi[left, None]
        probes = np.clip(np.floor(probes) if discrete else probes, a, b)
        above = (
            read(np.repeat(stretch[left], probes.shape[1]), probes.ravel()).reshape(probes.shape) > level[left, None]
        )
        passed = above != starts_above[left, None]
        hi[left] = np.where(passed, probes, b).min(axis=1)
        lo[left] = np.where(probes < hi[left, None], probes, a).max(axis=1)
        grain = np.maximum(np.spacing(np.maximum(np.abs(lo), np.abs(hi))[left]), 1 if discrete else 1 / _FARTHEST)
        left = left[hi[left] - lo[left] > grain]
        sections = int(np.clip(2048 // (len(left) + 1), 1, 64)) * 2
        probes = lo[left, None] + (hi - lo)[left, None] * (np.arange(1, sections) / sections)
    return stretch, lo, hi


def _located(
    arguments: Sequence[_Argument], integral: _Integral, rows: np.ndarray, points: _Points, discrete: bool
) -> tuple[_Points, _Points]:
    """The points with the features added, and the cuts. Inner parts come first, and show where outer ones are busy."""
    cuts = [(rows[:0], np.zeros(0))]
    for argument in arguments:
        for which, levels in ((1, (0,)), (0, None if argument.repeats else argument.levels)):
            stretch, lo, hi = _passages(argument.along(integral, rows, which), points, levels, discrete)
            if not len(stretch):
                continue
            if discrete:
                seen, edges = [lo - 1, lo, hi], [lo, hi, hi + 1]
            elif argument.sharp and not which:
                # Floats place a jump only so well. A sliver around it makes that doubt part of the error estimate.
                edges = [lo - 2 * np.abs(np.spacing(lo)), hi + 2 * np.abs(np.spacing(hi))]
                seen = [*edges, lo, hi]
            else:
                seen, edges = [hi], [hi]
            points = _merged(points, *((stretch, x) for x in seen))
            cuts += [(rows[stretch], x) for x in edges]
    return points, _merged(*cuts)


def _cut_at(panels: _Panels, cuts: _Points) -> _Panels:
    """The panels, divided at the sorted points of their rows."""
    keys, x = _sort_keys(*cuts), np.append(cuts[1], np.nan)
    first = np.searchsorted(keys, _sort_keys(panels.row, panels.lo), side="right")
    inside = np.searchsorted(keys, _sort_keys(panels.row, panels.hi)) - first
    i, k = _counted_up(inside + 1)
    lo = np.where(k == 0, panels.lo[i], x[first[i] + k - 1])
    return _Panels(panels.row[i], lo, np.where(k == inside[i], panels.hi[i], x[first[i] + k]), panels.anchor[i])


class _Features:
    """A search for the features that the arguments make. Any that repeat do so only a few times in the range."""

    def __init__(self, *arguments: _Argument) -> None:
        self.arguments = arguments

    def survey(self, integral: _Integral, span: _Range, depth: float, ladder: np.ndarray) -> _Survey:
        rows, a, b = _segments(span, integral.size)
        first = _first_points(a, b, span.discrete, _LADDER)
        (segment, x), cuts = _located(self.arguments, integral, rows, first, span.discrete)
        new = ~np.isin(_sort_keys(segment, x), _sort_keys(*first))
        # The ladder of a mark must keep its last rung, from which a singularity there is judged.
        margin = 0 if span.discrete else np.maximum(2.0**-40 * np.abs(x), 2.0**-900)
        new &= (x - a[segment] > margin) & (b[segment] - x > margin)
        points = _merged(_first_points(a, b, span.discrete, ladder), (segment[new], x[new]))
        found = _survey(integral.reader(span, depth), span, integral.size, depth, ladder, points)
        clear = np.abs(cuts[1]) > 2.0**-900
        return found._replace(panels=_cut_at(found.panels, (cuts[0][clear], cuts[1][clear])))

    def by_periods(self, integral: _Integral, span: _Range) -> Any:
        """Nothing here has a period."""

    def without_waves(self) -> "_Features":
        return self
