"""The tails, hazard and quantiles of a family of one variable.

A law gives a tail quickly, or NaN where it cannot vouch for ten digits. Those, and tails too small for floats, are
integrated from the density. A quantile is checked by its tail.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from symfam.runtime.arguments.checks import _require
from symfam.runtime.arguments.chunks import _CHUNK, _batch_shape, _in_chunks, _looked_up, _patched, _selected
from symfam.runtime.precision.evaluation import _QUIET, _least, _most
from symfam.runtime.sample.distributions import _FAINT

_LARGEST = np.finfo(float).max


def _quietly_in_chunks(function: Callable[..., Any], *values: Any) -> Any:
    if (size := math.prod(shape := _batch_shape(values))) <= 4 * _CHUNK:
        return np.asarray(_QUIET.copy().run(function, *values))[()] if size else np.empty(shape)
    return _in_chunks(np.errstate(all="ignore")(function), values, length=2 * _CHUNK)


class _Marginal(NamedTuple):
    """The law of the only variable. `falls.ends(*theta)` gives the ends of its support.

    With `integers`, the law's quantiles are only guesses. Methods that take `*theta` are given points inside the
    support, and checked parameters. `rounded_inward` says of each end whether its float lies inside, as that of pi may.
    `computed_ends` places those that are formulas in the parameters. A symmetric law may have its `median(*theta)`.
    """

    law: Any
    logpdf: Callable[..., Any]
    falls: Any
    discrete: bool = False
    integers: bool = False
    rounded_inward: tuple[bool, bool] = (False, False)
    computed_ends: Any = None
    median: Any = None

    def tail(self, x: Any, upper: bool, theta: Sequence[Any], log: bool = False) -> Any:
        """P(X <= x), or with `upper` P(X > x); or its logarithm."""
        inner = partial(self.log_probability if log else self.probability, upper)

        def block(x: Any, *theta: Any) -> Any:
            return self.anywhere(inner, x, theta, lambda past: np.log(1.0 * (past != upper)) if log else past != upper)

        if self.integers and x.size > 256 and not any(value.ndim for value in theta):
            found = _looked_up(lambda counts: _QUIET.copy().run(block, counts, *theta), x)
            if found is not None:
                return found.reshape(x.shape)
        return _quietly_in_chunks(block, x, *theta)

    def hazard(self, x: Any, theta: Sequence[Any]) -> Any:
        def block(x: Any, *theta: Any) -> Any:
            log_f = self.logpdf(x, *theta)
            ratio = self.anywhere(self.log_ratio, x, theta, lambda past: np.log(1.0 * ~past) - log_f, rounded=False)
            return special.expit(-ratio) if self.discrete else np.exp(-ratio)

        return _quietly_in_chunks(block, x, *theta)

    def anywhere(self, inner: Any, x: Any, theta: Sequence[Any], outer: Any, rounded: bool = True) -> Any:
        """`inner(x, *theta)` between the ends of the support, and elsewhere `outer(whether x is past the last)`."""
        first, last = self.computed_ends.beside(x, *theta) if self.computed_ends else self.falls.ends(*theta)
        x = np.floor(x) if self.integers and rounded else x
        # The first outcome of a discrete law has mass, while a density may be singular at its end.
        first = np.nextafter(first, -np.inf) if self.discrete or self.rounded_inward[0] else first
        last = np.nextafter(last, np.inf) if self.rounded_inward[1] else last
        if _least(x) > _most(first) and _most(x) < _least(last):
            return inner(x, *theta)
        x, first, last = np.broadcast_arrays(x, first, last, *theta)[:3]
        return _patched(np.where(np.isnan(x), np.nan, outer(x >= last)), (x > first) & (x < last), inner, x, *theta)

    def probability(self, upper: bool, x: Any, *theta: Any) -> Any:
        if _least(p := self.law.tail(x, upper, theta)) > _FAINT:
            return p
        # A law's zero stands where the density too is far below the least float.
        faint = _patched(-np.inf + 0 * p, p <= _FAINT, self.logpdf, x, *theta) + np.log1p(abs(x))
        doubt = np.isnan(p) | (faint > -800) | ((p <= _FAINT) & (p > 0))
        return _patched(p, doubt, lambda *given: np.exp(self.integrated(upper, *given)[0]), x, *theta)

    def log_probability(self, upper: bool, x: Any, *theta: Any) -> Any:
        if getattr(self.law, "explicit", False):
            doubt = np.isnan(found := self.law.tail(x, upper, theta, log=True))
        else:
            doubt = self.is_faint(p := self.law.tail(x, upper, theta), x, theta)
            found = _patched(np.log(p), p > 0.999, lambda *at: np.log1p(-self.probability(not upper, *at)), x, *theta)
        return _patched(found, doubt, lambda *given: self.integrated(upper, *given)[0], x, *theta)

    def is_faint(self, p: Any, x: Any, theta: Sequence[Any]) -> Any:
        """Where a law's tail does not tell its logarithm. A zero does, beside a count of no mass."""
        if not self.discrete:
            return ~(p > _FAINT)
        return ~(p > _FAINT) & (_patched(np.zeros(np.shape(p)), p == 0, self.logpdf, x, *theta) > -np.inf)

    def log_ratio(self, x: Any, *theta: Any) -> Any:
        """log(P(X > x) / f(x)). Far out, the two logarithms would cancel."""
        p, log_f = self.law.tail(np.floor(x) if self.integers else x, True, theta), self.logpdf(x, *theta)
        between = self.integers and (x != np.floor(x))
        found = np.where(between, np.inf, np.log(p) - log_f)
        return _patched(
            found,
            self.is_faint(p, x, theta) & (not self.integers or ~between),
            lambda *given: self.integrated(True, *given)[1],
            x,
            *theta,
        )

    def integrated(self, upper: bool, x: Any, *theta: Any) -> Any:
        """The logarithms of a tail, and of its ratio to the density. The greater tail is 1 less the other."""
        x = np.broadcast_to(x, _batch_shape((x, *theta))).reshape(-1)
        log_f = self.logpdf(x, *theta)
        log_p, ratio = self.law.beyond(self.falls, x, upper, theta, log_f)

        def from_other(log_f: Any, x: Any, *theta: Any) -> Any:
            if not np.all((other := self.law.beyond(self.falls, x, not upper, theta, log_f)[0]) < -1e-3):
                raise ArithmeticError(f"The tail from {x[~(other < -1e-3)][0]} cannot be computed to ten digits")
            return np.log1p(-np.exp(other))

        log_p = _patched(log_p, large := ~(log_p < -1e-2), from_other, log_f, x, *theta)
        return log_p, np.where(large, log_p - log_f, ratio)

    def quantile(self, q: Any, upper: bool, theta: Sequence[Any]) -> Any:
        """The least x with P(X <= x) >= q, or with `upper` P(X > x) <= q."""

        def block(q: Any, *theta: Any) -> Any:
            first, last = self.falls.ends(*theta)
            if not (interior := _least(q) > 0 and _most(q) < 1):
                _require((q >= 0) & (q <= 1), "q must be a probability, in [0, 1]", q=q)
            if self.median and np.any(middle := q == 0.5):
                return np.where(middle, self.median(*theta), block(np.where(middle, 0.0, q), *theta))
            # The stand-in for an end is a level that no valley is likely to have.
            p = q if interior else np.where((q > 0) & (q < 1), q, 0.3679)
            x, doubt = self.law.quantile(p, upper, theta)
            x = np.clip(np.rint(x) if self.integers else x, first, last)
            if self.integers:
                here, before = ((self.tail(k, upper, theta) - p) * (-1 if upper else 1) for k in (x, x - 1))
                x = _patched(x, ~((here >= 0) & (before < 0)), partial(self.root, upper), x, p, *theta)
            elif not self.discrete and np.any(doubt):
                for side in (False, True):  # Each is checked by its smaller tail.
                    x = _patched(x, doubt & ((p > 0.5) == (side != upper)), partial(self.checked, side), x, p, *theta)
            return x if interior else np.where(q == upper, first, np.where(q == (not upper), last, x))

        return _quietly_in_chunks(block, q, *theta)

    def checked(self, upper: bool, x: Any, q: Any, *theta: Any) -> Any:
        q = np.minimum(q, 1 - q)
        right = (abs(self.law.tail(x, upper, theta) - q) < 1e-12 * q) & (q > _FAINT)
        return _patched(x, ~right, partial(self.root, upper), x, q, *theta)

    def root(self, upper: bool, x: Any, q: Any, *theta: Any) -> Any:
        """Newton's method on the logarithm of the tail. Where that gains too little, the floats left are bisected."""
        low, high = self.falls.ends(*theta)
        shape = _batch_shape(given := (x, q, self.next_to(low, -1) if self.integers else low, high, *theta))
        x, q, low, high = (np.broadcast_to(part, shape).astype(float).ravel() for part in given[:4])
        rest = [np.broadcast_to(value, shape).ravel() if np.ndim(value) else value for value in theta]
        x, found = np.where(np.isnan(x), _middle_float(low, high), x), high.copy()
        rows, last_gap = np.arange(len(x)), np.full(len(x), np.inf)
        while True:
            least, most = self.next_to(low, 1), self.next_to(high, -1)
            state = (rows, np.clip(x, least, most), q, low, high, last_gap, *rest)
            rows, x, q, low, high, last_gap, *rest = _selected(state, (least < high) & (last_gap > 0))
            if not len(rows):
                return found.reshape(shape)
            if self.integers:  # A tie must fall as `cdf` has it.
                excess = np.log(self.probability(upper, x, *rest) / q)
            else:
                excess = self.log_probability(upper, x, *rest) - np.log(q)
            gap = -excess if upper else excess
            low, high = np.where(gap < 0, x, low), np.where(gap < 0, high, x)
            step = gap * np.exp(excess + np.log(q) - self.logpdf(x, *rest))
            near = ((abs(gap) < 1e-9) & np.isfinite(step) | (abs(gap) < 1) & (x - step == x)) & (not self.integers)
            found[rows] = np.where(near, np.clip(x - step, low, high), np.where(high == -_LARGEST, low, high))
            useful = ((abs(gap) < last_gap / 2) | (abs(step) < self.integers)) & (x - step >= low) & (x - step <= high)
            x = np.where(useful, x - step, _middle_float(low, high))
            x, last_gap = (
                np.ceil(x) if self.integers else x,
                np.where(near, 0, np.where(useful, abs(gap) + 1e-300, np.inf)),
            )

    def next_to(self, x: Any, side: int) -> Any:
        """The neighbouring float, or count."""
        beside = np.nextafter(x, side * np.inf)
        return np.where(abs(x) < 2**52, x + side, beside) if self.integers else beside


def _middle_float(low: Any, high: Any) -> Any:
    """The float that has as many between it and each of two others."""
    a, b = (np.sign(end).astype(np.int64) * np.abs(end).view(np.int64) for end in (low, high))
    middle = (a >> 1) + (b >> 1) + (a & b & 1)
    return np.sign(middle) * np.abs(middle).view(np.float64)
