"""Points at which an array formula does something, however far out or narrow: its bumps, cutoffs, steps and zeros.

The parts that make a feature are those of the scalar algebra. Each is followed along a few lines in the chart of each
symbol, and a place where it comes closest to a value that matters is narrowed down to the last digit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import sympy as sp

from symfam.algebra.analyze.features import Crossing, crossings
from symfam.algebra.domains import Space
from symfam.algebra.matrix.charts import place, width
from symfam.algebra.matrix.conditions import Holds
from symfam.algebra.matrix.domains import Entrywise, PositiveDefinite
from symfam.algebra.matrix.nodes import ArrayNode
from symfam.algebra.matrix.numeric import Values, evaluate, size

# A chart may be logarithmic, so the scan is close up to where exp overflows, and then goes by decades.
_SIDE = np.array([*10.0 ** np.arange(-9, 0), *range(1, 12), *12 * 1.5 ** np.arange(11), *10.0 ** np.arange(3, 16)])
_SCAN = np.concatenate([-_SIDE[::-1], [0.0], _SIDE])
_SECTIONS = np.linspace(0, 1, 33)
_NARROWINGS, _MOST_PLACES, _CARRIED = 14, 48, 2
_LEAST_VOLUME = -600.0  # Below this, an entry has been rounded onto the boundary of its domain.


def feature_coordinates(expr: sp.Basic, space: Space, given: Values, start: np.ndarray) -> np.ndarray:
    """Chart coordinates, one row each, at the features and between them. The lines pass through `start`.

    A few of the points that one symbol gives are starts for the next, since features may need both far out.
    """
    found, used = start[np.newaxis], 0
    for symbol, domain in space.entries:
        own = used + np.arange(width(domain, given))
        used += len(own)
        if not len(own) or not (parts := _parts(expr, symbol)):
            continue
        for base in found[np.unique(np.linspace(0, len(found) - 1, _CARRIED + 1).astype(int))]:
            for moving in _lines(domain, own, given):
                found = np.concatenate([found, _on_line(parts, space, given, base, moving, domain)])
    return found[place(space, found, given)[1] > _LEAST_VOLUME]


def _parts(expr: sp.Basic, symbol: sp.Symbol) -> tuple[Crossing, ...]:
    """Those inside each node first. To the formula around it, a node is one more scalar variable."""
    leaves: dict[sp.Expr, sp.Symbol] = {}

    def hidden(part: sp.Basic) -> sp.Basic:
        if part.is_Symbol or isinstance(part, ArrayNode | sp.conjugate):
            return leaves.setdefault(part, sp.Symbol(f"_leaf{len(leaves)}", real=True))
        if isinstance(part, Holds | sp.And):
            return sp.Tuple(*map(hidden, part.args))
        return part.func(*map(hidden, part.args)) if part.args else part

    outer, found = hidden(expr), list[Crossing]()
    back = {plain: leaf for leaf, plain in leaves.items()}
    moving = [leaf for leaf in leaves if leaf.has(symbol)]
    for leaf in moving:
        found += _parts(sp.Tuple(*leaf.args), symbol) if leaf.args else ()
    for leaf in moving:
        found += [(part.xreplace(back), levels) for part, levels in crossings(outer, leaves[leaf])]
    return tuple(part for part in dict.fromkeys(found) if part[1] and not part[0].has(sp.Derivative))


def _lines(domain: object, own: np.ndarray, given: Values) -> Iterator[np.ndarray]:
    """The coordinates that move together: the first, the last, and all, which is how a sum or a norm gets large."""
    yield own[:1]
    if len(own) > 1:
        yield own[-1:]
        yield own[: size(domain.shape[0], given)] if isinstance(domain, PositiveDefinite) else own


def _on_line(
    parts: tuple[Crossing, ...], space: Space, given: Values, base: np.ndarray, moving: np.ndarray, domain: object
) -> np.ndarray:
    def rows(places: np.ndarray) -> np.ndarray:
        coordinates = np.tile(base, (len(places), 1))
        coordinates[:, moving] = places.reshape(len(places), -1)
        return coordinates

    def entries(part: sp.Expr, places: np.ndarray) -> np.ndarray:
        values = evaluate(part, place(space, rows(places), given)[0])
        values = np.broadcast_to(values, (len(places), *values.shape[-2:])).reshape(len(places), -1)
        return np.abs(values) if np.iscomplexobj(values) and values.imag.any() else values.real

    found, together = np.empty(0), []
    for part, levels in parts:
        heights = np.array([float(level) for level in levels])
        places, entry, level = _closest(partial(entries, part), heights, np.union1d(_SCAN, found))
        found = np.union1d(found, places)
        # Each entry may have its feature at a place of its own, and a sum of them needs all at once.
        at_zero = dict(zip(entry[level == 0][::-1], places[level == 0][::-1], strict=True))
        if isinstance(domain, Entrywise) and len(moving) > 1 and set(at_zero) == set(range(len(moving))):
            together.append(rows(np.array([[at_zero[k] for k in range(len(moving))]])))
    if not len(found):
        return np.empty((0, len(base)))
    beyond = [found[0] - 1, found[0] - abs(found[0]), found[-1] + 1, found[-1] + abs(found[-1])]
    return np.concatenate([rows(np.unique([*found, *(found[1:] + found[:-1]) / 2, *beyond])), *together])


def _closest(
    entries: Callable[[np.ndarray], np.ndarray], heights: np.ndarray, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The places at which an entry is locally nearest to a height, with the index of the entry and of the height."""

    def distance(values: np.ndarray, height: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.abs(values - height), nan=np.inf, posinf=np.inf)

    gaps = distance(entries(grid)[..., np.newaxis], heights)
    at, entry, level = np.nonzero((gaps[1:-1] < (1 - 1e-12) * gaps[:-2]) & (gaps[1:-1] <= gaps[2:]))
    nearest = np.lexsort((gaps[at + 1, entry, level], level))[:_MOST_PLACES]
    at, entry, level = at[nearest], entry[nearest], level[nearest]
    left, right, best, each = grid[at], grid[at + 2], grid[at + 1], np.arange(len(at))
    for _ in range(_NARROWINGS if len(at) else 0):
        places = left[:, np.newaxis] + (right - left)[:, np.newaxis] * _SECTIONS
        values = entries(places.ravel()).reshape(*places.shape, -1)[each, :, entry]
        k = distance(values, heights[level, np.newaxis]).argmin(1)
        left, best, right = (places[each, np.clip(k + shift, 0, len(_SECTIONS) - 1)] for shift in (-1, 0, 1))
    return best, entry, level
