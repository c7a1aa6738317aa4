"""Draws from the laws of the table of array integrals. `batch` is the shape before a value's own axes."""

from typing import Any

import numpy as np

from symfam.runtime.linalg.algebra import _cholesky, _inner, _lu_inverse, _matvec, _on_sphere, _triangular_inverse


def _spread_over(shape: tuple[int, ...], *values: Any) -> list[Any]:
    return [np.broadcast_to(value, shape) if np.ndim(value) else np.float64(value) for value in values]


def _noise(rng: Any, shape: tuple[int, ...], is_complex: bool) -> Any:
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape) if is_complex else rng.standard_normal(shape)


def _kept_definite(matrix: Any) -> Any:
    """A product of roots may be singular in floats, so its diagonal gains a few roundings."""
    d = matrix.shape[-1]
    raised = matrix.copy()
    raised.real[..., range(d), range(d)] *= 1 + 1e-15 * d
    return raised


def _colouring(precision: Any) -> Any:
    """C with C C* = inv(precision). One that was drawn may be singular in floats, and gains a few roundings."""
    if np.isnan(lower := _cholesky(precision)).any():
        lower = np.where(np.isnan(lower), _cholesky(_kept_definite(1.0 * precision)), lower)
    return _triangular_inverse(lower).conj().mT


def _checked_colouring(precision: Any) -> Any:
    """In some direction, the relative error of the variance is a rounding of the summed variance inflation factors."""
    colouring = _triangular_inverse(_cholesky(precision)).conj().mT
    inflation = (abs(colouring * np.sqrt(precision.diagonal(0, -2, -1).real)[..., None]) ** 2).sum((-2, -1))
    if not np.all(inflation < 1e13):
        raise ValueError("No draws can be made in float64: these parameters give a matrix too close to singular")
    return colouring


def _normal_vectors(rng: Any, shape: tuple[int, ...], mean: Any, colouring: Any) -> Any:
    return mean + _matvec(colouring, _noise(rng, shape, np.iscomplexobj(mean)))


def _normal_entries(rng: Any, shape: tuple[int, ...], mean: Any, precision: Any) -> Any:
    return mean + _noise(rng, shape, np.iscomplexobj(mean)) / np.sqrt(precision)


def _normal_matrices(rng: Any, shape: tuple[int, ...], mean: Any, rows: Any, columns: Any) -> Any:
    return mean + rows @ _noise(rng, shape, np.iscomplexobj(mean)) @ columns.conj().mT


def _improper_normals(rng: Any, shape: tuple[int, ...], mean: Any, variance: Any, pseudo: Any) -> Any:
    along, across = (np.sqrt((variance + side * abs(pseudo)) / 2) * rng.standard_normal(shape) for side in (1, -1))
    return mean + (along + 1j * across) * np.exp(0.5j * np.angle(pseudo))


def _bartlett(rng: Any, shape: tuple[int, ...], a: Any, is_complex: bool = False) -> Any:
    """The triangular root of a standard Wishart matrix."""
    d = shape[-1]
    lower = np.tril(_noise(rng, shape, is_complex), -1) / np.sqrt(2)
    squares = rng.standard_gamma(np.asarray(a)[..., None] - np.arange(d) / (2 - is_complex), shape[:-1])
    lower[..., range(d), range(d)] = np.sqrt(np.maximum(squares, 5e-324))
    return lower


def _wisharts(rng: Any, shape: tuple[int, ...], a: Any, colouring: Any) -> Any:
    root = colouring @ _bartlett(rng, shape, a, np.iscomplexobj(colouring))
    return _kept_definite(root @ root.conj().mT)


def _correlations(rng: Any, shape: tuple[int, ...], a: Any) -> Any:
    root = _on_sphere(_bartlett(rng, shape, a))
    return np.where(np.eye(shape[-1], dtype=bool), 1, root @ root.mT / (1 + 1e-15 * shape[-1]))


def _symmetric_normals(rng: Any, shape: tuple[int, ...], mean: Any, precision: Any) -> Any:
    noise = rng.standard_normal(shape)
    return mean + (noise + noise.mT) / np.sqrt(4 * np.asarray(precision))[..., None, None]


