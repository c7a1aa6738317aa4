"""The family of independent variables, one from each of several families."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from symfam.algebra.domains import Domain, Reals, Space
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.narrowing import narrowed_exactly
from symfam.constructions.derived import Derived
from symfam.constructions.restating import (
    built,
    find,
    names_in,
    redeclared,
    substituted,
    unused,
)
from symfam.errors import InputError
from symfam.records.density import Density
from symfam.report.document import formula, phrase


def product(families: Sequence[Derived], shared: Iterable[str] | str) -> Derived:
    densities = [family.stated for family in families]
    settable = [symbol for d in densities for symbol in (d.parameters + d.constants).symbols]
    common = {
        find(name, settable, "parameter or constant").name for name in ([shared] if isinstance(shared, str) else shared)
    }
    uses = Counter(name for density in densities for name in names_in(density.space))
    taken, factors = set(uses), []
    for number, density in enumerate(densities, 1):
        names = {}
        for symbol in density.space.symbols:
            if uses[symbol.name] > 1 and (symbol.name not in common or symbol in density.variables.symbols):
                names[symbol] = unused(f"{symbol.name}{'_' * symbol.name[-1].isdigit()}{number}", taken)
                taken.add(names[symbol])
        factors.append(redeclared(density, names))
    factors, overlap = _on_common_parameters(factors)
    variables, parameters, constants = (
        _merged([getattr(factor, role) for factor in factors]) for role in ("variables", "parameters", "constants")
    )
    if twice := sorted(names_in(parameters) & names_in(constants)):
        raise InputError(f"{twice[0]} cannot be shared: it is a parameter of one family and a constant of another.")
    public = tuple(dict(pair for factor in factors for pair in factor.public).items())
    joint = Density(sp.Mul(*(factor.expression for factor in factors)), variables, parameters, constants, (), public)
    if overlap is not sp.true:
        if Region(constants + parameters).where(overlap).is_empty:
            raise InputError("The families have no value of their shared parameters in common.")
        joint = redeclared(replace(joint, parameters=narrowed_exactly(parameters, overlap, constants)))
    name = " and ".join(str(family.name) for family in families) if all(family.name for family in families) else None
    return built(
        joint,
        families[0].timeout,
        name,
        phrase("The variables are independent, with the densities"),
        *(formula(factor.expression, "." if factor is factors[-1] else ",") for factor in factors),
        phrase("So the statistics stand side by side, and the log-partition functions add."),
    )


def _on_common_parameters(factors: Sequence[Density]) -> tuple[list[Density], Boolean]:
    """Each shared real parameter as the first family declares it, and what the later families ask of it."""
    first: dict[str, tuple[sp.Symbol, Domain]] = {}
    restated, asked = [], []
    for factor in factors:
        for own in factor.parameters.symbols:
            domain = factor.parameters[own]
            symbol, declared = first.setdefault(own.name, (own, domain))
            if (symbol, declared) != (own, domain) and isinstance(domain, Reals) and isinstance(declared, Reals):
                asked.append(domain.contains(symbol))
                public = tuple(pair for pair in factor.public if pair[0] != own)
                factor = substituted(factor, {own: symbol})
                factor = replace(factor, parameters=factor.parameters.with_domain(symbol, declared), public=public)
        restated.append(factor)
    return restated, sp.And(*asked)


def _merged(spaces: Sequence[Space]) -> Space:
    entries: dict[str, tuple[sp.Symbol, Domain]] = {}
    for entry in (entry for space in spaces for entry in space.entries):
        if entries.setdefault(entry[0].name, entry) != entry:
            raise InputError(f"{entry[0]} cannot be shared: the families give it different domains.")
    return Space(tuple(entries.values()), sp.And(*(space.condition for space in spaces)))
