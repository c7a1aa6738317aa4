"""Balls that hold vectors and matrices: moving their entries about, and adding them up."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from symfam.runtime.linalg.algebra import (
    _all_of,
    _appended,
    _diagonal_matrix,
    _diagonal_of,
    _entry_at,
    _entry_sum,
    _inner,
    _is_near,
    _is_self_adjoint,
    _logsumexp,
    _on_simplex,
    _on_sphere,
    _outer,
    _padded,
    _per_matrix,
    _per_vector,
    _product_of,
    _sliced,
    _softmax,
    _sums_from,
    _sums_to,
    _throughout,
    _unrolled,
    _with_axes,
)
from symfam.runtime.precision.balls import _Ball, _entrywise, _kind_of, _Precise
from symfam.runtime.precision.double_double import _Double
from symfam.runtime.precision.functions import exp, log, sqrt


class _Operation:
    """An operation on arrays: in NumPy, and on balls."""

    def __init__(self, plain: Callable[..., Any], on_balls: Callable[..., Any]) -> None:
        self.plain, self.on_balls = plain, on_balls

    def __call__(self, *values: Any) -> Any:
        for value in values:
            if hasattr(value, "error"):
                return self.on_balls(*values)
        return self.plain(*values)


def _as_floats(value: Any) -> Any:
    """The nearest float64 or complex128 numbers to the center of a ball."""
    value = value.value if isinstance(value, _Ball) else value
    array = np.asarray(getattr(value, "high", value))
    if array.dtype.kind != "O":
        return array[()]
    return (array if (array := array.astype(complex)).imag.any() else array.real)[()]


def _whole(size: Any) -> int:
    return round(float(_as_floats(size)))


def _mapped(function: Callable[..., Any], *values: Any) -> Any:
    """A function that only moves or drops entries, on the centers of balls of any kind."""
    if isinstance(values[0], _Double):
        lows = (np.asarray(value.low + np.zeros_like(value.high)) for value in values)
        return _Double(function(*(np.asarray(value.high) for value in values)), function(*lows))
    return function(*map(np.asarray, values))


def _errors(ball: Any) -> Any:
    """The bound for each entry."""
    error = np.asarray(ball.error, object if type(ball) is _Precise else float)
    shape = np.shape(getattr(ball.value, "high", ball.value))
    return error if error.shape == shape else np.broadcast_to(error, shape)


def _rearranged(function: Callable[..., Any], *arrays: Any) -> Any:
    """The same on whole balls."""
    kind = _kind_of(arrays)
    balls = [*map(kind.lift, arrays)]
    exact = all(type(ball.error) is int for ball in balls)
    return kind(_mapped(function, *(ball.value for ball in balls)), 0 if exact else function(*map(_errors, balls)))


def _rearranging(plain: Callable[..., Any], count: int = 1) -> _Operation:
    """An operation that moves the entries of its first `count` arguments. The others are sizes."""

    def on_balls(*values: Any) -> Any:
        sizes, kind = [*map(_whole, values[count:])], _kind_of(values[:count]) or _kind_of(values)
        return _rearranged(lambda *arrays: plain(*arrays, *sizes), *map(kind.lift, values[:count]))

    return _Operation(plain, on_balls)


def _of_sizes(plain: Callable[..., Any]) -> _Operation:
    return _Operation(plain, lambda *sizes: _kind_of(sizes).lift(plain(*map(_whole, sizes))))


def _deciding(plain: Callable[..., Any]) -> _Operation:
    """A condition, which floats decide."""
    return _Operation(plain, lambda *given: plain(*(_as_floats(v) if hasattr(v, "error") else v for v in given)))


ones = _of_sizes(np.ones)
eye = _of_sizes(np.eye)
triangle = _of_sizes(np.tri)
per_vector = _rearranging(_per_vector)
per_matrix = _rearranging(_per_matrix)
with_axes = _rearranging(_with_axes)
unrolled = _rearranging(_unrolled)
transposed = _rearranging(np.matrix_transpose)
diagonal_of = _rearranging(_diagonal_of)
diagonal_matrix = _rearranging(_diagonal_matrix)
entry_at = _rearranging(_entry_at)
sliced = _rearranging(_sliced)
padded = _rearranging(_padded)
appended = _rearranging(_appended, 2)
throughout = _deciding(_throughout)
all_of = _deciding(_all_of)
is_near = _deciding(_is_near)
is_self_adjoint = _deciding(_is_self_adjoint)


def _real_ball(z: Any) -> Any:
    part = _entrywise(lambda entry: entry.real, z.value) if type(z) is _Precise else _mapped(np.real, z.value)
    return type(z)(part, z.error)


real = _Operation(np.real, _real_ball)
complexified = _Operation(np.complex128, lambda z: z + 0j if type(z) is _Ball else z)
conj = _Operation(np.conj, lambda z: type(z)(_mapped(np.conj, z.value), z.error))


def _folded(join: Callable[[Any, Any], Any], ball: Any, neutral: int) -> Any:
    """The entries on the last axis, joined in pairs until one is left."""
    while (length := _errors(ball).shape[-1]) != 1:
        ball = appended(ball, neutral) if length % 2 or not length else ball
        if length:
            ball = join(_rearranged(lambda a: a[..., ::2], ball), _rearranged(lambda a: a[..., 1::2], ball))
    return entry_at(ball, 0)


def _ball_sum(ball: Any) -> Any:
    if type(ball) is not _Ball:
        return _folded(operator.add, ball, 0)
    return _Ball(_entry_sum(ball.value), _entry_sum(ball.error + 4 * ball.unit * abs(ball.value)))


def _ball_inner(a: Any, b: Any) -> Any:
    if _kind_of((a, b)) is not _Ball:
        return _ball_sum(a * b)
    a, b = _Ball.lift(a), _Ball.lift(b)
    error = _inner(a.error + 4 * a.unit * abs(a.value), abs(b.value)) + a.underflow
    return _Ball(_inner(a.value, b.value), error if type(b.error) is int else error + _inner(abs(a.value), _errors(b)))


def _ball_cumsum(ball: Any) -> Any:
    length = _errors(ball).shape[-1]
    steps = (2**k for k in range(max(length - 1, 0).bit_length()))
    return reduce(lambda total, step: total + padded(sliced(total, 0, length - step), step, 0), steps, ball)


def _reversed_entries(ball: Any) -> Any:
    return _rearranged(lambda entries: entries[..., ::-1], ball)


def _ball_exponentials(vector: Any, other: Any) -> tuple[Any, Any, Any]:
    """A shift, the exponentials of the entries less that, and their sum with that of `other`."""
    top = np.maximum(_as_floats(vector).max(-1), _as_floats(other))
    weights = exp(vector - _per_vector(top))
    alone = np.all(_as_floats(other) == -np.inf)
    return top, weights, entry_sum(weights) + (0 if alone else exp(type(vector).lift(other) - top))


def _ball_logsumexp(vector: Any, other: Any) -> Any:
    top, _, total = _ball_exponentials(vector, other)
    return log(total) + top


def _ball_softmax(vector: Any, other: Any) -> Any:
    _, weights, total = _ball_exponentials(vector, other)
    return weights / per_vector(total)


entry_sum = _Operation(_entry_sum, _ball_sum)
entry_product = _Operation(_product_of, lambda ball: _folded(operator.mul, ball, 1))
inner = _Operation(_inner, _ball_inner)
outer = _Operation(_outer, lambda a, b: per_vector(a) * transposed(per_vector(b)))
sums_to = _Operation(_sums_to, _ball_cumsum)
sums_from = _Operation(_sums_from, lambda ball: _reversed_entries(_ball_cumsum(_reversed_entries(ball))))
logsumexp = _Operation(_logsumexp, _ball_logsumexp)
softmax = _Operation(_softmax, _ball_softmax)
on_simplex = _Operation(_on_simplex, lambda p: p / per_vector(entry_sum(p)))
on_sphere = _Operation(_on_sphere, lambda v: v / per_vector(sqrt(real(inner(conj(v), v)))))
