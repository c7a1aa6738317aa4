"""What takes a matrix of second derivatives: the natural gradient, the information, and the inverse of the mean map."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from symfam.runtime.frameworks.on_jax import _frozen, _repeated, _solution, xp
from symfam.runtime.linalg.elimination import _solved
from symfam.runtime.traced.arguments import _Given, _Layout, _Slot, _stack
from symfam.runtime.traced.arrays import conj, diagonal_matrix, diagonal_of, eye, inner, per_vector, real
from symfam.runtime.traced.functions import where

_MOST_STEPS = 300


def _step(matrix: Any, vector: Any) -> Any:
    """inv(matrix) @ vector. A small system is quickest entry by entry."""
    size = vector.shape[-1]
    if size > 4:
        return _solution(matrix, vector[..., None])[..., 0]
    upper = (matrix[..., i, j] for i in range(size) for j in range(i, size))
    return _stack(_solved(size, *upper, *(vector[..., i] for i in range(size))))


def _pulled_back(covariance: Any, jacobian: Sequence[Any]) -> tuple[Any, Any, Any]:
    """J' C J, from the entries of J by rows; the size of its terms; and the size that its diagonal allows an entry."""
    slopes = _stack(jacobian)
    slopes = slopes.reshape(*slopes.shape[:-1], covariance.shape[-1], -1)
    matrix = slopes.mT @ covariance @ slopes
    roots = abs(diagonal_of(matrix)) ** 0.5
    return matrix, abs(slopes).mT @ abs(covariance) @ abs(slopes), roots[..., None] * roots[..., None, :]


def _upper_triangle(matrix: Any) -> list[Any]:
    return [matrix[..., i, j] for i in range(matrix.shape[-1]) for j in range(i, matrix.shape[-1])]


def _unit_vectors(layout: _Layout, at: _Given) -> list[Any]:
    """The blocks of every unit vector, on an axis before those of the batch."""
    count = layout.count(at.sizes)
    return layout.split(eye(at.like, count).reshape(count, *[1] * len(at.batch), count), at.sizes)


def _covariance(along: Callable[..., Any], eta: _Layout, mu: _Layout, at: _Given) -> Any:
    matrix = xp.moveaxis(mu.joined(along(*_unit_vectors(eta, at), *at.values)), 0, -2)
    return matrix / 2 + matrix.mT / 2


def _information(along: Callable[..., Any], theta: _Layout, at: _Given) -> Any:
    """Of a unit vector, only changes across it count. The last entry of a simplex changes with the others."""
    parts = zip(theta.blocks, _unit_vectors(theta, at), at.values, strict=False)
    changes = [D - per_vector(real(inner(conj(v), D))) * v if "sphere" in slot.kind else D for slot, D, v in parts]
    entries = _Layout("", tuple(_Slot("", "complex" if slot.complex else "", *slot.axes) for slot in theta.blocks))
    basis, rows = entries.joined(changes), entries.joined(along(*changes, *at.values))
    matrix = xp.moveaxis(basis, 0, -2) @ xp.moveaxis(rows, 0, -1)
    return matrix / 2 + matrix.mT / 2


def _is_slight(step: Any, eta: Any, share: float) -> Any:
    return abs(step).sum(-1) < share * (abs(eta).sum(-1) + share)


