"""One adaptive rule for integrals and sums.

A panel has Chebyshev nodes, and the last coefficients of the interpolating polynomial estimate its error. Where the
nodes have to be rounded, to integers or to the few floats in a narrow panel far from zero, the weights are those of
the nodes as rounded. So a sum of 10**12 smooth terms costs as much as an integral.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from symfam.runtime.integrate.scanning import _FARTHEST, _Panels

_NODE_COUNT = 25
_DEGREES = np.arange(_NODE_COUNT)
_CHEBYSHEV_NODES = -np.cos(np.pi * _DEGREES / (_NODE_COUNT - 1))

# Chebyshev nodes stay distinct when they are rounded to a grid of this many points.
_FINE_GRID = 256

# Nodes that moved by less than this need only a correction of first order.
_SLIGHT_ROUNDING = 1e-9

# In a panel of so few floats, the nodes coincide.
_SLIVER_FLOATS = 16

_PANEL_TOLERANCE = 1e-12
_PANELS_PER_ROW = 40_000
_PANELS_AT_ONCE = 2048


@cache
def _euler_maclaurin() -> np.ndarray:
    """Row j, column k: the coefficient of h**j in h times the sum of T_k over the points -1, -1 + h, ..., 1."""
    k, table = _DEGREES.astype(float), np.zeros((_NODE_COUNT, _NODE_COUNT))
    table[0, ::2], table[1] = 2 / (1 - k[::2] ** 2), 1
    derivative, bernoulli = np.ones(_NODE_COUNT), special.bernoulli(_NODE_COUNT)
    for j in range(2, _NODE_COUNT):
        derivative = derivative * (k**2 - (j - 2) ** 2) / (2 * j - 3)
        table[j] = 2 * bernoulli[j] / special.factorial(j) * derivative
    table[:, 1::2] = 0
    return table


@cache
def _node_slopes() -> np.ndarray:
    """The matrix that takes a polynomial's values at the Chebyshev nodes to its slopes there."""
    slopes = chebyshev.chebval(_CHEBYSHEV_NODES, chebyshev.chebder(np.eye(_NODE_COUNT))).T
    return slopes @ np.linalg.inv(chebyshev.chebvander(_CHEBYSHEV_NODES, _NODE_COUNT - 1))


