"""The law of one variable, given the parameters and the variables before it: by a standard law, or by a table."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.chunks import _CHUNK
from symfam.runtime.integrate.expectations import _no_statistics
from symfam.runtime.integrate.quadrature import _Budget, _Integral, _Kernel, _rows
from symfam.runtime.integrate.tables import _Table
from symfam.runtime.precision.evaluation import _least, _most

# A table reaches this many nats into the tails, and is trusted for probabilities that stop `_TAIL_MARGIN` nats short.
_TABLE_DEPTHS = (45, 100, 740)
_TAIL_MARGIN = 27
_DRAW_DEPTH = 36


class _Standard(NamedTuple):
    """A monotone map of a standard law. All three formulas take the given values last."""

    law: Any
    arguments: Callable[..., Sequence[Any]]
    to_standard: Callable[..., Any] | None = None
    from_standard: Callable[..., Any] | None = None
    increasing: bool = True
    discrete: bool = False

    def draw(self, rng: Any, shape: tuple[int, ...], given: Sequence[Any]) -> Any:
        u = self.law.draw(rng, shape, *self.arguments(*given))
        return self.from_standard(u, *given) if self.from_standard else u

    def tail(self, x: Any, upper: bool, given: Sequence[Any]) -> Any:
        u = self.to_standard(x, *given) if self.to_standard else x
        if self.discrete and self.to_standard:
            u = np.floor(u + 1e-9) if self.increasing else np.ceil(u - 1e-9) - 1
        return self.law.tail(u, upper == self.increasing, *self.arguments(*given))

    def quantile(self, q: Any, upper: bool, given: Sequence[Any]) -> Any:
        u = self.law.quantile(q, upper == self.increasing, *self.arguments(*given))
        return self.from_standard(u, *given) if self.from_standard else u

    def entropy(self, given: Sequence[Any]) -> Any:
        return self.law.entropy(*self.arguments(*given))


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
        row = np.zeros(len(at), int)
        for part in filter(np.ndim, given):
            row = np.unique(row + 1j * part, return_inverse=True)[1]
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
            if (far := found < math.exp(_TAIL_MARGIN - depth)).any():
                some, *theta = (np.broadcast_to(a, far.shape)[far] if np.ndim(a) else a for a in (x, *given))
                found[far] = self.looked_up(read, some, theta, deeper)
        return found

    def quantile(self, q: Any, upper: bool, given: Sequence[Any]) -> Any:
        needed = _TAIL_MARGIN - math.log(min(_least(q), 1 - _most(q)))
        depth = next((depth for depth in _TABLE_DEPTHS if depth >= needed), _TABLE_DEPTHS[-1])
        return self.looked_up(lambda table, row, q: table.quantile(row, q, upper), q, given, depth)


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

    def quantile(self, q: Any, upper: bool, given: Sequence[Any]) -> Any:
        return self.at(q, upper, given)[0]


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
