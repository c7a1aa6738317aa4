"""The mode: where a slope that changes sign at most once is zero, or a point that is proved to be highest."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import sympy as sp

from symfam.algebra.analyze.crossing import Crossing
from symfam.algebra.analyze.factors import expanded_size, factored
from symfam.algebra.analyze.roots import invert
from symfam.algebra.contents import with_cases_outermost
from symfam.algebra.convergence.tails import limit
from symfam.algebra.domains import Finite, Reals, Space, symbol_on
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.prove import NONZERO
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import NOT_SMOOTH, DependsOnSign, resolve_condition
from symfam.algebra.rewrite.forms import linear_form
from symfam.algebra.rewrite.logarithms import exponential, gamma_argument
from symfam.algebra.rewrite.narrowing import narrowed
from symfam.algebra.rewrite.presentation import presented
from symfam.engine.partition.distribution.highest import Highest
from symfam.engine.partition.distribution.kernel import Kernel
from symfam.engine.partition.distribution.peaks import proved_highest
from symfam.errors import Undecided

_LONGEST_STEP, _LONGEST_QUADRATIC = 4, 30


def mode(kernel: Kernel, splits: int = 2) -> sp.Expr:
    """An end counts where the density rises towards it. Of two points that tie, this is the larger.

    An end that the support leaves out loses a tie to a point that it holds.
    It is NaN for a member that is flat, or that rises without bound towards both ends.
    """
    if kernel.masses:
        # The normalizer is left out. It may have cases, and SymPy would compare even those that have no value.
        x, _ = kernel.only
        weight = exponential(kernel.log) if kernel.pdf.has(sp.Piecewise) else kernel.pdf
        masses = [(value, weight.xreplace({x: value})) for value, _ in reversed(kernel.masses)]
        cases = [
            (value, sp.And(*(mass >= other for _, other in masses[i + 1 :]))) for i, (value, mass) in enumerate(masses)
        ]
        return sp.Piecewise(*((value, resolve_condition(where, kernel.outer.everywhere)) for value, where in cases))
    generic, cases = _generic_mode(kernel, splits), []
    for symbol, value in kernel.faces:
        if face := kernel.at(symbol, value):
            cases.append((mode(face, splits), sp.Eq(symbol, value)))
    return with_cases_outermost(sp.Piecewise(*cases, (generic, True))) if cases else generic


def _generic_mode(kernel: Kernel, splits: int) -> sp.Expr:
    """For almost all members."""
    x, domain = kernel.only
    if not isinstance(domain, Finite):
        by_sides = partial(_by_sides, splits=splits)
        methods = (_single_crossing, proved_highest, _by_power_at_end, _falling_counts, Highest.of, by_sides)
        for method in methods if kernel.support.condition is sp.true else (Highest.of,):
            with suppress(Undecided):
                if (found := method(kernel)) is not None:
                    return found
    raise Undecided(f"No point was proved to be the highest of the density in {x}. It may have several peaks.")


def _single_crossing(kernel: Kernel) -> sp.Expr | None:
    x, domain = kernel.only
    lower, upper = domain.bounds
    span = Reals(lower, upper + int(domain.discrete))
    y = sp.Dummy(x.name, **symbol_on(x.name, span).assumptions0)
    region, log = kernel.outer.with_symbol(y, span), kernel.log.xreplace({x: y})
    rise = _step(kernel, y) if domain.discrete else differentiate(log, y)
    # The span is open, so a count with a mass of its own at an end is gone from `log`, though not from the steps.
    if rise is None or sp.Tuple(log, rise).has(*NOT_SMOOTH) or not kernel.outer.along(y, span).is_real(rise):
        return None
    for slope in _monotone_forms(rise, y, region):
        with suppress(Undecided):
            left, right = (
                limit(slope, y, end, below, kernel.outer) for end, below in zip(span.bounds, (False, True), strict=True)
            )
            peaked, falls, rises = (
                _settled(where, kernel)
                for where in ((left > 0) & (right < 0), (left <= 0) & (right <= 0), (left >= 0) & (right >= 0))
            )
            peak = _root(slope, y, span, kernel.outer.where(peaked)) if peaked is not sp.false else sp.nan
            cases = [(_whole_part(peak) if domain.discrete else peak, peaked)]
            flat = _settled(sp.Eq(left, 0) & sp.Eq(right, 0), kernel)
            cases += [(sp.nan, flat), (lower, falls), (upper, rises)]
            if _settled((left < 0) & (right > 0), kernel) is not sp.false:
                cases.append((_higher_end(kernel, (left < 0) & (right > 0)), sp.true))
            *others, last = _reached(cases, kernel.outer.everywhere)
            return sp.Piecewise(*others, (last[0], True))
    return None


def _reached(cases: list[tuple[sp.Expr, sp.Basic]], members: Region) -> list[tuple[sp.Expr, sp.Basic]]:
    """Without the cases that those before them are proved to cover."""
    kept: list[tuple[sp.Expr, sp.Basic]] = []
    for value, where in cases:
        earlier = sp.Or(*(condition for _, condition in kept))
        if where is not sp.false and not (kept and members.where(where).truth(earlier)):
            kept.append((value, where))
    return kept


def _by_sides(kernel: Kernel, splits: int) -> sp.Expr | None:
    """Case by case, if a parameter decides whether the density has a pole at an end, or has a hole in its range."""
    if not splits:
        return None
    x, domain = kernel.only
    gaps = [hole.lhs - hole.rhs for hole in sp.ordered(kernel.members.condition.atoms(sp.Ne))]
    try:
        for end, below in () if domain.discrete else zip(domain.bounds, (False, True), strict=True):
            limit(kernel.log, x, end, below, kernel.outer)
    except DependsOnSign as split:
        gaps.insert(0, split.difference)
    for gap in gaps:
        if sides := kernel.sides(gap):
            cases = [(mode(part, splits - 1), where) for part, where in sides]
            return with_cases_outermost(sp.Piecewise(*cases[:-1], (cases[-1][0], True)))
    return None


def _falling_counts(kernel: Kernel) -> sp.Expr | None:
    """The first count, if the steps rise to a limit that is not positive."""
    x, domain = kernel.only
    lower, upper = domain.bounds
    y = sp.Dummy(x.name, real=True)
    if not (domain.discrete and lower.is_finite and upper == sp.oo) or (step := _step(kernel, y)) is None:
        return None
    if step.has(*NOT_SMOOTH):
        return None
    fixed, moving = sp.expand_mul(step).as_independent(y, as_Add=True)
    far, counts = limit(moving, y, upper, True, kernel.outer), Reals(lower + 1, upper, False)
    later = kernel.outer.along(y, counts)
    if not (far.is_finite and kernel.outer.everywhere.sign(fixed + far) in (-1, 0) and later.is_real(moving)):
        return None
    slope = differentiate(moving, y)
    # A concave function that has a finite limit rises to it.
    return lower if later.signs(slope) == {1} or later.signs(factored(differentiate(slope, y))) == {-1} else None


def rising_where(kernel: Kernel) -> sp.Expr | None:
    """An expression with the sign of the slope of a smooth density."""
    x, domain = kernel.only
    if domain.discrete or kernel.log.has(*NOT_SMOOTH):
        return None
    return _without_fixed_signs(differentiate(kernel.log, x), kernel.region)


def _by_power_at_end(kernel: Kernel) -> sp.Expr | None:
    """A factor (x - lower)^p has a pole for a negative p, and is absent where p is zero."""
    x, domain = kernel.only
    lower, upper = domain.bounds
    power = linear_form(kernel.log, [x], kernel.region).get(sp.log(x - lower)) if lower.is_finite else None
    if domain.discrete or power is None or len(power.free_symbols) != 1 or kernel.outer.sign(power) is not None:
        return None
    [symbol], pole = power.free_symbols, kernel.outer.where(power < 0)
    if not power.diff(symbol).is_Rational or not pole.typical:
        return None
    ends = (limit(kernel.log, x, end, below, pole) for end, below in ((lower, False), (upper, True)))
    inside = pole.along(x, Reals(lower, upper)).is_real(kernel.log)
    absent = kernel.at(symbol, invert(power, sp.S.Zero, symbol)[0])
    if not inside or absent is None or [end == sp.oo for end in ends] != [True, False]:
        return None
    vanishing = replace(kernel, members=narrowed(kernel.members, power > 0, Space()))
    return with_cases_outermost(
        sp.Piecewise((mode(vanishing), power > 0), (mode(absent), sp.Eq(power, 0)), (lower, True))
    )


def _settled(condition: sp.Basic, kernel: Kernel) -> sp.Basic:
    condition = resolve_condition(sp.S(condition), kernel.outer.everywhere)
    return condition.replace(lambda part: part.is_Relational, lambda part: part.canonical)


def _higher_end(kernel: Kernel, dips: sp.Basic) -> sp.Expr:
    x, domain = kernel.only
    ends, region = domain.bounds, kernel.outer.where(dips)
    left, right = (limit(kernel.log, x, end, below, region) for end, below in zip(ends, (False, True), strict=True))
    if left.is_infinite and right.is_infinite:
        return sp.nan
    wins_tie = isinstance(domain, Reals) and domain.upper_open and not domain.lower_open
    higher = left >= right if wins_tie else left > right
    return sp.Piecewise((ends[0], resolve_condition(sp.S(higher), region)), (ends[1], True))


def _step(kernel: Kernel, y: sp.Symbol) -> sp.Expr | None:
    """log f(y) - log f(y - 1), without its gamma functions."""
    x, _ = kernel.only
    total = sp.S.Zero
    for atom, weight in linear_form(kernel.log, [x], kernel.region).items():
        if (z := gamma_argument(atom)) is None:
            total += weight * (atom.xreplace({x: y}) - atom.xreplace({x: y - 1}))
        elif (m := z.diff(x)).is_Integer and abs(m) <= _LONGEST_STEP:
            start = z.xreplace({x: y - 1 if m > 0 else y})
            total += weight * sp.sign(m) * sp.Add(*(sp.log(start + i) for i in range(abs(m))))
        else:
            return None
    ratio = exponential(total)
    return ratio - 1 if ratio.is_rational_function(y) else total


def _monotone_forms(rise: sp.Expr, y: sp.Symbol, region: Region) -> Iterator[sp.Expr]:
    """Functions with the sign of the rise that are monotone in y, in a direction that may depend on the member."""
    core = _without_fixed_signs(rise, region)
    terms = linear_form(core, [y], region)
    divisors = [atom for atom in sp.ordered(terms) if atom != 1 and region.signs(atom) == {1}]
    for form in (core, *(sp.Add(*(c * atom / by for atom, c in terms.items())) for by in divisors), rise):
        slope = differentiate(form, y)
        if not _without_fixed_signs(slope, region).has(y) or region.sign(slope) is not None:
            yield form


def _without_fixed_signs(expr: sp.Expr, region: Region) -> sp.Expr:
    factors = sp.Mul.make_args(factored(expr))
    return sp.Mul(*(min(signs) if (signs := region.signs(factor)) in ({1}, {-1}) else factor for factor in factors))


def _whole_part(peak: sp.Expr) -> sp.Expr:
    """An implicit peak is sought among the counts, since no digits of it could settle its floor at a tie."""
    if not isinstance(peak, Crossing):
        return sp.floor(peak)
    rising, y, lower, upper = peak.args
    k = sp.Dummy(y.name, integer=True)
    return -Crossing(-rising.xreplace({y: -k}), k, -upper, -lower)


def _root(slope: sp.Expr, y: sp.Symbol, span: Reals, peaked: Region) -> sp.Expr:
    in_tanh = slope.replace(sp.sinh, lambda u: sp.tanh(u) * sp.cosh(u))
    in_tanh = slope if in_tanh == slope else _without_fixed_signs(in_tanh, peaked.with_symbol(y, span))
    for root in invert(in_tanh, sp.S.Zero, y) if peaked.typical else ():
        if (
            peaked.is_real(root)
            and peaked.truth(sp.S(span.contains(root)))
            and peaked.vanishes(slope.xreplace({y: root}))
        ):
            return presented(root, peaked)
    # A quadratic with the sign of the slope falls through this one of its roots.
    core = _without_fixed_signs(slope, peaked.with_symbol(y, span))
    if (
        core.is_polynomial(y)
        and expanded_size(core) < _LONGEST_QUADRATIC
        and (quadratic := sp.Poly(core, y)).degree() == 2
    ):
        a, b, c = quadratic.all_coeffs()
        if peaked.everywhere.has_signs(a, NONZERO):
            return presented((-b - sp.sqrt(b**2 - 4 * a * c)) / (2 * a), peaked)
    return Crossing.over(-slope, y, span)
