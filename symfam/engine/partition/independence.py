"""A family in simpler variables, for taking means: its independent groups, or a whole part and a fraction."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfam.algebra.rewrite.logarithms import exponential
from symfam.engine.partition.coordinates import whole_parts
from symfam.engine.partition.derivation import partition
from symfam.errors import SymfamError
from symfam.records.derivation import Derivation
from symfam.records.factorization import Factorization


def independent_parts(derivation: Derivation) -> list[Derivation]:
    """One derivation for each group; none if there is just one group, or one that the parameters do not reach."""
    factorization, support = derivation.factorization, derivation.factorization.support
    groups = support.groups(term for part in (factorization.log_h, *factorization.T) for term in sp.Add.make_args(part))
    try:
        return [partition(_restricted(factorization, [*group.symbols])) for group in groups] if len(groups) > 1 else []
    except SymfamError:
        return []


def by_whole_parts(derivation: Derivation) -> tuple[dict[sp.Expr, sp.Expr], Derivation] | None:
    """The same family in the whole part and the fraction of a variable that stands under a floor."""
    factorization = derivation.factorization
    if not (split := whole_parts(factorization.kernel(derivation.natural), factorization.support)):
        return None
    rule, support = split
    h, log_h, *T = (part.xreplace(rule) for part in (factorization.h, factorization.log_h, *factorization.T))
    return rule, replace(
        derivation, factorization=replace(factorization, support=support, h=h, log_h=log_h, T=tuple(T))
    )


def _restricted(factorization: Factorization, group: list[sp.Symbol]) -> Factorization:
    """Its rank is given as zero, since no way back to the parameters is wanted."""

    def own(expr: sp.Expr) -> sp.Expr:
        return sp.Add(*(term for term in sp.Add.make_args(expr) if term.has(*group)))

    terms = [(own(statistic), eta) for statistic, eta in zip(factorization.T, factorization.eta, strict=True)]
    T, eta = (tuple(term[side] for term in terms if term[0] != 0) for side in (0, 1))
    log_h, support = own(factorization.log_h), factorization.support.only(group)
    return replace(factorization, support=support, h=exponential(log_h), log_h=log_h, T=T, eta=eta, rank=0)
