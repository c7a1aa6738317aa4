"""Tails and normalizers with their derivatives, by one rule whose cells end at the data.

A member that fits the data has its mass among them, so the rule needs no search, and one pass gives every tail.
It has no estimate of its error: the likelihood that it leads to is checked in careful arithmetic.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from symfam.runtime.fit.climbing import _from_line, _to_line
from symfam.runtime.fit.terms import _QUADRATURE_SIZE, _triangle

_EVEN_CELLS = 32
# Beyond the data each cell is so much wider than the last, until the exponential of the coordinate leaves the floats.
_CELL_GROWTH = 1.4
_RULE_REACH = 700
# Where a cell holds more integers, their sum is its integral to ten digits.
_MOST_SUMMED = 2**16


@lru_cache(maxsize=1)
def _gauss_legendre() -> tuple[Any, Any]:
    nodes, weights = np.polynomial.legendre.leggauss(8)
    return (nodes + 1) / 2, weights / 2


class _DataRule:
    """On the interval between two `ends`, for data with these `values`, and with a cell's end at each of the `cuts`.

    Cells are even in a coordinate that puts the ends at infinity, and grow beyond the data.
    """

    def __init__(self, values: Any, cuts: Any, ends: Sequence[Any], is_normalized: bool = True) -> None:
        self.is_normalized = is_normalized
        values = np.sort(values[(ends[0] < values) & (values < ends[1])])
        self.ends, self.center = ends, values[len(values) // 2] if len(values) else 0.0
        self.spread = (
            (np.ptp(values[len(values) // 4 :][: len(values) // 2 + 1]) if len(values) else 0) or abs(self.center) or 1
        )
        u = self.line(values) if len(values) else np.zeros(1)
        width = (u[-1] - u[0] or 4) / _EVEN_CELLS
        beyond = (
            width
            * (_CELL_GROWTH ** np.arange(1, np.log(_RULE_REACH / width) / np.log(_CELL_GROWTH)) - 1)
            / (_CELL_GROWTH - 1)
        )
        parts = [
            u[:: len(u) // _EVEN_CELLS + 1],
            np.linspace(u[0], u[-1], _EVEN_CELLS + 1),
            u[0] - beyond,
            u[-1] + beyond,
        ]
        self.edges = np.unique(np.concatenate([*parts, self.line(cuts[(ends[0] < cuts) & (cuts < ends[1])])]))
        x, weights = self.nodes()
        self.x, self.log_weights = x.ravel(), np.log(weights).ravel()

    def nodes(self) -> tuple[Any, Any]:
        """A row for each cell, and one of weights."""
        (places, weights), widths = _gauss_legendre(), np.diff(self.edges)[:, None]
        x, slope = self.point(self.edges[:-1, None] + widths * places)
        return x, slope * widths * weights

    def point(self, u: Any) -> tuple[Any, Any]:
        if self.is_whole_line:
            return self.center + self.spread * np.sinh(u), self.spread * np.cosh(u)
        return _from_line(u, *self.ends)[:2]

    @property
    def is_whole_line(self) -> bool:
        return bool(np.isinf(self.ends).all())

    def line(self, x: Any) -> Any:
        return np.arcsinh((x - self.center) / self.spread) if self.is_whole_line else _to_line(x, *self.ends)

    def cells(self, kernel: Callable[..., Any], given: Sequence[Any]) -> tuple[Any, Any]:
        """A shift; and for each cell the integrals of the kernel, and of any derivatives that it comes with."""
        value, _, *slopes = kernel(self.x, *given)
        logs = np.where(abs(logs := value + self.log_weights) < np.inf, logs, -np.inf)
        shift = logs.max(axis=-1, keepdims=True)
        masses = np.exp(logs - shift)
        if slopes:
            width = _width_of(len(slopes))
            for k, (i, j) in enumerate(zip(*_triangle(width)[:2], strict=True), width):
                slopes[k] = slopes[k] + slopes[i] * slopes[j]
        parts = np.array([masses, *(masses * slope for slope in slopes)])
        if not np.isfinite(parts.sum()):  # Far out, a slope overflows where the mass has underflowed.
            parts[~np.isfinite(parts)] = 0
        return shift, (parts.reshape(-1, 8) @ np.ones(8)).reshape(*parts.shape[:-1], -1)

    def normalized(self, kernel: Callable[..., Any], x: Any, *given: Any) -> Sequence[Any]:
        """The term of the density, from that of its kernel."""
        shift, cells = self.cells(kernel, given)
        mass, (value, size, *slopes) = cells.sum(axis=-1, keepdims=True), kernel(x, *given)
        others = map(np.subtract, slopes, _of_logarithm(mass)[..., 0])
        return value - shift - np.log(mass[0]), size + abs(shift) + _QUADRATURE_SIZE, *others

    def tail(self, kernel: Callable[..., Any], x: Any, *given: Any) -> Sequence[Any]:
        """The term of the survival function, at some of the cuts."""
        shift, cells = self.cells(kernel, given)
        place = np.searchsorted(self.edges, self.line(x)).clip(1, len(self.edges) - 2)
        above = cells[..., ::-1].cumsum(axis=-1)[..., ::-1]
        value = -np.log1p(cells[0].cumsum(axis=-1)[..., place - 1] / above[0][..., place])
        if self.is_normalized:  # The rule may miss the peak of a member that lies far from the data.
            value = np.where(abs(shift + np.log(above[0][..., :1])) < 1e-4, value, np.nan)
        return value, _QUADRATURE_SIZE * abs(value), *(_of_logarithm(above[..., place]) - _of_logarithm(above[..., :1]))


class _CountRule(_DataRule):
    """The same for sums over the integers, with cells that end halfway between two."""

    def __init__(self, values: Any, cuts: Any, ends: Sequence[Any], is_normalized: bool = True) -> None:
        super().__init__(values, np.floor(cuts) + 0.5, (ends[0] - 0.5, ends[1] + 0.5), is_normalized)

    def nodes(self) -> tuple[Any, Any]:
        """Gauss's rule for n equal masses, by Golub and Welsch's method. Up to eight, it is the sum itself."""
        # Its nodes are spread evenly in x, so no cell may span more than an octave of a power.
        octaves = 2.0 ** np.arange(np.log2(_MOST_SUMMED) + 2)
        origins = [end for end in self.ends if abs(end) < np.inf] or [self.center]
        edges = np.concatenate([self.point(self.edges)[0], np.add.outer(origins, [*octaves, *-octaves]).ravel()])
        edges = np.unique(np.clip(np.floor(edges[np.isfinite(edges)]) + 0.5, *self.ends))
        self.edges = self.line(edges)
        x, weights = super().nodes()
        summed = (np.diff(edges) <= _MOST_SUMMED) | np.isinf(np.diff(self.edges))
        n, k = np.diff(edges)[summed, None], np.arange(1, 8)
        jacobi = np.zeros((len(n), 8, 8))
        jacobi[:, k, k - 1] = k / 2 * np.sqrt(np.fmax(n * n - k * k, 0) / (4 * k * k - 1))
        offsets, vectors = np.linalg.eigh(jacobi)
        places = edges[:-1][summed, None] + n / 2 + offsets
        x[summed], weights[summed] = np.where(n > 8, places, np.rint(places)), n * vectors[:, 0] ** 2
        return x, weights

    def tail(self, kernel: Callable[..., Any], x: Any, *given: Any) -> Sequence[Any]:
        return super().tail(kernel, np.floor(x) + 0.5, *given)


def _moving_tail(values: Any, ends: Any, kernel: Callable[..., Any], x: Any, *given: Any) -> Sequence[Any]:
    """The value of the survival function's term, where each member has ends of its own, and so a rule."""
    members = np.broadcast(*given)
    rows = np.broadcast_to(x, (members.size, np.shape(x)[-1]))
    found = [_DataRule(values, row, ends(*one)).tail(kernel, row, *one) for row, one in zip(rows, members, strict=True)]
    return [*np.array(found).swapaxes(0, 1).reshape(2, *members.shape[:-1], -1)]


def _width_of(count: int) -> int:
    """The number of parameters whose gradient and Hessian have so many entries."""
    return int((2 * count + 2.25) ** 0.5 - 1.5)


def _of_logarithm(integrals: Any) -> Any:
    """The derivatives of an integral's logarithm, from the integral and its own."""
    slopes = integrals[1:] / integrals[0]
    rows, columns, _ = _triangle(width := _width_of(len(slopes)))
    slopes[width:] -= slopes[rows] * slopes[columns]
    return slopes
