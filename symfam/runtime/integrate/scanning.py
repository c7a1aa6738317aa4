"""Find where a density has its mass, knowing nothing but how to evaluate its logarithm.

A narrow peak is a wide hill in the logarithm, so a geometric ladder of points sees it at any distance. Each peak
that is narrower than the ladder gets a ladder of its own, which zooms in on it and shows the peaks beside it.
Many integrals are scanned at once: `row` says which one a point belongs to.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_FARTHEST = 2.0**1000

# Distances from the end of a segment. Every point of the outer one of two nested integrals costs a whole inner one.
_LADDER = 2.0 ** np.r_[-992:-24:8, -24:24:0.5, 24:1001:8]
_SHORT_LADDER = 2.0 ** np.r_[-992, -500, -250, -120, -60, -30, -20, -12:12, 12, 16, 22, 30, 60, 120, 250, 500, 1000]

# Offsets from a peak, as fractions of the width of its bracket.
_STAR = np.r_[-(2.0 ** np.arange(-20, 3, 0.5)), 0, 2.0 ** np.arange(-20, 3, 0.5)]

# Where a finite segment is probed, as fractions of its length.
_PROBES = np.r_[0, 1e-3, np.linspace(0, 1, 9)[1:-1], 1 - 1e-3, 1]

# Over the last step to an end, a power of the distance rises by more nats than this, and its logarithm by fewer.
_RISE_AT_POLE = 0.7

# From rows and points to columns of logarithms: the density's first, then those of the other integrands.
_Heights = Callable[[np.ndarray, np.ndarray], np.ndarray]


class _Range(NamedTuple):
    """Where a variable ranges. `marks` are kinks, jumps and poles; a finite set is a range of indices into `values`.

    A kernel whose features a ladder could miss has a `search` for them, which then leads the survey.
    """

    lower: np.ndarray | float
    upper: np.ndarray | float
    discrete: bool = False
    marks: tuple[np.ndarray | float, ...] = ()
    values: tuple[np.ndarray | float, ...] = ()
    search: Any = None


class _Panels(NamedTuple):
    """Intervals [lo, hi), each with the nearest end of its segment."""

    row: np.ndarray
    lo: np.ndarray
    hi: np.ndarray
    anchor: np.ndarray

    def take(self, index: np.ndarray) -> "_Panels":
        return _Panels(*(part[index] for part in self))

    def join(self, *others: "_Panels") -> "_Panels":
        return _Panels(*map(np.concatenate, zip(self, *others, strict=True)))


class _Ends(NamedTuple):
    """Ends that floats cannot reach. From `x` on, the density goes as the distance from `anchor` to some `power`.

    At an `infinite` end the distance grows. `weight` is the logarithm of the importance of `x`; the most is zero.
    `length` is that of its segment. If it `persists`, the integrand of some statistic shows no fall toward it.
    """

    row: np.ndarray
    x: np.ndarray
    anchor: np.ndarray
    infinite: np.ndarray
    power: np.ndarray
    weight: np.ndarray
    length: np.ndarray
    persists: np.ndarray


class _Survey(NamedTuple):
    """By row, `peak` holds rough logarithms of the integrals, and `unreadable` whether NaN or inf borders on mass.

    `omitted` bounds the share of the integrals that the panels leave out, below the mode and above it.
    """

    panels: _Panels
    ends: _Ends
    peak: np.ndarray
    unreadable: np.ndarray
    omitted: np.ndarray | None = None


def _segments(span: _Range, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows and ends of the intervals [a, b) between the marks. Zero is always one, as the origin of all scales."""
    cuts = np.empty((count, len(span.marks) + 3))
    for j, cut in enumerate((span.lower, span.upper + span.discrete, 0.0, *span.marks)):
        cuts[:, j] = cut
    cuts = np.fmin(np.fmax(np.ceil(cuts) if span.discrete else cuts, cuts[:, :1]), cuts[:, 1:2])
    cuts.sort(axis=1)
    row, column = np.nonzero(cuts[:, 1:] > cuts[:, :-1])
    return row, cuts[row, column], cuts[row, column + 1]


