"""Proofs that a term needs infinitely many products u(x) v(theta), so that no finite statistic is sufficient.

Each proof lets one parameter move and holds the others, since a subfamily of infinite order is enough.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

import sympy as sp

from symfam.algebra.analyze.factors import factored, irreducible
from symfam.algebra.analyze.roots import invert
from symfam.algebra.evaluate.balls import compiled
from symfam.algebra.evaluate.derivatives import NoDerivative, differentiate
from symfam.algebra.evaluate.kinds import WITH_POLES, WITH_ZEROS
from symfam.algebra.evaluate.numbers import sign
from symfam.algebra.rewrite.cases import NOT_SMOOTH
from symfam.algebra.rewrite.forms import ONE, Form, linear_form, total
from symfam.algebra.rewrite.logarithms import gamma_argument
from symfam.algebra.steps import Statement, say
from symfam.engine.factoring.remainder import moving_switches
from symfam.engine.factoring.separation import Setting

_CONCLUSION = say("So the log-densities span a space of infinite dimension, and no finite statistic is sufficient.")
_ENTIRE = (sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.erf, sp.erfc)
W = sp.Symbol("w")


def prove_infinite(mixed: Form, setting: Setting) -> Statement | None:
    """The argument, if a known one applies. The caller has seen the rank of the whole term keep growing."""
    remainder = total(mixed)
    for x in (x for x in setting.variables if remainder.has(x)):
        for t in (t for t, domain in setting.density.parameters.entries if remainder.has(t) and not domain.discrete):
            form = linear_form(remainder, [x], setting.region, against=[t])
            part = {atom: coefficient for atom, coefficient in form.items() if atom.has(t)}
            for proof in _PROOFS if part else ():
                with suppress(NoDerivative):
                    if reason := proof(part, x, t, setting):
                        return reason + _CONCLUSION
    return None


def _moving_kink(part: Form, x: sp.Symbol, t: sp.Symbol, setting: Setting) -> Statement | None:
    """A finite span has finitely many kinks in any bounded interval."""
    if len(part) > 1 or setting.support[x].discrete:
        return None
    [atom] = part
    bars = [bar for bar in atom.atoms(sp.Abs) if bar.has(x) and bar.has(t)]
    plain = atom.xreplace(dict.fromkeys(bars, W))
    if not bars and not isinstance(atom, sp.Piecewise):
        return None
    if bars and not plain.has(*NOT_SMOOTH) and plain.xreplace({W: -W}) == plain:
        return None
    for switch in moving_switches(atom, setting):
        for root in invert(switch, sp.S.Zero, x):
            inside = sp.And(*(_beyond(root, end, side) for side, end in enumerate(setting.support[x].bounds)))
            if _moves(root, t, setting, inside) and _branches_differ(atom, bars, setting):
                text = "The term {} is not smooth at {}, which sweeps out an interval as {} moves."
                return say(text, atom, sp.Eq(x, root, evaluate=False), t) + say(
                    "Functions with kinks in different places are linearly independent."
                )
    return None


def _branches_differ(atom: sp.Expr, bars: list[sp.Expr], setting: Setting) -> bool:
    """Two formulas that are one function in disguise join with no kink."""
    values = [atom, atom.xreplace({bar: -bar for bar in bars})] if bars else [value for value, _ in atom.args]
    return all(setting.region.seen(a - b) - {0} for a, b in pairwise(values))


def _beyond(root: sp.Expr, end: sp.Expr, side: int) -> sp.Basic:
    return sp.true if end.is_infinite else (sp.Lt if side else sp.Gt)(root, end)


def _moving_pole(part: Form, x: sp.Symbol, t: sp.Symbol, setting: Setting) -> Statement | None:
    """Functions in a finite span have their complex singularities in one discrete set."""
    slope = total(part)
    for _ in range(3):
        if (slope := differentiate(slope, x)).is_rational_function(x):
            break
    else:
        return None
    for polynomial in filter(None, (base.as_poly(x) for base in irreducible(factored(slope).as_numer_denom()[1]))):
        if any(_moves(c / polynomial.LC(), t, setting) for c in polynomial.all_coeffs()):
            text = "As a function of complex {}, the log-density is singular where {}, which moves with {}."
            return say(text, x, sp.Eq(polynomial.as_expr(), 0, evaluate=False), t) + say(
                "Functions with singularities in different places are linearly independent."
            )
    return None


def _moving_gamma_poles(part: Form, x: sp.Symbol, t: sp.Symbol, setting: Setting) -> Statement | None:
    [atom, *others] = part
    if others or (z := gamma_argument(atom)) is None or not z.is_polynomial(x) or sp.degree(z, x) != 1:
        return None
    if not _moves(invert(z, sp.S.Zero, x)[0], t, setting):
        return None
    text = "The term {} is singular wherever {} is zero or a negative integer, and those places move with {}."
    return say(text, atom, z, t) + say("Such terms are linearly independent on any infinite support.")


def _distinct_exponentials(part: Form, x: sp.Symbol, t: sp.Symbol, setting: Setting) -> Statement | None:
    """By Descartes' rule of signs, a combination of n of them has fewer than n zeros."""
    [atom, *others] = part
    moving = sp.Mul(*(factor for factor in sp.Mul.make_args(atom) if factor.has(t)))
    if others or not isinstance(moving, sp.exp | sp.Pow) or not (moving.exp.has(t) or moving.exp.has(x)):
        return None
    exponent = moving.exp if isinstance(moving, sp.exp) else moving.exp * sp.log(moving.base)
    form = linear_form(exponent, [x], setting.region, against=[t])
    form.pop(ONE, None)
    if len(form) != 1 or (u := next(iter(form))).has(t, *NOT_SMOOTH[:1], sp.Mod) or not _moves(form[u], t, setting):
        return None
    if setting.support[x].discrete and u.has(sp.sin, sp.cos):
        return None
    text = "The term {} is the exponential of {} times the rate {}, which takes infinitely many values as {} moves."
    return say(text, moving, u, form[u], t) + say("Exponentials with different rates are linearly independent.")


