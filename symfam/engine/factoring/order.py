"""Decide whether the logarithm of a density is a finite sum of products, trying each method in turn."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from symfam.algebra.regions.sampling import enumerate_points, is_finite
from symfam.algebra.rewrite.forms import total
from symfam.algebra.steps import Statement, say
from symfam.engine.factoring.infinite import prove_infinite
from symfam.engine.factoring.remainder import (
    crossed_integers,
    has_bounded_kink,
    largest_rank,
    moving_switches,
    numerical_rank,
    skeleton,
)
from symfam.engine.factoring.separation import LARGEST_TABLE, Separation, Setting, rewritten, separate, tabulated
from symfam.errors import Undecided

_GLANCE, _EVIDENCE, _LARGEST_RANK = 8, 32, 150


@dataclass(frozen=True)
class Infinite:
    separation: Separation
    reason: Statement
    proved: bool


@dataclass(frozen=True)
class Growing:
    """The support is finite, and the order is an expression in the constant that bounds it."""

    separation: Separation
    order: sp.Expr


def find_order(setting: Setting) -> Separation | Infinite | Growing:
    """A separation with nothing mixed, or why there is none."""
    separation = separate(setting)
    if separation.mixed:
        *_, separation = separation, *rewritten(separation, setting, patient=False)
    while separation.mixed and (further := tabulated(separation, setting) or crossed_integers(separation, setting)):
        if further.mixed == separation.mixed:
            break
        separation = further
    if not separation.mixed:
        return separation
    remainder = total(separation.mixed)
    hidden = _hidden_degree(remainder)
    rank = largest_rank(remainder, setting, min(_GLANCE + 2 * hidden, _LARGEST_RANK))
    if is_finite(setting.support.only(remainder.free_symbols)) and (growing := _growing(separation, setting)):
        return growing
    if rank.saturated and is_finite(setting.density.parameters.only(remainder.free_symbols)):
        raise Undecided("Finitely many members always form an exponential family, but these are too many to write out.")
    if rank.saturated:
        if _GLANCE + 2 * hidden <= rank.value and (proof := prove_infinite(separation.mixed, setting)):
            return Infinite(separation, proof, True)
        if has_bounded_kink(remainder, setting):
            raise Undecided(
                f"A kink of {remainder} passes finitely many points, so the order may be finite, and grow with the "
                "constants. Give those values."
            )
        # A whole constant hides as large an order as its value would.
        counts = [c for c, domain in setting.density.constants.entries if domain.discrete]
        hidden = max(_hidden_degree(remainder.xreplace({c: at[c] for c in counts})) for at in setting.generic)
        rank = largest_rank(remainder, setting, min(_EVIDENCE + 2 * hidden, _LARGEST_RANK))
    if rank.saturated and rank.value >= _EVIDENCE // 2 + 2 * hidden:
        return Infinite(separation, _evidence(remainder, rank.value), False)
    *_, separation = separation, *rewritten(separation, setting, patient=True)
    if separation.mixed and not rank.saturated and not moving_switches(remainder, setting):
        separation = skeleton(separation, setting, rank.value) or separation
    if separation.mixed:
        raise Undecided(
            f"The term {total(separation.mixed)} did not separate, yet tables of its values show a rank of only "
            f"{rank.value}, so the order may well be finite. Writing that term another way may help."
        )
    return separation


def _hidden_degree(expr: sp.Basic) -> int:
    """How large a finite order the whole numbers in the expression could be hiding."""
    inner = [*map(_hidden_degree, expr.args)]
    if expr.is_Pow and expr.exp.is_Integer:
        return abs(int(expr.exp)) * max(inner[0], 1)
    if isinstance(expr, sp.Sum) and (terms := sp.Mul(*(b - a + 1 for _, a, b in expr.limits))).is_Integer:
        return abs(int(terms)) * max(inner[0], 1)
    if isinstance(expr, sp.sin | sp.cos | sp.sinh | sp.cosh) and expr.args[0].has(sp.acos, sp.asin, sp.acosh, sp.asinh):
        return int(abs(expr.args[0].as_coeff_Mul()[0])) * max(inner[0], 1)
    return max(inner, default=0)


def _evidence(remainder: sp.Expr, rank: int) -> Statement:
    return say("The term {} does not separate.", remainder) + say(
        "A table of its values in 190-digit ball arithmetic has rank {} and was still growing, so the order is "
        "certainly no smaller than that.",
        rank,
    )


def _growing(separation: Separation, setting: Setting) -> Growing | None:
    """On a finite support every family is exponential. None if the order does not depend on its size."""
    sizes = sorted(setting.support.free_symbols - set(setting.variables), key=str)
    unknown = Undecided(
        "The support is finite, so this is an exponential family, but its table is too large or too irregular to "
        "write out. Give the constants that bound the support small values."
    )
    if len(sizes) != 1:
        raise unknown
    [n] = sizes
    values = [setting.generic[0] | {n: setting.generic[0][n] - 4 + k} for k in range(5)]
    tables = [enumerate_points(setting.support, LARGEST_TABLE, constants) for constants in values]
    if not all(tables) or not n.is_integer:
        raise unknown
    orders = [
        numerical_rank(separation.expr, setting, len(t or ()), c).value for t, c in zip(tables, values, strict=True)
    ]
    if len(set(orders)) == 1 and orders[0] < len(tables[0] or ()) - 1:
        return None
    order = sp.interpolate([(constants[n], k) for constants, k in zip(values, orders, strict=True)], n)
    if not order.has(n) or sp.degree(order, n) > len(setting.variables):
        raise unknown
    return Growing(separation, sp.factor(order))