def _first_points(a: np.ndarray, b: np.ndarray, discrete: bool, ladder: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Segment numbers and points: a ladder from each end to the middle, and an even grid between finite ends."""
    a, b = a[:, None], b[:, None]
    steps = np.r_[0.0, ladder[ladder >= 1] if discrete else ladder]
    parts = [a + (b - a) * np.linspace(0, 1, 33 if len(ladder) > 100 else 9)[1:-1]]
    for end, sign in ((a, 1), (b, -1)):
        # Closer to an end than this, floats are too sparse to tell a power of the distance.
        readable = (steps >= np.abs(end) * 2.0**-40) | (steps == 0) | discrete
        parts.append(np.where(readable & (steps <= (b - a) / 2), end + sign * steps, np.nan))
    x = np.concatenate(parts, axis=1)
    x = np.sort(np.floor(x) if discrete else x, axis=1)
    kept = np.isfinite(x)
    kept[:, 1:] &= x[:, 1:] > x[:, :-1]
    return np.nonzero(kept)[0], x[kept]


def _within(x: np.ndarray, a: np.ndarray, b: np.ndarray, discrete: bool) -> np.ndarray:
    """Move x off the ends of [a, b), where the density may be singular or belong to a neighbour."""
    if discrete:
        return np.minimum(x, b - 1)
    step = np.maximum(np.abs(np.spacing(x)), 1 / _FARTHEST)
    return np.where(x == a, x + step, np.where(x == b, x - step, x))


def _row_maxima(row: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The largest entry of each column in each row, for sorted `row`; -inf for a row with none."""
    maxima = np.full((count, *values.shape[1:]), -np.inf)
    if len(row):
        starts = np.flatnonzero(np.concatenate(([True], row[1:] != row[:-1])))
        maxima[row[starts]] = np.fmax(np.fmax.reduceat(values, starts), -np.inf)
    return maxima


def _sort_keys(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """Complex numbers sort by their real part first."""
    keys = np.empty(len(minor), complex)
    keys.real, keys.imag = major, minor
    return keys


def _stars(
    segment: np.ndarray, x: np.ndarray, v: np.ndarray, best: np.ndarray, discrete: bool, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """New points around the `most` highest peaks that are narrower than the grid and may rival their row's `best`."""
    i = 1 + np.flatnonzero((v[1:-1] > v[:-2]) & (v[1:-1] >= v[2:]) & (segment[:-2] == segment[2:]))
    left, right, rise, fall = x[i] - x[i - 1], x[i + 1] - x[i], v[i] - v[i - 1], v[i] - v[i + 1]
    ceiling = v[i] + np.fmax(rise * right / left, fall * left / right)
    sharp = np.fmax(rise, fall) > 3 + 1e-14 * np.abs(v[i])
    room = left + right > np.maximum(1e-15 * np.abs(x[i]), 2 * discrete)
    wanted = np.flatnonzero(sharp & room & (ceiling > best[i] - 800))
    wanted = wanted[np.argsort((best[i] - v[i])[wanted])[:most]]
    vertex = (rise / left * right - fall / right * left) / (2 * (rise / left + fall / right))
    center = x[i] + np.where(np.isfinite(vertex), vertex, 0)
    points = center[wanted, None] + (left + right)[wanted, None] * _STAR
    return np.repeat(segment[i][wanted], len(_STAR)), points.ravel()


def _gentle_survey(heights: _Heights, span: _Range, count: int) -> _Survey | None:
    """One panel for each segment, if all are finite and the integrands neither peak sharply nor have singular ends."""
    if span.discrete or not np.all(span.upper - span.lower < np.inf):
        return None
    rows, a, b = _segments(span, count)
    a, b = a[:, None], b[:, None]
    x = _within(np.where(_PROBES < 1, a + (b - a) * _PROBES, b), a, b, False)
    if not x.size:
        return None
    v = heights(np.repeat(rows, len(_PROBES)), x.ravel()).reshape(*x.shape, -1)
    log_f, most = v[..., 0], v[:, 1:-1].max(axis=1)
    settled = np.abs(log_f[:, [0, -1]] - log_f[:, [1, -2]]) < 0.2
    if not (settled.all() and np.all(np.ptp(log_f, axis=1) < 60) and np.all(v.max(axis=1) <= most + 1)):
        return None
    peak = _row_maxima(rows, most + np.log((b - a) / 8), count)
    no_ends = _Ends(*(np.zeros(0, kind) for kind in (int, float, float, bool, float, float, float, bool)))
    return _Survey(_Panels(rows, a[:, 0], b[:, 0], a[:, 0]), no_ends, peak, np.zeros(count, bool))


def _survey(
    heights: _Heights, span: _Range, count: int, depth: float, ladder: np.ndarray, points: Any = None
) -> _Survey:
    """Cover with panels every place where an integrand is within a factor exp(-depth) of its largest.

    The scan starts from the ladder, or from the `points` that are given as `_first_points` gives them.
    """
    rows, a, b = _segments(span, count)
    segment, x = points or _first_points(a, b, span.discrete, ladder)

    def read(segment: np.ndarray, x: np.ndarray) -> np.ndarray:
        return heights(rows[segment], _within(x, a[segment], b[segment], span.discrete))

    v = read(segment, x)
    # Far out, an overflow inside the formula says nothing about the density. The scan ends before it.
    kept = (v.max(axis=1) < np.inf) & (v[:, 0] > -np.inf)
    kept |= (np.abs(x) < 2.0**60) & ((np.abs(x) > 2.0**-60) | span.discrete)
    segment, x, v = segment[kept], x[kept], v[kept]
    for _ in range(100):
        best = _row_maxima(rows[segment], np.where(v[:, 0] < np.inf, v[:, 0], np.nan), count)
        owner, new = _stars(segment, x, v[:, 0], best[rows[segment]], span.discrete, 8 * count + 8)
        if not len(new) or len(x) > 5000 * (count + 8):
            break
        new = np.round(new) if span.discrete else new
        nearest = 0 if span.discrete else 2.0**-40
        inside = (new - a[owner] >= nearest * np.abs(new)) & (b[owner] - new >= nearest * np.abs(new))
        keys, first = np.unique(np.r_[_sort_keys(segment, x), _sort_keys(owner, new)[inside]], return_index=True)
        if len(keys) == len(x):
            break
        segment, old, x = keys.real.astype(int), first < len(x), keys.imag
        v = v[np.where(old, first, 0)]
        v[~old] = read(segment[~old], x[~old])
    return _cover(rows[segment], segment, x, v, a[segment], b[segment], span.discrete, count, depth)


def _cover(
    row: np.ndarray,
    segment: np.ndarray,
    x: np.ndarray,
    v: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    discrete: bool,
    count: int,
    depth: float,
) -> _Survey:
    """Merge the important cells between scanned points into panels, and note the ends that lie beyond them."""
    anchor = np.where(x - a <= b - x, a, b)
    octave = np.log2(np.maximum(np.abs(x - anchor), 1.0 if discrete else 1 / _FARTHEST))
    log_f, change = v[:, 0], np.abs(np.diff(v[:, 0]))
    cell = segment[1:] == segment[:-1]

    # An end at which the density neither settles nor is finite is approached no further than the ladder goes.
    # So is one at which a statistic has a pole, and no stretch beside that is flat.
    if not discrete:
        rise = np.diff(v, axis=0) * -np.sign(np.diff(octave))[:, None]
        unsettled = ~(change < 0.05) | ((rise > _RISE_AT_POLE) & (rise < np.inf)).any(axis=1)
        cell &= ~unsettled | ((x[:-1] != a[:-1]) & (x[1:] != b[1:]))
        change = np.where(unsettled & (change < 0.05), _RISE_AT_POLE, change)
    start, stop = np.concatenate(([True], ~cell)), np.concatenate((~cell, [True]))

    width = np.log(np.where(cell, x[1:] - x[:-1], 0))[:, None]
    v = np.where(v < np.inf, v, -np.inf)
    # The lower end of a cell bounds its mass from below, and the higher one from above.
    peak = _row_maxima(row[1:], np.minimum(v[1:], v[:-1]) + width, count)
    if discrete:
        peak = np.maximum(peak, _row_maxima(row, v, count))
    relative = np.fmax.reduce(v - peak[row], axis=1)
    important = cell & (np.fmax(relative[1:], relative[:-1]) + width[:, 0] > -depth)
    if discrete:
        # Masses may alternate, so nothing between two important cells is skipped; and a variance needs neighbours.
        index = np.flatnonzero(important)
        same = segment[index[1:]] == segment[index[:-1]]
        steps = np.zeros(len(cell) + 2)
        np.add.at(steps, np.r_[np.maximum(index - 1, 0), index[:-1][same]], 1)
        np.add.at(steps, np.r_[index + 2, index[1:][same]], -1)
        important = cell & (np.cumsum(steps)[:-2] > 0)
    unreadable = np.zeros(count, bool)
    unreadable[row[1:][important & ~(log_f[1:] + log_f[:-1] < np.inf)]] = True

    # One panel takes about an octave of a power law, or eight nats of anything; a flat stretch is free.
    effort = np.fmin(np.fmin(10 * change, 0.7 * np.abs(np.diff(octave))) + change / 10, 1.0)
    level = np.floor(np.cumsum(np.where(important, effort, 0)))
    goes_on = important[1:] & important[:-1] & (level[1:] == level[:-1])
    first = np.flatnonzero(important & np.concatenate(([True], ~goes_on)))
    last = np.flatnonzero(important & np.concatenate((~goes_on, [True]))) + 1
    near = np.where(octave[first] < octave[last], first, last)
    panels = _Panels(row[first], x[first], x[last], anchor[near])

    i = np.flatnonzero((start != stop) & (x != a) & (x != b))
    inner = np.where(start[i], i + 1, i - 1)
    power = (log_f[i] - log_f[inner]) / ((octave[i] - octave[inner]) * np.log(2))
    infinite = np.isinf(np.where(start[i], a[i], b[i]))
    persists = (v[i, 1:] - v[inner, 1:] + (octave[i] - octave[inner])[:, None] * np.log(2) > -0.01).any(axis=1)
    ends = _Ends(row[i], x[i], anchor[i], infinite, power, relative[i] + octave[i] * np.log(2), b[i] - a[i], persists)
    return _Survey(panels, ends, peak, unreadable)
