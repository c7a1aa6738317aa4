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

from symfam.algebra.cases import Piece, pieces
from symfam.algebra.deadline import attempt
from symfam.algebra.domains import Finite, Reals
from symfam.algebra.forms import ONE, linear_form, total
from symfam.algebra.functions import differentiate
from symfam.algebra.logarithms import HYPERBOLIC, exponential
from symfam.algebra.precise import compiled
from symfam.algebra.regions import Region
from symfam.algebra.steps import Step, say
from symfam.errors import Undecided
from symfam.partition.one_variable import closed_form, confirmed
from symfam.partition.records import Evaluated
from symfam.partition.substitution import integral_of

_MOST_TERMS = 12


def by_linearity(piece: Piece, outer: Region) -> Evaluated | None:
    """The integral where h has a factor that is a sum or a whole power, as in (1 + x) exp(-a x)."""
    x = piece.variable
    form = linear_form(piece.expr, [x], piece.region, against=outer.given[0])
    logs = [atom for atom, power in form.items() if isinstance(atom, sp.log) and power.is_Integer and power > 0]
    if not logs:
        return None
    weight = sp.Mul(*(atom.args[0].rewrite([*HYPERBOLIC], sp.exp) ** form.pop(atom) for atom in logs))
    terms = linear_form(weight, [x], piece.region)
    if len(terms) > _MOST_TERMS:
        return None
    values = []
    for atom, coefficient in terms.items():
        if (value := weighted(atom, replace(piece, expr=total(form)), outer)) is None:
            return None
        values.append(coefficient * value)
    result = sp.Add(*values)
    rule = say("Multiply out the factor {}, and take the terms one at a time.", weight)
    found = Evaluated(sp.log(result), (Step(rule, integral_of(piece), result),))
    return found if confirmed(found.value, piece, outer) else None


def by_sinh(piece: Piece, outer: Region) -> Evaluated | None:
    """The root of a positive quadratic becomes cosh t, and the Jacobian is a sum of two exponentials."""
    x, t = piece.variable, sp.Dummy("t", real=True)
    radicands = {power.base for power in piece.expr.atoms(sp.Pow) if power.exp == sp.S.Half and power.has(x)}
    quadratic = radicands.pop().as_poly(x) if len(radicands) == 1 and piece.domain == Reals() else None
    if quadratic is None or quadratic.degree() != 2:
        return None
    a, b, c = quadratic.all_coeffs()
    least, region = sp.expand(c - b**2 / (4 * a)), outer.with_symbol(t, Reals())
    position = sp.sqrt(least / a) * sp.sinh(t) - b / (2 * a)
    roots = {
        part: (sp.sqrt(least) * sp.cosh(t)) ** 2 for part in piece.expr.atoms(sp.Add) if part.as_poly(x) == quadratic
    }
    moved = Piece(t, Reals(), piece.expr.xreplace(roots | {x: position}) + sp.log(sp.cosh(t)), t, region)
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
    x = piece.variable
    if isinstance(piece.domain, Finite):
        return weight.xreplace({x: piece.domain.values[0]}) * exponential(piece.expr)
    if not piece.expr.has(x) and not piece.domain.discrete and weight != 1:
        primitive = attempt(2.0, lambda: sp.integrate(TR8(weight), (x, *piece.domain.bounds)))
        if primitive is not None and not primitive.has(sp.Integral, sp.I, sp.nan):
            return primitive * exponential(piece.expr)
    if _cancels(weight, piece):
        return sp.S.Zero
    for merged, tilts in _splits(weight, piece):
        side = piece.region.sign(merged)
        if not side or piece.region.signs(merged) != {side}:
            continue
        rates = {g: sp.Dummy("s", real=True) for g in tilts}
        kernel = piece.expr + sp.log(side * merged) + sp.Add(*(s * g for g, s in rates.items()))
        slight = [{s: sp.Rational(-1, 97 + 2 * i + j) for j, s in enumerate(rates.values())} for i in range(12)]
        near = Region(outer.space, [{**point, **tilt} for point, tilt in zip(cycle(outer.given), slight)])
        tilted = replace(piece, expr=kernel, region=near.with_symbol(x, piece.domain))
        if found := closed_form(tilted, near):
            value = exponential(found.value)
            for g, count in tilts.items():
                for _ in range(count):
                    value = differentiate(value, rates[g])
            value = side * value.xreplace(dict.fromkeys(rates.values(), sp.S.Zero))
            if compiled(value)(outer.typical[0]).is_finite():
                return value
    return _by_sign(weight, piece, outer) if piece.region.sign(weight) is None else None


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
