"""Second derivatives of a family of arrays in flat coordinates, and the equations that Newton's method solves."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfam.numerics.array_algebra import _all_of, _inner
from symfam.numerics.array_arguments import _Bound, _Layout, _Slot

# Past this many coordinates, Newton's step comes from conjugate gradients, and the Hessian is never built.
_MOST_DENSE = 1200


def _unit_vectors(count: int, batch: tuple[int, ...]) -> Iterator[Any]:
    """The rows of the identity a few at a time, on an axis before those of the batch."""
    step = max(1, 2**21 // (count * max(1, int(np.prod(batch)))))
    for start in range(0, count, step):
        yield np.eye(min(step, count - start), count, start).reshape(-1, *[1] * len(batch), count)


class _NaturalSide(NamedTuple):
    """The formulas in the natural parameters. Each takes the blocks of eta and then the constants."""

    eta: _Layout
    T: _Layout
    rules: Callable[..., Any]
    A: Callable[..., Any]
    mean: Callable[..., Any]
    covariance_along: Callable[..., Any]

    def along(self, directions: Any, at: _Bound) -> Any:
        """The Hessian of A times each direction."""
        batch = np.broadcast_shapes(directions.shape[:-1], at.batch)
        return self.T.joined(self.covariance_along(*self.eta.split(directions, at.sizes), *at.values), at.sizes, batch)

    def covariance(self, at: _Bound) -> Any:
        rows = [self.along(units, at) for units in _unit_vectors(self.eta.count(at.sizes), at.batch)]
        matrix = np.moveaxis(np.concatenate(rows), 0, -2)
        return (matrix + matrix.mT) / 2

    def solve(self, at: _Bound, vectors: Any) -> Any:
        """inv(Hessian) times the vectors."""
        if at.batch or vectors.shape[-1] <= _MOST_DENSE:
            return _scaled_solve(self.covariance(at), vectors)
        return np.apply_along_axis(lambda b: _conjugate_gradients(lambda v: self.along(v, at), b), -1, vectors)

    def matching(self, mean: Any, start: Any, c: _Bound) -> Any:
        """The eta at which the mean of T is `mean`, or None: the minimum of A - eta . mean."""

        def at(eta: Any) -> _Bound:
            return c._replace(values=[*self.eta.split(eta, c.sizes), *c.values])

        def value(eta: Any) -> tuple[float, float]:
            values = at(eta).values
            A = self.A(*values) if np.all(_all_of(*self.rules(*values))) else np.inf
            return A - eta @ mean, abs(A) + abs(eta) @ abs(mean)

        def proposal(eta: Any) -> tuple[Any, float]:
            residual = mean - self.T.joined(self.mean(*at(eta).values), c.sizes)
            step = self.solve(at(eta), residual)
            return step, step @ residual

        found = _descend(start, value, proposal, np.add)
        # On the boundary of the means eta runs off, until rounding hides the residual. It then moves eta visibly.
        blur = None if found is None else self.solve(at(found), 1e-16 * mean * np.resize([1, -1, -1, 1, 1], len(mean)))
        return found if blur is not None and np.linalg.norm(blur) <= 1e-4 * (1 + np.linalg.norm(found)) else None


def _scaled_solve(matrix: Any, vectors: Any) -> Any:
    scale = 1 / np.sqrt(matrix.diagonal(0, -2, -1))
    scaled, right = matrix * scale[..., None] * scale[..., None, :], vectors * scale
    try:
        if matrix.ndim == 2:
            return np.linalg.solve(scaled, right.reshape(-1, len(matrix)).T).T.reshape(right.shape) * scale
        return np.linalg.solve(scaled, right[..., None])[..., 0] * scale
    except np.linalg.LinAlgError:
        return right * np.nan


def _conjugate_gradients(times: Callable[[Any], Any], b: Any) -> Any:
    from scipy.sparse.linalg import LinearOperator, cg

    # The diagonal is estimated from products with random signs, and serves to scale the coordinates.
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (8, len(b)))
    diagonal = np.sqrt(np.mean([times(row) ** 2 for row in signs], 0))
    operator, scaling = (LinearOperator((len(b), len(b)), f, dtype=float) for f in (times, lambda v: v / diagonal))
    return cg(operator, b, rtol=1e-8, maxiter=5000, M=scaling)[0]


def _descend(point: Any, value: Callable[..., Any], proposal: Callable[..., Any], moved: Callable[..., Any]) -> Any:
    """Damped Newton steps to a minimum, or None.

    `value` comes with the size of its terms, and `proposal` is a step with the descent that it promises.
    """
    (height, size), last = value(point), np.inf
    for _ in range(500):
        step, promise = proposal(point)
        if not promise >= -1e-20:
            return None
        if promise < 1e-26 or 1e-11 > promise > 0.9 * last:
            return point
        last = promise
        for length in 0.5 ** np.arange(200):
            tried, tried_size = value(candidate := moved(point, length * step))
            if tried <= height - 1e-4 * length * promise + 1e-14 * size:
                break
        else:
            return None
        point, height, size = candidate, tried, tried_size
    return None


class _ParameterSide(NamedTuple):
    """The formulas in the user's parameters. Each takes those and then the constants; `start` takes a scale first."""

    natural: _NaturalSide
    theta: _Layout
    rules: Callable[..., Any]
    to_natural: Callable[..., Any]
    eta_along: Callable[..., Any]
    fisher_along: Callable[..., Any]
    start: Callable[..., Any]

    def natural_at(self, member: _Bound) -> _Bound:
        eta = [
            member.shaped(v, block)
            for v, block in zip(self.to_natural(*member.values), self.natural.eta.blocks, strict=True)
        ]
        return member._replace(values=[*eta, *member.values[len(self.theta.blocks) :]])

    def tangents(self, flat: Any, member: _Bound) -> list[Any]:
        """Changes of the parameters. Of a unit vector, only those across it count."""
        parts = zip(self.theta.blocks, self.theta.split(flat, member.sizes), member.values, strict=False)
        return [D - _inner(v.conj(), D).real[..., None] * v if "sphere" in slot.kind else D for slot, D, v in parts]

    def slopes(self, member: _Bound) -> Any:
        """The derivative of flat eta in each coordinate of the parameters, which are on the first axis."""
        rows = []
        for units in _unit_vectors(self.theta.count(member.sizes), member.batch):
            changes = self.eta_along(*self.tangents(units, member), *member.values)
            rows.append(self.natural.eta.joined(changes, member.sizes, (len(units), *member.batch)))
        return np.concatenate(rows)

    def information(self, member: _Bound) -> Any:
        """From its own formula: through the Hessian of A, a large mean would cancel all the digits."""
        count, sizes = self.theta.count(member.sizes), member.sizes
        # The last entry of a simplex changes too, so the pairing runs over all entries.
        entries = _Layout("", tuple(_Slot("", "complex" * slot.complex, *slot.axes) for slot in self.theta.blocks))
        basis, rows = [], []
        for units in _unit_vectors(count, member.batch):
            changes, batch = self.tangents(units, member), (len(units), *member.batch)
            basis.append(entries.joined(changes, sizes, batch))
            rows.append(entries.joined(self.fisher_along(*changes, *member.values), sizes, batch))
        matrix = np.moveaxis(np.concatenate(basis), 0, -2) @ np.moveaxis(np.concatenate(rows), 0, -1)
        return (matrix + matrix.mT) / 2

    def some_member(self, c: _Bound) -> _Bound:
        for scale in (1.0, 0.1, 10.0, 1e-2, 1e2, 1e-3, 1e3, 1e-5):
            theta = [
                c.shaped(v, slot)
                for v, slot in zip(self.start(np.float64(scale), *c.values), self.theta.blocks, strict=True)
            ]
            if np.all(_all_of(*self.rules(*theta, *c.values))):
                return c._replace(values=[*theta, *c.values])
        raise ValueError("No member of the family was found from which to start the search")

    def natural_matching(self, mean: Any, c: _Bound) -> Any:
        start = self.natural_at(self.some_member(c)).values[: len(self.natural.eta.blocks)]
        return self.natural.matching(mean, self.natural.eta.joined(start, c.sizes), c)

    def closest(self, mean: Any, start: _Bound) -> _Bound | None:
        """The member that is most likely for data with this mean of T, by Fisher scoring."""
        natural, count = self.natural, len(self.natural.eta.blocks)

        def value(member: _Bound) -> tuple[float, float]:
            if not np.all(_all_of(*self.rules(*member.values))):
                return np.inf, 0
            at = self.natural_at(member)
            A, eta = natural.A(*at.values), natural.eta.joined(at.values[:count], at.sizes)
            return A - eta @ mean, abs(A) + abs(eta) @ abs(mean)

        def proposal(member: _Bound) -> tuple[Any, float]:
            slopes = self.slopes(member)
            score = slopes @ (mean - natural.T.joined(natural.mean(*self.natural_at(member).values), member.sizes))
            step = _pseudo_inverse(self.information(member))[0] @ score
            return step, step @ score

        def moved(member: _Bound, step: Any) -> _Bound:
            parts = zip(self.theta.blocks, member.values, self.tangents(step, member), strict=False)
            theta = [(v + D) / (np.linalg.norm(v + D) if "sphere" in slot.kind else 1) for slot, v, D in parts]
            return member._replace(values=[*theta, *member.values[len(theta) :]])

        return _descend(start, value, proposal, moved)


