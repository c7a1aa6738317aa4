"""Linear algebra on the last one or two axes of batched arrays. A matrix that cannot be factored gives NaN."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

# How far a sum or a length may be from 1, and a matrix from symmetric, in any type of float.
_SLACK = 1e-6
# What is no further off than this needs no projecting.
_ROUNDING = 4e-15
# Elimination in fractions takes milliseconds up to this size.
_MOST_ROWS_IN_FRACTIONS = 16


def _per_vector(scalar: Any) -> Any:
    return np.asarray(scalar)[..., None]


def _per_matrix(scalar: Any) -> Any:
    return np.asarray(scalar)[..., None, None]


def _unrolled(matrix: Any) -> Any:
    return matrix.reshape(*matrix.shape[:-2], matrix.shape[-2] * matrix.shape[-1])


def _inner(a: Any, b: Any) -> Any:
    """The sum of a * b over the last axis."""
    if b.ndim == 1:
        return a.dot(b) if a.ndim == 1 else a @ b
    if a.ndim == 1:
        return b @ a
    return np.vecdot(a, b) if a.shape[-1] > 32 and a.dtype.kind == "f" else np.einsum("...i,...i->...", a, b)


@lru_cache(maxsize=8)
def _ones_of(length: int) -> Any:
    return np.ones(length)


def _entry_sum(a: Any) -> Any:
    """A product with ones is the quickest sum, but for one long vector it is also the least accurate."""
    if a.ndim > 1:
        return a @ _ones_of(a.shape[-1])
    return a.dot(_ones_of(len(a))) if len(a) <= 1024 else np.add.reduce(a)


def _outer(a: Any, b: Any) -> Any:
    return a[..., :, None] * b[..., None, :]


def _matvec(matrix: Any, vector: Any) -> Any:
    if matrix.ndim == vector.ndim == 2:
        return (matrix @ vector.T).T if vector.flags.f_contiguous else vector @ matrix.T
    return vector @ matrix.T if matrix.ndim == 2 else (matrix @ vector[..., None])[..., 0]


def _diagonal_of(matrix: Any) -> Any:
    return matrix.diagonal(0, -2, -1)


def _diagonal_matrix(vector: Any) -> Any:
    return np.where(np.eye(vector.shape[-1], dtype=bool), vector[..., None], 0)


def _entry_at(vector: Any, index: int) -> Any:
    return vector[..., index][()]


def _sliced(vector: Any, start: int, stop: int) -> Any:
    return vector[..., start:stop]


def _padded(vector: Any, before: int, after: int) -> Any:
    return np.pad(vector, [(0, 0)] * (vector.ndim - 1) + [(before, after)])


def _appended(vector: Any, entry: Any) -> Any:
    batch = np.broadcast_shapes(vector.shape[:-1], np.shape(entry))
    return np.concatenate(
        [np.broadcast_to(part, (*batch, part.shape[-1])) for part in (vector, _per_vector(entry))], -1
    )


def _sums_from(vector: Any) -> Any:
    """Each entry plus all the later ones."""
    return np.cumsum(vector[..., ::-1], -1)[..., ::-1]


def _logsumexp(vector: Any, other: Any) -> Any:
    """log(sum(exp(vector)) + exp(other))"""
    top = vector.max(-1)
    return np.logaddexp(top + np.log(_entry_sum(np.exp(vector - _per_vector(top)))), other)


def _softmax(vector: Any, other: Any) -> Any:
    """exp(vector) / (sum(exp(vector)) + exp(other))"""
    top = np.maximum(vector.max(-1), other)
    weights = np.exp(vector - _per_vector(top))
    return weights / _per_vector(_entry_sum(weights) + np.exp(other - top))


def _nan_where_refused(function: Callable[[Any], Any], matrices: Any) -> Any:
    """NumPy refuses a whole batch for the sake of one matrix, so a refused batch is halved."""
    try:
        return function(matrices)
    except np.linalg.LinAlgError:
        flat = matrices.reshape(-1, *matrices.shape[-2:])
        if len(flat) == 1:
            return np.full_like(matrices, np.nan)
        halves = [_nan_where_refused(function, half) for half in np.array_split(flat, 2)]
        return np.concatenate(halves).reshape(matrices.shape)


def _cholesky(matrix: Any) -> Any:
    """The lower triangular L with L L* = matrix."""
    if matrix.ndim > 2:
        return _nan_where_refused(np.linalg.cholesky, matrix)
    lower, failed = (lapack.zpotrf if matrix.dtype.kind == "c" else lapack.dpotrf)(matrix, True)
    return np.full_like(lower, np.nan) if failed else lower


def _cholesky_logdet(lower: Any) -> Any:
    return 2 * _entry_sum(np.log(_diagonal_of(lower).real))


def _triangular_inverse(lower: Any) -> Any:
    if lower.ndim > 2:
        return _lu_inverse(lower)
    return (lapack.ztrtri if lower.dtype.kind == "c" else lapack.dtrtri)(lower, lower=True)[0]


def _whitened(lower: Any, vector: Any) -> Any:
    """inv(L) @ vector. For many vectors, one product with the inverse factor is the faster solve."""
    if lower.ndim == 2 and vector.ndim == 1 and lower.dtype.kind == vector.dtype.kind == "f":
        return lapack.dtrtrs(lower, vector, lower=True)[0]
    if lower.ndim == vector.ndim == 2 and len(lower) > 32 and lower.dtype.kind == vector.dtype.kind == "f":
        return blas.dtrmm(1.0, _triangular_inverse(lower), vector.T, lower=True).T
    return _matvec(_triangular_inverse(lower), vector)


def _mahalanobis(lower: Any, vector: Any) -> Any:
    """vector* inv(L L*) vector"""
    white = _whitened(lower, vector)
    return _inner(white, white) if white.dtype.kind == "f" else _inner(white.conj(), white).real


def _cholesky_solve(lower: Any, vector: Any) -> Any:
    if lower.ndim == 2 and vector.ndim == 1 and lower.dtype.kind == vector.dtype.kind == "f":
        return lapack.dpotrs(lower, vector, lower=True)[0]
    inverse = _triangular_inverse(lower)
    return _matvec(inverse.conj().mT, _matvec(inverse, vector))


def _cholesky_inverse(lower: Any) -> Any:
    inverse = _triangular_inverse(lower)
    return inverse.conj().mT @ inverse


def _lu_inverse(matrix: Any) -> Any:
    return _nan_where_refused(np.linalg.inv, matrix)


def _lu_logdet(matrix: Any) -> Any:
    return np.linalg.slogdet(matrix)[1]


def _throughout(holds: Any, axes: int) -> Any:
    """For each value in a batch, whether all its entries hold; just True where the whole batch does."""
    if holds is np.True_ or np.count_nonzero(holds) == np.size(holds):
        return True
    return np.all(holds, tuple(range(-axes, 0)))


def _all_of(*conditions: Any) -> Any:
    holds = True
    for condition in conditions:
        if condition is not True and condition is not np.True_:
            holds = holds & _throughout(np.asarray(condition), 0)
    return holds


def _is_near(value: Any, target: Any, axes: int, slack: float = _SLACK) -> Any:
    return _throughout(abs(value - target) <= slack, axes)


def _is_factored(lower: Any, matrix: Any) -> Any:
    """Whether the matrix is positive definite. Where a pivot of a small real one is near rounding, fractions decide."""
    holds = np.array(lower[..., -1, -1].real > 0)
    is_small = lower.dtype.kind == "f" and lower.shape[-1] <= _MOST_ROWS_IN_FRACTIONS
    if is_small and np.count_nonzero(faint := _diagonal_of(lower) ** 2 < 1e-8 * _diagonal_of(matrix)):
        for index in map(tuple, np.argwhere(holds & faint.any(-1) & np.isfinite(matrix).all((-2, -1)))):
            rest = np.frompyfunc(Fraction, 1, 1)(np.tril(matrix[index]) + np.tril(matrix[index], -1).T)
            while rest.size and rest[0, 0] > 0:
                rest = rest[1:, 1:] - _outer(rest[1:, 0], rest[0, 1:] / rest[0, 0])
            holds[index] = not rest.size
    return _throughout(holds[()], 0)


def _is_self_adjoint(matrix: Any, slack: float = _SLACK) -> Any:
    mirrored = matrix.mT if matrix.dtype.kind == "f" else matrix.conj().mT
    if not np.count_nonzero(matrix != mirrored):
        return True
    scale = np.sqrt(abs(_diagonal_of(matrix)))
    return _throughout(abs(matrix - mirrored) <= slack * _outer(scale, scale), 2)


def _on_simplex(shares: Any) -> Any:
    return shares / _per_vector(_entry_sum(shares))


def _on_sphere(vector: Any) -> Any:
    return vector / _per_vector(np.sqrt(_inner(vector.conj(), vector).real))


def _with_axes(value: Any, *sizes: int) -> Any:
    """A value that does not vary along some of its own axes, repeated along them."""
    return np.broadcast_to(value, np.broadcast_shapes(np.shape(value), sizes))


@lru_cache(maxsize=8)
def _probes(size: int) -> Any:
    return np.random.default_rng(0).standard_normal((4, size)).T / 2


def _probed_trace(lower: Any, roots: Any) -> float:
    """One probe at a time: a joint solve wakes SciPy's threads, which then fight NumPy's for milliseconds."""
    by_rows = not lower.flags.f_contiguous  # BLAS would copy such a matrix, but not its transpose.
    stored = lower.T if by_rows else lower
    white = (blas.dtrsv(stored, probe, lower=not by_rows, trans=by_rows) for probe in (roots * _probes(len(lower))).T)
    return sum(solved.dot(solved) for solved in white)


def _condition(lower: Any, matrix: Any) -> float:
    """The size of the inverse of the matrix L L*, once that is scaled to a unit diagonal; the largest in a batch.

    The least eigenvalue of such a matrix exceeds its determinant over e. Where that says too little, the trace of the
    inverse is found; for a large matrix it is estimated, from a few fixed random vectors (Hutchinson).
    """
    size, diagonal = lower.shape[-1], matrix.diagonal(0, -2, -1).real
    if size > 16 and lower.dtype.kind == "f":
        roots = np.sqrt(diagonal)[..., None]
        if lower.ndim == 2:
            return _probed_trace(lower, roots)
        white = roots * _probes(size)
        for k in range(size):  # Forward substitution, in the whole batch at once.
            known = lower[..., k : k + 1, :k] @ white[..., :k, :]
            white[..., k, :] = (white[..., k, :] - known[..., 0, :]) / lower[..., k, k, None]
        return _inner(_unrolled(white), _unrolled(white)).max()
    if lower.ndim == 2:
        determinant = 1.0
        for root, entry in zip(lower.diagonal().real.tolist(), diagonal.tolist(), strict=True):
            determinant *= root * root / entry
        if determinant > 0.01:
            return math.e / determinant
    doubtful = ~(_entry_sum(np.log(_diagonal_of(lower).real ** 2 / diagonal)) > math.log(0.01))
    inverse = abs(_triangular_inverse(lower[doubtful])) ** 2
    return _entry_sum(_matvec(inverse, diagonal[doubtful])).max(initial=100 * math.e)


def _product_of(vector: Any) -> Any:
    return np.prod(vector, -1)


def _sums_to(vector: Any) -> Any:
    """Each entry plus all the earlier ones."""
    return np.cumsum(vector, -1)
