"""From SOURCE and the options that declare symbols to a density."""

import os
import re
from argparse import Namespace
from typing import Any

import sympy as sp

from symfam.engine.run import limited
from symfam.errors import InputError
from symfam.reading import Density, read
from symfam.reading.declarations import Declaration, Role, declare
from symfam.reading.latex import is_latex
from symfam.reading.values import held_value
from symfam.specs import catalog_name, load_spec
from symfam.suggestions import did_you_mean

_ROLES: dict[str, Role] = {"variables": "variable", "parameters": "parameter", "constants": "constant"}


def read_source(arguments: Namespace, keep_constants: bool = False) -> tuple[Density, dict[str, sp.Expr]]:
    """The density. With `keep_constants`, those of a spec stay symbols, and their values are returned beside it."""
    return limited(lambda: _read_source(arguments, keep_constants), arguments.timeout)


def _read_source(arguments: Namespace, keep_constants: bool) -> tuple[Density, dict[str, sp.Expr]]:
    given = [d for key, role in _ROLES.items() for d in declare(getattr(arguments, key), role)]
    named = {"name": arguments.name} if arguments.name else {}
    if not _is_spec(arguments):
        if not arguments.variables and not is_latex(arguments.source):
            raise InputError('A formula needs its variable and domain. Add them, as in --var "x in (0, oo)".')
        return read(
            arguments.source.strip(), arguments.variables, arguments.parameters, arguments.constants, **named
        ), {}

    spec = load_spec(arguments.source) | named
    density = read(**spec)
    values = _values(given, density)
    kept = {s.name: values[s.name] for s in density.constants.symbols if keep_constants and s.name in values}
    changes = [d for d in given if d.name not in kept]
    return (read(**_amended(spec, changes)) if changes else density), kept


def _is_spec(arguments: Namespace) -> bool:
    source = arguments.source
    if catalog_name(source) or source.lower().endswith(".toml"):
        return True
    return os.path.isfile(source) or (not arguments.variables and bool(re.fullmatch(r"[\w\s./\\~:-]*", source)))


def _values(given: list[Declaration], density: Density) -> dict[str, sp.Expr]:
    """The values that options give, each checked against the domain in the spec."""
    symbols = {symbol.name: symbol for symbol in density.space.symbols}
    values = {}
    for declaration in given:
        if (name := declaration.name) not in symbols:
            hint = did_you_mean(name, symbols) or f" Its symbols are {', '.join(symbols)}."
            raise InputError(f"{density.name} has no symbol {name}.{hint}")
        if (value := held_value(declaration)) is not None:
            if density.space[symbols[name]].contains(value) == sp.false:
                raise InputError(f"{name} = {value} lies outside the domain of {name} in {density.name}.")
            values[name] = value
    return values


def _amended(spec: dict[str, Any], changes: list[Declaration]) -> dict[str, Any]:
    """Each change takes the place of the entry of its name. One without a domain keeps the old domain."""
    old = {d.name: d for key, role in _ROLES.items() for d in declare(spec.get(key), role)}
    new = old | {d.name: d for d in changes}
    domains = {name: old[name].domain if d.domain is None and name in old else d.domain for name, d in new.items()}
    tables = {key: {name: domains[name] for name, d in new.items() if d.role == role} for key, role in _ROLES.items()}
    return spec | {key: table for key, table in tables.items() if key != "parameters" or key in spec}
