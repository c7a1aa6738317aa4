"""Closed forms of sums: hypergeometric series, known by the ratio of successive terms, and Lerch's series."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import sympy as sp

from symfam.algebra.rewrite.cases import Piece
from symfam.algebra.rewrite.forms import ONE, Form, linear_form
from symfam.algebra.rewrite.logarithms import exponential, gamma_argument
from symfam.algebra.steps import Step, say
from symfam.engine.partition.hypergeometric import is_long, log_hypergeometric
from symfam.engine.partition.substitution import integral_of
from symfam.engine.partition.table import Law
from symfam.records.derivation import Evaluated, StandardLaw, U

_MOST_TERMS = 12


@dataclass(frozen=True)
class _SeriesSum:
    """The sum of the terms over the first one, its name, and the law of the index counted from `start`."""

    value: sp.Expr
    name: str
    law: Law | None = None
    start: int = 0


def sum_series(piece: Piece) -> Evaluated | None:
    """The sum over integers that have a least one."""
    x, (lower, upper) = piece.variable, piece.domain.bounds
    form = linear_form(piece.expr, [x], piece.region)
    form.pop(ONE, None)
    slope = form.pop(x, sp.S.Zero)
    shapes = {
        atom: _affine(gamma_argument(atom) or atom.args[0], x, lower)
        for atom in form
        if isinstance(atom, sp.log | sp.loggamma)
    }
    if len(shapes) < len(form) or None in shapes.values():
        return None
    series = _lerch(form, shapes, slope, upper) or _hypergeometric(form, shapes, slope, upper - lower)
    if series is None:
        return None
    value = piece.expr.xreplace({x: lower}) + sp.log(series.value)
    law = series.law and StandardLaw(*series.law, x - lower + series.start, U + lower - series.start, True)
    return Evaluated(value, (Step(say(f"This is {series.name}."), integral_of(piece), exponential(value)),), law)


def _affine(argument: sp.Expr, x: sp.Symbol, lower: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """(m, a) such that the argument is m k + a, where k = x - lower."""
    rate = argument.diff(x)
    return None if rate.has(x) else (rate, sp.expand(argument.xreplace({x: lower})))


def _lerch(form: Form, shapes: dict, slope: sp.Expr, upper: sp.Expr) -> _SeriesSum | None:
    """The sum of z^k (k + a)^-s."""
    if len(form) != 1 or upper.is_finite or gamma_argument(atom := next(iter(form))):
        return None
    s, a, z = -form[atom], shapes[atom][1] / shapes[atom][0], exponential(slope)
    if s.is_Integer and s <= 1:
        return None
    if z == 1:
        return _SeriesSum(
            (sp.zeta(s) if a == 1 else sp.zeta(s, a)) * a**s,
            "the series of the zeta function",
            ("zeta", (s,)) if a == 1 else None,
            1,
        )
    if a.is_Integer and a <= _MOST_TERMS:
        tail = sp.polylog(s, z, evaluate=False) - sp.Add(*(z**k * k**-s for k in map(sp.Integer, range(1, a))))
        return _SeriesSum(tail * a**s / z**a, "the series of the polylogarithm")
    return _SeriesSum(sp.lerchphi(z, s, a) * a**s, "Lerch's series")


def _hypergeometric(form: Form, shapes: dict, slope: sp.Expr, last: sp.Expr) -> _SeriesSum | None:
    """A term over the one before is z times a ratio of products of k + a, which names the series."""
    z, roots = exponential(slope), Counter[sp.Expr]({ONE: 1})
    for atom, power in form.items():
        m, a = shapes[atom]
        if not power.is_Integer or abs(power) > _MOST_TERMS:
            return None
        if gamma_argument(atom) is None:
            roots[sp.expand(a / m + 1)] += int(power)
            roots[sp.expand(a / m)] -= int(power)
        elif m.is_Integer and abs(m) <= 4:
            z *= m ** (m * power)
            for i in range(m) if m > 0 else range(m, 0):
                roots[sp.expand((a + i) / m)] += int(power) * (1 if m > 0 else -1)
        else:
            return None
    above, below = ([*sp.ordered(side.elements())] for side in (+roots, -roots))
    if last.is_infinite or sp.expand(-last) in above:
        return _named(above, below, z, last)
    if above == [1] and not below:
        return _SeriesSum(last + 1 if z == 1 else (1 - z ** (last + 1)) / (1 - z), "a finite geometric series")
    if not above and not below and not is_long(last):
        return _SeriesSum(sp.exp(z) * sp.uppergamma(last + 1, z) / sp.factorial(last), "a partial exponential series")
    return None


def _named(above: list[sp.Expr], below: list[sp.Expr], z: sp.Expr, last: sp.Expr) -> _SeriesSum:
    match above, below:
        case [], []:
            return _SeriesSum(sp.exp(z), "the exponential series", ("poisson", (z,)))
        case [a], [] if not last.is_infinite:
            return _SeriesSum((1 - z) ** -a, "the binomial theorem", ("binomial", (-a, z / (z - 1))))
        case [a], []:
            name = "the geometric series" if a == 1 else "the binomial series"
            return _SeriesSum((1 - z) ** -a, name, ("negative_binomial", (a, z)))
        case [1, 1], [2]:
            return _SeriesSum(-sp.log(1 - z) / z, "the logarithmic series", ("log_series", (z,)), 1)
        case [], [b]:
            w = 2 * sp.sqrt(z)
            if b in (sp.S.Half, 1 + sp.S.Half):
                return _SeriesSum(sp.cosh(w) if b < 1 else sp.sinh(w) / w, "every other term of the exponential series")
            bessel = sp.gamma(b) * z ** ((1 - b) / 2) * sp.besseli(b - 1, w)
            return _SeriesSum(bessel, "the series of a modified Bessel function")
        case [_, _], [_] if z == 1 and last.is_infinite:
            return _SeriesSum(exponential(log_hypergeometric(above, below, z)), "Gauss's hypergeometric sum")
    found = _continued(above, below, z, last) or _with_linear_factor(above, below, z)
    return found or _SeriesSum(_expanded(above, below, z), "a hypergeometric series")


def _with_linear_factor(above: list[sp.Expr], below: list[sp.Expr], z: sp.Expr) -> _SeriesSum | None:
    """(b + 1)_k/(b)_k is 1 + k/b, and k times a term comes from the derivative in z."""
    if len(below) != 1 or below[0] + 1 not in above or len(above) > 2 or z == 1:
        return None
    [b], rest = below, list(above)
    rest.remove(b + 1)
    if not rest:
        return _SeriesSum(sp.exp(z) * (1 + z / b), "the exponential series with its derivative")
    return _SeriesSum(
        (1 + (rest[0] / b - 1) * z) * (1 - z) ** (-rest[0] - 1), "the binomial series with its derivative"
    )


def _continued(above: list[sp.Expr], below: list[sp.Expr], z: sp.Expr, last: sp.Expr) -> _SeriesSum | None:
    """The series is the tail of a simpler one, which starts m terms earlier."""
    for m in (b - 1 for b in below if 1 in above and b.is_Integer and 1 < b <= _MOST_TERMS):
        top, bottom = list(above), list(below)
        top.remove(ONE)
        bottom.remove(m + 1)
        top, bottom = [a - m for a in top], [b - m for b in bottom]
        terms = [ONE]
        for k in range(m):
            terms.append(terms[-1] * z * sp.Mul(*(a + k for a in top)) / sp.Mul(k + 1, *(b + k for b in bottom)))
        if terms[-1] != 0 and not terms[-1].has(sp.zoo, sp.nan):
            whole = _named(top, bottom, z, last + m)
            missing = "its first term" if m == 1 else f"its first {m} terms"
            return _SeriesSum((whole.value - sp.Add(*terms[:-1])) / terms[-1], f"{whole.name}, without {missing}")
    return None


def _expanded(above: list[sp.Expr], below: list[sp.Expr], z: sp.Expr) -> sp.Expr:
    """In elementary functions, if SymPy finds a short form that stays real."""
    w = sp.Dummy(positive=True)
    # SymPy takes one step for each unit by which a parameter is shifted, so only small ones are put to it.
    small = all(value.is_Rational and abs(value) <= _MOST_TERMS for value in (*above, *below))
    found = sp.hyperexpand(sp.hyper(above, below, w)) if small and len(above) + len(below) <= 5 else None
    if found is None or found.has(sp.I, sp.exp_polar, sp.Piecewise) or sp.count_ops(found) > 40:
        return sp.hyper(above, below, z)
    return found.xreplace({w: z})
