"""The part of an integral that lies beyond the reach of floats: a power tail, or a strong singularity at an end."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symfam.runtime.integrate.scanning import _Ends, _Panels
from symfam.runtime.precision.balls import _in_mpmath, _precision

_TAIL_TERMS = 12
# A slower growth from term to term may be only rounding, and shows no divergence.
_LEAST_RATE = 1e-4
# Beside a statistic so much larger, the mass may have underflowed and show no rate.
_VANISHED = 1e-100
# Terms that fell by more than this many nats just before they grew have met a step, which shows no divergence.
_FALL_BEFORE_STEP = 0.01
# A smaller second difference of logarithms may be rounding; and a rate may yet change by so many times its last change.
_LEAST_BEND = 1e-6
_DRIFTS = 15
# The edges of panels in which mpmath follows a tail, by how far the logarithm of the distance to its end has fallen.
_NATS = np.array([0.0, 10, 40, 160, 640])


def _tail_panels(ends: _Ends, i: np.integer) -> tuple[_Panels, float]:
    """Octaves that lead up to an end's last readable point, in _TAIL_TERMS equal groups; and how far out that is."""
    anchor, gap, infinite = ends.anchor[i], ends.x[i] - ends.anchor[i], ends.infinite[i]
    reach = abs(np.log2(abs(gap) / (1.0 if infinite or anchor == 0 else abs(anchor))))
    octaves = _TAIL_TERMS * int(np.clip(reach // 20, 1, 48))
    # In a short segment they are narrower, so as to stay on their own side of it.
    step = -1.0 if infinite else np.clip(np.log2(ends.length[i] / abs(2 * gap)) / octaves, 0.01, 1)
    edges = anchor + gap * 2.0 ** (np.arange(octaves, -1, -1) * step)
    lo, hi = np.minimum(edges[1:], edges[:-1]), np.maximum(edges[1:], edges[:-1])
    panels = _Panels(np.full(octaves, ends.row[i]), lo, hi, np.full(octaves, anchor))
    return panels, reach * _TAIL_TERMS / (octaves * abs(step))


def _toward_end(formula: Any, end: float, edge: float, args: Sequence[Any]) -> Any:
    """A log-kernel as that of u, where x = end + (edge - end) exp(-u).

    None unless it is singular at the float `end` itself: a rounded end would cut off mass, or add some.
    """

    def at(u: float) -> float:
        with _precision(200 + int(1.5 * min(u, _NATS[-1]))) as mp:
            value = _in_mpmath(formula)(mp.exp(-u) * (edge - end) + end, *map(float, args))
        return np.nan if value.imag else float(value.real)

    if np.isfinite(at(np.inf)) or not np.isfinite(at(_NATS[-1])):
        return None
    return lambda u: np.array([*map(at, u)]) - u + np.log(abs(edge - end))


def _rates(terms: np.ndarray) -> np.ndarray:
    """How fast each column grows beside the first: zero for a polynomial, whatever center was taken from it.

    Each order of differences keeps a share 1 - exp(-rate) of an exponential, but one order removes a polynomial.
    """
    means = terms[-8:] / terms[-8:, :1]  # The first groups may reach into the bulk.
    sizes = np.array([np.abs(np.diff(means, order, axis=0)).max(axis=0) for order in range(1, 7)])
    return -np.log1p(-np.minimum(np.fmin.reduce(sizes[1:] / sizes[:-1], axis=0), 1))


def _beyond_overflow(logs: np.ndarray) -> tuple[int, np.ndarray] | None:
    """Where the logarithms of a function at successive octaves last are finite, and their likely course from there.

    For a power of x times the exponential of a power, the second differences are geometric. Where their ratio still
    drifts, it is taken low.
    """
    last = np.flatnonzero(logs < np.inf).max(initial=0)
    if last < 4 or not (logs[last + 1 :] == np.inf).any() or not np.isfinite(known := logs[last - 4 : last + 1]).all():
        return None
    bends, steps = np.diff(known, 2), np.arange(1, len(logs) - last)
    growth = np.zeros(len(steps))
    if bends.min() > _LEAST_BEND:
        earlier, rate = np.diff(np.log(bends))
        growth = bends[-1] * np.exp((rate - _DRIFTS * abs(rate - earlier) - 1e-9) * steps)
    return last, known[-1] + np.r_[0, np.cumsum(known[-1] - known[-2] + np.cumsum(growth))]


def _remainder(terms: np.ndarray, position: float) -> tuple[np.ndarray, np.ndarray]:
    """The sum of the terms that follow those in each column, and its error; infinite where the terms do not fall.

    Over equal steps in log x, a power of x times a power of log x gives terms k**p r**k, for which Wynn's epsilon
    algorithm is exact. `position` is the k of the last term, and the first column is the mass.
    """
    scale = np.where(terms[-1] == 0, 1, np.abs(terms[-1]))
    before, table = np.zeros((len(terms) + 1, terms.shape[1])), -np.cumsum((terms / scale)[::-1], axis=0)[::-1]
    table = np.concatenate([table, np.zeros_like(table[:1])])
    best, error = np.zeros_like(scale), np.where(terms[-1] == 0, 0, np.inf)
    for order in range(1, len(terms) - 1):
        before, table = table, before[1 : len(table)] + 1 / np.diff(table, axis=0) if order > 1 else scale / terms
        if order % 2 == 0:
            spread = np.abs(np.diff(table[-3:], axis=0)).sum(axis=0)
            best, error = np.where(spread < error, table[-1], best), np.fmin(spread, error)
    growth, earlier = np.log(np.abs(terms[-1] / terms[-2])), np.log(np.abs(terms[-2] / terms[-3]))
    # Powers of log x alone can make terms grow for a while, but by less and less.
    grows, steady = growth > -1e-11, (growth > 5 / position) | (growth > earlier - 1e-9)
    # So can a center that lies far out. The rate must then show that the statistic outruns the fall of the mass.
    rate, fall = _rates(terms), np.log(terms[-2, 0] / terms[-1, 0])
    outruns = (rate > np.fmax(0.9 * fall, _LEAST_RATE)) | (terms[-1, 0] < _VANISHED * np.abs(terms[-1]))
    sudden = (np.log(np.abs(terms[-3:-1] / terms[-4:-2])) < -_FALL_BEFORE_STEP).any(axis=0)
    diverges = grows & steady & outruns & ~sudden | np.isinf(terms[-1])
    # The algorithm gives a finite value to a series that diverges, too.
    error = np.where(grows & ~(rate < 0.9 * fall), np.inf, error)
    return np.where(diverges, np.copysign(np.inf, terms[-1]), best * scale), np.where(diverges, 0, error * scale)
