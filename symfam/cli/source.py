"""From SOURCE and the options that declare symbols to a density."""

from argparse import Namespace

import sympy as sp

from symfam.engine.run import limited
from symfam.errors import InputError
from symfam.reading import Density, read
from symfam.reading.amending import ROLES, amended
from symfam.reading.declarations import Declaration, declare
from symfam.reading.latex import is_latex
from symfam.reading.values import held_value
from symfam.specs import is_spec, load_spec
from symfam.suggestions import did_you_mean


def read_source(arguments: Namespace, keep_constants: bool = False) -> tuple[Density, dict[str, sp.Expr]]:
    """The density. With `keep_constants`, those of a spec stay symbols, and their values are returned beside it."""
    return limited(lambda: _read_source(arguments, keep_constants), arguments.timeout)


def _read_source(arguments: Namespace, keep_constants: bool) -> tuple[Density, dict[str, sp.Expr]]:
    given = [d for key, role in ROLES.items() for d in declare(getattr(arguments, key), role)]
    named = {"name": arguments.name} if arguments.name else {}
    if not is_spec(arguments.source, bool(arguments.variables)):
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
    return (read(**amended(spec, changes)) if changes else density), kept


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
