"""The law on a sphere whose log-density is b . x + x . Q x, in any dimension."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from symfam.runtime.linalg.algebra import _on_sphere, _outer
from symfam.runtime.normalize.contours import _accepted, _contour, _log_acceptance, _saddle_gaps
from symfam.runtime.normalize.rounding import _Inexact, _require_sharp


class _OnSphere:
    """Its statistics are x and x x'. In the eigenvectors of Q, the coordinates y are normal at each node."""

    def __init__(self, b: Any, Q: Any) -> None:
        if not np.isfinite(Q).all():
            raise _Inexact("eta is not finite at these parameters")
        self.values, self.axes = np.linalg.eigh(Q)
        self.pull, size = b @ self.axes, len(b)
        self.rule = rule = _contour(self.values, np.full(size, 0.5), self.pull**2 / 4)
        # Eigenvalues share the rounding of the largest, unless the matrix was diagonal.
        mixed = np.count_nonzero(Q) > np.count_nonzero(Q.diagonal())
        sizes = abs(self.values[-1]) + (abs(self.values).max() if mixed else abs(self.values[:-1]))
        _require_sharp(np.max(sizes / (2 * rule.gaps[:-1] + size), initial=0))
        self.centre, self.variances = self.pull / (2 * rule.gaps), 0.5 / (rule.gaps + rule.offsets[:, None])
        self.shifts = -2 * self.centre * rule.offsets[:, None] * self.variances
        self.log_mass = math.log(2) + np.log(math.pi / rule.gaps).sum() / 2 + rule.log_total
        self.A = self.values[-1] + rule.gaps[-1] + self.pull @ self.centre / 2 + self.log_mass

    def logpdf(self, x: Any) -> Any:
        """As a sum of squares, in which nothing large cancels."""
        return -((x @ self.axes - self.centre) ** 2) @ self.rule.gaps - self.log_mass

    @property
    def entropy(self) -> float:
        return self.log_mass + self.rule.mean(self.variances + self.shifts**2) @ self.rule.gaps

    @cached_property
    def moments(self) -> tuple[list[Any], list[Any]]:
        shift = self.rule.mean(self.shifts)
        spread = np.diag(self.rule.mean(self.variances)) - _outer(shift, shift)
        spread += (self.shifts.T * self.rule.weights @ self.shifts).real if self.pull.any() else 0
        return [self.axes @ (self.centre + shift)], [self._turned_back(spread)]

    @property
    def mean(self) -> list[Any]:
        (mean,), (covariance,) = self.moments
        return [mean, covariance + _outer(mean, mean)]

    def _turned_back(self, matrix: Any) -> Any:
        turned = self.axes @ matrix @ self.axes.T
        return turned / 2 + turned.mT / 2

    def along(self, b: Any, Q: Any) -> list[Any]:
        """The covariances of x and x x' with b . x + x . Q x, for each of some such functions.

        The largest square is 1 less the others, which is used on both sides: its own terms would cancel.
        """
        weights, v, m, each = self.rule.weights, self.variances, self.centre + self.shifts, np.arange(len(self.pull))
        g, G = b @ self.axes, self.axes.T @ Q @ self.axes
        G[:, each, each] -= G[:, -1:, -1]
        moved = m @ G if self.pull.any() else 0
        means = G[:, each, each] @ v.T + ((g[:, None] + moved) * self.shifts).sum(-1)
        means += self.centre @ G @ self.shifts.T
        between = (means - (means @ weights).real[:, None]) * weights
        within = v * (g[:, None] + 2 * moved) * weights[:, None]
        first, second = (within.sum(1) + between @ self.shifts).real, 2 * (v.T * weights @ v).real * G
        second[:, each, each] += (between @ v).real
        if self.pull.any():
            half = (self.shifts.T @ (within + between[..., None] * self.shifts / 2)).real + _outer(self.centre, first)
            second += half + half.mT
        second[:, -1, -1] = -second[:, each[:-1], each[:-1]].sum(-1)
        return [first @ self.axes.T, self._turned_back(second)]

    def draw(self, rng: Any, count: int) -> list[Any]:
        """By rejection. b . x is at most (c + (b . x)**2 / c) / 2, which leaves a quadratic form alone."""
        b, size, values, axes, typical = self.axes @ self.pull, len(self.pull), self.values, self.axes, 1.0
        if tilted := b.any():
            length = np.hypot.reduce(b)
            typical = length * math.sqrt(b / length @ self.mean[1] @ (b / length))
            values, axes = np.linalg.eigh(self._turned_back(np.diag(values)) + _outer(b, b / (2 * typical)))
        gaps = _saddle_gaps(values, np.full(size, 0.5), np.zeros(size))

        def propose(trials: int) -> Any:
            y = _on_sphere(rng.standard_normal((trials, size)) / np.sqrt(gaps))
            log_ratio = _log_acceptance(y * y, gaps, size / 2)
            log_ratio -= (y @ (b @ axes) - typical) ** 2 / (2 * typical) if tilted else 0
            return y[log_ratio > -rng.standard_exponential(trials)]

        return [_on_sphere(_accepted(propose, count, size) @ axes.T)]


def _real_vector(z: Any) -> Any:
    return np.concatenate([z.real, z.imag], -1)


def _real_matrix(Z: Any) -> Any:
    return np.block([[Z.real, -Z.imag], [Z.imag, Z.real]])


def _complex_vector(x: Any) -> Any:
    real, imaginary = np.split(x, 2, -1)
    return real + 1j * imaginary


def _complex_square(squares: Any) -> Any:
    """z z*, from the products of the real and imaginary parts of z."""
    return _complex_vector(_complex_vector(squares).conj().mT).mT


class _OnComplexSphere:
    """The same for complex entries, as the sphere of twice as many real ones."""

    def __init__(self, b: Any, Q: Any) -> None:
        self.real = _OnSphere(_real_vector(b), _real_matrix(Q))
        self.A = self.real.A

    def logpdf(self, z: Any) -> Any:
        return self.real.logpdf(_real_vector(z))

    @property
    def entropy(self) -> float:
        return self.real.entropy

    @property
    def moments(self) -> tuple[list[Any], list[Any]]:
        (mean,), (covariance,) = self.real.moments
        return [_complex_vector(mean)], [_complex_square(covariance)]

    @property
    def mean(self) -> list[Any]:
        first, second = self.real.mean
        return [_complex_vector(first), _complex_square(second)]

    def along(self, b: Any, Q: Any) -> list[Any]:
        first, second = self.real.along(_real_vector(b), _real_matrix(Q))
        return [_complex_vector(first), _complex_square(second)]

    def draw(self, rng: Any, count: int) -> list[Any]:
        return [_complex_vector(self.real.draw(rng, count)[0])]
