"""Differences G(x + 1) - G(x) in a whole number x, as the masses of a discretized law are."""

from __future__ import annotations

from typing import TYPE_CHECKING

import sympy as sp

from symfam.algebra.domains import Reals
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.numbers import close
from symfam.algebra.prove import NEGATIVE, POSITIVE

if TYPE_CHECKING:
    from symfam.algebra.regions.region import Region

_MOST_TERMS = 8


def antidifference(expr: sp.Expr, x: sp.Symbol, region: Region) -> sp.Expr | None:
    """G, if each term of the expression is proved to be cancelled by the next value of another."""
    terms = [*sp.Add.make_args(expr)]
    if len(terms) % 2 or len(terms) > _MOST_TERMS or any(term.is_polynomial(x) for term in terms) or not region.typical:
        return None
    at, found = region.typical[0], []
    for term in sp.Add.make_args(expr):
        if term in terms:
            following = -compiled(term)({**at, x: at[x] + 1})
            near = (other for other in terms if other != term and close(compiled(other)(at) / following, 1))
            partner = next((other for other in near if region.agree(other, -term.xreplace({x: x + 1}))), None)
            if partner is not None:
                found.append(-term)
                terms = [other for other in terms if other not in (term, partner)]
    return None if terms else sp.Add(*found)


def increment_sign(expr: sp.Expr, x: sp.Symbol, region: Region) -> int | None:
    """By the mean value theorem, the sign that the derivative of G is proved to keep between x and x + 1.

    The expression must have no jumps.
    """
    if (whole := antidifference(expr, x, region)) is None:
        return None
    step = sp.Dummy("step", nonnegative=True)
    moved = whole.xreplace({x: x + step})
    slope, inside = differentiate(moved, step), region.along(step, Reals(sp.S.Zero, sp.S.One))
    if (signs := inside.signs(slope)) not in (POSITIVE, NEGATIVE) or not inside.is_real(slope):
        return None
    return min(signs) if region.along(step, Reals(sp.S.Zero, sp.S.One, False, False)).is_real(moved) else None
