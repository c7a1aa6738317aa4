"""What `sample` does around a law: shapes, the ends of the support, types and batches."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from symfam.runtime.arguments.chunks import _SCALARS, _batch_shape, _each, _in_threads
from symfam.runtime.precision.evaluation import _QUIET, _least, _most
from symfam.runtime.precision.shortcuts import _NUMBER_TYPES

_BATCH = 65536
# A range of counts shows the rounding of its ends unless it is so many times as long.
_LEAST_ROOM = 1e4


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


def _require_room(earlier: Sequence[Any], lower: Any, upper: Any) -> None:
    """Counts above 2**53 are rounded, and so are the ends that they set for a later one."""
    for x in map(np.abs, earlier):
        if x.size and _most(x) > 2**53 and np.any((x > 2**53) & (upper - lower < _LEAST_ROOM * np.spacing(x))):
            raise ArithmeticError(
                "A count above 2**53 is rounded by too much to leave the range of the next one. "
                "Declare the smaller counts first"
            )


def _labelled(codes: Any, labels: Sequence[str]) -> Any:
    return np.take(labels, _as_counts(codes))
