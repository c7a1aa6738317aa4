"""The likelihood of a family of arrays in flat coordinates, as objectives for Newton's method."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.shapes import _Bound, _Layout, _Slot
from symfam.runtime.fit.inverses import _not_a_mean
from symfam.runtime.fit.newton import (
    _has_underflowed,
    _maximize,
    _Maximum,
    _rank,
    _scaled_spectrum,
    _settled,
    _solve_definite,
)
from symfam.runtime.linalg.algebra import _on_sphere
from symfam.runtime.linalg.derivatives import (
    _MOST_DENSE,
    _conjugate_gradients,
    _covariance,
    _information,
    _inverse_with_care,
    _member_at_index,
    _tangents,
    _unit_vectors,
)
from symfam.runtime.linalg.evaluation import _by_largest
from symfam.runtime.precision.evaluation import _Accurate

# A search that fails in plain floats is made again with a careful Hessian, up to so many coordinates.
_MOST_WITH_CARE = 64
# Few statistics of a longer array may hide products of large matrices, which take seconds each with care.
_LONGEST_WITH_CARE = 32
# The sizes of the parameters at which a search may start. The least are for statistics that are very large.
_START_SCALES = (1.0, 0.1, 10.0, 1e-2, 1e2, 1e-3, 1e3, 1e-5, -1.0, 1e-8, 1e-12, 1e-20, 1e-50)


class _ArrayGeometry(NamedTuple):
    """A family's formulas. Each takes the blocks of eta or of theta, and then the constants.

    Those `along` a direction take its blocks first, and `start` takes a scale. `closed_ends` gives for each parameter
    the least and the greatest value that its entries may have, if any has such. A `careful` one keeps the Hessian's
    digits. `natural_ends` is like `closed_ends` for the blocks of eta. `own_search(geometry, mean, start)` stands in
    for `closest`. `accurate_A` is there if A has a removable singularity, beside which floats leave it no digits.
    """

    eta: _Layout
    mu: _Layout
    theta: _Layout
    constants: tuple[_Slot, ...]
    in_natural_space: Callable[..., Any]
    A: Callable[..., Any]
    mean: _Accurate
    covariance_along: _Accurate
    allowed: Callable[..., Any]
    to_natural: Callable[..., Any]
    eta_along: Callable[..., Any]
    fisher_along: Callable[..., Any]
    start: Callable[..., Any]
    closed_ends: Callable[..., Any] | None = None
    careful: bool = False
    natural_ends: Callable[..., Any] | None = None
    own_search: Callable[..., Any] | None = None
    accurate_A: _Accurate | None = None

    def members(self, c: _Bound) -> Iterator[_Bound]:
        """A few, with parameters of several sizes."""
        for scale in _START_SCALES:
            values = [*map(c.shaped, self.start(np.float64(scale), *c.values), self.theta.blocks), *c.values]
            units = [k for k, slot in enumerate(self.theta.blocks) if "sphere" in slot.kind]
            for k in units[1:]:  # Unit vectors that coincide may make eta singular.
                values[k] = _on_sphere(values[k] * np.random.default_rng(k).normal(size=len(values[k])))
            if np.all(self.allowed(*values)):
                yield c._replace(values=values)

    def some_member(self, c: _Bound) -> _Bound:
        for member in self.members(c):
            return member
        raise ValueError("No member of the family was found from which to start the search")

    def starts(self, mean: Any, c: _Bound) -> Iterator[_Bound]:
        """Some member, and then the likeliest that has curvature, since one may be too concentrated to have any."""
        yield self.some_member(c)
        members, found = [*self.members(c)], dict[int, Any]()
        for k, member in enumerate(members):
            with suppress(ArithmeticError, ValueError):
                if there := self.likelihood(mean, c, self.eta.joined(self.to_natural(*member.values))):
                    found[k] = there
        ranked = sorted(found, key=lambda k: -found[k][0])
        if ranked and (best := next((k for k in ranked if found[k][3](found[k][2])), ranked[0])):
            yield members[best]

    def information_rank(self, member: _Bound, accurate: Callable[..., Any] | None = None) -> int:
        """Near the member, since parameters that are equal or zero may lose a rank that others have.

        Information on a number that is so faint that it may be rounding is taken again, by the `accurate` formula.
        """
        rng, values = np.random.default_rng(0), [*member.values]
        for k, slot in enumerate(self.theta.blocks):
            moved = [*values[:k], values[k] * rng.uniform(0.5, 1, np.shape(values[k])), *values[k + 1 :]]
            if not (slot.symmetric or "simplex" in slot.kind or "sphere" in slot.kind) and np.all(self.allowed(*moved)):
                values = moved
        information = _information(self.fisher_along, self.theta, near := member._replace(values=values))
        places = np.cumsum([slot.count(near.sizes) for slot in self.theta.blocks]) - 1
        numbers = ((information[k, k], v) for k, v in zip(places, values, strict=False) if not np.ndim(v))
        if accurate and any(0 < told * abs(v) ** 2 < 1e-12 for told, v in numbers):
            information = _information(accurate, self.theta, near)
        return len(_spectrum(information)[1])

    def likelihood(self, mean: Any, c: _Bound, point: Any) -> Any:
        """eta . mean - A, in the form of an `_Objective`."""
        at = c._replace(values=[*self.eta.split(eta := np.asarray(point), c.sizes), *c.values])
        partition, mean_T = (self.accurate_A, self.mean) if self.accurate_A else (self.A, self.mean.formula)
        if not (np.all(self.in_natural_space(*at.values)) and math.isfinite(A := partition(*at.values))):
            return None
        gradient = mean - self.mu.joined(mean_T(*at.values))
        return eta @ mean - A, 1e-14 * (abs(A) + abs(eta) @ abs(mean)), gradient, partial(self.newton_step, at)

    def newton_step(self, at: _Bound, gradient: Any) -> Any:
        along: Any = self.covariance_along if self.careful else self.covariance_along.formula
        if len(gradient) <= _MOST_DENSE:
            return _solve_definite(_covariance(along, self.eta, self.mu, at), gradient)
        return _conjugate_gradients(lambda v: self.mu.joined(along(*self.eta.split(v, at.sizes), *at.values)), gradient)

    def matching(self, mean: Any, c: _Bound, low: Any = None, rough: bool = False) -> Any:
        """The eta at which the mean of T is `mean`, or None. `low` is what rounding has taken from that.

        A `rough` one, which only starts another search, is sought in floats alone.
        """
        for start in self.starts(mean, c):
            if (eta := self.climbed_to(mean, c, low, start, rough)) is not None:
                return eta
        is_short = max(c.sizes.values(), default=0) <= max(len(mean), _LONGEST_WITH_CARE)
        again = not rough and len(mean) <= _MOST_WITH_CARE and is_short
        return self._replace(careful=True).climbed_to(mean, c, low, self.some_member(c)) if again else None

    def climbed_to(self, mean: Any, c: _Bound, low: Any, member: _Bound, rough: bool = False) -> Any:
        likelihood = partial(self.likelihood, mean, c)
        found = _maximize(likelihood, start := self.eta.joined(self.to_natural(*member.values)))
        if not found.reached and self.natural_ends and len(mean) <= _MOST_DENSE:
            found = self.climbed_along_ends(mean, c, start)
        eta, there = np.array(found.point), (found.reached or low is not None) and likelihood(found.point)
        # On the boundary of the means eta runs off, until rounding hides the residual. It then moves eta visibly.
        # The cosines have no rational relation, so the nudge cannot lie within a face.
        if not (there and (moved := there[3](1e-16 * mean * np.cos(np.arange(len(mean)))))):
            return None
        blur = np.linalg.norm(moved[0]) / (1 + np.linalg.norm(eta))
        if rough or not isinstance(self.mean, _Accurate):  # No more digits are wanted, or can be had.
            return eta if found.reached and blur <= 1e-6 else None
        if found.reached and blur < 1e-12 and low is None:
            return eta
        lengths = list[float]()
        while len(lengths) < 40:
            # Steps that have stopped shrinking are rounding, and each is dear.
            if len(lengths) > 3 and min(lengths[-3:]) > min(lengths[:-3]) / 2:
                break
            if not (step := there[3](self.residual(mean, 0 * mean if low is None else low, eta, c))):
                break
            if not (there := likelihood(eta := eta + step[0])):
                break
            lengths.append(float(np.linalg.norm(step[0]) / np.linalg.norm(eta)))
            if lengths[-1] < 1e-10:
                is_sharp = blur <= 1e-4 or low is not None
                return eta if is_sharp and not _has_underflowed(likelihood, start, eta, there[2]) else None
        return None

    def climbed_along_ends(self, mean: Any, c: _Bound, start: Any) -> _Maximum:
        """Where A is finite on the boundary of the natural space, a climb that does not know of it may jam there."""
        assert self.natural_ends is not None
        ends = zip(self.eta.blocks, np.reshape(self.natural_ends(*c.values), (-1, 2)), strict=True)
        box = [(*pair, False, False) for slot, pair in ends for _ in range(slot.count(c.sizes))]

        def objective(point: Any) -> Any:
            at = c._replace(values=[*self.eta.split(np.asarray(point), c.sizes), *c.values])
            found = self.likelihood(mean, c, point)
            return found and (*found[:3], _covariance(self.covariance_along.formula, self.eta, self.mu, at).tolist())

        return _maximize(objective, start, lambda _: box)

    def residual(self, mean: Any, low: Any, eta: Any, c: _Bound) -> Any:
        """mean + low - E[T], with more digits than floats would leave of it."""
        count, ranks = len(self.mu.blocks), self.mean.axes

        def gap(*values: Any) -> Any:
            return tuple(
                values[k] - t + values[count + k] for k, t in enumerate(self.mean.formula(*values[2 * count :]))
            )

        accurate = self.mean._replace(
            formula=gap, quick=(), ranks=(*ranks, *ranks, *self.mean.ranks), scale=_by_largest
        )
        blocks = (*self.mu.split(mean, c.sizes), *self.mu.split(low, c.sizes), *self.eta.split(eta, c.sizes))
        return self.mu.joined(accurate._replace(floor=1e-14 * abs(mean).max())(*blocks, *c.values))

    def scored(self, mean: Any, member: _Bound) -> Any:
        """The likelihood of a member, its rounding and its gradient in theta; or None."""
        c = member._replace(values=member.values[len(self.theta.blocks) :])
        if not np.all(self.allowed(*member.values)):
            return None
        if not (found := self.likelihood(mean, c, self.eta.joined(self.to_natural(*member.values)))):
            return None
        changes = (_tangents(self.theta, units, member) for units in _unit_vectors(self.theta.count(c.sizes), ()))
        slopes = [self.eta.joined(self.eta_along(*D, *member.values)) @ found[2] for D in changes]
        return found[0], found[1], np.concatenate(slopes)

    def closest(self, mean: Any, start: _Bound, curved: bool = False, scored: Any = None) -> list[Any] | None:
        """The parameters that are most likely for data with this mean of T, by Fisher scoring.

        A `curved` family may have several maxima. It is climbed from scattered starts, until the highest recurs.
        `scored` may stand in for the method of that name.
        """
        if self.own_search:
            return self.own_search(self, mean, start)
        slots, c = self.theta.blocks, start._replace(values=start.values[len(self.theta.blocks) :])

        ends = np.reshape(self.closed_ends(*c.values), (-1, 2)) if self.closed_ends else np.empty((0, 2))
        box = [(*pair, True, True) for slot, pair in zip(slots, ends, strict=False) for _ in range(slot.count(c.sizes))]

        def member_at(point: Any) -> tuple[_Bound, list[Any]]:
            """A unit vector may have any length here; with those lengths."""
            theta = self.theta.split(np.asarray(point), c.sizes)
            theta = [
                v + np.eye(v.shape[-1])[-1] if "simplex" in s.kind else v for s, v in zip(slots, theta, strict=True)
            ]
            theta = [v + np.eye(len(v)) if s.hollow else v for s, v in zip(slots, theta, strict=True)]
            lengths = [np.linalg.norm(v) if "sphere" in s.kind else 1 for s, v in zip(slots, theta, strict=True)]
            return c._replace(values=[*map(np.divide, theta, lengths), *c.values]), lengths

        def objective(point: Any) -> Any:
            member, lengths = member_at(point)
            if not (found := (scored or self.scored)(mean, member)):
                return None
            score = found[2]
            scale = np.repeat(lengths, [slot.count(c.sizes) for slot in slots])

            if box:
                return found[0], found[1], score, _information(self.fisher_along, self.theta, member).tolist()

            def scoring_step(_: Any) -> Any:
                inverse, log_det = _pseudo_inverse(_information(self.fisher_along, self.theta, member))
                return (scale * (inverse @ score), log_det) if np.isfinite(inverse).all() else None

            return found[0], found[1], score / scale, scoring_step

        free = (v[..., :-1] if "simplex" in slot.kind else v for slot, v in zip(slots, start.values, strict=False))
        first, rng, tops = self.theta.joined([*free]), np.random.default_rng(0), list[_Maximum]()
        bounds = (lambda _: box) if box else None
        enough = (12 if len(first) <= _MOST_WITH_CARE else 4) if curved else 1
        for attempt in range(5 * enough):
            points = (
                first + rng.normal(size=len(first)) * reach for reach in np.geomspace(30 / 3 ** (attempt % 4), 1e-3, 60)
            )
            tops.append(_maximize(objective, next(filter(objective, points), first) if attempt else first, bounds))
            best = max(tops, key=_rank)
            times = sum(top.value >= best.value - 1e-9 * (1 + abs(best.value)) for top in tops)
            if times == len(tops) == enough or (times > 2 and len(tops) >= 4 * enough):
                if not (best.reached or best.held):  # Scoring overshoots a top far sharper than the information says.
                    nearer = _settled(objective, best, bounds)
                    if 0 < np.linalg.norm(nearer - best.point) < 1e-4 * np.linalg.norm(nearer):
                        best = _maximize(objective, nearer, bounds)
                if not best.reached or self.has_degenerated(member_at(best.point)[0], start):
                    return None
                return member_at(_settled(objective, best, bounds))[0].values[: len(slots)]
        if not best.reached:
            return None
        raise ValueError("No estimate was found: the likelihood has many maxima, and the highest did not recur")

    def has_degenerated(self, member: _Bound, start: _Bound) -> bool:
        """Whether T has lost its variance along a direction in which theta moves eta, as it does far toward an edge.

        Scoring takes such a direction for one that data cannot tell, and stops.
        """
        information = _information(self.fisher_along, self.theta, member)
        if (rank := len(_spectrum(information)[1])) == len(information) or rank >= self.information_rank(start):
            return False
        changes = (_tangents(self.theta, units, member) for units in _unit_vectors(len(information), ()))
        slopes = np.concatenate([self.eta.joined(self.eta_along(*D, *member.values)) for D in changes])
        return rank < len(_spectrum(slopes @ slopes.T)[1])

    def searched(self, mean: Any, c: _Bound, curved: bool = False) -> list[Any] | None:
        """`closest`, from the first start that leads to a maximum.

        A `curved` family has one try, since a second might settle on a maximum below what the first has seen.
        """
        starts = [self.some_member(c)] if curved else self.starts(mean, c)
        return next(filter(None, (self.closest(mean, start, curved) for start in starts)), None)

    def member_by_member(self, work: Callable[[Any, _Bound], Any], flat: Any, at: _Bound) -> list[Any]:
        """work(row, constants) for each row of a batch. The constants come last in `at`."""
        given, ranks = at.values[len(at.values) - len(self.constants) :], [slot.rank for slot in self.constants]
        flat = np.broadcast_to(flat, (*at.batch, flat.shape[-1]))
        return [
            work(flat[index], _Bound(_member_at_index(given, ranks, at.batch, index), at.sizes, ()))
            for index in np.ndindex(at.batch)
        ]

    @np.errstate(all="ignore")
    def from_mean(self, at: _Bound) -> Any:
        mean = self.mu.joined(at.values[: len(self.mu.blocks)])
        rows = self.member_by_member(self.matching, mean, at)
        if any(row is None for row in rows):
            raise _not_a_mean()
        return np.reshape(rows, (*at.batch, mean.shape[-1]))

    @np.errstate(all="ignore")
    def from_natural(self, at: _Bound) -> list[Any]:
        mean = self.mu.joined(self.mean(*at.values))
        members = self.member_by_member(self.searched, mean, at)
        if any(member is None for member in members):
            raise ValueError("No allowed values of the parameters give this eta")
        slots = enumerate(self.theta.blocks)
        return [np.reshape([m[k] for m in members], at.batch + slot.shape(at.sizes))[()] for k, slot in slots]


def _spectrum(information: Any) -> tuple[Any, Any, Any]:
    """The scales that give a unit diagonal, and then the eigenvalues above rounding, with their vectors."""
    scale = np.sqrt(np.where(np.diag(information) > 0, np.diag(information), np.inf))
    values, vectors = _scaled_spectrum(information, scale)
    kept = values > 1e-13 * len(values) ** 0.5 * values[-1]
    return 1 / scale, values[kept], vectors[:, kept]


def _pseudo_inverse(information: Any) -> tuple[Any, float]:
    """With the logarithm of the determinant on the space that it inverts."""
    scale, values, vectors = _spectrum(information)
    root = scale[:, None] * vectors / np.sqrt(values)
    return root @ root.T + 0 * information, np.log(values).sum() - 2 * np.log(scale[scale > 0]).sum()


def _estimate_covariance(along: Any, theta: _Layout, member: _Bound, freedom: int) -> Any:
    """Infinite where it is singular, and NaN where floats leave fewer than five digits and more cannot be had."""
    information = _information(along, theta, member)
    values = _spectrum(information)[1]
    condition = values[-1] / values[0] if len(values) >= freedom else np.inf
    if condition > 1e6 and np.count_nonzero(np.diag(information) > 0) >= freedom:
        # There is no information along a unit vector, so that matrix has no inverse.
        if freedom == len(information) and (inverse := _inverse_with_care(along, theta, member)) is not None:
            return inverse
        if condition > 1e11:
            return np.full_like(information, np.nan)
    return _pseudo_inverse(information)[0] if condition < np.inf else np.full_like(information, np.inf)
