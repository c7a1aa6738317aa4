"""The family of n independent copies: T adds, and A scales."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

import sympy as sp

from symfam.algebra.arrays.domains import Entrywise
from symfam.algebra.arrays.nodes import Prod
from symfam.algebra.arrays.rules import fill, total
from symfam.algebra.arrays.shadows import array_exponential
from symfam.algebra.claims import recording
from symfam.algebra.domains import Finite, Integers, Space, symbol_on
from symfam.algebra.logarithms import split_log
from symfam.algebra.regions import Region
from symfam.algebra.steps import Step, say
from symfam.engine import guarded
from symfam.errors import InputError, Undecided
from symfam.factoring.records import Factorization
from symfam.family import Family
from symfam.inference.stating import (
    ORIGIN,
    Origin,
    built,
    density_of,
    names_in,
    redeclared,
    require_scalars,
    titled,
    unused,
)
from symfam.partition.blocks import BlockMoments, block_moments, partition_blocks
from symfam.reading.density import Density
from symfam.reading.names import checked_name
from symfam.report.document import Section, formula, phrase
from symfam.storage import stored

_MOST_WRITTEN_OUT = 12


def iid(family: Family, n: Any) -> Family:
    """Each variable becomes a vector of n. Where arrays have no code for that, a few copies are written out."""
    require_scalars(family, "iid")
    density, count = _with_count(density_of(family), n)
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


def _scaled(name: str) -> Any:
    return cached_property(lambda sample: sample._times(getattr(sample.single, name)))


class Copies(Family):
    """Its formulas follow from those of one draw. The array engine is asked only for code, reports and moments of X."""

    A, B, log_mass, mean_T, cov_T = map(_scaled, ("A", "B", "log_mass", "mean_T", "cov_T"))
    entropy, fisher = map(_scaled, ("entropy", "fisher"))

    def __init__(self, single: Family, density: Density, count: sp.Expr) -> None:
        self.single, self.timeout, self._one, self._count = single, single.timeout, density, count
        self._derivation = single.moments.derivation
        self._factorization: Factorization = _for_vectors(self._derivation.factorization, density, count)
        self._density = self._factorization.density

    def __reduce__(self) -> tuple[Any, ...]:
        return stored(self, copies=(self.single, self._one, self._count))

    @property
    def _subject(self) -> Any:
        return (self.single if _obstacle(self.single) else self).moments

    def cumulant(self, *indices: int) -> sp.Expr:
        return self._times(self.single.cumulant(*indices))

    def kl(self, other: Mapping[Any, Any]) -> sp.Expr:
        return self._times(self.single.kl(other))

    def in_parameters(self, expr: Any) -> Any:
        if isinstance(expr, sp.MatrixBase):
            return expr.applyfunc(self.in_parameters)
        private = self._incoming(expr)
        if not private.has(self._count) or self._count.is_number:
            return self.single.in_parameters(private)
        if not (each := private / self._count).has(self._count):
            return self._times(self.single.in_parameters(each))
        return self._outgoing(
            private.xreplace(dict(zip(self._derivation.natural, self._factorization.eta, strict=True)))
        )

    def _times(self, value: Any) -> Any:
        return self._outgoing(self._count) * value

    @cached_property
    def moments(self) -> BlockMoments:  # type: ignore[override]
        if obstacle := _obstacle(self.single):
            raise Undecided(
                f"This sample has formulas, but no code as a vector: {obstacle}. Use the code of one draw, "
                f"whose summarize and fit take a sample, or a number up to {_MOST_WRITTEN_OUT} for n."
            )
        return guarded(self._derived, self.timeout)

    def _derived(self) -> BlockMoments:
        """A number of copies is put in afterwards, since the engine checks its work at small sizes."""
        factorization = self._factorization
        if not self._count.is_Symbol:
            density, size = _with_count(self._one, unused("size", names_in(self._one.space)))
            general = _for_vectors(self._derivation.factorization, density, size)
            factorization = replace(factorization, general=(general, {size: self._count}))
        with recording() as unproved:
            derivation = partition_blocks(factorization)
        return block_moments(replace(derivation, unproved=(*self._derivation.unproved, *unproved)))


def _obstacle(single: Family) -> str | None:
    derivation = single.moments.derivation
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
    return Factorization(sample, support, h, log_h, T, single.eta, offset, single.rank, (), steps)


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
