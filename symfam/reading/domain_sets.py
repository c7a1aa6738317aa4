"""Domains given as SymPy sets, conditions or assumptions."""

from collections.abc import Mapping

import sympy as sp

from symfam.algebra.domains import Finite, Integers, Reals
from symfam.reading.expressions import is_condition, substitute
from symfam.reading.limits import Refused
from symfam.reading.stated_domains import SUBJECT, StatedDomain, interval, progression, union

_WHOLE_FROM = {sp.S.Integers: -sp.oo, sp.S.Naturals0: sp.S.Zero, sp.S.Naturals: sp.S.One}


def region_from_sympy(given: sp.Basic, rule: Mapping[sp.Basic, sp.Basic]) -> StatedDomain:
    """`rule` takes the caller's symbols to private ones, and the symbol that ranges here to `SUBJECT`."""

    def private(value: sp.Basic) -> sp.Basic:
        return substitute(value, rule)

    if is_condition(given):
        return StatedDomain(Reals()).where(private(given))
    if given in _WHOLE_FROM:
        return progression(_WHOLE_FROM[given], sp.oo)
    if isinstance(given, sp.Interval):
        return interval(private(given.start), private(given.end), given.left_open, given.right_open)
    if isinstance(given, sp.FiniteSet) or given is sp.S.EmptySet:
        return StatedDomain(Finite(tuple(map(private, given.args))))
    if isinstance(given, sp.Range):
        start, stop, step = map(private, (given.reversed if given.step.is_negative else given).args)
        return progression(start, stop - (step if stop.is_number else 1), step, start if start.is_finite else stop)
    if isinstance(given, sp.Union):
        return union([region_from_sympy(part, rule) for part in given.args])
    if isinstance(given, sp.Intersection):
        first, *rest = sorted((region_from_sympy(part, rule) for part in given.args), key=_coarseness)
        return first.where(sp.And(*(region.membership for region in rest)))
    if isinstance(given, sp.Complement):
        whole, removed = (region_from_sympy(part, rule) for part in given.args)
        inside = sp.And(removed.domain.contains(SUBJECT), removed.condition)
        return whole.where(sp.Not(inside).to_nnf(simplify=False))
    if isinstance(given, sp.ConditionSet):
        return region_from_sympy(given.base_set, rule).where(substitute(given.condition, {**rule, given.sym: SUBJECT}))
    raise Refused(f"{given} is not a set of real numbers that can be used. Give an interval, a range or a finite set.")


def _coarseness(region: StatedDomain) -> int:
    return (Finite, Integers, Reals).index(type(region.domain))


def region_from_assumptions(symbol: sp.Basic | None) -> StatedDomain | None:
    """None where the symbol is not even known to be real."""
    if symbol is None or not symbol.is_real:
        return None
    signs = (sp.Gt, "positive"), (sp.Lt, "negative"), (sp.Ge, "nonnegative"), (sp.Le, "nonpositive"), (sp.Ne, "nonzero")
    sign = next((relation(SUBJECT, 0) for relation, fact in signs if getattr(symbol, f"is_{fact}")), sp.true)
    parity = sp.Eq(sp.Mod(SUBJECT, 2), int(bool(symbol.is_odd))) if symbol.is_even or symbol.is_odd else sp.true
    return StatedDomain(Integers() if symbol.is_integer else Reals()).where(sign & parity)
