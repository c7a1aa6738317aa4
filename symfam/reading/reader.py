"""The entry to this stage."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from sympy import MatrixSymbol

from symfam.algebra.domains import Reals
from symfam.errors import InputError
from symfam.reading.array_reader import ArrayReader
from symfam.reading.request import Request, gather
from symfam.reading.scalars import ScalarReader
from symfam.records.density import Density
from symfam.specs import load_spec


def read(
    density: Any,
    variables: Any = None,
    parameters: Any = None,
    constants: Any = None,
    *,
    name: str | None = None,
    description: str | None = None,
    limits: Any = None,
) -> Density:
    """Read a formula, a SymPy expression or a `sympy.stats` variable, with the declarations of its symbols."""
    if not isinstance(name, str | None):
        raise InputError(f"The name must be text, not {name!r}.")
    result = _read(gather(density, variables, parameters, constants))
    return replace(result, name=name, description=description, limits=tuple(_limits(limits or {}, result)))


def _limits(given: Any, density: Density) -> Iterator[tuple[str, str, bool]]:
    if not isinstance(given, Mapping):
        raise InputError("limits must give a list of ends for each name, as in limits = { x = [0, 1] }.")
    domains = {symbol.name: domain for symbol, domain in (density.parameters + density.variables).entries}
    for name, ends in given.items():
        domain = domains.get(name)
        finite = [str(end) for end in domain.bounds if not end.is_infinite] if isinstance(domain, Reals) else []
        for end in map(str, ends if isinstance(ends, list) else [ends]):
            if end not in finite:
                choice = (
                    f"Its finite ends are: {', '.join(finite)}."
                    if finite
                    else "Name a variable or a parameter that has one."
                )
                raise InputError(f"In limits, {end} is not an end of an interval of {name}. {choice}")
            yield name, end, False


def _read(request: Request) -> Density:
    has_arrays = request.vocabulary.arrays or any(isinstance(d.symbol, MatrixSymbol) for d in request.declarations)
    return (ArrayReader if has_arrays else ScalarReader)(request).read()


def read_spec(source: str | PathLike[str]) -> Density:
    """Read a spec file, or the catalog entry of this name."""
    return read(**load_spec(source))
