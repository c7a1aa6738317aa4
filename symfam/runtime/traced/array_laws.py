"""Draws from the laws of the table of array integrals. A `shape` has the batch and then a value's own axes."""

from typing import Any

from symfam.runtime.frameworks.on_jax import _arange, _frozen, _is_complex, _number, _Stream, xp
from symfam.runtime.traced.arrays import (
    _side_by_side,
    _triangular_inverse,
    cholesky,
    conj,
    diagonal_matrix,
    diagonal_of,
    eye,
    inner,
    lu_inverse,
    matmul,
    matvec,
    on_sphere,
    padded,
    per_matrix,
    per_vector,
    real,
    softmax,
    sums_to,
    triangle,
)
from symfam.runtime.traced.functions import _if_sound, exp, expit, expm1, log, logaddexp, sqrt, where
from symfam.runtime.traced.laws import _log_gammas, _positive
from symfam.runtime.traced.quadrature import _Range
from symfam.runtime.traced.tables import _quantiles


def _spread_over(shape: tuple[int, ...], *values: Any) -> tuple[Any, ...]:
    return values


def _noise(rng: _Stream, shape: Any, mean: Any) -> Any:
    return rng.normal(shape) + 1j * rng.normal(shape) if _is_complex(mean) else rng.normal(shape)


def _colouring(precision: Any) -> Any:
    """C with C C* = inv(precision)"""
    return conj(_triangular_inverse(cholesky(precision))).mT


def _checked_colouring(precision: Any) -> Any:
    """NaN where rounding decides the variance in some direction, as the variance inflation factors show."""
    colouring = _colouring(precision)
    inflation = (abs(_frozen(colouring)) ** 2).sum(-1) * real(diagonal_of(_frozen(precision)))
    return _if_sound(per_matrix(inflation.sum(-1) * float(xp.finfo(inflation.dtype).eps) < 0.1), colouring)


def _normal_vectors(rng: _Stream, shape: Any, mean: Any, colouring: Any) -> Any:
    return mean + matvec(colouring, _noise(rng, shape, mean))


def _normal_entries(rng: _Stream, shape: Any, mean: Any, precision: Any) -> Any:
    return mean + _noise(rng, shape, mean) * precision**-0.5


def _normal_matrices(rng: _Stream, shape: Any, mean: Any, rows: Any, columns: Any) -> Any:
    return mean + matmul(matmul(rows, _noise(rng, shape, mean)), conj(columns).mT)


def _improper_normals(rng: _Stream, shape: Any, mean: Any, variance: Any, pseudo: Any) -> Any:
    """a z + b conj(z) for a circular z, which is smooth where the pseudo-variance vanishes."""
    a = sqrt((real(variance) + sqrt(real(variance**2 - pseudo * conj(pseudo)))) / 2)
    z = (rng.normal(shape) + 1j * rng.normal(shape)) * 0.5**0.5
    return mean + a * z + pseudo / (2 * a) * conj(z)


def _bartlett(rng: _Stream, shape: Any, a: Any, like: Any) -> Any:
    """The triangular root of a standard Wishart matrix."""
    size = shape[-1]
    squares = rng.gamma(
        shape[:-1], per_vector(_number(rng.like, a)) - _arange(rng.like, size) / (2 - _is_complex(like))
    )
    below = _noise(rng, shape, like) * 0.5**0.5 * (triangle(rng.like, size) - eye(rng.like, size))
    return below + diagonal_matrix(sqrt(_positive(squares)))


def _gram(root: Any) -> Any:
    """root root*, with the entries off the diagonal shrunk by what rounding may add, so that it stays definite."""
    size, product = root.shape[-1], root @ conj(root).mT
    return where(eye(root, size) > 0, product, product * (1 - 2 * size * float(xp.finfo(real(root).dtype).eps)))


def _wisharts(rng: _Stream, shape: Any, a: Any, colouring: Any) -> Any:
    return _gram(colouring @ _bartlett(rng, shape, a, colouring))


