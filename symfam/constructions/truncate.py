"""A family on a part of its support."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Domain, Finite, Reals, Space
from symfam.algebra.regions.region import Region
from symfam.algebra.rewrite.narrowing import narrowed
from symfam.constructions.derived import Derived
from symfam.constructions.restating import (
    built,
    find,
    read_beside,
    redeclared,
    require_scalars,
    titled,
)
from symfam.errors import InputError
from symfam.records.density import Density
from symfam.report.document import formula, phrase


def truncate(family: Derived, domain: Any, constants: Any = None) -> Derived:
    require_scalars(family, "Truncation")
    original = density = family.stated
    variables = density.variables.symbols
    parts = domain.items() if isinstance(domain, Mapping) else [(_subject(domain, variables), domain)]
    for key, stated in parts:
        density = _truncated(density, find(key, variables, "variable"), stated, constants)
        constants = None
    return built(
        redeclared(density),
        family.timeout,
        titled(family, "truncated {}"),
        phrase("Keep the density"),
        formula(original.expression, ""),
        phrase(
            "only where {}. The statistic and the natural parameter stay as they were, unless the statistics satisfy "
            "a new relation there. Only $@A$ has to be found again.",
            density.variables.as_boolean(),
        ),
    )


def _subject(domain: Any, variables: Sequence[sp.Symbol]) -> sp.Symbol:
    """The variable that a domain given alone is about."""
    if len(variables) > 1:
        example = f'{{"{variables[0]}": {domain!r}}}'
        raise InputError(f"The family has several variables. Say which one is truncated, as in {example}.")
    return variables[0]


def _truncated(density: Density, x: sp.Symbol, stated: Any, constants: Any) -> Density:
    old = density.variables[x]
    if isinstance(old, Finite) and old.labels:
        raise InputError(f"The outcomes of {x} are words. State the family again with those that are kept.")
    found = read_beside(density, 1, {x: stated}, constants)
    new = found.variables[x]
    if new.discrete and not old.discrete:
        raise InputError(f'{x} is continuous, so that {stated} has probability zero. Give an interval, as in "(0, 1)".')
    known = density.constants + found.constants + _cut_points(found.parameters, new, old)
    condition = sp.And(new.contains(x), found.variables.condition)
    if moving := sorted(map(str, condition.free_symbols & set(density.parameters.symbols))):
        raise InputError(f"The domain names the parameter {moving[0]}, but all members must share one support.")
    support = narrowed(density.variables, condition, known)
    if isinstance(new, Finite) and not support.condition.free_symbols - {x} and len(support.entries) == 1:
        inside = density.variables.as_boolean()
        values = tuple(value for value in new.values if inside.subs(x, value) is not sp.false)
        support = Space(((x, Finite(values)),)) if values else replace(support, condition=sp.false)
    if support.condition is sp.false or not Region(known + support).typical:
        raise InputError(f"Nothing is left: {stated} does not meet the support, {density.variables.as_boolean()}.")
    return replace(density, variables=support, constants=known, public=density.public + found.public)


def _cut_points(undeclared: Space, new: Domain, old: Domain) -> Space:
    """A new name that is an end of the domain is a constant, which ranges over the support."""
    entries = []
    for symbol in sorted(undeclared.symbols, key=lambda symbol: symbol != new.bounds[0]):
        if isinstance(new, Finite) or isinstance(old, Finite) or symbol not in new.bounds:
            raise InputError(f'Say where {symbol} ranges, as in truncate(..., constants={{"{symbol}": "(0, oo)"}}).')
        inner = Reals(old.lower, old.upper) if isinstance(old, Reals) else old
        # At least two points are left, so that there is a family.
        gap = int(old.discrete)
        if symbol == new.upper:
            inner = replace(inner, lower=sp.Max(old.lower, new.lower) + gap if new.lower.is_number else new.lower + gap)
        else:
            inner = replace(inner, upper=(sp.Min(old.upper, new.upper) if new.upper.is_number else old.upper) - gap)
        entries.append((symbol, inner))
    return Space(tuple(entries))
