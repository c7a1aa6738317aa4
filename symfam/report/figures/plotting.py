"""The report's figures, drawn with matplotlib."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from symfam.algebra.evaluate.balls import evaluate
from symfam.algebra.evaluate.precision import precisely
from symfam.algebra.regions.sampling import Exact
from symfam.engine.partition import Moments
from symfam.errors import InputError, SymfamError
from symfam.report.document import Panel
from symfam.report.figures import members as chosen
from symfam.report.figures.panels import members_figure, partition_figure
from symfam.report.tex.notation import Notation
from symfam.report.tex.typesetting import Medium, Typesetter

_MATPLOTLIB = Medium(60, lambda text: text.replace("$", r"\$"))
_STYLES: dict[str, dict[str, Any]] = {
    "line": {},
    "masses": {"marker": "o", "markersize": 4, "linestyle": ":", "linewidth": 0.8},
    "curve": {"color": "C1", "linewidth": 2},
    "boundary": {"color": "C0"},
    "open boundary": {"color": "C0", "linestyle": "--"},
}


@precisely
def plot(moments: Moments, members: Sequence[Mapping[Any, float]] | None = None) -> Any:
    """A matplotlib figure. Each of `members` gives a value to every parameter and constant, by name or symbol."""
    try:
        from matplotlib import pyplot
    except ImportError:
        raise SymfamError("Plotting needs matplotlib: pip install 'symfam[plot]'.") from None
    derivation = moments.derivation
    if not chosen.can_be_shown(derivation.factorization.density):
        raise InputError("Only a family of scalar variables can be plotted.")
    density, support = derivation.factorization.density, derivation.factorization.support
    if members is None:
        points = chosen.members(density, derivation.parameters, 3)
    else:
        points = [_member(moments, given) for given in ([members] if isinstance(members, Mapping) else members)]
    figures = members_figure(density, support, points), partition_figure(moments, points)
    panels = [panel for figure in figures if figure for panel in figure.panels]
    if not panels:
        raise SymfamError(
            "There is nothing to draw: figures need few variables and parameters, or an order below three."
        )
    setter = Typesetter(Notation(density, derivation.natural, unicode=True), _MATPLOTLIB)
    size = (0.8 + 3.2 * len(panels), 3.2)
    figure, axes = pyplot.subplots(1, len(panels), figsize=size, squeeze=False, layout="constrained")
    for panel, axis in zip(panels, axes[0], strict=True):
        _draw(panel, axis, setter)
    if "inline" in pyplot.get_backend():
        pyplot.close(figure)  # Or a notebook would show it twice: as the cell's value, and as an open figure.
    return figure


def _member(moments: Moments, given: Mapping[Any, float]) -> Exact:
    space = moments.derivation.factorization.density.constants + moments.derivation.parameters
    named = {str(key): value for key, value in given.items()}
    if set(named) != {symbol.name for symbol in space.symbols}:
        wanted = ", ".join(symbol.name for symbol in space.symbols)
        raise InputError(
            f"A member to plot needs a value for each of {wanted}; this one has {', '.join(named) or 'none'}."
        )
    point = {symbol: sp.Rational(repr(float(named[symbol.name]))) for symbol in space.symbols}
    if not evaluate(space.as_boolean(), point):
        raise InputError(f"The member {named} lies outside the domains of the parameters and constants.")
    return point


def _draw(panel: Panel, axis: Any, setter: Typesetter) -> None:
    for series in panel.series:
        xs, ys = zip(*series.points, strict=True) if series.points else ((), ())
        if series.style == "region":
            axis.fill(xs, ys, color="C0", alpha=0.15, linewidth=0)
        else:
            axis.plot(xs, ys, label=series.legend and setter.prose(series.legend), **_STYLES[series.style])
    axis.set(xlim=panel.x_range, ylim=panel.y_range)
    axis.set(xlabel=setter.prose(panel.x_label), ylabel=setter.prose(panel.y_label))
    if panel.x_ticks:
        axis.set_xticks([at for at, _ in panel.x_ticks], [setter.prose(label) for _, label in panel.x_ticks])
    if any(series.legend for series in panel.series):
        axis.legend(frameon=False, fontsize="small")