def _pseudo_inverse(information: Any) -> tuple[Any, int]:
    """With the rank."""
    if not np.isfinite(information).all():
        return information * np.nan, 0
    scale = 1 / np.sqrt(np.where(np.diag(information) > 0, np.diag(information), np.inf))
    values, vectors = np.linalg.eigh(information * scale * scale[:, None])
    kept = values > 1e-13 * len(values) ** 0.5 * values[-1]
    root = scale[:, None] * vectors[:, kept] / np.sqrt(values[kept])
    return root @ root.T, int(kept.sum())


def _member_by_member(work: Callable[[Any, _Bound], Any], flat: Any, slots: Sequence[Any], bound: _Bound) -> Any:
    """work(row, constants) for each row of a batch. The constants, which have these `slots`, come last in `bound`."""
    flat, given = np.broadcast_to(flat, (*bound.batch, flat.shape[-1])), bound.values[len(bound.values) - len(slots) :]
    whole = [v if slot.kind == "size" else bound.shaped(v, slot) for slot, v in zip(slots, given, strict=True)]
    rows = (
        work(flat[i], _Bound([v if type(v) is int else np.asarray(v)[i] for v in whole], bound.sizes, ()))
        for i in np.ndindex(bound.batch)
    )
    return list(rows)


def _natural_from_array_mean(side: _ParameterSide, constants: Sequence[Any], bound: _Bound) -> Any:
    mean = bound.flat(side.natural.T, bound.values[: len(side.natural.T.blocks)])
    rows = _member_by_member(side.natural_matching, mean, constants, bound)
    if any(row is None for row in rows):
        raise ValueError("mu is not the mean of T under any member: it must lie inside the convex hull of T")
    return np.reshape(rows, mean.shape)


def _parameters_by_search(side: _ParameterSide, constants: Sequence[Any], bound: _Bound) -> list[Any]:
    mean = bound.flat(side.natural.T, side.natural.mean(*bound.values))
    members = _member_by_member(lambda row, c: side.closest(row, side.some_member(c)), mean, constants, bound)
    if any(member is None for member in members):
        raise ValueError("No allowed values of the parameters give this eta")
    slots = enumerate(side.theta.blocks)
    return [np.reshape([m.values[k] for m in members], bound.batch + slot.shape(bound.sizes))[()] for k, slot in slots]
