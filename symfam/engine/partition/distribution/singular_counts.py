"""The counts at which a function takes the logarithm or a power of zero. They have mass, so a mean cannot skip them."""

from __future__ import annotations

import sympy as sp

from symfam.algebra.analyze.roots import invert
from symfam.algebra.contents import cases_of, with_cases_outermost
from symfam.algebra.domains import Space
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import resolve_condition
from symfam.algebra.rewrite.forms import indicator
from symfam.engine.partition.distribution.kernel import Kernel


def singular_counts(function: sp.Expr, kernel: Kernel, further: Space) -> tuple[list[sp.Expr], sp.Expr]:
    """What each such count adds to the mean, and the function with zero in their place."""
    (x, domain), *others = kernel.support.entries
    if others or not domain.discrete or function.has(sp.Integral, sp.Sum):
        return [], function
    calls = [
        call
        for call in sp.ordered(function.atoms(sp.log, sp.Pow))
        if call.args[0].has(x) and not (call.is_Pow and call.exp.is_positive)
    ]
    roots = (root for call in calls for root in invert(call.args[0], sp.S.Zero, x) if root.is_Rational)
    shares, rest = [], function
    for point in dict.fromkeys(roots):
        inside = domain.contains(point) & sp.S(kernel.support.condition.xreplace({x: point}))
        if (inside := resolve_condition(inside, kernel.outer.everywhere)) is sp.false:
            continue
        value = _value_at(function, calls, {x: point}, kernel.region)
        if value == 0 == function.xreplace({x: point}) or (mass := kernel.pdf.xreplace({x: point})) == 0:
            continue
        region = Region(kernel.members + further).everywhere
        cases = [
            (own if own in (sp.oo, -sp.oo) else mass * own, resolve_condition(inside & where, region))
            for own, where in cases_of(value)
        ]
        shares.append(sp.Piecewise(*cases, (0, True)))
        rest = indicator(sp.Ne(x, point), rest)
    return shares, rest


def _value_at(function: sp.Expr, calls: list[sp.Expr], at: dict[sp.Symbol, sp.Expr], region: Region) -> sp.Expr:
    """With 0^0 = 1 and 0 log 0 = 0, as in a density. A pole has a sign only if the function has one beside it."""
    rule = {}
    for call in (call for call in calls if call.args[0].xreplace(at) == 0):
        if call.is_Pow:
            power = call.exp.xreplace(at)
            pole = sp.oo if power.is_even or -1 not in region.signs(call.base) else sp.nan
            rule[call] = sp.Piecewise((0, power > 0), (1, sp.Eq(power, 0)), (pole, True))
        else:
            rule[call] = -sp.oo
    for product in function.atoms(sp.Mul):
        if any(isinstance(f, sp.log) and f in rule and (product / f).xreplace(at) == 0 for f in product.args):
            rule[product] = sp.S.Zero
    value = function.xreplace(rule | at)
    # An infinity times a factor that may be zero would have no value there.
    factor, end = value.as_independent(sp.oo, -sp.oo, as_Add=False)
    if end in (sp.oo, -sp.oo) and not factor.is_number:
        return sp.Piecewise((end, factor > 0), (-end, factor < 0), (0, True))
    return with_cases_outermost(value)
