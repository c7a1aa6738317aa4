"""The section of a report on data: the estimates, the rivals, and figures of the fit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp
from scipy import special

from symfam.algebra.steps import Statement, say
from symfam.constructions.model import Modelled
from symfam.identifiers import identifiers
from symfam.inference.comparison import Comparison, Fitted, compared, fitted
from symfam.inference.fitting import Data
from symfam.report.document import (
    Block,
    Figure,
    Label,
    Panel,
    Reference,
    Section,
    Series,
    Table,
    form,
    listed,
    phrase,
    verbatim,
)
from symfam.report.figures.members import number
from symfam.report.figures.panels import plotted
from symfam.report.titles import title_of

_MOST_CURVES, _MOST_POINTS, _CURVE_POINTS, _MOST_BARS = 4, 150, 90, 40


def data_section(candidates: Sequence[tuple[str, Modelled, Data]], figures: bool) -> Section:
    """Of the first candidate, beside the others."""
    own = fitted(*candidates[0])
    comparison = compared(candidates[1:], own) if candidates[1:] else None
    blocks: list[Block] = [*_estimates(own)]
    if comparison:
        blocks += _rivals(comparison, own)
    if figures and own._module and len(own.steps.cumulative) > 1:
        rivals = [row for row in (comparison.rows if comparison else ()) if row.fit and row is not own]
        with np.errstate(all="ignore"):
            blocks += _figures(own, [row for row in rivals if not row._records.varies][: _MOST_CURVES - 1])
    return Section("The fit to data", tuple(blocks), "data")


def _name(row: Fitted) -> str:
    """A catalog entry goes by its proper name."""
    title = row._density and row._density.name == row.name and title_of(row._density)
    return title.removeprefix("The ").removesuffix(" distribution") if title and title != row.name else row.name


def _figure(value: float, error: float) -> Label:
    """To the place of the error's third digit, or to six digits where there is no error."""
    if not (0 < abs(value) < math.inf and 0 < error < math.inf):
        return number(value, 6)
    place = math.floor(math.log10(error)) - 2
    digits = int(np.clip(math.floor(math.log10(abs(value))) - place + 1, 1, 15))
    return Label(f"{value:.{-place}f}") if -7 < place <= 0 and digits < 15 else number(value, digits)


def _count(weight: float) -> Statement:
    return Statement(f"{weight:,.10g}")


def _observations(own: Fitted) -> Statement:
    said, records = phrase("The data are {} observations", _count(own.fit.count)), own._records
    kinds = []
    if records is not None and records.upper is not None:
        x, upper = records.x[0], records.upper
        named = {
            "right": upper == np.inf,
            "left": (x == -np.inf) & (upper < np.inf),
            "interval": (-np.inf < x) & (x < upper) & (upper < np.inf),
        }
        kinds = [
            phrase(f"{{}} {kind}-censored", _count(round(records.weights @ rows, 6)))
            for kind, rows in named.items()
            if rows.any()
        ]
    if records is not None and records.entry is not None:
        kinds.append(phrase("{} with delayed entry", _count(round(records.weights @ (records.entry > -np.inf), 6))))
    if kinds:
        said = phrase("{}, with {}", said, listed(kinds)).ended()
        said += say(
            "These enter the likelihood by their probabilities, so the equations for complete data do not apply."
        )
    if records is not None and records.varies:
        text = (
            "Each has its own values of the constants, while the statements on the density alone hold for fixed ones."
        )
        return (said if kinds else said.ended()) + say(text)
    return said if kinds else said.ended()


def _estimates(own: Fitted) -> list[Block]:
    fit = own.fit
    assert own._density is not None
    symbols, intervals = identifiers(own._density.parameters.symbols), {}
    with suppress(ValueError):
        intervals = fit.confint()
    rows = []
    for symbol, name in symbols.items():
        for (index, value), error in zip(
            np.ndenumerate(fit.parameters[name]), np.ravel(fit.standard_errors[name]), strict=True
        ):
            entry = form("#_{" + ",".join(str(k + 1) for k in index) + "}", symbol) if index else symbol
            cells: list[Any] = [entry, _figure(value, error), say("–") if np.isnan(error) else _figure(error, error)]
            if intervals:
                ends = intervals[name]
                cells.append(
                    say("–") if np.isnan(ends).any() else form("(#, #)", *(_figure(end, error) for end in ends))
                )
            rows.append(tuple(cells))
    header = ("Parameter", "Estimate", "Standard error", "95% interval")[: len(rows[0])]
    method = " with profile-likelihood intervals" if intervals else ""
    loglik, aic, bic = (Label(f"{value:.2f}") for value in (fit.loglik, fit.aic, fit.bic))
    return [
        _observations(own) + Statement(f"These are the maximum-likelihood estimates{',' * bool(method)}{method}."),
        Table(tuple(rows), tuple(map(verbatim, header))),
        sum(map(verbatim, fit.notes), phrase("The log-likelihood is {}, the AIC {} and the BIC {}.", loglik, aic, bic)),
    ]


