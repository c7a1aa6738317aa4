"""The fitted density, drawn over the data."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from symfam.errors import InputError
from symfam.files import replacing
from symfam.reading import Density

_KEPT = 100_000
_MOST_BARS = 60
_DATA, _FIT = "#b8c7d9", "#b3382c"


class Picture:
    """Keeps a random sample of the rows, of bounded size, and draws it at the end."""

    def __init__(self, path: str, density: Density) -> None:
        try:
            from matplotlib.figure import Figure
        except ImportError:
            raise InputError("--plot needs matplotlib. Install it with: pip install matplotlib") from None
        self.path, self.name = path, density.name
        self.domains = [domain for _, domain in density.variables.entries]
        self.figure = Figure(figsize=(7, 4.5), layout="constrained")
        if Path(path).suffix.lower()[1:] not in self.figure.canvas.get_supported_filetypes():
            raise InputError(f"A plot cannot be saved as {path}. End the name with .png, .pdf or .svg.")
        planar = len(self.domains) == 2 and not any(domain.discrete for domain in self.domains)
        if not (len(self.domains) == 1 or planar) or any(hasattr(domain, "shape") for domain in self.domains):
            raise InputError("--plot draws one scalar variable, or two continuous ones.")
        self.random = np.random.default_rng(0)
        self.kept: list[np.ndarray] = []

    def add(self, values: list[np.ndarray], weights: np.ndarray | None) -> None:
        """The rows with the smallest random keys so far are a uniform sample of all so far."""
        count = len(values[0])
        new = [self.random.random(count), np.ones(count) if weights is None else weights, *values]
        self.kept = [np.concatenate(pair) for pair in zip(self.kept, new, strict=True)] if self.kept else new
        if len(self.kept[0]) > _KEPT:
            smallest = np.argpartition(self.kept[0], _KEPT)[:_KEPT]
            self.kept = [column[smallest] for column in self.kept]

    def save(self, density: Callable[..., np.ndarray], estimates: Mapping[str, float], names: list[str]) -> None:
        _, weights, *values = self.kept
        axes: Any = self.figure.subplots()
        draw = _plane if len(values) == 2 else _masses if self.domains[0].discrete else _line
        draw(axes, density, weights / weights.sum(), *values)
        title = ", ".join(f"{name} = {value:.4g}" for name, value in estimates.items())
        axes.set_title(f"{self.name}: {title}" if self.name else title, parse_math=False, wrap=True)
        for set_label, name in zip((axes.set_xlabel, axes.set_ylabel), names, strict=False):
            set_label(name, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        with replacing(self.path) as temporary:
            self.figure.savefig(temporary, dpi=150)


def _bulk(x: np.ndarray) -> tuple[float, float]:
    """The range of the data, without a tail so long that it would squeeze the rest into one bar."""
    low, high = np.quantile(x, [0.1, 0.9])
    reach = 2 * (high - low) or np.inf
    return max(x.min(), low - reach), min(x.max(), high + reach)


def _line(axes: Any, density: Any, weights: np.ndarray, x: np.ndarray) -> None:
    edges = np.histogram_bin_edges(x, int(np.clip(np.sqrt(len(x)), 5, _MOST_BARS)), _bulk(x))
    heights = np.histogram(x, edges, weights=weights)[0] / np.diff(edges)
    axes.stairs(heights, edges, fill=True, color=_DATA, label="data")
    grid = np.linspace(edges[0], edges[-1], 400)
    curve = density(grid)
    axes.plot(grid, curve, color=_FIT, label="fit")
    axes.set(ylabel="density", ylim=(0, 1.1 * max(heights.max(), np.quantile(curve, 0.97))))
    axes.legend(frameon=False)


def _masses(axes: Any, density: Any, weights: np.ndarray, x: np.ndarray) -> None:
    outcomes, which = np.unique(x, return_inverse=True)
    shares = np.bincount(which, weights)
    if x.dtype.kind == "f" and len(outcomes) > _MOST_BARS:
        low, high = _bulk(x)
        inside = (low <= outcomes) & (outcomes <= high)
        outcomes, shares = outcomes[inside], shares[inside]
    if len(outcomes) > 10 * _MOST_BARS and x.dtype.kind == "f":
        return _line(axes, lambda grid: density(np.round(grid)), weights, x)
    spacing = np.diff(outcomes).min() if x.dtype.kind == "f" and len(outcomes) > 1 else 1
    axes.bar(outcomes, shares, 0.8 * spacing, color=_DATA, label="data")
    axes.plot(outcomes, density(outcomes), "o", markersize=4, color=_FIT, label="fit")
    for label in axes.get_xticklabels():
        label.set_parse_math(False)
    axes.set_ylabel("probability")
    axes.legend(frameon=False)


def _plane(axes: Any, density: Any, weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    axes.hexbin(x, y, weights, gridsize=40, extent=(*_bulk(x), *_bulk(y)), reduce_C_function=np.sum, cmap="Blues")
    grid = np.meshgrid(np.linspace(*_bulk(x), 120), np.linspace(*_bulk(y), 120))
    axes.contour(*grid, density(*grid), colors=_FIT, linewidths=1)
