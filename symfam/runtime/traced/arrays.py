"""The operations on vectors and matrices that formulas call. A value's own axes come last."""

import math
from typing import Any

from symfam.runtime.frameworks.on_jax import (
    _arange,
    _frozen,
    _is_complex,
    _lower_factor,
    _lu_inverse,
    _number,
    _triangular_solution,
    gammaln,
    xp,
)
from symfam.runtime.traced.functions import exp, log, logaddexp, polygamma, sqrt, where

real = xp.real
conj = xp.conj
determinant = xp.linalg.det
cholesky = _lower_factor
lu_inverse = _lu_inverse


def complexified(z: Any) -> Any:
    return z + 0j


def ones(like: Any, size: int) -> Any:
    return _arange(like, size) * 0 + 1


def eye(like: Any, rows: int, columns: int | None = None, start: int = 0) -> Any:
    return _number(like, _arange(like, rows)[:, None] + start == _arange(like, rows if columns is None else columns))


def triangle(like: Any, size: int) -> Any:
    return _number(like, _arange(like, size)[:, None] >= _arange(like, size))


def per_vector(scalar: Any) -> Any:
    return scalar[..., None]


def per_matrix(scalar: Any) -> Any:
    return scalar[..., None, None]


def with_axes(value: Any, *sizes: int) -> Any:
    return xp.broadcast_to(value, xp.broadcast_shapes(value.shape, sizes))


def unrolled(matrix: Any) -> Any:
    return matrix.reshape(*matrix.shape[:-2], matrix.shape[-2] * matrix.shape[-1])


def transposed(matrix: Any) -> Any:
    return matrix.mT


def diagonal_of(matrix: Any) -> Any:
    return xp.diagonal(matrix, 0, -2, -1)


def diagonal_matrix(vector: Any) -> Any:
    return where(eye(vector, vector.shape[-1]) > 0, vector[..., None], 0)


def entry_at(vector: Any, index: int) -> Any:
    return vector[..., index]


def sliced(vector: Any, start: int, stop: int) -> Any:
    return vector[..., start:stop]


def _side_by_side(*parts: Any) -> Any:
    batch = xp.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return xp.concatenate([xp.broadcast_to(part, (*batch, part.shape[-1])) for part in parts], -1)


def padded(vector: Any, before: int, after: int) -> Any:
    return _side_by_side(0 * _arange(vector, before), vector, 0 * _arange(vector, after))


def appended(vector: Any, entry: Any) -> Any:
    return _side_by_side(vector, per_vector(entry + _number(vector, 0)))


def entry_sum(vector: Any) -> Any:
    return vector.sum(-1)


def entry_product(vector: Any) -> Any:
    return vector.prod(-1)


def sums_to(vector: Any) -> Any:
    return xp.cumsum(vector, -1)


def sums_from(vector: Any) -> Any:
    return xp.flip(xp.cumsum(xp.flip(vector, (-1,)), -1), (-1,))


def inner(a: Any, b: Any) -> Any:
    return (a * b).sum(-1)


def outer(a: Any, b: Any) -> Any:
    return a[..., :, None] * b[..., None, :]


def _alike(a: Any, b: Any) -> tuple[Any, Any]:
    """PyTorch multiplies no real matrix by a complex one."""
    return (a, b) if _is_complex(a) == _is_complex(b) else (a + 0j, b + 0j)


def matmul(a: Any, b: Any) -> Any:
    return xp.matmul(*_alike(a, b))


def matvec(matrix: Any, vector: Any) -> Any:
    return matmul(vector, matrix.mT) if matrix.ndim == 2 else matmul(matrix, vector[..., None])[..., 0]


def on_simplex(shares: Any) -> Any:
    return shares / per_vector(entry_sum(shares))


def on_sphere(vector: Any) -> Any:
    return vector / per_vector(sqrt(real(inner(conj(vector), vector))))


def logsumexp(vector: Any, other: Any) -> Any:
    """log(sum(exp(vector)) + exp(other))"""
    total = _log_total(xp.moveaxis(vector, -1, 0))
    return total if isinstance(other, float) and other == -math.inf else logaddexp(total, other + 0 * total)


def _log_total(logs: Any) -> Any:
    """Over the first axis."""
    top = _frozen(xp.amax(logs, 0))
    return top + log(exp(logs - top).sum(0))


def softmax(vector: Any, other: Any) -> Any:
    return exp(vector - per_vector(logsumexp(vector, other)))


def _triangular_inverse(lower: Any) -> Any:
    return _triangular_solution(*_alike(lower, eye(lower, lower.shape[-1])))


def _whitened(lower: Any, vector: Any) -> Any:
    """inv(L) @ vector. Many vectors under one matrix take one product."""
    if lower.ndim - 2 < vector.ndim - 1:
        return matvec(_triangular_inverse(lower), vector)
    return _triangular_solution(*_alike(lower, vector[..., None]))[..., 0]


def cholesky_logdet(lower: Any) -> Any:
    return 2 * entry_sum(log(real(diagonal_of(lower))))


def cholesky_inverse(lower: Any) -> Any:
    inverse = _triangular_inverse(lower)
    return conj(inverse).mT @ inverse


def cholesky_solve(lower: Any, vector: Any) -> Any:
    inverse = _triangular_inverse(lower)
    return matvec(conj(inverse).mT, matvec(inverse, vector))


def mahalanobis(lower: Any, vector: Any) -> Any:
    white = _whitened(lower, vector)
    return real(inner(conj(white), white))


def lu_logdet(matrix: Any) -> Any:
    return xp.linalg.slogdet(matrix)[1]


def multigammaln(a: Any, d: int) -> Any:
    return entry_sum(gammaln(per_vector(a) - _arange(a, d) / 2)) + d * (d - 1) / 4 * math.log(math.pi)


def multipolygamma(order: int, a: Any, d: int) -> Any:
    return entry_sum(polygamma(order, per_vector(a) - _arange(a, d) / 2))


def throughout(holds: Any, axes: int) -> Any:
    for _ in range(axes):
        holds = holds.all(-1)
    return holds


def all_of(first: Any, *others: Any) -> Any:
    for condition in others:
        first = first & condition
    return first


def _slack(like: Any) -> float:
    """How far a sum or a length may be from 1, and a matrix from symmetric. A finite difference stays within it."""
    return max(1e-5, 1000 * float(xp.finfo(like.real.dtype).eps))


def is_near(value: Any, target: Any, axes: int) -> Any:
    return throughout(abs(value - target) <= _slack(value), axes)


def is_self_adjoint(matrix: Any) -> Any:
    scale = sqrt(abs(diagonal_of(matrix)))
    return throughout(abs(matrix - conj(matrix).mT) <= _slack(matrix) * outer(scale, scale), 2)


def is_factored(lower: Any, matrix: Any) -> Any:
    return real(lower[..., -1, -1]) > 0
