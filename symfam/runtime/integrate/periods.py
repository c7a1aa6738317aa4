"""Integrals and sums of a kernel with periodic terms, whose features have no end.

A bound on the kernel, in which nothing repeats, shows where the mass can be. There every step is made the edge of a
panel. Where those are too many, the integral over one period is a smooth function of the period's number, and is
summed as one. Whatever is left out is charged to the error at the value of the bound.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from symfam.runtime.integrate.features import _Argument, _counted_up, _cut_at, _Features, _located, _merged
from symfam.runtime.integrate.panels import _NODE_COUNT, _quarters
from symfam.runtime.integrate.quadrature import _DEPTH, _WORST_ERROR, _Estimate, _Integral, _Kernel, _Totals
from symfam.runtime.integrate.scanning import _Ends, _Panels, _Range, _row_maxima, _Survey, _within

# So few steps need no bound.
_FEW_STEPS = 512

# Panels in one integral: enough to be worth summing by periods, and the most.
_MANY_PANELS = 8192
_MOST_PANELS = 2**16
_REPEATING_ROWS = 2

# The bound is followed this much deeper than the kernel, since it is higher.
_BOUND_MARGIN = 8.0

# Past this integer, and this many periods of a real variable, floats lose the phase.
_LAST_INTEGER = 2.0**52
_LAST_PERIOD = 2.0**22


def _log_totals(row: np.ndarray, logs: np.ndarray, count: int) -> np.ndarray:
    totals = np.full((count, *logs.shape[1:]), -np.inf)
    np.logaddexp.at(totals, row, np.where(np.isnan(logs), -np.inf, logs))
    return totals


class _Envelope:
    """The survey of the bound. Each panel has nine `points`, a `cost` in panels, and rough logarithms of `mass`."""

    def __init__(self, search: "_Repeating", integral: _Integral, span: _Range, depth: float) -> None:
        self.boundless = False

        def watched(formula: Callable[..., Any], *given: Any) -> Any:
            value = formula(*given) + 0 * given[0]
            size = np.abs(given[len(integral.x)])
            self.boundless |= bool(np.any(~(value < np.inf) & (size > 2.0**-60) & (size < 2.0**60)))
            return value

        def smooth(function: Callable[..., _Range]) -> Callable[..., _Range]:
            return lambda *given: (r := function(*given))._replace(search=r.search and r.search.without_waves())

        log, rough = partial(watched, search.bound.log), partial(watched, search.bound.rough)
        bounded = integral._replace(kernel=_Kernel(log, rough, tuple(map(smooth, integral.kernel.ranges))))
        self.survey = bounded.survey(depth)[1]
        panels = self.survey.panels
        for _ in range(2):  # far out, a panel of the survey is eight octaves long
            long = np.abs(panels.hi + panels.lo - 2 * panels.anchor) < 2 * (panels.hi - panels.lo)
            panels = panels.take(~long).join(_quarters(panels.take(long), span.discrete))
        panels = panels.take(np.lexsort((panels.lo, panels.row)))
        lo, hi = panels.lo[:, None], panels.hi[:, None]
        x = np.minimum(lo + (hi - lo) * np.linspace(0, 1, 9), hi)
        x = _within(np.floor(x) if span.discrete else x, lo, hi, span.discrete)
        heights = bounded.at(np.repeat(panels.row, 9), x.ravel()).heights()
        mass = np.fmax.reduce(heights.reshape(len(x), 9, heights.shape[1]), axis=1) + np.log(hi - lo)
        kept = np.fmax.reduce(mass - self.survey.peak[panels.row], axis=1) > -depth
        kept |= mass[:, 0] == -np.inf  # next to mass, that may be only rounding
        self.panels, self.points, self.mass = (panels := panels.take(kept)), x[kept], mass[kept]
        steps = search.steps(integral, panels.row, self.points)
        # A step makes about six panels on the integers, and two on the reals once they are refined.
        # On the integers, steps that come thick and fast are cheaper to add term by term.
        runs = np.ceil((panels.hi - panels.lo) / _NODE_COUNT)
        self.by_terms = span.discrete & (6 * steps > runs)
        self.cost = np.minimum(6 * steps, runs) if span.discrete else 2 * steps

    def omitted(self, skipped: np.ndarray, peak: np.ndarray) -> np.ndarray:
        """The share of integrals as large as `peak` that skipped panels and infinite tails may hold, on each side."""
        row, lo, ends, count = self.panels.row, self.panels.lo, self.survey.ends, len(peak)
        best = self.mass[:, 0] == _row_maxima(row, self.mass[:, 0], count)[row]
        mode = _row_maxima(row, np.where(best, lo, -np.inf), count)
        share = np.zeros((count, 2))
        relative = np.fmax.reduce(self.mass - peak[row], axis=1)
        np.add.at(share, (row[skipped], 1 * (lo > mode[row])[skipped]), np.exp(relative[skipped]))
        far = ends.infinite & (ends.weight > -_DEPTH)
        share[ends.row[far], 1 * (ends.x[far] > 0)] = np.inf
        return share + (np.inf if self.boundless else 0)


class _Repeating(_Features):
    """A search in a kernel with periodic terms. The kernel `bound` is no smaller, and `period` fits them all."""

    def __init__(self, *arguments: _Argument, bound: _Kernel, period: Callable[..., Any] | None = None) -> None:
        super().__init__(*arguments)
        self.bound, self.period = bound, period

    def without_waves(self) -> _Features:
        steady = (argument for argument in self.arguments if not argument.follows)
        return _Features(*(argument._replace(repeats=False) for argument in steady))

    def steps(self, integral: _Integral, rows: np.ndarray, x: np.ndarray) -> np.ndarray:
        """About how many steps lie along each line of points."""
        stretch, total = np.repeat(np.arange(len(x)), x.shape[1]), np.zeros(len(x))
        for argument in self.arguments:
            if argument.repeats:
                phase = argument.along(integral, rows, 0)(stretch, x.ravel()).reshape(x.shape)
                total += np.abs(np.diff(phase)).sum(axis=1) * (1 + argument.sharp)
        bumps = sum(argument.follows and len(argument.levels) > 1 for argument in self.arguments)
        return np.where(np.isnan(total), np.inf, total * (1 + 2 * bumps))

    def has_few_steps(self, integral: _Integral, span: _Range) -> bool:
        lower, upper = (np.broadcast_to(end, integral.size)[:, None] for end in (span.lower, span.upper))
        x = lower + (upper - lower) * np.linspace(0, 1, 65)
        return bool(np.all(self.steps(integral, np.arange(integral.size), x) < _FEW_STEPS))

    def survey(self, integral: _Integral, span: _Range, depth: float, ladder: np.ndarray) -> _Survey:
        if self.has_few_steps(integral, span):
            return super().survey(integral, span, depth, ladder)
        if len(integral.kernel.ranges) > 1:
            integral.budget.left = min(integral.budget.left, integral.budget.allowance)
        reach = depth + _BOUND_MARGIN
        for _ in range(5):
            envelope = _Envelope(self, integral, span, reach)
            found = self.step_by_step(integral, span, envelope)
            excess = np.nan_to_num(envelope.survey.peak[:, 0] - found.peak[:, 0], posinf=3 * reach)
            if np.all(depth + excess <= reach + _BOUND_MARGIN) or envelope.boundless:
                return found
            reach = depth + excess.max() + _BOUND_MARGIN
        return found._replace(omitted=np.full((integral.size, 2), np.inf))

    def step_by_step(self, integral: _Integral, span: _Range, envelope: _Envelope) -> _Survey:
        """Cut the panels of the envelope at every step, those with most mass for their cost first."""
        panels, cost = envelope.panels, np.fmin(envelope.cost, 2 * _MOST_PANELS)
        worth = np.fmax.reduce(envelope.mass - envelope.survey.peak[panels.row], axis=1) - np.log1p(cost)
        order = np.lexsort((-worth, cost > 1, panels.row))
        spent, taken = np.cumsum(cost[order]), np.empty(len(cost), bool)
        taken[order] = spent - (spent - cost[order])[np.searchsorted(panels.row, panels.row)] <= _MOST_PANELS
        taken &= (cost < 1) | (np.maximum(-panels.lo, panels.hi) < _LAST_INTEGER)

        sparse, dense = np.flatnonzero(taken & ~envelope.by_terms), panels.take(taken & envelope.by_terms)
        grid = np.c_[envelope.points, panels.lo, panels.hi][sparse]
        points = _merged((np.repeat(sparse, grid.shape[1]), grid.ravel()))
        (stretch, x), cuts = _located(self.arguments, integral, panels.row, points, span.discrete)
        i, k = _counted_up((dense.hi - dense.lo).astype(int))
        run = k % _NODE_COUNT == 0
        cut = _cut_at(panels.take(taken), _merged(cuts, (dense.row[i[run]], dense.lo[i[run]] + k[run])))

        inside = (x >= panels.lo[stretch]) & (x < panels.hi[stretch])
        row, x = np.r_[panels.row[stretch[inside]], dense.row[i]], np.r_[x[inside], dense.lo[i] + k]
        heights = integral.at(row, x).heights()
        # As in any survey, the lower end of a cell bounds its mass from below.
        width = np.where(row[1:] == row[:-1], np.diff(x), 0)
        width[np.count_nonzero(inside) - 1 :] = 0
        width[: max(np.count_nonzero(inside) - 1, 0)] *= np.diff(stretch[inside]) == 0
        logs = np.minimum(heights[1:], heights[:-1]) + np.log(width)[:, None]
        if span.discrete:
            logs = np.fmax(logs, heights[:-1])
        peak = _log_totals(row[:-1], np.where(logs < np.inf, logs, -np.inf), integral.size)
        ends = _Ends(*(part[~envelope.survey.ends.infinite] for part in envelope.survey.ends))
        return _Survey(cut, ends, peak, envelope.survey.unreadable, envelope.omitted(~taken, peak))

    def by_periods(self, integral: _Integral, span: _Range) -> _Estimate | None:
        """The sum over k of the integral over period k, if there are many periods and that settles."""
        if not self.period or self.has_few_steps(integral, span):
            return None
        length = np.broadcast_to(self.period(*integral.x, *integral.args), integral.size).astype(float)
        if not self.has_few_steps(integral, _Range(0.0, length)) and not (span.discrete and np.all(length < 8192)):
            return None
        reach = _DEPTH + 2 * _BOUND_MARGIN
        envelope = _Envelope(self, integral, span, reach)
        last = np.full(integral.size, _LAST_INTEGER) if span.discrete else _LAST_PERIOD * length
        taken = np.maximum(-envelope.panels.lo, envelope.panels.hi) < last[envelope.panels.row]
        panels = envelope.panels.take(taken)
        if envelope.boundless or not envelope.cost[taken].sum() > _MANY_PANELS * integral.size:
            return None
        row, edges = np.tile(panels.row, 2), np.r_[panels.lo, panels.hi]
        cuts = _merged(*((row, np.floor(edges / length[row]) + step) for step in (-1, 0, 1, 2)))
        i = np.flatnonzero(cuts[0][1:] == cuts[0][:-1])
        periods = _Panels(cuts[0][i], cuts[1][i], cuts[1][i + 1], np.zeros(len(i)))
        integral.budget.left = min(integral.budget.left, 2 * integral.budget.allowance)
        found = _Totals(self.numbered(integral), _Range(-np.inf, np.inf, True)).over(periods).result()
        excess = envelope.survey.peak[:, 0] - found.log_mass - (0 if integral.careful else integral.shift)
        if not np.all(np.exp(excess - reach) < 1e-6 * _WORST_ERROR):
            return None
        omitted = envelope.omitted(~taken, envelope.survey.peak - excess[:, None]).sum(axis=1)
        return found._replace(error=found.error + omitted)

    def numbered(self, integral: _Integral) -> _Integral:
        """The integral with one more variable before the next: the number of the period in which that lies."""
        j, kernel, period = len(integral.x), integral.kernel, self.period

        def skipping(function: Any, place: int = j) -> Any:
            return function and (lambda *given: function(*given[:place], *given[place + 1 :]))

        def renumbered(search: Any) -> _Features:
            return _Features(*(part._replace(formula=skipping(part.formula, j + 1)) for part in search.arguments))

        def one_period(*given: Any) -> _Range:
            span, length = skipping(kernel.ranges[j])(*given), skipping(period)(*given)
            lower = np.maximum(span.lower, given[j] * length)
            upper = np.maximum(np.minimum(span.upper, (given[j] + 1) * length - span.discrete), lower - span.discrete)
            return span._replace(lower=lower, upper=upper, search=renumbered(self))

        ranges = (*kernel.ranges[: j + 1], one_period)
        numbered = _Kernel(skipping(kernel.log), skipping(kernel.rough), ranges, skipping(kernel.bulk))
        return integral._replace(kernel=numbered, statistics=skipping(integral.statistics, j + 1))
