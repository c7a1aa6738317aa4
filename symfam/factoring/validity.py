"""Refuse a density that is negative or undefined somewhere."""

from __future__ import annotations

import sympy as sp

from symfam.algebra.domains import Space
from symfam.algebra.precise import Balls, as_fraction, balls, compiled, rational, undefined_part
from symfam.algebra.regions import Region
from symfam.algebra.sampling import sample_points, simple_points
from symfam.algebra.steps import say_point
from symfam.errors import InvalidDensity
from symfam.reading.density import Density


def require_nonnegative(density: Density) -> None:
    region = Region(density.space)
    if not region.typical:
        raise InvalidDensity("The domains leave no point at which the density could be evaluated.")
    if (at := bad_point(density.expression, region)) is None:
        return
    easy = (p for p in simple_points(density.space, 7) if _fault(density.expression, balls(p)))
    point = next(easy, None) or {s: _readable(at[s]) for s in density.space.symbols}
    fault = _fault(density.expression, balls(point)) or _fault(density.expression, at)
    order = (*density.variables.symbols, *density.parameters.symbols, *density.constants.symbols)
    raise InvalidDensity(
        f"At {say_point({s: point[s] for s in order})} {fault}. Check the formula, or narrow the domains."
    )


def _readable(value: object) -> sp.Expr:
    exact = rational(value, 100)
    return sp.Rational(as_fraction(value)).evalf(6) if exact is None else exact


def bad_point(expr: sp.Expr, region: Region) -> Balls | None:
    """A point at which the expression is negative or has no real value."""
    doubtful = sp.Mul(*(factor for factor in sp.Mul.make_args(expr) if region.sign_by_form(factor) != 1))
    if doubtful.is_number and doubtful.is_positive:
        return None
    for partial in (at for at in region.points(doubtful) if _fault(doubtful, at)):
        rest = Space(tuple(entry for entry in region.space.entries if entry[0] not in partial))
        if faults := [at for at in map(balls, sample_points(rest, 1, given=[partial])) if _fault(expr, at)]:
            return faults[0]
    return None


def _fault(expr: sp.Expr, at: Balls) -> str | None:
    value = compiled(expr)(at)
    if value < 0:
        return "the density is negative"
    culprit = None if value.is_finite() else undefined_part(expr, at)
    return None if culprit is None else f"the density is undefined, since {culprit} has no finite real value"
