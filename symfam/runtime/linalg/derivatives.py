"""Second derivatives in flat coordinates, from formulas that apply them to one direction at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from symfam.runtime.arguments.shapes import _Bound, _Layout, _side_by_side, _Slot
from symfam.runtime.linalg.algebra import _inner
from symfam.runtime.linalg.entries import _as_floats, _errors, _rearranged, real, transposed
from symfam.runtime.linalg.evaluation import _by_largest
from symfam.runtime.linalg.factors import cholesky, cholesky_inverse, cholesky_solve, matmul
from symfam.runtime.precision.balls import _kind_of, _Precise, _precision
from symfam.runtime.precision.wide_digits import _Wide

# Past this many coordinates a system is solved by conjugate gradients, and its matrix is never built.
_MOST_DENSE = 1000
# Larger information matrices would take many seconds to invert in more digits.
_MOST_INVERTED = 300
_MOST_INVERTED_IN_MPMATH = 40


def _unit_vectors(count: int, batch: tuple[int, ...]) -> Iterator[Any]:
    """The rows of the identity a few at a time, on an axis before those of the batch."""
    step = max(1, 2**21 // (count * max(1, math.prod(batch))))
    for start in range(0, count, step):
        yield np.eye(min(step, count - start), count, start).reshape(-1, *[1] * len(batch), count)


def _symmetrized(matrix: Any) -> Any:
    return matrix / 2 + matrix.mT / 2


def _covariance(along: Callable[..., Any], eta: _Layout, mu: _Layout, at: _Bound) -> Any:
    """The Hessian of A."""
    pieces = _unit_vectors(eta.count(at.sizes), at.batch)
    rows = [mu.joined(along(*eta.split(units, at.sizes), *at.values)) for units in pieces]
    return _symmetrized(np.moveaxis(np.concatenate(rows), 0, -2))


def _tangents(theta: _Layout, flat: Any, member: _Bound) -> list[Any]:
    """Changes of the parameters. Of a unit vector, only those across it count."""
    parts = zip(theta.blocks, theta.split(flat, member.sizes), member.values, strict=False)
    return [D - _inner(v.conj(), D).real[..., None] * v if "sphere" in slot.kind else D for slot, D, v in parts]


def _all_entries(theta: _Layout) -> _Layout:
    """The last entry of a simplex changes too, so a pairing runs over all entries."""
    return _Layout("", tuple(_Slot("", "complex" if slot.complex else "", *slot.axes) for slot in theta.blocks))


def _information(along: Callable[..., Any], theta: _Layout, member: _Bound) -> Any:
    """Fisher's, from its own formula: through the Hessian of A, a large mean would cancel all the digits."""
    entries, basis, rows = _all_entries(theta), [], []
    for units in _unit_vectors(theta.count(member.sizes), member.batch):
        changes = _tangents(theta, units, member)
        basis.append(entries.joined(changes))
        rows.append(entries.joined(along(*changes, *member.values)))
    return _symmetrized(np.moveaxis(np.concatenate(basis), 0, -2) @ np.moveaxis(np.concatenate(rows), 0, -1))


def _conjugate_gradients(times: Callable[[Any], Any], b: Any) -> tuple[Any, float]:
    """The solution, and a stand-in for the logarithm of the determinant: that of the diagonal."""
    from scipy.sparse.linalg import LinearOperator, cg

    # The diagonal is estimated from products with random signs, and serves to scale the coordinates.
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (8, len(b)))
    diagonal = np.sqrt(np.mean([times(row) ** 2 for row in signs], 0))
    operator, scaling = (LinearOperator((len(b), len(b)), f, dtype=float) for f in (times, lambda v: v / diagonal))
    return cg(operator, b, rtol=1e-11, maxiter=5000, M=scaling)[0], np.log(diagonal).mean()


def _joined_balls(layout: _Layout, blocks: Sequence[Any], kind: Any) -> Any:
    pairs = zip(layout.blocks, map(kind.lift, blocks), strict=True)
    flat = (_rearranged(slot.coordinates, real(z), real(z * -1j) if slot.complex else z) for slot, z in pairs)
    return _rearranged(_side_by_side, *flat)


def _inverse_with_care(along: Any, theta: _Layout, member: _Bound) -> Any:
    """The inverse of one member's information, in more digits. Infinite if those too are lost; None if out of reach."""
    count = theta.count(member.sizes)
    if count > _MOST_INVERTED or not hasattr(along, "formula"):
        return None
    kinds: list[Any] = [_Wide] * (_Wide in along.tiers) + [_Precise] * (count <= _MOST_INVERTED_IN_MPMATH)
    entries, changes = _all_entries(theta), theta.split(np.eye(count), member.sizes)
    for kind in kinds:
        with _precision(256):
            balls = map(getattr(kind, "entered", kind.lift), (*changes, *member.values))
            rows = _joined_balls(entries, along.formula(*balls), kind)
            inverse = cholesky_inverse(cholesky(matmul(entries.joined(changes), transposed(rows))))
            found = _as_floats(inverse).real
            if np.all(np.diag(inverse.error).astype(float) < 1e-9 * np.diag(found)):
                return found
    return np.full((count, count), np.inf) if _Precise in kinds else None


def _natural_step(along: Any, score: Any, eta: _Layout, mu: _Layout, at: _Bound, count: int) -> Any:
    """inv(Cov[T]) (T - E[T]). The first `count` values are the observations; `along` and `score` keep ten digits."""
    order, member = eta.count(at.sizes), at.values[count:]
    if order > _MOST_DENSE:
        scores, found = mu.joined(score(*at.values)), np.empty((*at.batch, order))
        for index in np.ndindex(at.batch):
            one = _member_at_index(member, score.ranks[count:], at.batch, index)
            times = partial(lambda v, one: mu.joined(along.formula(*eta.split(v, at.sizes), *one)), one=one)
            found[index] = _conjugate_gradients(times, scores[index])[0]
        return found

    def natural_gradient(*balls: Any) -> Any:
        kind, pairs = _kind_of(balls), zip(balls[count:], score.ranks[count:], strict=True)
        units = np.eye(order).reshape(order, *[1] * max(_errors(ball).ndim - rank for ball, rank in pairs), order)
        rows = _joined_balls(mu, along.formula(*map(kind.lift, eta.split(units, at.sizes)), *balls[count:]), kind)
        factor = cholesky(_rearranged(lambda entries: np.moveaxis(entries, 0, -2), rows))
        return cholesky_solve(factor, _joined_balls(mu, score.formula(*balls), kind))

    return along._replace(formula=natural_gradient, quick=(), ranks=score.ranks, axes=(1,), scale=_by_largest)(
        *at.values
    )


def _member_at_index(values: Sequence[Any], ranks: Sequence[int], batch: tuple[int, ...], index: Any) -> list[Any]:
    return [
        np.broadcast_to(v, batch + v.shape[v.ndim - rank :])[index] if np.ndim(v) > rank else v
        for v, rank in zip(values, ranks, strict=True)
    ]
