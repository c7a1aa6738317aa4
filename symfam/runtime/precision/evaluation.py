"""Evaluating a formula to ten digits: in plain floats where that is enough, and with more care member by member."""

import contextvars
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.chunks import _SCALARS, _batch_shape, _each, _filled, _in_chunks, _selected
from symfam.runtime.precision.balls import _Ball, _Precise, _precision

# Terms below this size cannot cancel to an error above the tolerance.
_MODERATE = 5e4
_TOLERANCE = 4e-11


def _error_context(treatment: Any) -> contextvars.Context:
    """A context in which NumPy treats overflow, underflow and NaN so. It is quicker to enter than `np.errstate`."""
    (context := contextvars.Context()).run(np.seterr, all=treatment)
    return context


_STRICT = _error_context("raise")
_QUIET = _error_context("ignore")


def _least(value: Any) -> Any:
    return value.item(value.argmin()) if type(value) is np.ndarray else value


def _most(value: Any) -> Any:
    return value.item(value.argmax()) if type(value) is np.ndarray else value


def _every(holds: Any) -> Any:
    return holds.item(holds.argmin()) if type(holds) is np.ndarray else holds


def _peak(value: Any) -> Any:
    """The largest size of an entry. The norm of a short array is quicker to find, and will do while it is small."""
    if type(value) is not np.ndarray:
        return abs(value)
    if value.ndim == 1 and value.size <= 512 and (norm := math.sqrt(value.dot(value))) < 2000:
        return norm
    flat = value.ravel("K")
    return max(flat.item(flat.argmax()), -flat.item(flat.argmin()))


def _peak_with_log(product: Any, weight: Any) -> Any:
    """The same for a weight times a logarithm. A small weight settles it, since no float's logarithm exceeds 745."""
    return 745 * abs(weight) if type(weight) is not np.ndarray and abs(weight) < 20 else _peak(product)