def _inverse_wisharts(rng: Any, shape: tuple[int, ...], a: Any, colouring: Any) -> Any:
    """The root is inverted, since the Wishart matrix itself may be singular in floats."""
    lower = _bartlett(rng, shape, a, np.iscomplexobj(colouring))
    last, lower[..., -1, -1] = lower[..., -1, -1:].copy(), 1  # It alone can be tiny enough for an overflow.
    root = _triangular_inverse(lower) @ _lu_inverse(colouring)
    root[..., -1, :] /= last
    return _kept_definite(root.conj().mT @ root)


def _log_gammas(rng: Any, shape: tuple[int, ...], a: Any) -> Any:
    """Logarithms of gamma draws, which for a small shape would themselves underflow."""
    return np.log(rng.standard_gamma(a + 1, shape)) - rng.standard_exponential(shape) / a


def _shares_from_logs(logs: Any) -> Any:
    weights = np.exp(logs - logs.max(-1, keepdims=True))
    return np.maximum(weights / weights.sum(-1, keepdims=True), 5e-324)


def _dirichlets(rng: Any, shape: tuple[int, ...], a: Any) -> Any:
    return _shares_from_logs(_log_gammas(rng, shape, a))


def _broken_sticks(rng: Any, shape: tuple[int, ...], a: Any, b: Any) -> Any:
    taken, left = (_log_gammas(rng, (*shape[:-1], shape[-1] - 1), each) for each in (a, b))
    whole, logs = np.logaddexp(taken, left), np.zeros(shape)
    logs[..., :-1] = taken - whole
    logs[..., 1:] += np.cumsum(left - whole, -1)
    return _shares_from_logs(logs)


def _multinomials(rng: Any, shape: tuple[int, ...], n: Any, p: Any) -> Any:
    if np.any(n > 2**62):
        raise ValueError("Counts are drawn for at most 2**62 trials")
    return rng.multinomial(np.asarray(n, np.int64), p / p.sum(-1, keepdims=True), shape[:-1])


def _directions(rng: Any, shape: tuple[int, ...], b: Any) -> Any:
    """Unit vectors with density proportional to exp(b . x), by Wood's rejection method for the cosine."""
    if np.iscomplexobj(b):
        parts = _directions(rng, (*shape[:-1], 2 * shape[-1]), np.concatenate([b.real, b.imag], -1))
        return parts[..., : shape[-1]] + 1j * parts[..., shape[-1] :]
    b, freedom = np.broadcast_to(b, shape).reshape(-1, shape[-1]), shape[-1] - 1
    kappa = np.hypot.reduce(abs(b), -1)
    axis = np.where(kappa[:, None] > 0, b / kappa[:, None], np.eye(1, shape[-1]))
    if not freedom:
        return np.where(rng.logistic(size=b.shape) < 2 * b, 1.0, -1.0).reshape(shape)
    # Everything is in 1 - cosine, which is tiny when kappa is large.
    ratio, gap, open_rows = freedom / (2 * kappa + np.hypot(2 * kappa, freedom)), np.empty(len(b)), np.arange(len(b))
    while len(open_rows):
        t, z = ratio[open_rows], rng.beta(freedom / 2, freedom / 2, len(open_rows))
        at_mode, tried = 2 * t / (1 + t), 2 * t * z / (1 - (1 - t) * z)
        log_ratio = np.log((at_mode + tried - at_mode * tried) / (at_mode * (2 - at_mode)))
        gap[open_rows] = tried
        open_rows = open_rows[
            kappa[open_rows] * (at_mode - tried) + freedom * log_ratio < -rng.standard_exponential(len(z))
        ]
    across = rng.standard_normal(b.shape)
    across -= _inner(across, axis)[:, None] * axis
    across *= np.sqrt(gap * (2 - gap) / _inner(across, across))[:, None]
    return _on_sphere(across + (1 - gap)[:, None] * axis).reshape(shape)


def _coins(rng: Any, shape: tuple[int, ...], log_odds: Any, low: Any, high: Any) -> Any:
    return np.where(rng.logistic(size=shape) < log_odds, high, low)