def _rivals(comparison: Comparison, own: Fitted) -> list[Block]:
    header, *cells = comparison.cells()
    rows = (
        (verbatim(_name(row)), *(say("–") if cell == "-" else Label(cell) for cell in rest))
        for row, (_, *rest) in zip(comparison.rows, cells, strict=True)
    )
    best, second = comparison.rows[:2]
    said = say("The next table compares it with its rivals, fitted to the same data.")
    if second.fit:
        said += phrase(
            "The lowest AIC is that of {}, by {}.",
            verbatim(_name(best)),
            Label(f"{second.aic - best.aic:.2f}"),
        )
    if own._module:
        records = own._records
        against = (
            "the empirical distribution function"
            if records.is_complete
            else "Turnbull’s estimate"
            if _has_intervals(records)
            else "the Kaplan–Meier estimate"
        )
        of = " of the fitted probabilities" if records.varies else ""
        said += Statement(f"KS is the Kolmogorov–Smirnov distance to {against}{of}.")
    table = Table(tuple(rows), tuple(verbatim(title[0].upper() + title[1:]) for title in header))
    notes = [verbatim(f"{row.name}: {row.note}") for row in comparison.rows if not row.fit]
    return [said, table, *([sum(notes[1:], notes[0])] if notes else [])]


def _has_intervals(records: Any) -> bool:
    return records.upper is not None and bool(np.any((records.x[0] < records.upper) & (records.upper < np.inf)))


def _figures(own: Fitted, rivals: Sequence[Fitted]) -> list[Block]:
    found = {"the quantiles": _quantiles(own)}
    if not own._records.varies:
        survival = {} if own._records.is_complete else {"the survival function": _survival([own, *rivals])}
        found = {"the density": _density([own, *rivals]), **survival, **found}
    shown = {
        name: figure
        for name, figure in found.items()
        if all(high > low for p in figure.panels for low, high in (p.x_range, p.y_range))
    }
    places = (
        listed(phrase(f"{name} in {{}}", Reference(figure.label)) for name, figure in shown.items()) if shown else None
    )
    return [phrase("The fit is shown beside the data: {}.", places), *shown.values()] if places else []


def _variable(own: Fitted) -> sp.Symbol:
    assert own._density is not None
    return own._density.variables.symbols[0]


def _window(own: Fitted) -> tuple[float, float]:
    """The range of the data, without a tail so long that it would squeeze the rest."""
    steps, lower = own.steps, np.where(own.steps.lower > -np.inf, own.steps.lower, own.steps.upper)
    low, high = steps.upper[np.searchsorted(steps.cumulative, np.array([0.1, 0.9]) * steps.cumulative[-1])]
    reach = 2 * (high - low) or np.inf
    low, high, start = (
        max(lower[0], low - reach),
        min(steps.upper[-1], high + reach),
        max(own.at("ppf", 0), steps.start),
    )
    return float(start if low - start < 0.25 * (high - low) and not own.is_discrete else low), float(high)


def _given_entry(row: Fitted) -> float:
    return 1 - row.at("cdf", row.steps.start)


