"""How the command line would name a family, for the header of its module."""

from contextlib import suppress

import sympy as sp

from symfam.algebra.domains import Finite
from symfam.algebra.matrix.display import with_appends
from symfam.codegen.plan import Plan
from symfam.errors import InputError
from symfam.reading import read
from symfam.specs import catalog_name, load_spec


def source_arguments(plan: Plan) -> list[str]:
    """The name of a catalog entry, or else the density with its declarations."""
    density = plan.density
    with suppress(InputError):
        if density.name and (name := catalog_name(density.name)) and read(**load_spec(name)) == density:
            return [name]
    words = [str(with_appends(density.expression) if plan.shaped else density.expression)]
    for option, space in (
        ("--var", density.variables),
        ("--param", density.parameters),
        ("--const", density.constants),
    ):
        for symbol, domain in density.with_limits(space).entries:
            labels = isinstance(domain, Finite) and domain.labels
            stated = "{" + ", ".join(map(repr, labels)) + "}" if labels else plan.domain_text(domain)
            if symbol not in density.implied:
                words += [option, str(symbol) if symbol in density.undeclared else f"{symbol} in {stated}"]
        if space.condition is not sp.true:
            words += [option, plan.text(space.condition)]
    return [*words, "--name", density.name] if density.name else words
