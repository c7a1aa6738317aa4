"""Products and factorizations of matrices of balls.

A strict bound would grow with the size far beyond the true error. So the many errors that meet in one entry of a
product are taken as independent, and add up in their squares.
"""

import math
import operator
from functools import cached_property, reduce
from typing import Any

import numpy as np

from symfam.runtime.linalg.algebra import (
    _cholesky,
    _cholesky_inverse,
    _cholesky_logdet,
    _cholesky_solve,
    _is_factored,
    _lu_inverse,
    _lu_logdet,
    _mahalanobis,
    _matvec,
    _outer,
    _padded,
    _triangular_inverse,
    _unrolled,
)
from symfam.runtime.linalg.entries import (
    _as_floats,
    _errors,
    _mapped,
    _Operation,
    conj,
    diagonal_of,
    entry_at,
    entry_sum,
    inner,
    per_vector,
    real,
    transposed,
)
from symfam.runtime.precision.balls import _Ball, _kind_of, _mpmath, _Precise
from symfam.runtime.precision.double_double import _Double
from symfam.runtime.precision.functions import exp, log, sqrt

# Work on larger matrices would take minutes: in mpmath at up to 256 bits, and in double-double.
_MOST_ROWS_IN_MPMATH = 128
_MOST_ROWS_IN_DOUBLE_DOUBLE = 1000
# So many products fit in the cache. Summing fewer than the second number in pairs gains nothing over a loop.
_TERMS_AT_ONCE = 2**17
_FEWEST_AT_ONCE = 64


def _require_affordable(ball: Any) -> None:
    most = _MOST_ROWS_IN_DOUBLE_DOUBLE
    if type(ball) is _Precise:
        most = _MOST_ROWS_IN_MPMATH * 16 // math.isqrt(max(_mpmath().prec, 256))
    if type(ball) is not _Ball and min(_errors(ball).shape[-2:]) > most:
        raise ValueError(
            f"Ten digits of this result would take more precision than matrices of over {most} rows are given: "
            "a matrix is too close to singular, or large terms cancel"
        )


def _in_quadrature(a: Any, b: Any) -> Any:
    """sqrt(a**2 @ b**2) for sizes of any magnitude. What would underflow is counted as larger than it is."""
    rows, columns = a.max(-1, keepdims=True, initial=0), b.max(-2, keepdims=True, initial=0)
    a, b = ((m / np.where(top > 0, top, 1)).astype(float) + 1e-70 for m, top in ((a, rows), (b, columns)))
    return np.sqrt(a**2 @ b**2) * rows * columns


def _at(value: Any, *index: Any) -> Any:
    return _mapped(lambda entries: entries[..., *index], value)


def _double_product(a: Any, b: Any) -> _Double:
    """The center of a @ b, a term at a time. A small result with long sums takes many terms at once."""
    whole, length = slice(None), _errors(a).shape[-1]
    step = _TERMS_AT_ONCE * length**2 // max(_errors(a).size * _errors(b).size, 1)
    if min(step, length) < _FEWEST_AT_ONCE:
        return reduce(operator.add, (_at(a.value, whole, [k]) * _at(b.value, [k], whole) for k in range(length)))
    columns, parts = transposed(b).value, (slice(k, k + step) for k in range(0, length, step))
    terms = (_at(a.value, whole, None, part) * _at(columns, None, whole, part) for part in parts)
    return reduce(operator.add, (entry_sum(type(a)(each)).value for each in terms))


def _ball_product(a: Any, b: Any) -> Any:
    a, b = map(_kind_of((a, b)).lift, (a, b))
    _require_affordable(min(a, b, key=lambda ball: min(_errors(ball).shape[-2:])))
    value = _double_product(a, b) if isinstance(a.value, _Double) else a.value @ b.value
    error = _in_quadrature(abs(a.value), abs(b.value) * (4 * b.unit) + b.error) + a.underflow
    return type(a)(value, error if type(a.error) is int else error + _in_quadrature(_errors(a), abs(b.value)))


def _ball_matvec(matrix: Any, vector: Any) -> Any:
    matrix, vector = map(_kind_of((matrix, vector)).lift, (matrix, vector))
    if _errors(matrix).ndim == 2 <= _errors(vector).ndim:
        return _ball_product(vector, transposed(matrix))
    return entry_at(_ball_product(matrix, per_vector(vector)), 0)


def _adjoint(matrix: Any) -> Any:
    return conj(transposed(matrix))


def _eliminated(matrix: Any) -> tuple[Any, Any]:
    """The centers of Cholesky's L and of its inverse, in more digits than floats: row operations on [matrix, I]."""
    kind, size = type(matrix), _errors(matrix).shape[-1]
    identity = kind.lift(np.broadcast_to(np.eye(size), _errors(matrix).shape)).value
    work, rows = _mapped(lambda *both: np.concatenate(both, -1), matrix.value, identity), []
    for k in range(size):
        # Only the columns from the pivot to the identity's k-th entry are not zero.
        live = _mapped(lambda entries: entries[..., : size + 1], work)
        pivot = sqrt(real(kind(_at(live, slice(1), slice(1))))).value
        row = kind.divide(_at(live, slice(1), slice(None)), pivot)
        column = _mapped(lambda entries, k=k: np.conj(entries[..., 1 : size - k]).mT, row)
        rest = _at(live, slice(1, None), slice(1, None)) - column * _at(row, slice(None), slice(1, None))
        work = _mapped(lambda a, b: np.concatenate([a, b[..., 1:, size + 1 :]], -1), rest, work)
        rows.append(_mapped(lambda entries, k=k: _padded(entries, k, size - 1 - k), row))
    both = _mapped(lambda *parts: np.concatenate(parts, -2), *rows)
    return _mapped(lambda a: np.conj(a[..., :size]).mT, both), _at(both, slice(size, None))