def _correlations(rng: _Stream, shape: Any, a: Any) -> Any:
    root = on_sphere(_bartlett(rng, shape, a, rng.like))
    return where(eye(root, shape[-1]) > 0, 1, _gram(root))


def _symmetric_normals(rng: _Stream, shape: Any, mean: Any, precision: Any) -> Any:
    noise = rng.normal(shape)
    return mean + (noise + noise.mT) * per_matrix(_number(noise, 4 * precision)) ** -0.5


def _inverse_wisharts(rng: _Stream, shape: Any, a: Any, colouring: Any) -> Any:
    root = _triangular_inverse(_bartlett(rng, shape, a, colouring)) @ lu_inverse(colouring)
    return _gram(conj(root).mT)


def _dirichlets(rng: _Stream, shape: Any, a: Any) -> Any:
    return _positive(softmax(_log_gammas(rng, shape, a), -xp.inf))


def _broken_sticks(rng: _Stream, shape: Any, a: Any, b: Any) -> Any:
    taken, left = (_log_gammas(rng, (*shape[:-1], shape[-1] - 1), each) for each in (a, b))
    whole = logaddexp(taken, left)
    return _positive(exp(padded(taken - whole, 0, 1) + padded(sums_to(left - whole), 1, 0)))


def _multinomials(rng: _Stream, shape: Any, n: Any, p: Any) -> Any:
    """The trials are shared between two halves of the outcomes, and so on within each half."""
    depth = (shape[-1] - 1).bit_length()
    p, counts = padded(_frozen(p), 0, 2**depth - shape[-1]), per_vector(_frozen(_number(p, n)))
    for level in range(depth):
        halves = p.reshape(*p.shape[:-1], 2**level, 2, -1).sum(-1)
        first = rng.binomial((*shape[:-1], 2**level), counts, halves[..., 0] / _positive(halves.sum(-1)))
        counts = xp.stack([first, counts - first], -1).reshape(*shape[:-1], -1)
    return counts[..., : shape[-1]]


def _directions(rng: _Stream, shape: Any, b: Any) -> Any:
    """Unit vectors with density proportional to exp(b . x). The angle from b comes from a table."""
    if _is_complex(b):
        parts = _directions(rng, (*shape[:-1], 2 * shape[-1]), _side_by_side(real(b), real(-1j * b)))
        return parts[..., : shape[-1]] + 1j * parts[..., shape[-1] :]
    if shape[-1] == 1:
        return _coins(rng, shape, 2 * b, -1, 1)
    b = where(per_vector(inner(b, b) > 1e-30), b, b - _frozen(b) + 1e-15 * eye(b, 1, shape[-1])[0])
    kappa, power = sqrt(inner(b, b)), shape[-1] - 2

    def log_kernel(t: Any) -> Any:
        return power * log(xp.sin(t)) - 2 * kappa * xp.sin(t / 2) ** 2

    angle = per_vector(_quantiles(log_kernel, _Range(0, xp.pi), xp.zeros_like(_frozen(kappa)), rng.uniform(shape[:-1])))
    axis, across = b / per_vector(kappa), rng.normal(shape)
    # The axis turns at a rate of 1 / kappa. Turning each draw at a rate of 1 / density leaves the law as it is, so to
    # subtract that keeps the derivative unbiased, and bounded as kappa goes to zero.
    rate = where(per_vector(kappa) < 1, -expm1(-per_vector(kappa) * xp.cos(angle)), 1)
    axis = _frozen(axis) + _frozen(rate) * (axis - _frozen(axis))
    for _ in range(2):  # Noise that lies nearly along the axis cancels, and leaves its rounding there.
        across = across - per_vector(inner(across, axis)) * axis
    return xp.cos(angle) * axis + xp.sin(angle) * across / per_vector(sqrt(inner(across, across)))


def _coins(rng: _Stream, shape: Any, log_odds: Any, low: Any, high: Any) -> Any:
    return where(rng.uniform(shape) < expit(log_odds), _number(rng.like, high), low)
