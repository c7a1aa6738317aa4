"""The probabilities on either side of a point: integrals of the kernel over a part of its support."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp

from symfam.algebra.contents import with_cases_outermost
from symfam.algebra.domains import Domain, Finite, Integers, Reals, Space, symbol_on
from symfam.algebra.length import size
from symfam.algebra.quadrature.totals import unevaluated
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import NOT_SMOOTH, Piece, pieces, resolve
from symfam.algebra.rewrite.logarithms import exponential
from symfam.algebra.rewrite.presentation import presented
from symfam.algebra.rewrite.tidy import tidy
from symfam.engine.partition.distribution.kernel import Kernel
from symfam.engine.partition.hypergeometric import as_incomplete
from symfam.engine.partition.linearity import weighted
from symfam.engine.partition.substitution import Matcher
from symfam.engine.partition.telescoping import telescoped
from symfam.errors import Undecided

_FOR_A_CALL = 12
"""How much longer a form may be, and still be preferred for having one special function fewer."""


@dataclass(frozen=True)
class Stretch:
    """P(X <= x) and P(X > x) for x in a `domain` on which the density is smooth. `reached` is the first at its end."""

    domain: Domain
    below: sp.Expr
    above: sp.Expr
    reached: sp.Expr


def tail(kernel: Kernel, upper: bool) -> sp.Expr:
    """P(X > x) if `upper`, and else P(X <= x), on the support."""
    x, domain = kernel.only
    if found := stretches(kernel):
        cases = [(part.above if upper else part.below, x <= part.domain.bounds[-1]) for part in found]
        return sp.Piecewise(*cases[:-1], (cases[-1][0], True))
    if isinstance(domain, Finite):
        return sp.Add(
            *(sp.Piecewise((kernel.pdf.xreplace({x: v}), v > x if upper else v <= x), (0, True)) for v in domain.values)
        )
    if upper and domain.discrete and domain.upper.is_finite:
        return 1 - tail(kernel, upper=False)
    u = _bound(x, domain)
    part = replace(domain, lower=x + int(domain.discrete)) if upper else replace(domain, upper=x)
    integrand = exponential(kernel.log).xreplace({x: u})
    return tidy(kernel.scale, kernel.outer) * unevaluated(
        integrand, Space(((u, part),), kernel.support.condition.xreplace({x: u}))
    )


def hazard(kernel: Kernel) -> sp.Expr:
    """The density over P(X >= x)."""
    x, domain = kernel.only
    density, beyond = kernel.scale * exponential(kernel.log), tail(kernel, upper=True)
    if beyond.has(sp.Integral, sp.Sum):
        return density / (beyond + density if domain.discrete else beyond)
    forms = [beyond + density if domain.discrete else beyond]
    if isinstance(domain, Integers) and kernel.support.condition is sp.true and not kernel.log.has(*NOT_SMOOTH):
        u, part = _bound(x, domain), Integers(x, domain.upper)
        rest = Piece(u, part, kernel.log.xreplace({x: u}), u, kernel.region.with_symbol(u, part))
        forms += filter(None, [_share(rest, kernel, kernel.region)])
    ratios = (resolve(with_cases_outermost(density / form), kernel.region.everywhere) for form in forms)
    return min((presented(ratio, kernel.region) for ratio in ratios), key=_length)


@lru_cache(maxsize=16)
def stretches(kernel: Kernel) -> list[Stretch]:
    """Each part of the support from left to right; none if one of them has no closed form."""
    x, domain = kernel.only
    if kernel.masses:
        totals = [
            tidy(sp.Add(*(mass for _, mass in kernel.masses[: i + 1])), kernel.outer)
            for i in range(len(kernel.masses) - 1)
        ]
        pairs = zip(kernel.masses, [*totals, sp.S.One], strict=True)
        return [Stretch(Finite((value,)), total, tidy(1 - total, kernel.outer), total) for (value, _), total in pairs]
    try:
        parts = pieces(kernel.log, x, domain, kernel.support.condition, kernel.outer)
        if isinstance(domain, Finite) or any(part.variable != x for part in parts):
            return []
        return _accumulated(parts, kernel) or _accumulated(
            [half for p in parts for half in _halves(p, kernel)], kernel, len(parts)
        )
    except Undecided:
        return []


def _halves(piece: Piece, kernel: Kernel) -> list[Piece]:
    """A substitution such as x^2 serves on each side of its turning point."""
    if piece.domain.discrete or (middle := Matcher(piece, kernel.outer).turning_point()) is None:
        return [piece]
    lower, upper = piece.domain.bounds
    return [replace(piece, domain=half).over(kernel.outer) for half in (Reals(lower, middle), Reals(middle, upper))]


def _accumulated(parts: list[Piece], kernel: Kernel, tried: int = 0) -> list[Stretch]:
    if len(parts) == tried:
        return []
    found, before = [], sp.S.Zero
    for part in parts:
        mass = 1 - before if part is parts[-1] else _share(part, kernel, kernel.outer)
        if mass is None:
            return []
        reached = tidy(before + mass, kernel.outer)
        if isinstance(part.domain, Finite):
            found.append(Stretch(part.domain, reached, tidy(1 - reached, kernel.outer), reached))
        elif own := _within(part, kernel, before, reached):
            found += own
        else:
            return []
        before = reached
    return found


def _within(piece: Piece, kernel: Kernel, before: sp.Expr, reached: sp.Expr) -> list[Stretch]:
    """From whichever end of the piece gives the simpler formula."""
    x, (lower, upper), discrete = piece.variable, piece.domain.bounds, piece.domain.discrete
    kind, u = Integers if discrete else Reals, _bound(x, piece.domain)
    inside = kind(lower, upper - int(discrete))
    region, options = kernel.outer.with_symbol(x, inside), []
    for part, start, side in ((kind(lower, x), before, 1), (kind(x + int(discrete), upper), reached, -1)):
        moved = Piece(u, part, piece.expr.xreplace({x: u}), u, region.with_symbol(u, part))
        if (share := _share(moved, kernel, region)) is not None:
            options.append((start + side * share, 1 - start - side * share))
    if not options:
        return []
    below, above = (
        min((presented(form, region) for form in forms), key=_length) for forms in zip(*options, strict=True)
    )
    below, above = min(below, 1 - above, key=_length), min(above, 1 - below, key=_length)
    if discrete and upper.is_finite and below.xreplace({x: upper}) != reached:
        return [
            Stretch(inside, below, above, below.xreplace({x: upper - 1})),
            Stretch(Finite((upper,)), reached, 1 - reached, reached),
        ]
    return [Stretch(piece.domain, below, above, reached)]


def _share(piece: Piece, kernel: Kernel, outer: Region) -> sp.Expr | None:
    if piece.domain.discrete:
        # The density as written, since over a common denominator a sum no longer shows that it telescopes.
        written = sp.log(kernel.pdf.xreplace({kernel.only[0]: piece.variable}), evaluate=False)
        if found := telescoped(replace(piece, expr=written), outer):
            return exponential(found.value)
    value = weighted(sp.S.One, piece, outer)
    return None if value is None else tidy(kernel.scale * as_incomplete(value, outer), outer)


def _bound(x: sp.Symbol, domain: Domain) -> sp.Dummy:
    return sp.Dummy("k" if domain.discrete else "u", **symbol_on(x.name, domain).assumptions0)


def _length(formula: sp.Expr) -> float:
    special = formula.atoms(sp.hyper, sp.betainc, sp.lowergamma, sp.uppergamma, sp.lerchphi)
    return size(formula) + _FOR_A_CALL * (len(special) + len(formula.atoms(sp.hyper)))
