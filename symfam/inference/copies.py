"""The family of n independent copies: T adds, and A scales."""

from __future__ import annotations

from dataclasses import replace
from numbers import Integral
from typing import Any

import sympy as sp

from symfam.algebra.arrays.domains import Entrywise
from symfam.algebra.arrays.nodes import Prod
from symfam.algebra.domains import Finite, Integers, Space, symbol_on
from symfam.errors import InputError, Undecided
from symfam.family import Family
from symfam.inference.stating import built, density_of, names_in, redeclared, require_scalars, titled, unused
from symfam.reading.density import Density
from symfam.reading.names import checked_name
from symfam.report.document import formula, phrase

_MOST_WRITTEN_OUT = 12


def iid(family: Family, n: Any) -> Family:
    """Each variable becomes a vector of n. Where arrays cannot state that, a few copies are written out instead."""
    require_scalars(family, "iid")
    density, count = _with_count(density_of(family), n)
    blocks = (
        phrase("The observation is a sample of {} independent draws, each with the density", count),
        formula(density.expression),
        phrase("In the product of their densities the statistics add, and $@A$ is {} times that of one draw.", count),
    )

    def derived(sample: Density) -> Family:
        return built(sample, family.timeout, titled(family, "{} sample"), *blocks, copies=family, count=count)

    try:
        return derived(_as_vectors(density, count))
    except Undecided as doubt:
        if not (count.is_Integer and count <= _MOST_WRITTEN_OUT):
            advice = f"With a number up to {_MOST_WRITTEN_OUT} for n, the copies are written out one by one."
            raise Undecided(f"The sample could not be derived as a vector. {doubt} {advice}") from doubt
    return derived(_written_out(density, int(count)))


def _with_count(density: Density, n: Any) -> tuple[Density, sp.Expr]:
    if isinstance(n, Integral) and not isinstance(n, bool) and n >= 1:
        return density, sp.Integer(n)
    if not isinstance(n, str | sp.Symbol):
        raise InputError(f"The number of copies must be a positive whole number, a symbol or a name, not {n!r}.")
    name, taken = checked_name(str(n)), names_in(density.space)
    if name in taken:
        raise InputError(
            f'The family already has a symbol {name}. Call the number of copies otherwise, such as "{unused("m", taken, "m")}".'
        )
    count = symbol_on(name, Integers(sp.S.One))
    constants = Space(((count, Integers(sp.S.One)),)) + density.constants
    public = density.public + ((count, n),) * isinstance(n, sp.Symbol)
    return replace(density, constants=constants, public=public), count


def _as_vectors(density: Density, count: sp.Expr) -> Density:
    support = density.variables
    labelled = any(isinstance(domain, Finite) and domain.labels for _, domain in support.entries)
    if labelled or support.condition is not sp.true or support.free_symbols & set(support.symbols):
        raise Undecided("The entries of a vector range over one interval, one range or one set of numbers.")
    if count == 1:
        return density
    domains = {x: Entrywise((count, sp.S.One), domain) for x, domain in support.entries}
    vectors = {x: domain.symbol(x.name) for x, domain in domains.items()}
    return replace(
        density,
        expression=Prod(density.expression.xreplace(vectors)),
        variables=Space(tuple((vectors[x], domain) for x, domain in domains.items())),  # type: ignore[misc]
        public=tuple(pair for pair in density.public if pair[0] not in vectors),
    )


def _written_out(density: Density, count: int) -> Density:
    taken = names_in(density.space)
    copies = [
        redeclared(density, {x: unused(f"{x.name}_{number}", taken) for x in density.variables.symbols})
        for number in range(1, count + 1)
    ]
    return replace(
        copies[0],
        expression=sp.Mul(*(copy.expression for copy in copies)),
        variables=sum((copy.variables for copy in copies), Space()),
    )