def _functionals(u: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """For nodes `u` in [-1, 1]: weights for the integral or sum, and for the last two Chebyshev coefficients."""
    wanted = np.zeros((len(u), _NODE_COUNT, 3))
    wanted[:, :, 0] = spacing[:, None] ** _DEGREES @ _euler_maclaurin()
    wanted[:, -1, 1] = wanted[:, -2, 2] = 1
    return np.linalg.solve(np.cos(_DEGREES[:, None] * np.arccos(u)[:, None, :]), wanted).transpose(0, 2, 1)


@cache
def _clenshaw_curtis() -> np.ndarray:
    return _functionals(_CHEBYSHEV_NODES[None], np.zeros(1))


def _has_rounded_nodes(lo: np.ndarray, hi: np.ndarray, discrete: bool) -> np.ndarray:
    """Whether rounding moves the nodes enough to matter, but keeps them apart."""
    size, length = np.maximum(np.abs(lo), np.abs(hi)), hi - lo
    moved = length < np.maximum(size * 2.0**-9, discrete * 2.0**48)
    return moved & (length >= _FINE_GRID * np.maximum(4 * np.spacing(size), discrete))


def _rule(lo: np.ndarray, hi: np.ndarray, discrete: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes of each panel, its three rows of weights, and the factor by which those are scaled."""
    last = hi - discrete
    half = (last - lo) / 2
    x = lo[:, None] + half[:, None] * (1 + _CHEBYSHEV_NODES)
    weights = np.repeat(_clenshaw_curtis(), len(lo), axis=0)
    if discrete:
        x = np.rint(x)
    else:
        # The ends themselves may be singular, or lie across a jump.
        x[:, 0] = np.where(lo == 0, 1 / _FARTHEST, np.nextafter(lo, hi))
        x[:, -1] = np.where(hi == 0, -1 / _FARTHEST, np.nextafter(hi, lo))
    moved = np.flatnonzero(_has_rounded_nodes(lo, hi, discrete))
    for start in range(0, len(moved), _PANELS_AT_ONCE):
        rounded = moved[start : start + _PANELS_AT_ONCE]
        u = np.clip((x[rounded] - lo[rounded, None]) / half[rounded, None] - 1, -1, 1)
        if not discrete and np.abs(u - _CHEBYSHEV_NODES).max() < _SLIGHT_ROUNDING:
            weights[rounded] -= (weights[rounded] * (u - _CHEBYSHEV_NODES)[:, None]) @ _node_slopes()
        else:
            weights[rounded] = _functionals(u, discrete / half[rounded])
    if discrete and (few := hi - lo <= _NODE_COUNT).any():
        x[few] = np.minimum(lo[few, None] + _DEGREES, last[few, None])
        weights[few] = 0
        weights[few, 0] = (hi - lo)[few, None] > _DEGREES
        half[few] = 1
    return x, weights, half


def _sliver_errors(panels: _Panels, values: np.ndarray) -> np.ndarray:
    """What a jump costs in a panel of a few floats, where its place is in doubt by one of them; elsewhere zero.

    The last coefficients show only a small share of it. `values` are those at the nodes, times half the length.
    """
    floats = (panels.hi - panels.lo) / np.spacing(np.maximum(np.abs(panels.lo), np.abs(panels.hi)))
    errors = np.zeros((len(values), *values.shape[2:]))
    if (sliver := floats <= _SLIVER_FLOATS).any():
        errors[sliver] = (np.ptp(values[sliver], axis=1).T * 2 / floats[sliver]).T
    return errors


def _pieces(panels: _Panels, edges: np.ndarray) -> _Panels:
    """The panels between the successive edges in each row of `edges`, without the empty ones."""
    owner, j = np.nonzero(edges[:, 1:] > edges[:, :-1])
    return _Panels(panels.row[owner], edges[owner, j], edges[owner, j + 1], panels.anchor[owner])


def _summable(panels: _Panels) -> _Panels:
    """Cut panels of integers that are too short for Chebyshev nodes into runs that are added term by term."""
    length = panels.hi - panels.lo
    short = (length > _NODE_COUNT) & (length < _FINE_GRID)
    if not short.any():
        return panels
    steps = np.where(short[:, None], np.arange(0, _FINE_GRID + _NODE_COUNT, _NODE_COUNT), np.inf)
    steps[:, 0] = 0
    return _pieces(panels, np.minimum(panels.lo[:, None] + steps, panels.hi[:, None]))


def _quarters(panels: _Panels, discrete: bool) -> _Panels:
    """Cut each panel in four, evenly in the logarithm of the distance from its anchor."""
    lo, hi, anchor = panels.lo[:, None], panels.hi[:, None], panels.anchor[:, None]
    near, far = (
        np.minimum(np.abs(lo - anchor), np.abs(hi - anchor)),
        np.maximum(np.abs(lo - anchor), np.abs(hi - anchor)),
    )
    near = np.where(near > 0, near, far / 256)
    inner = anchor + np.sign(lo - anchor + (hi - anchor)) * near * (far / near) ** np.array([0.25, 0.5, 0.75])
    inner = np.where(far > 2 * near, np.sort(inner, axis=1), lo + (hi - lo) * np.array([0.25, 0.5, 0.75]))
    return _pieces(panels, np.concatenate([lo, np.rint(inner) if discrete else inner, hi], axis=1))


def _refined(panels: _Panels, discrete: bool, accept: Callable[[_Panels, np.ndarray], np.ndarray]) -> None:
    """Offer panels to `accept`, and the quarters of those that it turns down.

    Its second argument marks the panels that it has to take: floats cannot split them, or their row has had its share.
    """
    spent = -2 * np.bincount(panels.row)  # the cuts that a row comes with are not counted against it
    first = True  # the first offer sets each row's scale, so it is not cut into batches
    while len(panels.row):
        panels = _summable(panels) if discrete else panels
        spent += np.bincount(panels.row, minlength=len(spent))
        finest = np.maximum(1e-14 * np.abs(panels.lo), _NODE_COUNT if discrete else 256 / _FARTHEST)
        final = (panels.hi - panels.lo <= finest) | (spent[panels.row] > _PANELS_PER_ROW)
        cuts = (
            np.arange(start, min(start + _PANELS_AT_ONCE, len(final)))
            for start in range(0, len(final), _PANELS_AT_ONCE)
        )
        whole = first or len(final) <= _PANELS_AT_ONCE
        taken = accept(panels, final) if whole else np.concatenate([accept(panels.take(i), final[i]) for i in cuts])
        first = False
        if taken.all():
            return
        panels = _quarters(panels.take(~taken), discrete)