def _density(rows: Sequence[Fitted]) -> Figure:
    own, (low, high) = rows[0], _window(rows[0])
    steps, bars = own.steps, int(np.clip(2 * own.fit.count ** (1 / 3), 5, _MOST_BARS))
    if own.is_discrete:
        edges = np.arange(low - 0.5, high + (width := math.ceil((high - low + 1) / _MOST_BARS)), width)
        nodes = np.unique(np.linspace(low, high, _CURVE_POINTS).round())
    else:
        edges, nodes = (
            np.linspace(low, high, bars + 1),
            low + (high - low) * np.linspace(0.003, 1, _CURVE_POINTS) ** 1.3,
        )
    if _has_intervals(own._records) and len(steps.upper) <= _MOST_BARS:
        ends = np.unique([*steps.lower, *steps.upper]) + 0.5 * own.is_discrete
        edges = ends[np.isfinite(ends)] if np.all(steps.lower < steps.upper) else edges
    below = np.append(0, steps.cumulative)[np.searchsorted(steps.upper, edges, "right")]
    below[0] = np.append(0, steps.cumulative)[
        np.searchsorted(steps.upper, edges[0], "right" if steps.lower[0] == -np.inf else "left")
    ]
    heights = np.diff(below) / np.diff(edges)
    curves = [row.at("pdf", nodes) / _given_entry(row) for row in rows]
    top = 1.1 * max(heights.max(), min(np.nanmax(curves[0]), 1.5 * heights.max()))
    style: Any = "masses" if own.is_discrete and len(nodes) <= _MOST_BARS else "line"
    series = [
        Series(style, plotted(nodes, curve.clip(0, 3 * top)), verbatim(_name(row)))
        for row, curve in zip(rows, curves, strict=True)
    ]
    outline = plotted(np.repeat(edges, 3)[1:-1], np.append(np.outer(heights, [0, 1, 1]), 0))
    height = say("probability" if own.is_discrete else "density")
    panel = Panel(
        say("{}", _variable(own)),
        height,
        (edges[0], edges[-1]),
        (0, top),
        (*series, Series("data", outline, say("data"))),
    )
    allowing = "" if own._records.is_complete else ", which allows for the incomplete observations"
    return Figure(
        (panel,),
        Statement(f"The fitted {'probabilities' if own.is_discrete else 'density'} over a histogram{allowing}."),
        "figure-fit",
    )


def _spaced(count: int) -> Any:
    return np.unique(np.linspace(0, count - 1, _MOST_POINTS).round().astype(int))


def _survival(rows: Sequence[Fitted]) -> Figure:
    own, low = rows[0], _window(rows[0])[0]
    steps, kept = own.steps, _spaced(len(own.steps.upper))
    high = max(steps.upper[-1], min(own._records.x[0].max(), 2 * steps.upper[-1] - low))
    nodes = np.linspace(low, high, _CURVE_POINTS)
    series = [
        Series(
            "line", plotted(nodes, np.minimum((1 - row.at("cdf", nodes)) / _given_entry(row), 1)), verbatim(_name(row))
        )
        for row in rows
    ]
    x = np.concatenate([[low], np.column_stack([steps.lower[kept], steps.upper[kept]]).ravel().clip(low), [high]])
    stairs = Series("data", plotted(x, np.repeat(np.append(1, 1 - steps.cumulative[kept]), 2)), say("data"))
    panel = Panel(say("{}", _variable(own)), say("survival"), (low, float(high)), (0, 1.02), (*series, stairs))
    estimate = "Turnbull’s" if _has_intervals(own._records) else "the Kaplan–Meier"
    return Figure((panel,), Statement(f"The fitted survival function and {estimate} estimate."), "figure-survival")


def _quantiles(own: Fitted) -> Figure:
    steps, kept = own.steps, _spaced(len(own.steps.upper))
    levels = np.where(steps.lower == steps.upper, (steps.before + steps.cumulative) / 2, steps.cumulative)[kept]
    if own._records.varies:
        start = max(steps.start, 0)
        x, y, labels = (
            special.ndtri(start + (1 - start) * levels),
            special.ndtri(steps.upper[kept]),
            ("normal quantile", "quantile residual"),
        )
    else:
        x, y, labels = (
            own.at("ppf", np.minimum(1 - _given_entry(own) * (1 - levels), 1)),
            steps.upper[kept],
            ("fitted quantile", "observed quantile"),
        )
    x, y = x[finite := np.isfinite(x + y)], y[finite]
    low, high = (float(end([*x, *y], default=0)) for end in (min, max))
    ends = low - 0.03 * (high - low), high + 0.03 * (high - low)
    panel = Panel(
        say(labels[0]),
        say(labels[1]),
        ends,
        ends,
        (Series("points", plotted(x, y)), Series("data", plotted(ends, np.array(ends)))),
    )
    return Figure(
        (panel,), say("A Q–Q plot of the fit. Under the right model the points follow the line."), "figure-quantiles"
    )
