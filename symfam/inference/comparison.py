"""Rival densities, fitted to the same data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from symfam.algebra.matrix.domains import has_arrays
from symfam.constructions.model import Modelled
from symfam.errors import InputError, SymfamError
from symfam.inference.empirical import Steps, distance, empirical
from symfam.inference.fitting import Data, census, fit_rows, fit_summary, needs_rows
from symfam.records.density import Density
from symfam.report.tex.escaping import latex_text
from symfam.runtime.fit.printing import _html_table, _text_table

_HEADER = ("model", "parameters", "log-likelihood", "AIC", "BIC", "KS")


@dataclass
class Fitted:
    """A row of a comparison. Where there is no estimate, `fit` is None, the figures are NaN, and `note` says why.

    `ks` is the Kolmogorov-Smirnov distance. It is NaN for anything but one numerical variable.
    """

    name: str
    fit: Any
    note: str = ""
    _density: Density | None = field(default=None, repr=False)
    _module: ModuleType | None = field(default=None, repr=False)
    _records: Any = field(default=None, repr=False)

    loglik = property(lambda self: self.fit.loglik if self.fit else np.nan)
    aic = property(lambda self: self.fit.aic if self.fit else np.nan)
    bic = property(lambda self: self.fit.bic if self.fit else np.nan)

    @cached_property
    def ks(self) -> float:
        if not (self.fit and self._module):
            return np.nan
        if self._records.varies:
            return distance(self.steps, lambda u: np.clip(u, 0, 1), False)
        return distance(self.steps, lambda x: self.at("cdf", x), self.is_discrete)

    @property
    def is_discrete(self) -> bool:
        return bool(self._module and self._module._LIKELIHOOD.design.discrete)

    def at(self, function: str, x: Any) -> Any:
        """A function of the fitted member."""
        return getattr(self._module, function)(x, *self.fit.parameters.values(), *self._records.c)

    @cached_property
    def steps(self) -> Steps:
        """The data's own distribution. Where a constant varies, it is that of each row's fitted probability."""
        records = self._records
        x, upper, entry = records.x[0], records.upper, records.entry
        if records.varies:
            exact = np.True_ if upper is None else upper == x
            x, upper, entry = (None if end is None else self.at("cdf", end) for end in (x, upper, entry))
            if self.is_discrete:  # A count stands for a stretch of probabilities, of which one is drawn.
                spread = np.random.default_rng(0).random(len(records.weights)) * self.at(
                    "pdf", np.where(exact, records.x[0], 0)
                )
                x = np.where(exact, x - spread, x)
            upper = None if upper is None else np.where(exact, x, np.where(records.upper == np.inf, np.inf, upper))
        return empirical(x, upper, entry, records.weights)


def fitted(name: str, record: Modelled, data: Data) -> Fitted:
    """A ValueError says why there is no estimate."""
    density = record.split.density
    (_, domain), *others = density.variables.entries
    if others or has_arrays(density.space) or getattr(domain, "labels", None):
        rows = needs_rows(record, data)
        fit = fit_rows(record.numeric(("fit",), False), data) if rows else fit_summary(record.part.numeric(), data)
        return Fitted(name, fit, _density=density)
    module = record.numeric(("fit", "pdf", "cdf", "ppf"), data.incomplete)
    surveyed = census(module, data)
    fit = fit_rows(module, data, surveyed) if needs_rows(record, data) else fit_summary(module, data)
    return Fitted(name, fit, "", density, module, surveyed.records)


class Comparison:
    """`rows` has the best AIC first, and last any candidates with no estimate. It prints as a table."""

    def __init__(self, rows: Sequence[Fitted]) -> None:
        self.rows = sorted(rows, key=lambda row: row.aic if row.fit else np.inf)

    @property
    def notes(self) -> list[str]:
        return [f"{row.name}: {note}" for row in self.rows for note in (row.fit.notes if row.fit else [row.note])]

    def cells(self) -> list[tuple[str, ...]]:
        """The table as text, with its header."""

        def shown(row: Fitted) -> tuple[str, ...]:
            figures = [f"{value:.2f}" for value in (row.loglik, row.aic, row.bic)] + [f"{row.ks:.4f}"]
            count = str(row.fit.summary._freedom) if row.fit else "-"
            return row.name, count, *(figure.replace("nan", "-") for figure in figures)

        return [_HEADER, *map(shown, self.rows)]

    def __repr__(self) -> str:
        return "\n\n".join([_text_table(self.cells()), *self.notes])

    def _repr_html_(self) -> str:
        return _html_table(self.cells(), self.notes)

    def to_latex(self) -> str:
        """A `tabular`, which needs the package booktabs."""
        header, *rows = self.cells()
        lines = [
            " & ".join([latex_text(name), *("--" if cell == "-" else f"${cell}$" for cell in rest)]) + r" \\"
            for name, *rest in rows
        ]
        top = [r"\begin{tabular}{lrrrrr}", r"\toprule", " & ".join(header) + r" \\", r"\midrule"]
        return "\n".join([*top, *lines, r"\bottomrule", r"\end{tabular}", ""])


def compared(candidates: Sequence[tuple[str, Modelled, Data]], first: Fitted | None = None) -> Comparison:
    """With one that has been fitted already, if any. Unless some candidate has an estimate, it is an error."""
    densities = [record.split.density for _, record, _ in candidates] + (
        [first._density] if first and first._density else []
    )
    if len({tuple(domain.discrete for _, domain in density.variables.entries) for density in densities}) > 1:
        raise InputError(
            "The candidates must have the same number of variables, and agree on which are discrete: "
            "a probability cannot be compared with a density."
        )
    rows, refusals = [first] if first else [], []
    for name, record, data in candidates:
        try:
            rows.append(fitted(name, record, data))
        except (ValueError, SymfamError) as refusal:
            refusals.append(refusal)
            rows.append(Fitted(name, None, str(refusal).rstrip(".") + "."))
    if len(refusals) == len(rows):
        if len({row.note for row in rows}) == 1:
            raise refusals[0]
        raise InputError("No candidate has an estimate. " + " ".join(f"{row.name}: {row.note}" for row in rows))
    return Comparison(rows)
