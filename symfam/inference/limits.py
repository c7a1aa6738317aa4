"""The catalog family that a model tends to at its boundary. This rests on values at points, and proves nothing."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from symfam.algebra.evaluate.balls import evaluate
from symfam.algebra.evaluate.precision import precisely
from symfam.algebra.matrix.domains import has_arrays
from symfam.engine.factoring import classify
from symfam.engine.run import TIMEOUT, guarded
from symfam.errors import SymfamError
from symfam.reading import read
from symfam.records.factorization import Factorization
from symfam.specs import catalog_names, load_spec

_POINTS, _FURTHER_COUNTS = 24, 6
_CLOSE = 1e-5
"""The greatest gap between two log-densities that counts as none, as a share of their range over the data."""
_LEAST_MASS = 0.02
"""Members that keep less of their mass among the data are losing it to an end, and approach no density."""


@cache
def _entries(discrete: bool) -> list[Factorization]:
    """Those of one real variable, with no constant."""
    found = []
    for spec in map(load_spec, catalog_names()):
        if len(spec["variables"]) == 1 and not spec.get("constants"):
            with suppress(SymfamError):
                density = read(**spec)
                if not has_arrays(density.space) and density.variables.entries[0][1].discrete == discrete:
                    found.append(guarded(lambda: classify(density), TIMEOUT).factorization)  # noqa: B023
    return [*filter(None, found)]


@precisely
@np.errstate(all="ignore")
def nearest_entry(likelihood: Any, records: Any, member: Mapping[str, float]) -> str | None:
    """The name of the simplest one whose log h, statistics and a constant span the member's log-density."""
    design = likelihood.design
    if records.varies or not design.ends or design.discrete != design.whole:
        return None
    values = records.imputed()[0]
    x = np.linspace(values.min(), values.max() + _FURTHER_COUNTS * design.whole, _POINTS)
    x = np.unique(x.round()) if design.whole else x
    given = likelihood.arranged([*map(np.float64, member.values())], records.c)
    fine = np.union1d(x, np.quantile(values, np.linspace(0, 1, _POINTS), method="nearest"))
    try:
        heights = likelihood.terms[1][0].value(fine, *given)[0]
    except (ArithmeticError, ValueError, RuntimeError):
        return None
    density = np.nan_to_num(np.exp(heights))
    if np.diff(fine) @ (density[1:] + density[:-1]) / 2 < _LEAST_MASS:
        return None
    kept = np.isin(fine, x) & np.isfinite(heights)
    x, heights = fine[kept], heights[kept]
    gaps = [(entry.order, _gap(entry, x, heights), entry.density.name) for entry in _entries(design.discrete)]
    close = [found for found in gaps if found[1] < _CLOSE * np.ptp(heights)] if len(x) else []
    return min(close)[2] if close else None


def _gap(entry: Factorization, x: Any, heights: Any) -> float:
    [symbol], inside = entry.support.symbols, entry.support.as_boolean()
    points = [{symbol: sp.Rational(value)} for value in x]
    if len(points) < entry.order + 3 or not all(evaluate(inside, point) for point in points):
        return np.inf
    log_h, *columns = np.array(
        [[float(evaluate(f, point)) for point in points] for f in (entry.log_h, sp.S.One, *entry.T)]
    )
    basis = np.transpose(columns)
    if not np.isfinite(basis.sum() + log_h.sum()):
        return np.inf
    basis /= abs(basis).max(axis=0)
    return float(abs(basis @ np.linalg.lstsq(basis, heights - log_h)[0] + log_h - heights).max())
