"""A density times something else: an exponential tilt, or the densities of independent variables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Domain, Reals, Space, fresh_symbols
from symfam.errors import InputError
from symfam.family import Family
from symfam.inference.stating import (
    built,
    density_of,
    find,
    names_in,
    read_beside,
    redeclared,
    titled,
    unused,
)
from symfam.reading.density import Density
from symfam.report.document import formula, phrase


def tilt(family: Family, statistics: Sequence[Any]) -> Family:
    if not statistics:
        raise InputError("Give at least one statistic to tilt by.")
    density = density_of(family)
    added = [_statistic(density, statistic) for statistic in statistics]
    theta = fresh_symbols("theta", len(added), density.space)
    exponent = sp.Add(*map(sp.Mul, theta, added))
    tilted = replace(
        density,
        expression=density.expression * sp.exp(exponent),
        parameters=density.parameters + Space(tuple((symbol, Reals()) for symbol in theta)),
    )
    return built(
        tilted,
        family.timeout,
        titled(family, "tilted {}"),
        phrase("Multiply the density"),
        formula(density.expression, ""),
        phrase("by {}. Where the exponent is zero, the members are those of the old family.", sp.exp(exponent)),
    )


def _statistic(density: Density, stated: Any) -> sp.Expr:
    statistic = read_beside(density, stated).expression
    if strangers := sorted(map(str, statistic.free_symbols - set((density.variables + density.constants).symbols))):
        raise InputError(
            f"The statistic {statistic} names {strangers[0]}, which is not a variable or a constant of the family."
        )
    if not statistic.has(*density.variables.symbols):
        raise InputError(f"The statistic {statistic} does not depend on the observation, so it tilts nothing.")
    return statistic


def product(*families: Family, shared: Iterable[str] | str = ()) -> Family:
    """The family of independent draws, one from each family.

    A name that several use gets the number of its family, as in x1 and x2. Parameters and constants that are listed
    in `shared` keep their name, and have one value for all.
    """
    if not families or not all(isinstance(family, Family) for family in families):
        raise InputError("product takes one or more families, as in product(first, second).")
    densities = [density_of(family) for family in families]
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
    variables, parameters, constants = (
        _merged([getattr(factor, role) for factor in factors]) for role in ("variables", "parameters", "constants")
    )
    if twice := sorted(names_in(parameters) & names_in(constants)):
        raise InputError(f"{twice[0]} cannot be shared: it is a parameter of one family and a constant of another.")
    public = tuple(dict(pair for factor in factors for pair in factor.public).items())
    joint = Density(sp.Mul(*(factor.expression for factor in factors)), variables, parameters, constants, (), public)
    name = " and ".join(family.name for family in families) if all(family.name for family in families) else None
    return built(
        joint,
        families[0].timeout,
        name,
        phrase("The variables are independent, with the densities"),
        *(formula(factor.expression, "." if factor is factors[-1] else ",") for factor in factors),
        phrase("So the statistics stand side by side, and the log-partition functions add."),
    )


def _merged(spaces: Sequence[Space]) -> Space:
    entries: dict[str, tuple[sp.Symbol, Domain]] = {}
    for entry in (entry for space in spaces for entry in space.entries):
        if entries.setdefault(entry[0].name, entry) != entry:
            raise InputError(f"{entry[0]} cannot be shared: the families give it different domains.")
    return Space(tuple(entries.values()), sp.And(*(space.condition for space in spaces)))