class _Factored:
    """Cholesky's factor of a ball, and its inverse. They count as exact for a matrix that is off by `error`."""

    def __init__(self, matrix: Any) -> None:
        _require_affordable(matrix)
        kind = type(matrix)
        if kind is _Ball:
            factors = (lower := _cholesky(matrix.value)), _triangular_inverse(lower)
        else:
            factors = _eliminated(matrix)
        self.lower, self.whitening = map(kind, factors)
        roots = abs(diagonal_of(matrix).value) ** 0.5
        self.error = _outer(roots, roots) * (2 * matrix.unit) + matrix.error

    @cached_property
    def inverse(self) -> Any:
        product = _ball_product(_adjoint(self.whitening), self.whitening)
        size = abs(product.value)
        return type(product)(product.value, product.error + _in_quadrature(_in_quadrature(size, self.error), size))

    def logdet(self) -> Any:
        total = 2 * entry_sum(log(real(diagonal_of(self.lower))))
        moved = _in_quadrature(_unrolled(abs(self.inverse.value))[..., None, :], _unrolled(self.error)[..., None])
        return type(total)(total.value, total.error + moved[..., 0, 0][()])

    def residual(self, solution: Any) -> Any:
        """How far the right side may be from the one that this solves exactly."""
        return _sizes_through(self.error, abs(solution.value))

    def solve(self, vector: Any) -> Any:
        vector = _kind_of((self.lower, vector)).lift(vector)
        found = _ball_matvec(_adjoint(self.whitening), _ball_matvec(self.whitening, type(vector)(vector.value)))
        moved = _sizes_through(abs(type(found).lift(self.inverse).value), self.residual(found) + vector.error)
        return type(found)(found.value, found.error + moved)

    def mahalanobis(self, vector: Any) -> Any:
        white = _ball_matvec(self.whitening, vector)
        total, solution = real(inner(conj(white), white)), _ball_matvec(_adjoint(self.whitening), white)
        moved = _sizes_through(abs(solution.value)[..., None, :], self.residual(solution))
        return type(total)(total.value, total.error + moved[..., 0][()])


def _sizes_through(matrix: Any, vector: Any) -> Any:
    if matrix.ndim == 2 <= vector.ndim:
        return _in_quadrature(vector, matrix.mT)
    return _in_quadrature(matrix, vector[..., None])[..., 0]


def _on_factor(plain: Any, on_factored: Any) -> _Operation:
    """An operation whose first argument is a factor. That is plain if the matrix holds nothing but numbers."""

    def on_balls(factor: Any, *others: Any) -> Any:
        known = isinstance(factor, _Factored)
        return on_factored(factor if known else _Factored(_kind_of(others).lift(factor @ factor.conj().mT)), *others)

    return _Operation(plain, on_balls)


def _gram(matrix: Any) -> _Factored:
    """Any square matrix M is inverted through M* M. That doubles the digits needed, which the bounds then show."""
    return _Factored(_ball_product(_adjoint(matrix), matrix))


def _ball_inverse(matrix: Any) -> Any:
    """The rows are first brought to one size, since M* M would lose a small one. The sizes of columns do not count."""
    sizes = np.nan_to_num(abs(_as_floats(matrix)))
    powers = np.frexp((sizes / sizes.max(-2, keepdims=True, initial=1e-300)).max(-1, keepdims=True, initial=0))[1]
    scales = type(matrix).lift(np.ldexp(1.0, -powers.clip(-1000, 1000)))
    level = matrix * scales
    return _ball_product(_gram(level).inverse, _adjoint(level)) * transposed(scales)


def _ball_determinant(matrix: Any) -> Any:
    return exp(_gram(matrix).logdet() / 2) * np.linalg.slogdet(_as_floats(matrix))[0]


matmul = _Operation(np.matmul, _ball_product)
matvec = _Operation(_matvec, _ball_matvec)
cholesky = _Operation(_cholesky, _Factored)
is_factored = _on_factor(_is_factored, lambda factor, matrix: _is_factored(*map(_as_floats, (factor.lower, matrix))))
cholesky_logdet = _on_factor(_cholesky_logdet, _Factored.logdet)
cholesky_inverse = _on_factor(_cholesky_inverse, lambda factor: factor.inverse)
cholesky_solve = _on_factor(_cholesky_solve, _Factored.solve)
mahalanobis = _on_factor(_mahalanobis, _Factored.mahalanobis)
lu_inverse = _Operation(_lu_inverse, _ball_inverse)
lu_logdet = _Operation(_lu_logdet, lambda matrix: _gram(matrix).logdet() / 2)
determinant = _Operation(np.linalg.det, _ball_determinant)