class _MeanMap(NamedTuple):
    """`cumulants(at)` gives A, E[T] and Cov[T] in flat coordinates, with NaN for A outside the natural space.

    `start(*c)` gives the blocks of some eta. `box(*c)` gives the bounds of each coordinate in turn, and
    `profile(*eta, *mu, *c)` is eta with one coordinate set so that its mean is matched.
    """

    eta: _Layout
    cumulants: Callable[..., Sequence[Any]]
    start: Callable[..., Sequence[Any]]
    box: Any = None
    profile: Any = None

    def inverse(self, mu: Any, at: _Given) -> Any:
        """By Newton's method. Two last steps from the root give it the derivatives of the implicit function."""
        c = at.values[len(self.eta.blocks) :]
        eta = self.root(_frozen(mu), at, [value if isinstance(value, int) else _frozen(value) for value in c])
        for _ in range(2):
            _, mean, cov = self.cumulants(at._replace(values=[*self.eta.split(eta, at.sizes), *c]))
            step = _step(cov, mu - mean)
            eta = eta + step
        # On the way to a mean that no member has, the gain dies away, but the steps do not.
        unit = float(xp.finfo(mu.dtype).eps)
        return where(per_vector(_is_slight(step, eta, unit**0.3)), eta, math.nan)

    def root(self, mu: Any, at: _Given, c: Sequence[Any]) -> Any:
        unit, blocks = float(xp.finfo(mu.dtype).eps), at.values[: len(self.eta.blocks)]
        box = self.box(at.like, *c) if self.box else ()
        ends = [where(upper == math.inf, lower, upper) for lower, upper in zip(box[::2], box[1::2], strict=True)]
        is_alone = mu.shape[-1] - bool(self.profile) == 1

        def direction(eta: Any, cov: Any, slope: Any) -> Any:
            """Near a bound A is mostly a logarithm of the distance, and a step in its reciprocal is exact."""
            step = _step(cov, slope)
            if not ends:
                return step
            gap, weights, held = eta - _stack(ends), 0 * step, 0 * step
            if is_alone:
                return step / where(step / gap < 0.95, 1 - step / gap, 0.05)
            for _ in range(min(len(ends), 3)):  # One that would cross its bound is held, or it would stop the others.
                crosses = step / gap < -0.9
                weights, held = where(crosses, diagonal_of(cov) / unit**0.5, weights), where(crosses, -0.8 * gap, held)
                step = _step(cov + diagonal_matrix(weights), slope + weights * held)
            return step

        def climb(eta: Any, height: Any, step: Any, share: Any, done: Any) -> tuple[Any, ...]:
            """A step that loses is taken back, and shortened."""
            trial = eta + per_vector(share) * step
            if self.profile:
                trial = _stack(self.profile(*self.eta.split(trial, at.sizes), *map(_frozen, blocks), *c))
            A, mean, cov = self.cumulants(at._replace(values=[*self.eta.split(trial, at.sizes), *c]))
            noise, gain = 8 * unit * (abs(A) + inner(abs(trial), abs(mu))), inner(_step(cov, mu - mean), mu - mean)
            there = inner(trial, mu) - A
            better = (there >= height - noise) & (gain >= 0) & ~done
            eta, step = (
                where(per_vector(better), *pair) for pair in ((trial, eta), (direction(trial, cov, mu - mean), step))
            )
            share = where(better, where(share < 0.25, 4 * share, 1), share / 4)
            near = (gain < unit**0.5 + noise) & _is_slight(step, eta, unit**0.2)
            done = done | where(better, near, (share < 1e-30) | (height == -math.inf))
            return eta, where(better, there, height), step, share, done

        zero = xp.broadcast_to(xp.zeros_like(mu), (*at.batch, mu.shape[-1]))
        first, none = self.eta.joined(self.start(at.like, *c)) + zero, zero[..., 0]
        return _repeated(climb, (first, none - math.inf, zero, none + 1, none > 0), _MOST_STEPS)[0]


def _renyi(
    inside: Callable[..., Any], kl: Callable[..., Any], eta: _Layout, p: Any, q: Any, order: Any, *c: Any
) -> Any:
    """From the divergences of the member whose eta lies between the two. Values of A would cancel."""
    ranks = [block.rank for block in eta.blocks]
    between = [a + (1 - order)[(..., *[None] * rank)] * (b - a) for a, b, rank in zip(p, q, ranks, strict=True)]
    finite = ~xp.isnan(order) & inside(*between, *c)
    between = [where(finite[(..., *[None] * rank)], m, a) for m, a, rank in zip(between, p, ranks, strict=True)]
    value = kl(*between, *q, *c) + order / where(order == 1, 1, 1 - order) * kl(*between, *p, *c)
    return where(order >= 0, where(finite, value, math.inf), math.nan)