def _not_exponential_polynomial(part: Form, x: sp.Symbol, t: sp.Symbol, setting: Setting) -> Statement | None:
    """By the theorem of Levi-Civita, F(u + v) on intervals has finite rank only if F is an exponential polynomial."""
    [atom, *others] = part
    if others or setting.support[x].discrete or atom.has(*NOT_SMOOTH):
        return None
    moving = sp.Mul(*(factor for factor in sp.Mul.make_args(atom) if factor.has(t)))
    for outer, inner in _compositions(moving, x, t):
        form = linear_form(inner, [x], setting.region, against=[t])
        if isinstance(outer, sp.log) and outer.args[0] == W and len(form) == 2 and not sp.Tuple(*form).has(t):
            (p, a), (q, b) = form.items()
            if _moves(a / b, t, setting):
                text = (
                    "Up to separable terms, {} is the logarithm of {}, which is singular at a place that moves with {}."
                )
                return say(text, atom, q / p + a / b, t)
        shift = form.pop(ONE, sp.S.Zero)
        if len(form) != 1 or (u := next(iter(form))).has(t):
            continue
        scaled, shifted = _moves(form[u], t, setting), _moves(shift, t, setting)
        if scaled != shifted and _transcends(outer, entire_suffices=scaled) and (shifted or shift == 0):
            how = "product" if scaled else "sum"
            text = f"The term {{}} is a function of {{}}, the {how} of a function of {{}} and one of {{}}."
            kind = "a sum of powers times logarithms" if scaled else "an exponential polynomial"
            return say(text, moving, inner, x, t) + say(
                f"By the theorem of Levi-Civita it would separate only if that function were {kind}, which it is not."
            )
    return None


def _compositions(expr: sp.Expr, x: sp.Symbol, t: sp.Symbol) -> list[tuple[sp.Expr, sp.Expr]]:
    """Ways to write the expression as outer(W) at W = inner, with outer free of x and t."""
    inners = [node for node in sp.preorder_traversal(expr) if node != expr and node.has(x) and node.has(t)]
    # A part of a sum that names its index is no function of x and t.
    inners = [inner for inner in inners if isinstance(inner, sp.Expr) and inner.free_symbols <= expr.free_symbols]
    pairs = ((expr.xreplace({inner: W}), inner) for inner in inners)
    return [(outer, inner) for outer, inner in pairs if not outer.has(x, t)]


def _transcends(outer: sp.Expr, entire_suffices: bool) -> bool:
    """Whether the function of W is singular away from zero, or grows too fast, to be one that separates."""
    argument = outer.base if outer.is_Pow else outer.args[-1] if outer.args else outer
    if isinstance(outer, sp.log) or (
        outer.is_Pow and outer.exp.is_number and not (outer.exp.is_Integer and outer.exp > 0)
    ):
        if argument == W:
            return not entire_suffices
        generator = [call for call in argument.atoms(sp.Function) if call.has(W)] or [W]
        if len(generator) != 1 or (generator[0] != W and generator[0].args[-1].diff(W).has(W)):
            return False
        polynomial = argument.xreplace({generator[0]: sp.Dummy()})
        nonzero_root = not polynomial.has(W) and argument.is_Add and polynomial.is_polynomial()
        return bool(nonzero_root or (argument == generator[0] and isinstance(argument, WITH_ZEROS)))
    if isinstance(outer, sp.Sum | sp.Product | sp.Integral) or not argument.is_polynomial(W):
        return False
    if isinstance(outer, WITH_POLES):
        return True
    return isinstance(outer, _ENTIRE) and bool(
        entire_suffices or sp.degree(argument, W) > 1 or outer.func in _ENTIRE[-2:]
    )


def _moves(expr: sp.Expr, t: sp.Symbol, setting: Setting, where: sp.Basic = sp.true) -> bool:
    """Whether a point shows that it does."""
    slope, inside = differentiate(expr, t), compiled(where)
    points = setting.region.points(sp.Tuple(slope, where)) if slope != 0 else ()
    return any(inside(at) and sign(compiled(slope)(at)) for at in points)


_PROOFS: tuple[Callable[[Form, sp.Symbol, sp.Symbol, Setting], Statement | None], ...] = (
    _moving_kink,
    _moving_pole,
    _moving_gamma_poles,
    _distinct_exponentials,
    _not_exponential_polynomial,
)
