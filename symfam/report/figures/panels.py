"""The figures of a report, as data for pgfplots and matplotlib alike."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from sympy.core.symbol import Str

from symfam.algebra.domains import Finite, Space
from symfam.algebra.evaluate.balls import evaluate
from symfam.algebra.regions.sampling import Exact
from symfam.algebra.steps import Statement, say
from symfam.engine.partition import Moments
from symfam.records.density import Density
from symfam.report.document import Figure, Panel, Series, Style, phrase
from symfam.report.figures.members import assignments
from symfam.report.figures.quadrature import Array, Quadrature, TooLarge, floats, log_values, values

Range = tuple[float, float]

_POINTS = 81
_TAIL = 0.002
_STEP = 1 / 16


@np.errstate(all="ignore")
def members_figure(density: Density, support: Space, points: Sequence[Exact]) -> Figure | None:
    """Some members, normalized by quadrature. Of several variables, the law of the first is drawn."""
    (x, domain), several = support.entries[0], len(support.entries) > 1
    if not points or len(support.entries) > 3 or len(density.parameters.entries) > 6:
        return None
    try:
        curves = _members([Quadrature(density.expression, support, point) for point in points])
    except TooLarge:
        return None
    if not curves:
        return None
    margin, ends = 0.5 * domain.discrete, [end for nodes, _ in curves for end in nodes[[0, -1]]]
    top = max(_summit(heights, domain.discrete) for _, heights in curves)
    style: Style = "masses" if domain.discrete and max(ends) - min(ends) < _POINTS else "line"
    shown, series = density.parameters.symbols, []
    for point, (nodes, heights) in zip(points, curves, strict=True):
        legend = assignments(point, shown)
        series.append(Series(style, plotted(nodes, heights.clip(0, 3 * top)), legend))
    ticks = _ticks(domain, min(ends), max(ends)) if domain.discrete else ()
    height = Statement("probability" if domain.discrete else "density")
    panel = Panel(say("{}", x), height, (min(ends) - margin, max(ends) + margin), (0, 1.08 * top), tuple(series), ticks)
    noun = "probability mass function" if domain.discrete else "density"
    subject = phrase(f"The marginal {noun} of {{}}", x) if several else say(f"The {noun}")
    return Figure((panel,), phrase("{}{}.", subject, _with_constants(density, points[0])), "figure-density")


@np.errstate(all="ignore")
def hazard_figure(hazard: sp.Expr | None, density: Density, shapes: Figure, points: Sequence[Exact]) -> Figure | None:
    """The hazard rates of the members in the figure of their densities: by quadrature, if there is no formula."""
    [x], [panel], series, tops = density.variables.symbols, shapes.panels, [], []
    for point, drawn in zip(points, panel.series, strict=True):
        nodes = np.array([node for node, _ in drawn.points])
        at = floats(point) | {x: nodes}
        heights = _hazard_rates(density, at) if hazard is None else values(hazard, at) + 0 * nodes
        if not np.isfinite(heights).all():
            return None
        tops.append(_summit(heights, density.variables[x].discrete))
        series.append((drawn, nodes, heights))
    curves = tuple(replace(drawn, points=plotted(xs, ys.clip(0, 3 * max(tops)))) for drawn, xs, ys in series)
    panel = replace(panel, y_label=say("hazard rate"), y_range=(0, 1.08 * max(tops)), series=curves)
    caption = "The hazard rate{}" + (", by quadrature." if hazard is None else ".")
    return Figure((panel,), phrase(caption, _with_constants(density, points[0])), "figure-hazard")


def _hazard_rates(density: Density, at: dict[sp.Symbol, Array]) -> Array:
    """The reciprocal of the integral of f(x + u)/f(x), by a double exponential rule. NaN unless that has settled."""
    [(x, domain)] = density.variables.entries
    kernel, nodes = density.expression.as_independent(x, as_Add=False)[1], at[x][:, None]
    if domain.discrete or density.variables.condition is not sp.true:
        return np.nan * at[x]
    steps = np.arange(-4, 3, _STEP)
    beyond = np.ptp(nodes) * np.exp(np.pi / 2 * np.sinh(steps))
    ratios = np.exp(log_values(kernel, at | {x: nodes + beyond}) - log_values(kernel, at | {x: nodes}))
    terms = np.nan_to_num(ratios) * beyond * np.pi / 2 * np.cosh(steps) * _STEP
    fine, coarse = terms.sum(axis=1), 2 * terms[:, ::2].sum(axis=1)
    settled = abs(1 / coarse - 1 / fine) < 1e-3 * np.maximum(1 / fine, np.median(1 / fine))
    return np.where(settled & (terms[:, -1] <= 1e-4 * fine), 1 / fine, np.nan)


def _members(rules: Sequence[Quadrature]) -> list[tuple[Array, Array]]:
    """The nodes and heights of each member, over the range in which any of them can be seen."""
    x, domain = rules[0].support.entries[0]
    grids = [rule.grid() for rule in rules]
    windows = [_window(grid.at[x], grid.weights, domain.discrete) for grid in grids]
    if not np.isfinite([(*window, grid.log_mass) for window, grid in zip(windows, grids, strict=True)]).all():
        return []
    if any(abs(rule.grid(0.7).log_mass - grid.log_mass) > 0.02 for rule, grid in zip(rules, grids, strict=True)):
        return []  # The quadrature has not settled, and the heights would be wrong.

    def curve(index: int, *ranges: Range) -> tuple[Array, Array]:
        own = domain.xreplace({symbol: sp.Float(value) for symbol, value in rules[index].given.items()})
        nodes = np.unique(np.concatenate([_nodes(own, *each) for each in ranges]))
        cut = rules[index].grid(first=nodes)
        heights = cut.weights.reshape(len(nodes), -1).sum(axis=1) * np.exp(cut.log_mass - grids[index].log_mass)
        return nodes, np.nan_to_num(heights)

    curves = [curve(index, window) for index, window in enumerate(windows)]
    tops = [_summit(heights, domain.discrete) for _, heights in curves]
    if not min(tops) > 0:
        return []
    seen = [
        nodes[heights > min(0.005 * max(tops), 0.1 * top)] for (nodes, heights), top in zip(curves, tops, strict=True)
    ]
    whole = float(min(map(np.min, seen))), float(max(map(np.max, seen)))
    narrow = [float(np.ptp(nodes)) < (whole[1] - whole[0]) / 2 for nodes in seen]
    return [curve(i, whole, *[(nodes[0], nodes[-1])] * narrow[i]) for i, nodes in enumerate(seen)]


def _with_constants(density: Density, point: Exact) -> Statement:
    symbols = density.constants.symbols
    return phrase(", with {}", assignments(point, symbols)) if symbols else Statement("")


def _window(nodes: Array, weights: Array, discrete: bool) -> Range:
    """Where nearly all the mass is. A heavy tail is cut at a few times the width of the body."""
    nodes = nodes.ravel()
    cumulative = np.cumsum(weights.reshape(len(nodes), -1).sum(axis=1))
    low, first, third, high = nodes[np.searchsorted(cumulative, [_TAIL, 0.15, 0.85, 1 - _TAIL]).clip(0, len(nodes) - 1)]
    body = max(third - first, 4) if discrete else third - first or 4
    return max(low, first - 1.5 * body), min(high, third + 1.5 * body)


def _nodes(domain: Array, low: float, high: float) -> Array:
    if isinstance(domain, Finite):
        return np.array(sorted(map(float, domain.values)))
    lower, upper = map(float, domain.bounds)
    near = max(0.3 * (high - low), 3 * domain.discrete)
    low, high = (lower if low - lower < near else low), (upper if upper - high < near else high)
    if domain.discrete:
        return np.unique(np.linspace(np.ceil(low), np.floor(high), _POINTS).round())
    # Closer together towards the ends, where a density may be steep, and never on them.
    t = np.linspace(-1, 1, _POINTS)
    return low + (high - low) * np.clip(0.5 + (t + 0.6 * np.sin(np.pi * t) / np.pi) / 2, 1e-4, 1 - 1e-4)


def _summit(heights: Array, discrete: bool) -> float:
    """The greatest height, apart from a pole at an end."""
    return float(max(heights) if discrete else min(max(heights), 2.5 * max(heights[6:-6], default=0)))


def _ticks(domain: Array, low: float, high: float) -> tuple[tuple[float, Statement], ...]:
    if isinstance(domain, Finite) and len(domain.values) <= 8 and all(value.is_number for value in domain.values):
        labels = [Str(label[:12]) for label in domain.labels] or domain.values
        return tuple((float(at), say("{}", label)) for at, label in zip(domain.values, labels, strict=True))
    return tuple((k, say("{}", k)) for k in range(int(low), int(high) + 1)) if high - low <= 8 else ()


def plotted(xs: ArrayLike, ys: ArrayLike) -> tuple[tuple[float, float], ...]:
    """The points of a curve, which has a gap where it is not finite."""
    return tuple(zip(np.asarray(xs, float).tolist(), np.where(np.isfinite(ys), ys, np.nan).tolist(), strict=True))


@np.errstate(all="ignore")
def partition_figure(moments: Moments, points: Sequence[Exact]) -> Figure | None:
    """A with two derivatives for order one, and the natural space for order two."""
    factorization = moments.derivation.factorization
    if not points or factorization.order not in (1, 2):
        return None
    etas = np.array([[float(evaluate(eta, point)) for eta in factorization.eta] for point in points])
    if not np.isfinite(etas).all():
        return None
    try:
        return (_curves if factorization.order == 1 else _plane)(moments, points[0], etas)
    except TooLarge:
        return None


def _inside(moments: Moments, point: Exact, *coordinates: Array) -> Array:
    derivation = moments.derivation
    at = floats(point) | dict(zip(derivation.natural, coordinates, strict=True))
    return np.broadcast_to(values(derivation.natural_space, at), coordinates[0].shape)


def _around(etas: Array, share: float) -> Range:
    margin = max(share * np.ptp(etas), 0.6 * np.abs(etas).max(), 1.5 if np.abs(etas).max() > 0.05 else 0) or 1.0
    return etas.min() - margin, etas.max() + margin


def _curves(moments: Moments, point: Exact, etas: Array) -> Figure | None:
    derivation, factorization = moments.derivation, moments.derivation.factorization
    trial = np.linspace(*_around(etas, 0.8), 400)
    inside = trial[_inside(moments, point, trial)]
    if len(inside) < 40:
        return None
    (eta,), nodes = derivation.natural, np.linspace(inside[3], inside[-3], 56)
    if derivation.closed_form:
        at = floats(point) | {eta: nodes}
        formulas = derivation.generic_A, moments.generic_cumulant(0), moments.generic_cumulant(0, 0)
        curves = [values(formula, at) + 0 * nodes for formula in formulas]
    else:
        kernel = factorization.h * sp.exp(eta * factorization.T[0])
        grids = [Quadrature(kernel, factorization.support, {**point, eta: node}).grid() for node in nodes]
        statistics = [values(factorization.T[0], grid.at) for grid in grids]
        rows = [(g.log_mass, m := g.mean(t), g.mean((t - m) ** 2)) for g, t in zip(grids, statistics, strict=True)]
        curves = list(np.array(rows).T)
    panels = []
    for curve, label in zip(curves, ("$@A(@eta)$", "$@A'(@eta)$", "$@A''(@eta)$"), strict=True):
        if not np.isfinite(curve[4:-4]).any():
            return None
        low, high = np.nanmin(curve[4:-4]), np.nanmax(curve[4:-4])
        pad = 0.15 * (high - low) if high - low > 1e-6 * abs(high) else abs(high) / 2 or 1
        line = Series("line", plotted(nodes, np.clip(curve, low - 5 * pad, high + 5 * pad)))
        panels.append(Panel(say("$@eta$"), say(label), (inside[0], inside[-1]), (low - pad, high + pad), (line,)))
    caption = "The log-partition function, and its derivatives: the mean and the variance of $@T$"
    return Figure(tuple(panels), phrase(caption + "{}.", _with_constants(factorization.density, point)))


def _plane(moments: Moments, point: Exact, etas: Array) -> Figure | None:
    derivation = moments.derivation
    curved = derivation.factorization.kind == "curved"
    window = np.array([_around(column, 0.4) for column in etas.T])
    # The origin is kept in view, since most boundaries pass near it.
    margin = 0.2 * np.ptp(window, axis=1)
    window = np.column_stack([np.minimum(window[:, 0], -margin), np.maximum(window[:, 1], margin)])
    if derivation.natural_space == sp.true and not curved:
        return None
    series = [*_region(moments, point, etas.mean(axis=0), window), *(_curve(moments, point, window) if curved else ())]
    ranges = [(float(low), float(high)) for low, high in window]
    panel = Panel(say("$@eta_{1}$"), say("$@eta_{2}$"), ranges[0], ranges[1], tuple(series))
    caption = "The natural space (shaded)" + ", and the curve that the family traces in it" * curved + "{}."
    dashed = " A dashed edge does not belong to it." * any(each.style == "open boundary" for each in series)
    return Figure(
        (panel,), phrase(caption + dashed, _with_constants(derivation.factorization.density, point)), "figure-space"
    )


def _region(moments: Moments, point: Exact, centre: Array, window: Array) -> list[Series]:
    """A convex set meets each ray from a point of it in one segment, whose end is found by bisection."""
    angles = np.linspace(0, 2 * np.pi, 1441)
    rays = np.array([np.cos(angles), np.sin(angles)]) * np.ptp(window, axis=1)[:, None]
    frame = np.min(np.abs((np.where(rays > 0, window[:, 1:], window[:, :1]) - centre[:, None]) / rays), axis=0)
    near, far = np.zeros_like(frame), frame
    for _ in range(45):
        middle = (near + far) / 2
        holds = _inside(moments, point, *(centre[:, None] + middle * rays))
        near, far = np.where(holds, middle, near), np.where(holds, far, middle)
    edge = (centre[:, None] + far * rays).round(9)
    series = [Series("region", _corners(edge))]
    closed = _inside(moments, point, *edge)
    kinds = np.where(far == frame, 0, np.where(closed, 1, 2))
    for run in np.split(np.arange(len(kinds)), np.flatnonzero(np.diff(kinds)) + 1):
        if kinds[run[0]] and len(run) > 2:
            series.append(Series("boundary" if kinds[run[0]] == 1 else "open boundary", _corners(edge[:, run])))
    return series


def _corners(path: Array) -> tuple[tuple[float, float], ...]:
    """The path without the points on its straight stretches."""
    heading = np.unwrap(np.arctan2(*np.diff(path)))
    turns = np.diff((heading / 0.02 + 0.37).round()) != 0
    return plotted(*path[:, np.concatenate([[True], turns, [True]])])


def _curve(moments: Moments, point: Exact, window: Array) -> list[Series]:
    derivation = moments.derivation
    eta = sp.Tuple(*derivation.factorization.eta)
    moving = [(s, domain) for s, domain in derivation.parameters.entries if eta.has(s)]
    if len(moving) != 1 or moving[0][1].discrete:
        return []
    ((symbol, domain),) = moving
    lower, upper = (float(bound.xreplace(point)) for bound in domain.bounds)
    s = np.linspace(-9, 9, 360)
    if np.isfinite([lower, upper]).all():
        nodes = lower + (upper - lower) / (1 + np.exp(-s))
    else:
        nodes = lower + np.exp(s) if np.isfinite(lower) else upper - np.exp(s) if np.isfinite(upper) else np.sinh(s / 2)
    at = floats(point) | {symbol: nodes}
    path = np.array([values(each, at) + 0 * nodes for each in eta])
    span = np.ptp(window, axis=1)[:, None]
    near = np.all((path > window[:, :1] - span) & (path < window[:, 1:] + span), axis=0)
    visible = near & values(derivation.parameters.condition, at)
    shown = visible | np.roll(visible, 1)
    return [Series("curve", plotted(*np.where(visible, path, np.nan)[:, shown]))]
