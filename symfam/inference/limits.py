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
from symfam.engine.partition.derivation import partition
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
_OTHER_MASS = 1e-3
"""The greatest share of its mass that a family's member may have where the limit has none."""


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
    """The name of the simplest one that has a member with the same density over the data."""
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
    fitted = [(entry, *_fitted(entry, x, heights)) for entry in _entries(design.discrete)] if len(x) else []
    for entry, gap, coefficients in sorted(fitted, key=lambda found: (found[0].order, found[1])):
        if gap < _CLOSE * np.ptp(heights) and _is_a_member(entry, *coefficients):
            return entry.density.name
    return None


def _is_a_member(entry: Factorization, constant: float, *eta: float) -> bool:
    """A kernel may agree over the data and yet have much of its mass elsewhere, as under a shift or a truncation."""
    with suppress(SymfamError, ArithmeticError, TypeError):
        derivation = guarded(lambda: partition(entry), TIMEOUT)
        point = dict(zip(derivation.natural, map(sp.Rational, eta), strict=True))
        is_inside = evaluate(derivation.natural_space, point)
        return bool(is_inside and abs(float(evaluate(derivation.A, point)) + constant) < _OTHER_MASS)
    return False


def _fitted(entry: Factorization, x: Any, heights: Any) -> tuple[float, Any]:
    """The greatest gap that log h, a constant and the statistics leave, and the coefficients of the last two."""
    [symbol], inside = entry.support.symbols, entry.support.as_boolean()
    points = [{symbol: sp.Rational(value)} for value in x]
    if len(points) < entry.order + 3 or not all(evaluate(inside, point) for point in points):
        return np.inf, ()
    log_h, *columns = np.array(
        [[float(evaluate(f, point)) for point in points] for f in (entry.log_h, sp.S.One, *entry.T)]
    )
    basis = np.transpose(columns)
    if not np.isfinite(basis.sum() + log_h.sum()):
        return np.inf, ()
    sizes = abs(basis).max(axis=0)
    coefficients = np.linalg.lstsq(basis / sizes, heights - log_h)[0] / sizes
    return float(abs(basis @ coefficients + log_h - heights).max()), coefficients
