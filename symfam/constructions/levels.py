"""Where T is constant on a stretch of the support, the whole mass of h there goes to that one value."""

from __future__ import annotations

import sympy as sp

from symfam.algebra.convergence.parameter_sets import Stratum
from symfam.algebra.domains import Domain, Finite, Space
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.cases import NOT_SMOOTH, pieces, resolve
from symfam.algebra.rewrite.logarithms import exponential, split_log
from symfam.engine.partition.integration import Integrator
from symfam.errors import Undecided
from symfam.records.factorization import Factorization

Level = tuple[tuple[sp.Expr, ...], sp.Expr]


def levels(factored: Factorization, constants: Space) -> list[Level] | None:
    """The value of T and the mass of h on each piece, if T is constant on finitely many pieces of one variable."""
    [(x, domain), *others] = factored.support.entries
    if others or not (domain.discrete or all(T.has(*NOT_SMOOTH) for T in factored.T)):
        return None
    # The weights keep the steps of one statistic from cancelling those of another.
    together = sp.Add(*(sp.pi**i * T for i, T in enumerate(factored.T)))
    parts = pieces(together, x, domain, factored.support.condition, Region(constants))
    if not all(part.is_explicit and not part.expr.has(part.variable) for part in parts):
        return None
    found = []
    for part in parts:
        point = {part.variable: part.domain.values[0]} if isinstance(part.domain, Finite) else {}
        value = tuple(_on_residue(T.xreplace({x: part.origin}).xreplace(point), part.region) for T in factored.T)
        if not all(entry.is_number for entry in value):
            return None
        found.append((value, mass(factored.h.xreplace({x: part.origin}), part.variable, part.domain, constants)))
    return found


def _on_residue(statistic: sp.Expr, region: Region) -> sp.Expr:
    return resolve(sp.expand(statistic), region)


def mass(h: sp.Expr, x: sp.Symbol, domain: Domain, constants: Space) -> sp.Expr:
    """The sum or integral of h over the domain, in closed form."""
    if isinstance(domain, Finite):
        return sp.Add(*(h.xreplace({x: value}) for value in domain.values))
    if h.free_symbols <= {x, *constants.symbols}:
        support = Space(((x, domain),))
        region = Region(constants + support)
        branches = Integrator((), constants).branches(split_log(resolve(h, region), region), support, Stratum())
        if len(branches) == 1 and branches[0].closed:
            return exponential(branches[0].value)
    raise Undecided("The law of T was not found: the mass of h has no known closed form on a stretch where T is flat.")
