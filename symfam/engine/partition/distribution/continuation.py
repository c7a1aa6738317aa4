"""Whether the formula of a moment generating function may be taken at imaginary arguments, or at a negative e^t.

Two analytic functions that agree on an interval agree wherever both can be continued. So it is enough that no function
in the formula meets its branch cut on the way from the real axis to that point.
"""

from __future__ import annotations

import math

import sympy as sp

from symfam.algebra.analyze.factors import irreducible
from symfam.algebra.evaluate.kinds import CUT_IN_LAST, WITHOUT_CUTS
from symfam.algebra.prove import NONZERO, POSITIVE
from symfam.algebra.regions.region import Region


def continues(formula: sp.Basic, t: sp.Symbol, region: Region) -> bool:
    if formula == t or not formula.has(t):
        return True
    if not all(continues(argument, t, region) for argument in formula.args):
        return False
    if isinstance(formula, WITHOUT_CUTS) or (formula.is_Pow and formula.exp.is_integer):
        return True
    if isinstance(formula, sp.besseli) and formula.order.is_integer:
        return True
    if isinstance(formula, sp.hyper) and len(formula.ap) <= len(formula.bq):
        return True
    cut = _negative_on_cut(formula)
    return cut is not None and _turn(cut, t, region) <= 2


def is_analytic(formula: sp.Basic, s: sp.Symbol, region: Region) -> bool:
    """Whether it has no pole, cut or case at any value that the real s takes in the region."""
    if formula == s or not formula.has(s):
        return True
    if not all(is_analytic(argument, s, region) for argument in formula.args):
        return False
    if isinstance(formula, WITHOUT_CUTS):
        return not isinstance(formula, sp.gamma | sp.polygamma)
    if isinstance(formula, sp.hyper) and len(formula.ap) <= len(formula.bq):
        return True
    if formula.is_Pow and formula.exp.is_integer:
        return region.sign(formula.exp) == 1 or region.everywhere.has_signs(formula.base, NONZERO)
    cut = _negative_on_cut(formula)
    return cut is not None and region.everywhere.has_signs(cut, POSITIVE)


def vanishing_divisors(formula: sp.Expr, t: sp.Symbol, region: Region) -> list[sp.Expr]:
    """The sums that it divides by, and that may be zero at an imaginary t other than zero."""
    divisors = (
        power.base for power in sp.ordered(formula.atoms(sp.Pow)) if power.exp.is_negative and power.base.has(t)
    )
    return [
        factor
        for factor in dict.fromkeys(factor for divisor in divisors for factor in irreducible(divisor))
        if factor.is_Add
        and factor.diff(t).has(t)
        and min(_turn(factor, t, region), _turn(-factor, t, region)) == math.inf
        and not _has_imaginary_part(factor, t, region)
    ]


def _has_imaginary_part(expr: sp.Expr, t: sp.Symbol, region: Region) -> bool:
    polynomial = expr.as_poly(t)
    return (
        polynomial is not None and polynomial.degree() == 2 and region.everywhere.has_signs(polynomial.nth(1), NONZERO)
    )


def _negative_on_cut(call: sp.Basic) -> sp.Expr | None:
    if isinstance(call, sp.Pow | sp.Ei):
        return call.args[0] if call.is_Pow else None
    if isinstance(call, CUT_IN_LAST):
        return call.args[-1]
    if isinstance(call, sp.hyper | sp.polylog | sp.lerchphi):
        return 1 - call.args[0 if isinstance(call, sp.lerchphi) else -1]
    return call.args[0] + 1 / sp.E if isinstance(call, sp.LambertW) and len(call.args) == 1 else None


def _turn(expr: sp.Expr, t: sp.Symbol, region: Region) -> float:
    """A bound, in quarter turns, on the argument of the complex number at imaginary t."""
    if not expr.has(t):
        return 0 if region.sign(expr) == 1 else math.inf
    # The real part is positive if that of a quadratic is, or if a constant outweighs one turning exponential.
    if (polynomial := expr.as_poly(t)) is not None and polynomial.degree() <= 2:
        fixed, bend = (region.sign(polynomial.nth(k)) for k in (0, 2))
        return 1 if fixed in (0, 1) and bend in (0, -1) else math.inf
    if expr.is_Mul:
        return sum(_turn(factor, t, region) for factor in expr.args)
    if expr.is_Pow and expr.exp.is_Rational:
        return float(abs(expr.exp)) * _turn(expr.base, t, region)
    constant, moving = expr.as_independent(t, as_Add=True)
    waves = [factor for factor in sp.Mul.make_args(moving) if factor.has(t)]
    if all(isinstance(wave, sp.exp) and not wave.args[0].diff(t).has(t) for wave in waves):
        length = moving.xreplace({t: sp.S.Zero})
        return 1 if all(region.sign(constant + side * length) == 1 for side in (1, -1)) else math.inf
    return math.inf
