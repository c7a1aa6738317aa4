"""What `sample`, `cdf`, `sf`, `ppf` and `isf` do around a law: shapes, the ends of the support, types and blocks."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.checks import _require
from symfam.runtime.arguments.chunks import _CHUNK, _SCALARS, _batch_shape, _each, _in_chunks, _in_threads, _looked_up
from symfam.runtime.precision.evaluation import _QUIET, _least, _most
from symfam.runtime.precision.shortcuts import _NUMBER_TYPES

_BATCH = 65536


def _plain_numbers(values: Sequence[Any], allowed: Callable[..., Any]) -> list[Any] | None:
    """The quick way through for single numbers that are allowed. Anything else is left to the full check."""
    try:
        floats = []
        for value in values:
            if type(value) not in _NUMBER_TYPES:
                return None
            floats.append(np.float64(value))
        if math.isfinite(sum(values)) and allowed(*values):
            return floats
    except (ArithmeticError, TypeError, RuntimeWarning):
        pass
    return None


def _sample(draws: Callable[..., Any], theta: Sequence[Any], size: Any, rng: Any, ranks: Any = _SCALARS) -> Any:
    """Many draws of numbers are made in batches on several threads, each from a stream that `rng` seeds."""
    rng = rng if type(rng) is np.random.Generator else np.random.default_rng(rng)
    single = ranks is _SCALARS and np.ndarray not in map(type, theta)
    if single and type(size) is int and 0 <= size <= 2 * _BATCH:
        return _QUIET.copy().run(draws, theta, (size,), rng)
    shape, draws = _draw_shape(size, _batch_shape(theta, ranks)), np.errstate(all="ignore")(draws)
    if not single or (count := math.prod(shape)) <= 2 * _BATCH:
        return draws(theta, shape, rng)
    seeds = rng.integers(2**63, size=(-(-count // _BATCH), 4))
    found = [np.empty(count, part.dtype) for part in _each(draws(theta, (1,), rng))]

    def work(index: int) -> None:
        cut = slice(index * _BATCH, min(count, (index + 1) * _BATCH))
        stream = np.random.Generator(np.random.SFC64(seeds[index]))  # the quickest of NumPy's
        parts = _each(draws(theta, (cut.stop - cut.start,), stream))
        for whole, part in zip(found, parts, strict=True):
            np.copyto(whole[cut], part, casting="safe")

    try:
        _in_threads(work, range(len(seeds)))
    except TypeError:  # some counts are too large for int64
        return draws(theta, shape, rng)
    return tuple(whole.reshape(shape) for whole in found) if len(found) > 1 else found[0].reshape(shape)


def _draw_shape(size: Any, batch: tuple[int, ...]) -> tuple[int, ...]:
    with suppress(TypeError, ValueError):
        if np.broadcast_shapes(shape := batch if size is None else np.broadcast_shapes(size), batch) == shape:
            return shape
    raise ValueError(f"size must be a count or a shape to which the parameters broadcast, not {size!r}")


def _as_counts(x: Any) -> Any:
    """Integers, unless some are too large for int64."""
    x = np.asarray(x)
    return x.astype(np.int64) if x.dtype.kind == "f" and (not x.size or -9e18 < _least(x) <= _most(x) < 9e18) else x


def _off_the_ends(x: Any, lower: Any, upper: Any) -> Any:
    """Rounding can put a draw on an end of the support, where the density may be infinite. Take the next float."""
    if x.size and (type(lower) is np.ndarray or (lower > -np.inf and _least(x) <= lower)):
        x = np.maximum(x, np.nextafter(lower, np.inf))
    if x.size and (type(upper) is np.ndarray or (upper < np.inf and _most(x) >= upper)):
        x = np.minimum(x, np.nextafter(upper, -np.inf))
    return x


def _quietly_in_chunks(function: Callable[..., Any], *values: Any) -> Any:
    if (size := math.prod(shape := _batch_shape(values))) <= 4 * _CHUNK:
        return _QUIET.copy().run(function, *values)[()] if size else np.empty(shape)
    return _in_chunks(np.errstate(all="ignore")(function), values, length=2 * _CHUNK)


class _Marginal(NamedTuple):
    """The law of the only variable. `ends(*theta)` gives those of its support.

    With `integers`, the law's quantiles are only guesses.
    """

    law: Any
    ends: Callable[..., Sequence[Any]]
    discrete: bool = False
    integers: bool = False

    def tail(self, x: Any, upper: bool, theta: Sequence[Any]) -> Any:
        """P(X <= x), or with `upper` P(X > x)."""

        def block(x: Any, *theta: Any) -> Any:
            first, last = self.ends(*theta)
            x = np.floor(x) if self.integers else x
            # The first outcome of a discrete law has mass, while a density may be singular at its end.
            first = np.nextafter(first, -np.inf) if self.discrete else first
            if _least(x) > _most(first) and _most(x) < _least(last):
                return self.law.tail(x, upper, theta)
            x, first, last = np.broadcast_arrays(x, first, last, *theta)[:3]
            found, inside = np.where(np.isnan(x), np.nan, (x >= last) != upper), (x > first) & (x < last)
            if inside.any():
                given = [np.broadcast_to(value, x.shape)[inside] if value.ndim else value for value in theta]
                found[inside] = self.law.tail(x[inside], upper, given)
            return found

        if self.integers and x.size > 256 and not any(value.ndim for value in theta):
            found = _looked_up(lambda counts: _QUIET.copy().run(block, counts, *theta), x)
            if found is not None:
                return found.reshape(x.shape)
        return _quietly_in_chunks(block, x, *theta)

    def quantile(self, q: Any, upper: bool, theta: Sequence[Any]) -> Any:
        """The least x with P(X <= x) >= q, or with `upper` P(X > x) <= q."""

        def block(q: Any, *theta: Any) -> Any:
            first, last = self.ends(*theta)
            if not (interior := _least(q) > 0 and _most(q) < 1):
                _require((q >= 0) & (q <= 1), "q must be a probability, in [0, 1]", q=q)
            p = q if interior else np.where((q > 0) & (q < 1), q, 0.5)
            x = np.clip(self.law.quantile(p, upper, theta), first, last)
            if self.integers:
                x = _first_integer(lambda k: (self.tail(k, upper, theta) - p) * (-1 if upper else 1) >= 0, np.rint(x))
            return x if interior else np.where(q == upper, first, np.where(q == (not upper), last, x))

        return _quietly_in_chunks(block, q, *theta)


def _first_integer(holds: Callable[[Any], Any], guess: Any) -> Any:
    """Where a condition starts to hold for good: gallop from the guess to a bracket, then bisect."""
    guess = np.clip(np.nan_to_num(guess), -1e300, 1e300)
    low, high, stride = guess - 1, guess, np.maximum(1, np.spacing(np.abs(guess)))
    for _ in range(600):
        early, late = holds(low), ~holds(high)
        if not (early | late).any():
            break
        low, high = (
            np.where(early, low - stride, np.where(late, high, low)),
            np.where(late, high + stride, np.where(early, low, high)),
        )
        stride = 4 * stride
    while np.any(((middle := np.floor(low / 2 + high / 2)) > low) & (middle < high)):
        met = holds(middle)
        low, high = np.where(met, low, middle), np.where(met, middle, high)
    return high


def _labelled(codes: Any, labels: Sequence[str]) -> Any:
    return np.take(labels, _as_counts(codes))
