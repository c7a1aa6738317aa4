"""The closed form of the integral or sum over one piece.

It is proved: each row of the table is a theorem, and the integrand is proved to be of that form. Quadrature at one
member only guards against a slip, and against values of a whole-number constant for which the row has no value.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import sympy as sp
from flint import arb

from symfam.algebra.analyze.factors import factored
from symfam.algebra.convergence.tails import limit
from symfam.algebra.domains import Domain, Finite, Integers, Reals, Space
from symfam.algebra.evaluate.balls import Balls, balls, compiled, undefined_part
from symfam.algebra.evaluate.derivatives import differentiate
from symfam.algebra.evaluate.numbers import close
from symfam.algebra.quadrature.totals import total as quadrature
from symfam.algebra.quadrature.totals import unevaluated
from symfam.algebra.regions.region import Region
from symfam.algebra.regions.sampling import simple_points
from symfam.algebra.rewrite.cases import Piece, resolve
from symfam.algebra.rewrite.forms import linear_form, total
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.steps import Step, say
from symfam.engine.partition.generating_functions import generating_sums
from symfam.engine.partition.series import sum_series
from symfam.engine.partition.substitution import Matcher, integral_of
from symfam.engine.partition.telescoping import telescoped
from symfam.errors import Undecided
from symfam.records.derivation import Evaluated

_CHECKED_DIGITS = 8


def closed_form(piece: Piece, outer: Region) -> Evaluated | None:
    if isinstance(piece.domain, Finite):
        return Evaluated(piece.expr)
    for found in _candidates(piece, outer, cuts=2):
        if found and not found.value.has(sp.nan, sp.zoo) and confirmed(found.value, piece, outer):
            return found
    return None


def confirmed(value: sp.Expr, piece: Piece, outer: Region) -> bool:
    """Whether quadrature agrees. A discrete symbol has special values, so the formula must have a value at each."""
    discrete = [symbol for symbol, domain in outer.space.entries if domain.discrete and value.has(symbol)]
    if discrete and any(
        undefined_part(value, balls(p)) is not None for p in simple_points(outer.space, 4, outer.given[0])
    ):
        return False
    agreed = 0
    for at in outer.typical[:5]:
        if (reference := _reference(piece, at, outer)).is_finite():
            if not close(reference.log(), compiled(value)(at), _CHECKED_DIGITS - 1):
                return False
            agreed += 1
            if agreed == (3 if discrete or value.has(sp.Piecewise) else 1):
                break
        elif piece.expr.has(sp.besselk):  # A quadrature of it that does not settle takes seconds.
            break
    return agreed > 0


def _reference(piece: Piece, at: Balls, outer: Region) -> arb:
    """Kept, since each candidate asks again, and a total that diverges is slow to show it."""
    # A difference that has cancelled to nothing far out has a value but no logarithm.
    logs, rest = sp.sift(
        sp.Add.make_args(piece.expr), lambda t: isinstance(t, sp.log) and t.args[0].is_Add, binary=True
    )
    x, integrand = piece.variable, sp.Mul(*(call.args[0] for call in logs), sp.exp(sp.Add(*rest), evaluate=False))
    symbols = sp.Tuple(integrand, *piece.domain.bounds).free_symbols - {x}
    key = "reference", integrand, x, piece.domain, frozenset((s, at[s].str(30)) for s in symbols & at.keys())
    if key not in outer.memo:
        outer.memo[key] = quadrature(integrand, x, piece.domain, at, _CHECKED_DIGITS + 1)
    return outer.memo[key]


def _candidates(piece: Piece, outer: Region, cuts: int) -> Iterator[Evaluated | None]:
    lower, upper = piece.domain.bounds
    if isinstance(piece.domain, Integers):
        yield telescoped(piece, outer)
        if not lower.is_infinite:
            yield sum_series(piece)
        elif upper.is_infinite:
            yield _in_parts(piece, outer, 0, Integers(upper=-sp.S.One), Integers(lower=sp.S.Zero))
        else:
            k = sp.Dummy("k", integer=True)
            mirrored = Integers(lower=-upper)
            found = sum_series(
                Piece(k, mirrored, piece.expr.xreplace({piece.variable: -k}), k, outer.with_symbol(k, mirrored))
            )
            yield found and Evaluated(found.value, found.steps)
        yield from generating_sums(piece, outer)
        return
    matcher = Matcher(piece, outer)
    yield from matcher.matches()
    yield from _as_derivative(piece, outer)
    if cuts and (middle := matcher.turning_point()) is not None:
        yield _in_parts(piece, outer, cuts - 1, Reals(lower, middle), Reals(middle, upper))


def _as_derivative(piece: Piece, outer: Region) -> Iterator[Evaluated]:
    """The integrand as a multiple of the derivative of its exponential factor, or of one power raised by one.

    Most lifetime densities are made so, from their survival functions.
    """
    x, (lower, upper) = piece.variable, piece.domain.bounds
    terms = [term.as_independent(x, as_Add=False) for term in sp.Add.make_args(piece.expr) if term.has(x)]
    logs, others = sp.sift(terms, lambda term: isinstance(term[1], sp.log), binary=True)
    if not any(call.args[0].is_Add for _, call in logs):
        return
    for u in (sp.Add(*(weight * part for weight, part in others)), *((weight + 1) * call for weight, call in logs)):
        ratio = exponential(piece.expr - u) / differentiate(u, x) if u != 0 else x
        first, second = (
            compiled(ratio)(piece.region.typical[0] | {x: compiled(x)(piece.region.typical[0]) + step})
            for step in (0, 1e-3)
        )
        if close(first, second, _CHECKED_DIGITS) and not (ratio := factored(ratio)).has(x):
            with suppress(Undecided):
                at_upper, at_lower = (limit(exponential(u), x, end, end is upper, outer) for end in (upper, lower))
                whole, value = (
                    unevaluated(exponential(piece.expr), Space(((x, piece.domain),))),
                    ratio * (at_upper - at_lower),
                )
                if not value.has(sp.oo, -sp.oo):
                    step = Step(say("The integrand is the derivative of {}.", ratio * exponential(u)), whole, value)
                    yield Evaluated(sp.log(value), (step,))


def _in_parts(piece: Piece, outer: Region, cuts: int, *domains: Domain) -> Evaluated | None:
    parts, found = [], []
    for domain in domains:
        region = outer.with_symbol(piece.variable, domain)
        parts.append(replace(piece, domain=domain, expr=resolve(piece.expr, region), region=region))
        if not (part := next(filter(None, _candidates(parts[-1], outer, cuts)), None)):
            return None
        found.append(part)
    return added(integral_of(piece), parts, found, outer)


def added(start: sp.Expr, parts: list[Piece], found: list[Evaluated], outer: Region) -> Evaluated:
    """The total over the pieces, each of which has been evaluated."""
    if len(found) == 1:
        return found[0]
    value = log_sum([part.value for part in found], outer)
    split = sp.Add(*map(integral_of, parts), evaluate=False)
    steps = [Step(say("Take the pieces of the support one at a time."), start, split)]
    steps += [step for part in found for step in part.steps]
    return Evaluated(value, (*steps, Step(say("Add the pieces."), split, exponential(value))))


def log_sum(logs: list[sp.Expr], region: Region) -> sp.Expr:
    """The logarithm of the sum of the exponentials, with the terms that they share taken out."""
    logs = [log for log in logs if log != -sp.oo] or logs[:1]
    if all(region.agree(logs[0], other) for other in logs[1:]):
        return logs[0] + sp.log(len(logs))
    symbols = sp.Tuple(*logs).free_symbols
    terms = [set(sp.Add.make_args(total(linear_form(log, symbols, region, against=())))) for log in logs]
    shared = set.intersection(*terms)
    return sp.Add(*shared) + sp.log(sp.Add(*(exponential(sp.Add(*(own - shared))) for own in terms)))
