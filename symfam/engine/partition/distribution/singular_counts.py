"""The counts at which a function takes the logarithm or a power of zero. They have mass, so a mean cannot skip them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, product

import sympy as sp

from symfam.algebra.analyze.factors import irreducible
from symfam.algebra.analyze.roots import invert
from symfam.algebra.contents import cases_of, with_cases_outermost
from symfam.algebra.domains import Integers, Space
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import sample_points
from symfam.algebra.rewrite.cases import resolve_condition
from symfam.algebra.rewrite.forms import indicator
from symfam.engine.partition.distribution.kernel import Kernel
from symfam.errors import Undecided

_ENDS = sp.oo, -sp.oo, sp.nan
_MOST_WITNESSES = 32


def singular_counts(
    function: sp.Expr, kernel: Kernel, further: Space, mean: Callable[[sp.Expr], sp.Expr]
) -> tuple[list[sp.Expr], sp.Expr]:
    """What each such count adds to the mean, and the function with zero in their place.

    Among several variables a count is a slice of the support, and `mean` averages what is left of the function there.
    """
    if function.has(sp.Integral, sp.Sum):
        return [], function
    calls = [call for call in sp.ordered(function.atoms(sp.log, sp.Pow)) if not (call.is_Pow and call.exp.is_positive)]
    shares, rest = list[sp.Expr](), function
    for at in map(dict, dict.fromkeys(_zeros(calls, kernel))):
        others = replace(kernel.support.xreplace(at), condition=sp.true)
        ranges = (kernel.support[x].xreplace(at).contains(point) for x, point in at.items())
        inside = sp.And(*ranges, kernel.support.condition.xreplace(at))
        if (inside := resolve_condition(inside, Region(kernel.members + others).everywhere)) is sp.false:
            continue
        value = _value_at(rest, calls, at, kernel.region)
        if value == 0 == rest.xreplace(at) or (mass := kernel.pdf.xreplace(at)) == 0:
            continue
        here, region = sp.And(*map(sp.Eq, at, at.values())), Region(kernel.members + further + others)
        if others.entries:
            shares += _shares_of_slice(value, here, inside, others, region, mean)
        else:
            cases = [
                (own if own in _ENDS else mass * own, resolve_condition(inside & where, region.everywhere))
                for own, where in cases_of(value)
            ]
            shares.append(sp.Piecewise(*cases, (0, True)))
        rest = indicator(sp.Or(*map(sp.Ne, at, at.values())), rest)
    for end, side in ((sp.oo, 1), (-sp.oo, -1)):
        if end in shares and Region(kernel.members + further + kernel.support).sign(function) == side:
            return [end], sp.S.Zero
    return shares, rest


def _zeros(calls: list[sp.Expr], kernel: Kernel) -> Iterator[tuple[tuple[sp.Symbol, sp.Expr], ...]]:
    """The counts at which an argument vanishes. A factor such as x + y is tried at the corners of its range."""
    support, members = kernel.support, set(kernel.members.symbols)
    for argument in (call.args[0] for call in calls):
        if not any(domain.discrete and argument.has(x) for x, domain in support.entries):
            continue
        for factor in irreducible(argument) if len(support.entries) > 1 else [argument]:
            named = [x for x in support.symbols if factor.has(x)]
            if not named or not all(support[x].discrete for x in named):
                continue
            if len(named) == 1:
                points = [{named[0]: root} for root in invert(factor, sp.S.Zero, named[0])]
            else:
                points = [{}]
                for x in named:
                    points = [at | {x: end.xreplace(at)} for at in points for end in support[x].bounds if end.is_finite]
                points = [at for at in points if factor.xreplace(at) == 0]
            for at in points:
                if all(v.is_Rational or (v.is_integer and v.free_symbols <= members) for v in at.values()):
                    yield tuple(at.items())


def _shares_of_slice(
    value: sp.Expr, here: sp.Basic, inside: sp.Basic, others: Space, region: Region, mean: Callable[[sp.Expr], sp.Expr]
) -> Iterator[sp.Expr]:
    """Each case of the value adds its own mean, or its infinity if it has any mass."""
    for own, stated in cases_of(value):
        where, inside = resolve_condition(inside & stated, region.everywhere), inside & ~stated
        if own == 0 or where is sp.false:
            continue
        if not own.has(*_ENDS):
            within, outer = sp.sift(sp.And.make_args(where), lambda part: part.has(*others.symbols), binary=True)
            yield with_cases_outermost(indicator(sp.And(*outer), mean(indicator(sp.And(here, *within), own))))
        elif own in _ENDS and (reached := _has_mass(where, others, region)) is not None:
            yield indicator(reached, own)
        else:
            raise Undecided("The function is singular at a count, and what that adds to its mean was not settled.")


def _has_mass(where: sp.Basic, variables: Space, region: Region) -> sp.Basic | None:
    """The members for which a point meets the condition; None unless a few points are proved to serve them all."""
    part = region.where(where)
    if part.is_empty:
        return sp.false
    lowest = {
        x: [domain.bounds[0] + step for step in range(4)]
        for x, domain in variables.entries
        if isinstance(domain, Integers) and domain.bounds[0].is_Rational
    }
    sampled = [{x: point[x] for x in variables.symbols} for point in sample_points(part.space, 3, integers=(2, 12))]
    low = (dict(zip(lowest, values, strict=True)) for values in islice(product(*lowest.values()), _MOST_WITNESSES))
    outer = Region(region.space.only(set(region.space.symbols) - set(variables.symbols))).everywhere
    stated, reached = variables.as_boolean() & where, sp.false
    for point in (*sampled, *(first | counts for counts in low for first in sampled[:1])):
        if not any(side.xreplace(point).has(sp.zoo, *_ENDS) for side in where.atoms(sp.Pow, sp.log)):
            reached |= resolve_condition(sp.S(stated.xreplace(point)), outer)
            if reached is sp.true:
                return reached
    return reached if part.everywhere.truth(reached) else None


def _value_at(function: sp.Expr, calls: list[sp.Expr], at: dict[sp.Symbol, sp.Expr], region: Region) -> sp.Expr:
    """With 0^0 = 1 and 0 log 0 = 0, as in a density. A pole has a sign only if the function has one beside it."""
    rule = {}
    for call in (call for call in calls if call.args[0].has(*at) and call.args[0].xreplace(at) == 0):
        if call.is_Pow:
            power = call.exp.xreplace(at)
            pole = sp.oo if power.is_even or -1 not in region.signs(call.base) else sp.nan
            rule[call] = sp.Piecewise((0, power > 0), (1, sp.Eq(power, 0)), (pole, True))
        else:
            rule[call] = -sp.oo
    for term in function.atoms(sp.Mul):
        if any(isinstance(f, sp.log) and f in rule and (term / f).xreplace(at) == 0 for f in term.args):
            rule[term] = sp.S.Zero
    value = with_cases_outermost(_signed(function.xreplace(rule | at)))
    return with_cases_outermost(sp.Piecewise(*((_signed(own), where) for own, where in cases_of(value))))


def _signed(value: sp.Expr) -> sp.Expr:
    """An infinity times a factor that may be zero would have no value there."""
    finite, infinite = value.as_independent(sp.oo, -sp.oo, as_Add=True)
    factor, end = infinite.as_independent(sp.oo, -sp.oo, as_Add=False)
    if end in (sp.oo, -sp.oo) and not finite.has(sp.nan, sp.zoo, sp.Piecewise):
        return sp.Piecewise((end, factor > 0), (-end, factor < 0), (finite, True))
    return value
