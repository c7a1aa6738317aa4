"""Stating a new density from the parts of old ones."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symfam.algebra.domains import Space, symbol_on
from symfam.algebra.matrix.domains import ArrayDomain, dimensions, has_arrays
from symfam.algebra.matrix.resizing import resized
from symfam.algebra.matrix.rules import substitute
from symfam.constructions.derived import Derived, Origin, derived
from symfam.errors import InputError
from symfam.identifiers import identifier
from symfam.reading import read
from symfam.records.density import Density
from symfam.report.document import Block, Section
from symfam.suggestions import did_you_mean

ORIGIN = "Where this family comes from"


def require_scalars(family: Derived, task: str) -> None:
    if has_arrays(family.stated.space):
        raise InputError(
            f"{task} needs scalar variables and parameters, and this family has arrays. "
            "State it with one scalar for each entry."
        )


def redeclared(density: Density, names: Mapping[sp.Symbol, str] | None = None) -> Density:
    """The density with some symbols renamed, and with each symbol's assumptions those of its present domain."""
    names, rule = dict(names or {}), dict[sp.Basic, sp.Basic]()
    if sizes := {d: symbol_on(names.pop(d), density.space[d]) for d in dimensions(density.space) if d in names}:
        density, names = resized(density, sizes), {resized(symbol, sizes): name for symbol, name in names.items()}
    for symbol, domain in density.space.entries:
        rule[symbol] = symbol_on(names.get(symbol, symbol.name), domain.xreplace(rule))
    public = tuple((rule[own], given) for own, given in density.public if own in rule and own not in names)
    return replace(substituted(density, rule), public=public)


def substituted(density: Density, rule: Mapping[sp.Basic, sp.Basic]) -> Density:
    return replace(
        density,
        expression=substitute(density.expression, rule),
        variables=density.variables.xreplace(rule),
        parameters=density.parameters.xreplace(rule),
        constants=density.constants.xreplace(rule),
    )


def built(density: Density, timeout: float | None, name: str | None, *blocks: Block) -> Derived:
    """The family of a new density, whose report says in these blocks where it comes from."""
    family = derived(replace(density, name=name, description=None), timeout)
    family.origin = Origin(Section(ORIGIN, blocks))
    return family


def titled(family: Derived, pattern: str) -> str | None:
    return family.name and pattern.format(family.name)


def names_in(*spaces: Space) -> set[str]:
    return {symbol.name for space in spaces for symbol in space.symbols}


def unused(name: str, taken: Collection[str], suffix: str = "_0") -> str:
    while name in taken:
        name += suffix
    return name


def spellings(symbols: Sequence[sp.Symbol]) -> dict[str, sp.Symbol]:
    """Each symbol under its name, and under the name that generated code has for it."""
    return {identifier(symbol.name): symbol for symbol in symbols} | {symbol.name: symbol for symbol in symbols}


def find(key: Any, symbols: Iterable[sp.Symbol], role: str) -> sp.Symbol:
    """The symbol with this name, which may be spelled as generated code does: `lambda_`."""
    symbols = list(symbols)
    known = spellings(symbols)
    if str(key) not in known:
        choice = f" It has {', '.join(symbol.name for symbol in symbols)}." if symbols else ""
        raise InputError(f"The family has no {role} {key}.{did_you_mean(str(key), list(known))}{choice}")
    return known[str(key)]


def read_beside(density: Density, formula: Any, variables: Any = None, constants: Any = None) -> Density:
    """Read a formula, and any further declarations, with the density's symbols in scope.

    In the result those keep their identity, `constants` holds just the further ones, and `parameters` the undeclared.
    """
    own = {symbol.name: symbol for symbol in density.space.symbols}
    # A variable that gets a new domain is read without the assumptions of its old one.
    names = own | {x.name: sp.Symbol(x.name, real=True) for x in variables or ()}

    def known(part: Any) -> Any:
        if isinstance(part, Mapping):
            return {known(key): known(value) for key, value in part.items()}
        if not isinstance(part, sp.Basic):
            return part
        return part.xreplace({symbol: names[symbol.name] for symbol in part.free_symbols if symbol.name in own})

    def declared(entries: Iterable[tuple[sp.Symbol, Any]]) -> dict[Any, Any]:
        return dict((s.name, str(domain)) if isinstance(domain, ArrayDomain) else (s, domain) for s, domain in entries)

    scope = declared(
        entry for entry in density.space.entries if entry[0] not in (variables or density.variables.symbols)
    )
    variables = variables or declared(density.variables.entries)
    found = read(known(formula), known(variables), None, [scope, known(constants)])
    found = substituted(found, {symbol: own[symbol.name] for symbol in found.space.symbols if symbol.name in own})
    further = [symbol for symbol in found.constants.symbols if symbol.name not in own]
    public = tuple(pair for pair in found.public if pair[0].name not in own)
    return replace(found, constants=found.constants.only(further), public=public)
