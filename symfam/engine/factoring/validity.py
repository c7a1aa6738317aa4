"""Refuse a density that is negative or undefined somewhere."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NoReturn

import sympy as sp

from symfam.algebra.claims import presume
from symfam.algebra.domains import Space
from symfam.algebra.evaluate.balls import Balls, balls, compiled, undefined_part
from symfam.algebra.evaluate.numbers import readable
from symfam.algebra.prove import NONNEGATIVE
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import simple_points
from symfam.algebra.rewrite.cases import resolve
from symfam.algebra.steps import say, say_point
from symfam.errors import InvalidDensity
from symfam.records.density import Density


def refuse_plain_faults(density: Density) -> None:
    """A first look, so that the steps before the proof can take the density to have values."""
    region = Region(density.space)
    if not region.typical:
        raise InvalidDensity("No point was found that lies in all the domains.")
    if (at := next((at for at in region.typical if _fault(density.expression, at)), None)) is not None:
        _refuse(density, at)


def require_nonnegative(density: Density, positive: Space) -> None:
    """`positive` is the part of the variables' space on which the density is not zero."""
    support = Region(density.constants + density.parameters + positive)
    expr = resolve(density.expression, support)
    if support.is_real(expr) and support.signs(expr) <= NONNEGATIVE:
        return
    if (at := bad_point(density.expression, Region(density.space).points)) is not None:
        _refuse(density, at)
    presume(say("the density is nowhere negative or undefined"))


def _refuse(density: Density, at: Balls) -> NoReturn:
    easy = (p for p in simple_points(density.space, 7) if _fault(density.expression, balls(p)))
    point = next(easy, None) or {s: readable(at[s]) for s in density.space.symbols}
    fault = _fault(density.expression, balls(point)) or _fault(density.expression, at)
    order = (*density.variables.symbols, *density.parameters.symbols, *density.constants.symbols)
    raise InvalidDensity(
        f"At {say_point({s: point[s] for s in order})} {fault}. Check the formula, or narrow the domains."
    )


def bad_point(expr: sp.Expr, points: Callable[[sp.Expr], Iterable[Balls]]) -> Balls | None:
    """One of the points for the expression at which it is negative or has no real value."""
    # Factor by factor too, since a zero of one is a feature that the size of the others may hide.
    parts = [factor for factor in sp.Mul.make_args(expr) if factor.is_Add]
    subject = sp.Tuple(expr, *(sp.Abs(part, evaluate=False) for part in parts)) if parts else expr
    return next((at for at in points(subject) if _fault(expr, at)), None)


def _fault(expr: sp.Expr, at: Balls) -> str | None:
    value = compiled(expr)(at)
    if value < 0:
        return "the density is negative"
    steps = (factor for factor in sp.Mul.make_args(expr) if isinstance(factor, sp.Piecewise | sp.Heaviside))
    is_off = not value.is_finite() and any(compiled(step)(at) == 0 for step in steps)
    culprit = None if value.is_finite() or is_off else undefined_part(expr, at)
    return None if culprit is None else f"the density is undefined, since {culprit} has no finite real value"
