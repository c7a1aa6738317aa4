"""Refuse a density that is negative or undefined somewhere, or that is never integrable."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symfam.algebra.cases import pieces, resolve
from symfam.algebra.domains import Space
from symfam.algebra.logarithms import split_log
from symfam.algebra.precise import Balls, Point, as_fraction, balls, compiled, rational, undefined_part
from symfam.algebra.regions import Region
from symfam.algebra.sampling import Exact, is_finite, sample_points, simple_points
from symfam.algebra.steps import Statement, say, say_point
from symfam.algebra.tails import Tail, converges, tails
from symfam.errors import InvalidDensity, Undecided
from symfam.factoring.records import Factorization
from symfam.reading.density import Density


def require_nonnegative(density: Density) -> None:
    region = Region(density.space)
    if not region.typical:
        raise InvalidDensity("The domains leave no point at which the density could be evaluated.")
    if (at := bad_point(density.expression, region)) is None:
        return
    easy = (p for p in simple_points(density.space, 7) if _fault(density.expression, balls(p)))
    point = next(easy, None) or {s: _readable(at[s]) for s in density.space.symbols}
    fault = _fault(density.expression, balls(point)) or _fault(density.expression, at)
    order = (*density.variables.symbols, *density.parameters.symbols, *density.constants.symbols)
    raise InvalidDensity(
        f"At {say_point({s: point[s] for s in order})} {fault}. Check the formula, or narrow the domains."
    )


def _readable(value: object) -> sp.Expr:
    exact = rational(value, 100)
    return sp.Rational(as_fraction(value)).evalf(6) if exact is None else exact


def bad_point(expr: sp.Expr, region: Region) -> Balls | None:
    """A point at which the expression is negative or has no real value."""
    doubtful = sp.Mul(*(factor for factor in sp.Mul.make_args(expr) if region.sign_by_form(factor) != 1))
    if doubtful.is_number and doubtful.is_positive:
        return None
    for partial in (at for at in region.points(doubtful) if _fault(doubtful, at)):
        rest = Space(tuple(entry for entry in region.space.entries if entry[0] not in partial))
        if faults := [at for at in map(balls, sample_points(rest, 1, given=[partial])) if _fault(expr, at)]:
            return faults[0]
    return None


def _fault(expr: sp.Expr, at: Balls) -> str | None:
    value = compiled(expr)(at)
    if value < 0:
        return "the density is negative"
    culprit = None if value.is_finite() else undefined_part(expr, at)
    return None if culprit is None else f"the density is undefined, since {culprit} has no finite real value"


def failing_tail(expr: sp.Expr, support: Space, member: Point) -> Statement | None:
    """Why the density of one member has no finite integral, if that shows along one variable.

    Where the growth at an end cannot be worked out, nothing is claimed.
    """
    if is_finite(support):
        return None
    fixed = support.xreplace(member)
    inner = sample_points(fixed, 1)
    for x in fixed.symbols:
        if not inner or any(x in bound.free_symbols for _, d in fixed.entries for bound in d.bounds):
            continue
        values = {**member, **{s: value for s, value in inner[0].items() if s != x}}
        try:
            for tail in _tails_along(expr, x, support, values):
                if not converges(tail, balls(values)):
                    return tail.describe(x)
        except Undecided:
            continue
    return None


def _tails_along(expr: sp.Expr, x: sp.Symbol, support: Space, values: Exact) -> Iterator[Tail]:
    outer = Region(Space(), [values])
    region = outer.with_symbol(x, support[x]).where(support.condition)
    kernel = split_log(resolve(expr, region), region)
    for piece in pieces(kernel, x, support[x], support.condition, outer):
        yield from tails(piece, outer)


def divergence(density: Density, support: Space) -> Statement | None:
    """The failing tail of a typical member, if every one of some scattered members has one."""
    space = density.constants + density.parameters
    failures = []
    for member in (*sample_points(space, 3, integers=(2, 9)), *sample_points(space, 12, wide=True)):
        if (failure := failing_tail(density.expression, support, member)) is None:
            return None
        failures.append((member, failure))
    member, failure = failures[0]
    for easy in simple_points(space, 3):
        if found := failing_tail(density.expression, support, easy):
            member, failure = easy, found
            break
    return (
        say("The density is not integrable for any value of its parameters. Take") + say_point(member).ended() + failure
    )


def never_integrable(factorization: Factorization) -> bool:
    """Whether no member at all is integrable, given that the sampled ones are not: a narrow range might be."""
    density, support = factorization.density, factorization.support
    if len(support.entries) > 1:
        return True
    [(x, domain)] = support.entries
    constants = Region(density.constants)
    natural = [sp.Dummy(real=True) for _ in factorization.T]
    kernel = factorization.kernel(natural)
    rule, conditions = dict(zip(natural, factorization.eta, strict=True)), []
    for piece in pieces(kernel, x, domain, support.condition, constants):
        for tail in tails(piece, constants, natural):
            rates = [rate.xreplace(rule) for rate in tail.rates]
            conditions.append(
                sp.Or(*(sp.And(*(sp.Eq(r, 0) for r in rates[:i]), rates[i] < 0) for i in range(len(rates))))
            )
    return Region(density.constants + density.parameters).truth(sp.And(*conditions)) is False
