"""The functions of a family of arrays, from the law of one member at a time.

A law has `A`, `entropy`, the `mean` of its statistics, and `along`, their covariances with some linear functions of
them. It also has `logpdf` for rows of outcomes, the `moments` of the variables, and `draw`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.chunks import _batch_shape, _each, _filled
from symfam.runtime.arguments.shapes import _Bound, _Layout, _measured, _Slot
from symfam.runtime.linalg.derivatives import _covariance, _information, _member_at_index
from symfam.runtime.linalg.evaluation import _by_largest
from symfam.runtime.normalize.rounding import _MOST_BLUR, _Inexact, _require_sharp
from symfam.runtime.precision.evaluation import _Accurate

# A divergence below this share of its terms has lost digits, and is taken from the Hessian.
_CANCELLED_SHARE = 1e-4


class _Affine:
    """A law whose own natural parameters are affine in eta, so that T is affine in its statistics.

    `offset` is the part of the log-kernel without x. `changes(*V)` gives the changes of the law's parameters, which
    have the `ranks`. `pulled(1, *S)` gives T from its statistics, and with 0 for 1 the change of T. A law with no
    `logpdf` of its own needs the `log_kernel`.
    """

    def __init__(self, law: Any, offset: Any, changes: Any, pulled: Any, log_kernel: Any = None) -> None:
        self.law, self.changes, self.pulled, self.A = law, changes, pulled, float(law.A + offset)
        self.log_kernel = log_kernel

    def logpdf(self, *x: Any) -> Any:
        if not self.log_kernel:
            return self.law.logpdf(*x)
        found = self.log_kernel(*x) - self.A
        _require_sharp(abs(self.A) / max(abs(found).min() / 10, 1))
        return found

    def __getattr__(self, name: str) -> Any:
        return getattr(self.law, name)

    @property
    def mean(self) -> Sequence[Any]:
        return self.pulled(np.float64(1), *self.law.mean)

    def along(self, *directions: Any) -> Sequence[Any]:
        count = len(directions[0])
        pairs = zip(self.changes(*directions), self.law.mean, strict=True)
        changes = (np.broadcast_to(change, (count, *np.shape(mean))) for change, mean in pairs)
        return self.pulled(np.zeros(count), *self.law.along(*changes))


def _at_constants(formula: Callable[..., Any], c: Sequence[Any]) -> Callable[..., Any]:
    return lambda *values: formula(*values, *c)


class _Computed(NamedTuple):
    """Stands for a formula that keeps ten digits, but has no form in more."""

    formula: Callable[..., Any]

    def __call__(self, *values: Any) -> Any:
        return self.formula(*values)


class _Values:
    """Arrays as the key of a cache."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = [v if type(v) is int else np.array(v)[()] for v in values]
        self.key = tuple((np.shape(v), np.asarray(v).tobytes()) for v in self.values)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: Any) -> bool:
        return self.key == other.key


def _remembering(build: Callable[..., Any], count: int) -> Callable[..., Any]:
    """The function, with its last few results kept."""
    kept = lru_cache(count)(lambda given: build(*given.values))
    return lambda *values: kept(_Values(values))