class _Accurate(NamedTuple):
    """A formula that broadcasts, and keeps ten digits of the larger of |value| and `floor`.

    The `quick` forms are tried first, in plain floats; each gives NaN where it would lose digits. Then the formula
    runs on balls. Members whose bound is too large go on to the arithmetics in `tiers`, and last to mpmath.
    `ranks` count the own axes of the arguments, and `axes` those of the results. `scale` may give the sizes against
    which the entries of a result are judged. Only if it is `partly_undefined` may the formula be NaN.
    """

    formula: Any
    floor: float = 1e-290
    quick: Sequence[Any] = ()
    tiers: Sequence[Any] = ()
    ranks: Sequence[int] = _SCALARS
    axes: Sequence[int] = _SCALARS
    scale: Any = None
    partly_undefined: bool = False
    log_range: float = 750  # A logarithm up to this size keeps ten decimals, so that its exponential has ten digits.
    bits_of_zero: float = math.inf  # A logarithm that is still -inf with so many bits is taken to be so.

    def __call__(self, *values: Any) -> Any:
        return _in_chunks(self.chunk, values, self.ranks)

    @np.errstate(all="ignore")
    def chunk(self, *values: Any) -> Any:
        values = tuple(v if type(v) is int else np.asarray(v, np.result_type(v, float))[()] for v in values)
        batch = _batch_shape(values, self.ranks)
        for form in self.quick if 0 not in batch else ():
            with suppress(ArithmeticError, ValueError):  # An empty array has no least entry.
                found = _STRICT.copy().run(form, *values)
                if all(_every(np.isfinite(value)) for value in _each(found)):
                    results = [
                        _filled(value, batch, rank) for value, rank in zip(_each(found), self.axes, strict=False)
                    ]
                    break
        else:
            found = self.formula(*map(_Ball.lift, values))
            balls = [*map(_Ball.lift, _each(found))]
            results = [_filled(ball.value, batch, rank) for ball, rank in zip(balls, self.axes, strict=False)]
            if not np.all(sure := self.sure(balls)):
                self.refine(values, results, np.array(~sure & ~_missing(values, self.ranks) & np.ones(batch, bool)))
        return tuple(result[()] for result in results) if type(found) is tuple else results[0][()]

    def sure(self, balls: Sequence[Any], tolerance: float = _TOLERANCE) -> Any:
        """For each member, whether all its bounds are met."""
        sure = np.True_
        for ball, rank in zip(balls, self.axes, strict=False):
            size, own = np.asarray(abs(ball.value)), tuple(range(-rank, 0))
            size = self.scale(size, own) if self.scale else size
            size = size * (size > self.log_range) if self.floor == 1 else size
            met = ball.error < tolerance * np.fmax(size, self.floor)
            sure = sure & np.all(met | (ball.error == 0) if self.partly_undefined else met, own)
        return sure

    def refine(self, values: Sequence[Any], results: Sequence[Any], doubtful: Any) -> None:
        """Overwrite the `doubtful` members of the results: on whole arrays while there are many, and then singly."""
        for kind in self.tiers:
            if np.count_nonzero(doubtful) > (kind.fewest if self.ranks is _SCALARS else 0):
                with _precision(256):
                    found = self.formula(*map(kind.entered, _selected(values, doubtful, self.ranks)))
                    balls = [kind.lift(entry).rounded() for entry in _each(found)]
                for result, ball in zip(results, balls, strict=True):
                    result[doubtful] = ball.value
                doubtful[doubtful.copy()] = ~self.sure(balls)
        kept, known = _selected(values, doubtful, self.ranks), dict[Any, Any]()
        for row, index in enumerate(map(tuple, np.argwhere(doubtful))):
            point = [v[row] if np.ndim(v) > rank else v for v, rank in zip(kept, self.ranks, strict=False)]
            if (key := b"".join(np.asarray(value).tobytes() for value in point)) not in known:
                known[key] = self.with_limits(point)
            for result, value in zip(results, known[key], strict=True):
                result[index] = value if result.dtype.kind == "c" else value.real

    def with_limits(self, point: Sequence[Any]) -> list[Any]:
        """In mpmath. Where the formula has no value, such as 0/0 or inf - inf at an end, its limit is taken."""
        values = self.converged(point)
        sides: list[tuple[int, Any]] = [
            (k, side)
            for k, value in enumerate(point)
            if np.ndim(value) < 2 and type(value) is not int
            for side in (1, -1)
        ]
        # A unit vector whose entries all grow alike is projected back, so the last resort moves them unequally.
        sides += [(k, np.arange(len(value), dtype=object)) for k, value in enumerate(point) if np.ndim(value) == 1]
        while not self.partly_undefined and any(np.isnan(value).any() for value in values):
            if not sides:
                at = ", ".join(f"{np.asarray(value).tolist()!s:.60}" for value in point)
                raise ValueError(f"{self.formula.__name__.lstrip('_')} cannot be evaluated at ({at})")
            near, nearer = (self.converged(point, *sides[0], depth) for depth in (1100, 1500))
            for k, (a, b) in enumerate(zip(near, nearer, strict=True)):
                limit = np.where(np.isclose(a, b, 1e-9, 0), b, np.where(abs(b) < abs(a) / 2, 0, (b - a).real * np.inf))
                values[k] = np.where(np.isnan(values[k]), limit, values[k])
            del sides[0]
        return values

    def converged(self, point: Sequence[Any], index: int = 0, side: Any = 0, depth: int = 0) -> list[Any]:
        """At rising precision, until the bounds are met; NaN if they never are. One argument may move by 2**-depth."""
        for bits in (128, 256, 512, 1280, 4096):
            with _precision(bits + depth) as mp:
                numbers = [*map(_Precise.lift, point)]
                if depth:
                    moved = numbers[index].value
                    numbers[index] = _Precise(moved + (abs(moved) + (moved == 0)) * side * mp.ldexp(1, -depth))
                balls = [*map(_Precise.lift, _each(self.formula(*numbers)))]
                if self._replace(partly_undefined=True).sure(balls, 1e-17):
                    return [np.where(abs(b.value) < b.error, 0, np.asarray(b.value).astype(complex)) for b in balls]
                if bits >= self.bits_of_zero and balls[0].value == -mp.inf:
                    return [np.complex128(-np.inf)]
        return [np.complex128(np.nan)] * len(balls)


def _missing(values: Sequence[Any], ranks: Sequence[int]) -> Any:
    """The members in which some entry is NaN."""
    return sum(np.isnan(v).any(tuple(range(-rank, 0))) for v, rank in zip(values, ranks, strict=False)) > np.int_(0)


def _on_support(inside: Any, function: Any, *values: Any, outside: float = -np.inf, ranks: Any = _SCALARS) -> Any:
    """`function(*values)` where `inside` holds; NaN where an argument is; and elsewhere `outside`."""
    if np.all(inside):
        return function(*values)
    inside = np.broadcast_to(inside, batch := _batch_shape(values, ranks))
    found = _filled(np.where(_missing(values, ranks), np.nan, outside), batch)
    if inside.any():
        found[inside] = function(*_selected(values, inside, ranks))
    return found[()]
