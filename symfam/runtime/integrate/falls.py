"""A tail as a multiple of the density where it begins: Mills' ratio. It neither underflows nor needs x + d as a float.

It serves a density that only falls from there on, as every standard law does in one direction or the other.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from symfam.runtime.arguments.chunks import _in_chunks, _patched

# The integrand is followed until it has changed by this many nats.
_FALL = 45.0

# The weights of a run of terms. After 64, Gregory's formula adds what an integral of the rest lacks beside their sum.
_RUN = np.r_[[3628800] * 64, 2558783, -1908311, 2696283, -2899075, 2134045, -1012293, 278921, -33953] / 3628800


class _Falls(NamedTuple):
    """`down(v, w, x, *theta)` and `up` give log f(t) - log f(x) + log |dt/ds| / w, at s = exp(v).

    Toward a finite end, t = end + (x - end) exp(-s). Toward an infinite one, |t - x| = w (exp(s) - 1).
    Only counts have a `step`.
    """

    ends: Callable[..., Sequence[Any]]
    down: Any = None
    up: Any = None
    step: Any = None

    def log_ratio(self, x: Any, upper: bool, theta: Sequence[Any]) -> Any:
        """log(P(X <= x) / f(x)), or that of P(X > x); infinite if the density rises far that way, or no sum settles."""
        work = np.errstate(all="ignore")(self.total)
        return _in_chunks(lambda x, *theta: work(x, upper, theta), (x, *theta), length=512)

    def width(self, x: Any, upper: bool, theta: Sequence[Any]) -> Any:
        behind, ahead = (abs(end - x) for end in self.ends(*theta)[:: 1 if upper else -1])
        ahead = np.where(ahead == 0, np.spacing(abs(x)), ahead)  # The end itself lies beyond its float.
        return np.where(ahead < np.inf, ahead, np.where(behind < np.inf, behind, abs(x) + 1))

    def is_unresolved(self, x: Any, upper: bool, theta: Sequence[Any]) -> Any:
        """Whether the floats from x on are too few, or too sparse, for a quadrature in x itself."""
        width, step = self.width(x, upper, theta), np.maximum(1e-9 * abs(x), 1e-270)
        steep = (self.up if upper else self.down)(np.log(step / width), width, x, *theta) < -1
        return steep | (abs(self.ends(*theta)[upper] - x) < 1e5 * step) | (abs(x) > 1e250)

    def reach(self, fall: Callable[..., Any], given: Sequence[Any]) -> tuple[Any, Any]:
        """The v at which the integrand has died away or has risen far, and whether it has risen."""
        v = np.full(len(given[0]), -7.0)
        height = fall(v, *given)
        for haste in 2 ** np.arange(9):  # A concave fall is no deeper than its chord, so one step mostly does.
            steep = ~(abs(height) <= _FALL) & (v > -2000)
            v = v - np.where(steep, np.fmin(haste * np.log(2 * abs(height) / _FALL), 700), 0)
            height = _patched(height, steep, fall, v, *given)
        top, before = height + v, v
        while (going := (height + v > top - _FALL) & (height <= _FALL) & (v < 700)).any():
            before = np.where(going, v, before)
            v = v + going * np.clip(np.log(_FALL / abs(height)) / 2, 0.7, np.maximum(1.4, -7 - v))
            height = _patched(height, going, fall, v, *given)
            top = np.fmax(top, height + v)
        risen = height > _FALL
        # The rule's nodes crowd at the ends, so a cliff is brought there.
        while (cliff := ~(height + v > top - 8 * _FALL) & (v - before > 1e-6)).any():
            there = _patched(height, cliff, fall, middle := (before + v) / 2, *given)
            fallen = cliff & ~(there + middle > top - _FALL)
            before, v = np.where(cliff & ~fallen, middle, before), np.where(fallen, middle, v)
            height, top = np.where(fallen, there, height), np.where(cliff, np.fmax(top, there + middle), top)
        return v, risen

    def total(self, x: Any, upper: bool, theta: Sequence[Any], limit: Any = np.inf) -> Any:
        """Over s up to `limit`, by the tanh-sinh rule (Takahasi and Mori), whose step is halved until it settles."""
        fall, given = self.up if upper else self.down, (self.width(x, upper, theta), x, *theta)
        v, risen = self.reach(fall, given)
        v, total, going = np.minimum(v, np.log(limit)), np.zeros(len(x)), ~risen
        for step in 0.25 / 2 ** np.arange(9):
            t = np.arange(-4, 3.3, step)[:: 1 if step == 0.25 else 2] + (0 if step == 0.25 else step)
            z = np.pi * np.sinh(t)
            logs = np.log(step * np.pi * np.cosh(t)) + special.log_expit(z) + special.log_expit(-z)
            near, *columns = (part[going, None] if np.ndim(part) else part for part in (v, *given))
            last = total[going]
            total[going] = last / 2 + np.nansum(np.exp(fall(near + special.log_expit(z), *columns) + logs), axis=1)
            going[going] = ~(abs(total[going] - last) < 1e-8 * total[going])
            if not going.any():
                break
        return np.where(risen | going, np.inf, np.log(given[0]) + v + np.log(total))


class _FallsOfCounts(_Falls):
    """`step(j, base, x, *theta)` gives log f(base + j) - log f(x)."""

    def is_unresolved(self, x: Any, upper: bool, theta: Sequence[Any]) -> Any:
        return abs(x) > 1e15

    def total(self, x: Any, upper: bool, theta: Sequence[Any], limit: Any = np.inf) -> Any:
        """A run of terms at each end, and an integral for those between."""
        sign, end, j = 1 if upper else -1, self.ends(*theta)[upper] + 0 * x, np.arange(len(_RUN), dtype=float)
        count, columns = abs(end - x)[:, None] + (not upper), [v[:, None] if np.ndim(v) else v for v in (x, *theta)]
        long, offsets = count >= 2 * len(j), sign * (np.minimum(j, count - 1) + upper)
        near = self.step(offsets, columns[0], *columns)
        logs, weights = [near], [np.where(long, _RUN, j < count)]
        if np.isfinite(end).all():
            logs.append(self.step(-sign * np.minimum(j, count - 1), end[:, None], *columns))
            weights.append(np.where(long, _RUN, j < count - len(j)))

        def between(start: Any, end: Any, height: Any, *theta: Any) -> Any:
            return height + _Falls.total(self, start, upper, theta, np.log(abs(end - start) / 64))

        wanted = long[:, 0] & (near[:, 64] > near[:, 0] - 2 * _FALL)
        middle = _patched(np.full(len(x), -np.inf), wanted, between, x + sign * (64 + upper), end, near[:, 64], *theta)
        total = special.logsumexp(np.hstack(logs), axis=1, b=np.hstack(weights))
        return np.where(np.isnan(total), np.inf, np.logaddexp(total, middle))