class _Normalizer(NamedTuple):
    """`law(*eta, *c)` gives one member. The other formulas take a direction or nothing, then theta and the constants.

    `eta_step(*p, *q, *c)` is the change of eta between two members, to ten digits, and `eta_back` the transpose of
    `eta_along`. `own_fisher_along` may stand in for the way through eta.
    """

    law: Callable[..., Any]
    eta: _Layout
    mu: _Layout
    theta: _Layout
    variables: tuple[_Slot, ...]
    constants: tuple[_Slot, ...]
    to_natural: _Accurate
    eta_step: _Accurate
    eta_along: Callable[..., Any]
    eta_back: Callable[..., Any]
    own_fisher_along: Callable[..., Any] | None = None

    def natural(self, *theta: Any) -> list[Any]:
        """The blocks of eta, and then the constants."""
        return [*_each(self.to_natural(*theta)), *theta[len(self.theta.blocks) :]]

    def rows(self, slots: Sequence[_Slot], values: Sequence[Any]) -> tuple[_Bound, Iterator[_Bound]]:
        """The arguments, and each member of their batch."""
        at, ranks = _measured((*slots, *self.constants), *values), [slot.rank for slot in (*slots, *self.constants)]
        each = (_member_at_index(at.values, ranks, at.batch, index) for index in np.ndindex(at.batch))
        return at, (_Bound(row, at.sizes, ()) for row in each)

    @np.errstate(all="ignore")
    def mapped(self, work: Callable[[_Bound], Any], slots: Sequence[_Slot], values: Sequence[Any]) -> Any:
        """work(row) for each row of a batch, joined. It gives an array, or a list of them."""
        at, rows = self.rows(slots, values)
        if not (found := [*map(work, rows)]):
            raise ValueError("The batch of parameters is empty")

        def joined(parts: Sequence[Any]) -> Any:
            return np.reshape(parts, at.batch + np.shape(parts[0]))[()]

        return tuple(map(joined, zip(*found, strict=True))) if type(found[0]) is list else joined(found)

    def of_laws(self, read: Callable[[Any], Any], *values: Any) -> Any:
        return self.mapped(lambda row: read(self.law(*row.values)), self.eta.blocks, values)

    def log_partition(self, *values: Any) -> Any:
        return self.of_laws(lambda law: law.A, *values)

    def tried_log_partition(self, *values: Any) -> float:
        """For a search, whose trial points may be wild."""
        with suppress(ArithmeticError):
            return self.law(*values).A
        return math.nan

    def mean_blocks(self, *values: Any) -> tuple[Any, ...]:
        def blocks(at: _Bound) -> list[Any]:
            return [*map(at.shaped, self.law(*at.values).mean, self.mu.blocks)]

        return self.mapped(blocks, self.eta.blocks, values)

    def mean_T(self, *values: Any) -> Any:
        return self.mu.joined(self.mean_blocks(*values))

    def covariance_along(self, *values: Any) -> tuple[Any, ...]:
        """For one member, and directions with any leading axes."""
        slots, law = self.eta.blocks, self.law(*values[len(self.eta.blocks) :])
        batch = _batch_shape(values[: len(slots)], [slot.rank for slot in slots])
        directions = [_filled(V, batch, slot.rank) for V, slot in zip(values, slots, strict=False)]
        shapes, count = [V.shape[len(batch) :] for V in directions], math.prod(batch)
        found = law.along(*(V.reshape(count, *shape) for V, shape in zip(directions, shapes, strict=True)))
        pairs = zip(found, shapes, strict=True)
        return tuple(np.broadcast_to(block, (count, *shape)).reshape(batch + shape) for block, shape in pairs)

    def cov_T(self, *values: Any) -> Any:
        return self.mapped(
            lambda at: _covariance(self.covariance_along, self.eta, self.mu, at), self.eta.blocks, values
        )

    def fisher_along(self, *values: Any) -> Any:
        if self.own_fisher_along:
            return self.own_fisher_along(*values)
        theta = values[len(self.theta.blocks) :]
        member = (*self.to_natural.formula(*theta), *theta[len(self.theta.blocks) :])
        return self.eta_back(*self.covariance_along(*self.eta_along(*values), *member), *theta)

    def fisher(self, *theta: Any) -> Any:
        return self.mapped(lambda at: _information(self.fisher_along, self.theta, at), self.theta.blocks, theta)

    def moment(self, which: int, *theta: Any) -> Any:
        """The mean of each variable for 0, and its variance for 1."""
        found = self.of_laws(lambda law: law.moments[which], *self.natural(*theta))
        return found if len(found) > 1 else found[0]

    def entropy(self, *theta: Any) -> Any:
        return self.of_laws(lambda law: law.entropy, *self.natural(*theta))

    def relative_entropy(self, *theta: Any) -> float:
        values = self.natural(*theta)
        return self.law(*values).A - self.eta.joined(values[: len(self.eta.blocks)]) @ self.mean_T(*values)

    def _parts(self, values: Sequence[Any], batch: tuple[int, ...]) -> Iterator[tuple[Any, Any]]:
        """Each law, with the part that is its own of a batch to which theirs broadcasts."""
        at, rows = self.rows(self.eta.blocks, values)
        for index, row in zip(np.ndindex(at.batch), rows, strict=True):
            own = (slice(None) if length == 1 else slice(k, k + 1) for k, length in zip(index, at.batch, strict=True))
            yield self.law(*row.values), (..., *own)

    @np.errstate(all="ignore")
    def logpdf(self, inside: Any, x: Sequence[Any], values: Sequence[Any]) -> Any:
        at = _measured((*self.variables, *self.eta.blocks, *self.constants), *x, *values)
        x = [np.broadcast_to(v, at.batch + slot.shape(at.sizes)) for v, slot in zip(x, self.variables, strict=True)]
        missing = sum(np.isnan(v).reshape(*at.batch, math.prod(v.shape[len(at.batch) :])).any(-1) for v in x)
        found, inside = np.where(missing, np.nan, -np.inf), np.broadcast_to(inside, at.batch)
        for law, part in self._parts(values, at.batch):
            if (kept := inside[part]).any():
                rows = (v[*part, *[slice(None)] * slot.rank][kept] for v, slot in zip(x, self.variables, strict=True))
                found[part][kept] = law.logpdf(*rows)
        return found[()]

    def draws(self, theta: Sequence[Any], shape: tuple[int, ...], rng: Any) -> Any:
        values, found = self.natural(*theta), list[Any]()
        for law, part in self._parts(values, shape):
            own = np.broadcast_to(0, shape)[part].shape
            drawn = law.draw(rng, math.prod(own))
            found = found or [np.empty(shape + x.shape[1:], x.dtype) for x in drawn]
            for whole, x in zip(found, drawn, strict=True):
                whole[*part, *[slice(None)] * (x.ndim - 1)] = x.reshape(own + x.shape[1:])
        return tuple(x[()] for x in found) if len(found) > 1 else found[0][()]

    def kl(self, *values: Any) -> Any:
        count = len(self.theta.blocks)

        def one(at: _Bound) -> float:
            start = self.natural(*at.values[:count], *at.values[2 * count :])
            # Without a floor, a block that does not change would be taken to the highest precision.
            floor = 1e-18 * max(abs(block).max() for block in start[: len(self.eta.blocks)]) + 1e-150
            step = self.eta_step._replace(scale=_by_largest, floor=floor)(*at.values)
            return self._divergence(start, self.natural(*at.values[count:]), _each(step))

        return self.mapped(one, self.theta.blocks * 2, values)

    def kl_natural(self, *values: Any) -> Any:
        count = len(self.eta.blocks)

        def one(at: _Bound) -> float:
            p, q, c = at.values[:count], at.values[count : 2 * count], at.values[2 * count :]
            return self._divergence([*p, *c], [*q, *c], [*map(np.subtract, q, p)])

        return self.mapped(one, self.eta.blocks * 2, values)

    def _divergence(self, p: Sequence[Any], q: Sequence[Any], step: Sequence[Any]) -> float:
        """A(q) - A(p) - step . E[T]. Where that cancels, it is the remainder of Taylor's formula as an integral."""
        from scipy.integrate import quad

        first, flat = self.law(*p), self.eta.joined(step)
        terms = np.append(-flat * self.mean_T(*p), [self.law(*q).A, -first.A])
        if not flat.any() or terms.sum() > _CANCELLED_SHARE * (1 + abs(terms).sum()):
            return terms.sum() * flat.any()

        def curvature(t: float) -> float:
            between = (start + t * change for start, change in zip(p, step, strict=False))
            return (1 - t) * flat @ self.mu.joined(self.covariance_along(*step, *between, *p[len(step) :]))

        rules = (np.polynomial.legendre.leggauss(count) for count in (2, 3))
        rough, fine = (weights @ [*map(curvature, (1 + nodes) / 2)] / 2 for nodes, weights in rules)
        if abs(rough - fine) < 1e-9 * fine:
            return float(fine)
        value, error, *_ = quad(curvature, 0, 1, epsabs=0, epsrel=1e-11, limit=30, full_output=True)
        rounding = 1e-15 * (1 + abs(terms).sum())  # The integral could miss a narrow peak, which the sum cannot.
        return value if error < rounding and abs(value - terms.sum()) < 1e3 * rounding else max(terms.sum(), 0)

    def natural_gradient(self, statistics: Callable[..., Any], *values: Any) -> Any:
        count = len(self.variables)
        at = values[count:]
        score = self.mu.joined(_each(statistics(*values[:count], *at[len(self.eta.blocks) :]))) - self.mean_T(*at)
        covariance = self.cov_T(*at)
        widths = np.sqrt(covariance.diagonal(0, -2, -1))[..., None]
        if not widths.all() or _MOST_BLUR * np.linalg.eigvalsh(covariance / widths / widths.mT).min() < 1e-16:
            raise _Inexact("The covariance of T is so nearly singular that rounding would cost the tenth digit")
        return np.linalg.solve(covariance, score[..., None])[..., 0]
