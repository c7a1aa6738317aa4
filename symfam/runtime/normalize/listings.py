"""A law on finitely many arrays, by going through them all."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from symfam.runtime.arguments.chunks import _each, _filled
from symfam.runtime.arguments.shapes import _Layout
from symfam.runtime.linalg.derivatives import _MOST_DENSE
from symfam.runtime.normalize.rounding import _Inexact, _require_sharp

_MOST_STATES = 2**20
# The states times their statistics or entries. One pass over so many takes some seconds.
_MOST_LISTED = 2**29
# Bytes of statistics that are kept between passes.
_MOST_KEPT = 2**28
_LISTED_AT_ONCE = 2**19


class _Outcomes(NamedTuple):
    """The values of a variable: each of its `places` takes one of so many `options`, which `table` has."""

    shape: tuple[int, ...]
    places: int
    options: int
    table: Callable[[], Any]


def _among(shape: tuple[int, ...], *values: Any) -> _Outcomes:
    distinct = np.unique(np.array(values, float))
    return _Outcomes(shape, math.prod(shape), len(distinct), lambda: distinct)


def _from_to(shape: tuple[int, ...], lower: Any, upper: Any) -> _Outcomes:
    first, last = math.ceil(lower), math.floor(upper)
    return _Outcomes(shape, math.prod(shape), last - first + 1, lambda: np.arange(first, last + 1.0))


def _adding_up(shape: tuple[int, ...], total: Any) -> _Outcomes:
    """Counts are the gaps between bars among stars."""
    bars, slots = shape[-1] - 1, int(total) + shape[-1] - 1
    count = math.comb(slots, bars) if min(bars, total) < 64 else _MOST_STATES + 1

    def table() -> Any:
        places = np.fromiter(itertools.chain.from_iterable(itertools.combinations(range(slots), bars)), np.int32)
        return np.diff(places.reshape(count, bars), prepend=-1, append=slots) - 1

    return _Outcomes(shape, math.prod(shape[:-1]), count, table)


class _Listing:
    """All the states at one value of the constants. `statistics(*x)` gives the blocks of T."""

    def __init__(self, outcomes: Sequence[_Outcomes], statistics: Any, mu: _Layout, sizes: Any, advice: str) -> None:
        self.outcomes, self.statistics, self.mu, self.sizes = outcomes, statistics, mu, sizes
        self.order = mu.count(sizes)
        bits = sum(each.places * math.log2(each.options) for each in outcomes)
        self.count = math.prod(each.options**each.places for each in outcomes) if bits < 62 else _MOST_STATES + 1
        width = max(self.order, sum(math.prod(each.shape) for each in outcomes))
        if self.count > _MOST_STATES or self.count * width > _MOST_LISTED:
            raise ValueError(
                f"A is a sum over at least 2**{bits:.4g} states, of {width} numbers each. It is taken "
                f"over at most 2**{math.log2(_MOST_STATES):g} states and 2**{math.log2(_MOST_LISTED):g} numbers. "
                + advice
            )
        self.tables, self.step = [each.table() for each in outcomes], max(_LISTED_AT_ONCE // width, 256)
        self.kept: dict[int, Any] = {}

    def states(self, index: Any) -> list[Any]:
        found = []
        for each, table in zip(self.outcomes, self.tables, strict=True):
            index, own = np.divmod(index, each.options**each.places)
            digits = own[:, None] // each.options ** np.arange(each.places) % each.options
            found.append(table[digits].reshape(len(own), *each.shape).astype(float, copy=False))
        return found

    def pieces(self) -> Iterator[Any]:
        return (np.arange(start, min(start + self.step, self.count)) for start in range(0, self.count, self.step))

    def T(self, index: Any) -> Any:
        """Flat, for one of the pieces. They are mostly small integers, which take little room."""
        if index[0] in self.kept:
            return self.kept[index[0]].astype(float)
        blocks = zip(_each(self.statistics(*self.states(index))), self.mu.blocks, strict=True)
        rows = self.mu.joined([_filled(block, index.shape, slot.rank) for block, slot in blocks])
        short = rows.astype(np.int8)
        short = short if (short == rows).all() else rows.copy()
        if short.itemsize * self.count * self.order <= _MOST_KEPT:
            self.kept[index[0]] = short
        return rows


class _OnListing:
    """One member, whose `log_kernel(*x)` is log h + eta . T."""

    def __init__(self, listing: _Listing, log_kernel: Any, eta: _Layout) -> None:
        self.listing, self.log_kernel, self.eta, self.sizes = listing, log_kernel, eta, listing.sizes
        logs = np.concatenate([_filled(log_kernel(*listing.states(rows)), rows.shape, 0) for rows in listing.pieces()])
        self.mode = logs.argmax()
        self.top = logs[self.mode]
        if not math.isfinite(self.top):
            raise _Inexact("The kernel has no finite value at some state, or vanishes at all")
        self.p = np.exp(logs - self.top)
        self.log_mass = math.log1p(np.delete(self.p, self.mode).sum())
        self.p /= math.exp(self.log_mass)
        _require_sharp(abs(self.top) * -math.expm1(-self.log_mass))
        self.A = self.top + self.log_mass
        self.entropy = self.log_mass + self.p @ np.where(self.p > 0, self.top - logs, 0)

    def logpdf(self, *x: Any) -> Any:
        return self.log_kernel(*x) - self.top - self.log_mass

    def _weighted(self, values: Callable[[Any], Any], centre: Any = 0) -> Iterator[tuple[Any, Any]]:
        """The probabilities and the values less the centre, in pieces; without the states that cannot occur."""
        for rows in self.listing.pieces():
            p, found = self.p[rows], values(rows)
            yield (p, found - centre) if p.all() else (p[p > 0], found[p > 0] - centre)

    def _centres(self, values: Callable[[Any], Any]) -> tuple[Any, Any]:
        """The value at the mode, and what the mean adds to it. That keeps its digits if the mode is nearly certain."""
        start = self.mode - self.mode % self.listing.step
        at_mode = values(np.arange(start, min(start + self.listing.step, self.listing.count)))[self.mode - start]
        return at_mode, sum(np.tensordot(p, gaps, 1) for p, gaps in self._weighted(values, at_mode))

    def _spread(self, values: Callable[[Any], Any], centres: tuple[Any, Any], by_entry: bool = False) -> Any:
        total = 0
        for p, gaps in self._weighted(values, centres[0]):
            gaps -= centres[1]
            roots = (gaps.T * np.sqrt(p)).T
            total = total + ((roots * roots).sum(0) if by_entry else roots.T @ roots)
        return total

    @cached_property
    def _of_T(self) -> tuple[Any, Any]:
        return self._centres(self.listing.T)

    @cached_property
    def _covariance(self) -> Any:
        return self._spread(self.listing.T, self._of_T)

    @property
    def mean(self) -> list[Any]:
        return self.listing.mu.split(np.add(*self._of_T), self.sizes)

    def along(self, *directions: Any) -> list[Any]:
        flat = self.eta.joined(directions)
        if self.listing.order <= _MOST_DENSE:
            return self.listing.mu.split(flat @ self._covariance, self.sizes)
        pieces = ((p, gaps - self._of_T[1]) for p, gaps in self._weighted(self.listing.T, self._of_T[0]))
        return self.listing.mu.split(sum(flat @ gaps.T * p @ gaps for p, gaps in pieces), self.sizes)

    @cached_property
    def moments(self) -> tuple[list[Any], list[Any]]:
        means, variances = [], []
        for k, each in enumerate(self.listing.outcomes):

            def values(rows: Any, k: int = k) -> Any:
                return self.listing.states(rows)[k]

            centres = self._centres(values)
            means.append(np.add(*centres))
            variances.append(self._spread(values, centres, by_entry=len(each.shape) != 1))
        return means, variances

    def draw(self, rng: Any, count: int) -> list[Any]:
        edges = np.cumsum(self.p)
        states = self.listing.states(np.searchsorted(edges, rng.random(count) * edges[-1], "right"))
        pairs = zip(states, self.listing.tables, strict=True)
        return [x.astype(np.int64) if (table % 1 == 0).all() else x for x, table in pairs]
