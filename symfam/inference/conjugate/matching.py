"""A user's prior, restated over the parameters of the family."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfam.algebra.matrix.nodes import SCALAR, axes
from symfam.algebra.matrix.resizing import resized
from symfam.constructions.derived import Derived, derived
from symfam.constructions.restating import names_in, redeclared, spellings, unused
from symfam.errors import InputError
from symfam.records.density import Density


def over_parameters(prior: Derived, family: Derived) -> tuple[Derived, dict[str, sp.Symbol]]:
    """The prior with the family's parameters for its variables, and its own symbols under their former names.

    Variables are matched by name, and otherwise in order. A hyperparameter whose name is taken gets the suffix _0.
    """
    stated, model = prior.stated, family.stated
    sizes = _sizes(stated, model)
    stated = resized(stated, {own: size for own, size in sizes.items() if size.is_number}) if sizes else stated
    names = _matched(stated.variables.symbols, model.parameters.symbols)
    names |= {own: size.name for own, size in sizes.items() if size.is_Symbol}
    # A prior that was written for this family means the family's constants by their names.
    shared = names_in(model.constants) if all(symbol.name == name for symbol, name in names.items()) else set()
    taken = names_in(model.space, stated.parameters, stated.constants)
    for symbol in (*stated.parameters.symbols, *stated.constants.symbols):
        if symbol not in names and symbol.name in names_in(model.space):
            is_shared = symbol.name in shared and symbol in stated.constants.symbols
            names[symbol] = symbol.name if is_shared else unused(symbol.name, taken)
    common = {s.name: (s, domain) for s, domain in model.constants.entries}
    entries = tuple((s, common[names[s]][1] if names.get(s) in common else d) for s, d in stated.constants.entries)
    renamed = redeclared(replace(stated, constants=replace(stated.constants, entries=entries)), names)
    public = dict(renamed.public) | {
        own: given for own in renamed.space.symbols for private, given in model.public if own.name == private.name
    }
    renamed = replace(renamed, public=tuple(public.items()))
    if renamed.space != prior.stated.space or public != dict(stated.public):
        prior = derived(renamed, prior.timeout)
    former = spellings((*stated.parameters.symbols, *stated.constants.symbols))
    now = {symbol.name: symbol for symbol in prior.stated.space.symbols}
    return prior, {key: now[names.get(symbol, symbol.name)] for key, symbol in former.items()}


def _matched(variables: tuple[sp.Symbol, ...], parameters: tuple[sp.Symbol, ...]) -> dict[sp.Symbol, str]:
    if len(variables) != len(parameters):
        raise InputError(
            f"The prior is over {', '.join(map(str, variables))}, but the family's parameters are "
            f"{', '.join(map(str, parameters))}. It needs one variable for each; use given() for those that are known."
        )
    wanted, offered = [symbol.name for symbol in parameters], [symbol.name for symbol in variables]
    left = (name for name in wanted if name not in offered)
    return {symbol: symbol.name if symbol.name in wanted else next(left) for symbol in variables}


def _sizes(prior: Density, model: Density) -> dict[sp.Symbol, sp.Expr]:
    """The family's size for each dimension of the prior."""
    domains, found = {symbol.name: domain for symbol, domain in model.parameters.entries}, dict[sp.Symbol, sp.Expr]()
    for symbol, name in _matched(prior.variables.symbols, model.parameters.symbols).items():
        shapes = [getattr(domain, "shape", SCALAR) for domain in (prior.variables[symbol], domains[name])]
        found |= {own: size for own, size in zip(*shapes, strict=True) if own.is_Symbol and size != 1}
        if tuple(size.xreplace(found) for size in shapes[0]) != shapes[1]:
            raise InputError(
                f"The prior's {symbol} has shape {axes(shapes[0])}, but the family's {name} has shape "
                f"{axes(shapes[1])}. Name the prior's variables after the parameters."
            )
    return found
