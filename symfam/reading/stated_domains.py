"""Where one symbol ranges, built from intervals, sets and conditions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.domains import Domain, Finite, Integers, Reals
from symfam.reading.limits import Refused

SUBJECT = sp.Dummy("subject", real=True)
"""Stands for the symbol in a region's condition: the symbol itself is made from the finished domain."""


@dataclass(frozen=True)
class StatedDomain:
    """The part of a domain, its hull, on which a condition holds."""

    domain: Domain
    condition: Boolean = sp.true

    @property
    def membership(self) -> Boolean:
        """For a value of the right kind, whole or real."""
        domain = self.domain
        if isinstance(domain, Integers):
            domain = Reals(domain.lower, domain.upper, False, False)
        return sp.And(domain.contains(SUBJECT), self.condition)

    def where(self, condition: Boolean) -> StatedDomain:
        """The part on which a condition holds too. What is linear in the symbol moves a bound."""
        if isinstance(self.domain, Finite) and not self.domain.labels:
            verdicts = {value: sp.S(condition.xreplace({SUBJECT: value})) for value in self.domain.values}
            kept = Finite(tuple(value for value, holds in verdicts.items() if holds != sp.false))
            decided = all(holds in (sp.true, sp.false) for holds in verdicts.values())
            return StatedDomain(kept, self.condition if decided else sp.And(self.condition, condition))
        region = self
        for part in (piece for whole in sp.And.make_args(condition) for piece in _without_bars(whole)):
            narrower = _narrowed(region.domain, part)
            region = (
                replace(region, domain=narrower) if narrower else StatedDomain(region.domain, region.condition & part)
            )
        return region

    def whole_numbers(self) -> StatedDomain:
        if not isinstance(self.domain, Reals):
            return self
        return StatedDomain(Integers()).where(self.membership)

    def checked(self) -> StatedDomain:
        domain = self.domain
        if any(bound.is_extended_real is False or bound is sp.nan for bound in domain.bounds):
            raise Refused("Its bounds must be real.")
        if isinstance(domain, Finite):
            if any(value.is_infinite for value in domain.values):
                raise Refused("Infinity cannot be a member of a set. For the whole numbers from 0 on, write 0..oo.")
            empty = not domain.values
        else:
            width = domain.upper - domain.lower
            empty = width is sp.nan or (
                width.is_extended_negative if domain.discrete else width.is_extended_nonpositive
            )
        if empty or self.condition == sp.false:
            raise Refused("It is empty." if domain.discrete else "It holds no interval.")
        return self


def interval(lower: sp.Expr, upper: sp.Expr, lower_open: bool, upper_open: bool) -> StatedDomain:
    return StatedDomain(
        Reals(lower, upper, bool(lower_open or lower.is_infinite), bool(upper_open or upper.is_infinite))
    )


def progression(lower: sp.Expr, upper: sp.Expr, step: sp.Expr = sp.S.One, member: sp.Expr = sp.S.Zero) -> StatedDomain:
    """The whole numbers between two bounds that differ from `member` by a multiple of `step`."""
    if any(bound.is_number and bound.is_finite and not bound.is_integer for bound in (lower, upper, step)):
        raise Refused("A range runs over whole numbers. An interval of real numbers is written (a, b).")
    condition = sp.true if step == 1 else sp.Eq(sp.Mod(SUBJECT, step), sp.Mod(member, step))
    return StatedDomain(Integers(sp.ceiling(lower), sp.floor(upper)), condition)


def union(regions: Sequence[StatedDomain]) -> StatedDomain:
    domains = [region.domain for region in regions]
    if any(isinstance(domain, Finite) and domain.labels for domain in domains):
        raise Refused("Labels must be listed in one set.")
    if all(isinstance(domain, Finite) for domain in domains):
        return StatedDomain(Finite(tuple(dict.fromkeys(value for domain in domains for value in domain.bounds))))
    whole = all(domain.discrete and all(b.is_integer or b.is_infinite for b in domain.bounds) for domain in domains)
    if not whole and any(domain.discrete for domain in domains):
        raise Refused("It mixes a continuous part with a discrete one, and a density must be one or the other.")
    ends = [bound for domain in domains for bound in domain.bounds]
    lower, upper = sp.Min(*ends), sp.Max(*ends)
    inside = sp.Or(*(region.membership for region in regions))
    if whole:
        return StatedDomain(Integers(lower, upper), inside)
    lower_open, upper_open = (end.is_infinite or inside.xreplace({SUBJECT: end}) != sp.true for end in (lower, upper))
    return replace(interval(lower, upper, lower_open, upper_open), condition=inside)


def _without_bars(condition: Boolean) -> tuple[Boolean, ...]:
    """|u| < c as two inequalities."""
    if isinstance(condition, sp.Lt | sp.Le | sp.Gt | sp.Ge) and isinstance(condition.lts, sp.Abs):
        relation, inside = sp.Lt if "=" not in condition.rel_op else sp.Le, condition.lts.args[0]
        return relation(inside, condition.gts), relation(-inside, condition.gts)
    return (condition,)


def _narrowed(domain: Domain, condition: Boolean) -> Domain | None:
    if isinstance(domain, Finite) or not isinstance(condition, sp.Lt | sp.Le | sp.Gt | sp.Ge):
        return None
    excess, strict = condition.gts - condition.lts, "=" not in condition.rel_op
    slope = excess.diff(SUBJECT) if excess.is_polynomial(SUBJECT) else sp.S.Zero
    if slope.has(SUBJECT) or not (slope.is_positive or slope.is_negative):
        return None
    bound = -excess.xreplace({SUBJECT: 0}) / slope
    side, tighter = ("lower", sp.Max) if slope.is_positive else ("upper", sp.Min)
    old = getattr(domain, side)
    if isinstance(domain, Integers):
        rounded = sp.floor(bound) + 1 if strict else sp.ceiling(bound)
        if side == "upper":
            rounded = sp.ceiling(bound) - 1 if strict else sp.floor(bound)
        return replace(domain, **{side: tighter(old, rounded)})
    new, was_open = tighter(old, bound), getattr(domain, f"{side}_open")
    is_open = (strict and (new != old or bound == old)) or (was_open and new != bound) or (was_open and bound == old)
    return replace(domain, **{side: new, f"{side}_open": is_open})
