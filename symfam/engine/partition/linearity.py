"""Integrals of a weight times a kernel from the table, term by term.

A term either joins the kernel, or is a power of some g and comes from differentiating the integral of
exp(kernel + s g) at s = 0.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle

import sympy as sp
from sympy.simplify.fu import TR8

from symfam.algebra.analyze.factors import expanded_size, factored
from symfam.algebra.convergence.tails import tails
from symfam.algebra.domains import Finite, Reals, Space
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.length import size
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import NOT_SMOOTH, Piece, pieces
from symfam.algebra.rewrite.forms import ONE, Form, linear_form, total
from symfam.algebra.rewrite.logarithms import HYPERBOLIC, exponential, split_log
from symfam.algebra.steps import Step, say
from symfam.engine.partition.one_variable import closed_form, confirmed
from symfam.engine.partition.substitution import integral_of
from symfam.errors import Undecided
from symfam.records.derivation import Evaluated

_MOST_TERMS, _SLIGHT = 12, sp.Rational(1, 90)


def by_linearity(piece: Piece, outer: Region) -> Evaluated | None:
    """The integral where h has a factor that is a sum or a whole power, as in (1 + x) exp(-a x)."""
    weight, rest = _whole_factors(piece, outer)
    if (
        weight == 1
        or (result := _term_by_term(linear_form(weight, [piece.variable], piece.region), rest, outer)) is None
    ):
        return None
    rule = say("Multiply out the factor {}, and take the terms one at a time.", weight)
    found = Evaluated(sp.log(result), (Step(rule, integral_of(piece), result),))
    return found if confirmed(found.value, piece, outer) else None


def _whole_factors(piece: Piece, outer: Region) -> tuple[sp.Expr, Piece]:
    """The factors of the integrand that have whole positive powers, and the piece without them."""
    form = linear_form(piece.expr, [piece.variable], piece.region, against=outer.given[0])
    logs = [atom for atom, power in form.items() if isinstance(atom, sp.log) and power.is_Integer and power > 0]
    weight = sp.Mul(*(atom.args[0].rewrite([*HYPERBOLIC], sp.exp) ** form.pop(atom) for atom in logs))
    return weight, replace(piece, expr=total(form))


def mixture_components(piece: Piece, outer: Region) -> dict[Piece, sp.Expr]:
    """The terms of a sum of bell curves or the like, each with its coefficient. The table has no row for the sum."""
    x = piece.variable
    curved = {
        call for log in piece.expr.atoms(sp.log) for call in log.atoms(sp.exp) if differentiate(call.exp, x).has(x)
    }
    if len(curved) < 2 or not piece.is_explicit or isinstance(piece.domain, Finite):
        return {}
    factors, rest = _whole_factors(piece, outer)
    terms = linear_form(factors, [x], piece.region) if factors.has(*curved) else {}
    if not 1 < len(terms) <= _MOST_TERMS or any(piece.region.sign_by_form(atom) != 1 for atom in terms):
        return {}
    return {replace(rest, expr=rest.expr + split_log(atom, piece.region)): c for atom, c in terms.items()}


def _term_by_term(terms: Form, piece: Piece, outer: Region) -> sp.Expr | None:
    if len(terms) > _MOST_TERMS:
        return None
    values = []
    for atom, coefficient in terms.items():
        if (value := _single(atom, piece, outer)) is None:
            return None
        values.append(coefficient * value)
    return sp.Add(*values)


def by_sinh(piece: Piece, outer: Region) -> Evaluated | None:
    """The root of a positive quadratic becomes cosh t, and the Jacobian is a sum of two exponentials."""
    x, t = piece.variable, sp.Dummy("t", real=True)
    radicands = {power.base for power in piece.expr.atoms(sp.Pow) if power.exp == sp.S.Half and power.has(x)}
    quadratic = radicands.pop().as_poly(x) if len(radicands) == 1 and not piece.domain.discrete else None
    if quadratic is None or quadratic.degree() != 2:
        return None
    a, b, c = quadratic.all_coeffs()
    ends = [end if end.is_infinite else end + b / (2 * a) for end in piece.domain.bounds]
    if not all(end.is_infinite or end == 0 for end in ends):
        return None
    least, domain = sp.expand(c - b**2 / (4 * a)), Reals(*ends)
    region = outer.with_symbol(t, domain)
    position = sp.sqrt(least / a) * sp.sinh(t) - b / (2 * a)
    roots = {
        part: (sp.sqrt(least) * sp.cosh(t)) ** 2 for part in piece.expr.atoms(sp.Add) if part.as_poly(x) == quadratic
    }
    moved = Piece(t, domain, piece.expr.xreplace(roots | {x: position}) + sp.log(sp.cosh(t)), t, region)
    if (found := by_linearity(moved, outer)) is None:
        return None
    scale = sp.sqrt(least / a)
    step = Step(
        say("Substitute {}.", sp.Eq(x, position, evaluate=False)), integral_of(piece), scale * integral_of(moved)
    )
    result = Evaluated(sp.log(scale) + found.value, (step, *found.steps))
    return result if confirmed(result.value, piece, outer) else None


def weighted(weight: sp.Expr, piece: Piece, outer: Region) -> sp.Expr | None:
    """The integral over the piece of one product times exp(kernel), where it converges."""
    if components := mixture_components(piece, outer):
        shares = [weighted(weight, component, outer) for component in components]
        if None not in shares:
            return sp.Add(*map(sp.Mul, components.values(), shares))
    values = (_term_by_term(terms, rest, outer) for terms, rest in _expansions(weight, piece, outer))
    found = next((value for value in values if value is not None), None)
    return between_tails(weight, piece, outer) if found is None else found


def between_tails(weight: sp.Expr, piece: Piece, outer: Region) -> sp.Expr | None:
    """The integral over a bounded interval away from zero, as the difference of the two that go on to infinity."""
    x, ends = piece.variable, piece.domain.bounds
    if not isinstance(piece.domain, Reals) or any(end.is_infinite for end in ends) or outer.signs(ends[0]) != {1}:
        return None
    first, second = (replace(piece, domain=Reals(end)).over(outer) for end in ends)
    if not piece.is_explicit or not outer.along(x, first.domain).is_real(piece.expr + sp.log(weight)):
        return None
    try:
        found = list(tails(replace(first, expr=piece.expr + sp.log(weight)), outer))
    except Undecided:
        return None
    if any(outer.everywhere.signs(tail.rates[0]) != {-1} for tail in found):
        return None
    whole = weighted(weight, first, outer)
    beyond = None if whole is None else weighted(weight, second, outer)
    return None if beyond is None else whole - beyond


def _expansions(weight: sp.Expr, piece: Piece, outer: Region) -> Iterator[tuple[Form, Piece]]:
    """Ways to write the integrand as a sum of weights times a kernel, those with the plainest results first."""
    x, smooth = piece.variable, piece.is_explicit and not isinstance(piece.domain, Finite)
    if smooth and (waves := _in_factor(weight, piece)):
        yield waves, piece
    # A kernel that is simple in the distance from an end of the piece takes a polynomial in that distance.
    shifts = smooth and weight.has(x) and weight.is_polynomial(x) and not piece.expr.has(sp.sin, sp.cos)
    ends = [end for end in piece.domain.bounds if end != 0 and not end.is_infinite] if shifts else []
    centers = [end for end in ends if size(piece.expr.xreplace({x: x + end})) < size(piece.expr)]
    yield from ((_about(end, weight, x), piece) for end in centers)
    yield {weight: ONE}, piece
    factors, rest = _whole_factors(piece, outer) if smooth else (ONE, piece)
    if factors.has(sp.Add):
        yield linear_form(weight * factors, [x], piece.region), rest
    yield from ((_about(end, weight, x), piece) for end in ends if end not in centers)


def _about(end: sp.Expr, polynomial: sp.Expr, x: sp.Symbol) -> Form:
    return {(x - end) ** k: c for (k,), c in sp.Poly(polynomial.xreplace({x: x + end}), x).terms()}


def _in_factor(weight: sp.Expr, piece: Piece) -> Form | None:
    """A wave as a polynomial in a factor of the kernel, as cos x is (1 + cos x) - 1."""
    if (
        not isinstance(weight, sp.cos)
        or expanded_size(weight.args[0]) > 1
        or abs(weight.args[0].as_coeff_Mul()[0]) > _MOST_TERMS
    ):
        return None
    wave, level = sp.cos(piece.variable), sp.Dummy()
    for factor in (call.args[0] for call in sp.ordered(piece.expr.atoms(sp.log)) if call.has(wave)):
        constant, moving = factor.as_independent(piece.variable, as_Add=True)
        if not (slope := moving / wave).has(piece.variable):
            polynomial = sp.expand_trig(weight).xreplace({wave: (level - constant) / slope})
            return (
                None
                if polynomial.has(piece.variable)
                else {factor**k: c for (k,), c in sp.Poly(polynomial, level).terms()}
            )
    return None


def _single(weight: sp.Expr, piece: Piece, outer: Region) -> sp.Expr | None:
    x = piece.variable
    if isinstance(piece.domain, Finite):
        return weight.xreplace({x: piece.domain.values[0]}) * exponential(piece.expr)
    if not piece.is_explicit:
        return None
    by_parts = not piece.expr.has(x) or weight.has(sp.sin, sp.cos)
    if by_parts and not piece.domain.discrete and (value := _by_parts(weight, piece)) is not None:
        return value
    if _cancels(weight, piece):
        return sp.S.Zero
    for merged, tilts in _splits(weight, piece):
        side = piece.region.sign(merged)
        if not side or piece.region.signs(merged) != {side}:
            continue
        rates = {g: sp.Dummy("s", real=True) for g in tilts}
        kernel = piece.expr + sp.log(side * merged) + sp.Add(*(s * g for g, s in rates.items()))
        slight = [{s: sp.Rational(-1, 97 + 2 * i + j) for j, s in enumerate(rates.values())} for i in range(12)]
        small = Space(tuple((s, Reals(-_SLIGHT, sp.S.Zero)) for s in rates.values()))
        points = [{**point, **tilt} for point, tilt in zip(cycle(outer.given), slight)]
        near = Region(outer.space, points, outer.context.extended(small))
        tilted = replace(piece, expr=kernel, region=near.with_symbol(x, piece.domain))
        if found := closed_form(tilted, near):
            value = exponential(found.value)
            for g, count in tilts.items():
                for _ in range(count):
                    value = differentiate(value, rates[g])
            value = side * value.xreplace(dict.fromkeys(rates.values(), sp.S.Zero))
            value = value.replace(lambda part: isinstance(part, sp.hyper) and part.argument == 0, lambda _: ONE)
            if compiled(value)(outer.typical[0]).is_finite():
                return value
    if (value := _by_recurrence(weight, piece, outer)) is not None:
        return value
    return _by_sign(weight, piece, outer) if piece.region.sign(weight) is None else None


def _by_parts(weight: sp.Expr, piece: Piece) -> sp.Expr | None:
    """A polynomial in x and in sines and cosines of multiples of x, against an exponential or a flat kernel."""
    x, (lower, upper) = piece.variable, piece.domain.bounds
    rate, primitive = differentiate(piece.expr, x), sp.S.Zero
    if rate.has(x) or piece.expr.has(*NOT_SMOOTH) or expanded_size(weight) > _MOST_TERMS**2:
        return None
    for term in sp.Add.make_args(sp.expand_mul(TR8(weight))):
        wave = sp.Mul(*(f for f in sp.Mul.make_args(term) if isinstance(f, sp.sin | sp.cos) and f.has(x)))
        polynomial, frequency = term / wave, differentiate(wave.args[0], x) if wave.is_Function else sp.S.Zero
        if not polynomial.is_polynomial(x) or not frequency.is_number or wave.is_Mul:
            return None
        if rate == frequency == 0:
            primitive, polynomial = primitive + sp.Poly(polynomial, x).integrate().as_expr(), sp.S.Zero
        while polynomial != 0:
            wave = (rate * wave - wave.diff(x)) / (rate**2 + frequency**2)
            primitive, polynomial = primitive + polynomial * wave, -polynomial.diff(x)
    if rate == 0 and (lower.is_infinite or upper.is_infinite):
        return None
    # The integral converges, so nothing is left at an infinite end.
    ends = [
        0 if end.is_infinite else (primitive * exponential(piece.expr)).xreplace({x: end}) for end in (lower, upper)
    ]
    return ends[1] - ends[0]


def _by_recurrence(weight: sp.Expr, piece: Piece, outer: Region) -> sp.Expr | None:
    """A power of x on the whole line, against a kernel of Pearson's system: its slope is a line over a quadratic Q.

    The derivative of x^k Q exp(kernel) has the integral zero, which gives each moment from the two below it.
    """
    x, (base, order) = piece.variable, weight.as_base_exp()
    if base != x or order not in range(1, _MOST_TERMS) or piece.domain != Reals() or piece.expr.has(*NOT_SMOOTH):
        return None
    above, below = (part.as_poly(x) for part in sp.together(differentiate(piece.expr, x)).as_numer_denom())
    if above is None or below is None or above.degree() > 1 or below.degree() != 2:
        return None
    if not outer.along(x, piece.domain).is_real(piece.expr) or (mass := closed_form(piece, outer)) is None:
        return None
    moments = [ONE]
    for k in range(order):
        line = (below * x**k).diff(x) + above * x**k
        moments.append(-sp.Add(*(line.nth(j) * moment for j, moment in enumerate(moments))) / line.nth(k + 1))
    return factored(moments[-1]) * exponential(mass.value)


def _cancels(weight: sp.Expr, piece: Piece) -> bool:
    """An odd weight against an even kernel."""
    (lower, upper), mirror = piece.domain.bounds, {piece.variable: -piece.variable}
    odd = lower == -upper and weight.xreplace(mirror) == -weight
    return bool(odd and piece.region.agree(piece.expr, piece.expr.xreplace(mirror)))


def _by_sign(weight: sp.Expr, piece: Piece, outer: Region) -> sp.Expr | None:
    """Where the weight has one sign, it can join the kernel."""
    try:
        parts = [
            p
            for side in (weight > 0, weight < 0)
            for p in pieces(piece.expr, piece.variable, piece.domain, side, outer)
        ]
    except Undecided:
        return None
    if any(part.variable != piece.variable or part.domain == piece.domain for part in parts):
        return None
    values = [weighted(weight, part, outer) for part in parts]
    return None if None in values else sp.Add(*values)


def _splits(weight: sp.Expr, piece: Piece) -> Iterator[tuple[sp.Expr, dict[sp.Expr, int]]]:
    """Ways to take the weight as a factor that joins the kernel times whole powers that come from tilting."""
    powers = dict(factor.as_base_exp() for factor in sp.Mul.make_args(weight) if factor != ONE)
    whole = {base: int(power) for base, power in powers.items() if power.is_Integer and power > 0}
    logs = {base: power for base, power in whole.items() if isinstance(base, sp.log | sp.loggamma)}
    options = [logs, *([{}] if logs else []), *([whole] if whole != logs else [])]
    for tilts in options:
        yield weight / sp.Mul(*(base**power for base, power in tilts.items())), tilts
