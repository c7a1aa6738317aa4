"""The distribution function of any kernel in one variable, as a piecewise polynomial.

Each panel of the quadrature is cut into short cells, and each cell holds the mass from its left edge on as a
polynomial. On the integers that is the polynomial that the partial sums follow. Masses are added up from both ends,
so that both tails keep their digits.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from symfam.runtime.integrate.batches import _leveled, _not_converged
from symfam.runtime.integrate.panels import (
    _CHEBYSHEV_NODES,
    _NODE_COUNT,
    _PANEL_TOLERANCE,
    _PANELS_AT_ONCE,
    _SLIGHT_ROUNDING,
    _has_rounded_nodes,
    _node_slopes,
    _refined,
    _rule,
    _sliver_errors,
)
from symfam.runtime.integrate.quadrature import _WORST_ERROR, _Integral, _Totals
from symfam.runtime.integrate.scanning import _Ends, _Panels
from symfam.runtime.precision.double_double import _Double

_CELL_TERMS = 9
# An end of so low a weight has no mass in floats, and an inner integral that far out may be beyond them.
_WEIGHTLESS = -2000
# The density's power at an end is read again over this factor in the distance, less than one rung of the ladder.
_POWER_STEP = 1.25
# A tail may owe this share of itself to errors in the mass beyond the scan.
_END_TOLERANCE = 1e-10
# A quantile beyond the floats has no digits to lose, so its tail may owe so many times more.
_INFINITE_LEEWAY = 1e4
# An upper tail is its cell's mass less a part, and has lost too many digits below this share of that mass.
_LEAST_REST = 1e-4
# A jump by this factor, in a panel that floats cannot split, may smear enough mass to show in the tail beyond it.
_CLIFF = 1e3
# A quantile has too few digits if a share of its tail moves it by this many times that share of its size.
_MOST_SENSITIVITY = 1e6


@cache
def _cell_maps() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Matrices that take a panel's values to Chebyshev coefficients, and those to its derivative's and to its cells'.

    A cell's are those of t, t**2, ... in its mass up to the fraction t of its width.
    """
    degree = _NODE_COUNT - 1
    t = (1 + chebyshev.chebpts1(_CELL_TERMS)) / 2
    widths = np.diff(_CHEBYSHEV_NODES)
    values = chebyshev.chebvander(_CHEBYSHEV_NODES[:-1, None] + widths[:, None] * t, degree)
    powers = np.linalg.solve(polynomial.polyvander(t, _CELL_TERMS - 1), values)
    cells = powers * widths[:, None, None] / np.arange(1, _CELL_TERMS + 1)[:, None]
    derivative = np.pad(chebyshev.chebder(np.eye(_NODE_COUNT)), ((0, 1), (0, 0)))
    return (
        np.linalg.inv(chebyshev.chebvander(_CHEBYSHEV_NODES, degree)).T,
        derivative.T,
        cells.reshape(-1, _NODE_COUNT).T,
    )


def _smooth_cells(panels: _Panels, x: np.ndarray, values: np.ndarray, discrete: bool) -> tuple[np.ndarray, ...]:
    """Rows, left edges, what rounding took from those, widths and polynomials.

    `values` is the density at the nodes, times half the panel's length.
    """
    to_chebyshev, derivative, to_cells = _cell_maps()
    lo, half = panels.lo[:, None], (panels.hi - panels.lo)[:, None] / 2
    series = values @ to_chebyshev
    if (rounded := _has_rounded_nodes(panels.lo, panels.hi, discrete)).any():
        u, given = ((x - lo) / half - 1)[rounded], values[rounded]
        if np.abs(u - _CHEBYSHEV_NODES).max() < _SLIGHT_ROUNDING:
            series[rounded] = (given - (u - _CHEBYSHEV_NODES) * (given @ _node_slopes().T)) @ to_chebyshev
        else:
            series[rounded] = np.linalg.solve(chebyshev.chebvander(u, _NODE_COUNT - 1), given[..., None])[..., 0]
    term = series
    for factor in (-1 / 2, 1 / 12, 0, -1 / 720, 0, 1 / 30240) if discrete else ():  # Euler-Maclaurin
        term = term @ derivative / half
        series = series + factor * term
    edges = _Double(lo) + half * (1 + _CHEBYSHEV_NODES[:-1])
    cells, widths = (series @ to_cells).reshape(-1, _CELL_TERMS), half * np.diff(_CHEBYSHEV_NODES)
    return np.repeat(panels.row, _NODE_COUNT - 1), edges.high.ravel(), edges.low.ravel(), widths.ravel(), cells


