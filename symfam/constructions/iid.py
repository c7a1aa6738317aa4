"""The family of n independent copies: T adds, and A scales."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

import sympy as sp

from symfam.algebra.claims import recording
from symfam.algebra.domains import Finite, Integers, Space, symbol_on
from symfam.algebra.matrix.domains import Entrywise
from symfam.algebra.matrix.nodes import Prod
from symfam.algebra.matrix.rules import fill, total
from symfam.algebra.matrix.single_entry import array_exponential
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.logarithms import split_log
from symfam.algebra.steps import Step, say
from symfam.constructions.derived import Derived, Origin
from symfam.constructions.restating import (
    ORIGIN,
    built,
    names_in,
    redeclared,
    require_scalars,
    titled,
    unused,
)
from symfam.engine.partition import Moments
from symfam.engine.partition.matrix import block_moments, partition_blocks
from symfam.engine.run import guarded
from symfam.errors import InputError, Undecided
from symfam.reading.names import checked_name
from symfam.records.density import Density
from symfam.records.factorization import Factorization
from symfam.report.document import Section, formula, phrase

_MOST_WRITTEN_OUT = 12


def iid(family: Derived, n: Any) -> Derived:
    """The sample, with each variable as a vector of n. Where vectors have no code, a few copies are written out."""
    require_scalars(family, "iid")
    density, count = _with_count(family.stated, n)
    if count == 1:
        return family
    blocks = (
        phrase("The observation is a sample of {} independent draws, each with the density", count),
        formula(density.expression),
        phrase("In the product of their densities the statistics add, and $@A$ is {} times that of one draw.", count),
    )
    density = replace(density, name=titled(family, "{} sample"), description=None)
    if count.is_Integer and count <= _MOST_WRITTEN_OUT and _obstacle(family):
        sample = built(_written_out(density, int(count)), family.timeout, density.name, *blocks)
    else:
        sample = Copies(family, density, count)
    sample.origin = Origin(Section(ORIGIN, blocks), family, count)
    return sample


class Copies(Derived):
    """A sample of independent draws. Its own `moments` are derived only for what those of one draw do not give."""

    def __init__(self, single: Derived, density: Density, count: sp.Expr) -> None:
        self._single, self.timeout, self.one, self.count = single, single.timeout, density, count
        self.factorization = _for_vectors(single.factorization, density, count)

    @property
    def single(self) -> Derived:
        return self._single

    @property
    def reported(self) -> Any:
        return (self.single if _obstacle(self.single) else self).moments

    @cached_property
    def moments(self) -> Moments:  # type: ignore[override]
        if obstacle := _obstacle(self.single):
            raise Undecided(
                f"This sample has formulas, but no code as a vector: {obstacle}. Use the code of one draw, "
                f"whose summarize and fit take a sample, or a number up to {_MOST_WRITTEN_OUT} for n."
            )
        return guarded(self._derived, self.timeout)

    def _derived(self) -> Moments:
        """The moments at a symbolic size, with any number put in afterwards: the engine checks small sizes."""
        factorization = self.factorization
        if not self.count.is_Symbol:
            density, size = _with_count(self.one, unused("size", names_in(self.one.space)))
            general = _for_vectors(self.single.derivation.factorization, density, size)
            factorization = replace(factorization, general=(general, {size: self.count}))
        with recording() as unproved:
            derivation = partition_blocks(factorization)
        return block_moments(replace(derivation, unproved=(*self.single.derivation.unproved, *unproved)))


def _obstacle(single: Derived) -> str | None:
    derivation = single.derivation
    support = derivation.factorization.support
    labelled = any(isinstance(domain, Finite) and domain.labels for _, domain in support.entries)
    if labelled or support.condition is not sp.true or support.free_symbols & set(support.symbols):
        return "the entries of a vector range over one interval, one range or one set of numbers"
    if sp.Tuple(derivation.factorization.density.expression, *derivation.factorization.T).has(
        sp.Piecewise, sp.KroneckerDelta
    ):
        return "its density is written in cases"
    if not derivation.closed_form or (derivation.faces and len(derivation.natural) > 1):
        return "its A is not one closed formula"
    return None


def _with_count(density: Density, n: Any) -> tuple[Density, sp.Expr]:
    if isinstance(n, Integral) and not isinstance(n, bool) and int(n) >= 1:
        return density, sp.Integer(n)
    if not isinstance(n, str | sp.Symbol):
        raise InputError(f"The number of copies must be a positive whole number, a symbol or a name, not {n!r}.")
    name, taken = checked_name(str(n)), names_in(density.space)
    if name in taken:
        other = unused("m", taken, "m")
        raise InputError(f'The family already has a symbol {name}. Call the number of copies "{other}", say.')
    count = symbol_on(name, Integers(sp.S.One))
    constants = Space(((count, Integers(sp.S.One)),)) + density.constants
    public = density.public + ((count, n),) * isinstance(n, sp.Symbol)
    return replace(density, constants=constants, public=public), count


def _for_vectors(single: Factorization, density: Density, count: sp.Expr) -> Factorization:
    shape, vectors, entries = (count, sp.S.One), dict[sp.Basic, sp.Basic](), []
    for x, entry in density.variables.entries:
        vectors[x] = Entrywise(shape, entry).symbol(x.name)
        entries.append((vectors[x], Entrywise(shape, entry.xreplace(vectors))))
    support = Space(tuple(entries), density.variables.condition.xreplace(vectors))  # type: ignore[arg-type]

    def summed(expr: sp.Expr) -> sp.Expr:
        return total(fill(expr.xreplace(vectors), shape))

    sample = replace(
        density,
        expression=Prod(fill(density.expression.xreplace(vectors), shape)),
        variables=support,
        public=tuple(pair for pair in density.public if pair[0] not in vectors),
    )
    log_h, T = summed(single.log_h), tuple(map(summed, single.T))
    separated = log_h + sp.Add(*map(sp.Mul, single.eta, T)) - count * single.offset
    written = summed(split_log(density.expression, Region(density.space)))
    steps = (
        Step(say("Add the logarithms of the draws."), sp.log(sample.expression, evaluate=False), written),
        Step(say("Gather the terms of each statistic."), written, separated),
    )
    h, offset = array_exponential(log_h), count * single.offset
    return Factorization(
        sample, support, h, log_h, T, single.eta, offset, single.rank, (), steps, lower_at=single.lower_at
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
