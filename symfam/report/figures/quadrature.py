"""Quadrature in double precision on one shared grid, which gives all the moments of a member at once.

It starts from the density as written and shares no step with the derivation, so it can check the formulas.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from symfam.algebra.analyze.roots import landmarks
from symfam.algebra.domains import Domain, Finite, Space
from symfam.algebra.evaluate.balls import compiled

Array = Any
Values = Mapping[sp.Symbol, Array]

_MOST_POINTS = 400_000
_MOST_BALLS = 30_000
_NODES = {1: (361, 9.0), 2: (121, 5.5), 3: (61, 4.2)}  # by the number of unbounded axes: count, and reach in asinh


class TooLarge(Exception):
    """The grid would take too long."""


def _log_gamma(z: Array) -> Array:
    distinct, index = np.unique(z, return_inverse=True)
    logs = [math.inf if (at <= 0 and at % 1 == 0) or at > 1e300 else math.lgamma(at) for at in distinct.tolist()]
    return np.array(logs)[index].reshape(np.shape(z))


_ELEMENTARY = "exp sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh floor sign"
_UFUNCS: dict[Any, Callable[..., Array]] = {
    **{getattr(sp, name): getattr(np, name) for name in _ELEMENTARY.split()},
    **{sp.Eq: np.equal, sp.Ne: np.not_equal, sp.Not: np.logical_not},
    **{sp.Lt: np.less, sp.Le: np.less_equal, sp.Gt: np.greater, sp.Ge: np.greater_equal},
    **{sp.Pow: np.power, sp.Abs: np.abs, sp.Mod: np.mod, sp.loggamma: _log_gamma},
    sp.KroneckerDelta: lambda i, j: 1.0 * (i == j),
}
_FOLDS = {sp.Add: np.add, sp.Mul: np.multiply, sp.Max: np.maximum, sp.Min: np.minimum}
_FOLDS |= {sp.And: np.logical_and, sp.Or: np.logical_or}


def floats(point: Mapping[sp.Symbol, Any]) -> dict[sp.Symbol, Array]:
    return {symbol: np.float64(float(value)) for symbol, value in point.items()}


def values(expr: sp.Basic, at: Values) -> Array:
    """An expression or a condition on arrays. What NumPy lacks is computed point by point, in ball arithmetic."""
    if expr.is_Symbol:
        return at[expr]
    if expr.is_Atom:
        return bool(expr) if expr in (sp.true, sp.false) else np.float64(float(expr))
    if isinstance(expr, sp.Piecewise):
        chosen: Array = np.nan
        for value, condition in reversed(expr.args):
            chosen = np.where(values(condition, at), values(value, at), chosen)
        return chosen
    if isinstance(expr, sp.log):
        return log_values(expr.args[0], at)
    if expr.func in _FOLDS:
        return reduce(_FOLDS[expr.func], (values(arg, at) for arg in expr.args))
    if expr.func in _UFUNCS:
        return _UFUNCS[expr.func](*(values(arg, at) for arg in expr.args))
    return _pointwise(expr, at)


def log_values(expr: sp.Expr, at: Values) -> Array:
    """The logarithm of the magnitude, without the overflow of the factors."""
    if expr.is_Mul:
        return sum(log_values(factor, at) for factor in expr.args)
    if isinstance(expr, sp.exp):
        return values(expr.args[0], at)
    if expr.is_Pow:
        power = values(expr.exp, at)
        return np.where(power == 0, 0.0, power * log_values(expr.base, at))
    if isinstance(expr, sp.gamma | sp.factorial):
        return _log_gamma(values(expr.args[0], at) + isinstance(expr, sp.factorial))
    if isinstance(expr, sp.binomial):
        n, k = (values(arg, at) for arg in expr.args)
        if np.all(n > -1):
            return _log_gamma(n + 1) - _log_gamma(k + 1) - _log_gamma(n - k + 1)
    return np.log(np.abs(values(expr, at)))


def _pointwise(expr: sp.Basic, at: Values) -> Array:
    symbols, function = list(expr.free_symbols), compiled(expr)
    if symbols and np.broadcast(*(at[symbol] for symbol in symbols)).size > _MOST_BALLS:
        raise TooLarge

    def value(*point: float) -> float:
        return float(function({symbol: arb(float(v)) for symbol, v in zip(symbols, point, strict=True)}))

    return np.vectorize(value, otypes=[float])(*(at[symbol] for symbol in symbols)) if symbols else np.float64(value())


@dataclass(frozen=True)
class Grid:
    """A grid with an axis for each variable. `weights` sum to one, and `log_density` is not normalized."""

    at: dict[sp.Symbol, Array]
    log_density: Array
    weights: Array
    log_mass: float

    def mean(self, array: Array) -> float:
        return float(np.sum(np.where(self.weights > 1e-200, self.weights * array, 0.0)))


class Quadrature:
    """The trapezoidal rule after a double-exponential change of each continuous variable, centred on the mass."""

    def __init__(self, density: sp.Expr, support: Space, given: Mapping[sp.Symbol, Any]) -> None:
        self.density, self.support = density, support
        self.given = floats(given)
        self._frames = dict.fromkeys(support.symbols, (0.0, 1.0))
        self._unfolded: dict[sp.Symbol, Array] = {}
        unbounded = sum(not d.discrete or bool({sp.oo, -sp.oo} & set(d.bounds)) for _, d in support.entries)
        if unbounded > max(_NODES) or len(support.entries) > 18:
            raise TooLarge
        self._count, self._reach = _NODES[max(unbounded, 1)]
        self._searching = True
        for _ in range(12):
            if not self._recentred(self.grid(0.4 if unbounded > 1 else 1)):
                break
        self._searching = False

    def grid(self, fineness: float = 1, first: Array = None) -> Grid:
        """The grid. With `first`, the first variable takes just those values, each with unit weight."""
        at, log_weights, axes = dict(self.given), 0.0, len(self.support.entries)
        for axis, (symbol, domain) in enumerate(self.support.entries):
            shape = (-1,) + (1,) * (axes - axis - 1)
            if axis or first is None:
                nodes, stretch = self._axis(symbol, domain, at, shape, fineness)
            else:
                nodes, stretch = first.reshape(shape), 1.0
            if np.broadcast(log_weights, nodes).size > _MOST_POINTS:
                raise TooLarge
            at[symbol], log_weights = nodes, log_weights + np.log(stretch) + np.zeros_like(nodes)
        log_density = log_values(self.density, at)
        logs = log_density + log_weights
        logs = np.where(np.isfinite(logs) & values(self.support.condition, at), logs, -np.inf)
        weights = np.exp(logs - logs.max())
        return Grid(at, log_density, weights / weights.sum(), float(logs.max() + np.log(weights.sum())))

    def _axis(self, x: sp.Symbol, domain: Domain, at: Values, shape: tuple[int, ...], fineness: float) -> Array:
        bounds = [values(bound, at) for bound in domain.bounds]
        if isinstance(domain, Finite):
            return np.array(bounds).reshape(shape), 1.0
        lower, upper = bounds
        centre, scale = self._frames[x]
        if domain.discrete:
            nodes = self._integers(np.ceil(np.min(lower)), np.floor(np.max(upper)), centre, scale, fineness)
            self._unfolded[x] = nodes.reshape(shape)
            gaps = np.gradient(nodes).reshape(shape) if len(nodes) > 1 else 1.0
            return self._unfolded[x], gaps * ((self._unfolded[x] >= lower) & (self._unfolded[x] <= upper))
        count = int(self._count * fineness) // 2 * 2
        t, step = np.linspace(-self._reach, self._reach, count, retstep=True)
        marks = [values(mark, at) for mark in landmarks(self.density, x) if mark.free_symbols <= set(self.given)]
        cuts = sorted({mark for mark in marks if np.max(lower) < mark < np.min(upper)})
        s, ds = (centre + scale * np.sinh(t)).reshape(shape), (scale * step * np.cosh(t)).reshape(shape)
        if not cuts:
            self._unfolded[x] = s
        places, slopes = zip(*(_unfold(s, a, b) for a, b in pairwise([lower, *cuts, upper])), strict=True)
        parts = places, [slope * ds for slope in slopes]
        return [np.concatenate(np.broadcast_arrays(*part), axis=-len(shape)) for part in parts]

    def _integers(self, first: float, last: float, centre: float, scale: float, fineness: float) -> Array:
        """The integers to sum over: a whole short range, or those near the mass, thinned while it is sought."""
        if last - first < 2 * self._count:
            return np.arange(first, last + 1)
        if self._searching:
            return np.unique((centre + scale * np.sinh(np.linspace(-9, 9, self._count))).round().clip(first, last))
        reach = int(fineness * (6000 if len(self.support.entries) == 1 else self._count))
        middle = min(max(round(centre), first), last)
        return np.arange(max(first, middle - reach), min(last, middle + reach) + 1, dtype=float)

    def _recentred(self, grid: Grid) -> bool:
        """Move each axis onto the mass, and say whether any had to move far."""
        moved = False
        for x, s in self._unfolded.items():
            centre, scale = self._frames[x]
            mean = grid.mean(s)
            # A peak between two nodes shows no spread, so the scale shrinks by stages.
            spread = max(grid.mean(np.abs(s - mean)), 0.05 * math.hypot(scale, mean - centre))
            if math.isfinite(mean) and (abs(mean - centre) > 1.5 * spread or spread < scale / 3):
                self._frames[x], moved = (mean, spread), True
        return moved


def _unfold(s: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
    """An increasing map from the real line onto the interval, and its derivative. Its ends get no weight."""
    if np.all(np.isinf(lower)) and np.all(np.isinf(upper)):
        return s, np.ones_like(s)
    if np.all(np.isinf(lower)) or np.all(np.isinf(upper)):
        side = -1 if np.all(np.isinf(lower)) else 1
        stretch = np.exp(side * s)
        x = upper - stretch if side < 0 else lower + stretch
    else:
        x, stretch = lower + (upper - lower) / (1 + np.exp(-s)), (upper - lower) / (2 + 2 * np.cosh(s))
    return x, np.where((x > lower) & (x < upper) & (np.abs(x) < 1e100), stretch, 0.0)