def _even_cells(row: np.ndarray, left: np.ndarray, width: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, ...]:
    return row, left, np.zeros(len(row)), width, mass[:, None] * np.eye(1, _CELL_TERMS)


def _mass_before(row: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """For sorted rows, the sum of the earlier entries in each one's row."""
    place, line = np.arange(len(row)) - np.searchsorted(row, row), row - row[:1]
    table = np.zeros((line.max(initial=0) + 1, place.max(initial=0) + 2))
    table[line, place + 1] = mass
    return table.cumsum(axis=1)[line, place]


class _Table:
    """The law of the next variable of an integral, for each of its rows, down to a probability of exp(-depth).

    A table that will only be asked for the quantiles in `aims`, rows and probabilities, has cells only around those,
    and bounds its errors in probability rather than relative to each tail.
    """

    @np.errstate(all="ignore")
    def __init__(self, integral: _Integral, depth: float, aims: tuple[np.ndarray, np.ndarray] | None = None) -> None:
        self.span, survey = integral.survey(depth)
        peak = survey.peak[:, 0]
        if not np.all(np.abs(peak) < 1e3) or survey.unreadable.any():
            integral, estimate = _leveled(integral)
            survey, peak = integral.survey(depth)[1], estimate.log_mass
        self.omitted = survey.omitted
        self.integral, self.peak, self.error = integral, peak, np.zeros(integral.size)
        self.aims, self.smooth = aims, list[tuple[np.ndarray, ...]]()
        self.end_errors, self.cliffs = np.zeros(len(survey.ends.row)), list[tuple[np.ndarray, ...]]()
        self.parts = [self.end_cells(survey.ends)] if len(survey.ends.row) else []
        _refined(survey.panels, self.span.discrete, self.accept)
        self.cut_into_cells()

        row, left, slip, width, cells = map(np.concatenate, zip(*self.parts, strict=True))
        del self.parts, self.smooth
        order = np.lexsort((left, row))
        order = order[cells.sum(axis=1)[order] > 0]
        self.ends, self.end = survey.ends, np.where(order < len(survey.ends.row), order, -1)
        row, self.left, self.width, cells = row[order], left[order], np.maximum(width[order], 5e-324), cells[order]
        self.slip, total = slip[order], np.bincount(row, cells.sum(axis=1), integral.size)
        if self.omitted is not None:
            self.error += self.omitted.sum(axis=1) * total
        if not np.all(self.error < _WORST_ERROR * total):
            raise _not_converged(integral, self.error / total)
        self.row, self.cells = row, np.ascontiguousarray((cells / total[row, None]).T)
        self.mass = self.cells.sum(axis=0)
        # The first float in each cell. Beside a kink, many cells may have left edges that round to the same one.
        self.first = np.where(self.slip > 0, np.nextafter(self.left, np.inf), self.left)
        self.starts = np.searchsorted(row, np.arange(integral.size + 1))
        self.below = _mass_before(row, self.mass)
        self.above = _mass_before(-row[::-1], self.mass[::-1])[::-1].copy()
        # For each cell, the least lower and upper tail that the end cells and cliffs on that side leave its digits.
        owner, lo, hi, smeared = map(np.concatenate, zip(*self.cliffs, strict=True))
        errors = np.append(self.end_errors, 0)[self.end]
        lower, upper = (
            (errors + np.bincount(self.cell(owner, self.left, edge), smeared, len(row))) / total[row] / _END_TOLERANCE
            for edge in (np.nextafter(lo, -np.inf), hi)
        )
        self.least_below = lower + _mass_before(row, lower)
        self.least_above = upper + _mass_before(-row[::-1], upper[::-1])[::-1]

    def cut_into_cells(self) -> None:
        *fields, x, values, mass = map(np.concatenate, zip(*self.smooth, strict=True))
        panels, wanted = _Panels(*fields), np.ones(len(x), bool)
        if self.aims:
            whole = _even_cells(panels.row, panels.lo, panels.hi - panels.lo, mass)
            row, left, *_, cells = map(np.concatenate, zip(whole, *self.parts, strict=True))
            order = np.lexsort((left, row))
            row, share = row[order], (cells[:, 0] / np.bincount(row, cells[:, 0])[row])[order]
            start, aims = row + _mass_before(row, share), np.sort(np.add(*self.aims))
            hit = np.searchsorted(aims, start - 1e-8) < np.searchsorted(aims, start + share + 1e-8)
            wanted = hit[np.argsort(order)][: len(x)]
            self.parts.append(tuple(part[~wanted] for part in whole))
        chosen = np.flatnonzero(wanted)
        for start in range(0, len(chosen), _PANELS_AT_ONCE):
            i = chosen[start : start + _PANELS_AT_ONCE]
            self.parts.append(_smooth_cells(panels.take(i), x[i], values[i], self.span.discrete))

    def log_density(self, row: np.ndarray, x: np.ndarray) -> np.ndarray:
        return self.integral.at(row, x, self.span.values).estimate().log_mass - self.peak[row]

    def end_cells(self, ends: _Ends) -> tuple[np.ndarray, ...]:
        """One cell for what lies beyond each end of the scan, where the density is a power of the distance."""
        distance, log_f = np.abs(ends.x - ends.anchor), np.full((2, len(ends.x)), -np.inf)
        inner = ends.anchor + (ends.x - ends.anchor) * np.where(ends.infinite, 1 / _POWER_STEP, _POWER_STEP)
        inner = np.rint(inner) if self.span.discrete else inner
        if (felt := ~(ends.weight < _WEIGHTLESS)).any():
            points = np.r_[ends.x[felt], inner[felt]]
            log_f[:, felt] = self.log_density(np.tile(ends.row[felt], 2), points).reshape(2, -1)
        mass = np.exp(log_f[0] + np.log(distance)) / np.abs(ends.power + 1)
        # A scan also ends where the formula cancels or overflows, and the density there need not be a power.
        power = (log_f[0] - log_f[1]) / np.log(distance / np.abs(inner - ends.anchor))
        self.end_errors = np.nan_to_num(mass * np.fmin(np.abs((power - ends.power) / (ends.power + 1)), 1), posinf=0)
        for i in np.flatnonzero(ends.weight > -30):  # So much mass takes more than the leading power.
            totals = _Totals(self.integral.at(ends.row[i : i + 1]), self.span)
            totals.top, totals.started = self.peak[ends.row[i : i + 1]], True
            totals.add_tail(ends._replace(row=0 * ends.row), i)
            mass[i], self.end_errors[i] = totals.sums[0, 0], totals.error[0, 0]
            self.error[ends.row[i]] += totals.error[0, 0] if mass[i] < np.inf else np.inf
        left = np.where(ends.infinite, ends.x + np.sign(ends.x) * distance / 2, np.minimum(ends.x, ends.anchor))
        return _even_cells(ends.row, left, distance / (1 + 3 * ends.infinite), np.nan_to_num(mass, posinf=0))

    def accept(self, panels: _Panels, final: np.ndarray) -> np.ndarray:
        discrete = self.span.discrete
        x, weights, half = _rule(panels.lo, panels.hi, discrete)
        log_f = self.log_density(np.repeat(panels.row, _NODE_COUNT), x.ravel()).reshape(x.shape)
        values = np.nan_to_num(np.exp(log_f + np.log(half)[:, None]), posinf=np.inf)
        mass, *last = (weights @ values[..., None])[..., 0].T
        error = np.abs(last).sum(axis=0) + (0 if discrete else _sliver_errors(panels, values))
        few = discrete & (panels.hi - panels.lo <= _NODE_COUNT)
        # Cells are only short enough where the density varies by no more than this across a panel.
        steep = ~few & (values.max(axis=1) > 1e5 * values.min(axis=1)) & (values.min(axis=1) > 1e-300)
        if self.aims:
            taken = final | ~(error > 30 * _PANEL_TOLERANCE * np.maximum(mass, 0.1))
        else:
            taken = final | ~(steep | (error > 30 * _PANEL_TOLERANCE * mass + 1e-300))
        np.add.at(self.error, panels.row[taken], error[taken])
        cliff = final & ~few & (log_f.min(axis=1) > -np.inf) & (values.max(axis=1) > _CLIFF * values.min(axis=1))
        self.cliffs.append((*panels.take(cliff)[:3], values[cliff].max(axis=1)))
        i, j = np.nonzero(few[:, None] & (weights[:, 0] > 0))
        self.parts.append(_even_cells(panels.row[i], x[i, j], np.ones(len(i)), values[i, j]))
        smooth = taken & ~few
        rescaled = values[smooth] * ((panels.hi - panels.lo) / (2 * half))[smooth, None]
        self.smooth.append((*panels.take(smooth), x[smooth], rescaled, mass[smooth]))
        return taken

    def cell(self, row: Any, edges: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The last cell of the row whose edge is at most the value, or else its first."""
        if self.integral.size == 1:
            return np.maximum(np.searchsorted(edges, values, side="right") - 1, 0)
        keys = np.empty(np.shape(values), complex)
        keys.real, keys.imag = row, values
        return np.maximum(np.searchsorted(self.row + 1j * edges, keys, side="right") - 1, self.starts[row])

    def require_reach(self, row: Any, p: np.ndarray, upper: Any) -> None:
        if self.omitted is not None and np.any(p * _WORST_ERROR < self.omitted[row, 1 * upper]):
            raise ArithmeticError("A tail this small lies beyond more steps of a periodic term than a table can hold")

    def tail(self, row: Any, x: np.ndarray, upper: bool) -> np.ndarray:
        """P(X <= x), or with `upper` P(X > x). It is NaN beyond the scan, and where errors would show."""
        x, step = (np.floor(x), 1) if self.span.discrete else (x, 0)
        # Beyond 2**53, the next count is no float.
        i = self.cell(row, self.left, x + (abs(x) < 2**53)) if step else self.cell(row, self.first, x)
        t = np.clip((x - self.left[i] + (step - self.slip[i])) / self.width[i], 0, 1)
        part = 0 * t
        for coefficients in self.cells[::-1]:
            part += coefficients[i]
            part *= t
        mass = self.mass[i]
        below, above = self.below[i] + part, self.above[i] + np.where(t == 1, 0, mass - part)
        near, far = (above, below) if upper else (below, above)
        self.require_reach(row, near, upper)
        found = np.maximum(np.where(near < 0.5, near, 1 - far), 0)
        end = np.broadcast_to(self.span.upper if upper else self.span.lower, self.integral.size)[row]
        doubt = (self.end[i] >= 0) & (mass > 1e-12 * found) | (abs(x - end) < 1e-5 * abs(x)) & (not self.span.discrete)
        doubt |= near < (self.least_above if upper else self.least_below)[i]
        if upper:
            doubt |= (t < 1) & (near < _LEAST_REST * mass)
        return np.where(doubt, np.nan, found)

    def quantile(self, row: Any, q: np.ndarray, upper: bool) -> np.ndarray:
        """NaN where an end's errors would show, or those of a cell."""
        if self.omitted is not None:
            self.require_reach(row, np.minimum(q, 1 - q), (q <= 0.5) == upper)
        x = self.inverse(row, q, upper)
        i = self.cell(row, self.left, x)
        rest = 0 if self.span.discrete else _LEAST_REST * self.mass[i]
        if not self.span.discrete:
            self.require_no_valley(row, np.minimum(q, 1 - q), x, i)
        least = np.where((q <= 0.5) == upper, np.maximum(self.least_above[i], rest), self.least_below[i])
        return np.where(np.minimum(q, 1 - q) * np.where(np.isinf(x), _INFINITE_LEEWAY, 1) < least, np.nan, x)

    def require_no_valley(self, row: Any, p: np.ndarray, x: np.ndarray, i: np.ndarray) -> None:
        """Where next to no mass lies between two hills, the rounding of their masses would place a quantile."""
        move = p / self.mass[i] * self.width[i] / _MOST_SENSITIVITY
        if (doubt := (move > abs(x)) & (self.end[i] < 0) & (p > 1e-290)).any():
            row, share = np.broadcast_to(row, x.shape)[doubt], p[doubt] / 2
            # Near zero, the size is the distance to the mass on either side.
            spread = self.inverse(row, share, True) - self.inverse(row, share, False)
            if (lost := move[doubt] > spread).any():
                raise ArithmeticError(
                    f"The quantile for a tail of {p[doubt][lost][0]:.6g} lies in a valley of the density, near "
                    f"{x[doubt][lost][0]:.3g}, where the distribution function is too flat for floats to place it"
                )

    def inverse(self, row: Any, q: np.ndarray, upper: bool) -> np.ndarray:
        """The inverse of `tail`, by Newton's method within a cell."""
        lower_half = (q <= 0.5) != upper
        p = np.minimum(q, 1 - q)
        i = np.empty(q.shape, int)
        for side, edges, sign in ((lower_half, self.below, 1), (~lower_half, -(self.above + self.mass), -1)):
            i[side] = self.cell(row[side] if np.ndim(row) else row, edges, sign * p[side])
        mass, cells = self.mass[i], self.cells[:, i]
        wanted = np.clip(np.where(lower_half, p - self.below[i], mass - (p - self.above[i])), 0, mass)
        t = wanted / mass
        for _ in range(12):
            value, slope = cells[-1] * t, cells[-1].copy()
            for coefficients in cells[-2::-1]:
                value += coefficients
                slope *= t
                slope += value
                value *= t
            step = np.where(slope > 0, (value - wanted) / slope, 0)
            t = np.clip(t - step, 0, 1)
            if not np.any(np.abs(step) > 1e-7):
                break
        x = self.left[i] + (self.slip[i] + t * self.width[i])
        if (beyond := self.end[i] >= 0).any():
            ends = _Ends(*(part[self.end[i[beyond]]] for part in self.ends))
            outer = np.where(lower_half, p - self.below[i], p - self.above[i])[beyond] / mass[beyond]
            outer = np.where(lower_half[beyond] == ((ends.x > ends.anchor) != ends.infinite), outer, 1 - outer)
            x[beyond] = ends.anchor + (ends.x - ends.anchor) * np.clip(outer, 0, 1) ** (1 / (ends.power + 1))
        return np.where(self.width[i] == 1, self.left[i], np.floor(x)) if self.span.discrete else x

    def draws(self, row: Any, q: np.ndarray) -> np.ndarray:
        x = self.inverse(row, q, False)
        return self.integral.at(np.broadcast_to(row, x.shape), x, self.span.values).x[-1] if self.span.values else x
