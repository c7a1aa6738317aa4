"""The law of one variable, given the parameters and the variables before it: by a standard law, or by a table."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from symfam.runtime.arguments.chunks import _CHUNK, _patched
from symfam.runtime.integrate.batches import _distinct, _expectations, _rows
from symfam.runtime.integrate.expectations import _log_mass, _no_statistics
from symfam.runtime.integrate.falls import _Falls
from symfam.runtime.integrate.quadrature import _Budget, _Integral, _Kernel
from symfam.runtime.integrate.tables import _Table
from symfam.runtime.precision.balls import _Ball, _precision
from symfam.runtime.precision.evaluation import _STRICT, _Accurate, _every, _least, _most
from symfam.runtime.precision.functions import exp
from symfam.runtime.precision.wide_digits import _Wide
from symfam.runtime.precision.wide_range import _Ranged

# A table reaches this many nats into the tails, and is trusted for probabilities that stop `_TAIL_MARGIN` nats short.
_TABLE_DEPTHS = (45, 100, 740)
_TAIL_MARGIN = 27
_DRAW_DEPTH = 36

# Below this, a probability may have lost digits to underflow on its way.
_FAINT = 1e-250

# An error of this share of a law's scale costs a tail no more than its tenth digit.
_TAIL_TOLERANCE = 1.4e-13


def _is_rounded(value: Any) -> bool:
    return type(_Ball.lift(value).error) is not int


class _Standard(NamedTuple):
    """A monotone map of a standard law. All three formulas take the given values last."""

    law: Any
    arguments: Callable[..., Sequence[Any]]
    to_standard: Callable[..., Any] | None = None
    from_standard: Callable[..., Any] | None = None
    increasing: bool = True
    discrete: bool = False
    arithmetic: Any = _Ball

    def draw(self, rng: Any, shape: tuple[int, ...], given: Sequence[Any]) -> Any:
        u = self.law.draw(rng, shape, *self.arguments(*given))
        return self.from_standard(u, *given) if self.from_standard else u

    @property
    def explicit(self) -> bool:
        return hasattr(self.law, "log_tail")

    def tail(self, x: Any, upper: bool, given: Sequence[Any], log: bool = False) -> Any:
        """NaN where the rounding of the map or of the arguments would show, even from double-double."""

        def in_more_digits(*values: Any) -> Any:
            with _precision(256):
                wide = [*map(_Wide.lift, self.inputs(*map(_Wide.entered, values)))]
            return self.between_floats(wide, upper, log)

        balls = [*map(_Ball.lift, self.inputs(*map(self.arithmetic, (x, *given))))]
        found = self.at_balls(balls, upper, log)
        return _patched(found, any(map(_is_rounded, balls)) and np.isnan(found), in_more_digits, x, *given)

    def between_floats(self, wide: Sequence[Any], upper: bool, log: bool) -> Any:
        """A tail at double-double numbers, by linear interpolation in each from the nearest floats.

        A step counts as an error of a small share of itself, which keeps the curvature out of the tenth digit.
        """
        steps = [np.where(z.value.low == 0, 0, np.spacing(z.value.high)) for z in wide]
        balls = [_Ball(z.value.high, z.error + 1e-4 * abs(step)) for z, step in zip(wide, steps, strict=True)]
        found = nearest = self.at_balls(balls, upper, log)
        for k, (z, step) in enumerate(zip(wide, steps, strict=True)):
            if step.any():
                moved = self.at_balls([*balls[:k], _Ball(z.value.high + step), *balls[k + 1 :]], upper, log)
                found = found + np.where(step == 0, 0, (moved - nearest) * (z.value.low / step))
        return found

    def inputs(self, x: Any, *given: Any) -> tuple[Any, ...]:
        return self.to_standard(x, *given) if self.to_standard else x, *self.arguments(*given)

    def at_balls(self, balls: Sequence[_Ball], upper: bool, log: bool) -> Any:
        u, *arguments = (ball.value for ball in balls)
        if self.discrete and self.to_standard:
            u = np.floor(u + 1e-9) if self.increasing else np.ceil(u - 1e-9) - 1
        found = (self.law.log_tail if log else self.law.tail)(u, upper == self.increasing, *arguments)
        if any(map(_is_rounded, balls)):
            pairs = zip(balls, self.law.scales(u, *arguments), strict=True)
            sure = reduce(
                np.logical_and,
                ((b.error < _TAIL_TOLERANCE * scale) | (b.error == 0) for b, scale in pairs if _is_rounded(b)),
            )
            return found if _every(sure) else np.where(sure, found, np.nan)
        return found

    @staticmethod
    def beyond(falls: _Falls, x: Any, upper: bool, given: Sequence[Any], log_f: Any) -> tuple[Any, Any]:
        """The logarithms of a tail and of its ratio to the density, for a flat array of points."""
        return log_f + (ratio := falls.log_ratio(x, upper, given)), ratio

    def quantile(self, q: Any, upper: bool, given: Sequence[Any]) -> tuple[Any, Any]:
        """The quantiles, and where they need a check."""
        theta = [*map(_Ball, given)]
        arguments = [*map(_Ball.lift, self.arguments(*theta))]
        u = self.law.quantile(q, upper == self.increasing, *(ball.value for ball in arguments))
        doubt = not self.explicit or any(map(_is_rounded, arguments))
        if doubt or not self.from_standard:
            return self.from_standard(u, *given) if self.from_standard else u, doubt
        x = self.from_standard(_Ball(u), *theta)
        return x.value, ~(x.error < 1e-12 * abs(x.value)) | (abs(u) < 1e-290)

    def entropy(self, given: Sequence[Any]) -> Any:
        return self.law.entropy(*self.arguments(*given))


class _Mapped(_Standard):
    """A map of a continuous law. Its value may be an ordinary float where the draw, or a step on the way, is none."""

    def draw(self, rng: Any, shape: tuple[int, ...], given: Sequence[Any]) -> Any:
        arguments, back = self.arguments(*given), self.from_standard
        assert back

        def from_fine(w: Any, *given: Any) -> Any:
            return back(self.law.from_fine(w, *map(type(w).lift, self.arguments(*given))), *given)

        if hasattr(self.law, "fine_draw") and (fine := self.law.fine_draw(rng, shape, *arguments)) is not None:
            tiers = self.law.fine_tiers() if hasattr(self.law, "fine_tiers") else ()
            found = _Accurate(from_fine, tiers=tiers, partly_undefined=True)(fine, *given)
            if np.isfinite(found).all():  # A parameter at a limit has its draws from floats alone.
                return found
        if hasattr(self.law, "log_draw") and (logs := self.law.log_draw(rng, shape, *arguments)) is not None:
            return self.in_any_range(lambda log_u, *given: back(exp(log_u), *given), logs, given)
        return self.in_any_range(back, self.law.draw(rng, shape, *arguments), given)

    @staticmethod
    def in_any_range(formula: Callable[..., Any], u: Any, given: Sequence[Any]) -> Any:
        try:
            return _STRICT.copy().run(formula, u, *given)
        except ArithmeticError:
            careful = _Accurate(formula, tiers=(_Ranged,), partly_undefined=True)
            found = formula(u, *given)
            # A parameter at a limit has its draws from floats alone.
            return np.where(np.isnan(better := careful(u, *given)), found, better)


class _Tabulated(NamedTuple):
    """The variable after the first `known` of a kernel. Those are the first of the given values."""

    kernel: _Kernel
    known: int = 0

    def table(self, depth: float, size: int, given: Sequence[Any], aims: Any = None) -> _Table:
        x, args = tuple(given[: self.known]), tuple(given[self.known :])
        budget = _Budget(len(self.kernel.ranges) - self.known, 1 + size // 32)
        return _Table(_Integral(self.kernel, _no_statistics, 0, False, args, budget, x=x, size=size), depth, aims)

    def looked_up(
        self, read: Callable[..., Any], at: Any, given: Sequence[Any], depth: float = _TABLE_DEPTHS[0]
    ) -> Any:
        """`read(table, row, at)` for each entry, with one row of a table for each distinct set of given values."""
        shape, (at, *given) = _rows((at, *given))
        at = np.broadcast_to(at, int(np.prod(shape)))
        found = np.empty(at.shape)
        if not any(map(np.ndim, given)):
            table = _remembered_table(self, depth, *given)
            for start in range(0, len(at), _CHUNK // 4):
                found[start : start + _CHUNK // 4] = read(table, 0, at[start : start + _CHUNK // 4])
            return found.reshape(shape)
        row = _distinct(given, len(at))[2]
        order = np.argsort(row, kind="stable")
        starts = np.searchsorted(row[order], np.arange(row.max(initial=-1) + 2))
        for first in range(0, len(starts) - 1, self.kernel.rows):
            some = starts[first : first + self.kernel.rows + 1]
            entries, theirs = order[some[0] : some[-1]], [a[order[some[:-1]]] if np.ndim(a) else a for a in given]
            aims = (row[entries] - first, at[entries])
            table = self.table(depth, len(some) - 1, theirs, aims if read is _Table.draws else None)
            found[entries] = read(table, *aims)
        return found.reshape(shape)

    def draw(self, rng: Any, shape: tuple[int, ...], given: Sequence[Any]) -> Any:
        return self.looked_up(_Table.draws, rng.random(shape), given, _DRAW_DEPTH)

    def tail(self, x: Any, upper: bool, given: Sequence[Any]) -> Any:
        def read(table: _Table, row: Any, x: Any) -> Any:
            return table.tail(row, x, upper)

        found = self.looked_up(read, x, given)
        for depth, deeper in pairwise(_TABLE_DEPTHS):
            far = ~(found >= math.exp(_TAIL_MARGIN - depth))
            found = _patched(found, far, lambda x, *theta, d=deeper: self.looked_up(read, x, theta, d), x, *given)
        return found

    def beyond(self, falls: _Falls, x: Any, upper: bool, given: Sequence[Any], log_f: Any) -> tuple[Any, Any]:
        """As for a standard law. There may be more hills, so quadrature scans the tail wherever floats resolve it."""
        ends = (x + bool(falls.step), np.inf) if upper else (-np.inf, x)
        height, local = np.nan_to_num(self.kernel.log(x, *given, 0.0), neginf=0), falls.is_unresolved(x, upper, given)

        def tallest(low: Any, high: Any, *theta: Any) -> Any:
            budget = _Budget(1, len(low + high))
            whole = _Integral(self.kernel, _no_statistics, 0, False, theta, budget, size=len(low + high))
            return whole._replace(within=(low, high)).heights()[:, 0]

        ratio = _patched(np.full(len(x), np.inf), local, lambda x, *theta: falls.log_ratio(x, upper, theta), x, *given)
        hills = _patched(np.full(len(x), -np.inf), local & (abs(x) < 1e250), tallest, *ends, *given)
        local &= ~(hills > height + ratio + 30 + 1e-9 * abs(height))

        def scanned(height: Any, low: Any, high: Any, *theta: Any) -> Any:
            shift, rest = _expectations(self.kernel, _no_statistics, 0, theta, shift=height, within=(low, high))[:2]
            return (shift - height) + rest

        rest = _patched(ratio, ~local, scanned, height, *ends, *given)
        shift, log_mass = _log_mass(self.kernel, given)
        log_p = np.where(local, log_f + ratio, (height - shift) + rest - log_mass)
        return log_p, np.where(local, ratio, rest - self.kernel.log(x, *given, height))

    def quantile(self, q: Any, upper: bool, given: Sequence[Any]) -> tuple[Any, Any]:
        needed = _TAIL_MARGIN - math.log(min(_least(q), 1 - _most(q)))
        depth = next((depth for depth in _TABLE_DEPTHS if depth >= needed), _TABLE_DEPTHS[-1])
        x = self.looked_up(lambda table, row, q: table.quantile(row, q, upper), q, given, depth)
        return x, ~((abs(x) > _FAINT) & (abs(x) < 1e60) & (q > _FAINT))


@lru_cache(maxsize=8)
def _remembered_table(law: _Tabulated, depth: float, *given: Any) -> _Table:
    return law.table(depth, 1, given)


class _Listed(NamedTuple):
    """A law on all the combinations of a few values of each variable, which `outcomes(*theta)` gives."""

    log_kernel: Callable[..., Any]
    outcomes: Callable[..., Sequence[Any]]

    def listing(self, given: Sequence[Any], upper: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each variable's values, and the probabilities of the first 0, 1, ... outcomes, or of all but those."""
        values = self.outcomes(*given)
        if len(values) == 1:
            columns = np.sort(np.array([np.broadcast_arrays(*values[0])], dtype=np.float64), axis=1)
        else:
            columns = np.array(np.meshgrid(*values, indexing="ij"), dtype=np.float64).reshape(len(values), -1)
        padding = (1,) * (max(map(np.ndim, given)) + 2 - columns.ndim)
        columns = columns.reshape(*columns.shape[:2], *padding, *columns.shape[2:])
        log_p = self.log_kernel(*columns, *given, 0.0)[:: -1 if upper else 1]
        sums = np.zeros((len(log_p) + 1, *log_p.shape[1:]))
        np.exp(log_p - log_p.max(axis=0)).cumsum(axis=0, out=sums[1:])
        return columns, (sums / sums[-1])[:: -1 if upper else 1]

    def listed(self, given: Sequence[Any], upper: bool) -> tuple[np.ndarray, np.ndarray]:
        return (
            self.listing(given, upper) if np.ndarray in map(type, given) else _remembered_listing(self, upper, *given)
        )

    def at(self, q: Any, upper: bool, given: Sequence[Any]) -> list[Any]:
        columns, sums = self.listed(given, upper)
        index = _count_below(-sums[1:-1], -q, "left") if upper else _count_below(sums[1:-1], q, "left")
        return [_entry(column, index) for column in columns]

    def draws(self, rng: Any, shape: tuple[int, ...], given: Sequence[Any]) -> list[Any]:
        return self.at(rng.random(shape), False, given)

    def tail(self, x: Any, upper: bool, given: Sequence[Any]) -> Any:
        (values,), sums = self.listed(given, upper)
        return _entry(sums, _count_below(values, x, "right"))

    def beyond(self, falls: _Falls, x: Any, upper: bool, given: Sequence[Any], log_f: Any) -> tuple[Any, Any]:
        values = np.array(np.broadcast_arrays(*self.outcomes(*given)[0], x)[:-1])
        logs = self.log_kernel(values, *given, 0.0)
        part = special.logsumexp(np.where((values > x) == upper, logs, -np.inf), axis=0)
        return (log_p := part - special.logsumexp(logs, axis=0)), log_p - log_f

    def quantile(self, q: Any, upper: bool, given: Sequence[Any]) -> tuple[Any, bool]:
        return self.at(q, upper, given)[0], False


@lru_cache(maxsize=8)
def _remembered_listing(law: _Listed, upper: bool, *given: Any) -> tuple[np.ndarray, np.ndarray]:
    return law.listing(given, upper)


def _count_below(edges: np.ndarray, values: Any, side: Any) -> Any:
    """`searchsorted` along the first axis of `edges`, whose other axes broadcast with the values."""
    if edges.ndim == 1 and len(edges) > 4:
        return np.searchsorted(edges, values, side)
    return sum(edge < values if side == "left" else edge <= values for edge in edges)


def _entry(table: np.ndarray, index: Any) -> Any:
    """`take` along the first axis of the table, whose other axes broadcast with the index."""
    if table.size == len(table):
        return table.take(index)
    return sum(np.where(index == i, row, 0) for i, row in enumerate(table))
